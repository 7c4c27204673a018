"""A rater's comparisons through question files."""

import dataclasses
from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd

from multiagentic import records
from multiagentic.exchange import Answer, Exchange
from multiagentic.hierarchy.comparisons import Comparisons, Preferences
from multiagentic.hierarchy.maze import Maze
from multiagentic.solvers import InputError
from multiagentic.tables.table import Format

_WORDS = {1: "first", -1: "second", 0: "skip"}


class ComparisonExchange(Exchange):
    may_skip = True
    instructions = (
        "yes if the first is better, no if the second is, or skip. Reaching the goal comes before "
        "all else"
    )

    def __init__(self, job: Comparisons, format: Format) -> None:
        super().__init__(job, "number", format)
        self._comparisons = job

    def ids(self) -> Sequence[Hashable]:
        return self._comparisons._record.ids

    def unrecorded(self, answers: list[Answer]) -> list[Answer]:
        """A skip adds nothing to any recorded answer."""
        recorded = self._comparisons._record.answers
        return [
            (row, sign)
            for row, sign in answers
            if row not in recorded or sign not in (0, recorded[row])
        ]

    def tell(self, answers: list[Answer]) -> None:
        numbers = [row + 1 for row, _ in answers]
        self._comparisons.tell(numbers, [_WORDS[sign] for _, sign in answers])

    def next_questions(self, count: int) -> pd.DataFrame:
        asked = self._comparisons.ask(count=count)
        if asked.empty:
            self.notes.append("No comparisons are left.")
        return asked


def rate_through_files(
    maze: Maze,
    record: Path,
    *,
    ask: Path | None,
    tell: Path | None,
    batch: int,
    seed: int,
    encoding: str,
) -> Preferences:
    """One round: read the answers in ``tell``, and write the next questions to ``ask``."""
    with records.locked(record):
        if record.exists():
            job = Comparisons.load(record, maze, maze.features)
        elif tell:
            raise InputError(f"there is no record {record} that asked these comparisons")
        else:
            job = Comparisons(maze, maze.features, rng=seed)
        exchange = ComparisonExchange(job, Format(encoding=encoding))
        if tell:
            exchange.receive(tell)
        if ask:
            exchange.send(ask, batch, record)
        else:
            job.save(record)
    preferences = job.result()
    return dataclasses.replace(preferences, notes=(*preferences.notes, *exchange.notes))
