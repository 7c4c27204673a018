"""Geometry of the weights that give some labels, ``cone @ w > 0``. Rows have length 1.

A row is decided when it is a nonnegative combination of those of ``cone``. Whole-number data often
put a row exactly on a face of their hull, so a distance up to ``MARGIN`` counts as none. That loses
only models whose boundary passes within ``MARGIN`` of a row.
"""

import numpy as np
from scipy import optimize, special

from multiagentic.solvers.arrays import Bools, Floats, Ints

MARGIN = 1e-9
_BLOCK = 1024  # rows


def radial_isotropic_position(X: Floats) -> tuple[Floats, Floats, Floats]:
    """Unit rows along ``[X - centre, 1] @ basis`` that point evenly in all directions.

    Returns the rows, ``centre`` and ``basis``. Medians and repeated normalizing keep an outlier
    from pressing the other rows together.
    """
    centre = np.median(X, axis=0)
    scales = [np.median(gaps[gaps > 0]) if gaps.any() else 1.0 for gaps in np.abs(X - centre).T]
    basis = np.diag(1 / np.r_[scales, 1.0])
    rows = normalize(np.column_stack([X - centre, np.ones(len(X))]) @ basis)
    for _ in range(3):
        _, roots, axes = np.linalg.svd(np.linalg.qr(rows, "r"), full_matrices=False)
        kept = roots > 1e-13 * roots[0]
        step = axes[kept].T / roots[kept]
        basis, rows = basis @ step, normalize(rows @ step)
    return rows, centre, basis


def normalize(rows: Floats) -> Floats:
    rows = rows / np.abs(rows).max(axis=-1, keepdims=True)
    return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True))


def project(generators: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Onto the conic hull of the columns of ``generators``: the coefficients, and the residual."""
    coefficients, _ = optimize.nnls(generators, target, maxiter=50 * sum(generators.shape))
    coefficients = np.maximum(coefficients, 0)
    return coefficients, target - generators @ coefficients


def surely_in_hull(cone: Floats, centre: Floats, targets: Floats) -> Bools:
    """Prove many targets to be nonnegative combinations of the rows at once, by matrix products.

    Each row is weighted by its slack at ``centre``, a ``w`` inside the cone, as in Dikin's
    ellipsoid. The combination of least norm is then nonnegative for a target deep inside the hull.
    False proves nothing.
    """
    scaled = cone / (cone @ centre)[:, None]
    inverse = np.linalg.pinv(scaled)
    is_proved = np.zeros(len(targets), dtype=bool)
    for first in range(0, len(targets), _BLOCK):
        block = targets[first : first + _BLOCK]
        residuals = np.maximum(block @ inverse, 0) @ scaled - block
        is_proved[first : first + _BLOCK] = np.square(residuals).sum(axis=1) <= (MARGIN / 2) ** 2
    return is_proved


def infeasible_subset(cone: Floats) -> Ints:
    """Rows with a weighted mean of 0, if any. By Gordan's theorem no ``w`` makes all positive."""
    coefficients, residual = project(
        np.vstack([cone.T, np.ones(len(cone))]), np.r_[0 * cone[0], 1.0]
    )
    return np.flatnonzero((coefficients > 1e-14) & (residual @ residual <= MARGIN**2))


def expectation_propagation(cone: Floats) -> tuple[Floats, Floats]:
    """The mean and a root of the covariance of a standard normal in the cone, approximately.

    This is Minka's expectation propagation, with all the sites updated at once. It only steers the
    choice of rows and directions; no bound rests on it.
    """
    d = cone.shape[1]
    mean, root = np.zeros(d), np.eye(d)
    if not len(cone):
        return mean, root
    precisions, shifts = np.zeros(len(cone)), np.zeros(len(cone))  # of the sites
    for _ in range(100):
        variances = np.square(cone @ root).sum(axis=1)
        cavity_precision = np.maximum(1 / variances - precisions, 1e-6)
        cavity_shift = cone @ mean / variances - shifts
        z = np.maximum(cavity_shift / np.sqrt(cavity_precision), -5)
        ratio = np.sqrt(2 / np.pi) / special.erfcx(-np.minimum(z, 30) / np.sqrt(2))
        tilted = cavity_precision / (1 - ratio * (ratio + z))
        change = np.minimum(tilted - cavity_precision, 1e13) - precisions
        precisions += 0.6 * change
        shifts += 0.6 * (
            ((z + ratio) * tilted - z * cavity_precision) / np.sqrt(cavity_precision) - shifts
        )
        roots, axes = np.linalg.eigh(np.eye(d) + cone.T * precisions @ cone)
        root = axes / np.sqrt(np.maximum(roots, 1))
        mean = root @ (shifts @ cone @ root)
        if np.abs(change * variances).max() < 3e-3:
            break
    return mean, root
