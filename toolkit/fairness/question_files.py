"""An audit's queries in files, for a black box that someone else runs."""

import math
from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd

from multiagentic.exchange import Answer, Exchange
from multiagentic.fairness.auditor import Auditor
from multiagentic.fairness.population_file import PopulationFile
from multiagentic.fairness.result import Audit
from multiagentic.fairness.state import AuditState
from multiagentic.solvers import InputError
from multiagentic.tables.questions import ANSWER


class AuditExchange(Exchange):
    may_skip = False
    instructions = "the model's yes or no"

    def __init__(self, auditor: Auditor, population: PopulationFile) -> None:
        super().__init__(auditor, population.id, population.table.format)
        self._auditor = auditor
        self._population = population

    def ids(self) -> Sequence[Hashable]:
        return self._auditor.ids

    def unrecorded(self, answers: list[Answer]) -> list[Answer]:
        known = self._auditor._state.record.answers
        return [(row, sign) for row, sign in answers if known.get(row) != sign]

    def tell(self, answers: list[Answer]) -> None:
        self._auditor.tell([row for row, _ in answers], [sign for _, sign in answers])

    def next_questions(self, count: int) -> pd.DataFrame:
        state = self._auditor._state
        if state.settings.method == "sampling":  # which is asked at once
            count = len(state.record.ids) if state.draws else _sample_size(state)
        rows = self._auditor.ask(count=count)
        shown = self._population.table.frame[self._population.features].iloc[rows]
        return shown.set_axis(self._population.ids[rows])

    def when_unanswered(self, path: Path) -> None:
        raise InputError(f"{path} has nothing in its column {ANSWER!r}")

    def round(
        self,
        record: Path | None,
        ask: Path | None,
        tell: Path | None,
        count: int,
        undone: Sequence[Hashable],
        time_limit: float | None,
    ) -> Audit:
        """Read the answers, write the next queries, and save the record with its claim."""
        assert record is not None
        if tell:
            self.receive(tell)
        if ask:
            self.send(ask, count, record, undone=self._auditor._positions(undone, "id"))
        result = self._auditor.result(time_limit=time_limit)
        result.save(record)
        return result

    def save(self, record: Path) -> None:
        self._auditor._state.save(record, None)  # the claim, which takes time, follows once


def _sample_size(state: AuditState) -> int:
    """About the rows that epsilon still needs if both rates are a half, which is the worst case."""
    settings, n = state.settings, len(state.record.ids)
    needed = 2 * math.log(2 / (1 - settings.confidence)) / max(settings.epsilon, 1e-9) ** 2
    in_all = math.ceil(needed * n / (needed + n))
    return max(in_all - len(state.record.answers), math.ceil(in_all / 4))
