"""Choices between two lotteries, and their likelihood under cumulative prospect theory."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from multiagentic.solvers.arrays import Floats, Ints

# The median and the log's deviation of each log-normal prior, for amounts in median stakes.
PRIORS = {
    "gain_power": (0.9, 0.4),
    "loss_power": (0.9, 0.4),
    "aversion_at_stake": (1.5, 0.7),
    "gain_curvature_rest": (0.5, 0.7),
    "loss_curvature_rest": (0.5, 0.7),
    "precision": (5.0, 1.5),
}
BLIND_ZONE_PRIOR = (0.001, 2.0)
LEAST_CURVATURE = 0.3  # the 1992 curve rises only above 0.28
WIDEST_BLIND_ZONE = 0.5


@dataclass(frozen=True)
class LotteryChoices:
    """Trial t is between the lotteries 2t and 2t + 1, whose outcomes are listed in order.

    An outcome's probability cumulates from ``before`` to ``after``: for losses from the worst up,
    and for gains from the best down.
    """

    people: pd.Index
    person: Ints  # by trial
    times_chosen: Floats  # trials × 2
    lottery: Ints  # by outcome, as are the rest
    amounts: Floats
    before: Floats
    after: Floats

    @cached_property
    def stake(self) -> float:
        """The median size of an outcome other than 0."""
        return float(np.median(np.abs(self.amounts[self.amounts != 0])))

    @property
    def rarest_loss(self) -> float:
        """The least cumulative probability of a loss. No narrower blind zone hides any."""
        return float(self.after[(self.amounts < 0) & (self.after > 0)].min(initial=1))

    @property
    def are_single(self) -> bool:
        """Whether each trial is one choice, rather than counts or shares."""
        return bool((np.sort(self.times_chosen, axis=1) == (0, 1)).all())

    def has_outcome(self, sign: int) -> Floats:
        """By trial, the number of its possible gains (1) or losses (-1)."""
        is_counted = (sign * self.amounts > 0) & (self.after > self.before)
        return np.bincount(self.lottery // 2, is_counted).astype(np.float64)


class ProspectLikelihood:
    """Of everyone's choices at once. A person's repeated amounts and probabilities cost nothing."""

    def __init__(self, choices: LotteryChoices) -> None:
        self.choices = choices
        self._trial = choices.lottery // 2
        self._signs = np.sign(choices.amounts) * np.where(choices.lottery % 2, -1, 1)
        # A person's gains and their losses each have a curve of each kind.
        curves = 2 * choices.person[self._trial] + (choices.amounts < 0)
        sizes = np.where(choices.amounts != 0, np.abs(choices.amounts) / choices.stake, 1)
        self._size_curve, self._log_sizes, self._size_of = _distinct(curves, np.log(sizes))
        self._point_curve, self._points, places = _distinct(
            np.r_[curves, curves], np.r_[choices.before, choices.after]
        )
        self._before, self._after = np.split(places, 2)
        self._logs = _logs_of(self._points)
        self._times_second = choices.times_chosen[:, 1].copy()
        self._times = choices.times_chosen.sum(axis=1)

    def log_odds(self, parameters: Mapping[str, Floats]) -> Floats:
        """Of each trial's first lottery. A parameter has an entry for each person."""
        precision = parameters["precision"]
        powers = _by_curve(parameters["gain_power"], parameters["loss_power"])
        scales = _by_curve(precision, precision * parameters["aversion_at_stake"])
        values = scales[self._size_curve] * np.exp(powers[self._size_curve] * self._log_sizes)

        log_own, log_rest = self._logs
        if "blind_zone" in parameters:
            edge = _by_curve(0 * precision, parameters["blind_zone"])[self._point_curve]
            log_own, log_rest = _logs_of(np.maximum(self._points - edge, 0) / (1 - edge))
        curvatures = _by_curve(parameters["gain_curvature"], parameters["loss_curvature"])
        curvature = curvatures[self._point_curve]
        own = np.exp(curvature * log_own)
        weighted = own * np.exp(-np.log(own + np.exp(curvature * log_rest)) / curvature)

        weights = weighted[self._after] - weighted[self._before]
        terms = self._signs * weights * values[self._size_of]
        return np.asarray(np.bincount(self._trial, terms), dtype=np.float64)

    def by_person(self, parameters: Mapping[str, Floats]) -> Floats:
        """The log likelihood, which is -inf where the values overflow."""
        with np.errstate(all="ignore"):
            odds = self.log_odds(parameters)
            log_first = np.minimum(odds, 0) - np.log(1 + np.exp(-np.abs(odds)))
            by_trial = self._times * log_first - self._times_second * odds
        totals = np.bincount(self.choices.person, by_trial)
        return np.where(np.isfinite(totals), totals, -np.inf)


def _by_curve(for_gains: Floats, for_losses: Floats) -> Floats:
    return np.array([for_gains, for_losses]).ravel(order="F")


def _distinct(curves: Ints, points: Floats) -> tuple[Ints, Floats, Ints]:
    """The distinct pairs of a curve and a point, and each given pair's place among them."""
    levels, level = np.unique(points, return_inverse=True)
    keys, places = np.unique(curves * len(levels) + level, return_inverse=True)
    return keys // len(levels), levels[keys % len(levels)], places


def _logs_of(probabilities: Floats) -> tuple[Floats, Floats]:
    """Those of each probability and of its complement."""
    probabilities = np.where(probabilities >= 1 - 1e-12, 1, probabilities)
    with np.errstate(divide="ignore"):
        return np.log(probabilities), np.log1p(-probabilities)
