"""Every utility call goes through here, so that none is made twice."""

import contextlib
import functools
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from multiagentic import parallel
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.valuation.store import Store, coalition_keys
from multiagentic.valuation.utilities import ModelUtility, Utility

_CHUNK_SECONDS = 0.25
_WORTH_SENDING = 0.05  # seconds; a shorter batch is done here
_WORTH_COMPILING = 200  # calls
_MOST_CELLS = 4 * 10**6  # in a chunk's matrix of coalitions


class Ledger:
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
        self.utility, self.jobs, self.cluster = utility, parallel.worker_count(jobs), cluster
        self.progress, self.n = progress, len(utility.players)
        full = utility.prepare() if isinstance(utility, ModelUtility) else None
        self.store = None if store is None else Store(store, utility.key())
        self.scores = self.store.load() if self.store else {}
        self.stored = set(self.scores)
        self.faults: dict[bytes, str] = {}  # never stored, so that a new run tries them again
        self.pace = np.inf  # seconds a call
        everyone = np.ones((1, self.n), dtype=bool)
        (key,) = coalition_keys(everyone)
        if full is not None:
            self.scores.setdefault(key, full)
        elif key not in self.scores:
            scores, faults = parallel.perform(utility, (0, everyone))[1]
            if faults:
                raise InputError(f"the utility fails on all the players together: {faults[0]}")
            self.scores[key] = float(scores[0])
        self.grand = self.scores[key] - utility.empty
        if self.store:
            self.store.add([(key, self.scores[key])])
            self.store.save()

    @contextlib.contextmanager
    def calls(self, expected: int, title: str) -> Iterator["Calls"]:
        with contextlib.ExitStack() as stack:
            if self.store:
                stack.callback(self.store.save)
            shown = self.progress and sys.stderr is not None and sys.stderr.isatty()
            advance = stack.enter_context(_bar(expected, title)) if shown else lambda *_: None
            work = functools.partial(_timed, self.utility)
            if isinstance(self.utility, ModelUtility) and expected >= _WORTH_COMPILING:
                parallel.perform(self.utility.speed_up, (0, self.grand + self.utility.empty))
            run, width = stack.enter_context(parallel.workers(work, self.jobs, self.cluster))
            yield Calls(self, run, width, advance)


class Calls:
    """One method's calls. ``asked`` has the distinct coalitions, stored or not."""

    def __init__(
        self, ledger: Ledger, run: parallel.Run, width: int, advance: Callable[[int, int], None]
    ) -> None:
        self.ledger, self.n, self.grand = ledger, ledger.n, ledger.grand
        self._run, self._width, self._advance = run, width, advance
        self._nobody, everyone = coalition_keys(np.repeat([[False], [True]], self.n, axis=1))
        self.asked = {everyone}

    def __call__(self, coalitions: Bools) -> Floats:
        """Scores less that of the empty coalition. One that fails is worth as much as that."""
        ledger, keys = self.ledger, coalition_keys(coalitions)
        fresh = {key: place for place, key in enumerate(keys) if key not in self.asked}
        fresh.pop(self._nobody, None)
        self.asked.update(fresh)
        places = [
            p for key, p in fresh.items() if key not in ledger.scores and key not in ledger.faults
        ]
        self._advance(0, len(fresh) - len(places))
        for chunk, (scores, faults, seconds) in self._finished(coalitions, places):
            ledger.pace = max(seconds / len(chunk), 1e-7)
            ledger.faults.update((keys[chunk[i]], reason) for i, reason in faults.items())
            found = [(keys[chunk[i]], x) for i, x in enumerate(scores.tolist()) if i not in faults]
            ledger.scores.update(found)
            if ledger.store:
                ledger.store.add(found)
            self._advance(len(chunk), 0)
        empty = ledger.utility.empty
        return np.array([ledger.scores.get(key, empty) - empty for key in keys])

    @property
    def failures(self) -> list[str]:
        """The reasons, in an order that does not depend on the workers."""
        return sorted(self.ledger.faults[key] for key in self.asked & self.ledger.faults.keys())

    def _finished(self, coalitions: Bools, places: list[int]) -> Iterator[tuple[Any, Any]]:
        ledger = self.ledger
        if not places:
            return iter(())
        if len(places) * ledger.pace < _WORTH_SENDING:
            work = functools.partial(_timed, ledger.utility)
            return iter([parallel.perform(work, (places, coalitions[places]))])
        return self._run((chunk, coalitions[chunk]) for chunk in self._chunks(places))

    def _chunks(self, places: list[int]) -> Iterator[list[int]]:
        """Each takes about ``_CHUNK_SECONDS``, the last ones less, so that all end together."""
        start, size = 0, 1
        while start < len(places):
            timely = min(_CHUNK_SECONDS / self.ledger.pace, 8 * size, _MOST_CELLS / self.n)
            fair = (len(places) - start) / (2 * self._width - 1)
            size = max(1, int(min(timely, max(fair, _WORTH_SENDING / 5 / self.ledger.pace))))
            yield places[start : start + size]
            start += size


def _timed(utility: Utility, coalitions: Bools) -> tuple[Floats, dict[int, str], float]:
    start = time.perf_counter()
    return *utility(coalitions), time.perf_counter() - start


@contextlib.contextmanager
def _bar(expected: int, title: str) -> Iterator[Callable[[int, int], None]]:
    """Takes the calls made and those skipped; only the first count toward the speed."""
    from rich import console, progress

    columns = [
        progress.TextColumn(title),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("calls, time left"),
        progress.TimeRemainingColumn(),
    ]
    with progress.Progress(
        *columns,
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,
    ) as bar:
        task = bar.add_task(title, total=expected)

        def advance(made: int, skipped: int) -> None:
            nonlocal expected
            if skipped:
                bar.update(task, total=(expected := expected - skipped))
            bar.advance(task, made)

        yield advance
