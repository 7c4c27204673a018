"""Users' graphs as checked networkx graphs."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import networkx as nx
import numpy as np
import pandas as pd

from multiagentic.solvers import InputError, arrays, magnitudes

Edge: TypeAlias = tuple[Hashable, Hashable]
# Pairs of nodes, a table of two columns, or a networkx or pgmpy graph.
GraphLike: TypeAlias = Iterable[Edge] | pd.DataFrame | nx.Graph
NumbersByNode: TypeAlias = Mapping[Hashable, float] | pd.Series


def dag(edges: Any, nodes: Iterable[Hashable] = ()) -> Any:
    """A frozen ``nx.DiGraph`` from (cause, effect) pairs, or from a networkx or pgmpy graph."""
    if isinstance(edges, nx.Graph) and not edges.is_directed():
        raise InputError("the graph is undirected, but each edge needs a cause and an effect")
    graph = _add_edges(nx.DiGraph(), edges, nodes)
    if not nx.is_directed_acyclic_graph(graph):
        cycle = [cause for cause, _ in nx.find_cycle(graph)]
        raise InputError(f"the graph has the cycle {' → '.join(map(str, [*cycle, cycle[0]]))}")
    return nx.freeze(graph.copy())  # a copy lists parents in the nodes' order, however given


def undirected(edges: Any, nodes: Iterable[Hashable] = ()) -> Any:
    """The skeleton of pairs or of any graph, as a new ``nx.Graph``."""
    graph = _add_edges(nx.Graph(), edges, nodes)
    for node in nx.nodes_with_selfloops(graph):
        raise InputError(f"the skeleton joins {node!r} to itself")
    return graph


def edge_list(edges: Any) -> Any:
    """A DataFrame or an array of two columns as pairs, with the cause first if it is named so."""
    if isinstance(edges, np.ndarray):
        return edges.tolist()
    if not isinstance(edges, pd.DataFrame):
        return edges
    if edges.shape[1] != 2 or edges.isna().any(axis=None):
        raise InputError("a table of edges needs two columns, and a node in every cell")
    if str(edges.columns[0]).lower() in ("effect", "target", "to", "child"):
        edges = edges.iloc[:, ::-1]
    return list(edges.itertuples(index=False, name=None))


def require_directed(undirected_edges: Collection[Edge], advice: str) -> None:
    if undirected_edges:
        some = abridged([f"{a} — {b}" for a, b in undirected_edges], 8)
        raise InputError(f"there is no direction yet for {some}. {advice}")


def require_nodes(names: Iterable[Hashable], nodes: Collection[Hashable], what: str) -> None:
    for name in names:
        if name not in nodes:
            known = abridged(nodes, 20)
            raise InputError(f"{what} names {name!r}, which is not among the nodes {known}")


def require_observed(graph: Any) -> None:
    """A pgmpy graph may mark nodes as latent."""
    if getattr(graph, "latents", None):
        raise InputError(f"every node must be observed, but {set(graph.latents)} are latent")


def require_outcome(outcome: Hashable, nodes: Collection[Hashable]) -> None:
    """The default name may be absent, since a model needs no outcome until rewards are designed."""
    if outcome != "R":
        require_nodes([outcome], nodes, "reward")


def abridged(names: Collection[Hashable], most: int) -> str:
    """The first ``most`` names, and an ellipsis if there are more."""
    shown = ", ".join(map(str, list(names)[:most]))
    return f"{shown}, …" if len(names) > most else shown


def by_node(given: Any, nodes: Collection[Hashable], what: str) -> dict[Hashable, Any]:
    """A mapping or Series over some of the nodes, as a dict. ``None`` is an empty one."""
    if given is None:
        return {}
    if not isinstance(given, Mapping | pd.Series):
        raise InputError(f"{what} must map nodes to values, but is a {type(given).__name__}")
    require_nodes(arrays.names(given.keys(), what), nodes, what)
    return dict(given.items())


def numbers_by_node(given: Any, nodes: Collection[Hashable], what: str) -> dict[Hashable, float]:
    entries = by_node(given, nodes, what).items()
    return {node: magnitudes.signed(value, f"{what}[{node!r}]") for node, value in entries}


def node_index(nodes: Iterable[Hashable], name: str = "node") -> pd.Index:
    return pd.Index(list(nodes), name=name, tupleize_cols=False)


def _add_edges(graph: Any, edges: Any, nodes: Iterable[Hashable]) -> Any:
    graph.add_nodes_from(arrays.names(nodes, "nodes"))
    if isinstance(edges, nx.Graph):
        require_observed(edges)
        graph.add_nodes_from(edges)
        edges = edges.edges()
    edges = edge_list(edges)
    if isinstance(edges, str) or not isinstance(edges, Iterable):
        raise InputError(f"a graph is pairs of nodes or a networkx graph, not {type(edges)}")
    for edge in edges:
        if isinstance(edge, str) or not isinstance(edge, Collection) or len(edge) != 2:
            raise InputError(f"an edge must be a pair of nodes, not {edge!r}")
        graph.add_edge(*edge)
    if not graph:
        raise InputError("the graph has no nodes")
    return graph
