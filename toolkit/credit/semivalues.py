"""The Shapley and Banzhaf values: each player's mean marginal contribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from multiagentic.credit.allocation import Allocation
from multiagentic.credit.conversion import function_to_solve, payoff_series, require_game
from multiagentic.credit.sampled_values import estimate_value
from multiagentic.models.games.characteristic import TabularGame, semivalue_weights
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.models.games.searched import SearchedGame
from multiagentic.solvers import Certificate
from multiagentic.solvers.arrays import Floats, Seed

_LISTED_UP_TO = 18


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Semivalue(Allocation):
    """Mean marginal contributions, under weights that depend only on a coalition's size."""

    def _check(self, given: NDArray[Any], x: Floats, tolerance: float, *, own: bool) -> Certificate:
        v = function_to_solve(self.game)
        if isinstance(v, TabularGame) or v.n <= _LISTED_UP_TO:
            expected, size = _semivalue_by_coalition(v.table, self.method)
            source = f"a second formula over all {1 << v.n:,} coalitions"
        else:
            expected, size = v.semivalue(self.method), 0.0
            source = "the formula for this kind of game"
        error = float(np.abs(x - expected).max())
        if self.method == "shapley":
            error = max(error, abs(x.sum() - v.grand_value))
        ok = bool(error <= tolerance * np.abs(expected).sum() + 1e-13 * size)
        return Certificate(ok, "formula", f"the payoffs are within {error:.1e} of {source}")

    def describe(self) -> str:
        if self.method == "shapley":
            return "Each player's mean contribution, over all orders in which the players can join."
        return (
            "Each player's mean contribution, over all coalitions of the others. These need not "
            "add up to the grand coalition's value."
        )


def shapley(game: Game, *, samples: int | None = None, rng: Seed = None) -> Allocation:
    """Compute the Shapley value [1]_.

    Parameters
    ----------
    game : Game
        A table or an oracle of up to 25 players, or a larger game that is given by its structure.
    samples : int, optional
        Estimate the value from this many random draws, in a game of any size. A program's game
        that is too large to list takes 100 by default.
    rng : int or Generator, optional
        The source of randomness, for an estimate.

    Returns
    -------
    Allocation
        Each player's mean marginal contribution over all orders of joining. An estimate is an
        ``EstimatedValue``, with standard ``errors``.

    References
    ----------
    .. [1] Shapley, *A value for n-person games*.

    Examples
    --------
    >>> shapley(Game.airport([6, 12, 18])).payoffs.tolist()
    [2.0, 5.0, 11.0]
    """
    return _semivalue(game, "shapley", samples, rng)


def banzhaf(game: Game, *, samples: int | None = None, rng: Seed = None) -> Allocation:
    """Compute the Banzhaf value [1]_.

    Parameters
    ----------
    game : Game
        A table or an oracle of up to 25 players, or a larger game that is given by its structure.
    samples : int, optional
        Estimate the value from this many random draws, in a game of any size. A program's game
        that is too large to list takes 100 by default.
    rng : int or Generator, optional
        The source of randomness, for an estimate.

    Returns
    -------
    Allocation
        Each player's mean marginal contribution over all coalitions of the others. Divide the
        payoffs by their sum for the normalized power index. An estimate has ``errors``.

    References
    ----------
    .. [1] Dubey and Shapley, *Mathematical properties of the Banzhaf power index*.

    Examples
    --------
    >>> banzhaf(Game.weighted_voting([2, 1, 1], 3)).payoffs.round(6).tolist()
    [0.75, 0.25, 0.25]
    """
    return _semivalue(game, "banzhaf", samples, rng)


def _semivalue(game: Game, method: str, samples: int | None, rng: Seed) -> Allocation:
    v = characteristic_function(require_game(game))
    if samples is not None or (isinstance(v, SearchedGame) and v.n > v.max_players_listed):
        return estimate_value(game, method, samples, rng)
    profits = function_to_solve(game).semivalue(method)
    return Semivalue(game=game, method=method, payoffs=payoff_series(game, profits))


def _semivalue_by_coalition(table: TabularGame, method: str) -> tuple[Floats, float]:
    """Each coalition credits its members and debits the rest; also the size of the terms."""
    weights = semivalue_weights(table.n, method)
    sizes = np.bitwise_count(np.arange(1 << table.n, dtype=np.uint32))
    debit = np.append(weights, 0.0)
    debited = float(debit[sizes] @ table.entries)
    terms = (np.append(0.0, weights) + debit)[sizes] * table.entries
    size = float(np.abs(terms).sum())
    credited = np.empty(table.n)
    for player in reversed(range(table.n)):
        without, within = np.split(terms, 2)
        credited[player] = within.sum()
        terms = without + within
    return credited - debited, size
