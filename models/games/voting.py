"""Weighted voting: a coalition is worth 1 at or above the quota, and 0 below it."""

import functools
import math
from fractions import Fraction

import numpy as np

from multiagentic.models.games.characteristic import (
    MAX_PLAYERS,
    CharacteristicFunction,
    rests_on_engine,
    select_by_excess,
)
from multiagentic.models.games.deadline import require_optimal, time_left
from multiagentic.models.games.meet_in_the_middle import MAX_MEET_IN_THE_MIDDLE, MeetInTheMiddle
from multiagentic.models.games.multilinear_extension import fits_weight_table, weighted_semivalue
from multiagentic.models.games.span import Span
from multiagentic.solvers import LinearProgram, rational, solve
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.rational import Exact


class WeightedVotingGame(CharacteristicFunction):
    """Weights are held as whole numbers, so that 0.1 + 0.7 meets a quota of 0.8."""

    form = "voting"

    max_players_solved = 400

    def __init__(self, weights: Exact, quota: Fraction) -> None:
        if not 0 < quota <= weights.sum():
            raise InputError(
                f"the quota must be above 0 and at most all the weight, {float(weights.sum()):g}; "
                f"got {float(quota):g}"
            )
        integers, denominator = rational.integers(weights)
        divisor = math.gcd(*integers)
        self.n = len(weights)
        self.quota = math.ceil(quota * denominator / divisor)
        capped = np.minimum(integers // divisor, self.quota)
        self.weights = capped.astype(np.int64) if capped.sum() < 2**62 else capped
        knapsack_cells = self.n * self.quota
        self._by_table = self.n <= MAX_PLAYERS and 1 << self.n <= 20 * self.n * knapsack_cells
        can_split = (
            not self._by_table and self.n <= MAX_MEET_IN_THE_MIDDLE and self.weights.dtype != object
        )
        self._by_meet_in_the_middle = can_split and 4 << self.n // 2 < knapsack_cells
        self._by_integer_program = (
            not (self._by_table or self._by_meet_in_the_middle) and knapsack_cells > 5e7
        )
        if self._by_integer_program:
            self.rests_on = rests_on_engine("ortools:cp-sat")

    @functools.cached_property
    def _meet_in_the_middle(self) -> MeetInTheMiddle:
        return MeetInTheMiddle(self.weights, self.quota)

    def values(self, coalitions: Bools) -> Floats:
        return np.asarray(coalitions @ self.weights >= self.quota, dtype=np.float64)

    @property
    def separates_any_span(self) -> bool:
        return not self._by_integer_program

    def initial_payoffs(self) -> Floats:
        return np.asarray(self.weights / self.weights.sum(), dtype=np.float64)

    def max_excess_coalitions(
        self, x: Floats, count: int, threshold: float, span: Span
    ) -> tuple[Bools, Floats]:
        if self._by_table:
            return self.table.max_excess_coalitions(x, count, threshold, span)
        # Among coalitions taken as losing, the largest excess is one change away from
        # the players with negative payoffs.
        losers = (x < 0) ^ np.eye(self.n + 1, self.n, dtype=bool)
        if self._by_meet_in_the_middle:
            winners = [
                self._meet_in_the_middle.cheapest_winners(x, probe, count) for probe in span.probes
            ]
        elif self._by_integer_program:
            winners = [self._integer_program_winners(x)]
        else:
            winners = [self._knapsack_winners(x, span)]
        return select_by_excess(self, np.concatenate([*winners, losers]), x, count, threshold, span)

    def violated_coalitions(
        self, x: Floats, count: int, threshold: float, span: Span
    ) -> tuple[Bools, Floats]:
        if self._by_integer_program or (self.n > 60 and not self._by_meet_in_the_middle):
            found = select_by_excess(self, self._greedy_winners(x), x, count, threshold, span)
            if len(found[1]):
                return found
        return self.max_excess_coalitions(x, count, threshold, span)

    def semivalue(self, method: str) -> Floats:
        if self._by_meet_in_the_middle:
            return self._meet_in_the_middle.semivalue(method)
        if self.n <= MAX_PLAYERS and not fits_weight_table(self.n, self.quota):
            return self.table.semivalue(method)
        return weighted_semivalue(
            self.weights, self.quota, lambda w: (w >= self.quota).astype(np.float64), method
        )

    def closed_form_nucleolus(self, individually_rational: bool) -> Exact | None:
        """Players with a veto share everything equally."""
        veto = self.weights.sum() - self.weights < self.quota
        return rational.fractions(veto) / int(veto.sum()) if veto.any() else None

    def _knapsack_winners(self, x: Floats, span: Span) -> Bools:
        """The cheapest winners by dynamic programming, then others at slightly changed prices."""
        from multiagentic.models.games._kernels import cheapest_winners

        trials = int(np.clip(2e6 / (self.n * self.quota), 1, self.n))
        sizes = np.abs(x).mean() * np.r_[0.0, np.geomspace(1e-9, 1e-2, trials - 1)]
        prices = x + sizes[:, None] * np.random.default_rng(0).standard_normal((trials, self.n))
        first, second = span.probes  # the second guards the first against an accidental zero
        found = cheapest_winners(self.weights, self.quota, prices, first)
        return np.concatenate(
            [found, cheapest_winners(self.weights, self.quota, prices[:1], second)]
        )

    def _greedy_winners(self, x: Floats) -> Bools:
        """Winners that take players by price per vote, with some noise in the order."""
        weights = self.weights.astype(np.float64)
        rng = np.random.default_rng(0)
        ratio = x / np.maximum(weights, 0.5)
        noise = np.geomspace(1e-3, 1, 2000)[:, None] * rng.standard_normal((2000, self.n))
        order = np.argsort(ratio + noise * (ratio.std() + 1e-9 * np.abs(ratio).max()), axis=1)
        needed = np.cumsum(weights[order], axis=1) - weights[order] < self.quota
        return np.take_along_axis(needed, np.argsort(order, axis=1), axis=1)

    def _integer_program_winners(self, x: Floats) -> Bools:
        if self.weights.sum() > 2**53:
            raise InputError(f"past {MAX_PLAYERS} players, round the weights to 15 digits or fewer")
        program = LinearProgram(
            x * 1e6 / (np.abs(x).max() or 1.0),  # well above the solver's absolute tolerances
            A_ub=[-self.weights, np.ones(self.n)],
            b_ub=[-self.quota, self.n - 1],
            bounds=(0, 1),
            integer=True,
        )
        solution = solve(program, solver="ortools:cp-sat", time_limit=time_left())
        if solution.status == "infeasible":  # only the grand coalition wins
            return np.empty((0, self.n), dtype=bool)
        return np.asarray(require_optimal(solution).x[None] > 0.5)
