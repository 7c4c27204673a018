"""What an audit's answers prove, and how anyone can check it."""

import dataclasses
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic import records
from multiagentic.fairness import case as cases
from multiagentic.fairness import certificate, sampling
from multiagentic.fairness import hypotheses as classes
from multiagentic.fairness.case import Case
from multiagentic.models import Hypothesis, HypothesisClass
from multiagentic.models.hypotheses.hypothesis_class import ROUNDING
from multiagentic.models.hypotheses.serialization import kind_of
from multiagentic.solvers import Certificate
from multiagentic.solvers.solving import Clock

_PADDING = 1e-14  # so that the same gap, summed in another order, is still inside


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit:
    """Every model of the class that gives the answers has its gap in ``interval``.

    ``status`` is ``done`` (within epsilon), ``stopped`` by a limit, ``open`` while queries remain,
    or ``refuted``: no model of the class gives the answers on the rows ``conflict``, and there is
    no interval or estimate. ``lowest`` and ``highest`` are the most extreme models found, with
    their gaps as ``value``. ``estimate`` is the interval's middle, or that of a sample, which has a
    ``confidence_interval``. ``queries`` are row positions in order, ``spot_checks`` among them.
    """

    status: str
    estimate: float | None = None
    interval: tuple[float, float] | None = None
    confidence_interval: tuple[float, float] | None = None
    lowest: Hypothesis | None = None
    highest: Hypothesis | None = None
    queries: list[int]
    spot_checks: list[int]
    conflict: list[int]
    notes: tuple[str, ...] = ()
    _case: Case

    @property
    def answers(self) -> pd.Series:
        """True or false for each query, under its row's name."""
        record = self._case.record
        names = [record.ids[row] for row in self.queries]
        return pd.Series(record.labelled()[1], names, name="answer")

    def certificate(self) -> Certificate:
        """Work out the bounds again from the answers alone, and try the two extreme models."""
        return certificate.check(self._case, self._claim())

    def verify(self) -> bool:
        return bool(self.certificate())

    def save(self, path: str | os.PathLike[str]) -> None:
        """One JSON file that is enough for ``verify_audit`` and for ``Auditor.load``."""
        self._case.save(path, self._claim())

    def plot(self) -> Any:
        """The interval against the queries, beside what random rows would give."""
        from multiagentic.fairness.history import plot

        return plot(self._case, self.interval)

    def to_dict(self) -> dict[str, Any]:
        case, checks = self._case, set(self.spot_checks)
        queries = [
            {"position": row, "id": case.record.ids[row], "answer": said > 0}
            | {"spot_check": row in checks}
            for row, said in case.record.answers.items()
        ]
        return self._claim() | {
            "status": self.status,
            "measure": case.people.measure,
            "of": case.people.names[0],
            "against": case.people.names[1],
            "hypotheses": kind_of(case.whole),
            "method": case.settings.method,
            "epsilon": case.settings.epsilon,
            "queries": queries,
            "meaning": self._meaning(),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return " ".join([self._meaning(), *self.notes])

    def _table(self, id: str) -> pd.DataFrame:
        checks = np.isin(self.queries, self.spot_checks)
        said = np.where([self.answers.to_numpy(), checks], "yes", "no")
        return pd.DataFrame({id: self.answers.index, "answer": said[0], "spot check": said[1]})

    def _summary(self) -> pd.DataFrame:
        assert self.interval is not None
        assert self.lowest is not None
        assert self.highest is not None
        rows = {
            "proven interval": self.interval,
            "most extreme models found": (self.lowest.value, self.highest.value),
            "confidence interval": self.confidence_interval,
        }
        ends = [(name, *np.round(pair, 9)) for name, pair in rows.items() if pair]
        return pd.DataFrame(ends, columns=["gap", "from", "to"])

    def _claim(self) -> dict[str, Any]:
        ends = {"lowest": self.lowest, "highest": self.highest}
        return {
            "estimate": self.estimate,
            "interval": self.interval and list(self.interval),
            "confidence_interval": self.confidence_interval and list(self.confidence_interval),
            "conflict": self.conflict,
        } | {name: one and {"gap": one.value, "model": one.model} for name, one in ends.items()}

    def _meaning(self) -> str:
        case, count, confidence = self._case, len(self.spot_checks), self._case.settings.confidence
        gap = "The {} gap, {} less {},".format(case.people.measure, *case.people.names)
        asked, assumed = f"{len(self.queries):,} answers", classes.assumption(case.whole)
        if self.interval is None:
            return f"{gap} has no interval: {asked} show that the black box is not {assumed}."
        bounds = "between {:.4f} and {:.4f}".format(*np.round(self.interval, 4) + 0.0)
        said = [f"{gap} lies {bounds} for any model that gives these {asked}"]
        said[0] += f", provided that it is {assumed}." if assumed else "."
        if self.confidence_interval:
            low, high = self.confidence_interval
            said.append(
                f"The sample puts this model's gap at {self.estimate:.4f}, and between {low:.4f} "
                f"and {high:.4f} with {100 * confidence:g}% confidence; that would not hold for "
                "another model swapped in."
            )
        elif count:
            said.append(
                f"{count:,} of the answers were spot checks, and all agreed: with "
                f"{100 * confidence:g}% confidence, the black box departs from the class on less "
                f"than {1 - (1 - confidence) ** (1 / count):.1%} of the decided rows, "
                "each counted by its weight in the gap."
            )
        elif assumed:
            said.append("No spot check has tested that.")
        return " ".join(said)


def conclude(
    case: Case, space: HypothesisClass, conflict: list[int], is_open: bool, clock: Clock
) -> Audit:
    record, settings, gains = case.record, case.settings, case.people.gains
    checks = [row for row in case.spot_checks if row in record.answers]
    result = Audit(
        status="refuted",
        queries=list(record.answers),
        spot_checks=checks,
        conflict=conflict,
        _case=case,
    )
    if conflict:
        finding = (
            f"No {space.noun} gives the answers on the rows {record.named(conflict)}"
            f"{', as a spot check showed' * bool(set(conflict) & set(checks))}. If one was "
            "mistyped, undo it. Otherwise the model may use other features, round its scores, or "
            "be of another kind; a new audit by the method 'sampling' suits any model."
        )
        return dataclasses.replace(result, notes=(finding,))
    left = clock.left()
    high = space.maximize(
        gains, effort="thorough", solver=settings.solver, time_limit=left and left * 0.7
    )
    low = space.maximize(-gains, effort="thorough", solver=settings.solver, time_limit=clock.left())
    interval = max(-1.0, -low.bound - _PADDING), min(1.0, high.bound + _PADDING)
    estimate, margin, likely = (high.bound - low.bound) / 2, (high.bound + low.bound) / 2, None
    if sampled := sampling.estimate(case):
        estimate, margin = sampled
        likely = max(-1.0, estimate - margin - _PADDING), min(1.0, estimate + margin + _PADDING)
    status = "open" if is_open else "done" if margin <= settings.epsilon + ROUNDING else "stopped"
    is_spent = settings.budget is not None and (sampled or len(record.answers) >= settings.budget)
    note = (
        f"The {'budget' if is_spent else 'time limit'} ended the audit at ±{margin:.4g}, short of "
        f"±{settings.epsilon:g}."
    )
    return dataclasses.replace(
        result,
        status=status,
        estimate=estimate,
        interval=interval,
        confidence_interval=likely,
        lowest=Hypothesis(low.labels, low.model, 0 - low.value, 0 - low.bound),
        highest=high,
        notes=(note,) * (status == "stopped"),
    )


def verify_audit(path: str | os.PathLike[str]) -> Certificate:
    """Check a saved audit from its file alone, with no black box."""
    with records.opened(path, cases.JOB) as (record, state):
        return certificate.check(cases.restored(record, state), state["claim"])
