"""Steepest ascent of the excess, by adding or dropping one player at a time."""

from collections.abc import Callable

import numpy as np

from multiagentic.models.games.span import SPAN_TOLERANCE, Span
from multiagentic.solvers.arrays import Bools, Floats


def neighbours(coalitions: Bools) -> Bools:
    """For each coalition, ``n + 1`` rows: with each player changed, and then itself."""
    n = coalitions.shape[1]
    return np.asarray(coalitions[:, None, :] ^ np.eye(n + 1, n, dtype=bool)).reshape(-1, n)


def climb(
    neighbour_values: Callable[[Bools], Floats], starts: Bools, payoffs: Floats, span: Span
) -> Bools:
    """Where each start ends, moving only to coalitions outside ``span``.

    ``neighbour_values`` gives a row for each coalition, in the order of ``neighbours``. ``payoffs``
    is one vector, or one for each start.
    """
    coalitions = starts.copy()
    n = starts.shape[1]
    payoffs = np.broadcast_to(payoffs, starts.shape)
    least_gain = 1e-11 * np.abs(payoffs).sum(axis=1).max(initial=0.0)
    active = np.arange(len(starts))
    for _ in range(2 * n):
        if not len(active):
            break
        rows = coalitions[active]
        directions = np.where(rows, -1.0, 1.0)
        gains = neighbour_values(rows).reshape(len(rows), n + 1) - _padded(
            directions * payoffs[active]
        )
        gains[:, -1] += least_gain
        settled = np.ones(gains.shape, dtype=bool)
        for probe in span.probes:
            moved = (rows @ probe)[:, None] + _padded(directions * probe)
            settled &= np.abs(moved) <= SPAN_TOLERANCE
        gains[settled] = -np.inf
        best = gains.argmax(axis=1)
        moving = gains.max(axis=1) > gains[:, -1]
        active = active[moving]
        coalitions[active, best[moving]] ^= True
    return coalitions


def _padded(changes: Floats) -> Floats:
    return np.column_stack([changes, np.zeros(len(changes))])
