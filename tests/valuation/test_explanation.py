"""One prediction's shares against a loop over hybrids, closed forms and TreeSHAP."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, LinearSVC
from support import brute_shapley, brute_subsidy, classification, coalitions, regression

import multiagentic as ma
from multiagentic.valuation import explain


def hybrid_values(predict, row, background):
    teams = coalitions(len(row))
    values = np.array([predict(np.where(team, row, background)).mean() for team in teams])
    return values - values[0]


def tangled(X):
    return np.sin(X[:, 0] * X[:, 1]) + X[:, 2:].max(axis=1) * X[:, 0]


@pytest.mark.parametrize("batch", [2**19, 50])
def test_both_methods_against_a_loop_where_many_values_repeat(batch, monkeypatch):
    monkeypatch.setattr("multiagentic.valuation.prediction_game._BATCH_CELLS", batch)
    X = np.random.default_rng(0).integers(0, 3, (20, 6)).astype(float)
    values = hybrid_values(tangled, X[0], X)
    found, core = (explain(tangled, X[0], X, method=one) for one in ("shapley", "least-core"))
    assert found.payoffs.tolist() == pytest.approx(brute_shapley(values))
    assert found.predictions == 21 + (2 ** (X[0] != X).sum(axis=1)).sum()
    assert core.to_dict()["subsidy"] == pytest.approx(brute_subsidy(values))
    assert core.payoffs.sum() == pytest.approx(core.prediction - core.base_value)
    assert (found.exact, found.verify(), core.verify()) == (True, True, True)


@pytest.mark.slow
def test_trees_against_a_loop_and_tree_shap():
    X, y, *_ = regression(200, 6)
    X = X.astype(np.float32).astype(float)
    model = GradientBoostingRegressor(n_estimators=20, random_state=0).fit(X, y * X[:, 0])
    found = explain(model, X[50], X[:30]).payoffs.tolist()
    assert found == pytest.approx(brute_shapley(hybrid_values(model.predict, X[50], X[:30])))
    shap = pytest.importorskip("shap")
    peer = shap.TreeExplainer(model, X[:30], feature_perturbation="interventional")
    assert found == pytest.approx(peer.shap_values(X[50]), abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_matrix, np.float32])
@pytest.mark.parametrize("method", ["shapley", "least-core"])
def test_a_wide_linear_model_has_a_closed_form(form, method):
    X, y, *_ = regression(60, 20)
    model = Ridge().fit(X, y)
    found = explain(model, form(X[:1]), form(X[1:9]), method=method, budget=400, rng=0)
    expected = model.coef_ * (X[0] - X[1:9].mean(axis=0))
    assert found.payoffs.tolist() == pytest.approx(expected, abs=1e-5)
    assert not found.exact


def test_sampled_values_are_unbiased_and_their_errors_honest():
    X = np.random.default_rng(0).normal(size=(30, 8)).round()
    truth = explain(tangled, X[0] + [1, 1, 0, 0, 0, 0, 0, 0], X).payoffs
    runs = [
        explain(tangled, X[0] + [1, 1, 0, 0, 0, 0, 0, 0], X, budget=100, rng=seed)
        for seed in range(80)
    ]
    errors = np.array([run.payoffs - truth for run in runs])
    stderr = np.array([run.stderr for run in runs])
    assert (np.abs(errors.mean(axis=0)) <= 4 * errors.std(axis=0) / 80**0.5 + 1e-12).all()
    assert 0.9 < np.mean(np.abs(errors) <= 1.96 * stderr + 1e-12) < 0.99
    assert np.abs(errors.sum(axis=1)).max() < 1e-12


def test_a_row_that_is_its_own_background_gets_nothing():
    for budget in (30, None):
        assert not explain(tangled, np.ones(6), np.ones((2, 6)), budget=budget).payoffs.any()


@pytest.mark.slow
def test_a_pipeline_gets_frames_of_the_user_s_types():
    X = pd.DataFrame(
        {
            "colour": pd.Categorical(list("rgbrgbrg")),
            "town": list("xxyyxxyy"),
            "age": np.arange(8),
            "paid": [True, False] * 4,
        }
    )
    encoder = make_column_transformer(
        (OneHotEncoder(), ["colour", "town"]), remainder="passthrough"
    )
    model = make_pipeline(encoder, LogisticRegression()).fit(X, list("nnynyyny"))

    def probability(rows):
        assert rows.dtypes.equals(X.dtypes)
        return model.predict_proba(rows)[:, 1]

    values = hybrid_values(
        lambda rows: probability(pd.DataFrame(rows, columns=X.columns).astype(X.dtypes)),
        X.iloc[5].to_numpy(),
        X.to_numpy(),
    )
    for row in (X.iloc[5][::-1], X[5:6], X.iloc[5].tolist(), X.iloc[5].to_dict()):
        assert explain(probability, row, X).payoffs.tolist() == pytest.approx(
            brute_shapley(values - values[0])
        )
    yes, no = (explain(model, X[5:6], X, output=label) for label in "yn")
    assert no.payoffs.tolist() == pytest.approx((-yes.payoffs).tolist())
    assert "probability of 'y'" in repr(yes)
    assert yes.plot().axes[0].get_yticklabels()[0].get_text() == yes.payoffs.idxmax()
    with pytest.raises(ma.InputError, match="not among the categories of 'colour'"):
        explain(model, ["pink", "x", 1, True], X)


def test_a_fraction_among_whole_numbers_is_kept():
    for form in (np.array, pd.DataFrame):
        found = explain(lambda rows: np.sum(rows, axis=1), [0.5, 300], form(np.int8([[0, 1]])))
        assert found.payoffs.tolist() == [0.5, 299]


def test_margins_votes_and_groups():
    X, y, *_ = classification(40, 4)
    model = LinearSVC().fit(X, y)
    terms = model.coef_[0] * (X[0] - X.mean(axis=0))
    found = explain(model, X[0], X, output=0, groups=list("abab"))
    assert dict(found.payoffs) == pytest.approx({"a": -terms[::2].sum(), "b": -terms[1::2].sum()})
    votes = explain(lambda rows: np.where(rows[:, 0] > 0, "up", "down"), [1, 1], [[-1, 0], [2, 0]])
    assert (votes.output, votes.payoffs.tolist()) == ("vote for 'up'", [0.5, 0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"row": np.ones((2, 6))}, "one row of 6"),
        ({"row": ["a"] * 6}, "must hold numbers"),
        ({"background": np.ones((0, 6))}, "rows and columns"),
        ({"method": "banzhaf"}, "one of shapley"),
        ({"budget": 19}, "at least 20"),
        ({"model": Ridge()}, "not fitted"),
        ({"model": "forest"}, "fitted model or a function"),
        ({"model": lambda rows: rows[:, :2]}, "2 outputs"),
        ({"model": lambda rows: rows[:, 0] * np.nan}, "not finite"),
        ({"row": np.ones(25), "background": np.ones((99, 25)), "budget": 2**24}, "limit"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ma.InputError, match=message):
        explain(**{"model": tangled, "row": np.ones(6), "background": np.eye(6)} | change)


def test_margins_between_pairs_of_classes_are_not_taken_for_those_of_classes():
    X, y = np.arange(9.0)[:, None], np.repeat(["a", "b", "c"], 3)
    found = explain(SVC(decision_function_shape="ovo").fit(X, y), X[8], X)
    assert (found.output, found.prediction) == ("vote for 'c'", 1)
    assert found.payoffs.tolist() == pytest.approx([2 / 3])
