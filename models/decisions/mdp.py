"""The one Markov decision process that every job plans and learns on."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from multiagentic.models.decisions import building
from multiagentic.models.decisions.columns import require_columns, require_filled
from multiagentic.models.decisions.names import name_index
from multiagentic.models.decisions.policies import read_policy
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.models.decisions.stage import END
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Seed


class MDP:
    """A Markov decision process: states, actions, chances and rewards. Sparse input stays sparse.

    ``transitions`` is S × A × S, or a sparse (S·A) × S matrix whose row ``s * A + a`` is for action
    ``a`` in state ``s``; ``rewards`` is S × A. A model that changes with time has a list of
    transitions, one a step, and its rewards may be such a list too.

    ``start`` is a state (the first by default) or the states' probabilities. An action is
    unavailable where its reward is ``-inf`` or ``available`` is false. An episode ends on reaching
    a state in ``terminal``. ``costs`` maps names to further S × A arrays, which a plan can limit.

    Examples
    --------
    >>> MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, 5], [0, 0]], actions=["wait", "sell"])
    <MDP: 2 states, 2 actions, 4 transitions>
    """

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        *,
        start: Any = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        terminal: Iterable[Hashable] = (),
        available: Any = None,
        costs: Mapping[Hashable, Any] | None = None,
    ) -> None:
        self._model = building.from_arrays(
            transitions,
            rewards,
            start=start,
            states=states,
            actions=actions,
            terminal=terminal,
            available=available,
            costs=costs or {},
        )

    @classmethod
    def from_table(
        cls, table: pd.DataFrame, *, start: Any = None, costs: Iterable[Hashable] = ()
    ) -> Self:
        """From the columns ``state``, ``action``, ``next_state`` and ``reward``, a row an outcome.

        ``probability`` and ``step`` are optional, and ``costs`` names further columns. An empty
        next state, or one with no rows of its own, ends the episode.
        """
        costs = arrays.names(costs, "costs")
        table = require_columns(
            table, "state", "action", "next_state", "reward", *costs, optional=building.OPTIONAL
        )
        action, names = require_filled(table, "action").factorize()
        actions = name_index(names, "action")
        mdp = cls.__new__(cls)
        mdp._model = building.from_table(table, action, actions, "reward", costs, start)
        return mdp

    @classmethod
    def from_gymnasium(cls, env: Any, *, start: Any = None) -> Self:
        """From an environment that lists its outcomes in ``P``, as the toy-text ones do.

        An outcome that terminates leads to one added state. Wrappers are ignored, time limits too.
        """
        inner = getattr(env, "unwrapped", env)
        if not isinstance(getattr(inner, "P", None), Mapping):
            raise InputError(
                f"{type(inner).__name__} does not list its outcomes in an attribute P, as "
                "FrozenLake does; describe it to MDP.from_table"
            )
        if start is None:
            if not hasattr(inner, "initial_state_distrib"):
                raise InputError(f"{type(inner).__name__} has no initial_state_distrib; give start")
            start = defaultdict(float)
            for state in np.flatnonzero(chances := inner.initial_state_distrib).tolist():
                start[state if inner.P.get(state) else END] += chances[state]
        rows = [
            (int(state), int(action), END if is_over else int(following), chance, reward)
            for state, choices in inner.P.items()
            for action, outcomes in choices.items()
            for chance, following, reward, is_over in outcomes
        ]
        columns = ["state", "action", "next_state", "probability", "reward"]
        return cls.from_table(pd.DataFrame(rows, columns=columns), start=start)

    @property
    def states(self) -> pd.Index:
        """The states' names, in the order of every array by state."""
        return self._model.states

    @property
    def actions(self) -> pd.Index:
        """The actions' names."""
        return self._model.actions

    @property
    def start(self) -> pd.Series:
        """The probability of each state in which an episode can begin."""
        used = np.flatnonzero(self._model.start)
        return pd.Series(self._model.start[used], self.states[used], name="probability")

    @property
    def horizon(self) -> int | None:
        """The number of steps of a model that changes with time."""
        return len(self._model.steps) if self._model.steps else None

    def to_table(self) -> pd.DataFrame:
        """As for ``from_table``. A cost is its mean over the action's outcomes."""
        model, tables = self._model, []
        for step, stage in enumerate(model.stages):
            pair = row_indices(stage.entry_offsets)
            columns = {"step": model.step_label(step)} if model.steps else {}
            columns |= {
                "state": model.states[stage.pair_states()[pair]],
                "action": model.actions[stage.action[pair]],
                "next_state": model.states[stage.next_state],
                "probability": stage.probability,
                "reward": stage.rewards_by_entry(),
            }
            tables.append(
                pd.DataFrame(columns | dict(zip(model.costs, stage.costs[:, pair], strict=True)))
            )
        return pd.concat(tables, ignore_index=True)

    def to_gymnasium(self, *, horizon: int | None = None) -> Any:
        """An environment whose observations and actions are places in ``states`` and ``actions``.

        Its ``info`` has an ``action_mask``. An episode is truncated after ``horizon`` steps.
        """
        try:
            from multiagentic.models.decisions.environment import Environment
        except ImportError:
            raise InputError(
                "this needs Gymnasium: pip install 'multiagentic[gymnasium]'"
            ) from None
        return Environment(self._model, resolve_horizon(self._model, horizon))

    def simulate(
        self, policy: Any, *, episodes: int = 1, horizon: int | None = None, rng: Seed = None
    ) -> pd.DataFrame:
        """A row for each step of so many ``episodes``, each of up to ``horizon`` steps.

        ``policy`` is a plan, or any form that ``evaluate_policy`` takes.
        """
        from multiagentic.models.decisions.simulation import simulate

        horizon = getattr(policy, "horizon", None) if horizon is None else horizon
        if (horizon := resolve_horizon(self._model, horizon)) is None:
            raise InputError("give a horizon: the most steps to simulate in an episode")
        return simulate(
            self._model,
            read_policy(policy, self._model, horizon),
            arrays.whole(episodes, "episodes"),
            horizon,
            arrays.generator(rng),
        )

    def __repr__(self) -> str:
        count = sum(len(stage.probability) for stage in self._model.stages)
        steps = f", {self.horizon} steps" if self.horizon else ""
        return (
            f"<MDP: {len(self.states):,} states, {len(self.actions):,} actions, {count:,} "
            f"transitions{steps}>"
        )


def resolve_horizon(model: TabularModel, horizon: int | None) -> int | None:
    if horizon is None:
        return len(model.steps) if model.steps else None
    horizon = arrays.whole(horizon, "the horizon")
    if model.steps and horizon > len(model.steps):
        raise InputError(f"the model has {len(model.steps)} steps, fewer than the horizon")
    return horizon


def model_of(mdp: Any) -> TabularModel:
    if not isinstance(mdp, MDP):
        raise InputError(f"expected an MDP, not a {type(mdp).__name__}; see MDP and read_mdp")
    return mdp._model


def mdp_of(model: TabularModel) -> MDP:
    """The public view of a model that is already checked."""
    mdp = MDP.__new__(MDP)
    mdp._model = model
    return mdp
