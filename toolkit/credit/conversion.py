"""The passage between users' terms (names, costs) and the arrays of profits that are solved."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from multiagentic.models.games.characteristic import CharacteristicFunction, OracleGame
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.solvers import InputError


def require_game(game: Game) -> Game:
    if not isinstance(game, Game):
        hint = "pass its .game" if hasattr(type(game), "game") else "see Game.from_values"
        raise InputError(f"expected a Game, not {type(game).__name__}; {hint}")
    return game


def worth_of(game: Game) -> CharacteristicFunction:
    """A function is listed once, so that no coalition is asked for twice."""
    worth = characteristic_function(require_game(game))
    return worth.table if isinstance(worth, OracleGame) else worth


def player_index(players: Sequence[Hashable]) -> pd.Index:
    if tuple(players) == tuple(range(len(players))):
        return pd.RangeIndex(len(players), name="player")
    return pd.Index(players, name="player", tupleize_cols=False)


def named(game: Game, profits: NDArray[Any]) -> pd.Series:
    return pd.Series(game.sign * profits + 0, index=player_index(game.players), name="payoff")
