"""The uniform distribution on a polytope."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multiagentic.models.hypotheses.distribution import WeightDistribution
from multiagentic.models.hypotheses.truncated_prior import TruncatedPrior
from multiagentic.solvers import InputError, LinearProgram, arrays, magnitudes
from multiagentic.solvers.aliases import TableLike
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.problems import Bounds
from multiagentic.solvers.threads import one_thread
from multiagentic.solvers.walk.subspace import full_dimensional_form, require_variables


class Polytope(WeightDistribution):
    """The uniform distribution on a bounded set of linear inequalities and equalities.

    The set may be flat. The equalities that its inequalities imply are found, and the draws are
    uniform in the space that is left. A limit of 1e20 or more stands for none, as in LP files.

    Parameters
    ----------
    A : array-like, DataFrame, sparse matrix or None
        A row for each inequality of ``A @ x <= b``, or None if there is none.
    b : array-like or None
        The right-hand sides.
    A_eq, b_eq : array-like, optional
        The equalities ``A_eq @ x == b_eq``.
    bounds : pair, or a sequence, mapping or DataFrame of pairs, optional
        One ``(low, high)`` for all variables or one for each, with None for no limit. By default
        there are none, whereas a ``LinearProgram`` has ``x >= 0``.
    names : sequence, optional
        A name for each variable. By default, a DataFrame's columns, or else positions.
    solver : str, optional
        The backend that finds implied equalities, with one linear program.

    Attributes
    ----------
    dimension : int
        The dimension of the set: its variables less its independent equalities.

    References
    ----------
    .. [1] Gryazina and Polyak (2014), Random Sampling: Billiard Walk Algorithm.
    .. [2] Freund, Roundy and Todd (1985), Identifying the Set of Always-Active Constraints in a
       System of Linear Inequalities by a Single Linear Program.

    Examples
    --------
    >>> shares = Polytope(None, None, A_eq=[[1, 1, 1]], b_eq=[1], bounds=(0, None))
    >>> shares.dimension
    2
    >>> shares.sample(rng=0)["posterior"]["w"].values.mean(axis=(0, 1)).round(1).tolist()
    [0.3, 0.3, 0.3]
    """

    @accepts_polars
    def __init__(
        self,
        A: "TableLike | None",
        b: ArrayLike | None,
        *,
        A_eq: "TableLike | None" = None,
        b_eq: ArrayLike | None = None,
        bounds: Bounds = None,
        names: Sequence[Hashable] | None = None,
        solver: str | None = None,
    ) -> None:
        self._set_up(_as_program(A, b, A_eq, b_eq, bounds, names), solver)

    @classmethod
    def from_program(cls, program: LinearProgram, *, solver: str | None = None) -> Self:
        """Take a linear program's feasible set, and its names. The objective is ignored.

        Parameters
        ----------
        program : LinearProgram
            It may have no integer variables.
        solver : str, optional
            The backend that finds implied equalities.

        Returns
        -------
        Polytope
            The uniform distribution on the feasible points.
        """
        if not isinstance(program, LinearProgram):
            raise InputError(f"program must be a LinearProgram, not a {type(program).__name__}")
        if program.integer.any():
            raise InputError("the program has integer variables, so its points are no polytope")
        polytope = cls.__new__(cls)
        polytope._set_up(program, solver)
        return polytope

    def _set_up(self, program: LinearProgram, solver: str | None) -> None:
        require_variables(*program.A.shape)
        self._coords = {"weight": list(program.variables or range(len(program.c)))}
        magnitudes.require_column_scales(_dense(program.A), self._coords["weight"])
        with one_thread():
            rows, limits, coordinates, interior = full_dimensional_form(program, solver)
        self._truncated = TruncatedPrior("uniform", rows, limits, coordinates, interior)
        self._varying = np.asarray(coordinates.basis.any(axis=1))
        self.dimension = len(self._truncated.walk.centre)  # the walk refuses an unbounded set

    def __repr__(self) -> str:
        return f"<Polytope: {self._shape[0]} variables, dimension {self.dimension}>"


def _as_program(
    A: Any, b: Any, A_eq: Any, b_eq: Any, bounds: Any, names: Sequence[Hashable] | None
) -> LinearProgram:
    if isinstance(A, LinearProgram):
        raise InputError("A is a program, which Polytope.from_program takes")
    if (A is None) != (b is None):
        raise InputError("A and b must be given together")
    if isinstance(bounds, pd.DataFrame):  # a row for each variable
        pairs, index = bounds.to_numpy().tolist(), bounds.index
        is_numbered = index.equals(pd.RangeIndex(len(index)))
        bounds = pairs if is_numbered else pd.Series(pairs, index)
    matrices = {name: M for name, M in (("A", A), ("A_eq", A_eq)) if M is not None}
    shapes = [_matrix_shape(M, name) for name, M in matrices.items()]
    labels = [list(M.columns) for M in matrices.values() if hasattr(M, "columns")]
    if names is None:
        names = labels[0] if labels else list(bounds.keys()) if hasattr(bounds, "items") else None
    if shapes:
        size = shapes[0][1]
    elif bounds is not None and (names is not None or np.ndim(bounds) == 2):
        size = len(bounds if names is None else names)
    else:
        raise InputError("a polytope needs A and b, A_eq and b_eq, or bounds for each variable")
    if names is not None:
        names = arrays.names(names, "names", size=size)
    if hasattr(A, "columns"):
        if not set(A.columns) & set(names or ()):
            A = A.to_numpy()  # renamed by position
        else:
            b = arrays.by_label(b, A.index, "b")
    if b is not None:
        b = arrays.vector(b, "b", size=shapes[0][0], finite=False)
        b = arrays.vector(np.where(b == np.inf, magnitudes.COMPARED, b), "b")
    return LinearProgram(
        np.zeros(size),
        A_ub=A,
        b_ub=b,
        A_eq=A_eq,
        b_eq=b_eq,
        bounds=(None, None) if bounds is None else bounds,
        variables=names,
    )


def _matrix_shape(M: Any, name: str) -> tuple[int, ...]:
    shape = M.shape if hasattr(M, "toarray") else arrays.floats(M, name).shape
    if len(shape) != 2:
        raise InputError(f"{name} must be a matrix, but its shape is {shape}")
    return tuple(shape)


def _dense(M: Any) -> Floats:
    return np.asarray(M.toarray() if hasattr(M, "toarray") else M)
