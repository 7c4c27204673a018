"""The baseline's share, weights, time limits, and models from outside scikit-learn."""

import types

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import brute_shapley, classification, coalitions, regression

import multiagentic as ma
from multiagentic.valuation import value_rows


def with_coin_flips():
    X, y, X_test, y_test = classification(200, 3, tests=300)
    owner = np.array(["a", "b", "c", "coin"])[np.arange(200) % 4]
    y[owner == "coin"] = np.random.default_rng(1).integers(0, 2, 50)
    return (X, y, X_test, y_test), owner


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::multiagentic.solvers.errors.ResultWarning")
@pytest.mark.parametrize("method", ["least-core", "shapley", "banzhaf", "leave-one-out"])
def test_the_part_over_the_baseline_is_the_payoff_with_that_empty_score(method):
    data, owner = with_coin_flips()
    found, other = (
        ma.value_data(GaussianNB(), *data, groups=owner, method=method, empty=empty)
        for empty in (None, "baseline")
    )
    table = found.table.set_index("player").loc[found.payoffs.index]
    assert table["over_baseline"].tolist() == pytest.approx(other.payoffs.tolist())
    assert (table["baseline_share"] + table["over_baseline"]).tolist() == pytest.approx(
        found.payoffs.tolist()
    )
    majority = np.bincount(data[1]).argmax()
    assert (found.empty_score, found.baseline_score) == (0, np.mean(data[3] == majority))
    assert "baseline_share" not in other.table


def test_a_paid_provider_of_coin_flips_gets_a_warning_and_equal_ones_do_not():
    data, owner = with_coin_flips()
    with pytest.warns(ma.ResultWarning, match="hides how the providers differ: coin is paid"):
        found = ma.value_data(GaussianNB(), *data, groups=owner, method="shapley")
    assert found.to_dict()["over_baseline"]["coin"] < 0 < found.payoffs["coin"]
    assert not ma.value_data(GaussianNB(), *data, groups=owner, method="shapley", empty=0).notes
    clean = classification(400, 3, tests=300)
    assert not ma.value_data(GaussianNB(), *clean, groups=np.arange(400) % 2).notes


@pytest.mark.slow
def test_a_sampled_least_core_over_the_baseline_takes_no_new_fit():
    found, other = (
        ma.value_data(NearestCentroid(), *classification(20, 2), budget=90, rng=0, empty=empty)
        for empty in (None, "baseline")
    )
    known = len(found._cache.scores)
    assert found.over_baseline.tolist() == pytest.approx(other.payoffs.tolist(), abs=1e-7)
    assert len(found._cache.scores) == known


def test_weights_against_a_loop():
    X, y, X_test, y_test = regression(30, 3)
    owner, weights = np.arange(30) % 3, np.random.default_rng(0).exponential(size=30)
    model = make_pipeline(StandardScaler(), Ridge(10))
    values = [0] + [
        clone(model).fit(X[m], y[m], ridge__sample_weight=weights[m]).score(X_test, y_test)
        for m in coalitions(3)[1:, owner]
    ]
    found = ma.value_data(
        model, X, y, X_test, y_test, groups=owner, sample_weight=weights, method="shapley"
    )
    assert found.payoffs.tolist() == pytest.approx(brute_shapley(values))
    with pytest.raises(ma.InputError, match="sample_weight"):
        ma.value_features(KNeighborsRegressor(), X, y, X_test, y_test, sample_weight=weights)


@pytest.fixture
def slow_utility(monkeypatch):
    """Each call takes one second of a clock that nothing else moves."""
    calls = []
    clock = types.SimpleNamespace(monotonic=calls.__len__, perf_counter=calls.__len__)
    for module in ("cache", "methods"):
        monkeypatch.setattr(f"multiagentic.valuation.{module}.time", clock)

    def utility(team):
        calls.append(team)
        return sum(team) ** 0.5

    return utility, calls


@pytest.mark.slow
@pytest.mark.parametrize("method", ["least-core", "shapley", "banzhaf", "group-testing"])
def test_a_time_limit_gives_the_answer_of_a_smaller_budget(method, slow_utility):
    utility, calls = slow_utility
    with pytest.warns(ma.ResultWarning, match="time limit cut the budget from 16,383|from 5,000"):
        found = ma.value_players(utility, 14, method=method, time_limit=600, rng=0)
    assert 500 < len(calls) <= 602  # the grand coalition, and a call that begins at the limit
    budget = int(found.notes[-1].split()[-1].strip(".").replace(",", ""))
    same = ma.value_players(utility, 14, method=method, budget=budget, rng=0)
    assert found.payoffs.equals(same.payoffs)
    assert (found.exact, found.calls) == (False, same.calls)


def test_ample_time_changes_nothing_and_too_little_is_an_error(slow_utility):
    utility, calls = slow_utility
    found = ma.value_players(utility, 7, time_limit=1000, rng=0)
    assert (found.exact, found.notes, len(calls)) == (True, (), 127)
    assert found.payoffs.equals(ma.value_players(utility, 7).payoffs)
    with pytest.raises(ma.InputError, match=r"time limit passed after 11 calls.* 51 "):
        ma.value_players(utility, 50, method="leave-one-out", time_limit=10)


@pytest.mark.parametrize("method", ["least-core", "shapley", "leave-one-out"])
def test_a_result_with_failures_is_not_exact(method):
    with pytest.warns(ma.ResultWarning, match="failed"):
        found = ma.value_players(lambda team: 1 / (team != [0, 1]), 3, method=method)
    assert (found.exact, found.to_dict()["exact"], found.stderr) == (False, False, None)
    assert not found.verify() or "stand in for calls that failed" in found.certificate().detail


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The y_prob values do not sum")
@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosted_trees_when_providers_hold_different_classes(library, scoring):
    module = pytest.importorskip(library)
    if library == "xgboost":
        model = module.XGBClassifier(n_estimators=3, n_jobs=1, random_state=0)
    else:
        model = module.LGBMClassifier(n_estimators=3, n_jobs=1, random_state=0, verbose=-1)
    X, y, X_test, y_test = classification(240, 4, classes=4, tests=100)
    names = np.array(["ant", "bee", "cat", "dog"])
    values = []
    for mask in coalitions(4)[1:, y]:
        present, codes = np.unique(y[mask], return_inverse=True)
        p = np.zeros((100, 4))
        p[:, present] = clone(model).fit(X[mask], codes).predict_proba(X_test) if codes.any() else 1
        values.append(-log_loss(y_test, p) if scoring else accuracy_score(y_test, p.argmax(axis=1)))
    data = X, names[y], X_test, names[y_test]
    groups = pd.Categorical(y)
    found = ma.value_data(model, *data, groups=groups, method="shapley", scoring=scoring, empty=0)
    assert (found.failures, found.exact) == (0, True)
    assert found.payoffs.sort_index().tolist() == pytest.approx(
        brute_shapley([0, *values]), rel=1e-5
    )
    by_name, by_code = (value_rows(model, X, one, repeats=1, rng=0) for one in (names[y], y))
    assert by_name.payoffs.equals(by_code.payoffs)


def test_settings_that_name_labels_keep_their_meaning():
    X, y, X_test, y_test = classification(40, 2)
    model = LogisticRegression(class_weight={1: 20, 2: 1})
    found = ma.value_data(model, X, y + 1, X_test, y_test + 1, method="random")
    assert found.score == model.fit(X, y + 1).score(X_test, y_test + 1)


class Line:
    def fit(self, X, y):
        self.slopes = np.linalg.lstsq(X, y, rcond=None)[0]

    def predict(self, X):
        return X @ self.slopes


class ScoredLine(Line):
    def score(self, X, y):
        return -np.abs(y - self.predict(X)).max()


class Centroids:
    def fit(self, X, y):
        self.means = pd.DataFrame(X).groupby(y).mean()
        return self

    def predict(self, X):
        distances = np.linalg.norm(X[:, None] - self.means.to_numpy(), axis=2)
        return self.means.index.to_numpy()[distances.argmin(axis=1)]


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize("kind", [float, int])
def test_a_plain_regressor_is_valued_as_scikit_learn_s_is(scoring, kind):
    X, y, X_test, y_test = regression(30, 3)
    own = Line()
    found, expected = (
        ma.value_features(model, X, y.astype(kind), X_test, y_test, scoring=scoring).payoffs
        for model in (own, Ridge(1e-12, fit_intercept=False))
    )
    assert found.tolist() == pytest.approx(expected.tolist())
    assert not vars(own)


def test_a_plain_classifier_and_a_plain_score():
    data = classification(30, 3, classes=3)
    found, expected = (
        ma.value_data(model, *data, method="leave-one-out").payoffs
        for model in (Centroids(), NearestCentroid())
    )
    assert found.tolist() == pytest.approx(expected.tolist())
    X, y, X_test, y_test = regression(30, 3)
    own = ScoredLine()
    found = ma.value_features(own, X, y, X_test, y_test, method="shapley")
    own.fit(X, y)
    assert (found.payoffs.sum(), found.baseline_score) == (
        pytest.approx(own.score(X_test, y_test)),
        None,
    )


@pytest.mark.parametrize("k", [1, 2, 3, 7])
def test_knn_shapley_of_numbers_against_enumeration(k):
    X, y, X_test, y_test = regression(7, 2, tests=9)
    order = np.linalg.norm(X_test[:, None] - X, axis=2).argsort(axis=1)

    def error(team):
        nearest = [np.r_[y[near[team[near]]], np.full(k, y.mean())][:k] for near in order]
        return np.mean((np.mean(nearest, axis=1) - y_test) ** 2)

    values = [-error(team) for team in coalitions(7)]
    found = ma.value_data(KNeighborsRegressor(k), X, y, X_test, y_test, method="knn-shapley")
    assert found.payoffs.tolist() == pytest.approx(brute_shapley(values))


@pytest.mark.parametrize(
    "model", [KNeighborsClassifier(), HistGradientBoostingClassifier(max_iter=2)]
)
def test_knn_shapley_encodes_categories_and_gaps(model):
    rng = np.random.default_rng(0)
    colour = pd.Categorical(rng.choice(["red", "green", "blue"], 80))
    X = pd.DataFrame({"colour": colour, "mass": rng.normal(500, 90, 80)})
    X.loc[3, "mass"] = np.nan
    y = (colour == "red") ^ (rng.random(80) < 0.2)
    mass = X["mass"].fillna(X["mass"][:50].median())
    mass = (mass - mass[:50].mean()) / mass[:50].std(ddof=0)
    found, expected = (
        ma.value_data(one, rows[:50], y[:50], rows[50:], y[50:], method="knn-shapley").payoffs
        for one, rows in (
            (model, X),
            (KNeighborsClassifier(), pd.get_dummies(X.assign(mass=mass), dtype=float)),
        )
    )
    assert found.tolist() == pytest.approx(expected.tolist())
