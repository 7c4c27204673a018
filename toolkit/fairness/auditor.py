"""An audit by ask and tell."""

import dataclasses
import functools
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from multiagentic import records
from multiagentic.ask_tell import AskTell, RowIndex
from multiagentic.fairness import assumed_class, disparities, sampling
from multiagentic.fairness.assumed_class import ClassLike
from multiagentic.fairness.conclusion import conclude
from multiagentic.fairness.confidence_sequence import ConfidenceSequence
from multiagentic.fairness.population import Chosen, GroupsLike
from multiagentic.fairness.rates import audited_groups
from multiagentic.fairness.result import Audit
from multiagentic.fairness.schedule import Schedule
from multiagentic.fairness.state import (
    JOB,
    RANDOM_METHODS,
    AuditSettings,
    AuditState,
    restore_state,
)
from multiagentic.fairness.strategies import STRATEGIES
from multiagentic.fairness.surrogate import Features
from multiagentic.models.answers import yes_or_no
from multiagentic.models.hypotheses.hypothesis_class import ConflictError
from multiagentic.solvers import InputError, arrays, registry
from multiagentic.solvers.aliases import ColumnLike, FilePath, TableLike
from multiagentic.solvers.arrays import Bools, Seed
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.solving import Clock
from multiagentic.solvers.threads import one_thread

METHODS = (*STRATEGIES, *RANDOM_METHODS)


class Auditor(AskTell):
    """An audit by ask and tell: ask which rows to query, tell the answers, save, and resume.

    Parameters
    ----------
    X : array-like or DataFrame
        The features that the model uses. It may be None for a class that needs none.
    group : array-like or DataFrame
        Each row's protected group, in one column or several.
    epsilon : float, default 0.01
        Queries stop once the interval is at most ``2 * epsilon`` wide.
    budget : int, optional
        The most queries in all. Without one, a refuted audit ends after 300 random draws.
    of, against : hashable, tuple or list, optional
        The gap is the rate of yes in the group ``of`` less that in ``against``, by default all the
        rest. A tuple has a value for each column of ``group``, and a list pools several groups.
        For groups of 1 and 0, ``of`` is 1.
    every_group : bool, default False
        Estimate the rate of every group and intersection, and the largest gap. The methods
        ``active`` and ``sampling`` also do so if ``of`` is needed and not given.
    truth : array-like, optional
        True labels. Only the rows with a yes then count, which gives equal opportunity. An audit
        of every group counts all rows, and adds equalized odds.
    weights : array-like, optional
        Each row's weight in its group's rate.
    hypotheses : str, HypothesisClass or array-like, optional
        The class that the black box is assumed to be in: ``"linear"`` (the default), ``"stumps"``,
        ``"any"``, or a matrix with one hypothesis a row.
    method : str, default "auto"
        How queries are chosen. For a proof: ``bisection`` (or ``bisect``), ``minimax``, ``cal``,
        ``oracle:halving``, ``oracle:perceptron`` or ``oracle:sampled-halving``. For a confidence
        interval, with the class ``any`` by default: ``active``, which learns where to ask, or
        ``sampling``. Once a class is refuted, the audit goes on as ``active``.
    checks : float, default 0.2
        The budget's share for random decided rows, which can expose a model outside the class.
    confidence : float, default 0.95
        The level of the confidence intervals, and of what the spot checks rule out.
    solver : str, optional
        The engine for a linear class's integer programs.
    rng : int or Generator, optional
        The source of randomness.

    References
    ----------
    .. [1] Yan, *Machine Learning for Our Multi-agentic World*, chapter 6.

    Examples
    --------
    >>> auditor = Auditor([[age] for age in range(100)], [0] * 50 + [1] * 50, epsilon=0, rng=0)
    >>> while rows := auditor.ask():
    ...     auditor.tell(rows, [row >= 75 for row in rows])
    >>> round(auditor.result().estimate, 9)
    0.5
    """

    @accepts_polars
    def __init__(
        self,
        X: "TableLike | None",
        group: GroupsLike,
        *,
        epsilon: float = 0.01,
        budget: int | None = None,
        of: Chosen = None,
        against: Chosen = None,
        every_group: bool = False,
        truth: "ColumnLike | None" = None,
        weights: "ColumnLike | None" = None,
        hypotheses: "ClassLike | None" = None,
        method: str = "auto",
        checks: float = 0.2,
        confidence: float = 0.95,
        solver: str | None = None,
        rng: Seed = None,
    ) -> None:
        arrays.require_same_order(X, group=group, truth=truth, weights=weights)
        registry.require("milp", solver)
        method = "active" if every_group and method == "auto" else method
        settings = AuditSettings(
            method=method,
            epsilon=epsilon,
            budget=budget,
            checks=checks,
            confidence=confidence,
            solver=solver,
            seed=int(arrays.generator(rng).integers(2**53)),
        )
        is_random = method in RANDOM_METHODS
        groups, every = audited_groups(group, of, against, truth, weights, every_group, is_random)
        n = len(groups.side)
        if X is not None and _count_rows(X) != n:
            raise InputError(f"X has {_count_rows(X):,} rows, but group has {n:,}")
        if hypotheses is None:
            hypotheses = "any" if is_random else "linear"
        index = getattr(X, "index", None) if hasattr(X, "iloc") else None
        record = records.Record(index if index is not None and index.is_unique else range(n))
        hypothesis_class = assumed_class.from_argument(hypotheses, X, n)
        may_learn = method == "active" or (
            not is_random and assumed_class.assumption(hypothesis_class)
        )
        features = Features.of(X) if may_learn else None
        self._start(
            AuditState(
                groups, hypothesis_class, settings, record, features=features, every_group=every
            )
        )

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Resume a saved audit.

        Parameters
        ----------
        path : str or path
            A record that ``save`` wrote.

        Returns
        -------
        Auditor
            It asks what the saved one would have asked.
        """
        auditor = cls.__new__(cls)
        with records.opened(path, JOB) as (record, saved):
            state = restore_state(record, saved)
            auditor._start(state)
        return auditor

    @property
    def ids(self) -> Sequence[Hashable]:
        """Each row's id: a DataFrame's index if that is unique, and otherwise its position."""
        return self._state.record.ids

    def ask(self, *, count: int | None = None, by: str = "position") -> list[Hashable]:
        """Choose the rows to query next. They come again until they are told.

        Parameters
        ----------
        count : int, optional
            The most rows to give. The default is the method's own round, often one row.
        by : {"position", "id"}, default "position"
            How the rows are given.

        Returns
        -------
        list
            The rows, and none once the audit has ended.
        """
        most = None if count is None else arrays.whole(count, "count")
        return self._rows.shown(self._ask(most, Clock(None)), by)

    @accepts_polars
    def tell(self, rows: ColumnLike, answers: ColumnLike, *, by: str = "position") -> None:
        """Record the black box's answers: all of them or, if one is refused, none.

        Parameters
        ----------
        rows : array-like
            The rows that were queried.
        answers : array-like
            A yes or a no for each.
        by : {"position", "id"}, default "position"
            How the rows are given.
        """
        labels = yes_or_no(answers, "answers").ravel()
        positions = self._positions(rows, by)
        self._record_answers(positions, labels)
        was_refuted = bool(self._conflict)
        self._narrow(positions, labels)
        if self._conflict and not was_refuted:  # the checks that are left have nothing to test
            state, record = self._state, self._state.record
            spared = set(record.pending) & {*state.spot_checks, *state.early_checks}
            record.pending = [row for row in record.pending if row not in spared]
            state.spot_checks = [row for row in state.spot_checks if row not in spared]

    @accepts_polars
    def undo(self, *, rows: "ColumnLike | None" = None, by: str = "position") -> list[Hashable]:
        """Forget answers. Their rows are asked again, so a failed spot check cannot be dropped.

        Parameters
        ----------
        rows : array-like, optional
            The rows whose answers to forget. By default, the last that was answered.
        by : {"position", "id"}, default "position"
            How the rows are given and returned.

        Returns
        -------
        list
            The rows whose answers were forgotten.
        """
        state, record = self._state, self._state.record
        positions = list(record.answers)[-1:] if rows is None else self._positions(rows, by)
        undone = dict.fromkeys(positions)
        shown = self._rows.shown(undone, by)
        if not undone:
            raise InputError("there is no answer to undo")
        if unanswered := [row for row in undone if row not in record.answers]:
            raise InputError(f"there is no answer to undo on {record.named(unanswered)}")
        record.answers = {row: sign for row, sign in record.answers.items() if row not in undone}
        record.pending = [*undone, *record.pending]
        state.queue = []
        if not undone.keys() <= set(state.spot_checks):  # they were drawn from other decided rows
            state.spot_checks = []
        self._narrow_anew()
        return shown

    def result(self, *, time_limit: float | None = None) -> Audit:
        """Say what the answers so far show.

        Parameters
        ----------
        time_limit : float, optional
            Seconds for tightening the bounds.

        Returns
        -------
        Audit
            It is not ``finished`` while queries remain.
        """
        return self._result(Clock(time_limit))

    def save(self, path: FilePath) -> None:
        """Write the record. Keep it from the model's owner until the end: it foretells the checks.

        Parameters
        ----------
        path : str or path
            A JSON file.
        """
        self.result().save(path)

    def __repr__(self) -> str:
        record = self._state.record
        return f"<Auditor: {len(record.answers):,} answers on {len(record.ids):,} rows>"

    @functools.cached_property
    def _rows(self) -> RowIndex:
        return RowIndex(self.ids)

    def _positions(self, rows: Any, by: str) -> list[int]:
        return self._rows.positions(np.ravel(rows).tolist(), by)

    def _record_answers(self, positions: list[int], labels: Bools) -> None:
        record, signs = self._state.record, np.where(labels, 1, -1).tolist()
        for row, sign in zip(positions, signs, strict=False):
            if record.answers.get(row) == -sign:
                raise InputError(
                    f"the row {record.ids[row]} has been answered both yes and no; to correct the "
                    "earlier answer, undo it first"
                )
        record.tell(positions, signs)

    def _start(self, state: AuditState) -> None:
        arrays.choice(state.settings.method, "method", METHODS)
        is_classless = not assumed_class.assumption(state.hypothesis_class)
        if state.every_group and not (is_classless and state.settings.method in RANDOM_METHODS):
            raise InputError(
                "an audit of every group assumes no class, and takes the method active or sampling"
            )
        self._state = state
        with one_thread():
            self._sequence = ConfidenceSequence(state)
        self._narrow_anew()

    def _change_settings(self, **settings: Any) -> None:
        """Go on under other settings, such as a larger budget."""
        state = self._state
        changed = dataclasses.replace(state.settings, **settings)
        if changed != state.settings:
            state.settings, state.queue = changed, []
            is_fixed_sample = state.draws and changed.method == "sampling"
            state.draws = sampling.draw(state) if is_fixed_sample else []
            if changed.budget is not None:
                left = max(0, changed.budget - len(state.record.answers))
                state.record.pending = state.record.pending[:left]
            self._start(state)

    def _narrow_anew(self) -> None:
        self._space = self._state.hypothesis_class
        self._conflict: list[int] = []
        self._narrow(*self._state.record.labelled())

    def _narrow(self, rows: Any, labels: Any) -> None:
        try:
            self._space = self._space if self._conflict else self._space.given(rows, labels)
        except ConflictError as error:
            self._conflict = error.rows

    def _result(self, clock: Clock, *, is_out_of_time: bool = False) -> Audit:
        state = self._state
        with one_thread():
            is_open = bool(state.record.pending) or self._schedule().has_more(is_out_of_time)
            found = None
            is_random = self._conflict or state.settings.method in RANDOM_METHODS
            if state.rounds or (is_random and not state.draws):
                found = disparities.findings(self._sequence, self._sequence.signs())
            return conclude(state.snapshot(), self._space, self._conflict, found, is_open, clock)

    def _ask(self, count: int | None, clock: Clock) -> list[int]:
        record = self._state.record
        if not record.pending:
            with one_thread():
                record.pending = self._schedule().next_rows(count, clock)
        return record.pending[:count]

    def _schedule(self) -> Schedule:
        return Schedule(self._state, self._space, self._sequence, bool(self._conflict))


def _count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)
