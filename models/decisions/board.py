"""A Markov game laid out by step, with each player's options numbered."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multiagentic.models.decisions.building import Parts
from multiagentic.models.decisions.stage import Places, Stage, label, offsets, owners
from multiagentic.models.decisions.unrolling import Unrolled
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Ints


class Grid(NamedTuple):
    """What kernels read. A node's pairs are its leader's options by its follower's, row by row."""

    stage: Stage
    start: Floats
    rows: Places  # node n has the leader's options rows[n]:rows[n + 1]
    columns: Places


@dataclass(frozen=True, kw_only=True)
class Side:
    """One player's *options*: an option is an action at a node. A policy weights the options."""

    title: str
    names: pd.Index
    first: Places  # by node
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
    parts: Parts
    laid: Unrolled
    node: Ints  # by pair
    leader: Side
    follower: Side

    @classmethod
    def of(cls, parts: Parts, laid: Unrolled, leading: pd.Index, following: pd.Index) -> "Board":
        """A joint action's number is the leader's times ``len(following)``, plus the follower's."""
        stage, sides = laid.stage, []
        node, actions = stage.owners(), np.divmod(stage.action, len(following))
        for title, names, action, reward in (
            ("leader", leading, actions[0], stage.reward),
            ("follower", following, actions[1], stage.costs[0]),
        ):
            keys, of_pair = np.unique(node * len(names) + action, return_inverse=True)
            where, which = np.divmod(keys, len(names))
            first = offsets(np.bincount(where, minlength=stage.size))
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
        board = cls(parts=parts, laid=laid, node=node, leader=sides[0], follower=sides[1])
        wanted = np.diff(sides[0].first).astype(np.int64) * np.diff(sides[1].first)
        if len(odd := np.flatnonzero(wanted != np.diff(stage.first))):
            raise InputError(
                f"{board.name(odd[0])} has {np.diff(stage.first)[odd[0]]} of the {wanted[odd[0]]} "
                "pairs of its players' actions. They move at once, so list every pair; if they "
                "take turns, give each turn a state"
            )
        return board

    @property
    def stage(self) -> Stage:
        return self.laid.stage

    @property
    def grid(self) -> Grid:
        return Grid(self.stage, self.laid.start, self.leader.first, self.follower.first)

    @property
    def is_deterministic(self) -> bool:
        return len(self.stage.target) == len(self.node) and np.count_nonzero(self.laid.start) == 1

    @property
    def is_tree(self) -> bool:
        """Deterministic, with one way to each node where someone acts."""
        ways = np.bincount(self.stage.target, minlength=self.stage.size)
        return self.is_deterministic and bool((ways[self.node] <= 1).all())

    @property
    def is_cooperative(self) -> bool:
        return bool(np.array_equal(self.leader.reward, self.follower.reward))

    def name(self, node: int) -> str:
        state, step = label(self.parts.states, self.laid.state[node]), self.laid.step[node]
        return f"state {state!r} at step {self.parts.numbered(step)}"

    def places(self, nodes: Any) -> dict[str, Any]:
        """The columns that say where and when some nodes are."""
        step, state = self.laid.step[nodes], self.laid.state[nodes]
        return {"step": self.parts.numbered(step), "state": self.parts.states[state]}

    def joint(self, policy: Floats, response: Floats) -> Floats:
        """Each pair's probability at its node."""
        return policy[self.leader.of_pair] * response[self.follower.of_pair]

    def layers(self) -> list[slice]:
        """The pairs of each step."""
        edges = self.stage.first[np.searchsorted(self.laid.step, range(self.laid.horizon + 1))]
        return list(map(slice, edges[:-1], edges[1:]))

    def backward(self, reward: Floats, values: Floats) -> Iterator[tuple[slice, Floats]]:
        """Each step's pairs and their worths, last first. The caller fills in ``values``."""
        stage = self.stage
        for pairs in reversed(self.layers()):
            begin = stage.begin[pairs.start : pairs.stop + 1]
            entries = slice(begin[0], begin[-1])
            later = stage.chance[entries] * values[stage.target[entries]]
            yield pairs, reward[pairs] + np.bincount(owners(begin), later)
