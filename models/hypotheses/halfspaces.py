"""The halfspace with the most gain: a line search for a good one, a program for the best.

Each of ``rows`` earns its weight when ``rows @ w > 0``, and ``S @ w > 0`` must hold.
"""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from multiagentic.models.hypotheses.cones import MARGIN, combination, conflict, unit
from multiagentic.solvers import LinearProgram, Status, solve
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.solving import Clock

_FAR = 1e3


def line_search(
    S: Floats, rows: Floats, weights: Floats, w: Floats, root: Floats, steps: int, clock: Clock
) -> Floats:
    """Move to the best point of one line after another; ``root`` has the cone's shape."""
    rng, widths = np.random.default_rng(0), np.linalg.norm(rows @ root, axis=1)
    for step in range(steps):
        if clock.left() == 0:
            break
        w = unit(w)
        scores, direction = rows @ w, unit(rng.standard_normal(len(w)))
        if step % 2:  # the gradient of the gain with its steps smoothed, by a random amount
            near = np.exp(-np.abs(scores / widths) * 2 ** rng.uniform(0, 5))
            if (uphill := (weights * near / widths) @ rows @ root).any():
                direction = unit(uphill) + rng.random() ** 2 * direction
        if not (direction := root @ direction).any():
            continue
        slopes, closing = rows @ direction, S @ direction
        with np.errstate(all="ignore"):
            walls, crossings = -(S @ w) / closing, -scores / slopes
        low, high = walls[closing > 0].max(initial=-_FAR), walls[closing < 0].min(initial=_FAR)
        met = np.flatnonzero((low < crossings) & (crossings < high))
        met = met[np.argsort(crossings[met])]
        ends = np.r_[low, crossings[met], high]
        gains = np.r_[0, np.cumsum(weights[met] * np.sign(slopes[met]))]
        gains[np.diff(ends) * np.linalg.norm(direction) < 1e-7] = -np.inf  # ties, to rounding
        best = int(gains.argmax())
        moved = w + np.tan(np.arctan(ends[best : best + 2]).mean()) * direction
        if (S @ moved > 0).all() and weights @ (rows @ moved > 0) >= weights @ (scores > 0):
            w = moved
    return w


def filled(
    S: Floats, rows: Floats, weights: Floats, lost: Bools, merits: Iterable[Floats], clock: Clock
) -> Bools:
    """The lightest loss from taking, by each merit in turn, every row that still fits.

    With many features this finds the corners that a line search misses.
    """
    for merit in merits:
        kept, cone = np.zeros(len(rows), dtype=bool), S
        for row in np.argsort(-merit, kind="stable"):
            if clock.left() == 0:
                return lost
            if len(cone) and np.linalg.norm(combination(cone.T, rows[row])[1]) <= MARGIN:
                kept[row] = True
            elif not len(conflict(wider := np.vstack([cone, rows[row]]))):
                kept[row], cone = True, wider
        lost = ~kept if weights @ ~kept < weights @ lost else lost
    return lost


def packing_bound(S: Floats, rows: Floats, weights: Floats, clock: Clock) -> float:
    """A weight that must be lost. Each conflict loses a row, so it claims its lightest weight."""
    rest, bound = weights.copy(), 0.0
    while clock.left() != 0 and len(cut := _conflict_among(S, rows, rest > 0)):
        bound += (least := rest[cut].min())
        rest[cut] -= least
    return bound


def fewest_losses(
    S: Floats,
    rows: Floats,
    weights: Floats,
    lost: Bools,
    solver: str | None,
    clock: Clock,
    rounds: int,
) -> tuple[Bools, float]:
    """The lightest rows to give up, starting from ``lost``, and a lower bound on their weight.

    Every conflict must lose a row, which is an integer covering program. Conflicts are added as
    its solutions run into them. Unlike a big-M program, this needs no guess at a least margin.
    """
    scale = weights.max()
    costs, cuts, bound = weights / scale, dict[tuple[int, ...], None](), 0.0
    given_up, rng = np.zeros(len(rows), dtype=bool), np.random.default_rng(0)
    for _ in range(rounds):
        for attempt in range(4):  # each completes the solution in another way, with new conflicts
            trial, luck = given_up.copy(), 1 + attempt * rng.random(len(rows))
            while clock.left() != 0 and len(cut := _conflict_among(S, rows, ~trial)):
                cuts[tuple(cut.tolist())] = None
                trial[cut[(costs * luck / (1 + lost))[cut].argmin()]] = True
            if clock.left() == 0:
                return lost, bound * scale
            lost = trial if costs @ trial < costs @ lost else lost
            if costs @ lost <= bound + 1e-9:
                return lost, float(weights @ lost)
        starts = np.cumsum([0, *map(len, cuts)])
        A = sparse.csr_array(
            (-np.ones(starts[-1]), np.concatenate(list(cuts)), starts), (len(cuts), len(rows))
        )
        program = LinearProgram(
            costs, A_ub=A, b_ub=-np.ones(len(cuts)), bounds=(0, 1), integer=True
        )
        solution = solve(program, solver=solver, time_limit=clock.left())
        if solution.status != Status.OPTIMAL:
            return lost, min(max(bound, solution.bound), costs @ lost) * scale
        given_up = solution.x > 0.5
        bound = float(costs @ given_up)
    return lost, min(bound, costs @ lost) * scale


def _conflict_among(S: Floats, rows: Floats, kept: Bools) -> Ints:
    """Some of the kept rows that conflict, given ``S``, and of which none can be spared."""

    def among(places: Ints) -> Ints:
        found = conflict(np.vstack([rows[places], S])) if len(places) else places
        return places[found[found < len(places)]]

    cut = among(np.flatnonzero(kept))
    for row in cut if len(S) else ():
        if row in cut and len(smaller := among(cut[cut != row])):
            cut = smaller
    return cut
