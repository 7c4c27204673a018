"""Solve a program with too many rows to list, given a way to find the violated ones."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.clock import Clock
from multiagentic.solvers.dispatch import check_report, feasible_point, solve_checked
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.interface import Backend, Report, Status
from multiagentic.solvers.problems import LinearProgram
from multiagentic.solvers.registry import candidates
from multiagentic.solvers.scaling import run_backend
from multiagentic.solvers.solution import Solution, as_solution
from multiagentic.solvers.validation import read_constraints

Separation: TypeAlias = Callable[[Floats], tuple[ArrayLike, ArrayLike] | None]
_FAR = 1e7


def generate_rows(
    problem: LinearProgram,
    separate: Separation,
    *,
    solver: str | None = None,
    time_limit: float | None = None,
    tolerance: float = 1e-9,
) -> Solution:
    """Solve a program by row generation, also called the cutting-plane method.

    While the rows so far leave the program unbounded, ``separate`` gets a point far out on a
    ray; the status is ``unbounded`` if it accepts that point. A time limit gives no point, since
    one that meets only the rows so far may be infeasible, but does give a bound.

    Parameters
    ----------
    problem : LinearProgram
        The objective, the bounds and the rows to begin with.
    separate : callable
        The separation oracle. ``separate(x)`` returns ``(A, b)``, rows ``A @ x <= b`` that ``x``
        violates, or None. ``A`` is dense or sparse.
    solver : str, optional
        An engine or a family, as for ``solve``.
    time_limit : float, optional
        Seconds for all the rounds.
    tolerance : float, default 1e-9
        Rounds end when no row is violated by more than this, or than the solver violates the rows
        that it has.

    Returns
    -------
    Solution
        Its ``problem`` holds every row used.

    References
    ----------
    .. [1] Kelley, "The cutting-plane method for solving convex programs".

    Examples
    --------
    >>> def tangent(x):  # of the unit disc
    ...     return [x / np.linalg.norm(x)], [1.0]
    >>> program = LinearProgram([3, 4], bounds=(-2, 2), maximize=True)
    >>> round(generate_rows(program, tangent).objective, 6)
    5.0
    """
    if not isinstance(problem, LinearProgram):
        raise InputError("row generation takes a linear, mixed-integer or quadratic program")
    clock = Clock(time_limit)
    for backend in candidates(problem, solver):  # one that takes over keeps the rows so far
        problem, report = _generate(problem, separate, backend, clock, tolerance)
        if report.status != Status.FAILED:
            break
    return as_solution(problem, report, backend.name, clock)


def _generate(
    problem: LinearProgram, separate: Separation, backend: Backend, clock: Clock, tolerance: float
) -> tuple[LinearProgram, Report]:
    """The program with the rows found, and the checked report on it."""
    is_integer = bool(problem.integer.any())
    session = backend.session(problem._minimized()) if backend.session and not is_integer else None
    bound = None
    while clock.left() != 0:
        minimized = problem._minimized()
        if is_integer:  # the check may move the point, so it comes before the oracle
            report = solve_checked(minimized, backend, clock)
        else:
            if session:
                report = session.solve(clock.left())
            else:
                report = run_backend(backend, minimized, clock)
            if report.x is None:
                report = check_report(minimized, report, backend, clock)
        if report.status == Status.TIME_LIMIT:
            break
        if report.x is not None:
            x = np.array(report.x, dtype=np.float64)
            if report.status == Status.OPTIMAL:
                bound = minimized._objective(x)
        elif report.ray is not None:
            start = feasible_point(minimized, clock).x
            if start is None:
                break
            x = start + _FAR * (1 + np.abs(start).max()) * report.ray
        else:
            return problem, report
        rows, limits = separate(x.copy()) or (None, None)
        A, b = read_constraints(rows, limits, "ub", len(x))
        activity = problem.A @ x
        noise = np.maximum(activity - problem.row_upper, problem.row_lower - activity)
        if (A @ x - b).max(initial=0.0) <= max(tolerance, 2 * noise.max(initial=0.0)):
            if report.x is not None and not is_integer:
                report = check_report(minimized, report, backend, clock)
            return problem, report
        problem = problem.with_rows(A, b)
        if session:
            session.add_rows(A, b)
    return problem, Report(Status.TIME_LIMIT, bound=bound)
