"""The exact value of the game between a buyer of labels and a labeler who may skip.

A position is a set of hypotheses and a set of unasked questions, both as bits of an integer. The
search is a null-window minimax: it asks whether a budget suffices, and keeps each position's bounds
in a transposition table. Three facts prune it:

- No reply raises the cost of what remains, so a position costs at least as much as any after it.
- A question on which the effective hypotheses agree is never worth asking.
- Of questions that split alike, the labeler skips all but the dearest.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from multiagentic.labeling.inputs import read_class
from multiagentic.models.hypotheses.bitsets import pack_bits
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ByName, TableLike
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.frames import accepts_polars

CHARGES = ("one", "all")
MOST_HYPOTHESES = 64
MOST_SPLITS = 200
MOST_TASKS = 6
MOST_STEPS = 3 * 10**6  # a step looks at one question or one hypothesis


@accepts_polars
def minimax_cost(
    labels: TableLike, *, prices: "ByName | None" = None, skips: bool = True, charge: str = "one"
) -> float:
    """Find the least sum that is sure to identify a hypothesis, whatever the labeler skips.

    The labeler is paid for each label, and must keep some hypothesis identifiable. Without skips
    and prices, this is the depth of the optimal decision tree.

    Parameters
    ----------
    labels : array-like or DataFrame
        One hypothesis a row and one point a column; equal rows count once. A third axis holds
        tasks.
    prices : float, array-like or mapping, optional
        Of a label, or of each point's. By default, 1.
    skips : bool, default True
        Whether the labeler may abstain.
    charge : {"one", "all"}, default "one"
        With several tasks, a point is paid for if it gets one label or more, or only if all.

    Returns
    -------
    float
        The worst-case bill of the best learner. Without ``prices`` it is a whole number.

    References
    ----------
    .. [1] Yan, Machine Learning for Our Multi-agentic World, chapter 2.

    Examples
    --------
    >>> four = [[1, -1, -1, -1, 1], [-1, 1, -1, -1, 1], [-1, -1, 1, -1, -1], [-1, -1, -1, 1, -1]]
    >>> minimax_cost(four, skips=False), minimax_cost(four)
    (2, 3)
    """
    arrays.choice(charge, "charge", CHARGES)
    cost = LabelingGame(*read_class(labels, prices), charge, skips=skips).cost
    return round(cost) if prices is None else cost


class GameTooLargeError(InputError):
    def __str__(self) -> str:
        return (
            f"the exact cost takes {MOST_HYPOTHESES} different hypotheses, {MOST_SPLITS} points "
            f"that split them differently, {MOST_TASKS} tasks and a search of {MOST_STEPS:,} "
            f"steps; this has {self.args[0]}"
        )


@dataclass(slots=True)
class _Position:
    consistent: int
    effective: int
    unasked: int  # a bit for each question and task
    questions: list[int]  # the best known first
    low: int  # bounds on its cost
    high: int


class LabelingGame:
    """The solved game: its ``cost``, which is -inf if nothing is identifiable, and a best question.

    ``labels`` is hypotheses × points × tasks. Two equal hypotheses hide each other.
    """

    def __init__(
        self,
        labels: Bools,
        prices: Floats,
        charge: str,
        *,
        skips: bool = True,
        limit_steps: bool = True,
    ) -> None:
        count, _, self._n_tasks = labels.shape
        if count > MOST_HYPOTHESES:
            raise GameTooLargeError(f"{count:,} hypotheses")
        if self._n_tasks > MOST_TASKS:
            raise GameTooLargeError(f"{count:,} hypotheses of {self._n_tasks} tasks")
        self._points, prices = distinct_splits(labels, prices, dearest=skips)
        if len(prices) > MOST_SPLITS:
            raise GameTooLargeError(f"{len(prices):,} such points")
        self._prices, self._price_unit = _whole_prices(prices)
        cells = labels[:, self._points]
        self._columns = [list(map(_as_bits, point)) for point in cells.transpose(1, 2, 0)]
        self._rows = [_as_bits(row.ravel()) for row in cells]
        every_task = (1 << self._n_tasks) - 1
        self._question_bits = [every_task << (q * self._n_tasks) for q in range(len(prices))]
        # A kind of reply says which tasks get a label, and whether that is paid for.
        is_paid = any if charge == "one" else all
        kinds = itertools.product((False, True) if skips else (True,), repeat=self._n_tasks)
        self._reply_kinds = [(labelled, is_paid(labelled)) for labelled in kinds]
        self._transpositions: dict[tuple[int, int], _Position] = {}
        self._steps_left = MOST_STEPS if limit_steps else math.inf
        self.cost = -math.inf
        self.best_question: int | None = None
        self._solve(count)

    def _solve(self, count: int) -> None:
        hypotheses = (1 << count) - 1
        unasked = sum(self._question_bits)
        effective = self._identifiable(hypotheses, unasked)
        if not effective:
            return
        root = self._position(hypotheses, effective, unasked, list(range(len(self._prices))))
        while root.low < root.high:
            self._suffices(root, (root.low + root.high) // 2)
        self.cost = float(root.high * self._price_unit)
        if root.questions:
            self.best_question = int(self._points[root.questions[0]])
        self._transpositions.clear()

    def _suffices(self, position: _Position, budget: int) -> bool:
        if position.high <= budget or position.low > budget:
            return position.high <= budget
        least = position.high
        for question in position.questions:
            worst = 0
            for price, child in self._replies(position, question):
                is_enough = self._suffices(child, budget - price)
                position.low = max(position.low, child.low)
                if position.low > budget:
                    return False
                if not is_enough:
                    least = min(least, price + child.low)
                    break
                worst = max(worst, price + child.high)
            else:  # no reply refutes this question
                position.questions.remove(question)
                position.questions.insert(0, question)
                position.high = worst
                return True
        position.low = least
        return False

    def _replies(self, position: _Position, question: int) -> Iterator[tuple[int, _Position]]:
        """What each reply costs and leads to, if it leaves some hypothesis identifiable."""
        unasked = position.unasked ^ self._question_bits[question]
        others = [q for q in position.questions if q != question]
        # With questions to spare, a skip is the reply most likely to refute.
        has_spares = len(position.questions) > position.effective.bit_count()
        for labelled, is_paid in self._reply_kinds if has_spares else reversed(self._reply_kinds):
            price = self._prices[question] if is_paid else 0
            parts = [position.consistent]
            for column in itertools.compress(self._columns[question], labelled):
                parts = [half for part in parts for half in (part & column, part & ~column) if half]
            for part in sorted(parts, key=int.bit_count, reverse=True):
                child = self._transpositions.get((part, unasked))
                if child is None:
                    if all(labelled):
                        effective = part & position.effective
                    else:
                        effective = self._identifiable(part, unasked)
                    if not effective:
                        continue
                    child = self._position(part, effective, unasked, others)
                    self._transpositions[part, unasked] = child
                yield price, child

    def _identifiable(self, consistent: int, unasked: int) -> int:
        """The hypotheses that no other matches on the unasked questions."""
        by_pattern: dict[int, int] = {}
        self._steps_left -= consistent.bit_count()
        while consistent:
            bit = consistent & -consistent
            pattern = self._rows[bit.bit_length() - 1] & unasked
            by_pattern[pattern] = 0 if pattern in by_pattern else bit
            consistent ^= bit
        return sum(by_pattern.values())

    def _position(
        self, consistent: int, effective: int, unasked: int, questions: list[int]
    ) -> _Position:
        """Without its needless questions, and with first bounds on its cost."""
        size = effective.bit_count()
        if size == 1:
            return _Position(effective, effective, 0, [], 0, 0)
        self._steps_left -= len(questions) + 10
        if self._steps_left < 0:
            raise GameTooLargeError("a longer search")
        gains: dict[int, int] = {}  # the hypotheses that a question is sure to remove, if answered
        for question in sorted(questions):
            gain = 0
            agreeing = consistent
            for column in self._columns[question]:
                yes = (column & effective).bit_count()
                gain += yes if 2 * yes < size else size - yes
                agreeing &= column if yes else ~column
            if gain:
                gains[question] = gain
            else:
                consistent = agreeing
                unasked ^= self._question_bits[question]
        is_one_task = self._n_tasks == 1
        if is_one_task:
            splits = set()
            first = consistent & -consistent
            for question in list(gains):
                column = self._columns[question][0]
                split = consistent & (~column if column & first else column)
                if split in splits:
                    del gains[question]
                    unasked ^= self._question_bits[question]
                splits.add(split)
        known = self._transpositions.get((consistent, unasked))
        if known is not None:
            return known
        order = sorted(gains, key=lambda q: self._prices[q] / gains[q])
        prices = sorted([self._prices[q] for q in order], reverse=True)
        if is_one_task:  # the labeler may always side with the majority
            at_best_rate = -(-(size - 1) * self._prices[order[0]] // gains[order[0]])
            halvings = (size - 1).bit_length()
            low, high = max(at_best_rate, sum(prices[-halvings:])), sum(prices[: size - 1])
        else:
            low, high = prices[-1], sum(prices)
        position = _Position(consistent, effective, unasked, order, low, high)
        self._transpositions[consistent, unasked] = position
        return position


def distinct_splits(labels: Bools, prices: Floats, *, dearest: bool) -> tuple[Ints, Floats]:
    """The cheapest point for each way to split the hypotheses, and the price that will be paid.

    They come dearest first, or cheapest first. Points with several tasks are never merged.
    """
    differs_from_first = labels ^ labels[0]
    points = np.flatnonzero(differs_from_first.any(axis=(0, 2)))
    points = points[np.argsort(prices[points], kind="stable")]
    paid = prices[points]
    if labels.shape[2] == 1:
        columns = pack_bits(differs_from_first[:, points, 0].T)
        _, cheapest, split = np.unique(columns, axis=0, return_index=True, return_inverse=True)
        paid = paid[cheapest]
        if dearest:
            np.maximum.at(paid, split.ravel(), prices[points])
        points = points[cheapest]
    order = np.lexsort((points, -paid if dearest else paid))
    return points[order], paid[order]


def product_class(matrices: list[Bools]) -> Bools:
    """Every choice of one hypothesis for each task: hypotheses × rows × tasks."""
    picks: Ints = np.indices([len(one) for one in matrices]).reshape(len(matrices), -1)
    return np.stack([one[pick] for one, pick in zip(matrices, picks, strict=True)], axis=2)


def _whole_prices(prices: Floats) -> tuple[list[int], Fraction]:
    """In a common unit, to 12 digits of the dearest, which keeps the comparisons exact."""
    digit = Fraction(10) ** (math.ceil(math.log10(max(prices, default=1))) - 12)
    whole = [max(1, round(Fraction(price) / digit)) for price in prices.tolist()]
    common = math.gcd(*whole)
    return [price // common for price in whole], common * digit


def _as_bits(flags: Bools) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
