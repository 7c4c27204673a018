"""Clarabel, SCS and HiGHS through cvxpy.

cvxpy's multiplier of ``left <= right`` or ``left == right`` is minus the shadow price of ``right``.
"""

import warnings
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from multiagentic.solvers.backends.via_highs import OPTIONS
from multiagentic.solvers.certificates import TOLERANCE
from multiagentic.solvers.problems import Problem, SemidefiniteProgram, linear_part
from multiagentic.solvers.solution import Report, Status

# Each engine's options, and its name for the time limit.
_ENGINES: dict[str, tuple[dict[str, Any], str]] = {
    "highs": (OPTIONS, "time_limit"),
    "clarabel": ({"tol_feas": 1e-10, "tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10}, "time_limit"),
    "scs": ({"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iters": 1_000_000}, "time_limit_secs"),
}
# Every optimum is checked, here or by the registry, so an "inaccurate" one is worth passing on.
_STATUS = {
    cp.OPTIMAL: Status.OPTIMAL,
    cp.OPTIMAL_INACCURATE: Status.OPTIMAL,
    cp.INFEASIBLE: Status.INFEASIBLE,
    cp.settings.INFEASIBLE_OR_UNBOUNDED: Status.INFEASIBLE,
    cp.UNBOUNDED: Status.UNBOUNDED,
    cp.UNBOUNDED_INACCURATE: Status.UNBOUNDED,
}


def run(model: Any, engine: str, time_limit: float | None, *, conic: bool = False) -> Report:
    """Solve a cvxpy model in place; the report has only the status.

    With ``conic``, an optimum whose duals do not bear it out is only ``feasible``.
    """
    options, limit = _ENGINES[engine]
    if time_limit is not None:
        options = {**options, limit: max(time_limit, 1e-6)}  # SCS reads 0 as no limit
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they repeat the status
        try:
            data, chain, inverse = model.get_problem_data(engine.upper(), solver_opts={**options})
            answer = chain.solve_via_data(model, data, solver_opts={**options})
            model.unpack_results(answer, chain, inverse)
        except cp.SolverError as error:
            return Report(Status.FAILED, message=str(error))
        except ValueError as error:  # what cvxpy raises if an engine ends with no known status
            if "Cannot unpack" not in str(error):
                raise
            return Report(Status.FAILED, message=f"{engine} ended with no answer.")
    unfinished = model.status in cp.settings.INACCURATE
    if unfinished and time_limit is not None and model.status == cp.USER_LIMIT:
        return Report(Status.TIME_LIMIT)
    if unfinished and time_limit is not None and model.solver_stats.solve_time >= time_limit:
        return Report(Status.TIME_LIMIT)
    if model.status not in _STATUS:
        return Report(Status.FAILED, message=f"cvxpy: {model.status}.")
    status = _STATUS[model.status]
    if conic and status == Status.OPTIMAL and not (off := _conic_error(data, answer)) <= TOLERANCE:
        reason = f"The solver's duals do not prove optimality: they are off by {off:.1e}."
        return Report(Status.FEASIBLE, message=reason)
    return Report(status)


def _conic_error(data: dict[str, Any], answer: Any) -> float:
    """How far an answer to ``min x'Px/2 + c'x`` with ``Ax + s = b`` is from meeting its duals.

    Both engines keep ``s`` in its cone and ``z`` in the dual one. Their own tests measure each
    residual against the largest number in the program, which can hide a wrong answer; here it
    counts by what it could change in the objective.
    """
    parts = (
        [answer[k] for k in "xsy"] if isinstance(answer, dict) else (answer.x, answer.s, answer.z)
    )
    (x, s, z), A, c = map(np.asarray, parts), data["A"], data["c"]
    P = data.get("P", sparse.csc_array((len(c), len(c))))
    curve, scale = P @ x, min(1.0, max(np.abs(c).max(), abs(P).max()) or 1.0)
    primal, dual = np.abs(A @ x + s - data["b"]), np.abs(curve + c + A.T @ z)
    gap = primal @ np.abs(z) + dual @ np.abs(x) + abs(s @ z)
    terms = scale + np.abs(c) + abs(P) @ np.abs(x) + abs(A).T @ np.abs(z)
    return float(np.maximum(gap / (scale + abs((curve / 2 + c) @ x)), (dual / terms).max()))


def solve(problem: Problem, time_limit: float | None, *, engine: str) -> Report:
    lp = linear_part(problem)
    if isinstance(problem, SemidefiniteProgram):
        x = cp.vec(cp.Variable((problem.order, problem.order), PSD=True), order="C")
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
    rules = [constraint for _, _, constraint in blocks] or [0 * cp.sum(x) <= 1]  # SCS needs a row
    model = cp.Problem(cp.Minimize(objective), rules)
    report = run(model, engine, time_limit)
    if report.status not in (Status.OPTIMAL, Status.TIME_LIMIT):
        return report
    if lp.integer.any():
        bound = model.solver_stats.extra_stats.mip_dual_bound + lp.offset
        return Report(report.status, x.value, bound=bound)
    duals = np.zeros(len(equal))
    if report.status == Status.OPTIMAL:
        for rows, sign, constraint in blocks:
            duals[rows] += sign * constraint.dual_value
    return Report(report.status, x.value, duals)
