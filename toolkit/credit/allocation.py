"""What every solution concept returns, and the passage between users' terms and profit arrays."""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from multiagentic.credit.kohlberg import TOLERANCE
from multiagentic.credit.programs import CoalitionConstraints
from multiagentic.models.games.coalitions import coalition_label
from multiagentic.models.games.game import Game
from multiagentic.solvers import Certificate, InputError, LinearProgram, arrays
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.results import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Allocation(Result):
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
        x = self.game.sign * arrays.floats(given, "payoffs", finite=False)
        if not np.isfinite(x).all():
            return Certificate(False, "feasibility", "a payoff is missing or not finite")
        return self._check(given, x, tolerance, own=payoffs is None)

    def verify(self, *, payoffs: Any = None, tolerance: float = TOLERANCE) -> bool:
        """Whether ``certificate`` passes."""
        return bool(self.certificate(payoffs=payoffs, tolerance=tolerance))

    def plot(self) -> Any:
        """A matplotlib figure: the core for three players, bars and deficits for more."""
        from multiagentic.credit.plotting import draw

        return draw(self.game, {self._title: self.payoffs})

    def overview(self) -> pd.DataFrame:
        return self.table.rename(columns={"payoff": self._title})

    @property
    def _title(self) -> str:
        return TITLES[self.method]

    def _details(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "kind": self.game.kind,
            "payoffs": self.payoffs.astype(float),
            "certificate": self.certificate().to_dict(),
        }

    @abstractmethod
    def _check(self, given: NDArray[Any], x: Floats, tolerance: float, *, own: bool) -> Certificate:
        """``given`` are the payoffs as they came, and ``x`` the same as float profits."""


TITLES = {
    "least-core": "Egalitarian least core",
    "nucleolus": "Nucleolus",
    "prenucleolus": "Prenucleolus",
    "sampled-nucleolus": "Sampled nucleolus",
    "shapley": "Shapley value",
    "banzhaf": "Banzhaf value",
}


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


def program(
    game: Game, rows: CoalitionConstraints, settled: Bools, totals: Floats
) -> LinearProgram:
    """Minimize the subsidy over ``rows``, in the user's units, names and signs.

    The payoffs of the ``settled`` coalitions are held at ``totals``, given as profits.
    """
    signs = np.append(np.full(game.n, game.sign), 1)
    bound = [
        coalition_label(game.players, coalition)
        if subsidized
        else f"floor:{coalition_label(game.players, coalition)}"
        for coalition, subsidized in zip(rows.coalitions, rows.subsidized, strict=True)
    ]
    held = [
        "everyone" if one.all() else f"settled:{coalition_label(game.players, one)}"
        for one in settled
    ]
    return LinearProgram(
        np.append(np.zeros(game.n), 1.0),
        A_ub=-signs * rows.matrix,
        b_ub=-rows.values,
        A_eq=np.column_stack([settled, np.zeros(len(settled))]),
        b_eq=game.sign * totals,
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
