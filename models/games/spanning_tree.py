"""Minimum spanning tree games: a coalition pays to connect its members to the root.

Bird, *On cost allocation for a spanning tree: a game theoretic approach*. A coalition may use only
its own members' nodes.
"""

import functools
from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse

from multiagentic.models.games.characteristic import rests_on_engine, top_indices
from multiagentic.models.games.coalitions import from_bitmasks, subset_minima, subset_sums
from multiagentic.models.games.program import ProgramGame
from multiagentic.models.games.searched import Query, SearchedGame
from multiagentic.models.games.span import Span
from multiagentic.solvers import InputError, LinearProgram
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.indicators import IndicatorProgram

_LISTED_UP_TO = 20  # players; the integer program has a weak relaxation, and is slower than a list


class SpanningTreeGame(ProgramGame):
    """``links`` costs a link between two players, and ``to_root`` one to the root; inf if none."""

    form = "spanning tree"
    max_players_solved = 200

    def __init__(self, links: Floats, to_root: Floats, players: Sequence[Hashable]) -> None:
        self._links = links
        self._to_root = to_root
        n = len(players)
        if np.isinf(charges := self.bird_charges()).any():
            raise InputError(f"no path joins {players[int(charges.argmax())]} to the root")
        super().__init__(IndicatorProgram(self._rooted_tree(), np.arange(n), None), players)
        self.max_players_listed = 18
        if n <= _LISTED_UP_TO:
            self._most_attempts = 1
        self.rests_on = rests_on_engine("highs") if n > _LISTED_UP_TO else ""

    def bird_charges(self) -> Floats:
        """Each player pays for its own link toward the root, in a tree of least cost."""
        return np.asarray(self._prim(np.ones((1, len(self._to_root)), dtype=bool))[0])

    def initial_payoffs(self) -> Floats:
        return -self.bird_charges()

    def known_bound(self, x: Floats, span: Span) -> float:
        """No coalition objects to Bird's rule, so none gains more than its members lose to it."""
        by_bird = np.maximum(self.initial_payoffs() - x, 0.0).sum()
        return min(float(by_bird), SearchedGame.known_bound(self, x, span))

    def _evaluate(self, coalitions: Bools) -> Floats:
        return np.asarray(-self._prim(coalitions).sum(axis=1))

    def _search_cheaply(self, x: Floats, threshold: float, span: Span) -> None:
        SearchedGame._search_cheaply(self, x, threshold, span)  # values are cheaper than planes

    def _search(self, query: Query) -> float:
        if self.n > _LISTED_UP_TO:
            return super()._search(query)
        probed = np.column_stack([subset_sums(probe) for probe in query.span.probes])
        excesses = self._all_values - subset_sums(query.x)
        excesses[~query.span.is_outside(probed)] = -np.inf
        excesses[query.excluded @ (1 << np.arange(self.n))] = -np.inf
        self._remember(from_bitmasks(top_indices(excesses, 2 * self.n, query.cutoff), self.n))
        return float(excesses.max())

    @functools.cached_property
    def _all_values(self) -> Floats:
        """By size: a best tree is one of a smaller coalition, with a leaf added."""
        values = np.zeros(1 << self.n)
        sizes = np.bitwise_count(np.arange(1 << self.n))
        half = self.n // 2
        nearest = [
            (subset_minima(row[:half], root), subset_minima(row[half:], root))
            for row, root in zip(self._links, self._to_root, strict=True)
        ]
        for size in range(1, self.n + 1):
            bitmasks = np.flatnonzero(sizes == size)
            values[bitmasks] = -np.inf
            for leaf, (low, high) in enumerate(nearest):
                trees = bitmasks[bitmasks >> leaf & 1 == 1]
                rest = trees ^ 1 << leaf
                link = np.minimum(low[rest % len(low)], high[rest >> half])
                values[trees] = np.maximum(values[trees], values[rest] - link)
        return values

    def _prim(self, coalitions: Bools) -> Floats:
        """The cost at which each member joins its coalition's tree, for all coalitions at once."""
        waiting = coalitions.copy()
        distances = np.where(waiting, self._to_root, np.inf)
        charges = np.where(waiting, np.inf, 0.0)
        rows = np.arange(len(coalitions))
        for _ in range(coalitions.sum(axis=1).max()):
            nearest = distances.argmin(axis=1)
            reached = distances[rows, nearest] < np.inf
            joined = rows[reached], nearest[reached]
            charges[joined] = distances[joined]
            waiting[joined] = False
            offers = np.minimum(distances, self._links[nearest])
            distances = np.where(waiting & reached[:, None], offers, np.inf)
        return charges

    def _rooted_tree(self) -> LinearProgram:
        """Each member has one arc into it, and draws a unit of flow from the root along arcs.

        The variables are the members, the arcs and their flows. An arc that costs more than its
        head's link to the root is in no best tree.
        """
        n = len(self._to_root)
        is_useful = (self._links < self._to_root) & ~np.eye(n, dtype=bool)
        tails, heads = np.nonzero(np.vstack([is_useful, self._to_root < np.inf]))
        costs = np.vstack([self._links, self._to_root])[tails, heads]
        node = sparse.eye_array(n + 1, n, format="csr")
        member, arc = sparse.eye_array(n), sparse.eye_array(len(costs))
        into, out_of = node[heads].T, node[tails].T
        inner = np.flatnonzero(tails < n)
        opposite = sparse.csr_array((into.T @ out_of).multiply(out_of.T @ into))
        rows = sparse.block_array(
            [
                [-node[tails[inner]], sparse.csr_array(arc + opposite)[inner], None],
                [None, -n * arc, arc],
                [-member, into, None],
                [-member, None, into - out_of],
            ],
            format="csr",
        )
        inequalities = rows.shape[0] - 2 * n
        return LinearProgram(
            np.r_[np.zeros(n), costs, np.zeros(len(costs))],
            A_ub=rows[:inequalities],
            b_ub=np.zeros(inequalities),
            A_eq=rows[inequalities:],
            b_eq=np.zeros(2 * n),
            integer=np.arange(rows.shape[1]) < n + len(costs),
        )
