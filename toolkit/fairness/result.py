"""What an audit's answers prove, and how anyone can check it."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from multiagentic import records
from multiagentic.fairness import assumed_class, certificate, plotting, sampling
from multiagentic.fairness.state import JOB, AuditState, restore_state
from multiagentic.models import Hypothesis, HypothesisClass
from multiagentic.models.hypotheses.hypothesis_class import ROUNDING
from multiagentic.models.hypotheses.serialization import kind_of
from multiagentic.solvers import Certificate
from multiagentic.solvers.aliases import FilePath
from multiagentic.solvers.arrays import Bools, Ints
from multiagentic.solvers.results import Result
from multiagentic.solvers.solving import Clock

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from multiagentic.plots import AxesLike

_PADDING = 1e-14  # so that the same gap, summed in another order, is still inside


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(Result):
    """What the answers prove: every model of the class that gives them has its gap in ``interval``.

    Attributes
    ----------
    status : str
        ``done`` (within epsilon), ``stopped`` by a limit, ``open`` while queries remain, or
        ``refuted``: no model of the class gives the answers, and there is no interval or estimate.
    estimate : float or None
        The interval's middle, or a sample's estimate.
    interval : tuple of float or None
        The proven bounds on the gap.
    confidence_interval : tuple of float or None
        A sample's interval for this model's gap, which assumes no class.
    lowest, highest : Hypothesis or None
        The most extreme models found, with their gaps as ``value``.
    queries : list of int
        The positions of the rows that were asked, in order.
    spot_checks : list of int
        Those of the queries that tested the class.
    conflict : list of int
        If the class is refuted, a few rows whose answers show it.
    notes : tuple of str
        Why the audit stopped short, or what refuted the class.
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
    _state: AuditState

    @property
    def answers(self) -> pd.Series:
        """True or false for each query, under its row's name."""
        record = self._state.record
        names = [record.ids[row] for row in self.queries]
        return pd.Series(record.labelled()[1], names, name="answer")

    @property
    def table(self) -> pd.DataFrame:
        """A row for each query: its ``row`` and ``answer``, and whether it was a ``spot check``."""
        return pd.DataFrame(
            {
                "row": self.answers.index,
                "answer": np.where(self.answers, "yes", "no"),
                "spot check": np.where(np.isin(self.queries, self.spot_checks), "yes", "no"),
            }
        )

    def certificate(self) -> Certificate:
        """Work out the bounds again from the answers alone, and try the two extreme models.

        Returns
        -------
        Certificate
            It cannot tell whether the answers are true, or the black box in the class.
        """
        return certificate.check(self._state, self._claim())

    def verify(self) -> bool:
        """Say whether ``certificate`` passes.

        Returns
        -------
        bool
            True if it does.
        """
        return bool(self.certificate())

    def save(self, path: FilePath) -> None:
        """Write one JSON file that is enough for ``verify_audit`` and for ``Auditor.load``.

        Parameters
        ----------
        path : str or path
            The record.
        """
        self._state.save(path, self._claim())

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        """Draw the interval and its width against the queries, beside what random rows would give.

        Parameters
        ----------
        ax : Axes or a pair of Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        Figure
            The figure that was drawn in.
        """
        return plotting.plot(self._state, self.interval, ax)

    def overview(self) -> pd.DataFrame | None:
        if self.lowest is None or self.highest is None:
            return None
        rows = {
            "proven interval": self.interval,
            "most extreme models found": (self.lowest.value, self.highest.value),
            "confidence interval": self.confidence_interval,
        }
        ends = [(name, *np.round(pair, 9)) for name, pair in rows.items() if pair]
        return pd.DataFrame(ends, columns=["gap", "from", "to"])

    def _details(self) -> dict[str, Any]:
        state, checks = self._state, set(self.spot_checks)
        queries = [
            {
                "position": row,
                "id": state.record.ids[row],
                "answer": sign > 0,
                "spot_check": row in checks,
            }
            for row, sign in state.record.answers.items()
        ]
        return self._claim() | {
            "status": self.status,
            "measure": state.groups.measure,
            "of": state.groups.names[0],
            "against": state.groups.names[1],
            "hypotheses": kind_of(state.hypothesis_class),
            "method": state.settings.method,
            "epsilon": state.settings.epsilon,
            "queries": queries,
            "meaning": self.describe(),
        }

    def _claim(self) -> dict[str, Any]:
        ends = {"lowest": self.lowest, "highest": self.highest}
        return {
            "estimate": self.estimate,
            "interval": self.interval and list(self.interval),
            "confidence_interval": self.confidence_interval and list(self.confidence_interval),
            "conflict": self.conflict,
        } | {name: one and {"gap": one.value, "model": one.model} for name, one in ends.items()}

    def describe(self) -> str:
        state, count, confidence = (
            self._state,
            len(self.spot_checks),
            self._state.settings.confidence,
        )
        gap = "The {} gap, {} less {},".format(state.groups.measure, *state.groups.names)
        asked, assumed = (
            f"{len(self.queries):,} answers",
            assumed_class.assumption(state.hypothesis_class),
        )
        if self.interval is None:
            return f"{gap} has no interval: {asked} show that the black box is not {assumed}."
        bounds = "between {:.4f} and {:.4f}".format(*np.round(self.interval, 4) + 0.0)
        sentences = [f"{gap} lies {bounds} for any model that gives these {asked}"]
        sentences[0] += f", provided that it is {assumed}." if assumed else "."
        if self.confidence_interval:
            low, high = self.confidence_interval
            sentences.append(
                f"The sample puts this model's gap at {self.estimate:.4f}, and between {low:.4f} "
                f"and {high:.4f} with {100 * confidence:g}% confidence; that would not hold for "
                "another model swapped in."
            )
        elif count:
            sentences.append(
                f"{count:,} of the answers were spot checks, and all agreed: with "
                f"{100 * confidence:g}% confidence, the black box departs from the class on less "
                f"than {1 - (1 - confidence) ** (1 / count):.1%} of the decided rows, "
                "each counted by its weight in the gap."
            )
        elif assumed:
            sentences.append("No spot check has tested that.")
        return " ".join(sentences)


def conclude(
    state: AuditState, space: HypothesisClass, conflict: list[int], is_open: bool, clock: Clock
) -> Audit:
    record, settings, gains = state.record, state.settings, state.groups.gains
    checks = [row for row in state.spot_checks if row in record.answers]
    result = Audit(
        status="refuted",
        queries=list(record.answers),
        spot_checks=checks,
        conflict=conflict,
        _state=state,
    )
    if conflict:
        finding = f"No {space.noun} gives the answers on the rows {record.named(conflict)}"
        if set(conflict) & set(checks):
            finding += ", as a spot check showed"
        finding += (
            ". If one was mistyped, undo it. Otherwise the model may use other features, round its "
            "scores, or be of another kind; a new audit by the method 'sampling' suits any model."
        )
        return dataclasses.replace(result, notes=(finding,))
    left = clock.left()
    high = space.maximize(
        gains, effort="thorough", solver=settings.solver, time_limit=left and left * 0.7
    )
    low = space.maximize(-gains, effort="thorough", solver=settings.solver, time_limit=clock.left())
    interval = max(-1.0, -low.bound - _PADDING), min(1.0, high.bound + _PADDING)
    estimate = (high.bound - low.bound) / 2
    margin = (high.bound + low.bound) / 2
    confidence_interval = None
    sampled = sampling.estimate(state)
    if sampled:
        estimate, margin = sampled
        confidence_interval = (
            max(-1.0, estimate - margin - _PADDING),
            min(1.0, estimate + margin + _PADDING),
        )
    if is_open:
        status = "open"
    elif margin <= settings.epsilon + ROUNDING:
        status = "done"
    else:
        status = "stopped"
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
        confidence_interval=confidence_interval,
        lowest=Hypothesis(low.labels, low.model, 0 - low.value, 0 - low.bound),
        highest=high,
        notes=(note,) if status == "stopped" else (),
    )


def intervals_in_order(audit: Audit, rows: Ints, labels: Bools) -> pd.DataFrame:
    """The quick bounds as the answers add up, had they come in this order."""
    return plotting.intervals_by_queries(audit._state, rows, labels)


def verify_audit(path: FilePath) -> Certificate:
    """Check a saved audit from its file alone, with no black box.

    Parameters
    ----------
    path : str or path
        A record that ``Audit.save`` or ``Auditor.save`` wrote.

    Returns
    -------
    Certificate
        True if the record's claim follows from its answers.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from multiagentic import audit
    >>> ages = np.arange(100)[:, None]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "audit.json")
    ...     audit(ages[:, 0] >= 75, ages, ages[:, 0] >= 50, rng=0).save(path)
    ...     bool(verify_audit(path))
    True
    """
    with records.opened(path, JOB) as (record, saved):
        return certificate.check(restore_state(record, saved), saved["claim"])
