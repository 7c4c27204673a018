"""A decision process as a Gymnasium environment."""

import functools
from typing import Any

import gymnasium
import numpy as np

from multiagentic.models.decisions.names import name_at
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.solvers import InputError

Outcome = tuple[float, int, float, bool]


class Environment(gymnasium.Env[Any, Any]):
    def __init__(self, model: TabularModel, horizon: int | None) -> None:
        self.observation_space = gymnasium.spaces.Discrete(len(model.states))
        self.action_space = gymnasium.spaces.Discrete(len(model.actions))
        self.initial_state_distrib = model.start.copy()
        self._model, self._horizon = model, horizon
        self._state, self._step, self._is_over = 0, 0, True

    @functools.cached_property
    def P(self) -> dict[int, dict[int, list[Outcome]]]:
        """Every outcome by state and action, in the form of Gymnasium's toy-text environments."""
        if self._model.steps:
            raise AttributeError("a model that changes with time has no one table P")
        return {
            state: {
                action: self._outcomes(pair, 0) for action, pair in self._pairs(state, 0).items()
            }
            for state in range(len(self._model.states))
        }

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = int(self.np_random.choice(len(self._model.start), p=self._model.start))
        self._step, self._is_over = 0, False
        return self._state, self._info()

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._is_over:
            raise gymnasium.error.ResetNeeded("call reset() to begin an episode")
        pairs = self._pairs(self._state, self._step)
        reward = 0.0
        is_terminal = True
        if pairs:  # an episode can begin in a terminal state
            if int(action) not in pairs:
                name = name_at(self._model.states, self._state)
                raise InputError(f"action {action} is unavailable in state {name!r}; see the mask")
            outcomes = self._outcomes(pairs[int(action)], self._step)
            drawn = self.np_random.choice(len(outcomes), p=[one[0] for one in outcomes])
            _, self._state, reward, is_terminal = outcomes[drawn]
        self._step += 1
        is_cut = self._step == self._horizon and not is_terminal
        self._is_over = is_terminal or is_cut
        return self._state, reward, is_terminal, is_cut, self._info()

    def _pairs(self, state: int, step: int) -> dict[int, int]:
        if self._model.steps and step >= len(self._model.steps):
            return {}
        stage = self._model.stage_at(step)
        return {int(stage.action[k]): k for k in range(*stage.pair_offsets[state : state + 2])}

    def _outcomes(self, pair: int, step: int) -> list[Outcome]:
        stage = self._model.stage_at(step)
        return [
            (
                float(stage.probability[entry]),
                int(stage.next_state[entry]),
                float(
                    stage.outcome_reward[entry] if len(stage.outcome_reward) else stage.reward[pair]
                ),
                not self._pairs(stage.next_state[entry], step + 1),
            )
            for entry in range(*stage.entry_offsets[pair : pair + 2])
        ]

    def _info(self) -> dict[str, Any]:
        mask = np.zeros(len(self._model.actions), dtype=np.int8)
        mask[list(self._pairs(self._state, self._step))] = 1
        return {"action_mask": mask}
