"""The gap of a linear model between two normal groups, from made-up rows (Algorithms 20 to 22).

After whitening, a group's rate of yes is Φ of the boundary's signed distance from the mean. Binary
searches find where the boundary cuts each axis, and those cuts give the distance.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import special, stats

from multiagentic.fairness.black_box import Classifier, as_classifier
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.aliases import Name, TableLike
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Result, warn

_LEVEL = 1e-3  # of the test that a group's columns are normal
NormalGroup: TypeAlias = "TableLike | stats.multivariate_normal"


@dataclass(frozen=True, repr=False, kw_only=True)
class GaussianGap(Result):
    """A linear model's parity gap between two normal groups.

    Attributes
    ----------
    estimate : float
        The first of the two ``rates`` less the second.
    interval : tuple of float
        It holds the gap if the model is linear and both groups are normal.
    rates : tuple of float
        Each group's rate of yes.
    cost : int
        The number of queries.
    notes : tuple of str
        Each group whose rows are not normal.
    """

    estimate: float
    interval: tuple[float, float]
    rates: tuple[float, float]
    cost: int
    notes: tuple[str, ...]

    def describe(self) -> str:
        return (
            f"From {self.cost:,} made-up rows, the gap lies between {self.interval[0]:.4f} and "
            f"{self.interval[1]:.4f}, provided that the model is linear and both groups are normal."
        )

    def _details(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


@accepts_polars
def gaussian_gap(
    predict: Classifier,
    first: NormalGroup,
    second: NormalGroup,
    *,
    epsilon: float = 0.01,
    positive: Name = None,
) -> GaussianGap:
    """Estimate a linear model's gap from about ``d log(d / epsilon)`` membership queries.

    Parameters
    ----------
    predict : callable or estimator
        The black box. It must answer for any numbers, however unlike a real row.
    first, second : scipy.stats.multivariate_normal or array-like
        Each group's distribution, or rows to fit one to.
    epsilon : float, default 0.01
        The largest error of the estimate.
    positive : hashable, optional
        The decision that counts as yes, if decisions are not yes and no.

    Returns
    -------
    GaussianGap
        The estimate and its interval, by Algorithms 20 to 22 of [1]_.

    References
    ----------
    .. [1] Yan, *Machine Learning for Our Multi-agentic World*, chapter 6.

    Examples
    --------
    >>> groups = stats.multivariate_normal([1, 0]), stats.multivariate_normal([0, 0])
    >>> round(gaussian_gap(lambda rows: rows[:, 0] > 0, *groups, epsilon=0.001).estimate, 2)
    0.34
    """
    epsilon, box = arrays.number(epsilon, "epsilon", 1e-9, 0.5), as_classifier(predict, positive)
    notes, cost = list[str](), 0
    normals = [_normal(first, "first", notes), _normal(second, "second", notes)]
    if len(normals[0][0]) != len(normals[1][0]):
        raise InputError("the two groups must have the same columns")

    def rate(mean: Floats, root: Floats) -> float:
        def ask(points: Floats) -> Bools:
            nonlocal cost
            cost, rows = cost + len(points), mean + points @ root.T
            return box(
                pd.DataFrame(rows, columns=first.columns)
                if isinstance(first, pd.DataFrame)
                else rows
            )

        return _positive_rate(ask, root.shape[1], epsilon / 2)

    rates = rate(*normals[0]), rate(*normals[1])
    warn(*notes)
    gap = rates[0] - rates[1]
    interval = max(-1.0, gap - epsilon), min(1.0, gap + epsilon)
    return GaussianGap(estimate=gap, interval=interval, rates=rates, cost=cost, notes=tuple(notes))


def _normal(group: Any, name: str, notes: list[str]) -> tuple[Floats, Floats]:
    """The mean, and a root of the covariance with a column for each direction that varies."""
    if hasattr(group, "logpdf"):
        mean, covariance = arrays.vector(group.mean, "the mean"), np.atleast_2d(group.cov)
    else:
        rows = arrays.floats(group, f"the {name} group")
        if rows.ndim != 2 or len(rows) < 20:
            raise InputError(f"the {name} group must be a table with at least 20 rows")
        names = getattr(group, "columns", range(rows.shape[1]))
        magnitudes.require_column_scales(rows, names)
        mean, covariance = rows.mean(axis=0), np.atleast_2d(np.cov(rows.T))
        varying = np.flatnonzero(np.ptp(rows, axis=0))
        p_values = stats.normaltest(stats.zscore(rows[:, varying])).pvalue * len(varying)
        if p_values.min(initial=1) < _LEVEL:
            column = names[varying[p_values.argmin()]]
            notes.append(f"The {name} group is not normal in the column {column!r}.")
    scales = np.sqrt(np.diag(covariance))
    scales[scales == 0] = 1
    variances, axes = np.linalg.eigh(covariance / scales / scales[:, None])
    kept = variances > 1e-13 * variances[-1]
    return mean, scales[:, None] * axes[:, kept] * np.sqrt(variances[kept])


def _positive_rate(ask: Callable[[Floats], Bools], d: int, epsilon: float) -> float:
    at_mean, log = bool(ask(np.zeros((1, d)))[0]), np.log(1 / epsilon)
    axes = np.vstack([np.eye(d), -np.eye(d)])
    if not d or (ask(np.sqrt(2 * d * log) * axes) == at_mean).all():
        return float(at_mean)
    reach = 2 * d**1.25 * log**0.75 / np.sqrt(epsilon)
    cut = axes[ask(reach * axes) != at_mean]
    if not 0 < len(cut) == np.abs(cut).any(axis=0).sum():
        raise InputError("the black box is not linear: its answer changes twice along a line")
    near, width = np.zeros(len(cut)), reach
    while width > 2 * epsilon:
        width /= 2
        near += width * (ask((near + width)[:, None] * cut) == at_mean)
    distance = np.sum((near + width / 2) ** -2) ** -0.5
    return float(special.ndtr(distance if at_mean else -distance))
