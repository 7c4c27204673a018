"""What an audit's answers show, and how anyone can check it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from multiagentic import records
from multiagentic.fairness import assumed_class, certificate, plotting
from multiagentic.fairness.disparities import GAPS, ODDS, RATIO, Findings
from multiagentic.fairness.rates import FALSE_POSITIVE, SELECTION, TRUE_POSITIVE
from multiagentic.fairness.state import JOB, AuditState, restore_state
from multiagentic.models import Hypothesis
from multiagentic.models.hypotheses.serialization import kind_of
from multiagentic.solvers import Certificate
from multiagentic.solvers.aliases import FilePath
from multiagentic.solvers.arrays import Bools, Ints
from multiagentic.solvers.results import Result, plain_data

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from multiagentic.plots import AxesLike


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(Result):
    """What the answers show of the gap: by a proof for a class, or with confidence for this model.

    In an audit of every group, the gap is the highest rate of yes less the lowest.

    Attributes
    ----------
    status : str
        ``done`` (within epsilon), ``stopped`` by a limit, ``open`` while queries remain, or
        ``refuted``: no model of the class gives the answers, so only a confidence interval is left.
    guarantee : str
        What the estimate and status rest on. ``proof``: ``interval`` holds for every model of the
        class that gives the answers, even one swapped in later. ``confidence``:
        ``confidence_interval`` holds for the model that answered, of whatever kind.
    finished : bool
        False while queries remain, as they may after the class is refuted.
    estimate : float or None
        The proven interval's middle, or the estimate from the random draws.
    interval : tuple of float or None
        The proven bounds on the gap of two groups, unless the class is refuted.
    confidence_interval : tuple of float or None
        The interval for this model's gap, if rows were drawn at random or the class is refuted.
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
    guarantee: str = "proof"
    finished: bool = True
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
    _findings: Findings | None = None

    @property
    def every_group(self) -> bool:
        """Whether this is an audit of every group, and not of two."""
        return self._state.every_group is not None

    @property
    def rates(self) -> pd.DataFrame | None:
        """Each group's rates, with intervals that all hold together. None for a proof alone.

        ``among`` names the protected columns, and ``rate`` is ``selection``, ``true positive`` or
        ``false positive``. Then come ``rows``, ``queries``, ``estimate``, ``low`` and ``high``.
        """
        return self._findings.rates.copy() if self._findings else None

    @property
    def disparities(self) -> pd.DataFrame | None:
        """What follows from ``rates``, and holds with them: a row for each ``measure``.

        They are the ``largest gap``, the ``ratio`` of the lowest rate to the highest and, with true
        labels, the ``true positive gap``, the ``false positive gap`` and ``equalized odds``, which
        is the larger of those two.
        """
        return self._findings.disparities.copy() if self._findings else None

    @property
    def four_fifths(self) -> str | None:
        """``passes``, ``fails`` or ``not yet known``: whether that ratio is at least 0.8.

        With several columns it is of the intersections. None if there are no selection rates.
        """
        return self._findings.four_fifths if self._findings else None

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
        """Work out every bound again from the answers, the draws and the two extreme models.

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
        """Draw the interval against the queries, beside its width or every group's rates.

        Parameters
        ----------
        ax : Axes or a sequence of Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        Figure
            The figure that was drawn in.
        """
        if self._findings and self.guarantee == "confidence":
            return plotting.plot_rates(self._state, self._findings, ax)
        return plotting.plot(self._state, self.interval, ax)

    def overview(self) -> pd.DataFrame | None:
        if self._findings and self._state.every_group:
            table = self._findings.rates.round(4)
            return table.drop(columns=[c for c in ("among", "rate") if table[c].nunique() == 1])
        rows = {
            "proven interval": self.interval,
            "most extreme models found": (
                (self.lowest.value, self.highest.value) if self.lowest and self.highest else None
            ),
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
        of, against = (None, None) if state.every_group else state.groups.names
        return (
            dict.fromkeys(["rates", "disparities", "four_fifths"])
            | self._claim()
            | {
                "finished": self.finished,
                "status": self.status,
                "measure": state.groups.measure,
                "of": of,
                "against": against,
                "hypotheses": kind_of(state.hypothesis_class),
                "method": state.settings.method,
                "epsilon": state.settings.epsilon,
                "queries": queries,
                "meaning": self.describe(),
            }
        )

    def _claim(self) -> dict[str, Any]:
        ends = {"lowest": self.lowest, "highest": self.highest}
        claim = {
            "guarantee": self.guarantee,
            "estimate": self.estimate,
            "interval": self.interval and list(self.interval),
            "confidence_interval": self.confidence_interval and list(self.confidence_interval),
            "conflict": self.conflict,
        } | {name: one and {"gap": one.value, "model": one.model} for name, one in ends.items()}
        return {**claim, **plain_data(self._findings.claim() if self._findings else {})}

    def describe(self) -> str:
        state, asked = self._state, f"{len(self.queries):,} answers"
        assumed = assumed_class.assumption(state.hypothesis_class)
        gap = "The {} gap, {} less {},".format(state.groups.measure, *state.groups.names)
        if state.every_group:
            gap = f"The largest gap in rates of yes, among {state.every_group.intersections.title},"
        sentences = []
        if self.conflict:
            sentences.append(f"The answers show that the black box is not {assumed}.")
        if self.interval and self.guarantee == "proof":
            proviso = f", provided that it is {assumed}" if assumed else ""
            sentences.append(
                f"{gap} lies {_between(*self.interval)} for any model that gives these {asked}"
                f"{proviso}. That is a proof, and it survives a swap to another such model."
            )
            sentences += self._what_checks_show() if assumed else []
        elif self.confidence_interval:
            sentences.append(
                f"{gap} is about {self.estimate:.4f} by {asked}, and "
                f"{_between(*self.confidence_interval)} with {100 * state.settings.confidence:g}% "
                "confidence. That is a confidence interval for this model, of whatever kind; it "
                "would not hold for another model swapped in."
            )
            sentences += self._other_disparities()
        return " ".join(sentences)

    def _what_checks_show(self) -> list[str]:
        count, confidence = len(self.spot_checks), self._state.settings.confidence
        if not count:
            return ["No spot check has tested the class on the rows that it now decides."]
        return [
            f"{count:,} of the answers were spot checks, and all agreed: with "
            f"{100 * confidence:g}% confidence, the black box departs from the class on less "
            f"than {1 - (1 - confidence) ** (1 / count):.1%} of the decided rows, "
            "each counted by its weight in the gap."
        ]

    def _other_disparities(self) -> list[str]:
        if self._findings is None or self.four_fifths is None:
            return []
        table = self._findings.disparities
        finest = table[table["among"] == table["among"].iloc[0]]
        ranges = {
            name: _between(low, high)
            for name, low, high in zip(
                finest["measure"], finest["low"], finest["high"], strict=True
            )
        }
        rates = self._findings.rates
        rates = rates[(rates["among"] == table["among"].iloc[0]) & (rates["rate"] == SELECTION)]
        order = rates.sort_values("estimate", kind="stable")
        lowest, highest = (
            f"{order['group'].iloc[k]}, {order['rows'].iloc[k]:,} rows" for k in (0, -1)
        )
        sentences = [
            f"The lowest rate (at present {lowest}) over the highest ({highest}) is "
            f"{ranges[RATIO]}. Four-fifths rule: {self.four_fifths}."
        ]
        for name in (GAPS[TRUE_POSITIVE], GAPS[FALSE_POSITIVE]):
            if name in ranges:
                sentences.append(f"The largest {name} is {ranges[name]}.")
        if ODDS in ranges:
            sentences.append(f"The {ODDS} gap, the larger of the two, is {ranges[ODDS]}.")
        return sentences


def _between(low: float, high: float) -> str:
    return "between {:.4f} and {:.4f}".format(*np.round([low, high], 4) + 0.0)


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
