"""The graph that experiments start from: the user's own, or one learnt from observations."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from multiagentic.models import PartialGraph, essential_graph
from multiagentic.models.causal import graphs
from multiagentic.models.causal.partial import ContradictionError
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.results import warn

# Pairs or a graph are a skeleton; a pgmpy PDAG, which is a networkx graph, is a CPDAG.
StartLike: TypeAlias = graphs.GraphLike | PartialGraph

LEARNERS = ("pc", "ges")
MOST_LEARNT = 100  # columns


def as_partial_graph(given: Any) -> PartialGraph:
    """A pgmpy ``PDAG`` is a CPDAG. Pairs, or any other graph, are a bare skeleton."""
    if hasattr(given, "undirected_edges"):
        parts = (sorted(part, key=str) for part in (given.directed_edges, given.undirected_edges))
        given = PartialGraph(*parts, nodes=sorted(given, key=str))
    if not isinstance(given, PartialGraph):
        skeleton = graphs.undirected(given)
        given = PartialGraph([], skeleton.edges(), essential=False, nodes=skeleton)
    graph: PartialGraph = given
    if not graph.directed + graph.undirected:
        raise InputError("the graph has no edges to orient")
    graph.to_dag()
    return graph


def learn_graph(observations: pd.DataFrame, *, method: str = "pc") -> PartialGraph:
    """Learn a CPDAG (an essential graph) from observations, by pgmpy.

    Parameters
    ----------
    observations : DataFrame
        Rows without interventions. The columns are all numbers, taken as linear and Gaussian, or
        else all categories.
    method : {"pc", "ges"}, default "pc"
        The stable PC algorithm [1]_, or greedy equivalence search [2]_.

    Returns
    -------
    PartialGraph
        The CPDAG. If the arrows found fit no acyclic graph, only the skeleton, with a warning.

    References
    ----------
    .. [1] Colombo and Maathuis, "Order-Independent Constraint-Based Causal Structure Learning".
    .. [2] Chickering, "Optimal Structure Identification with Greedy Search".
    """
    directed, undirected = learnt_edges(observations, method)
    nodes = sorted(observations.columns, key=str)
    try:  # pgmpy's own closure can add arrows that do not follow
        return essential_graph(PartialGraph(directed, undirected, nodes=nodes).to_dag())
    except ContradictionError:
        note = f"The arrows of {method.upper()} fit no acyclic graph, so only its skeleton is used."
        warn(note)
        return PartialGraph([], directed + undirected, essential=False, nodes=nodes)


def learnt_edges(observations: Any, method: str) -> tuple[list[graphs.Edge], list[graphs.Edge]]:
    """The arrows that pgmpy finds, and its other edges."""
    from pgmpy.causal_discovery import GES, PC

    arrays.choice(method, "method", LEARNERS)
    if not isinstance(observations, pd.DataFrame) or not 2 <= observations.shape[1] <= MOST_LEARNT:
        raise InputError(f"learning a graph needs a table of 2 to {MOST_LEARNT} columns")
    nodes = sorted(arrays.names(observations.columns, "the columns"), key=str)
    rows = observations[nodes].dropna().set_axis([f"x{k}" for k in range(len(nodes))], axis=1)
    if len(rows) < 10 + len(nodes):
        raise InputError(f"{len(rows)} whole rows without interventions are too few to learn from")
    is_constant = rows.nunique() < 2
    if is_constant.any():
        raise InputError(f"the column {nodes[is_constant.argmax()]!r} never varies; leave it out")
    is_number = rows.dtypes.map(pd.api.types.is_numeric_dtype)
    if is_number.all():
        sizes = rows.astype(float).abs().max()
        if np.isinf(sizes).any():
            raise InputError(f"the column {nodes[sizes.argmax()]!r} has an infinity")
        rows = rows.astype(float) / sizes
        rows = (rows - rows.mean()) / rows.std()
        values, vectors = np.linalg.eigh(rows.corr())
        if values[0] < 1e-12:
            node = nodes[np.abs(vectors[:, 0]).argmax()]
            raise InputError(f"the column {node!r} is an exact sum of others; leave it out")
    elif (rows.nunique() > 20).any():
        is_wide = rows.nunique() > 20
        raise InputError(
            f"{nodes[is_number.argmin()]!r} is text, so every column must be categories, but "
            f"{nodes[is_wide.argmax()]!r} has too many values"
        )
    else:
        rows = rows.astype(str).astype("category")
    learner = PC(variant="stable", n_jobs=1, show_progress=False) if method == "pc" else GES()
    found = learner.fit(rows).causal_graph_
    directed, undirected = (
        [(nodes[int(a[1:])], nodes[int(b[1:])]) for a, b in sorted(part)]
        for part in (found.directed_edges, map(sorted, found.undirected_edges))
    )
    return directed, undirected
