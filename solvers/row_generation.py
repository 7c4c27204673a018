"""Solve a program with too many rows to list, given a way to find the violated ones."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from multiagentic.solvers.arrays import Floats, Matrix
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.problems import LinearProgram, constraints
from multiagentic.solvers.registry import Backend, candidates
from multiagentic.solvers.solution import Report, Solution, Status
from multiagentic.solvers.solving import Clock, any_point, ask, descent_ray, first_success, settle

Separation: TypeAlias = Callable[[Floats], tuple[Matrix, ArrayLike] | None]
_FAR = 1e7


def generate_rows(
    problem: LinearProgram,
    separate: Separation,
    *,
    solver: str | None = None,
    time_limit: float | None = None,
    tolerance: float = 1e-9,
) -> Solution:
    """Solve ``problem`` with the further rows that ``separate`` knows of.

    ``separate(x)`` returns ``(A, b)``, rows ``A @ x <= b`` that ``x`` violates, or ``None``. They
    are appended until none is violated by more than ``tolerance`` (or than the solver violates
    the rows that it has). The solution's ``problem`` holds every row used.

    While the rows so far leave the program unbounded, ``separate`` gets a point far out on a
    ray; the status is ``unbounded`` if it accepts that point. A time limit gives no point, since
    one that meets only the rows so far may be infeasible, but does give a bound.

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

    def attempt(backend: Backend) -> Solution:
        nonlocal problem  # a backend that takes over keeps the rows found so far
        solution = _generate(problem, separate, backend, clock, tolerance)
        assert isinstance(solution.problem, LinearProgram)
        problem = solution.problem
        return solution

    return first_success(attempt, candidates(problem, solver))


def _generate(
    problem: LinearProgram, separate: Separation, backend: Backend, clock: Clock, tolerance: float
) -> Solution:
    session = backend.session(problem._minimized()) if backend.session else None
    bound = None
    while clock.left() != 0:
        minimized = problem._minimized()
        report = session.solve(clock.left()) if session else ask(backend, minimized, clock)
        if report.status == Status.TIME_LIMIT:
            break
        if report.x is not None:
            x = np.array(report.x, dtype=np.float64)
            if report.status == Status.OPTIMAL:
                bound = minimized._objective(x)
        else:
            ended = settle(problem, report, backend, clock)
            if ended.status != Status.UNBOUNDED:
                return ended
            start, ray = any_point(minimized, clock)._point, descent_ray(minimized, clock)
            if start is None or ray is None:
                break
            x = start + _FAR * (1 + np.abs(start).max()) * ray
        rows, limits = separate(x.copy()) or (None, None)
        A, b = constraints(rows, limits, "ub", len(x))
        activity = problem.A @ x
        noise = np.maximum(activity - problem.row_upper, problem.row_lower - activity)
        if (A @ x - b).max(initial=0.0) <= max(tolerance, 2 * noise.max(initial=0.0)):
            return ended if report.x is None else settle(problem, report, backend, clock)
        problem = problem.with_rows(A, b)
        if session:
            session.add_rows(A, b)
    return settle(problem, Report(Status.TIME_LIMIT, bound=bound), backend, clock)
