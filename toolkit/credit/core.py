"""The least core: the payoffs whose largest deficit is least, and among them the most equal."""

import functools
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from multiagentic.credit import programs
from multiagentic.credit.allocation import Allocation, program
from multiagentic.credit.conversion import named, worth_of
from multiagentic.credit.kohlberg import check_least_core, top_deficit
from multiagentic.credit.programs import CoalitionConstraints, Level
from multiagentic.models.games.characteristic import CharacteristicFunction
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.models.games.observed import ObservedGame
from multiagentic.models.games.span import Span
from multiagentic.solvers import Certificate, InputError, LinearProgram, ResultWarning, registry
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.threads import one_thread

UNBOUNDED = (
    "The sample is too small to bound the subsidy: some shift of the payoffs helps every observed "
    "coalition at once, without limit. The subsidy was held at 0, and these are the most equal "
    "payoffs that give each observed coalition its value. About twice as many uniform samples as "
    "players usually bound it."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LeastCore(Allocation):
    """``subsidy`` is the largest deficit; the core is empty exactly when it is positive."""

    subsidy: float
    solver: str
    _face: Level
    _rows: CoalitionConstraints
    _floors: CoalitionConstraints

    @functools.cached_property
    def problem(self) -> LinearProgram:
        """The linear program, with the rows that the search needed; its optimum is the subsidy."""
        everyone = np.ones((1, self.game.n), dtype=bool)
        return program(
            self.game, self._rows, everyone, np.array([characteristic_function(self.game).grand])
        )

    def ranges(self, *, solver: str | None = None) -> pd.DataFrame:
        """Each player's ``low`` and ``high`` payoff over the whole least core."""
        with one_thread():
            ends = programs.payoff_ranges(worth_of(self.game), self._face, self._rows, solver)
        ends = np.sort(self.game.sign * programs.tidy(ends, np.abs(self._face.x).sum()), axis=1)
        return pd.DataFrame(ends + 0.0, index=self.payoffs.index, columns=["low", "high"])

    def _check(self, given: NDArray[Any], x: Floats, tolerance: float, *, own: bool) -> Certificate:
        worth, subsidy = worth_of(self.game), self.subsidy
        with one_thread():
            if not own and worth.n > 1:
                least = 0.0 if self._floors.subsidized.any() else -np.inf
                subsidy = max(least, top_deficit(worth, x, Span.of_all(worth.n)))
            hints = self._rows.coalitions[self._rows.subsidized & self._rows.coalitions.any(axis=1)]
            return check_least_core(worth, x, subsidy, self._floors, hints, tolerance)

    def _details(self) -> dict[str, Any]:
        return super()._details() | {"subsidy": self.subsidy, "solver": self.solver}

    def describe(self) -> str:
        whom = (
            "observed coalition"
            if isinstance(characteristic_function(self.game), ObservedGame)
            else "coalition"
        )
        if self.subsidy > 0:
            return (
                f"Subsidy {self.subsidy:.6g}: no {whom} would gain more than that by leaving, and "
                "no payoffs do better."
            )
        if self.subsidy == 0:
            return f"Subsidy 0: no {whom} would gain by leaving."
        loss = f"{-self.subsidy:.6g}"
        return f"Subsidy -{loss}: every {whom} would lose at least {loss} by leaving."


def least_core(
    game: Game, *, nonnegative_subsidy: bool = False, solver: str | None = None
) -> LeastCore:
    """The point of least Euclidean norm in the least core.

    The least core minimizes ``e`` subject to ``x(S) + e >= v(S)`` for every coalition but the
    empty and the grand one, so ``e`` can be negative. ``nonnegative_subsidy`` adds ``e >= 0``, as
    in Yan, *Machine Learning for Our Multi-agentic World*, program (8.1). A game of observed
    coalitions is solved on those; ``sampled_least_core`` adds the guarantee.

    Examples
    --------
    >>> majority = least_core(Game.weighted_voting([1, 1, 1], 2))
    >>> majority.payoffs.round(4).tolist(), round(majority.subsidy, 4), majority.verify()
    ([0.3333, 0.3333, 0.3333], 0.3333, True)
    """
    return solve_least_core(game, solver, nonnegative_subsidy=nonnegative_subsidy)


def solve_least_core(
    game: Game, solver: str | None, *, nonnegative_subsidy: bool, nonnegative_payoffs: bool = False
) -> LeastCore:
    worth, notes = worth_of(game), tuple[str, ...]()
    registry.require("lp", solver)
    floors = CoalitionConstraints(worth.n)
    if nonnegative_payoffs:
        floors.add(np.eye(worth.n, dtype=bool), np.zeros(worth.n), False)
    if nonnegative_subsidy or worth.n == 1:
        floors.add(np.zeros((1, worth.n), dtype=bool), np.zeros(1))
    with one_thread():
        x, rows = first_rows(worth, floors)
        face = programs.lowest_level(worth, Span.of_all(worth.n), x, rows, solver)
        if face is None:
            warnings.warn(UNBOUNDED, ResultWarning, stacklevel=3)
            notes += (UNBOUNDED,)
            for kept in (rows, floors):
                kept.add(np.zeros((1, worth.n), dtype=bool), np.zeros(1))
            face = programs.lowest_level(worth, Span.of_all(worth.n), x, rows, solver)
            assert face is not None  # the new row bounds the subsidy
        x = programs.nearest_zero(worth, face, rows, solver)
    tidied = programs.tidy(np.append(x, face.level), programs.magnitude(worth, x, face.level))
    return LeastCore(
        game=game,
        method="least-core",
        payoffs=named(game, tidied[:-1]),
        notes=notes,
        subsidy=float(tidied[-1]),
        solver=face.solver,
        _face=face,
        _rows=rows,
        _floors=floors,
    )


def first_rows(
    worth: CharacteristicFunction, floors: CoalitionConstraints
) -> tuple[Floats, CoalitionConstraints]:
    """Payoffs and rows to start from."""
    if worth.n > worth.most_searched:
        raise InputError(
            f"{worth.n:,} players are past the limit of {worth.most_searched:,} for solving the "
            "programs of this kind of game; sampled_least_core takes more"
        )
    rows = floors.select(np.ones(len(floors.values), dtype=bool))
    if isinstance(worth, ObservedGame):
        from multiagentic.credit.smoothing import likely_binding

        x, places = likely_binding(worth)
        rows.add(worth.coalitions(places), worth.observed[places])
        return x, rows
    if worth.n > 1:
        rows.add(*worth.anchors())
    return worth.guess(), rows
