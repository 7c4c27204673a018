"""Random coalitions. A longer draw from the same seed starts with the shorter one."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from multiagentic.models.games.coalitions import (
    coalition_matrix,
)
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Bools, Floats

Sampler: TypeAlias = Callable[[np.random.Generator, int], Bools]
Distribution: TypeAlias = str | float | Sequence[float] | Floats | Sampler
MAX_CELLS = 10**9  # coalitions times players
_BLOCK = 256


def sampler(distribution: Distribution, n: int) -> Sampler:
    """From ``uniform``, ``size``, each player's probability of joining, or a function."""
    if callable(distribution):
        function = distribution
        return lambda rng, count: coalition_matrix(function(rng, count), n)
    if isinstance(distribution, str):
        if arrays.choice(distribution, "distribution", ("uniform", "size")) == "size":
            return by_size(np.r_[0.0, np.ones(n - 1), 0.0])
        distribution = 0.5
    probabilities = arrays.vector(distribution, "distribution")
    if len(probabilities) not in (1, n) or not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise InputError(f"a probability of joining must lie in [0, 1]; give one, or {n} of them")
    return lambda rng, count: rng.random((count, n), dtype=np.float32) < probabilities


def by_size(weights: Floats) -> Sampler:
    """Size ``k`` has a probability proportional to ``weights[k]``; the members are uniform."""
    n = len(weights) - 1

    def sample(rng: np.random.Generator, count: int) -> Bools:
        sizes = rng.choice(n + 1, size=count, p=weights / weights.sum())
        return rng.permuted(np.arange(n) < sizes[:, None], axis=1)

    return sample


def draw(
    sample: Sampler, n: int, count: int, rng: np.random.Generator, *, proper: bool = True
) -> Bools:
    """``count`` coalitions; with ``proper``, the empty and the grand one are drawn again."""
    require_room(count, n)
    coalitions = np.empty((count, n), dtype=bool)
    filled, misses = 0, 0
    while filled < count:
        block = sample(rng, _BLOCK)
        if proper:
            block = block[block.any(axis=1) & ~block.all(axis=1)]
        misses = 0 if len(block) else misses + 1
        if misses == 100:
            raise InputError("the distribution draws only the empty or the grand coalition")
        block = block[: count - filled]
        coalitions[filled : filled + len(block)] = block
        filled += len(block)
    return coalitions


def require_room(count: int, n: int) -> None:
    if count * max(n, 50) > MAX_CELLS:
        most = MAX_CELLS // max(n, 50)
        raise InputError(f"{count:,} coalitions are past the limit of {most:,} for {n:,} players")
