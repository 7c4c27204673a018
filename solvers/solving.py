"""Run a backend, and check its report so that a status means the same for all of them."""

import numbers
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from multiagentic.solvers import arrays
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.certificates import (
    TOLERANCE,
    duality,
    infeasibility,
    is_descent_ray,
    scales,
)
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.problems import LinearProgram, Problem, linear_part
from multiagentic.solvers.registry import Backend, candidates
from multiagentic.solvers.solution import Report, Solution, Status


class Clock:
    """Seconds spent, and seconds left of an optional limit."""

    def __init__(self, limit: float | None) -> None:
        if limit is not None and not (isinstance(limit, numbers.Real) and float(limit) >= 0):
            raise InputError(f"the time limit must be a number of seconds, not {limit!r}")
        self._start, self._limit = time.perf_counter(), limit

    def spent(self) -> float:
        return time.perf_counter() - self._start

    def left(self) -> float | None:
        if self._limit is None or self._limit > 1e9:
            return None
        return max(0.0, self._limit - self.spent())


def solve(problem: Any, *, solver: str | None = None, time_limit: float | None = None) -> Solution:
    """Solve a program of this package, or a ``cvxpy.Problem``.

    ``solver`` names an engine (``ortools:glop``) or a family (``ortools``); the default chooses
    by the problem. Where that leaves several engines, one that fails hands over to the next.

    Examples
    --------
    >>> plan = LinearProgram([3, 5], A_ub=[[1, 2]], b_ub=[4], maximize=True, rows=["wood"])
    >>> solution = solve(plan)
    >>> solution.status, solution.objective, float(solution.duals["wood"]), solution.verify()
    ('optimal', 12.0, 3.0, True)
    """
    clock = Clock(time_limit)
    if not isinstance(problem, Problem):
        if "cvxpy" in sys.modules and isinstance(problem, sys.modules["cvxpy"].Problem):
            from multiagentic.solvers.cvxpy_models import solve_model

            return solve_model(problem, solver, clock)
        raise InputError(f"cannot solve a {type(problem).__name__}; for a file use read_problem()")
    minimized = problem._minimized()
    return first_success(
        lambda backend: settle(problem, ask(backend, minimized, clock), backend, clock),
        candidates(problem, solver),
    )


def first_success(attempt: Callable[[Backend], Solution], backends: list[Backend]) -> Solution:
    for backend in backends:
        solution = attempt(backend)
        if solution.status != Status.FAILED:
            break
    return solution


def ask(backend: Backend, minimized: Problem, clock: Clock) -> Report:
    lp = linear_part(minimized)
    if (lp.lower > lp.upper).any() or (lp.row_lower > lp.row_upper).any():
        return Report(Status.INFEASIBLE, message="A lower limit exceeds its upper limit.")
    cost, rows = scales(lp)
    if lp is not minimized or min(cost, rows.min(initial=1.0)) > 1e-3:
        return backend.solve(minimized, clock.left())
    # Solvers' tolerances are absolute, so small coefficients are scaled up for them.
    A = sparse.diags_array(1 / rows) @ lp.A
    scaled = lp._with(
        c=lp.c / cost,
        Q=None if lp.Q is None else lp.Q / cost,
        offset=0.0,
        A=A,
        row_lower=lp.row_lower / rows,
        row_upper=lp.row_upper / rows,
    )
    report = backend.solve(scaled, clock.left())
    return replace(
        report,
        duals=None if report.duals is None else report.duals * cost / rows,
        bound=None if report.bound is None else report.bound * cost + lp.offset,
    )


def settle(problem: Problem, report: Report, backend: Backend, clock: Clock) -> Solution:
    """Turn a report on the minimized problem into a solution of the problem as posed."""
    minimized = problem._minimized()
    if report.status in (Status.INFEASIBLE, Status.UNBOUNDED):
        report = _without_optimum(minimized, report, clock)
    elif report.x is not None:
        report = _with_point(minimized, report, clock)
    elif report.status in (Status.OPTIMAL, Status.FEASIBLE):
        report = Report(Status.FAILED, message="The solver returned no point.")
    sign = -1.0 if linear_part(problem).maximize else 1.0
    bound = sign * (-np.inf if report.bound is None else float(report.bound))
    duals = None if report.duals is None else sign * report.duals + 0.0
    status = Status(report.status)
    return Solution(
        problem, status, backend.name, clock.spent(), bound, report.message, report.x, duals
    )


def descent_ray(lp: LinearProgram, clock: Clock) -> Floats | None:
    """A direction in which a minimized program's objective falls for ever, if there is one."""
    if not lp.c.any() or np.isfinite([lp.lower, lp.upper]).all():
        return None
    A, lower, upper = lp.A, lp.row_lower, lp.row_upper
    if lp.Q is not None:
        A, zeros = arrays.stack(A, lp.Q), np.zeros(len(lp.c))
        lower, upper = np.r_[lower, zeros], np.r_[upper, zeros]
    cone = lp._with(
        c=lp.c / np.abs(lp.c).max(),
        offset=0.0,
        Q=None,
        A=A,
        row_lower=np.where(np.isfinite(lower), 0.0, lower),
        row_upper=np.where(np.isfinite(upper), 0.0, upper),
        lower=np.where(np.isfinite(lp.lower), 0.0, -1.0),
        upper=np.where(np.isfinite(lp.upper), 0.0, 1.0),
        integer=np.zeros_like(lp.integer),
    )
    ray = solve(cone, time_limit=clock.left())._point
    return ray if ray is not None and is_descent_ray(lp, ray) else None


def any_point(lp: LinearProgram, clock: Clock) -> Solution:
    return solve(lp._with(c=np.zeros_like(lp.c), Q=None), time_limit=clock.left())


def _without_optimum(problem: Problem, report: Report, clock: Clock) -> Report:
    """Tell infeasible from unbounded, which several solvers confuse.

    Unbounded needs both a ray and a feasible point, whatever the solver said.
    """
    if isinstance(problem, LinearProgram):
        if descent_ray(problem, clock) is not None:
            found = any_point(problem, clock)
            return Report(found.status if found._point is None else Status.UNBOUNDED)
        if clock.left() == 0:
            return Report(Status.TIME_LIMIT)
        if report.status == Status.UNBOUNDED:
            return Report(Status.FAILED, message="The solver said unbounded, but there is no ray.")
    elif report.status == Status.UNBOUNDED:
        found = solve(problem._without_objective(), time_limit=clock.left())
        return Report(found.status if found._point is None else Status.UNBOUNDED)
    return Report(report.status, message=report.message)


def _with_integers_fixed(lp: LinearProgram, x: Floats, clock: Clock) -> Floats:
    """Branch and cut may lean on its tolerance; the linear program of the rest does not."""
    lower, upper = (np.where(lp.integer, x, limit) for limit in (lp.lower, lp.upper))
    rest = lp._with(lower=lower, upper=upper, integer=np.zeros_like(lp.integer))
    found = solve(rest, time_limit=clock.left())._point
    return x if found is None else np.where(lp.integer, x, found)


def _with_point(problem: Problem, report: Report, clock: Clock) -> Report:
    """Drop a point that is not feasible, and call it optimal only if its duals prove that."""
    lp = linear_part(problem)
    x = np.array(report.x, dtype=np.float64).ravel()
    if lp.integer.any():
        rounded = np.where(lp.integer, np.round(x), x)
        if not lp.integer.all() and 1e-12 < infeasibility(lp, rounded) < np.inf:
            rounded = _with_integers_fixed(lp, rounded, clock)
        x = rounded if infeasibility(problem, rounded) <= TOLERANCE else x
    x += 0.0  # no negative zeros
    if not infeasibility(problem, x) <= TOLERANCE:
        if report.status == Status.TIME_LIMIT:
            return Report(Status.TIME_LIMIT, bound=report.bound)
        return Report(Status.FAILED, message="The solver's point is not feasible.")
    if report.status != Status.OPTIMAL:
        reason = "Time ran out." if report.status == Status.TIME_LIMIT else report.message
        return Report(Status.FEASIBLE, x, bound=report.bound, message=reason)
    objective = lp._objective(x)
    if report.duals is None or lp.integer.any():
        bound = objective if report.bound is None else min(report.bound, objective)
        return replace(report, x=x, duals=None, bound=bound)
    duals = np.array(report.duals, dtype=np.float64)
    residual, gap, unit = duality(problem, x, duals)
    if not (residual <= TOLERANCE and abs(gap) <= TOLERANCE * unit):
        return Report(Status.FEASIBLE, x, message="The solver's duals do not prove optimality.")
    return Report(Status.OPTIMAL, x, duals, objective - max(gap, 0.0))
