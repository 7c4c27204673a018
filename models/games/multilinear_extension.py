"""Semivalues of games whose value depends only on a coalition's total weight.

Owen, *Multilinear extensions of games*.
"""

from collections.abc import Callable, Iterator

import numpy as np

from multiagentic.solvers.arrays import Floats, Ints
from multiagentic.solvers.errors import InputError


def fits_weight_table(n: int, cap: int) -> bool:
    return n * n * max(cap, 1) <= 2e9 and n * cap <= 2e7


def weighted_semivalue(
    weights: Ints, cap: int, value_of_weight: Callable[[Ints], Floats], method: str
) -> Floats:
    """For ``v(S) = value_of_weight(weight of S)``, which is constant from the weight ``cap`` on.

    If each other player joins with probability ``t``, a player's mean marginal contribution is a
    polynomial in ``t`` of degree below ``n``. Banzhaf's value is its value at one half. Shapley's
    is its integral, which Gauss–Legendre quadrature gives exactly.
    """
    n = len(weights)
    if not fits_weight_table(n, cap):
        raise InputError(
            f"counting coalitions of {n} players up to a weight of {cap:,} steps is past the limit "
            "(players × steps ≤ 2e7, players² × steps ≤ 2e9); round the numbers to fewer digits"
        )
    nodes, quadrature_weights = np.polynomial.legendre.leggauss(
        1 if method == "banzhaf" else n // 2 + 1
    )
    probability = (nodes[:, None] + 1) / 2
    totals = np.arange(cap)

    def convolved(pmf: Floats, players: Ints) -> Floats:
        for weight in players:
            moved = probability * pmf[:, : cap - weight]
            pmf = (1 - probability) * pmf
            pmf[:, weight:] += moved
        return pmf

    def marginal_contributions(pmf: Floats, players: Ints) -> Iterator[float]:
        """``pmf`` is the distribution of the weight of everyone outside ``players``."""
        if len(players) == 1:
            yield float(
                quadrature_weights
                / 2
                @ pmf
                @ (value_of_weight(totals + players[0]) - value_of_weight(totals))
            )
            return
        left, right = np.array_split(players, 2)
        yield from marginal_contributions(convolved(pmf, right), left)
        yield from marginal_contributions(convolved(pmf, left), right)

    point_mass_at_zero = np.tile((totals == 0).astype(np.float64), (len(probability), 1))
    return np.array(list(marginal_contributions(point_mass_at_zero, np.minimum(weights, cap))))
