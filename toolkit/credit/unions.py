"""The Owen value: the Shapley value of players who are organized in unions."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from multiagentic.credit.allocation import Allocation
from multiagentic.credit.conversion import payoff_series, require_game
from multiagentic.credit.sampled_values import estimate_value
from multiagentic.models.games.characteristic import (
    CharacteristicFunction,
    TabularGame,
    require_feasible,
    semivalue_weights,
)
from multiagentic.models.games.coalitions import from_bitmasks
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.models.games.searched import SearchedGame
from multiagentic.models.games.validation import as_members, player_indices
from multiagentic.solvers import Certificate, InputError
from multiagentic.solvers.arrays import Floats, Ints, Seed

_MOST_VALUES = 1 << 22
_CHUNK = 1 << 14


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OwenValue(Allocation):
    """Mean marginal contributions over the orders that keep each union together."""

    _unions: Ints

    def describe(self) -> str:
        return (
            f"Each player's mean contribution, over all orders in which the members of each of the "
            f"{self._unions.max() + 1} unions join one after another."
        )

    def _check(self, given: NDArray[Any], x: Floats, tolerance: float, *, own: bool) -> Certificate:
        v = characteristic_function(self.game)
        count = self._unions.max() + 1
        quotient = TabularGame(_values(self.game, v, self._unions, np.arange(1 << count)))
        error = max(
            np.abs(np.bincount(self._unions, x) - quotient.semivalue("shapley")).max(),
            np.abs(x - self.game.sign * self.payoffs.to_numpy()).max(),
        )
        ok = bool(error <= tolerance * np.abs(x).sum() + 1e-13 * np.abs(quotient.entries).max())
        detail = (
            f"the payoffs are within {error:.1e} of the formula, and each union's total of its "
            "Shapley value in the game among unions"
        )
        return Certificate(ok, "formula", detail)


def owen_value(
    game: Game,
    unions: Iterable[Iterable[Hashable]] | Mapping[Hashable, Iterable[Hashable]],
    *,
    samples: int | None = None,
    rng: Seed = None,
) -> Allocation:
    """Compute the Owen value [1]_, for players who bargain in unions.

    The unions get their Shapley values in the game among unions, and each shares its own likewise.

    Parameters
    ----------
    game : Game
        Of any size. Where too many values are needed, the result is an estimate with ``errors``.
    unions : iterable of iterables, or mapping
        The members of each union, perhaps by its name. A player in none stands alone.
    samples : int, optional
        Estimate the value from this many random orders, and their reverses.
    rng : int or Generator, optional
        The source of randomness, for an estimate.

    Returns
    -------
    Allocation
        Each player's mean marginal contribution over the orders that keep unions together.

    References
    ----------
    .. [1] Owen, *Values of games with a priori unions*.

    Examples
    --------
    >>> majority = Game.weighted_voting({"a": 1, "b": 1, "c": 1}, 2)
    >>> owen_value(majority, [["a", "b"]]).payoffs.tolist()
    [0.5, 0.5, 0.0]
    """
    v = characteristic_function(require_game(game))
    union_of = _union_numbers(game, unions)
    sizes = np.bincount(union_of).tolist()
    needed = sum(1 << (len(sizes) - 1 + size) for size in sizes)
    most = 2 << v.max_players_listed if isinstance(v, SearchedGame) else _MOST_VALUES
    if game.n <= min(v.max_players_listed, 20) and needed > 1 << game.n and samples is None:
        v = v.table
    elif samples is not None or needed > most:
        return estimate_value(game, "owen", samples, rng, union_of)
    profits = np.empty(game.n)
    for union in range(len(sizes)):
        profits[union_of == union] = _within_union(game, v, union_of, union)
    return OwenValue(
        game=game, method="owen", payoffs=payoff_series(game, profits), _unions=union_of
    )


def _within_union(game: Game, v: CharacteristicFunction, union_of: Ints, union: int) -> Floats:
    """The Shapley value of the members' game, in which the other unions come in a random order."""
    is_member = union_of == union
    size, others = int(is_member.sum()), int(union_of.max())
    bits = np.where(is_member, is_member.cumsum() - 1, size + union_of - (union_of > union))
    values = _values(game, v, bits, np.arange(1 << (size + others))).reshape(-1, 1 << size)
    weights = semivalue_weights(others + 1, "shapley")[np.bitwise_count(np.arange(1 << others))]
    return TabularGame(weights @ values).semivalue("shapley")


def _values(game: Game, v: CharacteristicFunction, bits: Ints, bitmasks: Ints) -> Floats:
    """Player ``i`` is in a coalition if its bitmask has the bit ``bits[i]``."""
    parts = []
    for start in range(0, len(bitmasks), _CHUNK):
        coalitions = from_bitmasks(bitmasks[start : start + _CHUNK], bits.max() + 1)[:, bits]
        parts.append(require_feasible(game.players, coalitions, v.values(coalitions)))
    return np.concatenate(parts)


def _union_numbers(game: Game, unions: Any) -> Ints:
    groups = unions.values() if isinstance(unions, Mapping) else unions
    if isinstance(groups, str) or not isinstance(groups, Iterable):
        raise InputError("unions must be a list of lists of players")
    index_of = {name: i for i, name in enumerate(game.players)}
    labels = -1 - np.arange(game.n)
    for number, members in enumerate(groups):
        if not isinstance(members, Iterable) or isinstance(members, str):
            raise InputError(f"a union must be a list of players, not the single {members!r}")
        for player in player_indices(index_of, as_members(members)):
            if labels[player] >= 0:
                raise InputError(f"{game.players[player]!r} is in two unions")
            labels[player] = number
    return np.asarray(np.unique(labels, return_inverse=True)[1])
