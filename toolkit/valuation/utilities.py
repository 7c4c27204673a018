"""What a coalition scores: a model fitted on its rows or columns, or the user's own function."""

import contextlib
import copy
import functools
import hashlib
import itertools
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
import scipy
import sklearn
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from multiagentic import parallel
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.valuation import adapters
from multiagentic.valuation.compiled.dispatch import CompiledModel, find_compiled_model
from multiagentic.valuation.data import TrainTestSplit, take
from multiagentic.valuation.fingerprint import fingerprint

JACKKNIFE_FOLDS = 10  # of the test rows, for the jackknife


class Utility(ABC):
    """``empty`` is the score of nobody. ``notes`` are things that the user should know."""

    players: tuple[Hashable, ...]
    empty: float
    score_name = "score"
    notes: tuple[str, ...] = ()

    def __call__(self, coalitions: Bools) -> tuple[Floats, dict[int, str]]:
        """The scores of non-empty coalitions; where one fails, NaN and the reason."""
        scores = self._batch_scores(coalitions)
        errors = {}
        for position in np.flatnonzero(~np.isfinite(scores)).tolist():
            try:
                scores[position] = _finite(self._score(coalitions[position]))
            except MemoryError:
                raise
            except Exception as error:  # the user's code may raise anything
                scores[position] = np.nan
                errors[position] = _describe_error(error)
        return scores, errors

    def jackknife_scores(self, coalition: Bools) -> Floats:
        """The score, then those with each fold of the test rows left out, if there are any."""
        return self(coalition[None])[0]

    @abstractmethod
    def key(self) -> str:
        """The same for two utilities only if they give the same scores."""

    @abstractmethod
    def _score(self, coalition: Bools) -> float: ...

    def _batch_scores(self, coalitions: Bools) -> Floats:
        """The scores that can be had for all at once; NaN leaves a coalition to ``_score``."""
        return np.full(len(coalitions), np.nan)


class FunctionUtility(Utility):
    """The user's own function of a coalition."""

    def __init__(
        self,
        function: Callable[[Any], Any],
        players: tuple[Hashable, ...],
        empty: float,
        key: str | None,
        vectorized: bool,
    ) -> None:
        self.function = function
        self.players = players
        self.empty = empty
        self._key = key
        self._vectorized = vectorized

    def key(self) -> str:
        if not self._key:
            raise InputError(
                "a store needs key=, a text that you change whenever the utility or its data change"
            )
        return fingerprint("function", self._key, self.players)

    def _score(self, coalition: Bools) -> Any:
        if self._vectorized:
            return self._call_vectorized(coalition[None])[0]
        return self.function(list(itertools.compress(self.players, coalition)))

    def _batch_scores(self, coalitions: Bools) -> Floats:
        if self._vectorized:
            with contextlib.suppress(Exception):  # one at a time then shows which ones fail
                return self._call_vectorized(coalitions)
        return super()._batch_scores(coalitions)

    def _call_vectorized(self, coalitions: Bools) -> Floats:
        return np.array(self.function(coalitions.copy()), dtype=np.float64).reshape(len(coalitions))


class ModelUtility(Utility):
    """The test score of ``estimator`` fitted on some rows (axis 0) or columns (axis 1)."""

    def __init__(
        self,
        estimator: Any,
        data: TrainTestSplit,
        axis: int,
        players: tuple[tuple[Hashable, ...], Ints],
        *,
        scoring: Any,
        empty: float | str | None,
        seed: int,
        compiled: bool,
    ) -> None:
        has_interface = hasattr(estimator, "fit") and hasattr(estimator, "get_params")
        if isinstance(estimator, type) or not has_interface:
            raise InputError(
                f"expected a scikit-learn estimator such as Ridge(), not {estimator!r}"
            )
        if isinstance(scoring, str) and scoring not in get_scorer_names():
            raise InputError(
                f"no scorer is named {scoring!r}; choose from {', '.join(get_scorer_names())}"
            )
        self.estimator = clone(estimator)
        self.data = data
        self.axis = axis
        self.seed = seed
        self.players, self.owner = players
        self.scoring = scoring
        self.score_name = _score_name(estimator, scoring)
        self.classifies = hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)
        self._sklearn_config = sklearn.get_config()  # which workers do not inherit
        self._classes = None
        self._constant_scores: dict[int, float] = {}
        if self.classifies and axis == 0 and data.y.ndim == 1:
            self._classes = np.unique(data.y, return_inverse=True)[1]
        self.compiled: CompiledModel | None = None
        self._may_compile = compiled
        self._empty_option = empty

    def prepare(self) -> float:
        """Find faults early and settle ``empty``. Returns the score of all the data."""
        grand_coalition = np.ones(len(self.players), dtype=bool)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                self._full_score = _finite(
                    parallel.perform(self._fit_and_score, (0, grand_coalition))[1]
                )
            except Exception as error:
                raise InputError(
                    f"the model fails on all the data: {_describe_error(error)}"
                ) from error
        messages = dict.fromkeys(" ".join(str(w.message).split("\n\n")[0].split()) for w in caught)
        self.notes = tuple(f"The fit on all the data warned: {text}" for text in messages)
        self.empty = self._empty_score(self._empty_option)
        return self._full_score

    def try_compiling(self, full_score: float) -> None:
        """Choose a kernel once, and keep it only if it agrees on all the data."""
        if self._may_compile:
            self._may_compile = False
            self.compiled = find_compiled_model(
                self.estimator, self.data, self.score_name, self.axis == 0
            )
            compiled_score = self._batch_scores(np.ones((1, len(self.players)), dtype=bool))[0]
            if abs(compiled_score - full_score) > 1e-7 * max(1.0, abs(full_score)):
                self.compiled = None
                self.notes += ("The compiled model disagreed with scikit-learn and was not used.",)

    def key(self) -> str:
        data = self.data.X, self.data.y, self.data.X_test, self.data.y_test
        versions = sklearn.__version__, np.__version__, scipy.__version__
        # The full score catches what no fingerprint sees, such as a file that a scorer reads.
        model = (
            self.estimator,
            self.scoring,
            self._sklearn_config,
            versions,
            f"{self._full_score:.9g}",
        )
        return fingerprint("model", data, self.axis, self.owner, model, self.seed)

    def tested_on(self, X_test: Any, y_test: Any) -> "ModelUtility":
        other = copy.copy(self)
        other.data = TrainTestSplit.checked(self.data.X, self.data.y, X_test, y_test)
        other.compiled = None
        other.empty = other._empty_score(self._empty_option)
        other._constant_scores = {}
        return other

    def jackknife_scores(self, coalition: Bools) -> Floats:
        y_test, X_test = self.data.y_test, self._test_features(coalition)
        folds = np.random.default_rng(self.seed).permutation(len(y_test)) % JACKKNIFE_FOLDS
        scores = np.full(1 + min(JACKKNIFE_FOLDS, len(y_test)), np.nan)
        with self.quiet_context():
            try:
                model = self.fitted(coalition)
                for fold in range(-1, len(scores) - 1):
                    kept = folds != fold
                    scores[fold + 1] = self._scorer(model, take(X_test, kept, 0), y_test[kept])
            except Exception:  # what is left stays NaN, and the caller counts it
                pass
        return scores

    def fitted(self, coalition: Bools) -> Any:
        """Rows of one class give a model that always predicts that class."""
        X, y = self.data.X, self.data.y
        mask = coalition[self.owner]
        if self._is_one_class(mask[None])[0]:
            constant = DummyClassifier(strategy="constant", constant=y[mask][:1])
            return constant.fit(np.zeros((len(y), 1)), y)
        model = clone(self.estimator)
        for position, part in enumerate(list(adapters.unseeded_components(model))):
            text = f"{self.seed} {position} ".encode() + np.packbits(coalition).tobytes()
            part.random_state = int.from_bytes(hashlib.blake2b(text, digest_size=4).digest()) >> 1
        if self.axis:
            adapters.restrict_column_transformer(model, X, mask)
        model.fit(take(X, mask, self.axis), y if self.axis else y[mask])
        lacks_a_class = self._classes is not None and not np.bincount(self._classes, mask).all()
        if lacks_a_class and self.scoring is not None and hasattr(model, "predict_proba"):
            return adapters.ClassPaddedClassifier(model, np.unique(y))
        return model

    @contextlib.contextmanager
    def quiet_context(self) -> Iterator[None]:
        """Under the caller's scikit-learn settings, with no warnings."""
        with (
            sklearn.config_context(**self._sklearn_config),
            warnings.catch_warnings(action="ignore"),
        ):
            yield

    @functools.cached_property
    def _scorer(self) -> Any:
        named = self.score_name in ("accuracy", "r2") and self.scoring is None
        return check_scoring(self.estimator, self.score_name if named else self.scoring)

    def _test_features(self, coalition: Bools) -> Any:
        return take(self.data.X_test, coalition[self.owner], 1) if self.axis else self.data.X_test

    def _fit_and_score(self, coalition: Bools) -> Any:
        return self._scorer(
            self.fitted(coalition), self._test_features(coalition), self.data.y_test
        )

    def _score(self, coalition: Bools) -> Any:
        with self.quiet_context():
            if self._classes is None or not self._is_one_class(coalition[None, self.owner])[0]:
                return self._fit_and_score(coalition)
            label = int(self._classes[coalition[self.owner].argmax()])
            if label not in self._constant_scores:
                self._constant_scores[label] = self._fit_and_score(coalition)
            return self._constant_scores[label]

    def _is_one_class(self, masks: Bools) -> Bools:
        if self._classes is None:
            return np.zeros(len(masks), dtype=bool)
        first = self._classes[masks.argmax(axis=1)]
        return np.asarray(~(masks & (self._classes != first[:, None])).any(axis=1))

    def _batch_scores(self, coalitions: Bools) -> Floats:
        scores = super()._batch_scores(coalitions)
        if self.compiled is None:
            return scores
        masks = coalitions[:, self.owner]
        has_several_classes = ~self._is_one_class(masks)
        if has_several_classes.any():
            scores[has_several_classes] = self.compiled.scores(
                masks[has_several_classes], self.axis
            )
        return scores

    def _empty_score(self, empty: float | str | None) -> float:
        """By default 0 where that means knowing nothing; else the score of ignoring ``X``."""
        if empty is None and self.score_name in ("accuracy", "r2"):
            return 0.0
        if empty not in (None, "baseline"):
            return checked_empty_score(empty)
        baseline = DummyClassifier() if self.classifies else DummyRegressor()
        try:
            baseline.fit(np.zeros((len(self.data.y), 1)), self.data.y)
            with warnings.catch_warnings(action="ignore"):
                return _finite(self._scorer(baseline, self.data.X_test, self.data.y_test))
        except Exception as error:
            raise InputError(
                f"the scorer fails on a model that ignores the data ({_describe_error(error)}); "
                "give the score of the empty coalition as a number (empty=, --empty)"
            ) from error


def require_labelled_rows(utility: Utility, purpose: str) -> ModelUtility:
    if not isinstance(utility, ModelUtility) or utility.axis == 1:
        raise InputError(f"{purpose} needs rows of data as players")
    if len(utility.players) < len(utility.owner):
        raise InputError(f"{purpose} needs single rows as players, not groups")
    if not utility.classifies or utility.data.y.ndim != 1:
        raise InputError(f"{purpose} needs a classifier, and one label a row")
    return utility


def checked_empty_score(empty: Any) -> float:
    try:
        return _finite(empty)
    except (TypeError, ValueError):
        raise InputError(f"the empty coalition's score cannot be {empty!r}") from None


def _score_name(estimator: Any, scoring: Any) -> str:
    if scoring is not None:
        return scoring if isinstance(scoring, str) else "score"
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    method = getattr(type(estimator), "score", None)
    if method in (ClassifierMixin.score, KNeighborsClassifier.score):
        return "accuracy"
    return "r2" if method is RegressorMixin.score else "score"


def _finite(score: Any) -> float:
    number = float(score)
    if not math.isfinite(number):
        raise ValueError(f"the score is {number}")
    return number


def _describe_error(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
