"""The nucleolus: make the largest deficit least, then the next largest, and so on.

Schmeidler, *The nucleolus of a characteristic function game*. Each program settles the coalitions
with a positive dual, and with them every coalition in their span, so there are fewer than ``n``.
"""

import functools
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from multiagentic.credit import programs
from multiagentic.credit.allocation import Allocation, program
from multiagentic.credit.conversion import named, worth_of
from multiagentic.credit.core import first_rows
from multiagentic.credit.exact import MAX_EXACT, ExactGame, check_exactly, exact_nucleolus
from multiagentic.credit.kohlberg import check_nucleolus
from multiagentic.credit.programs import CoalitionConstraints, Level
from multiagentic.models.games.characteristic import CharacteristicFunction
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.models.games.observed import ObservedGame
from multiagentic.models.games.span import Span
from multiagentic.solvers import Certificate, InputError, LinearProgram, rational, registry
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.threads import one_thread

_KOHLBERG_UP_TO = 150  # past this many players, a closed form is checked against itself


@dataclass(frozen=True, eq=False)
class Descent:
    """The end of a sequence of programs: the last one solved, and the rows that were tight."""

    found: Level
    settled: Span
    rows: CoalitionConstraints
    hints: Bools


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Nucleolus(Allocation):
    """With ``exact``, the payoffs are fractions and are checked in exact arithmetic."""

    exact: bool
    solver: str
    _descent: Descent | None

    @functools.cached_property
    def problem(self) -> LinearProgram:
        """The last program of the sequence, whose one solution is these payoffs."""
        last = self._descent or _listed_descent(self._worth, self._floors(), None)
        return program(self.game, last.rows, last.settled.rows, last.settled.rows @ last.found.x)

    @property
    def _worth(self) -> CharacteristicFunction:
        return (
            characteristic_function(self.game)
            if self.method == "sampled-nucleolus"
            else _whole(self.game)
        )

    def _floors(self) -> CoalitionConstraints:
        return _floors(self._worth, self.method == "nucleolus")

    def _check(self, given: NDArray[Any], x: Floats, tolerance: float, *, own: bool) -> Certificate:
        worth, floored = self._worth, self.method == "nucleolus"
        hints = self._descent.hints if self._descent else worth.anchors()[0]
        exact = None
        if self.exact and all(isinstance(payoff, numbers.Rational) for payoff in given):
            exact = self.game.sign * rational.fractions(given)
            if worth.n <= MAX_EXACT:
                return check_exactly(ExactGame(worth, floored), exact, hints)
        if (formula := worth.closed_nucleolus(floored)) is not None:
            if exact is not None and (exact != formula).any():
                return Certificate(False, "formula", "the fractions differ from the closed form")
            if not worth.sees_spans or worth.n > _KOHLBERG_UP_TO:
                error = np.abs(x - formula.astype(np.float64)).max()
                detail = f"the payoffs are within {error:.1e} of the closed form"
                return Certificate(bool(error <= tolerance * np.abs(x).sum()), "formula", detail)
        with one_thread():
            return check_nucleolus(worth, x, self._floors(), hints, tolerance)

    def _details(self) -> dict[str, Any]:
        fractions = {str(name): str(payoff) for name, payoff in self.payoffs.items()}
        return (
            super()._details()
            | {"solver": self.solver}
            | ({"fractions": fractions} if self.exact else {})
        )

    def describe(self) -> str:
        among = {
            "nucleolus": " Nobody does worse than alone.",
            "prenucleolus": " A player may do worse than alone.",
        }
        return (
            "The coalition that would gain most by leaving gains as little as it can, then the "
            f"next, and so on.{among.get(self.method, '')}"
        )


def nucleolus(game: Game, *, exact: bool = False, solver: str | None = None) -> Nucleolus:
    """The nucleolus, among payoffs that leave no player worse off than alone.

    With ``exact`` the payoffs are fractions, and a float in the game counts as the decimal that
    it prints as.

    Examples
    --------
    >>> talmud = nucleolus(Game.bankruptcy([100, 200, 300], 100), exact=True)
    >>> [str(payoff) for payoff in talmud.payoffs], talmud.verify()
    (['100/3', '100/3', '100/3'], True)
    """
    return _solve(game, "nucleolus", exact, solver)


def prenucleolus(game: Game, *, exact: bool = False, solver: str | None = None) -> Nucleolus:
    """As ``nucleolus``, among all payoffs that add up to the grand coalition's value."""
    return _solve(game, "prenucleolus", exact, solver)


def descend(
    worth: CharacteristicFunction, floors: CoalitionConstraints, solver: str | None
) -> Descent | None:
    """Solve level after level, until the payoffs are fixed or, in a sample, no level is least."""
    span, hints, last = Span.of_all(worth.n), CoalitionConstraints(worth.n), None
    x, rows = first_rows(worth, floors)
    anchors, values = worth.anchors()
    while span.freedom and (found := programs.lowest_level(worth, span, x, rows, solver)):
        slack = 1e-9 * programs.magnitude(worth, found.x, found.level)
        tight = rows.subsidized & (rows.shortfalls(found.x, found.level) >= -slack)
        hints.add(rows.coalitions[tight], rows.values[tight])
        last = Descent(found, span, rows, hints.coalitions)
        x, span, rows = found.x, found.span, programs.carried_over(rows, found, 3 * worth.n)
        unsettled = span.excludes(anchors)
        rows.add(anchors[unsettled], values[unsettled])
    return last


def _solve(game: Game, method: str, exact: bool, solver: str | None) -> Nucleolus:
    worth, floored = _whole(game), method == "nucleolus"
    registry.require("lp", solver)
    x, descent = worth.closed_nucleolus(floored), None
    if x is None:
        table = ExactGame(worth, floored) if exact else None
        floors = _floors(worth, floored)
        if floored:
            _require_imputation(game, floors.values, table)
        descent = _listed_descent(worth, floors, solver)
        x = descent.found.x
        x = programs.tidy(x, programs.magnitude(worth, x, descent.found.level))
        x = exact_nucleolus(table, descent.hints) if table else x
    return Nucleolus(
        game=game,
        method=method,
        payoffs=named(game, x if exact else x.astype(np.float64)),
        exact=exact,
        solver=descent.found.solver if descent else "closed form",
        _descent=descent,
    )


def _listed_descent(
    worth: CharacteristicFunction, floors: CoalitionConstraints, solver: str | None
) -> Descent:
    """For a game that has every coalition, where each level is bounded."""
    if not worth.sees_spans:
        raise InputError(
            f"the nucleolus of this game of {worth.n} players is past the limit. Use the "
            "prenucleolus of a graph or a team model, round voting weights to fewer digits, or "
            "take fewer players with game.among"
        )
    if worth.n == 1:
        only, span, rows = np.array([worth.grand]), Span.of_all(1), CoalitionConstraints(1)
        rows.add(np.zeros((1, 1), dtype=bool), np.zeros(1))
        return Descent(Level(only, 0.0, span, "closed form"), span, rows, span.rows[:0])
    with one_thread():
        descent = descend(worth, floors, solver)
    assert descent is not None
    return descent


def _whole(game: Game) -> CharacteristicFunction:
    worth = worth_of(game)
    return worth.table if isinstance(worth, ObservedGame) else worth


def _floors(worth: CharacteristicFunction, individually_rational: bool) -> CoalitionConstraints:
    floors, alone = CoalitionConstraints(worth.n), np.eye(worth.n, dtype=bool)
    if individually_rational:
        own = worth.values(alone)
        excess = max(0.0, own.sum() - worth.grand)
        if excess <= programs.PRECISION * np.abs(own).sum():  # as when 0.1 + 0.2 exceeds 0.3
            own = own - excess / worth.n
        floors.add(alone, own, False)
    return floors


def _require_imputation(game: Game, own: Floats, exact: ExactGame | None) -> None:
    excess = own.sum() - characteristic_function(game).grand
    if exact.surplus() < 0 if exact else excess > programs.PRECISION * np.abs(own).sum():
        raise InputError(
            f"this game has no nucleolus, since no payoffs leave everyone as well off as alone: "
            f"the players' own values add up to {game.sign * own.sum():.12g}, and the value of "
            f"all together is {game.grand_value:.12g}. Use the prenucleolus, which has no such "
            "condition"
        )
