"""From rejected arrows to a verdict on each edge. A contradiction is shown, never settled."""

import contextlib

import networkx as nx
import numpy as np

from multiagentic.discovery.design import Design
from multiagentic.models import PartialGraph
from multiagentic.models.causal.graphs import Edge
from multiagentic.models.causal.partial import ContradictionError, v_structures
from multiagentic.solvers.arrays import Bools

OPEN, CONFLICT, SPURIOUS = "open", "conflict", "spurious"
Verdict = tuple[str, Edge | None, str]  # the status, the arrow, and the cause of a conflict


def verdicts(design: Design, is_rejected: Bools, is_still: Bools) -> list[Verdict]:
    """``is_still`` marks the arcs whose effect is shown to be less than the least."""
    graph, found = design.graph, list[Verdict]()
    is_robust = design.settings.robust
    for e, edge in enumerate(design.edges):
        forward, backward = is_rejected[2 * e : 2 * e + 2]
        is_given = e < len(graph.directed)
        if forward and (backward or is_given):
            why = "evidence against both directions" if backward else "evidence against the start"
            found.append((CONFLICT, None, why))
        elif forward or backward:
            found.append(("tested", edge[::-1] if forward else edge, ""))
        elif is_robust and is_still[2 * e : 2 * e + 2].all():
            found.append((SPURIOUS, None, ""))
        else:
            found.append(("given", edge, "") if is_given else (OPEN, None, ""))

    def rest(essential: bool) -> PartialGraph:
        lines = [e for e, one in zip(design.edges, found, strict=True) if one[0] != SPURIOUS]
        return PartialGraph([one[1] for one in found if one[1]], lines, essential=essential)

    def dispute(arrows: set[Edge], why: str) -> None:
        found[:] = [(CONFLICT, None, why) if one[1] in arrows else one for one in found]

    drawn = nx.DiGraph([arrow for _, arrow, _ in found if arrow])
    part = {n: k for k, nodes in enumerate(nx.strongly_connected_components(drawn)) for n in nodes}
    dispute({(a, b) for a, b in drawn.edges if part[a] == part[b]}, "on a cycle of arrows")
    closed = rest(False)
    if graph.essential and not is_robust:
        new = v_structures(closed) - v_structures(graph)
        dispute(
            {(p, child) for two, child in new for p in two}, "in a v-structure not at the start"
        )
        closed = rest(False)
        # Once the start is contradicted, its v-structures cannot be relied on.
        if not any(status == CONFLICT for status, _, _ in found):
            closed = _by_meek(graph, closed, found)
    implied = set(closed.directed)
    for e in np.flatnonzero([status == OPEN for status, _, _ in found]).tolist():
        for arrow in implied & {design.edges[e], design.edges[e][::-1]}:
            found[e] = ("implied", arrow, "")
    return found


def _by_meek(start: PartialGraph, closed: PartialGraph, found: list[Verdict]) -> PartialGraph:
    """Tested arrows that no one graph of the class has are in conflict, a chain part at a time."""
    with contextlib.suppress(ContradictionError):
        return start.given(closed.directed)
    for part in nx.connected_components(nx.Graph(start.undirected)):
        arrows = {one[1] for one in found if one[1] and part.issuperset(one[1])}
        try:
            start.given(arrows)
        except ContradictionError:
            why = "no graph of the start's class has all these arrows"
            found[:] = [(CONFLICT, None, why) if one[1] in arrows else one for one in found]
    return PartialGraph([one[1] for one in found if one[1]], [], essential=False)
