"""Fit a fresh copy of the user's model on some of the rows or columns."""

import contextlib
import hashlib
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline

from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools
from multiagentic.valuation import adapters
from multiagentic.valuation.data import TrainingSet, take


class Fitter:
    """``classes`` are the sorted labels, and ``codes`` each row's place among them.

    Both are empty unless the model is a classifier and each row has one label.
    """

    def __init__(self, estimator: Any, data: TrainingSet, seed: int) -> None:
        self.data = data
        self.seed = seed
        self.sklearn_config = sklearn.get_config()  # which workers do not inherit
        self.estimator = _as_estimator(estimator, data)
        self.classifies = bool(is_classifier(self.estimator))
        has_labels = self.classifies and data.y.ndim == 1
        try:
            self.classes, self.codes = np.unique(data.y if has_labels else [], return_inverse=True)
        except TypeError:
            raise InputError("y mixes text with numbers; give labels of one kind") from None

    def fit(self, mask: Bools, axis: int, coalition: Bools) -> Any:
        """Rows of one class give a model that always predicts that class.

        Each unset ``random_state`` derives from the seed and the ``coalition``.
        """
        X, y, weights = self.data.X, self.data.y, self.data.sample_weight
        if self.is_one_class(mask[None], axis)[0]:
            constant = DummyClassifier(strategy="constant", constant=y[mask][:1])
            return constant.fit(np.zeros((len(y), 1)), y)
        model = self.seeded_clone(coalition)
        if axis:
            adapters.restrict_column_transformer(model, X, mask)
        rows = slice(None) if axis else mask
        options = {} if weights is None else {self._weight_keyword(): weights[rows].copy()}
        try:
            model.fit(take(X, mask, axis), y[rows], **options)
            return model
        except ValueError:
            if not len(self.classes) or has_fractions(self.classes):
                raise
            present, codes = np.unique(y[rows], return_inverse=True)
            if np.array_equal(present, np.arange(len(present))):
                raise
            # XGBoost takes no labels but 0, 1, …. The user's are tried first, since settings such
            # as class_weight refer to them.
            if not _names_labels(model):
                model.fit(take(X, mask, axis), codes, **options)
                return adapters.RecodedClassifier(model, present)
            raise

    def seeded_clone(self, coalition: Bools) -> Any:
        model = clone(self.estimator)
        for position, part in enumerate(list(adapters.unseeded_components(model))):
            text = f"{self.seed} {position} ".encode() + np.packbits(coalition).tobytes()
            part.random_state = int.from_bytes(hashlib.blake2b(text, digest_size=4).digest()) >> 1
        return model

    def with_every_class(self, model: Any) -> Any:
        """A fitted model whose probabilities, if it has any, are those of all the ``classes``."""
        if not len(self.classes) or not hasattr(model, "predict_proba"):
            return model
        if np.array_equal(getattr(model, "classes_", self.classes), self.classes):
            return model
        return adapters.ClassPaddedClassifier(model, self.classes)

    def is_one_class(self, masks: Bools, axis: int) -> Bools:
        if axis or not len(self.classes):
            return np.zeros(len(masks), dtype=bool)
        first = self.codes[masks.argmax(axis=1)]
        return np.asarray(~(masks & (self.codes != first[:, None])).any(axis=1))

    @contextlib.contextmanager
    def quiet_context(self) -> Iterator[list[warnings.WarningMessage]]:
        """Under the caller's scikit-learn settings. Warnings are listed, and not shown."""
        with (
            sklearn.config_context(**self.sklearn_config),
            warnings.catch_warnings(record=True, action="always") as caught,
        ):
            yield caught

    def _weight_keyword(self) -> str:
        """A pipeline's weights go to its last step, unless scikit-learn routes them."""
        prefix, model = "", self.estimator
        while isinstance(model, Pipeline) and not self.sklearn_config["enable_metadata_routing"]:
            name, model = model.steps[-1]
            prefix += f"{name}__"
        return f"{prefix}sample_weight"


def final_step(estimator: Any) -> Any:
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    return estimator


def has_fractions(y: Any) -> bool:
    return bool(y.dtype.kind == "f" and (y % 1).any())


def has_class_margins(model: Any) -> bool:
    """Whether a fitted model's ``decision_function`` is by class, and not by pair of classes."""
    if not hasattr(model, "decision_function"):
        return False
    settings = model.get_params().values() if hasattr(model, "get_params") else ()
    is_pairwise = any(value == "ovo" for value in settings if type(value) is str)
    return not is_pairwise or len(getattr(model, "classes_", ())) <= 2


def describe_error(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def warning_texts(caught: Iterable[warnings.WarningMessage]) -> list[str]:
    """The first paragraph of each distinct warning."""
    return list(dict.fromkeys(" ".join(str(w.message).split("\n\n")[0].split()) for w in caught))


def _names_labels(model: Any) -> bool:
    """Whether a setting is keyed by the labels, so that other codes would change its meaning."""
    return any(
        name.endswith("class_weight") and isinstance(value, dict)
        for name, value in model.get_params().items()
    )


def _as_estimator(model: Any, data: TrainingSet) -> Any:
    is_estimator = hasattr(model, "__sklearn_tags__")
    can_predict = is_estimator or hasattr(model, "predict") or hasattr(model, "score")
    if isinstance(model, type) or not hasattr(model, "fit") or not can_predict:
        raise InputError(
            "expected a scikit-learn estimator such as Ridge(), or another object with fit and "
            f"predict, not {model!r}"
        )
    if is_estimator:
        return clone(model)
    try:
        classifies = _plain_model_classifies(model, data)
        return clone((adapters.PlainClassifier if classifies else adapters.PlainRegressor)(model))
    except Exception as error:  # the user's code may raise anything
        raise InputError(f"the model fails on all the data: {describe_error(error)}") from error


def _plain_model_classifies(model: Any, data: TrainingSet) -> bool:
    """Whole numbers could be either. They are classes if a fit predicts nothing else."""
    y = data.y
    if hasattr(model, "predict_proba") or y.dtype.kind not in "iuf":
        return True
    if has_fractions(y) or not hasattr(model, "predict"):
        return False
    trial = clone(model, safe=False)
    with warnings.catch_warnings(action="ignore"):
        trial.fit(data.X.copy(), y.copy())
        return bool(np.isin(trial.predict(data.X), y).all())
