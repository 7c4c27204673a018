"""What every hypothesis class answers. A class never changes; ``given`` returns a smaller one."""

import copy
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from multiagentic.models.answers import yes_or_no
from multiagentic.solvers import InputError, arrays, registry
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.solving import Clock
from multiagentic.solvers.threads import one_thread

ROUNDING = 1e-12  # of a sum of gains whose sizes add up to about 1


class ConflictError(InputError):
    """No hypothesis of the class gives these labels. ``rows`` are a few that conflict."""

    def __init__(self, rows: Any, noun: str) -> None:
        super().__init__(rows, noun)
        self.rows: list[int] = sorted(set(map(int, rows)))

    def __str__(self) -> str:
        return f"no {self.args[1]} gives these labels to the rows {self.rows}"


@dataclass(frozen=True, eq=False, repr=False)
class Hypothesis:
    """A ``model`` in plain numbers and its ``labels``, true for yes.

    ``value`` is what it attains of the objective, and no hypothesis does better than ``bound``.
    """

    labels: Bools
    model: dict[str, Any]
    value: float
    bound: float

    def __repr__(self) -> str:
        return f"<Hypothesis: value {self.value:.6g}, bound {self.bound:.6g}, {self.model}>"


class HypothesisClass(ABC):
    """Hypotheses that each say yes or no to every row. Rows go by their positions."""

    _noun: str  # as in "no linear model gives these labels"
    _answers: Ints  # 1 and -1 where a label was given, else 0

    def given(self, rows: Any, labels: Any) -> Self:
        """The version space: the hypotheses that give these labels, and all the earlier ones.

        If there is none, the ``InputError`` has the attribute ``rows``, a few that conflict.
        """
        places, n = np.ravel(rows), len(self._answers)
        if len(places) and (
            places.dtype.kind not in "iu" or not 0 <= places.min() <= places.max() < n
        ):
            raise InputError(f"rows must be positions from 0 to {n - 1}")
        places, signs = (
            places.astype(np.int64),
            np.where(yes_or_no(labels, "labels"), 1, -1).ravel(),
        )
        if len(signs) != len(places):
            raise InputError(f"there are {len(places)} rows but {len(signs)} labels")
        if not len(places):
            return self
        smaller = copy.copy(self)
        smaller._answers = self._answers.copy()
        smaller._answers[places] = signs
        if (twice := (smaller._answers[places] != signs) | (self._answers[places] == -signs)).any():
            raise ConflictError(places[twice][:1], self._noun)
        with one_thread():
            smaller._narrow(places, signs > 0)
        return smaller

    def decided(self) -> Ints:
        """1 for each row to which every hypothesis says yes, -1 for no, and 0 if they differ."""
        chance = self._chance()
        return np.asarray((chance == 1).astype(np.int64) - (chance == 0))

    def erm(
        self,
        y: Any,
        *,
        weights: Any = None,
        solver: str | None = None,
        time_limit: float | None = None,
    ) -> Hypothesis:
        """The hypothesis with the least weighted error on ``y``, which has a label for each row.

        After ``given``, this is constrained ERM. A time limit may leave ``bound`` below ``value``.
        """
        wanted, n = yes_or_no(y, "y").ravel(), len(self._answers)
        costs = np.ones(n) if weights is None else arrays.vector(weights, "weights", size=n)
        if len(wanted) != n or (costs < 0).any():
            raise InputError(f"y needs {n:,} labels, and no weight can be negative")
        registry.require("milp", solver)
        with one_thread():
            best = self._best(np.where(wanted, costs, -costs), solver, Clock(time_limit), True)
        error = total(costs, best.labels != wanted)
        return Hypothesis(best.labels, best.model, error, error - (best.bound - best.value))

    def __repr__(self) -> str:
        n, given = len(self._answers), np.count_nonzero(self._answers)
        return f"<{type(self).__name__}: {n:,} rows, {given:,} labels given>"

    @abstractmethod
    def _narrow(self, places: Ints, labels: Bools) -> None:
        """On a fresh shallow copy, drop the hypotheses that disagree, or raise a conflict."""

    @abstractmethod
    def _best(self, gains: Floats, solver: str | None, clock: Clock, insist: bool) -> Hypothesis:
        """Maximize the gains of the rows that get a yes. Hard programs are run if ``insist``."""

    @abstractmethod
    def _labels(self, model: dict[str, Any]) -> Bools:
        """What a ``Hypothesis.model`` says to each row."""

    @abstractmethod
    def _chance(self) -> Floats:
        """The share of hypotheses that say yes to each row."""

    @abstractmethod
    def _sample(self, count: int, rng: np.random.Generator) -> Bools:
        """The labels of random hypotheses, one a row."""

    @abstractmethod
    def _log_size(self) -> float:
        """At least the natural logarithm of the number of different hypotheses."""

    def _listed(self) -> Bools:
        """Every hypothesis, one a row."""
        raise InputError("this needs a class that can be listed: a matrix of labels, or stumps")

    def _committee(self, count: int, rows: Ints, rng: np.random.Generator) -> Bools:
        """As ``_sample``, on some rows only; it may be approximate."""
        return self._sample(count, rng)[:, rows]

    def _doubtful(self, count: int) -> Ints:
        """Up to ``count`` undecided rows, those that split the hypotheses most evenly first."""
        lean = np.abs(self._chance() - 0.5)
        order = np.argsort(lean, kind="stable")[:count]
        return order[lean[order] < 0.5]

    def _extreme(self, gains: Floats, solver: str | None, clock: Clock) -> Hypothesis:
        """As ``_best`` without insisting, but with a few seconds' more care."""
        return self._best(gains, solver, clock, False)

    def _first_decided(self, rows: Ints, count: int) -> Ints:
        return np.asarray(rows[self.decided()[rows] != 0][:count])

    def _range(self, gains: Floats) -> tuple[float, float]:
        """Quick bounds on every hypothesis's total."""
        low, high = (self._best(side * gains, None, Clock(None), False).bound for side in (-1, 1))
        return -low, high

    def _spread_within(self, gains: Floats, limit: float) -> bool:
        """Whether the totals of any two hypotheses are proved to differ by at most ``limit``."""
        low, high = self._range(gains)
        return high - low <= limit + ROUNDING

    def _attained(self, model: dict[str, Any], gains: Floats) -> Hypothesis:
        """A model that is known to be the best."""
        labels = self._labels(model)
        return Hypothesis(labels, model, value := total(gains, labels), value)


def total(gains: Floats, chosen: Bools) -> float:
    return math.fsum(gains[chosen].tolist())


def refuting_rows(wrong: Bools) -> list[int]:
    """A few columns of ``wrong`` that between them have a true entry in every row."""
    found = []
    while len(wrong):
        found.append(int(wrong.sum(axis=0).argmax()))
        wrong = wrong[~wrong[:, found[-1]]]
    return found
