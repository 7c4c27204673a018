"""Slacks, reduced costs and ranges, against a textbook and against solving again."""

import numpy as np
import pytest
from support import engines

import multiagentic as ma

INF = np.inf


@pytest.mark.parametrize("solver", engines("lp"))
@pytest.mark.parametrize("sign", [1, -1])
def test_wyndor_glass_with_a_product_that_does_not_pay(solver, sign):
    """Hillier and Lieberman's ranges; the third product's resources are worth 5.5."""
    program = ma.LinearProgram(
        sign * np.array([3, 5, 1]),
        A_ub=[[1, 0, 2], [0, 2, 3], [3, 2, 1]],
        b_ub=[4, 12, 18],
        maximize=sign == 1,
        variables=["doors", "windows", "frames"],
    )
    found = ma.solve(program, solver=solver)
    assert found.slacks == pytest.approx([2, 0, 0], abs=1e-5)
    assert found.reduced_costs.tolist() == pytest.approx([0, 0, -4.5 * sign], abs=1e-5)
    ranges = found.sensitivity()
    limits = ranges.rows[["rhs_low", "rhs_high"]].to_numpy()
    assert limits == pytest.approx(np.array([[2, INF], [6, 18], [12, 24]]))
    costs = np.sort(sign * ranges.variables[["cost_low", "cost_high"]].to_numpy())
    assert costs == pytest.approx(np.array([[0, 7.5], [2, INF], [-INF, 5.5]]))
    assert ranges.notes == ()


@pytest.mark.parametrize("seed", range(6))
def test_each_range_ends_where_the_solution_changes(seed):
    rng = np.random.default_rng(seed)
    A, x = rng.normal(size=(7, 6)), rng.random(6)
    unit = 1e-5 if seed > 3 else 1.0
    program = ma.LinearProgram(
        unit * rng.normal(size=6),
        A_eq=unit * A,
        b_eq=unit * A @ x,
        bounds=(-1, 2),
        maximize=bool(seed % 2),
    )
    at = program.row_upper
    sides = {row: (None, at[row] + unit * rng.random()) for row in (1, 2)}
    sides |= {row: (at[row] - unit * rng.random(), None) for row in (3, 4)}
    sides |= {row: (at[row] - unit, at[row] + unit) for row in (5, 6)}
    program = program.with_rhs(sides)
    found = ma.solve(program)
    ranges = found.sensitivity()

    def probes(current, low, high):
        """Values inside and outside the range, each with whether it is inside."""
        for end, outward in ((low, -unit), (high, unit)):
            if np.isinf(end):
                yield current + 50 * outward, True
            else:
                yield current + 0.999 * (end - current), True
                yield end + 1e-3 * outward, False

    for j, one in ranges.variables.iterrows():
        for cost, is_inside in probes(one.cost, one.cost_low, one.cost_high):
            moved = ma.solve(program._with(c=np.where(np.arange(6) == j, cost, program.c)))
            assert np.allclose(moved.x, found.x) == is_inside
    for i, one in ranges.rows.iterrows():
        for rhs, is_inside in probes(one.rhs, one.rhs_low, one.rhs_high):
            ends = (program.row_lower[i], program.row_upper[i])
            moved = ma.solve(program.with_rhs({i: [rhs if e == one.rhs else e for e in ends]}))
            holds = moved.status == "optimal" and np.allclose(moved.duals, found.duals)
            assert holds == is_inside


def test_ties_give_the_same_ranges_on_every_backend_and_say_so():
    program = ma.LinearProgram([1, 1], A_ub=[[1, 1]], b_ub=[2], maximize=True)
    vertex, centre = (
        ma.solve(program, solver=s).sensitivity() for s in ("highs", "cvxpy:clarabel")
    )
    assert vertex.variables.equals(centre.variables)
    assert (vertex.notes, "not unique" in centre.notes[0]) == ((), True)


def test_a_program_with_no_rows():
    ranges = ma.solve(ma.LinearProgram([2, -1], bounds=(0, 1))).sensitivity()
    assert ranges.variables[["cost_low", "cost_high"]].to_numpy().tolist() == [[0, INF], [-INF, 0]]
    assert ranges.to_dict()["rows"] == []


def test_a_quadratic_program_s_reduced_costs_are_its_slopes_at_the_bounds():
    found = ma.solve(ma.QuadraticProgram(2 * np.eye(2), [-6, -1], bounds=(0, 2)))
    assert found.reduced_costs == pytest.approx([-2, 0])


def test_an_integer_program_has_slacks_and_no_prices():
    found = ma.solve(ma.LinearProgram([1], A_ub=[[2]], b_ub=[5], integer=True, maximize=True))
    assert found.slacks.tolist() == [1]
    with pytest.raises(ma.InputError, match="without integers"):
        found.sensitivity()
    with pytest.raises(ma.SolverError, match="continuous"):
        found.reduced_costs.sum()
