"""Implication trees (Algorithm 13): the cases that an arrow leaves, and what follows in each."""

from collections.abc import Hashable

from multiagentic.discovery.initial_graph import StartLike, as_partial_graph
from multiagentic.models import PartialGraph
from multiagentic.models.causal import partial
from multiagentic.models.causal.graphs import Edge
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.frames import accepts_polars

MOST_PATHS = 64
MOST_WORK = 2 * 10**6  # edges squared, times paths


@accepts_polars
def implications(graph: StartLike, arrow: Edge, *, paths: int = 8) -> list[set[Edge]]:
    """List the paths of an arrow's implication tree (Algorithm 13 of [1]_).

    Parameters
    ----------
    graph : pairs, graph or PartialGraph
        The skeleton or the CPDAG, as for `orient`.
    arrow : pair
        The supposed (cause, effect).
    paths : int, default 8
        The tree stops growing at this many paths.

    Returns
    -------
    list of sets of pairs
        Any DAG with ``arrow`` has all the arrows of at least one set. Those that ``graph`` already
        has are left out.

    References
    ----------
    .. [1] Yan, "Machine Learning for Our Multi-agentic World", chapter 5.

    Examples
    --------
    >>> [sorted(path) for path in implications([(1, 2), (2, 3), (1, 3)], (1, 3))]
    [[(1, 2), (1, 3)], [(1, 3), (2, 3)]]
    """
    return tree(as_partial_graph(graph), partial.pairs([arrow])[0], size_limit(paths, 1))


def size_limit(paths: int, edges: int) -> int:
    if arrays.whole(paths, "the number of paths") > MOST_PATHS or paths * edges**2 > MOST_WORK:
        raise InputError(
            f"a tree can have {MOST_PATHS} paths, and paths × edges² can be {MOST_WORK:,}, not "
            f"{paths} × {edges:,}²"
        )
    return int(paths)


def tree(graph: PartialGraph, arrow: Edge, paths: int) -> list[set[Edge]]:
    frontier = [graph.given([arrow])]
    leaves = list[PartialGraph]()
    while frontier:
        leaf = frontier.pop(0)
        is_room = len(frontier) + len(leaves) + 2 <= paths
        cases = _split_on_triangle(leaf, set(graph.directed)) if is_room else []
        if cases:
            frontier += [leaf.given([case]) for case in cases]
        else:
            leaves.append(leaf)
    found = [{arrow} | set(leaf.directed) - set(graph.directed) for leaf in leaves]
    return [path for k, path in enumerate(found) if path not in found[:k]]


def _split_on_triangle(leaf: PartialGraph, known: set[Edge]) -> list[Edge]:
    """In a triangle a → c with b, either a → b or b → c, or there would be a cycle."""
    undirected_neighbours: dict[Hashable, dict[Hashable, None]] = {node: {} for node in leaf.nodes}
    for a, b in leaf.undirected:
        undirected_neighbours[a][b] = undirected_neighbours[b][a] = None
    for a, c in leaf.directed:
        for b in undirected_neighbours[a] if (a, c) not in known else ():
            if b in undirected_neighbours[c]:
                return [(a, b), (b, c)]
    return []
