"""Checks of a point and its duals that use arithmetic alone, never a solver's word."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.problems import LinearProgram, Problem, SemidefiniteProgram, linear_part
from multiagentic.solvers.results import Json, Result

TOLERANCE = 1e-6
# Integers are exact, so their terms excuse only the rounding of a sum: TOLERANCE times this.
_INTEGER_TERMS = 1e-8


@dataclass(frozen=True, repr=False)
class Certificate(Result):
    """The outcome of a check; true if it passed.

    Attributes
    ----------
    ok : bool
        Whether it passed.
    checked : str
        What was examined: ``optimality``, only ``feasibility``, a proof of ``infeasibility``, a
        ``formula`` or ``bounds`` worked out again, or ``nothing``.
    detail : str
        The evidence, or the reason for failure.

    Examples
    --------
    >>> Certificate(True, "feasibility", "largest violation 0")
    Check of feasibility passed: largest violation 0.
    """

    ok: bool
    checked: str
    detail: str

    def __bool__(self) -> bool:
        return bool(self.ok)

    def describe(self) -> str:
        """Say what was checked, and how that went.

        Returns
        -------
        str
            One sentence.
        """
        return f"Check of {self.checked} {'passed' if self.ok else 'FAILED'}: {self.detail}."

    def _details(self) -> Json:
        return {"ok": bool(self), "checked": self.checked, "detail": self.detail}


class DualityErrors(NamedTuple):
    """How far duals are from feasible, the duality gap, and the unit to measure that gap in."""

    residual: float
    gap: float
    unit: float

    @property
    def worst(self) -> float:
        return float(np.maximum(self.residual, abs(self.gap) / self.unit))


def cost_scale(lp: LinearProgram) -> float:
    """The usual size of the objective's coefficients, where that is under 1.

    Faults are measured against this and ``row_scales``, so that small units cannot hide one.
    """
    costs = np.sort(np.abs(lp.c[lp.c != 0]))
    median = (costs[(len(costs) - 1) // 2] + costs[len(costs) // 2]) / 2 if len(costs) else 0.0
    usual = median if lp.Q is None else max(median, abs(lp.Q).max())
    return min(1.0, float(usual) or 1.0)


def row_scales(lp: LinearProgram) -> Floats:
    """The largest coefficient of each row, where that is under 1."""
    norms = lp._coefficients.row_norms
    return np.where(norms > 0, np.minimum(norms, 1.0), 1.0)


def quantity_coefficients(lp: LinearProgram) -> Floats:
    """Each row's coefficient on what it measures, as opposed to the binaries that switch it.

    That is its largest on a continuous variable, else its least on a general integer, else inf.
    """
    found = np.full(lp.A.shape[0], np.inf)
    is_general = lp.integer & (lp.upper - lp.lower > 1)
    if lp.integer.all() and not is_general.any():
        return found
    entries = sparse.coo_array(lp.A)
    rows, columns = entries.coords
    sizes = np.abs(entries.data)
    on_general = is_general[columns] & (sizes > 0)
    np.minimum.at(found, rows[on_general], sizes[on_general])
    continuous = np.zeros_like(found)
    np.maximum.at(continuous, rows, np.where(lp.integer[columns], 0.0, sizes))
    return np.where(continuous > 0, continuous, found)


def row_violations(lp: LinearProgram, x: Floats) -> Floats:
    """Each row's violation, relative to its scale plus the size of its terms.

    Integers are rounded first, and a big M on one of them does not widen the tolerance.
    """
    scales, sizes = row_scales(lp), np.abs(x)
    if lp.integer.any():
        x = np.where(lp.integer, np.round(x), x)
        scales = np.minimum(scales, quantity_coefficients(lp))
        sizes = np.where(lp.integer, _INTEGER_TERMS * sizes, sizes)
    activity = lp.A @ x
    violations = np.maximum(lp.row_lower - activity, activity - lp.row_upper)
    return np.asarray(violations / (scales + lp._coefficients.absolute @ sizes))


def infeasibility(problem: Problem, x: Floats) -> float:
    """The largest relative violation of a row, a bound, integrality or the cone."""
    if not np.isfinite(x).all():
        return np.inf
    lp, size = linear_part(problem), np.abs(x)
    bounds = np.maximum(lp.lower - x, x - lp.upper) / (1 + size)
    fractions = np.abs(x - np.round(x))[lp.integer]
    worst = float(np.concatenate([row_violations(lp, x), bounds, fractions]).max(initial=0.0))
    if isinstance(problem, SemidefiniteProgram):
        X = x.reshape(problem.order, -1)
        worst = max(worst, _indefiniteness(X, size.max()), np.abs(X - X.T).max() / (1 + size.max()))
    return worst


def duality_errors(problem: Problem, x: Floats, duals: Floats) -> DualityErrors:
    """Measure how well ``duals`` prove that ``x`` is optimal.

    Noise in the price of a row that is far from binding would swell the gap. Any prices give a
    bound, so if need be such prices are set to 0, and the reduced costs must then bear that.
    """
    y = -duals if linear_part(problem).maximize else duals
    lp = linear_part(problem)._minimized()
    gradient = lp.c if lp.Q is None else lp.c + lp.Q @ x
    scale = cost_scale(lp)
    unit = scale + abs(lp._objective(x) - lp.offset)
    row_gaps = _complementarity(y, lp.A @ x, lp.row_lower, lp.row_upper)
    is_binding = row_gaps / unit <= np.abs(y) / (scale + np.abs(lp.c).max())
    found = []
    for kept in (np.isfinite(row_gaps), is_binding):
        prices = y * kept
        reduced = gradient - lp.A.T @ prices
        size = scale + np.abs(lp.c) + np.abs(gradient)
        size += lp._coefficients.absolute.T @ np.abs(prices)
        if isinstance(problem, SemidefiniteProgram):
            residual = _indefiniteness(reduced.reshape(problem.order, -1), size.max())
            gap = reduced @ x
        else:  # a reduced cost counts as a residual or in the gap, whichever is the less
            bound_gaps = _complementarity(reduced, x, lp.lower, lp.upper)
            residuals = np.abs(reduced) / size
            in_gap = bound_gaps / unit <= residuals
            residual = residuals[~in_gap].max(initial=0.0)
            gap = bound_gaps[in_gap].sum()
        found.append(DualityErrors(float(residual), float(gap + row_gaps[kept].sum()), unit))
        if found[-1].worst <= 1e-3 * TOLERANCE:
            break
    return min(found, key=lambda errors: errors.worst)


def certify(problem: Problem, x: Floats, duals: Floats | None, tolerance: float) -> Certificate:
    """Check feasibility and, given duals, dual feasibility and the duality gap."""
    violation = infeasibility(problem, x)
    evidence = f"largest violation {violation:.1e}"
    if duals is None or not violation <= tolerance:
        return Certificate(violation <= tolerance, "feasibility", evidence)
    residual, gap, unit = duality_errors(problem, x, duals)
    gap = abs(gap) / unit
    evidence += f", dual residual {residual:.1e}, duality gap {gap:.1e}"
    return Certificate(residual <= tolerance and gap <= tolerance, "optimality", evidence)


def is_descent_ray(lp: LinearProgram, ray: Floats) -> bool:
    """Whether a minimized objective falls along ``ray`` by more than rounding explains."""
    return bool(lp.c @ ray < -1e-9 * (np.abs(lp.c) @ np.abs(ray)) and np.abs(ray).max() > 1e-6)


def _complementarity(price: Floats, at: Floats, lower: Floats, upper: Floats) -> Floats:
    """Each price's share of the duality gap; infinite if its side has no limit."""
    return np.abs(price) * np.where(price > 0, at - lower, np.where(price < 0, upper - at, 0.0))


def _indefiniteness(square: Floats, size: float) -> float:
    return float(max(0.0, -np.linalg.eigvalsh(square)[0]) / (1 + size))
