"""Each tool builds a model and writes it. Ours must have the optimum that SciPy finds."""

from dataclasses import dataclass

import highspy
import numpy as np
import pulp
import pytest
from ortools.linear_solver import pywraplp
from scipy import optimize

import multiagentic as ma

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*in no row, nor in the objective"),
    pytest.mark.filterwarnings("ignore:.*as OR-Tools means it"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning:pulp"),
]

INF = np.inf
NAMES = ["x[0,0]", "x[0,1]", "flow(a,b)", "gen", "inflow", "e1", "stock.end", "y_2"]


@dataclass
class Model:
    c: np.ndarray
    A: np.ndarray
    limits: list
    bounds: list
    integer: list
    maximize: bool
    names: list

    def optimum(self):
        sign = -1 if self.maximize else 1
        found = optimize.milp(
            sign * self.c,
            constraints=optimize.LinearConstraint(self.A, *np.transpose(self.limits)),
            bounds=optimize.Bounds(*np.transpose(self.bounds)),
            integrality=self.integer,
            options={"mip_rel_gap": 0},
        )
        return sign * found.fun if found.status == 0 else None


def random_model(rng):
    """Some variables are in no row, and some rows are empty."""
    m, n = 4, 5
    bounds = [(0, INF), (-INF, INF), (-INF, 2), (-3, -1), (0, 1), (1, 4), (2, 2), (0, 6)]
    limits = [(-INF, 9.5), (-7.25, INF), (-8, 6), (0, 0)]
    return Model(
        c=rng.integers(-8, 9, n) * (rng.random(n) < 0.7) / 4,
        A=rng.integers(-6, 7, (m, n)) * (rng.random((m, n)) < 0.5) / 2,
        limits=[limits[k] for k in rng.choice(4, m, p=[0.25, 0.25, 0.4, 0.1])],
        bounds=[bounds[k] for k in rng.integers(0, len(bounds), n)],
        integer=(rng.random(n) < 0.4).tolist(),
        maximize=bool(rng.random() < 0.5),
        names=rng.permutation(NAMES)[:n].tolist(),
    )


def write_with_pulp(model, path):
    problem = pulp.LpProblem("plan", pulp.LpMaximize if model.maximize else pulp.LpMinimize)
    x = []
    for name, bounds, is_integer in zip(model.names, model.bounds, model.integer, strict=True):
        lower, upper = (bound if np.isfinite(bound) else None for bound in bounds)
        x.append(pulp.LpVariable(name, lower, upper, "Integer" if is_integer else "Continuous"))
    problem += pulp.lpDot(model.c.tolist(), x)
    for row, (lower, upper) in zip(model.A.tolist(), model.limits, strict=True):
        if lower > -INF:
            problem += pulp.lpDot(row, x) >= lower
        if upper < INF:
            problem += pulp.lpDot(row, x) <= upper
    if path.suffix == ".lp":
        problem.writeLP(path)
    else:
        problem.writeMPS(path, with_objsense=model.integer[0])


def write_with_ortools(model, path):
    solver = pywraplp.Solver.CreateSolver("SCIP")
    columns = zip(model.bounds, model.integer, model.names, strict=True)
    x = [solver.Var(*bounds, is_integer, name) for bounds, is_integer, name in columns]
    sums = [solver.Objective(), *(solver.RowConstraint(*pair, "") for pair in model.limits)]
    for total, coefficients in zip(sums, [model.c, *model.A], strict=True):
        for variable, coefficient in zip(x, coefficients, strict=True):
            total.SetCoefficient(variable, coefficient)
    solver.Objective().SetOptimizationDirection(model.maximize)
    if path.suffix == ".lp":
        path.write_text(solver.ExportModelAsLpFormat(False))
    else:
        path.write_text(solver.ExportModelAsMpsFormat(False, False))


def write_with_highs(model, path):
    highs = highspy.Highs()
    highs.silent()
    for j, (lower, upper) in enumerate(model.bounds):
        kind = highspy.HighsVarType(int(model.integer[j]))
        highs.addVariable(lower, upper, model.c[j], kind, model.names[j])
    for row, (lower, upper) in zip(model.A, model.limits, strict=True):
        highs.addRow(lower, upper, np.count_nonzero(row), np.flatnonzero(row), row[row != 0])
    if model.maximize:
        highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
    highs.writeModel(str(path))


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".mps", ".lp"])
@pytest.mark.parametrize("write", [write_with_pulp, write_with_ortools, write_with_highs])
def test_the_optimum_survives_the_file(write, suffix, tmp_path):
    rng, path, compared = np.random.default_rng(0), tmp_path / f"plan{suffix}", 0
    for _ in range(30):
        model = random_model(rng)
        write(model, path)
        problem, optimum = ma.read_problem(path), model.optimum()
        if optimum is not None:
            assert ma.solve(problem).objective == pytest.approx(optimum, abs=1e-5)
            compared += 1
    assert compared >= 15


@pytest.mark.parametrize("suffix", [".mps", ".lp"])
@pytest.mark.parametrize(("kind", "optimum"), [("kSemiContinuous", 2.5), ("kSemiInteger", 3)])
def test_semicontinuous_variables_from_highs(kind, optimum, suffix, tmp_path):
    highs = highspy.Highs()
    highs.silent()
    lower = 2.5 if kind == "kSemiContinuous" else 3
    x, y = (highs.addVariable(lower, 9, 1, getattr(highspy.HighsVarType, kind)) for _ in range(2))
    highs.addConstr(x + y >= 1)
    highs.writeModel(str(path := tmp_path / f"plan{suffix}"))
    assert ma.solve(ma.read_problem(path)).objective == pytest.approx(optimum)
