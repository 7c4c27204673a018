"""No engine's tolerance turns a big M into a wrong claim."""

import cvxpy as cp
import numpy as np
import pytest
from big_m_support import FAMILIES, either_or, fixed_charge, lot_sizing_program, mixed
from support import SHARED, engines, needs_shared

import multiagentic as ma
from multiagentic.solvers import Backend, Report, Status, mixed_integer, registry


def depots(M):
    """Opening the first costs 105 in all, and the second 130."""
    rows = [[1, 0, -M, 0], [0, 1, 0, -M], [-1, -1, 0, 0]]
    return mixed([1, 20, 100, 30], 2, A_ub=rows, b_ub=[0, 0, -5], rows=["north", "south", "need"])


def unshrinkable(M):
    """Two jobs whose starts are free to shift together, so no bound limits M. The optimum is 3."""
    rows = [[1, -1, 0, M], [-1, 1, 0, -M], [1, -1, -1, 0], [-1, 1, -1, 0]]
    names = ["first", "second", "ahead", "behind"]
    return mixed([0, 0, 1, 0], 1, A_ub=rows, b_ub=[M - 4, -3, 0, 0], rows=names)


@pytest.mark.slow
@pytest.mark.parametrize("solver", [None, *engines("milp")])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("power", [4, 6, 7, 8, 9])
def test_against_enumeration(solver, family, power):
    program, optimum = family(np.random.default_rng(power), 10.0**power)
    if solver == "ortools:cp-sat":  # the data are whole, and so is an optimal point
        program = program._with(integer=np.ones_like(program.integer))
    found = ma.solve(program, solver=solver)
    assert (found.status, found.objective) == ("optimal", pytest.approx(optimum, abs=1e-5))
    assert found.bound <= optimum + 1e-5
    assert found.verify()


@pytest.mark.parametrize("M", [1e7, 1e9])
def test_a_point_that_leans_on_the_tolerance_does_not_verify(M):
    found = ma.solve(depots(M))
    assert found.objective == 105
    assert "north, south" in found.message
    assert not found.verify(x=[5, 0, 5 / M, 0])
    assert not ma.solve(unshrinkable(M)).verify(x=[0, 0, 0, 1])  # 4 off, in a row of size M


@pytest.mark.parametrize("M", [1e6, 1e9, 1e12])
def test_an_m_that_cannot_shrink(M):
    found = ma.solve(unshrinkable(M))
    assert (found.status, found.objective) == ("optimal", pytest.approx(3))


def test_what_cannot_be_proved_is_feasible_and_names_the_rows(monkeypatch):
    monkeypatch.setattr(mixed_integer, "MOST_NODES", 1)
    found = ma.solve(unshrinkable(1e9))
    assert found.status == "feasible"
    assert found.bound <= 3 <= found.objective
    assert "Rows first, second have a big M" in found.message


def test_rows_divided_by_their_m():
    rows = [[1e-8, 0, -1, 0], [0, 1e-8, 0, -1], [-1, -1, 0, 0]]
    assert ma.solve(mixed([1, 20, 100, 30], 2, A_ub=rows, b_ub=[0, 0, -5])).objective == 105


def test_a_modest_m_with_tiny_data():
    rows = [[1, 0, -1e3, 0], [0, 1, 0, -1e3], [-1, -1, 0, 0]]
    found = ma.solve(mixed([1e4, 2e5, 100, 30], 2, A_ub=rows, b_ub=[0, 0, -5e-4]))
    assert (found.status, found.objective) == ("optimal", pytest.approx(105))


def test_a_program_that_only_the_tolerance_makes_feasible():
    program = depots(1e8).with_rows([[0, 0, 2, 2]], [1])
    assert ma.solve(program).status == "infeasible"


@pytest.mark.parametrize(
    "report",
    [
        Report(Status.OPTIMAL, np.array([5, 0, 5e-7, 0])),
        Report(Status.OPTIMAL, np.array([0.0, 5, 0, 1]), bound=130),
        Report(Status.INFEASIBLE),
    ],
)
def test_a_backend_s_wrong_word_is_overruled(report, monkeypatch):
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    words = [report, Report(Status.FAILED)]
    ma.register_solver(Backend(name="own", kinds=["milp"], solve=lambda *_: words.pop(0)))
    found = ma.solve(depots(1e7), solver="own")
    assert (found.status, found.objective) == ("optimal", 105)


def test_an_open_gap_is_not_optimal(monkeypatch):
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    report = Report(Status.OPTIMAL, np.array([0.0, 5, 0, 1]), bound=90)
    ma.register_solver(Backend(name="own", kinds=["milp"], solve=lambda *_: report))
    found = ma.solve(depots(10), solver="own")
    assert (found.status, found.objective, found.bound) == ("feasible", 130, 90)


@pytest.mark.slow
@pytest.mark.parametrize("solver", [None, "cvxpy", "ortools"])
@pytest.mark.parametrize("family", [fixed_charge, either_or])
def test_a_cvxpy_model(solver, family):
    program, optimum = family(np.random.default_rng(1), 1e8)
    x = cp.hstack(
        [
            cp.Variable((~program.integer).sum(), nonneg=True),
            cp.Variable(program.integer.sum(), boolean=True),
        ]
    )
    model = cp.Problem(cp.Minimize(program.c @ x), [program.A @ x <= program.row_upper])
    found = ma.solve(model, solver=solver)
    assert found.status == model.status == "optimal"
    assert "Rows constraint0[0], constraint0[1]" in found.message
    assert model.value == pytest.approx(optimum)


def test_row_generation():
    whole, optimum = fixed_charge(np.random.default_rng(0), 1e8)
    links, rest = whole.A[:4], whole.A[4:]
    first = mixed(whole.c, 4, A_ub=rest, b_ub=whole.row_upper[4:])
    found = ma.generate_rows(first, lambda x: (links, np.zeros(4)))
    assert (found.status, found.objective) == ("optimal", pytest.approx(optimum))


def test_sixty_periods_against_wagner_and_whitin():
    rng = np.random.default_rng(0)
    periods = 60
    demand, setup = rng.integers(1, 50, periods), rng.integers(40, 150, periods)
    least = [0]
    for end in range(1, periods + 1):
        runs = [least[t] + setup[t] + np.arange(end - t) @ demand[t:end] for t in range(end)]
        least.append(min(runs))
    found = ma.solve(lot_sizing_program(demand, setup, 1e9))
    assert (found.status, found.objective) == ("optimal", pytest.approx(least[-1]))


@needs_shared
@pytest.mark.parametrize("solver", [None, "cvxpy", "ortools"])
def test_the_lot_sizing_file(solver):
    found = ma.solve(ma.read_problem(SHARED / "cases/files/lot_sizing.mps"), solver=solver)
    assert (found.status, found.objective) == ("optimal", pytest.approx(287))
