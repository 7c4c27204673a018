"""The settings of ``solve``, re-solves, and the edges of quadratic programs and cvxpy models."""

import itertools
import pickle
import subprocess
import sys
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from ortools.math_opt.python import mathopt
from scipy import sparse
from support import engines

import multiagentic as ma
from multiagentic.solvers import Backend, Report, Status, compare_solvers, registry

PLAN = ma.LinearProgram([30, 50], A_ub=[[4, 2], [1, 3]], b_ub=[100, 60], maximize=True)


def knapsack(rows=5, items=100, offset=0.0):
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 1000, (rows, items))
    worth = weights.mean(axis=0).round() + rng.integers(0, 500, items)
    limits = weights.sum(axis=1) // 4
    return ma.LinearProgram(
        worth, A_ub=weights, b_ub=limits, bounds=(0, 1), integer=True, maximize=True, offset=offset
    )


def packing(limits):
    A = sparse.random_array((80, 120), density=0.2, rng=0, format="csr")
    return ma.LinearProgram(np.linspace(1, 2, 120), A_ub=A, b_ub=limits, maximize=True)


@pytest.mark.slow
@pytest.mark.parametrize("solver", engines("milp"))
@pytest.mark.parametrize("offset", [0, -10_000])
def test_a_gap_stops_early_and_is_not_called_optimal(solver, offset):
    found = ma.solve(knapsack(offset=offset), solver=solver, gap=0.05)
    assert found.status == "feasible"
    assert 0 < found.gap <= 0.05
    assert "asked for" in found.message


def test_a_large_offset_does_not_loosen_the_gap():
    plain, shifted = (ma.solve(knapsack(2, 20, offset)) for offset in (0, 1e13))
    assert (shifted.status, shifted.x.tolist()) == ("optimal", plain.x.tolist())


@pytest.mark.slow
@pytest.mark.parametrize("solver", engines("milp"))
def test_a_feasible_start_is_never_lost(solver):
    earlier = ma.solve(knapsack(), gap=0.05)
    for start in (earlier, earlier.x):
        found = ma.solve(knapsack(), solver=solver, start=start, time_limit=0)
        assert (found.status, found.objective >= earlier.objective) == ("feasible", True)


def test_an_infeasible_start_is_ignored():
    program = knapsack(2, 12)
    assert ma.solve(program, start=np.ones(12)).objective == ma.solve(program).objective


def test_a_re_solve_resumes_from_the_basis_and_agrees_with_a_fresh_one():
    rng = np.random.default_rng(0)
    program = packing(np.ones(80))
    first = last = ma.solve(program)
    for _ in range(5):
        changed = program.with_rhs({int(rng.integers(80)): rng.uniform(0.5, 1.5)})
        rebuilt = packing(changed.row_upper)._with(c=changed.c * rng.uniform(0.99, 1.01, 120))
        for one, start in ((changed, last), (rebuilt, first)):
            last = ma.solve(one, start=start)
            assert (last.objective, last.verify()) == (pytest.approx(ma.solve(one).objective), True)
    assert ma.solve(program.with_rhs({0: -1}), start=last).status == "infeasible"
    assert ma.solve(program, start=last).objective == pytest.approx(first.objective)
    other = program._with(A=2 * program.A)
    assert ma.solve(other, start=first).objective == pytest.approx(first.objective / 2)
    no_pivots = {"simplex_iteration_limit": 1}
    assert ma.solve(program, start=first, options=no_pivots).status == "optimal"
    assert ma.solve(program, options=no_pivots).status == "failed"
    assert ma.solve(program, start=pickle.loads(pickle.dumps(first))).verify()


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        ("highs", {"mip_max_improving_sols": 1}),
        ("cvxpy:highs", {"mip_rel_gap": 0.5}),
        ("ortools:scip", {"limits/nodes": 1}),
        ("ortools:cp-sat", {"stop_after_first_solution": True}),
    ],
)
def test_options_reach_the_engine(solver, options):
    assert ma.solve(knapsack(), solver=solver, options=options).status == "feasible"
    with pytest.raises(ma.InputError, match="colour"):
        ma.solve(knapsack(2, 5), solver=solver, options={"colour": 1})


@pytest.mark.parametrize("solver", ["highs", "cvxpy:highs", "cvxpy:clarabel", "ortools:pdlp"])
def test_threads_may_change_between_solves(solver):
    for threads in (1, 2, None, 1):
        found = ma.solve(PLAN, solver=solver, threads=threads)
        assert (found.status, found.notes) == ("optimal", ())


@pytest.mark.parametrize("solver", ["highs", "cvxpy:highs", "cvxpy:scs", "ortools:glop"])
def test_a_log_goes_to_standard_error_only_when_asked_for(solver, capfd):
    ma.solve(PLAN, solver=solver)
    assert tuple(capfd.readouterr()) == ("", "")
    ma.solve(PLAN, solver=solver, log=True)
    out, err = capfd.readouterr()
    assert (out, len(err) > 100) == ("", True)


def test_a_backend_gets_only_the_settings_that_it_declares(monkeypatch):
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    report = Report(Status.OPTIMAL, np.array([18.0, 14]), np.array([-4.0, -14]))
    ma.register_solver(Backend(name="old", kinds=["lp"], solve=lambda problem, time_limit: report))
    found = ma.solve(PLAN, solver="old", gap=0.1, threads=2)
    assert (found.status, found.notes) == ("optimal", ("old has no setting for threads.",))
    with pytest.raises(ma.InputError, match="takes no options"):
        ma.solve(PLAN, solver="old", options={"a": 1})
    seen = {}

    def solve(problem, time_limit, **settings):
        seen.update(settings)
        return report

    ma.register_solver(Backend(name="new", kinds=["lp"], solve=solve, settings=["threads", "log"]))
    ma.solve(PLAN, solver="new", gap=0.1, threads=2)
    assert seen == {"threads": 2}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ma.solve(PLAN, gap=5), "gap must"),
        (lambda: ma.solve(PLAN, threads=0), "threads must"),
        (lambda: ma.solve(PLAN, start=[1]), "start must have 2"),
        (lambda: ma.solve(PLAN, options=["presolve"]), "options must"),
        (lambda: ma.solve(PLAN, exact=True, gap=0.1), "gap does not apply"),
        (lambda: ma.solve(PLAN, exact=True, solver="ortools"), "cannot use ortools"),
        (lambda: PLAN.with_rhs({"oven": 1}), "no row 'oven'"),
        (lambda: PLAN.with_rhs({0: (0, 1)}).with_rhs({0: 2}), "two limits"),
        (lambda: PLAN.with_rows([[1]], [1]), "2 columns"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ma.InputError, match=message):
        call()


def test_an_exact_solve():
    found = ma.solve(PLAN.with_rhs({1: 60.01}), exact=True)
    assert found.exact_objective == Fraction("1240.14")
    assert (found.duals.tolist(), found.verify(), found.verify(x=[0, 0])) == ([4, 14], True, False)
    assert ma.solve(PLAN.with_rhs({1: -1}), exact=True).certificate().checked == "infeasibility"
    with pytest.raises(ma.SolverError, match="exact=True"):
        float(ma.solve(PLAN).exact_objective)


def test_every_solver_that_cvxpy_finds_is_offered():
    names = {backend.name for backend in ma.list_solvers()}
    assert {f"cvxpy:{name.lower()}" for name in cp.installed_solvers()} <= names
    assert ma.solve(PLAN, solver="cvxpy:SCIPY").solver == "cvxpy:scipy"


def test_a_comparison_shows_a_wrong_engine(monkeypatch):
    table = compare_solvers(PLAN).table
    assert table["solver"].tolist() == engines("lp")
    assert table["objective"].tolist() == pytest.approx([1240] * len(table))
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    ma.register_solver(
        Backend(name="own", kinds=["lp"], solve=lambda *_: Report(Status.INFEASIBLE))
    )
    assert "disagree" in compare_solvers(PLAN).describe()


@pytest.mark.parametrize("solver", [None, *engines("miqp")])
def test_integer_least_squares_against_enumeration(solver):
    rng = np.random.default_rng(0)
    A, b = rng.normal(size=(6, 4)), 3 * rng.normal(size=6)
    points = np.array([one for one in itertools.product(range(-2, 3), repeat=4) if sum(one) <= 1])
    least = ((points @ A.T - b) ** 2).sum(axis=1).min()
    rows = {"A_ub": np.ones((1, 4)), "b_ub": [1], "bounds": (-2, 2), "integer": True}
    program = ma.QuadraticProgram(2 * A.T @ A, -2 * b @ A, offset=b @ b, **rows)
    x = cp.Variable(4, integer=True)
    model = cp.Problem(cp.Minimize(cp.sum_squares(A @ x - b)), [cp.sum(x) <= 1, cp.abs(x) <= 2])
    for problem in (program, model):
        found = ma.solve(problem, solver=solver)
        assert (found.status, found.objective) == ("optimal", pytest.approx(least))


@pytest.mark.slow
def test_a_quadratic_program_with_a_big_m():
    """Holding both of two targets, 3 and 1, is not allowed, so the smaller is missed."""
    found = ma.solve(
        ma.QuadraticProgram(
            np.diag([2, 2, 0]),
            [-6, -2, 0],
            offset=10,
            A_ub=[[1, 0, -1e8], [0, 1, 1e8]],
            b_ub=[0, 1e8],
            bounds=[(0, None), (0, None), (0, 1)],
            integer=[False, False, True],
        )
    )
    assert (found.status, found.objective) == ("optimal", pytest.approx(1))


@pytest.mark.parametrize("solver", ["highs", "cvxpy:osqp", "cvxpy:clarabel"])
def test_a_quadratic_cvxpy_model_has_the_same_duals_on_any_engine(solver):
    x = cp.Variable(2)
    model = cp.Problem(cp.Minimize(cp.sum_squares(x - 3)), [x[0] <= 1, x[1] == 5])
    found = ma.solve(model, solver=solver)
    assert (found.status, found.objective) == ("optimal", pytest.approx(8))
    assert found.duals.tolist() == pytest.approx([-4, 4], abs=1e-5)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_covariance_in_single_precision(form):
    returns = np.random.default_rng(0).normal(size=(10, 30)) / 100
    exact, rounded = (
        ma.solve(ma.QuadraticProgram(form(Q), -returns.mean(0), A_eq=np.ones((1, 30)), b_eq=[1]))
        for Q in (np.cov(returns.T), np.cov(returns.T).astype("float32"))
    )
    assert (rounded.status, rounded.objective) == ("optimal", pytest.approx(exact.objective))


@pytest.mark.parametrize(
    "Q", [np.diag([1e8, -1]), [[1, 1.0001], [1.0001, 1]], [[1e8, 0, 0], [0, 1, 2], [0, 2, 1]]]
)
def test_real_concavity_is_not_taken_for_rounding(Q):
    with pytest.raises(ma.InputError, match="not convex"):
        ma.QuadraticProgram(Q, np.zeros(len(Q)))
    x = cp.Variable(len(Q))
    form = cp.quad_form(x, cp.psd_wrap(np.array(Q, dtype=float)))
    for model in (cp.Problem(cp.Minimize(form)), cp.Problem(cp.Minimize(x[0]), [form <= 1])):
        with pytest.raises(ma.InputError, match="not convex"):
            ma.solve(model)


@pytest.mark.parametrize("cost", [cp.sum, cp.norm])
def test_a_cvxpy_model_forgets_its_last_solve(cost):
    x, limit = cp.Variable(2), cp.Parameter(value=2.0)
    model = cp.Problem(cp.Maximize(-cost(x)), [x >= 1, x <= limit])
    ma.solve(model)
    assert model.status == "optimal"
    limit.value = 0.0
    assert ma.solve(model).to_dict()["status"] == "infeasible"
    assert (model.status, model.value, x.value) == ("infeasible", -np.inf, None)
    assert model.constraints[0].dual_value is None


def test_an_imprecise_answer_is_optimal_only_if_its_duals_prove_it(monkeypatch):
    real = mathopt.solve

    def imprecise(*arguments, **keywords):
        result = real(*arguments, **keywords)
        result.termination.reason = mathopt.TerminationReason.IMPRECISE
        return result

    monkeypatch.setattr(mathopt, "solve", imprecise)
    assert ma.solve(PLAN, solver="ortools:glop").certificate().checked == "optimality"
    assert ma.solve(knapsack(2, 5), solver="ortools:scip").status == "feasible"


FORK = """
import multiprocessing, numpy as np, multiagentic as ma
from multiagentic.solvers.backends import via_highs
weights = np.random.default_rng(0).integers(1, 1000, (3, 20))
program = ma.LinearProgram(
    weights.sum(0) + 7, A_ub=weights, b_ub=[3000] * 3, bounds=(0, 1), integer=True, maximize=True
)
def work():
    return ma.solve(program).objective
session = via_highs.HighsSession(program)
session.configure({"threads": 4})  # the pool that a machine with eight cores has by default
session.solve(None)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(work).get(60) == work())
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_highs_works_in_a_forked_child():
    assert subprocess.check_output([sys.executable, "-c", FORK], text=True).strip() == "True"


def test_a_solution_reads_well_as_text_and_in_a_notebook():
    found = ma.solve(ma.LinearProgram({"<b>": 1}, bounds=(2, 3)))
    assert "objective 2" in repr(found)
    assert "&lt;b&gt;" in found._repr_html_()


def test_ragged_bounds_are_bad_input():
    with pytest.raises(ma.InputError, match=r"a \(low, high\) pair"):
        ma.LinearProgram([1, 1], bounds=[(0, 1), (0,)])
