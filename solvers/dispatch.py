"""Run a backend and check its report, so that a status means the same for all of them.

Every problem here is a minimization.
"""

from multiagentic.solvers.clock import Clock
from multiagentic.solvers.continuous import check_point, descent_ray
from multiagentic.solvers.interface import DEFAULTS, Backend, Report, Settings, Status
from multiagentic.solvers.mixed_integer import check_integer_report
from multiagentic.solvers.problems import LinearProgram, Problem
from multiagentic.solvers.registry import candidates
from multiagentic.solvers.scaling import run_backend


def first_success(
    problem: Problem, backends: list[Backend], clock: Clock, settings: Settings = DEFAULTS
) -> tuple[Report, Backend]:
    """The checked report of the first backend that does not fail, or else of the last."""
    for backend in backends:
        report = solve_checked(problem, backend, clock, settings)
        if report.status != Status.FAILED:
            break
    return report, backend


def solve_checked(
    problem: Problem, backend: Backend, clock: Clock, settings: Settings = DEFAULTS
) -> Report:
    report = run_backend(backend, problem, clock, settings)
    return check_report(problem, report, backend, clock, settings)


def feasible_point(problem: Problem, clock: Clock, solver: str | None = None) -> Report:
    """Solve for any point at all."""
    feasibility = problem._without_objective()
    return first_success(feasibility, candidates(feasibility, solver), clock)[0]


def check_report(
    problem: Problem, report: Report, backend: Backend, clock: Clock, settings: Settings = DEFAULTS
) -> Report:
    """What remains of a backend's report once it has been checked."""
    if report.status in (Status.INFEASIBLE, Status.UNBOUNDED):
        report = _infeasible_or_unbounded(problem, report, clock)
        if report.status == Status.UNBOUNDED:
            return report
    if isinstance(problem, LinearProgram) and problem.integer.any():
        if report.status == Status.FAILED and descent_ray(problem, clock) is not None:
            return _infeasible_or_unbounded(problem, report, clock)  # SciPy ends so on a ray
        return check_integer_report(problem, report, backend, clock, settings)
    if report.x is not None:
        return check_point(problem, report)
    if report.status in (Status.OPTIMAL, Status.FEASIBLE):
        return Report(Status.FAILED, message="The solver returned no point.")
    return report


def _infeasible_or_unbounded(problem: Problem, report: Report, clock: Clock) -> Report:
    """Tell the two apart, which several solvers cannot.

    Unbounded needs both a ray and a feasible point, whatever the solver said.
    """
    ray = None
    if isinstance(problem, LinearProgram):
        ray = descent_ray(problem, clock)
        if ray is None and clock.left() == 0:
            return Report(Status.TIME_LIMIT)
        if ray is None and report.status == Status.UNBOUNDED:
            return Report(Status.FAILED, message="The solver said unbounded, but there is no ray.")
    if ray is None and report.status == Status.INFEASIBLE:
        return Report(Status.INFEASIBLE, message=report.message)
    found = feasible_point(problem, clock)
    return Report(found.status) if found.x is None else Report(Status.UNBOUNDED, ray=ray)
