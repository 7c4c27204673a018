"""What has been spent on labels, and what they have shown."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from multiagentic import plots, records
from multiagentic.labeling.state import LabelingState
from multiagentic.models.hypotheses.effective_space import EffectiveVersionSpace
from multiagentic.solvers.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from multiagentic.plots import AxesLike

T = TypeVar("T")

WORDS = {1: "yes", -1: "no", 0: "skip"}
_MOST_NAMED = 10  # skipped rows


@dataclass(frozen=True, eq=False, repr=False)
class Progress(Result):
    """A labeling at one moment, as ``Labeling.result`` gives it.

    With several tasks, ``candidates`` and ``model`` are dicts by task.
    """

    _state: LabelingState
    _ids: Sequence[Hashable]
    _tasks: Sequence[str]

    @property
    def status(self) -> str:
        """``asking``, ``identified``, ``impossible`` (after skips) or ``budget`` (used up)."""
        return self._state.status

    @property
    def method(self) -> str:
        """The query strategy in use."""
        return self._state.method

    @property
    def spent(self) -> float:
        """What the labels so far have cost."""
        return self._state.spent

    @property
    def worst_case(self) -> float | None:
        """The most that can be spent in all, asking one row at a time. Noise has no such limit."""
        return self._state.worst_case

    @property
    def remaining(self) -> int | None:
        """The size of the effective version space: the hypotheses that can still be identified.

        Those that agree on every row count once. It is ``None`` if they are uncounted.
        """
        return self._state.size(True)

    @property
    def consistent(self) -> int | None:
        """The size of the version space: the different hypotheses that agree with the answers."""
        return self._state.size(False)

    @property
    def undecided(self) -> int:
        """The size of the disagreement region: the rows on which consistent hypotheses differ."""
        return int(self._state.disagreement_region(False).any(axis=1).sum())

    @property
    def candidates(self) -> list[Hashable] | dict[str, Any] | None:
        """The names that are left of a finite class; all the consistent ones if none is."""
        return self._by_task(lambda space: space.candidates(self._is_effective))

    @property
    def model(self) -> dict[str, Any] | None:
        """One linear model or stump that agrees with the answers, in plain numbers."""
        return self._by_task(lambda space: space.model(self._is_effective))

    @property
    def labels(self) -> pd.DataFrame:
        """Each row's ``answer``, and the ``label`` on which those left agree; else empty."""
        state, n_tasks = self._state, len(self._tasks)
        answers = np.full(state.unanswered.size, "", dtype=object)
        answers[list(state.answers)] = [WORDS[sign] for sign in state.answers.values()]
        columns = {}
        for k, (task, space) in enumerate(zip(self._tasks, state.spaces, strict=True)):
            prefix = f"{task} " if n_tasks > 1 else ""
            signs = space.decided(self._is_effective)
            columns[f"{prefix}answer"] = answers[k::n_tasks]
            columns[f"{prefix}label"] = np.array(["", "yes", "no"])[signs]
        return pd.DataFrame(columns, index=list(self._ids))

    @property
    def notes(self) -> list[str]:
        """What the outcome rests on."""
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
        return notes

    def describe(self) -> str:
        outlook = {
            "asking": worst_case_sentence(self),
            "identified": "No more labels are needed.",
            "impossible": "Stopped: after these skips no further label can single out one model.",
            "budget": "Stopped: the budget covers no more useful labels.",
        }[self.status]
        return f"{tally_sentence(self)}\n{outlook}".rstrip()

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        """Draw what was left after each answer, against what had been spent.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        Figure
            The sizes of both version spaces or, for linear models, of the disagreement region.
        """
        history = self._state.history
        state = self._state
        steps = []
        for count in range(len(history) + 1):
            state = state.with_history(history[:count])
            then = Progress(state, self._ids, self._tasks)
            steps.append([then.spent, then.consistent, then.remaining, then.undecided])
        spent, consistent, remaining, undecided = np.array(steps, dtype=np.float64).T
        figure, (axes,) = plots.figure(size=(6.0, 3.8), ax=ax)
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
        axes.set(xlabel="spent", ylabel="candidates" if is_counted else "rows", ylim=(0, None))
        axes.legend(frameon=False)
        return figure

    def _details(self) -> dict[str, Any]:
        ids = records.Record(self._ids).ids
        answers = []
        for cell, sign in self._state.history:
            row, task = divmod(cell, len(self._tasks))
            answer = {"id": ids[row], "answer": WORDS[sign]}
            if len(self._tasks) > 1:
                answer["task"] = self._tasks[task]
            answers.append(answer)
        return {
            "status": self.status,
            "method": self.method,
            "spent": self.spent,
            "worst_case": self.worst_case,
            "remaining": self.remaining,
            "consistent": self.consistent,
            "undecided": self.undecided,
            "candidates": self.candidates,
            "model": self.model,
            "answers": answers,
        }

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


def tally_sentence(progress: Progress) -> str:
    """What has been spent and answered, and how much is left."""
    state = progress._state
    if progress.consistent is None or state.initial_spaces[0].size(False) is None:
        left = f"rows undecided: {progress.undecided:,} of {len(progress._ids):,}"
    else:
        left = f"candidates left: {state.size(progress._is_effective):,}"
        if progress.remaining == 0:
            left += ", none identifiable"
    skips = sum(sign == 0 for _, sign in state.history)
    labels = len(state.history) - skips
    return f"Spent: {progress.spent:,.12g}; labels: {labels:,}; skips: {skips:,}; {left}."


def worst_case_sentence(progress: Progress) -> str:
    """The bound on the bill; nothing if the work has ended or has no bound."""
    if progress.status != "asking" or progress.worst_case is None:
        return ""
    sentence = (
        f"Asked one row at a time, the whole bill is at most {progress.worst_case:,.12g}, whatever "
        "is skipped."
    )
    state = progress._state
    is_game_value = progress.method == "minimax" and not (
        state.settings.epsilon or len(state.partly_answered) or progress.worst_case == state.budget
    )
    return f"{sentence} No method can promise less." if is_game_value else sentence


def hypothesis_tables(progress: Progress) -> Iterator[tuple[str, pd.DataFrame]]:
    """For each task, a title and a table of the candidates that are left, or of one model."""
    for task, space in zip(progress._tasks, progress._state.spaces, strict=True):
        title = f"Task {task}" if len(progress._tasks) > 1 else ""
        names = space.candidates(progress._is_effective)
        model = space.model(progress._is_effective) or {}
        if names is not None:
            yield title, pd.DataFrame({"candidate": list(map(str, names))})
        elif "weights" in model:
            weights = {
                "feature": [*model["features"], "intercept"],
                "weight": [*model["weights"], model["intercept"]],
            }
            yield "A linear model that agrees with every answer", pd.DataFrame(weights)
        else:
            yield title, pd.DataFrame([model])
