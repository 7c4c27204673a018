"""Clarabel, SCS, HiGHS and any other solver that cvxpy finds installed.

cvxpy's multiplier of ``left <= right`` or ``left == right`` is minus the shadow price of ``right``.
"""

import contextlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers import defines
from scipy import sparse

from multiagentic.solvers.backends import via_highs
from multiagentic.solvers.certificates import TOLERANCE
from multiagentic.solvers.clock import Clock
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.interface import Report, Status
from multiagentic.solvers.problems import Problem, SemidefiniteProgram, linear_part
from multiagentic.solvers.results import warn


@dataclass(frozen=True)
class _Dialect:
    """An engine's default options, its names for our settings, and how to read its gap."""

    defaults: dict[str, Any] = field(default_factory=dict)
    time_limit: str | None = None
    gap: str | None = None
    threads: str | None = None
    group: str | None = None  # the keyword under which cvxpy wants the options, if any
    absolute_gap: Callable[[Any], float] | None = None  # from the solved model


def _highs_gap(model: Any) -> float:
    info = model.solver_stats.extra_stats
    return float(info.objective_function_value - info.mip_dual_bound)


def _scipy_gap(model: Any) -> float:
    info = model.solver_stats.extra_stats
    return float(info["mip_gap"] * max(abs(model.value), abs(info["mip_dual_bound"])))


def _scip_gap(model: Any) -> float:
    scip = model.solver_stats.extra_stats["model"]
    return float(scip.getPrimalbound() - scip.getDualbound())


def _gurobi_gap(model: Any) -> float:
    gurobi = model.solver_stats.extra_stats
    return float(gurobi.ObjVal - gurobi.ObjBound)


_ENGINES = {
    "highs": _Dialect(via_highs.OPTIONS, "time_limit", "mip_rel_gap", "threads", None, _highs_gap),
    "clarabel": _Dialect(
        {"tol_feas": 1e-10, "tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10},
        "time_limit",
        threads="max_threads",
    ),
    "scs": _Dialect({"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iters": 1_000_000}, "time_limit_secs"),
    "osqp": _Dialect({"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iter": 200_000}, "time_limit"),
    "glop": _Dialect({}, "time_limit_sec"),
    "pdlp": _Dialect({}, "time_limit_sec"),
    "scipy": _Dialect({}, "time_limit", "mip_rel_gap", None, "scipy_options", _scipy_gap),
    "scip": _Dialect({}, "limits/time", "limits/gap", None, "scip_params", _scip_gap),
    "gurobi": _Dialect({}, "TimeLimit", "MIPGap", "Threads", None, _gurobi_gap),
}
# Every optimum is checked, here or by the caller, so an "inaccurate" one is worth passing on.
_STATUS = {
    cp.OPTIMAL: Status.OPTIMAL,
    cp.OPTIMAL_INACCURATE: Status.OPTIMAL,
    cp.INFEASIBLE: Status.INFEASIBLE,
    cp.settings.INFEASIBLE_OR_UNBOUNDED: Status.INFEASIBLE,
    cp.UNBOUNDED: Status.UNBOUNDED,
    cp.UNBOUNDED_INACCURATE: Status.UNBOUNDED,
}


def installed_engines() -> Iterator[tuple[str, str, str]]:
    """The name, kinds and further settings of each convex solver that cvxpy finds."""
    for name in defines.INSTALLED_SOLVERS:
        conic, quadratic = defines.SOLVER_MAP_CONIC.get(name), defines.SOLVER_MAP_QP.get(name)
        if conic is None and quadratic is None:
            continue
        cones = {cone.__name__ for cone in conic.SUPPORTED_CONSTRAINTS} if conic else set()
        is_integer_quadratic = quadratic is not None and quadratic.MIP_CAPABLE
        takes = {
            "lp": True,
            "milp": name in defines.MI_SOLVERS or is_integer_quadratic,
            "qp": quadratic is not None or "SOC" in cones,
            "miqp": name in defines.MI_SOCP_SOLVERS or is_integer_quadratic,
            "sdp": bool(cones & {"PSD", "SvecPSD"}),
            "cvxpy": "SOC" in cones,
        }
        dialect = _ENGINES.get(name.lower(), _Dialect())
        kinds = [kind for kind, is_taken in takes.items() if is_taken]
        settings = [setting for setting in ("gap", "threads") if getattr(dialect, setting)]
        yield name.lower(), " ".join(kinds), " ".join(settings)


def run(
    model: Any,
    engine: str,
    time_limit: float | None,
    *,
    conic: bool = False,
    gap: float | None = None,
    threads: int | None = None,
    options: Mapping[str, object] | None = None,
    log: bool = False,
) -> Report:
    """Solve a cvxpy model in place; the report has only the status.

    With ``conic``, an optimum whose duals do not bear it out is only ``feasible``.
    """
    dialect = _ENGINES.get(engine, _Dialect())
    clock = Clock(time_limit)
    chosen = dict(dialect.defaults)
    if time_limit is not None and dialect.time_limit is None:
        warn(f"cvxpy:{engine} runs with no time limit; give it one by its own name, in options.")
    elif time_limit is not None and dialect.time_limit:
        chosen[dialect.time_limit] = max(time_limit, 1e-3)  # several engines read 0 as no limit
    if dialect.gap and model.is_mixed_integer():
        chosen[dialect.gap] = gap or 1e-9
    if dialect.threads and threads:
        chosen[dialect.threads] = threads
    if engine == "pdlp":
        from multiagentic.solvers.backends.via_ortools import pdlp_parameters

        chosen["parameters_proto"] = pdlp_parameters()
    chosen.update(options or {})
    if engine == "highs" and "threads" in chosen:
        via_highs.stop_workers()
    if dialect.group:
        chosen = {dialect.group: chosen}
    with warnings.catch_warnings(), _output_to_stderr() if log else contextlib.nullcontext():
        warnings.simplefilter("ignore")  # they repeat the status
        try:
            data, chain, inverse = model.get_problem_data(engine.upper(), solver_opts={**chosen})
            answer = chain.solve_via_data(model, data, verbose=log, solver_opts={**chosen})
            model.unpack_results(answer, chain, inverse)
        except cp.SolverError as error:
            if clock.left() == 0:  # some engines end so when time runs out before a point
                return Report(Status.TIME_LIMIT)
            return Report(Status.FAILED, message=str(error))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            if "Cannot unpack" in str(error):  # the engine ended with no status that cvxpy knows
                return Report(Status.FAILED, message=f"{engine} ended with no answer.")
            if options:
                raise InputError(f"{engine} refused the options {dict(options)}: {error}") from None
            raise
    if model.status in cp.settings.INACCURATE and time_limit is not None:
        seconds = model.solver_stats.solve_time
        if model.status == cp.USER_LIMIT or seconds is None or seconds >= time_limit:
            return Report(Status.TIME_LIMIT)
    if model.status not in _STATUS:
        return Report(Status.FAILED, message=f"cvxpy: {model.status}.")
    status = _STATUS[model.status]
    if conic and status == Status.OPTIMAL:
        if engine not in ("clarabel", "scs"):
            reason = f"{engine} calls it optimal; only Clarabel's and SCS's duals can be checked."
            return Report(Status.FEASIBLE, message=reason)
        residual = _conic_error(data, answer)
        if not residual <= TOLERANCE:
            reason = (
                f"The solver's duals do not prove optimality: they are off by {residual:.1e}. "
                "Units in which the numbers are near 1 help."
            )
            return Report(Status.FEASIBLE, message=reason)
    return Report(status)


@contextlib.contextmanager
def _output_to_stderr() -> Iterator[None]:
    """The engines write their logs to standard output, some from C."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def _conic_error(data: dict[str, Any], answer: Any) -> float:
    """How far an answer to ``min x'Px/2 + c'x`` with ``Ax + s = b`` is from meeting its duals.

    Both engines keep ``s`` in its cone and ``z`` in the dual one. Their own tests measure each
    residual against the largest number in the program, which can hide a wrong answer; here it
    counts by what it could change in the objective.
    """
    if isinstance(answer, dict):
        x, s, z = (np.asarray(answer[key]) for key in "xsy")
    else:
        x, s, z = np.asarray(answer.x), np.asarray(answer.s), np.asarray(answer.z)
    A, c = data["A"], data["c"]
    P = data.get("P", sparse.csc_array((len(c), len(c))))
    Px = P @ x
    scale = min(1.0, max(np.abs(c).max(), abs(P).max()) or 1.0)
    primal, dual = np.abs(A @ x + s - data["b"]), np.abs(Px + c + A.T @ z)
    gap = primal @ np.abs(z) + dual @ np.abs(x) + abs(s @ z)
    terms = scale + np.abs(c) + abs(P) @ np.abs(x) + abs(A).T @ np.abs(z)
    return float(np.maximum(gap / (scale + abs((Px / 2 + c) @ x)), (dual / terms).max()))


def solve(problem: Problem, time_limit: float | None, *, engine: str, **settings: Any) -> Report:
    lp = linear_part(problem)
    bounds = []
    if isinstance(problem, SemidefiniteProgram):
        x = cp.vec(cp.Variable((problem.order, problem.order), PSD=True), order="C")
    elif engine == "pdlp":  # cvxpy 1.10 breaks on a variable's own bounds there
        x = cp.Variable(len(lp.c))
        for sign, limits in ((-1.0, lp.lower), (1.0, lp.upper)):
            if len(columns := np.flatnonzero(np.isfinite(limits))):
                bounds.append(sign * x[columns] <= sign * limits[columns])
    else:
        integer = (np.flatnonzero(lp.integer),) if lp.integer.any() else False
        x = cp.Variable(len(lp.c), integer=integer, bounds=[lp.lower, lp.upper])
    equal = lp.row_lower == lp.row_upper
    blocks = []  # rows, the sign that turns multipliers into shadow prices, the constraint
    if len(rows := np.flatnonzero(equal)):
        blocks.append((rows, -1.0, lp.A[rows] @ x == lp.row_upper[rows]))
    if len(rows := np.flatnonzero(~equal & np.isfinite(lp.row_upper))):
        blocks.append((rows, -1.0, lp.A[rows] @ x <= lp.row_upper[rows]))
    if len(rows := np.flatnonzero(~equal & np.isfinite(lp.row_lower))):
        blocks.append((rows, 1.0, lp.A[rows] @ x >= lp.row_lower[rows]))
    objective = lp.c @ x if lp.Q is None else lp.c @ x + cp.quad_form(x, cp.psd_wrap(lp.Q)) / 2
    constraints = [constraint for _, _, constraint in blocks] + bounds
    if lp.offset and settings.get("gap"):  # cvxpy keeps a constant from the engine and its gap
        one = cp.Variable()
        objective += lp.offset * one
        constraints.append(one == 1)
    constraints = constraints or [0 * cp.sum(x) <= 1]  # SCS needs a row
    model = cp.Problem(cp.Minimize(objective), constraints)
    report = run(model, engine, time_limit, **settings)
    if report.status not in (Status.OPTIMAL, Status.TIME_LIMIT):
        return report
    if x.value is None:
        return Report(report.status)
    if lp.integer.any():
        absolute_gap = _ENGINES.get(engine, _Dialect()).absolute_gap
        if absolute_gap is None:  # its own default gap may be anything
            return Report(Status.FEASIBLE, x.value, message=f"{engine} gives cvxpy no bound.")
        bound = lp._objective(x.value) - absolute_gap(model)
        return Report(report.status, x.value, bound=bound if np.isfinite(bound) else -np.inf)
    if report.status != Status.OPTIMAL:
        return Report(report.status, x.value)
    duals = np.zeros(len(equal))
    for rows, sign, constraint in blocks:
        if constraint.dual_value is None:
            return Report(Status.FEASIBLE, x.value, message=f"{engine} gives cvxpy no duals.")
        duals[rows] += sign * constraint.dual_value
    return Report(report.status, x.value, duals)
