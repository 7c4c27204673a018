"""The nucleolus and the prenucleolus: make the largest excess least, then the next, and so on."""

import functools
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from multiagentic.credit import maschler
from multiagentic.credit.anytime import EarlyStop, within_time
from multiagentic.credit.constraints import CoalitionConstraints
from multiagentic.credit.conversion import (
    TITLES,
    function_to_solve,
    named_program,
    payoff_series,
)
from multiagentic.credit.exact import MAX_EXACT, RationalGame, check_exactly, exact_nucleolus
from multiagentic.credit.kohlberg import (
    check_nucleolus,
)
from multiagentic.credit.stable_allocation import StableAllocation
from multiagentic.models.games.characteristic import CharacteristicFunction
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.models.games.observed import ObservedGame
from multiagentic.models.games.program import ProgramGame
from multiagentic.solvers import (
    Certificate,
    InputError,
    LinearProgram,
    rational,
    registry,
)
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.clock import Clock
from multiagentic.solvers.threads import one_thread

_KOHLBERG_UP_TO = 150  # past this many players, a closed form is checked against itself
_ROUNDED_VALUES = (
    "The coalitions' optima were found in floating point. The fractions are exact for those "
    "rounded values, and only close to the answer for the program itself."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Nucleolus(StableAllocation):
    """The payoffs whose sorted excesses are lexicographically least.

    Attributes
    ----------
    exact : bool
        Whether the payoffs are fractions, which are checked in exact arithmetic.
    solver : str
        The backend that solved the linear programs, or ``closed form``.
    """

    exact: bool
    solver: str
    _last_program: maschler.LastProgram | None

    @functools.cached_property
    def problem(self) -> LinearProgram:
        """The last program of Maschler's scheme, whose one solution is these payoffs."""
        if not self.complete:
            raise InputError("time ran out before the last program")
        last = self._last_program
        if last is None:  # the payoffs came from a closed form
            last = maschler.solve_complete_game(self._v, self._lower_bounds(), None)
        settled = last.settled.basis
        return named_program(self.game, last.constraints, settled, settled @ last.face.x)

    @property
    def _v(self) -> CharacteristicFunction:
        if self.method == "sampled-nucleolus":
            return characteristic_function(self.game)
        return _complete_function(self.game)

    def _lower_bounds(self) -> CoalitionConstraints:
        return maschler.payoff_lower_bounds(self._v, self.method == "nucleolus")

    def _check_optimality(
        self, given: NDArray[Any], x: Floats, tolerance: float, *, own: bool
    ) -> Certificate:
        v = self._v
        individually_rational = self.method == "nucleolus"
        last = self._last_program
        hints = last.tight_coalitions if last else v.bounding_coalitions()[0]
        exact = None
        if self.exact and all(isinstance(payoff, numbers.Rational) for payoff in given):
            exact = self.game.sign * rational.fractions(given)
            if v.n <= MAX_EXACT:
                return check_exactly(RationalGame(v, individually_rational), exact, hints)
        formula = v.closed_form_nucleolus(individually_rational)
        if formula is not None:
            if exact is not None and (exact != formula).any():
                return Certificate(False, "formula", "the fractions differ from the closed form")
            if not v.separates_any_span or v.n > _KOHLBERG_UP_TO:
                error = np.abs(x - formula.astype(np.float64)).max()
                detail = f"the payoffs are within {error:.1e} of the closed form"
                return Certificate(bool(error <= tolerance * np.abs(x).sum()), "formula", detail)
        with one_thread():
            return check_nucleolus(v, x, self._lower_bounds(), hints, tolerance)

    def _own_details(self) -> dict[str, Any]:
        details = {"solver": self.solver, **super()._own_details()}
        return details | {"fractions": self.payoffs.map(str)} if self.exact else details

    def describe(self) -> str:
        if self._search is not None:
            return f"The prenucleolus of the sampled coalitions. {self._describe_worst()}"
        if not self.complete:
            return self._describe_worst()
        conditions = {
            "nucleolus": " Nobody does worse than alone.",
            "prenucleolus": " A player may do worse than alone.",
        }
        return (
            "The coalition that would gain most by leaving gains as little as it can, then the "
            f"next, and so on.{conditions.get(self.method, '')}"
        )


def nucleolus(
    game: Game,
    *,
    exact: bool = False,
    solver: str | None = None,
    time_limit: float | None = None,
    progress: bool = True,
) -> Nucleolus:
    """Find the imputation whose sorted excesses are lexicographically least [1]_.

    An imputation shares out the grand coalition's value and leaves no player worse off than alone.

    Parameters
    ----------
    game : Game
        It must have an imputation.
    exact : bool, default False
        Whether to give fractions. A float in the game then counts as the decimal that it prints as.
    solver : str, optional
        A linear-programming backend from the solver registry. By default it chooses.
    time_limit : float, optional
        Seconds. If they run out, the result is not ``complete``: it has the best payoffs so far,
        ``subsidy_bounds`` and the ``worst_coalition`` found.
    progress : bool, default True
        Whether a search by integer program shows its progress, if standard error is a terminal.

    Returns
    -------
    Nucleolus
        The ``payoffs``. Its ``verify()`` tests Kohlberg's criterion [2]_.

    References
    ----------
    .. [1] Schmeidler, *The nucleolus of a characteristic function game*.
    .. [2] Kohlberg, *On the nucleolus of a characteristic function game*.

    Examples
    --------
    >>> talmud = nucleolus(Game.bankruptcy([100, 200, 300], 100), exact=True)
    >>> [str(payoff) for payoff in talmud.payoffs], talmud.verify()
    (['100/3', '100/3', '100/3'], True)
    """
    return _solve(game, "nucleolus", exact, solver, Clock(time_limit), progress)


def prenucleolus(
    game: Game,
    *,
    exact: bool = False,
    solver: str | None = None,
    time_limit: float | None = None,
    progress: bool = True,
) -> Nucleolus:
    """Find the efficient payoffs whose sorted excesses are lexicographically least.

    This is the nucleolus [1]_ without individual rationality, so it always exists.

    Parameters
    ----------
    game : Game
        The game to solve.
    exact : bool, default False
        Whether to give fractions. A float in the game then counts as the decimal that it prints as.
    solver : str, optional
        A linear-programming backend from the solver registry. By default it chooses.
    time_limit : float, optional
        Seconds. If they run out, the result is not ``complete``: it has the best payoffs so far,
        ``subsidy_bounds`` and the ``worst_coalition`` found.
    progress : bool, default True
        Whether a search by integer program shows its progress, if standard error is a terminal.

    Returns
    -------
    Nucleolus
        The ``payoffs``. Its ``verify()`` tests Kohlberg's criterion [2]_.

    References
    ----------
    .. [1] Schmeidler, *The nucleolus of a characteristic function game*.
    .. [2] Kohlberg, *On the nucleolus of a characteristic function game*.

    Examples
    --------
    >>> prenucleolus(Game.from_values([0, 3, 1, 2])).payoffs.round(6).tolist()
    [2.0, 0.0]
    """
    return _solve(game, "prenucleolus", exact, solver, Clock(time_limit), progress)


def _solve(
    game: Game, method: str, exact: bool, solver: str | None, clock: Clock, progress: bool
) -> Nucleolus:
    v = _complete_function(game)
    individually_rational = method == "nucleolus"
    registry.require("lp", solver)
    x = v.closed_form_nucleolus(individually_rational)
    last = None
    if x is None:
        rational_game = RationalGame(v, individually_rational) if exact else None
        lower_bounds = maschler.payoff_lower_bounds(v, individually_rational)
        if individually_rational:
            require_imputation(game, lower_bounds.values, rational_game)
        work = functools.partial(maschler.solve_complete_game, v, lower_bounds, solver)
        found = within_time(work, v, lower_bounds, clock, title=TITLES[method], progress=progress)
        if isinstance(found, EarlyStop):
            return Nucleolus(
                game=game,
                method=method,
                payoffs=payoff_series(game, found.x),
                notes=(found.note,),
                exact=False,
                solver=solver or "highs",
                _last_program=None,
                _stop=found,
            ).warn()
        last = found
        if rational_game is None:
            x = last.payoffs(v)
        else:
            x = exact_nucleolus(rational_game, last.tight_coalitions)
    return Nucleolus(
        game=game,
        method=method,
        payoffs=payoff_series(game, x if exact else x.astype(np.float64)),
        notes=(_ROUNDED_VALUES,) if exact and _has_rounded_optima(v) else (),
        exact=exact,
        solver=last.face.solver if last else "closed form",
        _last_program=last,
    ).warn()


def _has_rounded_optima(v: CharacteristicFunction) -> bool:
    """An optimum that is no short decimal has been rounded, as a third is."""
    if not isinstance(v, ProgramGame):
        return False
    return any(value != float(f"{value:.12g}") for value in v.table.entries.tolist())


def _complete_function(game: Game) -> CharacteristicFunction:
    """Observed coalitions will do only if they are all of them."""
    v = function_to_solve(game)
    return v.table if isinstance(v, ObservedGame) else v


def require_imputation(game: Game, own: Floats, rational_game: RationalGame | None) -> None:
    v = characteristic_function(game)
    if len(own) < game.n:  # a player who cannot stand alone would take any payoff
        return
    if rational_game is None:
        has_imputation = own.sum() - v.grand_value <= v.precision * np.abs(own).sum()
    else:
        has_imputation = rational_game.surplus() >= 0
    if not has_imputation:
        raise InputError(
            f"this game has no nucleolus, since no payoffs leave everyone as well off as alone: "
            f"the players' own values add up to {game.sign * own.sum():.12g}, and the value of "
            f"all together is {game.grand_value:.12g}. Use the prenucleolus, which has no such "
            "condition"
        )
