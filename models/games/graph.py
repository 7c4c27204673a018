"""Induced subgraph games: a coalition is worth its members' own values plus the edges inside it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from multiagentic.models.games.characteristic import CharacteristicFunction, best_of
from multiagentic.models.games.coalitions import (
    subset_sums,
)
from multiagentic.models.games.span import Span
from multiagentic.solvers import InputError, LinearProgram, rational, solve
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.rational import Exact

_TABLE_UP_TO = 22
_MOST_EDGES = 2000


class InducedSubgraphGame(CharacteristicFunction):
    """Edge ``k`` joins the two players ``ends[k]``; a loop is a player's own value.

    ``weights`` may hold fractions, which are kept for exact arithmetic.
    """

    form = "graph"

    def __init__(self, n: int, ends: Ints, weights: NDArray[Any]) -> None:
        self.n, self._ends, self._weights = n, np.sort(ends, axis=1), weights
        upper = np.zeros((n, n))
        np.add.at(upper, tuple(self._ends.T), weights.astype(np.float64))
        self.own = np.diag(upper).copy()
        self.links = np.triu(upper, 1) + np.triu(upper, 1).T

    def among(self, kept: Ints) -> "InducedSubgraphGame":
        place = np.full(self.n, -1)
        place[kept] = np.arange(len(kept))
        inside = (place[self._ends] >= 0).all(axis=1)
        return InducedSubgraphGame(len(kept), place[self._ends[inside]], self._weights[inside])

    def values(self, coalitions: Bools) -> Floats:
        return np.asarray(((coalitions @ self.links / 2 + self.own) * coalitions).sum(axis=1))

    def exact_table(self) -> tuple[Exact, int]:
        whole, denominator = rational.integers(self._weights.tolist())
        lower = np.zeros((self.n, self.n), dtype=object)
        for (i, j), weight in zip(self._ends, whole, strict=True):
            lower[j, i] += weight
        table = np.zeros(1, dtype=object)
        for i, row in enumerate(lower):
            table = np.concatenate([table, table + subset_sums(row[:i]) + row[i]])
        return table, denominator

    @property
    def sees_spans(self) -> bool:
        return self.n <= _TABLE_UP_TO

    def guess(self) -> Floats:
        return self.semivalue("shapley")

    def semivalue(self, method: str) -> Floats:
        return np.asarray(self.own + self.links.sum(axis=1) / 2)

    def closed_nucleolus(self, individually_rational: bool) -> Exact | None:
        """Halving every edge gives each coalition and its complement the same deficit.

        So it is the prenucleolus, and the nucleolus too if nobody gets less than alone.
        """
        own, shared = rational.fractions([0] * self.n), rational.fractions([0] * self.n)
        for (i, j), weight in zip(self._ends.tolist(), self._weights.tolist(), strict=True):
            for end in (i, j):
                (own if i == j else shared)[end] += rational.fraction(weight) / 2
        return None if individually_rational and (shared < 0).any() else own + shared

    def worst(self, x: Floats, count: int, floor: float, span: Span) -> tuple[Bools, Floats]:
        if self.sees_spans:
            return self.table.worst(x, count, floor, span)
        self._require_searchable()
        best = self._best_by_program(x)
        candidates = np.concatenate([[best, ~best], self._climbed(x)])
        return best_of(self, candidates, x, count, floor, span)

    def promising(self, x: Floats, count: int, floor: float, span: Span) -> tuple[Bools, Floats]:
        if not self.sees_spans:
            self._require_searchable()
            found = best_of(self, self._climbed(x), x, count, floor, span)
            if len(found[1]):
                return found
        return self.worst(x, count, floor, span)

    def _require_searchable(self) -> None:
        if (edges := np.count_nonzero(self.links) // 2) > _MOST_EDGES:
            raise InputError(
                f"finding the largest deficit is NP-hard, and {edges:,} edges are past the limit "
                f"of {_MOST_EDGES:,}. The prenucleolus is a point of the least core, and "
                "sampled_least_core works at any size"
            )

    def _climbed(self, x: Floats) -> Bools:
        """Local maxima of the deficit among proper coalitions, and their complements."""
        rng = np.random.default_rng(0)
        inside = np.concatenate([self.anchors()[0], rng.random((200, self.n)) < 0.5])
        climbers = np.arange(len(inside))
        while len(climbers):
            rows = inside[climbers]
            gains = np.where(rows, -1, 1) * (rows @ self.links + self.own - x)
            sizes = rows.sum(axis=1, keepdims=True)
            gains[np.where(rows, sizes == 1, sizes == self.n - 1)] = -np.inf
            moving = gains.max(axis=1) > 1e-12 * np.abs(x).max(initial=np.abs(self.links).max())
            climbers = climbers[moving]
            inside[climbers, gains.argmax(axis=1)[moving]] ^= True
        return np.concatenate([inside, ~inside])

    def _best_by_program(self, x: Floats) -> Bools:
        """One binary variable a player, and one an edge for the product of its ends."""
        first, second = np.nonzero(np.triu(self.links))
        weights = self.links[first, second]
        unit = sparse.eye_array(self.n + len(weights), format="csr")
        one, other, both = unit[first], unit[second], unit[self.n :]
        size = np.r_[np.ones(self.n), np.zeros(len(weights))][None]
        wanted = weights > 0
        rows = [(both - one)[wanted], (both - other)[wanted], (one + other - both)[~wanted]]
        limits = np.r_[np.zeros(2 * wanted.sum()), np.ones((~wanted).sum()), self.n - 1, -1]
        gains = np.r_[self.own - x, weights]
        program = LinearProgram(
            gains * 1e6 / (np.abs(gains).max() or 1.0),  # well above absolute tolerances
            A_ub=sparse.vstack([*rows, size, -size]),
            b_ub=limits,
            bounds=(0, 1),
            integer=True,
            maximize=True,
        )
        return np.asarray(solve(program, solver="ortools:cp-sat").x[: self.n] > 0.5)
