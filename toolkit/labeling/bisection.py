"""The questions that remove the most hypotheses for their price, whatever the answer."""

from collections.abc import Iterator, Sequence

import numpy as np

from multiagentic.models.hypotheses.bitsets import Subset
from multiagentic.solvers.arrays import Bools, Floats


def bisecting(
    voters: Sequence[Subset], prices: Floats, is_open: Bools, taken: Sequence[int], most: int
) -> Iterator[int]:
    """Open rows, one after another. ``voters`` has a set for each task, and their product is split.

    The rows that are ``taken`` or given so far sort each set into groups, and the next row splits
    the largest. Only the ``most`` largest groups are followed.
    """
    groups, is_open, fresh = [[one] for one in voters if one.size > 1], is_open.copy(), list(taken)
    while groups:
        for row in fresh:
            is_open[row] = False
            groups = [kept for task in groups if (kept := _split(task, row)[:most])]
        stays = np.ones(len(prices))
        for largest, *_ in groups:
            stays *= np.maximum(largest.yes, largest.size - largest.yes) / largest.size
        gains = np.where(is_open, (1 - stays) / prices, 0)
        fresh = [int(gains.argmax())] * bool(gains.any())
        if not fresh:
            groups = [rest for _, *rest in groups if rest]
        yield from fresh


def _split(groups: list[Subset], row: int) -> list[Subset]:
    halves = (group.saying(row, yes) for group in groups for yes in (True, False))
    return sorted((half for half in halves if half.size > 1), key=lambda half: -half.size)
