"""The graph that experiments start from: the user's own, or one learnt from observations."""

import contextlib
import itertools
from collections.abc import Hashable, Iterable
from typing import Any, TypeAlias

import networkx as nx
import pandas as pd

from multiagentic.discovery import structure_learning
from multiagentic.models import PartialGraph
from multiagentic.models.causal import graphs
from multiagentic.models.causal.graphs import Edge
from multiagentic.models.causal.partial import ContradictionError, pairs
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import warn

# Pairs or a graph are a skeleton; a pgmpy PDAG, which is a networkx graph, is a CPDAG.
StartLike: TypeAlias = graphs.GraphLike | PartialGraph


class LearntGraph(PartialGraph):
    """A graph whose arrows are guesses, but for those of ``certain``, which has the same edges."""

    def __init__(self, guessed: PartialGraph, certain: PartialGraph) -> None:
        super().__init__(
            guessed.directed, guessed.undirected, essential=guessed.essential, nodes=guessed.nodes
        )
        self.certain = certain

    def given(self, arrows: Iterable[Edge] | pd.DataFrame) -> "LearntGraph":
        """Add background knowledge. If the guesses contradict it, they are dropped."""
        arrows = pairs(arrows)
        certain = self.certain.given(arrows)
        try:
            return LearntGraph(super().given(arrows), certain)
        except ContradictionError:
            return LearntGraph(certain, certain)


def as_partial_graph(given: Any) -> PartialGraph:
    """A pgmpy ``PDAG`` is a CPDAG. Pairs, or any other graph, are a bare skeleton."""
    if isinstance(given, nx.Graph) and hasattr(given, "undirected_edges"):
        graphs.require_observed(given)
        # Its own sets of directed and undirected edges miss what add_edge and remove_edge did.
        edges = sorted(given.edges(), key=str)
        arrows = [(a, b) for a, b in edges if not given.has_edge(b, a)]
        both_ways = [(a, b) for a, b in edges if given.has_edge(b, a)]
        both_ways.sort(key=lambda edge: edge not in given.undirected_edges)  # its spelling first
        given = PartialGraph(arrows, both_ways, nodes=sorted(given, key=str))
    if not isinstance(given, PartialGraph):
        skeleton = graphs.undirected(given)
        given = PartialGraph([], skeleton.edges(), essential=False, nodes=skeleton)
    graph: PartialGraph = given
    if not graph.directed + graph.undirected:
        raise InputError("the graph has no edges to orient")
    graph.to_dag()
    return graph


@accepts_polars
def learn_graph(
    observations: pd.DataFrame,
    *,
    method: str = "pc",
    forbidden: Iterable[Edge] | pd.DataFrame = (),
    tiers: Iterable[Iterable[Hashable]] = (),
) -> PartialGraph:
    """Learn a CPDAG (an essential graph) from observations, by pgmpy.

    `orient` takes its arrows as guesses to be tested, but for those that ``forbidden`` and
    ``tiers`` force. The result does not depend on the columns' names.

    Parameters
    ----------
    observations : DataFrame
        Rows without interventions. Numbers are taken as linear and Gaussian, and text as
        categories. Beside text, numbers are categories too if no column has over 20 values.
    method : {"pc", "ges"}, default "pc"
        The stable PC algorithm [1]_, or greedy equivalence search [2]_.
    forbidden : pairs or DataFrame, default ()
        The (cause, effect) arrows that cannot exist. An edge that is forbidden both ways is absent.
    tiers : lists of columns, default ()
        Groups in order of time. No column causes one of an earlier tier, and one that is in no
        tier is free.

    Returns
    -------
    PartialGraph
        The CPDAG, with all that the knowledge implies. If the arrows found fit no acyclic graph,
        only the skeleton and the knowledge, with a warning.

    References
    ----------
    .. [1] Colombo and Maathuis, "Order-Independent Constraint-Based Causal Structure Learning".
    .. [2] Chickering, "Optimal Structure Identification with Greedy Search".

    Examples
    --------
    >>> from multiagentic.models import LinearSCM
    >>> rows = LinearSCM({("x", "y"): 1, ("y", "z"): 1}).simulate(500, rng=0)
    >>> learn_graph(rows, tiers=[["x"], ["y", "z"]]).directed
    (('x', 'y'), ('y', 'z'))
    """
    structure_learning.require_table(observations)
    nodes = sorted(observations.columns, key=str)
    banned = _banned_arrows(nodes, forbidden, tiers)
    edges, colliders = structure_learning.learn(observations, method)
    edges = [edge for edge in edges if not banned.issuperset([edge, edge[::-1]])]
    possible = {arrow for edge in edges for arrow in (edge, edge[::-1])} - banned
    known = sorted((arrow for arrow in possible if arrow[::-1] in banned), key=str)
    try:
        certain = PartialGraph(known, edges, essential=False, nodes=nodes)
    except ContradictionError as error:
        raise InputError(f"with these forbidden arrows and tiers, {error}") from None
    colliders = [two for two in colliders if possible.issuperset(two)]
    for arrows in _undisputed(colliders), _first_come(colliders):
        with contextlib.suppress(ContradictionError):
            guessed = PartialGraph([*known, *sorted(arrows, key=str)], edges, nodes=nodes)
            guessed.to_dag()
            return LearntGraph(guessed, certain)
    warn(f"The arrows of {method.upper()} fit no acyclic graph, so only its skeleton is used.")
    return LearntGraph(certain, certain)


def _undisputed(colliders: list[tuple[Edge, Edge]]) -> set[Edge]:
    """The arrows of the v-structures that no other one contradicts."""
    reverses = {(b, a) for a, b in itertools.chain(*colliders)}
    return set(itertools.chain(*filter(reverses.isdisjoint, colliders)))


def _first_come(colliders: list[tuple[Edge, Edge]]) -> set[Edge]:
    """The arrows of the v-structures that no earlier one, which was kept, contradicts."""
    arrows: set[Edge] = set()
    for two in colliders:
        if arrows.isdisjoint((b, a) for a, b in two):
            arrows.update(two)
    return arrows


def learnt_edges(observations: Any, method: str) -> tuple[list[Edge], list[Edge]]:
    """The arrows of the v-structures that are found, and the other edges."""
    edges, colliders = structure_learning.learn(observations, method)
    arrows = _undisputed(colliders)
    return sorted(arrows, key=str), [
        edge for edge in edges if arrows.isdisjoint([edge, edge[::-1]])
    ]


def _banned_arrows(nodes: list[Hashable], forbidden: Any, tiers: Any) -> set[Edge]:
    banned = set(pairs(forbidden))
    graphs.require_nodes(itertools.chain(*banned), nodes, "forbidden")
    groups = list(tiers) if isinstance(tiers, Iterable) else [tiers]
    if any(isinstance(group, str) or not isinstance(group, Iterable) for group in groups):
        raise InputError("tiers must be lists of columns, the earliest first: [['a'], ['b', 'c']]")
    groups = [list(group) for group in groups]
    graphs.require_nodes(arrays.names(list(itertools.chain(*groups)), "tiers"), nodes, "tiers")
    for earlier, later in itertools.combinations(groups, 2):
        banned.update(itertools.product(later, earlier))
    return banned
