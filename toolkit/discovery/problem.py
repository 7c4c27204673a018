"""The graph to orient and the test's assumptions, with nodes and arrows as numbers.

Edge ``e`` has the arcs ``2e`` and ``2e + 1``, so ``arc ^ 1`` is the reverse. Arc (u, v) stands for
the arrow u → v, and for watching v while u is intervened on.
"""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from multiagentic.discovery import implication_trees
from multiagentic.discovery.initial_graph import as_partial_graph
from multiagentic.models import PartialGraph
from multiagentic.models.causal import graphs
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class OrientationSettings:
    """Values by node are in the graph's order."""

    alpha: float
    effect: float | None
    sigma: Any
    means: Any
    costs: Any
    robust: bool
    trees: int
    fixed_time: bool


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
        self.effect = settings.effect or 0.0
        _require_consistent(settings)
        if settings.trees:
            implication_trees.size_limit(settings.trees, len(self.edges))
        # Bonferroni: where two e-processes can go wrong on an edge, each has half of its share.
        has_two = (
            settings.robust or settings.fixed_time or (self.effect and not self.has_known_scale)
        )
        tests_per_edge = 2 if has_two else 1
        self.threshold = math.log(tests_per_edge * len(self.edges) / settings.alpha)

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
) -> OrientationProblem:
    """The problem that the arguments of ``orient`` state."""
    graph = as_partial_graph(skeleton).given(known)
    settings = OrientationSettings(
        alpha=alpha,
        effect=effect,
        robust=bool(robust),
        fixed_time=bool(fixed_time),
        trees=arrays.whole(trees, "trees", least=0),
        sigma=None if sigma is None else _values_by_node(sigma, graph, "sigma", 1).tolist(),
        means=_values_by_node(means, graph, "means", 0).tolist(),
        costs=_values_by_node(costs, graph, "costs", 1).tolist(),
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


def _require_consistent(settings: OrientationSettings) -> None:
    arrays.share(arrays.number(settings.alpha, "alpha", 0, 1), "alpha")
    has_known_scale = settings.sigma is not None
    if settings.effect is not None or has_known_scale or settings.robust:
        if settings.effect is None:
            raise InputError("sigma and robust need effect, the least that a cause moves an effect")
        largest = magnitudes.USUAL if has_known_scale else 1
        arrays.number(settings.effect, "effect", 1 / magnitudes.USUAL, largest)
    if not has_known_scale and (settings.trees or settings.fixed_time or np.any(settings.means)):
        raise InputError("means, trees and the fixed-time test need sigma and effect")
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
