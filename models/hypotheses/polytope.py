"""A truncated prior as a PyMC variable, and the uniform distribution on a polytope."""

import functools
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from multiagentic.models.hypotheses.truncated_prior import TruncatedPrior
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.aliases import PyMCModel, TableLike
from multiagentic.solvers.walk.billiard import BilliardWalk
from multiagentic.solvers.walk.geometry import EmptyInteriorError

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable


class PyMCPrior(TruncatedPrior):
    """A truncated prior that can join a PyMC model. PyMC is loaded on first use."""

    def variable(self, name: str) -> "TensorVariable":
        """Add the weights to the PyMC model in context. ``pm.sample`` moves them by the walk.

        Parameters
        ----------
        name : str
            The variable's name. Its dimension is ``{name}_weight``.

        Returns
        -------
        TensorVariable
            A random vector, whose log-density lacks its normalizing constant.
        """
        from multiagentic.models.hypotheses.pymc_step import random_variable

        return random_variable(self, name, f"{name}_weight")

    @functools.cached_property
    def model(self) -> PyMCModel:
        """A ``pm.Model`` with the one variable ``w``."""
        from multiagentic.models.hypotheses.pymc_step import pm, random_variable

        with pm.Model() as model:
            random_variable(self, "w", "weight")
        return model


class Polytope(PyMCPrior):
    """The uniform distribution on ``A @ x <= b``, which must be bounded and not flat.

    Parameters
    ----------
    A : array-like or sparse matrix
        A row for each inequality.
    b : array-like
        The right-hand sides.
    names : sequence, optional
        A name for each coordinate. By default, positions.

    References
    ----------
    .. [1] Gryazina and Polyak (2014), Random Sampling: Billiard Walk Algorithm.

    Examples
    --------
    >>> triangle = Polytope([[-1, 0], [0, -1], [1, 1]], [0, 0, 1])
    >>> triangle.sample(rng=0)["posterior"]["w"].values.mean(axis=(0, 1)).round(1).tolist()
    [0.3, 0.3]
    """

    def __init__(
        self, A: TableLike, b: ArrayLike, *, names: Sequence[Hashable] | None = None
    ) -> None:
        rows = arrays.floats(A.toarray() if hasattr(A, "toarray") else A, "A")
        if rows.ndim != 2:
            raise InputError(f"A must be a matrix, but its shape is {rows.shape}")
        m, d = rows.shape
        limits = arrays.vector(b, "b", size=m)
        self._names = range(d) if names is None else arrays.names(names, "names", size=d)
        magnitudes.require_column_scales(np.c_[rows, limits], [*self._names, "b"])
        binding = np.flatnonzero(rows.any(axis=1) | (limits < 0))
        try:
            self._walk = BilliardWalk(rows[binding], limits[binding])
        except EmptyInteriorError as error:
            raise EmptyInteriorError(binding[error.rows]) from None
