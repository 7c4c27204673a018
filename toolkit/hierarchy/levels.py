"""The two levels of a hierarchy when its model is known."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic.hierarchy import kernels
from multiagentic.hierarchy.kernels import GoalOptions, IntrinsicReward
from multiagentic.models.decisions.ragged import Indices, row_indices
from multiagentic.models.decisions.stage import Stage, make_stage
from multiagentic.models.decisions.sub_mdps import SubMDPs
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.planning import dynamic_programming
from multiagentic.planning.kernels import forward_occupancy
from multiagentic.planning.optimism import EmpiricalModel, ExplorationBonus
from multiagentic.planning.result import text_records
from multiagentic.solvers.arrays import Floats, Ints, Matrix
from multiagentic.solvers.results import Json, Result


class OptionModels(NamedTuple):
    """The option models of a low-level policy. ``stage`` is the MDP whose pairs are options."""

    low_policy: Indices  # the pair by task, step and place
    stage: Stage
    occupancy: Matrix  # options × the regions' pairs
    reach_probability: Floats  # by option: of ending in its goal


@dataclass(frozen=True, kw_only=True)
class Levels:
    """The model, its sub-MDPs, and the options that pursue goals in them."""

    model: TabularModel
    names: pd.Index  # of the regions
    regions: SubMDPs
    pair: Ints  # the model's pair for each of the regions'
    options: GoalOptions

    @cached_property
    def known_model(self) -> EmpiricalModel:
        """The regions as a learner would see them after endless tries."""
        stage = self.regions.stage
        zeros = np.zeros(len(stage.reward))
        return EmpiricalModel(
            pair_slot=np.arange(len(stage.reward), dtype=np.int32),
            entry_slot=stage.entry_offsets[:-1],
            steps_left=np.full(stage.n_states, float(self.options.low_steps)),
            tries=zeros,
            reward=stage.reward,
            variance=zeros,
            radius=zeros,
            probability=stage.probability,
        )

    def intrinsic_reward(self, reward: Floats) -> IntrinsicReward:
        """The paper's κ, which outweighs all that an episode can bring."""
        lowest = min(0.0, float(reward.min()))
        highest = max(0.0, float(reward.max()))
        kappa = 2 * self.options.low_steps * self.options.high_steps * (highest - lowest or 1)
        return IntrinsicReward(kappa, lowest, highest)

    def empty_low_policy(self) -> Indices:
        shape = (
            len(self.options.kind),
            self.options.low_steps,
            np.diff(self.regions.kind_offsets).max(),
        )
        return np.full(shape, -1, dtype=np.int32)

    def plan_task(
        self, task: int, reward: Floats, intrinsic: IntrinsicReward, policy: Indices
    ) -> Floats:
        """Fill in the task's best ``policy``, and return the value of each place."""
        model = self.known_model._replace(reward=reward)
        no_bonus = ExplorationBonus(0.0, 0.0, 0.0, intrinsic.max_reward, intrinsic.kappa)
        kind, goal = self.options.kind[task], self.options.place[task]
        work = self._work(kind)
        kernels.plan_task(self.regions, kind, goal, model, no_bonus, intrinsic, policy, work)
        return np.asarray(work[0])

    def evaluate_option(
        self, task: int, state: int, policy: Indices
    ) -> tuple[Floats, Floats, float]:
        """The occupancy of the regions' pairs, the last place's distribution, and idle steps."""
        regions = self.regions
        kind = self.options.kind[task]
        occupancy = np.zeros(len(regions.stage.reward))
        work = self._work(kind)
        start = regions.place[state]
        _, idle_steps = kernels.evaluate_option(regions, kind, start, policy, occupancy, work)
        return occupancy, work[0], idle_steps

    def _work(self, kind: int) -> Floats:
        offsets = self.regions.kind_offsets
        return np.zeros((2, offsets[kind + 1] - offsets[kind]))

    def best_low_policy(self, reward: Floats) -> Indices:
        """Definition 45's low-level policies, for a reward on the regions' pairs."""
        low_policy = self.empty_low_policy()
        intrinsic = self.intrinsic_reward(reward)
        for task, task_policy in enumerate(low_policy):
            self.plan_task(task, reward, intrinsic, task_policy)
        return low_policy

    def option_models(self, low_policy: Indices, reward: Floats) -> OptionModels:
        regions, options = self.regions, self.options
        idle = self.intrinsic_reward(reward).idle
        states = row_indices(options.offsets)
        by_cluster = {}
        for cluster, option in zip(*np.unique(options.cluster, return_index=True), strict=True):
            task = options.task[option]
            occupancy, last_places, idle_steps = self.evaluate_option(
                task, states[option], low_policy[task]
            )
            used, places = np.flatnonzero(occupancy), np.flatnonzero(last_places)
            earned = occupancy @ reward + idle * idle_steps
            by_cluster[cluster] = (
                used,
                occupancy[used],
                places,
                last_places[places],
                earned,
                last_places[options.place[task]],
            )
        used, amounts, places, probabilities, earned, reach = zip(
            *map(by_cluster.get, options.cluster), strict=True
        )
        shifts = regions.region_offsets[regions.region[states]]
        targets = [regions.states[shift + ends] for shift, ends in zip(shifts, places, strict=True)]
        matrix = _sparse_rows(targets, probabilities, len(regions.region))
        stage = make_stage(np.diff(options.offsets), options.goal, earned, matrix)
        return OptionModels(
            low_policy, stage, _sparse_rows(used, amounts, len(reward)), np.array(reach)
        )

    def best_high_policy(self, stage: Stage) -> Any:
        """Steps × states: the best options, with the high level as a process of its own."""
        model = dataclasses.replace(self.model, stages=(stage,), costs=())
        solved = dynamic_programming.backward_induction(model, self.options.high_steps, 1, 0)
        return np.array(solved.policy.rows, dtype=np.int32)

    def occupancy(self, stage: Stage, high_policy: Any) -> Floats:
        """Steps × options: the probability that each is taken."""
        occupancy = np.zeros((len(high_policy), len(stage.reward)))
        mass = self.model.start
        for step, chosen in enumerate(high_policy):
            next_mass = np.zeros(len(mass))
            forward_occupancy(stage, chosen, None, mass, next_mass, occupancy[step], 0)
            mass = next_mass
        return occupancy

    def policy(
        self, option_models: OptionModels, high_policy: Any | None = None
    ) -> "HierarchicalPolicy":
        if high_policy is None:
            high_policy = self.best_high_policy(option_models.stage)
        occupancy = self.occupancy(option_models.stage, high_policy)
        value = float(occupancy.sum(axis=0) @ option_models.stage.reward)
        return HierarchicalPolicy(value, self, option_models, high_policy, occupancy)


@dataclass(frozen=True, eq=False, repr=False)
class HierarchicalPolicy(Result):
    """A goal for each high-level step and state, and a low-level policy for each goal.

    Attributes
    ----------
    value : float
        The expected reward of an episode.
    """

    value: float
    _levels: Levels
    _option_models: OptionModels
    _high_policy: Any
    _occupancy: Floats

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each goal: the probabilities that it is set (``chance``) and reached, and its reward."""
        levels = self._levels
        step, option = np.nonzero(self._occupancy)
        state = row_indices(levels.options.offsets)[option]
        return pd.DataFrame(
            {
                "step": step,
                "region": levels.names[levels.regions.region[state]],
                "state": levels.model.states[state],
                "goal": levels.model.states[levels.options.goal[option]],
                "chance": self._occupancy[step, option],
                "reached": self._option_models.reach_probability[option],
                "reward": self._option_models.stage.reward[option],
            }
        )

    @cached_property
    def moves(self) -> pd.DataFrame:
        """The action for each goal in ``table``, low-level step, and state of its region."""
        levels, tables = self._levels, []
        regions, options, names = levels.regions, levels.options, levels.model.states
        used = np.flatnonzero(self._occupancy.any(axis=0))
        option_regions = regions.region[row_indices(options.offsets)[used]]
        for region, goal, task in np.unique(
            np.c_[option_regions, options.goal[used], options.task[used]], axis=0
        ):
            pairs = self._option_models.low_policy[task]
            step, place = np.nonzero(pairs >= 0)
            tables.append(
                pd.DataFrame(
                    {
                        "goal": names[[goal] * len(step)],
                        "step": step,
                        "state": names[regions.states[regions.region_offsets[region] + place]],
                        "action": levels.model.actions[regions.stage.action[pairs[step, place]]],
                    }
                )
            )
        return pd.concat(tables, ignore_index=True)

    def overview(self) -> pd.DataFrame:
        """Give the goals that are set.

        Returns
        -------
        DataFrame
            The same as ``table``.
        """
        return self.table

    def describe(self) -> str:
        """Say what the policy earns.

        Returns
        -------
        str
            One sentence.
        """
        options = self._levels.options
        return (
            f"With {options.high_steps} goals of {options.low_steps} steps each, this policy earns "
            f"{self.value:.6g}."
        )

    def _details(self) -> Json:
        return {"value": self.value, "goals": goal_records(self.table)}


def goal_records(table: pd.DataFrame) -> list[Json]:
    """Rows for JSON, in which states, regions and goals are text."""
    return text_records(table.assign(region=table["region"].map(str), goal=table["goal"].map(str)))


def _sparse_rows(columns: Any, values: Any, width: int) -> Matrix:
    row_offsets = np.r_[0, np.cumsum(list(map(len, columns)))]
    layout = np.concatenate(values), np.concatenate(columns), row_offsets
    return sparse.csr_array(layout, shape=(len(columns), width))
