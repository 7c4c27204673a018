"""Ask-and-tell labeling."""

import contextlib
import copy
import dataclasses
import os
from collections.abc import Hashable, Mapping, Sequence, Sized
from typing import Any, Self

import numpy as np
import pandas as pd

from multiagentic import records
from multiagentic.labeling import storage
from multiagentic.labeling.game import CHARGES, TooLargeError, each_row, read_prices
from multiagentic.labeling.progress import WORDS, Progress
from multiagentic.labeling.state import METHODS, State
from multiagentic.labeling.terms import Terms
from multiagentic.models import FiniteClass, HypothesisClass
from multiagentic.models.answers import spelling, yes_or_no
from multiagentic.models.hypotheses.effective_space import space_of
from multiagentic.models.hypotheses.hypothesis_class import ConflictError
from multiagentic.models.hypotheses.serialization import deserialize
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.tables.questions import SKIPS, UNCLEAR, unclear

JOB = "labeling"


class Labeling:
    """Buy labels until one hypothesis is left, from a labeler who may skip any row unpaid.

    ``hypotheses`` is a class from ``multiagentic.models``, a matrix with one hypothesis a row, or
    a dict of these by task. Rows go by their ``ids``: by default a DataFrame's columns, or
    positions. ``method`` is ``minimax`` if the class is small enough, and else ``effective``; the
    others are ``bisect``, ``random`` and ``epi-cal``. ``prices`` and ``noise``, the chance of a
    wrong label, are one number or one a row. With ``epsilon`` it is enough to be right on all but
    that share of rows. ``delta`` is the chance that these last two may mislead. With several tasks
    a row is paid for if it gets ``"one"`` label or more, or only if it gets ``"all"``.

    Examples
    --------
    >>> job = Labeling([[0, 0, 0], [0, 0, 1], [0, 1, 1], [1, 1, 1]], ids=["a", "b", "c"])
    >>> job.progress.worst_case, job.ask()
    (2.0, ['b'])
    >>> job.tell(["b", "a"], ["yes", "no"])
    >>> job.progress.candidates
    [2]
    """

    def __init__(
        self,
        hypotheses: Any,
        *,
        ids: Sequence[Hashable] | None = None,
        method: str | None = None,
        prices: Any = None,
        budget: float | None = None,
        epsilon: float | None = None,
        noise: Any = 0.0,
        delta: float = 0.05,
        charge: str = "one",
        rng: arrays.Seed = None,
    ) -> None:
        tasks = dict(hypotheses) if isinstance(hypotheses, Mapping) else {"": hypotheses}
        if isinstance(hypotheses, Mapping) and any(map(_is_one_model, tasks.values())):
            raise InputError("a dict holds a class for each task; for models, give DataFrame(it).T")
        classes = [h if isinstance(h, HypothesisClass) else FiniteClass(h) for h in tasks.values()]
        headings = {tuple(h.columns) for h in tasks.values() if hasattr(h, "columns")}
        if len({one.n_rows for one in classes}) != 1 or len(headings) > 1:
            raise InputError("there must be a task or more, all on the same rows in the same order")
        n, self._tasks = classes[0].n_rows, list(map(str, tasks))
        named = next(iter(headings), range(n)) if ids is None else ids
        self._ids = arrays.names(named, "ids", size=n)
        for own in headings - {tuple(self._ids), tuple(range(n))}:
            if set(own) == set(self._ids):
                raise InputError("ids has the table's columns in another order; leave ids out")
        self._rows = {str(name): row for row, name in enumerate(self._ids)}
        arrays.names(list(map(str, self._ids)), "ids")  # 1 and "1" would be one row
        cells = (f"{name}: {task}" for name in self._ids for task in self._tasks)
        self._record = records.Record(cells if len(tasks) > 1 else self._ids)
        terms = Terms(
            prices=read_prices(prices, self._ids),
            noise=each_row(noise, self._ids, "noise"),
            epsilon=None if epsilon is None else arrays.share(epsilon, "epsilon"),
            delta=arrays.share(delta, "delta"),
            charge=arrays.choice(charge, "charge", CHARGES),
            tasks=len(tasks),
            log_size=sum(one.log_size() for one in classes),
            seed=_seed(rng),
        )
        if not 0 <= terms.noise.min() <= terms.noise.max() < 0.5:
            raise InputError("noise is the chance of a wrong label: at least 0 and under 0.5")
        if terms.is_noisy and len(tasks) > 1:
            raise InputError("noise is for one task at a time")
        spaces = tuple(space_of(one, terms.pool) for one in classes)
        self._state = State(
            terms=terms,
            method="effective",
            budget=None,
            roots=spaces,
            spaces=spaces,
            said=[],
            answers={},
        )
        self._source: dict[str, Any] = {}  # how the command read the files
        self._steer(method, budget)
        if method is None and not terms.is_noisy:
            with contextlib.suppress(InputError):
                self._steer("minimax", None)

    def ask(self, *, count: int = 1) -> list[Any]:
        """The ids of up to ``count`` rows to label next; none once there is nothing to ask."""
        state, tasks = self._state, len(self._tasks)
        rows = state.questions(arrays.whole(count, "count"))
        self._record.pending = [
            row * tasks + task for row in rows for task in range(tasks) if state.untold[row, task]
        ]
        return [self._ids[row] for row in rows]

    def tell(self, rows: Sequence[Hashable], answers: Any) -> None:
        """Record a yes, a no (0 is a no), or ``None`` or ``"skip"`` for each id; all or nothing.

        A dict or a pandas object of answers is matched by id. With several tasks, each answer is a
        list with an entry for each, or a dict by task.
        """
        is_sized = all(isinstance(v, Sized) and not np.isscalar(v) for v in (rows, answers))
        if not is_sized or len(rows) != len(answers):
            raise InputError("tell takes a list of ids and a list with an answer for each")
        answers = by_row(answers, rows, self._tasks, "answers")
        cells, words, tasks = [], [], self._tasks
        for name, answer in zip(rows, answers, strict=True):
            if str(name) not in self._rows:
                raise InputError(f"no row has the id {name!r}")
            each = answer if len(tasks) > 1 else [answer]
            if np.ndim(each) != 1 or len(each) != len(tasks):
                raise InputError(f"the row {name} needs {len(tasks)} answer(s), one for each task")
            cells += [self._rows[str(name)] * len(tasks) + task for task in range(len(tasks))]
            words += list(each)
        if doubtful := [word for word in words if spelling(word) in UNCLEAR]:
            raise InputError(unclear(doubtful[0]))
        is_label = np.array([w is not None and spelling(w) not in SKIPS for w in words], dtype=bool)
        labels, signs = np.array(words, dtype=object)[is_label], np.zeros(len(words), np.int64)
        signs[is_label] = 2 * yes_or_no(labels, "answers", advice="A skip is None") - 1
        self._tell(cells, signs.tolist())

    def undo(self) -> Any:
        """Forget the last answer, and return the id of its row."""
        if not (said := self._state.said):
            raise InputError("there is no answer to undo")
        self._state = _playable(self._state.until(len(said) - 1))
        self._record = copy.copy(self._record)
        self._record.answers, self._record.pending = self._state.answers, []
        return self._ids[said[-1][0] // len(self._tasks)]

    @property
    def progress(self) -> Progress:
        """Where things stand now."""
        return Progress(self._state, self._ids, self._tasks)

    def save(self, path: str | os.PathLike[str]) -> None:
        """The file holds the class too, so ``load`` needs nothing else."""
        own = storage.written(self._state, self._tasks) | {"source": self._source}
        if len(self._tasks) > 1:
            own["rows"] = records.Record(self._ids).ids
        self._record.save(path, JOB, own)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, method: str | None = None, budget: float | None = None
    ) -> Self:
        """Resume a saved record, with another ``method`` or ``budget`` if one is given."""
        with records.opened(path, JOB) as (record, own):
            found = cls(
                {task["name"]: deserialize(task, len(record.ids)) for task in own["tasks"]},
                ids=own.get("rows", record.ids),
                method="effective",
                rng=own["seed"],
                **own["terms"],
            )
            said = own["votes"] if found._state.terms.is_noisy else list(record.answers.items())
            found._tell([cell for cell, _ in said], [sign for _, sign in said])
            found._record.pending, found._source = record.pending, dict(own["source"])
            saved = arrays.choice(own["method"], "method", METHODS)
            found._state = dataclasses.replace(
                found._state, method=saved, is_solved=saved == "minimax"
            )
        found._steer(method, budget)
        return found

    def _steer(self, method: str | None, budget: float | None) -> None:
        state = self._state
        if budget is not None:
            state = dataclasses.replace(
                state, budget=magnitudes.nonnegative(budget, "budget", limit=magnitudes.COMPARED)
            )
        if method not in (None, state.method):
            state = dataclasses.replace(state, method=arrays.choice(str(method), "method", METHODS))
            if method == "minimax":
                _ = state.game  # refused now, if it is too large
        self._state = state

    def _tell(self, cells: list[int], signs: list[int]) -> None:
        record, terms = copy.copy(self._record), self._state.terms
        if outside := [
            cell for cell in record.positions(cells) if not terms.pool[cell // terms.tasks]
        ]:
            raise InputError(
                f"the row {record.named(outside[:1])} is not in the random sample that epsilon "
                "calls for; answer only what is asked"
            )
        if terms.is_noisy:
            said = [*self._state.said, *zip(cells, signs, strict=True)]
            record.answers = terms.settled(said)
            record.pending = [cell for cell in record.pending if cell not in cells]
        else:
            record.tell(cells, signs)
            said = list(record.answers.items())
        try:
            self._state, self._record = _playable(self._state.after(said, record.answers)), record
        except ConflictError as error:
            clash = (f"{record.ids[c]} ({WORDS[record.answers.get(c, 0)]})" for c in error.rows)
            raise InputError(
                f"these answers contradict every {error.args[1]}: {', '.join(clash)}. Nothing new "
                "was recorded. Mend or leave out one of them, or undo it if it came earlier"
            ) from None

    def __repr__(self) -> str:
        return f"<Labeling: {len(self._ids):,} rows, {self._state.method}, {self._state.status}>"


def by_row(values: Any, rows: Any, tasks: list[str], what: str) -> Any:
    """An entry for each row, and in it one for each of several tasks, by name where they have one.

    Columns of one table stay paired as they stand.
    """
    if isinstance(values, pd.DataFrame):
        values = pd.Series([row.squeeze() for _, row in values.iterrows()], values.index, object)
    if isinstance(rows, pd.Series) and rows.index.equals(getattr(values, "index", None)):
        values = list(values)
    values = arrays.by_label(values, rows, what)
    if len(tasks) == 1 or not np.iterable(values):
        return values
    return [arrays.by_label(one, tasks, what) for one in values]


def _is_one_model(labels: Any) -> bool:
    return np.iterable(labels) and not hasattr(labels, "columns") and all(map(np.isscalar, labels))


def _playable(state: State) -> State:
    """Taking an answer back can lead to a game that is too large to solve."""
    if state.method == "minimax" and not state.is_solved:
        try:
            _ = state.game
        except TooLargeError:
            return dataclasses.replace(state, method="effective")
    return state


def _seed(rng: arrays.Seed) -> int:
    """A number that a record can keep."""
    if rng is None or isinstance(rng, np.random.Generator):
        return int(arrays.generator(rng).integers(2**53))
    return arrays.whole(rng, "the seed", least=0)
