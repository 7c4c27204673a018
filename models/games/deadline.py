"""The time limit of a whole solve, as the searches deep inside it see it."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from multiagentic.solvers import Solution, SolverError, Status
from multiagentic.solvers.clock import Clock

_CLOCK: ContextVar[Clock | None] = ContextVar("clock", default=None)


class OutOfTimeError(SolverError):
    """Whoever set the deadline catches this, and reports what is known so far."""


@contextlib.contextmanager
def deadline(seconds: float | None) -> Iterator[None]:
    token = _CLOCK.set(Clock(seconds))
    try:
        yield
    finally:
        _CLOCK.reset(token)


def time_left() -> float | None:
    clock = _CLOCK.get()
    return None if clock is None else clock.left()


def require_time() -> None:
    if time_left() == 0:
        raise OutOfTimeError("time ran out")


def require_optimal(solution: Solution) -> Solution:
    """A point that is merely feasible proves nothing about the largest excess."""
    if solution.status == Status.OPTIMAL:
        return solution
    if time_left() is not None and solution.status in (Status.FEASIBLE, Status.TIME_LIMIT):
        raise OutOfTimeError("time ran out")
    raise SolverError(f"{solution.solver} ended with status {solution.status}. {solution.message}")
