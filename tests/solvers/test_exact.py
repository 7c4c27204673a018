import itertools
import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from flint import fmpq, fmpq_mat
from scipy.optimize import linprog
from support import EXAMPLES, SHARED, needs_shared

import multiagentic as ma
from multiagentic.solvers.exact import (
    check_certificate,
    factorization,
    simplex,
    solve_exactly,
    solving,
)
from multiagentic.solvers.exact.warm_start import StartingBasis, slack_basis

STORED = Path(__file__).with_name("bakery_certificate_1.json")
OPTIMAL = ma.LinearProgram([3, 2], A_ub=[[3, 1], [1, 3]], b_ub=[1, 1], maximize=True, offset=0.1)
INFEASIBLE = ma.LinearProgram([1, 1], A_ub=[[1, 1], [-1, -1]], b_ub=[1, -2])
UNBOUNDED = ma.LinearProgram([-1, 0], A_ub=[[1, -1]], b_ub=[1])


def start_from(basis, monkeypatch):
    monkeypatch.setattr(solving, "floating_point_basis", lambda problem, time_limit: basis)


def random_program(rng):
    """Small whole numbers make degenerate vertices common, and all three outcomes."""
    n, inequalities, equations = rng.integers(1, 7), rng.integers(1, 6), rng.integers(0, 3)
    kinds = [(0, None), (0, None), (None, None), (-1, 2), (None, 3), (1, 1)]
    return {
        "c": rng.integers(-3, 4, n),
        "A_ub": rng.integers(-2, 3, (inequalities, n)),
        "b_ub": rng.integers(-1, 4, inequalities),
        "A_eq": rng.integers(-2, 3, (equations, n)),
        "b_eq": rng.integers(-1, 2, equations),
        "bounds": [kinds[k] for k in rng.integers(0, len(kinds), n)],
    }


@pytest.mark.slow
@pytest.mark.parametrize("start", ["highs", "slack", "random", "bland"])
def test_random_programs_agree_with_scipy_from_any_basis(start, monkeypatch):
    rng, seen = np.random.default_rng(0), set()
    if start == "bland":
        monkeypatch.setattr(simplex, "DEGENERATE_PIVOTS_BEFORE_BLAND", 0)
    for _ in range(150):
        data = random_program(rng)
        problem = ma.LinearProgram(**data)
        m, n = problem.A.shape
        if start == "slack":
            start_from(slack_basis(m, n), monkeypatch)
        elif start != "highs":  # many of these are singular
            order = rng.permutation(m + n).tolist()
            start_from(StartingBasis(tuple(order[:m]), frozenset(order[m::2])), monkeypatch)
        found = solve_exactly(problem)
        peer = linprog(**data)
        if peer.status == 0:
            assert float(found.objective) == pytest.approx(peer.fun, abs=1e-9)
        else:
            is_feasible = linprog(**data | {"c": np.zeros(n)}).status == 0
            assert found.status == ("unbounded" if is_feasible else "infeasible")
        assert check_certificate(problem, json.loads(json.dumps(found.certificate_data())))
        seen.add(found.status)
    assert seen == {"optimal", "infeasible", "unbounded"}


def test_a_closed_form():
    found = solve_exactly(OPTIMAL)
    assert found.x == (Fraction(1, 4), Fraction(1, 4))
    assert found.duals == (Fraction(7, 8), Fraction(3, 8))
    assert (found.objective, found.objective_text) == (Fraction(27, 20), "27/20")


def test_beales_cycling_example_ends(monkeypatch):
    start_from(slack_basis(3, 4), monkeypatch)
    A = [[0.25, -60, -0.04, 9], [0.5, -90, -0.02, 3], [0, 0, 1, 0]]
    found = solve_exactly(ma.LinearProgram([-0.75, 150, -0.02, 6], A_ub=A, b_ub=[0, 0, 1]))
    assert found.objective == Fraction(-1, 20)
    assert found.pivots > simplex.DEGENERATE_PIVOTS_BEFORE_BLAND


def test_differences_below_the_floating_point_tolerance():
    barely = ma.LinearProgram([1, 1], A_ub=[[1, 1], [-1, -1]], b_ub=[1, -1.000000000001])
    assert linprog(barely.c, barely.A, barely.row_upper).status == 0
    assert solve_exactly(barely).status == "infeasible"
    slowly = ma.LinearProgram([-1, 0.999999999999], A_ub=[[1, -1]], b_ub=[1])
    assert linprog(slowly.c, slowly.A, slowly.row_upper).status == 0
    assert solve_exactly(slowly).status == "unbounded"
    pivots = 0
    for costs in itertools.permutations([1, 1.000000000001, 1.000000000002]):
        found = solve_exactly(ma.LinearProgram(costs, A_eq=[[1, 1, 1]], b_eq=[1]))
        assert found.objective == 1
        pivots += found.pivots
    assert pivots > 0


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_coefficients_that_highs_drops_or_refuses(size):
    found = solve_exactly(ma.LinearProgram([1], A_ub=[[size]], b_ub=[1], maximize=True))
    assert found.objective == 1 / Fraction(str(size))


def test_programs_with_no_rows():
    assert solve_exactly(ma.LinearProgram([1, -1], bounds=(0.1, 0.3))).objective == Fraction(-1, 5)
    assert solve_exactly(ma.LinearProgram([-1])).ray == (1,)
    assert solve_exactly(ma.LinearProgram([1], bounds=(2, 1))).status == "infeasible"


def test_an_optimum_longer_than_python_prints():
    n = 300
    chain = 1.2345678901234567 * np.eye(n) - np.eye(n, k=-1)
    problem = ma.LinearProgram(np.eye(n)[-1], A_eq=chain, b_eq=np.eye(n)[0])
    found = solve_exactly(problem)
    assert found.objective == Fraction("1.2345678901234567") ** -n
    assert len(found.objective_text) > 2 * 4300
    assert check_certificate(problem, found.certificate_data())


@pytest.mark.parametrize("count", [0, 4, 256])
def test_the_factors_solve_both_systems(count, monkeypatch):
    monkeypatch.setattr(factorization, "LARGEST_MARKOWITZ_COUNT", count)
    rng = np.random.default_rng(1)
    B = rng.integers(-2, 3, (30, 30)) * (rng.random((30, 30)) < 0.15) + 7 * np.eye(30, dtype=int)
    columns = [{i: fmpq(v) for i, v in enumerate(column) if v} for column in B.T.tolist()]
    factors, b = factorization.RationalLU(columns), [fmpq(k, 3) for k in range(30)]
    dense = fmpq_mat(B.tolist())
    assert (dense * fmpq_mat(30, 1, factors.solve(b))).entries() == b
    assert (fmpq_mat(1, 30, factors.solve_transposed(b)) * dense).entries() == b


def test_limits(monkeypatch):
    with pytest.raises(ma.InputError, match="no integer variables"):
        solve_exactly(ma.LinearProgram([1], integer=True))
    start_from(slack_basis(2, 2), monkeypatch)
    found = solve_exactly(OPTIMAL, time_limit=0)
    assert (found.status, found.x, bool(found.certificate())) == ("time_limit", None, False)
    with pytest.raises(ma.solvers.NoSolutionError):
        found.certificate_data()
    monkeypatch.setattr(factorization, "LARGEST_NUCLEUS", 19)
    with pytest.raises(ma.InputError, match="this one has 20"):
        factorization.RationalLU([dict.fromkeys(range(20), fmpq(1))] * 20)


@pytest.mark.parametrize(
    ("problem", "change", "reason"),
    [
        (OPTIMAL, {"x": ["1/4", f"{10**30 + 1}/{4 * 10**30}"]}, "breaks a limit of row 0"),
        (OPTIMAL, {"x": ["-1", "0"]}, "breaks a limit of variable 0"),
        (OPTIMAL, {"x": ["0", "0"], "objective": "1/10"}, "bound differs"),
        (OPTIMAL, {"duals": ["5/4", "0"]}, "limit that variable 1 lacks"),
        (OPTIMAL, {"duals": ["-1", "6"]}, "limit that row 0 lacks"),
        (OPTIMAL, {"objective": "5/4"}, "stated objective"),
        (OPTIMAL, {"x": ["0"]}, "for 1 variables, not 2"),
        (OPTIMAL, {"duals": []}, "for 0 rows, not 2"),
        (OPTIMAL, {"status": "infeasible", "farkas": ["0", "0"]}, "no contradiction"),
        (OPTIMAL, {"status": "unbounded", "ray": ["1", "0"]}, "runs into a limit of row 0"),
        (INFEASIBLE, {"farkas": ["-2", "-1"]}, "no contradiction"),
        (UNBOUNDED, {"ray": ["0", "1"]}, "does not improve"),
        (UNBOUNDED, {"ray": ["1"]}, "for 1 variables"),
        (UNBOUNDED, {"x": ["2", "0"]}, "breaks a limit"),
    ],
)
def test_a_false_certificate_fails(problem, change, reason):
    check = check_certificate(problem, solve_exactly(problem).certificate_data() | change)
    assert not check
    assert reason in check.detail


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "not a saved certificate"),
        ({"version": 2}, "upgrade"),
        ({"status": []}, "damaged"),
        ({"x": None}, "no list 'x'"),
        ({"x": ["1/0", "1"]}, "damaged"),
        ({"duals": [0.5, 1]}, "damaged"),
    ],
)
def test_a_damaged_certificate_is_refused(change, message):
    with pytest.raises(ma.InputError, match=message):
        check_certificate(OPTIMAL, solve_exactly(OPTIMAL).certificate_data() | change)


@pytest.mark.slow
def test_a_certificate_of_format_1_is_checked_with_no_solver():
    script = f"""
import json, sys
sys.modules.update(highspy=None, ortools=None, cvxpy=None)
import multiagentic as ma
from multiagentic.solvers.exact import check_certificate
with open({str(STORED)!r}) as file:
    print(check_certificate(ma.read_problem({str(EXAMPLES / "bakery.lp")!r}), json.load(file)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "optimality passed" in done.stdout, done.stderr


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("afiro", Fraction(-406659, 875)),
        ("adlittle", 2.2549496316e05),
        ("25fv47", 5.5018458883e03),
        ("e226", -1.8751929066e01 + 7.113),  # Netlib's value leaves the file's constant out
        ("israel", -8.9664482186e05),
        ("shell", 1.2088253460e09),
        ("stair", -2.5126695119e02),
        ("galenet", "infeasible"),
        ("woodinfe", "infeasible"),
        ("gas11", "unbounded"),
    ],
)
def test_netlib(name, expected):
    problem = ma.read_problem(SHARED / "data" / "lp" / f"{name}.mps")
    found = solve_exactly(problem)
    if isinstance(expected, float):
        assert float(found.objective) == pytest.approx(expected, rel=1e-10)
    else:
        assert expected in (found.status, found.objective)
    assert check_certificate(problem, found.certificate_data())


@pytest.mark.parametrize(
    ("problem", "claim"),
    [(OPTIMAL, "optimality"), (INFEASIBLE, "infeasibility"), (UNBOUNDED, "unboundedness")],
)
def test_the_command_saves_a_certificate_that_proves_only_its_own_file(cli, problem, claim):
    problem.write("plan.lp.gz")
    problem.write("plan.mps")
    ma.LinearProgram([0, 1], A_ub=problem.A, b_ub=np.full(problem.A.shape[0], 9)).write("other.lp")
    assert cli("solve", "plan.lp.gz", "--exact", "--certificate", "proof.json").status == 0
    done = cli("solve", "plan.mps", "--verify", "proof.json")
    assert (done.status, f"Check of {claim} passed" in done.out) == (0, True)
    assert cli("solve", "other.lp", "--verify", "proof.json").status == 1


def test_an_infeasibility_below_the_tolerance_is_explained():
    limits = {"A_ub": [[1], [-1]], "b_ub": [1, -1.000000000001], "rows": ["most", "least"]}
    found = ma.solve(ma.LinearProgram([1], **limits), exact=True).to_dict()
    assert found["status"] == "infeasible"
    assert "adds up the rows most, least" in found["message"]


def test_an_optimum_past_any_float_is_refused():
    chain = 1e-9 * np.eye(40) - np.eye(40, k=-1)
    program = ma.LinearProgram(np.eye(40)[-1], A_eq=chain, b_eq=np.eye(40)[0])
    with pytest.raises(ma.InputError, match="rescale the program"):
        ma.solve(program, exact=True)
