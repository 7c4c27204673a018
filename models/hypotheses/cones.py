"""Geometry of the cone ``S @ w > 0`` of the weights that give some labels. Rows have length 1.

A row is decided when it is a nonnegative combination of the rows of ``S``. Whole-number data often
put a row exactly on a face of that cone, so a distance up to ``MARGIN`` counts as none. That loses
only models whose boundary passes within ``MARGIN`` of a row.
"""

import numpy as np
from scipy import optimize, special

from multiagentic.solvers.arrays import Floats, Ints

MARGIN = 1e-9


def spread_out(X: Floats) -> tuple[Floats, Floats, Floats]:
    """Unit rows along ``[X - centre, 1] @ basis`` that point evenly in all directions.

    Returns the rows, ``centre`` and ``basis``. Medians and repeated normalizing keep an outlier
    from pressing the other rows together.
    """
    centre = np.median(X, axis=0)
    scales = [np.median(gaps[gaps > 0]) if gaps.any() else 1.0 for gaps in np.abs(X - centre).T]
    basis = np.diag(1 / np.r_[scales, 1.0])
    rows = unit(np.column_stack([X - centre, np.ones(len(X))]) @ basis)
    for _ in range(3):
        _, roots, axes = np.linalg.svd(np.linalg.qr(rows, "r"), full_matrices=False)
        kept = roots > 1e-13 * roots[0]
        step = axes[kept].T / roots[kept]
        basis, rows = basis @ step, unit(rows @ step)
    return rows, centre, basis


def unit(rows: Floats) -> Floats:
    rows = rows / np.abs(rows).max(axis=-1, keepdims=True)
    return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True))


def combination(columns: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The nonnegative shares of ``columns`` that come nearest ``target``, and what is left over."""
    shares = np.maximum(optimize.nnls(columns, target, maxiter=50 * sum(columns.shape))[0], 0)
    return shares, target - columns @ shares


def conflict(S: Floats) -> Ints:
    """Rows with a weighted mean of 0, which no ``w`` can all make positive, if there are any."""
    shares, rest = combination(np.vstack([S.T, np.ones(len(S))]), np.r_[0 * S[0], 1.0])
    return np.flatnonzero((shares > 1e-14) & (rest @ rest <= MARGIN**2))


def moments(S: Floats) -> tuple[Floats, Floats]:
    """The mean and a root of the covariance of a standard normal in the cone, approximately.

    This is Minka's expectation propagation, with all the sites updated at once. It only steers the
    choice of rows and directions; no bound rests on it.
    """
    d = S.shape[1]
    precisions, shifts, mean, root = np.zeros(len(S)), np.zeros(len(S)), np.zeros(d), np.eye(d)
    for _ in range(100 if len(S) else 0):
        variances = np.square(S @ root).sum(axis=1)
        cavity = np.maximum(1 / variances - precisions, 1e-6)
        pull = S @ mean / variances - shifts
        z = np.maximum(pull / np.sqrt(cavity), -5)
        ratio = np.sqrt(2 / np.pi) / special.erfcx(-np.minimum(z, 30) / np.sqrt(2))
        tilted = cavity / (1 - ratio * (ratio + z))
        change = np.minimum(tilted - cavity, 1e13) - precisions
        precisions += 0.6 * change
        shifts += 0.6 * (((z + ratio) * tilted - z * cavity) / np.sqrt(cavity) - shifts)
        roots, axes = np.linalg.eigh(np.eye(d) + S.T * precisions @ S)
        root = axes / np.sqrt(np.maximum(roots, 1))
        mean = root @ (shifts @ S @ root)
        if np.abs(change * variances).max() < 3e-3:
            break
    return mean, root
