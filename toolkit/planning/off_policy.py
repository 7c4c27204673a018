"""A policy's true value, estimated from the counts of a log, with a 95% interval.

To first order, the error of the estimated model's value is a sum over the logged steps: each one's
temporal-difference error, times the policy's occupancy of its pair over that pair's count. Those
terms give the variance. For a policy that was chosen from the log, they also give a doubly robust
correction by cross-fitting (Kallus and Uehara, *Double Reinforcement Learning for Efficient
Off-Policy Evaluation in Markov Decision Processes*).
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from multiagentic.models.decisions.estimation import Counts
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.models.decisions.stage import Stage
from multiagentic.planning.average_reward import NEARLY_ONE
from multiagentic.planning.pessimism import pooled_variances, with_extra_action
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers.arrays import Floats

FOLDS = 10
_NORMAL_QUANTILE = 1.96
_UNSEEN_OUTCOMES = 3  # how many may be expected where none was seen: the rule of three
_PRIOR_VISITS = 1
_NEVER = 1e-12  # an occupancy that is only rounding


class Fold(NamedTuple):
    """A policy that was chosen without some of the log's steps, and their counts by entry."""

    policy: TabularPolicy
    held_out: Floats


class ValueInterval(NamedTuple):
    value: float
    low: float
    high: float


class _Linearization(NamedTuple):
    """A policy's value in the estimated model, and how it depends on the counts."""

    value: float
    values: Floats  # by state
    weights: Floats  # by pair: the occupancy over the count
    influence: Floats  # by entry: the change in the value for one more of this outcome
    variances: Floats  # by pair: of one visit's return
    start_variance: float
    below: float  # how far the value may be off for outcomes that the log lacks
    above: float

    def interval(self, value: float, variance: float) -> ValueInterval:
        margin = _NORMAL_QUANTILE * math.sqrt(variance + self.start_variance)
        low, high = (math.hypot(margin, side) for side in (self.below, self.above))
        return ValueInterval(value, value - low, value + high)


def discounted_form(task: PlanningTask) -> PlanningTask:
    """The task itself or, for the average reward, a discounted one with nearly its values."""
    if not task.is_average:
        return task
    stage, scale = task.model.stage_at(0), 1 - NEARLY_ONE
    scaled = stage._replace(
        reward=scale * stage.reward, outcome_reward=scale * stage.outcome_reward
    )
    return dataclasses.replace(task.with_stages(scaled), discount=NEARLY_ONE, is_average=False)


def held_out_counts(stage: Stage, counts: Counts, rng: np.random.Generator) -> Iterator[Floats]:
    """By entry, for each fold. Every pair's and every state's steps are dealt out evenly.

    By the Markov property the outcomes of one pair are independent, even within an episode.
    """
    entry = np.repeat(np.arange(len(counts.by_entry)), counts.by_entry.astype(np.int64))
    entry = rng.permutation(entry)
    entry = entry[np.argsort(row_indices(stage.entry_offsets)[entry], kind="stable")]
    for fold in range(FOLDS):
        yield np.bincount(entry[fold::FOLDS], minlength=len(counts.by_entry)).astype(np.float64)


def estimate_fixed(task: PlanningTask, counts: Counts, policy: TabularPolicy) -> ValueInterval:
    """For a policy that does not depend on the log's outcomes."""
    linear = _linearize(task, counts, policy)
    visits = counts.by_pair(task.model.stage_at(0))
    estimate = linear.interval(linear.value, float(linear.weights**2 * linear.variances @ visits))
    return _with_unexplored(estimate, task, counts, linear)


def estimate_chosen(
    task: PlanningTask, counts: Counts, policy: TabularPolicy, folds: Sequence[Fold]
) -> ValueInterval:
    """For a policy that was chosen from the log, as each fold's was from the rest of it."""
    value, weights = 0.0, []
    for fold in folds:
        linear = _linearize(task, counts, fold.policy)
        value += linear.value / len(folds) + float(linear.influence @ fold.held_out)
        weights.append(linear.weights)
    linear = _linearize(task, counts, policy)
    # The folds' errors are correlated, since each one's steps help to choose the others' policies.
    # The jackknife variance of the weights bounds that (Efron and Stein).
    squares = np.mean(np.square(weights), axis=0) + (len(folds) - 1) * np.var(weights, axis=0)
    squares = np.maximum(squares, linear.weights**2)
    variance = squares * linear.variances @ counts.by_pair(task.model.stage_at(0))
    return _with_unexplored(linear.interval(value, variance), task, counts, linear)


class UntriedActions:
    """A policy that also takes actions which the log never tried.

    In a model with one more action, which stands for all of those, the episode ends there with the
    least or the most that it could have earned.
    """

    def __init__(self, task: PlanningTask, counts: Counts, tried: Sequence[Floats]) -> None:
        """``tried`` has the probabilities by pair, for all steps or for each."""
        self._task, self._counts = task, counts
        stage = task.model.stage_at(0)
        size, is_acting = stage.n_states, ~stage.is_terminal()
        to_end = sparse.csr_array(
            (np.ones(size), (np.arange(size), np.full(size, size))), (size, size + 1)
        )
        with_end = stage._replace(pair_offsets=np.r_[stage.pair_offsets, len(stage.reward)])
        self._stage, places = with_extra_action(
            with_end, np.arange(len(stage.reward)), np.zeros(size), to_end
        )
        self._added = places[len(stage.reward) :]
        self._is_logged = ~np.isin(row_indices(self._stage.entry_offsets), self._added)
        rows = []
        for row in tried:
            left = 1 - np.bincount(stage.pair_states(), row, size)[is_acting]
            rows.append(np.r_[row, np.where(left > 1e-9, left, 0)][np.argsort(places)])
        self._policy = TabularPolicy(rows)

    def first_meetings(self) -> Iterator[Floats]:
        """By state: the discounted probability of the first such action, at each step or in all."""
        for occupancy in self._ending_with(0.0).occupancy(self._policy):
            by_state = np.zeros(self._stage.n_states - 1)
            by_state[self._stage.pair_states()[self._added]] = occupancy[self._added]
            yield np.where(by_state > _NEVER, by_state, 0)

    def interval(self) -> tuple[float, float]:
        by_entry = np.full(len(self._is_logged), 1e30)  # what was added has no sampling error
        by_entry[self._is_logged] = self._counts.by_entry
        counts = Counts(by_entry, self._counts.starts, np.r_[self._counts.is_unexplored, False])
        low, high = value_range(self._task)
        if math.isfinite(low):
            low = estimate_fixed(self._ending_with(low), counts, self._policy).low
        if math.isfinite(high):
            high = estimate_fixed(self._ending_with(high), counts, self._policy).high
        return low, high

    def _ending_with(self, amount: float) -> PlanningTask:
        model = self._task.model
        reward = self._stage.reward.copy()
        reward[self._added] = amount
        by_entry = np.full(len(self._is_logged), amount)
        by_entry[self._is_logged] = model.stage_at(0).rewards_by_entry()
        extended = dataclasses.replace(
            model,
            stages=(self._stage._replace(reward=reward, outcome_reward=by_entry),),
            states=model.states.astype(object).insert(len(model.states), "(untried)"),
            start=np.r_[model.start, 0],
        )
        return dataclasses.replace(self._task, model=extended)


def value_range(task: PlanningTask) -> tuple[float, float]:
    """The least and the most that an episode can earn, with rewards like those of the model."""
    stage = task.model.stage_at(0)
    rewards, is_last = stage.rewards_by_entry(), stage.is_terminal()[stage.next_state]
    if task.horizon:
        steps = float((task.discount ** np.arange(task.horizon)).sum())
    else:
        steps = math.inf if task.discount == 1 else 1 / (1 - task.discount)

    def most(amounts: Floats) -> float:
        each_step, last = amounts[~is_last].max(initial=0), amounts[is_last].max(initial=0)
        return float(steps * each_step + last if each_step else last)

    return -most(-rewards), most(rewards)


def _linearize(task: PlanningTask, counts: Counts, policy: TabularPolicy) -> _Linearization:
    stage, start = task.model.stage_at(0), task.model.start
    pair, visits = row_indices(stage.entry_offsets), counts.by_pair(stage)
    if task.horizon:
        values, *later = [*task.values_backward(policy)][::-1]
        later.append(np.zeros(stage.n_states))
    else:
        values = task.evaluate(policy).values
        later = [values]
    # Each pair's outcomes count with the next values of the steps at which the policy takes it.
    occupancy, next_totals = np.zeros(len(visits)), np.zeros(len(pair))
    for at_step, next_values in zip(task.occupancy(policy), later, strict=True):
        occupancy += at_step
        next_totals += at_step[pair] * next_values[stage.next_state]
    next_means = values[stage.next_state]
    np.divide(next_totals, occupancy[pair], out=next_means, where=occupancy[pair] > _NEVER)
    returns = stage.rewards_by_entry() + task.discount * next_means
    q_values = np.bincount(pair, stage.probability * returns)
    weights = occupancy / visits
    value = float(start @ values)
    unseen = np.minimum(_UNSEEN_OUTCOMES * weights, occupancy)
    return _Linearization(
        value=value,
        values=values,
        weights=weights,
        influence=weights[pair] * (returns - q_values[pair]),
        variances=pooled_variances(stage, counts.by_entry, returns, _PRIOR_VISITS),
        start_variance=float(start @ (values - value) ** 2) / counts.starts
        if counts.starts
        else 0.0,
        below=float((unseen * (q_values - returns.min())).max()),
        above=float((unseen * (returns.max() - q_values)).max()),
    )


def _with_unexplored(
    estimate: ValueInterval, task: PlanningTask, counts: Counts, linear: _Linearization
) -> ValueInterval:
    """A state that the log only arrives in may be worth as little or as much as any other."""
    stage = task.model.stage_at(0)
    arrivals = (linear.weights * counts.by_pair(stage)) @ stage.transition_matrix()
    reach = task.discount * arrivals[counts.is_unexplored].sum()
    return estimate._replace(
        low=float(estimate.low + reach * min(linear.values.min(), 0)),
        high=float(estimate.high + reach * max(linear.values.max(), 0)),
    )
