"""Which effects the rows can reveal, given hidden causes and nodes that were always assigned.

A node shares noise with at most one other. The later one's mechanism is then a regression on its
parents and on the earlier one's noise (a control function), and is identified unless that noise is
a function of those parents. That happens only if the earlier node is a parent with no instrument:
no parent of its own that the later node lacks, and no experiment.
"""

from collections.abc import Hashable

import networkx as nx
import numpy as np

from multiagentic.models.causal import graphs
from multiagentic.models.causal.graphs import Edge
from multiagentic.models.causal.regressions import FEWEST_ROWS, NodeRegressions
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats

_WEAK_INSTRUMENT = 10  # the first-stage F of Staiger and Stock


def instruments(regressions: NodeRegressions) -> dict[Edge, list[Hashable]]:
    """For each confounded edge that no experiment cuts, the nodes that can serve."""
    parents = regressions.graph.pred
    found = {}
    for first, second in regressions.hidden:
        is_cut = regressions.is_intervened[regressions.position[first]]
        experiments = (is_cut & regressions.mechanisms[second].rows).sum()
        if first in parents[second] and experiments < FEWEST_ROWS:
            found[first, second] = [node for node in parents[first] if node not in parents[second]]
    return found


def on_paths(graph: nx.DiGraph, cause: Hashable, outcome: Hashable) -> set[Hashable]:
    """The nodes on directed paths from ``cause`` to ``outcome``, without ``cause``."""
    return set(nx.descendants(graph, cause) & (nx.ancestors(graph, outcome) | {outcome}))


def require_identified(
    regressions: NodeRegressions, cause: Hashable, outcome: Hashable, graph: nx.DiGraph
) -> None:
    """``graph`` is the declared one, less any other nodes that are set."""
    between = on_paths(graph, cause, outcome)
    start = f"the effect of {cause!r} on {outcome!r} is not identified"
    for node in between.intersection(regressions.assigned):
        raise InputError(f"{start}: the rows intervene on {node!r}, so its own causes are unseen")
    for (first, second), found in instruments(regressions).items():
        if first == cause and second in between and not found:
            raise InputError(
                f"{start}: {first!r} and {second!r} share a hidden cause. It needs an instrument "
                f"(a cause of {first!r} with no edge to {second!r}), or rows that randomize it"
            )


def identification_notes(regressions: NodeRegressions, draws: Floats) -> dict[Edge, str]:
    """On each confounded edge whose instruments are missing or weak."""
    notes = {}
    for (first, second), found in instruments(regressions).items():
        if not found:
            notes[first, second] = (
                f"The edge {first} → {second} is not identified: it has a hidden cause and no "
                f"instrument, so the weights into {second} reflect the prior."
            )
            continue
        mechanism = regressions.mechanisms[first]
        columns = [k for k, term in enumerate(mechanism.terms, 1) if term.parent in found]
        slots = mechanism.coefficient_slots[0, columns]
        weights = draws[:, slots] / regressions.scales[slots]
        mean = weights.mean(axis=0)
        strength = mean @ np.linalg.pinv(np.atleast_2d(np.cov(weights.T))) @ mean / len(mean)
        if strength < _WEAK_INSTRUMENT:
            notes[first, second] = (
                f"The instruments for {first} → {second} ({graphs.abridged(found, 5)}) are weak, "
                f"with a first-stage F of {strength:.1f}, so its weight leans on the prior."
            )
    return notes
