"""Which two policies to compare next: those whose features differ most where least is known.

That maximizes a convex function over policies, so we search a pool. It holds the two extreme
policies along random directions, and along further ones until it spans every difference.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from multiagentic.solvers.arrays import Floats, Ints

# From a direction to the features of the policy that goes furthest in it, and that policy.
LinearOracle = Callable[[Floats], tuple[Floats, Any]]
_RANDOM_DIRECTIONS = 6


class CandidatePairs(NamedTuple):
    differences: Floats
    pairs: list[tuple[Any, Any]]


def candidate_pairs(
    extremes: Iterable[LinearOracle], size: int, rng: np.random.Generator
) -> CandidatePairs:
    """Two policies are compared only if they come from the same one of ``extremes``."""
    differences, pairs = [np.zeros(size)], []
    unseen = np.eye(size)
    for extreme in extremes:
        tries, is_new = 0, True
        while tries < _RANDOM_DIRECTIONS or (is_new and len(unseen)):
            space = np.eye(size) if tries < _RANDOM_DIRECTIONS else unseen
            direction = rng.standard_normal(len(space)) @ space
            (high, first), (low, second) = extreme(direction), extreme(-direction)
            if np.abs(high - low).max() > 1e-6:
                differences.append(high - low)
                pairs.append((first, second))
            is_found = np.abs(unseen @ (high - low)).max(initial=0) > 1e-6
            if is_found:
                unseen = linalg.null_space((unseen @ (high - low))[None]).T @ unseen
            tries += 1
            is_new = is_found or tries <= _RANDOM_DIRECTIONS
    return CandidatePairs(np.array(differences[1:]).reshape(-1, size), pairs)


def residual(differences: Floats, known: Floats) -> Floats:
    """The part of each difference that lies outside the span of the known ones."""
    basis = linalg.orth(known.T, rcond=1e-7) if len(known) else np.zeros((differences.shape[1], 0))
    return np.asarray(differences - differences @ basis @ basis.T)


def greedy_design(differences: Floats, count: int, asked: Floats) -> Ints:
    """Lines 2 and 3 of Algorithm 27: a greedy G-optimal design, after those already ``asked``."""
    inverse = np.linalg.inv(np.eye(differences.shape[1]) + asked.T @ asked)
    order = []
    variances = (differences @ inverse * differences).sum(axis=1)
    for _ in range(count if len(differences) else 0):
        best = int(variances.argmax())
        order.append(best)
        update = inverse @ differences[best] / np.sqrt(1 + variances[best])
        inverse = inverse - np.outer(update, update)
        variances = variances - (differences @ update) ** 2
    return np.array(order, dtype=np.int64)
