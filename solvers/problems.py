"""The programs that the registry solves. All are immutable."""

import copy
import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias, TypedDict, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from multiagentic.solvers import arrays
from multiagentic.solvers.aliases import ByName, FilePath, TableLike
from multiagentic.solvers.arrays import Bools, Floats, Matrix
from multiagentic.solvers.convexity import positive_semidefinite
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.keywords import require_known

Names: TypeAlias = Iterable[Hashable] | None
Interval: TypeAlias = Sequence[float | None]
Bounds: TypeAlias = ArrayLike | Interval | Sequence[Interval] | Mapping[Hashable, Interval] | None


@dataclass(frozen=True, init=False, eq=False, repr=False)
class LinearProgram:
    """A linear program (LP), or a mixed-integer one (MILP).

    Minimize, or maximize, ``c @ x + offset`` with ``A_ub @ x <= b_ub`` and ``A_eq @ x == b_eq``.

    Parameters
    ----------
    c : array_like, mapping or Series
        The objective's coefficients. Labels name the variables.
    A_ub, A_eq : array_like, sparse array or DataFrame, optional
        The coefficients of the inequalities and of the equalities, a row for each.
    b_ub, b_eq : array_like or Series, optional
        Their right-hand sides.
    bounds : pair or sequence of pairs, optional
        One ``(low, high)`` for all variables or one for each, with None for no limit. As in
        SciPy, the default is ``x >= 0``.
    integer : bool or array_like of bool, optional
        Which variables must be integers.
    maximize : bool, default False
        Whether to maximize.
    offset : float, default 0
        The objective's constant term.
    variables, rows : iterable of names, optional
        Names for the variables, and for the rows of ``A_ub`` and then of ``A_eq``.

    Attributes
    ----------
    A : ndarray or sparse array
        Every row. Backends read the program as ``row_lower <= A @ x <= row_upper``.
    row_lower, row_upper : ndarray
        The rows' limits, infinite where there is none.
    lower, upper : ndarray
        The variables' bounds, likewise.
    Q : ndarray, sparse array or None
        The Hessian of a quadratic program.

    Examples
    --------
    >>> LinearProgram([3, 5], A_ub=[[1, 2]], b_ub=[4], maximize=True)
    <LinearProgram: maximize over 2 variables and 1 rows>
    """

    c: Floats
    offset: float
    Q: "Matrix | None"
    A: "Matrix"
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
        c: ByName,
        *,
        A_ub: "TableLike | None" = None,
        b_ub: ArrayLike | None = None,
        A_eq: "TableLike | None" = None,
        b_eq: ArrayLike | None = None,
        bounds: Bounds = None,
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
        inequalities, upper_limits = constraints(A_ub, b_ub, "ub", n)
        equalities, targets = constraints(A_eq, b_eq, "eq", n)
        lower, upper = _bounds(bounds, n)
        m = len(upper_limits) + len(targets)
        vars(self).update(
            c=cost,
            offset=float(arrays.floats(offset, "offset")),
            Q=None,
            A=arrays.stack(inequalities, equalities),
            row_lower=np.concatenate([np.full(len(upper_limits), -np.inf), targets]),
            row_upper=np.concatenate([upper_limits, targets]),
            lower=lower,
            upper=upper,
            integer=_integrality(integer, n),
            maximize=bool(maximize),
            variables=None if variables is None else arrays.names(variables, "variables", size=n),
            rows=None if rows is None else arrays.names(rows, "rows", size=m),
        )

    @property
    def kind(self) -> str:
        """``lp``, ``milp``, ``qp`` or ``miqp``."""
        if self.integer.any():
            return "milp" if self.Q is None else "miqp"
        return "lp" if self.Q is None else "qp"

    def write(self, path: FilePath) -> None:
        """Save the program.

        Parameters
        ----------
        path : str or path
            Its suffix chooses the format, MPS or LP.
        """
        from multiagentic.solvers.formats.writing import write_problem

        write_problem(self, path)

    def with_rows(self, A: TableLike, b: ArrayLike) -> Self:
        """Copy the program, with the rows ``A @ x <= b`` after all others.

        Parameters
        ----------
        A : array_like, sparse array or DataFrame
            The new rows' coefficients.
        b : array_like
            Their upper limits.

        Returns
        -------
        LinearProgram
            If rows have names, each new one is ``generated_`` and its position.
        """
        added, limits = constraints(*_aligned(A, b, self.variables, "ub"), "ub", len(self.c))
        names = self.rows
        if names is not None:
            names += tuple(f"generated_{len(names) + i}" for i in range(len(limits)))
        return self._with(
            A=arrays.stack(self.A, added),
            row_lower=np.concatenate([self.row_lower, np.full(len(limits), -np.inf)]),
            row_upper=np.concatenate([self.row_upper, limits]),
            rows=names,
        )

    def with_rhs(self, changes: Mapping[Hashable, float | Interval]) -> Self:
        """Copy the program, with other right-hand sides for some rows.

        Give the earlier solution to ``solve`` as ``start``, and it resumes from that basis.

        Parameters
        ----------
        changes : mapping or Series
            New limits by row name, or by position if rows have no names. A number replaces the
            row's one limit, or both sides of an equality. A pair ``(low, high)`` sets both.

        Returns
        -------
        LinearProgram
            It shares this program's matrix.

        Examples
        --------
        >>> plan = LinearProgram([3, 5], A_ub=[[1, 2]], b_ub=[4], rows=["wood"])
        >>> plan.with_rhs({"wood": 6}).row_upper
        array([6.])
        """
        if not hasattr(changes, "items"):
            raise InputError("the changes must map each row's name to its new right-hand side")
        lower, upper = self.row_lower.copy(), self.row_upper.copy()
        for name, limit in changes.items():
            try:
                row = self._row_names.index(name)
            except ValueError:
                raise InputError(f"the program has no row {name!r}") from None
            if np.ndim(np.asarray(limit)) == 1:
                (lower[row],), (upper[row],) = _bounds(limit, 1)
                continue
            value = arrays.vector(limit, f"the limit of {name!r}", size=1)[0]
            if lower[row] == upper[row]:
                lower[row] = upper[row] = value
            elif np.isinf(lower[row]) == np.isinf(upper[row]):
                raise InputError(f"the row {name!r} has two limits or none; give it (low, high)")
            elif np.isinf(lower[row]):
                upper[row] = value
            else:
                lower[row] = value
        return self._with(row_lower=lower, row_upper=upper)

    @property
    def _row_names(self) -> Sequence[Hashable]:
        return self.rows or range(len(self.row_lower))

    @property
    def _variable_names(self) -> Sequence[Hashable]:
        return self.variables or range(len(self.c))

    @functools.cached_property
    def _coefficients(self) -> "Coefficients":
        return Coefficients(self.A)

    def _objective(self, x: Floats) -> float:
        quadratic = 0.0 if self.Q is None else 0.5 * x @ (self.Q @ x)
        return float(self.c @ x + quadratic + self.offset)

    def _with(self, **changes: Any) -> Self:
        """A copy with some fields replaced, unchecked."""
        changed = copy.copy(self)
        coefficients = Coefficients(changes["A"]) if "A" in changes else self._coefficients
        vars(changed).update(changes, _coefficients=coefficients)
        return changed

    def _minimized(self) -> Self:
        if not self.maximize:
            return self
        Q = None if self.Q is None else -self.Q
        return self._with(c=-self.c, offset=-self.offset, Q=Q, maximize=False)

    def _relaxed(self) -> Self:
        return self._with(integer=np.zeros_like(self.integer))

    def _without_objective(self) -> Self:
        return self._with(c=np.zeros_like(self.c), Q=None, offset=0.0)

    def __repr__(self) -> str:
        m, n = self.A.shape
        sense = "maximize" if self.maximize else "minimize"
        integers = f" ({self.integer.sum()} integer)" if self.integer.any() else ""
        return f"<{type(self).__name__}: {sense} over {n} variables{integers} and {m} rows>"


class Coefficients:
    """What every check needs of a matrix, worked out once for all programs that share it."""

    def __init__(self, A: Matrix) -> None:
        self._A = A

    @property
    def absolute(self) -> Matrix:
        """The entries' sizes. A dense copy is quick to make and costly to keep."""
        return np.abs(self._A) if isinstance(self._A, np.ndarray) else self._sparse_absolute

    @functools.cached_property
    def row_norms(self) -> Floats:
        """The largest size in each row."""
        if not self._A.shape[0]:
            return np.empty(0)
        return arrays.dense(self.absolute.max(axis=1)).ravel()

    @functools.cached_property
    def _sparse_absolute(self) -> Matrix:
        return abs(self._A)


class LinearArguments(TypedDict, total=False):
    A_ub: "TableLike | None"
    b_ub: ArrayLike | None
    A_eq: "TableLike | None"
    b_eq: ArrayLike | None
    bounds: Bounds
    integer: ArrayLike | None
    maximize: bool
    offset: float
    variables: Names
    rows: Names


class QuadraticProgram(LinearProgram):
    """A convex quadratic program (QP), or a mixed-integer one (MIQP).

    Minimize ``x @ Q @ x / 2 + c @ x``, or maximize it if it is concave.

    Parameters
    ----------
    Q : array_like, sparse array or DataFrame
        The Hessian, of which only the symmetric part counts. If it misses being semidefinite by
        no more than rounding to single precision explains, its diagonal is enlarged just enough.
    c : array_like, mapping or Series
        The linear coefficients.
    **linear
        The other arguments of ``LinearProgram``. Here too the default is ``x >= 0``.

    Examples
    --------
    >>> QuadraticProgram([[2, 0], [0, 2]], [-1, -3], integer=True).kind
    'miqp'
    """

    def __init__(self, Q: TableLike, c: ByName, **linear: Unpack[LinearArguments]) -> None:
        require_known(linear, QuadraticProgram, LinearArguments)
        super().__init__(c, **linear)
        n = len(self.c)
        hessian = arrays.matrix(_in_order(Q, self.variables), "Q", n)
        if hessian.shape[0] != n:
            raise InputError(f"Q must be {n} by {n}, but its shape is {hessian.shape}")
        sign = -1.0 if self.maximize else 1.0
        convex = positive_semidefinite(sign * (hessian + hessian.T) / 2)
        if convex is None:
            wanted = "negative" if self.maximize else "positive"
            raise InputError(
                f"the program is not convex: Q must be {wanted} semidefinite. If it was rounded, "
                "give it with seven digits or more"
            )
        vars(self).update(Q=sign * convex)


class SetCover(LinearProgram):
    """Choose sets of least total weight so that every element lies in one of them.

    In the solution, ``x`` is 1 for a chosen set.

    Parameters
    ----------
    sets : mapping, sequence or array
        Each name's elements, or a list of the sets, or an incidence matrix (dense or sparse) with
        a row for each element and a column for each set.
    weights : array_like or mapping, optional
        Each set's weight; 1 by default.
    elements : iterable of names, optional
        Those to cover; all that appear by default.

    Examples
    --------
    >>> SetCover({"north": ["a", "b"], "south": ["b", "c"]}).rows
    ('a', 'b', 'c')
    """

    def __init__(
        self,
        sets: "Mapping[Hashable, Iterable[Hashable]] | Iterable[Iterable[Hashable]] | Matrix",
        *,
        weights: "ByName | None" = None,
        elements: Names = None,
    ) -> None:
        labels = list(sets) if isinstance(sets, Mapping) else None
        rows = None if elements is None else arrays.names(elements, "elements")
        if isinstance(sets, np.ndarray) or sparse.issparse(sets):
            incidence = arrays.matrix(sets, "sets", np.shape(cast(Floats, sets))[-1])
            covers = sparse.csr_array(incidence != 0, dtype=float)
        else:
            listed = sets.values() if isinstance(sets, Mapping) else sets
            members = [dict.fromkeys(one) for one in listed]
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
    """A semidefinite program (SDP): optimize ``<C, X>`` over positive semidefinite ``X``.

    Matrices are dense or sparse, and only the symmetric part of each counts.

    Parameters
    ----------
    C : array_like or sparse array
        The objective's square matrix.
    A_ub, A_eq : sequence of matrices, default ()
        For the constraints ``<A_ub[i], X> <= b_ub[i]`` and ``<A_eq[i], X> == b_eq[i]``.
    b_ub, b_eq : array_like, default ()
        Their right-hand sides.
    maximize : bool, default False
        Whether to maximize.
    rows : iterable of names, optional
        Names for the inequalities and then the equalities.

    Attributes
    ----------
    linear : LinearProgram
        The same program in the entries of ``X``, without the cone.
    order : int
        The number of rows of ``X``.
    kind : str
        ``sdp``.

    Examples
    --------
    >>> SemidefiniteProgram([[2, 1], [1, 2]], A_eq=[np.eye(2)], b_eq=[1])
    <SemidefiniteProgram: order 2, 1 rows>
    """

    linear: LinearProgram
    order: int
    kind = "sdp"

    def __init__(
        self,
        C: TableLike,
        *,
        A_ub: Sequence[TableLike] = (),
        b_ub: ArrayLike = (),
        A_eq: Sequence[TableLike] = (),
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
        return self._with_linear_part(self.linear._minimized())

    def _without_objective(self) -> Self:
        return self._with_linear_part(self.linear._without_objective())

    def _with_linear_part(self, linear: LinearProgram) -> Self:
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


def _integrality(integer: ArrayLike | None, n: int) -> Bools:
    flags = np.asarray(False if integer is None else integer)
    if flags.shape not in ((), (n,)) or not ((flags == 0) | (flags == 1)).all():
        raise InputError(f"integer must be True, False or {n} such flags, one a variable")
    return np.full(n, flags, dtype=bool)


def _in_order(Q: Any, variables: Sequence[Hashable] | None) -> Any:
    """A DataFrame that is labelled by the variables, in their order."""
    if hasattr(Q, "columns") and variables and set(Q.columns) == set(variables):
        return Q.loc[list(variables), list(variables)]
    return Q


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
