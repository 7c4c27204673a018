"""A class given by its predictions, and the class of all predictions."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from multiagentic.models.answers import yes_or_no
from multiagentic.models.hypotheses.hypothesis_class import (
    ConflictError,
    Effort,
    Hypothesis,
    HypothesisClass,
    refuting_rows,
)
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import TableLike
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.solving import Clock

MOST_CELLS = 10**9


class FiniteClass(HypothesisClass):
    """A finite hypothesis class, listed by each hypothesis's predictions.

    Parameters
    ----------
    labels : array-like or DataFrame
        A yes or a no in each cell, with one hypothesis a row and one row of the data a column.
    names : iterable, optional
        A name for each hypothesis. By default a DataFrame's index, or else positions.

    Examples
    --------
    >>> three = FiniteClass([[1, 1, 1], [0, 1, 1], [0, 0, 1]])
    >>> three.given([0], [0]).decided().tolist()
    [-1, 0, 1]
    """

    noun = "candidate model"

    @accepts_polars
    def __init__(self, labels: TableLike, *, names: Iterable[Hashable] | None = None) -> None:
        if getattr(labels, "size", 0) > MOST_CELLS:
            raise InputError(f"a finite class takes {MOST_CELLS:,} labels in all")
        self._matrix = yes_or_no(labels, "the hypotheses' labels")
        if self._matrix.ndim != 2 or not self._matrix.size:
            raise InputError("a finite class is a matrix of labels, with one hypothesis a row")
        count, n_rows = self._matrix.shape
        if names is None:
            table: Any = labels
            names = table.index if hasattr(table, "columns") else range(count)
        self._names = arrays.names(names, "the hypotheses", size=count)
        self._consistent = np.arange(count)
        self.given_labels = np.zeros(n_rows, dtype=np.int64)

    @property
    def names(self) -> list[Hashable]:
        """The names of the hypotheses that are left, in the order of ``label_matrix``."""
        return [self._names[position] for position in self._consistent.tolist()]

    def predict(self, model: dict[str, Any]) -> Bools:
        return np.array(self._matrix[model["hypothesis"]])

    def vote_shares(self) -> Floats:
        return np.asarray(self.label_matrix().sum(axis=0) / len(self._consistent))

    def sample_labels(self, count: int, rng: np.random.Generator) -> Bools:
        return np.asarray(self._matrix[rng.choice(self._consistent, count)])

    def log_size(self) -> float:
        return float(np.log(len(self._consistent)))

    def label_matrix(self) -> Bools:
        is_whole = len(self._consistent) == len(self._matrix)
        return self._matrix if is_whole else self._matrix[self._consistent]

    def _restrict(self, positions: Ints, labels: Bools) -> None:
        agrees = (self._matrix[np.ix_(self._consistent, positions)] == labels).all(axis=1)
        self._consistent = self._consistent[agrees]
        if not len(self._consistent):
            labelled = np.flatnonzero(self.given_labels)
            wrong = self._matrix[:, labelled] != (self.given_labels[labelled] > 0)
            raise ConflictError(labelled[refuting_rows(wrong)], self.noun)

    def _maximize(
        self, gains: Floats, effort: Effort, solver: str | None, clock: Clock
    ) -> Hypothesis:
        totals = np.einsum("hi,i->h", self.label_matrix(), gains)
        best = int(self._consistent[totals.argmax()])
        return self._optimum({"hypothesis": best, "name": str(self._names[best])}, gains)


class AnyClass(HypothesisClass):
    """Every labelling of ``n_rows`` rows, so that a label says nothing of any other row."""

    noun = "model"

    def __init__(self, n_rows: int) -> None:
        self.given_labels = np.zeros(n_rows, dtype=np.int64)

    def predict(self, model: dict[str, Any]) -> Bools:
        return np.isin(np.arange(self.n_rows), model["yes"])

    def vote_shares(self) -> Floats:
        return np.asarray((self.given_labels + 1) / 2)

    def sample_labels(self, count: int, rng: np.random.Generator) -> Bools:
        return np.asarray(rng.random((count, self.n_rows)) < self.vote_shares())

    def log_size(self) -> float:
        return float(np.log(2) * np.count_nonzero(self.given_labels == 0))

    def _restrict(self, positions: Ints, labels: Bools) -> None:
        """The given labels are all that there is to know."""

    def _maximize(
        self, gains: Floats, effort: Effort, solver: str | None, clock: Clock
    ) -> Hypothesis:
        labels = np.where(self.given_labels == 0, gains, self.given_labels) > 0
        return self._optimum({"yes": np.flatnonzero(labels).tolist()}, gains)
