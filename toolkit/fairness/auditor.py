"""An audit by ask and tell."""

import dataclasses
import os
from typing import Any, Self

import numpy as np

from multiagentic import records
from multiagentic.fairness import case as cases
from multiagentic.fairness import hypotheses as classes
from multiagentic.fairness import sampling
from multiagentic.fairness.case import Case, Settings
from multiagentic.fairness.population import population
from multiagentic.fairness.result import Audit, conclude
from multiagentic.fairness.strategies import STRATEGIES
from multiagentic.models.answers import yes_or_no
from multiagentic.models.hypotheses.hypothesis_class import ConflictError
from multiagentic.solvers import InputError, arrays, registry
from multiagentic.solvers.arrays import Ints, Seed
from multiagentic.solvers.solving import Clock
from multiagentic.solvers.threads import one_thread

METHODS = (*STRATEGIES, "sampling")


class Auditor:
    """Ask which rows to query, tell the answers, save, and resume. The arguments are ``audit``'s.

    Examples
    --------
    >>> auditor = Auditor([[age] for age in range(100)], [0] * 50 + [1] * 50, epsilon=0, rng=0)
    >>> while rows := auditor.ask():
    ...     auditor.tell(rows, [row >= 75 for row in rows])
    >>> round(auditor.result().estimate, 9)
    0.5
    """

    def __init__(
        self,
        X: Any,
        group: Any,
        *,
        epsilon: float = 0.01,
        budget: int | None = None,
        of: Any = None,
        against: Any = None,
        truth: Any = None,
        weights: Any = None,
        hypotheses: Any = None,
        method: str = "auto",
        checks: float = 0.2,
        confidence: float = 0.95,
        solver: str | None = None,
        rng: Seed = None,
    ) -> None:
        arrays.require_same_order(X, group=group, truth=truth, weights=weights)
        registry.require("milp", solver)
        settings = Settings(
            method=method,
            epsilon=epsilon,
            budget=budget,
            checks=checks,
            confidence=confidence,
            solver=solver,
            seed=int(arrays.generator(rng).integers(2**53)),
        )
        people = population(group, of, against, truth, weights)
        n = len(people.side)
        if X is not None and (rows := X.shape[0] if hasattr(X, "shape") else len(X)) != n:
            raise InputError(f"X has {rows:,} rows, but group has {n:,}")
        if hypotheses is None:
            hypotheses = "any" if method == "sampling" else "linear"
        ids = X.index if hasattr(X, "iloc") and X.index.is_unique else range(n)
        self._start(Case(people, classes.class_of(hypotheses, X, n), settings, records.Record(ids)))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        auditor = cls.__new__(cls)
        with records.opened(path, cases.JOB) as (record, state):
            auditor._start(cases.restored(record, state))
        return auditor

    def ask(self, *, count: int | None = None) -> list[int]:
        """The positions of up to ``count`` rows to query, and none once the audit has ended.

        The default is the method's own round, often one row. Rows come again until they are told.
        """
        return self._ask(None if count is None else arrays.whole(count, "count"), Clock(None))

    def tell(self, rows: Any, answers: Any) -> None:
        """The black box's yes or no on each of these positions."""
        places, labels = np.ravel(rows).tolist(), yes_or_no(answers, "answers").ravel()
        record, signs = self._case.record, np.where(labels, 1, -1).tolist()
        told = zip(record.positions(places), signs, strict=False)
        if changed := [row for row, sign in told if record.answers.get(row) == -sign]:
            raise InputError(
                f"the row {record.ids[changed[0]]} has been answered both yes and no; to correct "
                "the earlier answer, undo it first"
            )
        record.tell(places, signs)
        self._narrow(places, labels)

    def undo(self, *, rows: Any = None) -> list[int]:
        """Forget the answers on these positions, by default the last one, and return them.

        They are asked again, so a spot check that failed cannot simply be dropped.
        """
        case, record = self._case, self._case.record
        places = list(record.answers)[-1:] if rows is None else np.ravel(rows).tolist()
        if not (undone := dict.fromkeys(record.positions(places))):
            raise InputError("there is no answer to undo")
        if unanswered := [row for row in undone if row not in record.answers]:
            raise InputError(f"there is no answer to undo on {record.named(unanswered)}")
        record.answers = {row: sign for row, sign in record.answers.items() if row not in undone}
        record.pending, case.queue = [*undone, *record.pending], []
        if not undone.keys() <= set(case.spot_checks):  # they were drawn from other decided rows
            case.spot_checks = []
        self._start(case)
        return list(undone)

    def result(self) -> Audit:
        """What the answers so far prove."""
        return self._result(Clock(None))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Keep the file from the model's owner until the end: it foretells the spot checks."""
        self.result().save(path)

    def __repr__(self) -> str:
        record = self._case.record
        return f"<Auditor: {len(record.answers):,} answers on {len(record.ids):,} rows>"

    def _start(self, case: Case) -> None:
        arrays.choice(case.settings.method, "method", METHODS)
        self._case, self._space, self._conflict = case, case.whole, list[int]()
        if case.settings.method == "sampling" and not case.draws:
            case.draws = sampling.draw(case)
        self._narrow(*case.record.labelled())

    def _change(self, **settings: Any) -> None:
        """Go on under other settings, such as a larger budget."""
        case = self._case
        if (changed := dataclasses.replace(case.settings, **settings)) != case.settings:
            case.settings, case.draws, case.queue = changed, [], []
            if changed.budget is not None:
                left = max(0, changed.budget - len(case.record.answers))
                case.record.pending = case.record.pending[:left]
            self._start(case)

    def _narrow(self, rows: Any, labels: Any) -> None:
        try:
            self._space = self._space if self._conflict else self._space.given(rows, labels)
        except ConflictError as error:
            self._conflict = error.rows

    def _result(self, clock: Clock, *, is_late: bool = False) -> Audit:
        case = self._case
        with one_thread():
            is_open = not self._conflict and bool(case.record.pending or any(self._next(is_late)))
            return conclude(case.snapshot(), self._space, self._conflict, is_open, clock)

    def _ask(self, count: int | None, clock: Clock) -> list[int]:
        case = self._case
        if self._conflict:
            return []
        if not case.record.pending:
            with one_thread():
                allowed, checks = self._next(clock.left() == 0)
                if allowed:  # checks that came before would not cover the rows decided from now on
                    case.spot_checks, case.record.pending = [], self._planned(count, allowed, clock)
                else:
                    case.spot_checks, case.record.pending = [*case.spot_checks, *checks], checks
        return case.record.pending[:count]

    def _next(self, is_late: bool) -> tuple[int, list[int]]:
        """How many more rows the strategy may choose or, if none, the spot checks to make."""
        case, settings, answers = self._case, self._case.settings, self._case.record.answers
        left = (len(case.record.ids) if settings.budget is None else settings.budget) - len(answers)
        if left <= 0:
            return 0, []
        if settings.method == "sampling":
            return left * (sampling.estimate(case) is None), []
        due = min(left, max(0, settings.reserve - len(case.spot_checks)))
        if is_late or self._space.has_diameter_within(case.people.gains, 2 * settings.epsilon):
            return 0, self._spot_checks(due).tolist()
        if settings.budget is None or left > due:
            return left - due * (settings.budget is not None), []
        checks = self._spot_checks(due).tolist()
        return (left - len(checks), []) if left > len(checks) else (0, checks)

    def _spot_checks(self, count: int) -> Ints:
        """Decided rows that were never asked, drawn by their weight in the gap."""
        case = self._case
        shares = np.abs(case.people.gains) * (self._space.given_labels == 0)
        rows = np.flatnonzero(shares)
        rng = np.random.default_rng([case.settings.seed, 1, len(case.record.answers)])
        waits = rng.exponential(size=len(rows)) / shares[rows]
        return self._space.agreement_region(rows[np.argsort(waits)], count=count)

    def _planned(self, count: int | None, allowed: int, clock: Clock) -> list[int]:
        case, answers = self._case, self._case.record.answers
        planned = [row for rows in case.draws for row in rows] or case.queue
        while not (queue := [row for row in dict.fromkeys(planned) if row not in answers]):
            rng = np.random.default_rng([case.settings.seed, 2, case.round])
            case.round += 1
            strategy = STRATEGIES[case.settings.method]
            planned = strategy(case, self._space, min(count or 1, allowed), rng, clock).tolist()
        taken = min(count or allowed, allowed)
        case.queue = [] if case.draws else queue[taken:]
        return queue[:taken]
