"""Who would gain by leaving, and whether any payoffs can keep everyone in."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from multiagentic.credit.allocation import Payoffs, in_player_order
from multiagentic.credit.conversion import coalition_records, function_to_solve, member_names
from multiagentic.credit.core import LeastCore, least_core
from multiagentic.credit.excesses import max_excess, ranked_by_excess
from multiagentic.credit.kohlberg import TOLERANCE, TightConstraints
from multiagentic.credit.programs import PRECISION, magnitude
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.models.games.observed import ObservedGame
from multiagentic.models.games.span import Span
from multiagentic.plots import AxesLike
from multiagentic.solvers import Certificate, InputError, LinearProgram, SolverError, arrays
from multiagentic.solvers.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_LISTED = 10_000


def deficits(game: Game, payoffs: Payoffs, *, count: int = 10) -> pd.DataFrame:
    """List the coalitions with the largest excess, which would gain most by leaving.

    Parameters
    ----------
    game : Game
        The game whose coalitions are searched.
    payoffs : Allocation, or sequence or mapping of float
        A result, or a payoff for each player, in order or by name.
    count : int, default 10
        How many coalitions to list.

    Returns
    -------
    DataFrame
        Each ``coalition`` (a tuple of names), its ``value``, what it is ``paid`` (charged, in a
        cost game) and its excess, called ``deficit``. The largest comes first.

    Examples
    --------
    >>> deficits(Game.weighted_voting({"a": 1, "b": 1, "c": 1}, 2), [0.5, 0.3, 0.2], count=2)
      coalition  value  paid  deficit
    0    (b, c)    1.0   0.5      0.5
    1    (a, c)    1.0   0.7      0.3
    """
    v = function_to_solve(game)
    count = arrays.whole(count, "count")
    if count > MAX_LISTED:
        raise InputError(f"at most {MAX_LISTED:,} coalitions can be listed, not {count:,}")
    x = game.sign * arrays.vector(in_player_order(game, payoffs), "payoffs")
    coalitions, values, excesses = ranked_by_excess(v, x, count)
    return pd.DataFrame(
        {
            "coalition": [member_names(game, row) for row in coalitions],
            "value": game.sign * values + 0.0,
            "paid": game.sign * (coalitions @ x) + 0.0,
            "deficit": excesses,
        }
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CoreCheck(Result):
    """Whether the core is empty, with the proof.

    Attributes
    ----------
    empty : bool
        Whether no efficient payoffs give every coalition its value.
    collection : DataFrame
        If the core is empty, a balanced collection: each ``coalition`` with a ``weight`` and its
        ``value``. The weights cover every player exactly once, yet the weighted values beat the
        grand coalition's. Otherwise it has no rows.
    least_core : LeastCore
        Its payoffs lie in the core, if that is not empty.
    """

    empty: bool
    collection: pd.DataFrame
    least_core: LeastCore

    @property
    def notes(self) -> tuple[str, ...]:
        """Those of the least core."""
        return self.least_core.notes

    @property
    def problem(self) -> LinearProgram:
        """The least core's linear program; the core is empty if its optimum is positive."""
        return self.least_core.problem

    def certificate(self, *, tolerance: float = TOLERANCE) -> Certificate:
        """Work the proof out again from the game's values.

        Parameters
        ----------
        tolerance : float, default 1e-9
            The relative error allowed.

        Returns
        -------
        Certificate
            True if the collection is balanced and gains, or if the payoffs lie in the core.
        """
        game = self.least_core.game
        v = function_to_solve(game)
        if not self.empty:
            x = game.sign * self.least_core.payoffs.to_numpy()
            fault = max(
                abs(x.sum() - v.grand_value), max_excess(v, x, Span.of_grand_coalition(game.n))
            )
            ok = bool(fault <= tolerance * magnitude(v, x, 0.0))
            return Certificate(ok, "feasibility", f"no deficit is above {fault:.1e}")
        inside = [[name in one for name in game.players] for one in self.collection["coalition"]]
        rows = np.array(inside, dtype=bool).reshape(-1, game.n)
        weights = self.collection["weight"].to_numpy(dtype=np.float64)
        cover = float(np.abs(weights @ rows - 1).max())
        gain = float(weights @ v.values(rows) - v.grand_value)
        detail = f"the weights cover each player to within {cover:.1e}, and gain {gain:.6g}"
        ok = (weights >= 0).all() and cover <= tolerance and gain > cover * abs(v.grand_value)
        return Certificate(bool(ok), "emptiness", detail)

    def verify(self, *, tolerance: float = TOLERANCE) -> bool:
        """Say whether the proof holds.

        Parameters
        ----------
        tolerance : float, default 1e-9
            The relative error allowed.

        Returns
        -------
        bool
            Whether ``certificate`` passes.
        """
        return bool(self.certificate(tolerance=tolerance))

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        """Draw the least core's plot.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Where to draw. Three players take one panel, and any other number two.

        Returns
        -------
        Figure
            The figure that holds the plot.
        """
        return self.least_core.plot(ax=ax)

    def overview(self) -> pd.DataFrame:
        """Give the table that is printed above the description.

        Returns
        -------
        DataFrame
            The balanced collection if the core is empty, and otherwise a point of the core.
        """
        return self.collection if self.empty else self.least_core.table

    def _details(self) -> dict[str, Any]:
        return {
            "method": "core",
            "empty": self.empty,
            "subsidy": self.least_core.subsidy,
            "payoffs": self.least_core.payoffs,
            "collection": coalition_records(self.collection),
            "certificate": self.certificate().to_dict(),
        }

    def describe(self) -> str:
        game = self.least_core.game
        if self.empty:
            total = self.collection["weight"] @ self.collection["value"]
            return (
                f"The core is empty. These weighted coalitions cover each player once and come to "
                f"{total:.6g}, against {game.grand_value:.6g} for all players together."
            )
        if isinstance(characteristic_function(game), ObservedGame):
            return "No observed coalition gains by leaving these payoffs; an unobserved one may."
        return "The core is not empty: no coalition gains by leaving these payoffs."


def check_core(game: Game, *, solver: str | None = None) -> CoreCheck:
    """Decide whether the core is empty, by the Bondareva–Shapley theorem [1]_.

    Parameters
    ----------
    game : Game
        The game to test.
    solver : str, optional
        A linear-programming backend from the solver registry. By default it chooses.

    Returns
    -------
    CoreCheck
        The answer, with a balanced collection or a point of the core as its proof.

    References
    ----------
    .. [1] Shapley, *On balanced sets and cores*.

    Examples
    --------
    >>> majority = check_core(Game.weighted_voting([1, 1, 1], 2))
    >>> majority.empty, majority.collection["weight"].round(6).tolist(), majority.verify()
    (True, [0.5, 0.5, 0.5], True)
    """
    found = least_core(game, solver=solver)
    v = function_to_solve(game)
    point = found._solution
    x = point.face.x
    level = found.subsidy
    size = magnitude(v, x, level)
    empty = level > 10 * PRECISION * size
    coalitions = np.empty((0, game.n), dtype=bool)
    weights, values = np.empty(0), np.empty(0)
    if empty:
        slack = min(TOLERANCE * size, level / 2)
        tight = TightConstraints(
            v, x, level, slack, point.lower_bounds, point.constraints.coalitions
        )
        balance = tight.balance(Span.of_grand_coalition(game.n))
        if balance is None:
            raise SolverError("no balanced collection was found for a positive subsidy")
        coalitions = tight.constraints.coalitions[balance > 0]
        values = tight.constraints.values[balance > 0]
        weights = balance[balance > 0] / (balance @ tight.constraints.coalitions).mean()
    collection = pd.DataFrame(
        {
            "coalition": [member_names(game, row) for row in coalitions],
            "weight": weights,
            "value": game.sign * values + 0.0,
        }
    )
    return CoreCheck(empty=bool(empty), collection=collection, least_core=found)
