"""What the least core and the nucleolus share: a worst coalition, and what a check rests on."""

import functools
from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from multiagentic.credit.allocation import Allocation
from multiagentic.credit.anytime import EarlyStop
from multiagentic.credit.conversion import function_to_solve, member_names
from multiagentic.credit.deficit_search import DeficitSearch
from multiagentic.credit.excesses import ranked_by_excess
from multiagentic.models.games.characteristic import CharacteristicFunction
from multiagentic.models.games.coalitions import coalition_label
from multiagentic.solvers import Certificate
from multiagentic.solvers.arrays import Bools, Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StableAllocation(Allocation):
    """Payoffs that make the largest excess least, or the best that were found in the time."""

    _stop: EarlyStop | None = None
    _search: DeficitSearch | None = None  # beyond the sample, if the game is one

    @property
    def complete(self) -> bool:
        """Whether the work ended before the time limit."""
        return self._stop is None

    @property
    def worst_coalition(self) -> tuple[Hashable, ...]:
        """The members of the coalition, of those found, that would gain most by leaving."""
        return member_names(self.game, self._worst[0])

    @property
    def largest_deficit(self) -> float:
        """What the ``worst_coalition`` would gain."""
        return self._worst[1]

    @property
    def subsidy_bounds(self) -> tuple[float, float]:
        """Limits on the least possible largest deficit in ``game``; equal, if ``complete``."""
        if self._stop is not None:
            return self._stop.lower, self._stop.upper
        return self._least_level, self._least_level

    @property
    def _least_level(self) -> float:
        x = self.game.sign * self.payoffs.to_numpy(dtype=np.float64)
        return float(ranked_by_excess(function_to_solve(self.game), x, 1)[2].max(initial=-np.inf))

    @property
    def _worst_found(self) -> tuple[Bools, float] | None:
        found = self._stop or self._search
        return None if found is None else (found.worst, found.worst_excess)

    @functools.cached_property
    def _worst(self) -> tuple[Bools, float]:
        if self._worst_found is not None:
            return self._worst_found
        x = self.game.sign * self.payoffs.to_numpy(dtype=np.float64)
        coalitions, _, excesses = ranked_by_excess(function_to_solve(self.game), x, 1)
        return np.asarray(coalitions.any(axis=0)), float(excesses.max(initial=-np.inf))

    def _check(self, given: NDArray[Any], x: Floats, tolerance: float, *, own: bool) -> Certificate:
        if own and self._stop is not None:
            return Certificate(False, "optimality", "time ran out before it was reached")
        found = self._check_optimality(given, x, tolerance, own=own)
        if self._search is not None and found.ok:
            detail = f"{found.detail}; all this is of the sample, and not of the whole game"
            return replace(found, detail=detail)
        return with_what_it_rests_on(found, function_to_solve(self.game))

    @abstractmethod
    def _check_optimality(
        self, given: NDArray[Any], x: Floats, tolerance: float, *, own: bool
    ) -> Certificate: ...

    def _own_details(self) -> dict[str, Any]:
        details: dict[str, Any] = {"complete": self.complete}
        if self._stop is not None:
            details["subsidy_bounds"] = self.subsidy_bounds
        if self._stop or self._search:
            details["worst_coalition"] = [str(name) for name in self.worst_coalition]
            details["largest_deficit"] = self.largest_deficit
        return details

    def _describe_worst(self) -> str:
        label = coalition_label(self.game.players, self._worst[0])
        if len(label) > 60:
            label = f"{len(self.worst_coalition)} players"
        found = f"largest deficit found is {self.largest_deficit:.6g}, for {label}."
        if self._search is None:
            return f"The {found}"
        if not self._search.evaluated:
            return f"With no search beyond the coalitions drawn, the {found}"
        return f"In a search of {self._search.evaluated:,} more coalitions, the {found}"


def with_what_it_rests_on(found: Certificate, v: CharacteristicFunction) -> Certificate:
    if not (found.ok and v.rests_on) or found.checked == "formula":
        return found
    return replace(found, detail=f"{found.detail}; {v.rests_on}")
