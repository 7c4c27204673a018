"""The largest excesses ``v(S) - x(S)`` of proper coalitions."""

import heapq

import numpy as np

from multiagentic.credit.programs import cleaned
from multiagentic.models.games.characteristic import (
    CharacteristicFunction,
    TabularGame,
    select_by_excess,
)
from multiagentic.models.games.observed import ObservedGame
from multiagentic.models.games.searched import SearchedGame
from multiagentic.models.games.span import Span
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats

MAX_SEARCHES = 5000  # coalitions asked for, times players, in a game without a table
_LISTED_UP_TO = 18


def max_excess(v: CharacteristicFunction, x: Floats, span: Span) -> float:
    """The largest excess outside ``span``; minus infinity if no coalition is there."""
    coalitions, values = v.max_excess_coalitions(x, 1, -np.inf, span)
    return float((values - coalitions @ x).max(initial=-np.inf))


def ranked_by_excess(
    v: CharacteristicFunction, x: Floats, count: int
) -> tuple[Bools, Floats, Floats]:
    """The ``count`` coalitions of largest excess, in order; their values; and their excesses."""
    span = Span.of_grand_coalition(v.n)
    if isinstance(v, ObservedGame):
        repeats = len(v.observed) - v.distinct_count
        candidates, _ = v.max_excess_coalitions(x, count + repeats, -np.inf, span)
        coalitions, values = select_by_excess(v, candidates, x, count, -np.inf, span)
    elif isinstance(v, SearchedGame):
        coalitions, values = v.ranked_coalitions(x, count)
    elif isinstance(v, TabularGame) or v.n <= _LISTED_UP_TO:
        coalitions, values = v.table.max_excess_coalitions(x, count, -np.inf, span)
    else:
        coalitions = _k_best(v, x, count)
        values = v.values(coalitions)
    return coalitions, values, cleaned(v, values - coalitions @ x, np.abs(x).sum())


def _k_best(v: CharacteristicFunction, x: Floats, count: int) -> Bools:
    """Lawler's k-best procedure, for a game that can only find the very largest excess.

    Once a coalition is listed, the rest are split by the first player in which they differ from
    it, and the best of each part waits in a queue.
    """
    if count > 1 and count * v.n > MAX_SEARCHES:
        most = max(1, MAX_SEARCHES // v.n)
        raise InputError(f"for {v.n} players without a table, count can be at most {most}")
    queue: list[tuple[float, int, bytes]] = []
    listed: list[Bools] = []
    prefixes = [np.empty(0, dtype=bool)]
    while len(listed) < count:
        for prefix in prefixes:
            best = _max_excess_with_prefix(v, x, prefix)
            if best is not None:
                excess = float(v.values(best[None])[0] - best @ x)
                heapq.heappush(queue, (-excess, len(prefix), best.tobytes()))
        _, fixed, found = heapq.heappop(queue)
        row = np.frombuffer(found, dtype=bool)
        listed.append(row)
        prefixes = [np.append(row[:i], ~row[i]) for i in range(fixed, v.n)]
    return np.array(listed)


def _max_excess_with_prefix(v: CharacteristicFunction, x: Floats, prefix: Bools) -> Bools | None:
    """The best proper coalition that starts with ``prefix``, which a penalty enforces."""
    if len(prefix) == v.n:
        return prefix if 0 < prefix.sum() < v.n else None
    directions = np.append(np.where(prefix, -1.0, 1.0), np.zeros(v.n - len(prefix)))
    penalty = np.abs(x).sum() + abs(v.grand_value) or 1.0
    while True:
        best: Bools = v.max_excess_coalitions(
            x + penalty * directions, 1, -np.inf, Span.of_grand_coalition(v.n)
        )[0][0]
        if (best[: len(prefix)] == prefix).all():
            return best
        penalty *= 8
