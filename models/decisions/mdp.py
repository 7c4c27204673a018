"""The one Markov decision process that every job plans and learns on."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multiagentic.models.decisions import building, toy_text
from multiagentic.models.decisions.columns import require_columns, require_filled
from multiagentic.models.decisions.names import name_index
from multiagentic.models.decisions.policies import PolicyLike, read_policy
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.models.decisions.tabular import StartLike, TabularModel, TransitionsLike
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Seed
from multiagentic.solvers.frames import accepts_polars

if TYPE_CHECKING:
    import gymnasium


class MDP:
    """A finite Markov decision process: states, actions, transition probabilities and rewards.

    Sparse input stays sparse.

    Parameters
    ----------
    transitions : array-like, sparse matrix, or a list of them
        S × A × S, or a sparse (S·A) × S matrix whose row ``s * A + a`` is for action ``a`` in
        state ``s``. A model that changes with time has a list of these, one a step.
    rewards : array-like, sparse matrix, Series or DataFrame
        By state; S × A; or by next state too, shaped as ``transitions`` is, or 1 × 1 × S. All but
        the first may be a list by step if ``transitions`` is one. ``-inf`` makes an action
        unavailable.
    start : name, mapping or array-like, optional
        The initial state, or the states' probabilities. By default the first state.
    states, actions : iterable of names, optional
        By default the labels of a DataFrame of rewards, or else 0, 1, 2, …
    terminal : iterable of names, default ()
        The states that end an episode.
    available : array-like, optional
        S × A, false where an action cannot be taken.
    costs : mapping, optional
        Names, each with a further S × A array whose expected total a plan can limit.

    References
    ----------
    .. [1] Puterman, Markov Decision Processes: Discrete Stochastic Dynamic Programming.

    Examples
    --------
    >>> transitions = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    >>> mdp = MDP(transitions, [[1, 5], [0, 0]], actions=["wait", "sell"])
    >>> mdp
    <MDP: 2 states, 2 actions, 4 transitions>
    """

    @accepts_polars
    def __init__(
        self,
        transitions: TransitionsLike,
        rewards: TransitionsLike,
        *,
        start: StartLike = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        terminal: Iterable[Hashable] = (),
        available: ArrayLike | None = None,
        costs: Mapping[Hashable, ArrayLike] | None = None,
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
    @accepts_polars
    def from_table(
        cls, table: pd.DataFrame, *, start: StartLike = None, costs: Iterable[Hashable] = ()
    ) -> Self:
        """Build a model from a table with a row for each outcome.

        Parameters
        ----------
        table : DataFrame
            The columns ``state``, ``action``, ``next_state`` and ``reward``; ``probability`` and
            ``step`` are optional. An empty next state, or one with no rows, ends the episode.
        start : name, mapping or array-like, optional
            The first state, or the states' probabilities. By default the first row's state.
        costs : iterable of names, default ()
            Further columns, whose expected totals a plan can limit.

        Returns
        -------
        MDP
            It changes with time if the table has steps.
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
    @accepts_polars
    def from_gymnasium(
        cls, env: "gymnasium.Env[int, int]", *, start: StartLike = None, check: bool = True
    ) -> Self:
        """Build a model from a Gymnasium environment that lists its outcomes.

        Parameters
        ----------
        env : gymnasium.Env
            It has the table ``P``, as the toy-text environments do. A time limit is not included.
        start : name, mapping or array-like, optional
            By default the environment's ``initial_state_distrib``.
        check : bool, default True
            Whether to try a copy of the environment, and refuse it if it does what ``P`` rules out.

        Returns
        -------
        MDP
            It has the environment's states, of which those like FrozenLake's holes and goal are
            terminal. Any other outcome that terminates leads to one added state.
        """
        mdp = cls.__new__(cls)
        mdp._model = toy_text.from_environment(env, start, check)
        return mdp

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
        """List every outcome.

        Returns
        -------
        DataFrame
            As ``from_table`` takes it. A cost is its mean over the action's outcomes.
        """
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

    def to_gymnasium(self, *, horizon: int | None = None) -> "gymnasium.Env[int, int]":
        """Make a Gymnasium environment of this model.

        Parameters
        ----------
        horizon : int, optional
            The steps after which an episode is truncated.

        Returns
        -------
        gymnasium.Env
            Its observations and actions are positions in ``states`` and ``actions``, and its
            ``info`` has an ``action_mask``.
        """
        try:
            from multiagentic.models.decisions.environment import Environment
        except ImportError:
            raise InputError(
                "this needs Gymnasium: pip install 'multiagentic[gymnasium]'"
            ) from None
        return Environment(self._model, resolve_horizon(self._model, horizon))

    @accepts_polars
    def simulate(
        self, policy: PolicyLike, *, episodes: int = 1, horizon: int | None = None, rng: Seed = None
    ) -> pd.DataFrame:
        """Draw episodes under a policy.

        Parameters
        ----------
        policy : Plan, mapping, list or table
            In any form that ``evaluate_policy`` takes.
        episodes : int, default 1
            How many to draw.
        horizon : int, optional
            The most steps in an episode. By default that of the plan, or of the model.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        DataFrame
            A row a step: ``episode``, ``step``, ``state``, ``action``, ``reward``, ``next_state``.
        """
        from multiagentic.models.decisions.simulation import simulate

        horizon = getattr(policy, "horizon", None) if horizon is None else horizon
        horizon = resolve_horizon(self._model, horizon)
        if horizon is None:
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
