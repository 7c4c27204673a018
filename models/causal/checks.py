"""A posterior predictive check: do the rows' residuals look like independent normal noise?"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from multiagentic.models.causal.equations import Equations
from multiagentic.models.causal.graphs import node_index
from multiagentic.solvers.arrays import Bools, Floats, Ints

FAULTS = {
    "curve": "a curve that the mechanism misses",
    "link": "noise shared with another node (a missing edge or a hidden cause)",
    "spread": "noise whose size changes with the parents",
    "shape": "skewed or heavy-tailed noise",
}
_MOST_ROWS = 2000


def predictive_check(
    data: Equations, draws: Sequence[Mapping[str, Floats]], rng: np.random.Generator
) -> pd.DataFrame:
    """For each node and fault, the share of draws in which some node's replicated noise shows it
    as much as this node's residuals do. Taking the worst node allows for their number.
    """
    rows = rng.permutation(data.values.shape[1])[:_MOST_ROWS]
    values, free = data.values[:, rows], ~data.held[:, rows]
    state, seen, worst = dict(zip(data.nodes, values, strict=True)), [], []
    parents = _standard(values, np.ones_like(free))
    causes, effects = np.array([[data.place[n] for n in edge] for edge in data.edges]).T
    squares = _standard(parents[causes] ** 2, free[effects])
    for draw in draws:
        means = np.array([data.mean(n, draw, state) + np.zeros(len(rows)) for n in data.nodes])
        trend = _standard(means, free)
        bent = np.vstack([squares, _standard(trend**2, free)])
        owners = np.concatenate([effects, np.arange(len(trend))])
        seen.append(_faults(values - means, free, trend, bent, owners))
        worst.append(_faults(rng.normal(size=free.shape), free, trend, bent, owners).max(axis=0))
    shares = (np.array(worst)[:, None] >= np.array(seen)).mean(axis=0)
    return pd.DataFrame(shares, node_index(data.nodes), list(FAULTS))


def _faults(noise: Floats, free: Bools, trend: Floats, bent: Floats, owners: Ints) -> Floats:
    """Statistics on the scale of a z-score. ``bent`` has squares of the ``owners``' inputs."""
    z, root = _standard(noise, free), np.sqrt(np.maximum(free.sum(axis=1), 1))
    square, curve = z * z, np.zeros(len(z))
    np.maximum.at(curve, owners, np.abs(np.vecdot(z[owners], bent)))
    links = np.abs(z @ z.T) / np.minimum.outer(root, root)
    np.fill_diagonal(links, 0)
    spread = np.abs(np.vecdot(_standard(square, free), trend))
    skew, tails = np.vecdot(square, z) / 6**0.5, (np.vecdot(square, square) - 3 * root**2) / 24**0.5
    return np.array(
        [curve / root, links.max(axis=1), spread / root, np.hypot(skew, tails) / root]
    ).T


def _standard(values: Floats, free: Bools) -> Floats:
    """Each row with mean 0 and variance 1 over its free cells, and 0 elsewhere or if constant."""
    count = np.maximum(free.sum(axis=1, keepdims=True), 1)
    centre = np.vecdot(values, free)[:, None] / count
    centred = (values - centre) * free
    size = np.sqrt(np.vecdot(centred, centred)[:, None] / count)
    return np.asarray(centred / np.where(size > 1e-12 * np.abs(centre), size, np.inf))
