"""Rows drawn at random where a surrogate is unsure, and the intervals that their answers give.

A target is a sum of ``gain * answer`` over its rows. Each draw among them gives the observation

    the sum over rows already asked + the surrogate's sum over the others
    + gain * (answer - surrogate) / the draw's probability,

whose mean, given the past, is the target, whatever the surrogate. Betting on these gives intervals
that hold at all times. ``docs/fairness-any-model.md`` has the proof.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from multiagentic.fairness.rates import Target, rates_of_pair
from multiagentic.fairness.rounds import Round
from multiagentic.fairness.state import AuditState
from multiagentic.fairness.surrogate import Surrogate, cell_rates
from multiagentic.intervals import betting_interval
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats, Ints

PADDING = 1e-14  # so that the same sum, in another order, is still inside
# Added to the surrogate's variance, so that no importance weight is huge. With many groups each has
# few draws, and then an observation's range costs more width than its variance does.
_LEAST_VARIANCE, _LEAST_VARIANCE_OF_MANY = 0.015, 0.1
_PRIOR_DRAWS = 10  # for which the surrogate's own variance counts, beside the observed one


class Estimate(NamedTuple):
    estimate: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2


class _Draws(NamedTuple):
    """What is known of each of a target's draws before any of them is answered."""

    row: Floats
    guess: Floats  # the surrogate's chance of a yes on the row
    rest: Floats  # the surrogate's sum over the rows not asked before
    scale: Floats  # the row's gain over its probability
    floor: Floats  # the lowest and highest correction that any row and answer could have given
    ceiling: Floats
    variance: Floats  # of the correction, by the surrogate
    to_come: Floats  # the target's draws that are still expected, this one included
    place: Floats  # among the target's draws in the round
    n_asked: Floats  # of the target's rows, before the round
    rest_above: Floats  # the sum of the positive gains of the rows not asked before
    rest_below: Floats  # and of the negative ones
    largest_scale: Floats
    epsilon: Floats
    confidence: Floats


class ConfidenceSequence:
    """The state's rounds, replayed. ``follows_seed`` says whether the seed draws their rows."""

    def __init__(self, state: AuditState) -> None:
        self._state, groups, every = state, state.groups, state.every_group
        if every is None:
            self.cells, self._sizes = groups.side + 1, np.abs(groups.gains)
            counted = np.flatnonzero(groups.gains)
            self.gap: Target | None = Target(counted, groups.gains[counted])
            self.rates = rates_of_pair(groups)
        else:
            self.cells, self._sizes = every.cells, groups.weights / groups.weights.max()
            self.gap, self.rates = None, every.rates(groups.weights)
        targets = [self.gap, *self.rates] if self.gap else self.rates
        self._draws = {target: [np.empty((len(_Draws._fields), 0))] for target in targets}
        self._surrogate: Surrogate | None = None
        self._told = np.zeros(len(self.cells), dtype=np.int64)  # as the last round saw the answers
        self._order: dict[int, None] = {}  # the rows as they left the pool
        self._count, self.follows_seed = 0, True
        for saved in state.rounds:
            drawn = self._play(saved, len(saved.rows))
            self.follows_seed &= drawn == saved.rows

    def outstanding(self) -> list[int]:
        """The rows that were drawn, or whose answers were undone, and that have no answer."""
        answers = self._state.record.answers
        return [row for row in self._order if row not in answers]

    def unasked_weight(self) -> Floats:
        """Each row's weight, and 0 if it has an answer."""
        return np.asarray(self._sizes * (self.signs() == 0))

    def draw(self, count: int, left: int, shares: list[float]) -> list[int]:
        """Add a round of up to ``count`` rows to the state. No row may be outstanding."""
        state, signs = self._state, self.signs()
        planned = Round(
            yes=np.flatnonzero((signs > 0) & (self._told <= 0)).tolist(),
            no=np.flatnonzero((signs < 0) & (self._told >= 0)).tolist(),
            uses_features=state.features is not None and state.settings.method != "sampling",
            shares=shares,
            left=left,
            epsilon=state.settings.epsilon,
            confidence=state.settings.confidence,
            rows=[],
        )
        rows = self._play(planned, count)
        state.rounds = [*state.rounds, dataclasses.replace(planned, rows=rows)]
        return rows

    def signs(self, first: int | None = None) -> Ints:
        """1, -1 or 0 for each row, from all the answers or the ``first`` so many."""
        answers, signs = self._state.record.answers, np.zeros(len(self.cells), dtype=np.int64)
        signs[list(answers)[:first]] = list(answers.values())[:first]
        return signs

    def estimates(self, targets: list[Target], signs: Ints, *, family: int = 0) -> list[Estimate]:
        """Intervals that hold together, and with the rest of a larger ``family`` of targets.

        They use the draws up to the first that lacks an answer.
        """
        order = np.fromiter(self._order, np.int64, len(self._order))
        usable = order[np.logical_and.accumulate(signs[order] != 0)]
        return [self._estimate(target, signs, usable, family or len(targets)) for target in targets]

    def _estimate(self, target: Target, signs: Ints, usable: Ints, family: int) -> Estimate:
        gains, told = target.gains, signs[target.rows]
        known, unknown = gains[told > 0].sum(), gains[told == 0]
        least = max(-1.0, float(known + unknown[unknown < 0].sum()) - PADDING)
        most = min(1.0, float(known + unknown[unknown > 0].sum()) + PADDING)
        least = max(least, 0.0) if target.rate else least
        table = np.hstack(self._draws[target])
        draws = _Draws(*table[:, np.isin(table[0].astype(np.int64), usable)])
        if not len(unknown):
            return Estimate(min(most, float(known)), least, most)
        if not len(draws.row):
            return Estimate((least + most) / 2, least, most)
        rows, sums = draws.row.astype(np.int64), np.zeros(len(signs))
        sums[target.rows] = gains * (told > 0)
        sums[usable] = _before(sums[usable])
        residuals, is_above = (signs[rows] > 0) - draws.guess, draws.scale > 0
        above, below = _shifts(draws, residuals, is_above), _shifts(draws, residuals, ~is_above)
        centers = sums[rows] + draws.rest + above * draws.rest_above + below * draws.rest_below
        corrections = draws.scale * (residuals - np.where(is_above, above, below))
        slack = draws.largest_scale * np.maximum(np.abs(above), np.abs(below))
        surprises = _before(corrections**2 / draws.variance)
        variances = (
            draws.variance * (_PRIOR_DRAWS + surprises) / (_PRIOR_DRAWS + np.arange(len(rows)))
        )
        information = _before(1 / variances) + draws.to_come / variances
        reachable = np.sqrt(2 * np.log(2 * family / (1 - draws.confidence)) / information)
        low, high = betting_interval(
            centers + corrections,
            np.maximum(draws.epsilon, reachable) / variances,
            floors=centers + draws.floor - slack,
            ceilings=centers + draws.ceiling + slack,
            within=(least, most),
            risk=(1 - self._state.settings.confidence) / family,
        )
        mean = np.average(centers + corrections, weights=1 / variances)
        return Estimate(float(np.clip(mean, low, high)), low, high)

    def _play(self, played: Round, count: int) -> list[int]:
        """The rows that the seed draws. If the round has its rows already, those are used."""
        self._told[played.yes], self._told[played.no] = 1, -1
        self._order |= dict.fromkeys([*played.yes, *played.no])
        guesses = self._guesses(played.uses_features)
        least = _LEAST_VARIANCE if self.gap else _LEAST_VARIANCE_OF_MANY
        variances = guesses * (1 - guesses) + least
        weights = self._sizes * np.sqrt(variances)
        weights[list(self._order)] = 0
        if played.shares:
            totals = np.bincount(self.cells, weights)[self.cells]
            weights = weights / np.where(totals, totals, 1) * np.array(played.shares)[self.cells]
        # The order in which exponential clocks ring is that of drawing by weight, one at a time.
        pool = np.flatnonzero(weights)
        rng = np.random.default_rng([self._state.settings.seed, 4, self._count])
        waits = -np.log1p(-rng.random(len(pool))) / weights[pool]
        soonest = np.argpartition(waits, min(count, len(pool)) - 1)[:count]
        drawn = pool[soonest[np.argsort(waits[soonest])]]
        rows = np.array(played.rows) if played.rows else drawn
        if len(set(rows)) < len(rows) or not weights[rows].all():
            raise InputError("a round repeats rows, or has rows that do not count")
        for target, tables in self._draws.items():
            tables.append(_draws_of(target, played, rows, weights, guesses, variances))
        self._order |= dict.fromkeys(rows.tolist())
        self._count += 1
        return list(drawn.tolist())

    def _guesses(self, uses_features: bool) -> Floats:
        rows = np.flatnonzero(self._told)
        if not uses_features:
            return cell_rates(self.cells, rows, self._told[rows] > 0)
        if self._surrogate is None:
            if self._state.features is None:
                raise InputError("a round was drawn by features that the record lacks")
            self._surrogate = Surrogate(self._state.features, self.cells)
        return self._surrogate.chances(rows, self._told[rows] > 0)


def _draws_of(
    target: Target, played: Round, rows: Ints, weights: Floats, guesses: Floats, variances: Floats
) -> Floats:
    """A round's ``_Draws``, with probabilities given that the draw is one of the target's rows."""
    is_open = weights[target.rows] > 0
    pool, gains = target.rows[is_open], target.gains[is_open]
    places = np.searchsorted(pool, rows)
    places = places[np.append(pool, -1)[places] == rows]
    if not len(places):
        return np.empty((len(_Draws._fields), 0))

    def remaining(values: Floats) -> Floats:
        return np.asarray(np.delete(values, places).sum() + values[places][::-1].cumsum()[::-1])

    mass, guess, ratios = remaining(weights[pool]), guesses[pool], gains / weights[pool]
    if_yes, if_no = ratios * (1 - guess), -ratios * guess
    expected = min(len(pool), played.left * mass[0] / weights.sum())
    same = np.ones(len(places))
    draws = _Draws(
        row=pool[places] * same,
        guess=guess[places],
        rest=remaining(gains * guess),
        scale=mass * ratios[places],
        floor=mass * min(if_yes.min(), if_no.min()),
        ceiling=mass * max(if_yes.max(), if_no.max()),
        variance=np.maximum(mass * remaining(gains * ratios * variances[pool]), PADDING**2),
        to_come=np.maximum(1, expected - np.arange(len(places))),
        place=same.cumsum() - 1,
        n_asked=same * (len(target.rows) - len(pool)),
        rest_above=remaining(np.maximum(gains, 0)),
        rest_below=remaining(np.minimum(gains, 0)),
        largest_scale=mass * np.abs(ratios).max(),
        epsilon=same * (played.epsilon / 2 if target.rate else played.epsilon),
        confidence=same * played.confidence,
    )
    return np.array(draws)


def _shifts(draws: _Draws, residuals: Floats, is_on_side: Bools) -> Floats:
    """What to add to a side's guesses: its mean residual earlier in the round, shrunk toward 0.

    The surrogate is fitted once a round, so without this one large batch would learn nothing.
    """
    firsts = np.arange(len(residuals)) - draws.place.astype(np.int64)
    sums, counts = _before(residuals * is_on_side), _before(is_on_side.astype(np.float64))
    return np.asarray((sums - sums[firsts]) / (counts - counts[firsts] + draws.n_asked + 2))


def _before(values: Floats) -> Floats:
    """The sum of the values before each."""
    return np.concatenate([[0.0], values.cumsum()])[:-1]
