"""Maschler's scheme: the sequence of linear programs that ends in the nucleolus.

Each program settles the coalitions with a positive dual, and with them every coalition in their
span, so there are fewer than ``n``.
"""

from dataclasses import dataclass

import numpy as np

from multiagentic.credit import programs
from multiagentic.credit.constraints import CoalitionConstraints
from multiagentic.credit.programs import OptimalFace
from multiagentic.models.games.characteristic import CharacteristicFunction
from multiagentic.models.games.span import Span
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.threads import one_thread


@dataclass(frozen=True, eq=False)
class LastProgram:
    """The last program's optimum, the span ``settled`` before it, and its constraints.

    ``tight_coalitions`` were tight in some program of the sequence.
    """

    face: OptimalFace
    settled: Span
    constraints: CoalitionConstraints
    tight_coalitions: Bools

    def payoffs(self, v: CharacteristicFunction) -> Floats:
        size = programs.magnitude(v, self.face.x, self.face.level)
        return programs.cleaned(v, self.face.x, size)


def solve_sequence(
    v: CharacteristicFunction, lower_bounds: CoalitionConstraints, solver: str | None
) -> LastProgram | None:
    """Solve level after level, until the payoffs are fixed or, in a sample, no level is least."""
    span = Span.of_grand_coalition(v.n)
    ever_tight = CoalitionConstraints(v.n)
    x, constraints = programs.initial_constraints(v, lower_bounds)
    bounding, bounding_values = v.bounding_coalitions()
    last = None
    while span.nullity:
        face = programs.minimize_max_excess(v, span, x, constraints, solver)
        if face is None:
            break
        slack = 1e-9 * programs.magnitude(v, face.x, face.level)
        tight = constraints.subsidized & (constraints.violations(face.x, face.level) >= -slack)
        ever_tight.add(constraints.coalitions[tight], constraints.values[tight])
        last = LastProgram(face, span, constraints, ever_tight.coalitions)
        x, span = face.x, face.span
        constraints = programs.constraints_for_next_level(constraints, face, 3 * v.n)
        unsettled = span.excludes(bounding)
        constraints.add(bounding[unsettled], bounding_values[unsettled])
    return last


def solve_complete_game(
    v: CharacteristicFunction, lower_bounds: CoalitionConstraints, solver: str | None
) -> LastProgram:
    """For a game in which every coalition is known."""
    if not v.separates_any_span:
        raise InputError(
            f"the nucleolus of this game of {v.n} players is past the limit. Use the "
            "prenucleolus of a graph or a team model, round voting weights to fewer digits, or "
            "take fewer players with game.among"
        )
    if v.n == 1:
        span = Span.of_grand_coalition(1)
        constraints = CoalitionConstraints(1)
        constraints.add_nonnegative_subsidy()
        face = OptimalFace(np.array([v.grand_value]), 0.0, span, "closed form")
        return LastProgram(face, span, constraints, span.basis[:0])
    with one_thread():
        last = solve_sequence(v, lower_bounds, solver)
    if last is None or last.face.span.nullity:
        raise InputError(
            "this game has no nucleolus: so few coalitions can form that some shift of the "
            "payoffs harms none of them, however far it goes. Use the least core"
        )
    return last


def payoff_lower_bounds(
    v: CharacteristicFunction, individually_rational: bool
) -> CoalitionConstraints:
    """Each player's own value for the nucleolus, and nothing for the prenucleolus."""
    lower_bounds = CoalitionConstraints(v.n)
    if individually_rational:
        singletons = np.eye(v.n, dtype=bool)
        own = v.values(singletons)
        overshoot = max(0.0, own.sum() - v.grand_value)
        if 0 < overshoot <= v.precision * np.abs(own).sum():  # as when 0.1 + 0.2 exceeds 0.3
            own = own - overshoot / v.n
        lower_bounds.add(singletons, own, subsidized=False)
    return lower_bounds


def prenucleolus_payoffs(v: CharacteristicFunction) -> Floats:
    formula = v.closed_form_nucleolus(individually_rational=False)
    if formula is not None:
        return formula.astype(np.float64)
    return solve_complete_game(v, CoalitionConstraints(v.n), None).payoffs(v)
