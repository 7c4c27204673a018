"""Judge a report on a minimized program without integers, and find a ray."""

from dataclasses import replace

import numpy as np

from multiagentic.solvers import arrays
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.certificates import (
    TOLERANCE,
    duality_errors,
    infeasibility,
    is_descent_ray,
)
from multiagentic.solvers.clock import Clock
from multiagentic.solvers.interface import Report, Status
from multiagentic.solvers.problems import LinearProgram, Problem, linear_part
from multiagentic.solvers.registry import candidates
from multiagentic.solvers.scaling import run_backend


def check_point(problem: Problem, report: Report) -> Report:
    """Drop a point that is not feasible, and call it optimal only if its duals prove that."""
    x = np.array(report.x, dtype=np.float64).ravel() + 0.0  # no negative zeros
    if not infeasibility(problem, x) <= TOLERANCE:
        if report.status == Status.TIME_LIMIT:
            return Report(Status.TIME_LIMIT, bound=report.bound)
        return Report(Status.FAILED, message="The solver's point is not feasible.")
    if report.status != Status.OPTIMAL:
        reason = "Time ran out." if report.status == Status.TIME_LIMIT else report.message
        return Report(Status.FEASIBLE, x, bound=report.bound, message=reason)
    objective = linear_part(problem)._objective(x)
    if report.duals is None:
        bound = objective if report.bound is None else min(report.bound, objective)
        message = report.message or "The backend gave no duals, so optimality is its word."
        return replace(report, x=x, bound=bound, message=message)
    duals = np.array(report.duals, dtype=np.float64)
    errors = duality_errors(problem, x, duals)
    if not errors.worst <= TOLERANCE:
        return Report(Status.FEASIBLE, x, message="The solver's duals do not prove optimality.")
    bound = objective - max(errors.gap, 0.0)
    return Report(Status.OPTIMAL, x, duals, bound, warm_start=report.warm_start)


def checked_point(lp: LinearProgram, clock: Clock) -> Floats | None:
    """The default backend's solution of an auxiliary program, if it has a feasible one."""
    for backend in candidates(lp, None):
        report = run_backend(backend, lp, clock)
        if report.x is not None:
            report = check_point(lp, report)
        if report.status != Status.FAILED:
            return report.x
    return None


def descent_ray(lp: LinearProgram, clock: Clock) -> Floats | None:
    """A direction in which the objective falls for ever, if there is one."""
    if not lp.c.any() or np.isfinite([lp.lower, lp.upper]).all():
        return None
    A, lower, upper = lp.A, lp.row_lower, lp.row_upper
    if lp.Q is not None:
        A = arrays.stack(A, lp.Q)
        zeros = np.zeros(len(lp.c))
        lower, upper = np.r_[lower, zeros], np.r_[upper, zeros]
    recession_cone = lp._relaxed()._with(
        c=lp.c / np.abs(lp.c).max(),
        offset=0.0,
        Q=None,
        A=A,
        row_lower=np.where(np.isfinite(lower), 0.0, lower),
        row_upper=np.where(np.isfinite(upper), 0.0, upper),
        lower=np.where(np.isfinite(lp.lower), 0.0, -1.0),
        upper=np.where(np.isfinite(lp.upper), 0.0, 1.0),
    )
    ray = checked_point(recession_cone, clock)
    return ray if ray is not None and is_descent_ray(lp, ray) else None
