"""Facility location games: customers pay to open some facilities and to be served from them.

Goemans and Skutella, *Cooperative facility location games*.
"""

import functools
from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse

from multiagentic.models.games.characteristic import CharacteristicFunction
from multiagentic.models.games.coalitions import subset_minima, subset_sums
from multiagentic.models.games.max_of_additive import MaxOfAdditiveGames
from multiagentic.models.games.program import ProgramGame
from multiagentic.models.games.searched import Query
from multiagentic.models.games.span import Span
from multiagentic.solvers import InputError, LinearProgram
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.indicators import IndicatorProgram

_MOST_FACILITIES_LISTED = 12


class OpenSetsGame(MaxOfAdditiveGames):
    """Each set of open facilities is an additive game, plus the cost of opening them."""

    form = "facility location"

    def __init__(self, opening_costs: Floats, service_costs: Floats) -> None:
        self.n = service_costs.shape[1]
        self.constants = -subset_sums(opening_costs)
        self.slopes = -subset_minima(service_costs, np.inf)

    def values(self, coalitions: Bools) -> Floats:
        totals = (self.constants + self.slopes[:, row].sum(axis=1) for row in coalitions)
        return np.array([total.max() for total in totals])


class FacilityLocationGame(ProgramGame):
    """``service_costs`` has a row a facility and a column a customer; inf where it cannot serve.

    With few facilities every set of them is listed, and no integer program is needed.
    """

    form = "facility location"

    def __init__(
        self, opening_costs: Floats, service_costs: Floats, players: Sequence[Hashable]
    ) -> None:
        m, n = service_costs.shape
        if np.isinf(nearest := service_costs.min(axis=0)).any():
            raise InputError(f"no facility can serve {players[int(nearest.argmax())]}")
        self._opening_costs = opening_costs
        self._service_costs = service_costs
        facilities, customers = np.nonzero(service_costs < np.inf)
        links = len(facilities)
        opened = sparse.eye_array(m, format="csr")[facilities]
        served = sparse.eye_array(n, format="csr")[customers].T
        program = LinearProgram(
            np.r_[np.zeros(n), opening_costs, service_costs[facilities, customers]],
            A_ub=sparse.hstack([sparse.csr_array((links, n)), -opened, sparse.eye_array(links)]),
            b_ub=np.zeros(links),
            A_eq=sparse.hstack([-sparse.eye_array(n), sparse.csr_array((n, m)), served]),
            b_eq=np.zeros(n),
            integer=np.arange(n + m + links) < n + m,
        )
        super().__init__(IndicatorProgram(program, np.arange(n), None), players)
        if self._open_sets is not None:
            self.rests_on = ""
            self._most_attempts = 1

    @functools.cached_property
    def _open_sets(self) -> CharacteristicFunction | None:
        if len(self._opening_costs) > _MOST_FACILITIES_LISTED:
            return None
        return OpenSetsGame(self._opening_costs, self._service_costs)

    def _evaluate(self, coalitions: Bools) -> Floats:
        if self._open_sets is None:
            return super()._evaluate(coalitions)
        return self._open_sets.values(coalitions)

    def _search_cheaply(self, x: Floats, threshold: float, span: Span) -> None:
        """For each facility, the customers who are charged more than it costs to serve them."""
        if self._open_sets is not None:
            self._remember(self._open_sets.max_excess_coalitions(x, self.n, threshold, span)[0])
            return
        gains = -x - self._service_costs
        excesses = np.maximum(gains, 0.0).sum(axis=1) - self._opening_costs
        self._remember(gains[excesses > threshold] > 0)
        super()._search_cheaply(x, threshold, span)

    def _search(self, query: Query) -> float:
        if self._open_sets is None or len(query.excluded):
            return super()._search(query)
        best = self._open_sets.max_excess_coalitions(query.x, 1, -np.inf, query.span)[0]
        return float((self._remember(best) - best @ query.x).max(initial=-np.inf))
