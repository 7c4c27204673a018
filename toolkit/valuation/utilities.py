"""What a coalition scores: a model fitted on its rows or columns, or the user's own function."""

import contextlib
import copy
import functools
import itertools
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.neighbors import KNeighborsClassifier

from multiagentic import parallel
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.valuation import adapters
from multiagentic.valuation.compiled.dispatch import CompiledModel, NotCompilable, compile_model
from multiagentic.valuation.data import TrainTestSplit, take
from multiagentic.valuation.fitting import Fitter, describe_error, final_step, warning_texts

JACKKNIFE_FOLDS = 10  # of the test rows, for the jackknife


class Scores(NamedTuple):
    """Where a coalition fails, its value is NaN and ``errors`` has the reason."""

    values: Floats
    errors: dict[int, str]
    batched: int  # how many were scored all at once


class Utility(ABC):
    """``empty`` is the score of nobody. ``baseline`` is that of guessing, if it is known.

    ``notes`` are things that the user should know, and ``key`` is their own name for their code.
    """

    players: tuple[Hashable, ...]
    empty: float
    key: str | None
    baseline: float | None = None
    score_name = "score"
    notes: tuple[str, ...] = ()

    def __call__(self, coalitions: Bools) -> Scores:
        """The scores of non-empty coalitions."""
        scores = self._batch_scores(coalitions)
        errors = {}
        undecided = np.flatnonzero(~np.isfinite(scores)).tolist()
        for position in undecided:
            try:
                scores[position] = _finite(self._score(coalitions[position]))
            except MemoryError:
                raise
            except Exception as error:  # the user's code may raise anything
                scores[position] = np.nan
                errors[position] = describe_error(error)
        return Scores(scores, errors, len(scores) - len(undecided))

    def jackknife_scores(self, coalition: Bools) -> Floats:
        """The score, then those with each fold of the test rows left out, if there are any."""
        return self(coalition[None]).values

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
        self.key = key
        self._vectorized = vectorized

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
    """The test score of ``estimator`` fitted on some rows (axis 0) or columns (axis 1).

    While ``compiled`` is None, ``not_compiled_reason`` says why.
    """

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
        key: str | None,
    ) -> None:
        if isinstance(scoring, str) and scoring not in get_scorer_names():
            raise InputError(
                f"no scorer is named {scoring!r}; choose from {', '.join(get_scorer_names())}"
            )
        self.fitter = Fitter(estimator, data, seed)
        self.data = data
        self.axis = axis
        self.key = key
        self.players, self.owner = players
        self.scoring = scoring
        self.score_name = _score_name(self.fitter.estimator, scoring)
        self.empty_option = empty
        self.compiled: CompiledModel | None = None
        self.not_compiled_reason = "the fits were too few" if compiled else "compiled=False"
        self._may_compile = compiled
        self._constant_scores: dict[int, float] = {}

    @property
    def has_providers(self) -> bool:
        """Whether the players are owners of several rows."""
        return self.axis == 0 and len(self.players) < len(self.owner)

    def prepare(self) -> float:
        """Find faults early and settle ``empty``. Returns the score of all the data."""
        grand_coalition = np.ones(len(self.players), dtype=bool)
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                self.full_score = _finite(
                    parallel.perform(self._fit_and_score, (0, grand_coalition))[1]
                )
            except Exception as error:
                raise InputError(
                    f"the model fails on all the data: {describe_error(error)}"
                ) from error
        self.notes = tuple(f"The fit on all the data warned: {t}" for t in warning_texts(caught))
        self._settle_empty_score()
        return self.full_score

    def try_compiling(self, full_score: float) -> None:
        """Choose a kernel once, and keep it only if it agrees on all the data."""
        if not self._may_compile:
            return
        self._may_compile = False
        try:
            self.compiled = compile_model(
                self.fitter.estimator, self.data, self.score_name, self.axis == 0
            )
        except NotCompilable as reason:
            self.not_compiled_reason = str(reason)
            return
        compiled_score = self._batch_scores(np.ones((1, len(self.players)), dtype=bool))[0]
        if abs(compiled_score - full_score) > 1e-7 * max(1.0, abs(full_score)):
            self.compiled = None
            self.not_compiled_reason = "it disagreed with scikit-learn on all the data"
            self.notes += ("The compiled model disagreed with scikit-learn and was not used.",)

    def tested_on(self, X_test: Any, y_test: Any) -> "ModelUtility":
        other = copy.copy(self)
        other.data = self.data.with_test_rows(X_test, y_test)
        other.compiled = None
        other._constant_scores = {}
        other._settle_empty_score()
        return other

    def jackknife_scores(self, coalition: Bools) -> Floats:
        y_test, X_test = self.data.y_test, self._test_features(coalition)
        folds = np.random.default_rng(self.fitter.seed).permutation(len(y_test)) % JACKKNIFE_FOLDS
        scores = np.full(1 + min(JACKKNIFE_FOLDS, len(y_test)), np.nan)
        with self.fitter.quiet_context():
            try:
                model = self._fitted(coalition)
                for fold in range(-1, len(scores) - 1):
                    kept = folds != fold
                    scores[fold + 1] = self._scorer(model, take(X_test, kept, 0), y_test[kept])
            except Exception:  # what is left stays NaN, and the caller counts it
                pass
        return scores

    def _fitted(self, coalition: Bools) -> Any:
        model = self.fitter.fit(coalition[self.owner], self.axis, coalition)
        return model if self.scoring is None else self.fitter.with_every_class(model)

    @property
    def _uses_plain_score(self) -> bool:
        """Whether the score is the ``score`` method of a class that scikit-learn does not know."""
        is_plain = isinstance(self.fitter.estimator, adapters.PlainModel)
        return is_plain and self.scoring is None and self.score_name == "score"

    @functools.cached_property
    def _scorer(self) -> Any:
        if self._uses_plain_score:
            return _plain_score
        named = self.score_name in ("accuracy", "r2") and self.scoring is None
        return check_scoring(self.fitter.estimator, self.score_name if named else self.scoring)

    def _test_features(self, coalition: Bools) -> Any:
        return take(self.data.X_test, coalition[self.owner], 1) if self.axis else self.data.X_test

    def _fit_and_score(self, coalition: Bools) -> Any:
        return self._scorer(
            self._fitted(coalition), self._test_features(coalition), self.data.y_test
        )

    def _score(self, coalition: Bools) -> Any:
        with self.fitter.quiet_context():
            mask = coalition[self.owner]
            if not self.fitter.is_one_class(mask[None], self.axis)[0]:
                return self._fit_and_score(coalition)
            label = int(self.fitter.codes[mask.argmax()])
            if label not in self._constant_scores:
                self._constant_scores[label] = self._fit_and_score(coalition)
            return self._constant_scores[label]

    def _batch_scores(self, coalitions: Bools) -> Floats:
        scores = super()._batch_scores(coalitions)
        if self.compiled is None:
            return scores
        masks = coalitions[:, self.owner]
        has_several_classes = ~self.fitter.is_one_class(masks, self.axis)
        if has_several_classes.any():
            scores[has_several_classes] = self.compiled.scores(
                masks[has_several_classes], self.axis
            )
        return scores

    def _settle_empty_score(self) -> None:
        """By default 0 where that means knowing nothing; else the score of ignoring ``X``."""
        option = self.empty_option
        if option is None and (self.score_name in ("accuracy", "r2") or self._uses_plain_score):
            option = 0.0
        needs_baseline = option in (None, "baseline")
        self.baseline = None
        try:
            self.baseline = self._baseline_score()
        except Exception as error:  # the user's scorer may raise anything
            if needs_baseline:
                raise InputError(
                    f"the scorer fails on a model that ignores the data ({describe_error(error)}); "
                    "give the score of the empty coalition as a number (empty=, --empty)"
                ) from error
        self.empty = checked_empty_score(self.baseline if needs_baseline else option)

    def _baseline_score(self) -> float:
        if self._uses_plain_score:
            raise ValueError("a plain class's own score serves no other model; scoring= would")
        data = self.data
        baseline = DummyClassifier() if self.fitter.classifies else DummyRegressor()
        baseline.fit(np.zeros((len(data.y), 1)), data.y, sample_weight=data.sample_weight)
        with warnings.catch_warnings(action="ignore"):
            return _finite(self._scorer(baseline, data.X_test, data.y_test))


def require_single_rows(utility: Utility, purpose: str) -> ModelUtility:
    if not isinstance(utility, ModelUtility) or utility.axis == 1:
        raise InputError(f"{purpose} needs rows of data as players")
    if utility.has_providers:
        raise InputError(f"{purpose} needs single rows as players, not groups")
    return utility


def checked_empty_score(empty: Any) -> float:
    try:
        return _finite(empty)
    except (TypeError, ValueError):
        raise InputError(f"the empty coalition's score cannot be {empty!r}") from None


def _score_name(estimator: Any, scoring: Any) -> str:
    if scoring is not None:
        return scoring if isinstance(scoring, str) else "score"
    if isinstance(estimator, adapters.PlainModel) and hasattr(estimator.model, "score"):
        return "score"
    method = getattr(type(final_step(estimator)), "score", None)
    if method in (ClassifierMixin.score, KNeighborsClassifier.score):
        return "accuracy"
    return "r2" if method is RegressorMixin.score else "score"


def _plain_score(model: Any, X: Any, y: Any) -> Any:
    """Rows of one class give no model of the user's, and so are scored by accuracy."""
    return (model.model if isinstance(model, adapters.PlainModel) else model).score(X, y)


def _finite(score: Any) -> float:
    number = float(score)
    if not math.isfinite(number):
        raise ValueError(f"the score is {number}")
    return number
