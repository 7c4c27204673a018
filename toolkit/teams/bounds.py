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
    """Bound the error of the Shapley values, given the error of the characteristic function.

    Parameters
    ----------
    players : int
        The number of players.
    error : float
        The norm of the game's error, over all its coalitions.
    norm : {1, 2}, default 2
        The norm of both errors.
    smoothness : float, optional
        Bound the mean error (root mean square, in norm 2) and not the worst. This is the ratio of
        the largest to the least density of the error's direction: 1 if that is uniform.
    exact_ends : bool, default False
        In norm 1: the empty coalition and each whole team have no error.
    teams : int, default 1
        With ``exact_ends``: the players form this many equal teams of three or more, and values
        are taken within each.

    Returns
    -------
    float
        The limit on the norm of the Shapley values' error.

    References
    ----------
    .. [1] Yan, *Machine Learning for Our Multi-agentic World*, Theorems 36, 37 and 43.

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
    """Give the number of independent teams that make an exact fit right on nearly all teams.

    Scores must be free of noise and come from a model of this order. While more than ``delta`` of
    the teams are undetermined, each draw raises the rank with more than that probability, and the
    rank is at most the number of weights. That gives Proposition 39 of [1]_ with no unknown
    constant.

    Parameters
    ----------
    players : int
        The number of players.
    order : int, default 2
        The most players in one interaction.
    delta : float, default 0.05
        The share of teams on which the fit may be wrong.
    confidence : float, default 0.95
        The probability with which that share is kept.
    epsilon : float, optional
        The relative error that still counts as right. The size then grows with the logarithm of
        the number of weights (Proposition 40, by the Rademacher bound for a bounded 1-norm).
    weight_ratio : float, optional
        With ``epsilon``: a limit on the 1-norm of the true and the fitted weights, over the least
        score.

    Returns
    -------
    int
        How many teams to draw.

    References
    ----------
    .. [1] Yan, *Machine Learning for Our Multi-agentic World*, chapter 7.

    Examples
    --------
    >>> teams_needed(36, order=2, delta=0.1)
    7068
    """
    n, order = arrays.whole(players, "players"), arrays.whole(order, "order")
    delta = arrays.share(delta, "delta")
    failure_probability = 1 - arrays.share(confidence, "confidence")
    weight_count = sum(math.comb(n, k + 1) for k in range(min(order, n)))
    if epsilon is None:
        sizes = range(
            weight_count,
            sample_size(2 * (sample_size(weight_count) - math.log(failure_probability)) / delta)
            + 1,
        )
        return sizes[
            bisect.bisect_left(
                sizes,
                1 - failure_probability,
                key=lambda m: special.betainc(weight_count, m - weight_count + 1, delta),
            )
        ]
    epsilon = magnitudes.positive(epsilon, "epsilon", limit=magnitudes.COMPARED)
    weight_ratio = arrays.number(weight_ratio, "weight_ratio", 1, magnitudes.COMPARED)
    complexity = 2 * weight_ratio * math.sqrt(2 * math.log(2 * weight_count))
    deviation = (1 + weight_ratio) * math.sqrt(2 * math.log(2 / failure_probability))
    root = (complexity + deviation) * (1 + 1 / epsilon) / delta
    return sample_size(root * root)
