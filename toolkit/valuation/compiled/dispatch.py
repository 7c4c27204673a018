"""Which kernel, if any, does what an estimator would do on these data."""

import importlib
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import pairwise_distances
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.valuation.data import TrainTestSplit

_MAX_PAIRS = 2 * 10**7  # of a training and a test row; past it, a search tree can be faster
_MAX_PREDICTIONS = 2 * 10**6  # held at once
_IRRELEVANT_PARAMETERS = {"copy", "copy_X", "n_jobs", "random_state", "verbose", "warm_start"}
# The settings that a kernel follows. Every other one must be at its default.
_SUPPORTED_PARAMETERS = {
    LogisticRegression: {"C", "alpha", "fit_intercept", "tol", "max_iter", "penalty"},
    Ridge: {"alpha", "fit_intercept", "solver"},
    GaussianNB: {"var_smoothing"},
    MultinomialNB: {"alpha", "fit_prior"},
    KNeighborsClassifier: {"n_neighbors", "algorithm", "leaf_size", "metric"},
    KNeighborsRegressor: {"n_neighbors", "algorithm", "leaf_size", "metric"},
    StandardScaler: set(),
    CountVectorizer: {
        *("analyzer", "binary", "lowercase", "ngram_range"),
        *("stop_words", "strip_accents", "token_pattern"),
    },
}


def _accuracy(predicted: Floats, y: Floats) -> Any:
    return (predicted == y).mean(axis=1)


def _balanced_accuracy(predicted: Floats, y: Floats) -> Any:
    return np.mean([_accuracy(predicted[:, y == k], k) for k in np.unique(y)], axis=0)


def _squared_error(predicted: Floats, y: Floats) -> Any:
    return ((predicted - y) ** 2).mean(axis=1)


_SCORES: dict[str, Callable[[Floats, Floats], Any]] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "r2": lambda predicted, y: 1 - _squared_error(predicted, y) / y.var(),
    "neg_mean_squared_error": lambda predicted, y: -_squared_error(predicted, y),
    "neg_root_mean_squared_error": lambda predicted, y: -np.sqrt(_squared_error(predicted, y)),
    "neg_mean_absolute_error": lambda predicted, y: -np.abs(predicted - y).mean(axis=1),
}


@dataclass(frozen=True, eq=False)
class CompiledModel:
    """``kernel`` is a name, so that a worker loads its own cached machine code."""

    kernel: str
    arguments: tuple[Any, ...]
    scoring: str
    y_test: Floats
    shape: tuple[int, int]

    def scores(self, masks: Bools, axis: int) -> Floats:
        """A score for each mask of rows or columns, or NaN where scikit-learn must decide."""
        module, name = self.kernel.split(".")
        predict = getattr(importlib.import_module(f"{__package__}.{module}"), name)
        everything = np.ones((1, self.shape[1 - axis]), dtype=bool)
        found = np.empty(len(masks))
        step = 1 + _MAX_PREDICTIONS // len(self.y_test)
        for start in range(0, len(masks), step):
            part = slice(start, start + step)
            batch = np.ascontiguousarray(masks[part])
            predicted = np.zeros((len(batch), len(self.y_test)))
            is_reliable = np.zeros(len(batch), bool)
            pair = (everything, batch) if axis else (batch, everything)
            predict(*pair, predicted, is_reliable, *self.arguments)
            with np.errstate(all="ignore"):
                found[part] = np.where(
                    is_reliable, _SCORES[self.scoring](predicted, self.y_test), np.nan
                )
        return found


def find_compiled_model(
    estimator: Any, data: TrainTestSplit, scoring: str, by_rows: bool
) -> CompiledModel | None:
    """``estimator`` has been fitted on all of ``data`` once, so both are known to be valid."""
    steps = [step for _, step in estimator.steps] if type(estimator) is Pipeline else [estimator]
    *preprocessing, model = steps
    if scoring not in _SCORES or len(preprocessing) > 1 or data.y.ndim != 1:
        return None
    if not all(map(_is_supported, steps)) or is_classifier(model) != ("accuracy" in scoring):
        return None
    y, y_test = data.y, data.y_test
    classes = 0
    if is_classifier(model):
        labels, codes = np.unique(np.concatenate([y, y_test]), return_inverse=True)
        y, y_test = codes[: len(y)], codes[len(y) :]
        classes = len(labels)
    elif y.dtype == np.float32:
        return None
    X, X_test = data.X, data.X_test
    preprocessor = type(preprocessing[0]) if preprocessing else None
    if preprocessor is CountVectorizer and by_rows and type(model) is MultinomialNB:
        vectorizer = clone(preprocessing[0])
        X, X_test = vectorizer.fit_transform(X), vectorizer.transform(X_test)
    elif preprocessor not in (None, StandardScaler):
        return None
    X, X_test = _as_float64(X), _as_float64(X_test)
    if X is None or X_test is None:
        return None
    found = _select_kernel(
        model, preprocessor, X, np.array(y, dtype=np.float64), X_test, classes, by_rows
    )
    if found is None:
        return None
    return CompiledModel(*found, scoring, np.array(y_test, dtype=np.float64), X.shape)


def _is_supported(step: Any) -> bool:
    if type(step) not in _SUPPORTED_PARAMETERS:
        return False
    defaults = type(step)().get_params()
    free = _SUPPORTED_PARAMETERS[type(step)] | _IRRELEVANT_PARAMETERS
    return all(
        name in free or np.array_equal(value, defaults[name])
        for name, value in step.get_params(deep=False).items()
    )


def _as_float64(X: Any) -> Any:
    """``None`` for data that scikit-learn would not treat as finite double-precision numbers."""
    types = getattr(X, "dtypes", None)
    for dtype in [getattr(X, "dtype", np.dtype(object))] if types is None else np.ravel(types):
        if dtype != np.float64 and dtype.kind not in "iub":
            return None
    if sparse.issparse(X):
        return sparse.csr_array(X, dtype=np.float64)
    X = np.array(X, dtype=np.float64, order="C")
    return X if X.ndim == 2 and np.isfinite(X).all() else None


def _select_kernel(
    model: Any, preprocessor: Any, X: Any, y: Floats, X_test: Any, classes: int, by_rows: bool
) -> tuple[str, tuple[Any, ...]] | None:
    kind = type(model)
    standardize = preprocessor is StandardScaler
    is_dense = not sparse.issparse(X) and not sparse.issparse(X_test)
    if kind in (MultinomialNB, Ridge) and not (
        isinstance(model.alpha, numbers.Real) and float(model.alpha) > 0
    ):
        return None
    if kind is MultinomialNB and not standardize:
        settings = float(model.alpha), bool(model.fit_prior), preprocessor is CountVectorizer
        return "_naive_bayes.multinomial", (
            _csr_arrays(X),
            y,
            _csr_arrays(X_test),
            classes,
            *settings,
        )
    if kind in (KNeighborsClassifier, KNeighborsRegressor):
        k = int(model.n_neighbors)
        if model.metric not in ("minkowski", "euclidean") or len(y) * X_test.shape[0] > _MAX_PAIRS:
            return None
        if by_rows and not standardize:
            return "_neighbours.from_order", (*_sorted_neighbours(X, X_test), y, classes, k)
        return (
            ("_neighbours.from_data", (X, y, X_test, classes, standardize, k)) if is_dense else None
        )
    if not is_dense:
        return None
    if kind is GaussianNB:
        return "_naive_bayes.gaussian", (
            X,
            y,
            X_test,
            classes,
            standardize,
            float(model.var_smoothing),
        )
    if kind is Ridge and model.solver in ("auto", "cholesky", "svd"):
        ridge_settings = float(model.alpha), bool(model.fit_intercept)
        return "_ridge.predict", (X, y, X_test, standardize, *ridge_settings)
    if kind is LogisticRegression and getattr(model, "penalty", "l2") in ("l2", "deprecated"):
        C = getattr(model, "C", None)
        if not isinstance(C, numbers.Real):  # from scikit-learn 1.10, alpha takes its place
            C = 1 / model.alpha if model.alpha else np.inf
        lbfgs_settings = float(C), bool(model.fit_intercept), float(model.tol), int(model.max_iter)
        return "_logistic.predict", (X, y, X_test, classes, standardize, *lbfgs_settings)
    return None


def _csr_arrays(X: Any) -> tuple[Any, ...]:
    X = sparse.csr_array(X)
    return X.indptr.astype(np.uint64), X.indices.astype(np.uint32), X.data


def _sorted_neighbours(X: Any, X_test: Any) -> tuple[Any, Floats, float]:
    """Training rows from the nearest, their squared distances, and what counts as a tie."""
    from multiagentic.valuation.compiled._neighbours import TIE_TOLERANCE

    squared = pairwise_distances(X_test, X) ** 2
    order = np.argsort(squared, axis=1)
    tie_tolerance = TIE_TOLERANCE * sum(
        float((part * part).sum(axis=1).max()) for part in (X, X_test)
    )
    return order, np.take_along_axis(squared, order, axis=1), tie_tolerance
