"""The programs that the registry solves. All are immutable."""

import copy
import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from multiagentic.solvers import arrays
from multiagentic.solvers.aliases import ByName, FilePath, TableLike
from multiagentic.solvers.arrays import Bools, Floats, Matrix
from multiagentic.solvers.convexity import positive_semidefinite
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.keywords import require_known
from multiagentic.solvers.validation import (
    align_by_label,
    flatten_symmetric,
    in_variable_order,
    read_bounds,
    read_constraints,
    read_integrality,
)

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

    @accepts_polars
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
        A_ub, b_ub = align_by_label(A_ub, b_ub, variables, "ub")
        A_eq, b_eq = align_by_label(A_eq, b_eq, variables, "eq")
        cost = arrays.vector(c, "c")
        n = len(cost)
        if n == 0:
            raise InputError("c is empty: a program needs at least one variable")
        inequalities, upper_limits = read_constraints(A_ub, b_ub, "ub", n)
        equalities, targets = read_constraints(A_eq, b_eq, "eq", n)
        lower, upper = read_bounds(bounds, n)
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
            integer=read_integrality(integer, n),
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

    @accepts_polars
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
        added, limits = read_constraints(
            *align_by_label(A, b, self.variables, "ub"), "ub", len(self.c)
        )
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
                (lower[row],), (upper[row],) = read_bounds(limit, 1)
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

    @accepts_polars
    def __init__(self, Q: TableLike, c: ByName, **linear: Unpack[LinearArguments]) -> None:
        require_known(linear, QuadraticProgram, LinearArguments)
        super().__init__(c, **linear)
        n = len(self.c)
        hessian = arrays.matrix(in_variable_order(Q, self.variables), "Q", n)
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

    @accepts_polars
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
            flatten_symmetric([C], "C", order).toarray()[0],
            A_ub=flatten_symmetric(A_ub, "A_ub", order),
            b_ub=b_ub,
            A_eq=flatten_symmetric(A_eq, "A_eq", order),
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
