"""Games whose value is the largest of a few additive games, each with a constant."""

import numpy as np

from multiagentic.models.games.characteristic import (
    CharacteristicFunction,
    select_by_excess,
    top_indices,
)
from multiagentic.models.games.span import SPAN_TOLERANCE, Span
from multiagentic.solvers.arrays import Bools, Floats


class MaxOfAdditiveGames(CharacteristicFunction):
    """``v(S) = max over k of constants[k] + slopes[k](S)``; a slope of ``-inf`` bars a player.

    On one piece the largest excess takes every player whose slope exceeds its payoff. If that
    coalition is settled, the best unsettled one differs from it in a single player.
    """

    constants: Floats
    slopes: Floats
    max_players_solved = 1500

    def max_excess_coalitions(
        self, x: Floats, count: int, threshold: float, span: Span
    ) -> tuple[Bools, Floats]:
        gains = self.slopes - x
        best = gains > 0
        unchanged = np.zeros((len(gains), 1))
        peaks = self.constants + np.where(best, gains, 0.0).sum(axis=1)
        excesses = peaks[:, None] - np.hstack([np.abs(gains), unchanged])
        settled = np.ones(excesses.shape, dtype=bool)
        for probe in span.probes:
            changes = np.hstack([np.where(best, -probe, probe), unchanged])
            settled &= np.abs((best @ probe)[:, None] + changes) <= SPAN_TOLERANCE
        excesses[settled] = -np.inf
        piece, changed = np.divmod(top_indices(excesses.ravel(), count), self.n + 1)
        candidates = best[piece] ^ (changed[:, None] == np.arange(self.n))
        return select_by_excess(self, candidates, x, count, threshold, span)

    def initial_payoffs(self) -> Floats:
        return np.asarray(self.closed_form_nucleolus(True), dtype=np.float64)
