"""Weighted voting with large weights, by listing the subsets of each half of the players."""

import numpy as np

from multiagentic.models.games.characteristic import largest, size_weights
from multiagentic.models.games.coalitions import (
    from_bitmasks,
    subset_sums,
)
from multiagentic.solvers.arrays import Bools, Floats, Ints

MAX_HALVED = 42


class MeetInTheMiddle:
    """With the second half's subsets heaviest first, a subset of the first wins with a prefix."""

    def __init__(self, weights: Ints, quota: int) -> None:
        self._weights, self._quota, self._split = weights, quota, len(weights) // 2
        first, second = map(subset_sums, np.split(weights, [self._split]))
        self._order = np.argsort(-second, kind="stable")
        self._partners = np.searchsorted(-second[self._order], first - quota, side="right")

    def cheapest_winners(self, x: Floats, probe: Floats, count: int) -> Bools:
        """Cheap winners whose sum over ``probe`` is not 0, the very cheapest among them."""
        from multiagentic.models.games._kernels import cheapest_partners

        (price, price_b), (mark, mark_b) = (
            map(subset_sums, np.split(a, [self._split])) for a in (x, probe)
        )
        totals, partners = cheapest_partners(
            price, price_b, mark, mark_b, self._order, self._partners
        )
        chosen = largest(-totals, count)
        return from_bitmasks(chosen | partners[chosen] << self._split, len(x))

    def semivalue(self, method: str) -> Floats:
        turned = MeetInTheMiddle(np.roll(self._weights, -self._split), self._quota)
        values: Floats = np.r_[self._first_half(method), turned._first_half(method)]
        if len(values) < len(self._weights):  # an odd player is in neither first half
            last = MeetInTheMiddle(self._weights[::-1], self._quota)._first_half(method)[0]
            values = np.append(values, last)
        return values

    def _first_half(self, method: str) -> Floats:
        """Count, size by size, the partners with which a player turns a loser into a winner."""
        n, chance = len(self._weights), size_weights(len(self._weights), method)
        own_sizes = np.bitwise_count(np.arange(1 << self._split))
        partner_sizes, values = np.bitwise_count(self._order), np.zeros(self._split)
        for size in range(n - self._split + 1):
            wins = np.append(0, np.cumsum(partner_sizes == size))[self._partners]
            weight = np.append(chance, 0.0)[own_sizes + size]
            for i in range(self._split):
                pairs = wins.reshape(-1, 2, 1 << i)
                values[i] += np.vdot(pairs[:, 1] - pairs[:, 0], weight.reshape(-1, 2, 1 << i)[:, 0])
        return values
