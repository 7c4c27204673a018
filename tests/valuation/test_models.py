"""Games of rows and features, and what is done with their values."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import make_scorer, mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from support import brute_shapley, classification, coalitions, regression

import multiagentic as ma


@pytest.mark.slow
@pytest.mark.parametrize("form", [np.array, sparse.coo_matrix, pd.DataFrame, np.ndarray.tolist])
def test_providers_against_a_loop(form):
    X, y, X_test, y_test = classification(40, 3)
    owner = np.arange(40) % 4
    masks = [team[owner] for team in coalitions(4)[1:]]
    values = [0] + [SVC().fit(X[mask], y[mask]).score(X_test, y_test) for mask in masks]
    names = np.array(list("dcba"))[owner]
    with pytest.warns(ma.ResultWarning, match="Guessing alone"):
        found = ma.value_data(
            SVC(), form(X), y, form(X_test), y_test, groups=names, method="shapley"
        )
    assert dict(found.payoffs) == pytest.approx(
        dict(zip("dcba", brute_shapley(values), strict=True))
    )


def test_features_against_a_loop_with_a_scorer_and_its_baseline():
    X, y, X_test, y_test = regression(30, 4)
    values = [-mean_squared_error(y_test, np.full(40, y.mean()))]
    for mask in coalitions(3)[1:, [0, 0, 1, 2]]:
        values.append(
            -mean_squared_error(
                y_test, LinearRegression().fit(X[:, mask], y).predict(X_test[:, mask])
            )
        )
    X, X_test = (pd.DataFrame(part, columns=list("abcd")) for part in (X, X_test))
    found = ma.value_features(
        LinearRegression(),
        X,
        y,
        X_test,
        y_test,
        groups={"pair": ["a", "b"]},
        method="shapley",
        scoring=make_scorer(mean_squared_error, greater_is_better=False),
    )
    assert list(found.payoffs.index) == ["pair", "c", "d"]
    assert [found.empty_score, *found.payoffs] == pytest.approx([values[0], *brute_shapley(values)])


def test_a_wide_feature_game_is_sampled_and_finds_the_signal():
    X = np.random.default_rng(0).normal(size=(400, 40))
    y = X[:, 7] + X[:, 21]
    found = ma.value_features(Ridge(), X[:300], y[:300], X[300:], y[300:], rng=0)
    assert (found.exact, found.calls, set(found.table["player"][:2])) == (False, 5000, {7, 21})


def test_a_pipeline_gets_the_user_s_frame():
    X = pd.DataFrame({"colour": list("rgrgrgrg")}, index=list("abcdefgh"))
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["colour"]))
    y = ["ripe", "raw"] * 4
    found = ma.value_data(
        make_pipeline(encoder, LogisticRegression()), X, y, X, y, method="leave-one-out"
    )
    assert (list(found.payoffs.index), found.score) == (list("abcdefgh"), 1)


def test_empty_and_one_class_coalitions():
    X, y, X_test, y_test = classification(12, 2)
    game = ma.value_data(LogisticRegression(), X, y, X_test, y_test, method="random").game
    assert game.values([y == 1, y == 5]).tolist() == [np.mean(y_test == 1), 0]
    found = ma.value_data(
        LogisticRegression(), X, y, X_test, y_test, method="random", scoring="roc_auc"
    )
    assert (found.empty_score, found.game.values([y == 1])[0]) == (0.5, 0)


@pytest.mark.slow
@pytest.mark.parametrize("compiled", [True, False])
def test_failed_fits_are_counted(compiled):
    X, y, X_test, y_test = classification(8, 2)
    small = sum(team.sum() < 4 and len(set(y[team])) > 1 for team in coalitions(8))
    with pytest.warns(ma.ResultWarning, match=f"{small} of 255 utility calls failed.*n_neighbors"):
        found = ma.value_data(KNeighborsClassifier(4), X, y, X_test, y_test, compiled=compiled)
    assert found.failures == small > 0
    assert "failed" in repr(found)


def test_a_model_that_never_fits_is_an_error():
    X, y, X_test, y_test = classification(8, 2)
    X[0, 0] = np.nan
    with pytest.raises(ma.InputError, match="NaN"):
        ma.value_data(LogisticRegression(), X, y, X_test, y_test)


@pytest.mark.slow
def test_an_unset_random_state_follows_the_seed_and_not_the_workers():
    def payoffs(**options):
        model = make_pipeline(ExtraTreesClassifier(2))
        return ma.value_data(
            model, *classification(20, 4), method="leave-one-out", **options
        ).payoffs

    assert payoffs(rng=1).equals(payoffs(rng=1, jobs=2))
    assert not payoffs(rng=1).equals(payoffs(rng=2))


def test_suspects_are_mostly_the_flipped_rows():
    X, y, X_test, y_test = classification(150, 4, tests=300)
    y[:20] = 1 - y[:20]
    found = ma.value_data(LogisticRegression(), X, y, X_test, y_test, method="banzhaf", rng=0)
    flagged = found.suspects()
    assert stats.hypergeom.sf((flagged.index < 20).sum() - 1, 150, 20, len(flagged)) < 1e-6
    assert (flagged["label"] != flagged["predicted"]).all()


@pytest.mark.slow
def test_curves_against_a_loop():
    X, y, X_test, y_test = regression(20, 3)
    found = ma.value_data(Ridge(), X, y, X_test, y_test, method="leave-one-out", rng=0)
    curves, best = found.curves(steps=4), pd.Index(found.table["player"])
    scores = curves.table.set_index(["action", "order", "share"])["score"]
    for point, rows in {
        ("remove", "best", 0.25): best[5:],
        ("remove", "worst", 0.25): best[:15],
        ("add", "best", 0.25): best[:5],
        ("add", "worst", 0.25): best[15:],
    }.items():
        assert scores[point] == pytest.approx(Ridge().fit(X[rows], y[rows]).score(X_test, y_test))
    assert "flatters" in repr(curves)
    assert (len(curves.plot().axes), len(found.plot().axes)) == (2, 1)


@pytest.mark.slow
def test_curve_intervals_cover_the_true_score():
    X, y, X_test, y_test = regression(20, 3, tests=100_000)
    true = -np.abs(Ridge().fit(X, y).predict(X_test) - y_test).mean()
    found = ma.value_data(
        Ridge(), X, y, X, y, method="random", rng=0, scoring="neg_mean_absolute_error"
    )
    points = [
        found.curves(X_test=X_test[part], y_test=y_test[part], steps=1).table.iloc[0]
        for part in np.arange(6000).reshape(60, 100)
    ]
    assert sum(not point["low"] <= true <= point["high"] for point in points) <= stats.binom.ppf(
        0.999, 60, 0.05
    )
    assert max(point["high"] - point["low"] for point in points) < 0.3


def test_a_column_transformer_loses_the_columns_that_are_left_out():
    X, y, X_test, y_test = regression(30, 4)
    frames = [pd.DataFrame(part, columns=list("abcd")) for part in (X, X_test)]
    first = make_column_transformer(
        ("passthrough", ["d", "a"]), ("passthrough", slice(1, 2)), remainder="passthrough"
    )
    found, plain = (
        ma.value_features(model, frames[0], y, frames[1], y_test, method="shapley").payoffs
        for model in (make_pipeline(first, Ridge()), Ridge())
    )
    assert found.tolist() == pytest.approx(plain.tolist())


def test_a_class_that_a_coalition_lacks_has_probability_zero():
    X, y, X_test, y_test = classification(60, 3, classes=3)
    found = ma.value_data(
        LogisticRegression(), X, y, X_test, y_test, groups=y, scoring="neg_brier_score"
    )
    probabilities = np.c_[
        LogisticRegression().fit(X[y < 2], y[y < 2]).predict_proba(X_test), np.zeros(60)
    ]
    expected = -((probabilities - np.eye(3)[y_test]) ** 2).sum(axis=1).mean()
    assert found.game.value([0, 1]) + found.empty_score == pytest.approx(expected)


@pytest.mark.slow
def test_hidden_seeds_and_global_settings_reach_the_workers():
    X, y, X_test, y_test = classification(30, 2)
    X, X_test = (pd.DataFrame(part, columns=["a", "b"]) for part in (X, X_test))
    grid = {"estimator": [ExtraTreesClassifier(1)]}
    search = GridSearchCV(OneVsRestClassifier(SVC()), grid, cv=KFold(2, shuffle=True))
    model = make_pipeline(StandardScaler(), make_column_transformer(("passthrough", ["b"])), search)
    with sklearn.config_context(transform_output="pandas"):
        one, two = (
            ma.value_data(model, X, y, X_test, y_test, method="leave-one-out", rng=0, jobs=j)
            for j in (1, 2)
        )
    assert one.payoffs.equals(two.payoffs)


def test_groups_go_by_the_frame_s_index():
    X, y, X_test, y_test = regression(12, 2)
    X, X_test, groups = pd.DataFrame(X), pd.DataFrame(X_test), pd.Series(list("aaabbbbbcccc"))
    one, other = (
        ma.value_data(Ridge(), X, y, X_test, y_test, groups=g) for g in (groups, groups[::-1])
    )
    assert one.payoffs.equals(other.payoffs)


@pytest.mark.parametrize("unit", [1e-300, 1e300])
@pytest.mark.parametrize(("column", "message"), [("a", "numbers in 'a'"), ("y", "targets")])
def test_numbers_whose_squares_are_lost_are_refused(cli, column, message, unit):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["a", "b", "y"])
    frame.assign(**{column: frame[column] * unit}).to_csv("data.csv", index=False)
    done = cli("value", "data.csv", "--target=y", "--task=regression", "--no-store")
    assert (done.status, message in done.err) == (2, True)
