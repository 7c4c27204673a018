"""The Shapley and Banzhaf values: each player's mean contribution to the coalitions without it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from multiagentic.credit.allocation import Allocation
from multiagentic.credit.conversion import named, worth_of
from multiagentic.models.games.characteristic import TabularGame, size_weights
from multiagentic.models.games.game import Game
from multiagentic.solvers import Certificate
from multiagentic.solvers.arrays import Floats

_LISTED_UP_TO = 18


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Semivalue(Allocation):
    def _check(self, given: NDArray[Any], x: Floats, tolerance: float, *, own: bool) -> Certificate:
        worth = worth_of(self.game)
        if isinstance(worth, TabularGame) or worth.n <= _LISTED_UP_TO:
            expected, size = _by_coalition(worth.table, self.method)
            source = f"a second formula over all {1 << worth.n:,} coalitions"
        else:
            expected, size = worth.semivalue(self.method), 0.0
            source = "the formula for this kind of game"
        error = float(np.abs(x - expected).max())
        if self.method == "shapley":
            error = max(error, abs(x.sum() - worth.grand))
        ok = bool(error <= tolerance * np.abs(expected).sum() + 1e-13 * size)
        return Certificate(ok, "formula", f"the payoffs are within {error:.1e} of {source}")

    def describe(self) -> str:
        if self.method == "shapley":
            return "Each player's mean contribution, over all orders in which the players can join."
        return (
            "Each player's mean contribution, over all coalitions of the others. These need not "
            "add up to the grand coalition's value."
        )


def shapley(game: Game) -> Allocation:
    """The exact Shapley value.

    Examples
    --------
    >>> shapley(Game.airport([6, 12, 18])).payoffs.tolist()
    [2.0, 5.0, 11.0]
    """
    return _semivalue(game, "shapley")


def banzhaf(game: Game) -> Allocation:
    """The exact Banzhaf value. Divide it by its sum for the normalized power index."""
    return _semivalue(game, "banzhaf")


def _semivalue(game: Game, method: str) -> Allocation:
    profits = worth_of(game).semivalue(method)
    return Semivalue(game=game, method=method, payoffs=named(game, profits))


def _by_coalition(table: TabularGame, method: str) -> tuple[Floats, float]:
    """Each coalition credits its members and debits the rest; also the size of the terms."""
    weights = size_weights(table.n, method)
    sizes = np.bitwise_count(np.arange(1 << table.n, dtype=np.uint32))
    debit = np.append(weights, 0.0)
    debited = float(debit[sizes] @ table.entries)
    terms = (np.append(0.0, weights) + debit)[sizes] * table.entries
    size, credited = float(np.abs(terms).sum()), np.empty(table.n)
    for player in reversed(range(table.n)):
        without, within = np.split(terms, 2)
        credited[player], terms = within.sum(), without + within
    return credited - debited, size
