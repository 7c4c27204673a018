"""A version space probed by retraining a scikit-learn model."""

import warnings
from collections.abc import Iterator, Mapping, Sized
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.hypotheses.version_space import BATCHES, VersionSpace, positives
from multiagentic.solvers import InputError, ResultWarning, arrays, magnitudes
from multiagentic.solvers.arrays import Bools, Floats

_MOST_FITS = 10**5
_COPIES = 6  # of each row under jitter, itself included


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
        classes: Any = None,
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
        if classes is not None:
            self._classes = np.asarray(classes)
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
