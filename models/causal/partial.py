"""Graphs in which only some edges have a direction, and what those directions imply."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import networkx as nx

from multiagentic.models.causal import graphs
from multiagentic.models.causal.graphs import Edge
from multiagentic.solvers import InputError

Neighbours = defaultdict[Any, set[Any]]


class ContradictionError(InputError):
    """No acyclic graph of the kind has all the arrows."""


class PartialGraph:
    """The acyclic graphs that have these arrows and orient the ``undirected`` edges somehow.

    If it is ``essential``, its arrows show every v-structure, so Meek's rules apply. Otherwise only
    acyclicity does. ``directed`` includes what they imply.

    Examples
    --------
    >>> PartialGraph([("a", "b")], [("b", "c")]).directed
    (('a', 'b'), ('b', 'c'))
    >>> PartialGraph([("a", "b")], [("b", "c")], essential=False).undirected
    (('b', 'c'),)
    """

    def __init__(
        self, directed: Any, undirected: Any, *, essential: bool = True, nodes: Iterable[Any] = ()
    ) -> None:
        arrows, lines = list(dict.fromkeys(pairs(directed))), pairs(undirected)
        self.nodes = tuple(dict.fromkeys([*nodes, *itertools.chain(*lines, *arrows)]))
        self.essential, once = essential, {frozenset(edge): edge for edge in reversed(lines)}
        lines = [edge for edge in dict.fromkeys(lines) if once[frozenset(edge)] == edge]
        closed = (meek_closure if essential else _acyclic_closure)(arrows, lines)
        both = (arrow for edge in lines for arrow in (edge, edge[::-1]))
        self.directed = tuple(dict.fromkeys([*arrows, *filter(closed.__contains__, both)]))
        self.undirected = tuple(e for e in lines if e not in closed and e[::-1] not in closed)

    def given(self, arrows: Any) -> "PartialGraph":
        """With more arrows, each on an edge of the graph, and all that follows from them."""
        arrows, edges = pairs(arrows), {*self.directed, *self.undirected}
        for arrow in arrows:
            if arrow not in edges and arrow[::-1] not in edges:
                raise InputError(f"{shown(arrow)} is not an edge of the graph")
        more = PartialGraph(
            [*self.directed, *arrows], self.undirected, essential=self.essential, nodes=self.nodes
        )
        if self.essential and (new := v_structures(more) - v_structures(self)):
            raise ContradictionError(f"{_collider(*min(new, key=str))} is a new v-structure")
        return more

    def to_dag(self) -> Any:
        """Any one of the graphs, as an ``nx.DiGraph``; by Dor and Tarsi's removal of sinks."""
        rest = graphs.undirected([*self.directed, *self.undirected], self.nodes)
        arrows, found, waiting = set(self.directed), list[Edge](), dict.fromkeys(self.nodes)
        while waiting:
            around = list(rest[node := waiting.popitem()[0]])
            loose = [other for other in around if (other, node) not in arrows and self.essential]
            if not any((node, other) in arrows for other in around) and all(
                one == other or other in rest[one] for one in loose for other in around
            ):
                found += [(other, node) for other in around]
                rest.remove_node(node)
                waiting |= dict.fromkeys(around)
        if rest:
            raise ContradictionError(
                "this is no essential graph: the edges among "
                f"{', '.join(map(str, list(rest)[:12]))} need a cycle or a new v-structure"
            )
        return graphs.dag(found, self.nodes)

    def __repr__(self) -> str:
        return f"<PartialGraph: {len(self.directed)} arrows, {len(self.undirected)} open edges>"


def essential_graph(dag: Any) -> PartialGraph:
    """What observation alone can tell of a graph: the arrows that all equivalent graphs share.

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


def meek_closure(directed: Any, undirected: Any) -> set[Edge]:
    """The arrows given, and all that follow by Meek's four rules.

    The arrows must include every v-structure, and may include background knowledge.

    Examples
    --------
    >>> sorted(meek_closure([(0, 1)], [(1, 2), (2, 3)]))
    [(0, 1), (1, 2), (2, 3)]
    """
    arrows, lines = set(pairs(directed)), pairs(undirected)
    (parents, children), loose, near = _families(arrows), Neighbours(set), Neighbours(set)
    for a, b in lines:
        if (a, b) not in arrows and (b, a) not in arrows:
            loose[a].add(b)
            loose[b].add(a)
    for node in list(loose):
        near[node] = parents[node] | children[node] | loose[node]

    def is_forced(a: Hashable, b: Hashable) -> bool:
        if not parents[a] <= near[b] or not children[a].isdisjoint(parents[b]):
            return True
        if not parents[b]:
            return False
        sides = loose[a] & parents[b]
        return any(len(sides - near[one]) > 1 for one in sides) or any(
            far not in near[b] for one in parents[b] & near[a] for far in parents[one] & loose[a]
        )

    waiting = [(a, b) for a in loose for b in loose[a]]
    while waiting:
        a, b = waiting.pop()
        if b in loose[a] and is_forced(a, b):
            if strangers := parents[b] - near[a]:
                collider = _collider(frozenset([a, strangers.pop()]), b)
                raise ContradictionError(f"the arrows force the new v-structure {collider}")
            loose[a].remove(b)
            loose[b].remove(a)
            children[a].add(b)
            parents[b].add(a)
            arrows.add((a, b))
            waiting += [(c, d) for d in (b, *children[b]) for c in loose[d]]
            waiting += [(c, d) for c in (a, b) for d in loose[c]]
    _causes_first(parents, children)
    return arrows


def v_structures(graph: PartialGraph) -> set[tuple[frozenset[Hashable], Hashable]]:
    """Each pair of parents that are not joined, with their child."""
    edges, parents = set(map(frozenset, graph.directed + graph.undirected)), defaultdict(list)
    for cause, effect in graph.directed:
        parents[effect].append(cause)
    found = ((frozenset(two), c) for c in parents for two in itertools.combinations(parents[c], 2))
    return {(two, child) for two, child in found if two not in edges}


def pairs(edges: Any) -> list[Edge]:
    edges = graphs.listed(edges)
    try:
        found = [(a, b) for a, b in edges]
        loops = [a for a, b in found if a == b]
        hash(tuple(found))
    except (TypeError, ValueError):
        raise InputError("edges must be a list of pairs of nodes") from None
    if loops:
        raise InputError(f"an edge joins {loops[0]!r} to itself")
    return found


def shown(arrow: Iterable[Hashable]) -> str:
    return " → ".join(map(str, arrow))


def _collider(parents: frozenset[Hashable], child: Hashable) -> str:
    return f" → {child} ← ".join(sorted(map(str, parents)))


def _acyclic_closure(arrows: list[Edge], lines: list[Edge]) -> set[Edge]:
    """An edge follows any directed path between its ends."""
    parents, children = _families(arrows)
    place, below = {n: k for k, n in enumerate(_causes_first(parents, children))}, dict[Any, int]()
    for node in reversed(place):
        below[node] = 1 << place[node]
        for child in children[node]:
            below[node] |= below[child]
    both = (arrow for edge in lines for arrow in (edge, edge[::-1]))
    return {*arrows, *((a, b) for a, b in both if b in place and below.get(a, 0) >> place[b] & 1)}


def _families(arrows: Iterable[Edge]) -> tuple[Neighbours, Neighbours]:
    parents, children = Neighbours(set), Neighbours(set)
    for cause, effect in arrows:
        children[cause].add(effect)
        parents[effect].add(cause)
    return parents, children


def _causes_first(parents: Neighbours, children: Neighbours) -> list[Hashable]:
    """Kahn's order, which here is several times quicker than networkx's."""
    unseen = {node: len(causes) for node, causes in parents.items()}
    order = [node for node in children if not unseen.get(node)]
    for node in order:
        for child in children.get(node, ()):
            unseen[child] -= 1
            if not unseen[child]:
                order.append(child)
    if any(unseen.values()):
        arrows = sorted(((a, b) for a in children for b in children[a]), key=str)
        cycle = [cause for cause, _ in nx.find_cycle(nx.DiGraph(arrows))]
        raise ContradictionError(f"the arrows make the cycle {shown([*cycle, cycle[0]])}")
    return order
