"""A game whose largest excess is found by the user's own separation oracle."""

import heapq
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from multiagentic.models.games.coalitions import coalition_label
from multiagentic.models.games.deadline import require_time
from multiagentic.models.games.searched import Query, SearchedGame
from multiagentic.models.games.span import SPAN_TOLERANCE, Span
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats, Ints

MAX_CALLS = 20_000  # of the oracle, in one search
_MOST_INCREASES = 12


class SeparationOracleGame(SearchedGame):
    """``oracle(x, span)`` gives a coalition of largest excess, be it empty or grand.

    If it ``takes_span``, it chooses among those outside the span.
    """

    form = "oracle"
    _most_attempts = 1
    rests_on = "that no other coalition has a larger deficit rests on your oracle"

    def __init__(
        self,
        evaluate: Callable[[Bools], NDArray[Any]],
        oracle: Callable[[Floats, Span], Bools],
        players: Sequence[Hashable],
        takes_span: bool,
    ) -> None:
        super().__init__(len(players))
        self.players = players
        self._evaluate_given = evaluate
        self._oracle = oracle
        self._takes_span = takes_span

    def _evaluate(self, coalitions: Bools) -> Floats:
        return self._evaluate_given(coalitions).astype(np.float64)

    def _search_cheaply(self, x: Floats, threshold: float, span: Span) -> None:
        self._ask(x, span)

    def _search(self, query: Query) -> float:
        """Lawler's procedure: list coalitions by excess, until one is outside the span.

        A part of the search holds the coalitions that start with a given prefix. Players whom the
        span leaves free come first, so that a part that lies in the span is dropped early.
        """
        x, span = query.x, query.span
        is_free = span.excludes(np.eye(self.n, dtype=bool))
        order = np.argsort(~is_free, kind="stable")
        queue: list[tuple[float, int, bytes]] = []
        prefixes = [np.empty(0, dtype=bool)]
        calls = 0
        while calls < MAX_CALLS:
            for prefix in prefixes:
                members = order[: len(prefix)][prefix]
                is_settled = (np.abs(span.probes[:, members].sum(axis=1)) <= SPAN_TOLERANCE).all()
                if is_settled and len(prefix) >= is_free.sum():
                    continue
                calls += 1
                best = self._best_with(x, span, order[: len(prefix)], prefix)
                if best is None:
                    continue
                excess = float(self.values(best[None])[0] - best @ x)
                if excess > query.cutoff:
                    heapq.heappush(queue, (-excess, len(prefix), best.tobytes()))
            if not queue:
                return query.cutoff
            negated, fixed, found = heapq.heappop(queue)
            row = np.frombuffer(found, dtype=bool)
            if query.admits(row[None])[0]:
                return -negated
            prefixes = [np.append(row[order[:i]], ~row[order[i]]) for i in range(fixed, self.n)]
        raise InputError(
            f"{MAX_CALLS:,} calls of the oracle gave only settled coalitions; let it search "
            "outside them, with takes_directions=True"
        )

    def _best_with(self, x: Floats, span: Span, players: Ints, inside: Bools) -> Bools | None:
        """The best coalition that agrees with ``inside`` on some players, forced by a penalty."""
        penalty = float(np.abs(x).sum()) + self._typical_value
        for _ in range(_MOST_INCREASES):
            shifted = x.copy()
            shifted[players] += np.where(inside, -penalty, penalty)
            best = self._ask(shifted, span)
            if (best[players] == inside).all():
                return best
            penalty *= 4
        if self._takes_span:  # every such coalition is settled
            return None
        raise InputError(
            "the oracle does not find the largest deficit: it ignores a player who is paid far "
            "too much or too little. It must take any payoffs, negative ones too"
        )

    def _ask(self, x: Floats, span: Span) -> Bools:
        """The oracle's coalition, which no known one may beat."""
        require_time()
        best = self._oracle(x, span)
        if self._takes_span and not span.excludes(best[None])[0]:
            raise InputError("the oracle gave a coalition whose directions add up to all zeros")
        excess = self._remember(best[None])[0] - best @ x
        known, values = self._best_known(x, 1, excess + 1e3 * self._tolerance(x), span)
        if len(values):
            raise InputError(
                f"the oracle does not find the largest deficit: its coalition "
                f"{coalition_label(self.players, best)} has {excess:.6g}, and "
                f"{coalition_label(self.players, known[0])} has {values[0] - known[0] @ x:.6g}"
            )
        return best
