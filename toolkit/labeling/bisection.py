"""Generalized binary search: the questions that remove the most hypotheses for their price."""

from collections.abc import Iterator, Sequence

import numpy as np

from multiagentic.models.hypotheses.bitsets import HypothesisSet
from multiagentic.solvers.arrays import Bools, Floats


def bisecting_rows(
    committees: Sequence[HypothesisSet],
    prices: Floats,
    is_askable: Bools,
    chosen: Sequence[int],
    most_parts: int,
) -> Iterator[int]:
    """Askable rows, one after another. There is a committee a task, and their product is split.

    The rows that were ``chosen`` before or yielded so far partition each committee, and the next
    row splits the largest part. Only the ``most_parts`` largest are followed.
    """
    partitions = [[committee] for committee in committees if committee.size > 1]
    is_askable = is_askable.copy()
    new_rows = list(chosen)
    while partitions:
        for row in new_rows:
            is_askable[row] = False
            refined = (_refine(partition, row)[:most_parts] for partition in partitions)
            partitions = [partition for partition in refined if partition]
        surviving = np.ones(len(prices))  # the share that the worse answer leaves
        for largest, *_ in partitions:
            majority = np.maximum(largest.yes_votes, largest.size - largest.yes_votes)
            surviving *= majority / largest.size
        gains = np.where(is_askable, (1 - surviving) / prices, 0)
        if gains.any():
            new_rows = [int(gains.argmax())]
            yield new_rows[0]
        else:
            new_rows = []
            partitions = [smaller for _, *smaller in partitions if smaller]


def _refine(partition: list[HypothesisSet], row: int) -> list[HypothesisSet]:
    halves = (part.given(row, label) for part in partition for label in (True, False))
    return sorted((half for half in halves if half.size > 1), key=lambda half: -half.size)
