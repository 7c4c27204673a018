"""One set of problems with known answers, on every backend that declares their kind."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from support import SHARED, engines, needs_shared, reference

import multiagentic as ma
from multiagentic.solvers import NoSolutionError, registry

KNOWN = reference("lp.json", {})
LP, MILP = engines("lp"), engines("milp")
BUILT_IN = [one.name for one in registry.named(None) if one.name in LP + MILP]


@pytest.mark.slow
@pytest.mark.parametrize("solver", LP)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("sign", [1, -1])
def test_textbook_program_and_its_shadow_prices(solver, form, sign):
    """Hillier and Lieberman's Wyndor Glass, maximized or with its objective negated."""
    problem = ma.LinearProgram(
        [3 * sign, 5 * sign],
        A_ub=form([[1.0, 0], [0, 2], [3, 2]]),
        b_ub=[4, 12, 18],
        maximize=sign == 1,
        variables=["doors", "windows"],
        rows=["one", "two", "three"],
    )
    found = ma.solve(problem, solver=solver)
    assert (found.status, found.solver) == ("optimal", solver)
    assert found.objective == pytest.approx(36 * sign, abs=1e-5)
    assert dict(found.x) == pytest.approx({"doors": 2, "windows": 6}, abs=1e-5)
    assert dict(found.duals) == pytest.approx(
        {"one": 0, "two": 1.5 * sign, "three": sign}, abs=1e-5
    )
    assert found.gap < 1e-6
    assert found.certificate().checked == "optimality"
    assert found.verify()
    assert not found.verify(x=[0, 0])
    assert not found.verify(x=[7, 3])


@pytest.mark.slow
@pytest.mark.parametrize("solver", LP)
@pytest.mark.parametrize("seed", range(3))
def test_duals_are_the_objective_s_slopes(solver, seed):
    rng = np.random.default_rng(seed)
    A, E, x, c = rng.normal(size=(9, 5)), rng.normal(size=(2, 5)), rng.random(5), rng.normal(size=5)
    limits = np.r_[A @ x + rng.random(9), E @ x]

    def program(b):
        return ma.LinearProgram(c, A_ub=A, b_ub=b[:9], A_eq=E, b_eq=b[9:], bounds=(-3, 3), offset=2)

    found, base = ma.solve(program(limits), solver=solver), ma.solve(program(limits)).objective
    slopes = [
        (ma.solve(program(limits + step)).objective - base) / 1e-5 for step in 1e-5 * np.eye(11)
    ]
    assert found.duals == pytest.approx(slopes, abs=1e-3)


@pytest.mark.parametrize(
    ("solver", "integer"), [(s, False) for s in LP] + [(s, True) for s in MILP]
)
@pytest.mark.parametrize(
    ("rows", "limits", "status"),
    [
        ([[1, 1]], [-1], "infeasible"),
        ([[1, -1]], [1], "unbounded"),
        ([[1, -1], [-1, 1]], [-1, -1], "infeasible"),  # its dual is infeasible too
    ],
)
def test_no_optimum(solver, integer, rows, limits, status):
    problem = ma.LinearProgram([-1, -1], A_ub=rows, b_ub=limits, integer=integer)
    found = ma.solve(problem, solver=solver)
    assert found.status == status
    assert not found.verify()
    for name in ("x", "objective", "duals"):
        with pytest.raises(NoSolutionError, match=status):
            getattr(found, name)


@pytest.mark.parametrize("solver", MILP)
def test_knapsack_against_enumeration(solver):
    rng = np.random.default_rng(0)
    worth, weights = rng.random(10), rng.random((2, 10))
    picks = np.array(list(itertools.product([0, 1], repeat=10)))
    best = (picks @ worth)[(picks @ weights.T <= 2).all(axis=1)].max()
    problem = ma.LinearProgram(
        worth, A_ub=weights, b_ub=[2, 2], bounds=(0, 1), integer=True, maximize=True
    )
    found = ma.solve(problem, solver=solver)
    assert (found.status, found.objective) == ("optimal", pytest.approx(best))
    assert found.certificate().checked == "feasibility"
    assert not found.verify(x=np.full(10, 0.1))


@pytest.mark.parametrize("solver", [None, *MILP])
def test_set_cover_beats_greedy(solver):
    sets = {"top": "abcg", "bottom": "defh", "left": "abde", "middle": "cf", "right": "gh"}
    weights = {"top": 3, "bottom": 3, "left": 2, "middle": 2, "right": 3}
    found = ma.solve(
        ma.SetCover({k: list(v) for k, v in sets.items()}, weights=weights), solver=solver
    )
    assert (found.objective, list(found.x[found.x > 0].index)) == (6, ["top", "bottom"])


@pytest.mark.parametrize("solver", engines("qp"))
@pytest.mark.parametrize("is_diagonal", [True, False])
def test_quadratic_program_against_its_linear_system(solver, is_diagonal):
    rng = np.random.default_rng(1)
    root, E, c, b = rng.normal(size=(6, 4)), rng.normal(size=(2, 4)), rng.normal(size=4), [1, 2]
    Q = np.diag([1.0, 2, 3, 4]) if is_diagonal else root.T @ root
    exact = np.linalg.solve(np.block([[Q, -E.T], [E, np.zeros((2, 2))]]), np.r_[-c, b])
    problem = ma.QuadraticProgram(
        Q, c, A_eq=E, b_eq=b, A_ub=[[1] * 4], b_ub=[99], bounds=(None, None)
    )
    found = ma.solve(problem, solver=solver)
    assert np.r_[found.x, found.duals[1:]] == pytest.approx(exact, abs=1e-4)
    assert found.verify()


@pytest.mark.parametrize("solver", engines("sdp"))
def test_lovasz_number_of_the_pentagon(solver):
    edges = [np.outer(np.eye(5)[i], np.eye(5)[(i + 1) % 5]) for i in range(5)]
    problem = ma.SemidefiniteProgram(
        np.ones((5, 5)),
        A_eq=[np.eye(5), *(e + e.T for e in edges)],
        b_eq=[1] + [0] * 5,
        maximize=True,
    )
    found = ma.solve(problem, solver=solver)
    assert found.objective == pytest.approx(5**0.5, abs=1e-5)
    assert found.verify()
    assert not found.verify(x=np.diag([2.0, -1, 0, 0, 0]))


@pytest.mark.slow
@pytest.mark.parametrize("solver", MILP)
@pytest.mark.parametrize("seconds", [0, 0.2])
def test_a_time_limit_never_gives_an_infeasible_point(solver, seconds):
    A = np.random.default_rng(0).integers(0, 100, (6, 50))  # a market split, which takes hours
    b = A.sum(axis=1) // 2
    problem = ma.LinearProgram(
        A.sum(axis=0), A_ub=A, b_ub=b, bounds=(0, 1), integer=True, maximize=True
    )
    found = ma.solve(problem, solver=solver, time_limit=seconds)
    assert found.status in ("feasible", "time_limit")
    if found.status == "feasible":
        assert (A @ found.x <= b).all()
        assert found.bound >= found.objective


@pytest.mark.parametrize("solver", LP)
def test_row_generation_finds_the_cross_polytope_s_corner(solver):
    def separate(x):
        return ([np.where(x < 0, -1.0, 1.0)], [1.0]) if np.abs(x).sum() > 1 else None

    problem = ma.LinearProgram([1, -4, 2, 3], bounds=(None, None), maximize=True)
    found = ma.generate_rows(problem, separate, solver=solver)
    assert (found.status, found.objective) == ("optimal", pytest.approx(4, abs=1e-5))
    assert found.verify()


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("name", KNOWN)
@pytest.mark.parametrize("solver", [*BUILT_IN, "cvxpy", "ortools"])
def test_netlib_and_miplib(name, solver):
    problem = ma.read_problem(SHARED / "data" / "lp" / name)
    try:
        found = ma.solve(problem, solver=solver, time_limit=600)
    except ma.InputError as error:
        assert ":" in solver
        assert "cannot solve" in str(error)  # noqa: PT017
        return
    assert found.status == KNOWN[name]["status"]
    if found.status == "optimal":
        assert found.objective == pytest.approx(KNOWN[name]["objective"], rel=1e-6)
        assert found.verify()


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("name", KNOWN)
@pytest.mark.parametrize("solver", sorted({*LP, *MILP} - {*BUILT_IN}))
def test_an_engine_that_cvxpy_found_makes_no_wrong_claim(name, solver):
    problem = ma.read_problem(SHARED / "data" / "lp" / name)
    if solver not in engines(problem.kind):
        with pytest.raises(ma.InputError, match="cannot solve"):
            ma.solve(problem, solver=solver)
        return
    found = ma.solve(problem, solver=solver, time_limit=1)
    assert found.status in (KNOWN[name]["status"], "feasible", "time_limit", "failed")
    if found.status == "optimal":
        assert found.objective == pytest.approx(KNOWN[name]["objective"], rel=2e-6)


@pytest.mark.parametrize("solver", LP)
@pytest.mark.parametrize(("costs", "rows", "offset"), [(1e-10, 1, 0), (1, 1e-10, 0), (1, 1, 2e9)])
def test_units_hide_nothing(solver, costs, rows, offset):
    A, b = rows * np.array([[4, 2], [1, 3]]), rows * np.array([100, 60])
    problem = ma.LinearProgram([3 * costs, 5 * costs], A_ub=A, b_ub=b, offset=offset, maximize=True)
    found = ma.solve(problem, solver=solver)
    assert [*found.x, *found.duals * rows / costs] == pytest.approx([18, 14, 0.4, 1.4], abs=1e-4)
    assert (found.verify(), found.verify(x=[0, 0]), found.verify(x=[19, 14])) == (
        True,
        False,
        False,
    )


def test_a_large_penalty_hides_nothing():
    A = [[-1, 4, 2], [-1, 1, 3]]
    found = ma.solve(ma.LinearProgram([-1e7, 3, 5], A_ub=A, b_ub=[100, 60], maximize=True))
    assert (found.verify(), found.verify(x=[0, 0, 0])) == (True, False)
