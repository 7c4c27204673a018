"""An experiment's graph and assumptions, with nodes and arrows as numbers.

Edge ``e`` has the arcs ``2e`` and ``2e + 1``, so ``arc ^ 1`` is the reverse. Arc (u, v) stands for
the arrow u → v, and for watching v while u is intervened on.
"""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from multiagentic.discovery import trees as implication_trees
from multiagentic.models import PartialGraph
from multiagentic.models.causal import graphs
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    """Values by node are in the graph's order."""

    alpha: float
    effect: float | None
    sigma: Any
    means: Any
    costs: Any
    robust: bool
    trees: int
    fixed_time: bool


class Design:
    def __init__(self, graph: PartialGraph, settings: Settings) -> None:
        self.graph, self.settings = graph, settings
        self.place = {node: k for k, node in enumerate(graph.nodes)}
        self.edges = graph.directed + graph.undirected
        self.arrows = [arrow for edge in self.edges for arrow in (edge, edge[::-1])]
        self.acted, self.seen = np.array([[self.place[n] for n in a] for a in self.arrows]).T.copy()
        self.arcs = np.argsort(self.acted, kind="stable")  # those of node u start at starts[u]
        self.starts = np.searchsorted(self.acted[self.arcs], np.arange(len(self.place) + 1))
        self.has_scale, self.effect = settings.sigma is not None, settings.effect or 0.0
        _require_fitting(settings)
        if settings.trees:
            implication_trees.size_limit(settings.trees, len(self.edges))
        # Where two e-processes can each go wrong on an edge, each has half of its share.
        has_two = settings.robust or settings.fixed_time or (self.effect and not self.has_scale)
        self.threshold = math.log((1 + bool(has_two)) * len(self.edges) / settings.alpha)

    def paths(self, arc: int) -> list[list[int]]:
        """The arcs on each path of an arrow's implication tree."""
        arrow, limit = self.arrows[arc], self.settings.trees
        if not limit or arc < 2 * len(self.graph.directed):
            return [[arc]]
        number = {one: k for k, one in enumerate(self.arrows)}
        found = implication_trees.tree(self.graph, arrow, limit)
        return [sorted(number[one] for one in path) for path in found]


def by_node(given: Any, graph: PartialGraph, name: str, default: float) -> Floats:
    """One number for all, or a mapping, in which a node that is not in the graph is passed over."""
    if given is None or isinstance(given, numbers.Real):
        return np.full(len(graph.nodes), default if given is None else given, dtype=np.float64)
    if name != "costs" and hasattr(given, "keys"):
        if absent := [node for node in graph.nodes if node not in given]:
            raise InputError(f"{name} leaves out {absent[0]!r}")
        given = {node: given[node] for node in graph.nodes}
    values = graphs.by_node(given, set(graph.nodes), name)
    return arrays.vector([values.get(node, default) for node in graph.nodes], name, finite=False)


def _require_fitting(settings: Settings) -> None:
    arrays.share(arrays.number(settings.alpha, "alpha", 0, 1), "alpha")
    has_scale = settings.sigma is not None
    if settings.effect is not None or has_scale or settings.robust:
        if settings.effect is None:
            raise InputError("sigma and robust need effect, the least that a cause moves an effect")
        arrays.number(settings.effect, "effect", 1e-100, 1e100 if has_scale else 1)
    if not has_scale and (settings.trees or settings.fixed_time or np.any(settings.means)):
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
