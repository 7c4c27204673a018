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


class RationalGame:
    """A game's table as integers, with the directions that settled coalitions leave free."""

    def __init__(self, v: CharacteristicFunction, individually_rational: bool) -> None:
        most = min(MAX_EXACT, v.max_players_listed)
        if v.n > most:
            raise InputError(
                f"exact arithmetic is limited to {most} players, and this game has {v.n}; "
                "without it the answer is still checked, to a tolerance"
            )
        self.n = v.n
        self._table, self._denominator = v.exact_table()
        self._largest_entry = int(np.abs(self._table).max())
        self._machine_table = (
            self._table.astype(np.int64) if self._largest_entry < 2**62 else self._table
        )
        self.singletons = 1 << np.arange(self.n)
        self.lower_bounds = self.singletons if individually_rational else self.singletons[:0]
        self.grand_coalition = (1 << self.n) - 1
        self.null_basis: Exact = np.eye(self.n, dtype=object)
        self.settle(np.array([self.grand_coalition]))

    def value(self, bitmasks: Ints | int) -> Exact:
        return np.asarray(self._table[bitmasks] * Fraction(1, self._denominator))

    def surplus(self) -> Fraction:
        """What is left once each player has its own value."""
        return Fraction(self.value(self.grand_coalition) - self.value(self.singletons).sum())

    def settle(self, bitmasks: Ints) -> None:
        for row in self.rows(bitmasks):
            self.null_basis = rational.restrict(self.null_basis, row)
        self.free = np.zeros(1 << self.n, dtype=bool)
        for direction in self.null_basis.T:
            self.free |= _exact_subset_sums(direction) != 0

    def rows(self, bitmasks: Ints) -> Exact:
        return from_bitmasks(bitmasks, self.n).astype(np.int64).astype(object)

    def excesses(self, x: Exact) -> tuple[Exact, int]:
        """Every excess as an integer, and their denominator."""
        integers, denominator = rational.integers(x)
        common = math.lcm(denominator, self._denominator)
        factor = common // self._denominator
        table = self._machine_table if (self._largest_entry + 1) * factor < 2**61 else self._table
        return table * factor - _exact_subset_sums(integers * (common // denominator)), common

    def balanced_weights(
        self, coalitions: Ints, lower_bounds: Ints, gains: Exact
    ) -> tuple[Exact | None, Exact]:
        """The balanced weights of greatest gain on coalitions, then lower bounds; and the duals."""
        subsidized = np.array([1] * len(coalitions) + [0] * len(lower_bounds), dtype=object)
        columns = np.vstack(
            [(self.rows(np.r_[coalitions, lower_bounds]) @ self.null_basis).T, subsidized]
        )
        return rational.maximize(
            gains, columns, np.array([0] * (len(columns) - 1) + [1], dtype=object)
        )


def exact_nucleolus(game: RationalGame, hints: Bools) -> Exact:
    """Sequential programs by a rational simplex; ``hints`` are coalitions likely to matter."""
    x = game.value(game.singletons) + game.surplus() / game.n
    active = np.unique(
        np.r_[hints @ game.singletons, game.singletons, game.grand_coalition - game.singletons]
    )
    while game.null_basis.shape[1]:
        active, lower_bounds = (
            active[game.free[active]],
            game.lower_bounds[game.free[game.lower_bounds]],
        )
        centre, unit = game.excesses(x)
        while True:
            bitmasks = np.r_[active, lower_bounds]
            weights, duals = game.balanced_weights(
                active, lower_bounds, centre[bitmasks].astype(object)
            )
            moved = x + game.null_basis @ duals[:-1] / unit
            excesses, denominator = game.excesses(moved)
            ceiling = math.floor(duals[-1] * denominator / unit)
            violated = np.flatnonzero(game.free & (excesses > ceiling))
            if not len(violated):
                break
            active = np.r_[active, violated[np.argsort(-excesses[violated])[: 2 * game.n]]]
        assert weights is not None  # a player and the rest are always balanced
        x = moved
        game.settle(bitmasks[weights > 0])
    return np.asarray(x)


def check_exactly(game: RationalGame, x: Exact, hints: Bools) -> Certificate:
    excesses, _ = game.excesses(x)
    if excesses[game.grand_coalition] != 0:
        return Certificate(False, "feasibility", "the payoffs do not add up to the grand value")
    if (excesses[game.lower_bounds] > 0).any():
        return Certificate(False, "feasibility", "a player does worse than alone")
    steps = 0
    while game.null_basis.shape[1]:
        tight = np.flatnonzero(game.free & (excesses == excesses[game.free].max()))
        lower_bounds = game.lower_bounds[
            game.free[game.lower_bounds] & (excesses[game.lower_bounds] == 0)
        ]
        active = np.union1d(tight[: game.n], np.intersect1d(tight, hints @ game.singletons))
        while True:
            weights, farkas_direction = game.balanced_weights(
                active, lower_bounds, np.zeros(len(active) + len(lower_bounds), dtype=object)
            )
            if weights is not None:
                break
            helped = _exact_subset_sums(game.null_basis @ farkas_direction[:-1])[tight]
            if helped.min() > 0:
                detail = f"Kohlberg's criterion fails in step {steps + 1}, in exact arithmetic"
                return Certificate(False, "optimality", detail)
            active = np.union1d(active, tight[np.argsort(helped)[: game.n]])
        game.settle(np.r_[active, lower_bounds][weights > 0])
        steps += 1
    return Certificate(
        True,
        "optimality",
        f"Kohlberg's criterion holds at every level ({steps}), in exact arithmetic",
    )


def _exact_subset_sums(integers: Exact) -> Exact:
    return subset_sums(integers.astype(np.int64) if np.abs(integers).sum() < 2**61 else integers)
