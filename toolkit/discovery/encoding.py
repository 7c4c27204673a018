"""A user's table as an array of values and each row's target."""

import math
import zlib
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.discovery.e_processes import CONTROL
from multiagentic.discovery.problem import OrientationProblem
from multiagentic.models.answers import MISSING_LABELS, spelling
from multiagentic.models.causal import graphs
from multiagentic.solvers import InputError, magnitudes
from multiagentic.solvers.arrays import Floats, Ints

UNUSABLE = -2
_BLOCK = 10**6  # cells


def interventions(
    data: pd.DataFrame, target: Hashable, position: Mapping[Hashable, int]
) -> tuple[Ints, list[list[int]]]:
    """A code for each row, and for each code the positions of the nodes that it acts on.

    A control acts on none, and a column outside the graph has the position ``UNUSABLE``.
    """
    codes, cells = pd.factorize(data[target])
    known: dict[Hashable, int] = dict.fromkeys(data.columns, UNUSABLE) | dict(position)
    known = {str(node): k for node, k in known.items()} | known
    known = {f"{node}.0": k for node, k in known.items() if str(node).isdigit()} | known
    found = []
    for cell in cells:
        parts = [cell] if cell in known else [p.strip() for p in str(cell).split("+") if p.strip()]
        unknown = [part for part in parts if part not in known]
        graphs.require_nodes(unknown, position, f"the column {target!r} is empty for controls, but")
        found.append([known[part] for part in parts])
    return codes, [*found, []]  # pandas gives an empty cell the code -1


def targets_of(data: Any, target: Hashable, position: Mapping[Hashable, int]) -> Ints:
    """A row that acts on several nodes, or on a column outside the graph, is ``UNUSABLE``."""
    if not isinstance(data, pd.DataFrame):
        raise InputError("the data must be a DataFrame with a column for each node")
    if target not in data.columns or target in position or not data.columns.is_unique:
        raise InputError(
            f"the data need distinct column names, with a column {target!r} that is not a node and "
            "names each row's intervention"
        )
    codes, target_sets = interventions(data, target, position)
    found = [one[0] if len(one) == 1 else UNUSABLE if one else CONTROL for one in target_sets]
    return np.asarray(np.array(found)[codes])


def values_of(
    data: pd.DataFrame, problem: OrientationProblem, is_numeric: dict[int, bool]
) -> Floats:
    """``is_numeric`` has, and gets, whether each node's column holds numbers.

    A category becomes a checksum of its text. Any fixed numbering keeps the two-sample test fair,
    but a least effect would not hold in it. Rows go over in blocks, so that only one copy is made.
    """
    nodes = list(problem.graph.nodes)
    absent = [node for node in nodes if node not in data.columns]
    if absent:
        raise InputError(
            f"the data have no column for the node {absent[0]!r}; they begin with "
            f"{data.columns[:10].tolist()}"
        )
    positions = data.columns.get_indexer(graphs.node_index(nodes))
    is_number = np.array([kind.kind in "biuf" for kind in data.dtypes])[positions]
    values = np.empty((len(data), len(nodes)))
    step = 1 + _BLOCK // len(nodes)
    for first in range(0, len(data), step):
        block = data.iloc[first : first + step].iloc[:, positions[is_number]]
        values[first : first + step, is_number] = block.to_numpy(np.float64, na_value=np.nan)
    for k in np.flatnonzero(~is_number).tolist():
        values[:, k], is_number[k] = _encode_column(
            data.iloc[:, positions[k]], bool(problem.effect)
        )
    low, high = (end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax))
    for k in np.flatnonzero(~np.isnan(low)).tolist():
        if math.isinf(low[k]) or math.isinf(high[k]):
            raise InputError(f"the column {nodes[k]!r} has an infinity")
        if problem.has_known_scale:
            mean = problem.settings.means[k]
            sigma = problem.settings.sigma[k]
            if max(mean - float(low[k]), float(high[k]) - mean) > magnitudes.USUAL * sigma:
                raise InputError(
                    f"the column {nodes[k]!r} is over {magnitudes.USUAL:g} sigmas from its mean"
                )
        if is_numeric.setdefault(k, bool(is_number[k])) != is_number[k]:
            raise InputError(
                f"the column {nodes[k]!r} has numbers in one batch and text in another"
            )
    return values


def compact_rows(values: Floats, rows: Ints) -> Floats:
    """``values[rows]`` for rising ``rows``, written over the start of ``values``."""
    found = values[: len(rows)]
    step = 1 + _BLOCK // values.shape[1]
    for first in range(0, len(rows), step):
        found[first : first + step] = values[rows[first : first + step]]
    return found


def _encode_column(column: pd.Series, has_effect: bool) -> tuple[Floats, bool]:
    """The values, and whether they are numbers in all but their type."""
    column = column.infer_objects()
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64), True
    codes, cells = pd.factorize(column)
    texts = pd.Series([spelling(cell) for cell in cells], dtype=object)
    found = pd.to_numeric(texts, errors="coerce")
    is_word = found.isna() & ~texts.isin(MISSING_LABELS)
    if is_word.any():
        if has_effect or found.count() > 20 or column.dtype.kind in "mMc":
            word = cells[is_word.argmax()]
            fault = f"the column {column.name!r} must hold numbers, but has {word!r}"
            if has_effect:
                fault += ". A least effect needs categories to be numbered in their order"
            raise InputError(fault)
        found = [np.nan if text in MISSING_LABELS else zlib.crc32(text.encode()) for text in texts]
    return np.array([*found, np.nan])[codes], not is_word.any()
