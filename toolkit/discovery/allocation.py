"""The allocation of the next rows to interventions, when the graph is not known.

An arc's priority is its evidence so far, plus one, for each row spent on it, over the evidence that
it still lacks. That stays level on an arc that is paying and fades on one that is not, so no node
is ever given up. A node's score is the priority of its open edges for its cost.
"""

import heapq
from collections import Counter

import numpy as np

from multiagentic.discovery.e_processes import CONTROL, NO_EFFECT, EProcesses
from multiagentic.solvers.arrays import Bools, Ints

_PRIOR_COUNT = 5  # rows


def allocate(e_processes: EProcesses, is_open: Bools, counts: Ints, size: int) -> dict[int, int]:
    """Rows by target, the most urgent first. ``counts`` has the controls last."""
    problem = e_processes.problem
    state = e_processes.state
    spare = e_processes.spare_controls(counts, size)
    evidence = np.maximum(e_processes.effects(running_max=False), state[NO_EFFECT]).clip(0)
    is_useful = np.repeat(is_open, 2)
    if problem.settings.robust:  # an end that is shown to move nothing has no more to tell
        is_useful &= state[NO_EFFECT] < problem.threshold
    priority = is_useful * (1 + evidence) / np.maximum(problem.threshold - evidence, 1)
    scores = (
        np.bincount(problem.intervened, priority, len(problem.position)) / problem.settings.costs
    )
    counts = counts.copy()
    plan = Counter[int]()
    queue = [(-scores[u] / (counts[u] + _PRIOR_COUNT), u) for u in np.flatnonzero(scores).tolist()]
    heapq.heapify(queue)
    for _ in range(size if queue else 0):
        u = queue[0][1]
        if plan[u] >= spare[u] + plan[CONTROL]:
            u = CONTROL
        else:
            heapq.heapreplace(queue, (-scores[u] / (counts[u] + 1 + _PRIOR_COUNT), u))
        counts[u] += 1
        plan[u] += 1
    return dict(plan.most_common())
