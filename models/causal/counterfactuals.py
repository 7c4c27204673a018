"""Counterfactuals: infer the noise that each row must have had, intervene, and keep that noise."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol

import networkx as nx
import numpy as np
import pandas as pd

from multiagentic.models.causal import graphs
from multiagentic.models.causal.variables import NodeVariable, column_of
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats

_GRID = 1001  # quantiles of the noise
_BISECTIONS = 60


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
    do = graphs.by_node(do, scm.graph, "do")
    if not isinstance(rows, pd.DataFrame):
        raise InputError("rows must be a DataFrame with a column for each node")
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
    return found, notes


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
    for k, level in enumerate(grid):
        error = mechanism(np.full(rows, level)) - observed
        error[np.abs(error) <= tolerance] = 0
        is_match = error == 0
        is_drawn |= is_match & (matches > 0) & (noise != level)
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
    return noise, bool(is_drawn.any())
