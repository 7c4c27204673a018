"""Strictly convex quadratic programs by the dual active-set method.

Goldfarb and Idnani, *A numerically stable dual method for solving strictly convex quadratic
programs*. A change of variables makes the problem a projection. The point starts at the
unconstrained optimum and takes in the most violated row each time, dropping any active row whose
multiplier would turn negative. It needs no interior, so it suits a face of a polytope.
"""

import numpy as np
from scipy import linalg

from multiagentic.solvers import arrays
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.backends.inequalities import Inequalities
from multiagentic.solvers.clock import Clock
from multiagentic.solvers.interface import Report, Status
from multiagentic.solvers.problems import LinearProgram
from multiagentic.solvers.threads import one_thread


def objection(problem: LinearProgram) -> str | None:
    try:
        pivots = np.diag(np.linalg.cholesky(arrays.dense(problem.Q)))
    except np.linalg.LinAlgError:
        return "it needs a definite Q" if not problem.maximize else objection(problem._minimized())
    return "it needs a well-conditioned Q" if pivots.min() < 1e-5 * pivots.max() else None


def solve(problem: LinearProgram, time_limit: float | None) -> Report:
    form = Inequalities(problem)
    cholesky = np.linalg.cholesky(arrays.dense(problem.Q))
    rows = linalg.solve_triangular(cholesky, np.concatenate([form.E, form.G]).T, lower=True).T
    length = np.linalg.norm(rows, axis=1)
    length[length == 0] = 1.0
    start = -linalg.solve_triangular(cholesky, problem.c, lower=True)
    rhs = np.concatenate([form.f, form.h]) / length
    with one_thread():
        report = _project(start, rows / length[:, None], rhs, len(form.f), Clock(time_limit))
    if report.x is None or report.duals is None:
        return report
    duals = form.shadow_prices(*np.split(report.duals / length, [len(form.f)]))
    return Report(Status.OPTIMAL, linalg.solve_triangular(cholesky.T, report.x), duals)


def _project(x: Floats, rows: Floats, rhs: Floats, equalities: int, clock: Clock) -> Report:
    """The point nearest to ``x`` with ``rows @ x >= rhs``; the first rows are equalities."""
    m, n = rows.shape
    basis = np.eye(n, order="F")  # with R, the QR factors of the active rows as columns
    R = np.empty((n, 0))
    active: list[int] = []
    multipliers, allowance = np.zeros(m), np.zeros(m)
    size = np.linalg.norm(x)
    for _ in range(20 * (m + n)):
        size = max(size, np.linalg.norm(x))
        violation = rhs - rows @ x
        priority = np.r_[np.abs(violation[:equalities]), violation[equalities:]] - allowance
        priority[active] = 0.0
        if priority.max(initial=0.0) <= 1e-14 * size:
            return Report(Status.OPTIMAL, x, multipliers)
        if clock.left() == 0:
            return Report(Status.TIME_LIMIT)
        new = int(np.argmax(priority))
        sign = np.sign(violation[new])
        while True:
            k = len(active)
            parts = sign * (rows[new] @ basis)
            direction = basis[:, k:] @ parts[k:]
            curvature = parts[k:] @ parts[k:]
            dual_direction = linalg.solve_triangular(R[:k], parts[:k], check_finite=False)
            shortfall = sign * (rhs[new] - rows[new] @ x)
            if curvature < 1e-20 and shortfall <= 1e-11 * size and multipliers[new] == 0:
                allowance[new] = 2 * shortfall  # active rows imply it, but for rounding
                break
            full_step = shortfall / curvature if curvature >= 1e-20 else np.inf
            blocking = np.flatnonzero((dual_direction > 1e-11) & (np.array(active) >= equalities))
            ratios = multipliers[active][blocking] / dual_direction[blocking]
            step = min(full_step, ratios.min(initial=np.inf))
            if step == np.inf:
                return Report(Status.INFEASIBLE)
            if full_step < np.inf:
                x = x + step * direction
            multipliers[active] -= step * dual_direction
            multipliers[new] += sign * step
            if step == full_step:
                basis, R = linalg.qr_insert(
                    basis,
                    R,
                    rows[new].copy(),
                    k,
                    "col",
                    overwrite_qru=True,
                    check_finite=False,
                )
                active.append(new)
                break
            leaving = int(blocking[np.argmin(ratios)])
            basis, R = linalg.qr_delete(
                basis, R, leaving, 1, "col", overwrite_qr=True, check_finite=False
            )
            multipliers[active.pop(leaving)] = 0.0
    return Report(Status.FAILED, message="The active-set method did not settle.")
