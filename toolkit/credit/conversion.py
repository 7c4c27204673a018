"""The passage between users' terms (names, costs) and the arrays of profits that are solved."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from multiagentic.credit.constraints import CoalitionConstraints
from multiagentic.models.games.characteristic import CharacteristicFunction, OracleGame
from multiagentic.models.games.coalitions import coalition_label
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.solvers import InputError, LinearProgram
from multiagentic.solvers.arrays import Bools, Floats

TITLES = {
    "least-core": "Egalitarian least core",
    "nucleolus": "Nucleolus",
    "prenucleolus": "Prenucleolus",
    "sampled-nucleolus": "Sampled nucleolus",
    "shapley": "Shapley value",
    "banzhaf": "Banzhaf value",
    "owen": "Owen value",
    "per-capita": "Per-capita nucleolus",
    "proportional": "Proportional nucleolus",
    "dual": "Dual allocation",
    "bird": "Bird's rule",
    "seller-optimal": "Seller-optimal payoffs",
    "buyer-optimal": "Buyer-optimal payoffs",
}


def require_game(game: Game) -> Game:
    if not isinstance(game, Game):
        hint = "pass its .game" if hasattr(type(game), "game") else "see Game.from_values"
        raise InputError(f"expected a Game, not {type(game).__name__}; {hint}")
    return game


def function_to_solve(game: Game) -> CharacteristicFunction:
    """The characteristic function, with an oracle tabulated so that no value is asked twice."""
    v = characteristic_function(require_game(game))
    return v.table if isinstance(v, OracleGame) else v


def player_index(players: Sequence[Hashable]) -> pd.Index:
    if tuple(players) == tuple(range(len(players))):
        return pd.RangeIndex(len(players), name="player")
    return pd.Index(players, name="player", tupleize_cols=False)


def payoff_series(game: Game, profits: NDArray[Any]) -> pd.Series:
    return pd.Series(game.sign * profits + 0, index=player_index(game.players), name="payoff")


def member_names(game: Game, coalition: Bools) -> tuple[Hashable, ...]:
    return tuple(itertools.compress(game.players, coalition))


def coalition_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """For JSON, a table whose first column holds coalitions."""
    names = [[str(name) for name in coalition] for coalition in frame["coalition"]]
    return list(frame.assign(coalition=names).to_dict("records"))


def named_program(
    game: Game, constraints: CoalitionConstraints, settled: Bools, totals: Floats
) -> LinearProgram:
    """Minimize the subsidy over ``constraints``, in the user's units, names and signs.

    The payoffs of the ``settled`` coalitions are held at ``totals``, given as profits.
    """
    signs = np.append(np.full(game.n, game.sign), 1)
    inequality_names = [
        coalition_label(game.players, coalition)
        if subsidized
        else f"floor:{coalition_label(game.players, coalition)}"
        for coalition, subsidized in zip(
            constraints.coalitions, constraints.subsidized, strict=True
        )
    ]
    equality_names = [
        "everyone" if one.all() else f"settled:{coalition_label(game.players, one)}"
        for one in settled
    ]
    return LinearProgram(
        np.append(np.zeros(game.n), 1.0),
        A_ub=-signs * constraints.matrix,
        b_ub=-constraints.values,
        A_eq=np.column_stack([settled, np.zeros(len(settled))]),
        b_eq=game.sign * totals,
        bounds=(None, None),
        variables=_distinct_names([*game.players, "subsidy"]),
        rows=_distinct_names([*inequality_names, *equality_names]),
    )


def _distinct_names(names: list[Any]) -> list[Hashable]:
    kept: dict[Hashable, None] = {}
    for name in names:
        while name in kept:
            name = f"{name}'"
        kept[name] = None
    return list(kept)
