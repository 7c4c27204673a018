"""Memoization of a utility: every call goes through here, so that none is made twice."""

import contextlib
import copy
import functools
import math
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from multiagentic import parallel
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.valuation.progress import progress_bar
from multiagentic.valuation.store import UtilityStore, coalition_keys
from multiagentic.valuation.store_keys import open_store
from multiagentic.valuation.utilities import ModelUtility, Scores, Utility

_CHUNK_SECONDS = 0.25
_MIN_PARALLEL_SECONDS = 0.05  # a shorter batch is done here
_MIN_CALLS_TO_COMPILE = 200
_MAX_CELLS = 4 * 10**6  # in a chunk's matrix of coalitions


class OutOfTime(Exception):
    """The oracle's deadline passed with coalitions still to score."""


class UtilityCache:
    """The scores known so far, and the means to get more."""

    def __init__(
        self,
        utility: Utility,
        *,
        store: str | os.PathLike[str] | None,
        jobs: int | None,
        cluster: Any,
        progress: bool,
    ) -> None:
        self.utility = utility
        self.jobs = parallel.worker_count(jobs)
        self.cluster = cluster
        self.progress = progress
        self.n = len(utility.players)
        full_score = utility.prepare() if isinstance(utility, ModelUtility) else None
        self.store: UtilityStore | None = None
        self.scores: dict[bytes, float] = {}
        if store is not None:
            self.store, self.scores = open_store(store, utility)
        self.stored = set(self.scores)
        self.errors: dict[bytes, str] = {}  # never stored, so that a new run tries them again
        self.seconds_per_call = np.inf
        grand_coalition = np.ones((1, self.n), dtype=bool)
        (key,) = coalition_keys(grand_coalition)
        if full_score is not None:
            self.scores.setdefault(key, full_score)
        elif key not in self.scores:
            scores, errors, _ = parallel.perform(utility, (0, grand_coalition))[1]
            if errors:
                raise InputError(f"the utility fails on all the players together: {errors[0]}")
            self.scores[key] = float(scores[0])
        self.grand = self.scores[key] - utility.empty
        if self.store:
            self.store.add([(key, self.scores[key])])
            self.store.save()

    def with_empty_score(self, empty: float) -> "UtilityCache":
        """The same scores, measured from another origin, for use in this process."""
        other = copy.copy(self)
        other.utility = copy.copy(self.utility)
        other.utility.empty = empty
        other.grand = self.grand + self.utility.empty - empty
        other.jobs, other.cluster, other.progress = 1, None, False
        return other

    @contextlib.contextmanager
    def oracle(self, expected: int, title: str) -> Iterator["UtilityOracle"]:
        """Start workers, and a progress bar for about ``expected`` calls."""
        with contextlib.ExitStack() as stack:
            if self.store:
                stack.callback(self.store.save)
            advance = stack.enter_context(progress_bar(expected, title, is_wanted=self.progress))
            work = functools.partial(_timed_scores, self.utility)
            if isinstance(self.utility, ModelUtility) and expected >= _MIN_CALLS_TO_COMPILE:
                parallel.perform(self.utility.try_compiling, (0, self.grand + self.utility.empty))
            run, worker_count = stack.enter_context(parallel.workers(work, self.jobs, self.cluster))
            yield UtilityOracle(self, run, worker_count, advance)


class UtilityOracle:
    """The characteristic function as one method calls it.

    ``asked`` has the distinct coalitions, stored or not. Of the ``evaluated`` ones, which were new,
    ``batched`` were scored many at a time. No chunk of them begins after the ``deadline``.
    """

    def __init__(
        self,
        cache: UtilityCache,
        run: parallel.Run,
        worker_count: int,
        advance: Callable[[int, int], None],
    ) -> None:
        self.cache = cache
        self.n = cache.n
        self.grand = cache.grand
        self._run = run
        self._worker_count = worker_count
        self._advance = advance
        extremes = np.repeat([[False], [True]], self.n, axis=1)
        self._empty_key, self._grand_key = coalition_keys(extremes)
        self.asked = {self._grand_key}
        self.evaluated = 0
        self.batched = 0
        self.deadline = math.inf

    def start_again(self) -> None:
        """Begin a new count of the coalitions asked for."""
        self.asked = {self._grand_key}

    def __call__(self, coalitions: Bools) -> Floats:
        """Scores less that of the empty coalition. One that fails is worth as much as that."""
        cache = self.cache
        keys = coalition_keys(coalitions)
        unasked = {key: position for position, key in enumerate(keys) if key not in self.asked}
        unasked.pop(self._empty_key, None)
        self.asked.update(unasked)
        positions = [
            position
            for key, position in unasked.items()
            if key not in cache.scores and key not in cache.errors
        ]
        self._advance(0, len(unasked) - len(positions))
        expected = self.evaluated + len(positions)
        for chunk, ((scores, errors, batched), seconds) in self._evaluate(coalitions, positions):
            self.evaluated += len(chunk)
            self.batched += batched
            cache.seconds_per_call = max(seconds / len(chunk), 1e-7)
            cache.errors.update((keys[chunk[i]], reason) for i, reason in errors.items())
            found = [(keys[chunk[i]], x) for i, x in enumerate(scores.tolist()) if i not in errors]
            cache.scores.update(found)
            if cache.store:
                cache.store.add(found)
            self._advance(len(chunk), 0)
        if self.evaluated < expected:
            raise OutOfTime
        empty = cache.utility.empty
        return np.array([cache.scores.get(key, empty) - empty for key in keys])

    @property
    def failures(self) -> list[str]:
        """The reasons, in an order that does not depend on the workers."""
        return sorted(self.cache.errors[key] for key in self.asked & self.cache.errors.keys())

    def _evaluate(self, coalitions: Bools, positions: list[int]) -> Iterator[tuple[Any, Any]]:
        cache = self.cache
        if not positions or time.monotonic() > self.deadline:
            return iter(())
        if len(positions) * cache.seconds_per_call < _MIN_PARALLEL_SECONDS:
            work = functools.partial(_timed_scores, cache.utility)
            return iter([parallel.perform(work, (positions, coalitions[positions]))])
        return self._run((chunk, coalitions[chunk]) for chunk in self._chunks(positions))

    def _chunks(self, positions: list[int]) -> Iterator[list[int]]:
        """Each takes about ``_CHUNK_SECONDS``, the last ones less, so that all end together."""
        start = 0
        size = 1
        while start < len(positions) and time.monotonic() <= self.deadline:
            size_limit = min(
                _CHUNK_SECONDS / self.cache.seconds_per_call, 8 * size, _MAX_CELLS / self.n
            )
            even_share = (len(positions) - start) / (2 * self._worker_count - 1)
            size = max(
                1,
                int(
                    min(
                        size_limit,
                        max(even_share, _MIN_PARALLEL_SECONDS / 5 / self.cache.seconds_per_call),
                    )
                ),
            )
            yield positions[start : start + size]
            start += size


def _timed_scores(utility: Utility, coalitions: Bools) -> tuple[Scores, float]:
    start = time.perf_counter()
    return utility(coalitions), time.perf_counter() - start
