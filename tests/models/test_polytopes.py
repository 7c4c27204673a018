"""Flat polytopes against closed forms and linear programs."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, stats
from support import SHARED, needs_shared

import multiagentic as ma

EYE, ONES = np.eye(3), np.ones((1, 3))
SIMPLICES = {
    "an equality": lambda: ma.Polytope(-EYE, np.zeros(3), A_eq=ONES, b_eq=[1]),
    "two inequalities": lambda: ma.Polytope(np.r_[-EYE, ONES, -ONES], [0, 0, 0, 1, -1]),
    "rounded": lambda: ma.Polytope(np.r_[ONES, -ONES] * 0.3, [0.1 + 0.2, -0.3], bounds=(0, None)),
    "repeated": lambda: ma.Polytope(
        None, None, A_eq=np.r_[ONES, 2 * ONES], b_eq=[1, 2], bounds=(0, 1e20)
    ),
    "sparse": lambda: ma.Polytope(
        None, None, A_eq=sparse.csr_array(ONES), b_eq=[1], bounds=(0, np.inf)
    ),
    "no limit": lambda: ma.Polytope(
        np.r_[EYE, -EYE], [np.inf, 1e20, 1e30, 0, 0, 0], A_eq=ONES, b_eq=[1]
    ),
    "a program": lambda: ma.Polytope.from_program(ma.LinearProgram([1, 2, 3], A_eq=ONES, b_eq=[1])),
}


def draws(polytope):
    found = polytope.sample(rng=0)["posterior"]
    return found["w"].values.reshape(4000, -1), found.attrs["ess"]


def assert_dirichlet(w, ess):
    assert w.sum(axis=1) == pytest.approx(1, abs=1e-12)
    limit = stats.kstwobign.isf(1e-4) / np.sqrt(ess)
    assert stats.kstest(w, stats.beta(1, w.shape[1] - 1).cdf).statistic.max() < limit < 0.1


@pytest.mark.parametrize("form", SIMPLICES)
def test_a_simplex_in_any_form(form):
    simplex = SIMPLICES[form]()
    assert simplex.dimension == 2
    assert_dirichlet(*draws(simplex))


@pytest.mark.parametrize("solver", [None, "cvxpy", "ortools"])
def test_equalities_that_only_several_rows_imply(solver):
    """A cycle a <= b <= c <= a makes the three equal, and d + e <= 0 makes both 0."""
    A = [[1, -1, 0, 0, 0], [0, 1, -1, 0, 0], [-1, 0, 1, 0, 0], [0, 0, 0, 1, 1]]
    line = ma.Polytope(A, np.zeros(4), bounds=(0, 2), solver=solver)
    w, ess = draws(line)
    assert line.dimension == 1
    assert not w[:, 3:].any()
    assert w[:, 0] == pytest.approx(w[:, 2])
    assert_dirichlet(np.c_[w[:, 0], 2 - w[:, 1]] / 2, ess)


@pytest.mark.parametrize("units", [[1e-12, 1, 1e12], [1e-30] * 3, [1e15] * 3])
def test_units_do_not_matter(units):
    w, ess = draws(ma.Polytope(None, None, A_eq=ONES / units, b_eq=[1], bounds=(0, None)))
    assert_dirichlet(w / units, ess)


@pytest.mark.parametrize("width", [1e-4, 1e-7, 1e-10])
def test_a_thin_side_beside_an_equality_is_not_taken_for_flat(width):
    slab = ma.Polytope(
        None, None, A_eq=[[1, 1, 0]], b_eq=[1], bounds=[(0, 1), (0, 1), (1, 1 + width)]
    )
    assert slab.dimension == 2
    assert stats.kstest((draws(slab)[0][::4, 2] - 1) / width, "uniform").pvalue > 1e-3


def test_names_align_frames_and_bounds():
    polytope = ma.Polytope(
        pd.DataFrame({"oats": [1], "rye": [0], "malt": [0]}),
        [0.2],
        A_eq=pd.DataFrame({"malt": [1], "oats": [1], "rye": [0]}),
        b_eq=[1],
        bounds={"rye": (3, 3), "oats": (0, None), "malt": (0, None)},
    )
    w = polytope.sample(rng=0)["posterior"]["w"]
    means = [float(w.sel(weight=name).mean()) for name in ("oats", "rye", "malt")]
    assert means == pytest.approx([0.1, 3, 0.9], abs=0.01)


def test_a_table_of_bounds_has_a_row_for_each_variable():
    bounds = pd.DataFrame({"low": [0, 10], "high": [1, 11]}, ["oats", "rye"])
    loose = pd.DataFrame({"rye": [1], "oats": [1]}), [100]
    for polytope in (ma.Polytope(None, None, bounds=bounds), ma.Polytope(*loose, bounds=bounds)):
        w = polytope.sample(rng=0)["posterior"]["w"].sel(weight=["oats", "rye"])
        assert w.values.mean(axis=(0, 1)) == pytest.approx([0.5, 10.5], abs=0.05)


@needs_shared
@pytest.mark.slow
def test_the_fluxes_of_e_coli():
    S, lb, ub = (np.load(SHARED / "data/flux/e_coli_core.npz")[name] for name in ("S", "lb", "ub"))
    space = {"A_eq": S, "b_eq": np.zeros(len(S)), "bounds": np.c_[lb, ub]}
    fluxes = ma.Polytope(None, None, **space)
    w, ess = draws(fluxes)
    blocked = np.flatnonzero(~w.any(axis=0))
    assert (fluxes.dimension, len(blocked)) == (24, 8)
    for cost in np.r_[np.eye(95)[blocked], -np.eye(95)[blocked]]:
        assert optimize.linprog(cost, **space).fun == pytest.approx(0, abs=1e-7)
    assert np.abs(w @ S.T).max() < 1e-9
    assert ((lb <= w) & (w <= ub)).all()
    assert ess > 800


@needs_shared
@pytest.mark.parametrize(("limit", "message"), [(1e20, "unbounded"), (1e15, "huge bound")])
def test_e_coli_s_loop_needs_its_bounds(limit, message):
    """Two of its reactions undo each other, so only their bounds of 1,000 limit them."""
    S, lb, ub = (np.load(SHARED / "data/flux/e_coli_core.npz")[name] for name in ("S", "lb", "ub"))
    bounds = np.where(np.abs(np.c_[lb, ub]) < 1000, np.c_[lb, ub], [-limit, limit])
    with pytest.raises(ma.InputError, match=message):
        ma.Polytope(None, None, A_eq=S, b_eq=np.zeros(len(S)), bounds=bounds)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"A_eq": ONES, "b_eq": [4], "bounds": (0, 1)}, r"rows \[0\] and the bounds of \[0, 1, 2"),
        ({"A_eq": np.r_[ONES, ONES], "b_eq": [1, 2], "bounds": (0, 1)}, r"empty: the rows \[0, 1"),
        ({"A_eq": 0 * ONES, "b_eq": [-1], "bounds": (0, 1)}, "empty"),
        ({"bounds": [(0, 1), (2, 1)]}, "empty"),
        ({"A_eq": ONES, "b_eq": [3], "bounds": (0, 1)}, r"single point \[1\. 1\. 1\.\]"),
        ({"A_eq": ONES, "b_eq": [1]}, "unbounded"),
        ({"bounds": [(0, 1), (0, 1e20)]}, "unbounded"),
        ({"A_eq": ONES, "b_eq": [1], "bounds": (0, 1e19)}, "huge bound"),
        ({"bounds": (0, 1)}, "bounds for each variable"),
        ({"A": EYE}, "together"),
        ({"A": EYE, "b": [1, np.nan, 1]}, "not finite"),
        ({"A": ma.LinearProgram([1])}, "from_program"),
        ({"A_eq": np.ones((1, 3001)), "b_eq": [1]}, "3,000 variables"),
    ],
)
def test_refused(arguments, message):
    with pytest.raises(ma.InputError, match=message):
        ma.Polytope(**{"A": None, "b": None} | arguments)


def test_an_integer_program_is_refused():
    with pytest.raises(ma.InputError, match="integer"):
        ma.Polytope.from_program(ma.LinearProgram([1], integer=True))
