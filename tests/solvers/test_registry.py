import subprocess
import sys

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import multiagentic as ma
from multiagentic.solvers import Backend, Report, Status, arrays, registry
from multiagentic.solvers.backends import via_cvxpy

PLAN = ma.LinearProgram([1, 2], A_ub=[[-1, -1]], b_ub=[-1])


@pytest.fixture
def register(monkeypatch):
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    return lambda report: ma.register_solver(
        Backend(name="own", kinds=["lp"], solve=lambda *_: report)
    )


@pytest.mark.parametrize(
    ("report", "status"),
    [
        (Report(Status.OPTIMAL, np.array([1.0, 0]), np.array([-1.0])), "optimal"),
        (Report(Status.OPTIMAL, np.array([0.0, 1]), np.array([-2.0])), "feasible"),
        (Report(Status.OPTIMAL, np.array([0.0, 0]), np.array([0.0])), "failed"),
        (Report(Status.TIME_LIMIT, np.array([0.0, 0])), "time_limit"),
        (Report(Status.UNBOUNDED), "failed"),
    ],
)
def test_a_backend_s_report_is_checked(register, report, status):
    register(report)
    assert ma.solve(PLAN, solver="own").status == status


def test_a_name_is_registered_once(register):
    register(None)
    with pytest.raises(ma.InputError, match="taken"):
        register(None)


@pytest.mark.slow
def test_entry_point(tmp_path):
    (info := tmp_path / "plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[multiagentic.solvers]\nmine = plugin:backend\n")
    (tmp_path / "plugin.py").write_text(
        "from multiagentic.solvers import Backend, Report, Status\n"
        "def solve(problem, time_limit): return Report(Status.OPTIMAL, problem.lower)\n"
        "backend = Backend(name='mine', kinds=['lp'], solve=solve)"
    )
    code = (
        "import multiagentic as ma\n"
        "print(ma.solve(ma.LinearProgram([2], bounds=(3, 4)), solver='mine').objective)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "6.0"


@pytest.mark.parametrize("solver", [None, "highs", "cvxpy", "ortools"])
def test_a_linear_cvxpy_model(solver):
    x = cp.Variable(2, nonneg=True)
    wood = x[0] + 2 * x[1] <= 4
    found = ma.solve(cp.Problem(cp.Maximize(3 * x[0] + 5 * x[1] + 1), [wood]), solver=solver)
    assert (found.status, found.objective) == ("optimal", pytest.approx(13))
    assert x.value == pytest.approx([4, 0], abs=1e-6)
    assert found.verify()


def test_a_conic_cvxpy_model():
    x = cp.Variable(2)
    found = ma.solve(cp.Problem(cp.Maximize(3 * x[0] + 4 * x[1]), [cp.norm(x) <= 1]))
    assert found.objective == pytest.approx(5)
    assert found.verify()
    assert ma.solve(cp.Problem(cp.Minimize(cp.norm(x)), [cp.norm(x) <= -1])).status == "infeasible"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ma.solve(PLAN, solver="gurobi"), "choose from highs"),
        (lambda: ma.solve(PLAN, solver="ortools:scip"), "cannot solve this linear program; use"),
        (lambda: ma.solve(PLAN, time_limit=-1), "time limit"),
        (lambda: ma.solve(PLAN, time_limit="a"), "time limit"),
        (lambda: arrays.share("a", "delta"), "strictly between"),
        (lambda: ma.LinearProgram([1, np.nan]), r"c\[1\]"),
        (lambda: ma.LinearProgram([1, 2], A_ub=[[1]], b_ub=[1]), "2 columns"),
        (lambda: ma.LinearProgram([1, 2], variables=["a", "a"]), "twice"),
        (lambda: ma.QuadraticProgram([[1, 2], [2, 1]], [0, 0]), "convex|semidefinite"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ma.InputError, match=message):
        call()


def test_labelled_input_goes_by_name():
    uses = pd.DataFrame({"cake": [2, 3], "bread": [4, 1]}, ["flour", "oven"])
    profits, limits = pd.Series({"bread": 30, "cake": 50}), pd.Series({"oven": 60, "flour": 100})
    found = ma.solve(ma.LinearProgram(profits, A_ub=uses, b_ub=limits, maximize=True))
    assert dict(found.x) == pytest.approx({"bread": 18, "cake": 14})
    assert found.verify(x={"cake": 14, "bread": 18})
    assert not found.verify(x=pd.Series({"cake": 18, "bread": 14}))


@pytest.mark.slow
def test_cvxpy_duals_and_a_slowly_unbounded_model():
    x = cp.Variable(3)
    rules = [x[0] >= 1, x[1] == 1, -x[2] <= -1, x <= [9, 9, np.inf]]
    assert ma.solve(cp.Problem(cp.Minimize(cp.sum(x)), rules)).duals[:3].tolist() == [1, 1, -1]
    assert ma.solve(cp.Problem(cp.Maximize(cp.sqrt(x[0])), [x >= 1])).status != "optimal"


def test_an_engine_that_ends_with_no_status_has_failed(monkeypatch):
    def give_up(*args, **options):
        raise ValueError("Cannot unpack invalid solution: Solution(status=UNKNOWN)")

    monkeypatch.setattr("cvxpy.Problem.unpack_results", give_up)
    assert ma.solve(ma.LinearProgram([1], bounds=(0, 1)), solver="cvxpy").status == "failed"


@pytest.mark.parametrize("solver", [None, "cvxpy:clarabel", "cvxpy:scs"])
@pytest.mark.parametrize("size", [1e-3, 1, 1e3, 1e6])
@pytest.mark.parametrize("shape", ["ball", "logarithm", "squares"])
def test_a_conic_answer_is_right_or_not_called_optimal(shape, size, solver, monkeypatch):
    monkeypatch.setitem(via_cvxpy._ENGINES["scs"].defaults, "max_iters", 2000)
    x, w = cp.Variable(3), np.array([1.0, 2, 2])
    objective, rule, truth = {
        "ball": (cp.Maximize(w @ x), cp.sum_squares(x) <= size**2, 3 * size),
        "logarithm": (cp.Maximize(cp.sum(cp.log(x))), cp.sum(x) <= 3 * size, 3 * np.log(size)),
        "squares": (cp.Minimize(cp.sum_squares(x - size * w)), cp.norm(x) <= size, 4 * size**2),
    }[shape]
    model = cp.Problem(objective, [rule])
    found = ma.solve(model, solver=solver)
    assert found.status in (("optimal",) if size == 1 else ("optimal", "feasible", "failed"))
    if found.status == "optimal":
        assert found.objective == pytest.approx(truth, rel=2e-6, abs=1e-8)
    if found.status == "feasible":
        assert (np.isinf(found.bound), bool(found.message)) == (True, True)
        assert found.x.to_numpy() == pytest.approx(x.value)


def test_a_model_that_only_its_objective_makes_infeasible():
    x = cp.Variable()
    assert ma.solve(cp.Problem(cp.Maximize(cp.log(x)), [x <= -1])).status == "infeasible"
