"""Linear Gaussian models, one at a time or stacked over posterior draws.

With B the matrix of total effects, the nodes are ``x = B (intercepts + noise + shift)``.
"""

import functools
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd

from multiagentic.models.causal import graphs
from multiagentic.models.causal.scm import AdditiveSCM, State
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Seed

_MOST_NODES = 10_000  # in a square matrix


@dataclass(frozen=True, eq=False)
class LinearDraws:
    """Models on one graph. A row is an edge or a node in the graph's order, and a column a draw.

    Products with B take one pass over the edges, so B itself is never formed.
    """

    steps: list[tuple[int, int, int]]  # the rows of a cause, its effect and their edge, in order
    weights: Floats
    intercepts: Floats
    noise: Floats

    @classmethod
    def on(cls, graph: Any, weights: Floats, intercepts: Floats, noise: Floats) -> Self:
        place = {node: i for i, node in enumerate(graph)}
        number = {edge: i for i, edge in enumerate(graph.edges)}
        steps = [
            (place[cause], place[effect], number[cause, effect])
            for effect in nx.topological_sort(graph)
            for cause in graph.pred[effect]
        ]
        return cls(steps, weights, intercepts, noise)

    def forward(self, inputs: Floats) -> Floats:
        """``B @ inputs``: where inputs to the equations end up."""
        return self._pass(inputs, self.steps)

    def backward(self, reward: Floats) -> Floats:
        """``B.T @ reward``: what a unit of input at each node adds to a linear reward."""
        return self._pass(reward, ((b, a, edge) for a, b, edge in reversed(self.steps)))

    def upstream(self, places: Iterable[int]) -> tuple[list[int], "LinearDraws"]:
        """These nodes with their ancestors, and the models of those alone."""
        found, steps = set(places), []
        for step in reversed(self.steps):
            if step[1] in found:
                found.add(step[0])
                steps.append(step)
        kept = sorted(found)
        row = {place: k for k, place in enumerate(kept)}
        steps = [(row[cause], row[effect], edge) for cause, effect, edge in reversed(steps)]
        return kept, LinearDraws(steps, self.weights, self.intercepts[kept], self.noise[kept])

    @functools.cached_property
    def means(self) -> Floats:
        return self.forward(self.intercepts)

    def _pass(self, columns: Floats, steps: Iterable[tuple[int, int, int]]) -> Floats:
        columns = columns.reshape(len(self.noise), -1)
        shape = np.broadcast_shapes(columns.shape, self.noise.shape)
        values: Any = np.array(np.broadcast_to(columns, shape), dtype=np.float64, order="C")
        weights: Any = self.weights
        if shape[1] == 1:  # plain numbers are ten times quicker than arrays of one
            values, weights = values[:, 0].tolist(), weights[:, 0].tolist()
        for source, sink, edge in steps:
            values[sink] += weights[edge] * values[source]
        return np.reshape(values, shape)


class LinearSCM(AdditiveSCM):
    """A model in which each node is a weighted sum of its parents, plus normal noise.

    Parameters
    ----------
    edges
        Maps (cause, effect) to a weight, or is a networkx graph with `weight` on each edge.
    noise
        A standard deviation, for all nodes or by node.
    intercepts
        A constant by node; 0 where not given.
    nodes
        Nodes that come first in every result, or that have no edge.
    reward
        The outcome: the node that a designer of rewards cares about.

    Examples
    --------
    >>> scm = LinearSCM({("X1", "R"): 2, ("R", "X2"): 3})
    >>> scm.total_effects().loc["X1"].to_dict()
    {'X1': 1.0, 'R': 2.0, 'X2': 6.0}
    """

    def __init__(
        self,
        edges: Any,
        *,
        noise: Any = 1.0,
        intercepts: Any = None,
        nodes: Iterable[Hashable] = (),
        reward: Hashable = "R",
    ) -> None:
        if isinstance(edges, nx.Graph):
            graph, edges = graphs.dag(edges, nodes), nx.get_edge_attributes(edges, "weight")
        elif isinstance(edges, Mapping | pd.Series):
            graph = graphs.dag(edges.keys(), nodes)
        else:
            raise InputError("edges must map each (cause, effect) to its weight")
        for edge, data in graph.edges.items():
            data["weight"] = graphs.finite(edges.get(edge), f"the weight of {edge}")
        levels = dict.fromkeys(graph, 0.0) | graphs.numbers_by_node(intercepts, graph, "intercepts")
        into = {n: {p: data["weight"] for p, data in graph.pred[n].items()} for n in graph}
        sums = {node: functools.partial(_sum, levels[node], into[node]) for node in graph}
        super().__init__(graph, sums, noise=noise, reward=reward)
        if not all(isinstance(one, float) for one in self._noise.values()):
            raise InputError("a LinearSCM's noise is standard deviations; else use AdditiveSCM")
        nx.set_edge_attributes(self.graph, nx.get_edge_attributes(graph, "weight"), "weight")
        parts = nx.get_edge_attributes(self.graph, "weight"), levels, self._noise
        self._draws = LinearDraws.on(self.graph, *(np.array([*p.values()])[:, None] for p in parts))

    @property
    def weights(self) -> dict[graphs.Edge, float]:
        """Each edge's weight."""
        return dict(zip(self.graph.edges, self._draws.weights[:, 0].tolist(), strict=True))

    @property
    def intercepts(self) -> pd.Series:
        """Each node's constant."""
        return self._by_node(self._draws.intercepts)

    @property
    def noise(self) -> pd.Series:
        """The standard deviation of each node's own noise."""
        return self._by_node(self._draws.noise)

    def mean(self, *, do: Any = None, shift: Any = None) -> pd.Series:
        """Exact means, under interventions as in `simulate`."""
        held = {n: np.array([v]) for n, v in graphs.numbers_by_node(do, self.graph, "do").items()}
        silent = dict.fromkeys(self.nodes, np.zeros(1))
        state = self._run(silent, graphs.numbers_by_node(shift, self.graph, "shift"), held)
        return self._by_node(np.array([state[node] for node in self.nodes]))

    def covariance(self) -> pd.DataFrame:
        """The nodes' exact covariance, with no intervention."""
        factor, index = self._effects * self._draws.noise, graphs.node_index(self.nodes)
        return pd.DataFrame(factor.T @ factor, index, index)

    def total_effects(
        self, *, step: float = 1.0, rows: int = 20_000, rng: Seed = None
    ) -> pd.DataFrame:
        """The exact effect of each row's node on each column's, whatever the arguments."""
        return self._effects_table(self._effects.copy())

    def to_pgmpy(self) -> Any:
        """A pgmpy ``LinearGaussianBayesianNetwork``."""
        from pgmpy.factors.continuous import LinearGaussianCPD
        from pgmpy.models import LinearGaussianBayesianNetwork

        network, weights = LinearGaussianBayesianNetwork(list(self.graph.edges)), self.weights
        network.add_nodes_from(self.nodes)
        for (node, parents), level in zip(self._parents.items(), self.intercepts, strict=True):
            beta = [level, *(weights[parent, node] for parent in parents)]
            network.add_cpds(LinearGaussianCPD(node, beta, self._noise[node], list(parents)))
        return network

    @classmethod
    def from_pgmpy(cls, network: Any, *, reward: Hashable = "R") -> "LinearSCM":
        """From a ``LinearGaussianBayesianNetwork`` that has a distribution for every node."""
        cpds = {c.variable: c for c in getattr(network, "cpds", ()) if hasattr(c, "beta")}
        edges = {(p, n): c.beta[i] for n, c in cpds.items() for i, p in enumerate(c.evidence, 1)}
        if not cpds or set(cpds) != set(network) or set(edges) != set(network.edges()):
            raise InputError("the network needs a LinearGaussianCPD on each node's own parents")
        return cls(
            edges,
            noise={n: c.std for n, c in cpds.items()},
            nodes=list(network),
            reward=reward,
            intercepts={n: c.beta[0] for n, c in cpds.items()},
        )

    @functools.cached_property
    def _effects(self) -> Floats:
        if len(self.nodes) > _MOST_NODES:
            raise InputError(f"total effects are worked out for at most {_MOST_NODES:,} nodes")
        with np.errstate(over="ignore", invalid="ignore"):
            effects = self._draws.backward(np.eye(len(self.nodes)))
            sizes = np.abs(effects).max(axis=1) * np.maximum(self._draws.noise[:, 0], 1)
        if not (sizes <= 1e100).all():
            raise InputError("along some path the weights and the noise multiply to over 1e100")
        return effects

    def _by_node(self, column: Floats) -> pd.Series:
        return pd.Series(column[:, 0], graphs.node_index(self.nodes), copy=True)


def _sum(level: float, weights: dict[Hashable, float], parents: State) -> Any:
    return sum((weight * parents[parent] for parent, weight in weights.items()), level)
