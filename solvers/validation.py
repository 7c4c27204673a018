"""Check the parts of a program as a user gives them, and turn them into arrays."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from multiagentic.solvers import arrays
from multiagentic.solvers.arrays import Bools, Floats, Matrix
from multiagentic.solvers.errors import InputError


def read_constraints(A: Matrix, b: ArrayLike | None, tag: str, n: int) -> tuple[Matrix, Floats]:
    """A checked pair ``A_ub, b_ub`` or ``A_eq, b_eq``."""
    if (A is None) != (b is None):
        raise InputError(f"A_{tag} and b_{tag} must be given together")
    if A is None:
        return np.empty((0, n)), np.empty(0)
    checked = arrays.matrix(A, f"A_{tag}", n)
    return checked, arrays.vector(b, f"b_{tag}", size=checked.shape[0])


def align_by_label(
    A: Any, b: Any, variables: Iterable[Hashable] | None, tag: str
) -> tuple[Any, Any]:
    """A DataFrame's columns go by the variables' names, and a Series of limits by its rows'."""
    if not hasattr(A, "columns"):
        return A, b
    if variables is not None and list(A.columns) != list(range(A.shape[1])):
        places = dict(zip(A.columns, range(A.shape[1]), strict=True))
        A = A.iloc[:, arrays.by_label(places, variables, f"A_{tag}")]
    return A, arrays.by_label(b, A.index, f"b_{tag}")


def read_bounds(bounds: Any, n: int) -> tuple[Floats, Floats]:
    try:
        pairs = np.asarray((0.0, np.inf) if bounds is None else bounds)
    except ValueError:
        raise InputError("each of the bounds must be a (low, high) pair") from None
    if pairs.shape not in ((2,), (1, 2), (n, 2)):
        raise InputError(f"bounds must be one (low, high) pair or {n} of them")
    if pairs.dtype == object:
        pairs = np.where(pairs == np.array(None), [-np.inf, np.inf], pairs)
    lower, upper = arrays.floats(np.broadcast_to(pairs, (n, 2)).T, "bounds", finite=False)
    if not ((lower < np.inf) & (upper > -np.inf)).all():
        raise InputError("a bound is NaN or infinite on the wrong side; use None for no limit")
    return lower, upper


def read_integrality(integer: ArrayLike | None, n: int) -> Bools:
    flags = np.asarray(False if integer is None else integer)
    if flags.shape not in ((), (n,)) or not ((flags == 0) | (flags == 1)).all():
        raise InputError(f"integer must be True, False or {n} such flags, one a variable")
    return np.full(n, flags, dtype=bool)


def in_variable_order(Q: Any, variables: Sequence[Hashable] | None) -> Any:
    """A DataFrame that is labelled by the variables, in their order."""
    if hasattr(Q, "columns") and variables and set(Q.columns) == set(variables):
        return Q.loc[list(variables), list(variables)]
    return Q


def flatten_symmetric(squares: Sequence[Matrix], name: str, order: int) -> Matrix:
    rows = [sparse.csr_array((0, order * order))]
    for square in squares:
        checked = sparse.csr_array(arrays.matrix(square, name, order))
        if checked.shape[0] != order:
            raise InputError(f"each matrix of {name} must be {order} by {order}")
        rows.append(((checked + checked.T) / 2).reshape(1, -1))
    return sparse.vstack(rows, format="csr")
