"""The one exchange of question files: questions go out in a table, and come back with answers.

A file has a column of ids, a column ``answer``, and what the person needs to see.
"""

from abc import ABC, abstractmethod
from collections.abc import Container, Hashable, Sequence
from pathlib import Path
from typing import ClassVar

import pandas as pd

from multiagentic.ask_tell import AskTell
from multiagentic.solvers import InputError
from multiagentic.tables import questions
from multiagentic.tables.table import Format

# The place of a question among ``Exchange.ids()``, and 1 (yes), -1 (no) or 0 (skipped).
# With ``classes``, the answer is the place of the class plus 1, or 0.
Answer = tuple[int, int]


class Exchange(ABC):
    """A job's side of the exchange. ``notes`` gathers what the user should be told.

    One round is ``receive`` and then ``send``, with the record saved in between by ``send``. So no
    file is overwritten while it holds the only copy of an answer.
    """

    may_skip: ClassVar[bool]
    instructions: str  # what to put in the column of answers: "yes or no"
    classes: Sequence[Hashable] = ()  # what an answer may be, if not yes or no

    def __init__(self, job: AskTell, id_column: str, format: Format) -> None:
        self._job, self.id_column, self.format = job, id_column, format
        self.notes: list[str] = []
        self.asked: list[Hashable] = []

    @abstractmethod
    def ids(self) -> Sequence[Hashable]:
        """Every id that a file may hold."""

    @abstractmethod
    def unrecorded(self, answers: list[Answer]) -> list[Answer]:
        """Those of a file's answers that the record does not have."""

    @abstractmethod
    def tell(self, answers: list[Answer]) -> None:
        """Give the job what ``unrecorded`` returned."""

    @abstractmethod
    def next_questions(self, count: int) -> pd.DataFrame:
        """Ask the job. The index has the ids, and the columns what the person is shown."""

    def receive(self, path: Path) -> None:
        """Tell the job the answers in a file. Reading a file twice is harmless."""
        answers = self._read(path)
        if new := self.unrecorded(answers):
            self.tell(new)
        elif answers:
            self.notes.append(f"{path} has no new answers.")
        else:
            self.when_unanswered(path)

    def when_unanswered(self, path: Path) -> None:
        self.notes.append(f"{path} has no new answers: its column {questions.ANSWER!r} is empty.")

    def send(self, path: Path, count: int, record: Path, *, undone: Container[int] = ()) -> None:
        """Save the record, and write up to ``count`` questions.

        The file may still hold answers that were ``undone``, given by their places among the ids.
        """
        self._require_no_new_answers(path, undone)
        shown = self.next_questions(count)
        self.save(record)
        self.asked = shown.index.tolist()
        if not self.asked:
            self.notes.append(f"There is nothing more to ask, so {path} was not written.")
            return
        questions.write_questions(path, self.id_column, self.asked, shown, self.format)
        self.notes.append(
            f"{path} has the next {len(self.asked):,} question(s). In its column "
            f"{questions.ANSWER!r}, put {self.instructions}. Then repeat this command with "
            f"--tell {path}."
        )

    def save(self, record: Path) -> None:
        self._job.save(record)

    def _read(self, path: Path) -> list[Answer]:
        places, signs = questions.read_answers(
            path, self.id_column, self.ids(), self.format, skips=self.may_skip, classes=self.classes
        )
        return list(dict.fromkeys(zip(places, signs, strict=True)))

    def _require_no_new_answers(self, path: Path, undone: Container[int]) -> None:
        if not path.exists():
            return
        try:
            new = self.unrecorded([one for one in self._read(path) if one[0] not in undone])
        except InputError as error:
            raise InputError(
                f"--ask would overwrite a file that may be needed: {error}. The file was kept; "
                "give --ask another name"
            ) from None
        if new:
            raise InputError(
                f"{path} has answers that are not in the record; read them with --tell {path}, or "
                "give --ask another name"
            )
