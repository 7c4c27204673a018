"""From rejected arrows to a verdict on each edge. A contradiction is shown, never settled."""

import contextlib

import networkx as nx
import numpy as np

from multiagentic.discovery.problem import OrientationProblem
from multiagentic.models import PartialGraph
from multiagentic.models.causal.graphs import Edge
from multiagentic.models.causal.partial import ContradictionError, v_structures
from multiagentic.solvers.arrays import Bools

OPEN, CONFLICT, SPURIOUS = "open", "conflict", "spurious"
Verdict = tuple[str, Edge | None, str]  # the status, the arrow, and the cause of a conflict


def verdicts(
    problem: OrientationProblem, is_rejected: Bools, has_no_effect: Bools
) -> list[Verdict]:
    """``has_no_effect`` marks the arcs whose effect is shown to be less than the least."""
    graph = problem.graph
    found = list[Verdict]()
    is_robust = problem.settings.robust
    for e, edge in enumerate(problem.edges):
        forward, backward = is_rejected[2 * e : 2 * e + 2]
        is_given = e < len(graph.directed)
        if forward and (backward or is_given):
            why = "evidence against both directions" if backward else "evidence against the start"
            found.append((CONFLICT, None, why))
        elif forward or backward:
            found.append(("tested", edge[::-1] if forward else edge, ""))
        elif is_robust and has_no_effect[2 * e : 2 * e + 2].all():
            found.append((SPURIOUS, None, ""))
        else:
            found.append(("given", edge, "") if is_given else (OPEN, None, ""))

    def current_graph(essential: bool) -> PartialGraph:
        real_edges = [e for e, one in zip(problem.edges, found, strict=True) if one[0] != SPURIOUS]
        return PartialGraph([one[1] for one in found if one[1]], real_edges, essential=essential)

    def mark_conflicts(arrows: set[Edge], why: str) -> None:
        found[:] = [(CONFLICT, None, why) if one[1] in arrows else one for one in found]

    arrows_so_far = nx.DiGraph([arrow for _, arrow, _ in found if arrow])
    component = {
        n: k
        for k, nodes in enumerate(nx.strongly_connected_components(arrows_so_far))
        for n in nodes
    }
    mark_conflicts(
        {(a, b) for a, b in arrows_so_far.edges if component[a] == component[b]},
        "on a cycle of arrows",
    )
    closed = current_graph(False)
    if graph.essential and not is_robust:
        new = v_structures(closed) - v_structures(graph)
        mark_conflicts(
            {(p, child) for two, child in new for p in two}, "in a v-structure not at the start"
        )
        closed = current_graph(False)
        # Once the start is contradicted, its v-structures cannot be relied on.
        if not any(status == CONFLICT for status, _, _ in found):
            closed = _apply_meek_rules(graph, closed, found)
    implied = set(closed.directed)
    for e in np.flatnonzero([status == OPEN for status, _, _ in found]).tolist():
        for arrow in implied & {problem.edges[e], problem.edges[e][::-1]}:
            found[e] = ("implied", arrow, "")
    return found


def _apply_meek_rules(
    start: PartialGraph, closed: PartialGraph, found: list[Verdict]
) -> PartialGraph:
    """Tested arrows that no one graph of the class has are in conflict, by chain component."""
    with contextlib.suppress(ContradictionError):
        return start.given(closed.directed)
    for component in nx.connected_components(nx.Graph(start.undirected)):
        arrows = {one[1] for one in found if one[1] and component.issuperset(one[1])}
        try:
            start.given(arrows)
        except ContradictionError:
            why = "no graph of the start's class has all these arrows"
            found[:] = [(CONFLICT, None, why) if one[1] in arrows else one for one in found]
    return PartialGraph([one[1] for one in found if one[1]], [], essential=False)
