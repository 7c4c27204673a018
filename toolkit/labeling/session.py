"""Ask-and-tell labeling."""

import contextlib
import copy
import dataclasses
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from typing import Any, Self, TypeAlias, TypeGuard

import numpy as np

from multiagentic import records
from multiagentic.ask_tell import AskTell, RowIndex
from multiagentic.labeling.inputs import align, number_for_each_row, read_prices, read_signs
from multiagentic.labeling.minimax import CHARGES, GameTooLargeError
from multiagentic.labeling.progress import WORDS, Progress
from multiagentic.labeling.record_format import saved_state
from multiagentic.labeling.settings import History, LabelingSettings
from multiagentic.labeling.state import METHODS, LabelingState
from multiagentic.models import FiniteClass, HypothesisClass
from multiagentic.models.hypotheses.effective_space import effective_version_space
from multiagentic.models.hypotheses.hypothesis_class import ConflictError
from multiagentic.models.hypotheses.serialization import deserialize
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.aliases import ByName, ColumnLike, FilePath, TableLike

JOB = "labeling"

ClassLike: TypeAlias = "HypothesisClass | TableLike"


class Labeling(AskTell):
    """Pool-based active learning from a labeler who is paid by the label and may skip any row.

    It buys labels until one hypothesis is left.

    Parameters
    ----------
    hypotheses : HypothesisClass, array-like, DataFrame or dict
        A class from ``multiagentic.models``, a matrix with one hypothesis a row, or a dict of
        these by task.
    ids : sequence, optional
        The rows' names. By default a DataFrame's columns, or else positions.
    method : {"minimax", "effective", "bisect", "random", "epi-cal"}, optional
        By default ``minimax`` if the class is small enough, and else ``effective``, which bisects
        the effective version space. ``bisect``, also spelled ``bisection``, bisects the whole one.
    prices : float, array-like or mapping, optional
        Of a label, or of each row's. By default, 1.
    budget : float, optional
        The most to spend in all.
    epsilon : float, optional
        Stop once what is left is right on all but this share of the rows.
    noise : float, array-like or mapping, default 0.0
        The probability of a wrong label, under 0.5: one for all rows, or one for each.
    delta : float, default 0.05
        The probability that ``epsilon`` or ``noise`` may mislead.
    charge : {"one", "all"}, default "one"
        With several tasks, a row is paid for if it gets one label or more, or only if all.
    rng : int or Generator, optional
        The source of randomness.

    References
    ----------
    .. [1] Yan, Machine Learning for Our Multi-agentic World, chapter 2.
    .. [2] Huang and others (2016), Active Learning with Oracle Epiphany.

    Examples
    --------
    >>> job = Labeling([[0, 0, 0], [0, 0, 1], [0, 1, 1], [1, 1, 1]], ids=["a", "b", "c"])
    >>> job.result().worst_case, job.ask()
    (2.0, ['b'])
    >>> job.tell(["b", "a"], ["yes", "no"])
    >>> job.result().candidates
    [2]
    """

    def __init__(
        self,
        hypotheses: "ClassLike | Mapping[str, ClassLike]",
        *,
        ids: Sequence[Hashable] | None = None,
        method: str | None = None,
        prices: "ByName | None" = None,
        budget: float | None = None,
        epsilon: float | None = None,
        noise: ByName = 0.0,
        delta: float = 0.05,
        charge: str = "one",
        rng: arrays.Seed = None,
    ) -> None:
        self._tasks, classes, self._ids = _read_tasks(hypotheses, ids)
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
            log_size=sum(one.log_size() for one in classes),
            seed=_storable_seed(rng),
        )
        if not 0 <= settings.noise.min() <= settings.noise.max() < 0.5:
            raise InputError("noise is the probability of a wrong label: at least 0 and under 0.5")
        if settings.is_noisy and n_tasks > 1:
            raise InputError("noise is for one task at a time")
        spaces = tuple(effective_version_space(one, settings.pool) for one in classes)
        self._state = LabelingState(
            settings=settings,
            method="effective",
            budget=None,
            initial_spaces=spaces,
            spaces=spaces,
            history=[],
            answers={},
        )
        self._source: dict[str, Any] = {}  # how the command read the files
        self._configure(method, budget)
        if method is None and not settings.is_noisy:
            with contextlib.suppress(InputError):
                self._configure("minimax", None)

    @property
    def ids(self) -> list[Hashable]:
        """The rows' names, in the order of their positions."""
        return list(self._ids)

    def ask(self, *, count: int = 1, by: str = "id") -> list[Hashable]:
        """Choose the rows to label next.

        Parameters
        ----------
        count : int, default 1
            The most rows to give. Each splits what the earlier ones leave.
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

    def tell(
        self,
        rows: Sequence[Hashable],
        answers: "ColumnLike | TableLike | Mapping[Hashable, object]",
        *,
        by: str = "id",
    ) -> None:
        """Record answers: all of them or, if one is refused, none.

        Parameters
        ----------
        rows : sequence
            The rows that were answered. They need not have been asked.
        answers : sequence, mapping, Series or DataFrame
            For each row a yes, a no (0 is a no), or ``None`` or ``"skip"``. A mapping or a pandas
            object is matched to ``rows`` by its keys. With several tasks, each answer is a list
            with an entry for each, or a dict by task.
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
        self._tell_cells(self._cells(positions), read_signs(replies))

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

    def result(self) -> Progress:
        """Say what the answers so far show.

        Returns
        -------
        Progress
            Where things stand now. Later answers do not change it.
        """
        return Progress(self._state, self._ids, self._tasks)

    @property
    def progress(self) -> Progress:
        """The same as ``result()``."""
        return self.result()

    def save(self, path: FilePath) -> None:
        """Write the record. It holds the class too, so ``load`` needs nothing else.

        Parameters
        ----------
        path : str or path
            The JSON file to write.
        """
        saved = saved_state(self._state, self._tasks) | {"source": self._source}
        if len(self._tasks) > 1:
            saved["rows"] = records.Record(self._ids).ids
        self._record.save(path, JOB, saved)

    @classmethod
    def load(
        cls, path: FilePath, *, method: str | None = None, budget: float | None = None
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

        Returns
        -------
        Labeling
            With all the saved answers.
        """
        with records.opened(path, JOB) as (record, saved):
            ids = saved.get("rows", record.ids)
            classes = {task["name"]: deserialize(task, len(ids)) for task in saved["tasks"]}
            job = cls(classes, ids=ids, method="effective", rng=saved["seed"], **saved["terms"])
            history = saved["votes"] if job._state.settings.is_noisy else record.answers.items()
            job._tell_cells([cell for cell, _ in history], [sign for _, sign in history])
            job._record.pending = record.pending
            job._record.digests = record.digests
            job._source = dict(saved["source"])
            saved_method = arrays.choice(saved["method"], "method", METHODS)
            job._state = dataclasses.replace(
                job._state, method=saved_method, is_solved=saved_method == "minimax"
            )
        job._configure(method, budget)
        return job

    def __repr__(self) -> str:
        return f"<Labeling: {len(self._ids):,} rows, {self._state.method}, {self._state.status}>"

    def _cells(self, rows: Iterable[int]) -> list[int]:
        n_tasks = len(self._tasks)
        return [row * n_tasks + task for row in rows for task in range(n_tasks)]

    def _configure(self, method: str | None, budget: float | None) -> None:
        state = self._state
        if budget is not None:
            budget = magnitudes.nonnegative(budget, "budget", limit=magnitudes.COMPARED)
            state = dataclasses.replace(state, budget=budget)
        if method == "bisection":
            method = "bisect"
        if method not in (None, state.method):
            state = dataclasses.replace(state, method=arrays.choice(str(method), "method", METHODS))
            if method == "minimax":
                _ = state.game  # refused now, if it is too large
        self._state = state

    def _tell_cells(self, cells: list[int], signs: list[int]) -> None:
        record = copy.copy(self._record)
        settings = self._state.settings
        for cell in record.positions(cells):
            if not settings.pool[cell // settings.n_tasks]:
                raise InputError(
                    f"the row {record.ids[cell]} is not in the random sample that epsilon calls "
                    "for; answer only what is asked"
                )
        if settings.is_noisy:
            history = [*self._state.history, *zip(cells, signs, strict=True)]
            record.answers = settings.settled_answers(history)
            record.pending = [cell for cell in record.pending if cell not in cells]
        else:
            record.tell(cells, signs)
            history = list(record.answers.items())
        try:
            self._state = _with_feasible_method(self._state.with_history(history))
        except ConflictError as error:
            conflict = (f"{record.ids[c]} ({WORDS[record.answers.get(c, 0)]})" for c in error.rows)
            raise InputError(
                f"these answers contradict every {error.noun}: {', '.join(conflict)}. Nothing new "
                "was recorded. Mend or leave out one of them, or undo it if it came earlier"
            ) from None
        self._record = record

    def _rewind(self, history: History) -> None:
        self._state = _with_feasible_method(self._state.with_history(history))
        self._record = copy.copy(self._record)
        self._record.answers = self._state.answers
        self._record.pending = []


def _read_tasks(
    hypotheses: Any, ids: Sequence[Hashable] | None
) -> tuple[list[str], list[HypothesisClass], Sequence[Hashable]]:
    """The tasks' names, their classes, and the ids of the rows that they share."""
    tasks = dict(hypotheses) if isinstance(hypotheses, Mapping) else {"": hypotheses}
    if isinstance(hypotheses, Mapping) and any(map(_is_one_model, tasks.values())):
        raise InputError("a dict holds a class for each task; for models, give DataFrame(it).T")
    classes = [h if isinstance(h, HypothesisClass) else FiniteClass(h) for h in tasks.values()]
    headings = {tuple(h.columns) for h in tasks.values() if hasattr(h, "columns")}
    if len({one.n_rows for one in classes}) != 1 or len(headings) > 1:
        raise InputError("there must be a task or more, all on the same rows in the same order")
    positions = range(classes[0].n_rows)
    if ids is None:
        ids = next(iter(headings), positions)
    names = arrays.names(ids, "ids", size=len(positions))
    for columns in headings - {tuple(names), tuple(positions)}:
        if set(columns) == set(names):
            raise InputError("ids has the table's columns in another order; leave ids out")
    arrays.names(list(map(str, names)), "ids")  # 1 and "1" would be one row
    return list(map(str, tasks)), classes, names


def _is_list(values: Any) -> TypeGuard[Sequence[Any]]:
    return isinstance(values, Sized) and not np.isscalar(values)


def _is_one_model(labels: Any) -> bool:
    return np.iterable(labels) and not hasattr(labels, "columns") and all(map(np.isscalar, labels))


def _with_feasible_method(state: LabelingState) -> LabelingState:
    """Taking an answer back can lead to a game that is too large to solve."""
    if state.method == "minimax" and not state.is_solved:
        try:
            _ = state.game
        except GameTooLargeError:
            return dataclasses.replace(state, method="effective")
    return state


def _storable_seed(rng: arrays.Seed) -> int:
    if rng is None or isinstance(rng, np.random.Generator):
        return int(arrays.generator(rng).integers(2**53))
    return arrays.whole(rng, "the seed", least=0)
