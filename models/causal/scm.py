"""Structural causal models: each node is a function of its parents and of its own noise."""

import numbers
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multiagentic.models.causal import graphs
from multiagentic.models.causal.counterfactuals import abduce, counterfactual_rows
from multiagentic.models.causal.graphs import Edge, GraphLike
from multiagentic.models.causal.variables import NodeVariable
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import warn

if TYPE_CHECKING:
    from pgmpy.base import DAG
    from scipy.stats.distributions import rv_frozen

State: TypeAlias = dict[Hashable, Floats]  # each node's values, one a row
# A standard deviation, a frozen SciPy distribution, or a function of a generator and a count.
Noise: TypeAlias = "float | rv_frozen | Callable[[np.random.Generator, int], ArrayLike]"
Intervention: TypeAlias = Mapping[Hashable, ArrayLike] | pd.Series
_MOST_CELLS = 5 * 10**8


class SCM:
    """A structural causal model with any mechanisms [1]_.

    Parameters
    ----------
    edges : pairs, DataFrame or graph
        The (cause, effect) pairs, or a directed networkx or pgmpy graph.
    mechanisms : mapping
        A function ``(parents, noise)`` for each node, which gives the node's values. ``parents``
        maps each parent to an array. A root without a mechanism equals its noise.
    noise : float or mapping, default 1.0
        The standard deviation of every node's normal noise. A mapping gives nodes a standard
        deviation, a frozen SciPy distribution or a function ``(rng, rows)``.
    correlations : mapping, optional
        Hidden causes: the correlation between the normal noises of a pair of nodes. A node can be
        in one pair.
    nodes : iterable, default ()
        Nodes that come first in every result, or that have no edge.
    reward : hashable, default "R"
        The outcome: the node that a designer of rewards cares about, if there is one.

    Attributes
    ----------
    graph : nx.DiGraph
        The causal graph, frozen.
    nodes : tuple
        The nodes, in the order of every result.
    topological_order : tuple
        The nodes, with every cause before its effects.
    parents : dict
        Each node's direct causes, as a tuple.
    reward : hashable
        The outcome.

    References
    ----------
    .. [1] Pearl, "Causality: Models, Reasoning, and Inference".

    Examples
    --------
    >>> scm = SCM([("x", "y")], {"y": lambda p, u: p["x"] ** 2 * np.exp(u)}, noise={"y": 0})
    >>> scm.simulate(1, do={"x": 3}, shift={"y": 1}).to_dict("records")
    [{'x': 3.0, 'y': 10.0}]
    """

    @accepts_polars
    def __init__(
        self,
        edges: GraphLike,
        mechanisms: Mapping[Hashable, Callable[..., ArrayLike]],
        *,
        noise: "float | Mapping[Hashable, Noise] | pd.Series" = 1.0,
        correlations: Mapping[Edge, float] | None = None,
        nodes: Iterable[Hashable] = (),
        reward: Hashable = "R",
    ) -> None:
        self.graph = graphs.dag(edges, nodes)
        self.nodes: tuple[Hashable, ...] = tuple(self.graph)
        self.reward = reward
        graphs.require_outcome(reward, self.graph)
        self.topological_order = tuple(nx.topological_sort(self.graph))
        self.parents = {node: tuple(self.graph.pred[node]) for node in self.nodes}
        self._mechanisms = graphs.by_node(mechanisms, self.graph, "mechanisms")
        for node, parents in self.parents.items():
            if (parents or node in self._mechanisms) and not callable(self._mechanisms.get(node)):
                raise InputError(f"the node {node!r} needs a function as its mechanism")
        if isinstance(noise, numbers.Real):
            noise = dict.fromkeys(self.nodes, noise)
        self._noise = dict.fromkeys(self.nodes, 1.0) | graphs.by_node(noise, self.graph, "noise")
        for node, one in self._noise.items():
            if not callable(one) and not hasattr(one, "rvs"):
                self._noise[node] = magnitudes.nonnegative(one, f"the noise of {node!r}")
                least = 1 / magnitudes.SQUARED
                if 0 < one < least:  # its square would vanish
                    raise InputError(f"the noise of {node!r} must be 0, or at least {least:g}")
        self._correlations = dict(correlations or {})
        for pair in disjoint_pairs(self._correlations, self.graph, "correlations"):
            arrays.number(self._correlations[pair], f"the correlation of {pair}", -1, 1)
            if not all(isinstance(self._noise[node], float) and self._noise[node] for node in pair):
                raise InputError(f"only normal noise can be correlated, unlike that of {pair}")

    @accepts_polars
    def simulate(
        self,
        rows: int,
        *,
        do: Intervention | None = None,
        shift: Intervention | None = None,
        rng: Seed = None,
    ) -> pd.DataFrame:
        """Draw rows from the observational distribution, or from an interventional one.

        A seed gives the same noise under every intervention.

        Parameters
        ----------
        rows : int
            How many rows to draw.
        do : mapping, optional
            Hard interventions, which set nodes and cut them from their parents: a number by node,
            or one for each row.
        shift : mapping, optional
            Soft interventions, which are added to nodes' equations, in the same form.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        DataFrame
            A column for each node.
        """
        rows = arrays.whole(rows, "rows")
        _require_room(self, rows)
        generator = arrays.generator(rng)
        do = graphs.by_node(do, self.graph, "do")
        shift = graphs.by_node(shift, self.graph, "shift")
        table = np.empty((len(self.nodes), rows))  # a node's values replace its noise
        state = dict(zip(self.nodes, table, strict=True))
        for node, column in state.items():
            column[:] = draw_node_noise(self, node, rows, generator)
        _correlate(self, state)
        for node in self.topological_order:
            if node in do:
                state[node][:] = self._set_column(node, do[node], rows)
            else:
                state[node][:] = node_value(self, node, state, state[node])
            if node in shift:
                state[node] += as_column(shift[node], rows, f"shift[{node!r}]")
        found = pd.DataFrame(table.T, columns=pd.Index(self.nodes, tupleize_cols=False), copy=False)
        for node in self.nodes:
            if self._variable(node).is_text:
                found[node] = self._variable(node).decode(state[node])
        return found

    @accepts_polars
    def counterfactual(
        self, rows: pd.DataFrame, *, do: Intervention, rng: Seed = None
    ) -> pd.DataFrame:
        """Say what these same rows would have been, had some nodes been set.

        Each row's noise is inferred from its values and then kept. A discrete node does not reveal
        its noise, so its value is one draw, and a warning says what that assumes.

        Parameters
        ----------
        rows : DataFrame
            Observations, with a column for each node that ``do`` affects and for its parents.
        do : mapping
            The value that each of these nodes is set to, or one for each row.
        rng : int or Generator, optional
            The source of randomness, for discrete nodes.

        Returns
        -------
        DataFrame
            A copy of ``rows`` with the new values. One that depends on a gap is missing.

        Examples
        --------
        >>> scm = SCM([("x", "y")], {"y": lambda p, u: p["x"] * np.exp(u)})
        >>> seen = pd.DataFrame({"x": [1.0], "y": [3.0]})
        >>> scm.counterfactual(seen, do={"x": 2}).round(6).to_dict("records")
        [{'x': 2.0, 'y': 6.0}]
        """
        found, notes = counterfactual_rows(self, rows, do, arrays.generator(rng))
        warn(*notes)
        return found

    def total_effects(
        self, *, step: float = 1.0, rows: int = 20_000, rng: Seed = None
    ) -> pd.DataFrame:
        """Estimate each node's average total effect on every node, per unit of a shift.

        Parameters
        ----------
        step : float, default 1.0
            The size of the shift, which matters if the model is not linear.
        rows : int, default 20000
            How many pairs of rows to simulate, with and without the shift.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        DataFrame
            The change in the mean of the column's node, per unit added to the row's node.
        """
        if not magnitudes.signed(step, "step"):
            raise InputError("step must not be 0")
        noise = draw_noise(self, arrays.whole(rows, "rows"), arrays.generator(rng))
        before = propagate(self, noise, {}, {})
        moved = (propagate(self, noise, {cause: step}, {}, before) for cause in self.nodes)
        changes = [[np.mean(after[n] - before[n]) for n in self.nodes] for after in moved]
        return self._effects_table(np.array(changes) / step)

    def to_pgmpy(self) -> "DAG":
        """Export the graph to pgmpy.

        Returns
        -------
        pgmpy.base.DAG
            The nodes and edges, without the mechanisms.
        """
        from pgmpy.base import DAG

        result = DAG(list(self.graph.edges))
        result.add_nodes_from(self.nodes)
        return result

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.nodes)} nodes, {len(self.graph.edges)} edges>"

    def _effects_table(self, effects: Floats) -> pd.DataFrame:
        sides = (graphs.node_index(self.nodes, side) for side in ("cause", "effect"))
        return pd.DataFrame(effects, *sides)

    def _apply(self, mechanism: Callable[..., Any], parents: State, noise: Floats) -> Any:
        return mechanism(parents, noise)

    def _variable(self, node: Hashable) -> NodeVariable:
        return NodeVariable(node)

    def _set_column(self, node: Hashable, given: Any, rows: int) -> Floats:
        what = f"do[{node!r}]"
        variable = self._variable(node)
        numbers = given if variable.kind == "normal" else variable.encode(given, what)
        return as_column(numbers, rows, what)

    def _counterfactual_value(
        self, node: Hashable, before: State, after: State, rng: np.random.Generator
    ) -> tuple[Floats, str]:
        """The node at its parents' new values and its own noise, and what a draw of it assumes."""
        parents = {parent: before[parent] for parent in self.parents[node]}

        def mechanism(noise: Floats) -> Floats:
            with np.errstate(all="ignore"):
                return np.asarray(self._mechanisms[node](parents, noise) + np.zeros(len(noise)))

        sample = draw_node_noise(self, node, 2**16, rng)
        node_value(self, node, before, np.full(len(before[node]), sample[0]))  # checks the function
        noise, is_drawn = abduce(node, mechanism, before[node], sample, rng)
        assumption = "its noise enters just as the mechanism is written" if is_drawn else ""
        return node_value(self, node, after, noise), assumption


class AdditiveSCM(SCM):
    """An additive noise model: each node is a function of its parents, plus its own noise.

    Parameters
    ----------
    edges : pairs, DataFrame or graph
        The (cause, effect) pairs, or a directed networkx or pgmpy graph.
    mechanisms : mapping
        A function ``(parents)`` for each node, to whose value the noise is added. ``parents`` maps
        each parent to an array. A root without a mechanism equals its noise.
    noise : float or mapping, default 1.0
        The standard deviation of every node's normal noise. A mapping gives nodes a standard
        deviation, a frozen SciPy distribution or a function ``(rng, rows)``.
    correlations : mapping, optional
        Hidden causes: the correlation between the normal noises of a pair of nodes. A node can be
        in one pair.
    nodes : iterable, default ()
        Nodes that come first in every result, or that have no edge.
    reward : hashable, default "R"
        The outcome: the node that a designer of rewards cares about, if there is one.

    Examples
    --------
    >>> scm = AdditiveSCM([("x", "y")], {"y": lambda p: p["x"] ** 2}, noise={"y": 0})
    >>> scm.simulate(1, do={"x": 3}).to_dict("records")
    [{'x': 3.0, 'y': 9.0}]
    """

    def _apply(self, mechanism: Callable[..., Any], parents: State, noise: Floats) -> Any:
        return mechanism(parents) + noise

    def _counterfactual_value(
        self, node: Hashable, before: State, after: State, rng: np.random.Generator
    ) -> tuple[Floats, str]:
        no_noise = np.zeros(len(before[node]))
        old, new = (node_value(self, node, state, no_noise) for state in (before, after))
        return before[node] + (new - old), ""


def disjoint_pairs(pairs: Any, graph: Any, what: str) -> list[Edge]:
    """Pairs of nodes that share a hidden cause."""
    found: list[Edge] = []
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2 or pair[0] == pair[1]:
            raise InputError(f"{what} must have pairs of two nodes, not {pair!r}")
        graphs.require_nodes(pair, graph, what)
        for node in set(pair).intersection(node for other in found for node in other):
            raise InputError(f"{what} has {node!r} twice, but a node can share noise with only one")
        found.append((pair[0], pair[1]))
    return found


def _correlate(scm: SCM, noise: State) -> None:
    for (first, second), correlation in scm._correlations.items():
        noise[second] *= np.sqrt(1 - correlation**2)
        noise[second] += correlation * scm._noise[second] / scm._noise[first] * noise[first]


def draw_noise(scm: SCM, rows: int, rng: np.random.Generator) -> State:
    """The exogenous noise of every node."""
    _require_room(scm, rows)
    noise = {node: draw_node_noise(scm, node, rows, rng) for node in scm.nodes}
    _correlate(scm, noise)
    return noise


def draw_node_noise(scm: SCM, node: Hashable, rows: int, rng: np.random.Generator) -> Floats:
    noise = scm._noise[node]
    if isinstance(noise, float):
        return noise * rng.standard_normal(rows)
    drawn = noise.rvs(rows, random_state=rng) if hasattr(noise, "rvs") else noise(rng, rows)
    return as_column(drawn, rows, f"the noise of {node!r}")


def propagate(
    scm: SCM,
    noise: State,
    shift: Mapping[Hashable, Any],
    do: Mapping[Hashable, Floats],
    before: State | None = None,
) -> State:
    """Solve the structural equations for given noise, under soft and hard interventions.

    ``before``, the state without interventions, spares the nodes that they do not reach.
    """
    state: State = {}
    for node in scm.topological_order:
        if node in do:
            state[node] = do[node]
        elif before is None or any(state[p] is not before[p] for p in scm.parents[node]):
            state[node] = node_value(scm, node, state, noise[node])
        else:
            state[node] = before[node]
        if node in shift:
            state[node] = state[node] + shift[node]
    return state


def node_value(scm: SCM, node: Hashable, state: State, noise: Floats) -> Floats:
    """One structural equation, at the parents' values in ``state``."""
    if node not in scm._mechanisms:
        return noise
    parents = {parent: state[parent] for parent in scm.parents[node]}
    try:
        with np.errstate(all="ignore"):  # a value that is not finite is refused below
            values = scm._apply(scm._mechanisms[node], parents, noise)
    except KeyError as error:
        raise InputError(f"the mechanism of {node!r} reads {error}, not a parent") from error
    return as_column(values, len(noise), f"the mechanism of {node!r}")


def _require_room(scm: SCM, rows: int) -> None:
    if rows * len(scm.nodes) > _MOST_CELLS:
        raise InputError(f"{rows:,} rows are past the limit of {_MOST_CELLS:,} cells")


def as_column(values: Any, rows: int, what: str) -> Floats:
    try:
        column = np.asarray(values, dtype=np.float64)
        column = column if column.shape == (rows,) else np.broadcast_to(column, rows)
    except (TypeError, ValueError):
        raise InputError(f"{what} must give one number, or one for each of {rows} rows") from None
    if not np.isfinite(column).all():
        raise InputError(f"{what} gives a value that is missing or not finite")
    return column
