"""What has been spent on labels, and what they have shown."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic import plots, records
from multiagentic.labeling.state import State
from multiagentic.models.hypotheses.effective_space import Space

WORDS = {1: "yes", -1: "no", 0: "skip"}
_KEYS = ("status", "method", "spent", "worst_case", "remaining", "consistent", "undecided")


@dataclass(frozen=True, eq=False, repr=False)
class Progress:
    """A labeling at one moment. With several tasks, ``candidates`` and ``model`` are by task."""

    _state: State
    _ids: Sequence[Hashable]
    _tasks: Sequence[str]

    @property
    def status(self) -> str:
        """``asking``, ``identified``, ``impossible`` (after skips) or ``budget`` (used up)."""
        return self._state.status

    @property
    def method(self) -> str:
        return self._state.method

    @property
    def spent(self) -> float:
        return self._state.spent

    @property
    def worst_case(self) -> float | None:
        """The most that can be spent in all, asking one row at a time. Noise has no such limit."""
        return self._state.worst_case

    @property
    def remaining(self) -> int | None:
        """How many different hypotheses can still be identified; ``None`` if they are uncounted."""
        return self._state.size(True)

    @property
    def consistent(self) -> int | None:
        """How many different hypotheses agree with the answers."""
        return self._state.size(False)

    @property
    def undecided(self) -> int:
        """The number of rows on which the consistent hypotheses differ."""
        return int(self._state.undecided(False).any(axis=1).sum())

    @property
    def candidates(self) -> Any:
        """The names that are left of a finite class; all the consistent ones if none is."""
        return self._by_task(lambda space: space.candidates(self._trusts))

    @property
    def model(self) -> Any:
        """One linear model or stump that agrees with the answers, in plain numbers."""
        return self._by_task(lambda space: space.model(self._trusts))

    @property
    def labels(self) -> pd.DataFrame:
        """Each row's ``answer``, and the ``label`` on which those left agree; else empty."""
        state, columns = self._state, {}
        told = np.full(state.untold.size, "", dtype=object)
        told[list(state.answers)] = [WORDS[sign] for sign in state.answers.values()]
        for k, (task, space) in enumerate(zip(self._tasks, state.spaces, strict=True)):
            start = f"{task} " * (len(self._tasks) > 1)
            columns[f"{start}answer"] = told[k :: len(self._tasks)]
            columns[f"{start}label"] = np.array(["", "yes", "no"])[space.decided(self._trusts)]
        return pd.DataFrame(columns, index=list(self._ids))

    @property
    def notes(self) -> list[str]:
        """What the outcome rests on."""
        state, terms, found = self._state, self._state.terms, []
        if self.status == "identified" and not state.is_close and self.consistent != 1:
            found.append(
                f"This assumes that the labeler skipped no row that is needed to single out the "
                f"truth. {self.consistent:,} candidates agree with every answer; the method bisect "
                "goes on to narrow them down."
            )
        if self.status == "impossible":
            skipped = np.argwhere(state.undecided(False) & ~state.untold & terms.pool[:, None])
            names = [str(self._ids[row]) for row in dict.fromkeys(skipped[:, 0].tolist())]
            shown = ", ".join(names[:10]) + f" and {len(names) - 10:,} more" * (len(names) > 10)
            found.append(f"These skipped rows would help, and can still be answered: {shown}.")
            if (state.undecided(False) & state.untold).any():
                found.append(
                    "The method bisect would go on to narrow the candidates with other rows."
                )
        if self.status == "identified" and terms.epsilon:
            found.append(
                f"What is left is wrong on at most {terms.epsilon:g} of the rows"
                + f", with a chance of {1 - terms.delta:g} or more" * (not state.is_close)
                + "."
            )
        if terms.is_noisy:
            found.append(
                f"A row is asked again until one answer leads by up to {terms.leads.max()}. If "
                f"mistakes are independent, all labels are right with a chance of "
                f"{1 - terms.delta:g} or more."
            )
        if self.status == "identified":
            found.append("It is assumed that the class holds a model that is right on every row.")
        return found

    def to_dict(self) -> dict[str, Any]:
        ids, tasks = records.Record(self._ids).ids, self._tasks
        answers = [
            {"id": ids[cell // len(tasks)], "answer": WORDS[sign]}
            | ({"task": tasks[cell % len(tasks)]} if len(tasks) > 1 else {})
            for cell, sign in self._state.said
        ]
        keys = (*_KEYS, "candidates", "model", "notes")
        return {key: getattr(self, key) for key in keys} | {"answers": answers}

    def plot(self) -> Any:
        """What was left after each answer, against what had been spent."""
        steps, state = [], self._state
        for count in range(len(self._state.said) + 1):
            state = state.until(count, of=self._state)
            now = Progress(state, self._ids, self._tasks)
            steps.append([now.spent, now.consistent, now.remaining, now.undecided])
        spent, consistent, remaining, undecided = np.array(steps, dtype=np.float64).T
        drawing, (axes,) = plots.figure(size=(6.0, 3.8))
        is_counted = not np.isnan(consistent[0])
        curves = {"agree with the answers": consistent, "can still be identified": remaining}
        for title, counts in (curves if is_counted else {"undecided": undecided}).items():
            axes.plot(spent, counts, ".--" if counts is remaining else ".-", label=title)
        skips = [k + 1 for k, (_, sign) in enumerate(self._state.said) if not sign]
        if skips:
            axes.plot(spent[skips], counts[skips], "x", color="black", label="after a skip")
        axes.set_yscale("symlog", linthresh=1, linscale=0.3)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.set(xlabel="spent", ylabel="candidates" if is_counted else "rows", ylim=(0, None))
        axes.legend(frameon=False)
        return drawing

    @property
    def _trusts(self) -> bool:
        return self._state.is_effective and self.remaining != 0

    def _by_task(self, get: Callable[[Space], Any]) -> Any:
        found = dict(zip(self._tasks, map(get, self._state.spaces), strict=True))
        return found if len(found) > 1 else found.popitem()[1]

    def _tally(self) -> str:
        signs = [sign for _, sign in self._state.said]
        if self.consistent is None or self._state.roots[0].size(False) is None:
            left = f"rows undecided: {self.undecided:,} of {len(self._ids):,}"
        else:
            left = f"candidates left: {self._state.size(self._trusts):,}"
            left += ", none identifiable" * (self.remaining == 0)
        skips = signs.count(0)
        return (
            f"Spent: {self.spent:,.12g}; labels: {len(signs) - skips:,}; skips: {skips:,}; {left}."
        )

    def _bill(self) -> str:
        if self.status != "asking" or self.worst_case is None:
            return ""
        state = self._state
        is_exact = self.method == "minimax" and not (
            state.terms.epsilon or len(state.half_told) or self.worst_case == state.budget
        )
        return (
            f"Asked one row at a time, the whole bill is at most {self.worst_case:,.12g}, whatever "
            f"is skipped.{' No method can promise less.' * is_exact}"
        )

    def _meaning(self) -> str:
        return {
            "asking": self._bill(),
            "identified": "No more labels are needed.",
            "impossible": "Stopped: after these skips no further label can single out one model.",
            "budget": "Stopped: the budget covers no more useful labels.",
        }[self.status]

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self._tally(), self._meaning(), *self.notes]))
