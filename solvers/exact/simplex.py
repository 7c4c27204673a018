"""The revised simplex method with bounded variables, in rationals, from any basis.

The dual simplex method, on costs shifted to make the basis dual feasible, reaches a feasible basis
or a Farkas certificate. The primal method then reaches an optimum or a ray. From a basis that is
nearly optimal each needs few pivots, and from an optimal one none. After a run of degenerate
pivots both follow Bland's rule ("New finite pivoting rules for the simplex method"), so they end.
"""

import time

from flint import fmpq

from multiagentic.solvers.exact.factorization import RationalLU
from multiagentic.solvers.exact.program import ZERO, RationalProgram, Vector
from multiagentic.solvers.exact.proofs import Proof
from multiagentic.solvers.exact.warm_start import StartingBasis, slack_basis

DEGENERATE_PIVOTS_BEFORE_BLAND = 20


class RationalSimplex:
    """``run`` raises ``TimeoutError`` at a pivot past ``deadline``, a ``perf_counter`` time."""

    def __init__(self, program: RationalProgram, start: StartingBasis, deadline: float) -> None:
        self.pivots = 0
        self._program = program
        self._deadline = deadline
        self._witness = start.witness
        self._degenerate_pivots = 0
        try:
            self._start_from(start)
        except ZeroDivisionError:  # only rounding made that basis regular
            self._start_from(slack_basis(program.m, program.n))

    def run(self) -> Proof:
        if self._program.has_crossed_bounds():
            return Proof("infeasible", farkas=[ZERO] * self._program.m)
        farkas = self._dual_simplex()
        if farkas is not None:
            return Proof("infeasible", farkas=farkas)
        return self._primal_simplex()

    def _start_from(self, start: StartingBasis) -> None:
        program = self._program
        self._basic = list(start.basic)
        self._values: Vector = []
        for j, (lower, upper) in enumerate(zip(program.lower, program.upper, strict=True)):
            if upper is not None and (lower is None or j in start.at_upper):
                self._values.append(upper)
            else:
                self._values.append(ZERO if lower is None else lower)
        for j in self._basic:
            self._values[j] = ZERO
        self._factorize()
        solved = self._factors.solve(program.activities(self._values))
        for j, value in zip(self._basic, solved, strict=True):
            self._values[j] = -value

    def _dual_simplex(self) -> Vector | None:
        """Make the basis feasible, or return the multipliers that show that none is."""
        program = self._program
        violations = self._violations()
        if not violations:
            return None
        reduced = program.reduced_costs(program.costs, self._duals(program.costs))
        for j in self._improving(reduced):  # shift each cost that is not dual feasible
            is_free = program.lower[j] is None and program.upper[j] is None
            reduced[j] = ZERO if is_free else -reduced[j]
        while violations:
            leaving = self._choose(violations)
            # The cost of the leaving variable's violation; its reduced costs are the pivot row.
            penalty = [ZERO] * len(self._values)
            penalty[leaving] = fmpq(1 if violations[leaving] > 0 else -1)
            multipliers = self._duals(penalty)
            pivot_row = program.reduced_costs(penalty, multipliers)
            candidates = self._improving(pivot_row)
            if not candidates:
                return multipliers
            dual_step, entering = min((abs(reduced[j] / pivot_row[j]), j) for j in candidates)
            for j, entry in enumerate(pivot_row):
                if entry:
                    reduced[j] += dual_step * entry
            reduced[leaving] = -dual_step * penalty[leaving]
            edge = self._edge(entering, 1)
            self._move(edge, -violations[leaving] / edge[leaving])
            self._pivot(entering, leaving, is_degenerate=not dual_step)
            violations = self._violations()
        return None

    def _primal_simplex(self) -> Proof:
        program = self._program
        while True:
            duals = self._duals(program.costs)
            reduced = program.reduced_costs(program.costs, duals)
            candidates = self._improving(reduced)
            x = self._values[: program.n]
            if not candidates:
                return Proof("optimal", x=x, duals=[program.sign * dual for dual in duals])
            entering = self._choose(candidates)
            edge = self._edge(entering, 1 if reduced[entering] < 0 else -1)
            ratios = []
            for j, rate in edge.items():
                bound = program.upper[j] if rate > 0 else program.lower[j]
                if bound is not None:
                    ratios.append(((bound - self._values[j]) / rate, j))
            if not ratios:
                return Proof("unbounded", x=x, ray=[edge.get(j, ZERO) for j in range(program.n)])
            step, leaving = min(ratios)
            self._move(edge, step)
            self._pivot(entering, leaving, is_degenerate=not step)

    def _violations(self) -> dict[int, fmpq]:
        amounts = {j: self._program.violation(j, self._values[j]) for j in self._basic}
        return {j: amount for j, amount in amounts.items() if amount}

    def _duals(self, costs: Vector) -> Vector:
        return self._factors.solve_transposed([costs[j] for j in self._basic])

    def _improving(self, reduced: Vector) -> dict[int, fmpq]:
        """The reduced costs of the variables that have room to move against them."""
        improving = {}
        for j, cost in enumerate(reduced):
            if cost:
                bound = self._program.upper[j] if cost < 0 else self._program.lower[j]
                if bound is None or self._values[j] != bound:
                    improving[j] = cost
        return improving

    def _choose(self, candidates: dict[int, fmpq]) -> int:
        if self._degenerate_pivots >= DEGENERATE_PIVOTS_BEFORE_BLAND:
            return min(candidates)
        if self._witness is not None and self._witness in candidates:
            return self._witness
        return max(candidates, key=lambda j: abs(candidates[j]))

    def _edge(self, entering: int, direction: int) -> dict[int, fmpq]:
        """The rate of each variable that moves when ``entering`` moves in ``direction``."""
        column = [ZERO] * self._program.m
        for i, coefficient in self._program.columns[entering].items():
            column[i] = -direction * coefficient
        rates = zip(self._basic, self._factors.solve(column), strict=True)
        return {entering: fmpq(direction)} | {j: rate for j, rate in rates if rate}

    def _move(self, edge: dict[int, fmpq], step: fmpq) -> None:
        for j, rate in edge.items():
            self._values[j] += step * rate

    def _pivot(self, entering: int, leaving: int, *, is_degenerate: bool) -> None:
        if time.perf_counter() > self._deadline:
            raise TimeoutError
        self.pivots += 1
        self._degenerate_pivots = self._degenerate_pivots + 1 if is_degenerate else 0
        if entering != leaving:  # otherwise it went from one of its bounds to the other
            self._basic[self._basic.index(leaving)] = entering
            self._factorize()

    def _factorize(self) -> None:
        self._factors = RationalLU([self._program.columns[j] for j in self._basic])
