"""HiGHS through highspy. Its row duals already are shadow prices."""

from typing import Any

import highspy
import numpy as np
from scipy import sparse

from multiagentic.solvers.arrays import Floats, Matrix
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.problems import LinearProgram
from multiagentic.solvers.solution import Report, Status

_STATUS = {
    highspy.HighsModelStatus.kOptimal: Status.OPTIMAL,
    highspy.HighsModelStatus.kInfeasible: Status.INFEASIBLE,
    highspy.HighsModelStatus.kUnboundedOrInfeasible: Status.INFEASIBLE,
    highspy.HighsModelStatus.kUnbounded: Status.UNBOUNDED,
    highspy.HighsModelStatus.kTimeLimit: Status.TIME_LIMIT,
}
OPTIONS = {
    "mip_rel_gap": 1e-9,  # the default, 1e-4, would call a worse point optimal
    "mip_abs_gap": 1e-9,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "qp_regularization_value": 1e-12,
}


class HighsSession:
    def __init__(self, problem: LinearProgram) -> None:
        self._integer = problem.kind == "milp"
        self._highs = load(problem)
        for option, value in OPTIONS.items():
            self._highs.setOptionValue(option, value)
        if problem.kind == "lp" and isinstance(problem.A, np.ndarray) and problem.A.size < 50_000:
            self._highs.setOptionValue("presolve", "off")  # it costs more than a small solve

    def add_rows(self, A: Matrix, b: Floats) -> None:
        starts, columns, values = _by_rows(A)
        lower = np.full(len(b), -np.inf)
        _accepted(self._highs.addRows(len(b), lower, b, len(values), starts, columns, values))

    def solve(self, time_limit: float | None) -> Report:
        highs = self._highs
        if time_limit is not None:
            highs.setOptionValue("time_limit", highs.getRunTime() + time_limit)
        highs.run()
        ending = highs.getModelStatus()
        status = _STATUS.get(ending, Status.FAILED)
        if status not in (Status.OPTIMAL, Status.TIME_LIMIT):
            message = f"HiGHS: {highs.modelStatusToString(ending)}." * (status == Status.FAILED)
            return Report(status, message=message)
        found = highs.getSolution()
        return Report(
            status,
            np.array(found.col_value) if found.value_valid else None,
            np.array(found.row_dual) if found.dual_valid else None,
            highs.getInfo().mip_dual_bound if self._integer else None,
        )


def solve(problem: LinearProgram, time_limit: float | None) -> Report:
    return HighsSession(problem).solve(time_limit)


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
