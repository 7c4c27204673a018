"""HiGHS through highspy. Its row duals already are shadow prices."""

import os
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import highspy
import numpy as np
from scipy import sparse

from multiagentic.solvers.arrays import Bools, Floats, Matrix
from multiagentic.solvers.errors import InputError, SolverError
from multiagentic.solvers.interface import Report, Status
from multiagentic.solvers.problems import LinearProgram

_STATUS = {
    highspy.HighsModelStatus.kOptimal: Status.OPTIMAL,
    highspy.HighsModelStatus.kInfeasible: Status.INFEASIBLE,
    highspy.HighsModelStatus.kUnboundedOrInfeasible: Status.INFEASIBLE,
    highspy.HighsModelStatus.kUnbounded: Status.UNBOUNDED,
    highspy.HighsModelStatus.kTimeLimit: Status.TIME_LIMIT,
    highspy.HighsModelStatus.kSolutionLimit: Status.FEASIBLE,
    highspy.HighsModelStatus.kObjectiveTarget: Status.FEASIBLE,
}
OPTIONS = {
    "mip_rel_gap": 1e-9,  # the default, 1e-4, would call a worse point optimal
    "mip_abs_gap": 1e-9,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "qp_regularization_value": 1e-12,
}
# From this many entries, factoring a basis anew takes longer than the pivots of a re-solve.
_KEEP_LOADED = 1000


def stop_workers() -> None:
    """End HiGHS's pool of threads. The next solve starts another."""
    highspy.Highs.resetGlobalScheduler(True)


# A forked child would inherit the pool without its threads, and wait on them for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=stop_workers)


class HighsSession:
    """A program that stays loaded, with its basis and that basis's factors."""

    def __init__(self, problem: LinearProgram) -> None:
        self.problem = problem
        self.highs = load(problem)
        self.lock = threading.Lock()
        self.configure(OPTIONS)
        if problem.kind == "lp" and isinstance(problem.A, np.ndarray) and problem.A.size < 50_000:
            self.highs.setOptionValue("presolve", "off")  # it costs more than a small solve

    def configure(self, options: Mapping[str, object]) -> None:
        for name, value in options.items():
            try:
                status = self.highs.setOptionValue(name, value)
            except TypeError:
                status = highspy.HighsStatus.kError
            if status == highspy.HighsStatus.kError:
                raise InputError(f"HiGHS has no option {name!r} that takes {value!r}")

    def add_rows(self, A: Matrix, b: Floats) -> None:
        starts, columns, values = _by_rows(A)
        lower = np.full(len(b), -np.inf)
        _accepted(self.highs.addRows(len(b), lower, b, len(values), starts, columns, values))

    def change_to(self, new: LinearProgram) -> None:
        """Take on the limits, bounds and costs of a program with the same matrix."""
        old, highs = self.problem, self.highs
        rows = np.flatnonzero((new.row_lower != old.row_lower) | (new.row_upper != old.row_upper))
        if len(rows):
            lower, upper = new.row_lower[rows], new.row_upper[rows]
            _accepted(highs.changeRowsBounds(len(rows), rows, lower, upper))
        columns = np.flatnonzero((new.lower != old.lower) | (new.upper != old.upper))
        if len(columns):
            lower, upper = new.lower[columns], new.upper[columns]
            _accepted(highs.changeColsBounds(len(columns), columns, lower, upper))
        columns = np.flatnonzero(new.c != old.c)
        if len(columns):
            _accepted(highs.changeColsCost(len(columns), columns, new.c[columns]))
        self.problem = new

    def solve(self, time_limit: float | None) -> Report:
        highs = self.highs
        if time_limit is not None:
            highs.setOptionValue("time_limit", highs.getRunTime() + time_limit)
        highs.run()
        ending = highs.getModelStatus()
        status = _STATUS.get(ending, Status.FAILED)
        message = ""
        if status in (Status.FAILED, Status.FEASIBLE):
            message = f"HiGHS: {highs.modelStatusToString(ending)}."
        if status in (Status.FAILED, Status.INFEASIBLE, Status.UNBOUNDED):
            return Report(status, message=message)
        found = highs.getSolution()
        return Report(
            status,
            np.array(found.col_value, dtype=np.float64) if found.value_valid else None,
            np.array(found.row_dual, dtype=np.float64) if found.dual_valid else None,
            highs.getInfo().mip_dual_bound if self.problem.integer.any() else None,
            message,
        )

    def ranging(self) -> tuple[Floats, Floats, Bools]:
        """The low and high ends for each cost and each binding row, and which rows are basic."""
        m, n = self.problem.A.shape
        if not self.highs.getNumNz():  # HiGHS has then not used the simplex method
            self.add_rows(np.ones((1, n)), np.array([np.inf]))
            self.configure({"presolve": "off"})
            self.highs.run()
        status, ranges = self.highs.getRanging()
        if status == highspy.HighsStatus.kError:
            raise SolverError("HiGHS has no ranges for this program")
        costs = np.array([ranges.col_cost_dn.value_[:n], ranges.col_cost_up.value_[:n]])
        limits = np.array([ranges.row_bound_dn.value_[:m], ranges.row_bound_up.value_[:m]])
        basic = highspy.HighsBasisStatus.kBasic
        is_basic = [one == basic for one in self.highs.getBasis().row_status[:m]]
        return costs, limits, np.array(is_basic, dtype=bool)


@dataclass(frozen=True)
class WarmStart:
    """An LP's last basis and, for a large one, the session that has it factored."""

    basis: Any = None
    shape: tuple[int, ...] = ()
    session: HighsSession | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return WarmStart, ()  # HiGHS's objects cannot be pickled


def solve(
    problem: LinearProgram,
    time_limit: float | None,
    *,
    gap: float | None = None,
    threads: int | None = None,
    start: Floats | None = None,
    warm_start: object = None,
    options: Mapping[str, object] | None = None,
    log: bool = False,
) -> Report:
    is_lp = problem.kind == "lp"
    earlier = warm_start if is_lp and isinstance(warm_start, WarmStart) else WarmStart()
    is_plain = not (threads or options or log)
    if is_plain and (report := _resume(earlier.session, problem, time_limit)):
        return report
    session = HighsSession(problem)
    if gap:
        session.configure({"mip_rel_gap": gap})
    if threads:
        session.configure({"threads": threads})
    if log:
        session.configure({"log_to_console": False, "output_flag": True})
        session.highs.cbLogging.subscribe(lambda event: sys.stderr.write(event.message))
    session.configure(options or {})
    if earlier.shape == problem.A.shape:
        session.highs.setBasis(earlier.basis)
    elif start is not None and problem.Q is None:
        point = highspy.HighsSolution()
        point.col_value = start
        session.highs.setSolution(point)
    if threads or "threads" in (options or {}):
        stop_workers()  # HiGHS refuses to run on a pool of another size
        report = session.solve(time_limit)
        stop_workers()
    else:
        report = session.solve(time_limit)
    if not is_lp or report.status != Status.OPTIMAL:
        return report
    is_kept = is_plain and session.highs.getNumNz() >= _KEEP_LOADED
    warm = WarmStart(session.highs.getBasis(), problem.A.shape, session if is_kept else None)
    return replace(report, warm_start=warm)


def _resume(
    session: HighsSession | None, problem: LinearProgram, time_limit: float | None
) -> Report | None:
    """Solve in an earlier session, if it has the same matrix and no other thread is using it."""
    if session is None or not _is_same_matrix(session.problem.A, problem.A):
        return None
    if not session.lock.acquire(blocking=False):
        return None
    try:
        session.change_to(problem)
        report = session.solve(np.inf if time_limit is None else time_limit)
        basis = session.highs.getBasis()
    finally:
        session.lock.release()
    if report.status == Status.FAILED:
        return None
    return replace(report, warm_start=WarmStart(basis, problem.A.shape, session))


def _is_same_matrix(one: Matrix, other: Matrix) -> bool:
    if one is other:
        return True
    return one.shape == other.shape and all(map(np.array_equal, _by_rows(one), _by_rows(other)))


def load(problem: LinearProgram) -> Any:
    """A silent HiGHS instance that holds ``problem``."""
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("small_matrix_value", 1e-12)
    starts, columns, values = _by_rows(problem.A)
    m, n = problem.A.shape
    sense = highspy.ObjSense.kMaximize if problem.maximize else highspy.ObjSense.kMinimize
    status = highs.passModel(
        n,
        m,
        len(values),
        int(highspy.MatrixFormat.kRowwise),
        int(sense),
        problem.offset,
        problem.c,
        problem.lower,
        problem.upper,
        problem.row_lower,
        problem.row_upper,
        starts,
        columns,
        values,
        problem.integer.astype(np.int32),
    )
    _accepted(status)
    if problem.Q is not None:
        Q = sparse.tril(sparse.csc_array(problem.Q), format="csc")
        triangular = int(highspy.HessianFormat.kTriangular)
        _accepted(highs.passHessian(n, Q.nnz, triangular, Q.indptr, Q.indices, Q.data))
    return highs


def _accepted(status: Any) -> None:
    if status == highspy.HighsStatus.kError:
        raise InputError("HiGHS refused the program: rescale coefficients of 1e15 or more")


def _by_rows(A: Matrix) -> tuple[Any, Any, Floats]:
    if sparse.issparse(A):
        return A.indptr, A.indices, A.data
    rows, columns = np.nonzero(A)  # far quicker than SciPy's conversion on small matrices
    return np.searchsorted(rows, np.arange(len(A) + 1)), columns, A[rows, columns]
