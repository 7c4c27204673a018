"""The two levels of a hierarchy when its model is known."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic.hierarchy import kernels
from multiagentic.hierarchy.kernels import Beliefs, Options, Stakes
from multiagentic.models.decisions.ragged import Indices, row_indices
from multiagentic.models.decisions.regions import Regions
from multiagentic.models.decisions.stage import Stage, make_stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.planning import dynamic_programming
from multiagentic.planning.result import text_records
from multiagentic.solvers.arrays import Floats, Ints, Matrix


class Outcomes(NamedTuple):
    """Of every option under some low-level ``moves``. ``stage`` has options for its pairs."""

    moves: Indices
    stage: Stage
    visits: Matrix  # options × the regions' pairs
    reach: Floats


@dataclass(frozen=True, kw_only=True)
class Levels:
    model: TabularModel
    names: pd.Index  # of the regions
    regions: Regions
    pair: Ints  # the model's pair for each of the regions'
    options: Options

    def stakes(self, reward: Floats) -> Stakes:
        """The paper's κ, which outweighs all that an episode can bring."""
        lowest, highest = min(0.0, float(reward.min())), max(0.0, float(reward.max()))
        kappa = 2 * self.options.low * self.options.high * (highest - lowest or 1)
        return Stakes(kappa, lowest, highest)

    def empty_moves(self) -> Indices:
        shape = len(self.options.kind), self.options.low, np.diff(self.regions.edges).max()
        return np.full(shape, -1, dtype=np.int32)

    def plan_task(self, task: int, reward: Floats, stakes: Stakes, moves: Indices) -> Floats:
        none, options = np.zeros(len(reward)), self.options
        beliefs = Beliefs(reward, self.regions.stage.probability, none, none)
        kind, goal = options.kind[task], options.place[task]
        return kernels.plan_task(self.regions, kind, goal, beliefs, stakes, moves)

    def best_moves(self, reward: Floats) -> Indices:
        """Definition 45's low-level policies, for a reward on the regions' pairs."""
        moves, stakes = self.empty_moves(), self.stakes(reward)
        for task, own in enumerate(moves):
            self.plan_task(task, reward, stakes, own)
        return moves

    def outcomes(self, moves: Indices, reward: Floats) -> Outcomes:
        regions, options, idle = self.regions, self.options, self.stakes(reward).idle
        states, found = row_indices(options.first), {}
        for cluster, option in zip(*np.unique(options.cluster, return_index=True), strict=True):
            task, visits = options.task[option], np.zeros(len(reward))
            ends, _, idled = kernels.roll(
                regions, options.kind[task], regions.place[states[option]], moves[task], visits
            )
            used, places = np.flatnonzero(visits), np.flatnonzero(ends)
            earned = visits @ reward + idle * idled
            found[cluster] = (
                used,
                visits[used],
                places,
                ends[places],
                earned,
                ends[options.place[task]],
            )
        used, amounts, places, chances, earned, reach = zip(
            *map(found.get, options.cluster), strict=True
        )
        shifts = regions.homes[regions.region[states]]
        targets = [regions.home[shift + own] for shift, own in zip(shifts, places, strict=True)]
        matrix = _rows(targets, chances, len(regions.region))
        stage = make_stage(np.diff(options.first), options.goal, earned, matrix)
        return Outcomes(moves, stage, _rows(used, amounts, len(reward)), np.array(reach))

    def best_choices(self, stage: Stage) -> Any:
        """Steps × states: the best options, with the high level as a process of its own."""
        model = dataclasses.replace(self.model, stages=(stage,), costs=())
        return np.array(
            dynamic_programming.backward_induction(model, self.options.high, 1, 0).policy.rows,
            dtype=np.int32,
        )

    def visits(self, stage: Stage, choices: Any) -> Floats:
        """Steps × options."""
        return kernels.follow(stage, self.model.start, choices)

    def policy(self, outcomes: Outcomes, choices: Any | None = None) -> "HierarchicalPolicy":
        choices = self.best_choices(outcomes.stage) if choices is None else choices
        visits = self.visits(outcomes.stage, choices)
        value = float(visits.sum(axis=0) @ outcomes.stage.reward)
        return HierarchicalPolicy(value, self, outcomes, choices, visits)


@dataclass(frozen=True, eq=False, repr=False)
class HierarchicalPolicy:
    """A goal for each high-level step and state, and the moves that pursue each goal."""

    value: float
    _levels: Levels
    _outcomes: Outcomes
    _choices: Any
    _visits: Floats

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each goal that is set: how likely that is, its chance to be reached, and its reward."""
        (step, option), levels = np.nonzero(self._visits), self._levels
        state = row_indices(levels.options.first)[option]
        return pd.DataFrame(
            {
                "step": step,
                "region": levels.names[levels.regions.region[state]],
                "state": levels.model.states[state],
                "goal": levels.model.states[levels.options.goal[option]],
                "chance": self._visits[step, option],
                "reached": self._outcomes.reach[option],
                "reward": self._outcomes.stage.reward[option],
            }
        )

    @cached_property
    def moves(self) -> pd.DataFrame:
        """The action for each goal in ``table``, low-level step, and state of its region."""
        levels, found = self._levels, []
        regions, options, names = levels.regions, levels.options, levels.model.states
        used = np.flatnonzero(self._visits.any(axis=0))
        homes = regions.region[row_indices(options.first)[used]]
        for region, goal, task in np.unique(
            np.c_[homes, options.goal[used], options.task[used]], axis=0
        ):
            step, place = np.nonzero((pairs := self._outcomes.moves[task]) >= 0)
            found.append(
                pd.DataFrame(
                    {
                        "goal": names[[goal] * len(step)],
                        "step": step,
                        "state": names[regions.home[regions.homes[region] + place]],
                        "action": levels.model.actions[regions.stage.action[pairs[step, place]]],
                    }
                )
            )
        return pd.concat(found, ignore_index=True)

    def to_dict(self) -> dict[str, Any]:
        table = self.table.assign(
            **{name: self.table[name].map(str) for name in ("region", "goal")}
        )
        return {"value": self.value, "goals": text_records(table)}

    def __repr__(self) -> str:
        return f"<HierarchicalPolicy: value {self.value:.6g}>"


def _rows(columns: Any, values: Any, width: int) -> Matrix:
    begins = np.r_[0, np.cumsum(list(map(len, columns)))]
    layout = np.concatenate(values), np.concatenate(columns), begins
    return sparse.csr_array(layout, shape=(len(columns), width))
