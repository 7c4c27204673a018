"""Boundary pairs: a refused row, and a favoured one that it could pass itself off as."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from multiagentic.disclosure.population import Population
from multiagentic.models.hypotheses.version_space import stderr
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Ints

MAX_PAIRS = 10**7
METRICS = ("max", "top", "mean")
_TOP = 0.05
_BLOCK = 1000  # refused rows searched at once


@dataclass(frozen=True, eq=False)
class Pairs:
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

    def certainties(self, batches: Floats) -> dict[str, float]:
        """Each metric and its Monte Carlo error, from estimates of the chances of ``rows``."""
        chances = batches.mean(axis=0)
        gains, found = chances[self.favoured] - chances[self.refused], dict[str, float]()
        quota = _TOP * self.counts.sum()
        most = min(len(gains), int(quota) + 1)
        order = np.argpartition(-gains, most - 1)[:most]
        order = order[np.argsort(-gains[order], kind="stable")]
        inside = np.diff(np.minimum(self.counts[order].cumsum(), quota), prepend=0)
        chosen: Any = (order[:1], np.ones(1)), (order, inside), (slice(None), self.counts)
        for name, (places, weights) in zip(METRICS, chosen, strict=True):
            ends = (
                np.bincount(end[places], weights, len(chances))
                for end in (self.favoured, self.refused)
            )
            estimates = batches @ np.subtract(*ends) / weights.sum()
            found |= {name: float(estimates.mean()), f"{name}_stderr": float(stderr(estimates))}
        return found


def boundary_pairs(people: Population, radius: float) -> Pairs:
    """Those less than ``radius`` apart whose fixed features are the same."""
    placed = np.column_stack([people.points, 2 * radius * people.kinds])
    _, first, copy_of, copies = np.unique(
        np.column_stack([placed, people.favoured]),
        axis=0,
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    near = np.abs(people.margins[first]) < (radius * (1 + 1e-6) if people.is_linear else np.inf)
    refused, favoured = (
        np.flatnonzero(near & (people.favoured[first] == side)) for side in (False, True)
    )
    tree, found, total = KDTree(placed[first[favoured]]), [], 0
    for block in np.array_split(refused, 1 + len(refused) // _BLOCK):
        reached = tree.query_ball_point(placed[first[block]], radius, return_length=True)
        if (total := total + reached.sum()) > MAX_PAIRS:
            raise InputError(
                f"over {MAX_PAIRS:,} pairs lie within a radius of {radius:g}; take a smaller one"
            )
        paired = block[reached > 0]  # listing pairs costs several times what counting them does
        own = KDTree(placed[first[paired]])
        close = own.sparse_distance_matrix(tree, radius, output_type="ndarray")
        close = close[close["v"] < radius]
        found.append((paired[close["i"]], favoured[close["j"]], close["v"]))
    starts, ends, distances = map(np.concatenate, zip(*found, strict=True))
    is_used = np.bincount(np.r_[starts, ends], minlength=len(first)) > 0
    place, counts = np.cumsum(is_used) - 1, copies[starts] * copies[ends].astype(np.float64)
    return Pairs(
        first[is_used],
        place[starts],
        place[ends],
        distances,
        counts,
        np.flatnonzero(is_used[copy_of]),
    )
