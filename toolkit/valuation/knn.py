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
from multiagentic.valuation.estimators import ValueEstimate
from multiagentic.valuation.utilities import Utility, require_labelled_rows

_WORKING_MEGABYTES = 32  # of distances at once


def knn_shapley(utility: Utility) -> ValueEstimate:
    """A pipeline's earlier steps are fitted once, on all the rows. Ties go to the earlier row."""
    model = require_labelled_rows(utility, "knn-shapley")
    data = model.data
    X, X_test = data.X, data.X_test
    classifier = model.estimator
    if isinstance(classifier, Pipeline):
        if len(classifier) > 1:
            steps = model.fitted(np.ones(len(data.y), dtype=bool))[:-1]
            X, X_test = steps.transform(X), steps.transform(X_test)
        classifier = classifier[-1]
    is_knn = isinstance(classifier, KNeighborsClassifier)
    classifier = clone(classifier) if is_knn else KNeighborsClassifier()
    if classifier.weights != "uniform":
        raise InputError("knn-shapley is exact only for weights='uniform'; use shapley")
    try:
        classifier.fit(X, data.y)
    except ValueError as error:
        raise InputError(f"knn-shapley needs rows of finite numbers: {error}") from None
    magnitudes.require_scale(check_array(X, accept_sparse="csr"), "features")
    metric = {k: v for k, v in classifier.effective_metric_params_.items() if v is not None}
    total, squares = np.zeros(len(data.y)), np.zeros(len(data.y))
    test_count = len(data.y_test)
    start = 0
    for distances in pairwise_distances_chunked(
        X_test, X, metric=classifier.effective_metric_, working_memory=_WORKING_MEGABYTES, **metric
    ):
        order = np.argsort(distances, axis=1, kind="stable")
        agrees = data.y == data.y_test[start : start + len(order), None]
        values = np.empty(order.shape)
        ranked = _values_by_rank(np.take_along_axis(agrees, order, axis=1), classifier.n_neighbors)
        np.put_along_axis(values, order, ranked, axis=1)
        total += values.sum(axis=0)
        squares += (values**2).sum(axis=0)
        start += len(order)
    mean = total / test_count
    stderr = np.sqrt(np.maximum(squares / test_count - mean**2, 0) / max(1, test_count - 1))
    caveat = "" if is_knn else ", in place of the model that was given"
    description = (
        f"Each row's exact Shapley value for the share of a test row's "
        f"{classifier.n_neighbors} nearest neighbours that have its label{caveat}. "
        "The standard errors are those of the choice of test rows."
    )
    return ValueEstimate(mean, stderr if test_count > 1 else None, description)


def _values_by_rank(agrees: Bools, k: int) -> Floats:
    """From the farthest row inward, each value differs from the last by a closed form."""
    drops = -np.diff(agrees.astype(np.float64), axis=1, append=0.0)
    steps = drops / np.maximum(np.arange(1, agrees.shape[1] + 1), k)
    return np.cumsum(steps[:, ::-1], axis=1)[:, ::-1]
