"""Graphs and rows of experiments from files."""

import itertools
import re
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.discovery.orientation import Orientation
from multiagentic.discovery.verdicts import CONFLICT, OPEN, SPURIOUS
from multiagentic.models import PartialGraph, essential_graph
from multiagentic.models.answers import MISSING_NUMBERS
from multiagentic.models.causal import graphs
from multiagentic.models.causal.graphs import Edge
from multiagentic.solvers import InputError
from multiagentic.solvers.aliases import FilePath
from multiagentic.solvers.arrays import key
from multiagentic.solvers.results import warn
from multiagentic.tables import edges
from multiagentic.tables.datasets import is_numeric
from multiagentic.tables.names import fold_names
from multiagentic.tables.questions import yes_or_no_column
from multiagentic.tables.table import Format, Table

_CONTROLS = (*MISSING_NUMBERS, "-", "control", "observational")
_EITHER_WAY = [
    ("first", "second"),
    ("node1", "node2"),
    ("node 1", "node 2"),
    ("a", "b"),
    ("u", "v"),
]


def read_graph(path: FilePath, *, essential: bool = True, encoding: str = "utf-8") -> PartialGraph:
    """Read the graph that experiments start from.

    Parameters
    ----------
    path : str or path
        A BIF file, pgmpy's JSON or a table of edges. A table with a column ``directed`` of yes and
        no is a partly oriented graph as it stands.
    essential : bool, default True
        Whether to give the file's CPDAG (its essential graph), or else its bare skeleton.
    encoding : str, default "utf-8"
        The text encoding.

    Returns
    -------
    PartialGraph
        A start for `orient`.
    """
    found, arrows = _read(Path(path), encoding)
    if arrows is None and essential:
        raise InputError(f"{path} needs the columns cause and effect, or a column 'directed'")
    if arrows is found:
        return essential_graph(found) if essential else PartialGraph([], found, essential=False)
    return PartialGraph(arrows or [], found, essential=essential)


def read_dag(path: Path, encoding: str) -> Any:
    """A graph in which every edge has a direction."""
    found, arrows = _read(path, encoding)
    settled = set(map(frozenset, arrows or ()))
    try:
        graphs.require_directed(
            [edge for edge in found if frozenset(edge) not in settled],
            "Run more experiments for orient, or give it the direction by --known. In this file, "
            "an edge needs a cause and an effect, or a yes in the column 'directed'",
        )
        return graphs.dag(arrows)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_arrows(path: Path, table: Table) -> list[Edge]:
    """Under the table's spelling of each node."""
    arrows = read_dag(path, table.format.encoding).edges
    return [(table.column(a), table.column(b)) for a, b in arrows]


def read_forbidden(path: Path, table: Table) -> list[Edge]:
    """Unlike known arrows, these may have both directions of an edge."""
    arrows = _read(path, table.format.encoding)[1]
    if arrows is None:
        raise InputError(f"{path} needs the columns cause and effect")
    return [(table.column(str(a)), table.column(str(b))) for a, b in arrows]


def _read(path: Path, encoding: str) -> tuple[list[Edge], list[Edge] | None]:
    """The edges, and the arrows: that same list in a causal graph, and None in a skeleton."""
    if edges.is_network(path):
        found = list(edges.read_network(path, encoding)["edges"])
        return found, found
    if path.suffix.lower() == ".bif":
        found = _read_bif(path, encoding)
        return found, found
    pairs, table = edges.read_edges(path, Format(encoding=encoding), [*edges.ENDS, *_EITHER_WAY])
    found = list(pairs.itertuples(index=False, name=None))
    if table.has("directed"):
        return found, list(itertools.compress(found, yes_or_no_column(table, "directed")))
    return found, found if any(table.has(*names) for names in edges.ENDS) else None


def _read_bif(path: Path, encoding: str) -> list[Any]:
    from pgmpy.readwrite import BIFReader

    try:
        found = BIFReader(string=path.read_text(encoding=encoding) + "\n").variable_edges
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except Exception as error:  # pgmpy has no error class for a bad file
        raise InputError(f"{path} is not a BIF file in {encoding}: {error}") from None
    if not found:
        raise InputError(f"{path} has no edges, or is not a BIF file")
    return list(found)


def renamed(graph: PartialGraph, table: Table) -> PartialGraph:
    """Under the table's spelling of each node."""
    name = {node: table.column(str(node)) for node in graph.nodes}
    parts = ([(name[a], name[b]) for a, b in part] for part in (graph.directed, graph.undirected))
    return PartialGraph(*parts, essential=graph.essential, nodes=name.values())


def targets_in(
    table: Table,
    target: str,
    labels: Mapping[str, str],
    controls: Sequence[str],
    skipped: Sequence[str],
    shams: Sequence[str] = (),
) -> pd.Series:
    """The nodes that each row acts on, for the rows that are not ``skipped``.

    ``labels`` maps the file's own words to nodes. Commas part the labels of ``controls`` and
    ``skipped``, unless the file has the whole as a label. ``shams`` keep their labels.
    """
    cells = table.text(target, required=False)
    targets = dict[str, Hashable]()
    distinct_cells = cells.drop_duplicates()
    used = set(map(key, distinct_cells))

    def split_labels(given: Sequence[str]) -> set[str]:
        each = ([one] if key(one) in used else one.split(",") for one in given)
        return {key(label) for several in each for label in several if label.strip()}

    node_of_label = {key(label): table.column(node) for label, node in labels.items()}
    control_labels = split_labels(controls)
    sham_labels = {key(label): label for label in shams}
    left_out = split_labels(skipped)
    for row, cell in distinct_cells[~distinct_cells.map(key).isin(left_out)].items():
        whole = cell if table.has(cell) else re.sub(r"^([0-9]+)[.,]0$", r"\1", cell)  # 3.0 is 3
        parts = [whole] if table.has(whole) else [part.strip() for part in cell.split("+")]
        if key(cell) in sham_labels:
            targets[cell] = sham_labels[key(cell)]
        elif key(cell) in node_of_label and key(cell) not in control_labels:
            targets[cell] = node_of_label[key(cell)]
        elif key(cell) in control_labels or (key(cell) in _CONTROLS and not table.has(cell)):
            targets[cell] = None
        elif table.has(*parts):
            targets[cell] = "+".join(map(table.column, parts))
        else:
            advice = f"--map '{cell}=NODE', --control '{cell}' or --skip '{cell}'"
            raise table.error(row, target, f"{cell!r} is not a node. Say what it is with {advice}")
    return cells[cells.isin(list(targets))].map(targets).rename(table.column(target))


def rows_of(table: Table, nodes: Sequence[Any], targets: pd.Series) -> pd.DataFrame:
    """The nodes' columns, as numbers or categories, and the ``targets``."""
    return with_targets(table, {node: _column(table, node) for node in nodes}, targets)


def with_targets(table: Table, columns: Mapping[Any, Any], targets: pd.Series) -> pd.DataFrame:
    """Other columns that are acted on are there too, but empty."""
    target_columns = {
        part for cell in targets.dropna().unique() for part in (cell, *cell.split("+"))
    }
    empty = {name: np.nan for name in table.frame.columns if name in target_columns}
    rows = pd.DataFrame(empty | dict(columns) | {targets.name: targets}, table.frame.index)
    return rows if len(targets) == len(rows) else rows.loc[targets.index]


def _column(table: Table, node: str) -> Any:
    """Among numbers "none" is a gap. Without any it is a category, as in a batch of controls."""
    if is_numeric(table, node):
        numbers = table.numbers(node, missing=True)
        if np.isfinite(numbers).any():
            return numbers
    names, notes = fold_names(table.text(node, required=False), f"the column {node!r}")
    warn(*notes)
    return names.replace("", None).to_numpy()


def edge_table(result: Orientation) -> pd.DataFrame:
    """A result as the table of a partly oriented graph, which ``read_graph`` reads."""
    table = result.table[result.table["status"] != SPURIOUS].copy()
    table.insert(2, "directed", np.where(table["status"].isin([OPEN, CONFLICT]), "no", "yes"))
    return table
