"""The events of a process, how often a policy meets them, and what they seem worth together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from multiagentic.models.choices.person import Person, given, slopes
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.models.decisions.stage import Stage
from multiagentic.planning import markov_chains
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import InputError, SolverError
from multiagentic.solvers.arrays import Floats, Ints, Matrix

BLIND, MOST_STEPS, MOST_VISITS = 0.001, 10_000, 2 * 10**7
_EFFORT, _LEAST_VISITS = 2 * 10**8, 1e-280


def steady_task(mdp: Any, discount: float | None, horizon: int | None) -> PlanningTask:
    task = PlanningTask.of(mdp, discount, horizon, 0.0)
    if task.model.steps or task.is_total_reward or not len(task.model.stage_at(0).reward):
        raise InputError(
            "this needs a model with actions that is the same at every step, and a discount "
            "below 1 or a horizon"
        )
    if (task.horizon or 0) > MOST_STEPS:
        raise InputError(f"the horizon is past the limit of {MOST_STEPS:,} steps; give a discount")
    return task


def affordable(task: PlanningTask) -> float:
    """How many policies a search can value in some seconds. It keeps their visits by step."""
    stage = task.model.stage_at(0)
    if (task.horizon or 0) * len(stage.reward) > MOST_VISITS:
        raise InputError(
            f"the horizon times the pairs of a state and an action is past the limit of "
            f"{MOST_VISITS:,}; give a discount"
        )
    return _EFFORT / (len(stage.probability) + 3000) / (task.horizon or 30)


@dataclass(frozen=True)
class Events:
    """An *event* is a state and an action with one of their rewards."""

    task: PlanningTask
    person: Person

    @classmethod
    def of(
        cls, mdp: Any, person: Person | None, discount: float | None, horizon: int | None
    ) -> "Events":
        usual = given(person, lambda: Person().blinded(BLIND))
        return cls(steady_task(mdp, discount, horizon), usual)

    @property
    def stage(self) -> Stage:
        return self.task.model.stage_at(0)

    @cached_property
    def of_entry(self) -> Ints:
        pair, amounts = row_indices(self.stage.entry_offsets), self.stage.rewards_by_entry()
        order, found = np.lexsort((amounts, pair)), np.zeros(len(pair), dtype=np.int64)
        found[order[1:]] = np.cumsum((np.diff(pair[order]) != 0) | (np.diff(amounts[order]) != 0))
        return found

    @cached_property
    def entry(self) -> Ints:
        """Each event's first."""
        return np.unique(self.of_entry, return_index=True)[1]

    @cached_property
    def amounts(self) -> Floats:
        return self.stage.rewards_by_entry()[self.entry]

    @cached_property
    def values(self) -> Floats:
        return np.asarray(self.person.value(self.amounts))

    @cached_property
    def length(self) -> float:
        """The discounted number of steps, Z."""
        discount, horizon = self.task.discount, self.task.horizon
        return float((discount ** np.arange(horizon)).sum() if horizon else 1 / (1 - discount))

    def visits(self, policy: TabularPolicy) -> Iterator[Floats]:
        """Of each pair: at each step of a horizon, or else in all. Tiny ones keep their digits."""
        if self.task.horizon:
            yield from self.task.occupancy(policy)
            return
        mixer = self.stage.policy_matrix(policy.probabilities(self.stage, 0))
        chain, start = mixer @ self.stage.transition_matrix(), self.task.model.start
        found = _visits(chain, start, self.task.discount)
        if self.task.discount and not found.all():  # the discount must not hide a far state
            is_met = np.isfinite(markov_chains.distances_to(sparse.csr_array(chain.T), start > 0))
            found = np.maximum(found, _LEAST_VISITS * is_met)
        yield found @ mixer

    def chances(self, visits: Iterable[Floats]) -> Floats:
        """Each event's share of the steps. What is left is the time after an end."""
        total: Any = sum(visits)
        by_entry = np.repeat(total, np.diff(self.stage.entry_offsets)) * self.stage.probability
        return np.asarray(np.bincount(self.of_entry, by_entry) / self.length)

    def seeming(self, chances: Floats) -> float:
        """The human value: Z times the cumulative prospect value of all the events."""
        used = np.flatnonzero(chances)
        weights = self.person._weights(self.amounts[used], chances[used])
        return float(self.length * weights @ self.values[used])

    def margins(self, chances: Floats) -> Floats:
        """The gradient of that in the chances, over Z."""
        found = np.zeros(len(chances))
        for sign, curve in ((-1, self.person.losses), (1, self.person.gains)):
            side = np.flatnonzero(sign * self.amounts > 0)
            side = side[np.argsort(-sign * self.amounts[side], kind="stable")]
            steps = -np.diff(self.values[side], append=0)
            running = np.clip(np.cumsum(chances[side]), 1e-9, 1 - 1e-9)
            found[side] = np.cumsum((steps * slopes(curve, running))[::-1])[::-1]
        return found

    def by_pair(self, amounts: Floats) -> Floats:
        """The mean of an amount for each event."""
        return np.add.reduceat(
            self.stage.probability * amounts[self.of_entry], self.stage.entry_offsets[:-1]
        )


def _visits(chain: Matrix, start: Floats, discount: float) -> Floats:
    if len(start) > 200:
        backward, found = sparse.csr_array(chain.T), start / (1 - discount)
        for sweep in range(markov_chains.MOST_SWEEPS):
            found, before = start + discount * (backward @ found), found
            if (np.abs(found - before) <= max(1e-10 * (1 - discount), 1e-14) * found + 1e-40).all():
                return np.asarray(found)
            if sweep == 200 and markov_chains.envelope_size(chain) <= 400 * len(start):
                break
        else:
            raise SolverError("the visits did not converge; lower the discount")
    return np.asarray(markov_chains.lu_factor(chain, discount).solve(start, trans="T").clip(0))
