"""The least core on arrays: a linear program for the subsidy, then a least-norm point."""

from dataclasses import dataclass

import numpy as np

from multiagentic.credit import programs
from multiagentic.credit.constraints import CoalitionConstraints
from multiagentic.models.games.characteristic import CharacteristicFunction
from multiagentic.models.games.span import Span
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.threads import one_thread


@dataclass(frozen=True, eq=False)
class EgalitarianPoint:
    """The payoffs ``x`` of least norm in the least core ``face``.

    ``constraints`` are those that the search needed. If it ``was_unbounded``, ``e >= 0`` is among
    the ``lower_bounds``.
    """

    x: Floats
    subsidy: float
    face: programs.OptimalFace
    constraints: CoalitionConstraints
    lower_bounds: CoalitionConstraints
    was_unbounded: bool


def sign_constraints(
    n: int, *, nonnegative_subsidy: bool = False, nonnegative_payoffs: bool = False
) -> CoalitionConstraints:
    lower_bounds = CoalitionConstraints(n)
    if nonnegative_payoffs:
        lower_bounds.add(np.eye(n, dtype=bool), np.zeros(n), subsidized=False)
    if nonnegative_subsidy or n == 1:
        lower_bounds.add_nonnegative_subsidy()
    return lower_bounds


def egalitarian_point(
    v: CharacteristicFunction, lower_bounds: CoalitionConstraints, solver: str | None
) -> EgalitarianPoint:
    with one_thread():
        x, constraints = programs.initial_constraints(v, lower_bounds)
        span = Span.of_grand_coalition(v.n)
        face = programs.minimize_max_excess(v, span, x, constraints, solver)
        was_unbounded = face is None
        if face is None:
            constraints.add_nonnegative_subsidy()
            lower_bounds.add_nonnegative_subsidy()
            face = programs.minimize_max_excess(v, span, x, constraints, solver)
            assert face is not None  # the new constraint bounds the subsidy
        x = programs.least_norm_point(v, face, constraints, solver)
    size = programs.magnitude(v, x, face.level)
    point = programs.cleaned(v, np.append(x, face.level), size)
    return EgalitarianPoint(
        point[:-1], float(point[-1]), face, constraints, lower_bounds, was_unbounded
    )
