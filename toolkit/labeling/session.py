"""Ask-and-tell labeling."""

import contextlib
import copy
import dataclasses
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeGuard

import numpy as np

from multiagentic import records
from multiagentic.ask_tell import AskTell, RowIndex
from multiagentic.labeling import record_format
from multiagentic.labeling.exact_progress import ExactProgress
from multiagentic.labeling.exact_session import (
    SetAsideError,
    after_history,
    after_replies,
    exact_state,
    with_method,
)
from multiagentic.labeling.inputs import align, number_for_each_row, read_prices
from multiagentic.labeling.minimax import CHARGES
from multiagentic.labeling.posterior_progress import PosteriorProgress
from multiagentic.labeling.posterior_state import POSTERIOR, PosteriorState
from multiagentic.labeling.progress import Progress
from multiagentic.labeling.settings import History, LabelingSettings
from multiagentic.labeling.starting import given_labels, posterior_state, read_tasks
from multiagentic.labeling.state import METHODS, LabelingState
from multiagentic.models import HypothesisClass
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.aliases import ByName, ColumnLike, FilePath, TableLike
from multiagentic.solvers.frames import accepts_polars

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

JOB = "labeling"

ClassLike: TypeAlias = "HypothesisClass | TableLike"


class Labeling(AskTell):
    """Pool-based active learning from a labeler who is paid by the label and may skip any row.

    The exact methods buy labels until one hypothesis is left, and assume that one is right on every
    row. The method ``posterior`` does not: it seeks the most accurate model, from any answers.

    Parameters
    ----------
    hypotheses : HypothesisClass, array-like, DataFrame, dict or estimator
        A class from ``multiagentic.models``, a matrix with one hypothesis a row, or a dict of
        these by task. Or a scikit-learn classifier, with ``X``.
    X : array-like, DataFrame or sparse matrix, optional
        The rows to label, as the estimator takes them.
    ids : sequence, optional
        The rows' names. By default a DataFrame's columns or the index of ``X``, or else positions.
    method : {"posterior", "minimax", "effective", "bisect", "random", "epi-cal"}, optional
        An estimator, ``labels``, ``random_share`` or named classes imply ``posterior``. Otherwise
        the default is ``minimax`` if the class is small enough, and else ``effective``, which
        bisects the effective version space. ``bisect``, or ``bisection``, bisects the whole one.
    labels : mapping, Series or sequence, optional
        The labels that you already have, at no cost: by id, or with None for the other rows.
    classes : sequence, optional
        What a label may be. By default those in the matrix or in ``labels``, or else yes and no.
    prices : float, array-like or mapping, optional
        Of a label, or of each row's. By default, 1.
    budget : float, optional
        The most to spend in all.
    epsilon : float, optional
        Stop once what is left is right on all but this share of the rows. With ``posterior``, once
        the result is this near to the best model.
    noise : float, array-like or mapping, default 0.0
        The probability of a wrong label, under 0.5: one for all rows, or one for each. The method
        ``posterior`` asks no row twice, and needs no such figure.
    delta : float, default 0.05
        The probability that ``epsilon``, ``noise``, a bound or an interval may mislead.
    charge : {"one", "all"}, default "one"
        With several tasks, a row is paid for if it gets one label or more, or only if all.
    checks : int, default 0
        The number of random rows on which to test the model that an exact method identifies.
    random_share : float, optional
        The share of its spending that ``posterior`` gives to random rows, to estimate the accuracy.
        By default 0.1, or 0 for listed candidates.
    rng : int or Generator, optional
        The source of randomness.

    References
    ----------
    .. [1] Yan, Machine Learning for Our Multi-agentic World, chapter 2.
    .. [2] Huang and others (2016), Active Learning with Oracle Epiphany.
    .. [3] Waudby-Smith and Ramdas (2024), Estimating Means of Bounded Random Variables by Betting.

    Examples
    --------
    >>> job = Labeling([[0, 0, 0], [0, 0, 1], [0, 1, 1], [1, 1, 1]], ids=["a", "b", "c"])
    >>> job.result().worst_case, job.ask()
    (2.0, ['b'])
    >>> job.tell(["b", "a"], ["yes", "no"])
    >>> job.result().candidates
    [2]
    """

    @accepts_polars
    def __init__(
        self,
        hypotheses: "ClassLike | Mapping[str, ClassLike] | BaseEstimator",
        *,
        X: "TableLike | ColumnLike | None" = None,
        ids: Sequence[Hashable] | None = None,
        method: str | None = None,
        labels: "ColumnLike | Mapping[Hashable, object] | None" = None,
        classes: Sequence[Hashable] | None = None,
        prices: "ByName | None" = None,
        budget: float | None = None,
        epsilon: float | None = None,
        noise: ByName = 0.0,
        delta: float = 0.05,
        charge: str = "one",
        checks: int = 0,
        random_share: float | None = None,
        rng: arrays.Seed = None,
    ) -> None:
        self._problem = tasks = read_tasks(hypotheses, X, ids, classes, labels)
        self._tasks, self._ids = tasks.names, tasks.ids
        exact = [one for one in tasks.sources if isinstance(one, HypothesisClass)]
        self._index = RowIndex(self._ids)
        n_tasks = len(self._tasks)
        cell_ids = (f"{name}: {task}" for name in self._ids for task in self._tasks)
        self._record = records.Record(cell_ids if n_tasks > 1 else self._ids)
        settings = LabelingSettings(
            prices=read_prices(prices, self._ids),
            noise=number_for_each_row(noise, self._ids, "noise"),
            epsilon=None if epsilon is None else arrays.share(epsilon, "epsilon"),
            delta=arrays.share(delta, "delta"),
            charge=arrays.choice(charge, "charge", CHARGES),
            n_tasks=n_tasks,
            log_size=sum(one.log_size() for one in exact),
            seed=_storable_seed(rng),
        )
        if not 0 <= settings.noise.min() <= settings.noise.max() < 0.5:
            raise InputError("noise is the probability of a wrong label: at least 0 and under 0.5")
        if settings.is_noisy and n_tasks > 1:
            raise InputError("noise is for one task at a time")
        self._source: dict[str, Any] = {}  # how the command read the files
        self._state: LabelingState | PosteriorState
        is_exact = exact and tasks.classes.is_yes_or_no and labels is None and random_share is None
        if is_exact and method != POSTERIOR:
            self._state = exact_state(exact, settings)
        else:
            self._state = posterior_state(
                tasks, settings, given_labels(labels, tasks), random_share
            )
        self._configure(method, budget, checks)
        if method is None and is_exact and not settings.is_noisy:
            with contextlib.suppress(InputError):
                self._configure("minimax")

    @property
    def ids(self) -> list[Hashable]:
        """The rows' names, in the order of their positions."""
        return list(self._ids)

    def ask(self, *, count: int = 1, by: str = "id") -> list[Hashable]:
        """Choose the rows to label next.

        Parameters
        ----------
        count : int, default 1
            The most rows to give. Each is chosen for what the earlier ones leave open.
        by : {"id", "position"}, default "id"
            How to refer to rows.

        Returns
        -------
        list
            The rows; none once there is nothing to ask.
        """
        rows = self._state.questions(arrays.whole(count, "count"))
        shown = self._index.shown(rows, by)
        unanswered = self._state.unanswered.ravel()
        self._record.pending = [cell for cell in self._cells(rows) if unanswered[cell]]
        return shown

    @accepts_polars
    def tell(
        self,
        rows: Sequence[Hashable],
        answers: "ColumnLike | TableLike | Mapping[Hashable, object]",
        *,
        by: str = "id",
    ) -> None:
        """Record answers: all of them or, if one is refused, none.

        Answers that contradict an exact method's class are set aside for ``switch_method``. The
        method ``posterior`` takes any, and a row's new label replaces its old one.

        Parameters
        ----------
        rows : sequence
            The rows that were answered. They need not have been asked.
        answers : sequence, mapping, Series or DataFrame
            For each row a yes, a no (0 is a no) or a class, or ``None`` or ``"skip"``. A mapping or
            a pandas object is matched to ``rows`` by its keys. With several tasks, each answer is a
            list with an entry for each, or a dict by task.
        by : {"id", "position"}, default "id"
            How ``rows`` refers to them.
        """
        if not (_is_list(rows) and _is_list(answers) and len(rows) == len(answers)):
            raise InputError("tell takes a list of ids and a list with an answer for each")
        aligned = align(answers, rows, self._tasks, "answers")
        positions = self._index.positions(rows, by)
        n_tasks = len(self._tasks)
        replies = []
        for name, answer in zip(rows, aligned, strict=True):
            by_task = answer if n_tasks > 1 else [answer]
            if np.ndim(by_task) != 1 or len(by_task) != n_tasks:
                raise InputError(f"the row {name} needs {n_tasks} answer(s), one for each task")
            replies += list(by_task)
        self._tell_cells(self._cells(positions), self._state.classes.replies(replies))

    def undo(
        self, *, rows: Sequence[Hashable] | None = None, by: str = "id"
    ) -> Hashable | list[Hashable]:
        """Forget the last answer, or all the answers on some rows, and what was paid for them.

        Parameters
        ----------
        rows : sequence, optional
            The rows to forget, with every task and repeat. Each must have an answer or a skip.
        by : {"id", "position"}, default "id"
            How to refer to rows.

        Returns
        -------
        id, position or list
            The row of the last answer or, if ``rows`` was given, a list of those rows.
        """
        history = self._state.history
        answered = [cell // len(self._tasks) for cell, _ in history]
        if rows is None:
            if not history:
                raise InputError("there is no answer to undo")
            last_row: Hashable = self._index.shown(answered[-1:], by)[0]
            self._rewind(history[:-1])
            return last_row
        if not _is_list(rows):
            raise InputError("undo takes a list of rows")
        undone = dict.fromkeys(self._index.positions(rows, by))
        if unanswered := undone.keys() - set(answered):
            raise InputError(f"the row {self._ids[min(unanswered)]} has no answer to undo")
        self._rewind([one for one, row in zip(history, answered, strict=True) if row not in undone])
        return self._index.shown(undone, by)

    def switch_method(self, method: str) -> None:
        """Go on with another method, and every answer so far.

        Parameters
        ----------
        method : str
            As for ``Labeling``. ``posterior`` also takes in the answers that were set aside after a
            contradiction, and there is no way back from it.
        """
        self._configure(method)

    def result(self) -> Progress:
        """Say what the answers so far show.

        Returns
        -------
        Progress
            Where things stand now. Later answers do not change it.
        """
        if isinstance(self._state, PosteriorState):
            return PosteriorProgress(self._state, self._ids, self._tasks)
        return ExactProgress(self._state, self._ids, self._tasks)

    @property
    def progress(self) -> Progress:
        """The same as ``result()``."""
        return self.result()

    def save(self, path: FilePath) -> None:
        """Write the record. It holds the class too, but never an estimator or its ``X``.

        Parameters
        ----------
        path : str or path
            The JSON file to write.
        """
        saved = record_format.saved_state(self._state, self._problem) | {"source": self._source}
        if len(self._tasks) > 1:
            saved["rows"] = records.Record(self._ids).ids
        self._record.save(path, JOB, saved)

    @classmethod
    @accepts_polars
    def load(
        cls,
        path: FilePath,
        *,
        method: str | None = None,
        budget: float | None = None,
        checks: int | None = None,
        estimator: "BaseEstimator | None" = None,
        X: "TableLike | ColumnLike | None" = None,
    ) -> Self:
        """Resume from a record.

        Parameters
        ----------
        path : str or path
            A file that ``save`` or the command wrote.
        method : str, optional
            Go on with this method in place of the saved one.
        budget : float, optional
            Go on with this budget in place of the saved one.
        checks : int, optional
            Go on with this number of spot checks in place of the saved one.
        estimator : estimator, optional
            Needed if the labeling began with one. It may be another.
        X : array-like, DataFrame or sparse matrix, optional
            The same rows in the same order, for the estimator.

        Returns
        -------
        Labeling
            With all the saved answers.
        """
        with records.opened(path, JOB) as (record, saved):
            ids = saved.get("rows", record.ids)
            arguments = record_format.saved_arguments(saved, len(ids))
        if "hypotheses" not in arguments:
            arguments |= record_format.estimator_arguments(path, ids, estimator, X)
        elif estimator is not None or X is not None:
            raise InputError(f"{path} holds its own class of models, and takes no estimator or X")
        with records.reading(path):
            job = cls(ids=ids, **arguments)
            job._state = record_format.restored(job._state, saved, record)
            job._record.answers, job._record.pending = record.answers, record.pending
            job._record.digests = record.digests
            job._source = dict(saved["source"])
        job._configure(method, budget, checks)
        return job

    def __repr__(self) -> str:
        return f"<Labeling: {len(self._ids):,} rows, {self._state.method}, {self._state.status}>"

    def _cells(self, rows: Iterable[int]) -> list[int]:
        n_tasks = len(self._tasks)
        return [row * n_tasks + task for row in rows for task in range(n_tasks)]

    def _configure(
        self, method: str | None, budget: float | None = None, checks: int | None = None
    ) -> None:
        state = self._state
        if method is not None:
            method = "bisect" if method == "bisection" else str(method)
            arrays.choice(method, "method", (*METHODS, POSTERIOR))
        if method == POSTERIOR and isinstance(state, LabelingState):
            begun = posterior_state(self._problem, state.settings, [], None)
            told = dataclasses.replace(begun, budget=state.budget, history=state.history)
            state = told.with_replies(list(state.refused))
        if budget is not None:
            budget = magnitudes.nonnegative(budget, "budget", limit=magnitudes.COMPARED)
            state = dataclasses.replace(state, budget=budget)
        if isinstance(state, LabelingState):
            state = with_method(state, method, checks)
        elif method not in (None, POSTERIOR):
            raise InputError(
                f"{method} is an exact method. Only posterior takes an estimator, named classes, "
                "labels to start from or a random share, or goes on from posterior's answers"
            )
        elif checks:
            raise InputError("checks are for the exact methods; posterior has a random share")
        self._move_to(state, self._record.pending)

    def _tell_cells(self, cells: list[int], signs: list[int]) -> None:
        state = self._state
        replies = list(zip(self._record.positions(cells), signs, strict=True))
        if isinstance(state, PosteriorState):
            state = state.with_replies(replies)
        else:
            try:
                state = after_replies(state, self._record, replies)
            except SetAsideError as error:
                self._state = error.state
                raise
        self._move_to(state, [cell for cell in self._record.pending if cell not in cells])

    def _rewind(self, history: History) -> None:
        state = self._state
        if isinstance(state, PosteriorState):
            self._move_to(state.with_history(history), [])
        else:
            self._move_to(after_history(state, history), [])

    def _move_to(self, state: LabelingState | PosteriorState, pending: list[int]) -> None:
        """A record's own answers can only be yes, no or skip; the state's history has the rest."""
        self._state, self._record = state, copy.copy(self._record)
        self._record.answers = state.answers if state.classes.is_yes_or_no else {}
        self._record.pending = pending


def _is_list(values: Any) -> TypeGuard[Sequence[Any]]:
    return isinstance(values, Sized) and not np.isscalar(values)


def _storable_seed(rng: arrays.Seed) -> int:
    if rng is None or isinstance(rng, np.random.Generator):
        return int(arrays.generator(rng).integers(2**53))
    return arrays.whole(rng, "the seed", least=0)
