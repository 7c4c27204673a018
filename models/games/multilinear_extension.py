"""Semivalues of games whose value depends only on a coalition's total weight."""

from collections.abc import Callable, Iterator

import numpy as np

from multiagentic.solvers.arrays import Floats, Ints
from multiagentic.solvers.errors import InputError


def is_countable(n: int, cap: int) -> bool:
    return n * n * max(cap, 1) <= 2e9 and n * cap <= 2e7


def weighted_semivalue(
    weights: Ints, cap: int, worth: Callable[[Ints], Floats], method: str
) -> Floats:
    """For ``v(S) = worth(weight of S)``, where ``worth`` is constant from ``cap`` on.

    If each other player joins with probability ``t``, a player's mean contribution is a
    polynomial in ``t`` of degree below ``n``. Banzhaf's value is its value at one half. Shapley's
    is its integral, which Gauss–Legendre quadrature gives exactly.
    """
    n = len(weights)
    if not is_countable(n, cap):
        raise InputError(
            f"counting coalitions of {n} players up to a weight of {cap:,} steps is past the limit "
            "(players × steps ≤ 2e7, players² × steps ≤ 2e9); round the numbers to fewer digits"
        )
    nodes, masses = np.polynomial.legendre.leggauss(1 if method == "banzhaf" else n // 2 + 1)
    chance = (nodes[:, None] + 1) / 2
    totals = np.arange(cap)

    def joined(law: Floats, players: Ints) -> Floats:
        for weight in players:
            moved = chance * law[:, : cap - weight]
            law = (1 - chance) * law
            law[:, weight:] += moved
        return law

    def contributions(law: Floats, players: Ints) -> Iterator[float]:
        """``law`` is the distribution of the weight of everyone outside ``players``."""
        if len(players) == 1:
            yield float(masses / 2 @ law @ (worth(totals + players[0]) - worth(totals)))
            return
        left, right = np.array_split(players, 2)
        yield from contributions(joined(law, right), left)
        yield from contributions(joined(law, left), right)

    nobody = np.tile((totals == 0).astype(np.float64), (len(chance), 1))
    return np.array(list(contributions(nobody, np.minimum(weights, cap))))
