"""The cheapest pulls that take every constraint's total gain to a threshold.

The linear program and its dual bound the cost of any policy, and multiplicative weights
(Algorithms 14 and 16) come near that bound while the gains are random.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.causal.graphs import node_index
from multiagentic.solvers import Certificate, InputError, LinearProgram, arrays, magnitudes, solve
from multiagentic.solvers.arrays import Floats


def _instance(gains: Any, threshold: float, costs: Any) -> tuple[pd.DataFrame, float, Floats]:
    matrix = arrays.floats(gains, "gains")
    if matrix.ndim != 2 or not matrix.size or (matrix < 0).any():
        raise InputError("gains must have a row for each arm, and no entry below 0")
    table = pd.DataFrame(matrix, getattr(gains, "axes", [None])[0], getattr(gains, "columns", None))
    prices = np.ones(len(table))
    if costs is not None:
        prices = arrays.by_label(costs, table.index, "costs")
        prices = arrays.vector(prices, "costs", size=len(table), finite=False)
    if not (prices > 0).all():
        raise InputError("each cost must be above 0; inf rules an arm out")
    if not (is_served := matrix[prices < np.inf].any(axis=0)).all():
        raise InputError(
            f"no arm that can be pulled gains on {table.columns[is_served.argmin()]!r}"
        )
    with np.errstate(over="ignore"):
        rates = (matrix / prices[:, None]).max(axis=0)
    if not 1e-150 <= rates.min() <= rates.max() <= 1e150:
        raise InputError("each constraint's best gain for its cost must be from 1e-150 to 1e150")
    return table, magnitudes.positive(threshold, "threshold"), prices


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SamplePlan:
    """No policy's expected cost is below ``lower_bound``, which the fractional ``pulls`` attain.

    ``prices`` are the shadow prices: what one more unit of each constraint's threshold would cost.
    """

    lower_bound: float
    pulls: pd.Series
    prices: pd.Series
    gains: pd.DataFrame
    costs: pd.Series
    threshold: float

    def certificate(self) -> Certificate:
        """Check that the pulls and the prices are feasible and have the same value."""
        gains, pulls, prices = self.gains.to_numpy(), self.pulls.to_numpy(), self.prices.to_numpy()
        paid = self.costs.to_numpy()[pulls > 0] @ pulls[pulls > 0]
        fault = max(
            1 - (pulls @ gains).min() / self.threshold,
            (gains @ prices / self.costs.to_numpy()).max() - 1,
            *(abs(one / self.lower_bound - 1) for one in (paid, self.threshold * prices.sum())),
            -min(pulls.min(), prices.min()),
        )
        return Certificate(bool(fault <= 1e-6), "optimality", f"the largest fault is {fault:.1e}")

    def verify(self) -> bool:
        """Whether `certificate` passes."""
        return bool(self.certificate())

    def to_dict(self) -> dict[str, Any]:
        """The bound, the threshold, the pulls and the prices, for JSON."""
        parts = {"pulls": self.pulls, "prices": self.prices}
        named = {name: part.rename(index=str).to_dict() for name, part in parts.items()}
        return {"lower_bound": self.lower_bound, "threshold": self.threshold, **named}

    def __repr__(self) -> str:
        pulls = self.pulls[self.pulls > 0].to_string(header=False, float_format="{:.4g}".format)
        bound = f"No policy's expected cost is below {self.lower_bound:.6g}."
        return f"Pulls of each arm:\n{pulls}\n{bound}"


def sample_plan(
    gains: Any, threshold: float, *, costs: Any = None, solver: str | None = None
) -> SamplePlan:
    """The cheapest pulls whose expected gains take every constraint to ``threshold``.

    ``gains`` has each arm's expected gain (a row) on each constraint (a column). ``costs`` has the
    price of a pull of each arm, 1 by default; ``inf`` rules an arm out.

    Examples
    --------
    >>> plan = sample_plan([[1, 0], [0, 1], [0.8, 0.8]], 8)
    >>> round(plan.lower_bound, 6), plan.pulls.round(6).tolist()
    (10.0, [0.0, 0.0, 10.0])
    """
    table, threshold, prices = _instance(gains, threshold, costs)
    # In these units every arm costs 1, and every constraint's best arm gains 1.
    scaled = table.to_numpy() / prices[:, None]
    best = scaled.max(axis=0)
    scaled, needs = scaled / best, best.min() / best
    primal = LinearProgram(np.ones(len(scaled)), A_ub=-scaled.T, b_ub=-needs)
    dual = LinearProgram(needs, A_ub=scaled, b_ub=np.ones(len(scaled)), maximize=True)
    spent, worth = (np.maximum(solve(one, solver=solver).x, 0) for one in (primal, dual))
    # A need that is within the solver's tolerance of 0 may be left unmet.
    np.add.at(spent, scaled.argmax(axis=0), np.maximum(needs - spent @ scaled, 0))
    return SamplePlan(
        lower_bound=float(threshold * (worth / best).sum()),
        pulls=pd.Series(spent * threshold / best.min() / prices, table.index),
        prices=pd.Series(worth / best, table.columns),
        gains=table,
        threshold=threshold,
        costs=pd.Series(prices, table.index),
    )


class Bandit:
    """Ask which arm to pull, and tell its gains. The arguments are ``sample_plan``'s.

    Examples
    --------
    >>> gains = np.array([[1, 0], [0, 1], [0.8, 0.8]])
    >>> bandit = Bandit(gains, 4)
    >>> while (arm := bandit.ask()) is not None:
    ...     bandit.tell(arm, gains[arm])
    >>> bandit.spent
    5.0
    """

    def __init__(self, gains: Any, threshold: float, *, costs: Any = None) -> None:
        table, self._threshold, self._costs = _instance(gains, threshold, costs)
        self._arms = {arm: k for k, arm in enumerate(arrays.names(table.index, "the arms"))}
        self._names, self._constraints = list(self._arms), node_index(table.columns, "constraint")
        self._rates, self.spent = table.to_numpy() / self._costs[:, None], 0.0
        largest, count = table.to_numpy()[self._costs < np.inf].max(), table.shape[1]
        epsilon = min(0.5, np.sqrt(largest * np.log(count) / (self._threshold + largest)))
        self._decay = np.log1p(-epsilon) / largest
        self._totals, self._is_short = np.zeros(count), np.ones(count, dtype=bool)

    def ask(self) -> Hashable | None:
        """The arm with the most weighted gain for its cost, or ``None`` once all have been met."""
        if not self._is_short.any():
            return None
        logs = np.where(self._is_short, self._decay * self._totals, -np.inf)
        return self._names[int((self._rates @ np.exp(logs - logs.max())).argmax())]

    def tell(self, arm: Hashable, gains: Any) -> None:
        """What one pull gave to each constraint, which may be below 0."""
        if arm not in self._arms:
            raise InputError(f"there is no arm {arm!r}")
        gains = arrays.by_label(gains, self._constraints, "gains")
        self._totals += arrays.vector(gains, "gains", size=len(self._totals))
        self._is_short &= self._totals < self._threshold
        self.spent += float(self._costs[self._arms[arm]])

    def __repr__(self) -> str:
        short = f"{self._is_short.sum():,} of {len(self._totals):,} constraints unmet"
        return f"<Bandit: {short}, {self.spent:g} spent>"
