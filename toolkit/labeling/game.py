"""The exact value of the game between a buyer of labels and a labeler who may skip.

A position is a set of hypotheses and a set of open questions, both as bits of an integer. The
search asks whether a sum suffices, and keeps each position's bounds. Three facts prune it:

- No reply raises the cost of what remains, so a position costs at least as much as any after it.
- A question on which the effective hypotheses agree is never worth asking.
- Of questions that split alike, the labeler skips all but the dearest.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from multiagentic.models.answers import yes_or_no
from multiagentic.models.hypotheses.bitsets import packed
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Bools, Floats, Ints

CHARGES = ("one", "all")
MOST_HYPOTHESES = 64
MOST_SPLITS = 200
MOST_TASKS = 6
MOST_STEPS = 3 * 10**6  # a step looks at one question or one hypothesis


class TooLargeError(InputError):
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
    open: int
    questions: list[int]  # the best known first
    low: int
    high: int


class Game:
    """``labels`` is hypotheses × points × tasks. Two equal hypotheses hide each other."""

    def __init__(
        self,
        labels: Bools,
        prices: Floats,
        charge: str,
        *,
        skips: bool = True,
        patient: bool = False,
    ) -> None:
        count, _, self._tasks = labels.shape
        if count > MOST_HYPOTHESES or self._tasks > MOST_TASKS:
            raise TooLargeError(
                f"{count:,} hypotheses" + f" of {self._tasks} tasks" * (count <= 64)
            )
        self._points, prices = splits(labels, prices, dearest=skips)
        if len(prices) > MOST_SPLITS:
            raise TooLargeError(f"{len(prices):,} such points")
        # Whole prices, to 12 digits of the dearest, keep the comparisons exact.
        digit = Fraction(10) ** (math.ceil(math.log10(max(prices, default=1))) - 12)
        whole = [max(1, round(Fraction(price) / digit)) for price in prices.tolist()]
        common = math.gcd(*whole)
        self._prices, self._unit = [price // common for price in whole], common * digit
        cells = labels[:, self._points]
        self._columns = [list(map(_number, point)) for point in cells.transpose(1, 2, 0)]
        self._rows = [_number(row.ravel()) for row in cells]
        self._cells = [(1 << self._tasks) - 1 << q * self._tasks for q in range(len(whole))]
        ways = itertools.product((False, True) if skips else (True,), repeat=self._tasks)
        self._ways = [(way, (any if charge == "one" else all)(way)) for way in ways]
        self._known: dict[tuple[int, int], _Position] = {}
        self._steps = math.inf if patient else MOST_STEPS
        self._solve(count)

    def _solve(self, count: int) -> None:
        everyone, everything = (1 << count) - 1, sum(self._cells)
        self.cost, self.question = -math.inf, None
        if not (effective := self._unique(everyone, everything)):
            return
        root = self._position(everyone, effective, everything, list(range(len(self._prices))))
        while root.low < root.high:
            self._suffices(root, (root.low + root.high) // 2)
        self.cost = float(root.high * self._unit)
        self.question = int(self._points[root.questions[0]]) if root.questions else None
        self._known.clear()

    def _suffices(self, at: _Position, money: int) -> bool:
        if at.high <= money or at.low > money:
            return at.high <= money
        least = at.high
        for question in at.questions:
            worst = 0
            for price, after in self._replies(at, question):
                is_enough = self._suffices(after, money - price)
                at.low = max(at.low, after.low)
                if at.low > money:
                    return False
                if not is_enough:
                    least = min(least, price + after.low)
                    break
                worst = max(worst, price + after.high)
            else:
                at.questions.remove(question)
                at.questions.insert(0, question)
                at.high = worst
                return True
        at.low = least
        return False

    def _replies(self, at: _Position, question: int) -> Iterator[tuple[int, _Position]]:
        """What each reply costs and leads to, if it leaves some hypothesis identifiable."""
        rest, others = at.open ^ self._cells[question], [q for q in at.questions if q != question]
        # With questions to spare, a skip is the reply most likely to refute.
        has_spares = len(at.questions) > at.effective.bit_count()
        for way, is_paid in self._ways if has_spares else reversed(self._ways):
            parts = [at.consistent]
            for column in itertools.compress(self._columns[question], way):
                parts = [half for part in parts for half in (part & column, part & ~column) if half]
            for part in sorted(parts, key=int.bit_count, reverse=True):
                if (after := self._known.get((part, rest))) is None:
                    effective = part & at.effective if all(way) else self._unique(part, rest)
                    if not effective:
                        continue
                    after = self._known[part, rest] = self._position(part, effective, rest, others)
                yield self._prices[question] * is_paid, after

    def _unique(self, consistent: int, open: int) -> int:
        seen: dict[int, int] = {}
        self._steps -= consistent.bit_count()
        while consistent:
            bit = consistent & -consistent
            pattern = self._rows[bit.bit_length() - 1] & open
            seen[pattern] = 0 if pattern in seen else bit
            consistent ^= bit
        return sum(seen.values())

    def _position(self, consistent: int, effective: int, open: int, asks: list[int]) -> _Position:
        size, is_single = effective.bit_count(), self._tasks == 1
        if size == 1:
            return _Position(effective, effective, 0, [], 0, 0)
        self._steps -= len(asks) + 10
        if self._steps < 0:
            raise TooLargeError("a longer search")
        gains: dict[int, int] = {}  # the hypotheses that a question is sure to remove, if answered
        for question in sorted(asks):
            gain, agreeing = 0, consistent
            for column in self._columns[question]:
                yes = (column & effective).bit_count()
                gain += yes if 2 * yes < size else size - yes
                agreeing &= column if yes else ~column
            if gain:
                gains[question] = gain
            else:
                consistent, open = agreeing, open ^ self._cells[question]
        if is_single:
            seen, first = set(), consistent & -consistent
            for question in list(gains):
                column = self._columns[question][0]
                if (split := consistent & (~column if column & first else column)) in seen:
                    del gains[question]
                    open ^= self._cells[question]
                seen.add(split)
        if (known := self._known.get((consistent, open))) is not None:
            return known
        order = sorted(gains, key=lambda q: self._prices[q] / gains[q])
        prices = sorted([self._prices[q] for q in order], reverse=True)
        low, high = prices[-1], sum(prices[: size - 1] if is_single else prices)
        if is_single:  # the labeler may always side with the majority
            by_gain = -(-(size - 1) * self._prices[order[0]] // gains[order[0]])
            low = max(by_gain, sum(prices[-(size - 1).bit_length() :]))
        found = _Position(consistent, effective, open, order, low, high)
        return self._known.setdefault((consistent, open), found)


def _number(flags: Bools) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def splits(labels: Bools, prices: Floats, *, dearest: bool) -> tuple[Ints, Floats]:
    """The cheapest point for each way to split the hypotheses, and the price that will be paid.

    They come dearest first, or cheapest first. Points with several tasks are never merged.
    """
    turned = labels ^ labels[0]
    points = np.flatnonzero(turned.any(axis=(0, 2)))
    points = points[np.argsort(prices[points], kind="stable")]
    paid = prices[points]
    if labels.shape[2] == 1:
        columns = packed(turned[:, points, 0].T)
        _, first, kind = np.unique(columns, axis=0, return_index=True, return_inverse=True)
        points, paid, every = points[first], paid[first], paid
        if dearest:
            np.maximum.at(paid, kind.ravel(), every)
    order = np.lexsort((points, -paid if dearest else paid))
    return points[order], paid[order]


def read_class(labels: Any, prices: Any) -> tuple[Bools, Floats]:
    """The different hypotheses × points × tasks, and a price for each point."""
    cells = yes_or_no(labels, "labels")
    if cells.ndim not in (2, 3) or not cells.size:
        raise InputError("labels must be a matrix with one hypothesis a row, or one for each task")
    first = {row.tobytes(): k for k, row in enumerate(packed(cells.reshape(len(cells), -1)))}
    names = getattr(labels, "columns", range(cells.shape[1]))
    return np.atleast_3d(cells[list(first.values())]), read_prices(prices, names)


def read_prices(prices: Any, ids: Any) -> Floats:
    found = each_row(1.0 if prices is None else prices, ids, "prices")
    if not (found > 0).all():
        place = int(found.argmin())
        raise InputError(f"a price must be above 0, not {found[place]:g} (row {ids[place]})")
    magnitudes.nonnegative(float(found.max()), "a price", limit=magnitudes.COMPARED)
    return found


def each_row(values: Any, ids: Any, name: str) -> Floats:
    """One number for all, or one for each row, in order or by id."""
    found = arrays.floats(arrays.by_label(values, ids, name), name)
    return arrays.vector(found if found.ndim else np.full(len(ids), found), name, size=len(ids))


def minimax_cost(
    labels: Any, *, prices: Any = None, skips: bool = True, charge: str = "one"
) -> float:
    """The least sum that is sure to identify a hypothesis, whatever the labeler skips.

    ``labels`` has one hypothesis a row and one point a column; equal rows count once. The labeler
    is paid for each label and must keep some hypothesis identifiable. A third axis holds tasks, and
    then a point is paid for if it gets ``"one"`` label or more, or only if it gets ``"all"``.
    Without ``prices`` the result is a whole number.

    Examples
    --------
    >>> four = [[1, -1, -1, -1, 1], [-1, 1, -1, -1, 1], [-1, -1, 1, -1, -1], [-1, -1, -1, 1, -1]]
    >>> minimax_cost(four, skips=False), minimax_cost(four)
    (2, 3)
    """
    arrays.choice(charge, "charge", CHARGES)
    cost = Game(*read_class(labels, prices), charge, skips=skips).cost
    return round(cost) if prices is None else cost
