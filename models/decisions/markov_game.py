"""A game over several steps, in which a leader commits to a policy and a follower responds."""

from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from multiagentic.models.decisions import building
from multiagentic.models.decisions.columns import require_columns
from multiagentic.models.decisions.game_graph import GameGraph
from multiagentic.models.decisions.mdp import resolve_horizon
from multiagentic.models.decisions.names import name_at, name_index
from multiagentic.models.decisions.stage import END
from multiagentic.models.decisions.tabular import StartLike, TabularModel, TransitionsLike
from multiagentic.models.decisions.unrolling import unroll
from multiagentic.solvers import InputError, arrays, magnitudes

NO_MOVE = "(none)"
_MOST_JOINT_ACTIONS = 10**7
Names = Iterable[Hashable] | None


class MarkovGame:
    """A two-player Markov (stochastic) game, in which a leader commits and a follower responds.

    Both act at once in each state. Pass the game to ``lead`` or ``learn_to_lead``.

    Parameters
    ----------
    transitions : array-like or sparse matrix
        S × A × B × S, or sparse (S·A·B) × S, where the leader has A actions and the follower B.
    leader, follower : array-like
        Each player's rewards, S × A × B. ``-inf`` in either rules a pair of actions out.
    horizon : int, optional
        The most steps in an episode. A game that can return to a state needs one.
    start : name, mapping or array-like, optional
        The initial state, or the states' probabilities. By default the first state.
    states, leader_actions, follower_actions : iterable of names, optional
        By default 0, 1, 2, …
    terminal : iterable of names, default ()
        The states that end an episode.

    References
    ----------
    .. [1] Shapley, Stochastic Games.

    Examples
    --------
    >>> MarkovGame.one_step([[2, 4], [1, 3]], [[1, 0], [0, 1]])
    <MarkovGame: a tree of 2 states and 1 steps>
    """

    def __init__(
        self,
        transitions: TransitionsLike,
        leader: ArrayLike,
        follower: ArrayLike,
        *,
        horizon: int | None = None,
        start: StartLike = None,
        states: Names = None,
        leader_actions: Names = None,
        follower_actions: Names = None,
        terminal: Iterable[Hashable] = (),
    ) -> None:
        leader = arrays.floats(leader, "leader", finite=False)
        follower = arrays.floats(follower, "follower", finite=False)
        if leader.ndim != 3 or leader.shape != follower.shape:
            raise InputError(
                "both rewards must be states × leader's actions × follower's actions, not "
                f"{leader.shape} and {follower.shape}"
            )
        if np.isnan(follower).any() or (follower == np.inf).any():
            raise InputError("a reward of the follower is missing or infinite")
        S, A, B = leader.shape
        if not sparse.issparse(transitions):
            transitions = arrays.floats(transitions, "transitions")
            if transitions.shape != (S, A, B, S):
                raise InputError(f"transitions must be {(S, A, B, S)}, not {transitions.shape}")
            transitions = transitions.reshape(-1, S)
        leading, following = _names(leader_actions, A), _names(follower_actions, B)
        is_available = (leader != -np.inf) & (follower != -np.inf)
        model = building.from_arrays(
            transitions,
            leader.reshape(S, -1),
            start=start,
            states=states,
            actions=_joint(leading, following),
            terminal=terminal,
            available=is_available.reshape(S, -1),
            costs={"follower": np.where(is_available, follower, 0).reshape(S, -1)},
        )
        self._graph = _build_graph(model, horizon, leading, following)

    @classmethod
    def one_step(cls, leader: ArrayLike, follower: ArrayLike) -> Self:
        """Build a game in normal form (a bimatrix game).

        Parameters
        ----------
        leader, follower : array-like or DataFrame
            Each player's rewards, with a row for each of the leader's actions. A DataFrame for the
            leader names the actions.

        Returns
        -------
        MarkovGame
            With the one state "start" before its end.
        """
        arrays.require_same_order(leader, follower=follower)
        names = {}
        if isinstance(leader, pd.DataFrame):
            arrays.require_same_order(leader.T, follower=np.transpose(follower))
            names = {"leader_actions": leader.index, "follower_actions": leader.columns}
        first, second = arrays.floats(leader, "leader"), arrays.floats(follower, "follower")
        if first.ndim != 2 or not first.size:
            raise InputError(f"the rewards must be matrices, not of the shape {first.shape}")
        transitions = np.broadcast_to([0.0, 1.0], (2, *first.shape, 2))
        return cls(
            transitions,
            [first] * 2,
            [second] * 2,
            horizon=1,
            states=["start", END],
            terminal=[END],
            **names,
        )

    @classmethod
    def from_table(
        cls, table: pd.DataFrame, *, horizon: int | None = None, start: StartLike = None
    ) -> Self:
        """Build a game from a table with a row for each outcome.

        Parameters
        ----------
        table : DataFrame
            As for ``MDP.from_table``, with ``leader_action``, ``follower_action``,
            ``leader_reward`` and ``follower_reward``. An action is empty where that player does
            not move.
        horizon : int, optional
            The most steps in an episode. A game that can return to a state needs one.
        start : name, mapping or array-like, optional
            The first state, or the states' probabilities. By default the first row's state.

        Returns
        -------
        MarkovGame
            The game.
        """
        moves, rewards = ("leader_action", "follower_action"), ("leader_reward", "follower_reward")
        table = require_columns(
            table, "state", "next_state", *moves, *rewards, optional=building.OPTIONAL
        )
        (a, leading), (b, following) = (
            cells.where(cells.notna() & (cells != ""), NO_MOVE).factorize()
            for cells in (table[column].astype(object) for column in moves)
        )
        leading, following = name_index(leading, "action"), name_index(following, "action")
        joint = _joint(leading, following)
        model = building.from_table(
            table, a * len(following) + b, joint, rewards[0], rewards[1:], start
        )
        game = cls.__new__(cls)
        game._graph = _build_graph(model, horizon, leading, following)
        return game

    @property
    def states(self) -> pd.Index:
        """The states' names."""
        return self._graph.model.states

    @property
    def horizon(self) -> int:
        """The most steps in an episode."""
        return self._graph.unrolled.horizon

    def __repr__(self) -> str:
        graph = self._graph
        kind = "tree" if graph.is_tree else "game"
        if graph.is_cooperative:
            kind = f"cooperative {kind}"
        return f"<MarkovGame: a {kind} of {len(self.states):,} states and {self.horizon} steps>"


def graph_of(game: Any) -> GameGraph:
    if not isinstance(game, MarkovGame):
        raise InputError(f"expected a MarkovGame, not a {type(game).__name__}")
    return game._graph


def game_of(graph: GameGraph) -> MarkovGame:
    """The public view of a game that is already checked."""
    game = MarkovGame.__new__(MarkovGame)
    game._graph = graph
    return game


def _names(given: Names, size: int) -> pd.Index:
    return name_index(
        range(size) if given is None else arrays.names(given, "actions", size=size), "action"
    )


def _joint(leading: pd.Index, following: pd.Index) -> pd.Index:
    if len(leading) * len(following) > _MOST_JOINT_ACTIONS:
        raise InputError(
            f"the players' action names make over {_MOST_JOINT_ACTIONS:,} pairs; use the same "
            "names in different states"
        )
    return pd.MultiIndex.from_product([leading, following])


def _build_graph(
    model: TabularModel, horizon: int | None, leading: pd.Index, following: pd.Index
) -> GameGraph:
    for stage in model.stages:
        magnitudes.require_scale(np.r_[stage.rewards_by_entry(), stage.costs[0]], "rewards")
    horizon = resolve_horizon(model, horizon)
    if horizon is None:
        stage = model.stage_at(0)
        links = stage.policy_matrix(np.ones(len(stage.reward))) @ stage.transition_matrix()
        group = csgraph.connected_components(links, connection="strong")[1]
        is_on_loop = (np.bincount(group)[group] > 1) | (links.diagonal() > 0)
        if is_on_loop.any():
            state = name_at(model.states, is_on_loop.argmax())
            raise InputError(f"the game can return to state {state!r}, so it needs a horizon")
        horizon = stage.n_states
    return GameGraph.of(model, unroll(model, horizon), leading, following)
