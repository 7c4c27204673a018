"""Values whose squares overflow or vanish are refused, by every job that uses these models."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import multiagentic as ma
from multiagentic.disclosure import sphere_certainty
from multiagentic.fairness import gaussian_gap
from multiagentic.models import EnsembleVersionSpace, FiniteVersionSpace

X = np.random.default_rng(0).normal(size=(80, 2))
Y, TREE = X.sum(axis=1) > 0, DecisionTreeClassifier()
CALLS = {
    "space": lambda rows: ma.LinearVersionSpace(rows, Y),
    "polytope": lambda rows: ma.Polytope(rows, np.ones(80)),
    "disclose": lambda rows: ma.disclose(LogisticRegression().fit(X, Y), rows, radius=1, kappa=1),
    "gaussian": lambda rows: gaussian_gap(lambda some: some[:, 0] > 0, rows[Y], rows[~Y]),
}


@pytest.mark.parametrize("scale", [1e300, 1e-300])
@pytest.mark.parametrize("name", CALLS)
def test_a_column_in_an_extreme_unit_is_named(name, scale):
    with pytest.raises(ma.InputError, match=r"column '?1'? .* change their unit"):
        CALLS[name](X * [1, scale])


@pytest.mark.parametrize("scale", [1e99, 1e-99])
def test_a_gap_is_the_same_in_any_unit_within_the_limit(scale):
    assert CALLS["gaussian"](X * scale).estimate == pytest.approx(
        CALLS["gaussian"](X).estimate, abs=0.01
    )


def test_a_huge_prior():
    space = FiniteVersionSpace(np.tri(4), [0], [1], prior=[1.7e308] * 4)
    assert space.chance([1])["chance"][0] == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ma.models.LinearClass(X * [1e300, 1e-300]), "differ in scale"),
        (lambda: ma.minimax_cost(np.tri(4), prices=1.7e308), "a price"),
        (lambda: sphere_certainty("half", 0.2, 5), "threshold"),
        (lambda: EnsembleVersionSpace(TREE, X, Y).chance(X[:, :1]), "cannot score"),
        (lambda: EnsembleVersionSpace(TREE, X, Y).chance(X, draws=10**10), "at most 100,000"),
        (lambda: EnsembleVersionSpace(TREE, X, Y, vary={"max_depth": 3}), "needs a list"),
        (lambda: EnsembleVersionSpace(TREE, [["a"], ["b"]], [0, 1], jitter=1).chance(X), "jitter"),
    ],
)
def test_refused(call, message):
    with pytest.raises(ma.InputError, match=message):
        call()
