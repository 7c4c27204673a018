"""A class given by its predictions, and the class of all predictions."""

from typing import Any

import numpy as np

from multiagentic.models.answers import yes_or_no
from multiagentic.models.classes.base import (
    ConflictError,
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

    _noun = "candidate model"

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
        self._alive, self._answers = np.arange(count), np.zeros(n, dtype=np.int64)

    def _narrow(self, places: Ints, labels: Bools) -> None:
        self._alive = self._alive[(self._matrix[np.ix_(self._alive, places)] == labels).all(axis=1)]
        if not len(self._alive):
            asked = np.flatnonzero(self._answers)
            wrong = self._matrix[:, asked] != (self._answers[asked] > 0)
            raise ConflictError(asked[refuting_rows(wrong)], self._noun)

    def _best(self, gains: Floats, solver: str | None, clock: Clock, insist: bool) -> Hypothesis:
        best = int(self._alive[np.einsum("hi,i->h", self._listed(), gains).argmax()])
        return self._attained({"hypothesis": best, "name": str(self._names[best])}, gains)

    def _labels(self, model: dict[str, Any]) -> Bools:
        return np.array(self._matrix[model["hypothesis"]])

    def _chance(self) -> Floats:
        return np.asarray(self._listed().sum(axis=0) / len(self._alive))

    def _sample(self, count: int, rng: np.random.Generator) -> Bools:
        return np.asarray(self._matrix[rng.choice(self._alive, count)])

    def _log_size(self) -> float:
        return float(np.log(len(self._alive)))

    def _listed(self) -> Bools:
        return self._matrix if len(self._alive) == len(self._matrix) else self._matrix[self._alive]


class AnyClass(HypothesisClass):
    """Every labelling of ``count`` rows, so that a label says nothing of any other row."""

    _noun = "model"

    def __init__(self, count: int) -> None:
        self._answers = np.zeros(count, dtype=np.int64)

    def _narrow(self, places: Ints, labels: Bools) -> None:
        pass

    def _best(self, gains: Floats, solver: str | None, clock: Clock, insist: bool) -> Hypothesis:
        labels = np.where(self._answers == 0, gains, self._answers) > 0
        return self._attained({"yes": np.flatnonzero(labels).tolist()}, gains)

    def _labels(self, model: dict[str, Any]) -> Bools:
        return np.isin(np.arange(len(self._answers)), model["yes"])

    def _chance(self) -> Floats:
        return np.asarray((self._answers + 1) / 2)

    def _sample(self, count: int, rng: np.random.Generator) -> Bools:
        return np.asarray(rng.random((count, len(self._answers))) < self._chance())

    def _log_size(self) -> float:
        return float(np.log(2) * np.count_nonzero(self._answers == 0))
