"""A polytope in coordinates of its affine hull, where it has an interior."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from multiagentic.solvers import magnitudes
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.errors import InputError, SolverError
from multiagentic.solvers.problems import LinearProgram
from multiagentic.solvers.solving import solve
from multiagentic.solvers.walk.billiard import MAX_CELLS, require_size
from multiagentic.solvers.walk.geometry import EmptyInteriorError, polytope_interior_point

MAX_VARIABLES = 3000
_NO_LIMIT = 1e20
_ROUNDING = 1e-11  # relative; below this, what elimination leaves of a number is 0


@dataclass(frozen=True)
class AffineMap:
    """``origin + basis @ z``, where ``left_inverse @ basis`` is the identity."""

    origin: Floats
    basis: Floats
    left_inverse: Floats

    def __call__(self, z: Floats) -> Floats:
        return self.origin + z @ self.basis.T

    def inverse(self, x: Floats) -> Floats:
        return (x - self.origin) @ self.left_inverse.T


def require_variables(rows: int, n: int) -> None:
    if n > MAX_VARIABLES or rows * n > MAX_CELLS:
        raise InputError(
            f"a polytope takes {MAX_VARIABLES:,} variables and {MAX_CELLS:,} cells, not {rows:,} "
            f"rows of {n:,}"
        )


def full_dimensional_form(
    program: LinearProgram, solver: str | None
) -> tuple[Floats, Floats, AffineMap, Floats]:
    """The feasible set as ``A @ z <= b``, the map from ``z`` to variables, and a ``z`` inside."""
    A, b, is_equality = _rows(program)
    n = A.shape[1]
    magnitudes.require_scale(b, "limits")
    if not is_equality.any():
        require_size(*A.shape)
        try:
            identity = AffineMap(np.zeros(n), np.eye(n), np.eye(n))
            return A, b, identity, polytope_interior_point(A, b)
        except EmptyInteriorError:
            pass
    A, b, units, row_units = _equilibrate(A, b)
    is_tight = _always_tight(A, b, is_equality, solver)
    if is_tight is None:
        raise _empty(program, solver)
    origin, basis = _solution_space(A[is_tight], b[is_tight])
    rows, limits = A[~is_tight] @ basis, b[~is_tight] - A[~is_tight] @ origin
    binds = np.abs(rows).max(axis=1, initial=0) > _ROUNDING * np.abs(A[~is_tight]).max(axis=1)
    residuals = np.abs(A[is_tight] @ origin - b[is_tight])
    # Huge bounds set a huge unit, so a row that misses in the user's own unit counts too.
    floors = np.minimum(1, 100 / row_units[is_tight])
    if (residuals > 1e-9 * np.maximum(floors, np.abs(origin).max())).any():
        raise _empty(program, solver)
    has_bounds = (np.abs([program.lower, program.upper]) < _NO_LIMIT).all()
    if not has_bounds and _has_ray(A, is_tight, solver):
        raise InputError("the polytope is unbounded, so no distribution is uniform on it")
    if not basis.size:
        point = np.array2string(units * origin, precision=6, threshold=8)
        raise InputError(f"the polytope is the single point {point}, so there is nothing to draw")
    rows, limits = rows[binds], limits[binds]
    require_size(*rows.shape)
    try:
        interior = polytope_interior_point(rows, limits)
    except EmptyInteriorError:
        raise _empty(program, solver) from None
    coordinates = AffineMap(units * origin, units[:, None] * basis, basis.T / units)
    return rows, limits, coordinates, interior


def _rows(program: LinearProgram) -> tuple[Floats, Floats, Bools]:
    """Every row and bound that limits anything as ``a @ x <= b``, and which are equalities."""
    given = program.A.toarray() if sparse.issparse(program.A) else program.A
    A = np.vstack([given, np.eye(given.shape[1])])
    lower = np.append(program.row_lower, program.lower)
    upper = np.append(program.row_upper, program.upper)
    sizes = np.abs(A).max(axis=1)
    is_equality = lower == upper
    unlimited = np.maximum(_NO_LIMIT, 1e10 * sizes)  # a row may itself be in a huge unit
    has_upper = ((upper < unlimited) | is_equality) & ((sizes > 0) | (upper < 0))
    has_lower = (lower > -unlimited) & np.where(sizes > 0, ~is_equality, lower > 0)
    return (
        np.vstack([A[has_upper], -A[has_lower]]),
        np.append(upper[has_upper], -lower[has_lower]),
        np.append(is_equality[has_upper], np.zeros(has_lower.sum(), dtype=bool)),
    )


def _equilibrate(A: Floats, b: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The same rows with entries near 1, in the variables ``x / units``; those, and the rows'.

    Rows and columns are scaled by powers of two toward a geometric mean of 1, which is exact.
    """
    M = sparse.coo_array(np.column_stack([A, b]))
    logs = np.log2(np.abs(M.data))
    by_row, by_column = np.zeros(M.shape[0]), np.zeros(M.shape[1])

    def means(index: Ints, values: Floats, size: int) -> Floats:
        return np.bincount(index, values, size) / np.maximum(np.bincount(index, None, size), 1)

    for _ in range(50):
        by_row = means(M.row, logs - by_column[M.col], len(by_row))
        by_column = means(M.col, logs - by_row[M.row], len(by_column))
    units = 2.0 ** np.round(by_column[-1] - by_column[:-1])
    A = A * units
    sizes = np.abs(A).max(axis=1)
    divisors = 2.0 ** np.round(np.log2(np.where(sizes > 0, sizes, np.abs(b))))
    return A / divisors[:, None], b / divisors, units, np.asarray(divisors, dtype=np.float64)


def _always_tight(A: Floats, b: Floats, is_equality: Bools, solver: str | None) -> Bools | None:
    """Which rows hold with equality at every point; None if there is no point.

    Let the set be stretched by any factor ``s >= 1``. A row that can have any slack can then have a
    slack of 1, and all such rows at once. So maximize the sum of the slacks, each capped at 1.
    """
    m, n = A.shape
    slacks = sparse.eye_array(m, format="csc")[:, ~is_equality]
    rows = sparse.hstack([sparse.csr_array(np.column_stack([A, -b])), slacks], format="csr")
    count = slacks.shape[1]
    program = LinearProgram(
        np.append(np.zeros(n + 1), np.ones(count)),
        A_ub=rows[~is_equality],
        b_ub=np.zeros(count),
        A_eq=rows[is_equality],
        b_eq=np.zeros(m - count),
        bounds=[(None, None)] * n + [(1, None)] + [(0, 1)] * count,
        maximize=True,
    )
    solution = solve(program, solver=solver)
    if solution.status == "infeasible":
        return None
    if solution.status != "optimal":
        raise SolverError(f"the search for implied equalities ended as {solution.status}")
    is_tight = is_equality.copy()
    is_tight[~is_equality] = np.asarray(solution.x)[n + 1 :] < 0.5
    return is_tight


def _has_ray(A: Floats, is_equality: Bools, solver: str | None) -> bool:
    """Whether some direction never leaves the set. In a rounded basis, it would seem to end."""
    is_tight = _always_tight(A, np.zeros(len(A)), is_equality, solver)
    return not np.all(is_tight) or bool(np.linalg.matrix_rank(A) < A.shape[1])


def _solution_space(A: Floats, b: Floats) -> tuple[Floats, Floats]:
    """A least-squares solution, and an orthonormal basis of the null space.

    A variable that the equalities fix has a row of exact zeros, so its draws are constant.
    """
    if not len(A):
        return np.zeros(A.shape[1]), np.eye(A.shape[1])
    left, values, right = linalg.svd(A, full_matrices=len(A) < A.shape[1])
    rank = int((values > _ROUNDING * values[0]).sum())
    pseudoinverse = right[:rank].T / values[:rank] @ left[:, :rank].T
    origin = pseudoinverse @ b
    origin += pseudoinverse @ (b - A @ origin)
    basis = right[rank:].T.copy()
    is_fixed = np.linalg.norm(basis, axis=1) < _ROUNDING
    basis[is_fixed] = 0
    origin[is_fixed & (np.abs(origin) < 1e-14 * np.abs(origin).max())] = 0
    return origin, basis


def _empty(program: LinearProgram, solver: str | None) -> InputError:
    """Name what conflicts. Rows count through the inequalities and then the equalities."""
    limits = {
        name: np.where(np.abs(values) < _NO_LIMIT, values, np.copysign(np.inf, values))
        for name in ("row_lower", "row_upper", "lower", "upper")
        for values in [getattr(program, name)]
    }
    conflict = solve(program._with(c=0 * program.c, Q=None, **limits), solver=solver).conflict
    if conflict is None:
        return InputError(
            "the polytope is empty, or too thin for double precision. If a huge bound stands for "
            "none, give None"
        )
    parts = {"the rows": conflict.rows, "the bounds of": conflict.bounds}
    members = " and ".join(f"{words} {names}" for words, names in parts.items() if names)
    return InputError(f"the polytope is empty: {members} leave no room")
