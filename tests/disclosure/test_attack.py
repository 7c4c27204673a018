"""People who edit their own profiles, against closed forms and enumeration."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from support import EXAMPLES

import multiagentic as ma
from multiagentic.disclosure.action_set import ProfileSet
from multiagentic.disclosure.best_response import best_edits

QUICK = {"kappa": 0.5, "shares": [0, 0.9], "rng": 0}


def wide(rows=300, features=12):
    X = np.random.default_rng(0).normal(size=(rows, features))
    return LogisticRegression().fit(X, X.sum(axis=1) > 0), X


def mixed():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "income": rng.uniform(0, 4, 200),
            "loans": rng.integers(0, 5, 200),
            "age": rng.integers(2, 7, 200),
            "home": rng.choice(["own", "rent", "free"], 200),
        }
    )
    y = X["income"] - X["loans"] + X["age"] + 2 * (X["home"] == "own") > 6.5
    encoder = make_column_transformer((OneHotEncoder(), ["home"]), remainder="passthrough")
    return make_pipeline(encoder, LogisticRegression(max_iter=1000)).fit(X, y), X


@pytest.mark.slow
def test_without_bounds_exactly_those_within_the_radius_of_the_boundary_get_through():
    model, X = wide()
    free = dict.fromkeys(range(X.shape[1]), (None, None))
    found = ma.disclose(model, X, radius=0.5, moves="any", bounds=free, standardize=False, **QUICK)
    distances = -model.decision_function(X) / np.linalg.norm(model.coef_)
    assert (
        found.edits.index.tolist() == np.flatnonzero((distances > 0) & (distances < 0.5)).tolist()
    )
    approved = found.attack["approved"]
    assert approved["nothing"] < approved["everything"] / 2 <= approved["the model"] / 2
    assert found.curve["mean"].is_monotonic_decreasing


def test_the_few_who_can_cross_a_line_are_found_among_many_who_cannot():
    X = np.r_[np.linspace(-9, -5, 30_000), -0.2, -0.1, np.linspace(0.1, 9, 50)][:, None]
    model = LogisticRegression().fit([[-1], [1]], [0, 1])
    found = ma.disclose(model, X, radius=0.5, moves="any", standardize=False, **QUICK)
    assert found.edits.index.tolist() == [30_000, 30_001]


def test_a_sample_in_which_nobody_gets_through_is_no_test():
    X = np.r_[np.linspace(-9, -5, 400), np.linspace(5, 9, 50)][:, None]
    model = DecisionTreeClassifier().fit(X, X[:, 0] > 0)
    with pytest.warns(ma.ResultWarning, match="100 others, who might get through, were not tried"):
        found = ma.disclose(model, X, radius=0.5, moves="any", standardize=False, **QUICK)
    assert "not tested" in found.describe()


def test_no_pairs_among_the_rows_is_no_test():
    model, X = wide()
    with pytest.warns(ma.ResultWarning, match="Not tested: no refused row"):
        found = ma.disclose(model, X, radius=0.5, **QUICK)
    assert (found.tested, found.to_dict()["tested"]) == (False, False)
    assert "not tested" in found.describe()
    assert "still teach a copy" in found.describe()
    assert found.attack.loc["chosen", "approved"] > 30  # of about 150 who were refused


def test_a_few_pairs_are_no_test():
    model, X = wide()
    normal = model.coef_[0] / np.linalg.norm(model.coef_)
    on_boundary = -model.intercept_ * normal / np.linalg.norm(model.coef_)
    X[:2] = on_boundary - 0.1 * normal, on_boundary + 0.1 * normal
    with pytest.warns(ma.ResultWarning, match="only 1 are in a boundary pair"):
        assert not ma.disclose(model, X, radius=0.5, **QUICK).tested


@pytest.mark.parametrize("seed", range(5))
def test_a_linear_edit_within_bounds_is_the_optimum(seed):
    rng = np.random.default_rng(seed)
    X, w = rng.uniform(size=(8, 4)), rng.normal(size=4)
    actions = ProfileSet(X, radius=0.6, standardize=False, fixed=[], bounds=None, whole=None)
    edits = best_edits(actions, actions.true, lambda some: some.numbers @ w, is_linear=True)
    for x, edit in zip(X, edits.numbers, strict=True):
        ball = {"type": "ineq", "fun": lambda z, x=x: 0.36 - ((z - x) ** 2).sum()}
        box = optimize.Bounds(X.min(axis=0), X.max(axis=0))
        best = optimize.minimize(lambda z: -w @ z, x, bounds=box, constraints=ball, tol=1e-10)
        assert w @ edit == pytest.approx(-best.fun, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("radius", [0.7, 1.2, 1.6])
def test_edits_respect_the_columns_and_match_enumeration(radius):
    model, X = mixed()
    limits = {"fixed": ["age"], "bounds": {"income": (0, 3)}, "standardize": False}
    edits = ma.disclose(model, X, radius=radius, moves="any", **limits, **QUICK).edits
    own = X.loc[edits.index]
    assert model.predict(edits).all()
    assert edits.dtypes.equals(X.dtypes)
    assert edits["age"].equals(own["age"])
    assert (edits["income"] <= np.maximum(own["income"], 3)).all()
    assert edits["loans"].between(0, 4).all()
    steps = edits[["income", "loans"]] - own[["income", "loans"]]
    assert ((steps**2).sum(axis=1) + (edits["home"] != own["home"]) < radius**2).all()

    refused, able = X[~model.predict(X)], set()
    for loans, home in itertools.product(range(5), ["own", "rent", "free"]):
        left = radius**2 - (refused["loans"] - loans) ** 2 - (refused["home"] != home)
        raised = refused["income"] + np.sqrt(left.clip(lower=0))
        income = np.minimum(raised, np.maximum(refused["income"], 3))
        tried = refused.assign(loans=loans, home=home, income=income)
        able |= set(refused.index[(left > 0) & model.predict(tried)])
    assert set(edits.index) == able


@pytest.mark.parametrize("blocker", [["no", "yes"], [0, 1]])
def test_a_change_that_is_out_of_reach_does_not_hold_back_the_whole_numbers(blocker):
    X = pd.DataFrame(itertools.product(range(100), blocker), columns=["income", "owner"])
    actions = ProfileSet(X, radius=0.5, standardize=True, fixed=[], bounds=None, whole=None)

    def score(some):
        edited = actions.frame(some)
        return (edited["income"] + 1000.0 * (edited["owner"] == blocker[1])).to_numpy()

    edits = actions.frame(best_edits(actions, actions.true, score, is_linear=True))
    most = int(0.5 * X["income"].std(ddof=0))
    assert edits.equals(X.assign(income=(X["income"] + most).clip(upper=99)))


def test_an_edit_stays_within_its_column_s_type():
    X = pd.DataFrame({"loans": np.array([0, 1, 9], dtype=np.uint8)})
    free = {"loans": (None, None)}
    actions = ProfileSet(X, radius=2.5, standardize=False, fixed=[], bounds=free, whole=None)
    edits = best_edits(actions, actions.true, lambda some: -some.numbers[:, 0], is_linear=True)
    assert actions.frame(edits)["loans"].tolist() == [0, 0, 7]


def test_the_search_crosses_a_tree_s_threshold():
    X = np.random.default_rng(0).uniform(size=(200, 3))
    model = DecisionTreeClassifier(max_depth=1).fit(X, X[:, 1] > 0.5)
    found = ma.disclose(
        model, X, radius=0.2, moves="any", standardize=False, **QUICK | {"draws": 9}
    )
    short = model.tree_.threshold[0] - X[:, 1]
    assert found.edits.index.tolist() == np.flatnonzero((short > 0) & (short < 0.2)).tolist()


@pytest.mark.slow
def test_copies_of_boosted_trees_vary():
    X = np.random.default_rng(0).normal(size=(300, 3))
    model = HistGradientBoostingClassifier(max_iter=15).fit(X, X.sum(axis=1) > 0)
    found = ma.disclose(model, X, radius=0.5, kappa=0.5, shares=[0, 0.7], draws=20, rng=0)
    assert "bootstrap samples" in found.describe()
    assert (found.curve["mean_stderr"] > 0).all()
    assert (found.curve["top"] < 1).all()


def test_a_model_that_takes_no_edits_still_gets_the_paper_s_answer():
    X = pd.DataFrame({"x": np.linspace(0, 1, 60), "code": np.tile([0.5, 2.5], 30)})
    encoder = make_column_transformer((OneHotEncoder(), ["code"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(X, X["x"] > 0.5)
    found = ma.disclose(model, X, radius=0.5, **QUICK)
    assert found.to_dict()["attack"] is None
    assert "No attack was tried" in found.describe()
    with pytest.raises(ma.InputError, match="hold it fixed"):
        ma.disclose(model, X, radius=0.5, moves="any", **QUICK)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"moves": "all"}, "moves must be one of"),
        ({"bounds": {"home": (0, 1)}}, "no column of numbers"),
        ({"bounds": {"income": (2, 1)}}, "the greatest 'income'"),
        ({"bounds": {"income": 2}}, "a least and a greatest"),
        ({"whole": ["income"]}, "not whole"),
    ],
)
def test_bad_limits(options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.disclose(*mixed(), radius=1, **options, **QUICK)


@pytest.mark.slow
def test_the_command(cli):
    command = ["disclose", EXAMPLES / "loans.csv", "--target", "repaid", "--radius", 0.4]
    command += ["--kappa", 0.5, "--shares", "0,0.9", "--moves", "any", "--json"]

    def informed(*flags):
        return cli(*command, *flags).json["attack"][-1]["approved"]

    assert informed("--bounds", "INCOME=:0", "--fixed", "years") < informed("--plot", "p.png")
    assert "COLUMN=LOW:HIGH" in cli(*command, "--bounds", "income=3").err
