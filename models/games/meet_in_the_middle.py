"""Weighted voting with large weights, by meet-in-the-middle: each half's subsets are listed."""

import numpy as np

from multiagentic.models.games.characteristic import semivalue_weights, top_indices
from multiagentic.models.games.coalitions import (
    from_bitmasks,
    subset_sums,
)
from multiagentic.solvers.arrays import Bools, Floats, Ints

MAX_MEET_IN_THE_MIDDLE = 42


class MeetInTheMiddle:
    """With the second half's subsets heaviest first, a subset of the first wins with a prefix."""

    def __init__(self, weights: Ints, quota: int) -> None:
        self._weights = weights
        self._quota = quota
        self._split = len(weights) // 2
        first, second = map(subset_sums, np.split(weights, [self._split]))
        self._order = np.argsort(-second, kind="stable")
        self._prefix_lengths = np.searchsorted(-second[self._order], first - quota, side="right")

    def cheapest_winners(self, x: Floats, probe: Floats, count: int) -> Bools:
        """Cheap winners whose sum over ``probe`` is not 0, the very cheapest among them."""
        from multiagentic.models.games._kernels import cheapest_partners

        prices = [subset_sums(half) for half in np.split(x, [self._split])]
        signatures = [subset_sums(half) for half in np.split(probe, [self._split])]
        totals, partners = cheapest_partners(
            prices[0], prices[1], signatures[0], signatures[1], self._order, self._prefix_lengths
        )
        chosen = top_indices(-totals, count)
        return from_bitmasks(chosen | partners[chosen] << self._split, len(x))

    def semivalue(self, method: str) -> Floats:
        swapped = MeetInTheMiddle(np.roll(self._weights, -self._split), self._quota)
        values: Floats = np.r_[
            self._first_half_semivalue(method), swapped._first_half_semivalue(method)
        ]
        if len(values) < len(self._weights):  # an odd player is in neither first half
            last = MeetInTheMiddle(self._weights[::-1], self._quota)._first_half_semivalue(method)[
                0
            ]
            values = np.append(values, last)
        return values

    def _first_half_semivalue(self, method: str) -> Floats:
        """Count, size by size, the partners with which a player turns a loser into a winner."""
        n = len(self._weights)
        size_weights = semivalue_weights(n, method)
        own_sizes = np.bitwise_count(np.arange(1 << self._split))
        partner_sizes = np.bitwise_count(self._order)
        values = np.zeros(self._split)
        for size in range(n - self._split + 1):
            wins = np.append(0, np.cumsum(partner_sizes == size))[self._prefix_lengths]
            weight = np.append(size_weights, 0.0)[own_sizes + size]
            for i in range(self._split):
                pairs = wins.reshape(-1, 2, 1 << i)
                values[i] += np.vdot(pairs[:, 1] - pairs[:, 0], weight.reshape(-1, 2, 1 << i)[:, 0])
        return values
