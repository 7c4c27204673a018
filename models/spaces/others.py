"""Version spaces of finite classes, of thresholds, and of retrained scikit-learn models."""

import warnings
from collections.abc import Iterator, Mapping, Sized
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.classes.base import refuting_rows
from multiagentic.models.spaces.space import BATCHES, VersionSpace, positives, row_names
from multiagentic.solvers import InputError, ResultWarning, arrays, magnitudes
from multiagentic.solvers.arrays import Bools, Floats

_MOST_FITS = 10**5
_COPIES = 6  # of each row under jitter, itself included


class FiniteVersionSpace(VersionSpace):
    """Those of ``hypotheses`` that agree with the labels; ``consistent`` has their positions.

    A hypothesis is a fitted model or a function of ``X``. Or ``hypotheses`` is a matrix of labels,
    one hypothesis a row, and then every ``X`` lists its columns. ``prior`` has a weight for each.

    Examples
    --------
    >>> space = FiniteVersionSpace([[1, 1, 1], [-1, 1, 1], [-1, -1, 1]], [0], [-1])
    >>> space.consistent.tolist(), space.chance([1, 2])["chance"].tolist()
    ([1, 2], [0.5, 1.0])
    """

    def __init__(self, hypotheses: Any, X: Any, y: Any, *, prior: Any = None) -> None:
        self._models = list(hypotheses)
        self._matrix: Any = None
        if not self._models:
            raise InputError("there are no hypotheses")
        if not (callable(self._models[0]) or hasattr(self._models[0], "predict")):
            self._matrix = np.asarray(hypotheses)
            if self._matrix.ndim != 2:
                raise InputError("hypotheses must be models, functions or a matrix of labels")
        arrays.require_same_order(X, y=y)
        count = len(self._models)
        weights = np.ones(count) if prior is None else arrays.vector(prior, "prior", size=count)
        if (weights < 0).any() or not weights.any():
            raise InputError("a prior's weights must be 0 or more, and not all 0")
        self.consistent = np.flatnonzero(weights)
        answers = self._answers(X)
        known = [np.ravel(y), answers if self._matrix is None else self._matrix]
        known += [model.classes_ for model in self._models if hasattr(model, "classes_")]
        self._labels = list({label for part in known for label in pd.unique(np.ravel(part))})
        wrong = self._votes(answers) != positives(y, len(X), among=self._labels)
        if wrong.any(axis=1).all():
            rows = row_names(X, sorted(refuting_rows(wrong)))
            raise InputError(
                f"the version space is empty: no hypothesis agrees with the rows {rows}"
            )
        self.consistent = self.consistent[~wrong.any(axis=1)]
        weights = weights[self.consistent] / weights[self.consistent].max()
        self._weights = weights / weights.sum()

    def _batches(self, X: Any, draws: int, rng: np.random.Generator) -> Floats:
        return np.asarray(np.einsum("h,hi->i", self._weights, self._votes(self._answers(X)))[None])

    def _votes(self, answers: Any) -> Bools:
        codes, labels = pd.factorize(answers.ravel(), use_na_sentinel=False)
        known = positives(labels, len(labels), among=self._labels)
        return np.asarray(known[codes].reshape(answers.shape))

    def _answers(self, X: Any) -> Any:
        if self._matrix is None:
            models = [self._models[i] for i in self.consistent]
            found = [np.ravel(getattr(m, "predict", m)(X)) if len(X) else () for m in models]
            if any(len(labels) != len(X) for labels in found):
                raise InputError("a hypothesis must give one label a row")
            return np.array(found)
        columns = np.ravel(X)
        if not np.isin(columns, range(self._matrix.shape[1])).all():
            raise InputError(
                f"X must list columns of the matrix, from 0 to {self._matrix.shape[1] - 1}"
            )
        return np.asarray(self._matrix[np.ix_(self.consistent, columns.astype(np.int64))])


class ThresholdVersionSpace(VersionSpace):
    """A number is positive from a threshold up, and that is uniform on ``bounds``.

    ``interval`` is where the labels leave it.

    Examples
    --------
    >>> space = ThresholdVersionSpace([0.2, 0.7], [0, 1])
    >>> space.certainty([0.3], [0.4])["certainty"].round(6).tolist()
    [0.2]
    """

    def __init__(self, X: Any, y: Any, *, bounds: tuple[float, float] = (0.0, 1.0)) -> None:
        x, (low, high) = (
            arrays.vector(np.ravel(X), "X", size=len(X)),
            arrays.vector(bounds, "bounds", size=2),
        )
        if low >= high:
            raise InputError(f"bounds must be (low, high), not {bounds}")
        arrays.require_same_order(X, y=y)
        is_positive = positives(y, len(x))
        low, high = x[~is_positive].max(initial=low), x[is_positive].min(initial=high)
        if low >= high:
            rows = row_names(X, np.flatnonzero(np.where(is_positive, x == high, x == low)))
            raise InputError(
                f"the version space is empty or flat: no threshold within {bounds} separates the "
                f"rows {rows}"
            )
        self.interval = float(low), float(high)

    def _batches(self, X: Any, draws: int, rng: np.random.Generator) -> Floats:
        return np.interp(arrays.vector(np.ravel(X), "X", size=len(X)), self.interval, (0, 1))[None]


class EnsembleVersionSpace(VersionSpace):
    """Copies of ``estimator`` trained on the labels from new seeds; a draw is one fit.

    This probes a version space, and is not a uniform sample of it.

    Parameters
    ----------
    vary
        Settings to draw anew for each fit, as lists or SciPy distributions by name.
    jitter
        Also train on five normal draws around each row, about this many standard deviations away.
    agreement
        A fit that agrees with less than this share of the labels is dropped.
    """

    _draws = 40

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        vary: Mapping[str, Any] | None = None,
        jitter: float = 0.0,
        agreement: float = 0.9,
    ) -> None:
        if not hasattr(estimator, "get_params") or isinstance(estimator, type):
            raise InputError(f"expected a scikit-learn estimator, not {estimator!r}")
        if unknown := set(vary or ()) - estimator.get_params().keys():
            raise InputError(f"the estimator has no setting {min(unknown)!r}")
        for name, among in (vary or {}).items():
            if not (hasattr(among, "rvs") or (isinstance(among, Sized) and len(among))):
                raise InputError(f"vary needs a list or a SciPy distribution for {name!r}")
        jitter = magnitudes.nonnegative(jitter, "jitter")
        agreement = arrays.number(agreement, "agreement", 0, 1)
        self._estimator, self._X, self._y = estimator, X, positives(y, len(X))
        arrays.require_same_order(X, y=y)
        self._classes = (
            np.ravel(y)[[self._y.argmin(), self._y.argmax()]] if len(X) else np.arange(2)
        )
        self._vary, self._jitter, self._agreement = dict(vary or {}), jitter, agreement

    def _batches(self, X: Any, draws: int, rng: np.random.Generator) -> Floats:
        votes = self._votes(X, draws, rng)
        return np.array(
            [part.mean(axis=0) for part in np.array_split(votes, min(len(votes), 2 * BATCHES))]
        )

    def _votes(self, X: Any, draws: int, rng: np.random.Generator) -> Bools:
        if len(set(self._y)) < 2:
            raise InputError("retraining needs examples of both labels")
        if draws > _MOST_FITS:
            raise InputError(f"a draw is one fit, so take at most {_MOST_FITS:,}, not {draws:,}")
        models = self._trained(draws, rng)
        agreeing = (
            m for m in models if np.mean(self._says(m, self._X) == self._y) >= self._agreement
        )
        votes = np.array([self._says(model, X) for model in agreeing])
        lost, share = f"{draws - len(votes)} of {draws}", f"{self._agreement:.0%}"
        fault = f"{lost} retrained models agree with under {share} of the labels"
        if len(votes) < 2:
            raise InputError(f"{fault}; train them longer, or lower agreement")
        if len(votes) < draws / 2:
            warnings.warn(f"{fault}, and were dropped", ResultWarning, stacklevel=4)
        elif (votes == votes[0]).all() and not _marks(X).isin(_marks(self._X)).all():
            warnings.warn(
                "every retrained model gave the same answers, so this is one model and not a "
                "version space; vary its settings",
                ResultWarning,
                stacklevel=4,
            )
        return votes

    def _says(self, model: Any, X: Any) -> Bools:
        try:
            return np.asarray(model.predict(X) == self._classes[1])
        except (ValueError, TypeError) as error:
            raise InputError(f"the model cannot score these rows: {error}") from error

    def _trained(self, draws: int, rng: np.random.Generator) -> Iterator[Any]:
        from sklearn.base import clone

        seeds = [k for k in self._estimator.get_params() if k.split("__")[-1] == "random_state"]
        drawn = {name: rng.integers(2**31, size=draws).tolist() for name in seeds}
        for name, among in self._vary.items():
            drawn[name] = (
                among.rvs(draws, random_state=rng).tolist()
                if hasattr(among, "rvs")
                else [among[k] for k in rng.integers(len(among), size=draws)]
            )
        y = np.tile(self._classes[self._y.astype(int)], _COPIES if self._jitter else 1)
        for k in range(draws):
            X = _jittered(self._X, self._jitter, rng) if self._jitter else self._X
            model = clone(self._estimator).set_params(**{n: v[k] for n, v in drawn.items()})
            try:
                with warnings.catch_warnings(action="ignore"):
                    model.fit(X, y)
            except (ValueError, TypeError) as error:
                raise InputError(f"the model cannot be retrained on these rows: {error}") from error
            yield model


def _marks(X: Any) -> pd.Series:
    return pd.util.hash_pandas_object(pd.DataFrame(X), index=False)


def _jittered(X: Any, radius: float, rng: np.random.Generator) -> Any:
    if isinstance(X, pd.DataFrame):
        frame, numeric = pd.concat([X] * _COPIES, ignore_index=True), X.select_dtypes("number")
        frame[numeric.columns] = _jittered(numeric.to_numpy(), radius, rng)
        return frame
    rows = arrays.floats(X, "with jitter, X")
    spread = radius * rows.std(axis=0) / np.sqrt(max(1, rows.shape[1]))
    return np.concatenate([rows, *(rows + spread * rng.normal(size=(_COPIES - 1, *rows.shape)))])
