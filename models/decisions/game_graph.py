"""A Markov game unrolled into an acyclic graph, with each player's moves numbered."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multiagentic.models.decisions.names import name_at
from multiagentic.models.decisions.ragged import Indices, offsets, row_indices
from multiagentic.models.decisions.stage import Stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.models.decisions.unrolling import Unrolled
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Ints


def is_repeated(times: int, *vectors: Floats | Ints) -> bool:
    """Whether each vector consists of one part, so many times over."""
    return all(bool((one.reshape(times, -1) == one[: len(one) // times]).all()) for one in vectors)


class GameArrays(NamedTuple):
    """What kernels read. A node's pairs are its leader's moves by its follower's, row by row."""

    stage: Stage
    start: Floats
    leader_offsets: Indices  # node n has the leader's moves from [n] up to [n + 1]
    follower_offsets: Indices


@dataclass(frozen=True, kw_only=True)
class PlayerMoves:
    """A *move* is an action at a node. A policy gives their probabilities."""

    title: str
    names: pd.Index
    offsets: Indices  # by node
    node: Ints  # by move
    action: Ints  # by move
    of_pair: Ints
    reward: Floats  # by pair

    @property
    def has_choice(self) -> Any:
        """By move."""
        return np.diff(self.offsets)[self.node] > 1

    def has_same_actions(self, n_nodes: int) -> bool:
        """Whether the first nodes all offer the same actions, and any at all."""
        counts = np.diff(self.offsets[: n_nodes + 1])
        if not counts[0] or np.ptp(counts):
            return False
        return is_repeated(n_nodes, self.action[: self.offsets[n_nodes]])

    def pure(self, pairs: Any) -> Floats:
        """The policy that takes part in these pairs, and elsewhere takes its first move."""
        picked = self.offsets[:-1].copy()
        moves = self.of_pair[pairs[pairs >= 0]]
        picked[self.node[moves]] = moves
        return np.asarray(np.arange(len(self.node)) == picked[self.node], dtype=np.float64)

    def rounded(self, policy: Floats) -> Floats:
        """The policy that always takes this one's likeliest move."""
        order = np.lexsort((-policy, self.node))
        rounded = np.zeros(len(policy))
        rounded[order[self.offsets[:-1][np.diff(self.offsets) > 0]]] = 1
        return rounded


@dataclass(frozen=True, kw_only=True)
class GameGraph:
    """The nodes are states at steps, and a node's pairs are its joint actions.

    With ``n_types`` above 1 the game has one step, and its first nodes are the follower's hidden
    types. All have the same actions, and the leader must act and pay alike in them.
    """

    model: TabularModel
    unrolled: Unrolled
    node: Ints  # by pair
    leader: PlayerMoves
    follower: PlayerMoves
    n_types: int = 1

    @classmethod
    def of(
        cls, model: TabularModel, unrolled: Unrolled, leading: pd.Index, following: pd.Index
    ) -> "GameGraph":
        """A joint action's number is the leader's times ``len(following)``, plus the follower's."""
        stage, players = unrolled.stage, []
        node = stage.pair_states()
        actions = np.divmod(stage.action, len(following))
        for title, names, action, reward in (
            ("leader", leading, actions[0], stage.reward),
            ("follower", following, actions[1], stage.costs[0]),
        ):
            keys, of_pair = np.unique(node * len(names) + action, return_inverse=True)
            move_node, move_action = np.divmod(keys, len(names))
            move_offsets = offsets(np.bincount(move_node, minlength=stage.n_states))
            players.append(
                PlayerMoves(
                    title=title,
                    names=names,
                    offsets=move_offsets,
                    node=move_node,
                    action=move_action,
                    of_pair=of_pair,
                    reward=reward,
                )
            )
        graph = cls(
            model=model, unrolled=unrolled, node=node, leader=players[0], follower=players[1]
        )
        expected = np.diff(players[0].offsets).astype(np.int64) * np.diff(players[1].offsets)
        incomplete = np.flatnonzero(expected != np.diff(stage.pair_offsets))
        if len(incomplete):
            first = incomplete[0]
            raise InputError(
                f"{graph.describe_node(first)} has {np.diff(stage.pair_offsets)[first]} of the "
                f"{expected[first]} pairs of its players' actions. They move at once, so list "
                "every pair; if they take turns, give each turn a state"
            )
        return graph

    @property
    def stage(self) -> Stage:
        return self.unrolled.stage

    @property
    def arrays(self) -> GameArrays:
        return GameArrays(
            self.stage, self.unrolled.start, self.leader.offsets, self.follower.offsets
        )

    @property
    def is_deterministic(self) -> bool:
        return (
            len(self.stage.next_state) == len(self.node)
            and np.count_nonzero(self.unrolled.start) == 1
        )

    @property
    def is_tree(self) -> bool:
        """Deterministic, with one way to each node where someone acts."""
        ways = np.bincount(self.stage.next_state, minlength=self.stage.n_states)
        return self.is_deterministic and bool((ways[self.node] <= 1).all())

    @property
    def has_hidden_types(self) -> bool:
        return self.n_types > 1

    @property
    def is_cooperative(self) -> bool:
        return bool(np.array_equal(self.leader.reward, self.follower.reward))

    def describe_node(self, node: int) -> str:
        state = name_at(self.model.states, self.unrolled.state[node])
        step = self.unrolled.step[node]
        return f"state {state!r} at step {self.model.step_label(step)}"

    def node_columns(self, nodes: Any) -> dict[str, Any]:
        """The columns that say where and when some nodes are."""
        step, state = self.unrolled.step[nodes], self.unrolled.state[nodes]
        return {"step": self.model.step_label(step), "state": self.model.states[state]}

    def joint(self, policy: Floats, response: Floats) -> Floats:
        """Each pair's probability at its node."""
        return policy[self.leader.of_pair] * response[self.follower.of_pair]

    def layers(self) -> list[slice]:
        """The pairs of each step."""
        edges = self.stage.pair_offsets[
            np.searchsorted(self.unrolled.step, range(self.unrolled.horizon + 1))
        ]
        return list(map(slice, edges[:-1], edges[1:]))

    def backward(self, reward: Floats, values: Floats) -> Iterator[tuple[slice, Floats]]:
        """Each step's pairs and their action values, last first. The caller fills in ``values``."""
        stage = self.stage
        for pairs in reversed(self.layers()):
            entry_offsets = stage.entry_offsets[pairs.start : pairs.stop + 1]
            entries = slice(entry_offsets[0], entry_offsets[-1])
            next_values = stage.probability[entries] * values[stage.next_state[entries]]
            yield pairs, reward[pairs] + np.bincount(row_indices(entry_offsets), next_values)
