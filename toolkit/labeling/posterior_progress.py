"""The progress of the method ``posterior``."""

import functools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from multiagentic.intervals import clopper_pearson_upper
from multiagentic.labeling.learners import EstimatorLearner
from multiagentic.labeling.posterior_state import PosteriorState
from multiagentic.labeling.progress import Progress, model_table
from multiagentic.labeling.selection import Selection
from multiagentic.labeling.training import Training

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_RANKED = 10
_PLOTTED_STEPS = 10


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorProgress(Progress):
    _state: PosteriorState

    @property
    def remaining(self) -> int | None:
        fit = self._state.fit
        return 1 + int((fit.lead_bounds > 0).sum()) if isinstance(fit, Selection) else None

    @property
    def consistent(self) -> int | None:
        fit, evidence = self._state.fit, self._state.evidence
        if not isinstance(fit, Selection):
            return None
        is_right = fit.candidates.distinct == evidence.codes
        return int(is_right[:, evidence.is_labelled].all(axis=1).sum())

    @property
    def undecided(self) -> int:
        state, fit = self._state, self._state.fit
        if isinstance(fit, Selection):
            rivals = fit.candidates.distinct[fit.lead_bounds > 0]
            is_doubtful = (rivals != fit.predictions).any(axis=0)
        else:
            is_doubtful = fit.classifier.probabilities.max(axis=1) < 1 - state.settings.delta
        return int((is_doubtful & ~state.evidence.is_labelled).sum())

    @property
    def candidates(self) -> list[Hashable] | None:
        fit = self._state.fit
        return fit.names_of(fit.leader) if isinstance(fit, Selection) and not fit.model else None

    @property
    def model(self) -> dict[str, Any] | None:
        return self._state.fit.model

    @property
    def estimator(self) -> Any:
        fit = self._state.fit
        return getattr(fit.classifier, "estimator", None) if isinstance(fit, Training) else None

    @property
    def labels(self) -> pd.DataFrame:
        state, evidence, fit = self._state, self._state.evidence, self._state.fit
        names = np.array(state.classes.names, dtype=object)
        answers = np.where(evidence.is_labelled, names[evidence.codes], "")
        answers[evidence.is_skipped] = "skip"
        codes = np.where(evidence.is_labelled, evidence.codes, fit.predictions)
        columns = {"answer": answers, "label": names[codes], "prediction": names[fit.predictions]}
        if isinstance(fit, Training):
            columns["probability"] = fit.classifier.probabilities.max(axis=1)
        return pd.DataFrame(columns, index=list(self._ids)).infer_objects()

    @property
    def accuracy(self) -> float | None:
        right, wrong, _ = self._check_counts
        return right / (right + wrong) if right + wrong else None

    @property
    def accuracy_interval(self) -> tuple[float, float] | None:
        if self.accuracy is None:
            return None
        right, wrong, skipped = self._check_counts
        size, risk = right + wrong + skipped, self._state.settings.delta / 2
        low = 1 - clopper_pearson_upper(wrong + skipped, size, risk=risk)
        return low, clopper_pearson_upper(right + skipped, size, risk=risk)

    @property
    def regret_bound(self) -> float | None:
        fit = self._state.fit
        return float(fit.lead_bounds.max()) if isinstance(fit, Selection) else None

    @property
    def notes(self) -> list[str]:
        state, notes = self._state, []
        if self.regret_bound and state.evidence.is_skipped.any():
            notes.append(
                "The bound counts each skipped row against the pick, since the labeler may have "
                "chosen them. They can still be answered."
            )
        if skipped := self._check_counts[2]:
            notes.append(
                f"{skipped:,} of the random rows were skipped. If those are the hard ones, the "
                "estimated accuracy is too high; the interval allows for that."
            )
        if isinstance(state.fit, Training) and state.fit.is_confident:
            notes.append(
                "That confidence is the model's own, and says nothing of how often it is right. "
                "Only the random rows test that."
            )
        if isinstance(state.learner, EstimatorLearner) and self.estimator is None:
            notes.append(
                "The estimator cannot be fitted to so few labels of each class, so the prediction "
                "is the commonest class."
            )
        if state.budget is None and not state.settings.epsilon and self.status == "asking":
            notes.append(
                "With no budget and no epsilon, it may ask for every row. Stop at any time."
            )
        return notes

    def describe(self) -> str:
        level = f"{100 * (1 - self._state.settings.delta):g}%"
        lines = [self._tally()]
        if self.regret_bound is not None:
            pick = f"The pick is {self.candidates[0]}. " if self.candidates else ""
            margin = f" by over {self.regret_bound:.2%} of the rows" if self.regret_bound else ""
            lines.append(f"{pick}With {level} confidence, no candidate is more accurate{margin}.")
        if self.accuracy_interval:
            low, high = self.accuracy_interval
            lines.append(
                f"Of {sum(self._check_counts[:2]):,} random row(s), the model agrees with the "
                f"labeler on {self.accuracy:.1%} ({level} interval: {low:.1%} to {high:.1%})."
            )
        elif self.regret_bound is None:
            lines.append("The model's accuracy is unchecked: no random row has been labelled.")
        return "\n".join([*lines, self._outlook()]).rstrip()

    def _details(self) -> dict[str, Any]:
        return super()._details() | {
            "classes": self._state.classes.names,
            "given": len(self._state.given),
            "accuracy": self.accuracy,
            "accuracy_interval": self.accuracy_interval,
            "regret_bound": self.regret_bound,
        }

    @functools.cached_property
    def _check_counts(self) -> tuple[int, int, int]:
        """The random rows that the model gets right, those it gets wrong, and the skipped ones."""
        state, sample = self._state, self._state.random_sample
        rows = sample[state.evidence.is_labelled[sample]]
        right = (
            int((state.fit.held_out(rows) == state.evidence.codes[rows]).sum()) if len(rows) else 0
        )
        return right, len(rows) - right, len(sample) - len(rows)

    def _checked_rows(self) -> list[int]:
        return list(self._state.random_sample.tolist())

    def _tally(self) -> str:
        given = len(self._state.given)
        return self._spending() + (f"; labels given at the start: {given:,}." if given else ".")

    def _outlook(self) -> str:
        state, settings = self._state, self._state.settings
        if self.status != "identified":
            return {
                "asking": "",
                "budget": "Stopped: the budget covers no more useful labels.",
                "impossible": "Stopped: every other useful row has been skipped.",
            }[self.status]
        if state.evidence.is_labelled.all():
            return "Stopped: every row has a label."
        if isinstance(state.fit, Selection):
            return "Stopped: that is within epsilon." if self.regret_bound else "Stopped there."
        return (
            f"Stopped: {100 * (1 - settings.delta):g}% of the plausible models differ from this "
            f"one on at most {settings.epsilon:g} of the rows."
        )

    def _tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        fit = self._state.fit
        if model := self.model:
            yield "The best model so far", model_table(model)
        elif isinstance(fit, Selection):
            best = np.argsort(-fit.expected_right, kind="stable")[:_MOST_RANKED]
            gaps = fit.expected_right[best] - fit.expected_right[fit.leader]
            ranking = {
                "candidate": [str(fit.names_of(k)[0]) for k in best],
                "estimated": (gaps / len(self._ids)).round(4),
                "at most": fit.lead_bounds[best].round(4),
            }
            yield "Accuracy, less that of the pick", pd.DataFrame(ranking)

    def _draw(self, axes: "Axes") -> None:
        state = self._state
        is_selection = isinstance(state.fit, Selection)
        counts = np.linspace(0, len(state.history), 1 + _PLOTTED_STEPS * (3 if is_selection else 1))
        steps = [
            PosteriorProgress(state.with_history(state.history[:count]), self._ids, self._tasks)
            for count in np.unique(counts.astype(int))
        ]
        spent = [then.spent for then in steps]
        if is_selection:
            bounds = np.array([then.regret_bound for then in steps])
            axes.plot(spent, bounds, ".-", label="the most by which a candidate beats the pick")
            axes.set(ylabel="accuracy", ylim=(0, None))
            return
        same = [np.mean(then._state.fit.predictions == state.fit.predictions) for then in steps]
        estimates = [(then.accuracy, *(then.accuracy_interval or (None, None))) for then in steps]
        accuracy, low, high = np.array(estimates, dtype=np.float64).T
        if self.accuracy is not None:
            axes.plot(spent, accuracy, ".-", label="accuracy on the random rows")
            axes.fill_between(spent, low, high, alpha=0.15, label="its interval")
        axes.plot(spent, same, ".--", label="predicted as they are now")
        axes.set(ylabel="share of the rows", ylim=(0, 1.02))
