"""The time that a computation has spent, and what is left of its limit."""

import numbers
import time

from multiagentic.solvers.errors import InputError

_AS_GOOD_AS_NO_LIMIT = 1e9  # seconds; some engines overflow beyond this


class Clock:
    """Seconds spent, and seconds left of an optional limit."""

    def __init__(self, limit: float | None) -> None:
        if limit is not None and not (isinstance(limit, numbers.Real) and float(limit) >= 0):
            raise InputError(f"the time limit must be a number of seconds, not {limit!r}")
        self._start = time.perf_counter()
        self._limit = limit

    def spent(self) -> float:
        return time.perf_counter() - self._start

    def left(self) -> float | None:
        if self._limit is None or self._limit > _AS_GOOD_AS_NO_LIMIT:
            return None
        return max(0.0, self._limit - self.spent())
