"""A team is worth the weights of its subsets of up to ``order`` players.

Yan, *Machine Learning for Our Multi-agentic World*, chapter 7, calls this a cooperative game
abstraction. The Shapley value splits each subset's weight equally among its members.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from multiagentic.models.games.game import Game
from multiagentic.models.games.graph import InducedSubgraphGame
from multiagentic.models.games.validation import MAX_STRUCTURED
from multiagentic.models.teams.lineups import decode
from multiagentic.solvers.arrays import Bools, Floats, Ints

_MOST_CELLS = 2 * 10**7


@dataclass(frozen=True, eq=False)
class Interactions:
    """``pairs`` is symmetric with a zero diagonal, or ``None`` at first order.

    ``higher`` has, for each order from 3, a matrix with a subset a row, and their weights.
    """

    own: Floats
    pairs: Floats | None = None
    higher: tuple[tuple[Ints, Floats], ...] = ()

    @staticmethod
    def from_blocks(n: int, codes: Sequence[Ints], weights: Sequence[Floats]) -> "Interactions":
        """From the coded subsets of each order, and their weights."""
        blocks = [(decode(codes[k], n, k + 1), weights[k]) for k in range(1, len(codes))]
        pairs = None
        if blocks:
            pairs = np.zeros((n, n))
            pairs[tuple(blocks[0][0].T)] = blocks[0][1]
            pairs += pairs.T
        return Interactions(weights[0], pairs, tuple(blocks[1:]))

    @property
    def n(self) -> int:
        return len(self.own)

    def values(self, members: Any) -> Floats:
        """The worth of each row of a sparse matrix of members."""
        total = np.asarray(members @ self.own)
        if self.pairs is not None:
            for part in self._parts(members, self.n):
                total[part] += (members[part] * (members[part] @ self.pairs)).sum(axis=1) / 2
        for sets, weights in self.higher:
            total += self._holds(members, sets) @ weights
        return total

    def shapley(self) -> Floats:
        total = self.own + (0 if self.pairs is None else self.pairs.sum(axis=1) / 2)
        return np.asarray(sum((self._split(*block) for block in self.higher), total))

    def within_teams(self, members: Any, use: Floats) -> Floats:
        """Each player's Shapley value within its lineups, averaged with the weights ``use``."""
        total, load = np.zeros(self.n), members.T @ use
        if self.pairs is not None:
            total += ((members.T @ (members * use[:, None])) * self.pairs).sum(axis=1) / 2
        for sets, weights in self.higher:
            total += self._split(sets, weights * (use @ self._holds(members, sets)))
        return np.asarray(self.own + total / np.where(load > 0, load, 1))

    def among(self, kept: Ints) -> "Interactions":
        """The model of these players alone, in this order."""
        place = np.full(self.n, -1)
        place[kept] = np.arange(len(kept))
        inside = [(place[sets] >= 0).all(axis=1) for sets, _ in self.higher]
        higher = [(place[s[i]], w[i]) for (s, w), i in zip(self.higher, inside, strict=True)]
        pairs = None if self.pairs is None else self.pairs[np.ix_(kept, kept)]
        return Interactions(self.own[kept], pairs, tuple(higher))

    def game(self, players: Sequence[Hashable]) -> Game:
        """Up to the second order this is a graph game, with its closed forms."""
        if self.n > MAX_STRUCTURED or any(len(sets) for sets, _ in self.higher):
            return Game.from_function(self.of_coalitions, players, vectorized=True)
        upper = np.diag(self.own) + (0 if self.pairs is None else np.triu(self.pairs))
        return Game(
            tuple(players),
            "profit",
            InducedSubgraphGame(self.n, np.argwhere(upper), upper[upper != 0]),
        )

    def of_coalitions(self, coalitions: Bools) -> Floats:
        return self.values(sparse.csr_array(coalitions, dtype=np.float64))

    def _split(self, sets: Ints, weights: Floats) -> Floats:
        k = sets.shape[1]
        return np.asarray(np.bincount(sets.ravel(), np.repeat(weights / k, k), self.n))

    def _holds(self, members: Any, sets: Ints) -> Any:
        """Lineups by subsets: whether the lineup has all of the subset."""
        k = sets.shape[1]
        cells = np.ones(sets.size), sets.ravel(), k * np.arange(len(sets) + 1)
        table = sparse.csr_array(cells, (len(sets), self.n)).T
        return sparse.vstack([members[p] @ table >= k for p in self._parts(members, len(sets))])

    @staticmethod
    def _parts(members: Any, width: int) -> list[slice]:
        step = 1 + _MOST_CELLS // max(width, 1) // 4
        return [slice(start, start + step) for start in range(0, members.shape[0] or 1, step)]
