"""A linear program with 0/1 indicator variables, solved many times: with them fixed, and free.

With the indicators fixed, the relaxation stays loaded in HiGHS, so each solve starts from the last
basis. With them free, it is an integer program whose improving solutions are all kept. A program
with a big M that its bounds cannot shrink, or one for another engine, takes the slower path through
``solve`` and its guards.
"""

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from multiagentic.solvers import big_m, registry
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.errors import SolverError
from multiagentic.solvers.interface import Status
from multiagentic.solvers.problems import LinearProgram
from multiagentic.solvers.scaling import well_scaled
from multiagentic.solvers.solution import Solution
from multiagentic.solvers.solving import solve

_LEAK = 1e-6  # what an engine may take for the integer 0
_SEARCH_OPTIONS = {
    "mip_feasibility_tolerance": 1e-8,
    "mip_rel_gap": 0.0,
    # The caller's own heuristics have run, and most searches only prove that nothing is left.
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_allow_restart": False,
    "mip_improving_solution_save": True,
}


@dataclass(frozen=True, eq=False)
class Relaxation:
    """The optimum without integrality, and its ``slopes`` in the indicators.

    The optimum is concave in the indicators, so the plane with these slopes lies above it at every
    setting. Where nothing is feasible the value is ``-inf``. If it ``is_exact``, it is also the
    optimum with integrality.
    """

    value: float
    slopes: Floats | None
    is_exact: bool
    point: Sequence[float] = ()


@dataclass(frozen=True, eq=False)
class SideConstraints:
    """Rows ``A @ (indicators, switches) <= b``, where the switches are further 0/1 variables."""

    A: Floats
    b: Floats


@dataclass(frozen=True, eq=False)
class SearchOutcome:
    """The indicators of each improving solution, and the engine's bound on the objective."""

    settings: Bools
    bound: float


class IndicatorProgram:
    """Every value here is a profit: that of a minimization is minus its optimum."""

    def __init__(self, program: LinearProgram, indicators: Ints, solver: str | None) -> None:
        registry.require("milp", solver)
        lower, upper, integer = program.lower.copy(), program.upper.copy(), program.integer.copy()
        lower[indicators], upper[indicators], integer[indicators] = 0.0, 1.0, True
        self.indicators = indicators
        self.solver = solver
        self.has_integer_plan = bool(integer.sum() > len(indicators))
        program = program._minimized()._with(lower=lower, upper=upper, integer=integer)
        self._program = big_m.shrink(program, big_m.big_m_rows(program, _LEAK), np.inf)
        self._has_big_m = bool(big_m.big_m_rows(self._program, _LEAK).any())
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return IndicatorProgram, (self._program, self.indicators, self.solver)  # not the session

    def restricted_to(self, kept: Ints) -> "IndicatorProgram":
        """The program of these indicators alone; the others are 0."""
        upper = self._program.upper.copy()
        upper[self.indicators] = 0.0
        integer = self._program.integer.copy()
        integer[self.indicators] = False
        program = self._program._with(upper=upper, integer=integer)
        return IndicatorProgram(program, self.indicators[kept], self.solver)

    def solve_fixed(self, setting: Bools, time_limit: float | None) -> Solution:
        """The checked solution of the minimization, whose objective is minus the profit."""
        fixed = self._fixed(setting)
        solver = self.solver if self.has_integer_plan else None
        return solve(fixed, solver=solver, time_limit=time_limit)

    def relax_fixed(self, setting: Bools) -> Relaxation:
        """The program must be known not to be unbounded."""
        import highspy

        levels = setting.astype(np.float64)
        with self._lock:
            highs, unit = self._loaded_relaxation
            highs.changeColsBounds(len(levels), self.indicators, levels, levels)
            highs.run()
            status = highs.getModelStatus()
            value, point = -unit * highs.getObjectiveValue(), highs.getSolution()
        is_exact = not self._has_big_m  # which leaks even through a fixed indicator
        if status == highspy.HighsModelStatus.kInfeasible:
            return Relaxation(-np.inf, None, is_exact)
        if status != highspy.HighsModelStatus.kOptimal:
            return Relaxation(np.inf, None, False)
        plan = point.col_value
        if is_exact and self.has_integer_plan:
            integers = np.array(plan)[self._program.integer]
            is_exact = bool(np.abs(integers - np.round(integers)).max() < 1e-11)
        slopes = -unit * np.array(point.col_dual)[self.indicators]
        return Relaxation(value, slopes, is_exact, plan)

    def independent_parts(self, point: Sequence[float]) -> Bools:
        """The indicators of each part of a plan that shares no constraint with the rest."""
        is_used = np.abs(point) > 1e-9
        m = self._program.A.shape[0]
        rows, columns = self._entries
        kept = is_used[columns]
        size = m + len(is_used)
        links = sparse.coo_array((kept[kept], (rows[kept], m + columns[kept])), shape=(size, size))
        labels = connected_components(links, directed=False)[1][m + self.indicators]
        return np.asarray(np.unique(labels[is_used[self.indicators]])[:, None] == labels)

    def search(
        self,
        prices: Floats,
        side: SideConstraints,
        *,
        cutoff: float,
        tolerance: float,
        stop_at_first: bool,
        time_limit: float | None,
    ) -> SearchOutcome:
        """Maximize the profit less the prices of the indicators that are 1, beyond ``cutoff``.

        The bound is within ``tolerance`` of the best solution or the cutoff, unless the search
        stopped early.
        """
        unit = 1e6 * tolerance  # of the objective, so that the engine's absolute tolerances fit
        program = self._priced(prices, side, unit)
        if self.solver in (None, "highs") and not self._has_big_m:
            found = _improving_solutions(program, -cutoff / unit, stop_at_first, time_limit)
        else:
            found = None
        points, bound = found or _checked_solution(program, self.solver, time_limit)
        settings = np.array([point[self.indicators] > 0.5 for point in points], dtype=bool)
        return SearchOutcome(settings.reshape(-1, len(prices)), max(cutoff, -unit * bound))

    @functools.cached_property
    def _loaded_relaxation(self) -> tuple[Any, float]:
        """HiGHS with the relaxation in it, and the unit of its objective."""
        from multiagentic.solvers.backends.via_highs import HighsSession

        scaled, unit, _ = well_scaled(self._program._relaxed())
        session = HighsSession(scaled)
        session.configure({"presolve": "off"})
        return session.highs, unit

    @functools.cached_property
    def _entries(self) -> tuple[Ints, Ints]:
        rows, columns = sparse.coo_array(self._program.A).nonzero()
        return rows, columns

    def _fixed(self, setting: Bools) -> LinearProgram:
        program = self._program
        lower, upper, integer = program.lower.copy(), program.upper.copy(), program.integer.copy()
        lower[self.indicators] = upper[self.indicators] = setting
        fixed = big_m.substitute_fixed(program._with(lower=lower, upper=upper))
        integer[self.indicators] = False
        return fixed._with(integer=integer)

    def _priced(self, prices: Floats, side: SideConstraints, unit: float) -> LinearProgram:
        program = self._program
        m, n = program.A.shape
        switches = side.A.shape[1] - len(prices)
        zeros, ones = np.zeros(switches), np.ones(switches)
        c = np.r_[program.c, zeros]
        c[self.indicators] += prices
        columns = np.r_[self.indicators, n + np.arange(switches)]
        placement = sparse.eye_array(n + switches, format="csr")[columns]
        widened = sparse.hstack([sparse.csr_array(program.A), sparse.csr_array((m, switches))])
        return program._with(
            c=c / unit,
            offset=program.offset / unit,
            A=sparse.vstack([widened, sparse.csr_array(side.A) @ placement], format="csr"),
            row_lower=np.r_[program.row_lower, np.full(len(side.b), -np.inf)],
            row_upper=np.r_[program.row_upper, side.b],
            lower=np.r_[program.lower, zeros],
            upper=np.r_[program.upper, ones],
            integer=np.r_[program.integer, ones > 0],
            variables=None,
            rows=None,
        )


def _improving_solutions(
    program: LinearProgram, cutoff: float, stop_at_first: bool, time_limit: float | None
) -> tuple[list[Floats], float] | None:
    """HiGHS's solutions and its bound on those below ``cutoff``; None if it failed."""
    from multiagentic.solvers.backends.via_highs import HighsSession

    scaled, unit, _ = well_scaled(program)
    session = HighsSession(scaled)
    session.configure(_SEARCH_OPTIONS | {"mip_abs_gap": 2e-7 / unit})
    if np.isfinite(cutoff):
        session.configure({"objective_bound": cutoff / unit})
        if stop_at_first:
            session.configure({"objective_target": (cutoff - 1e-6) / unit})
    report = session.solve(time_limit)
    if report.status == Status.INFEASIBLE:
        return [], np.inf
    if report.bound is None:
        return None
    points = [np.array(one.col_value) for one in session.highs.getSavedMipSolutions()]
    return points if report.x is None else [*points, report.x], unit * report.bound


def _checked_solution(
    program: LinearProgram, solver: str | None, time_limit: float | None
) -> tuple[list[Floats], float]:
    solution = solve(program, solver=solver, time_limit=time_limit)
    if solution.status == Status.INFEASIBLE:
        return [], np.inf
    if solution.status == Status.OPTIMAL:
        return [solution.x], solution.objective
    if time_limit is None or solution.status in (Status.FAILED, Status.UNBOUNDED):
        raise SolverError(
            f"{solution.solver} ended with status {solution.status}. {solution.message}"
        )
    return [solution.x] if solution.status == Status.FEASIBLE else [], solution.bound
