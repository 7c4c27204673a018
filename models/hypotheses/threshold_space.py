"""The version space of thresholds on one number, under a uniform prior."""

from typing import Any

import numpy as np

from multiagentic.models.hypotheses.version_space import VersionSpace, positives, row_names
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Floats


class ThresholdVersionSpace(VersionSpace):
    """A number is positive from a threshold up, and that is uniform on ``bounds``.

    ``interval`` is where the labels leave it.

    Examples
    --------
    >>> space = ThresholdVersionSpace([0.2, 0.7], [0, 1])
    >>> space.certainty([0.3], [0.4])["certainty"].round(6).tolist()
    [0.2]
    """

    def __init__(self, X: Any, y: Any, *, bounds: tuple[float, float] = (0.0, 1.0)) -> None:
        x, (low, high) = (
            arrays.vector(np.ravel(X), "X", size=len(X)),
            arrays.vector(bounds, "bounds", size=2),
        )
        if low >= high:
            raise InputError(f"bounds must be (low, high), not {bounds}")
        arrays.require_same_order(X, y=y)
        is_positive = positives(y, len(x))
        low, high = x[~is_positive].max(initial=low), x[is_positive].min(initial=high)
        if low >= high:
            rows = row_names(X, np.flatnonzero(np.where(is_positive, x == high, x == low)))
            raise InputError(
                f"the version space is empty or flat: no threshold within {bounds} separates the "
                f"rows {rows}"
            )
        self.interval = float(low), float(high)

    def _batches(self, X: Any, draws: int, rng: np.random.Generator) -> Floats:
        return np.interp(arrays.vector(np.ravel(X), "X", size=len(X)), self.interval, (0, 1))[None]
