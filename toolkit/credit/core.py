"""The least core: the payoffs whose largest excess is least, and among them the most equal."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from multiagentic.credit import programs
from multiagentic.credit.anytime import EarlyStop, within_time
from multiagentic.credit.conversion import (
    function_to_solve,
    named_program,
    payoff_series,
)
from multiagentic.credit.egalitarian import EgalitarianPoint, egalitarian_point, sign_constraints
from multiagentic.credit.excesses import max_excess
from multiagentic.credit.kohlberg import (
    check_least_core,
)
from multiagentic.credit.stable_allocation import StableAllocation
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.models.games.observed import ObservedGame
from multiagentic.models.games.span import Span
from multiagentic.solvers import (
    Certificate,
    InputError,
    LinearProgram,
    registry,
)
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.clock import Clock
from multiagentic.solvers.threads import one_thread

UNBOUNDED = (
    "The sample is too small to bound the subsidy: some shift of the payoffs helps every observed "
    "coalition at once, without limit. The subsidy was held at 0, and these are the most equal "
    "payoffs that give each observed coalition its value. About twice as many uniform samples as "
    "players usually bound it."
)
TOO_FEW_CAN_FORM = (
    "So few coalitions can form that some shift of the payoffs helps them all, without limit. The "
    "subsidy was held at 0, and these are the most equal payoffs that give each its value."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LeastCore(StableAllocation):
    """The egalitarian point of the least core, which has the least Euclidean norm there.

    Attributes
    ----------
    subsidy : float
        The least-core value, or ε: the largest excess. The core is empty exactly when it is
        positive. If time ran out, it is the upper of the ``subsidy_bounds``.
    solver : str
        The backend that solved the linear programs.
    """

    subsidy: float
    solver: str
    _solution: EgalitarianPoint

    @functools.cached_property
    def problem(self) -> LinearProgram:
        """The linear program, with the rows that the search needed; its optimum is the subsidy."""
        everyone = np.ones((1, self.game.n), dtype=bool)
        grand_value = np.array([characteristic_function(self.game).grand_value])
        return named_program(self.game, self._solution.constraints, everyone, grand_value)

    def ranges(self, *, solver: str | None = None) -> pd.DataFrame:
        """Find how far each player's payoff varies over the whole least core.

        Parameters
        ----------
        solver : str, optional
            A linear-programming backend from the solver registry. By default it chooses.

        Returns
        -------
        DataFrame
            Each player's ``low`` and ``high`` payoff.
        """
        if not self.complete:
            raise InputError("ranges need the whole least core, and time ran out before that")
        v = function_to_solve(self.game)
        face = self._solution.face
        with one_thread():
            ends = programs.payoff_ranges(v, face, self._solution.constraints, solver)
        ends = programs.without_rounding_noise(ends, np.abs(face.x).sum())
        ends = np.sort(self.game.sign * ends, axis=1)
        return pd.DataFrame(ends + 0.0, index=self.payoffs.index, columns=["low", "high"])

    def _check_optimality(
        self, given: NDArray[Any], x: Floats, tolerance: float, *, own: bool
    ) -> Certificate:
        v = function_to_solve(self.game)
        constraints, lower_bounds = self._solution.constraints, self._solution.lower_bounds
        subsidy = self.subsidy
        with one_thread():
            if not own and v.n > 1:
                least = 0.0 if lower_bounds.subsidized.any() else -np.inf
                subsidy = max(least, max_excess(v, x, Span.of_grand_coalition(v.n)))
            is_coalition = constraints.subsidized & constraints.coalitions.any(axis=1)
            hints = constraints.coalitions[is_coalition]
            return check_least_core(v, x, subsidy, lower_bounds, hints, tolerance)

    @property
    def _least_level(self) -> float:
        return self.subsidy

    def _own_details(self) -> dict[str, Any]:
        return {"subsidy": self.subsidy, "solver": self.solver, **super()._own_details()}

    def describe(self) -> str:
        if not self.complete:
            return (
                f"No coalition would gain more than {self.subsidy:.6g} by leaving. "
                f"{self._describe_worst()}"
            )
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
    game: Game,
    *,
    nonnegative_subsidy: bool = False,
    solver: str | None = None,
    time_limit: float | None = None,
    progress: bool = True,
) -> LeastCore:
    """Find the point of least Euclidean norm in the least core.

    The least core minimizes ``e`` subject to ``x(S) + e >= v(S)`` for every coalition but the
    empty and the grand one [1]_, so ``e`` can be negative.

    Parameters
    ----------
    game : Game
        A game of observed coalitions is solved on those; ``sampled_least_core`` adds the guarantee.
    nonnegative_subsidy : bool, default False
        Whether to add ``e >= 0``, as program (8.1) of [2]_ does.
    solver : str, optional
        A linear-programming backend from the solver registry. By default it chooses.
    time_limit : float, optional
        Seconds. If they run out, the result is not ``complete``: it has the best payoffs so far,
        ``subsidy_bounds`` and the ``worst_coalition`` found.
    progress : bool, default True
        Whether a search by integer program shows its progress, if standard error is a terminal.

    Returns
    -------
    LeastCore
        The ``payoffs``, and the least ``e`` as ``subsidy``.

    References
    ----------
    .. [1] Maschler, Peleg and Shapley, *Geometric properties of the kernel, nucleolus, and related
       solution concepts*.
    .. [2] Yan, *Machine Learning for Our Multi-agentic World*, chapter 8.

    Examples
    --------
    >>> majority = least_core(Game.weighted_voting([1, 1, 1], 2))
    >>> majority.payoffs.round(4).tolist(), round(majority.subsidy, 4), majority.verify()
    ([0.3333, 0.3333, 0.3333], 0.3333, True)
    """
    return solve_least_core(
        game,
        solver,
        nonnegative_subsidy=nonnegative_subsidy,
        time_limit=time_limit,
        progress=progress,
    ).warn()


def solve_least_core(
    game: Game,
    solver: str | None,
    *,
    nonnegative_subsidy: bool,
    nonnegative_payoffs: bool = False,
    time_limit: float | None = None,
    progress: bool = False,
) -> LeastCore:
    clock = Clock(time_limit)
    v = function_to_solve(game)
    registry.require("lp", solver)
    lower_bounds = sign_constraints(
        v.n, nonnegative_subsidy=nonnegative_subsidy, nonnegative_payoffs=nonnegative_payoffs
    )
    work = functools.partial(egalitarian_point, v, lower_bounds, solver)
    point = within_time(work, v, lower_bounds, clock, title="Least core", progress=progress)
    stop = None
    notes: tuple[str, ...] = ()
    if isinstance(point, EarlyStop):
        stop, notes = point, (point.note,)
        face = programs.OptimalFace(
            stop.x, stop.upper, Span.of_grand_coalition(v.n), solver or "highs"
        )
        point = EgalitarianPoint(stop.x, stop.upper, face, stop.constraints, lower_bounds, False)
    elif point.was_unbounded:
        notes = (UNBOUNDED if isinstance(v, ObservedGame) else TOO_FEW_CAN_FORM,)
    return LeastCore(
        game=game,
        method="least-core",
        payoffs=payoff_series(game, point.x),
        notes=notes,
        subsidy=point.subsidy,
        solver=point.face.solver,
        _solution=point,
        _stop=stop,
    )
