"""Games in which a coalition's value is the optimum of a linear or mixed-integer program.

One integer program over the plan and the members finds the largest excess, as in Göthe-Lundgren,
Jörnsten and Värbrand, *On the nucleolus of the basic vehicle routing game*. Before it runs, local
search climbs a cheap model of the values: the least of the planes that earlier duals have given.
"""

import functools
from collections.abc import Hashable, Sequence

import numpy as np

from multiagentic.models.games.characteristic import rests_on_engine, top_indices
from multiagentic.models.games.coalitions import coalition_label, distinct_rows
from multiagentic.models.games.deadline import deadline, require_optimal, require_time, time_left
from multiagentic.models.games.local_search import climb, climb_by_pairs
from multiagentic.models.games.searched import RESOLUTION, Query, SearchedGame
from multiagentic.models.games.span import Span
from multiagentic.solvers import InputError, SolverError, Status
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.indicators import IndicatorProgram, Relaxation, SideConstraints

_MOST_PLANES = 120
_STARTS = 48
_MOST_SPLIT = 4
_FEW = 8  # promising coalitions, below which the search also changes pairs of players
_PAIRS_UP_TO = 200
_LARGEST_SWITCHED = 1e5  # the range of a row that a 0/1 variable can safely switch off


class ProgramGame(SearchedGame):
    """Indicator ``i`` of the program is 1 if player ``i`` is in the coalition."""

    form = "program"

    def __init__(self, program: IndicatorProgram, players: Sequence[Hashable]) -> None:
        super().__init__(len(players))
        self.program = program
        self.players = players
        self.rests_on = f"{rests_on_engine(program.solver or 'highs')}, as do the values"
        self._planes: dict[bytes, Floats] = {}  # the slopes, then the constant; latest last
        if program.has_integer_plan:
            self.max_players_listed = 14

    def require_game(self, sign: int) -> "ProgramGame":
        """Refuse a program whose optima are no characteristic function."""
        everyone = self.program.solve_fixed(np.ones(self.n, dtype=bool), None)
        label = coalition_label(self.players, np.ones(self.n, dtype=bool))
        name = f"the coalition of all players ({label if len(label) < 80 else f'{label:.75}...'})"
        if everyone.status == Status.UNBOUNDED:
            raise InputError(
                f"the program is unbounded for {name}, and so for every coalition that has a "
                "plan; bound its variables"
            )
        if everyone.status == Status.INFEASIBLE:
            raise InputError(f"the program is infeasible for {name}, so there is nothing to share")
        self.grand_value = 0.0 - require_optimal(everyone).objective
        nobody = self.program.solve_fixed(np.zeros(self.n, dtype=bool), None)
        if nobody.status != Status.INFEASIBLE:
            value = -require_optimal(nobody).objective
            if value and abs(value) > RESOLUTION * self._typical_value:
                raise InputError(
                    f"the empty coalition must be worth 0, but with no members the optimum is "
                    f"{sign * value:.12g}; subtract that, or make it depend on who is in"
                )
        return self

    def subgame(self, kept: Ints) -> "ProgramGame":
        players = [self.players[i] for i in kept]
        return ProgramGame(self.program.restricted_to(kept), players).require_game(1)

    @functools.cached_property
    def grand_relaxation(self) -> Relaxation:
        return self._relax(np.ones(self.n, dtype=bool))

    def initial_payoffs(self) -> Floats:
        """What each player brings at the shadow prices, with the rest shared equally."""
        slopes = self.grand_relaxation.slopes
        if slopes is None:
            return super().initial_payoffs()
        return np.asarray(slopes + (self.grand_value - slopes.sum()) / self.n)

    def known_bound(self, x: Floats, span: Span) -> float:
        planes = self._plane_matrix()
        if self.grand_relaxation.slopes is not None:
            grand = _plane(self.grand_relaxation, np.ones(self.n, dtype=bool))
            planes = np.vstack([planes, grand])
        by_duality = np.maximum(planes[:, :-1] - x, 0.0).sum(axis=1) + planes[:, -1]
        return min(super().known_bound(x, span), float(by_duality.min(initial=np.inf)))

    def _evaluate(self, coalitions: Bools) -> Floats:
        return np.array([self._optimum(coalition) for coalition in coalitions])

    def _optimum(self, coalition: Bools) -> float:
        require_time()
        relaxation = self._relax(coalition)
        if relaxation.is_exact:
            return relaxation.value
        solution = self.program.solve_fixed(coalition, time_left())
        if solution.status == Status.INFEASIBLE:
            return -np.inf
        return -require_optimal(solution).objective

    def _relax(self, coalition: Bools) -> Relaxation:
        relaxation = self.program.relax_fixed(coalition)
        if relaxation.slopes is not None:
            key = relaxation.slopes.astype(np.float32).tobytes()
            self._planes.pop(key, None)
            self._planes[key] = _plane(relaxation, coalition)
            if len(self._planes) > _MOST_PLANES:
                del self._planes[next(iter(self._planes))]
        return relaxation

    def _plane_matrix(self) -> Floats:
        return np.array(list(self._planes.values())).reshape(-1, self.n + 1)

    def _search_cheaply(self, x: Floats, threshold: float, span: Span) -> None:
        planes = self._plane_matrix()
        if not len(planes):
            return
        slopes, constants = planes[:, :-1], planes[:, -1]
        changes = np.column_stack([slopes, np.zeros(len(slopes))])

        def neighbour_bounds(coalitions: Bools) -> Floats:
            heights = (coalitions @ slopes.T + constants)[:, :, None]
            directions = np.ones((len(coalitions), 1, self.n + 1))
            directions[:, 0, :-1][coalitions] = -1.0
            return np.asarray((heights + directions * changes).min(axis=1))

        # Coalitions that also bind near the dual's point are the likeliest to bind in the end.
        starts = self._starts(x, span, _STARTS)
        centre = self.initial_payoffs()
        steps = self._rng.choice([1.0, 0.3, 0.03], (len(starts), 1))
        points = centre + steps * (x - centre)
        ends = climb(neighbour_bounds, starts, points, span)

        def excess_bounds(coalitions: Bools) -> Floats:
            return np.asarray((coalitions @ slopes.T + constants).min(axis=1) - coalitions @ x)

        if (excess_bounds(ends) > threshold).sum() < _FEW and self.n <= _PAIRS_UP_TO:
            further = [
                climb_by_pairs(slopes - point, constants, end, span)
                for end, point in zip(ends, points, strict=True)
            ]
            ends = np.concatenate([ends, further])
        ends = ends[distinct_rows(ends)[0]]
        bounds = excess_bounds(ends)
        promising = ends[np.argsort(-bounds)[: (bounds > threshold).sum()]]
        promising = promising[: 8 if self.program.has_integer_plan else None]
        excesses = self._remember(promising) - promising @ x
        self._remember_parts(promising[top_indices(excesses, _MOST_SPLIT)])

    def _remember_parts(self, coalitions: Bools) -> None:
        """A coalition whose plan falls into parts says less than those parts do."""
        for coalition in coalitions:
            if point := self._relax(coalition).point:
                self._remember(self.program.independent_parts(point))

    def _search(self, query: Query) -> float:
        """A solution that is no better once its coalition is evaluated is cut off, and so on."""
        x, excluded, best = query.x, query.excluded, -np.inf
        side = _outside(query.span)
        while True:
            require_time()
            outcome = self.program.search(
                x,
                _without(side, excluded),
                cutoff=max(query.cutoff, best),
                tolerance=query.tolerance,
                stop_at_first=query.stop_at_first,
                time_limit=time_left(),
            )
            self._record_bound(query, outcome.bound)
            found = outcome.settings
            with deadline(None):  # the best one is worth having even if time has just run out
                self._remember(found[-1:])
            excesses = self._remember(found) - found @ x
            best = max(best, excesses[query.admits(found)].max(initial=-np.inf))
            is_closed = outcome.bound <= max(best, query.cutoff) + query.tolerance / 2
            if is_closed or (query.stop_at_first and best > query.cutoff):
                self._remember_parts(found[-1:])
                return outcome.bound
            if not len(found) and time_left() is None:
                raise SolverError("the MILP engine left a gap in the largest excess")
            excluded = np.concatenate([excluded, found])


def _plane(relaxation: Relaxation, coalition: Bools) -> Floats:
    assert relaxation.slopes is not None
    return np.append(relaxation.slopes, relaxation.value - relaxation.slopes @ coalition)


def _outside(span: Span) -> SideConstraints:
    """Rows that every coalition outside ``span`` can meet, and as a rule no other.

    Such a coalition has a product of 1 or more, or -1 or less, with one of the span's whole
    directions, and a switch says which. If those directions are too long to be safe, only the
    empty and the grand coalition are ruled out, and the search cuts off others as it meets them.
    """
    n = len(span.null_basis)
    sizes = np.array([[1.0], [-1.0]]) * np.ones(n)
    proper = SideConstraints(sizes, np.array([n - 1.0, -1.0]))
    if len(span.basis) == 1 or np.abs(span.whole_directions).sum(axis=0).max() > _LARGEST_SWITCHED:
        return proper
    directions = span.whole_directions.T.astype(np.float64)
    directions = np.concatenate([directions, -directions])
    least = np.minimum(directions, 0.0).sum(axis=1)
    switches = len(directions)
    A = np.block(
        [
            [proper.A, np.zeros((2, switches))],
            [-directions, np.diag(1 - least)],
            [np.zeros((1, n)), -np.ones((1, switches))],
        ]
    )
    return SideConstraints(A, np.r_[proper.b, -least, -1.0])


def _without(side: SideConstraints, coalitions: Bools) -> SideConstraints:
    """With a no-good cut for each of the coalitions."""
    cuts = np.zeros((len(coalitions), side.A.shape[1]))
    cuts[:, : coalitions.shape[1]] = np.where(coalitions, 1.0, -1.0)
    return SideConstraints(np.r_[side.A, cuts], np.r_[side.b, coalitions.sum(axis=1) - 1.0])
