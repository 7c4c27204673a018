"""Partially directed acyclic graphs (PDAGs), CPDAGs, and Meek's orientation rules."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import networkx as nx
import pandas as pd

from multiagentic.models.causal import graphs
from multiagentic.models.causal.graphs import Edge
from multiagentic.solvers import InputError
from multiagentic.solvers.frames import accepts_polars

Neighbours = defaultdict[Any, set[Any]]


class ContradictionError(InputError):
    """No acyclic graph of the kind has all the arrows."""


class PartialGraph:
    """A partially directed acyclic graph (PDAG), closed under what its arrows imply.

    It stands for the DAGs that have these arrows and orient the other edges somehow.

    Parameters
    ----------
    directed : pairs or DataFrame
        The arrows, as (cause, effect).
    undirected : pairs or DataFrame
        The edges whose direction is unknown.
    essential : bool, default True
        Whether the arrows show every v-structure, as in a CPDAG (an essential graph), perhaps with
        background knowledge. Meek's rules [1]_ then apply; otherwise only acyclicity does.
    nodes : iterable, default ()
        Nodes that come first, or that have no edge.

    Attributes
    ----------
    directed : tuple of pairs
        The arrows given, and those that they imply.
    undirected : tuple of pairs
        The edges that are left open.
    nodes : tuple
        All the nodes.
    essential : bool
        As given.

    References
    ----------
    .. [1] Meek, "Causal Inference and Causal Explanation with Background Knowledge".

    Examples
    --------
    >>> PartialGraph([("a", "b")], [("b", "c")]).directed
    (('a', 'b'), ('b', 'c'))
    >>> PartialGraph([("a", "b")], [("b", "c")], essential=False).undirected
    (('b', 'c'),)
    """

    @accepts_polars
    def __init__(
        self,
        directed: Iterable[Edge] | pd.DataFrame,
        undirected: Iterable[Edge] | pd.DataFrame,
        *,
        essential: bool = True,
        nodes: Iterable[Hashable] = (),
    ) -> None:
        arrows = list(dict.fromkeys(pairs(directed)))
        open_edges = pairs(undirected)
        self.nodes = tuple(dict.fromkeys([*nodes, *itertools.chain(*open_edges, *arrows)]))
        self.essential = essential
        first_spelling = {frozenset(edge): edge for edge in reversed(open_edges)}
        open_edges = [
            edge for edge in dict.fromkeys(open_edges) if first_spelling[frozenset(edge)] == edge
        ]
        closed = (meek_closure if essential else _acyclic_closure)(arrows, open_edges)
        both = (arrow for edge in open_edges for arrow in (edge, edge[::-1]))
        self.directed = tuple(dict.fromkeys([*arrows, *filter(closed.__contains__, both)]))
        self.undirected = tuple(e for e in open_edges if e not in closed and e[::-1] not in closed)

    @accepts_polars
    def given(self, arrows: Iterable[Edge] | pd.DataFrame) -> "PartialGraph":
        """Add background knowledge.

        Parameters
        ----------
        arrows : pairs or DataFrame
            More (cause, effect) pairs, each on an edge of the graph.

        Returns
        -------
        PartialGraph
            A new graph with those arrows and all that follows from them.

        Raises
        ------
        InputError
            If the arrows make a cycle or, in an essential graph, a new v-structure.
        """
        arrows = pairs(arrows)
        edges = {*self.directed, *self.undirected}
        for arrow in arrows:
            if arrow not in edges and arrow[::-1] not in edges:
                raise InputError(f"{format_path(arrow)} is not an edge of the graph")
        more = PartialGraph(
            [*self.directed, *arrows], self.undirected, essential=self.essential, nodes=self.nodes
        )
        if self.essential:
            new = v_structures(more) - v_structures(self)
            if new:
                raise ContradictionError(f"{_collider(*min(new, key=str))} is a new v-structure")
        return more

    def to_dag(self) -> nx.DiGraph:
        """Find a consistent extension, by removing sinks one at a time [1]_.

        Returns
        -------
        nx.DiGraph
            Any one of the DAGs that this graph stands for.

        References
        ----------
        .. [1] Dor and Tarsi, "A Simple Algorithm to Construct a Consistent Extension of a Partially
               Oriented Graph".
        """
        remaining = graphs.undirected([*self.directed, *self.undirected], self.nodes)
        arrows = set(self.directed)
        found: list[Edge] = []
        waiting = dict.fromkeys(self.nodes)
        while waiting:
            node, _ = waiting.popitem()
            neighbours = list(remaining[node])
            undirected_neighbours = [
                other for other in neighbours if (other, node) not in arrows and self.essential
            ]
            if not any((node, other) in arrows for other in neighbours) and all(
                one == other or other in remaining[one]
                for one in undirected_neighbours
                for other in neighbours
            ):
                found += [(other, node) for other in neighbours]
                remaining.remove_node(node)
                waiting |= dict.fromkeys(neighbours)
        if remaining:
            raise ContradictionError(
                "this is no essential graph: the edges among "
                f"{', '.join(map(str, list(remaining)[:12]))} need a cycle or a new v-structure"
            )
        return graphs.dag(found, self.nodes)

    def __repr__(self) -> str:
        return f"<PartialGraph: {len(self.directed)} arrows, {len(self.undirected)} open edges>"


@accepts_polars
def essential_graph(dag: graphs.GraphLike) -> PartialGraph:
    """Find the CPDAG (completed partially directed acyclic graph) of a DAG.

    It has the arrows that all Markov equivalent graphs share [1]_, which is all that observation
    alone can tell.

    Parameters
    ----------
    dag : pairs, DataFrame or graph
        The (cause, effect) pairs, or a directed networkx or pgmpy graph.

    Returns
    -------
    PartialGraph
        The CPDAG, also called the essential graph.

    References
    ----------
    .. [1] Andersson, Madigan and Perlman, "A Characterization of Markov Equivalence Classes for
           Acyclic Digraphs".

    Examples
    --------
    >>> essential_graph([("a", "c"), ("b", "c"), ("d", "a")])
    <PartialGraph: 2 arrows, 1 open edges>
    """
    graph = graphs.dag(dag)
    arrows = [
        (cause, effect)
        for cause, effect in graph.edges
        if any(
            p != cause and p not in graph[cause] and cause not in graph[p]
            for p in graph.pred[effect]
        )
    ]
    return PartialGraph(arrows, list(graph.edges), nodes=graph)


@accepts_polars
def meek_closure(
    directed: Iterable[Edge] | pd.DataFrame, undirected: Iterable[Edge] | pd.DataFrame
) -> set[Edge]:
    """Orient every edge that Meek's four rules [1]_ force.

    Parameters
    ----------
    directed : pairs or DataFrame
        The arrows. They must include every v-structure, and may include background knowledge.
    undirected : pairs or DataFrame
        The other edges.

    Returns
    -------
    set of pairs
        The arrows given, and all that follow.

    References
    ----------
    .. [1] Meek, "Causal Inference and Causal Explanation with Background Knowledge".

    Examples
    --------
    >>> sorted(meek_closure([(0, 1)], [(1, 2), (2, 3)]))
    [(0, 1), (1, 2), (2, 3)]
    """
    arrows = set(pairs(directed))
    open_edges = pairs(undirected)
    parents, children = _parents_and_children(arrows)
    undirected_neighbours = Neighbours(set)
    adjacent = Neighbours(set)
    for a, b in open_edges:
        if (a, b) not in arrows and (b, a) not in arrows:
            undirected_neighbours[a].add(b)
            undirected_neighbours[b].add(a)
    for node in list(undirected_neighbours):
        adjacent[node] = parents[node] | children[node] | undirected_neighbours[node]

    def is_forced(a: Hashable, b: Hashable) -> bool:
        if not parents[a] <= adjacent[b]:  # rule 1
            return True
        if not children[a].isdisjoint(parents[b]):  # rule 2
            return True
        if not parents[b]:
            return False
        sides = undirected_neighbours[a] & parents[b]
        if any(len(sides - adjacent[one]) > 1 for one in sides):  # rule 3
            return True
        return any(  # rule 4
            far not in adjacent[b]
            for one in parents[b] & adjacent[a]
            for far in parents[one] & undirected_neighbours[a]
        )

    waiting = [(a, b) for a in undirected_neighbours for b in undirected_neighbours[a]]
    while waiting:
        a, b = waiting.pop()
        if b in undirected_neighbours[a] and is_forced(a, b):
            unshielded = parents[b] - adjacent[a]
            if unshielded:
                collider = _collider(frozenset([a, unshielded.pop()]), b)
                raise ContradictionError(f"the arrows force the new v-structure {collider}")
            undirected_neighbours[a].remove(b)
            undirected_neighbours[b].remove(a)
            children[a].add(b)
            parents[b].add(a)
            arrows.add((a, b))
            waiting += [(c, d) for d in (b, *children[b]) for c in undirected_neighbours[d]]
            waiting += [(c, d) for c in (a, b) for d in undirected_neighbours[c]]
    _topological_order(parents, children)
    return arrows


def v_structures(graph: PartialGraph) -> set[tuple[frozenset[Hashable], Hashable]]:
    """Each pair of parents that are not joined, with their child."""
    edges = set(map(frozenset, graph.directed + graph.undirected))
    parents = defaultdict(list)
    for cause, effect in graph.directed:
        parents[effect].append(cause)
    found = ((frozenset(two), c) for c in parents for two in itertools.combinations(parents[c], 2))
    return {(two, child) for two, child in found if two not in edges}


def pairs(edges: Any) -> list[Edge]:
    edges = graphs.edge_list(edges)
    try:
        found = [(a, b) for a, b in edges]
        loops = [a for a, b in found if a == b]
        hash(tuple(found))
    except (TypeError, ValueError):
        raise InputError("edges must be a list of pairs of nodes") from None
    if loops:
        raise InputError(f"an edge joins {loops[0]!r} to itself")
    return found


def format_path(arrow: Iterable[Hashable]) -> str:
    return " → ".join(map(str, arrow))


def _collider(parents: frozenset[Hashable], child: Hashable) -> str:
    return f" → {child} ← ".join(sorted(map(str, parents)))


def _acyclic_closure(arrows: list[Edge], open_edges: list[Edge]) -> set[Edge]:
    """An edge follows any directed path between its ends."""
    parents, children = _parents_and_children(arrows)
    position = {n: k for k, n in enumerate(_topological_order(parents, children))}
    descendants: dict[Hashable, int] = {}  # a bit for each descendant
    for node in reversed(position):
        descendants[node] = 1 << position[node]
        for child in children[node]:
            descendants[node] |= descendants[child]
    both = (arrow for edge in open_edges for arrow in (edge, edge[::-1]))
    return {
        *arrows,
        *((a, b) for a, b in both if b in position and descendants.get(a, 0) >> position[b] & 1),
    }


def _parents_and_children(arrows: Iterable[Edge]) -> tuple[Neighbours, Neighbours]:
    parents = Neighbours(set)
    children = Neighbours(set)
    for cause, effect in arrows:
        children[cause].add(effect)
        parents[effect].add(cause)
    return parents, children


def _topological_order(parents: Neighbours, children: Neighbours) -> list[Hashable]:
    """Kahn's order, which here is several times quicker than networkx's."""
    in_degree = {node: len(causes) for node, causes in parents.items()}
    order = [node for node in children if not in_degree.get(node)]
    for node in order:
        for child in children.get(node, ()):
            in_degree[child] -= 1
            if not in_degree[child]:
                order.append(child)
    if any(in_degree.values()):
        arrows = sorted(((a, b) for a in children for b in children[a]), key=str)
        cycle = [cause for cause, _ in nx.find_cycle(nx.DiGraph(arrows))]
        raise ContradictionError(f"the arrows make the cycle {format_path([*cycle, cycle[0]])}")
    return order
