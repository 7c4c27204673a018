"""Classifiers that are fitted to the labels: a Bayesian linear one, or the user's estimator."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import special

from multiagentic.labeling.classes import Classes
from multiagentic.labeling.evidence import Evidence
from multiagentic.models import LinearClass, LinearVersionSpace
from multiagentic.models.hypotheses.features import encode_features
from multiagentic.models.hypotheses.labelled_design import loadings
from multiagentic.models.hypotheses.noisy_posterior import MAX_WEIGHTS
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Ints

_WEIGHT_SCALE, _INTERCEPT_SCALE = 0.6, 2.0  # the prior's deviations, in units of the probit's noise
_POSTERIOR_DRAWS, _BOOTSTRAP_DRAWS = 200, 40
_FEW_LABELS = 30  # under which an estimator may fail to fit, and the bootstrap says little


class Classifier(Protocol):
    """A fitted model of the pool."""

    n_draws: int
    is_linear: bool

    @property
    def probabilities(self) -> Floats:
        """Rows × classes."""

    @property
    def model(self) -> dict[str, Any] | None:
        """Its parameters in plain numbers, if it has such."""

    def draws(self, rng: np.random.Generator) -> Iterator[Ints]:
        """The predictions of ``n_draws`` other models that the labels leave plausible."""


def standardize(features: Floats) -> tuple[Floats, Floats, Floats]:
    """The columns, and their centres and units. An indicator keeps its unit, however rare it is."""
    sizes = np.abs(features).max(axis=0).clip(np.finfo(np.float64).tiny)
    scaled = features / sizes  # so that no square overflows
    centres, units = scaled.mean(axis=0), scaled.std(axis=0)
    is_two_valued = ((scaled == scaled.min(axis=0)) | (scaled == scaled.max(axis=0))).all(axis=0)
    units = np.where(is_two_valued, np.ptp(scaled, axis=0), units)
    is_constant = units == 0
    units[is_constant] = 1
    sizes[is_constant] = 1
    return (scaled - centres) / units, centres * sizes, units * sizes


class LinearLearner:
    """Probit regression with a Gaussian prior on standardized columns."""

    def __init__(self, hypotheses: LinearClass, classes: Classes) -> None:
        self.hypotheses, self.classes, self.n_rows = hypotheses, classes, hypotheses.n_rows
        self.features, self.centres, self.units = standardize(hypotheses.features)
        weights = (self.features.shape[1] + 1) * len(classes.names)
        if weights > MAX_WEIGHTS:
            raise InputError(
                f"a linear class takes {MAX_WEIGHTS:,} weights, not {weights:,} (columns times "
                "classes); give an estimator in its place"
            )

    def train(self, evidence: Evidence, rows: Ints) -> "Probit":
        return Probit(self, rows, evidence.codes[rows])


class Probit:
    n_draws = _POSTERIOR_DRAWS
    is_linear = True

    def __init__(self, learner: LinearLearner, rows: Ints, codes: Ints) -> None:
        self._learner = learner
        self._loadings = loadings(len(learner.classes.names))
        self._posterior = LinearVersionSpace(
            learner.features[rows],
            codes,
            prior="gaussian",
            noise=1.0,
            scale=np.append(np.full(len(learner.units), _WEIGHT_SCALE), _INTERCEPT_SCALE),
            classes=range(len(self._loadings)),
        ).approximation

    @functools.cached_property
    def probabilities(self) -> Floats:
        return self._posterior.probabilities(self._learner.features)

    @property
    def model(self) -> dict[str, Any]:
        """The posterior mean, in the columns' own units."""
        learner = self._learner
        standard = self._posterior.mean.reshape(-1, len(learner.units) + 1)
        weights = standard[:, :-1] / learner.units
        intercepts = standard[:, -1] - weights @ learner.centres
        model: dict[str, Any] = {"features": learner.hypotheses.feature_names}
        if not learner.classes.is_yes_or_no:
            model["classes"] = list(learner.classes.names)
        if len(weights) == 1:
            return model | {"weights": weights[0].tolist(), "intercept": float(intercepts[0])}
        return model | {"weights": weights.tolist(), "intercept": intercepts.tolist()}

    def draws(self, rng: np.random.Generator) -> Iterator[Ints]:
        mean, factor = self._posterior.mean, np.linalg.cholesky(self._posterior.covariance)
        for _ in range(self.n_draws):
            drawn = mean + factor @ rng.normal(size=len(mean))
            weights = self._loadings @ drawn.reshape(self._loadings.shape[1], -1)
            yield (self._learner.features @ weights[:, :-1].T + weights[:, -1]).argmax(axis=1)


class EstimatorLearner:
    """Clones of a scikit-learn classifier."""

    def __init__(self, estimator: Any, X: Any, classes: Classes) -> None:
        if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
            raise InputError("the estimator must be an instance of a scikit-learn classifier")
        if not any(hasattr(estimator, name) for name in ("predict_proba", "decision_function")):
            raise InputError("the estimator must have predict_proba or decision_function")
        if isinstance(X, str) or not (hasattr(X, "shape") or isinstance(X, list | tuple)):
            raise InputError("an estimator needs the rows to label, as X=")
        self.estimator, self.classes = estimator, classes
        self.X = X.tocsr() if hasattr(X, "tocsr") else X
        self.n_rows: int = X.shape[0] if hasattr(X, "shape") else len(X)
        if not self.n_rows:
            raise InputError("X has no rows")

    @functools.cached_property
    def features(self) -> Floats | None:
        """``X`` in numbers, unless it is no table or too wide a one."""
        if len(getattr(self.X, "shape", ())) == 2:
            with contextlib.suppress(InputError, TypeError):  # cells may be lists, such as tokens
                return standardize(encode_features(self.X)[0])[0]
        return None

    def take(self, rows: Ints) -> Any:
        if isinstance(self.X, list | tuple):
            return [self.X[row] for row in rows]
        return self.X.iloc[rows] if hasattr(self.X, "iloc") else self.X[rows]

    def train(self, evidence: Evidence, rows: Ints) -> "FittedEstimator":
        return FittedEstimator(self, evidence, rows)


class FittedEstimator:
    """Until the estimator can be fitted, it is None and the classes' shares stand in."""

    n_draws = _BOOTSTRAP_DRAWS
    model = None
    is_linear = False

    def __init__(self, learner: EstimatorLearner, evidence: Evidence, rows: Ints) -> None:
        self._learner, self._evidence, self._rows = learner, evidence, rows
        counts = np.bincount(evidence.codes[rows], minlength=evidence.n_classes)
        self.estimator: Any = None
        self.probabilities: Floats = np.tile((counts + 1) / (counts + 1).sum(), (learner.n_rows, 1))
        if np.count_nonzero(counts) < 2:
            return
        try:
            self.estimator, self.probabilities = self._fitted()
            last_step = getattr(self.estimator, "steps", [("", self.estimator)])[-1][1]
            self.is_linear = hasattr(last_step, "coef_")
        except ValueError as error:
            if len(rows) >= _FEW_LABELS and counts[counts > 0].min() >= 5:  # enough for five folds
                raise InputError(
                    f"the estimator failed on {len(rows):,} labels: {error}"
                ) from error

    def draws(self, rng: np.random.Generator) -> Iterator[Ints]:
        if self.estimator is None or len(self._rows) < _FEW_LABELS:
            return
        for _ in range(self.n_draws):
            resample = rng.choice(self._rows, len(self._rows))
            yield self._learner.train(self._evidence, resample).probabilities.argmax(axis=1)

    def _fitted(self) -> tuple[Any, Floats]:
        from sklearn.base import clone

        learner, classes = self._learner, self._learner.classes
        estimator = clone(learner.estimator)
        for name, value in estimator.get_params().items():
            if name.endswith("random_state") and value is None:
                estimator.set_params(**{name: self._evidence.settings.seed % 2**31})
        targets = np.array([0, 1] if classes.is_yes_or_no else classes.names)
        estimator.fit(learner.take(self._rows), targets[self._evidence.codes[self._rows]])
        if hasattr(estimator, "predict_proba"):
            found = estimator.predict_proba(learner.X)
        else:
            scores = estimator.decision_function(learner.X)
            found = special.softmax(np.outer(scores, [-1, 1]) if scores.ndim == 1 else scores, 1)
        probabilities = np.zeros((learner.n_rows, len(targets)))
        probabilities[:, pd.Index(targets).get_indexer(estimator.classes_)] = found
        return estimator, probabilities
