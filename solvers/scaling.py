"""Run a backend on a program in units that suit it, and give its report in the user's units."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.certificates import cost_scale, row_scales
from multiagentic.solvers.clock import Clock
from multiagentic.solvers.interface import DEFAULTS, Backend, Report, Settings, Status
from multiagentic.solvers.problems import LinearProgram, Problem, linear_part

_SMALL = 1e-3


def run_backend(
    backend: Backend, minimized: Problem, clock: Clock, settings: Settings = DEFAULTS
) -> Report:
    """The backend's own word, not yet checked."""
    lp = linear_part(minimized)
    if (lp.lower > lp.upper).any() or (lp.row_lower > lp.row_upper).any():
        return Report(Status.INFEASIBLE, message="A lower limit exceeds its upper limit.")
    keywords = settings.keywords(backend)
    if lp is not minimized:
        return backend.solve(minimized, clock.left(), **keywords)
    scaled, cost, rows = well_scaled(lp)
    if lp.offset and not settings.gap:  # a large constant would loosen the engine's relative gap
        scaled = scaled._with(offset=0.0)
    report = backend.solve(scaled, clock.left(), **keywords)
    if scaled is lp:
        return report
    return replace(
        report,
        duals=None if report.duals is None else np.asarray(report.duals) * cost / rows,
        bound=None if report.bound is None else (report.bound - scaled.offset) * cost + lp.offset,
    )


def well_scaled(lp: LinearProgram) -> tuple[LinearProgram, float, Floats]:
    """The program with small coefficients scaled up, since solvers' tolerances are absolute.

    With it come the divisors of the objective and of each row.
    """
    cost, rows = cost_scale(lp), row_scales(lp)
    if min(cost, rows.min(initial=1.0)) > _SMALL:
        return lp, 1.0, np.ones_like(rows)
    Q = None if lp.Q is None else lp.Q / cost
    scaled = lp._with(c=lp.c / cost, Q=Q, offset=lp.offset / cost)
    return divide_rows(scaled, rows), cost, rows


def divide_rows(lp: LinearProgram, divisors: Floats) -> LinearProgram:
    if (divisors == 1).all():
        return lp
    return lp._with(
        A=sparse.diags_array(1 / divisors) @ lp.A,
        row_lower=lp.row_lower / divisors,
        row_upper=lp.row_upper / divisors,
    )
