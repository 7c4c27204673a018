"""The progress of an exact method."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from multiagentic.intervals import clopper_pearson_upper
from multiagentic.labeling.progress import Progress, model_table
from multiagentic.labeling.state import LabelingState
from multiagentic.models.hypotheses.effective_space import EffectiveVersionSpace

if TYPE_CHECKING:
    from matplotlib.axes import Axes

T = TypeVar("T")

_MOST_NAMED = 10  # skipped rows


@dataclass(frozen=True, eq=False, repr=False)
class ExactProgress(Progress):
    _state: LabelingState

    @property
    def remaining(self) -> int | None:
        return self._state.size(True)

    @property
    def consistent(self) -> int | None:
        return self._state.size(False)

    @property
    def undecided(self) -> int:
        return int(self._state.disagreement_region(False).any(axis=1).sum())

    @property
    def candidates(self) -> list[Hashable] | dict[str, Any] | None:
        return self._by_task(lambda space: space.candidates(self._is_effective))

    @property
    def model(self) -> dict[str, Any] | None:
        return self._by_task(lambda space: space.model(self._is_effective))

    @property
    def labels(self) -> pd.DataFrame:
        state, n_tasks = self._state, len(self._tasks)
        answers = np.full(state.unanswered.size, "", dtype=object)
        answers[list(state.answers)] = [state.classes.word(sign) for sign in state.answers.values()]
        columns = {}
        for k, (task, space) in enumerate(zip(self._tasks, state.spaces, strict=True)):
            prefix = f"{task} " if n_tasks > 1 else ""
            signs = space.decided(self._is_effective)
            columns[f"{prefix}answer"] = answers[k::n_tasks]
            columns[f"{prefix}label"] = np.array(["", "yes", "no"])[signs]
        return pd.DataFrame(columns, index=list(self._ids))

    @property
    def notes(self) -> list[str]:
        state, settings = self._state, self._state.settings
        is_identified = self.status == "identified"
        notes = []
        if is_identified and not state.is_within_epsilon and self.consistent != 1:
            notes.append(
                f"This assumes that the labeler skipped no row that is needed to single out the "
                f"truth. {self.consistent:,} candidates agree with every answer; the method bisect "
                "goes on to narrow them down."
            )
        if self.status == "impossible":
            notes += self._advice_after_skips()
        if is_identified and settings.epsilon:
            claim = f"What is left is wrong on at most {settings.epsilon:g} of the rows"
            if not state.is_within_epsilon:
                claim += f", with a chance of {1 - settings.delta:g} or more"
            notes.append(f"{claim}.")
        if settings.is_noisy:
            notes.append(
                "A row is asked again until one answer leads by up to "
                f"{settings.required_leads.max()}. If mistakes are independent, all labels are "
                f"right with a chance of {1 - settings.delta:g} or more."
            )
        if is_identified:
            notes.append("It is assumed that the class holds a model that is right on every row.")
        if state.refused:
            note = f"{len(state.refused):,} answer(s) were set aside after a contradiction."
            if len(self._tasks) == 1:
                note += " The method posterior would go on with them."
            notes.append(note)
        return notes

    def describe(self) -> str:
        return f"{self._tally()}\n{self._outlook()}".rstrip()

    def _draw(self, axes: "Axes") -> None:
        history = self._state.history
        state = self._state
        steps = []
        for count in range(len(history) + 1):
            state = state.with_history(history[:count])
            then = ExactProgress(state, self._ids, self._tasks)
            steps.append([then.spent, then.consistent, then.remaining, then.undecided])
        spent, consistent, remaining, undecided = np.array(steps, dtype=np.float64).T
        is_counted = not np.isnan(consistent[0])
        if is_counted:
            axes.plot(spent, consistent, ".-", label="agree with the answers")
            axes.plot(spent, remaining, ".--", label="can still be identified")
        else:
            axes.plot(spent, undecided, ".-", label="undecided")
        skips = [k + 1 for k, (_, sign) in enumerate(history) if not sign]
        if skips:
            counts = remaining if is_counted else undecided
            axes.plot(spent[skips], counts[skips], "x", color="black", label="after a skip")
        axes.set_yscale("symlog", linthresh=1, linscale=0.3)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.set(ylabel="candidates" if is_counted else "rows", ylim=(0, None))

    @property
    def _is_effective(self) -> bool:
        """Whether what is reported is the effective version space, and not the whole one."""
        return self._state.uses_effective_space and self.remaining != 0

    def _by_task(self, get: Callable[[EffectiveVersionSpace], T]) -> T | dict[str, T]:
        values = [get(space) for space in self._state.spaces]
        return dict(zip(self._tasks, values, strict=True)) if len(values) > 1 else values[0]

    def _advice_after_skips(self) -> list[str]:
        state = self._state
        disputed = state.disagreement_region(False)
        is_skipped = disputed & ~state.unanswered & state.settings.pool[:, None]
        names = [str(self._ids[row]) for row in np.flatnonzero(is_skipped.any(axis=1)).tolist()]
        shown = ", ".join(names[:_MOST_NAMED])
        if len(names) > _MOST_NAMED:
            shown += f" and {len(names) - _MOST_NAMED:,} more"
        advice = [f"These skipped rows would help, and can still be answered: {shown}."]
        if (disputed & state.unanswered).any():
            advice.append("The method bisect would go on to narrow the candidates with other rows.")
        return advice

    def _checked_rows(self) -> list[int]:
        return [row for row in self._state.spot_checks if not self._state.unanswered[row].any()]

    def _tally(self) -> str:
        state = self._state
        if self.consistent is None or state.initial_spaces[0].size(False) is None:
            left = f"rows undecided: {self.undecided:,} of {len(self._ids):,}"
        else:
            left = f"candidates left: {state.size(self._is_effective):,}"
            if self.remaining == 0:
                left += ", none identifiable"
        return f"{self._spending()}; {left}."

    def _outlook(self) -> str:
        state = self._state
        if self.status == "identified":
            return self._verdict()
        if self.status == "impossible":
            return "Stopped: after these skips no further label can single out one model."
        if self.status == "budget":
            return "Stopped: the budget covers no more useful labels."
        if self.worst_case is None:
            return ""
        sentence = (
            f"Asked one row at a time, the whole bill is at most {self.worst_case:,.12g}, whatever "
            "is skipped."
        )
        is_game_value = self.method == "minimax" and not (
            state.settings.epsilon
            or state.checks
            or len(state.partly_answered)
            or self.worst_case == state.budget
        )
        return f"{sentence} No method can promise less." if is_game_value else sentence

    def _verdict(self) -> str:
        """That the work is done, and how far that is tested. A skipped check counts as failed."""
        state, n_tasks, rows = self._state, len(self._tasks), self._checked_rows()
        if all(state.answers.get(cell) for cell in range(state.unanswered.size)):
            return "Every row has a label."
        claim = "No more labels are needed if some model of the class is right on every row."
        passed = sum(
            all(state.answers.get(row * n_tasks + task) for task in range(n_tasks)) for row in rows
        )
        if not passed:
            return f"{claim} That is unchecked; checks= or --checks buys spot checks."
        delta = state.settings.delta
        skips = f", and {len(rows) - passed:,} were skipped" if passed < len(rows) else ""
        most_wrong = clopper_pearson_upper(len(rows) - passed, len(rows), risk=delta)
        return (
            f"{claim} {passed:,} spot check(s) agreed{skips}: with {100 * (1 - delta):g}% "
            f"confidence, at most {most_wrong:.1%} of the inferred labels are wrong. The rest are "
            "unchecked."
        )

    def _tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        for task, space in zip(self._tasks, self._state.spaces, strict=True):
            title = f"Task {task}" if len(self._tasks) > 1 else ""
            names = space.candidates(self._is_effective)
            if names is not None:
                yield title, pd.DataFrame({"candidate": list(map(str, names))})
                continue
            model = space.model(self._is_effective) or {}
            if "weights" in model:
                title = "A linear model that agrees with every answer"
            yield title, model_table(model)
