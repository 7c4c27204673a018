"""The exact Shapley value of rows for nearest neighbours.

Jia et al., *Efficient task-specific data valuation for nearest neighbor algorithms*. The utility
is not the accuracy: for one test row it is the number of a coalition's ``k`` nearest rows that have
its label, over ``k``. The value is linear in the utility, so test rows are averaged.
"""

import numpy as np
from sklearn.base import clone
from sklearn.metrics import pairwise_distances_chunked
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from multiagentic.solvers import InputError, magnitudes
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.valuation.estimates import Estimate
from multiagentic.valuation.utilities import Utility, require_labelled_rows

_MEGABYTES = 32  # of distances at once


def knn_shapley(utility: Utility) -> Estimate:
    """A pipeline's earlier steps are fitted once, on all the rows. Ties go to the earlier row."""
    data = (model := require_labelled_rows(utility, "knn-shapley")).data
    X, X_test, last = data.X, data.X_test, model.estimator
    if isinstance(last, Pipeline):
        if len(last) > 1:
            steps = model.fitted(np.ones(len(data.y), dtype=bool))[:-1]
            X, X_test = steps.transform(X), steps.transform(X_test)
        last = last[-1]
    own = isinstance(last, KNeighborsClassifier)
    last = clone(last) if own else KNeighborsClassifier()
    if last.weights != "uniform":
        raise InputError("knn-shapley is exact only for weights='uniform'; use shapley")
    try:
        last.fit(X, data.y)
    except ValueError as error:
        raise InputError(f"knn-shapley needs rows of finite numbers: {error}") from None
    magnitudes.require_scale(check_array(X, accept_sparse="csr"), "features")
    metric = {k: v for k, v in last.effective_metric_params_.items() if v is not None}
    total, squares, tests, start = np.zeros(len(data.y)), np.zeros(len(data.y)), len(data.y_test), 0
    for distances in pairwise_distances_chunked(
        X_test, X, metric=last.effective_metric_, working_memory=_MEGABYTES, **metric
    ):
        order = np.argsort(distances, axis=1, kind="stable")
        agrees = data.y == data.y_test[start : start + len(order), None]
        values = np.empty(order.shape)
        ranked = _by_rank(np.take_along_axis(agrees, order, axis=1), last.n_neighbors)
        np.put_along_axis(values, order, ranked, axis=1)
        total, squares = total + values.sum(axis=0), squares + (values**2).sum(axis=0)
        start += len(order)
    mean = total / tests
    stderr = np.sqrt(np.maximum(squares / tests - mean**2, 0) / max(1, tests - 1))
    meaning = (
        f"Each row's exact Shapley value for the share of a test row's {last.n_neighbors} nearest "
        f"neighbours that have its label{'' if own else ', in place of the model that was given'}. "
        "The standard errors are those of the choice of test rows."
    )
    return Estimate(mean, stderr if tests > 1 else None, meaning)


def _by_rank(agrees: Bools, k: int) -> Floats:
    """From the farthest row inward, each value differs from the last by a closed form."""
    drops = -np.diff(agrees.astype(np.float64), axis=1, append=0.0)
    steps = drops / np.maximum(np.arange(1, agrees.shape[1] + 1), k)
    return np.cumsum(steps[:, ::-1], axis=1)[:, ::-1]
