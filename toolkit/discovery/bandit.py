"""Multiplicative weights, which come near the covering program's bound when gains are random."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multiagentic import records
from multiagentic.ask_tell import AskTell
from multiagentic.discovery.covering import read_instance
from multiagentic.models.causal.graphs import node_index
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ByName, FilePath
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Result

JOB = "bandit"
_MOST_PLANNED = 10**5  # pulls


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BanditResult(Result):
    """Where a bandit's pulls have got to.

    Attributes
    ----------
    spent : float
        The cost of the pulls.
    pulls : Series
        How often each arm was pulled.
    totals : Series
        Each constraint's total gain.
    threshold : float
        The total gain that every constraint needs.
    unmet : tuple
        The constraints that have never reached it.
    """

    spent: float
    pulls: pd.Series
    totals: pd.Series
    threshold: float
    unmet: tuple[Hashable, ...]

    def overview(self) -> pd.DataFrame:
        return self.pulls[self.pulls > 0].reset_index(name="pulls")

    def describe(self) -> str:
        count = len(self.totals)
        return (
            f"After {self.pulls.sum():,} pulls that cost {self.spent:g}, "
            f"{count - len(self.unmet):,} of {count:,} constraints have reached {self.threshold:g}."
        )

    def _details(self) -> dict[str, Any]:
        return {
            "spent": self.spent,
            "pulls": self.pulls,
            "totals": self.totals,
            "threshold": self.threshold,
            "unmet": [str(name) for name in self.unmet],
        }


class Bandit(AskTell):
    """A covering bandit: ask which arm to pull and tell its gains, until all constraints are met.

    Arms are chosen by multiplicative weights on the constraints (Algorithms 14 and 16 of [1]_). A
    constraint stays met once its total has reached the threshold.

    Parameters
    ----------
    gains : array or DataFrame
        Each arm's expected gain (a row) on each constraint (a column).
    threshold : float
        The total gain that every constraint needs.
    costs : array or mapping, optional
        The price of a pull of each arm, 1 by default; ``inf`` rules an arm out.

    Attributes
    ----------
    spent : float
        The cost of the pulls so far.

    References
    ----------
    .. [1] Yan, "Machine Learning for Our Multi-agentic World", chapter 5.

    Examples
    --------
    >>> gains = np.array([[1, 0], [0, 1], [0.8, 0.8]])
    >>> bandit = Bandit(gains, 4)
    >>> while (arm := bandit.ask()) is not None:
    ...     bandit.tell(arm, gains[arm])
    >>> bandit.spent
    5.0
    """

    @accepts_polars
    def __init__(
        self, gains: ArrayLike | pd.DataFrame, threshold: float, *, costs: "ByName | None" = None
    ) -> None:
        table, self._threshold, self._costs = read_instance(gains, threshold, costs)
        self._arms = arrays.names(table.index, "the arms")
        self._position = {arm: k for k, arm in enumerate(self._arms)}
        self._constraints = node_index(table.columns, "constraint")
        self._expected_gains = table.to_numpy()
        self._rates = self._expected_gains / self._costs[:, None]
        largest = self._expected_gains[self._costs < np.inf].max()
        epsilon = min(0.5, np.sqrt(largest * np.log(table.shape[1]) / (self._threshold + largest)))
        self._log_decay = np.log1p(-epsilon) / largest  # of a weight, for each unit of gain
        self._digests: dict[Path, str] = {}
        self._replay([])

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Resume from a record.

        Parameters
        ----------
        path : str or path
            A file that `save` wrote.

        Returns
        -------
        Bandit
            With everything that had been told.
        """
        with records.opened(path, JOB) as (record, state):
            gains = pd.DataFrame(state["gains"], list(record.ids), state["constraints"])
            costs = [np.inf if cost is None else cost for cost in state["costs"]]
            bandit = cls(gains, state["threshold"], costs=costs)
            for position, observed in state["pulls"]:
                bandit.tell(record.ids[record.positions([position])[0]], observed)
            bandit._digests = record.digests
        return bandit

    @overload  # type: ignore[override]  # without a count it gives one arm, not a list
    def ask(self, *, count: None = None) -> Hashable | None: ...

    @overload
    def ask(self, *, count: int) -> list[Hashable]: ...

    def ask(self, *, count: int | None = None) -> Hashable | list[Hashable] | None:
        """Choose the arm with the most weighted gain for its cost.

        Parameters
        ----------
        count : int, optional
            Plan up to this many pulls, as if each gave its expected gains.

        Returns
        -------
        hashable, list or None
            One arm, or None once every constraint is met. With ``count``, a list of arms, which is
            then empty.
        """
        if count is None:
            if not self._is_unmet.any():
                return None
            return self._arms[self._best_arm(self._totals, self._is_unmet)]
        count = arrays.whole(count, "count")
        if count > _MOST_PLANNED:
            raise InputError(f"a plan has at most {_MOST_PLANNED:,} pulls")
        totals = self._totals.copy()
        is_unmet = self._is_unmet.copy()
        plan: list[Hashable] = []
        while len(plan) < count and is_unmet.any():
            position = self._best_arm(totals, is_unmet)
            plan.append(self._arms[position])
            totals += self._expected_gains[position]
            is_unmet &= totals < self._threshold
        return plan

    @accepts_polars
    def tell(self, arm: Hashable, gains: ByName) -> None:
        """Record one pull.

        Parameters
        ----------
        arm : hashable
            The arm that was pulled, whether or not it was asked for.
        gains : array or mapping
            What it gave to each constraint, which may be below 0.
        """
        if arm not in self._position:
            raise InputError(f"there is no arm {arm!r}")
        ordered = arrays.by_label(gains, self._constraints, "gains")
        self._add(self._position[arm], arrays.vector(ordered, "gains", size=len(self._totals)))

    def undo(self) -> Hashable:
        """Forget the last pull.

        Returns
        -------
        hashable
            Its arm.
        """
        if not self._pulls:
            raise InputError("there is no pull to undo")
        position, _ = self._pulls[-1]
        self._replay(self._pulls[:-1])
        return self._arms[position]

    def result(self) -> BanditResult:
        """Sum up the pulls so far.

        Returns
        -------
        BanditResult
            Their cost and gains, and the constraints that are unmet.
        """
        pulled = np.array([position for position, _ in self._pulls], dtype=np.int64)
        counts = np.bincount(pulled, minlength=len(self._arms))
        return BanditResult(
            spent=self.spent,
            pulls=pd.Series(counts, node_index(self._arms, "arm")),
            totals=pd.Series(self._totals.copy(), self._constraints),
            threshold=self._threshold,
            unmet=tuple(self._constraints[self._is_unmet]),
        )

    def save(self, path: FilePath) -> None:
        """Write the problem and every pull to one JSON file.

        Parameters
        ----------
        path : str or path
            The record. Arms and constraints must be named by text or whole numbers.
        """
        record = records.Record(self._arms)
        constraints = records.Record(self._constraints).ids
        if record.ids != self._arms or constraints != tuple(self._constraints):
            raise InputError(
                "only arms and constraints named by text or whole numbers can be saved"
            )
        record.digests = self._digests
        state = {
            "constraints": constraints,
            "gains": self._expected_gains.tolist(),
            "threshold": self._threshold,
            "costs": [None if cost == np.inf else cost for cost in self._costs.tolist()],
            "pulls": [(position, gains.tolist()) for position, gains in self._pulls],
        }
        record.save(path, JOB, state)

    def __repr__(self) -> str:
        unmet = f"{self._is_unmet.sum():,} of {len(self._totals):,} constraints unmet"
        return f"<Bandit: {unmet}, {self.spent:g} spent>"

    def _best_arm(self, totals: Floats, is_unmet: Bools) -> int:
        log_weights = np.where(is_unmet, self._log_decay * totals, -np.inf)
        return int((self._rates @ np.exp(log_weights - log_weights.max())).argmax())

    def _add(self, position: int, gains: Floats) -> None:
        self._pulls.append((position, gains))
        self._totals += gains
        self._is_unmet &= self._totals < self._threshold
        self.spent += float(self._costs[position])

    def _replay(self, pulls: list[tuple[int, Floats]]) -> None:
        """Start afresh. Totals alone do not say which constraints have ever been met."""
        self.spent: float = 0.0
        self._pulls: list[tuple[int, Floats]] = []
        self._totals: Floats = np.zeros(len(self._constraints))
        self._is_unmet: Bools = np.ones(len(self._constraints), dtype=bool)
        for position, gains in pulls:
            self._add(position, gains)
