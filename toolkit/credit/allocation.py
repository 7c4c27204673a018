"""What every solution concept returns, and the passage between users' terms and profit arrays."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from multiagentic.credit.kohlberg import TOLERANCE
from multiagentic.credit.programs import Rows
from multiagentic.models.games.game import Game, label
from multiagentic.models.games.worth import Function, Worth
from multiagentic.solvers import Certificate, InputError, LinearProgram, arrays
from multiagentic.solvers.arrays import Bools, Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Allocation(ABC):
    """``payoffs`` is a Series in player order: earnings, or charges in a cost game."""

    game: Game
    method: str
    payoffs: pd.Series
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> pd.DataFrame:
        """A row for each ``player``, with its ``payoff``."""
        return self.payoffs.reset_index()

    def certificate(self, *, payoffs: Any = None, tolerance: float = TOLERANCE) -> Certificate:
        """Check these payoffs, or others (a list or a mapping by name), against the definition.

        ``tolerance`` is relative to the sum of the payoffs' sizes.
        """
        tolerance = arrays.number(tolerance, "tolerance", 0, np.inf)
        given = in_order(self.game, self.payoffs if payoffs is None else payoffs)
        x = self.game._sign * arrays.floats(given, "payoffs", finite=False)
        if not np.isfinite(x).all():
            return Certificate(False, "feasibility", "a payoff is missing or not finite")
        return self._check(given, x, tolerance, own=payoffs is None)

    def verify(self, *, payoffs: Any = None, tolerance: float = TOLERANCE) -> bool:
        """Whether ``certificate`` passes."""
        return bool(self.certificate(payoffs=payoffs, tolerance=tolerance))

    def plot(self) -> Any:
        """A matplotlib figure: the core for three players, bars and deficits for more."""
        from multiagentic.credit.pictures import draw

        return draw(self.game, {self._title: self.payoffs})

    def to_dict(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "kind": self.game.kind,
            "payoffs": by_name(self.payoffs),
            **self._details(),
            "certificate": self.certificate().to_dict(),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        table = self.payoffs.to_string(max_rows=60, header=False)
        return "\n".join([self._title, table, self._meaning(), *self.notes])

    @property
    def _title(self) -> str:
        return TITLES[self.method]

    def _details(self) -> dict[str, Any]:
        return {}

    @abstractmethod
    def _check(self, given: NDArray[Any], x: Floats, tolerance: float, *, own: bool) -> Certificate:
        """``given`` are the payoffs as they came, and ``x`` the same as float profits."""

    @abstractmethod
    def _meaning(self) -> str:
        """A plain sentence on what the payoffs are."""


TITLES = {
    "least-core": "Egalitarian least core",
    "nucleolus": "Nucleolus",
    "prenucleolus": "Prenucleolus",
    "sampled-nucleolus": "Sampled nucleolus",
    "shapley": "Shapley value",
    "banzhaf": "Banzhaf value",
}


def require_game(game: Game) -> Game:
    if not isinstance(game, Game):
        hint = "pass its .game" if hasattr(type(game), "game") else "see Game.from_values"
        raise InputError(f"expected a Game, not {type(game).__name__}; {hint}")
    return game


def worth_of(game: Game) -> Worth:
    """A function is listed once, so that no coalition is asked for twice."""
    worth = require_game(game)._worth
    return worth.table if isinstance(worth, Function) else worth


def player_index(players: Sequence[Hashable]) -> pd.Index:
    if tuple(players) == tuple(range(len(players))):
        return pd.RangeIndex(len(players), name="player")
    return pd.Index(players, name="player", tupleize_cols=False)


def named(game: Game, profits: NDArray[Any]) -> pd.Series:
    return pd.Series(game._sign * profits + 0, index=player_index(game.players), name="payoff")


def by_name(series: pd.Series) -> dict[str, float | None]:
    """For JSON, which has no infinity."""
    numbers = series.to_numpy(dtype=np.float64).tolist()
    pairs = zip(series.index, numbers, strict=True)
    return {str(name): number if np.isfinite(number) else None for name, number in pairs}


def in_order(game: Game, payoffs: Any) -> NDArray[Any]:
    """One payoff a player, from a result, a mapping or Series by name, or a list."""
    payoffs = payoffs.payoffs if isinstance(payoffs, Allocation) else payoffs
    given = np.asarray(arrays.by_label(payoffs, game.players, "the list of payoffs"), dtype=object)
    if given.shape != (game.n,):
        raise InputError(f"expected {game.n} payoffs, one a player, not the shape {given.shape}")
    return given


def program(game: Game, rows: Rows, settled: Bools, totals: Floats) -> LinearProgram:
    """Minimize the subsidy over ``rows``, in the user's units, names and signs.

    The payoffs of the ``settled`` coalitions are held at ``totals``, given as profits.
    """
    signs = np.append(np.full(game.n, game._sign), 1)
    bound = [
        label(game.players, coalition) if subsidized else f"floor:{label(game.players, coalition)}"
        for coalition, subsidized in zip(rows.coalitions, rows.subsidized, strict=True)
    ]
    held = ["everyone" if one.all() else f"settled:{label(game.players, one)}" for one in settled]
    return LinearProgram(
        np.append(np.zeros(game.n), 1.0),
        A_ub=-signs * rows.matrix,
        b_ub=-rows.values,
        A_eq=np.column_stack([settled, np.zeros(len(settled))]),
        b_eq=game._sign * totals,
        bounds=(None, None),
        variables=_distinct([*game.players, "subsidy"]),
        rows=_distinct([*bound, *held]),
    )


def _distinct(names: list[Any]) -> list[Hashable]:
    kept: dict[Hashable, None] = {}
    for name in names:
        while name in kept:
            name = f"{name}'"
        kept[name] = None
    return list(kept)
