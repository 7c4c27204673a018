"""A game over several steps, in which a leader commits to a policy and a follower responds."""

import dataclasses
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from multiagentic.models.decisions import building
from multiagentic.models.decisions.columns import require_columns, require_filled
from multiagentic.models.decisions.game_graph import GameGraph
from multiagentic.models.decisions.mdp import resolve_horizon
from multiagentic.models.decisions.names import name_at, name_index
from multiagentic.models.decisions.ragged import offsets
from multiagentic.models.decisions.stage import END, normalize_rows
from multiagentic.models.decisions.tabular import StartLike, TabularModel, TransitionsLike
from multiagentic.models.decisions.unrolling import unroll
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.aliases import ByName
from multiagentic.solvers.frames import accepts_polars

NO_MOVE = "(none)"
_MOST_JOINT_ACTIONS = 10**7
Names = Iterable[Hashable] | None
PayoffsLike: TypeAlias = "ArrayLike | Mapping[Hashable, ArrayLike] | Mapping[str, ArrayLike]"


class MarkovGame:
    """A two-player Markov (stochastic) game, in which a leader commits and a follower responds.

    Both see the state, and act at once. Pass the game to ``lead`` or ``learn_to_lead``.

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

    @accepts_polars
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
    @accepts_polars
    def one_step(
        cls, leader: PayoffsLike, follower: PayoffsLike, *, prior: "ByName | None" = None
    ) -> Self:
        """Build a game in normal form (a bimatrix game), or a Bayesian one.

        Parameters
        ----------
        leader, follower : array-like, DataFrame or mapping
            Each player's rewards, with a row for each of the leader's actions. A DataFrame for the
            leader names the actions. With a prior any DataFrame does, and either player may have a
            list or a mapping with a matrix for each type.
        prior : mapping or array-like, optional
            The probability of each type of follower. The follower knows its type, and the leader
            does not see it.

        Returns
        -------
        MarkovGame
            With the one state "start" before its end, or a state for each type.

        Examples
        --------
        >>> followers = {"meek": [[1, 0], [0, 1]], "bold": [[0, 1], [2, 0]]}
        >>> MarkovGame.one_step([[2, 4], [1, 3]], followers, prior={"meek": 0.7, "bold": 0.3})
        <MarkovGame: a game of one step, with 2 hidden types of follower>
        """
        types: list[Hashable] = ["start"] if prior is None else _type_names(prior, follower, leader)
        by_type = [
            _matrices_by_type(given, title, None if prior is None else types)
            for given, title in ((leader, "leader"), (follower, "follower"))
        ]
        names = _action_names([*by_type[0], *by_type[1]])
        first, second = (
            arrays.floats([*matrices, matrices[0]], title)  # the last is for the end
            for matrices, title in zip(by_type, ("leader", "follower"), strict=True)
        )
        n_pairs, n_states = first.size, len(first)
        to_the_end = sparse.csr_array(
            (np.ones(n_pairs), np.full(n_pairs, n_states - 1), np.arange(n_pairs + 1))
        )
        game = cls(
            to_the_end,
            first,
            second,
            horizon=1,
            start=None if prior is None else _read_prior(prior, types),
            states=[*types, END],
            terminal=[END],
            **names,
        )
        game._graph = _with_hidden_types(game._graph)
        return game

    @classmethod
    @accepts_polars
    def from_table(
        cls,
        table: pd.DataFrame,
        *,
        horizon: int | None = None,
        start: StartLike = None,
        prior: "ByName | None" = None,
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
            The leader sees which it is.
        prior : mapping or array-like, optional
            In place of ``start``, in a game of one step: each state is a type of follower, which
            the leader does not see, and these are their probabilities.

        Returns
        -------
        MarkovGame
            The game.
        """
        moves, rewards = ("leader_action", "follower_action"), ("leader_reward", "follower_reward")
        table = require_columns(
            table, "state", "next_state", *moves, *rewards, optional=building.OPTIONAL
        )
        if prior is not None:
            if start is not None:
                raise InputError("give a start, which the leader sees, or a prior, but not both")
            types = require_filled(table, "state").unique().tolist()
            if horizon != 1 and table["next_state"].isin(types).any():
                raise InputError("types can be hidden only in a game of one step")
            start = _read_prior(prior, types)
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
        graph = _build_graph(model, horizon, leading, following)
        game._graph = graph if prior is None else _with_hidden_types(graph)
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
        if graph.has_hidden_types:
            types = f"{graph.n_types:,} hidden types of follower"
            return f"<MarkovGame: a game of one step, with {types}>"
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


def _type_names(prior: Any, *payoffs: Any) -> list[Hashable]:
    for given in (*payoffs, prior):
        if isinstance(given, Mapping | pd.Series):
            return list(given.keys())
    return list(range(len(arrays.vector(prior, "the prior"))))


def _read_prior(prior: Any, types: list[Hashable]) -> dict[Hashable, float]:
    in_order = arrays.by_label(prior, types, "the prior")
    probabilities = arrays.vector(in_order, "the prior", size=len(types))
    normalize_rows(offsets([len(types)]), probabilities.copy(), lambda _: "the prior")
    return dict(zip(types, probabilities.tolist(), strict=True))


def _matrices_by_type(given: Any, title: str, types: list[Hashable] | None) -> list[Any]:
    """A player's matrix for each type, as it was given. Without a prior there is one."""
    if types is None and isinstance(given, Mapping):
        raise InputError(f"{title} has a matrix for each of several types, which needs a prior")
    if types is not None:
        given = arrays.by_label(given, types, title)
    shape = arrays.floats(given, title).shape
    if len(shape) == 2 and 0 not in shape:
        return [given] * (1 if types is None else len(types))
    if types is None or len(shape) != 3 or 0 in shape:
        advice = "; a matrix for each type needs a prior" if len(shape) == 3 and not types else ""
        raise InputError(f"the rewards must be matrices, not of the shape {shape}{advice}")
    if shape[0] != len(types):
        raise InputError(f"{title} has {shape[0]} matrices for {len(types)} types")
    return list(given)


def _action_names(matrices: list[Any]) -> dict[str, pd.Index]:
    """The labels of the first DataFrame, which no other may have in another order."""
    frames = [one for one in matrices if isinstance(one, pd.DataFrame)]
    for other in frames[1:]:
        arrays.require_same_order(frames[0], follower=other)
        arrays.require_same_order(frames[0].T, follower=other.T)
    if not frames or (len(matrices) == 2 and frames[0] is not matrices[0]):
        return {}  # in a bimatrix game only the leader's table names the actions
    return {"leader_actions": frames[0].index, "follower_actions": frames[0].columns}


def _with_hidden_types(graph: GameGraph) -> GameGraph:
    """The same game of one step, in which the leader does not see the start state."""
    n_types = int(np.count_nonzero(graph.unrolled.start))
    for player in (graph.leader, graph.follower):
        if not player.has_same_actions(n_types):
            raise InputError(f"the {player.title} must have the same actions for every hidden type")
    return dataclasses.replace(graph, n_types=n_types)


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
