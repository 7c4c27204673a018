"""A user's own ``cvxpy.Problem`` through ``solve``.

A linear or mixed-integer model is compiled to a ``LinearProgram``, which any backend takes.
Any other goes to the cvxpy engines. Either way its variables get their values, as in cvxpy.
"""

from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import OptimizeResult

from multiagentic.solvers.backends.via_cvxpy import run
from multiagentic.solvers.certificates import TOLERANCE, Certificate
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.problems import LinearProgram
from multiagentic.solvers.registry import Backend, named
from multiagentic.solvers.solution import Solution, Status
from multiagentic.solvers.solving import Clock, solve


@dataclass(frozen=True, eq=False, repr=False)
class ModelSolution(Solution):
    """``x`` is a Series of the variables' entries, and ``duals`` one of the constraints'.

    cvxpy stores ``a >= b`` as ``b <= a``, so the constant side counts as the right-hand one, and
    if there is none, the larger side.
    """

    problem: Any
    _value: float = np.nan
    _check: Certificate = Certificate(False, "nothing", "there is no point")  # noqa: RUF009

    @property
    def x(self) -> Any:
        labels = _labels([(v.name(), v.shape) for v in self.problem.variables()])
        return pd.Series(self._present(self._point, "point"), index=labels, copy=True)

    @property
    def duals(self) -> Any:
        labels = _labels([(c.label or f"constraint{i}", c.shape) for i, c in _priced(self.problem)])
        return pd.Series(self._present(self._duals, "duals"), index=labels, copy=True)

    @property
    def objective(self) -> float:
        self._present(self._point, "objective")
        return self._value

    def certificate(self, *, x: Any = None, tolerance: float = TOLERANCE) -> Certificate:
        """The check made when the model was solved; a cvxpy model can change afterwards."""
        if x is not None or tolerance != TOLERANCE:
            raise InputError("the solution of a cvxpy model checks only its own point, at 1e-6")
        return self._check


def solve_model(model: Any, solver: str | None, clock: Clock) -> Solution:
    if not model.is_dcp():
        raise InputError("the cvxpy model is not convex by cvxpy's rules (DCP)")
    if not model.variables():
        raise InputError("the cvxpy model has no variables")
    if model.is_lp():
        return _solve_linear(model, solver, clock)
    engines = [backend for backend in named(solver) if "cvxpy" in backend.kinds]
    if model.is_mixed_integer() or not engines:
        raise InputError(
            "a cvxpy model that is not linear needs continuous variables and the solver "
            "cvxpy, cvxpy:clarabel or cvxpy:scs"
        )
    unproved = None
    for backend in engines:
        found = _solve_conic(model, backend, clock)
        if found.status == Status.FEASIBLE:
            unproved = unproved or (found, [variable.value for variable in model.variables()])
        elif found.status == Status.OPTIMAL or not (unproved or found.status == Status.FAILED):
            return found
        if clock.left() == 0:
            break
    if unproved is None:
        return found
    for variable, value in zip(model.variables(), unproved[1], strict=True):
        variable.save_value(value)
    return unproved[0]


def _solve_linear(model: Any, solver: str | None, clock: Clock) -> Solution:
    data, chain, inverse = model.get_problem_data(cp.SCIPY)
    n, binary = len(data["c"]), data["bool_vars_idx"]
    bounds = np.tile([-np.inf, np.inf], (n, 1))
    for side, key in enumerate(("lower_bounds", "upper_bounds")):
        if data[key] is not None:
            bounds[:, side] = data[key]
    bounds[binary] = np.clip(bounds[binary], 0, 1)
    limits = None if data["h"] is None else np.where(data["h"] == np.inf, 0.0, data["h"])
    rows = None if limits is None else sparse.diags_array(1.0 * (data["h"] < np.inf)) @ data["G"]
    program = LinearProgram(
        data["c"],
        A_ub=rows,
        b_ub=limits,
        A_eq=data["A"],
        b_eq=data["b"],
        bounds=bounds,
        integer=np.isin(np.arange(n), binary + data["int_vars_idx"]),
    )
    found = solve(program, solver=solver, time_limit=clock.left())
    if found._point is None:
        return _empty(model, found.status, found.solver, clock, found.message)
    result = OptimizeResult(status=0, x=found.x, fun=found.objective)
    if found._duals is not None:
        above, equal = np.split(found.duals, [np.isinf(program.row_lower).sum()])
        result.update(ineqlin={"marginals": above}, eqlin={"marginals": equal})
    model.unpack_results(result, chain, inverse)
    slack = found.objective - found.bound
    priced = found._duals is not None
    return _read(model, found.status, found.solver, clock, slack, priced, found.certificate())


def _solve_conic(model: Any, backend: Backend, clock: Clock) -> Solution:
    engine = backend.name.split(":")[1]
    report = run(model, engine, clock.left(), conic=True)
    status = report.status
    if status in (Status.UNBOUNDED, Status.INFEASIBLE):  # a large objective can mislead an engine
        rules = model.constraints + model.objective.expr.domain
        feasible = run(cp.Problem(cp.Minimize(0), rules), engine, clock.left()) if rules else None
        if feasible and feasible.status != Status.OPTIMAL:
            status = feasible.status if status == Status.UNBOUNDED else status
        elif status == Status.INFEASIBLE:
            reason = "The solver said infeasible, but there is a feasible point."
            return _empty(model, Status.FAILED, backend.name, clock, reason)
    if (
        status not in (Status.OPTIMAL, Status.FEASIBLE, Status.TIME_LIMIT)
        or model.objective.value is None
    ):
        return _empty(model, status, backend.name, clock, report.message)
    violation = max((_violation(constraint) for constraint in model.constraints), default=0.0)
    if not violation <= TOLERANCE:
        status = status if status == Status.TIME_LIMIT else Status.FAILED
        return _empty(model, status, backend.name, clock, "The solver's point is not feasible.")
    check = Certificate(True, "feasibility", f"largest violation {violation:.1e}")
    if status == Status.OPTIMAL and not _has_run_away(model):
        return _read(model, status, backend.name, clock, 0.0, True, check)
    if status == Status.TIME_LIMIT:
        reason = "Time ran out."
    elif _has_run_away(model):
        reason = "The point is far larger than the data, so the model may be unbounded."
    else:
        reason = f"{report.message} Units in which the numbers are near 1 help."
    found = _read(model, Status.FEASIBLE, backend.name, clock, np.inf, False, check)
    return replace(found, message=reason)


def _has_run_away(model: Any) -> bool:
    """An objective such as a logarithm grows without limit, yet along no ray that a solver sees."""
    values = [leaf.value for leaf in (*model.constants(), *model.parameters())]
    data = [value.data if sparse.issparse(value) else np.ravel(value) for value in values]
    sizes = np.abs(np.concatenate([[1.0], *data]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    reach = max(np.abs(_entries(variable)).max() for variable in model.variables())
    return bool(reach > 1e6 * sizes.max() / sizes.min())


def _entries(leaf: Any) -> Any:
    return np.ravel(leaf.value.toarray() if sparse.issparse(leaf.value) else leaf.value)


def _violation(constraint: Any) -> float:
    size = max(np.abs(argument.value).max(initial=0.0) for argument in constraint.args)
    return float(np.max(constraint.violation(), initial=0.0) / (1 + size))


def _sense(model: Any) -> float:
    return -1.0 if isinstance(model.objective, cp.Maximize) else 1.0


def _empty(model: Any, status: Status, solver: str, clock: Clock, message: str) -> Solution:
    for variable in model.variables():
        variable.value = None
    return ModelSolution(model, status, solver, clock.spent(), -_sense(model) * np.inf, message)


def _read(
    model: Any,
    status: Status,
    solver: str,
    clock: Clock,
    slack: float,
    priced: bool,
    check: Certificate,
) -> Solution:
    point = np.concatenate([_entries(variable) for variable in model.variables()])
    duals = None
    if priced:
        multipliers = [
            np.ravel(c.dual_value) * (-1 if c.args[0].is_constant() else 1)
            for _, c in _priced(model)
        ]
        duals = -_sense(model) * np.concatenate([np.empty(0), *multipliers])
    value = float(model.objective.value)
    bound = value - _sense(model) * slack
    return ModelSolution(
        model, status, solver, clock.spent(), bound, "", point, duals, value, check
    )


def _priced(model: Any) -> list[tuple[int, Any]]:
    scalar = cp.constraints.Equality | cp.constraints.Inequality
    return [(i, c) for i, c in enumerate(model.constraints) if isinstance(c, scalar)]


def _labels(shapes: list[tuple[str, tuple[int, ...]]]) -> list[str]:
    return [f"{name}{list(at) or ''}" for name, shape in shapes for at in np.ndindex(shape)]
