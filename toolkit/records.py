"""The one record of ask-and-tell work: what was asked, what came back, and its file.

Format 1 is a JSON object with ``format`` ("multiagentic record"), ``version``, ``job``, the rows'
``ids``, the ``answers`` in order as pairs of a position and 1 (yes), -1 (no) or 0 (declined), the
positions that are ``pending``, and the job's own ``state``.

No writer may lose another's answers. A command holds ``locked`` from reading a record to saving it,
so two commands take turns. A program that saves over a file which has changed since it read it is
refused, and what it would have written is kept in a file beside that one.
"""

import contextlib
import hashlib
import itertools
import json
import os
import sys
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from multiagentic.saving import JsonFormat, save_text
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Bools, Ints

FORMAT = JsonFormat("record", 1)
LONGEST_WAIT = 120  # seconds, for another command to finish with a record


class Record:
    """``answers`` maps positions to 1, -1 or 0, in the order in which they were told."""

    def __init__(self, ids: Iterable[Hashable]) -> None:
        plain = (one.item() if isinstance(one, np.generic) else one for one in ids)
        self.ids = arrays.names([i if type(i) is int else str(i) for i in plain], "the rows' ids")
        self.answers: dict[int, int] = {}
        self.pending: list[int] = []
        # Each file's digest when this record last read or wrote it. Copies of a record share it.
        self.digests: dict[Path, str] = {}

    def tell(self, rows: Sequence[int], answers: Sequence[int]) -> None:
        """All or nothing. Saying the same again is harmless, and a declined row may be answered."""
        if len(rows) != len(answers):
            raise InputError(f"there are {len(rows)} rows but {len(answers)} answers")
        told = dict(self.answers)
        for row, answer in zip(self.positions(rows), map(int, answers), strict=True):
            if answer not in (1, -1, 0):
                raise InputError(f"an answer is 1, -1 or 0, not {answer}")
            if told.get(row, 0) * answer < 0:
                raise InputError(f"the row {self.ids[row]} has been answered both yes and no")
            if answer and told.get(row) == 0:
                del told[row]
            told.setdefault(row, answer)
        self.answers, self.pending = told, [row for row in self.pending if row not in told]

    def positions(self, rows: Sequence[int]) -> list[int]:
        return arrays.positions(rows, len(self.ids))

    def labelled(self) -> tuple[Ints, Bools]:
        """The rows that got a yes or a no, in order, and which of them a yes."""
        pairs = np.array(list(self.answers.items()), dtype=np.int64).reshape(-1, 2)
        rows, answers = pairs[pairs[:, 1] != 0].T
        return rows, answers > 0

    def named(self, rows: Iterable[int]) -> str:
        return ", ".join(str(self.ids[row]) for row in rows)

    def save(self, path: str | os.PathLike[str], job: str, state: dict[str, Any]) -> None:
        told = {"answers": [*self.answers.items()], "pending": self.pending}
        text = FORMAT.text({"job": job, **told, "ids": self.ids, "state": state})
        target, digest = Path(path).resolve(), _digest(text.encode())
        with locked(path):
            if self.is_stale(path) and _digest(target.read_bytes()) != digest:
                spare = _free_name(target)
                save_text(spare, text)
                raise InputError(
                    f"{path} has changed since it was read, and was left as it is. This work was "
                    f"saved as {spare}. Load {path} again, and tell it the answers that it lacks"
                )
            save_text(path, text)
            self.digests[target] = digest

    def is_stale(self, path: str | os.PathLike[str]) -> bool:
        """Whether another writer has changed the file since this record read or wrote it."""
        target = Path(path).resolve()
        if target not in self.digests or not target.is_file():
            return False
        return _digest(target.read_bytes()) != self.digests[target]


@contextlib.contextmanager
def locked(path: str | os.PathLike[str] | None) -> Iterator[None]:
    """Keep other processes and threads from a record, if there is one. Blocks may be nested."""
    if path is None:
        yield
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"{path} cannot be saved: its folder does not exist")
    lock = filelock.FileLock(target.with_name(f".{target.name}.lock"), is_singleton=True)
    try:
        try:
            lock.acquire(timeout=1)
        except filelock.Timeout:
            if sys.stderr.isatty():
                print(f"Waiting for another command to finish with {path}…", file=sys.stderr)
            lock.acquire(timeout=LONGEST_WAIT)
    except filelock.Timeout:
        raise InputError(
            f"{path} is in use by another command. Nothing was changed; try again when that ends"
        ) from None
    except OSError as error:
        raise InputError(f"{path} cannot be saved: {error.strerror or error}") from None
    try:
        yield
    finally:
        lock.release()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _free_name(target: Path) -> Path:
    names = (target.with_stem(f"{target.stem}.unmerged-{k}") for k in itertools.count(1))
    return next(name for name in names if not name.exists())


@contextlib.contextmanager
def opened(path: str | os.PathLike[str], job: str) -> Iterator[tuple[Record, dict[str, Any]]]:
    """The record and the job's state. A fault met while the block reads these names the file."""
    try:
        content = Path(path).read_bytes()
        saved = json.loads(content)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not a saved record, or is damaged: {error}") from None
    FORMAT.require(saved, path)
    if saved.get("job") != job:
        raise InputError(f"{path} is a record of {saved.get('job')!r}, not of {job!r}")
    with reading(path):
        record = Record(saved["ids"])
        record.digests[Path(path).resolve()] = _digest(content)
        record.pending = record.positions(saved["pending"])
        record.tell([row for row, _ in saved["answers"]], [said for _, said in saved["answers"]])
        yield record, saved["state"]


@contextlib.contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[None]:
    """Blame the file for a fault in the block, which works on what was read from it."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged: {fault}") from error
