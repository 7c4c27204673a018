"""The halfspace with the most gain, which is a weighted maximum feasible subsystem.

Each of ``rows`` earns its weight when ``rows @ w > 0``, and ``cone @ w > 0`` must hold. Heuristics
find a good ``w``, and an integer program the best.
"""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from multiagentic.models.hypotheses.cones import MARGIN, infeasible_subset, normalize, project
from multiagentic.solvers import LinearProgram, Status, solve
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.solving import Clock

_LONGEST_STEP = 1e3


def line_search(
    cone: Floats, rows: Floats, weights: Floats, w: Floats, root: Floats, steps: int, clock: Clock
) -> Floats:
    """Move to the best point of one line after another; ``root`` has the cone's shape."""
    rng = np.random.default_rng(0)
    widths = np.linalg.norm(rows @ root, axis=1)
    for step in range(steps):
        if clock.left() == 0:
            break
        w = normalize(w)
        scores = rows @ w
        direction = normalize(rng.standard_normal(len(w)))
        if step % 2:  # the gradient of the gain with its steps smoothed, by a random amount
            nearness = np.exp(-np.abs(scores / widths) * 2 ** rng.uniform(0, 5))
            gradient = (weights * nearness / widths) @ rows @ root
            if gradient.any():
                direction = normalize(gradient) + rng.random() ** 2 * direction
        direction = root @ direction
        if not direction.any():
            continue
        slopes, cone_slopes = rows @ direction, cone @ direction
        with np.errstate(all="ignore"):
            limits = -(cone @ w) / cone_slopes
            crossings = -scores / slopes
        low = limits[cone_slopes > 0].max(initial=-_LONGEST_STEP)
        high = limits[cone_slopes < 0].min(initial=_LONGEST_STEP)
        crossed = np.flatnonzero((low < crossings) & (crossings < high))
        crossed = crossed[np.argsort(crossings[crossed])]
        breakpoints = np.r_[low, crossings[crossed], high]
        gains = np.r_[0, np.cumsum(weights[crossed] * np.sign(slopes[crossed]))]
        is_tie = np.diff(breakpoints) * np.linalg.norm(direction) < 1e-7
        gains[is_tie] = -np.inf
        best = int(gains.argmax())
        moved = w + np.tan(np.arctan(breakpoints[best : best + 2]).mean()) * direction
        if (cone @ moved > 0).all() and weights @ (rows @ moved > 0) >= weights @ (scores > 0):
            w = moved
    return w


def greedy_subsystem(
    cone: Floats,
    rows: Floats,
    weights: Floats,
    violated: Bools,
    priorities: Iterable[Floats],
    clock: Clock,
) -> Bools:
    """Improve on ``violated`` by taking, in each order of priority, every row that still fits.

    With many features this finds the corners that a line search misses.
    """
    for priority in priorities:
        satisfied = np.zeros(len(rows), dtype=bool)
        system = cone
        for row in np.argsort(-priority, kind="stable"):
            if clock.left() == 0:
                return violated
            if len(system) and np.linalg.norm(project(system.T, rows[row])[1]) <= MARGIN:
                satisfied[row] = True  # the others imply it
                continue
            extended = np.vstack([system, rows[row]])
            if not len(infeasible_subset(extended)):
                satisfied[row] = True
                system = extended
        if weights @ ~satisfied < weights @ violated:
            violated = ~satisfied
    return violated


def packing_bound(cone: Floats, rows: Floats, weights: Floats, clock: Clock) -> float:
    """A weight that must be lost. Each conflict loses a row, so it claims its lightest weight."""
    unclaimed = weights.copy()
    bound = 0.0
    while clock.left() != 0:
        conflict = _irreducible_conflict(cone, rows, unclaimed > 0)
        if not len(conflict):
            break
        lightest = unclaimed[conflict].min()
        bound += lightest
        unclaimed[conflict] -= lightest
    return bound


def minimum_hitting_set(
    cone: Floats,
    rows: Floats,
    weights: Floats,
    violated: Bools,
    solver: str | None,
    clock: Clock,
    rounds: int,
) -> tuple[Bools, float]:
    """The lightest rows to give up, starting from ``violated``, and a lower bound on their weight.

    Every conflict must lose a row, which is an integer covering program. Conflicts are added as
    its solutions run into them. Unlike a big-M program, this needs no guess at a least margin.
    """
    scale = weights.max()
    costs = weights / scale
    conflicts: dict[tuple[int, ...], None] = {}  # a set that keeps its order
    hitting_set = np.zeros(len(rows), dtype=bool)
    bound = 0.0
    rng = np.random.default_rng(0)
    for _ in range(rounds):
        for attempt in range(4):  # each completes the solution in another way, with new conflicts
            trial = hitting_set.copy()
            perturbed = costs * (1 + attempt * rng.random(len(rows))) / (1 + violated)
            while clock.left() != 0:
                conflict = _irreducible_conflict(cone, rows, ~trial)
                if not len(conflict):
                    break
                conflicts[tuple(conflict.tolist())] = None
                trial[conflict[perturbed[conflict].argmin()]] = True
            if clock.left() == 0:
                return violated, bound * scale
            if costs @ trial < costs @ violated:
                violated = trial
            if costs @ violated <= bound + 1e-9:
                return violated, float(weights @ violated)
        program = _covering_program(costs, list(conflicts))
        solution = solve(program, solver=solver, time_limit=clock.left())
        if solution.status != Status.OPTIMAL:
            return violated, min(max(bound, solution.bound), costs @ violated) * scale
        hitting_set = solution.x > 0.5
        bound = float(costs @ hitting_set)
    return violated, min(bound, costs @ violated) * scale


def _covering_program(costs: Floats, conflicts: list[tuple[int, ...]]) -> LinearProgram:
    starts = np.cumsum([0, *map(len, conflicts)])
    A = sparse.csr_array(
        (-np.ones(starts[-1]), np.concatenate(conflicts), starts), (len(conflicts), len(costs))
    )
    return LinearProgram(costs, A_ub=A, b_ub=-np.ones(len(conflicts)), bounds=(0, 1), integer=True)


def _irreducible_conflict(cone: Floats, rows: Floats, kept: Bools) -> Ints:
    """An irreducible infeasible subsystem of the kept rows, given the cone, by deletion filter."""

    def conflict_among(positions: Ints) -> Ints:
        if not len(positions):
            return positions
        found = infeasible_subset(np.vstack([rows[positions], cone]))
        return positions[found[found < len(positions)]]

    conflict = conflict_among(np.flatnonzero(kept))
    if not len(cone):
        return conflict
    for row in conflict:
        if row in conflict:
            smaller = conflict_among(conflict[conflict != row])
            if len(smaller):
                conflict = smaller
    return conflict
