"""Bounds from chapter 7 of Yan, *Machine Learning for Our Multi-agentic World*."""

import bisect
import math

from scipy import special

from multiagentic.credit.sample_complexity import sample_size
from multiagentic.solvers import InputError, arrays, magnitudes


def shapley_error_bound(
    players: int,
    error: float,
    *,
    norm: int = 2,
    smoothness: float | None = None,
    exact_ends: bool = False,
    teams: int = 1,
) -> float:
    """How far the Shapley values can be off if the game is off by ``error``.

    Both are in the same ``norm``, 1 or 2; the game's error is over all its coalitions.

    Parameters
    ----------
    smoothness
        Bound the mean error (root mean square, in norm 2) and not the worst. This is the ratio of
        the largest to the least density of the error's direction: 1 if that is uniform.
    exact_ends, teams
        In norm 1: the players form ``teams`` equal teams of three or more, values are taken within
        each, and the empty coalition and each whole team have no error.

    Examples
    --------
    >>> shapley_error_bound(8, 1.0), shapley_error_bound(8, 1.0, norm=1, exact_ends=True)
    (0.5, 0.25)
    """
    n, teams = arrays.whole(players, "players"), arrays.whole(teams, "teams")
    error = arrays.number(error, "error", 0, math.inf)
    if smoothness is not None:
        smoothness = arrays.number(smoothness, "smoothness", 1, math.inf)
    if norm not in (1, 2):
        raise InputError(f"norm must be 1 or 2, not {norm!r}")
    if exact_ends or teams > 1:
        if not exact_ends or norm != 1 or smoothness or n % teams or n < 3 * teams:
            raise InputError(
                "this bound needs norm=1, exact_ends=True, no smoothness, and equal teams of "
                "three or more"
            )
        return 2 * teams / n * error
    if smoothness is None:
        return error * (math.sqrt(2 / n) if norm == 2 else 1.0)
    if norm == 2:
        return error * math.sqrt(6 * smoothness / n * 0.5**n)
    return error * 2 * n * smoothness * 0.5**n  # Theorem 43 lacks the n: it holds for one player


def teams_needed(
    players: int,
    *,
    order: int = 2,
    delta: float = 0.05,
    confidence: float = 0.95,
    epsilon: float | None = None,
    weight_ratio: float | None = None,
) -> int:
    """How many independently drawn teams let an exact fit be right on all but ``delta`` of teams.

    Scores must be free of noise and come from a model of this order. While more than ``delta`` of
    the teams are undetermined, each draw raises the rank with more than that chance, and the rank
    is at most the number of weights. That gives Proposition 39 with no unknown constant.

    With ``epsilon``, "right" is to within that share, and the size grows with the logarithm of the
    number of weights (Proposition 40, by the Rademacher bound for weights of bounded 1-norm). Then
    ``weight_ratio`` must bound the 1-norm of the true and the fitted weights over the least score.

    Examples
    --------
    >>> teams_needed(36, order=2, delta=0.1)
    7068
    """
    n, order = arrays.whole(players, "players"), arrays.whole(order, "order")
    delta, risk = arrays.share(delta, "delta"), 1 - arrays.share(confidence, "confidence")
    count = sum(math.comb(n, k + 1) for k in range(min(order, n)))
    if epsilon is None:
        sizes = range(count, sample_size(2 * (sample_size(count) - math.log(risk)) / delta) + 1)
        return sizes[
            bisect.bisect_left(
                sizes, 1 - risk, key=lambda m: special.betainc(count, m - count + 1, delta)
            )
        ]
    epsilon = magnitudes.positive(epsilon, "epsilon", limit=magnitudes.COMPARED)
    weight_ratio = arrays.number(weight_ratio, "weight_ratio", 1, 1e300)
    complexity = 2 * weight_ratio * math.sqrt(2 * math.log(2 * count))
    deviation = (1 + weight_ratio) * math.sqrt(2 * math.log(2 / risk))
    root = (complexity + deviation) * (1 + 1 / epsilon) / delta
    return sample_size(root * root)
