"""A model with its objective, and what follows from it for any policy."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from multiagentic.models.decisions.mdp import model_of, resolve_horizon
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.stage import Stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.planning import average_reward, dynamic_programming, markov_chains, total_reward
from multiagentic.planning.dynamic_programming import ValuedPolicy
from multiagentic.planning.kernels import forward_occupancy
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats

_COARSE = 1e-7  # an error past this share of the start's value, and of a reward, is refined


@dataclass(frozen=True)
class PlanningTask:
    """A model and what to maximize in it."""

    model: TabularModel
    discount: float
    horizon: int | None
    temperature: float = 0.0
    is_average: bool = False

    @classmethod
    def of(
        cls,
        mdp: Any,
        discount: float | None,
        horizon: int | None,
        temperature: float,
        *,
        average: bool = False,
    ) -> Self:
        model = model_of(mdp)
        horizon = resolve_horizon(model, horizon)
        if average and (discount is not None or horizon or temperature):
            raise InputError(
                "the average reward takes no discount, horizon or temperature, and needs a model "
                "that is the same at every step"
            )
        if discount is None and horizon is None and not average:
            raise InputError("give a discount, such as 0.95, or a horizon in steps")
        discount = arrays.number(1 if discount is None else discount, "the discount", 0, 1)
        temperature = arrays.number(temperature, "the temperature", 0, magnitudes.SUMMED)
        if any(np.abs(stage.reward).max(initial=0) > magnitudes.SUMMED for stage in model.stages):
            raise InputError(f"a reward is past ±{magnitudes.SUMMED:g}; -inf rules an action out")
        task = cls(model, discount, horizon, temperature, bool(average))
        if task.is_total_reward and temperature:
            raise InputError("a temperature needs a discount below 1, or a horizon")
        return task

    @property
    def is_total_reward(self) -> bool:
        return self.horizon is None and self.discount == 1 and not self.is_average

    def lagrangian(self, prices: Floats, *, reward_weight: float = 1) -> Self:
        """The task that pays the weighted rewards, less the costs at these prices."""
        stages = [
            one._replace(reward=reward_weight * one.reward - prices @ one.costs)
            for one in self.model.stages
        ]
        return self.with_stages(*stages)

    def with_stages(self, *stages: Stage) -> Self:
        return dataclasses.replace(self, model=dataclasses.replace(self.model, stages=stages))

    def solve(self, tolerance: float | None = None) -> ValuedPolicy:
        if self.horizon:
            return dynamic_programming.backward_induction(
                self.model, self.horizon, self.discount, self.temperature
            )
        if self.is_average:
            return average_reward.solve(self.model.stage_at(0), tolerance)
        if self.is_total_reward:
            return total_reward.policy_iteration(self.model.stage_at(0), self.model.states)
        stage = self.model.stage_at(0)
        solved = dynamic_programming.modified_policy_iteration(
            stage, self.discount, self.temperature, tolerance
        )
        if tolerance is not None or solved.notes:
            return solved
        scale = abs(float(self.model.start @ solved.values))
        if solved.error > _COARSE * scale:
            scale = max(scale - solved.error, dynamic_programming.typical_size(stage.reward))
            if solved.error > _COARSE * scale:
                return dynamic_programming.refine(
                    stage, self.discount, self.temperature, solved, scale
                )
        return solved

    def evaluate(self, policy: TabularPolicy, tolerance: float | None = None) -> ValuedPolicy:
        if self.horizon:
            largest = 0.0
            for values in self.values_backward(policy):
                largest = max(largest, np.abs(values).max())
            largest += max(np.abs(one.reward).max(initial=0) for one in self.model.stages)
            unit = max(map(dynamic_programming.rounding_error, self.model.stages))
            return ValuedPolicy(values, policy, float(self.horizon * unit * largest))
        stage = self.model.stage_at(0)
        fixed = self.with_stages(stage.under_policy(policy.probabilities(stage, 0)))
        return fixed.solve(tolerance)._replace(policy=policy)

    def values_backward(self, policy: TabularPolicy) -> Iterator[Floats]:
        """A policy's values at each step of a finite horizon, from the last to the first."""
        values = np.zeros(len(self.model.states))
        for step in reversed(range(self.horizon or 0)):
            stage = self.model.stage_at(step)
            q_values = stage.reward + self.discount * (stage.transition_matrix() @ values)
            values = dynamic_programming.policy_average(
                stage, policy.probabilities(stage, step), q_values, self.temperature
            )
            yield values

    def occupancy(self, policy: TabularPolicy) -> Iterator[Floats]:
        """The discounted occupancy measure by pair: at each step of a horizon, or else in all."""
        if not self.horizon:
            yield self._total_occupancy(policy)
            return
        mass = self.model.start
        for step in range(self.horizon):
            stage = self.model.stage_at(step)
            probabilities = policy.probabilities(stage, step)
            next_mass, by_pair = np.zeros(len(mass)), np.zeros(len(probabilities))
            forward_occupancy(stage, None, probabilities, mass, next_mass, by_pair, 0)
            yield by_pair
            mass = self.discount * next_mass

    def _total_occupancy(self, policy: TabularPolicy) -> Floats:
        stage = self.model.stage_at(0)
        start = self.model.start
        probabilities = policy.probabilities(stage, 0)
        if self.is_average:
            by_state = average_reward.occupancy(stage, probabilities, start)
        elif self.is_total_reward:
            by_state = total_reward.occupancy(stage, probabilities, start)
        else:
            chain = stage.policy_matrix(probabilities) @ stage.transition_matrix()
            by_state = markov_chains.discounted_occupancy(chain, start, self.discount)
        return by_state[stage.pair_states()] * probabilities

    def totals(self, policy: TabularPolicy) -> Floats:
        """The expected reward, then each expected cost."""
        totals = np.zeros(1 + len(self.model.costs))
        if self.is_total_reward:
            stage = self.model.stage_at(0)
            return total_reward.expected_totals(
                stage, policy.probabilities(stage, 0), self.model.start
            )
        for step, occupancy in enumerate(self.occupancy(policy)):
            totals += (
                np.vstack([self.model.stage_at(step).reward, self.model.stage_at(step).costs])
                @ occupancy
            )
        return totals
