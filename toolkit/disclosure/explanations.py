"""The rows that would be published as examples, before any is held back."""

import numpy as np
from scipy.spatial import KDTree, distance

from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Ints

EXPLANATION_METHODS = ("all", "medoids", "mmd-critic")
MAX_COUNT = 1000
_POOL_ROWS = 4000  # rows among which the search starts


def select_examples(points: Floats, method: str, count: int, rng: np.random.Generator) -> Ints:
    if method == "all":
        return np.arange(len(points))
    if count > MAX_COUNT:
        raise InputError(f"at most {MAX_COUNT:,} prototypes can be chosen, not {count:,}")
    distinct = np.unique(points, axis=0, return_index=True)[1]
    if count >= len(distinct):
        return np.sort(distinct)
    pool = np.sort(rng.permutation(len(points))[:_POOL_ROWS])
    if method == "medoids":
        return np.unique(medoids(points, pool, count, rng))
    return np.unique(mmd_critic(points, pool, count))


def medoids(points: Floats, pool: Ints, count: int, rng: np.random.Generator) -> Ints:
    """FasterPAM on the pool; with more rows, each medoid then moves to the best of its own."""
    import kmedoids

    distances = distance.squareform(distance.pdist(points[pool]))
    seed = int(rng.integers(2**31))
    chosen = pool[kmedoids.fasterpam(distances, count, random_state=seed, n_cpu=1).medoids]
    if len(pool) < len(points):
        nearest = KDTree(points[chosen]).query(points)[1]
        for k in np.unique(nearest):
            members = np.flatnonzero(nearest == k)
            candidates = np.r_[chosen[k], rng.permutation(members)[: 10**7 // len(members)]]
            chosen[k] = candidates[
                distance.cdist(points[candidates], points[members]).sum(axis=1).argmin()
            ]
    return np.asarray(chosen)


def mmd_critic(points: Floats, pool: Ints, count: int) -> Ints:
    """Greedy prototypes, then a tenth as many criticisms, from the pool.

    Prototypes shrink the maximum mean discrepancy from all the rows, under a Gaussian kernel of the
    median squared distance. Criticisms are where it stays largest, kept apart by a log-determinant.
    """
    squared_distances = distance.pdist(points[pool], "sqeuclidean")
    bandwidth = np.median(squared_distances[squared_distances > 0])
    kernel = np.exp(-distance.squareform(squared_distances) / bandwidth)
    blocks = np.array_split(points, 1 + len(points) // 2000)
    mean_embedding = sum(
        np.exp(-distance.cdist(points[pool], b, "sqeuclidean") / bandwidth).sum(axis=1)
        for b in blocks
    ) / len(points)
    chosen: list[int] = []
    is_eligible = np.ones(len(pool), dtype=bool)  # not chosen, and no copy of one that is
    kernel_sums = np.zeros(len(pool))  # over the prototypes
    for size in range(1, count - count // 10 + 1):
        best = int(np.where(is_eligible, size * mean_embedding - kernel_sums, -np.inf).argmax())
        chosen.append(best)
        kernel_sums += kernel[best]
        is_eligible &= kernel[best] < 1

    witness = np.abs(mean_embedding - kernel_sums / len(chosen))
    # A criticism multiplies the determinant by its variance given the earlier ones.
    variance = np.ones(len(pool))
    cholesky = np.empty((0, len(pool)))
    for _ in range(count // 10):
        best = int(np.where(is_eligible, witness + np.log(variance), -np.inf).argmax())
        chosen.append(best)
        row = (kernel[best] - cholesky[:, best] @ cholesky) / np.sqrt(variance[best])
        cholesky = np.vstack([cholesky, row])
        variance = np.maximum(variance - row**2, 1e-12)
        is_eligible &= kernel[best] < 1
    return pool[chosen]
