"""The nucleolus and Kohlberg's criterion in exact arithmetic; no float decides anything here."""

import math
from fractions import Fraction

import numpy as np

from multiagentic.models.games.characteristic import CharacteristicFunction
from multiagentic.models.games.coalitions import (
    from_bitmasks,
    subset_sums,
)
from multiagentic.solvers import Certificate, InputError, rational
from multiagentic.solvers.arrays import Bools, Ints
from multiagentic.solvers.rational import Exact

MAX_EXACT = 20


class ExactGame:
    """A game's table as integers, with the directions that settled coalitions leave free."""

    def __init__(self, worth: CharacteristicFunction, individually_rational: bool) -> None:
        if worth.n > MAX_EXACT:
            raise InputError(
                f"exact arithmetic is limited to {MAX_EXACT} players, and this game has {worth.n}; "
                "without it the answer is still checked, to a tolerance"
            )
        self.n = worth.n
        self._table, self._denominator = worth.exact_table()
        self._largest = int(np.abs(self._table).max())
        self._small = self._table.astype(np.int64) if self._largest < 2**62 else self._table
        self.alone = 1 << np.arange(self.n)
        self.floors = self.alone if individually_rational else self.alone[:0]
        self.everyone = (1 << self.n) - 1
        self.null: Exact = np.eye(self.n, dtype=object)
        self.settle(np.array([self.everyone]))

    def value(self, indices: Ints | int) -> Exact:
        return np.asarray(self._table[indices] * Fraction(1, self._denominator))

    def surplus(self) -> Fraction:
        """What is left once each player has its own value."""
        return Fraction(self.value(self.everyone) - self.value(self.alone).sum())

    def settle(self, indices: Ints) -> None:
        for row in self.rows(indices):
            self.null = rational.restrict(self.null, row)
        self.free = np.zeros(1 << self.n, dtype=bool)
        for direction in self.null.T:
            self.free |= _sums(direction) != 0

    def rows(self, indices: Ints) -> Exact:
        return from_bitmasks(indices, self.n).astype(np.int64).astype(object)

    def excesses(self, x: Exact) -> tuple[Exact, int]:
        """Every deficit as an integer, and their denominator."""
        whole, denominator = rational.integers(x)
        common = math.lcm(denominator, self._denominator)
        factor = common // self._denominator
        table = self._small if (self._largest + 1) * factor < 2**61 else self._table
        return table * factor - _sums(whole * (common // denominator)), common

    def combine(self, coalitions: Ints, floors: Ints, gains: Exact) -> tuple[Exact | None, Exact]:
        """The balanced weights of greatest gain on coalitions, then floors; and their prices."""
        subsidized = np.array([1] * len(coalitions) + [0] * len(floors), dtype=object)
        columns = np.vstack([(self.rows(np.r_[coalitions, floors]) @ self.null).T, subsidized])
        return rational.maximize(
            gains, columns, np.array([0] * (len(columns) - 1) + [1], dtype=object)
        )


def exact_nucleolus(game: ExactGame, hints: Bools) -> Exact:
    """Sequential programs by a rational simplex; ``hints`` are coalitions likely to matter."""
    x = game.value(game.alone) + game.surplus() / game.n
    pool = np.unique(np.r_[hints @ game.alone, game.alone, game.everyone - game.alone])
    while game.null.shape[1]:
        pool, floors = pool[game.free[pool]], game.floors[game.free[game.floors]]
        centre, unit = game.excesses(x)
        while True:
            indices = np.r_[pool, floors]
            weights, prices = game.combine(pool, floors, centre[indices].astype(object))
            moved = x + game.null @ prices[:-1] / unit
            deficits, denominator = game.excesses(moved)
            ceiling = math.floor(prices[-1] * denominator / unit)
            violated = np.flatnonzero(game.free & (deficits > ceiling))
            if not len(violated):
                break
            pool = np.r_[pool, violated[np.argsort(-deficits[violated])[: 2 * game.n]]]
        assert weights is not None  # a player and the rest are always balanced
        x = moved
        game.settle(indices[weights > 0])
    return np.asarray(x)


def check_exactly(game: ExactGame, x: Exact, hints: Bools) -> Certificate:
    deficits, _ = game.excesses(x)
    if deficits[game.everyone] != 0:
        return Certificate(False, "feasibility", "the payoffs do not add up to the grand value")
    if (deficits[game.floors] > 0).any():
        return Certificate(False, "feasibility", "a player does worse than alone")
    steps = 0
    while game.null.shape[1]:
        tight = np.flatnonzero(game.free & (deficits == deficits[game.free].max()))
        floors = game.floors[game.free[game.floors] & (deficits[game.floors] == 0)]
        pool = np.union1d(tight[: game.n], np.intersect1d(tight, hints @ game.alone))
        while True:
            weights, proof = game.combine(
                pool, floors, np.zeros(len(pool) + len(floors), dtype=object)
            )
            if weights is not None:
                break
            helped = _sums(game.null @ proof[:-1])[tight]
            if helped.min() > 0:
                detail = f"Kohlberg's criterion fails in step {steps + 1}, in exact arithmetic"
                return Certificate(False, "optimality", detail)
            pool = np.union1d(pool, tight[np.argsort(helped)[: game.n]])
        game.settle(np.r_[pool, floors][weights > 0])
        steps += 1
    return Certificate(
        True,
        "optimality",
        f"Kohlberg's criterion holds at every level ({steps}), in exact arithmetic",
    )


def _sums(whole: Exact) -> Exact:
    return subset_sums(whole.astype(np.int64) if np.abs(whole).sum() < 2**61 else whole)
