"""Shapley, Banzhaf and leave-one-out values from a budget of utility calls, with standard errors.

The budget counts distinct non-empty coalitions, the grand one among them. With the same seed, a
larger budget asks for every coalition that a smaller one does.
"""

from dataclasses import dataclass

import numpy as np

from multiagentic.credit import distributions
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.valuation.ledger import Calls

_STREAK = 5  # scores in a row near the full one, after which an order is cut short
_MOST_CELLS = 2 * 10**7  # in one batch of coalitions


@dataclass(frozen=True, eq=False)
class Estimate:
    payoffs: Floats
    stderr: Floats | None
    meaning: str


def require_budget(budget: int, least: int, method: str, n: int) -> None:
    if budget < least:
        raise InputError(f"{method} needs a budget of at least {least:,} for {n:,} players")


def truncated_shapley(
    calls: Calls, budget: int, rng: np.random.Generator, truncation: float
) -> Estimate:
    """Ghorbani and Zou, *Data Shapley: equitable valuation of data for machine learning*.

    Orders start in waves that the budget would cover even with no truncation.
    """
    n, spent, orders, unit = calls.n, 1, 0, 0.0
    require_budget(budget, 2 * n - 1, "the Shapley value", n)
    total, squares = np.zeros(n), np.zeros(n)
    while wave := min((budget - spent) // max(1, n - 1), max(1, _MOST_CELLS // (n * _STREAK))):
        ranks = np.array([rng.permutation(n) for _ in range(wave)])
        gains, used = _walk(calls, ranks, truncation * abs(calls.grand))
        gains /= (unit := unit or _unit(gains))
        total, squares = total + gains.sum(axis=0), squares + (gains**2).sum(axis=0)
        spent, orders = spent + used, orders + wave
    mean = total / orders
    stderr = np.sqrt(np.maximum(squares / orders - mean**2, 0) / (orders - 1))
    meaning = f"Each player's mean contribution over {orders:,} random orders of joining."
    if truncation:
        meaning += (
            f" An order ends once {_STREAK} scores in a row are within {100 * truncation:g}% of "
            "the full one; the standard errors leave out the bias that this adds."
        )
    return Estimate(unit * mean, unit * stderr, meaning)


def _walk(calls: Calls, ranks: np.ndarray, near: float) -> tuple[Floats, int]:
    """Each player's contribution in each order, and the number of calls."""
    orders, n = ranks.shape
    scores = np.zeros((orders, n + 1))
    joined, streak = np.zeros((2, orders), dtype=np.int64)
    stride = _STREAK if near else max(1, _MOST_CELLS // (orders * n))
    while (steps := np.minimum(stride - streak, n - 1 - joined)).any():
        order, ahead = np.nonzero(np.arange(stride) < steps[:, None])
        sizes = joined[order] + ahead + 1
        scores[order, sizes] = found = calls(ranks[order] < sizes[:, None])
        for step in range(stride if near else 0):
            now = order[ahead == step]
            streak[now] = (streak[now] + 1) * (np.abs(found[ahead == step] - calls.grand) < near)
        joined += steps
    scores[:, n] = calls.grand
    is_walked = np.arange(n) < np.where(joined == n - 1, n, joined)[:, None]
    return np.take_along_axis(np.diff(scores) * is_walked, ranks, axis=1), int(joined.sum())


def group_testing(calls: Calls, budget: int, rng: np.random.Generator) -> Estimate:
    """Jia et al., *Towards efficient data valuation based on the Shapley value*.

    The tests estimate every difference of two players' values. Those differences agree with each
    other, so the paper's feasibility program has a closed form.
    """
    n, sizes = calls.n, np.arange(1, calls.n)
    require_budget(budget, 3, "group testing", n)
    weights = np.r_[0.0, 1 / sizes + 1 / (n - sizes), 0.0]
    tests = distributions.draw(distributions.by_size(weights), n, budget - 1, rng)
    scaled, share = weights.sum() * calls(tests), tests.mean(axis=1)
    scaled /= (unit := _unit(scaled))
    mean = (_sums(tests, scaled) - scaled @ share) / len(tests)
    squares = (_sums(tests, scaled**2 * (1 - 2 * share)) + scaled**2 @ share**2) / len(tests)
    stderr = np.sqrt(np.maximum(squares - mean**2, 0) / (len(tests) - 1))
    meaning = f"Each player's Shapley value, estimated from {len(tests):,} random groups."
    return Estimate(calls.grand / n + unit * mean, unit * stderr, meaning)


def banzhaf_by_reuse(calls: Calls, budget: int, rng: np.random.Generator) -> Estimate:
    """The mean score of the drawn coalitions with a player, less that of those without."""
    n = calls.n
    require_budget(budget, 50, "the Banzhaf value", n)
    drawn = distributions.draw(
        distributions.sampler("uniform", n), n, budget - 1, rng, proper=False
    )
    scores = calls(drawn)
    scores /= (unit := _unit(scores))
    scores -= scores.mean()
    means, variance = [], np.zeros(n)
    for side in (drawn, ~drawn):
        count = side.sum(axis=0)
        means.append(_sums(side, scores) / count)
        variance += np.maximum(_sums(side, scores**2) / count - means[-1] ** 2, 0) / (count - 1)
    meaning = (
        f"Each player's mean contribution, from {len(drawn):,} random coalitions. These need not "
        "add up to the full score."
    )
    return Estimate(unit * (means[0] - means[1]), unit * np.sqrt(variance), meaning)


def leave_one_out(calls: Calls, budget: int) -> Estimate:
    n = calls.n
    require_budget(budget, n + (n > 1), "leave-one-out", n)
    batches = np.array_split(np.arange(n), 1 + n * n // _MOST_CELLS)
    without = np.concatenate([calls(np.arange(n) != left[:, None]) for left in batches])
    meaning = "What the score loses when that player alone is left out."
    return Estimate(calls.grand - without, np.zeros(n), meaning)


def random_shares(calls: Calls, rng: np.random.Generator) -> Estimate:
    meaning = "Random shares of the full score, to compare other methods with."
    return Estimate(calls.grand * rng.dirichlet(np.ones(calls.n)), None, meaning)


def _unit(scores: Floats) -> float:
    """A power of two near the largest score, in which squares neither overflow nor vanish."""
    return float(np.ldexp(1.0, np.frexp(np.abs(scores).max())[1] - 1))


def _sums(coalitions: Bools, weights: Floats) -> Floats:
    """``weights @ coalitions``, with no copy of the matrix as floats."""
    return np.asarray(np.einsum("t,ti->i", weights, coalitions))
