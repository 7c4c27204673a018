"""The choice of trial steps in the line search of SciPy's L-BFGS-B.

Moré and Thuente, *Line search algorithms with guaranteed sufficient decrease*.
A point is a tuple of the step, the value there and the slope there.
"""

from typing import TypeAlias

import numpy as np

from multiagentic.solvers.compiling import inner

Point: TypeAlias = tuple[float, float, float]


@inner
def auxiliary_point(point: Point, slope: float) -> Point:
    """The point on the auxiliary function: the loss less a line through the origin."""
    return point[0], point[1] - point[0] * slope, point[2] - slope


@inner
def _cubic_minimizer(start: Point, end: Point) -> tuple[float, bool]:
    """The minimizer of the cubic through both points; whether it lies beyond ``start``."""
    theta = 3 * (start[1] - end[1]) / (end[0] - start[0]) + start[2] + end[2]
    root = np.sqrt(max(0.0, theta * theta - start[2] * end[2]))
    root = root if end[0] > start[0] else -root
    share = (root - start[2] + theta) / (2 * root - start[2] + end[2])
    return start[0] + share * (end[0] - start[0]), share < 0 and root != 0


@inner
def next_trial(
    best: Point, other: Point, trial: Point, bracketed: bool, low: float, high: float
) -> tuple[Point, Point, float, bool]:
    """The new ends of the interval, the next step, and whether a minimum lies between the ends."""
    step, value, slope = trial
    displacement = step - best[0]
    if value > best[1]:
        cubic = _cubic_minimizer(best, trial)[0]
        quadratic = (
            best[0] + best[2] / ((best[1] - value) / displacement + best[2]) / 2 * displacement
        )
        is_nearer = abs(cubic - best[0]) < abs(quadratic - best[0])
        return best, trial, cubic if is_nearer else (cubic + quadratic) / 2, True
    secant = step - slope / (slope - best[2]) * displacement
    limit = high if displacement > 0 else low
    cubic, is_beyond = _cubic_minimizer(trial, best)
    if slope * best[2] < 0:
        return trial, best, cubic if abs(cubic - step) > abs(secant - step) else secant, True
    if abs(slope) >= abs(best[2]):
        return trial, other, _cubic_minimizer(trial, other)[0] if bracketed else limit, bracketed
    cubic = cubic if is_beyond else limit
    if not bracketed:
        further = cubic if abs(cubic - step) > abs(secant - step) else secant
        return trial, other, max(low, min(high, further)), False
    nearer = cubic if abs(cubic - step) < abs(secant - step) else secant
    safeguard = step + 0.66 * (other[0] - step)
    return (
        trial,
        other,
        min(safeguard, nearer) if displacement > 0 else max(safeguard, nearer),
        True,
    )
