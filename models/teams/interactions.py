"""A team is worth the weights of its subsets of up to ``order`` players.

Yan, *Machine Learning for Our Multi-agentic World*, chapter 7, calls this a cooperative game
abstraction, and game theory a k-additive game. The weights are its Harsanyi dividends, which the
Shapley value splits equally among each subset's members.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from multiagentic.models.games.game import Game
from multiagentic.models.games.graph import InducedSubgraphGame
from multiagentic.models.games.validation import MAX_STRUCTURED
from multiagentic.models.teams.lineups import decode_subsets
from multiagentic.solvers.arrays import Bools, Floats, Ints

_MAX_CELLS = 2 * 10**7


@dataclass(frozen=True, eq=False)
class Interactions:
    """The weight of each player (``main_effects``), each pair and each larger subset.

    ``pairs`` is symmetric with a zero diagonal, or ``None`` at first order. ``higher`` has, for
    each order from 3, a matrix with a subset a row, and their weights.
    """

    main_effects: Floats
    pairs: Floats | None = None
    higher: tuple[tuple[Ints, Floats], ...] = ()

    @staticmethod
    def from_blocks(n: int, codes: Sequence[Ints], weights: Sequence[Floats]) -> "Interactions":
        """From the coded subsets of each order, and their weights."""
        blocks = [(decode_subsets(codes[k], n, k + 1), weights[k]) for k in range(1, len(codes))]
        pairs = None
        if blocks:
            pairs = np.zeros((n, n))
            pairs[tuple(blocks[0][0].T)] = blocks[0][1]
            pairs += pairs.T
        return Interactions(weights[0], pairs, tuple(blocks[1:]))

    @property
    def n(self) -> int:
        return len(self.main_effects)

    def values(self, members: Any) -> Floats:
        """The value of each row of a sparse matrix of members."""
        total = np.asarray(members @ self.main_effects)
        if self.pairs is not None:
            for batch in self._row_batches(members, self.n):
                total[batch] += (members[batch] * (members[batch] @ self.pairs)).sum(axis=1) / 2
        for subsets, weights in self.higher:
            total += self._contains(members, subsets) @ weights
        return total

    def shapley(self) -> Floats:
        total = self.main_effects + (0 if self.pairs is None else self.pairs.sum(axis=1) / 2)
        return np.asarray(sum((self._split_dividends(*block) for block in self.higher), total))

    def within_teams(self, members: Any, lineup_weights: Floats) -> Floats:
        """Each player's Shapley value within its lineups, averaged with ``lineup_weights``."""
        total = np.zeros(self.n)
        played = members.T @ lineup_weights
        if self.pairs is not None:
            total += ((members.T @ (members * lineup_weights[:, None])) * self.pairs).sum(
                axis=1
            ) / 2
        for subsets, weights in self.higher:
            total += self._split_dividends(
                subsets, weights * (lineup_weights @ self._contains(members, subsets))
            )
        return np.asarray(self.main_effects + total / np.where(played > 0, played, 1))

    def restricted_to(self, kept: Ints) -> "Interactions":
        """The model of these players alone, in this order."""
        new_index = np.full(self.n, -1)
        new_index[kept] = np.arange(len(kept))
        inside = [(new_index[subsets] >= 0).all(axis=1) for subsets, _ in self.higher]
        higher = [(new_index[s[i]], w[i]) for (s, w), i in zip(self.higher, inside, strict=True)]
        pairs = None if self.pairs is None else self.pairs[np.ix_(kept, kept)]
        return Interactions(self.main_effects[kept], pairs, tuple(higher))

    def game(self, players: Sequence[Hashable]) -> Game:
        """Up to the second order this is an induced subgraph game, with its closed forms."""
        if self.n > MAX_STRUCTURED or any(len(subsets) for subsets, _ in self.higher):
            return Game.from_function(self.coalition_values, players, vectorized=True)
        upper = np.diag(self.main_effects) + (0 if self.pairs is None else np.triu(self.pairs))
        return Game(
            tuple(players),
            "profit",
            InducedSubgraphGame(self.n, np.argwhere(upper), upper[upper != 0]),
        )

    def coalition_values(self, coalitions: Bools) -> Floats:
        return self.values(sparse.csr_array(coalitions, dtype=np.float64))

    def _split_dividends(self, subsets: Ints, weights: Floats) -> Floats:
        k = subsets.shape[1]
        return np.asarray(np.bincount(subsets.ravel(), np.repeat(weights / k, k), self.n))

    def _contains(self, members: Any, subsets: Ints) -> Any:
        """Lineups by subsets: whether the lineup has all of the subset."""
        k = subsets.shape[1]
        cells = np.ones(subsets.size), subsets.ravel(), k * np.arange(len(subsets) + 1)
        table = sparse.csr_array(cells, (len(subsets), self.n)).T
        return sparse.vstack(
            [members[p] @ table >= k for p in self._row_batches(members, len(subsets))]
        )

    @staticmethod
    def _row_batches(members: Any, width: int) -> list[slice]:
        step = 1 + _MAX_CELLS // max(width, 1) // 4
        return [slice(start, start + step) for start in range(0, members.shape[0] or 1, step)]
