"""What auditors report, from intervals for the groups' rates that all hold together."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.fairness.confidence_sequence import ConfidenceSequence, Estimate
from multiagentic.fairness.rates import FALSE_POSITIVE, SELECTION, TRUE_POSITIVE, Target
from multiagentic.models.hypotheses.hypothesis_class import ROUNDING
from multiagentic.solvers.arrays import Floats, Ints

GAPS = {
    SELECTION: "largest gap",
    TRUE_POSITIVE: "true positive gap",
    FALSE_POSITIVE: "false positive gap",
}
RATIO, ODDS = "ratio", "equalized odds"
_SETTLED_SHARE = 0.1  # of its usual draws, for a group that can be neither highest nor lowest


@dataclass(frozen=True, eq=False)
class Findings:
    """``gap`` is that of the two compared groups or, in an audit of every group, the largest."""

    gap: Estimate
    margin: float  # the widest of those that epsilon limits
    rates: pd.DataFrame
    disparities: pd.DataFrame
    four_fifths: str | None

    def claim(self) -> dict[str, Any]:
        return {
            "rates": self.rates,
            "disparities": self.disparities,
            "four_fifths": self.four_fifths,
        }


def findings(sequence: ConfidenceSequence, signs: Ints) -> Findings:
    estimates = sequence.estimates(sequence.rates, signs)
    rates = pd.DataFrame(
        [
            (
                one.among,
                one.group,
                one.rate,
                len(one.rows),
                np.count_nonzero(signs[one.rows]),
                *found,
            )
            for one, found in zip(sequence.rates, estimates, strict=True)
        ],
        columns=["among", "group", "rate", "rows", "queries", *Estimate._fields],
    )
    families = _families(sequence.rates, estimates)
    measures = {among: _measures(family) for among, family in families.items()}
    disparities = pd.DataFrame(
        [(among, name, *one) for among, found in measures.items() for name, one in found.items()],
        columns=["among", "measure", *Estimate._fields],
    )
    finest = sequence.rates[0].among
    if sequence.gap is None:
        gap, margin = measures[finest][GAPS[SELECTION]], _margin(families[finest])
    else:
        (gap,) = sequence.estimates([sequence.gap], signs)
        margin = gap.margin
    selection = families[finest].get(SELECTION)
    verdict = None if selection is None else four_fifths(selection)
    return Findings(gap, margin, rates, disparities, verdict)


def progress(sequence: ConfidenceSequence) -> tuple[float, list[float]]:
    """The margin so far and, in an audit of every group, each cell's share of the next draws.

    A rate draws by the square of its width, and far less once it cannot decide the largest gap.
    """
    signs = sequence.signs()
    if sequence.gap is not None:
        return sequence.estimates([sequence.gap], signs)[0].margin, []
    finest = sequence.rates[0].among
    targets = [one for one in sequence.rates if one.among == finest]
    estimates = sequence.estimates(targets, signs, family=len(sequence.rates))
    family = _families(targets, estimates)[finest]
    unasked, shares = sequence.unasked_weight(), np.full(sequence.cells.max() + 1, ROUNDING)
    for target, found in zip(targets, estimates, strict=True):
        _, lows, highs = family[target.rate].T
        may_decide = found.high >= lows.max() or found.low <= highs.min()
        urgency = found.margin**2 * (1 if may_decide else _SETTLED_SHARE)
        masses = np.bincount(sequence.cells[target.rows], unasked[target.rows], len(shares))
        shares += urgency * masses / (masses.sum() or 1)
    return _margin(family), (shares / shares.sum()).tolist()


def _families(targets: list[Target], estimates: list[Estimate]) -> dict[str, dict[str, Floats]]:
    """For each column and kind of rate, a row of estimate, low and high for each group."""
    listed: dict[str, dict[str, list[Estimate]]] = {}
    for target, found in zip(targets, estimates, strict=True):
        listed.setdefault(target.among, {}).setdefault(target.rate, []).append(found)
    return {
        among: {rate: np.array(found) for rate, found in family.items()}
        for among, family in listed.items()
    }


def _margin(family: dict[str, Floats]) -> float:
    """The widest among the rates and their largest gaps."""
    gaps = [largest_gap(rates).margin for rates in family.values()]
    return max(
        *gaps, *(Estimate(*one).margin for rates in family.values() for one in rates.tolist())
    )


def _measures(family: dict[str, Floats]) -> dict[str, Estimate]:
    found: dict[str, Estimate] = {}
    for rate, rates in family.items():
        if rate == SELECTION:
            found |= {GAPS[rate]: largest_gap(rates), RATIO: lowest_ratio(rates)}
        elif len(rates) > 1:
            found[GAPS[rate]] = largest_gap(rates)
    errors = [found.get(GAPS[rate]) for rate in (TRUE_POSITIVE, FALSE_POSITIVE)]
    if all(errors):
        found[ODDS] = Estimate(*np.max(np.array(errors), axis=0).tolist())
    return found


def _pairs(rates: Floats) -> tuple[Floats, Floats]:
    """One group's low end and another's high end, for every ordered pair."""
    first, second = np.nonzero(~np.eye(len(rates), dtype=bool))
    return rates[first, 1], rates[second, 2]


def largest_gap(rates: Floats) -> Estimate:
    """The highest rate less the lowest, and its range over all rates within their intervals."""
    (estimates, lows, highs), (below, above) = rates.T, _pairs(rates)
    least = max(0.0, float(lows.max() - highs.min()))
    return Estimate(float(np.ptp(estimates)), least, float((above - below).max(initial=0)))


def lowest_ratio(rates: Floats) -> Estimate:
    """The lowest rate over the highest, likewise. It has no estimate if nobody gets a yes."""
    (estimates, lows, highs), (below, above) = rates.T, _pairs(rates)
    return Estimate(
        float(estimates.min() / estimates.max()) if estimates.any() else np.nan,
        float((below / np.maximum(above, ROUNDING)).min(initial=1)),
        min(1.0, float(highs.min() / lows.max())) if lows.any() else 1.0,
    )


def four_fifths(rates: Floats) -> str:
    """Whether every group's rate is at least four fifths of the highest."""
    (_, lows, highs), (below, above) = rates.T, _pairs(rates)
    if (below >= 0.8 * above - ROUNDING).all():
        return "passes"
    return "fails" if highs.min() < 0.8 * lows.max() - ROUNDING else "not yet known"
