"""Conflicts and rays, against SciPy's verdict on each subsystem."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy import optimize, sparse
from support import SHARED, engines, needs_shared

import multiagentic as ma
from multiagentic.solvers import Backend, Report, Status, conflicts, farkas, registry

ORDER = ma.LinearProgram(
    [1, 1, 1],
    A_ub=[[-1, -1, 0], [0, 2, 0], [0, 0, 1]],
    b_ub=[-10, 8, 5],
    bounds=[(0, 3), (0, None), (0, None)],
    variables=["bread", "cake", "rolls"],
    rows=["order", "oven", "trays"],
)


def can_be_met(program, members, integer=False):
    normals = np.r_[sparse.csr_array(program.A).toarray(), np.eye(len(program.c))]
    m = program.A.shape[0]
    places = {
        "row": {name: i for i, name in enumerate(program.rows or range(m))},
        "bound": {name: m + j for j, name in enumerate(program.variables or range(len(program.c)))},
    }
    rows = normals[[places[one.kind][one.name] for one in members.itertuples()]]
    is_upper = members["side"] == "upper"
    low, high = members["limit"].mask(is_upper, -np.inf), members["limit"].where(is_upper, np.inf)
    found = optimize.milp(
        np.zeros(len(program.c)),
        constraints=[optimize.LinearConstraint(rows, low, high)] if len(rows) else [],
        integrality=program.integer if integer else None,
        bounds=(-np.inf, np.inf),
    )
    assert found.status in (0, 2)
    return found.status == 0


def assert_irreducible(program, conflict, integer=False):
    members = conflict.table
    assert conflict.irreducible
    assert conflict.verify()
    assert not can_be_met(program, members, integer)
    assert all(can_be_met(program, members.drop(i), integer) for i in members.index)


@pytest.mark.parametrize("solver", engines("lp"))
def test_named_rows_and_bounds(solver):
    conflict = ma.solve(ORDER, solver=solver).conflict
    assert (conflict.rows, conflict.bounds, conflict.proved) == (["order", "oven"], ["bread"], True)
    assert conflict.table["multiplier"].tolist() == pytest.approx([1, 0.5, 1])
    assert conflict.verify()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_random_systems_in_mixed_units(seed):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(30, 6)) * (rng.random((30, 6)) < 0.6)
    units = 10.0 ** rng.integers(-3, 4, 30)
    A, b = A * units[:, None], (rng.normal(size=30) - 0.3) * units
    program = ma.LinearProgram(
        np.ones(6), A_ub=A[2:], b_ub=b[2:], A_eq=A[:2], b_eq=b[:2], bounds=(-1, 2)
    )
    assert_irreducible(program, ma.solve(program).conflict)


@needs_shared
@pytest.mark.parametrize("name", ["woodinfe", "galenet"])
def test_netlib(name):
    program = ma.read_problem(SHARED / "data" / "lp" / f"{name}.mps")
    conflict = ma.solve(program).conflict
    assert conflict.proved
    assert_irreducible(program, conflict)


def test_the_checks_can_fail():
    conflict = ma.solve(ORDER).conflict
    assert not replace(conflict, _multipliers=np.ones(3)).verify()
    roomy = replace(conflict._limits, program=ORDER.with_rhs({"oven": 14}))
    assert not replace(conflict, _limits=roomy).verify()
    assert not replace(conflict, _limits=roomy, _multipliers=None).verify()
    twice = ma.LinearProgram([1], A_ub=[[1], [1], [-1]], b_ub=[0, 0, -1], bounds=(None, None))
    limits, multipliers = farkas.Limits.every(twice), np.array([1.0, 1, 2])
    assert farkas.check_multipliers(limits, multipliers)
    assert not farkas.is_irreducible(limits, multipliers)


def test_crossed_bounds_and_an_empty_row():
    crossed = ma.solve(ma.LinearProgram([1, 1], bounds=[(0, 1), (3, 2)])).conflict
    assert (crossed.rows, crossed.bounds, crossed.irreducible) == ([], [1], True)
    empty = ma.solve(ma.LinearProgram([1], A_ub=[[1], [0]], b_ub=[1, -1])).conflict
    assert (empty.rows, empty.bounds, empty.irreducible) == ([1], [], True)


def test_an_integer_program_whose_relaxation_conflicts():
    conflict = ma.solve(ORDER._with(integer=np.ones(3, dtype=bool))).conflict
    assert conflict.proved
    assert "even with fractions" in conflict.describe()


def test_an_integer_program_whose_relaxation_is_feasible():
    """Three pairs must each hold exactly one choice, which only halves can do."""
    program = ma.LinearProgram(
        np.ones(4),
        A_ub=[[1, 1, 1, 1]],
        b_ub=[3],
        A_eq=[[1, 1, 0, 0], [0, 1, 1, 0], [1, 0, 1, 0]],
        b_eq=[1, 1, 1],
        bounds=(0, 1),
        integer=True,
        rows=["budget", "ab", "bc", "ac"],
    )
    conflict = ma.solve(program).conflict
    assert (conflict.rows, conflict.proved) == (["ab", "bc", "ac"], False)
    assert "engine's word" in conflict.describe()
    assert "no proof" in conflict.certificate().detail
    assert_irreducible(program, conflict, integer=True)
    hurried = conflicts.find_conflict(program, 0)
    assert not hurried.irreducible
    assert "not shown" in hurried.describe()


def test_a_wrong_verdict_has_no_conflict(monkeypatch):
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    ma.register_solver(
        Backend(name="own", kinds=["lp"], solve=lambda *_: Report(Status.INFEASIBLE))
    )
    found = ma.solve(ORDER.with_rhs({"order": 0}), solver="own")
    with pytest.raises(ma.SolverError, match="finds a point"):
        found.conflict.verify()
    assert "finds a point" in found.to_dict()["message"]


def test_a_conflict_is_found_only_when_asked_for(monkeypatch):
    monkeypatch.setattr(farkas, "find_multipliers", lambda *_: pytest.fail("it was searched for"))
    assert ma.solve(ORDER).status == "infeasible"
    assert ma.solve(ORDER.with_rhs({"order": 0})).conflict is None


@pytest.mark.parametrize("solver", engines("lp"))
def test_a_ray(solver):
    program = ma.LinearProgram(
        [1, 0, 1], A_eq=[[1, -2, 0]], b_eq=[1], bounds=[(0, None)] * 2 + [(0, 4)], maximize=True
    )
    assert ma.solve(program, solver=solver).ray == pytest.approx([1, 0.5, 0])


def test_a_cvxpy_model_names_its_constraints():
    x = cp.Variable((2, 2), name="x", nonneg=True)
    cap = (x <= np.array([[9, 1], [9, 9]])).set_label("cap")
    model = cp.Problem(cp.Minimize(cp.sum(x)), [x[0, 0] == 0, cap, cp.sum(x[0]) >= 2])
    conflict = ma.solve(model).conflict
    assert sorted(conflict.rows) == ["cap[0, 1]", "constraint0", "constraint2"]
    assert conflict.verify()
    ray = ma.solve(cp.Problem(cp.Maximize(x[1, 0]), [x[0] <= 1, x[1, 1] <= 1])).ray
    assert ray[ray != 0].to_dict() == {"x[1, 0]": 1}
