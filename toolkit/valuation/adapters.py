"""Small changes that let a user's model work on any coalition."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from multiagentic.solvers.arrays import Bools, Floats


def unseeded_components(component: Any) -> Iterator[Any]:
    """Everything in an estimator with an unset ``random_state``, splitters and grids included."""
    if isinstance(component, type):
        return
    if getattr(component, "random_state", 0) is None:
        yield component
    parts = component.get_params(deep=False) if hasattr(component, "get_params") else component
    if isinstance(parts, dict):
        parts = list(parts.values())
    if isinstance(parts, list | tuple):
        for part in parts:
            yield from unseeded_components(part)


def restrict_column_transformer(model: Any, X: Any, kept: Bools) -> None:
    """Make a leading ``ColumnTransformer`` ask only for the columns that are kept."""
    while isinstance(model, Pipeline):
        model = model[0]
    if not isinstance(model, ColumnTransformer):
        return
    remaining = []
    for name, transformer, columns in model.transformers:
        if not callable(columns):
            positions = _positions(X, columns)
            if not np.any(kept[positions]):
                continue
            new_positions = (np.cumsum(kept) - 1)[positions]
            columns = (
                new_positions[kept[positions]].tolist()
                if np.ndim(new_positions)
                else int(new_positions)
            )
        remaining.append((name, transformer, columns))
    model.transformers = remaining or [("nothing", "drop", [])]


def _positions(X: Any, columns: Any) -> Any:
    """From names, numbers, a mask or a slice; one name or number gives one position."""
    positions = pd.Series(range(X.shape[1]), getattr(X, "columns", None))
    ends = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns)
    is_by_name = any(isinstance(end, str) for end in ends)
    return np.asarray(positions.loc[columns] if is_by_name else positions.iloc[columns])


class Wrapper(BaseEstimator):  # type: ignore[misc]
    """Passes on to ``model`` whatever it does not do itself."""

    model: Any

    def predict(self, X: Any) -> Any:
        return self.model.predict(X)

    def __getattr__(self, name: str) -> Any:
        """A user's scorer may read the model's fitted attributes."""
        if name.startswith("_") or name == "model":
            raise AttributeError(name)
        return getattr(self.model, name)


class PlainModel(Wrapper):
    """Any object with ``fit`` and ``predict``, as an estimator. A clone holds a deep copy of it."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: Any, y: Any, **weights: Any) -> "PlainModel":
        self.model.fit(X, y, **weights)
        return self


class PlainRegressor(RegressorMixin, PlainModel):  # type: ignore[misc]
    """A plain model of numbers."""


class PlainClassifier(ClassifierMixin, PlainModel):  # type: ignore[misc]
    """Unless the model has ``classes_``, its probabilities are taken to be in sorted order."""

    def fit(self, X: Any, y: Any, **weights: Any) -> "PlainClassifier":
        super().fit(X, y, **weights)
        self.classes_ = np.asarray(getattr(self.model, "classes_", np.unique(y)))
        return self


class RecodedClassifier(ClassifierMixin, Wrapper):  # type: ignore[misc]
    """A classifier that was fitted on 0, 1, … in place of the sorted ``classes``."""

    def __init__(self, model: Any, classes: Any) -> None:
        self.model = model
        self.classes = classes
        self.classes_ = classes

    def predict(self, X: Any) -> Any:
        return self.classes_[self.model.predict(X)]

    def score(self, X: Any, y: Any) -> Any:
        """The model's own score. A class that it never saw has the code -1."""
        return self.model.score(X, pd.Index(self.classes_).get_indexer(y))


class ClassPaddedClassifier(ClassifierMixin, Wrapper):  # type: ignore[misc]
    """A fitted classifier that gives probability 0 to the ``classes`` that it never saw."""

    def __init__(self, model: Any, classes: Any) -> None:
        self.model = model
        self.classes = classes
        self.classes_ = classes

    def predict_proba(self, X: Any) -> Floats:
        seen = self.model.predict_proba(X)
        probabilities = np.zeros((len(seen), len(self.classes_)))
        probabilities[:, np.searchsorted(self.classes_, self.model.classes_)] = seen
        return probabilities

    def __getattr__(self, name: str) -> Any:
        if name == "decision_function":  # which would lack those classes
            raise AttributeError(name)
        return super().__getattr__(name)
