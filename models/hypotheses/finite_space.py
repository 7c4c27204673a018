"""The version space of a finite class, under a prior."""

from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.hypotheses.hypothesis_class import refuting_rows
from multiagentic.models.hypotheses.version_space import VersionSpace, positives, row_names
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Bools, Floats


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
