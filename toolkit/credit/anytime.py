"""Row generation under a time limit: the best payoffs so far, and bounds on the subsidy.

The program over the coalitions found is a relaxation, so its optimum is a lower bound. A bound on
the largest excess under any payoffs is an upper one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from multiagentic.credit.constraints import CoalitionConstraints
from multiagentic.credit.programs import cleaned
from multiagentic.credit.trail import Trail, leaving_a_trail
from multiagentic.models.games.characteristic import CharacteristicFunction, top_indices
from multiagentic.models.games.deadline import OutOfTimeError, deadline
from multiagentic.models.games.searched import SearchedGame
from multiagentic.models.games.span import Span
from multiagentic.solvers import LinearProgram, Status, generate_rows
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.clock import Clock

Answer = TypeVar("Answer")
_SOLVING_SHARE = 0.7  # of the time; the rest bounds the largest excess of the best payoffs
_LEAST_SECONDS = 0.5  # for the first coalitions, without which the bounds say little


@dataclass(frozen=True, eq=False)
class EarlyStop:
    """The best payoffs ``x`` when time ran out, and the ``worst`` coalition found against them.

    The least subsidy is from ``lower`` to ``upper``, and no excess under ``x`` is above ``upper``.
    The ``weights`` on the ``constraints`` are balanced, and prove ``lower``.
    """

    x: Floats
    lower: float
    upper: float
    worst: Bools
    worst_excess: float
    constraints: CoalitionConstraints
    weights: Floats
    levels: int

    @property
    def note(self) -> str:
        if self.levels:
            return (
                f"Time ran out after {self.levels} of the programs. The largest deficit is as "
                "small as it can be, but these are not yet the payoffs that were asked for."
            )
        return (
            "Time ran out. These are the best payoffs so far, and the least subsidy is between "
            f"{self.lower:.6g} and {self.upper:.6g}."
        )


def within_time(
    work: Callable[[], Answer],
    v: CharacteristicFunction,
    lower_bounds: CoalitionConstraints,
    clock: Clock,
    *,
    title: str,
    progress: bool,
) -> Answer | EarlyStop:
    can_be_slow = isinstance(v, SearchedGame) or bool(v.rests_on)
    if v.n == 1 or (clock.left() is None and not can_be_slow):
        return work()
    with leaving_a_trail(title, progress) as trail:
        trail.found.append(_first_coalitions(v, clock.left()))
        start = v.initial_payoffs()
        left = clock.left()
        try:
            with deadline(None if left is None else _SOLVING_SHARE * left):
                return work()
        except OutOfTimeError:
            return _best_so_far(v, lower_bounds, start, trail, clock)


def _first_coalitions(v: CharacteristicFunction, seconds: float | None) -> tuple[Bools, Floats]:
    """Each of their values may be a hard integer program, so they get only half of the time."""
    if seconds is None or not isinstance(v, SearchedGame):
        return v.bounding_coalitions()
    return v.bounding_coalitions_within(max(seconds / 2, _LEAST_SECONDS))


def _best_so_far(
    v: CharacteristicFunction,
    lower_bounds: CoalitionConstraints,
    start: Floats,
    trail: Trail,
    clock: Clock,
) -> EarlyStop:
    known = CoalitionConstraints(v.n)
    known.add(*map(np.concatenate, zip(*trail.found, strict=True)))
    if not len(known.values):  # a sample, of which nothing was looked at
        known.add(*v.violated_coalitions(start, 2 * v.n, -np.inf, Span.of_grand_coalition(v.n)))
    relaxed, lower, constraints, weights = _relaxation(v, lower_bounds, known)
    floor = 0.0 if lower_bounds.subsidized.any() else -np.inf

    def known_excess(x: Floats) -> float:
        return float(known.violations(x, 0.0).max(initial=-np.inf))

    def is_allowed(x: Floats) -> bool:
        shortfall = lower_bounds.violations(x, 0.0).max(initial=0.0)
        return bool(max(shortfall, abs(x.sum() - v.grand_value)) <= 1e-9 * np.abs(x).sum())

    if trail.levels:
        x, lower = trail.levels[-1][0], trail.levels[0][1]
        upper = lower
    else:
        # The relaxation's own point looks best on the known coalitions only because it was fitted
        # to them, so it is the last resort.
        searched = sorted(filter(is_allowed, trail.points), key=known_excess)[:1]
        candidates = [one for one in (start, *searched) if is_allowed(one)] or [relaxed]
        bounds = []
        for place, candidate in enumerate(candidates):
            with deadline((clock.left() or 0.0) / (len(candidates) - place)):
                coalitions, values, bound = v.excess_bounds(candidate)
            known.add(coalitions, values)
            bounds.append(bound)
        best = min(range(len(bounds)), key=lambda i: (bounds[i], known_excess(candidates[i])))
        x, upper = candidates[best], max(bounds[best], floor, lower)
    excesses = known.violations(x, 0.0)
    worst = np.asarray(known.coalitions[top_indices(excesses, 1)].any(axis=0))
    figures = cleaned(v, np.array([lower, upper, known_excess(x)]), np.abs(x).sum())
    lower, upper, excess = figures.tolist()
    return EarlyStop(x, lower, upper, worst, excess, constraints, weights, len(trail.levels))


def _relaxation(
    v: CharacteristicFunction, lower_bounds: CoalitionConstraints, known: CoalitionConstraints
) -> tuple[Floats, float, CoalitionConstraints, Floats]:
    """The least core of the known coalitions: a point, its level, the rows used and their duals."""
    used = lower_bounds.select(np.ones(len(lower_bounds.values), dtype=bool))
    unit = float(np.abs(known.values).max(initial=abs(v.grand_value))) or 1.0

    def separate(point: Floats) -> tuple[Floats, Floats]:
        violations = known.violations(unit * point[:-1], unit * point[-1])
        chosen = top_indices(violations, 2 * v.n, 1e-9 * unit)
        new = used.add(known.coalitions[chosen], known.values[chosen])
        return -used.matrix[new].astype(np.float64), -used.values[new] / unit

    used.add(known.coalitions[: 2 * v.n], known.values[: 2 * v.n])
    program = LinearProgram(
        np.append(np.zeros(v.n), 1.0),
        A_eq=[np.append(np.ones(v.n), 0.0)],
        b_eq=[v.grand_value / unit],
        bounds=(None, None),
    ).with_rows(-1.0 * used.matrix, -used.values / unit)
    solution = generate_rows(program, separate, solver="highs")
    weights = np.zeros(len(used.values))
    if solution.status != Status.OPTIMAL:  # too few coalitions can form to bound it
        return v.initial_payoffs(), -np.inf, used, weights
    duals = -solution.duals[1:]
    weights[: len(duals)] = np.where(duals > 1e-12, duals, 0.0)
    return unit * solution.x[:-1], unit * solution.objective, used, weights
