"""Games too large to list, in which the largest excess is found by search.

The cheapest search comes first: the coalitions already evaluated, then local search, and only then
the exact search. Each exact search leaves a bound, which spares the next one at the same payoffs.
"""

import collections
import contextlib
import functools
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from multiagentic.models.games.characteristic import (
    CharacteristicFunction,
    require_feasible,
    top_indices,
)
from multiagentic.models.games.coalitions import distinct_rows, from_bitmasks, packed_keys
from multiagentic.models.games.deadline import OutOfTimeError, deadline, require_time
from multiagentic.models.games.local_search import climb, neighbours
from multiagentic.models.games.span import Span
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.errors import InputError

RESOLUTION = 1e-9  # a search may miss a gain of this share of the payoffs' total size
_MOST_RANKED = 100


@dataclass(frozen=True, eq=False)
class Query:
    """A search for coalitions outside ``span`` whose excess under ``x`` is over ``cutoff``.

    The ``excluded`` ones do not count. Gains below ``tolerance`` may be missed.
    """

    x: Floats
    span: Span
    cutoff: float
    tolerance: float
    excluded: Bools
    stop_at_first: bool = False

    def admits(self, coalitions: Bools) -> Bools:
        excluded = set(packed_keys(self.excluded))
        is_new = np.array([key not in excluded for key in packed_keys(coalitions)], dtype=bool)
        return np.asarray(self.span.excludes(coalitions) & is_new)


class SearchedGame(CharacteristicFunction):
    """A subclass gives ``_evaluate`` and ``_search``.

    A value of ``-inf`` marks a coalition that cannot form, and so never objects.
    """

    players: Sequence[Hashable]
    precision = 1e-11
    max_players_solved = 1000
    max_players_listed = 16
    _most_attempts = 32  # at local search, before each exact search

    def __init__(self, n: int) -> None:
        self.n = n
        self._known: dict[bytes, float] = {}
        self._pool = (np.empty((0, n), dtype=bool), np.empty(0))  # the known ones that can form
        self._bounds: collections.deque[tuple[Floats, Span, float]] = collections.deque(maxlen=200)
        self._attempts = 1
        self._rng = np.random.default_rng(0)

    @abstractmethod
    def _evaluate(self, coalitions: Bools) -> Floats:
        """The values of coalitions that are not empty."""

    @abstractmethod
    def _search(self, query: Query) -> float:
        """Remember the best coalition, if it beats the cutoff; returns a bound on the excess."""

    def _search_cheaply(self, x: Floats, threshold: float, span: Span) -> None:
        """Remember some coalitions of large excess; by default, those that local search ends at."""
        starts = self._starts(x, span, max(2, min(16, 20_000 // self.n**2)))
        self._remember(climb(lambda rows: self.values(neighbours(rows)), starts, x, span))

    def values(self, coalitions: Bools) -> Floats:
        values = np.array([self._known.get(key, np.nan) for key in packed_keys(coalitions)])
        values[~coalitions.any(axis=1)] = 0.0
        if (is_new := np.isnan(values)).any():
            values[is_new] = self._evaluate(coalitions[is_new])
        return values

    def _stored_values(self, coalitions: Bools) -> Floats:
        return require_feasible(self.players, coalitions, self.values(coalitions))

    def bounding_coalitions(self) -> tuple[Bools, Floats]:
        alone = np.eye(self.n, dtype=bool)
        coalitions = np.concatenate([alone, ~alone])
        values = self._remember(coalitions)
        return coalitions[values > -np.inf], values[values > -np.inf]

    def bounding_coalitions_within(self, seconds: float) -> tuple[Bools, Floats]:
        """Each player alone, and all but one player for as many as the time allows."""
        coalitions = np.eye(self.n, dtype=bool)
        self._remember(coalitions)
        reached = []
        with contextlib.suppress(OutOfTimeError), deadline(seconds):
            for others in ~coalitions:
                self._remember(others[None])
                reached.append(others)
        coalitions = np.vstack([coalitions, *reached])
        values = self.values(coalitions)
        return coalitions[values > -np.inf], values[values > -np.inf]

    def max_excess_coalitions(
        self, x: Floats, count: int, threshold: float, span: Span
    ) -> tuple[Bools, Floats]:
        self._settle(x, threshold, span, stop_at_first=False)
        return self._best_known(x, count, threshold, span)

    def violated_coalitions(
        self, x: Floats, count: int, threshold: float, span: Span
    ) -> tuple[Bools, Floats]:
        if threshold == -np.inf:  # the start of a program, which any coalitions would satisfy
            self._search_cheaply(x, self._largest_known(x, span) - self._tolerance(x), span)
        if not len(self._best_known(x, 1, threshold, span)[1]):
            self._settle(x, threshold, span, stop_at_first=True)
        return self._best_known(x, count, threshold, span)

    def ranked_coalitions(self, x: Floats, count: int) -> tuple[Bools, Floats]:
        """The ``count`` proper coalitions of largest excess, in order, and their values."""
        span = Span.of_grand_coalition(self.n)
        if count > _MOST_RANKED:
            if self.n > self.max_players_listed:
                raise InputError(f"for {self.n} players, count can be at most {_MOST_RANKED}")
            self._remember(from_bitmasks(np.arange(1 << self.n), self.n))
            return self._best_known(x, count, -np.inf, span)
        coalitions, values = self.max_excess_coalitions(x, count, -np.inf, span)
        tolerance = self._tolerance(x)
        while count > 1 and len(values):
            self._remember(neighbours(coalitions[:1]))
            coalitions, values = self._best_known(x, count, -np.inf, span)
            last = values[-1] - coalitions[-1] @ x if len(values) == count else -np.inf
            if self.known_bound(x, span) <= last + tolerance:
                break
            query = Query(x, span, last + tolerance / 2, tolerance, coalitions)
            if self._search(query) <= last + tolerance:
                break
        return self._best_known(x, count, -np.inf, span)

    def excess_bounds(self, x: Floats) -> tuple[Bools, Floats, float]:
        span = Span.of_grand_coalition(self.n)
        with contextlib.suppress(OutOfTimeError):
            self._settle(x, -np.inf, span, stop_at_first=False)
        bound = max(self.known_bound(x, span), self._largest_known(x, span))
        return *self._best_known(x, 1, -np.inf, span), bound

    def known_bound(self, x: Floats, span: Span) -> float:
        """A bound on the excess outside ``span``, from earlier searches at nearby payoffs."""
        shifted = [bound + np.maximum(at - x, 0.0).sum() for at, _, bound in self._bounds]
        for i in np.argsort(shifted):
            if not span.excludes(self._bounds[i][1].basis).any():
                return float(shifted[i])
        return np.inf

    def _settle(self, x: Floats, threshold: float, span: Span, *, stop_at_first: bool) -> None:
        """Search until the largest excess is known, or shown not to pass ``threshold``."""
        if not span.nullity:
            return
        tolerance = self._tolerance(x)
        cutoff = max(threshold, self._largest_known(x, span))
        if self.known_bound(x, span) <= cutoff + tolerance:
            return
        for _ in range(self._attempts):
            require_time()
            self._search_cheaply(x, cutoff, span)
            if stop_at_first and len(self._best_known(x, 1, threshold, span)[1]):
                return
        cutoff = max(threshold, self._largest_known(x, span))
        if self.known_bound(x, span) <= cutoff + tolerance:
            return
        nothing = span.basis[:0]
        query = Query(x, span, cutoff + tolerance / 2, tolerance, nothing, stop_at_first)
        self._record_bound(query, self._search(query))
        if stop_at_first and self._largest_known(x, span) > cutoff:  # local search had missed it
            self._attempts = min(2 * self._attempts, self._most_attempts)

    def _record_bound(self, query: Query, bound: float) -> None:
        if not len(query.excluded):
            self._bounds.append((query.x.copy(), query.span, bound))

    def _tolerance(self, x: Floats) -> float:
        return RESOLUTION * (float(np.abs(x).sum()) + self._typical_value)

    @functools.cached_property
    def _typical_value(self) -> float:
        """A scale that is not 0, even where the payoffs are."""
        if self.grand_value:
            return abs(self.grand_value)
        return float(np.abs(self.bounding_coalitions()[1]).max(initial=0.0)) or 1.0

    def _remember(self, coalitions: Bools) -> Floats:
        """Their values, which stay at hand for later searches."""
        first, places = distinct_rows(coalitions)
        rows = coalitions[first]
        values = self.values(rows)
        keys = packed_keys(rows)
        is_new = np.array([key not in self._known for key in keys], dtype=bool) & (values > -np.inf)
        self._known.update(zip(keys, values.tolist(), strict=True))
        if is_new.any():
            pooled, pooled_values = self._pool
            self._pool = np.r_[pooled, rows[is_new]], np.r_[pooled_values, values[is_new]]
        return values[places]

    def _best_known(
        self, x: Floats, count: int, threshold: float, span: Span
    ) -> tuple[Bools, Floats]:
        coalitions, values = self._pool
        sums = coalitions @ np.column_stack([x, *span.probes])
        excesses = np.where(span.is_outside(sums[:, 1:]), values - sums[:, 0], -np.inf)
        rounding = self.precision * np.abs(x).sum()
        chosen = top_indices(excesses, count, threshold + rounding / 2)
        return coalitions[chosen], values[chosen]

    def _largest_known(self, x: Floats, span: Span) -> float:
        coalitions, values = self._best_known(x, 1, -np.inf, span)
        return float((values - coalitions @ x).max(initial=-np.inf))

    def _starts(self, x: Floats, span: Span, count: int) -> Bools:
        """For local search: good coalitions with a few changes, complements, and random ones."""
        good = self._best_known(x, 2 * self.n, -np.inf, span)[0]
        best = self._rng.permutation(good)[: count // 3]
        best ^= self._rng.random(best.shape) < 2 / self.n
        draws = count - 2 * len(best)
        shares = self._rng.uniform(0.05, 0.95, (draws, 1))
        return np.concatenate([best, ~best, self._rng.random((draws, self.n)) < shares])
