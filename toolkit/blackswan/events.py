"""The events of a process, how often a policy meets them, and what they seem worth together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from multiagentic.models import MDP
from multiagentic.models.choices.person import Person, checked_person
from multiagentic.models.choices.prospect_theory import decision_weights, derivative
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.models.decisions.stage import Stage
from multiagentic.planning import markov_chains
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import InputError, SolverError
from multiagentic.solvers.arrays import Bools, Floats, Ints, Matrix

BLIND_ZONE = 0.001
MOST_STEPS = 10_000
MOST_OCCUPANCIES = 2 * 10**7  # steps times pairs
_SEARCH_WORK = 2 * 10**8  # transitions read
_LEAST_OCCUPANCY = 1e-280


def stationary_task(mdp: MDP, discount: float | None, horizon: int | None) -> PlanningTask:
    task = PlanningTask.of(mdp, discount, horizon, 0.0)
    if task.model.steps or task.is_total_reward or not len(task.model.stage_at(0).reward):
        raise InputError(
            "this needs a model with actions that is the same at every step, and a discount "
            "below 1 or a horizon"
        )
    if (task.horizon or 0) > MOST_STEPS:
        raise InputError(f"the horizon is past the limit of {MOST_STEPS:,} steps; give a discount")
    return task


def evaluation_budget(task: PlanningTask) -> float:
    """How many policies a search can evaluate in some seconds. It keeps their occupancy by step."""
    stage = task.model.stage_at(0)
    if (task.horizon or 0) * len(stage.reward) > MOST_OCCUPANCIES:
        raise InputError(
            f"the horizon times the pairs of a state and an action is past the limit of "
            f"{MOST_OCCUPANCIES:,}; give a discount"
        )
    return _SEARCH_WORK / (len(stage.probability) + 3000) / (task.horizon or 30)


@dataclass(frozen=True)
class Events:
    """An *event* is a state and an action with one of their rewards."""

    task: PlanningTask
    person: Person

    @classmethod
    def of(
        cls, mdp: MDP, person: Person | None, discount: float | None, horizon: int | None
    ) -> Self:
        person = checked_person(person, lambda: Person().blinded(BLIND_ZONE))
        return cls(stationary_task(mdp, discount, horizon), person)

    @property
    def stage(self) -> Stage:
        return self.task.model.stage_at(0)

    @cached_property
    def of_entry(self) -> Ints:
        """Each entry's event."""
        pair = row_indices(self.stage.entry_offsets)
        rewards = self.stage.rewards_by_entry()
        order = np.lexsort((rewards, pair))
        is_new = (np.diff(pair[order]) != 0) | (np.diff(rewards[order]) != 0)
        events = np.zeros(len(pair), dtype=np.int64)
        events[order[1:]] = np.cumsum(is_new)
        return events

    @cached_property
    def first_entry(self) -> Ints:
        return np.unique(self.of_entry, return_index=True)[1]

    @cached_property
    def rewards(self) -> Floats:
        return self.stage.rewards_by_entry()[self.first_entry]

    @cached_property
    def perceived_rewards(self) -> Floats:
        return np.asarray(self.person.value(self.rewards))

    @cached_property
    def is_idle(self) -> Bools:
        """By event: whether it comes after an end, where no action leads to any reward but 0."""
        stage = self.stage
        states = stage.pair_states()[row_indices(stage.entry_offsets)]
        is_live = np.bincount(states, stage.rewards_by_entry() != 0, stage.n_states) > 0
        if not is_live[states].all():
            shape = (stage.n_states, stage.n_states)
            links = sparse.csr_array((stage.probability, (states, stage.next_state)), shape=shape)
            is_live = np.isfinite(markov_chains.distances_to(links, is_live))
        return np.asarray(~is_live[states[self.first_entry]])

    def occupancy(self, policy: TabularPolicy) -> Iterator[Floats]:
        """Of each pair: at each step of a horizon, or else in all. Tiny ones keep their digits."""
        if self.task.horizon:
            yield from self.task.occupancy(policy)
            return
        policy_matrix = self.stage.policy_matrix(policy.probabilities(self.stage, 0))
        chain = policy_matrix @ self.stage.transition_matrix()
        start = self.task.model.start
        by_state = _precise_occupancy(chain, start, self.task.discount)
        if self.task.discount and not by_state.all():  # the discount must not hide a far state
            distances = markov_chains.distances_to(sparse.csr_array(chain.T), start > 0)
            by_state = np.maximum(by_state, np.where(np.isfinite(distances), _LEAST_OCCUPANCY, 0))
        yield by_state @ policy_matrix

    def counts(self, occupancy: Iterable[Floats]) -> Floats:
        """The expected discounted number of each event, up to an end. Their sum is called Z."""
        by_entry = np.repeat(sum(occupancy), np.diff(self.stage.entry_offsets))
        totals = np.bincount(self.of_entry, by_entry * self.stage.probability)
        return np.where(self.is_idle, 0.0, totals)

    def perceived_value(self, counts: Floats) -> float:
        """The human value: Z times the cumulative prospect value of the events' shares of Z."""
        met = np.flatnonzero(counts)
        weights = decision_weights(self.person, self.rewards[met], shares_of(counts)[met])
        return float(counts.sum() * weights @ self.perceived_rewards[met])

    def gradient(self, counts: Floats) -> Floats:
        """Of the perceived value, in the counts."""
        probabilities = shares_of(counts)
        gradient = np.zeros(len(probabilities))
        for sign, weighting in ((-1, self.person.losses), (1, self.person.gains)):
            side = np.flatnonzero(sign * self.rewards > 0)
            side = side[np.argsort(-sign * self.rewards[side], kind="stable")]
            steps = -np.diff(self.perceived_rewards[side], append=0)
            cumulative = np.clip(np.cumsum(probabilities[side]), 1e-9, 1 - 1e-9)
            gradient[side] = np.cumsum((steps * derivative(weighting, cumulative))[::-1])[::-1]
        # One more of any event also lengthens the process, which dilutes the others.
        by_length = self.perceived_value(probabilities) - gradient @ probabilities
        return np.where(self.is_idle, 0.0, gradient + by_length)

    def mean_by_pair(self, amounts: Floats) -> Floats:
        """The expectation of an amount for each event."""
        weighted = self.stage.probability * amounts[self.of_entry]
        return np.add.reduceat(weighted, self.stage.entry_offsets[:-1])


def shares_of(counts: Floats) -> Floats:
    return np.asarray(counts / (counts.sum() or 1))


def _precise_occupancy(chain: Matrix, start: Floats, discount: float) -> Floats:
    """Each state's to its own relative precision, where the planner's is relative to the total."""
    if len(start) > 200:
        tolerance = max(1e-10 * (1 - discount), 1e-14)
        sweeps = markov_chains.occupancy_sweeps(chain, start, discount)
        for sweep, (occupancy, previous) in enumerate(sweeps):
            if (np.abs(occupancy - previous) <= tolerance * occupancy + 1e-40).all():
                return occupancy
            if sweep == 200 and markov_chains.envelope_size(chain) <= 400 * len(start):
                break
        else:
            raise SolverError("the visits did not converge; lower the discount")
    return np.asarray(markov_chains.lu_factor(chain, discount).solve(start, trans="T").clip(0))
