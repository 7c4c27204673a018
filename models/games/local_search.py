"""Steepest ascent of the excess, by adding or dropping one or two players at a time."""

from collections.abc import Callable

import numpy as np

from multiagentic.models.games.characteristic import top_indices
from multiagentic.models.games.span import SPAN_TOLERANCE, Span
from multiagentic.solvers.arrays import Bools, Floats

_PROPOSING_PLANES = 12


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


def climb_by_pairs(gains: Floats, constants: Floats, start: Bools, span: Span) -> Bools:
    """Ascend ``min(constants + gains @ z)`` by changing two players at a time.

    Where two planes meet in a ridge, any one change falls off it, but a pair can follow it. The
    lowest planes propose the pairs, and all the planes judge them.
    """
    coalition, n = start.copy(), len(start)
    first, second = np.triu_indices(n, 1)
    for _ in range(n // 2):
        heights = constants + gains @ coalition
        changes = gains * np.where(coalition, -1.0, 1.0)
        low = np.argsort(heights)[:_PROPOSING_PLANES]
        after_one = heights[low, None] + changes[low]
        hopes = (after_one[:, :, None] + changes[low, None, :]).min(axis=0)[first, second]
        pairs = top_indices(hopes, 4 * n, heights.min() + 1e-12 * np.abs(gains[low]).sum())
        moved = np.repeat(coalition[None], len(pairs), axis=0)
        moved[np.arange(len(pairs)), first[pairs]] ^= True
        moved[np.arange(len(pairs)), second[pairs]] ^= True
        reached = np.where(span.excludes(moved), (moved @ gains.T + constants).min(axis=1), -np.inf)
        if reached.max(initial=-np.inf) <= heights.min():
            break
        coalition = moved[reached.argmax()]
    return coalition


def _padded(changes: Floats) -> Floats:
    return np.column_stack([changes, np.zeros(len(changes))])
