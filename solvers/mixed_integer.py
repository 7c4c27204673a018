"""Judge a report on a minimized integer program, and prove again what cannot be trusted.

An engine's point is rounded and its continuous part solved again. It is optimal if the engine's
bound still meets it, and no big M could have misled the engine. Otherwise a branch and bound of
our own takes over, which hands the engines only programs that their tolerances suit.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from multiagentic.solvers import big_m
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.certificates import (
    TOLERANCE,
    cost_scale,
    infeasibility,
    quantity_coefficients,
    row_violations,
)
from multiagentic.solvers.clock import Clock
from multiagentic.solvers.continuous import checked_point, descent_ray
from multiagentic.solvers.interface import Backend, Report, Settings, Status
from multiagentic.solvers.problems import LinearProgram
from multiagentic.solvers.registry import named
from multiagentic.solvers.scaling import divide_rows, run_backend

_USUAL, _TIGHT = 1e-6, 1e-9  # integrality tolerances
_TIGHT_ENGINES = {
    "milp": ("highs", {"mip_feasibility_tolerance": _TIGHT}),
    "miqp": ("ortools:scip", {"numerics/feastol": _TIGHT}),
}
MOST_NODES = 500
_TRIAL_M = 4096.0
_GRACE = 1.0  # seconds for the continuous part of a point, even when time has run out
_MOST_NAMES = 5


def check_integer_report(
    lp: LinearProgram, report: Report, backend: Backend, clock: Clock, settings: Settings
) -> Report:
    """The report as far as it can be trusted, improved where it cannot."""
    incumbent = Incumbent(lp, clock, settings.gap or 0.0)
    incumbent.offer(report.x)
    incumbent.offer(settings.start)
    bound = _claimed_bound(lp, report)
    # CP-SAT works in integers, so only its box around unbounded variables can mislead it.
    is_exact = backend.name == "ortools:cp-sat" and np.isfinite([lp.lower, lp.upper]).all()
    suspects = np.zeros(lp.A.shape[0], dtype=bool) if is_exact else big_m.big_m_rows(lp, _USUAL)
    is_refuted = incumbent.is_below(bound)
    is_trusted = not suspects.any() and not is_refuted
    if report.status in (Status.TIME_LIMIT, Status.FEASIBLE):
        reason = f"{report.message} {_distrust(lp, suspects)}" if suspects.any() else report.message
        bound = bound if is_trusted else _relaxation_bound(lp, suspects)
        return incumbent.stopped(bound, reason, is_late=report.status == Status.TIME_LIMIT)
    if is_trusted and incumbent.meets(bound):
        return incumbent.concluded(bound, report.message)
    if is_trusted and report.x is None:
        return incumbent.stopped(-np.inf, report.message or "The solver returned no point.")
    survives_rounding = report.x is not None and not incumbent.is_above(
        lp._objective(np.ravel(report.x))
    )
    if is_trusted and survives_rounding and incumbent.x is not None:
        return incumbent.stopped(bound, "The solver stopped before it closed the gap.")
    return _BranchAndBound(incumbent, backend, settings, suspects).run()


class Incumbent:
    """The best point so far that is feasible with its integers exact."""

    def __init__(self, lp: LinearProgram, clock: Clock, gap: float) -> None:
        self.lp = lp
        self.clock = clock
        self.gap = gap
        self.x: Floats | None = None
        self.value = np.inf
        self._tolerance = 0.0

    def offer(self, point: Floats | None) -> None:
        x = None if point is None else self._polished(np.array(point, dtype=np.float64).ravel())
        if x is not None and self.is_above(self.lp._objective(x)):
            self.x = x + 0.0  # no negative zeros
            self.value = self.lp._objective(x)
            size = cost_scale(self.lp) + abs(self.value - self.lp.offset)
            rounding = 1e-14 * abs(self.lp.offset) + 1e-11 * np.abs(self.lp.c) @ np.abs(x)
            self._tolerance = float(TOLERANCE * size + rounding)

    def is_above(self, value: float) -> bool:
        return bool(self.value > value + 1e-3 * self._tolerance)

    def is_below(self, bound: float) -> bool:
        """Whether this point shows ``bound`` to be wrong."""
        return bool(self.value < bound - self._tolerance)

    def meets(self, bound: float) -> bool:
        """Whether nothing above ``bound`` is worth searching for."""
        if self.x is None:
            return bound == np.inf
        return bool(self.value - bound <= self._tolerance + self.gap * max(1.0, abs(self.value)))

    @property
    def cutoff(self) -> float:
        return self.value + self._tolerance

    def concluded(self, bound: float, message: str) -> Report:
        if self.x is None:
            return Report(Status.INFEASIBLE, message=message)
        if self.value - bound <= self._tolerance:
            return Report(Status.OPTIMAL, self.x, bound=min(bound, self.value), message=message)
        return self.stopped(bound, f"The gap is within the {self.gap:g} asked for. {message}")

    def stopped(self, bound: float, reason: str, *, is_late: bool = False) -> Report:
        if self.x is None:
            status = Status.TIME_LIMIT if is_late else Status.FAILED
            return Report(status, bound=bound, message=reason.strip())
        message = f"Time ran out. {reason.strip()}" if is_late else reason
        return Report(
            Status.FEASIBLE, self.x, bound=min(bound, self.value), message=message.strip()
        )

    def _polished(self, x: Floats) -> Floats | None:
        """Round the integers, and solve for the other variables with those fixed."""
        lp = self.lp
        if not np.isfinite(x).all():
            return None
        rounded = np.where(lp.integer, np.round(x), x)
        violation = infeasibility(lp, rounded)
        if not lp.integer.all():
            fixed = lp._with(
                lower=np.where(lp.integer, rounded, lp.lower),
                upper=np.where(lp.integer, rounded, lp.upper),
            )
            left = self.clock.left()
            clock = Clock(None if left is None else max(left, _GRACE))
            rest = checked_point(big_m.substitute_fixed(fixed)._relaxed(), clock)
            if rest is not None:
                rest = np.where(lp.integer, rounded, rest)
                gain = lp._objective(rounded) - lp._objective(rest)
                is_better = gain > 1e-9 * (cost_scale(lp) + np.abs(lp.c) @ np.abs(rest))
                if (violation > 1e-12 or is_better) and infeasibility(lp, rest) <= TOLERANCE:
                    return rest
            elif violation > 1e-9:  # it is feasible only by leaning on the tolerance
                return None
        return rounded if violation <= TOLERANCE else None


class _BranchAndBound:
    """Depth-first search on the integers that carry a big M.

    At each node M is shrunk by the bounds and the incumbent, which usually settles the root. Rows
    that even the tight tolerance cannot bear are left out, which gives a relaxation that can be
    trusted, and the search branches on one that the relaxation's point violates.
    """

    def __init__(
        self, incumbent: Incumbent, backend: Backend, settings: Settings, suspects: Bools
    ) -> None:
        lp = incumbent.lp
        self._incumbent = incumbent
        self._clock = incumbent.clock
        self._backend = backend
        self._settings = replace(settings, start=None, warm_start=None)
        self._suspects = suspects
        self._engines: dict[str, None] = {}
        rounded_bounds = lp._with(
            lower=np.where(lp.integer, np.ceil(lp.lower - _TIGHT), lp.lower),
            upper=np.where(lp.integer, np.floor(lp.upper + _TIGHT), lp.upper),
        )
        divisors = np.where(suspects, np.minimum(quantity_coefficients(lp), 1.0), 1.0)
        divisors = np.maximum(divisors, np.minimum(1.0, 1e-14 * lp._coefficients.row_norms))
        self._root = divide_rows(rounded_bounds, divisors)

    def run(self) -> Report:
        incumbent = self._incumbent
        if big_m.big_m_rows(self._shrunk(self._root), _TIGHT).any():
            trial = big_m.shrink(self._root, self._suspects, incumbent.cutoff, cap=_TRIAL_M)
            incumbent.offer(self._solve(trial, is_tight=True).x)
        open_nodes = [(self._root, -np.inf)]
        bound = np.inf  # the least of the closed nodes' bounds
        for _ in range(MOST_NODES):
            if not open_nodes or self._clock.left() == 0:
                break
            node, parent_bound = open_nodes.pop()
            if incumbent.meets(parent_bound):
                bound = min(bound, parent_bound)
                continue
            node_bound, children = self._explore(node)
            node_bound = max(node_bound, parent_bound)
            open_nodes += [(child, node_bound) for child in children]
            if not children:
                bound = min(bound, node_bound)
        bound = min([bound, *(parent_bound for _, parent_bound in open_nodes)])
        lp = incumbent.lp
        if incumbent.meets(bound):
            cause = "Rounding the integers did not bear out the first answer."
            if self._suspects.any():
                cause = f"{_name_rows(lp, self._suspects)} a big M."
            engines = " and ".join(self._engines)
            return incumbent.concluded(bound, f"{cause} It was solved again safely by {engines}.")
        reason = "Rounding the integers leaves a gap that could not be closed."
        if self._suspects.any():
            reason = _distrust(lp, self._suspects)
        return incumbent.stopped(bound, reason, is_late=self._clock.left() == 0)

    def _shrunk(self, node: LinearProgram) -> LinearProgram:
        return big_m.shrink(big_m.substitute_fixed(node), self._suspects, self._incumbent.cutoff)

    def _explore(self, node: LinearProgram) -> tuple[float, list[LinearProgram]]:
        """A bound on the node's points that beat the incumbent, and the nodes to split it into."""
        incumbent = self._incumbent
        shrunk = self._shrunk(node)
        left_out = big_m.big_m_rows(shrunk, _TIGHT)
        relaxation = _without_rows(shrunk, left_out)
        # The user's engine has the first try, if shrinking has made the whole program safe for it.
        is_safe = self._suspects.any() and not big_m.big_m_rows(shrunk, _USUAL).any()
        for is_tight in (False, True) if is_safe and node is self._root else (True,):
            report = self._solve(relaxation, is_tight=is_tight)
            bound = _claimed_bound(relaxation, report)
            if bound == np.inf and descent_ray(relaxation, self._clock) is not None:
                bound = -np.inf  # the engine may have meant unbounded
            incumbent.offer(report.x)
            if _contains(node, incumbent.x) and incumbent.is_below(bound):
                bound = -np.inf
            if incumbent.meets(bound):
                return bound, []
        return bound, _split(node, shrunk, left_out, report.x)

    def _solve(self, lp: LinearProgram, *, is_tight: bool) -> Report:
        backend, settings = self._backend, self._settings
        if is_tight:
            name, options = _TIGHT_ENGINES[lp.kind]
            (backend,) = named(name)
            settings = replace(settings, options=options)
        self._engines[backend.name] = None
        return run_backend(backend, lp, self._clock, settings)


def _split(
    node: LinearProgram, shrunk: LinearProgram, left_out: Bools, x: Floats | None
) -> list[LinearProgram]:
    """Branch on the integer most to blame: below its value, above it, and at it."""
    is_free = node.integer & (node.lower < node.upper)
    sizes = sparse.csr_array(shrunk._coefficients.absolute)
    if x is None:
        x = np.clip(0.0, node.lower, node.upper)
        rows = left_out if left_out.any() else np.ones_like(left_out)
        blame = rows.astype(float) @ sizes
    else:
        blame = np.maximum(row_violations(shrunk, x), 0.0) @ sizes
    blame = np.where(is_free, blame, 0.0)
    if not blame.any():
        return []
    column = int(np.argmax(blame))
    low, high = node.lower[column], node.upper[column]
    value = np.clip(np.round(x[column]), low, high)
    children = []
    for least, most in ((value, value), (low, value - 1), (value + 1, high)):
        if least <= most:
            lower, upper = node.lower.copy(), node.upper.copy()
            lower[column], upper[column] = least, most
            children.append(node._with(lower=lower, upper=upper))
    return children


def _claimed_bound(lp: LinearProgram, report: Report) -> float:
    if report.status == Status.INFEASIBLE:
        return np.inf
    if report.status in (Status.FAILED, Status.UNBOUNDED):
        return -np.inf
    if report.status == Status.OPTIMAL and report.x is None:
        return -np.inf
    if report.bound is not None:
        return float(report.bound) if report.bound < np.inf else -np.inf
    if report.status == Status.OPTIMAL and report.x is not None:
        return lp._objective(np.ravel(report.x))
    return -np.inf


def _relaxation_bound(lp: LinearProgram, suspects: Bools) -> float:
    """A bound that no big M can have spoiled."""
    relaxation = _without_rows(lp, suspects)._relaxed()
    (backend,) = named("highs")
    report = run_backend(backend, relaxation, Clock(_GRACE))
    return _claimed_bound(relaxation, report) if report.status == Status.OPTIMAL else -np.inf


def _without_rows(lp: LinearProgram, rows: Bools) -> LinearProgram:
    if not rows.any():
        return lp
    kept = np.flatnonzero(~rows)
    A = sparse.csr_array(lp.A)[kept]
    return lp._with(A=A, row_lower=lp.row_lower[kept], row_upper=lp.row_upper[kept], rows=None)


def _contains(node: LinearProgram, x: Floats | None) -> bool:
    return x is not None and bool(((node.lower <= x) & (x <= node.upper))[node.integer].all())


def _name_rows(lp: LinearProgram, rows: Bools) -> str:
    names = [str(lp._row_names[row]) for row in np.flatnonzero(rows).tolist()]
    if len(names) == 1:
        return f"Row {names[0]} has"
    rest = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return f"Rows {', '.join(names[:_MOST_NAMES])}{rest} have"


def _distrust(lp: LinearProgram, suspects: Bools) -> str:
    return (
        f"{_name_rows(lp, suspects)} a big M, so the engine's own bound cannot be trusted. "
        "Use a smaller M, or bound the other variables there."
    )
