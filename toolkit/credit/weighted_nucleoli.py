"""The per-capita and the proportional nucleolus: Maschler's scheme on excesses over weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from multiagentic.credit import maschler
from multiagentic.credit.allocation import Allocation
from multiagentic.credit.constraints import CoalitionConstraints
from multiagentic.credit.conversion import payoff_series, require_game
from multiagentic.credit.kohlberg import TightConstraints, infeasibility
from multiagentic.credit.nucleoli import require_imputation
from multiagentic.credit.programs import without_rounding_noise
from multiagentic.models.games.characteristic import TabularGame, top_indices
from multiagentic.models.games.coalitions import coalition_label, from_bitmasks, subset_sums
from multiagentic.models.games.deadline import require_optimal
from multiagentic.models.games.game import Game, characteristic_function
from multiagentic.models.games.span import Span
from multiagentic.solvers import Certificate, InputError, LinearProgram, generate_rows, registry
from multiagentic.solvers.arrays import Floats, Ints
from multiagentic.solvers.threads import one_thread

MAX_WEIGHTED = 20  # players


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WeightedNucleolus(Allocation):
    """The imputation whose sorted excesses, each over its weight, are lexicographically least."""

    def describe(self) -> str:
        measure = "for each member" if self.method == "per-capita" else "as a share of its value"
        return (
            f"The coalition that would gain most by leaving, {measure}, gains as little as it can, "
            "then the next, and so on. Nobody does worse than alone."
        )

    def _check(self, given: NDArray[Any], x: Floats, tolerance: float, *, own: bool) -> Certificate:
        """Kohlberg's criterion holds as it stands, with the levels of the weighted excess."""
        table = characteristic_function(self.game).table
        lower_bounds = maschler.payoff_lower_bounds(table, True)
        slack = tolerance * (np.abs(x).sum() or np.abs(table.entries).max())
        if fault := infeasibility(table, x, 0.0, lower_bounds, slack):
            return Certificate(False, "feasibility", fault)
        all_weights = _weights(self.game, table, self.method)
        excesses = table.entries - subset_sums(x)
        span, levels = Span.of_grand_coalition(table.n), 0
        while span.nullity:
            free, weights = _next_in_line(all_weights, span)
            level = ((excesses[free] - slack / 4) / weights).max()
            shifted = np.full(len(excesses), -np.inf)
            shifted[free] = table.entries[free] - level * weights
            tight = TightConstraints(
                TabularGame(shifted), x, 0.0, slack, lower_bounds, span.basis[:0]
            )
            balance = tight.balance(span)
            if balance is None:
                detail = f"Kohlberg's criterion fails: no balance at the level {level:.9g}"
                return Certificate(False, "optimality", detail)
            span, levels = span.including(tight.constraints.coalitions[balance > 0]), levels + 1
        detail = f"Kohlberg's criterion holds at every level ({levels})"
        return Certificate(True, "optimality", detail)


def per_capita_nucleolus(game: Game, *, solver: str | None = None) -> Allocation:
    """Find the nucleolus of the excesses for each member, ``(v(S) - x(S)) / |S|`` [1]_.

    Parameters
    ----------
    game : Game
        Of up to 20 players. It must have an imputation.
    solver : str, optional
        A linear-programming backend from the solver registry. By default it chooses.

    Returns
    -------
    Allocation
        The ``payoffs``. Its ``verify()`` tests Kohlberg's criterion.

    References
    ----------
    .. [1] Grotte, *Computation of and observations on the nucleolus, the normalized nucleolus and
       the central games*.

    Examples
    --------
    >>> per_capita_nucleolus(Game.airport([6, 12, 18])).payoffs.round(6).tolist()
    [4.0, 4.0, 10.0]
    """
    return _solve(game, "per-capita", solver)


def proportional_nucleolus(game: Game, *, solver: str | None = None) -> Allocation:
    """Find the nucleolus of the relative excesses, ``(v(S) - x(S)) / v(S)`` [1]_.

    Coalitions that are worth 0 come last, by their plain excess, if the others leave any choice.

    Parameters
    ----------
    game : Game
        Of up to 20 players, with no negative value or cost. It must have an imputation.
    solver : str, optional
        A linear-programming backend from the solver registry. By default it chooses.

    Returns
    -------
    Allocation
        The ``payoffs``. Its ``verify()`` tests Kohlberg's criterion.

    References
    ----------
    .. [1] Young, Okada and Hashimoto, *Cost allocation in water resources development*.

    Examples
    --------
    >>> proportional_nucleolus(Game.from_values([0, 1, 3, 8])).payoffs.round(6).tolist()
    [2.0, 6.0]
    """
    return _solve(game, "proportional", solver)


def _solve(game: Game, method: str, solver: str | None) -> Allocation:
    v = characteristic_function(require_game(game))
    registry.require("lp", solver)
    most = min(MAX_WEIGHTED, v.max_players_listed)
    if v.n > most:
        raise InputError(
            f"the {method} nucleolus lists every coalition, which is limited to {most} players in "
            f"this kind of game, and it has {v.n}; the plain nucleolus takes more"
        )
    table = v.table
    weights = _weights(game, table, method)
    lower_bounds = maschler.payoff_lower_bounds(table, True)
    require_imputation(game, lower_bounds.values, None)
    x = lower_bounds.values + (table.grand_value - lower_bounds.values.sum()) / v.n
    span = Span.of_grand_coalition(v.n)
    with one_thread():
        while span.nullity:
            x, span = _settle_level(table, weights, lower_bounds, x, span, solver)
    x = without_rounding_noise(x, 10 * np.abs(x).sum())
    return WeightedNucleolus(game=game, method=method, payoffs=payoff_series(game, x))


def _weights(game: Game, table: TabularGame, method: str) -> Floats:
    if method == "per-capita":
        return subset_sums(np.ones(game.n))
    values = game.sign * table.entries
    if values.min() < 0:
        name = coalition_label(game.players, from_bitmasks(np.array([values.argmin()]), game.n)[0])
        raise InputError(
            f"the proportional nucleolus needs values of 0 or more, and coalition {name} has "
            f"{values.min():.6g}"
        )
    return np.asarray(values / (values.max() or 1.0))


def _next_in_line(weights: Floats, span: Span) -> tuple[Ints, Floats]:
    """The unsettled coalitions and their weights. Those of no weight wait for all the others."""
    is_free = span.is_outside(np.column_stack([subset_sums(probe) for probe in span.probes]))
    weighty = np.flatnonzero(is_free & (weights > 1e-12))
    if len(weighty):
        return weighty, weights[weighty]
    return np.flatnonzero(is_free), np.ones(is_free.sum())


def _settle_level(
    table: TabularGame,
    all_weights: Floats,
    lower_bounds: CoalitionConstraints,
    x: Floats,
    span: Span,
    solver: str | None,
) -> tuple[Floats, Span]:
    """Minimize the largest weighted excess outside ``span``, in steps from ``x``."""
    n = table.n
    free, weights = _next_in_line(all_weights, span)
    excesses = table.entries[free] - subset_sums(x)[free]
    unit = float(np.abs(x).sum() or np.abs(excesses).max()) / n or 1.0
    # Each row says that (coalition, weight) @ (step, level) is at least its demand.
    rows = [np.column_stack([lower_bounds.coalitions, np.zeros(n)])]
    demands = [np.minimum(lower_bounds.violations(x, 0.0), 0.0) / unit]
    is_used = np.zeros(len(free), dtype=bool)

    def add(chosen: Ints) -> tuple[Floats, Floats]:
        is_used[chosen] = True
        rows.append(np.column_stack([from_bitmasks(free[chosen], n), weights[chosen]]))
        demands.append(excesses[chosen] / unit)
        return -rows[-1], -demands[-1]

    def separate(point: Floats) -> tuple[Floats, Floats]:
        violations = excesses / unit - subset_sums(point[:-1])[free] - point[-1] * weights
        return add(top_indices(np.where(is_used, -np.inf, violations), 2 * n, 1e-11))

    add(top_indices(excesses / weights, 2 * n))
    fixed = np.column_stack([span.basis, np.zeros(len(span.basis))])
    program = LinearProgram(
        np.append(np.zeros(n), 1.0), A_eq=fixed, b_eq=np.zeros(len(fixed)), bounds=(None, None)
    ).with_rows(-np.concatenate(rows), -np.concatenate(demands))
    solution = require_optimal(generate_rows(program, separate, solver=solver, tolerance=1e-11))
    duals = -solution.duals[len(fixed) :]
    A, b = np.concatenate(rows)[: len(duals)], np.concatenate(demands)[: len(duals)]
    point = solution.x
    binding = duals > np.maximum(A @ point - b, 1e-7 * duals.max())
    system = np.vstack([fixed, A[binding]])
    residual = np.r_[np.zeros(len(fixed)), b[binding]] - system @ point
    point = point + linalg.lstsq(system, residual, cond=1e-12)[0]  # the engine's last digits
    return x + unit * point[:-1], span.including(A[binding, :-1] > 0)
