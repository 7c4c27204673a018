"""What every hypothesis class answers. A class never changes; ``given`` returns a smaller one."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from multiagentic.models.answers import yes_or_no
from multiagentic.solvers import InputError, arrays, registry
from multiagentic.solvers.aliases import ColumnLike
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.solving import Clock
from multiagentic.solvers.threads import one_thread

ROUNDING = 1e-12  # of a sum of gains whose sizes add up to about 1

Effort: TypeAlias = Literal["quick", "thorough", "exact"]


class ConflictError(InputError):
    """No hypothesis of the class gives these labels. ``rows`` are a few that conflict."""

    def __init__(self, rows: Iterable[Any], noun: str) -> None:
        super().__init__(rows, noun)
        self.rows: list[int] = sorted(set(map(int, rows)))
        self.noun = noun

    def __str__(self) -> str:
        return f"no {self.noun} gives these labels to the rows {self.rows}"


@dataclass(frozen=True, eq=False, repr=False)
class Hypothesis:
    """One member of a hypothesis class, as ``erm`` or ``maximize`` found it.

    Attributes
    ----------
    labels : ndarray of bool
        Its label of each row, true for yes.
    model : dict
        Its parameters in plain numbers, which the class's ``predict`` takes.
    value : float
        What it attains of the objective.
    bound : float
        No hypothesis does better than this. It equals ``value`` if this one is proved best.
    """

    labels: Bools
    model: dict[str, Any]
    value: float
    bound: float

    def __repr__(self) -> str:
        return f"<Hypothesis: value {self.value:.6g}, bound {self.bound:.6g}, {self.model}>"


class HypothesisClass(ABC):
    """Hypotheses that each say yes or no to every row. Rows go by their positions.

    After ``given``, the same object stands for a version space: the hypotheses that are consistent
    with the labels. Every method then speaks of those alone.

    Attributes
    ----------
    given_labels : ndarray of int
        For each row, 1 if it was given a yes, -1 if a no, and 0 if it has no label.
    noun : str
        What messages call one hypothesis, such as ``"linear model"``.

    References
    ----------
    .. [1] Mitchell (1982), Generalization as Search.
    .. [2] Hanneke (2014), Theory of Disagreement-Based Active Learning.
    """

    given_labels: Ints
    noun: str

    @property
    def n_rows(self) -> int:
        """The number of rows that each hypothesis labels."""
        return len(self.given_labels)

    @accepts_polars
    def given(self, rows: ArrayLike, labels: ColumnLike) -> Self:
        """Narrow the class to the version space of these labels and all the earlier ones.

        Parameters
        ----------
        rows : array-like of int
            Positions of rows.
        labels : array-like
            A yes or a no for each: 1 and 0, 1 and -1, true and false, or words.

        Returns
        -------
        HypothesisClass
            The consistent hypotheses. This class stays as it is.

        Raises
        ------
        InputError
            If no hypothesis is consistent. Its attribute ``rows`` has a few that conflict.
        """
        positions = row_positions(rows, self.n_rows)
        signs = np.where(yes_or_no(labels, "labels"), 1, -1).ravel()
        if len(signs) != len(positions):
            raise InputError(f"there are {len(positions)} rows but {len(signs)} labels")
        if not len(positions):
            return self
        space = copy.copy(self)
        space.given_labels = self.given_labels.copy()
        space.given_labels[positions] = signs
        has_both_labels = space.given_labels[positions] != signs
        has_both_labels |= self.given_labels[positions] == -signs
        if has_both_labels.any():
            raise ConflictError(positions[has_both_labels][:1], self.noun)
        with one_thread():
            space._restrict(positions, signs > 0)
        return space

    def decided(self) -> Ints:
        """Give the label of each row in the agreement region.

        Returns
        -------
        ndarray of int
            1 for each row to which every hypothesis says yes, -1 for no, and 0 if they disagree.
        """
        shares = self.vote_shares()
        return np.asarray((shares == 1).astype(np.int64) - (shares == 0))

    def disagreement_region(self, *, count: int | None = None) -> Ints:
        """Find the rows on which the hypotheses disagree.

        Parameters
        ----------
        count : int, optional
            The most rows to return. By default, all.

        Returns
        -------
        ndarray of int
            Positions, the most evenly split first. A linear class gives one of any equal rows.
        """
        imbalance = np.abs(self.vote_shares() - 0.5)
        order = np.argsort(imbalance, kind="stable")[:count]
        return order[imbalance[order] < 0.5]

    def agreement_region(self, rows: Ints, *, count: int | None = None) -> Ints:
        """Find those of some rows on which all the hypotheses agree.

        Parameters
        ----------
        rows : ndarray of int
            The positions to examine, in order.
        count : int, optional
            Stop once this many are found, which spares a linear class the other proofs.

        Returns
        -------
        ndarray of int
            Positions, in the order of ``rows``.
        """
        return np.asarray(rows[self.decided()[rows] != 0][:count])

    @accepts_polars
    def erm(
        self,
        y: ColumnLike,
        *,
        weights: ArrayLike | None = None,
        solver: str | None = None,
        time_limit: float | None = None,
    ) -> Hypothesis:
        """Minimize the empirical risk. After ``given``, this is constrained ERM.

        Parameters
        ----------
        y : array-like
            A yes or a no for each row.
        weights : array-like, optional
            The cost of an error on each row. By default, 1.
        solver : str, optional
            The engine for a linear class's integer programs.
        time_limit : float, optional
            Seconds. A search that is cut short may leave ``bound`` below ``value``.

        Returns
        -------
        Hypothesis
            Its ``value`` is its weighted error.
        """
        targets, n = yes_or_no(y, "y").ravel(), self.n_rows
        costs = np.ones(n) if weights is None else arrays.vector(weights, "weights", size=n)
        if len(targets) != n or (costs < 0).any():
            raise InputError(f"y needs {n:,} labels, and no weight can be negative")
        registry.require("milp", solver)
        gains = np.where(targets, costs, -costs)
        with one_thread():
            best = self._maximize(gains, "exact", solver, Clock(time_limit))
        error = total(costs, best.labels != targets)
        return Hypothesis(best.labels, best.model, error, error - (best.bound - best.value))

    @accepts_polars
    def maximize(
        self,
        gains: ArrayLike,
        *,
        effort: Effort = "exact",
        solver: str | None = None,
        time_limit: float | None = None,
    ) -> Hypothesis:
        """Find the hypothesis with the largest total gain: cost-sensitive classification.

        Parameters
        ----------
        gains : array-like
            What each row adds to the total if it gets a yes. It may be negative.
        effort : {"exact", "thorough", "quick"}, default "exact"
            Only a linear class heeds it. ``quick`` proves the optimum only if few rows are
            undecided, and ``thorough`` adds a few seconds of heuristics.
        solver : str, optional
            The engine for a linear class's integer programs.
        time_limit : float, optional
            Seconds for the search.

        Returns
        -------
        Hypothesis
            Its ``value`` is its total gain. At any effort, none has more than its ``bound``.
        """
        arrays.choice(effort, "effort", get_args(Effort))
        checked = arrays.vector(gains, "gains", size=self.n_rows)
        return self._maximize(checked, effort, solver, Clock(time_limit))

    def gain_bounds(self, gains: Floats) -> tuple[float, float]:
        """Bound every hypothesis's total gain, quickly and perhaps loosely.

        Parameters
        ----------
        gains : ndarray
            What each row adds to the total if it gets a yes.

        Returns
        -------
        low, high : float
            Every total lies between these.
        """
        low = -self._maximize(-gains, "quick", None, Clock(None)).bound
        high = self._maximize(gains, "quick", None, Clock(None)).bound
        return low, high

    def has_diameter_within(self, gains: Floats, limit: float) -> bool:
        """Try to prove that any two hypotheses have nearly the same total gain.

        Parameters
        ----------
        gains : ndarray
            What each row adds to the total if it gets a yes.
        limit : float
            The largest difference that is allowed.

        Returns
        -------
        bool
            Whether ``gain_bounds`` are at most ``limit`` apart. False does not prove the opposite.
        """
        low, high = self.gain_bounds(gains)
        return high - low <= limit + ROUNDING

    @abstractmethod
    def predict(self, model: dict[str, Any]) -> Bools:
        """Label every row by one hypothesis.

        Parameters
        ----------
        model : dict
            The ``model`` of a ``Hypothesis`` of this class.

        Returns
        -------
        ndarray of bool
            True for yes.
        """

    @abstractmethod
    def vote_shares(self) -> Floats:
        """Give the share of the hypotheses that say yes to each row.

        Returns
        -------
        ndarray
            Exact, except for a linear class: there only ``decided`` tells where all agree.
        """

    @abstractmethod
    def sample_labels(self, count: int, rng: np.random.Generator) -> Bools:
        """Draw hypotheses uniformly; linear ones by the direction of their weights.

        Parameters
        ----------
        count : int
            How many to draw, with replacement.
        rng : Generator
            The source of randomness.

        Returns
        -------
        ndarray of bool
            Their labels, one hypothesis a row.
        """

    def committee(self, count: int, rows: Ints, rng: np.random.Generator) -> Bools:
        """Draw voters for query by committee: as ``sample_labels``, but quick and approximate.

        Parameters
        ----------
        count : int
            The size of the committee.
        rows : ndarray of int
            The positions to vote on.
        rng : Generator
            The source of randomness.

        Returns
        -------
        ndarray of bool
            The votes, one voter a row. A linear voter may contradict a given label.
        """
        return self.sample_labels(count, rng)[:, rows]

    @abstractmethod
    def log_size(self) -> float:
        """Bound the size of the class, as sample complexities need it.

        Returns
        -------
        float
            At least the natural logarithm of the number of different labellings.
        """

    def label_matrix(self) -> Bools:
        """List the class. A linear class cannot be listed, and raises ``InputError``.

        Returns
        -------
        ndarray of bool
            Every hypothesis's labels, one hypothesis a row. Do not write to it.
        """
        raise InputError("this needs a class that can be listed: a matrix of labels, or stumps")

    def __repr__(self) -> str:
        n_given = np.count_nonzero(self.given_labels)
        return f"<{type(self).__name__}: {self.n_rows:,} rows, {n_given:,} labels given>"

    @abstractmethod
    def _restrict(self, positions: Ints, labels: Bools) -> None:
        """On a fresh shallow copy, drop the inconsistent hypotheses, or raise a conflict."""

    @abstractmethod
    def _maximize(
        self, gains: Floats, effort: Effort, solver: str | None, clock: Clock
    ) -> Hypothesis:
        """As ``maximize``, of checked arguments."""

    def _optimum(self, model: dict[str, Any], gains: Floats) -> Hypothesis:
        """A model that is known to be the best."""
        labels = self.predict(model)
        value = total(gains, labels)
        return Hypothesis(labels, model, value, value)


def row_positions(rows: Any, n_rows: int) -> Ints:
    """``rows`` as an array of positions among ``n_rows``."""
    positions = np.ravel(rows)
    if len(positions) and (
        positions.dtype.kind not in "iu" or not 0 <= positions.min() <= positions.max() < n_rows
    ):
        raise InputError(f"rows must be positions from 0 to {n_rows - 1}")
    return positions.astype(np.int64)


def total(gains: Floats, chosen: Bools) -> float:
    """The sum of the chosen gains, rounded only once."""
    return math.fsum(gains[chosen].tolist())


def refuting_rows(wrong: Bools) -> list[int]:
    """A few columns of ``wrong`` that have a true entry in every row: a greedy set cover."""
    cover = []
    while len(wrong):
        cover.append(int(wrong.sum(axis=0).argmax()))
        wrong = wrong[~wrong[:, cover[-1]]]
    return cover
