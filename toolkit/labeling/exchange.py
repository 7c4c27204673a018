"""What the labeler is shown, in a question file or at the terminal, and the answers."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from multiagentic import records
from multiagentic.exchange import Answer, Exchange
from multiagentic.labeling.exact_session import SetAsideError
from multiagentic.labeling.learners import EstimatorLearner
from multiagentic.labeling.posterior_state import POSTERIOR, PosteriorState
from multiagentic.labeling.session import Labeling
from multiagentic.labeling.state import LabelingState
from multiagentic.models.answers import readings, spelling
from multiagentic.solvers import InputError
from multiagentic.tables.questions import SKIPS, UNCLEAR, unclear
from multiagentic.tables.table import Format, Table


class _Query(NamedTuple):
    cell: int
    repeat: int  # the labels that the cell had before; only with noise are there any


class LabelingExchange(Exchange):
    """The labeler sees the ``columns`` of the ``pool``. ``rows_asked`` were sent last.

    With noise a row is asked several times. Each time has its own id in a file, as in ``a #2``, so
    that no answer counts twice, however often its file is read.
    """

    may_skip = True

    def __init__(
        self, job: Labeling, id_column: str, format: Format, pool: Table, columns: list[str]
    ) -> None:
        super().__init__(job, id_column, format)
        self.job = job
        classes = job._state.classes
        self.classes = () if classes.is_yes_or_no else classes.names
        self.instructions = f"{classes.listed} or skip"
        self.rows_asked: list[Hashable] = []
        self._pool, self._columns = pool, columns
        self._undone: _Query | None = None
        self._is_for_spreadsheet = True

    def ids(self) -> list[Hashable]:
        return [self._id_of(query) for query in self._queries()]

    def unrecorded(self, answers: list[Answer]) -> list[Answer]:
        state = self.job._state
        if isinstance(state, PosteriorState):
            latest = dict(answers) | {row: reply for row, reply in answers if reply}
            return state.with_replies(list(latest.items())).history[len(state.history) :]
        queries, labels = self._queries(), self._labels_by_cell()
        new = []
        for place, sign in answers:
            cell, repeat = queries[place]
            known = labels[cell]
            if repeat < len(known):
                if known[repeat] == -sign:
                    raise InputError(
                        f"the row {self._id_of(queries[place])} has been answered both yes and no. "
                        "To take back a recorded answer, --undo as far as that one; or go on "
                        "with the new one by --method posterior"
                    )
            elif sign:
                known.append(sign)
                new.append((place, sign))
            elif self.job._state.answers.get(cell) != 0:
                new.append((place, sign))
        return new

    def tell(self, answers: list[Answer]) -> None:
        queries = self._queries()
        cells = [queries[place].cell for place, _ in answers]
        changed = sum(bool(self.job._state.answers.get(cell)) for cell in cells)
        self.job._tell_cells(cells, [sign for _, sign in answers])
        if changed and isinstance(self.job._state, PosteriorState):
            self.notes.append(f"{changed:,} row(s) had another label, which the new one replaces.")

    def receive_and_keep(self, path: Path, record: Path) -> None:
        """As ``receive``. After a contradiction the record gains only the answers set aside."""
        try:
            self.receive(path)
        except SetAsideError as error:
            job = self._reloaded(record) if self._undone else self.job
            if isinstance(job._state, LabelingState):
                job._state = dataclasses.replace(job._state, refused=error.state.refused)
            job.save(record)
            raise

    def next_questions(self, count: int) -> pd.DataFrame:
        self.rows_asked = self.job.ask(count=count)
        cells, labels = self.job._record.pending, self._labels_by_cell()
        if not cells:
            return pd.DataFrame()
        shown = self._texts(cells)
        if self._is_for_spreadsheet:
            shown = shown.map(_negative_as_number)
        ids = [self._id_of(_Query(cell, len(labels[cell]))) for cell in cells]
        return shown.set_axis(pd.Index(ids, dtype=object))

    def send(self, path: Path, count: int, record: Path, *, undone: Container[int] = ()) -> None:
        """An answer that ``undo`` forgot may be overwritten."""
        self._is_for_spreadsheet = path.suffix.lower() != ".parquet"
        if self._undone:
            undone = [place for place, query in enumerate(self._queries()) if query == self._undone]
        super().send(path, count, record, undone=undone)

    def undo(self) -> str:
        """Forget the last answer, and say so."""
        history = self.job._state.history
        row = self.job.undo()
        cell, _ = history[-1]
        self._undone = _Query(cell, len(self._labels_by_cell()[cell]))
        return f"The last answer, for {row}, was undone."

    def tally(self) -> str:
        return self.job.result()._tally()

    def outlook(self) -> str:
        """Any bound on the bill, while the work goes on."""
        result = self.job.result()
        return result._outlook() if result.status == "asking" else ""

    def tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Titles and tables of the result. An exact method has none until it has ended."""
        result = self.job.result()
        if result.status != "asking" or result.method == POSTERIOR:
            yield from result._tables()

    @property
    def choices(self) -> str:
        """What may be typed at the terminal."""
        if self.classes:
            return f"{self.job._state.classes.listed}; or skip, undo or quit"
        return "[y]es, [n]o, [s]kip, [u]ndo or [q]uit"

    def means(self, word: str, action: str) -> bool:
        """Whether the word is ``undo`` or ``quit``, or its first letter, and not a class."""
        return word in (action, action[0]) and word not in map(spelling, self.classes)

    def prompt(self) -> list[str]:
        """The lines that put the next question at the terminal; none if the work has ended."""
        if not self.job.ask():
            return []
        cell = self.job._record.pending[0]
        texts = self._texts([cell]).iloc[0]
        lines = [f"  {name}: {text}" for name, text in texts.items()]
        return [*lines, f"{self.id_column} {self.job._record.ids[cell]}?"]

    def reply(self, word: str, record: Path) -> str:
        """Act on what was typed at the last prompt, save, and give what to say of it.

        The record is not locked while the labeler thinks, so answers that another command has
        added since are taken in first.
        """
        prompted = self.job._record.pending[:1]
        with records.locked(record):
            history = self.job._state.history
            if self.job._record.is_stale(record):
                self.job = self._job = self._reloaded(record)
                self.job._record.pending = prompted
            news = "Another command has changed the answers. " if self._differs(history) else ""
            if not self.means(word, "undo"):
                try:
                    self.job._tell_cells(prompted, [self._sign_of(word)])
                except SetAsideError:
                    self.job.save(record)
                    raise
            elif news:
                news += "Nothing was undone, since the last answer may not be yours."
            else:
                news = self.undo()
            self.job.save(record)
        return news.strip()

    def _reloaded(self, record: Path) -> Labeling:
        source = self.job._problem.sources[0]
        if isinstance(source, EstimatorLearner):
            return Labeling.load(record, estimator=source.estimator, X=source.X)
        return Labeling.load(record)

    def _differs(self, history: Iterable[tuple[int, int]]) -> bool:
        return list(map(tuple, history)) != list(map(tuple, self.job._state.history))

    def _sign_of(self, word: str) -> int:
        if self.classes:
            return self.job._state.classes.replies([word])[0]
        if word in UNCLEAR:
            raise InputError(unclear(word))
        sign = int(readings(word))
        if not sign and word not in SKIPS:
            raise InputError(f"{word!r} is none of these")
        return sign

    def _queries(self) -> list[_Query]:
        """All that a file may answer. Repeats come first, so that a row named ``a #2`` wins."""
        first_asks = [_Query(cell, 0) for cell in range(len(self.job._record.ids))]
        if not self.job._state.settings.is_noisy or self.job._state.method == POSTERIOR:
            return first_asks
        repeats = [
            _Query(cell, repeat)
            for cell, labels in self._labels_by_cell().items()
            for repeat in range(1, len(labels) + 1)
        ]
        return repeats + first_asks

    def _labels_by_cell(self) -> defaultdict[int, list[int]]:
        """The yeses and noes that each cell has had. The method posterior counts no repeats."""
        labels: defaultdict[int, list[int]] = defaultdict(list)
        if self.job._state.method == POSTERIOR:
            return labels
        for cell, sign in self.job._state.history:
            if sign:
                labels[cell].append(sign)
        return labels

    def _id_of(self, query: _Query) -> Hashable:
        name: Hashable = self.job._record.ids[query.cell]
        return f"{name} #{query.repeat + 1}" if query.repeat else name

    def _texts(self, cells: list[int]) -> pd.DataFrame:
        """These cells' rows, as they were typed."""
        rows = self._pool.frame.iloc[[cell // len(self.job._tasks) for cell in cells]]
        table = Table(self._pool.path, rows.reset_index(drop=True), self._pool.format)
        texts = {name: table.text(name, required=False) for name in self._columns}
        return pd.DataFrame(texts, table.frame.index)


def _negative_as_number(text: str) -> str | Decimal:
    """As text, a negative number would get the apostrophe that guards a spreadsheet."""
    return Decimal(text) if re.fullmatch(r"-(0|[1-9][0-9]{0,14})(\.[0-9]+)?", text) else text
