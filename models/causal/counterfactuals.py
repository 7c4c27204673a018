"""Counterfactuals: infer the noise that each row must have had, intervene, and keep that noise."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol

import networkx as nx
import numpy as np
import pandas as pd

from multiagentic.models.causal import graphs
from multiagentic.models.causal.variables import NodeVariable, column_of
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats

_GRID = 1001  # quantiles of the noise
_BISECTIONS = 60
_FLAT = 1e-6  # of the noise's range: a wider stretch that gives one value hides the noise


class StructuralEquations(Protocol):
    """What a counterfactual needs of an ``SCM``."""

    graph: nx.DiGraph
    topological_order: tuple[Any, ...]
    parents: dict[Hashable, tuple[Any, ...]]

    def _variable(self, node: Hashable) -> NodeVariable: ...

    def _set_column(self, node: Hashable, given: Any, rows: int) -> Floats: ...

    def _counterfactual_value(
        self,
        node: Hashable,
        before: dict[Hashable, Floats],
        after: dict[Hashable, Floats],
        rng: np.random.Generator,
    ) -> tuple[Floats, str]: ...


def counterfactual_rows(
    scm: StructuralEquations, rows: pd.DataFrame, do: Any, rng: np.random.Generator
) -> tuple[pd.DataFrame, list[str]]:
    """Abduction, action and prediction, with notes on what was assumed."""
    do = in_order_of(rows, graphs.by_node(do, scm.graph, "do"))
    changed = {node: scm._set_column(node, given, len(rows)) for node, given in do.items()}
    assumed: dict[str, list[Hashable]] = {}
    for node in scm.topological_order:
        if node in do or changed.keys().isdisjoint(scm.parents[node]):
            continue
        before = {
            one: scm._variable(one).encode(column_of(rows, one, "rows"), f"the column {one!r}")
            for one in (node, *scm.parents[node])
        }
        after = {one: changed.get(one, before[one]) for one in before}
        is_known = ~np.isnan([*before.values(), *after.values()]).any(axis=0)
        is_same = np.all([before[parent] == after[parent] for parent in scm.parents[node]], axis=0)
        changed[node] = np.where(is_same, before[node], np.nan)
        if (is_moved := is_known & ~is_same).any():
            old, new = ({one: v[is_moved] for one, v in state.items()} for state in (before, after))
            changed[node][is_moved], assumption = scm._counterfactual_value(node, old, new, rng)
            assumed.setdefault(assumption, []).append(node)
    found = rows.copy()
    for node, values in changed.items():
        found[node] = scm._variable(node).decode(values.copy())
    notes = [
        f"A row does not reveal the noise of {graphs.abridged(nodes, 8)}, so each value is one "
        f"draw. It assumes that {assumption}, which no experiment can test."
        for assumption, nodes in assumed.items()
        if assumption
    ]
    if "target" in rows and "target" not in scm.graph:
        cells = column_of(rows, "target", "rows").dropna().unique()
        named = {name.strip() for cell in cells for name in str(cell).split("+")}
        if moved := [node for node in changed if node not in do and str(node) in named]:
            notes.append(
                f"The column 'target' says that some rows intervened on "
                f"{graphs.abridged(moved, 8)}. They were taken for observations, so their "
                "counterfactuals are wrong where that node was set; leave them out."
            )
    return found, notes


def in_order_of(rows: pd.DataFrame, do: dict[Hashable, Any]) -> dict[Hashable, Any]:
    """A Series that has the rows' labels in another order is matched by label."""
    if not isinstance(rows, pd.DataFrame):
        raise InputError("rows must be a DataFrame with a column for each node")
    ordered = dict(do)
    for node, given in do.items():
        if isinstance(given, pd.Series) and len(given) == len(rows) and given.index.is_unique:
            positions = given.index.get_indexer(rows.index)
            if rows.index.is_unique and (positions >= 0).all():
                ordered[node] = given.iloc[positions]
    return ordered


def abduce(
    node: Hashable,
    mechanism: Callable[[Floats], Floats],
    observed: Floats,
    sample: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, bool]:
    """Noise at which ``mechanism`` gives ``observed``, and whether any of it had to be drawn.

    Where many quantiles of the noise's ``sample`` give the value, as at a discrete node, one of
    them is drawn. Otherwise the value must be crossed just once, and bisection finds where.
    """
    grid = np.quantile(sample, np.linspace(0, 1, _GRID), method="inverted_cdf")
    rows = len(observed)
    tolerance = 1e-12 * np.abs(observed)
    noise, low, high, matches, crossings = np.zeros((5, rows))
    is_drawn = np.zeros(rows, dtype=bool)
    previous = np.zeros(rows)
    first, last = np.zeros((2, rows), dtype=np.int64)  # the quantiles that match
    for k, level in enumerate(grid):
        error = mechanism(np.full(rows, level)) - observed
        error[np.abs(error) <= tolerance] = 0
        is_match = error == 0
        is_drawn |= is_match & (matches > 0) & (noise != level)
        first[is_match & (matches == 0)] = k
        last[is_match] = k
        matches += is_match
        noise[is_match & (rng.random(rows) * matches < 1)] = level  # reservoir sampling
        is_crossed = np.sign(error) * np.sign(previous) < 0
        crossings += is_crossed
        low[is_crossed], high[is_crossed] = grid[k - 1], level
        previous = error
    if ((matches == 0) & (crossings > 1)).any():
        raise InputError(
            f"several values of the noise give the same {node!r}, so a row does not reveal it; a "
            "counterfactual needs a mechanism that only rises or only falls with its noise"
        )

    def side(levels: Floats) -> Floats:
        return np.asarray(np.sign(mechanism(levels) - observed))

    # A row beyond every draw of the noise is looked for further out.
    is_open = (matches == 0) & (crossings == 0)
    for width in np.ptp(grid) * 2.0 ** np.arange(-8, 20) if is_open.any() else ():
        for inner, outer in ((grid[0], grid[0] - width), (grid[-1], grid[-1] + width)):
            is_found = is_open & (side(np.full(rows, inner)) * side(np.full(rows, outer)) < 0)
            low[is_found], high[is_found] = inner, outer
            is_open &= ~is_found
    # Where the matches are in one stretch, these two bound all the noise that gives the value.
    below = np.where(matches > 0, grid[np.maximum(first - 1, 0)], np.minimum(low, high))
    above = np.where(matches > 0, grid[np.minimum(last + 1, _GRID - 1)], np.maximum(low, high))
    is_stretch = (matches == 0) | (matches == last - first + 1)
    low_side = side(low)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        is_short = side(middle) == low_side
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    noise = np.where(matches > 0, noise, high)
    is_reached = np.abs(mechanism(noise) - observed) <= 1e-6 * (np.abs(observed) + observed.std())
    is_reached |= np.isclose(mechanism(noise), observed, rtol=0, atol=1e-12)
    if not is_reached.all():
        value = observed[is_reached.argmin()]
        raise InputError(f"a row has {node!r} = {value:g}, which the model cannot give its parents")
    # A rare value of a discrete node has a stretch that is too short for the quantiles to show.
    start, end = (_last_alike(mechanism, noise, bound) for bound in (below, above))
    is_flat = is_stretch & (end - start > _FLAT * np.ptp(grid))
    redrawn, is_uncertain = _draw_between(start, end, np.sort(sample), rng)
    is_redrawn = is_flat & is_uncertain
    is_drawn |= is_redrawn | (is_open & (np.ptp(grid) > 0))
    return np.where(is_redrawn, redrawn, noise), bool(is_drawn.any())


def _last_alike(mechanism: Callable[[Floats], Floats], noise: Floats, bound: Floats) -> Floats:
    """The furthest noise towards ``bound`` that gives the same value as ``noise``."""
    value = mechanism(noise)
    near, far = np.where(mechanism(bound) == value, bound, noise), bound
    for _ in range(_BISECTIONS):
        middle = (near + far) / 2
        is_alike = mechanism(middle) == value
        near, far = np.where(is_alike, middle, near), np.where(is_alike, far, middle)
    return near


def _draw_between(
    start: Floats, end: Floats, ordered: Floats, rng: np.random.Generator
) -> tuple[Floats, Bools]:
    """Noise in each range, from its ``ordered`` sample, and whether several values are possible."""
    share = rng.random(len(start))
    first, stop = np.searchsorted(ordered, start), np.searchsorted(ordered, end, side="right")
    is_sampled = stop > first
    drawn = ordered.take(first + (share * (stop - first)).astype(np.int64), mode="clip")
    if np.mean(np.diff(ordered) == 0) < 0.01:  # continuous noise
        return np.where(is_sampled, drawn, start + share * (end - start)), end > start
    ends = ordered.take([first, stop - 1], mode="clip")
    return drawn, is_sampled & (ends[0] < ends[1])
