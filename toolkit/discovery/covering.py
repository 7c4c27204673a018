"""The cheapest pulls that take every constraint's total gain to a threshold.

This covering linear program and its dual, a packing program, bound the cost of any policy.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multiagentic.solvers import Certificate, InputError, LinearProgram, arrays, magnitudes, solve
from multiagentic.solvers.aliases import ByName
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Result


def read_instance(gains: Any, threshold: float, costs: Any) -> tuple[pd.DataFrame, float, Floats]:
    matrix = arrays.floats(gains, "gains")
    if matrix.ndim != 2 or not matrix.size or (matrix < 0).any():
        raise InputError("gains must have a row for each arm, and no entry below 0")
    table = pd.DataFrame(matrix, getattr(gains, "axes", [None])[0], getattr(gains, "columns", None))
    arm_costs = np.ones(len(table))
    if costs is not None:
        arm_costs = arrays.by_label(costs, table.index, "costs")
        arm_costs = arrays.vector(arm_costs, "costs", size=len(table), finite=False)
    if not (arm_costs > 0).all():
        raise InputError("each cost must be above 0; inf rules an arm out")
    is_covered = matrix[arm_costs < np.inf].any(axis=0)
    if not is_covered.all():
        raise InputError(
            f"no arm that can be pulled gains on {table.columns[is_covered.argmin()]!r}"
        )
    with np.errstate(over="ignore"):
        rates = (matrix / arm_costs[:, None]).max(axis=0)
    limit = magnitudes.SQUARED
    if not 1 / limit <= rates.min() <= rates.max() <= limit:
        raise InputError(
            f"each constraint's best gain for its cost must be from {1 / limit:g} to {limit:g}"
        )
    return table, magnitudes.positive(threshold, "threshold"), arm_costs


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SamplePlan(Result):
    """The solution of the covering linear program, and of its dual.

    Attributes
    ----------
    lower_bound : float
        No policy's expected cost is below this.
    pulls : Series
        The fractional pulls of each arm that attain the bound.
    prices : Series
        The shadow prices: what one more unit of each constraint's threshold would cost.
    gains : DataFrame
        Each arm's expected gain on each constraint.
    costs : Series
        The price of a pull of each arm.
    threshold : float
        The total gain that every constraint needs.
    """

    lower_bound: float
    pulls: pd.Series
    prices: pd.Series
    gains: pd.DataFrame
    costs: pd.Series
    threshold: float

    def certificate(self) -> Certificate:
        """Check that the pulls and the prices are feasible and have the same value.

        Returns
        -------
        Certificate
            Of optimality, by duality, with the largest relative violation.
        """
        gains = self.gains.to_numpy()
        pulls = self.pulls.to_numpy()
        prices = self.prices.to_numpy()
        paid = self.costs.to_numpy()[pulls > 0] @ pulls[pulls > 0]
        violation = max(
            1 - (pulls @ gains).min() / self.threshold,
            (gains @ prices / self.costs.to_numpy()).max() - 1,
            *(abs(one / self.lower_bound - 1) for one in (paid, self.threshold * prices.sum())),
            -min(pulls.min(), prices.min()),
        )
        return Certificate(
            bool(violation <= 1e-6), "optimality", f"the largest fault is {violation:.1e}"
        )

    def verify(self) -> bool:
        """Check the plan without a solver.

        Returns
        -------
        bool
            Whether `certificate` passes.
        """
        return bool(self.certificate())

    def overview(self) -> pd.DataFrame:
        used = self.pulls[self.pulls > 0]
        return pd.DataFrame({"arm": list(used.index), "pulls": used.to_numpy()})

    def describe(self) -> str:
        return f"No policy's expected cost is below {self.lower_bound:.6g}."

    def _details(self) -> dict[str, Any]:
        return {
            "lower_bound": self.lower_bound,
            "threshold": self.threshold,
            "pulls": self.pulls,
            "prices": self.prices,
        }


@accepts_polars
def sample_plan(
    gains: ArrayLike | pd.DataFrame,
    threshold: float,
    *,
    costs: "ByName | None" = None,
    solver: str | None = None,
) -> SamplePlan:
    """Find the cheapest pulls whose expected gains take every constraint to a threshold.

    Parameters
    ----------
    gains : array or DataFrame
        Each arm's expected gain (a row) on each constraint (a column).
    threshold : float
        The total gain that every constraint needs.
    costs : array or mapping, optional
        The price of a pull of each arm, 1 by default; ``inf`` rules an arm out.
    solver : str, optional
        The backend for the linear programs.

    Returns
    -------
    SamplePlan
        The pulls, their cost and the shadow prices (Lemma 38 of [1]_, corrected).

    References
    ----------
    .. [1] Yan, "Machine Learning for Our Multi-agentic World", chapter 5.

    Examples
    --------
    >>> plan = sample_plan([[1, 0], [0, 1], [0.8, 0.8]], 8)
    >>> round(plan.lower_bound, 6), plan.pulls.round(6).tolist()
    (10.0, [0.0, 0.0, 10.0])
    """
    table, threshold, arm_costs = read_instance(gains, threshold, costs)
    # In these units every arm costs 1, and every constraint's best arm gains 1.
    scaled = table.to_numpy() / arm_costs[:, None]
    best = scaled.max(axis=0)
    scaled = scaled / best
    demands = best.min() / best
    primal = LinearProgram(np.ones(len(scaled)), A_ub=-scaled.T, b_ub=-demands)
    dual = LinearProgram(demands, A_ub=scaled, b_ub=np.ones(len(scaled)), maximize=True)
    spent, duals = (np.maximum(solve(one, solver=solver).x, 0) for one in (primal, dual))
    # A need that is within the solver's tolerance of 0 may be left unmet.
    np.add.at(spent, scaled.argmax(axis=0), np.maximum(demands - spent @ scaled, 0))
    return SamplePlan(
        lower_bound=float(threshold * (duals / best).sum()),
        pulls=pd.Series(spent * threshold / best.min() / arm_costs, table.index),
        prices=pd.Series(duals / best, table.columns),
        gains=table,
        threshold=threshold,
        costs=pd.Series(arm_costs, table.index),
    )
