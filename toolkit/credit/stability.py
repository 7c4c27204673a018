"""Who would gain by leaving, and whether any payoffs can keep everyone in."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from multiagentic.credit.allocation import Payoffs, in_player_order
from multiagentic.credit.conversion import coalition_records, function_to_solve, member_names
from multiagentic.credit.core import LeastCore, least_core
from multiagentic.credit.excesses import ranked_by_excess
from multiagentic.credit.kohlberg import TOLERANCE, TightConstraints
from multiagentic.credit.programs import magnitude
from multiagentic.credit.stable_allocation import with_what_it_rests_on
from multiagentic.models.games.characteristic import CharacteristicFunction
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.models.games.observed import ObservedGame
from multiagentic.models.games.span import Span
from multiagentic.models.games.validation import as_members, player_indices
from multiagentic.plots import AxesLike
from multiagentic.solvers import Certificate, InputError, LinearProgram, SolverError, arrays
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_LISTED = 10_000


@accepts_polars
def deficits(
    game: Game,
    payoffs: Payoffs,
    *,
    count: int = 10,
    outside: Iterable[Iterable[Hashable]] | None = None,
) -> pd.DataFrame:
    """List the coalitions with the largest excess, which would gain most by leaving.

    Parameters
    ----------
    game : Game
        The game whose coalitions are searched.
    payoffs : Allocation, or sequence or mapping of float
        A result, or a payoff for each player, in order or by name.
    count : int, default 10
        How many coalitions to list.
    outside : iterable of coalitions, optional
        Settled coalitions, each a list of names. With ``count=1``, the answer is then the best
        coalition outside their linear span: the separation oracle of the nucleolus.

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
    if outside is None:
        coalitions, values, excesses = ranked_by_excess(v, x, count)
    else:
        if count > 1 or not v.separates_any_span:
            raise InputError("outside= needs count=1, and a game whose nucleolus is within limits")
        coalitions, values = v.max_excess_coalitions(x, 1, -np.inf, _span_of(game, outside))
        excesses = values - coalitions @ x
    return pd.DataFrame(
        {
            "coalition": [member_names(game, row) for row in coalitions],
            "value": game.sign * values + 0.0,
            "paid": game.sign * (coalitions @ x) + 0.0,
            "deficit": excesses,
        }
    )


def _span_of(game: Game, coalitions: Iterable[Iterable[Hashable]]) -> Span:
    index_of = {name: i for i, name in enumerate(game.players)}
    members = [player_indices(index_of, as_members(one)) for one in coalitions]
    rows = np.array([np.isin(np.arange(game.n), one) for one in members], dtype=bool)
    return Span.of_grand_coalition(game.n).including(rows)


def check_in_core(v: CharacteristicFunction, x: Floats, tolerance: float) -> Certificate:
    missed = abs(x.sum() - v.grand_value)
    slack = tolerance * magnitude(v, x, 0.0)
    if missed > slack:
        detail = f"the payoffs miss the grand coalition's value by {missed:.3g}"
        return Certificate(False, "feasibility", detail)
    coalitions, values = v.max_excess_coalitions(x, 1, 0.0, Span.of_grand_coalition(v.n))
    excess = (values - coalitions @ x).max(initial=0.0)
    if excess > slack:
        return Certificate(False, "feasibility", f"a coalition's deficit is {excess:.9g}")
    found = Certificate(True, "feasibility", f"no deficit is above {slack:.1e}")
    return with_what_it_rests_on(found, v)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CoreCheck(Result):
    """Whether the core is empty, with the proof.

    Attributes
    ----------
    empty : bool or None
        Whether no efficient payoffs give every coalition its value; None if time ran out first.
    collection : DataFrame
        If the core is empty, a balanced collection: each ``coalition`` with a ``weight`` and its
        ``value``. The weights cover every player exactly once, yet the weighted values beat the
        grand coalition's. Otherwise it has no rows.
    least_core : LeastCore
        Its payoffs lie in the core, if that is not empty.
    """

    empty: bool | None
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
        if self.empty is None:
            return Certificate(False, "nothing", "time ran out before the answer was known")
        if not self.empty:
            return check_in_core(v, game.sign * self.least_core.payoffs.to_numpy(), tolerance)
        inside = [[name in one for name in game.players] for one in self.collection["coalition"]]
        rows = np.array(inside, dtype=bool).reshape(-1, game.n)
        weights = self.collection["weight"].to_numpy(dtype=np.float64)
        cover = float(np.abs(weights @ rows - 1).max())
        gain = float(weights @ v.values(rows) - v.grand_value)
        detail = f"the weights cover each player to within {cover:.1e}, and gain {gain:.6g}"
        ok = (weights >= 0).all() and cover <= tolerance and gain > cover * abs(v.grand_value)
        if v.rests_on:
            detail += "; only the values of these coalitions are taken on trust"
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
            "subsidy_bounds": self.least_core.subsidy_bounds,
            "payoffs": self.least_core.payoffs,
            "collection": coalition_records(self.collection),
            "certificate": self.certificate().to_dict(),
        }

    def describe(self) -> str:
        game = self.least_core.game
        if self.empty is None:
            return f"It is not known whether the core is empty. {self.least_core.describe()}"
        if self.empty:
            total = self.collection["weight"] @ self.collection["value"]
            return (
                f"The core is empty. These weighted coalitions cover each player once and come to "
                f"{total:.6g}, against {game.grand_value:.6g} for all players together."
            )
        if isinstance(characteristic_function(game), ObservedGame):
            return "No observed coalition gains by leaving these payoffs; an unobserved one may."
        return "The core is not empty: no coalition gains by leaving these payoffs."


def check_core(
    game: Game, *, solver: str | None = None, time_limit: float | None = None, progress: bool = True
) -> CoreCheck:
    """Decide whether the core is empty, by the Bondareva–Shapley theorem [1]_.

    Parameters
    ----------
    game : Game
        The game to test.
    solver : str, optional
        A linear-programming backend from the solver registry. By default it chooses.
    time_limit : float, optional
        Seconds. If they run out, ``empty`` is None, unless the bounds on the subsidy decide it.
    progress : bool, default True
        Whether a search by integer program shows its progress, if standard error is a terminal.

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
    found = least_core(game, solver=solver, time_limit=time_limit, progress=progress)
    v = function_to_solve(game)
    size = magnitude(v, found._solution.face.x, 0.0)
    lower, upper = found.subsidy_bounds
    rounding = 10 * v.precision * (size + max(lower, 0.0))
    empty = True if lower > rounding else (False if upper <= rounding else None)
    coalitions = np.empty((0, game.n), dtype=bool)
    weights, values = np.empty(0), np.empty(0)
    if empty:
        coalitions, values, weights = _balanced_collection(v, found)
    collection = pd.DataFrame(
        {
            "coalition": [member_names(game, row) for row in coalitions],
            "weight": weights,
            "value": game.sign * values + 0.0,
        }
    )
    return CoreCheck(empty=empty, collection=collection, least_core=found)


def _balanced_collection(
    v: CharacteristicFunction, found: LeastCore
) -> tuple[Bools, Floats, Floats]:
    """The coalitions that prove a positive subsidy, their values and their weights."""
    point = found._solution
    balance: Floats | None
    if found._stop is None:
        x, level = point.face.x, found.subsidy
        slack = min(TOLERANCE * magnitude(v, x, level), level / 2)
        tight = TightConstraints(
            v, x, level, slack, point.lower_bounds, point.constraints.coalitions
        )
        constraints, balance = tight.constraints, tight.balance(Span.of_grand_coalition(v.n))
    else:
        constraints, balance = found._stop.constraints, found._stop.weights
    if balance is None:
        raise SolverError("no balanced collection was found for a positive subsidy")
    weights = balance[balance > 0] / (balance @ constraints.coalitions).mean()
    return constraints.coalitions[balance > 0], constraints.values[balance > 0], weights
