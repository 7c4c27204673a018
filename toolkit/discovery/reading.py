"""A user's table as an array of values and each row's target."""

import math
import zlib
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.discovery.design import Design
from multiagentic.discovery.evidence import CONTROL
from multiagentic.models.answers import spelling
from multiagentic.models.causal import graphs
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Ints

UNUSABLE = -2
_BLOCK = 10**6  # cells
_BLANKS = ("", "?", "na", "n/a", "#n/a", "nan", "null")


def interventions(
    data: pd.DataFrame, target: Hashable, place: Mapping[Hashable, int]
) -> tuple[Ints, list[list[int]]]:
    """A code for each row, and for each code the places of the nodes that it acts on.

    A control acts on none, and a column outside the graph has the place ``UNUSABLE``.
    """
    codes, cells = pd.factorize(data[target])
    known: dict[Hashable, int] = dict.fromkeys(data.columns, UNUSABLE) | dict(place)
    known = {str(node): k for node, k in known.items()} | known
    known = {f"{node}.0": k for node, k in known.items() if str(node).isdigit()} | known
    found = []
    for cell in cells:
        parts = [cell] if cell in known else [p.strip() for p in str(cell).split("+") if p.strip()]
        strangers = [part for part in parts if part not in known]
        graphs.require_nodes(strangers, place, f"the column {target!r} is empty for controls, but")
        found.append([known[part] for part in parts])
    return codes, [*found, []]  # pandas gives an empty cell the code -1


def targets_of(data: Any, target: Hashable, place: Mapping[Hashable, int]) -> Ints:
    """A row that acts on several nodes, or on a column outside the graph, is ``UNUSABLE``."""
    if not isinstance(data, pd.DataFrame):
        raise InputError("the data must be a DataFrame with a column for each node")
    if target not in data.columns or target in place or not data.columns.is_unique:
        raise InputError(
            f"the data need distinct column names, with a column {target!r} that is not a node and "
            "names each row's intervention"
        )
    codes, acted = interventions(data, target, place)
    found = [one[0] if len(one) == 1 else UNUSABLE if one else CONTROL for one in acted]
    return np.asarray(np.array(found)[codes])


def values_of(data: pd.DataFrame, design: Design, kinds: dict[int, bool]) -> Floats:
    """``kinds`` has, and gets, whether each node's column holds numbers.

    A category becomes a checksum of its text. Any fixed numbering keeps the two-sample test fair,
    but a least effect would not hold in it. Rows go over in blocks, so that only one copy is made.
    """
    nodes = list(design.graph.nodes)
    if absent := [node for node in nodes if node not in data.columns]:
        raise InputError(
            f"the data have no column for the node {absent[0]!r}; they begin with "
            f"{data.columns[:10].tolist()}"
        )
    places = data.columns.get_indexer(graphs.node_index(nodes))
    is_number = np.array([kind.kind in "biuf" for kind in data.dtypes])[places]
    values, step = np.empty((len(data), len(nodes))), 1 + _BLOCK // len(nodes)
    for first in range(0, len(data), step):
        block = data.iloc[first : first + step].iloc[:, places[is_number]]
        values[first : first + step, is_number] = block.to_numpy(np.float64, na_value=np.nan)
    for k in np.flatnonzero(~is_number).tolist():
        values[:, k], is_number[k] = _coded(data.iloc[:, places[k]], bool(design.effect))
    low, high = (end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax))
    for k in np.flatnonzero(~np.isnan(low)).tolist():
        if math.isinf(low[k]) or math.isinf(high[k]):
            raise InputError(f"the column {nodes[k]!r} has an infinity")
        if design.has_scale:
            mean, sigma = design.settings.means[k], design.settings.sigma[k]
            if max(mean - float(low[k]), float(high[k]) - mean) > 1e100 * sigma:
                raise InputError(f"the column {nodes[k]!r} is over 1e100 sigmas from its mean")
        if kinds.setdefault(k, bool(is_number[k])) != is_number[k]:
            raise InputError(
                f"the column {nodes[k]!r} has numbers in one batch and text in another"
            )
    return values


def packed(values: Floats, rows: Ints) -> Floats:
    """``values[rows]`` for rising ``rows``, written over the start of ``values``."""
    found, step = values[: len(rows)], 1 + _BLOCK // values.shape[1]
    for first in range(0, len(rows), step):
        found[first : first + step] = values[rows[first : first + step]]
    return found


def _coded(column: pd.Series, has_effect: bool) -> tuple[Floats, bool]:
    """The values, and whether they are numbers in all but their type."""
    if (column := column.infer_objects()).dtype.kind in "biuf":
        return column.to_numpy(np.float64), True
    codes, cells = pd.factorize(column)
    texts = pd.Series([spelling(cell) for cell in cells], dtype=object)
    found = pd.to_numeric(texts, errors="coerce")
    is_word = found.isna() & ~texts.isin(_BLANKS)
    if is_word.any():
        if has_effect or found.count() > 20 or column.dtype.kind in "mMc":
            raise InputError(
                f"the column {column.name!r} must hold numbers, but has {cells[is_word.argmax()]!r}"
                + ". A least effect needs categories to be numbered in their order" * has_effect
            )
        found = [np.nan if text in _BLANKS else zlib.crc32(text.encode()) for text in texts]
    return np.array([*found, np.nan])[codes], not is_word.any()
