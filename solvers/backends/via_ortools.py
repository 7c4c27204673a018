"""GLOP, PDLP, SCIP and CP-SAT through OR-Tools MathOpt. Its duals already are shadow prices."""

import sys
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
from google.protobuf import json_format  # type: ignore[import-untyped]
from ortools.math_opt import model_pb2
from ortools.math_opt.python import mathopt
from scipy import linalg, sparse

from multiagentic.solvers import arrays
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.interface import Report, Status
from multiagentic.solvers.problems import LinearProgram

_ENGINES = {
    "glop": mathopt.SolverType.GLOP,
    "pdlp": mathopt.SolverType.PDLP,
    "scip": mathopt.SolverType.GSCIP,
    "cp-sat": mathopt.SolverType.CP_SAT,
}
_STATUS = {
    mathopt.TerminationReason.OPTIMAL: Status.OPTIMAL,
    mathopt.TerminationReason.IMPRECISE: Status.FEASIBLE,
    mathopt.TerminationReason.FEASIBLE: Status.FEASIBLE,
    mathopt.TerminationReason.INFEASIBLE: Status.INFEASIBLE,
    mathopt.TerminationReason.INFEASIBLE_OR_UNBOUNDED: Status.INFEASIBLE,
    mathopt.TerminationReason.UNBOUNDED: Status.UNBOUNDED,
}
_CP_SAT_BOX = 1e9  # CP-SAT confines every variable to a box
_SCIP_LONG_PARAMETERS = ("limits/nodes", "limits/totalnodes", "limits/stallnodes")


def solve(
    problem: LinearProgram,
    time_limit: float | None,
    *,
    engine: str,
    gap: float | None = None,
    threads: int | None = None,
    start: Floats | None = None,
    options: Mapping[str, object] | None = None,
    log: bool = False,
) -> Report:
    if engine == "cp-sat" and not np.isfinite([problem.lower, problem.upper]).all():
        # The box would hide a ray, so the relaxation goes first.
        report = solve(problem._relaxed(), time_limit, engine="glop")
        if report.status != Status.OPTIMAL or report.x is None:
            return Report(report.status, message=report.message)
        if np.abs(report.x).max() > _CP_SAT_BOX / 10:
            return Report(Status.FAILED, message="The variables grow too large for CP-SAT.")
    model = mathopt.Model.from_model_proto(_proto(_separable(problem)))
    parameters = _parameters(engine, time_limit, gap, threads)
    if problem.kind == "miqp":  # SCIP meets the objective only to within this tolerance
        parameters.gscip.real_params["numerics/feastol"] = 1e-9
    if options:
        _set_options(parameters, engine, options)
    hints = None
    if start is not None and problem.kind == "milp":
        values = {model.get_variable(j): value for j, value in enumerate(start.tolist())}
        hints = mathopt.ModelSolveParameters(solution_hints=[mathopt.SolutionHint(values)])
    try:
        result = mathopt.solve(
            model,
            _ENGINES[engine],
            params=parameters,
            model_params=hints,
            msg_cb=_print_log if log else None,
        )
    except (RuntimeError, ValueError, AttributeError) as error:
        # OR-Tools 9.15 raises AttributeError while translating its own errors.
        reason = error.__context__ or error
        if options and "param" in str(reason).lower():
            raise InputError(f"{engine} refused the options {dict(options)}: {reason}") from None
        return Report(Status.FAILED, message=f"OR-Tools: {reason}")
    return _report(problem, model, result, is_timed=time_limit is not None and not options)


def _report(problem: LinearProgram, model: Any, result: Any, *, is_timed: bool) -> Report:
    ending = result.termination
    status = _STATUS.get(ending.reason, Status.FAILED)
    if ending.limit is not None and (is_timed or ending.limit == mathopt.Limit.TIME):
        status = Status.TIME_LIMIT
    if status == Status.FAILED:
        return Report(status, message=ending.detail)
    if status in (Status.INFEASIBLE, Status.UNBOUNDED):
        return Report(status)
    m, n = problem.A.shape
    x = duals = None
    if result.solutions and (primal := result.solutions[0].primal_solution):
        x = np.array([primal.variable_values[model.get_variable(j)] for j in range(n)])
    if result.solutions and (dual := result.solutions[0].dual_solution):
        duals = np.array([dual.dual_values[model.get_linear_constraint(i)] for i in range(m)])
    bound = ending.objective_bounds.dual_bound if problem.integer.any() else None
    if ending.reason == mathopt.TerminationReason.IMPRECISE:
        if duals is None:
            return Report(Status.FEASIBLE, x, message="OR-Tools calls its answer imprecise.")
        status = Status.OPTIMAL  # a claim that stands only if these duals pass the check
    message = "OR-Tools stopped at a limit." if status == Status.FEASIBLE else ""
    return Report(status, x, duals, bound, message)


def _print_log(lines: Sequence[str]) -> None:
    print(*lines, sep="\n", file=sys.stderr)


def _parameters(
    engine: str, time_limit: float | None, gap: float | None, threads: int | None
) -> Any:
    parameters = mathopt.SolveParameters()
    if time_limit is not None:
        parameters.time_limit = timedelta(seconds=time_limit)
    if engine in ("scip", "cp-sat"):
        parameters.relative_gap_tolerance = gap or 1e-9
        parameters.absolute_gap_tolerance = 1e-9
    if engine == "cp-sat":
        parameters.cp_sat.mip_max_bound = _CP_SAT_BOX
        parameters.cp_sat.num_workers = threads or 1  # several break ties differently each run
        parameters.cp_sat.linearization_level = 2
    if engine == "pdlp":
        parameters.threads = threads
        parameters.pdlp = pdlp_parameters()
    return parameters


def pdlp_parameters() -> Any:
    parameters = mathopt.SolveParameters().pdlp
    criteria = parameters.termination_criteria
    criteria.simple_optimality_criteria.eps_optimal_absolute = 1e-10
    criteria.simple_optimality_criteria.eps_optimal_relative = 1e-10
    criteria.iteration_limit = 2_000_000
    return parameters


def _set_options(parameters: Any, engine: str, options: Mapping[str, Any]) -> None:
    """SCIP keeps its parameters by type, and each of the others in a protocol buffer."""
    try:
        if engine != "scip":
            json_format.ParseDict(dict(options), getattr(parameters, engine.replace("-", "_")))
            return
        scip = parameters.gscip
        by_type = {bool: scip.bool_params, int: scip.int_params, float: scip.real_params}
        for name, value in options.items():
            is_long = name in _SCIP_LONG_PARAMETERS
            table = scip.long_params if is_long else by_type.get(type(value), scip.string_params)
            table[name] = value
    except (json_format.ParseError, TypeError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{engine} refused the options {dict(options)}: {reason}") from None


def _separable(problem: LinearProgram) -> LinearProgram:
    """PDLP needs a diagonal Q, and SCIP is quicker with one.

    So write ``Q = F.T @ F`` and add the variables ``F @ x``.
    """
    if problem.Q is None or not sparse.triu(sparse.coo_array(problem.Q), k=1).count_nonzero():
        return problem
    weights, directions = linalg.eigh(arrays.dense(problem.Q))
    kept = weights > 1e-12 * weights[-1]
    F = (directions[:, kept] * np.sqrt(weights[kept])).T
    zeros, free = np.zeros(len(F)), np.full(len(F), np.inf)
    return problem._with(
        c=np.r_[problem.c, zeros],
        Q=sparse.diags_array(np.r_[np.zeros_like(problem.c), zeros + 1]),
        A=sparse.block_array([[sparse.csr_array(problem.A), None], [F, -sparse.eye_array(len(F))]]),
        row_lower=np.r_[problem.row_lower, zeros],
        row_upper=np.r_[problem.row_upper, zeros],
        lower=np.r_[problem.lower, -free],
        upper=np.r_[problem.upper, free],
        integer=np.r_[problem.integer, np.zeros(len(F), dtype=bool)],
    )


def _proto(problem: LinearProgram) -> Any:
    m, n = problem.A.shape
    proto = model_pb2.ModelProto()
    for part, size, lower, upper in (
        (proto.variables, n, problem.lower, problem.upper),
        (proto.linear_constraints, m, problem.row_lower, problem.row_upper),
    ):
        part.ids.extend(range(size))
        part.lower_bounds.extend(lower.tolist())
        part.upper_bounds.extend(upper.tolist())
    proto.variables.integers.extend(problem.integer.tolist())
    proto.objective.offset = problem.offset
    proto.objective.linear_coefficients.ids.extend(range(n))
    proto.objective.linear_coefficients.values.extend(problem.c.tolist())
    _fill(proto.linear_constraint_matrix, problem.A)
    if problem.Q is not None:
        _fill(proto.objective.quadratic_coefficients, problem.Q / 2)
    return proto


def _fill(target: Any, matrix: arrays.Matrix) -> None:
    entries = sparse.csr_array(matrix).sorted_indices().tocoo()
    target.row_ids.extend(entries.row.tolist())
    target.column_ids.extend(entries.col.tolist())
    target.coefficients.extend(entries.data.tolist())
