"""Linear Gaussian models, one at a time or stacked over posterior draws.

With B the matrix of total effects, the nodes are ``x = B (intercepts + noise + shift)``.
"""

import functools
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import networkx as nx
import numpy as np
import pandas as pd

from multiagentic.models.causal import graphs
from multiagentic.models.causal.graphs import NumbersByNode
from multiagentic.models.causal.scm import AdditiveSCM, State, propagate
from multiagentic.solvers import InputError, magnitudes
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.frames import accepts_polars

if TYPE_CHECKING:
    from pgmpy.models import LinearGaussianBayesianNetwork

_MOST_NODES = 10_000  # in a square matrix


@dataclass(frozen=True, eq=False)
class LinearStack:
    """Models on one graph. A row is an edge or a node in the graph's order, and a column a draw.

    Products with B take one pass over the edges, so B itself is never formed.
    """

    steps: list[tuple[int, int, int]]  # the rows of a cause, its effect and their edge, in order
    weights: Floats
    intercepts: Floats
    noise: Floats

    @classmethod
    def from_graph(cls, graph: Any, weights: Floats, intercepts: Floats, noise: Floats) -> Self:
        position = {node: i for i, node in enumerate(graph)}
        edge_position = {edge: i for i, edge in enumerate(graph.edges)}
        steps = [
            (position[cause], position[effect], edge_position[cause, effect])
            for effect in nx.topological_sort(graph)
            for cause in graph.pred[effect]
        ]
        return cls(steps, weights, intercepts, noise)

    def forward(self, inputs: Floats) -> Floats:
        """``B @ inputs``: where inputs to the equations end up."""
        return self._substitute(inputs, self.steps)

    def backward(self, reward: Floats) -> Floats:
        """``B.T @ reward``: what a unit of input at each node adds to a linear reward."""
        return self._substitute(reward, ((b, a, edge) for a, b, edge in reversed(self.steps)))

    def ancestral_submodel(self, positions: Iterable[int]) -> tuple[list[int], "LinearStack"]:
        """These nodes with their ancestors, and the models of those alone."""
        found = set(positions)
        steps = []
        for step in reversed(self.steps):
            if step[1] in found:
                found.add(step[0])
                steps.append(step)
        kept = sorted(found)
        row = {position: k for k, position in enumerate(kept)}
        steps = [(row[cause], row[effect], edge) for cause, effect, edge in reversed(steps)]
        return kept, LinearStack(steps, self.weights, self.intercepts[kept], self.noise[kept])

    @functools.cached_property
    def means(self) -> Floats:
        return self.forward(self.intercepts)

    def _substitute(self, columns: Floats, steps: Iterable[tuple[int, int, int]]) -> Floats:
        columns = columns.reshape(len(self.noise), -1)
        shape = np.broadcast_shapes(columns.shape, self.noise.shape)
        values: Any = np.array(np.broadcast_to(columns, shape), dtype=np.float64, order="C")
        weights: Any = self.weights
        if shape[1] == 1:  # plain numbers are ten times quicker than arrays of one
            values = values[:, 0].tolist()
            weights = weights[:, 0].tolist()
        for source, sink, edge in steps:
            values[sink] += weights[edge] * values[source]
        return np.reshape(values, shape)


class LinearSCM(AdditiveSCM):
    """A linear Gaussian model: each node is a weighted sum of its parents, plus normal noise.

    Parameters
    ----------
    edges : mapping or nx.DiGraph
        Maps (cause, effect) to a path coefficient, or has a ``weight`` on each edge.
    noise : float or mapping, default 1.0
        A standard deviation, for all nodes or by node.
    intercepts : mapping, optional
        A constant by node; 0 where not given.
    nodes : iterable, default ()
        Nodes that come first in every result, or that have no edge.
    reward : hashable, default "R"
        The outcome: the node that a designer of rewards cares about, if there is one.

    Examples
    --------
    >>> scm = LinearSCM({("X1", "R"): 2, ("R", "X2"): 3})
    >>> scm.total_effects().loc["X1"].to_dict()
    {'X1': 1.0, 'R': 2.0, 'X2': 6.0}
    """

    @accepts_polars
    def __init__(
        self,
        edges: Mapping[graphs.Edge, float] | pd.Series | nx.DiGraph,
        *,
        noise: float | NumbersByNode = 1.0,
        intercepts: NumbersByNode | None = None,
        nodes: Iterable[Hashable] = (),
        reward: Hashable = "R",
    ) -> None:
        if isinstance(edges, nx.Graph):
            graph = graphs.dag(edges, nodes)
            edges = nx.get_edge_attributes(edges, "weight")
        elif isinstance(edges, Mapping | pd.Series):
            graph = graphs.dag(edges.keys(), nodes)
        else:
            raise InputError("edges must map each (cause, effect) to its weight")
        for edge, data in graph.edges.items():
            data["weight"] = magnitudes.signed(edges.get(edge), f"the weight of {edge}")
        constants = dict.fromkeys(graph, 0.0) | graphs.numbers_by_node(
            intercepts, graph, "intercepts"
        )
        incoming = {n: {p: data["weight"] for p, data in graph.pred[n].items()} for n in graph}
        mechanisms = {
            node: functools.partial(_weighted_sum, constants[node], incoming[node])
            for node in graph
        }
        super().__init__(graph, mechanisms, noise=noise, reward=reward)
        if not all(isinstance(one, float) for one in self._noise.values()):
            raise InputError("a LinearSCM's noise is standard deviations; else use AdditiveSCM")
        nx.set_edge_attributes(self.graph, nx.get_edge_attributes(graph, "weight"), "weight")
        parts = nx.get_edge_attributes(self.graph, "weight"), constants, self._noise
        self._stack = LinearStack.from_graph(
            self.graph, *(np.array([*p.values()])[:, None] for p in parts)
        )

    @property
    def weights(self) -> dict[graphs.Edge, float]:
        """Each edge's weight."""
        return dict(zip(self.graph.edges, self._stack.weights[:, 0].tolist(), strict=True))

    @property
    def intercepts(self) -> pd.Series:
        """Each node's constant."""
        return self._by_node(self._stack.intercepts)

    @property
    def noise(self) -> pd.Series:
        """The standard deviation of each node's own noise."""
        return self._by_node(self._stack.noise)

    @accepts_polars
    def mean(
        self, *, do: NumbersByNode | None = None, shift: NumbersByNode | None = None
    ) -> pd.Series:
        """Compute the exact means, with or without interventions.

        Parameters
        ----------
        do : mapping, optional
            Hard interventions: the number that each of these nodes is set to.
        shift : mapping, optional
            Soft interventions: the number that is added to each of these nodes' equations.

        Returns
        -------
        Series
            Each node's mean.
        """
        set_values = {
            n: np.array([v]) for n, v in graphs.numbers_by_node(do, self.graph, "do").items()
        }
        no_noise = dict.fromkeys(self.nodes, np.zeros(1))
        state = propagate(
            self, no_noise, graphs.numbers_by_node(shift, self.graph, "shift"), set_values
        )
        return self._by_node(np.array([state[node] for node in self.nodes]))

    def covariance(self) -> pd.DataFrame:
        """Compute the exact covariance of the observational distribution.

        Returns
        -------
        DataFrame
            A row and a column for each node.
        """
        factor = self._effects * self._stack.noise
        index = graphs.node_index(self.nodes)
        return pd.DataFrame(factor.T @ factor, index, index)

    def total_effects(
        self, *, step: float = 1.0, rows: int = 20_000, rng: Seed = None
    ) -> pd.DataFrame:
        """Compute the exact total effects: sums over paths of the products of their weights.

        Parameters
        ----------
        step : float, default 1.0
            Unused, since a linear effect is the same for any size of shift.
        rows : int, default 20000
            Unused, since nothing is simulated.
        rng : int or Generator, optional
            Unused.

        Returns
        -------
        DataFrame
            The effect of the row's node on the column's.
        """
        return self._effects_table(self._effects.copy())

    def to_pgmpy(self) -> "LinearGaussianBayesianNetwork":
        """Export the whole model to pgmpy.

        Returns
        -------
        LinearGaussianBayesianNetwork
            The graph, with each node's conditional distribution.
        """
        from pgmpy.factors.continuous import LinearGaussianCPD
        from pgmpy.models import LinearGaussianBayesianNetwork

        network = LinearGaussianBayesianNetwork(list(self.graph.edges))
        weights = self.weights
        network.add_nodes_from(self.nodes)
        for (node, parents), intercept in zip(self.parents.items(), self.intercepts, strict=True):
            beta = [intercept, *(weights[parent, node] for parent in parents)]
            network.add_cpds(LinearGaussianCPD(node, beta, self._noise[node], list(parents)))
        return network

    @classmethod
    def from_pgmpy(
        cls, network: "LinearGaussianBayesianNetwork", *, reward: Hashable = "R"
    ) -> "LinearSCM":
        """Import a model from pgmpy.

        Parameters
        ----------
        network : LinearGaussianBayesianNetwork
            It needs a conditional distribution for every node, and none may be latent.
        reward : hashable, default "R"
            The outcome.

        Returns
        -------
        LinearSCM
            The model with the same joint distribution.
        """
        if latents := getattr(network, "latents", None):
            raise InputError(
                f"every node must be observed, but {graphs.abridged(latents, 8)} is latent; to "
                "keep it as an ordinary node, clear the network's latents"
            )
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
            effects = self._stack.backward(np.eye(len(self.nodes)))
            sizes = np.abs(effects).max(axis=1) * np.maximum(self._stack.noise[:, 0], 1)
        if not (sizes <= magnitudes.USUAL).all():
            raise InputError(
                f"along some path the weights and the noise multiply to over {magnitudes.USUAL:g}"
            )
        return effects

    def _by_node(self, column: Floats) -> pd.Series:
        return pd.Series(column[:, 0], graphs.node_index(self.nodes), copy=True)


def as_stack(scm: LinearSCM) -> LinearStack:
    """The model as a stack of one."""
    return scm._stack


def effect_matrix(scm: LinearSCM) -> Floats:
    """``total_effects`` as an array that is shared, and so must not be changed."""
    return scm._effects


def _weighted_sum(intercept: float, weights: dict[Hashable, float], parents: State) -> Any:
    return sum((weight * parents[parent] for parent, weight in weights.items()), intercept)
