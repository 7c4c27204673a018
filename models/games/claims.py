"""Bankruptcy and airport games. The value of each is the largest of a few linear functions."""

from fractions import Fraction

import numpy as np

from multiagentic.models.games.characteristic import (
    MAX_PLAYERS,
    CharacteristicFunction,
    best_of,
    largest,
)
from multiagentic.models.games.coalitions import (
    subset_sums,
)
from multiagentic.models.games.multilinear_extension import is_countable, weighted_semivalue
from multiagentic.models.games.span import NOISE, Span
from multiagentic.solvers import rational
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.rational import Exact


class _Pieces(CharacteristicFunction):
    """``v(S) = max over k of constants[k] + slopes[k](S)``; a slope of ``-inf`` bars a player.

    On one piece the largest deficit takes every player whose slope exceeds its payoff. If that
    coalition is settled, the worst unsettled one differs from it in a single player.
    """

    constants: Floats
    slopes: Floats
    most_searched = 1500

    def worst(self, x: Floats, count: int, floor: float, span: Span) -> tuple[Bools, Floats]:
        gains = self.slopes - x
        best, unchanged = gains > 0, np.zeros((len(gains), 1))
        peaks = self.constants + np.where(best, gains, 0.0).sum(axis=1)
        deficits = peaks[:, None] - np.hstack([np.abs(gains), unchanged])
        settled = np.ones(deficits.shape, dtype=bool)
        for probe in span.probes:
            changes = np.hstack([np.where(best, -probe, probe), unchanged])
            settled &= np.abs((best @ probe)[:, None] + changes) <= NOISE
        deficits[settled] = -np.inf
        piece, changed = np.divmod(largest(deficits.ravel(), count), self.n + 1)
        candidates = best[piece] ^ (changed[:, None] == np.arange(self.n))
        return best_of(self, candidates, x, count, floor, span)

    def guess(self) -> Floats:
        return np.asarray(self.closed_nucleolus(True), dtype=np.float64)


class BankruptcyGame(_Pieces):
    """A coalition is sure of what remains of the estate once all other claims are met."""

    form = "bankruptcy"

    def __init__(self, claims: Exact, estate: Fraction) -> None:
        if not 0 <= estate <= claims.sum():
            raise InputError(
                f"the estate must lie between 0 and the total claimed, {float(claims.sum()):g}; "
                f"got {float(estate):g}"
            )
        self.n, self.claims, self.estate = len(claims), claims, estate
        self.constants = np.array([0.0, float(estate - claims.sum())])
        self.slopes = np.array([np.zeros(self.n), claims], dtype=np.float64)

    def values(self, coalitions: Bools) -> Floats:
        left = np.maximum(0.0, float(self.estate) - ~coalitions @ self.slopes[1])
        return np.asarray(left * coalitions.any(axis=1))

    def exact_table(self) -> tuple[Exact, int]:
        whole, denominator = rational.integers([self.estate, *self.claims])
        return np.maximum(0, whole[0] - subset_sums(whole[1:])[::-1]), denominator

    def semivalue(self, method: str) -> Floats:
        """Counted on the dual game ``min(claims(S), estate)``, which has the same semivalues."""
        capped = [min(claim, self.estate) for claim in self.claims]
        whole, denominator = rational.integers([self.estate, *capped])
        step = np.gcd.reduce(whole) or 1
        cap, weights = whole[0] // step, whole[1:] // step
        if self.n <= MAX_PLAYERS and not is_countable(self.n, cap):
            return self.table.semivalue(method)
        unit = step / denominator
        counted = np.minimum(weights, 2**62).astype(np.int64)
        return weighted_semivalue(counted, cap, lambda w: unit * np.minimum(w, cap), method)

    def closed_nucleolus(self, individually_rational: bool) -> Exact:
        """The Talmud rule: equal awards up to half of each claim, then equal losses."""
        halves = self.claims / 2
        if self.estate <= halves.sum():
            return _equal_awards(halves, self.estate)
        return np.asarray(self.claims - _equal_awards(halves, self.claims.sum() - self.estate))


class AirportGame(_Pieces):
    """A coalition pays for its most demanding member."""

    form = "airport"

    def __init__(self, costs: Exact) -> None:
        self.n, self.costs = len(costs), costs
        self._costs = costs.astype(np.float64)
        lengths = np.unique(self._costs)
        self.constants = -lengths
        self.slopes = np.where(self._costs <= lengths[:, None], 0.0, -np.inf)

    def values(self, coalitions: Bools) -> Floats:
        return np.asarray(-(coalitions * self._costs).max(axis=1))

    def exact_table(self) -> tuple[Exact, int]:
        whole, denominator = rational.integers(self.costs)
        table = np.zeros(1, dtype=object)
        for cost in whole:
            table = np.concatenate([table, np.minimum(table, np.array(-cost, dtype=object))])
        return table, denominator

    def semivalue(self, method: str) -> Floats:
        """Each stretch of runway is charged to those who need it."""
        order, users = np.argsort(self._costs), np.arange(self.n, 0, -1)
        chance = 1 / users if method == "shapley" else 0.5 ** (users - 1)
        charges = np.cumsum(np.diff(self._costs[order], prepend=0.0) * chance)
        return -charges[np.argsort(order)]

    def closed_nucleolus(self, individually_rational: bool) -> Exact:
        """From the smallest user up, each group that binds first shares its cost with a phantom."""
        order = np.argsort(self.costs, kind="stable")
        costs, shares, paid = self.costs[order], list[Fraction](), Fraction(0)
        while (done := len(shares)) < self.n - 1:
            share, size = min(((c - paid) / (j + 2), j + 1) for j, c in enumerate(costs[done:-1]))
            shares += [share] * size
            paid += share * size
        return -np.array([*shares, costs[-1] - paid], dtype=object)[np.argsort(order)]


def _equal_awards(caps: Exact, total: Fraction) -> Exact:
    awards = caps.copy()
    for served, player in enumerate(np.argsort(caps)):
        awards[player] = min(caps[player], total / (len(caps) - served))
        total -= awards[player]
    return awards
