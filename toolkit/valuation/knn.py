"""The exact Shapley value of rows for nearest neighbours.

Jia et al., *Efficient task-specific data valuation for nearest neighbor algorithms*. With classes
the utility is not the accuracy: for one test row it is the number of a coalition's ``k`` nearest
rows that have its label, over ``k``. With numbers it is minus the squared error of their mean,
where the training mean stands in for each neighbour that a small coalition lacks. The value is
linear in the utility, so test rows are averaged.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import pairwise_distances_chunked
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils import check_array

from multiagentic.solvers import InputError, magnitudes
from multiagentic.solvers.arrays import Floats
from multiagentic.valuation.estimators import ValueEstimate
from multiagentic.valuation.fitting import final_step
from multiagentic.valuation.utilities import ModelUtility, Utility, require_single_rows

_WORKING_MEGABYTES = 32  # of distances at once
_NEIGHBOURS = KNeighborsClassifier, KNeighborsRegressor


def knn_shapley(utility: Utility) -> ValueEstimate:
    """A pipeline's earlier steps are fitted once, on all the rows. Ties go to the earlier row."""
    model = require_single_rows(utility, "knn-shapley")
    y, y_test = model.data.y, model.data.y_test
    if y.ndim != 1:
        raise InputError("knn-shapley needs one target a row")
    if model.data.sample_weight is not None:
        raise InputError("knn-shapley takes no sample_weight; use out-of-fold or shapley")
    given = final_step(model.fitter.estimator)
    is_knn = isinstance(given, _NEIGHBOURS)
    neighbours = clone(given) if is_knn else KNeighborsRegressor()
    if neighbours.weights != "uniform":
        raise InputError("knn-shapley is exact only for weights='uniform'; use shapley")
    try:
        X, X_test = _coordinates(model)
        neighbours.fit(X, np.arange(len(y)) % 2)  # only to settle the metric
    except (ValueError, TypeError) as error:
        raise InputError(f"knn-shapley needs rows of numbers or categories: {error}") from None
    magnitudes.require_scale(check_array(X, accept_sparse="csr"), "features")
    unit = 1.0
    if not model.fitter.classifies:
        unit = float(y.std()) or 1.0
        y, y_test = (y - y.mean()) / unit, (y_test - y.mean()) / unit
    k = neighbours.n_neighbors
    metric = {name: v for name, v in neighbours.effective_metric_params_.items() if v is not None}
    total, squares = np.zeros(len(y)), np.zeros(len(y))
    start = 0
    for distances in pairwise_distances_chunked(
        X_test, X, metric=neighbours.effective_metric_, working_memory=_WORKING_MEGABYTES, **metric
    ):
        order = np.argsort(distances, axis=1, kind="stable")
        truth = y_test[start : start + len(order), None]
        if model.fitter.classifies:
            ranked = _values_of_mean(np.take_along_axis(y == truth, order, axis=1).astype(float), k)
        else:
            ranked = _values_of_squared_error(y[order], truth, k)
        values = np.empty(order.shape)
        np.put_along_axis(values, order, ranked, axis=1)
        total += values.sum(axis=0)
        squares += (values**2).sum(axis=0)
        start += len(order)
    mean = total / len(y_test)
    stderr = np.sqrt(np.maximum(squares / len(y_test) - mean**2, 0) / max(1, len(y_test) - 1))
    measure = f"the squared error that a test row's {k} nearest neighbours save over the mean"
    if model.fitter.classifies:
        measure = f"the share of a test row's {k} nearest neighbours that have its label"
    caveat = "" if is_knn else ", in place of the model that was given"
    description = (
        f"Each row's exact Shapley value for {measure}{caveat}. "
        "The standard errors are those of the choice of test rows."
    )
    return ValueEstimate(unit**2 * mean, unit**2 * stderr if len(y_test) > 1 else None, description)


def with_encoder(estimator: Any, X: Any) -> Any:
    """A bare nearest-neighbour model cannot be fitted on categories or gaps without one."""
    if isinstance(estimator, _NEIGHBOURS) and _needs_encoding(X):
        return make_pipeline(_encoder(), estimator)
    return estimator


def _coordinates(model: ModelUtility) -> tuple[Any, Any]:
    """The training and test rows as the model's last step sees them, but in numbers."""
    X, X_test = model.data.X, model.data.X_test
    estimator = model.fitter.seeded_clone(np.ones(len(model.players), dtype=bool))
    with model.fitter.quiet_context():
        while isinstance(estimator, Pipeline):
            if len(estimator) > 1:
                steps = estimator[:-1].fit(X, model.data.y)
                X, X_test = steps.transform(X), steps.transform(X_test)
            estimator = estimator[-1]
        if _needs_encoding(X) or _needs_encoding(X_test):
            encoder = _encoder().fit(X)
            X, X_test = encoder.transform(X), encoder.transform(X_test)
    return X, X_test


def _needs_encoding(X: Any) -> bool:
    if sparse.issparse(X) or X.ndim != 2:
        return False
    frame = pd.DataFrame(X, copy=False).infer_objects()
    return not all(kind.kind in "iufb" for kind in frame.dtypes) or bool(
        frame.isna().any(axis=None)
    )


def _encoder() -> Pipeline:
    """Numbers are standardized, so that their units do not drown the categories."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=categories
    )
    return make_pipeline(FunctionTransformer(_typed_frame), columns).set_output(transform="default")


def _typed_frame(X: Any) -> pd.DataFrame:
    frame = pd.DataFrame(X).infer_objects()
    frame = frame.set_axis([str(j) for j in range(frame.shape[1])], axis=1)
    return frame.astype(
        {name: float if kind.kind in "iuf" else str for name, kind in frame.dtypes.items()}
    )


def _values_of_mean(terms: Floats, k: int) -> Floats:
    """Shapley values for the sum of a coalition's first ``k`` terms over ``k``; a game a row.

    From the farthest row inward, each value differs from the last by a closed form.
    """
    drops = -np.diff(terms, axis=1, append=0.0)
    return _sums_from(drops / np.maximum(np.arange(1, terms.shape[1] + 1), k))


def _values_of_squared_error(y: Floats, truth: Floats, k: int) -> Floats:
    """Shapley values for ``2 * truth * m - m**2``, where ``m`` is as in ``_values_of_mean``.

    ``m**2`` has a term for each pair of ranks ``i < j``, which counts while both are among the
    coalition's first ``k``. In that game the two get ``member[j]`` each, and each other rank below
    ``j``, which can crowd ``j`` out, gets ``rival[j]``.
    """
    j = np.arange(1.0, y.shape[1] + 1)
    room = np.minimum(j, k)
    member = room * (room - 1) / (2 * j * np.maximum(j - 1, 1))
    rival = np.where(j > k, -2 * member / np.maximum(j - 2, 1), 0.0)
    before = np.cumsum(y, axis=1) - y

    def after(terms: Floats) -> Floats:
        return _sums_from(terms) - terms

    pairs: Floats = y * (member * before + after((member - rival) * y)) + after(rival * y * before)
    return _values_of_mean(2 * truth * y - y**2 / k, k) - 2 * pairs / k**2


def _sums_from(terms: Floats) -> Floats:
    """Each term plus those after it."""
    return np.cumsum(terms[:, ::-1], axis=1)[:, ::-1]
