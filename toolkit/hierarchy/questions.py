"""The comparisons of Hier-REGIME, at each level. Features count in units of their largest."""

import functools
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from multiagentic.hierarchy import design, kernels
from multiagentic.hierarchy.hierarchy import is_entry
from multiagentic.hierarchy.levels import Levels, Outcomes
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.models.decisions.simulation import sample_index
from multiagentic.models.decisions.stage import Stage
from multiagentic.solvers.arrays import Floats

_Side = tuple[str, Floats, list[int]]  # of a comparison: its words, features and options


class Question(TypedDict):
    """``gap`` is the first's features less the second's, and last whether it reached its goal."""

    level: str
    first: str
    second: str
    gap: list[float]
    options: list[list[int]]


@dataclass(frozen=True)
class Asker:
    """``levels`` shares no regions, and ``features`` has a row for each of their pairs."""

    levels: Levels
    features: Floats
    units: pd.Series

    @cached_property
    def low_pool(self) -> design.Pool:
        options = self.levels.options
        used = np.flatnonzero(
            is_entry(options, self.levels.model.start)[row_indices(options.first)]
        )
        extremes = (functools.partial(self._low_extreme, option) for option in used.tolist())
        return design.pool(extremes, self.features.shape[1], np.random.default_rng(0))

    def high_pool(self, outcomes: Outcomes) -> design.Pool:
        by_option = outcomes.visits @ self.features

        def extreme(direction: Floats) -> tuple[Floats, Any]:
            choices = self.levels.best_choices(
                outcomes.stage._replace(reward=by_option @ direction)
            )
            return self.levels.visits(outcomes.stage, choices).sum(axis=0) @ by_option, choices

        return design.pool([extreme] * 4, self.features.shape[1], np.random.default_rng(0))

    def outcomes(self, weights: Floats) -> Outcomes:
        reward = self.features @ weights
        return self.levels.outcomes(self.levels.best_moves(reward), reward)

    def low(self, count: int, rng: np.random.Generator) -> list[Question]:
        gaps, pairs = self.low_pool
        order = design.schedule(gaps, count, gaps[:0])
        words = functools.cache(self._way)  # the same few ways come up again and again
        return [
            _question("low", *(words(*self._walk(one, rng)) for one in pairs[i])) for i in order
        ]

    def high(
        self,
        outcomes: Outcomes,
        pool: design.Pool,
        asked: Floats,
        count: int,
        rng: np.random.Generator,
    ) -> list[Question]:
        words = functools.cache(functools.partial(self._list, outcomes.visits @ self.features))
        return [
            _question("high", *(words(*self._tour(outcomes, one, rng)) for one in pool.pairs[i]))
            for i in design.schedule(pool.gaps, count, asked)
        ]

    def _low_extreme(self, option: int, direction: Floats) -> tuple[Floats, Any]:
        """Among the policies that reach the option's goal."""
        levels, reward = self.levels, self.features @ direction
        regions, options, task = levels.regions, levels.options, levels.options.task[option]
        state, kind = np.searchsorted(options.first, option, side="right") - 1, options.kind[task]
        moves = np.zeros((options.low, regions.edges[kind + 1] - regions.edges[kind]), np.int32)
        levels.plan_task(task, reward, levels.stakes(reward)._replace(idle=0.0), moves)
        kernels.roll(regions, kind, regions.place[state], moves, visits := np.zeros(len(reward)))
        return visits @ self.features, (option, state, moves)

    @cached_property
    def _words(self) -> tuple[list[str], ...]:
        model = self.levels.model
        return tuple(list(map(str, one)) for one in (model.states, model.actions, self.units.index))

    def _totals(self, features: Floats) -> str:
        """What the rater is to judge by, in the user's units."""
        pairs = zip(self._words[2], features * self.units.to_numpy(), strict=True)
        return ", ".join(f"{name} {value:.3g}" for name, value in pairs if value) or "nothing"

    def _walk(self, policy: Any, rng: np.random.Generator) -> tuple[int, int, tuple[int, ...]]:
        """The option, its state, and the entries that one try at it takes."""
        (option, state, moves), regions, entries = policy, self.levels.regions, []
        stage, place = regions.stage, regions.place[state]
        low = regions.edges[regions.kind[regions.region[state]]]
        for row in moves:
            if (pair := row[place]) < 0:
                break
            entries.append(_drawn(stage, pair, rng))
            place = stage.next_state[entries[-1]] - low
        return option, state, tuple(entries)

    def _way(self, option: int, state: int, entries: tuple[int, ...]) -> _Side:
        regions, (names, actions, _) = self.levels.regions, self._words
        stage, region, goal = regions.stage, regions.region[state], self.levels.options.goal[option]
        pairs = np.searchsorted(stage.entry_offsets, entries, side="right") - 1
        places = stage.next_state[list(entries)] - regions.edges[regions.kind[region]]
        path, total = regions.home[regions.homes[region] + places], self.features[pairs].sum(axis=0)
        steps = (
            f"{actions[stage.action[k]]} to {names[s]}" for k, s in zip(pairs, path, strict=True)
        )
        text = f"From {names[state]}, aiming for {names[goal]}: {', '.join(steps)}."
        return f"{text} In all: {self._totals(total)}", np.append(total, path[-1] == goal), [option]

    def _tour(
        self, outcomes: Outcomes, choices: Any, rng: np.random.Generator
    ) -> tuple[int, tuple[int, ...]]:
        """The first state of one episode, and the options that it takes."""
        start, taken = self.levels.model.start, []
        first = state = sample_index(start, 0, len(start), rng.random())
        for row in choices:
            if (option := int(row[state])) < 0:
                break
            taken.append(option)
            state = outcomes.stage.next_state[_drawn(outcomes.stage, option, rng)]
        return first, tuple(taken)

    def _list(self, by_option: Floats, state: int, options: tuple[int, ...]) -> _Side:
        names, taken = self._words[0], list(options)
        goals, total = self.levels.options.goal[taken], by_option[taken].sum(axis=0)
        text = f"From {names[state]}, the goals: {'; '.join(names[goal] for goal in goals)}."
        return f"{text} In all: {self._totals(total)}", np.append(total, 0), taken


def _drawn(stage: Stage, pair: int, rng: np.random.Generator) -> int:
    return sample_index(
        stage.probability, stage.entry_offsets[pair], stage.entry_offsets[pair + 1], rng.random()
    )


def _question(level: str, first: _Side, second: _Side) -> Question:
    return Question(
        level=level,
        first=first[0],
        second=second[0],
        gap=(first[1] - second[1]).tolist(),
        options=[first[2], second[2]],
    )
