"""The graph to orient and the test's assumptions, with nodes and arrows as numbers.

Edge ``e`` has the arcs ``2e`` and ``2e + 1``, so ``arc ^ 1`` is the reverse. Arc (u, v) stands for
the arrow u → v, and for watching v while u is intervened on.

A row's target is a node's position, or -1 for a control. The shams follow the nodes, and a set of
several nodes has a large number that is a hash of their positions.
"""

import hashlib
import math
import numbers
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

from multiagentic.discovery import implication_trees
from multiagentic.discovery.initial_graph import LearntGraph, as_partial_graph
from multiagentic.models import PartialGraph
from multiagentic.models.causal import graphs
from multiagentic.models.causal.graphs import Edge
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class OrientationSettings:
    """Values by node are in the graph's order.

    The defaults are what a record means if it lacks the key. ``guesses`` is None unless the start
    was learnt, and then has the learnt arrows, as pairs of positions.
    """

    alpha: float
    effect: float | None
    sigma: Any
    means: Any
    costs: Any
    robust: bool
    trees: int
    fixed_time: bool
    paired: bool = True
    batch: Hashable = None
    sham: Any = ()
    guesses: Any = None


class OrientationProblem:
    """``intervened`` and ``observed`` have the two ends of each arc, as positions among the nodes.

    An arrow is rejected when the logarithm of its e-value reaches ``threshold``.
    """

    def __init__(self, graph: PartialGraph, settings: OrientationSettings) -> None:
        self.graph = graph
        self.settings = settings
        self.position = {node: k for k, node in enumerate(graph.nodes)}
        self.edges = graph.directed + graph.undirected
        self.arrows = [arrow for edge in self.edges for arrow in (edge, edge[::-1])]
        ends = np.array([[self.position[node] for node in arrow] for arrow in self.arrows])
        self.intervened, self.observed = ends.T.copy()
        # The arcs of node u begin at arc_starts[u].
        self.arcs_by_node = np.argsort(self.intervened, kind="stable")
        self.arc_starts = np.searchsorted(
            self.intervened[self.arcs_by_node], np.arange(len(self.position) + 1)
        )
        self.has_known_scale = settings.sigma is not None
        self.uses_ranks = not self.has_known_scale and not settings.paired
        self.has_batches = settings.batch is not None
        self.columns = len(graph.nodes) + self.has_batches  # a row's batch follows its values
        self.shams = {label: k for k, label in enumerate(settings.sham, len(graph.nodes))}
        self.target_sets: dict[int, tuple[int, ...]] = {}  # those that have been met
        self._arcs_of_set: dict[int, list[int]] = {}
        self.guesses = [(graph.nodes[a], graph.nodes[b]) for a, b in settings.guesses or ()]
        self.effect = settings.effect or 0.0
        _require_consistent(settings)
        _require_design(self)
        if settings.trees:
            implication_trees.size_limit(settings.trees, len(self.edges))
        # Bonferroni: where two e-processes can go wrong on an edge, each has half of its share.
        has_two = settings.robust or (settings.fixed_time if self.has_known_scale else self.effect)
        tests_per_edge = 2 if has_two else 1
        self.threshold = math.log(tests_per_edge * len(self.edges) / settings.alpha)

    def possible_arrows(self, settled: Iterable[Edge]) -> nx.DiGraph:
        """On the nodes' positions: the ``settled`` arrows, and every other edge both ways."""
        possible = nx.empty_graph(len(self.position), nx.DiGraph)
        possible.add_edges_from(zip(self.intervened.tolist(), self.observed.tolist(), strict=True))
        possible.remove_edges_from((self.position[b], self.position[a]) for a, b in settled)
        return possible

    def target_for(self, nodes: Iterable[int]) -> int:
        """The number that stands for several nodes' positions, in every session."""
        members = tuple(sorted(set(nodes)))
        digest = hashlib.sha256(repr(members).encode()).digest()
        target = 2**48 + int.from_bytes(digest[:6], "big")
        if target not in self.target_sets:
            self._arcs_of_set[target] = self._arcs_tested_together(members)
            self.target_sets[target] = members
        return target

    def arcs_tested_by(self, target: int) -> list[int]:
        if 0 <= target < len(self.position):
            arcs = self.arcs_by_node[self.arc_starts[target] : self.arc_starts[target + 1]]
            return list(arcs.tolist())
        return self._arcs_of_set.get(target, [])

    def _arcs_tested_together(self, members: tuple[int, ...]) -> list[int]:
        """The arcs (u, v) for which no other member can reach v, except from below u.

        A path from below u passes u or a known descendant of it. So if such rows move v, then u is
        an ancestor of v. That needs every edge to be in the start, which a learnt one may not be.
        """
        if not self.uses_ranks or self.settings.guesses is not None:
            return []
        possible = self.possible_arrows(self.graph.directed)
        known = nx.subgraph_view(possible, filter_edge=lambda a, b: not possible.has_edge(b, a))
        found = []
        for u in members:
            below = {u, *nx.descendants(known, u)}
            others = [w for w in members if w not in below]
            layers = nx.bfs_layers(nx.restricted_view(possible, below, []), others)
            reached = {*members, *(w for layer in layers for w in layer)}
            found += [arc for arc in self.arcs_tested_by(u) if self.observed[arc] not in reached]
        return found

    def paths(self, arc: int) -> list[list[int]]:
        """The arcs on each path of an arrow's implication tree."""
        arrow = self.arrows[arc]
        limit = self.settings.trees
        if not limit or arc < 2 * len(self.graph.directed):
            return [[arc]]
        arc_of = {one: k for k, one in enumerate(self.arrows)}
        found = implication_trees.tree(self.graph, arrow, limit)
        return [sorted(arc_of[one] for one in path) for path in found]


def pose(
    skeleton: Any,
    *,
    alpha: float = 0.05,
    known: Any = (),
    effect: float | None = None,
    sigma: Any = None,
    means: Any = None,
    robust: bool = False,
    trees: int = 0,
    fixed_time: bool = False,
    costs: Any = None,
    batch: Hashable = None,
    sham: Any = (),
    paired: bool = False,
) -> OrientationProblem:
    """The problem that the arguments of ``orient`` state."""
    graph = as_partial_graph(skeleton).given(known)
    guesses = None
    if isinstance(graph, LearntGraph):
        guessed = [arrow for arrow in graph.directed if arrow not in graph.certain.directed]
        graph = graph.certain
        guesses = [[graph.nodes.index(node) for node in arrow] for arrow in guessed]
    labels = [sham] if isinstance(sham, str) or not isinstance(sham, Iterable) else sham
    settings = OrientationSettings(
        alpha=alpha,
        effect=effect,
        robust=bool(robust),
        fixed_time=bool(fixed_time),
        trees=arrays.whole(trees, "trees", least=0),
        sigma=None if sigma is None else _values_by_node(sigma, graph, "sigma", 1).tolist(),
        means=_values_by_node(means, graph, "means", 0).tolist(),
        costs=_values_by_node(costs, graph, "costs", 1).tolist(),
        paired=bool(paired),
        batch=batch,
        sham=sorted({str(label) for label in labels if label is not None}),
        guesses=guesses,
    )
    return OrientationProblem(graph, settings)


def _values_by_node(given: Any, graph: PartialGraph, name: str, default: float) -> Floats:
    """One number for all, or a mapping, in which a node that is not in the graph is passed over."""
    if given is None or isinstance(given, numbers.Real):
        return np.full(len(graph.nodes), default if given is None else given, dtype=np.float64)
    if name != "costs" and hasattr(given, "keys"):
        absent = [node for node in graph.nodes if node not in given]
        if absent:
            raise InputError(f"{name} leaves out {absent[0]!r}")
        given = {node: given[node] for node in graph.nodes}
    values = graphs.by_node(given, set(graph.nodes), name)
    return arrays.vector([values.get(node, default) for node in graph.nodes], name, finite=False)


def _require_design(problem: OrientationProblem) -> None:
    batch = problem.settings.batch
    if (problem.has_batches or problem.shams) and not problem.uses_ranks:
        raise InputError("batch and sham need the rank tests, and so neither sigma nor paired")
    if not isinstance(batch, Hashable) or batch in problem.position:
        raise InputError("batch must be the name of a column that is not a node")
    for label in problem.shams.keys() & map(str, problem.position):
        raise InputError(f"a sham acts on no node, but {label!r} is one")


def _require_consistent(settings: OrientationSettings) -> None:
    arrays.share(arrays.number(settings.alpha, "alpha", 0, 1), "alpha")
    has_known_scale = settings.sigma is not None
    if settings.effect is not None or has_known_scale or settings.robust:
        if settings.effect is None:
            raise InputError("sigma and robust need effect, the least that a cause moves an effect")
        largest = magnitudes.USUAL if has_known_scale else 1
        arrays.number(settings.effect, "effect", 1 / magnitudes.USUAL, largest)
    if not has_known_scale and (settings.trees or np.any(settings.means)):
        raise InputError("means and trees need sigma and effect")
    if settings.fixed_time and not has_known_scale and (settings.effect or settings.paired):
        raise InputError("the rank test for one look takes neither effect nor paired")
    if settings.robust + bool(settings.trees) + settings.fixed_time > 1:
        raise InputError("choose one of robust, trees and the fixed-time test")
    for sigma in settings.sigma or ():
        magnitudes.positive(sigma, "each sigma")
        magnitudes.positive(
            (settings.effect or 0) / sigma, "effect ÷ sigma", limit=magnitudes.FOURTH_POWER
        )
    arrays.vector(settings.means, "means")
    if not (np.array(settings.costs) > 0).all():
        raise InputError("each cost must be above 0; inf rules a node out")
