"""Models, graphs and rows of observations from files."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, cast

import networkx as nx
import pandas as pd

from multiagentic.discovery.files import read_dag, with_targets
from multiagentic.incentives.fitting import unread_targets
from multiagentic.models import LinearSCM
from multiagentic.models.causal import graphs
from multiagentic.solvers import InputError
from multiagentic.solvers.aliases import FilePath
from multiagentic.solvers.arrays import key
from multiagentic.solvers.keywords import require_known
from multiagentic.tables import edges
from multiagentic.tables.datasets import is_numeric
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table


def read_scm(
    path: FilePath, *, reward: Hashable = "R", **format: str | bool | Sequence[str] | None
) -> LinearSCM:
    r"""Read a linear Gaussian model from a file.

    Parameters
    ----------
    path : str or path
        Pgmpy's JSON, or a table with the columns ``cause``, ``effect`` and ``weight``. A table
        gives unit noise.
    reward : hashable, default "R"
        The outcome.
    **format
        Keywords of the table reader, such as ``decimal`` and ``encoding``.

    Returns
    -------
    LinearSCM
        The model.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "model.csv")
    ...     _ = path.write_text("cause,effect,weight\nskill,R,2\n")
    ...     read_scm(path).weights
    {('skill', 'R'): 2.0}
    """
    require_known(format, read_scm, Format)
    marks = Format(**cast(dict[str, Any], format))
    if edges.is_network(path):
        return LinearSCM(**edges.read_network(path, marks.encoding), reward=reward)
    pairs, table = edges.read_edges(path, marks)
    again = pairs.duplicated()
    if again.any():
        raise InputError(f"{path}, row {again.idxmax()}: this edge is listed twice")
    weights = zip(pairs.itertuples(index=False, name=None), table.numbers("weight"), strict=True)
    return LinearSCM(dict(weights), reward=reward)


def read_study(path: Path, graph_path: Path, format: Format) -> tuple[Table, Any]:
    """The table of rows, and the graph under its spellings."""
    graph = read_dag(graph_path, format.encoding)
    # A header needs only some of the nodes, so that the error can name the one that it lacks.
    table = read_table(path, [list(graph), *([node] for node in graph)], format)
    table.warn_of_copies()
    return table, graphs.dag(nx.relabel_nodes(graph, {node: table.column(node) for node in graph}))


def rows_of(
    table: Table, graph: Any, targets: pd.Series | None, groups: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """The nodes' columns with any ``targets`` and ``groups``, and notes on the columns left out."""
    columns = {node: _numbers_or_labels(table, node) for node in graph}
    if groups is not None and groups not in graph:
        columns[groups] = table.text(groups).to_numpy()
    rows = pd.DataFrame(columns) if targets is None else with_targets(table, columns, targets)
    unused = [name for name in table.frame.columns if name not in columns]
    if targets is not None and targets.name in unused:
        unused.remove(str(targets.name))
    notes = []
    if unused:
        notes.append(f"Not in the graph, so left out: {graphs.abridged(unused, 12)}.")
    if targets is None:
        notes += unread_targets(table.frame, graph, "--target {}")
    return rows, notes


def spelling(name: str, graph: Any, what: str) -> str:
    """The node that a user means, whatever the case and spacing."""
    found = [node for node in graph if key(node) == key(name)]
    name = found[0] if len(found) == 1 else name
    graphs.require_nodes([name], graph, what)
    return name


def _numbers_or_labels(table: Table, node: str) -> Any:
    """A stray word among numbers is an error that names its cell."""
    if is_numeric(table, node):
        return table.numbers(node, missing=True)
    return table.text(node, required=False).to_numpy()
