"""One run of a learner that gets feedback on segments: Thompson sampling, or E-LinUCB.

Estimates are updated each time the episodes have grown by a few percent. The work of all updates
is then a fixed multiple of the last, so the time for each episode does not grow.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special

from multiagentic.models.decisions.ragged import Indices, row_indices
from multiagentic.models.decisions.stage import Stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.models.decisions.unrolling import Unrolled
from multiagentic.segments import design, kernels
from multiagentic.segments.regression import OnlineLogistic, OnlineRidge, sigmoid_slope
from multiagentic.solvers.arrays import Floats, Ints, Matrix

FAILURE_PROBABILITY = 0.005
_MOST_STEPS = 10**6  # simulated at once
_LARGEST_PRIOR_LOG_ODDS = 2.0


class _Beliefs(NamedTuple):
    """What a learner acts on between two updates."""

    rewards: Floats  # the estimate, by pair
    cholesky: Floats  # of its precision
    radius: float
    transitions: Floats  # the probabilities, by entry
    bonus: Floats  # by pair: earned once
    bonus_per_step: Floats  # by pair: earned for each step that is left


@dataclass(frozen=True, kw_only=True)
class SegmentLearner:
    """``policies`` are E-LinUCB's, and it first plays those that ``design_schedule`` lists."""

    model: TabularModel
    unrolled: Unrolled
    segment: Ints  # by step
    method: str
    knows_transitions: bool
    noise: float
    scale: float
    follows_theory: bool
    policies: Ints
    design_schedule: Ints

    @cached_property
    def n_pairs(self) -> int:
        return sum(len(stage.reward) for stage in self.model.stages)

    @cached_property
    def largest_reward(self) -> float:
        return float(np.abs(self.unrolled.stage.reward).max()) or 1.0

    @cached_property
    def prior_scale(self) -> float:
        """The size of reward that the prior expects.

        Labels hardly tell large log odds apart, so the draws from a wider prior would never settle.
        """
        if self.is_binary:
            return min(self.largest_reward, _LARGEST_PRIOR_LOG_ODDS)
        return self.largest_reward

    @cached_property
    def segment_length(self) -> int:
        return int(np.bincount(self.segment).max())

    @cached_property
    def sum_deviation(self) -> float:
        """Of a segment's sum: from the noise, and from rewards that depend on the outcome."""
        stage = self.unrolled.stage
        pair = row_indices(stage.entry_offsets)
        squares = (stage.outcome_reward - stage.reward[pair]) ** 2
        outcome_variance = np.bincount(pair, stage.probability * squares).max()
        step_variance = self.noise**2 + outcome_variance + 1e-6 * self.largest_reward**2
        return math.sqrt(self.segment_length * step_variance)

    @property
    def is_binary(self) -> bool:
        return self.method in ("segbits", "laplace")

    @property
    def ridge(self) -> float:
        deviation = 0.5 if self.is_binary else self.sum_deviation
        return (deviation / self.prior_scale) ** 2

    def confidence_radius(self, episodes_done: int) -> float:
        """ν or β: in standard deviations, or from the self-normalized bound."""
        if not self.follows_theory and self.method != "linucb":
            return self.scale * (1 if self.is_binary else self.sum_deviation)
        size, ridge = self.n_pairs, self.ridge
        if self.is_binary:
            slope = sigmoid_slope(min(self.segment_length * self.largest_reward, 300))
            deviation = 0.5 / math.sqrt(slope)
        else:
            slope = 1
            deviation = self.sum_deviation
        growth = episodes_done * len(self.segment) * self.segment_length / (ridge * size)
        logs = size * math.log1p(growth * slope) + 2 * math.log(1 / FAILURE_PROBABILITY)
        bias = self.largest_reward * math.sqrt(ridge * size)
        return self.scale * (deviation * math.sqrt(logs) + bias)

    def __call__(self, episodes: int, seed: int) -> tuple[Floats, Indices]:
        """Each episode's exact value and its number of labels, and the last policy."""
        rng = np.random.default_rng(seed)
        regression = self._new_regression()
        entry_counts = np.zeros(sum(len(stage.probability) for stage in self.model.stages))
        history = np.zeros((2, episodes))
        chosen = np.full(self.unrolled.stage.n_states, -1, dtype=np.int32)
        growth = np.clip(2 / self.n_pairs, 0.02, 0.05)
        schedule = self.design_schedule
        done = 0
        while done < episodes:
            end = min(episodes, done + 1 + int(growth * done))
            beliefs = _Beliefs(
                regression.estimate,
                linalg.cholesky(regression.precision),
                self.confidence_radius(done),
                *self._transitions_and_bonuses(entry_counts, episodes),
            )
            if done < len(schedule):
                end = min(end, int(np.searchsorted(schedule, schedule[done], "right")))
                chosen = self._unrolled_policy(self.policies[schedule[done]])
            elif self.method == "linucb":
                chosen = self._unrolled_policy(self._optimistic_policy(beliefs))
            rows, feedback = self._play(beliefs, chosen, history[:, done:end], entry_counts, rng)
            if rows:
                regression.update(sparse.vstack(rows, format="csr"), np.concatenate(feedback))
            done = end
        return history, chosen

    def _new_regression(self) -> OnlineLogistic | OnlineRidge:
        if not self.is_binary:
            return OnlineRidge(self.n_pairs, self.ridge)
        if self.method == "laplace":
            return OnlineLogistic(self.n_pairs, self.ridge, None)
        return OnlineLogistic(self.n_pairs, self.ridge, self.segment_length * self.largest_reward)

    def _play(
        self,
        beliefs: _Beliefs,
        chosen: Indices,
        history: Floats,
        entry_counts: Floats,
        rng: np.random.Generator,
    ) -> tuple[list[Matrix], list[Floats]]:
        """The segments' counts and feedback, in blocks, for an episode a column of ``history``.

        That, ``chosen`` and ``entry_counts`` are updated in place.
        """
        unrolled, stage = self.unrolled, self.unrolled.stage
        steps_left = unrolled.horizon - unrolled.step[stage.pair_states()]
        bonus = beliefs.bonus[unrolled.pair] + beliefs.bonus_per_step[unrolled.pair] * steps_left
        believed = stage._replace(
            reward=np.zeros(len(stage.reward)), probability=beliefs.transitions[unrolled.entry]
        )
        rows, feedback = [], []
        block = max(1, _MOST_STEPS // max(self.n_pairs, unrolled.horizon))
        for first in range(0, history.shape[1], block):
            earned, labels = history[:, first : first + block]
            entries = np.full((len(earned), unrolled.horizon), -1, dtype=np.int32)
            kernels.play_episodes(
                stage,
                believed,
                unrolled.start,
                self._model_pair,
                bonus,
                self._sample_rewards(beliefs, len(earned), rng),
                chosen,
                rng,
                earned,
                entries,
            )
            is_played = entries >= 0
            entry_counts += np.bincount(unrolled.entry[entries[is_played]], None, len(entry_counts))
            labels[:] = np.r_[0, self.segment + 1][is_played.sum(axis=1)]
            if labels.any():  # or else each began in a terminal state
                new_rows, new_feedback = self._feedback(entries, rng)
                rows.append(new_rows)
                feedback.append(new_feedback)
        return rows, feedback

    def _sample_rewards(self, beliefs: _Beliefs, episodes: int, rng: np.random.Generator) -> Floats:
        """Episodes × pairs, from the normal posterior. E-LinUCB draws none."""
        if self.method == "linucb":
            return np.zeros((0, self.n_pairs))
        normals = rng.standard_normal((self.n_pairs, episodes))
        deviations = linalg.solve_triangular(beliefs.cholesky, normals).T
        return np.ascontiguousarray(beliefs.rewards + beliefs.radius * deviations)

    @cached_property
    def _model_pair(self) -> Indices:
        return self.unrolled.pair.astype(np.int32)

    @cached_property
    def _entry_pair(self) -> Ints:
        """By unrolled entry, the model's pair."""
        return self.unrolled.pair[row_indices(self.unrolled.stage.entry_offsets)]

    def _feedback(self, entries: Indices, rng: np.random.Generator) -> tuple[Matrix, Floats]:
        """Each segment's counts and feedback. There is none after the episode has ended."""
        stage = self.unrolled.stage
        episode, step = np.nonzero(entries >= 0)
        played = entries[episode, step]
        segment = episode * len(self.segment) + self.segment[step]
        offsets = np.flatnonzero(np.diff(segment, prepend=-1, append=-1))
        lengths = np.diff(offsets)
        layout = np.ones(len(played)), self._entry_pair[played], offsets
        rows = sparse.csr_array(layout, shape=(len(lengths), self.n_pairs))
        rows.sum_duplicates()
        if self.is_binary:
            rewards = np.zeros(self.n_pairs)
            rewards[self.unrolled.pair] = stage.reward
            is_yes = rng.random(len(lengths)) < special.expit(rows @ rewards)
            return rows, is_yes.astype(np.float64)
        row = np.repeat(np.arange(len(lengths)), lengths)
        sums = np.bincount(row, stage.outcome_reward[played])
        return rows, sums + self.noise * np.sqrt(lengths) * rng.standard_normal(len(lengths))

    def _transitions_and_bonuses(
        self, entry_counts: Floats, episodes: int
    ) -> tuple[Floats, Floats, Floats]:
        stages = self.model.stages
        if self.knows_transitions:
            no_bonus = np.zeros(self.n_pairs)
            return np.concatenate([stage.probability for stage in stages]), no_bonus, no_bonus
        sizes = np.concatenate([np.diff(stage.entry_offsets) for stage in stages])
        pair = np.repeat(np.arange(self.n_pairs), sizes)
        visits = np.bincount(pair, entry_counts)
        if self.follows_theory:
            horizon = len(self.segment)
            events = 2 * self.n_pairs * horizon**2 * episodes
            factor = horizon * math.sqrt(2 * math.log(events / FAILURE_PROBABILITY))
            reward = self.largest_reward
        else:
            factor = 2.0
            reward = self.prior_scale
        bonus = factor * reward / np.sqrt(np.maximum(visits, 1))
        return entry_counts / np.maximum(visits, 1)[pair], bonus, np.where(visits == 0, reward, 0.0)

    def _optimistic_policy(self, beliefs: _Beliefs) -> Ints:
        """The listed policy with the highest upper confidence bound."""
        if self.knows_transitions:
            visits, timed_visits = self._true_visits
        else:
            estimated = self.model.stage_at(0)._replace(probability=beliefs.transitions)
            visits, timed_visits = self._expected_visits(estimated)
        whitened = linalg.solve_triangular(beliefs.cholesky, visits.T, trans="T")
        steps_left = len(self.segment) * visits - timed_visits
        values = visits @ (beliefs.rewards + beliefs.bonus) + steps_left @ beliefs.bonus_per_step
        upper_bounds = values + beliefs.radius * np.linalg.norm(whitened, axis=0)
        return np.asarray(self.policies[upper_bounds.argmax()])

    @cached_property
    def _true_visits(self) -> tuple[Floats, Floats]:
        return self._expected_visits(self.model.stage_at(0))

    def _expected_visits(self, stage: Stage) -> tuple[Floats, Floats]:
        """Policies × pairs; and the same, with each visit weighted by its step."""
        visits, timed_visits = np.zeros((2, len(self.policies), self.n_pairs))
        by_step = design.occupancies(stage, self.model.start, self.policies, len(self.segment))
        for step, occupancy in enumerate(by_step):
            visits += occupancy
            timed_visits += step * occupancy
        return visits, timed_visits

    def _unrolled_policy(self, policy: Ints) -> Indices:
        stage, state = self.unrolled.stage, self.unrolled.state
        rank = policy[state] - self.model.stage_at(0).pair_offsets[state]
        return np.where(stage.is_terminal(), -1, stage.pair_offsets[:-1] + rank).astype(np.int32)
