"""The test that a quadratic form is convex, which forgives rounding and nothing more."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from multiagentic.solvers.arrays import Matrix

_DOUBLE_PRECISION = 1e-9  # of the largest entry
_SINGLE_PRECISION = 3e-7  # of the Frobenius norm, which bounds what rounding does to eigenvalues


def positive_semidefinite(symmetric: Matrix) -> Matrix | None:
    """The matrix if it is semidefinite, the mended matrix if rounding spoiled it, or else None.

    Rounding is judged on the matrix scaled to a unit diagonal, so that large entries in one place
    cannot excuse real concavity in another.
    """
    if _least_eigenvalue(symmetric) >= -_DOUBLE_PRECISION * abs(symmetric).max():
        return symmetric
    diagonal = symmetric.diagonal()
    is_empty = abs(symmetric).sum(axis=1) == 0
    if not ((diagonal > 0) | is_empty).all():
        return None
    scaling = sparse.diags_array(1 / np.sqrt(np.where(is_empty, 1.0, diagonal)))
    correlations = scaling @ symmetric @ scaling
    deficit = -_least_eigenvalue(correlations)
    if deficit > _SINGLE_PRECISION * np.sqrt((correlations * correlations).sum()):
        return None
    return symmetric + sparse.diags_array(deficit * diagonal)


def _least_eigenvalue(square: Matrix) -> float:
    """Found block by block, so that a large sparse matrix is not made dense as a whole."""
    if not sparse.issparse(square):
        return float(linalg.eigvalsh(square, subset_by_index=(0, 0))[0])
    square = sparse.csr_array(square)
    diagonal = square.diagonal()
    gershgorin_bounds = 2 * diagonal - abs(square).sum(axis=1)
    _, block = connected_components(square, directed=False)
    least = diagonal.min()
    for label in np.unique(block[gershgorin_bounds < 0]):
        inside = np.flatnonzero(block == label)
        least = min(least, _least_eigenvalue(square[inside][:, inside].toarray()))
    return float(least)
