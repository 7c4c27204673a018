"""Each class against a list of all its hypotheses, made by brute force."""

import itertools
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from class_support import all_halfspaces, all_stumps, small_class

import multiagentic as ma
from multiagentic.models import FiniteClass, LinearClass, StumpClass
from multiagentic.models.answers import yes_or_no
from multiagentic.models.hypotheses import cones

KINDS = ["finite", "stumps", "linear"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", KINDS)
def test_decided_rows_and_constrained_erm(kind, seed):
    rng = np.random.default_rng(seed)
    _, space, every = small_class(kind, seed)
    target, n = every[rng.integers(len(every))], every.shape[1]
    for row in rng.permutation(n)[:5]:
        y, weights = rng.random(n) < 0.5, rng.integers(0, 4, n) * rng.random(n)
        best = space.erm(y, weights=weights)
        assert best.value == pytest.approx(((every != y) @ weights).min())
        assert best.bound == pytest.approx(best.value)
        assert (every == best.labels).all(axis=1).any()
        space, every = space.given([row], [target[row]]), every[every[:, row] == target[row]]
        assert (space.decided() == every.all(0) * 1 - (~every).all(0)).all()
        assert sorted(space.decided()[space.disagreement_region()]) == [0] * len(
            space.disagreement_region()
        )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", KINDS)
def test_labels_conflict_exactly_when_no_hypothesis_gives_them(kind, seed):
    rng = np.random.default_rng(seed)
    _, space, every = small_class(kind, seed)
    for _ in range(10):
        rows, labels = rng.permutation(every.shape[1])[:6], rng.random(every.shape[1]) < 0.5
        if (every == labels)[:, rows].all(axis=1).any():
            drawn = space.given(rows, labels[rows]).sample_labels(5, rng)
            assert (drawn == labels)[:, rows].all()
            continue
        with pytest.raises(ma.InputError, match="gives these labels") as error:
            space.given(rows, labels[rows])
        assert set(error.value.rows) <= set(rows)
        assert not (every == labels)[:, error.value.rows].all(axis=1).any()


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["highs", "cvxpy", "ortools", "ortools:cp-sat"])
def test_linear_erm_through_each_solver(solver):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(11, 2)), rng.random(11) < 0.5
    best = LinearClass(X).erm(y, solver=solver)
    assert best.bound == best.value == (all_halfspaces(X) != y).sum(axis=1).min()
    assert ((X @ best.model["weights"] + best.model["intercept"] > 0) == best.labels).all()


@pytest.mark.parametrize("seed", range(12))
def test_the_bounds_without_a_solver_enclose_the_best(seed, monkeypatch):
    monkeypatch.setattr("multiagentic.models.hypotheses.linear.EASY_PROGRAM", 0)
    rng = np.random.default_rng(seed)
    _, space, every = small_class("linear", seed)
    rows, target, gains = rng.permutation(9)[: seed % 3], rng.choice(every), rng.normal(size=9)
    found = space.given(rows, target[rows]).maximize(gains, effort="thorough")
    best = (every[(every == target)[:, rows].all(axis=1)] @ gains).max()
    assert found.value - 1e-12 <= best <= found.bound + 1e-12
    assert (every == found.labels).all(axis=1).any()


def test_a_time_limit_leaves_a_bound():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 6))
    y = X[:, 0] + rng.normal(size=400) > 0
    best = LinearClass(X).erm(y, time_limit=0.3)
    assert best.bound < best.value == np.sum(best.labels != y)
    assert best.bound <= np.sum((X[:, 0] > 0) != y)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X * [1e-9, 1e9],
        lambda X: X + 1.7e9,
        lambda X: X + 1.7e15,
        lambda X: pd.DataFrame(
            {"a": pd.to_datetime(X[:, 0], unit="D"), "b": map(Decimal, X[:, 1])}
        ),
        lambda X: np.column_stack([X, X.sum(axis=1), np.ones(len(X))]),
    ],
)
def test_units_and_redundant_columns_change_nothing(change):
    X = np.array(list(itertools.product(range(6), repeat=2)), dtype=float)
    rows, y = [3, 8, 14, 20, 21, 30], X @ [1, 2] > 7.5
    plain, changed = (LinearClass(one).given(rows, y[rows]) for one in (X, change(X)))
    assert (plain.decided() == changed.decided()).all()
    assert changed.erm(y).value == 0


def test_an_outlier_does_not_merge_the_other_rows():
    space = LinearClass([[0.0], [1.0], [2.0], [3.0], [1e15]]).given([0, 3], [0, 1])
    assert space.decided().tolist() == [-1, 0, 0, 1, 1]


def test_categories_and_gaps():
    X = pd.DataFrame({"town": list("abcabc"), "age": [1, 2, None, 4, 5, None]})
    assert LinearClass(X).erm([0, 1, 0, 0, 1, 0]).value == 0
    assert StumpClass(X).erm([0, 1, 0, 0, 1, 0]).model["feature"] == "town=b"
    assert LinearClass(X[["age"]]).erm([0, 0, 1, 0, 0, 1]).value == 0


def test_listed_stumps():
    X = np.random.default_rng(0).integers(0, 4, (12, 3))
    assert (np.unique(StumpClass(X).label_matrix(), axis=0) == all_stumps(X)).all()


def test_moments_are_near_those_of_rejection_sampling():
    rng = np.random.default_rng(0)
    S = cones.normalize(rng.normal([1, 0, 0], size=(5, 3)))
    w = rng.normal(size=(400_000, 3))
    w = w[(w @ S.T > 0).all(axis=1)]
    mean, root = cones.expectation_propagation(S)
    assert mean == pytest.approx(w.mean(axis=0), abs=0.05)
    assert root @ root.T == pytest.approx(np.cov(w.T), abs=0.1)


@pytest.mark.parametrize(
    "labels", [[1, 0], [1.0, -1.0], [True, False], [" YES", "no"], ["True", "0"], ["1.0", "N"]]
)
def test_yes_and_no(labels):
    assert yes_or_no(labels, "y").tolist() == [True, False]


@pytest.mark.parametrize(
    "labels", [[1, 2], [0.9, 0.1], [1, None], [1, np.nan], ["high", "low"], ["yes", ""], [1, 0, -1]]
)
def test_other_labels_are_refused(labels):
    with pytest.raises(ma.InputError, match=r"^y "):
        yes_or_no(labels, "y")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FiniteClass([1, 0]), "matrix"),
        (lambda: FiniteClass([[1, 0], [1]]), "equally long"),
        (lambda: FiniteClass([[1, 0]]).given([2], [1]), "positions"),
        (lambda: FiniteClass([[1, 0], [0, 0]]).given([0, 0], [1, 0]), r"rows \[0\]"),
        (lambda: LinearClass(np.c_[[0, 1, 2, 999999999, 999999999]]), "missing value"),
        (lambda: LinearClass([[np.inf]]), "infinite"),
        (lambda: LinearClass(pd.DataFrame({"id": map(str, range(600))})), "'id' has 600"),
        (lambda: StumpClass([[1], [2]]).erm([1]), "2 labels"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ma.InputError, match=message):
        call()
