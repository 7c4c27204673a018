"""A basis from floating-point HiGHS. It only saves pivots: nothing about it is trusted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from multiagentic.solvers.problems import LinearProgram

_OPTIONS = {
    "output_flag": False,
    "solver": "simplex",
    "small_matrix_value": 1e-12,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
}


@dataclass(frozen=True)
class StartingBasis:
    """Variables are numbered as in ``RationalProgram``.

    ``at_upper`` are the nonbasic variables at their upper bound. ``witness`` is the variable whose
    row or column of the tableau seemed to show infeasibility or unboundedness; it is tried first.
    """

    basic: tuple[int, ...]
    at_upper: frozenset[int] = frozenset()
    witness: int | None = None


def slack_basis(m: int, n: int) -> StartingBasis:
    return StartingBasis(tuple(range(n, n + m)))


def floating_point_basis(problem: LinearProgram, time_limit: float | None) -> StartingBasis:
    """The basis at which HiGHS ends, or the slack basis if it has none."""
    import highspy

    m, n = problem.A.shape
    A = sparse.csr_array(problem.A)
    highs = highspy.Highs()
    for option, value in _OPTIONS.items():
        highs.setOptionValue(option, value)
    if time_limit is not None:
        highs.setOptionValue("time_limit", float(time_limit))
    costs = -problem.c if problem.maximize else problem.c
    statuses = [
        highs.addCols(n, costs, problem.lower, problem.upper, 0, [], [], []),
        highs.addRows(m, problem.row_lower, problem.row_upper, A.nnz, A.indptr, A.indices, A.data),
    ]
    if A.nnz == 0 or highspy.HighsStatus.kError in statuses:
        return slack_basis(m, n)
    highs.run()
    if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        highs.setOptionValue("presolve", "off")  # a verdict of presolve comes with no basis
        highs.run()
    basis = highs.getBasis()
    states = np.array([int(state) for state in [*basis.col_status, *basis.row_status]])
    is_basic = states == int(highspy.HighsBasisStatus.kBasic)
    if len(states) != m + n or is_basic.sum() != m:
        return slack_basis(m, n)
    at_upper = np.flatnonzero(states == int(highspy.HighsBasisStatus.kUpper))
    return StartingBasis(
        tuple(np.flatnonzero(is_basic).tolist()),
        frozenset(at_upper.tolist()),
        _witness(highs, A, is_basic),
    )


def _witness(highs: Any, A: Any, is_basic: Any) -> int | None:
    """A dual ray touches one basic variable, and a primal ray one nonbasic variable."""
    status = highs.getModelStatus().name
    if status == "kInfeasible" and highs.getDualRayExist()[1]:
        ray = highs.getDualRay()[2]
        return int(np.argmax(np.where(is_basic, np.abs(np.r_[A.T @ ray, ray]), -1)))
    if status == "kUnbounded" and highs.getPrimalRayExist()[1]:
        ray = highs.getPrimalRay()[2]
        return int(np.argmax(np.where(is_basic, -1, np.abs(np.r_[ray, A @ ray]))))
    return None
