"""A posterior predictive check: whether the residuals look like independent normal noise."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from multiagentic.models.causal.graphs import node_index
from multiagentic.models.causal.regressions import NodeRegressions
from multiagentic.solvers.arrays import Bools, Floats, Ints

FAULTS = {
    "curve": "a curve that the mechanism misses",
    "link": "noise shared with another node (a missing edge or a hidden cause)",
    "spread": "noise whose size changes with the parents",
    "shape": "skewed or heavy-tailed noise",
}
_MOST_ROWS = 2000


def predictive_check(
    regressions: NodeRegressions, draws: Sequence[Mapping[str, Floats]], rng: np.random.Generator
) -> pd.DataFrame:
    """Posterior predictive p-values for each node and fault.

    Each is the share of draws in which some node's replicated noise shows the fault as much as
    this node's residuals do. Taking the worst node allows for their number.
    """
    rows = rng.permutation(regressions.values.shape[1])[:_MOST_ROWS]
    values = regressions.values[:, rows]
    is_natural = ~regressions.is_intervened[:, rows]
    state = dict(zip(regressions.nodes, values, strict=True))
    realized, replicated = [], []
    parents = _standardize(values, np.ones_like(is_natural))
    causes, effects = np.array(
        [[regressions.position[n] for n in edge] for edge in regressions.edges]
    ).T
    squares = _standardize(parents[causes] ** 2, is_natural[effects])
    for draw in draws:
        means = np.array(
            [regressions.mean(n, draw, state) + np.zeros(len(rows)) for n in regressions.nodes]
        )
        fitted_means = _standardize(means, is_natural)
        squared_inputs = np.vstack([squares, _standardize(fitted_means**2, is_natural)])
        owners = np.concatenate([effects, np.arange(len(fitted_means))])
        realized.append(
            _discrepancies(values - means, is_natural, fitted_means, squared_inputs, owners)
        )
        replicated.append(
            _discrepancies(
                rng.normal(size=is_natural.shape), is_natural, fitted_means, squared_inputs, owners
            ).max(axis=0)
        )
    p_values = (np.array(replicated)[:, None] >= np.array(realized)).mean(axis=0)
    return pd.DataFrame(p_values, node_index(regressions.nodes), list(FAULTS))


def _discrepancies(
    noise: Floats, is_natural: Bools, fitted_means: Floats, squared_inputs: Floats, owners: Ints
) -> Floats:
    """Statistics on the scale of a z-score. ``owners`` has the node of each squared input."""
    z = _standardize(noise, is_natural)
    root_count = np.sqrt(np.maximum(is_natural.sum(axis=1), 1))
    square = z * z
    curve = np.zeros(len(z))
    np.maximum.at(curve, owners, np.abs(np.vecdot(z[owners], squared_inputs)))
    links = np.abs(z @ z.T) / np.minimum.outer(root_count, root_count)
    np.fill_diagonal(links, 0)
    spread = np.abs(np.vecdot(_standardize(square, is_natural), fitted_means))
    skew = np.vecdot(square, z) / 6**0.5
    kurtosis = (np.vecdot(square, square) - 3 * root_count**2) / 24**0.5
    return np.array(
        [
            curve / root_count,
            links.max(axis=1),
            spread / root_count,
            np.hypot(skew, kurtosis) / root_count,
        ]
    ).T


def _standardize(values: Floats, is_natural: Bools) -> Floats:
    """Each row with mean 0 and variance 1 over its free cells, and 0 elsewhere or if constant."""
    count = np.maximum(is_natural.sum(axis=1, keepdims=True), 1)
    centre = np.vecdot(values, is_natural)[:, None] / count
    centred = (values - centre) * is_natural
    size = np.sqrt(np.vecdot(centred, centred)[:, None] / count)
    return np.asarray(centred / np.where(size > 1e-12 * np.abs(centre), size, np.inf))
