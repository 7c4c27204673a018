"""Optimality checks for the least core and the nucleolus that use no linear-programming solver.

Coalitions are *balanced* if some non-negative weights on them, not all zero, cover every player
equally. Their weighted deficit is then the same under all efficient payoffs, so the largest
deficit cannot be lowered. Kohlberg's criterion asks this of each level of deficit in turn. Here
each level's coalitions join a span, and later levels need balance only outside it.

The weights come from non-negative least squares. Its residual is a direction that would help
every coalition considered so far, and the game is asked for a tight coalition that it would hurt.
"""

import numpy as np
from scipy.optimize import nnls

from multiagentic.credit.programs import CoalitionConstraints, magnitude
from multiagentic.models.games.characteristic import CharacteristicFunction
from multiagentic.models.games.span import Span
from multiagentic.solvers import Certificate
from multiagentic.solvers.arrays import Bools, Floats

TOLERANCE = 1e-9
_RESIDUAL = 1e-9


def check_least_core(
    worth: CharacteristicFunction,
    x: Floats,
    subsidy: float,
    floors: CoalitionConstraints,
    hints: Bools,
    tolerance: float,
) -> Certificate:
    """Whether ``x`` is the least-norm point of the least core, and ``subsidy`` its level."""
    slack = tolerance * magnitude(worth, x, subsidy)
    if fault := _infeasible(worth, x, subsidy, floors, slack):
        return Certificate(False, "feasibility", fault)
    if worth.n == 1:
        return Certificate(True, "optimality", "the one player gets everything")
    span = Span.of_all(worth.n)
    deficit = top_deficit(worth, x, span)
    if deficit > subsidy + slack:
        detail = f"a coalition's deficit is {deficit:.9g}, above the subsidy {subsidy:.9g}"
        return Certificate(False, "feasibility", detail)
    tight = Tight(worth, x, subsidy, slack, floors, hints)
    weights = tight.balance(span)
    if weights is None:
        return Certificate(False, "optimality", "other payoffs need a smaller subsidy")
    span = span.including(tight.rows.coalitions[weights > 0])
    if span.freedom and not tight.supports(x, span):
        return Certificate(
            False, "optimality", "it is in the least core, but not the egalitarian point"
        )
    last = (
        "no point of the least core has a smaller norm" if span.freedom else "they fix every payoff"
    )
    detail = (
        f"no deficit exceeds the subsidy, {(weights > 0).sum()} balanced conditions rule out a "
        f"smaller one, and {last}"
    )
    return Certificate(True, "optimality", detail)


def check_nucleolus(
    worth: CharacteristicFunction,
    x: Floats,
    floors: CoalitionConstraints,
    hints: Bools,
    tolerance: float,
) -> Certificate:
    """Kohlberg's criterion. A sample may leave directions free; the rest of it is still checked."""
    span, levels = Span.of_all(worth.n), 0
    level = top_deficit(worth, x, span) if span.freedom else 0.0
    if fault := _infeasible(worth, x, level, floors, tolerance * magnitude(worth, x, level)):
        return Certificate(False, "feasibility", fault)
    while span.freedom and (level := top_deficit(worth, x, span)) > -np.inf:
        tight = Tight(worth, x, level, tolerance * magnitude(worth, x, level), floors, hints)
        weights = tight.balance(span)
        if weights is None:
            detail = f"Kohlberg's criterion fails: no balance at the deficit {level:.9g}"
            return Certificate(False, "optimality", detail)
        span, levels = span.including(tight.rows.coalitions[weights > 0]), levels + 1
    return Certificate(True, "optimality", f"Kohlberg's criterion holds at every level ({levels})")


def top_deficit(worth: CharacteristicFunction, x: Floats, span: Span) -> float:
    coalitions, values = worth.worst(x, 1, -np.inf, span)
    return float((values - coalitions @ x).max(initial=-np.inf))


class Tight:
    """The rows within ``slack`` of binding at ``x``, found as they are needed.

    ``hints`` only say where to look first: their values are asked of the game again.
    """

    def __init__(
        self,
        worth: CharacteristicFunction,
        x: Floats,
        level: float,
        slack: float,
        floors: CoalitionConstraints,
        hints: Bools,
    ) -> None:
        self._worth, self._x, self._level, self._slack = worth, x, level, slack
        self.rows = floors.select(floors.shortfalls(x, level) >= -slack)
        self._take(hints, worth.values(hints))

    def balance(self, span: Span) -> Floats | None:
        """Weights, one a row, under which the rows add up to a vector in ``span``."""
        target = np.append(np.zeros(span.freedom), 1.0)
        return self._combine(target, span, subsidy=True, allowed=_RESIDUAL)

    def supports(self, x: Floats, span: Span) -> bool:
        """Whether the free part of ``x`` is a non-negative sum of rows, as at the least norm."""
        unit = magnitude(self._worth, x, self._level) or 1.0
        allowed = max(_RESIDUAL, self._slack / unit)
        return self._combine(x @ span.null / unit, span, subsidy=False, allowed=allowed) is not None

    def _combine(
        self, target: Floats, span: Span, *, subsidy: bool, allowed: float
    ) -> Floats | None:
        while True:
            usable = (
                span.excludes(self.rows.coalitions) | ~self.rows.coalitions.any(axis=1) & subsidy
            )
            columns = (self.rows.coalitions[usable] @ span.null).T
            if subsidy:
                columns = np.vstack([columns, self.rows.subsidized[usable]])
            weights = np.zeros(len(usable))
            if usable.any():
                weights[usable] = nnls(columns, target, maxiter=50 * max(columns.shape))[0]
            residual = columns @ weights[usable] - target
            if np.linalg.norm(residual) <= allowed:
                return np.where(weights > 1e-9 * weights.max(initial=0.0), weights, 0.0)
            direction = span.null @ residual[: span.freedom]
            direction /= np.abs(direction).sum() or 1.0
            nudged, floor = self._x + self._slack * direction, self._level - 2 * self._slack
            if not self._take(
                *self._worth.worst(nudged, 4 * len(nudged), np.nextafter(floor, -np.inf), span)
            ):
                return None

    def _take(self, coalitions: Bools, values: Floats) -> bool:
        """Keep the tight ones; whether any was new."""
        tight = values - coalitions @ self._x >= self._level - self._slack
        known = len(self.rows.values)
        self.rows.add(coalitions[tight], values[tight])
        return len(self.rows.values) > known


def _infeasible(
    worth: CharacteristicFunction,
    x: Floats,
    level: float,
    floors: CoalitionConstraints,
    slack: float,
) -> str | None:
    if not abs(x.sum() - worth.grand) <= slack:
        return f"the payoffs miss the grand coalition's value by {abs(x.sum() - worth.grand):.3g}"
    if (shortfall := floors.shortfalls(x, level).max(initial=0.0)) > slack:
        return f"a player's guaranteed payoff, or the subsidy's, is missed by {shortfall:.3g}"
    return None
