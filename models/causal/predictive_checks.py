"""A posterior predictive check: whether the residuals look like independent normal noise.

A discrete node's residuals are randomized quantile residuals, which are normal if it is right.
"""

import itertools

import numpy as np
import pandas as pd

from multiagentic.models.causal.graphs import node_index
from multiagentic.models.causal.regressions import NodeRegressions, batches
from multiagentic.solvers.arrays import Bools, Floats, Ints

FAULTS = {
    "curve": "a curve that the mechanism misses",
    "link": "noise shared with another node (a missing edge or a hidden cause)",
    "spread": "noise whose size changes with the parents",
    "shape": "skewed or heavy-tailed noise",
    "interaction": "an interaction of parents that the mechanism misses",
}
_MOST_ROWS = 2000
_MOST_PRODUCTS = 5000  # of two terms, shared out among the nodes
_BATCH_FACTOR = 20  # all nodes together may fill so many batches of cells


def predictive_check(
    regressions: NodeRegressions, draws: Floats, rng: np.random.Generator
) -> pd.DataFrame:
    """Posterior predictive p-values for each node and fault.

    Each is the share of draws in which some node's replicated noise shows the fault as much as
    this node's residuals do. Taking the worst node allows for their number.
    """
    rows = rng.permutation(regressions.row_count)[:_MOST_ROWS]
    is_used = np.array([mechanism.rows[rows] for mechanism in regressions.mechanisms.values()])
    squares, products = _probes(regressions, rows, is_used)
    realized, replicated = [], []
    for batch in batches(draws, is_used.size // _BATCH_FACTOR):
        residuals, means = np.zeros((2, len(batch), *is_used.shape))
        for j, (node, mechanism) in enumerate(regressions.mechanisms.items()):
            if is_used[j].any():
                own = rows[is_used[j]]
                eta, extra = regressions.conditional(node, batch, own)
                y = mechanism.family.codes(regressions.state[node][own])
                residuals[:, j, is_used[j]] = mechanism.family.noise(y, eta, extra, rng)
                means[:, j, is_used[j]] = eta[:, 0]
        for noise, mean in zip(residuals, means, strict=True):
            fitted = _standardize(mean, is_used)
            probes = is_used, fitted, _standardize(fitted**2, is_used), squares, products
            realized.append(_discrepancies(noise, *probes))
            replicated.append(_discrepancies(rng.normal(size=noise.shape), *probes).max(axis=0))
    p_values = (np.array(replicated)[:, None] >= np.array(realized)).mean(axis=0)
    return pd.DataFrame(p_values, node_index(regressions.nodes), list(FAULTS))


def _probes(regressions: NodeRegressions, rows: Ints, is_used: Bools) -> list[tuple[Floats, Ints]]:
    """The squares of each node's terms, and their products, each with the position of its node."""
    state = {node: values[rows] for node, values in regressions.state.items()}
    joint_count = sum(len(parents) > 1 for parents in regressions.graph.pred.values())
    squares, products = [], []
    for j, mechanism in enumerate(regressions.mechanisms.values()):
        terms = [(one.parent, np.nan_to_num(one(state)) / one.spread) for one in mechanism.terms]
        squares += [(column**2, j) for _, column in terms]
        pairs = (a * b for (p, a), (q, b) in itertools.combinations(terms, 2) if p != q)
        own = np.array(list(itertools.islice(pairs, _MOST_PRODUCTS // max(joint_count, 1))))
        if len(own) and is_used[j].any():
            # Only the part that the design cannot fit is left in the residuals.
            design = np.array(regressions.design(mechanism.node, rows[is_used[j]])).T
            design /= np.maximum(np.abs(design).max(axis=0), 1e-300)
            used = own[:, is_used[j]].T
            own[:, is_used[j]] = (used - design @ np.linalg.lstsq(design, used)[0]).T
            products += [(one, j) for one in own if np.abs(one[is_used[j]]).max() > 1e-6]
    found = []
    for probes in (squares, products):
        owners = np.array([j for _, j in probes], dtype=np.int64)
        columns = np.reshape([column for column, _ in probes], (len(probes), len(rows)))
        found.append((_standardize(columns, is_used[owners]), owners))
    return found


def _discrepancies(
    noise: Floats,
    is_natural: Bools,
    fitted_means: Floats,
    squared_means: Floats,
    squares: tuple[Floats, Ints],
    products: tuple[Floats, Ints],
) -> Floats:
    """Statistics on the scale of a z-score."""
    z = _standardize(noise, is_natural)
    root_count = np.sqrt(np.maximum(is_natural.sum(axis=1), 1))
    square = z * z
    curve = np.abs(np.vecdot(z, squared_means))
    interaction = np.zeros(len(z))
    for largest, (columns, owners) in ((curve, squares), (interaction, products)):
        np.maximum.at(largest, owners, np.abs(np.vecdot(z[owners], columns)))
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
            interaction / root_count,
        ]
    ).T


def _standardize(values: Floats, is_natural: Bools) -> Floats:
    """Each row with mean 0 and variance 1 over its free cells, and 0 elsewhere or if constant."""
    count = np.maximum(is_natural.sum(axis=1, keepdims=True), 1)
    centre = np.vecdot(values, is_natural)[:, None] / count
    centred = (values - centre) * is_natural
    size = np.sqrt(np.vecdot(centred, centred)[:, None] / count)
    return np.asarray(centred / np.where(size > 1e-12 * np.abs(centre), size, np.inf))
