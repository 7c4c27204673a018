"""What has been spent on labels, and what they have shown."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from multiagentic import plots, records
from multiagentic.labeling.posterior_state import PosteriorState
from multiagentic.labeling.state import LabelingState
from multiagentic.solvers.results import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from sklearn.base import BaseEstimator

    from multiagentic.plots import AxesLike


@dataclass(frozen=True, eq=False, repr=False)
class Progress(Result):
    """A labeling at one moment, as ``Labeling.result`` gives it.

    With several tasks, ``candidates`` and ``model`` are dicts by task.
    """

    _state: LabelingState | PosteriorState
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
    @abstractmethod
    def remaining(self) -> int | None:
        """The size of the effective version space: the hypotheses that can still be identified.

        With ``posterior``, the pick and the candidates that may yet beat it. Those that agree on
        every row count once. It is ``None`` if they are uncounted.
        """

    @property
    @abstractmethod
    def consistent(self) -> int | None:
        """The size of the version space: the different hypotheses that agree with the answers."""

    @property
    @abstractmethod
    def undecided(self) -> int:
        """The size of the disagreement region: the rows on which consistent hypotheses differ.

        With ``posterior``, the unlabelled rows on which the remaining candidates differ, or whose
        likeliest class has a probability under ``1 - delta``.
        """

    @property
    @abstractmethod
    def candidates(self) -> list[Hashable] | dict[str, Any] | None:
        """The names that are left of a finite class; all the consistent ones if none is.

        With ``posterior``, the pick and any that equal it on every row.
        """

    @property
    @abstractmethod
    def model(self) -> dict[str, Any] | None:
        """One linear model or stump that agrees with the answers, in plain numbers.

        With ``posterior``, the best so far. Over two classes, each has its own weights.
        """

    @property
    @abstractmethod
    def labels(self) -> pd.DataFrame:
        """Each row's ``answer``, and the ``label`` on which those left agree; else empty.

        With ``posterior``, the label is the answer or else the model's ``prediction``. A fitted
        model adds the ``probability`` of its prediction.
        """

    @property
    def spot_checks(self) -> list[Hashable]:
        """The random rows that have tested the result: ``checks``, or the ``random_share``."""
        return [self._ids[row] for row in self._checked_rows()]

    @property
    def accuracy(self) -> float | None:
        """With ``posterior``, the model's accuracy on the labelled rows of the random share."""
        return None

    @property
    def accuracy_interval(self) -> tuple[float, float] | None:
        """Its interval at the level ``1 - delta``, whatever the labels of skipped rows are."""
        return None

    @property
    def regret_bound(self) -> float | None:
        """With ``posterior``, how much more accurate than the pick any candidate can be.

        With probability ``1 - delta``, it holds after every answer at once.
        """
        return None

    @property
    def estimator(self) -> "BaseEstimator | None":
        """A clone of the user's estimator, fitted to all the labels, once it can be."""
        return None

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """What the outcome rests on."""

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        """Draw what was known after each answer, against what had been spent.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        Figure
            The sizes of both version spaces or, for linear models, of the disagreement region. With
            ``posterior``, the regret bound or the estimated accuracy.
        """
        figure, (axes,) = plots.figure(size=(6.0, 3.8), ax=ax)
        self._draw(axes)
        axes.set_xlabel("spent")
        axes.legend(frameon=False)
        return figure

    def _details(self) -> dict[str, Any]:
        ids = records.Record(self._ids).ids
        answers = []
        for cell, reply in self._state.history:
            row, task = divmod(cell, len(self._tasks))
            answer = {"id": ids[row], "answer": self._state.classes.word(reply)}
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
            "spot_checks": [ids[row] for row in self._checked_rows()],
        }

    def _spending(self) -> str:
        skips = sum(reply == 0 for _, reply in self._state.history)
        labels = len(self._state.history) - skips
        return f"Spent: {self.spent:,.12g}; labels: {labels:,}; skips: {skips:,}"

    @abstractmethod
    def _tally(self) -> str:
        """A line on what has been spent and answered."""

    @abstractmethod
    def _outlook(self) -> str:
        """Why the work has ended or, while it goes on, any bound on the bill."""

    @abstractmethod
    def _tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """For each task, a title and a table of candidates, or of one model."""

    @abstractmethod
    def _checked_rows(self) -> list[int]:
        """The positions of the ``spot_checks``."""

    @abstractmethod
    def _draw(self, axes: "Axes") -> None:
        """The lines of ``plot``."""


def model_table(model: dict[str, Any]) -> pd.DataFrame:
    """A linear model's weights, with a column for each of over two classes; or a stump."""
    if "weights" not in model:
        return pd.DataFrame([model])
    table = pd.DataFrame({"feature": [*model["features"], "intercept"]})
    if not isinstance(model["intercept"], list):
        heading = f"weight for {model['classes'][1]}" if "classes" in model else "weight"
        return table.assign(**{heading: [*model["weights"], model["intercept"]]})
    by_class = zip(model["classes"], model["weights"], model["intercept"], strict=True)
    return table.assign(**{f"for {name}": [*weights, last] for name, weights, last in by_class})
