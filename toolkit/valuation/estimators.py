"""Shapley, Banzhaf and leave-one-out values from a budget of utility calls, with standard errors.

The budget counts distinct non-empty coalitions, the grand one among them. With the same seed, a
larger budget asks for every coalition that a smaller one does.
"""

from dataclasses import dataclass

import numpy as np

from multiagentic.credit import distributions
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.valuation.cache import UtilityOracle

_TRUNCATION_PATIENCE = (
    5  # scores in a row near the full one, after which a permutation is truncated
)
_MAX_CELLS = 2 * 10**7  # in one batch of coalitions


@dataclass(frozen=True, eq=False)
class ValueEstimate:
    """Each player's value and its standard error, with a sentence on what they are."""

    payoffs: Floats
    stderr: Floats | None
    description: str


def require_budget(budget: int, minimum: int, method: str, n: int) -> None:
    if budget < minimum:
        raise InputError(f"{method} needs a budget of at least {minimum:,} for {n:,} players")


def truncated_monte_carlo_shapley(
    oracle: UtilityOracle, budget: int, rng: np.random.Generator, truncation: float
) -> ValueEstimate:
    """Ghorbani and Zou, *Data Shapley: equitable valuation of data for machine learning*.

    Permutations start in batches that the budget would cover even with no truncation.
    """
    n = oracle.n
    require_budget(budget, 2 * n - 1, "the Shapley value", n)
    largest_batch = max(1, _MAX_CELLS // (n * _TRUNCATION_PATIENCE))
    spent = 1  # on the grand coalition
    permutation_count = 0
    scale = 0.0
    total, squares = np.zeros(n), np.zeros(n)
    while True:
        batch_size = min((budget - spent) // max(1, n - 1), largest_batch)
        if batch_size == 0:
            break
        ranks = np.array([rng.permutation(n) for _ in range(batch_size)])
        marginals, used = _marginal_contributions(oracle, ranks, truncation * abs(oracle.grand))
        scale = scale or _power_of_two_scale(marginals)
        marginals /= scale
        total += marginals.sum(axis=0)
        squares += (marginals**2).sum(axis=0)
        spent += used
        permutation_count += batch_size
    mean = total / permutation_count
    stderr = np.sqrt(np.maximum(squares / permutation_count - mean**2, 0) / (permutation_count - 1))
    description = (
        f"Each player's mean contribution over {permutation_count:,} random orders of joining."
    )
    if truncation:
        description += (
            f" An order ends once {_TRUNCATION_PATIENCE} scores in a row are within "
            f"{100 * truncation:g}% of the full one; the standard errors leave out the bias that "
            "this adds."
        )
    return ValueEstimate(scale * mean, scale * stderr, description)


def _marginal_contributions(
    oracle: UtilityOracle, ranks: np.ndarray, tolerance: float
) -> tuple[Floats, int]:
    """Each player's marginal contribution in each permutation, and the number of calls."""
    permutation_count, n = ranks.shape
    scores = np.zeros((permutation_count, n + 1))
    joined, streak = np.zeros((2, permutation_count), dtype=np.int64)
    stride = _TRUNCATION_PATIENCE if tolerance else max(1, _MAX_CELLS // (permutation_count * n))
    while True:
        steps = np.minimum(stride - streak, n - 1 - joined)
        if not steps.any():
            break
        permutation, offset = np.nonzero(np.arange(stride) < steps[:, None])
        sizes = joined[permutation] + offset + 1
        prefix_scores = oracle(ranks[permutation] < sizes[:, None])
        scores[permutation, sizes] = prefix_scores
        for step in range(stride if tolerance else 0):
            advanced = permutation[offset == step]
            is_near = np.abs(prefix_scores[offset == step] - oracle.grand) < tolerance
            streak[advanced] = np.where(is_near, streak[advanced] + 1, 0)
        joined += steps
    scores[:, n] = oracle.grand
    is_walked = np.arange(n) < np.where(joined == n - 1, n, joined)[:, None]
    return np.take_along_axis(np.diff(scores) * is_walked, ranks, axis=1), int(joined.sum())


def group_testing_shapley(
    oracle: UtilityOracle, budget: int, rng: np.random.Generator
) -> ValueEstimate:
    """Jia et al., *Towards efficient data valuation based on the Shapley value*.

    The tests estimate every difference of two players' values. Those differences agree with each
    other, so the paper's feasibility program has a closed form.
    """
    n = oracle.n
    sizes = np.arange(1, n)
    require_budget(budget, 3, "group testing", n)
    weights = np.r_[0.0, 1 / sizes + 1 / (n - sizes), 0.0]
    tests = distributions.draw(distributions.by_size(weights), n, budget - 1, rng)
    share = tests.mean(axis=1)
    scaled = weights.sum() * oracle(tests)
    scale = _power_of_two_scale(scaled)
    scaled /= scale
    mean = (_sums_by_player(tests, scaled) - scaled @ share) / len(tests)
    squares = (_sums_by_player(tests, scaled**2 * (1 - 2 * share)) + scaled**2 @ share**2) / len(
        tests
    )
    stderr = np.sqrt(np.maximum(squares - mean**2, 0) / (len(tests) - 1))
    description = f"Each player's Shapley value, estimated from {len(tests):,} random groups."
    return ValueEstimate(oracle.grand / n + scale * mean, scale * stderr, description)


def maximum_sample_reuse_banzhaf(
    oracle: UtilityOracle, budget: int, rng: np.random.Generator
) -> ValueEstimate:
    """The mean score of the drawn coalitions with a player, less that of those without.

    Wang and Jia, *Data Banzhaf: a robust data valuation framework for machine learning*.
    """
    n = oracle.n
    require_budget(budget, 50, "the Banzhaf value", n)
    drawn = distributions.draw(
        distributions.sampler("uniform", n), n, budget - 1, rng, proper=False
    )
    scores = oracle(drawn)
    scale = _power_of_two_scale(scores)
    scores /= scale
    scores -= scores.mean()
    means = []
    variance = np.zeros(n)
    for side in (drawn, ~drawn):
        count = side.sum(axis=0)
        means.append(_sums_by_player(side, scores) / count)
        variance += np.maximum(_sums_by_player(side, scores**2) / count - means[-1] ** 2, 0) / (
            count - 1
        )
    description = (
        f"Each player's mean contribution, from {len(drawn):,} random coalitions. These need not "
        "add up to the full score."
    )
    return ValueEstimate(scale * (means[0] - means[1]), scale * np.sqrt(variance), description)


def leave_one_out(oracle: UtilityOracle, budget: int) -> ValueEstimate:
    n = oracle.n
    require_budget(budget, n + 1 if n > 1 else 1, "leave-one-out", n)
    batches = np.array_split(np.arange(n), 1 + n * n // _MAX_CELLS)
    without = np.concatenate([oracle(np.arange(n) != left_out[:, None]) for left_out in batches])
    description = "What the score loses when that player alone is left out."
    return ValueEstimate(oracle.grand - without, np.zeros(n), description)


def random_shares(oracle: UtilityOracle, rng: np.random.Generator) -> ValueEstimate:
    description = "Random shares of the full score, to compare other methods with."
    return ValueEstimate(oracle.grand * rng.dirichlet(np.ones(oracle.n)), None, description)


def _power_of_two_scale(scores: Floats) -> float:
    """A power of two near the largest score, in which squares neither overflow nor vanish."""
    return float(np.ldexp(1.0, np.frexp(np.abs(scores).max())[1] - 1))


def _sums_by_player(coalitions: Bools, weights: Floats) -> Floats:
    """``weights @ coalitions``, with no copy of the matrix as floats."""
    return np.asarray(np.einsum("t,ti->i", weights, coalitions))
