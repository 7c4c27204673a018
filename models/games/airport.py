"""Airport games.

Littlechild and Owen, *A simple expression for the Shapley value in a special case*.
"""

from fractions import Fraction

import numpy as np

from multiagentic.models.games.max_of_additive import MaxOfAdditiveGames
from multiagentic.solvers import rational
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.rational import Exact


class AirportGame(MaxOfAdditiveGames):
    """A coalition pays for its most demanding member."""

    form = "airport"

    def __init__(self, costs: Exact) -> None:
        self.n = len(costs)
        self.costs = costs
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
        order = np.argsort(self._costs)
        users = np.arange(self.n, 0, -1)
        shares_of_stretch = 1 / users if method == "shapley" else 0.5 ** (users - 1)
        charges = np.cumsum(np.diff(self._costs[order], prepend=0.0) * shares_of_stretch)
        return -charges[np.argsort(order)]

    def closed_form_nucleolus(self, individually_rational: bool) -> Exact:
        """Littlechild's rule: the next ``k`` smallest users to bind each pay ``1 / (k + 1)``."""
        order = np.argsort(self.costs, kind="stable")
        costs = self.costs[order]
        shares: list[Fraction] = []
        paid = Fraction(0)
        while len(shares) < self.n - 1:
            remaining = costs[len(shares) : -1]
            share, size = min(((c - paid) / (j + 2), j + 1) for j, c in enumerate(remaining))
            shares += [share] * size
            paid += share * size
        return -np.array([*shares, costs[-1] - paid], dtype=object)[np.argsort(order)]
