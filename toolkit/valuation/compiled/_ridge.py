"""``Ridge``, by the normal equations of the rows or of the columns, whichever are fewer."""

import numpy as np

from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.compiling import inner, kernel
from multiagentic.valuation.compiled._subsets import (
    add_scaled,
    coalition_matrices,
    dot,
    member_indices,
    moments,
)

_MIN_PIVOT = 1e-7  # of its diagonal entry; below it, two solvers can differ in the eighth digit


@inner
def _cholesky_solve(A: Floats, b: Floats, alpha: float) -> bool:
    """Overwrite ``b`` with the solution of ``(A + alpha I) x = b``, if that is well posed."""
    for i in range(len(b)):
        for j in range(i):
            A[i, j] = (A[i, j] - dot(A[i, :j], A[j, :j])) / A[j, j]
        pivot = A[i, i] + alpha - dot(A[i, :i], A[i, :i])
        if not pivot > _MIN_PIVOT * (A[i, i] + alpha):
            return False
        A[i, i] = np.sqrt(pivot)
        b[i] = (b[i] - dot(A[i, :i], b[:i])) / A[i, i]
    for i in range(len(b) - 1, -1, -1):
        b[i] /= A[i, i]
        add_scaled(b, -b[i], A[i, :i])
    return True


@kernel
def predict(
    row_masks: Bools,
    column_masks: Bools,
    predictions: Floats,
    is_reliable: Bools,
    class_scores: Floats,
    errors: Floats,
    X: Floats,
    y: Floats,
    X_test: Floats,
    standardize: bool,
    alpha: float,
    intercept: bool,
) -> None:
    for c in range(len(predictions)):
        rows, columns = member_indices(row_masks, c), member_indices(column_masks, c)
        train, test = coalition_matrices(X, X_test, rows, columns, standardize)
        target = y[rows]
        centre = np.zeros(len(columns))
        offset = 0.0
        if intercept:
            centre = moments(train)[0]
            offset = target.sum() / len(rows)
            for i in range(len(rows)):
                add_scaled(train[i], -1.0, centre)
                target[i] -= offset
        is_wide = len(columns) > len(rows)
        if is_wide:
            is_reliable[c] = _cholesky_solve(train @ train.T, target, alpha)
        w = np.zeros(len(columns))
        for i in range(len(rows)):
            add_scaled(w, target[i], train[i])
        if not is_wide:
            is_reliable[c] = _cholesky_solve(train.T @ train, w, alpha)
        offset -= dot(centre, w)
        for t in range(len(test)):
            predictions[c, t] = dot(test[t], w) + offset
