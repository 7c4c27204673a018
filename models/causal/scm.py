"""Structural causal models: each node is a function of its parents and of its own noise."""

import numbers
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import networkx as nx
import numpy as np
import pandas as pd

from multiagentic.models.causal import graphs
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats, Seed

State: TypeAlias = dict[Hashable, Floats]  # each node's values, one a row
_MOST_CELLS = 5 * 10**8


class SCM:
    """A model with any mechanisms: ``mechanisms[node](parents, noise)`` gives the node's values.

    ``edges`` is (cause, effect) pairs or a directed graph, and ``nodes`` adds those without an
    edge. ``parents`` maps each parent to an array. A root without a mechanism equals its noise.
    ``noise`` is a standard deviation, or maps nodes to one, to a frozen SciPy distribution, or to
    a function ``(rng, rows)``. ``reward`` is the node that a designer cares about, if any.

    Examples
    --------
    >>> scm = SCM([("x", "y")], {"y": lambda p, u: p["x"] ** 2 * np.exp(u)}, noise={"y": 0})
    >>> scm.simulate(1, do={"x": 3}, shift={"y": 1}).to_dict("records")
    [{'x': 3.0, 'y': 10.0}]
    """

    def __init__(
        self,
        edges: Any,
        mechanisms: Mapping[Any, Callable[..., Any]],
        *,
        noise: Any = 1.0,
        nodes: Iterable[Hashable] = (),
        reward: Hashable = "R",
    ) -> None:
        self.graph = graphs.dag(edges, nodes)
        self.nodes: tuple[Hashable, ...] = tuple(self.graph)
        self.reward = reward
        graphs.require_nodes([reward] * (reward != "R"), self.graph, "reward")
        self._order = tuple(nx.topological_sort(self.graph))
        self._parents = {node: tuple(self.graph.pred[node]) for node in self.nodes}
        self._mechanisms = graphs.by_node(mechanisms, self.graph, "mechanisms")
        for node, parents in self._parents.items():
            if (parents or node in self._mechanisms) and not callable(self._mechanisms.get(node)):
                raise InputError(f"the node {node!r} needs a function as its mechanism")
        if isinstance(noise, numbers.Real):
            noise = dict.fromkeys(self.nodes, noise)
        self._noise = dict.fromkeys(self.nodes, 1.0) | graphs.by_node(noise, self.graph, "noise")
        for node, one in self._noise.items():
            if not callable(one) and not hasattr(one, "rvs"):
                self._noise[node] = magnitudes.nonnegative(one, f"the noise of {node!r}")
                if 0 < one < 1e-150:  # its square would vanish
                    raise InputError(f"the noise of {node!r} must be 0, or at least 1e-150")

    def simulate(
        self, rows: int, *, do: Any = None, shift: Any = None, rng: Seed = None
    ) -> pd.DataFrame:
        """New rows from the model, with a column for each node.

        ``do`` sets nodes and cuts them from their parents; ``shift`` adds to their equations. Each
        maps nodes to a number, or to one for each row. A seed gives the same noise under every
        intervention.
        """
        rows, generator = self._room(arrays.whole(rows, "rows")), arrays.generator(rng)
        do, shift = graphs.by_node(do, self.graph, "do"), graphs.by_node(shift, self.graph, "shift")
        table = np.empty((len(self.nodes), rows))  # a node's values replace its noise
        state = dict(zip(self.nodes, table, strict=True))
        for node, column in state.items():
            column[:] = self._draw_one(node, rows, generator)
        for node in self._order:
            if node in do:
                state[node][:] = as_column(do[node], rows, f"do[{node!r}]")
            else:
                state[node][:] = self._value(node, state, state[node])
            if node in shift:
                state[node] += as_column(shift[node], rows, f"shift[{node!r}]")
        return pd.DataFrame(table.T, columns=pd.Index(self.nodes, tupleize_cols=False), copy=False)

    def total_effects(
        self, *, step: float = 1.0, rows: int = 20_000, rng: Seed = None
    ) -> pd.DataFrame:
        """The change in each column's mean per unit of a shift by ``step`` in each row's node.

        A linear model's is exact. Any other's is an average over ``rows`` simulated pairs.
        """
        if not graphs.finite(step, "step"):
            raise InputError("step must not be 0")
        noise = self._draw(arrays.whole(rows, "rows"), arrays.generator(rng))
        before = self._run(noise, {}, {})
        moved = (self._run(noise, {cause: step}, {}, before) for cause in self.nodes)
        changes = [[np.mean(after[n] - before[n]) for n in self.nodes] for after in moved]
        return self._effects_table(np.array(changes) / step)

    def to_pgmpy(self) -> Any:
        """The graph as a pgmpy ``DAG``."""
        from pgmpy.base import DAG

        result = DAG(list(self.graph.edges))
        result.add_nodes_from(self.nodes)
        return result

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.nodes)} nodes, {len(self.graph.edges)} edges>"

    def _effects_table(self, effects: Floats) -> pd.DataFrame:
        sides = (graphs.node_index(self.nodes, side) for side in ("cause", "effect"))
        return pd.DataFrame(effects, *sides)

    def _room(self, rows: int) -> int:
        if rows * len(self.nodes) > _MOST_CELLS:
            raise InputError(f"{rows:,} rows are past the limit of {_MOST_CELLS:,} cells")
        return rows

    def _draw(self, rows: int, rng: np.random.Generator) -> State:
        return {node: self._draw_one(node, self._room(rows), rng) for node in self.nodes}

    def _draw_one(self, node: Hashable, rows: int, rng: np.random.Generator) -> Floats:
        if isinstance(noise := self._noise[node], float):
            return noise * rng.standard_normal(rows)
        drawn = noise.rvs(rows, random_state=rng) if hasattr(noise, "rvs") else noise(rng, rows)
        return as_column(drawn, rows, f"the noise of {node!r}")

    def _run(
        self,
        noise: State,
        shift: Mapping[Hashable, Any],
        do: Mapping[Hashable, Floats],
        before: State | None = None,
    ) -> State:
        """``before``, the state without interventions, spares the nodes that they do not reach."""
        state: State = {}
        for node in self._order:
            if node in do:
                state[node] = do[node]
            elif before is None or any(state[p] is not before[p] for p in self._parents[node]):
                state[node] = self._value(node, state, noise[node])
            else:
                state[node] = before[node]
            if node in shift:
                state[node] = state[node] + shift[node]
        return state

    def _value(self, node: Hashable, state: State, noise: Floats) -> Floats:
        if node not in self._mechanisms:
            return noise
        parents = {parent: state[parent] for parent in self._parents[node]}
        try:
            with np.errstate(all="ignore"):  # a value that is not finite is refused below
                values = self._apply(self._mechanisms[node], parents, noise)
        except KeyError as error:
            raise InputError(f"the mechanism of {node!r} reads {error}, not a parent") from error
        return as_column(values, len(noise), f"the mechanism of {node!r}")

    def _apply(self, mechanism: Callable[..., Any], parents: State, noise: Floats) -> Any:
        return mechanism(parents, noise)


class AdditiveSCM(SCM):
    """An `SCM` in which ``mechanisms[node](parents)`` has the node's noise added to it."""

    def _apply(self, mechanism: Callable[..., Any], parents: State, noise: Floats) -> Any:
        return mechanism(parents) + noise


def as_column(values: Any, rows: int, what: str) -> Floats:
    try:
        column = np.asarray(values, dtype=np.float64)
        column = column if column.shape == (rows,) else np.broadcast_to(column, rows)
    except (TypeError, ValueError):
        raise InputError(f"{what} must give one number, or one for each of {rows} rows") from None
    if not np.isfinite(column).all():
        raise InputError(f"{what} gives a value that is missing or not finite")
    return column
