"""A Markov game laid out by step, with each player's options numbered."""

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


class Grid(NamedTuple):
    """What kernels read. A node's pairs are its leader's options by its follower's, row by row."""

    stage: Stage
    start: Floats
    rows: Indices  # node n has the leader's options rows[n]:rows[n + 1]
    columns: Indices


@dataclass(frozen=True, kw_only=True)
class Side:
    """One player's *options*: an option is an action at a node. A policy weights the options."""

    title: str
    names: pd.Index
    first: Indices  # by node
    node: Ints  # by option
    action: Ints  # by option
    of_pair: Ints
    reward: Floats  # by pair

    @property
    def has_choice(self) -> Any:
        """By option."""
        return np.diff(self.first)[self.node] > 1

    def pure(self, pairs: Any) -> Floats:
        """The policy that takes part in these pairs, and elsewhere takes its first option."""
        picked = self.first[:-1].copy()
        options = self.of_pair[pairs[pairs >= 0]]
        picked[self.node[options]] = options
        return np.asarray(1.0 * (np.arange(len(self.node)) == picked[self.node]))

    def rounded(self, policy: Floats) -> Floats:
        """The policy that always takes this one's likeliest option."""
        order, found = np.lexsort((-policy, self.node)), np.zeros(len(policy))
        found[order[self.first[:-1][np.diff(self.first) > 0]]] = 1
        return found


@dataclass(frozen=True, kw_only=True)
class Board:
    model: TabularModel
    unrolled: Unrolled
    node: Ints  # by pair
    leader: Side
    follower: Side

    @classmethod
    def of(
        cls, model: TabularModel, unrolled: Unrolled, leading: pd.Index, following: pd.Index
    ) -> "Board":
        """A joint action's number is the leader's times ``len(following)``, plus the follower's."""
        stage, sides = unrolled.stage, []
        node, actions = stage.pair_states(), np.divmod(stage.action, len(following))
        for title, names, action, reward in (
            ("leader", leading, actions[0], stage.reward),
            ("follower", following, actions[1], stage.costs[0]),
        ):
            keys, of_pair = np.unique(node * len(names) + action, return_inverse=True)
            where, which = np.divmod(keys, len(names))
            first = offsets(np.bincount(where, minlength=stage.n_states))
            sides.append(
                Side(
                    title=title,
                    names=names,
                    first=first,
                    node=where,
                    action=which,
                    of_pair=of_pair,
                    reward=reward,
                )
            )
        board = cls(model=model, unrolled=unrolled, node=node, leader=sides[0], follower=sides[1])
        wanted = np.diff(sides[0].first).astype(np.int64) * np.diff(sides[1].first)
        if len(odd := np.flatnonzero(wanted != np.diff(stage.pair_offsets))):
            raise InputError(
                f"{board.name(odd[0])} has {np.diff(stage.pair_offsets)[odd[0]]} of the {wanted[odd[0]]} "
                "pairs of its players' actions. They move at once, so list every pair; if they "
                "take turns, give each turn a state"
            )
        return board

    @property
    def stage(self) -> Stage:
        return self.unrolled.stage

    @property
    def grid(self) -> Grid:
        return Grid(self.stage, self.unrolled.start, self.leader.first, self.follower.first)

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
    def is_cooperative(self) -> bool:
        return bool(np.array_equal(self.leader.reward, self.follower.reward))

    def name(self, node: int) -> str:
        state, step = (
            name_at(self.model.states, self.unrolled.state[node]),
            self.unrolled.step[node],
        )
        return f"state {state!r} at step {self.model.step_label(step)}"

    def places(self, nodes: Any) -> dict[str, Any]:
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
        """Each step's pairs and their worths, last first. The caller fills in ``values``."""
        stage = self.stage
        for pairs in reversed(self.layers()):
            begin = stage.entry_offsets[pairs.start : pairs.stop + 1]
            entries = slice(begin[0], begin[-1])
            later = stage.probability[entries] * values[stage.next_state[entries]]
            yield pairs, reward[pairs] + np.bincount(row_indices(begin), later)
