"""Bankruptcy games.

Aumann and Maschler, *Game theoretic analysis of a bankruptcy problem from the Talmud*.
"""

from fractions import Fraction

import numpy as np

from multiagentic.models.games.characteristic import (
    MAX_PLAYERS,
)
from multiagentic.models.games.coalitions import (
    subset_sums,
)
from multiagentic.models.games.max_of_additive import MaxOfAdditiveGames
from multiagentic.models.games.multilinear_extension import fits_weight_table, weighted_semivalue
from multiagentic.solvers import rational
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.rational import Exact


class BankruptcyGame(MaxOfAdditiveGames):
    """A coalition is sure of what remains of the estate once all other claims are met."""

    form = "bankruptcy"

    def __init__(self, claims: Exact, estate: Fraction) -> None:
        if not 0 <= estate <= claims.sum():
            raise InputError(
                f"the estate must lie between 0 and the total claimed, {float(claims.sum()):g}; "
                f"got {float(estate):g}"
            )
        self.n = len(claims)
        self.claims = claims
        self.estate = estate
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
        if self.n <= MAX_PLAYERS and not fits_weight_table(self.n, cap):
            return self.table.semivalue(method)
        unit = step / denominator
        counted = np.minimum(weights, 2**62).astype(np.int64)
        return weighted_semivalue(counted, cap, lambda w: unit * np.minimum(w, cap), method)

    def closed_form_nucleolus(self, individually_rational: bool) -> Exact:
        """The Talmud rule: equal awards up to half of each claim, then equal losses."""
        halves = self.claims / 2
        if self.estate <= halves.sum():
            return _constrained_equal_awards(halves, self.estate)
        return np.asarray(
            self.claims - _constrained_equal_awards(halves, self.claims.sum() - self.estate)
        )


def _constrained_equal_awards(caps: Exact, total: Fraction) -> Exact:
    awards = caps.copy()
    for served, player in enumerate(np.argsort(caps)):
        awards[player] = min(caps[player], total / (len(caps) - served))
        total -= awards[player]
    return awards
