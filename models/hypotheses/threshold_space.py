"""The version space of thresholds on one number, under a uniform prior."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multiagentic.models.hypotheses.hypothesis_class import HypothesisClass, row_positions
from multiagentic.models.hypotheses.stumps import StumpClass
from multiagentic.models.hypotheses.version_space import (
    VersionSpace,
    labelled_rows,
    positives,
    row_names,
)
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ColumnLike
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.frames import accepts_polars


class ThresholdVersionSpace(VersionSpace):
    """A number is positive from a threshold up, and the threshold is uniform a priori.

    Parameters
    ----------
    X : array-like or StumpClass
        The labelled numbers. Or the stumps on one feature, of which those that say yes above
        their threshold are kept; every method then takes positions of that class's rows.
    y : array-like
        A label for each number, or for each of the class's ``rows``.
    bounds : (float, float), default (0.0, 1.0)
        The support of the prior.
    rows : array-like of int, optional
        With a class, the positions that ``y`` labels. By default, all.

    Attributes
    ----------
    interval : (float, float)
        Where the labels leave the threshold.

    Examples
    --------
    >>> space = ThresholdVersionSpace([0.2, 0.7], [0, 1])
    >>> space.certainty([0.3], [0.4])["certainty"].round(6).tolist()
    [0.2]
    """

    @accepts_polars
    def __init__(
        self,
        X: "ColumnLike | StumpClass",
        y: ColumnLike,
        *,
        bounds: tuple[float, float] = (0.0, 1.0),
        rows: ArrayLike | None = None,
    ) -> None:
        self._class_values: Floats | None = None
        if isinstance(X, HypothesisClass):
            if not isinstance(X, StumpClass) or len(X.feature_names) != 1:
                raise InputError("the class of a threshold is a StumpClass of one numeric column")
            self._class_values = X.features[:, 0]
            labelled, y = labelled_rows(X, rows, y)
            X = pd.Series(self._class_values[labelled], labelled)
        elif rows is not None:
            raise InputError("rows are positions in a class, so X must then be a StumpClass")
        x = _numbers(X)
        low, high = arrays.vector(bounds, "bounds", size=2)
        if low >= high:
            raise InputError(f"bounds must be (low, high), not {bounds}")
        arrays.require_same_order(X, y=y)
        is_positive = positives(y, len(x))
        low, high = x[~is_positive].max(initial=low), x[is_positive].min(initial=high)
        if low >= high:
            names = row_names(X, np.flatnonzero(np.where(is_positive, x == high, x == low)))
            raise InputError(
                f"the version space is empty or flat: no threshold within {bounds} separates the "
                f"rows {names}"
            )
        self.interval = float(low), float(high)

    def _batch_means(self, X: Any, draws: int, rng: np.random.Generator) -> Floats:
        if self._class_values is not None:
            X = self._class_values[row_positions(X, len(self._class_values))]
        return np.interp(_numbers(X), self.interval, (0, 1))[None]


def _numbers(X: Any) -> Floats:
    return arrays.vector(np.ravel(X), "X", size=len(X))
