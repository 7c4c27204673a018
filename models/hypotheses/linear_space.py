"""The linear classifiers that agree with labelled points: a cone of weights, under a prior."""

import functools
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multiagentic.models.hypotheses.convergence import check_convergence
from multiagentic.models.hypotheses.hypothesis_class import HypothesisClass, row_positions
from multiagentic.models.hypotheses.linear import LinearClass
from multiagentic.models.hypotheses.polytope import PyMCPrior
from multiagentic.models.hypotheses.version_space import (
    BATCHES,
    VersionSpace,
    labelled_rows,
    positives,
    row_names,
)
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.aliases import ColumnLike, TableLike
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.threads import one_thread
from multiagentic.solvers.walk.billiard import BilliardWalk, require_size
from multiagentic.solvers.walk.geometry import EmptyInteriorError, cone_interior_point

PRIORS = ("box", "ball", "sphere", "gaussian")
_CHAINS = 4


class LinearVersionSpace(PyMCPrior, VersionSpace):
    """The weights ``w`` for which ``w @ x >= 0`` at exactly the positive rows.

    Parameters
    ----------
    X : array-like, DataFrame or LinearClass
        The labelled rows, in numbers. Or a class, whose encoded features are used, with any labels
        that it was given; every method then takes positions of that class's rows.
    y : array-like
        A label for each row, or for each of the class's ``rows``.
    prior : {"box", "ball", "sphere", "gaussian"}, default "box"
        Uniform on the box [-1, 1], the unit ball or the unit sphere, or standard normal. The last
        three give the same classifiers. Every prior depends on the features' units.
    intercept : bool, default True
        Add an intercept, as the last weight.
    rows : array-like of int, optional
        With a class, the positions that ``y`` labels. By default, all.

    References
    ----------
    .. [1] Gryazina and Polyak (2014), Random Sampling: Billiard Walk Algorithm.

    Examples
    --------
    >>> space = LinearVersionSpace([[0.0], [1.0]], [0, 1])
    >>> space.chance([[-1.0], [2.0]], rng=0)["chance"].tolist()
    [0.0, 1.0]
    >>> line = LinearClass([[-1.0], [0.0], [1.0], [2.0]])
    >>> LinearVersionSpace(line, [0, 1], rows=[1, 2]).chance([0, 3], rng=0)["chance"].tolist()
    [0.0, 1.0]
    """

    def __init__(
        self,
        X: "TableLike | LinearClass",
        y: ColumnLike,
        *,
        prior: str = "box",
        intercept: bool = True,
        rows: ArrayLike | None = None,
    ) -> None:
        self._prior = arrays.choice(prior, "prior", PRIORS)
        self._has_intercept = bool(intercept)
        self._class_features: Floats | None = None
        if isinstance(X, HypothesisClass):
            if not isinstance(X, LinearClass):
                raise InputError(f"X is a {type(X).__name__}, which FiniteVersionSpace takes")
            self._class_features = X.features
            labelled, y = labelled_rows(X, rows, y)
            X = pd.DataFrame(X.features[labelled], labelled, X.feature_names)
        elif rows is not None:
            raise InputError("rows are positions in a class, so X must then be a LinearClass")
        self._columns = list(X.columns) if isinstance(X, pd.DataFrame) else None
        design = self._design_matrix(X)
        require_size(*design.shape)
        n_features = design.shape[1] - self._has_intercept
        names = [str(name) for name in self._columns or range(n_features)]
        if intercept:
            names.append("intercept")
        self._names = arrays.names(names, "the weights")
        magnitudes.require_column_scales(design, self._names)
        if design.shape[1] == 1 and prior == "sphere":
            raise InputError("a sphere needs two or more weights")
        arrays.require_same_order(X, y=y)
        is_positive = positives(y, len(design))
        binding = np.flatnonzero(design.any(axis=1) | ~is_positive)  # 0 is positive for every w
        self._constraints = np.where(is_positive[:, None], design, -design)[binding]
        self._interior = np.ones(design.shape[1])
        try:
            if len(binding):
                with one_thread():
                    self._interior = cone_interior_point(self._constraints)
        except EmptyInteriorError as error:
            classifier = "classifier" if intercept else "classifier through the origin"
            raise InputError(
                f"the version space is empty or flat: no linear {classifier} strictly separates "
                f"the rows {row_names(X, binding[error.rows])}"
            ) from None

    @functools.cached_property
    def _walk(self) -> BilliardWalk:  # type: ignore[override]
        norm = "box" if self._prior == "box" else "ball"
        zeros = np.zeros(len(self._constraints))
        return BilliardWalk(-self._constraints, zeros, norm=norm, interior=self._interior)

    def _batch_means(self, X: Any, draws: int, rng: np.random.Generator) -> Floats:
        if self._class_features is not None:
            X = self._class_features[row_positions(X, len(self._class_features))]
        design = self._design_matrix(X)
        if design.shape[1] != len(self._names):
            raise InputError(f"X needs {len(self._names) - self._has_intercept} columns")
        batch_size = -(-draws // BATCHES)
        w, rejected = self._draw_chains(_CHAINS, batch_size * BATCHES // _CHAINS, rng)
        check_convergence(w, rejected)
        blocks = np.array_split(design, 1 + len(design) * draws // (BATCHES * 10**6))  # for memory
        means = []
        with one_thread():
            for batch in w.reshape(BATCHES, batch_size, -1):
                shares = [(batch @ block.T >= 0).mean(axis=0) for block in blocks]
                means.append(np.concatenate(shares))
        return np.array(means)

    def _design_matrix(self, X: Any) -> Floats:
        if self._columns and isinstance(X, pd.DataFrame):
            if absent := [name for name in self._columns if name not in X.columns]:
                raise InputError(f"X has no column {absent[0]!r}")
            X = X[self._columns]
        rows = arrays.floats(X.toarray() if hasattr(X, "toarray") else X, "X")
        if rows.ndim != 2:
            raise InputError(f"X must have rows and columns, but its shape is {rows.shape}")
        return np.column_stack([rows, np.ones(len(rows))]) if self._has_intercept else rows

    def __repr__(self) -> str:
        return f"<LinearVersionSpace: {len(self._names)} weights, {self._prior} prior>"
