"""Induced subgraph games: a coalition is worth its members' loops plus the edges inside it.

Deng and Papadimitriou, *On the complexity of cooperative solution concepts*.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from multiagentic.models.games.characteristic import (
    CharacteristicFunction,
    rests_on_engine,
    select_by_excess,
)
from multiagentic.models.games.coalitions import (
    subset_sums,
)
from multiagentic.models.games.deadline import require_optimal, time_left
from multiagentic.models.games.span import Span
from multiagentic.solvers import InputError, LinearProgram, rational, solve
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.rational import Exact

_TABLE_UP_TO = 22
_MAX_EDGES = 2000


class InducedSubgraphGame(CharacteristicFunction):
    """Edge ``k`` joins the two players ``ends[k]``; a loop is a player's own value.

    ``weights`` may hold fractions, which are kept for exact arithmetic.
    """

    form = "graph"

    def __init__(self, n: int, ends: Ints, weights: NDArray[Any]) -> None:
        self.n = n
        self._ends = np.sort(ends, axis=1)
        self._weights = weights
        upper = np.zeros((n, n))
        np.add.at(upper, tuple(self._ends.T), weights.astype(np.float64))
        self.loops = np.diag(upper).copy()
        self.adjacency = np.triu(upper, 1) + np.triu(upper, 1).T
        if not self.separates_any_span:
            self.rests_on = rests_on_engine("ortools:cp-sat")

    def subgame(self, kept: Ints) -> "InducedSubgraphGame":
        place = np.full(self.n, -1)
        place[kept] = np.arange(len(kept))
        inside = (place[self._ends] >= 0).all(axis=1)
        return InducedSubgraphGame(len(kept), place[self._ends[inside]], self._weights[inside])

    def values(self, coalitions: Bools) -> Floats:
        return np.asarray(((coalitions @ self.adjacency / 2 + self.loops) * coalitions).sum(axis=1))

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
    def separates_any_span(self) -> bool:
        return self.n <= _TABLE_UP_TO

    def initial_payoffs(self) -> Floats:
        return self.semivalue("shapley")

    def semivalue(self, method: str) -> Floats:
        return np.asarray(self.loops + self.adjacency.sum(axis=1) / 2)

    def closed_form_nucleolus(self, individually_rational: bool) -> Exact | None:
        """Halving every edge gives each coalition and its complement the same excess.

        So it is the prenucleolus, and the nucleolus too if nobody gets less than alone.
        """
        loops, shared = rational.fractions([0] * self.n), rational.fractions([0] * self.n)
        for (i, j), weight in zip(self._ends.tolist(), self._weights.tolist(), strict=True):
            for end in (i, j):
                (loops if i == j else shared)[end] += rational.fraction(weight) / 2
        return None if individually_rational and (shared < 0).any() else loops + shared

    def max_excess_coalitions(
        self, x: Floats, count: int, threshold: float, span: Span
    ) -> tuple[Bools, Floats]:
        if self.separates_any_span:
            return self.table.max_excess_coalitions(x, count, threshold, span)
        self._require_searchable()
        best = self._max_excess_by_integer_program(x)
        candidates = np.concatenate([[best, ~best], self._local_search(x)])
        return select_by_excess(self, candidates, x, count, threshold, span)

    def violated_coalitions(
        self, x: Floats, count: int, threshold: float, span: Span
    ) -> tuple[Bools, Floats]:
        if not self.separates_any_span:
            self._require_searchable()
            found = select_by_excess(self, self._local_search(x), x, count, threshold, span)
            if len(found[1]):
                return found
        return self.max_excess_coalitions(x, count, threshold, span)

    def _require_searchable(self) -> None:
        edges = np.count_nonzero(self.adjacency) // 2
        if edges > _MAX_EDGES:
            raise InputError(
                f"finding the largest deficit is NP-hard, and {edges:,} edges are past the limit "
                f"of {_MAX_EDGES:,}. The prenucleolus is a point of the least core, and "
                "sampled_least_core works at any size"
            )

    def _local_search(self, x: Floats) -> Bools:
        """Local maxima of the excess among proper coalitions, and their complements."""
        rng = np.random.default_rng(0)
        inside = np.concatenate([self.bounding_coalitions()[0], rng.random((200, self.n)) < 0.5])
        active = np.arange(len(inside))
        while len(active):
            rows = inside[active]
            gains = np.where(rows, -1, 1) * (rows @ self.adjacency + self.loops - x)
            sizes = rows.sum(axis=1, keepdims=True)
            gains[np.where(rows, sizes == 1, sizes == self.n - 1)] = -np.inf
            moving = gains.max(axis=1) > 1e-12 * np.abs(x).max(initial=np.abs(self.adjacency).max())
            active = active[moving]
            inside[active, gains.argmax(axis=1)[moving]] ^= True
        return np.concatenate([inside, ~inside])

    def _max_excess_by_integer_program(self, x: Floats) -> Bools:
        """One binary variable a player, and one an edge for the product of its ends."""
        first, second = np.nonzero(np.triu(self.adjacency))
        weights = self.adjacency[first, second]
        unit = sparse.eye_array(self.n + len(weights), format="csr")
        one, other, both = unit[first], unit[second], unit[self.n :]
        size = np.r_[np.ones(self.n), np.zeros(len(weights))][None]
        is_positive = weights > 0
        rows = [
            (both - one)[is_positive],
            (both - other)[is_positive],
            (one + other - both)[~is_positive],
        ]
        limits = np.r_[
            np.zeros(2 * is_positive.sum()), np.ones((~is_positive).sum()), self.n - 1, -1
        ]
        gains = np.r_[self.loops - x, weights]
        program = LinearProgram(
            gains * 1e6 / (np.abs(gains).max() or 1.0),  # well above absolute tolerances
            A_ub=sparse.vstack([*rows, size, -size]),
            b_ub=limits,
            bounds=(0, 1),
            integer=True,
            maximize=True,
        )
        solution = solve(program, solver="ortools:cp-sat", time_limit=time_left())
        return np.asarray(require_optimal(solution).x[: self.n] > 0.5)
