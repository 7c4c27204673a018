"""Boundary pairs: a refused row, and a favoured one that it could pass itself off as."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from multiagentic.disclosure.decisions import ScoredRows
from multiagentic.models.hypotheses.version_space import stderr
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Ints

MAX_PAIRS = 10**7
METRICS = ("max", "top", "mean")
_TOP_SHARE = 0.05
_BLOCK_ROWS = 1000  # refused rows searched at once


@dataclass(frozen=True, eq=False)
class BoundaryPairs:
    """``rows`` are positions, one for each distinct point in a pair; the ends index ``rows``.

    ``counts`` is the number of pairs that each stands for, since rows can repeat. ``involved`` has
    every row in a pair, copies included.
    """

    rows: Ints
    refused: Ints
    favoured: Ints
    distances: Floats
    counts: Floats
    involved: Ints

    def certainties(self, batch_means: Floats) -> dict[str, float]:
        """Each metric and its Monte Carlo error, from batch means of the rows' probabilities."""
        probabilities = batch_means.mean(axis=0)
        gains = probabilities[self.favoured] - probabilities[self.refused]
        quota = _TOP_SHARE * self.counts.sum()
        top_count = min(len(gains), int(quota) + 1)
        top = np.argpartition(-gains, top_count - 1)[:top_count]
        top = top[np.argsort(-gains[top], kind="stable")]
        top_weights = np.diff(np.minimum(self.counts[top].cumsum(), quota), prepend=0)
        # Each metric is a weighted mean over some of the pairs.
        weightings: dict[str, tuple[Ints | slice, Floats]] = {
            "max": (top[:1], np.ones(1)),
            "top": (top, top_weights),
            "mean": (slice(None), self.counts),
        }
        certainties = {}
        for name, (pairs, weights) in weightings.items():
            as_favoured = np.bincount(self.favoured[pairs], weights, len(probabilities))
            as_refused = np.bincount(self.refused[pairs], weights, len(probabilities))
            estimates = batch_means @ (as_favoured - as_refused) / weights.sum()
            certainties[name] = float(estimates.mean())
            certainties[f"{name}_stderr"] = float(stderr(estimates))
        return certainties


def edit_pairs(refused: Ints, distances: Floats) -> BoundaryPairs:
    """Each of these people, paired with an edit of their own profile."""
    count = len(refused)
    ends = np.arange(count)
    return BoundaryPairs(
        np.tile(refused, 2), ends, count + ends, distances, np.ones(count), refused
    )


def boundary_pairs(people: ScoredRows, radius: float) -> BoundaryPairs:
    """Those less than ``radius`` apart whose fixed features are the same."""
    # The last coordinate puts rows whose fixed features differ out of each other's reach.
    coordinates = np.column_stack([people.points, 2 * radius * people.strata])
    _, first, copy_of, copies = np.unique(
        np.column_stack([coordinates, people.favoured]),
        axis=0,
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    is_near_boundary = np.abs(people.margins[first]) < (
        radius * (1 + 1e-6) if people.is_linear else np.inf
    )
    refused, favoured = (
        np.flatnonzero(is_near_boundary & (people.favoured[first] == side))
        for side in (False, True)
    )
    favoured_tree = KDTree(coordinates[first[favoured]])
    found = []
    total = 0
    for block in np.array_split(refused, 1 + len(refused) // _BLOCK_ROWS):
        neighbour_counts = favoured_tree.query_ball_point(
            coordinates[first[block]], radius, return_length=True
        )
        total += neighbour_counts.sum()
        if total > MAX_PAIRS:
            raise InputError(
                f"over {MAX_PAIRS:,} pairs lie within a radius of {radius:g}; take a smaller one"
            )
        paired = block[
            neighbour_counts > 0
        ]  # listing pairs costs several times what counting them does
        refused_tree = KDTree(coordinates[first[paired]])
        close = refused_tree.sparse_distance_matrix(favoured_tree, radius, output_type="ndarray")
        close = close[close["v"] < radius]
        found.append((paired[close["i"]], favoured[close["j"]], close["v"]))
    starts, ends, distances = map(np.concatenate, zip(*found, strict=True))
    is_used = np.bincount(np.r_[starts, ends], minlength=len(first)) > 0
    position = np.cumsum(is_used) - 1
    counts = copies[starts] * copies[ends].astype(np.float64)
    return BoundaryPairs(
        first[is_used],
        position[starts],
        position[ends],
        distances,
        counts,
        np.flatnonzero(is_used[copy_of]),
    )
