"""Points of the core that the structure of a game gives directly."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from multiagentic.credit.allocation import Allocation
from multiagentic.credit.conversion import payoff_series, require_game
from multiagentic.credit.stability import check_in_core
from multiagentic.models.games.assignment import AssignmentGame
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.models.games.program import ProgramGame
from multiagentic.models.games.spanning_tree import SpanningTreeGame
from multiagentic.solvers import Certificate, InputError, arrays
from multiagentic.solvers.arrays import Floats

_MEANINGS = {
    "dual": "Each player's part in the program is valued at the shadow prices of the whole group.",
    "bird": "Each player pays for its own link toward the root, in a tree of least cost.",
    "seller-optimal": "Each seller gets the most that the core allows, and each buyer the least.",
    "buyer-optimal": "Each buyer gets the most that the core allows, and each seller the least.",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CorePoint(Allocation):
    """Payoffs from a rule that always ends in the core. Its check is that they lie there."""

    def describe(self) -> str:
        return f"{_MEANINGS[self.method]} No coalition would gain by leaving."

    def _check(self, given: NDArray[Any], x: Floats, tolerance: float, *, own: bool) -> Certificate:
        return check_in_core(characteristic_function(self.game), x, tolerance)


def dual_allocation(game: Game) -> Allocation:
    """Pay each player what its part in the program is worth at the dual's optimum.

    This is Owen's point of a linear production game [1]_, and a minimum cut of a flow game [2]_.
    It lies in the core whenever it adds up to the grand coalition's value, and is refused if not.

    Parameters
    ----------
    game : Game
        One whose values are the optima of a program.

    Returns
    -------
    Allocation
        A point of the core. If the dual has several optima, it is one of them.

    References
    ----------
    .. [1] Owen, *On the core of linear production games*.
    .. [2] Kalai and Zemel, *Totally balanced games and games of flow*.

    Examples
    --------
    >>> game = Game.linear_production([[4, 0], [0, 6]], [[1], [2]], [10])
    >>> dual_allocation(game).payoffs.tolist()
    [0.0, 30.0]
    """
    v = characteristic_function(require_game(game))
    if isinstance(v, SpanningTreeGame):
        raise InputError("the core point of a spanning tree game is Bird's rule")
    if not isinstance(v, ProgramGame) or v.grand_relaxation.slopes is None:
        raise InputError("the dual allocation needs a game whose values are optima of a program")
    relaxed, x = v.grand_relaxation.value, v.grand_relaxation.slopes
    rounding = 1e-9 * (np.abs(x).sum() + abs(v.grand_value))
    if relaxed > v.grand_value + rounding:
        raise InputError(
            f"the dual gives no point of the core: with fractions allowed the optimum is "
            f"{game.sign * relaxed:.9g}, and not {game.grand_value:.9g}. Use the least core"
        )
    if abs(x.sum() - v.grand_value) > rounding:
        raise InputError(
            f"the dual gives no point of the core: it shares out {game.sign * x.sum():.9g} of "
            f"{game.grand_value:.9g}, and the rest is due to limits that are no player's. Use the "
            "least core"
        )
    return CorePoint(game=game, method="dual", payoffs=payoff_series(game, x))


def bird_rule(game: Game) -> Allocation:
    """Charge each player for its own link toward the root, in a minimum spanning tree [1]_.

    Parameters
    ----------
    game : Game
        From ``Game.spanning_tree``.

    Returns
    -------
    Allocation
        A point of the core. Among trees of equal cost, the earlier player joins first.

    References
    ----------
    .. [1] Bird, *On cost allocation for a spanning tree: a game theoretic approach*.

    Examples
    --------
    >>> bird_rule(Game.spanning_tree([[0, 5, 9], [5, 0, 2], [9, 2, 0]])).payoffs.tolist()
    [5.0, 2.0]
    """
    v = characteristic_function(require_game(game))
    if not isinstance(v, SpanningTreeGame):
        raise InputError("Bird's rule needs a spanning tree game")
    return CorePoint(game=game, method="bird", payoffs=payoff_series(game, -v.bird_charges()))


def side_optimal(game: Game, side: str) -> Allocation:
    """Find the point of an assignment game's core that is best for every seller, or buyer [1]_.

    Parameters
    ----------
    game : Game
        From ``Game.assignment``.
    side : {"sellers", "buyers"}
        Who is favoured: the rows of the gains, or the columns.

    Returns
    -------
    Allocation
        Each on that side gets its marginal contribution to the grand coalition.

    References
    ----------
    .. [1] Shapley and Shubik, *The assignment game I: the core*.

    Examples
    --------
    >>> side_optimal(Game.assignment([[5, 8]]), "buyers").payoffs.tolist()
    [5.0, 0.0, 3.0]
    """
    v = characteristic_function(require_game(game))
    if not isinstance(v, AssignmentGame):
        raise InputError("the seller-optimal and buyer-optimal payoffs need an assignment game")
    sellers = arrays.choice(side, "side", ("sellers", "buyers")) == "sellers"
    return CorePoint(
        game=game,
        method="seller-optimal" if sellers else "buyer-optimal",
        payoffs=payoff_series(game, v.side_optimal_payoffs(sellers)),
    )
