"""The linear classifiers that agree with labelled points: a cone of weights."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.hypotheses.polytope import Region, diagnose
from multiagentic.models.hypotheses.version_space import BATCHES, VersionSpace, positives, row_names
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.threads import one_thread
from multiagentic.solvers.walk.geometry import NoRoomError, inside_cone
from multiagentic.solvers.walk.walking import Walk, require_size

PRIORS = ("box", "ball", "sphere", "gaussian")


class LinearVersionSpace(Region, VersionSpace):
    """Weights ``w`` for which ``w @ x >= 0`` at exactly the positive rows; the intercept is last.

    ``prior`` is uniform on the ``box`` [-1, 1], the unit ``ball`` or the unit ``sphere``, or a
    standard ``gaussian``. The last three give the same classifiers. Every prior depends on the
    features' units.

    Examples
    --------
    >>> space = LinearVersionSpace([[0.0], [1.0]], [0, 1])
    >>> space.chance([[-1.0], [2.0]], rng=0)["chance"].tolist()
    [0.0, 1.0]
    """

    def __init__(self, X: Any, y: Any, *, prior: str = "box", intercept: bool = True) -> None:
        self._prior, self._intercept = arrays.choice(prior, "prior", PRIORS), bool(intercept)
        self._columns = list(X.columns) if isinstance(X, pd.DataFrame) else None
        rows = self._rows(X)
        require_size(*rows.shape)
        names = map(str, self._columns or range(rows.shape[1] - self._intercept))
        self._names = arrays.names([*names, *["intercept"] * self._intercept], "the weights")
        magnitudes.require_column_scales(rows, self._names)
        if rows.shape[1] == 1 and prior == "sphere":
            raise InputError("a sphere needs two or more weights")
        arrays.require_same_order(X, y=y)
        is_positive = positives(y, len(rows))
        binding = np.flatnonzero(rows.any(axis=1) | ~is_positive)  # 0 is positive for every w
        self._signed = np.where(is_positive[:, None], rows, -rows)[binding]
        try:
            with one_thread():
                self._inside = inside_cone(self._signed) if len(binding) else np.ones(rows.shape[1])
        except NoRoomError as error:
            raise InputError(
                f"the version space is empty or flat: no linear classifier"
                f"{' through the origin' * (not intercept)} strictly separates the rows "
                f"{row_names(X, binding[error.rows])}"
            ) from None

    @functools.cached_property
    def _walk(self) -> Walk:  # type: ignore[override]
        norm = "box" if self._prior == "box" else "ball"
        return Walk(-self._signed, np.zeros(len(self._signed)), norm=norm, inside=self._inside)

    def _batches(self, X: Any, draws: int, rng: np.random.Generator) -> Floats:
        rows = self._rows(X)
        if rows.shape[1] != len(self._names):
            raise InputError(f"X needs {len(self._names) - self._intercept} columns")
        w, rejected = self._chains(4, -(-draws // BATCHES) * BATCHES // 4, rng)
        diagnose(w, rejected)
        parts = np.array_split(rows, 1 + len(rows) * draws // (BATCHES * 10**6))
        with one_thread():
            batches = w.reshape(BATCHES, -1, rows.shape[1])
            return np.array(
                [np.concatenate([(b @ p.T >= 0).mean(axis=0) for p in parts]) for b in batches]
            )

    def _rows(self, X: Any) -> Floats:
        if self._columns and isinstance(X, pd.DataFrame):
            if absent := [name for name in self._columns if name not in X.columns]:
                raise InputError(f"X has no column {absent[0]!r}")
            X = X[self._columns]
        rows = arrays.floats(X.toarray() if hasattr(X, "toarray") else X, "X")
        if rows.ndim != 2:
            raise InputError(f"X must have rows and columns, but its shape is {rows.shape}")
        return np.column_stack([rows, np.ones(len(rows))]) if self._intercept else rows

    def __repr__(self) -> str:
        return f"<LinearVersionSpace: {len(self._names)} weights, {self._prior} prior>"
