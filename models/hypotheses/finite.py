"""A class given by its predictions, and the class of all predictions."""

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
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.solving import Clock

MOST_CELLS = 10**9


class FiniteClass(HypothesisClass):
    """``labels`` has one hypothesis a row, and one row of the population a column.

    Hypotheses are named by ``names``, a DataFrame's index or their positions.

    Examples
    --------
    >>> three = FiniteClass([[1, 1, 1], [0, 1, 1], [0, 0, 1]])
    >>> three.given([0], [0]).decided().tolist()
    [-1, 0, 1]
    """

    noun = "candidate model"

    def __init__(self, labels: Any, *, names: Any = None) -> None:
        if getattr(labels, "size", 0) > MOST_CELLS:
            raise InputError(f"a finite class takes {MOST_CELLS:,} labels in all")
        self._matrix = yes_or_no(labels, "the hypotheses' labels")
        if self._matrix.ndim != 2 or not self._matrix.size:
            raise InputError("a finite class is a matrix of labels, with one hypothesis a row")
        count, n = self._matrix.shape
        if names is None:
            names = labels.index if hasattr(labels, "columns") else range(count)
        self._names = arrays.names(names, "the hypotheses", size=count)
        self._alive, self.given_labels = np.arange(count), np.zeros(n, dtype=np.int64)

    @property
    def names(self) -> list[Any]:
        return [self._names[place] for place in self._alive.tolist()]

    def _restrict(self, places: Ints, labels: Bools) -> None:
        self._alive = self._alive[(self._matrix[np.ix_(self._alive, places)] == labels).all(axis=1)]
        if not len(self._alive):
            asked = np.flatnonzero(self.given_labels)
            wrong = self._matrix[:, asked] != (self.given_labels[asked] > 0)
            raise ConflictError(asked[refuting_rows(wrong)], self.noun)

    def _maximize(
        self, gains: Floats, effort: Effort, solver: str | None, clock: Clock
    ) -> Hypothesis:
        best = int(self._alive[np.einsum("hi,i->h", self.label_matrix(), gains).argmax()])
        return self._optimum({"hypothesis": best, "name": str(self._names[best])}, gains)

    def predict(self, model: dict[str, Any]) -> Bools:
        return np.array(self._matrix[model["hypothesis"]])

    def vote_shares(self) -> Floats:
        return np.asarray(self.label_matrix().sum(axis=0) / len(self._alive))

    def sample_labels(self, count: int, rng: np.random.Generator) -> Bools:
        return np.asarray(self._matrix[rng.choice(self._alive, count)])

    def log_size(self) -> float:
        return float(np.log(len(self._alive)))

    def label_matrix(self) -> Bools:
        return self._matrix if len(self._alive) == len(self._matrix) else self._matrix[self._alive]


class AnyClass(HypothesisClass):
    """Every labelling of ``count`` rows, so that a label says nothing of any other row."""

    noun = "model"

    def __init__(self, count: int) -> None:
        self.given_labels = np.zeros(count, dtype=np.int64)

    def _restrict(self, places: Ints, labels: Bools) -> None:
        pass

    def _maximize(
        self, gains: Floats, effort: Effort, solver: str | None, clock: Clock
    ) -> Hypothesis:
        labels = np.where(self.given_labels == 0, gains, self.given_labels) > 0
        return self._optimum({"yes": np.flatnonzero(labels).tolist()}, gains)

    def predict(self, model: dict[str, Any]) -> Bools:
        return np.isin(np.arange(len(self.given_labels)), model["yes"])

    def vote_shares(self) -> Floats:
        return np.asarray((self.given_labels + 1) / 2)

    def sample_labels(self, count: int, rng: np.random.Generator) -> Bools:
        return np.asarray(rng.random((count, len(self.given_labels))) < self.vote_shares())

    def log_size(self) -> float:
        return float(np.log(2) * np.count_nonzero(self.given_labels == 0))
