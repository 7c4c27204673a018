"""A version space probed by retraining a scikit-learn model."""

import warnings
from collections.abc import Iterator, Mapping, Sized
from typing import Any, cast

import numpy as np
import pandas as pd

from multiagentic.models.hypotheses.version_space import BATCHES, VersionSpace, positives
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.aliases import ColumnLike, Estimator, TableLike
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import warn

_MOST_FITS = 10**5
_COPIES = 6  # of each row under jitter, itself included


class EnsembleVersionSpace(VersionSpace):
    """Copies of ``estimator`` trained on the labels from new seeds; a draw is one fit.

    This probes a version space, and is not a uniform sample of it.

    Parameters
    ----------
    estimator : scikit-learn classifier
        It is cloned for each fit.
    X : array-like or DataFrame
        The labelled rows.
    y : array-like
        A label for each row.
    vary : dict, optional
        Hyperparameters to draw anew for each fit, as lists or SciPy distributions by name.
    jitter : float, default 0.0
        Also train on five normal draws around each row, about this many standard deviations away.
    agreement : float, default 0.9
        A fit that agrees with less than this share of the labels is dropped.
    classes : pair of labels, optional
        What to call the negative and the positive label in training, where a hyperparameter such
        as ``class_weight`` names them. By default, as ``y`` has them.

    Examples
    --------
    >>> from sklearn.tree import ExtraTreeClassifier
    >>> space = EnsembleVersionSpace(ExtraTreeClassifier(), [[0.0], [1.0]], [0, 1])
    >>> low, middle, high = space.chance([[-1.0], [0.5], [2.0]], rng=0)["chance"]
    >>> low, 0 < middle < 1, high
    (0.0, True, 1.0)
    """

    _default_draws = 40

    @accepts_polars
    def __init__(
        self,
        estimator: Estimator,
        X: TableLike,
        y: ColumnLike,
        *,
        vary: Mapping[str, Any] | None = None,
        jitter: float = 0.0,
        agreement: float = 0.9,
        classes: "ColumnLike | None" = None,
    ) -> None:
        if not hasattr(estimator, "get_params") or isinstance(estimator, type):
            raise InputError(f"expected a scikit-learn estimator, not {estimator!r}")
        self._estimator = estimator
        self._vary = dict(vary or {})
        if unknown := self._vary.keys() - estimator.get_params().keys():
            raise InputError(f"the estimator has no setting {min(unknown)!r}")
        for name, among in self._vary.items():
            if not (hasattr(among, "rvs") or (isinstance(among, Sized) and len(among))):
                raise InputError(f"vary needs a list or a SciPy distribution for {name!r}")
        self._jitter = magnitudes.nonnegative(jitter, "jitter")
        self._agreement = arrays.number(agreement, "agreement", 0, 1)
        self._X = cast(Any, X)
        self._is_positive = positives(y, len(self._X))
        arrays.require_same_order(X, y=y)
        self._classes = _class_labels(classes, y, self._is_positive)

    def _batch_means(self, X: Any, draws: int, rng: np.random.Generator) -> Floats:
        votes = self._votes(X, draws, rng)
        batches = np.array_split(votes, min(len(votes), 2 * BATCHES))
        return np.array([batch.mean(axis=0) for batch in batches])

    def _votes(self, X: Any, draws: int, rng: np.random.Generator) -> Bools:
        if len(set(self._is_positive)) < 2:
            raise InputError("retraining needs examples of both labels")
        if draws > _MOST_FITS:
            raise InputError(f"a draw is one fit, so take at most {_MOST_FITS:,}, not {draws:,}")
        agreeing = filter(self._agrees, self._fits(draws, rng))
        votes = np.array([self._predict(model, X) for model in agreeing])
        fault = (
            f"{draws - len(votes)} of {draws} retrained models agree with under "
            f"{self._agreement:.0%} of the labels"
        )
        if len(votes) < 2:
            raise InputError(f"{fault}; train them longer, or lower agreement")
        if len(votes) < draws / 2:
            warn(f"{fault}, and were dropped")
        elif (votes == votes[0]).all() and not _row_hashes(X).isin(_row_hashes(self._X)).all():
            warn(
                "every retrained model gave the same answers, so this is one model and not a "
                "version space; vary its settings"
            )
        return votes

    def _agrees(self, model: Any) -> bool:
        return bool(np.mean(self._predict(model, self._X) == self._is_positive) >= self._agreement)

    def _predict(self, model: Any, X: Any) -> Bools:
        try:
            return np.asarray(model.predict(X) == self._classes[1])
        except (ValueError, TypeError) as error:
            raise InputError(f"the model cannot score these rows: {error}") from error

    def _fits(self, draws: int, rng: np.random.Generator) -> Iterator[Any]:
        from sklearn.base import clone

        settings = self._draw_hyperparameters(draws, rng)
        y = np.tile(self._classes[self._is_positive.astype(int)], _COPIES if self._jitter else 1)
        for k in range(draws):
            X = _jittered(self._X, self._jitter, rng) if self._jitter else self._X
            model = clone(self._estimator)
            model = model.set_params(**{name: values[k] for name, values in settings.items()})
            try:
                with warnings.catch_warnings(action="ignore"):
                    model.fit(X, y)
            except (ValueError, TypeError) as error:
                raise InputError(f"the model cannot be retrained on these rows: {error}") from error
            yield model

    def _draw_hyperparameters(self, draws: int, rng: np.random.Generator) -> dict[str, list[Any]]:
        settings = {
            name: rng.integers(2**31, size=draws).tolist()
            for name in self._estimator.get_params()
            if name.split("__")[-1] == "random_state"
        }
        for name, among in self._vary.items():
            if hasattr(among, "rvs"):
                settings[name] = among.rvs(draws, random_state=rng).tolist()
            else:
                settings[name] = [among[k] for k in rng.integers(len(among), size=draws)]
        return settings


def _class_labels(classes: Any, y: Any, is_positive: Bools) -> Any:
    """The negative label, and then the positive."""
    if classes is not None:
        if np.shape(classes) != (2,) or len(set(classes)) != 2:
            raise InputError("classes must be two labels: the negative, and then the positive")
        return np.asarray(classes)
    if not len(is_positive):
        return np.arange(2)
    return np.ravel(y)[[is_positive.argmin(), is_positive.argmax()]]


def _row_hashes(X: Any) -> pd.Series:
    return pd.util.hash_pandas_object(pd.DataFrame(X), index=False)


def _jittered(X: Any, radius: float, rng: np.random.Generator) -> Any:
    if isinstance(X, pd.DataFrame):
        numeric = X.select_dtypes("number")
        frame = pd.concat([X] * _COPIES, ignore_index=True)
        frame[numeric.columns] = _jittered(numeric.to_numpy(), radius, rng)
        return frame
    rows = arrays.floats(X, "with jitter, X")
    spread = radius * rows.std(axis=0) / np.sqrt(max(1, rows.shape[1]))
    return np.concatenate([rows, *(rows + spread * rng.normal(size=(_COPIES - 1, *rows.shape)))])
