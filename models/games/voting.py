"""Weighted voting: a coalition is worth 1 at or above the quota, and 0 below it."""

import functools
import math
from fractions import Fraction

import numpy as np

from multiagentic.models.games.characteristic import MAX_PLAYERS, CharacteristicFunction, best_of
from multiagentic.models.games.meet_in_the_middle import MAX_HALVED, MeetInTheMiddle
from multiagentic.models.games.multilinear_extension import is_countable, weighted_semivalue
from multiagentic.models.games.span import Span
from multiagentic.solvers import LinearProgram, rational, solve
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.rational import Exact


class WeightedVotingGame(CharacteristicFunction):
    """Weights are held as whole numbers, so that 0.1 + 0.7 meets a quota of 0.8."""

    form = "voting"

    most_searched = 400

    def __init__(self, weights: Exact, quota: Fraction) -> None:
        if not 0 < quota <= weights.sum():
            raise InputError(
                f"the quota must be above 0 and at most all the weight, {float(weights.sum()):g}; "
                f"got {float(quota):g}"
            )
        whole, denominator = rational.integers(weights)
        step = math.gcd(*whole)
        self.n, self.quota = len(weights), math.ceil(quota * denominator / step)
        capped = np.minimum(whole // step, self.quota)
        self.weights = capped.astype(np.int64) if capped.sum() < 2**62 else capped
        cells = self.n * self.quota
        self._by_table = self.n <= MAX_PLAYERS and 1 << self.n <= 20 * self.n * cells
        halved = not self._by_table and self.n <= MAX_HALVED and self.weights.dtype != object
        self._by_halves = halved and 4 << self.n // 2 < cells
        self._by_program = not (self._by_table or self._by_halves) and cells > 5e7

    @functools.cached_property
    def _halves(self) -> MeetInTheMiddle:
        return MeetInTheMiddle(self.weights, self.quota)

    def values(self, coalitions: Bools) -> Floats:
        return np.asarray(coalitions @ self.weights >= self.quota, dtype=np.float64)

    @property
    def sees_spans(self) -> bool:
        return not self._by_program

    def guess(self) -> Floats:
        return np.asarray(self.weights / self.weights.sum(), dtype=np.float64)

    def worst(self, x: Floats, count: int, floor: float, span: Span) -> tuple[Bools, Floats]:
        if self._by_table:
            return self.table.worst(x, count, floor, span)
        # Among coalitions taken as losing, the worst is one change away from the unpaid players.
        losers = (x < 0) ^ np.eye(self.n + 1, self.n, dtype=bool)
        if self._by_halves:
            winners = [self._halves.cheapest_winners(x, probe, count) for probe in span.probes]
        else:
            winners = [
                self._program_winners(x) if self._by_program else self._listed_winners(x, span)
            ]
        return best_of(self, np.concatenate([*winners, losers]), x, count, floor, span)

    def promising(self, x: Floats, count: int, floor: float, span: Span) -> tuple[Bools, Floats]:
        if self._by_program or (self.n > 60 and not self._by_halves):
            found = best_of(self, self._greedy_winners(x), x, count, floor, span)
            if len(found[1]):
                return found
        return self.worst(x, count, floor, span)

    def semivalue(self, method: str) -> Floats:
        if self._by_halves:
            return self._halves.semivalue(method)
        if self.n <= MAX_PLAYERS and not is_countable(self.n, self.quota):
            return self.table.semivalue(method)
        return weighted_semivalue(
            self.weights, self.quota, lambda w: (w >= self.quota).astype(np.float64), method
        )

    def closed_nucleolus(self, individually_rational: bool) -> Exact | None:
        """Players with a veto share everything equally."""
        veto = self.weights.sum() - self.weights < self.quota
        return rational.fractions(veto) / int(veto.sum()) if veto.any() else None

    def _listed_winners(self, x: Floats, span: Span) -> Bools:
        """The cheapest winners by dynamic programming, then others at slightly changed prices."""
        from multiagentic.models.games._kernels import cheapest_winners

        trials = int(np.clip(2e6 / (self.n * self.quota), 1, self.n))
        sizes = np.abs(x).mean() * np.r_[0.0, np.geomspace(1e-9, 1e-2, trials - 1)]
        prices = x + sizes[:, None] * np.random.default_rng(0).standard_normal((trials, self.n))
        first, second = span.probes  # the second guards the first against a chance zero
        found = cheapest_winners(self.weights, self.quota, prices, first)
        return np.concatenate(
            [found, cheapest_winners(self.weights, self.quota, prices[:1], second)]
        )

    def _greedy_winners(self, x: Floats) -> Bools:
        """Winners that take players by price per vote, with some noise in the order."""
        weights, rng = self.weights.astype(np.float64), np.random.default_rng(0)
        ratio = x / np.maximum(weights, 0.5)
        noise = np.geomspace(1e-3, 1, 2000)[:, None] * rng.standard_normal((2000, self.n))
        order = np.argsort(ratio + noise * (ratio.std() + 1e-9 * np.abs(ratio).max()), axis=1)
        needed = np.cumsum(weights[order], axis=1) - weights[order] < self.quota
        return np.take_along_axis(needed, np.argsort(order, axis=1), axis=1)

    def _program_winners(self, x: Floats) -> Bools:
        if self.weights.sum() > 2**53:
            raise InputError(f"past {MAX_PLAYERS} players, round the weights to 15 digits or fewer")
        program = LinearProgram(
            x * 1e6 / (np.abs(x).max() or 1.0),  # well above the solver's absolute tolerances
            A_ub=[-self.weights, np.ones(self.n)],
            b_ub=[-self.quota, self.n - 1],
            bounds=(0, 1),
            integer=True,
        )
        solution = solve(program, solver="ortools:cp-sat")
        if solution.status == "infeasible":  # only the grand coalition wins
            return np.empty((0, self.n), dtype=bool)
        return np.asarray(solution.x[None] > 0.5)
