"""The version space of a finite class, under a prior."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multiagentic.models.hypotheses.hypothesis_class import HypothesisClass, refuting_rows
from multiagentic.models.hypotheses.version_space import (
    VersionSpace,
    labelled_rows,
    positives,
    row_names,
)
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ColumnLike, Estimator, TableLike
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.frames import accepts_polars


class FiniteVersionSpace(VersionSpace):
    """The members of a finite class that are consistent with the labels. Its answers are exact.

    Parameters
    ----------
    hypotheses : FiniteClass, StumpClass, matrix, or list of models
        A class that can be listed, a matrix of labels with one hypothesis a row, or fitted models
        and functions of ``X``.
    X : array-like or DataFrame
        The labelled rows. With a class or a matrix, here and in every method, their positions.
    y : array-like
        A label for each row of ``X``.
    prior : array-like, optional
        A weight for each hypothesis. By default they are equal.

    Attributes
    ----------
    consistent : ndarray of int
        The positions of the hypotheses that agree with the labels and have some weight. For a
        class, these and ``prior`` follow its ``label_matrix()``.

    Examples
    --------
    >>> from multiagentic.models import FiniteClass
    >>> three = FiniteClass([[1, 1, 1], [-1, 1, 1], [-1, -1, 1]])
    >>> space = FiniteVersionSpace(three, [0], [-1])
    >>> space.consistent.tolist(), space.chance([1, 2])["chance"].tolist()
    ([1, 2], [0.5, 1.0])
    """

    @accepts_polars
    def __init__(
        self,
        hypotheses: "HypothesisClass | ArrayLike | Iterable[Estimator | Callable[..., ArrayLike]]",
        X: TableLike,
        y: ColumnLike,
        *,
        prior: ArrayLike | None = None,
    ) -> None:
        arrays.require_same_order(X, y=y)
        if isinstance(hypotheses, HypothesisClass):
            matrix = hypotheses.label_matrix()
            labelled, y = labelled_rows(hypotheses, X, y)
            X = pd.Series(labelled, labelled)
            hypotheses = matrix
        self._read_hypotheses(hypotheses)
        count = len(self._models)
        weights = np.ones(count) if prior is None else arrays.vector(prior, "prior", size=count)
        if (weights < 0).any() or not weights.any():
            raise InputError("a prior's weights must be 0 or more, and not all 0")
        self.consistent = np.flatnonzero(weights)
        wrong = self._mistakes(X, y)
        if wrong.any(axis=1).all():
            rows = row_names(X, sorted(refuting_rows(wrong)))
            raise InputError(
                f"the version space is empty: no hypothesis agrees with the rows {rows}"
            )
        self.consistent = self.consistent[~wrong.any(axis=1)]
        weights = weights[self.consistent] / weights[self.consistent].max()
        self._posterior = weights / weights.sum()

    def _read_hypotheses(self, hypotheses: Any) -> None:
        self._models = list(hypotheses)
        self._matrix: Any = None
        if not self._models:
            raise InputError("there are no hypotheses")
        if not (callable(self._models[0]) or hasattr(self._models[0], "predict")):
            self._matrix = np.asarray(hypotheses)
            if self._matrix.ndim != 2:
                raise InputError("hypotheses must be models, functions or a matrix of labels")

    def _mistakes(self, X: Any, y: Any) -> Bools:
        """Hypotheses × rows. It also collects the labels that occur, to know the positive one."""
        predictions = self._predictions(X)
        seen = [np.ravel(y), predictions if self._matrix is None else self._matrix]
        seen += [model.classes_ for model in self._models if hasattr(model, "classes_")]
        self._label_set = list({label for part in seen for label in pd.unique(np.ravel(part))})
        return np.asarray(self._votes(predictions) != positives(y, len(X), among=self._label_set))

    def _batch_means(self, X: Any, draws: int, rng: np.random.Generator) -> Floats:
        votes = self._votes(self._predictions(X))
        return np.asarray(np.einsum("h,hi->i", self._posterior, votes)[None])

    def _votes(self, predictions: Any) -> Bools:
        codes, labels = pd.factorize(predictions.ravel(), use_na_sentinel=False)
        is_positive = positives(labels, len(labels), among=self._label_set)
        return np.asarray(is_positive[codes].reshape(predictions.shape))

    def _predictions(self, X: Any) -> Any:
        """Of the consistent hypotheses, in their own labels."""
        if self._matrix is None:
            models = [self._models[k] for k in self.consistent]
            functions = [getattr(model, "predict", model) for model in models]
            predictions = [np.ravel(predict(X)) if len(X) else () for predict in functions]
            if any(len(labels) != len(X) for labels in predictions):
                raise InputError("a hypothesis must give one label a row")
            return np.array(predictions)
        columns = np.ravel(X)
        if not np.isin(columns, range(self._matrix.shape[1])).all():
            raise InputError(
                f"X must list columns of the matrix, from 0 to {self._matrix.shape[1] - 1}"
            )
        return np.asarray(self._matrix[np.ix_(self.consistent, columns.astype(np.int64))])
