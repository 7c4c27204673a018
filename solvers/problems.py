"""The programs that the registry solves. All are immutable."""

import copy
import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from multiagentic.solvers import arrays
from multiagentic.solvers.arrays import Bools, Floats, Matrix
from multiagentic.solvers.errors import InputError

Names: TypeAlias = Iterable[Hashable] | None


@dataclass(frozen=True, init=False, eq=False, repr=False)
class LinearProgram:
    """Minimize (or maximize) ``c @ x + offset`` with ``A_ub @ x <= b_ub``, ``A_eq @ x == b_eq``.

    Matrices are dense or sparse. ``bounds`` is one ``(low, high)`` pair or one a variable, with
    ``None`` for no limit; as in SciPy, the default is ``x >= 0``. ``integer`` is ``True`` or one
    flag a variable. ``variables`` and ``rows`` are names, the rows of ``A_ub`` first.

    Backends read the program as ``row_lower <= A @ x <= row_upper``, ``lower <= x <= upper``.

    Examples
    --------
    >>> LinearProgram([3, 5], A_ub=[[1, 2]], b_ub=[4], maximize=True)
    <LinearProgram: maximize over 2 variables and 1 rows>
    """

    c: Floats
    offset: float
    Q: Matrix | None
    A: Matrix
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    integer: Bools
    maximize: bool
    variables: tuple[Hashable, ...] | None
    rows: tuple[Hashable, ...] | None

    def __init__(
        self,
        c: ArrayLike,
        *,
        A_ub: Matrix = None,
        b_ub: ArrayLike | None = None,
        A_eq: Matrix = None,
        b_eq: ArrayLike | None = None,
        bounds: Any = None,
        integer: ArrayLike | None = None,
        maximize: bool = False,
        offset: float = 0.0,
        variables: Names = None,
        rows: Names = None,
    ) -> None:
        if variables is None and hasattr(c, "keys"):  # a Series or a mapping names the variables
            variables = list(c.keys())
        if variables is not None:
            variables = arrays.names(variables, "variables")
            c, bounds, integer = (
                arrays.by_label(given, variables, name)
                for given, name in ((c, "c"), (bounds, "bounds"), (integer, "integer"))
            )
        A_ub, b_ub = _aligned(A_ub, b_ub, variables, "ub")
        A_eq, b_eq = _aligned(A_eq, b_eq, variables, "eq")
        cost = arrays.vector(c, "c")
        n = len(cost)
        if n == 0:
            raise InputError("c is empty: a program needs at least one variable")
        A_ub, ceilings = constraints(A_ub, b_ub, "ub", n)
        A_eq, targets = constraints(A_eq, b_eq, "eq", n)
        lower, upper = _bounds(bounds, n)
        m = len(ceilings) + len(targets)
        vars(self).update(
            c=cost,
            offset=float(arrays.floats(offset, "offset")),
            Q=None,
            A=arrays.stack(A_ub, A_eq),
            row_lower=np.concatenate([np.full(len(ceilings), -np.inf), targets]),
            row_upper=np.concatenate([ceilings, targets]),
            lower=lower,
            upper=upper,
            integer=_flags(integer, n),
            maximize=bool(maximize),
            variables=None if variables is None else arrays.names(variables, "variables", size=n),
            rows=None if rows is None else arrays.names(rows, "rows", size=m),
        )

    @property
    def kind(self) -> str:
        """``lp``, ``milp`` or ``qp``."""
        return "qp" if self.Q is not None else "milp" if self.integer.any() else "lp"

    def write(self, path: str | os.PathLike[str]) -> None:
        """Save the program in MPS or LP format, as the suffix of ``path`` says."""
        from multiagentic.solvers.formats.writing import write_problem

        write_problem(self, path)

    def _objective(self, x: Floats) -> float:
        curvature = 0.0 if self.Q is None else 0.5 * x @ (self.Q @ x)
        return float(self.c @ x + curvature + self.offset)

    def _with(self, **changes: Any) -> Self:
        """A copy with some fields replaced, unchecked."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def with_rows(self, A: Matrix, b: Floats) -> Self:
        """A copy with the rows ``A @ x <= b`` after all others."""
        names = self.rows
        if names is not None:
            names += tuple(f"generated_{len(names) + i}" for i in range(len(b)))
        return self._with(
            A=arrays.stack(self.A, A),
            row_lower=np.concatenate([self.row_lower, np.full(len(b), -np.inf)]),
            row_upper=np.concatenate([self.row_upper, b]),
            rows=names,
        )

    def _minimized(self) -> Self:
        if not self.maximize:
            return self
        Q = None if self.Q is None else -self.Q
        return self._with(c=-self.c, offset=-self.offset, Q=Q, maximize=False)

    def __repr__(self) -> str:
        m, n = self.A.shape
        sense = "maximize" if self.maximize else "minimize"
        whole = f" ({self.integer.sum()} integer)" if self.integer.any() else ""
        return f"<{type(self).__name__}: {sense} over {n} variables{whole} and {m} rows>"


class QuadraticProgram(LinearProgram):
    """Minimize ``x @ Q @ x / 2 + c @ x``, or maximize it if it is concave.

    The other arguments, and the default ``x >= 0``, are those of ``LinearProgram``.
    """

    def __init__(self, Q: Matrix, c: ArrayLike, **linear: Any) -> None:
        super().__init__(c, **linear)
        if hasattr(Q, "columns") and self.variables and set(Q.columns) == set(self.variables):
            Q = Q.loc[list(self.variables), list(self.variables)]
        if self.integer.any():
            raise InputError("a quadratic program cannot have integer variables")
        n = len(self.c)
        square = arrays.matrix(Q, "Q", n)
        if square.shape[0] != n:
            raise InputError(f"Q must be {n} by {n}, but its shape is {square.shape}")
        square = (square + square.T) / 2
        curvature = _least_eigenvalue(-square if self.maximize else square)
        if curvature < -1e-9 * abs(square).max():
            wanted = "negative" if self.maximize else "positive"
            raise InputError(f"the program is not convex: Q must be {wanted} semidefinite")
        vars(self).update(Q=square)


class SetCover(LinearProgram):
    """Choose sets of least total weight so that every element lies in one of them.

    ``sets`` maps each name to its elements, or lists the sets, or is an array (dense or sparse)
    with one row an element and one column a set. ``elements`` are those to cover; the default is
    all that appear. ``weights`` is a list, or a mapping by name. In the solution, ``x`` is 1 for
    a chosen set.
    """

    def __init__(self, sets: Any, *, weights: Any = None, elements: Names = None) -> None:
        labels = list(sets) if isinstance(sets, Mapping) else None
        rows = None if elements is None else arrays.names(elements, "elements")
        if isinstance(sets, np.ndarray) or sparse.issparse(sets):
            covers = sparse.csr_array(arrays.matrix(sets, "sets", sets.shape[-1]) != 0, dtype=float)
        else:
            members = [dict.fromkeys(one) for one in (sets.values() if labels else sets)]
            if rows is None:
                rows = tuple({element: None for one in members for element in one})
            covers = _incidence(members, rows)
        m, n = covers.shape
        if isinstance(weights, Mapping):
            weights = [weights.get(label) for label in labels or range(n)]
        cost = np.ones(n) if weights is None else arrays.vector(weights, "weights", size=n)
        if (cost < 0).any():
            raise InputError("the weights of a set cover cannot be negative")
        super().__init__(
            cost,
            A_eq=covers,
            b_eq=np.ones(m),
            bounds=(0, 1),
            integer=True,
            variables=labels,
            rows=rows,
        )
        vars(self).update(row_upper=np.full(m, np.inf))


@dataclass(frozen=True, init=False, eq=False, repr=False)
class SemidefiniteProgram:
    """Minimize (or maximize) ``<C, X>`` over positive semidefinite matrices ``X``.

    ``A_ub`` and ``A_eq`` list square matrices, dense or sparse, for the constraints
    ``<A_ub[i], X> <= b_ub[i]`` and ``<A_eq[i], X> == b_eq[i]``. Only the symmetric part of each
    matrix counts. ``linear`` is the same program in the entries of ``X``, without the cone.
    """

    linear: LinearProgram
    order: int
    kind = "sdp"

    def __init__(
        self,
        C: Matrix,
        *,
        A_ub: Sequence[Matrix] = (),
        b_ub: ArrayLike = (),
        A_eq: Sequence[Matrix] = (),
        b_eq: ArrayLike = (),
        maximize: bool = False,
        rows: Names = None,
    ) -> None:
        order = len(np.atleast_2d(arrays.floats(arrays.dense(C), "C")))
        linear = LinearProgram(
            _flattened([C], "C", order).toarray()[0],
            A_ub=_flattened(A_ub, "A_ub", order),
            b_ub=b_ub,
            A_eq=_flattened(A_eq, "A_eq", order),
            b_eq=b_eq,
            bounds=(None, None),
            maximize=maximize,
            rows=rows,
        )
        vars(self).update(linear=linear, order=order)

    def _minimized(self) -> Self:
        return self._over(self.linear._minimized())

    def _without_objective(self) -> Self:
        return self._over(self.linear._with(c=np.zeros_like(self.linear.c)))

    def _over(self, linear: LinearProgram) -> Self:
        changed = copy.copy(self)
        vars(changed).update(linear=linear)
        return changed

    def __repr__(self) -> str:
        return f"<SemidefiniteProgram: order {self.order}, {self.linear.A.shape[0]} rows>"


Problem: TypeAlias = LinearProgram | SemidefiniteProgram


def linear_part(problem: Problem) -> LinearProgram:
    return problem.linear if isinstance(problem, SemidefiniteProgram) else problem


def constraints(A: Matrix, b: ArrayLike | None, tag: str, n: int) -> tuple[Matrix, Floats]:
    """A checked pair ``A_ub, b_ub`` or ``A_eq, b_eq``."""
    if (A is None) != (b is None):
        raise InputError(f"A_{tag} and b_{tag} must be given together")
    if A is None:
        return np.empty((0, n)), np.empty(0)
    checked = arrays.matrix(A, f"A_{tag}", n)
    return checked, arrays.vector(b, f"b_{tag}", size=checked.shape[0])


def _aligned(A: Any, b: Any, variables: Names, tag: str) -> tuple[Any, Any]:
    """A DataFrame's columns go by the variables' names, and a Series of limits by its rows'."""
    if not hasattr(A, "columns"):
        return A, b
    if variables is not None and list(A.columns) != list(range(A.shape[1])):
        places = dict(zip(A.columns, range(A.shape[1]), strict=True))
        A = A.iloc[:, arrays.by_label(places, variables, f"A_{tag}")]
    return A, arrays.by_label(b, A.index, f"b_{tag}")


def _bounds(bounds: Any, n: int) -> tuple[Floats, Floats]:
    pairs = np.asarray((0.0, np.inf) if bounds is None else bounds)
    if pairs.shape not in ((2,), (1, 2), (n, 2)):
        raise InputError(f"bounds must be one (low, high) pair or {n} of them")
    if pairs.dtype == object:
        pairs = np.where(pairs == np.array(None), [-np.inf, np.inf], pairs)
    lower, upper = arrays.floats(np.broadcast_to(pairs, (n, 2)).T, "bounds", finite=False)
    if not ((lower < np.inf) & (upper > -np.inf)).all():
        raise InputError("a bound is NaN or infinite on the wrong side; use None for no limit")
    return lower, upper


def _flags(integer: ArrayLike | None, n: int) -> Bools:
    flags = np.asarray(False if integer is None else integer)
    if flags.shape not in ((), (n,)) or not ((flags == 0) | (flags == 1)).all():
        raise InputError(f"integer must be True, False or {n} such flags, one a variable")
    return np.full(n, flags, dtype=bool)


def _least_eigenvalue(square: Matrix) -> float:
    """Found block by block, so that a large sparse matrix is not made dense as a whole."""
    if not sparse.issparse(square):
        return float(linalg.eigvalsh(square, subset_by_index=(0, 0))[0])
    diagonal = square.diagonal()
    dominance = 2 * diagonal - abs(square).sum(axis=1)  # Gershgorin's lower bounds
    _, block = connected_components(square, directed=False)
    least = diagonal.min()
    for label in np.unique(block[dominance < 0]):
        inside = np.flatnonzero(block == label)
        least = min(least, _least_eigenvalue(square[inside][:, inside].toarray()))
    return float(least)


def _incidence(members: Sequence[Iterable[Hashable]], elements: Sequence[Hashable]) -> Matrix:
    row = {element: i for i, element in enumerate(elements)}
    pairs = [(row[e], j) for j, one in enumerate(members) for e in one if e in row]
    places = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return sparse.csr_array((np.ones(len(pairs)), places), shape=(len(row), len(members)))


def _flattened(squares: Sequence[Matrix], name: str, order: int) -> Matrix:
    rows = [sparse.csr_array((0, order * order))]
    for square in squares:
        checked = sparse.csr_array(arrays.matrix(square, name, order))
        if checked.shape[0] != order:
            raise InputError(f"each matrix of {name} must be {order} by {order}")
        rows.append(((checked + checked.T) / 2).reshape(1, -1))
    return sparse.vstack(rows, format="csr")
