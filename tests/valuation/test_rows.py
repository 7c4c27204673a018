"""Out-of-fold values, suspects, and the command on a whole file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.datasets import load_digits
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier
from support import EXAMPLES, classification, regression

import multiagentic as ma
from multiagentic.valuation import value_rows

ORCHARDS = EXAMPLES / "orchards.csv"


def flipped(rows=400, classes=2):
    """The first tenth of the labels are wrong."""
    X, y, *_ = classification(rows, 4, classes=classes)
    is_flipped = np.arange(rows) < rows // 10
    return X, (y + is_flipped) % classes, is_flipped


def test_a_fold_for_each_row_is_leave_one_out():
    X, y, *_ = classification(24, 3)
    expected = cross_val_predict(GaussianNB(), X, y, cv=LeaveOneOut(), method="predict_proba")
    found = value_rows(GaussianNB(), X, y, folds=99, repeats=1, rng=0)
    assert found.payoffs.tolist() == pytest.approx(expected[np.arange(24), y])
    assert (found.folds, found.stderr) == (24, None)


@pytest.mark.parametrize("targets", [1, 2])
def test_numbers_and_weights_against_leave_one_out(targets):
    X, y, *_ = regression(15, 3)
    y, weights = np.c_[y, -2 * y][:, :targets], np.arange(1.0, 16)
    expected = cross_val_predict(Ridge(), X, y, cv=15, params={"sample_weight": weights})
    found = value_rows(make_pipeline(Ridge()), X, y, folds=15, repeats=1, sample_weight=weights)
    errors = (expected.reshape(y.shape) - y) ** 2
    assert found.payoffs.tolist() == pytest.approx(-errors.mean(axis=1))


@pytest.mark.slow
def test_standard_errors_are_the_spread_over_seeds():
    X, y, *_ = regression(60, 8)
    runs = [value_rows(Ridge(), X, y, folds=2, rng=seed) for seed in range(30)]
    spread = np.var([run.payoffs for run in runs], axis=0, ddof=1)
    claimed = np.mean([run.stderr**2 for run in runs], axis=0)
    assert np.median(claimed / spread) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("classes", [2, 3])
def test_suspects_are_the_flipped_rows_in_order_of_evidence(classes):
    X, y, is_flipped = flipped(classes=classes)
    found = value_rows(LogisticRegression(), X, y, rng=0)
    suspects = found.suspects()
    assert roc_auc_score(is_flipped, -found.payoffs) > 0.9
    assert stats.hypergeom.sf(is_flipped[suspects.index].sum() - 1, 400, 40, len(suspects)) < 1e-15
    assert stats.spearmanr(suspects["probability"], range(len(suspects))).statistic > 0.8
    assert (suspects["label"] != suspects["predicted"]).all()


@pytest.mark.slow
def test_digits_beside_cross_validation_and_cleanlab():
    X, truth = load_digits(return_X_y=True)
    rng, model = np.random.default_rng(0), LogisticRegression(tol=1e-3)
    is_flipped = rng.random(len(truth)) < 0.1
    y = (truth + is_flipped * rng.integers(1, 10, len(truth))) % 10
    found = value_rows(model, X / 16, y, rng=0)
    plain = cross_val_predict(model, X / 16, y, method="predict_proba")
    ours, theirs = found.payoffs, plain[np.arange(len(y)), y]
    assert roc_auc_score(is_flipped, -ours) >= roc_auc_score(is_flipped, -theirs)
    hits = is_flipped[found.suspects().index]
    assert min(hits.mean(), hits.sum() / is_flipped.sum()) > 0.85
    issues = pytest.importorskip("cleanlab.filter").find_label_issues(y, plain, n_jobs=1)
    assert hits.sum() >= is_flipped[issues].sum()
    assert hits.mean() >= is_flipped[issues].mean()


def test_where_one_class_is_mislabelled_the_suspects_are_its_rows():
    X, truth, *_ = classification(2000, 4)
    is_flipped = (truth == 1) & (np.arange(2000) % 10 < 3)
    found = value_rows(LogisticRegression(), X, truth ^ is_flipped, repeats=1, rng=0)
    suspects = found.suspects().index
    lowest = found.payoffs.nsmallest(len(suspects)).index
    assert is_flipped[suspects].mean() > max(0.8, is_flipped[lowest].mean())


def test_clean_separable_rows_have_no_suspects():
    X = np.r_[np.arange(20.0), 100 + np.arange(20.0)][:, None]
    assert value_rows(GaussianNB(), X, X[:, 0] > 50, rng=0).suspects().empty
    assert value_rows(Ridge(1e-12), X, 2 * X[:, 0], rng=0).suspects().empty


def test_wrong_numbers_are_suspects():
    X, y, *_ = regression(200, 3)
    y[[5, 50]] += [8, -6]
    assert value_rows(Ridge(), X, y, rng=0).suspects().index[:2].tolist() == [5, 50]


@pytest.mark.parametrize(
    ("model", "note", "least"),
    [(RidgeClassifier(), "margins", 0.85), (SVC(decision_function_shape="ovo"), "votes", 0.8)],
)
def test_a_classifier_without_probabilities(model, note, least):
    X, y, is_flipped = flipped(200, classes=3)
    with pytest.warns(ma.ResultWarning, match=note):
        found = value_rows(model, X, y, rng=0)
    assert roc_auc_score(is_flipped, -found.payoffs) > least


def test_frames_sparse_matrices_and_texts():
    X, y, _ = flipped(60)
    counts = np.round(3 * np.exp(X)).astype(int)
    texts = [" ".join(np.repeat(["aa", "bb", "cc", "dd"], row)) for row in counts]
    frame = pd.DataFrame(counts, index=[f"r{i}" for i in range(60)])
    plain, named, thin = (
        value_rows(MultinomialNB(), form, np.array(["no", "yes"])[y], rng=1)
        for form in (counts, frame, sparse.coo_array(counts))
    )
    words = value_rows(make_pipeline(CountVectorizer(), MultinomialNB()), texts, y, rng=1)
    for other in (named, thin, words):
        assert other.payoffs.tolist() == pytest.approx(plain.payoffs.tolist())
    assert list(named.payoffs.index) == list(frame.index)
    assert len(named.to_dict()["stderr"]) == 60
    assert named.plot().axes[0].get_title() == "Out-of-fold value"


@pytest.mark.slow
def test_workers_do_not_change_the_answer():
    X, y, _ = flipped(200)
    one, two = (value_rows(ExtraTreeClassifier(), X, y, rng=3, jobs=jobs) for jobs in (1, 2))
    assert one.payoffs.equals(two.payoffs)
    assert one.suspects().equals(two.suspects())


def test_weak_evidence_is_said():
    X, y, _ = flipped(100)
    with pytest.warns(ma.ResultWarning, match="no better than the commonest class"):
        value_rows(DummyClassifier(), X, y, rng=0)
    y[7] = 5
    with pytest.warns(ma.ResultWarning, match="such as 5, have under 5 rows"):
        assert value_rows(GaussianNB(), X, y, rng=0).payoffs[7] == 0


def test_a_time_limit_leaves_whole_repeats():
    X, y, _ = flipped(100)
    with pytest.warns(ma.ResultWarning, match="after 1 of 4 repeats"):
        found = value_rows(GaussianNB(), X, y, time_limit=0, rng=0)
    assert found.payoffs.equals(value_rows(GaussianNB(), X, y, repeats=1, rng=0).payoffs)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"folds": 1}, "folds"),
        ({"repeats": 0}, "repeats"),
        ({"time_limit": -1}, "time_limit"),
        ({"sample_weight": [1, 2]}, "20 entries"),
        ({"sample_weight": [-1] * 20}, "negative"),
        ({"y": [0, 1]}, "same rows"),
        ({"y": pd.Series([0, "a"] * 10)}, "mixes text"),
        ({"X": np.full((20, 2), np.nan)}, "fails in cross-validation.*NaN"),
        ({"estimator": Ridge(), "y": ["a", "b"] * 10}, "needs a classifier"),
        ({"estimator": GaussianNB}, "expected a scikit-learn estimator"),
    ],
)
def test_bad_input(change, message):
    X, y, _ = flipped(20)
    with pytest.raises(ma.InputError, match=message):
        value_rows(**{"estimator": GaussianNB(), "X": X, "y": y} | change)


def test_past_the_least_core_s_limit_the_default_is_out_of_fold():
    data = classification(5001, 2)
    with pytest.warns(ma.ResultWarning, match="at most 5,000 rows"):
        found = ma.value_data(GaussianNB(), *data, rng=0)
    rows = value_rows(GaussianNB(), *data[:2], rng=0)
    assert (found.method, found.exact) == ("out-of-fold", False)
    assert found.payoffs.equals(rows.payoffs)
    assert found.suspects().equals(rows.suspects())
    with pytest.raises(ma.InputError, match="out-of-fold"):
        ma.value_data(GaussianNB(), *data, method="least-core")


def test_suspects_do_not_depend_on_the_method():
    X, y, _ = flipped(100)
    found = ma.value_data(GaussianNB(), X, y, X, y, method="random", rng=0).suspects()
    assert found.index.equals(value_rows(GaussianNB(), X, y, rng=0).suspects().index)


@pytest.mark.slow
def test_the_command_values_and_searches_every_row(cli):
    flags = "--target=grade", "--players=rows", "--ignore=orchard", "--suspects", "--json"
    whole = cli("value", ORCHARDS, *flags, "--method=out-of-fold", "--out=a.csv", "--plot=a.png")
    split = cli("value", ORCHARDS, *flags, "--method=random", "--out=b.csv")
    frame = pd.read_csv(ORCHARDS)
    assert list(whole.json["payoffs"]) == [str(row + 1) for row in frame.index]
    names = [one["player"] for one in whole.json["suspects"]]
    assert names == [one["player"] for one in split.json["suspects"]]
    assert set(names) - set(split.json["payoffs"])  # some are test rows
    for name in ("a.csv", "b.csv"):
        saved = pd.read_csv(name).dropna(subset="suggested_label")
        assert set(saved["player"].astype(str)) == set(names)
        rows = frame.iloc[saved["file_row"] - 2]
        assert (rows["grade"].to_numpy() != saved["suggested_label"].to_numpy()).all()
        assert rows["orchard"].mode()[0] == "Ridge"


@pytest.mark.slow
def test_the_command_on_a_long_file_with_weights_and_a_plain_model(cli):
    X, y, *_ = regression(7200, 2)
    weights = 1.0 + np.arange(7200) % 3
    pd.DataFrame(X, columns=["a", "b"]).assign(W=weights, y=y).to_csv("long.csv", index=False)
    Path("own_line.py").write_text(
        "from sklearn.linear_model import Ridge\n"
        "class Line:\n"
        "    def fit(self, X, y, sample_weight): self.inner = Ridge().fit(X, y, sample_weight)\n"
        "    def predict(self, X): return self.inner.predict(X)\n"
    )
    flags = "--target=y", "--players=rows", "--model=own_line:Line", "--sample-weight=w", "--json"
    found = cli("value", "long.csv", *flags).json
    expected = value_rows(Ridge(), X, y, sample_weight=weights, rng=0).payoffs
    assert list(found["payoffs"].values()) == pytest.approx(expected.tolist(), abs=1e-9)
    assert "at most 5,000 rows" in found["notes"][0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--method=out-of-fold", "needs --players rows"),
        ("--suspects", "needs --players rows"),
        ("--sample-weight=colour", "column of numbers"),
        ("--time-limit=-1", "time_limit"),
    ],
)
def test_bad_flags(cli, flag, message):
    done = cli("value", ORCHARDS, "--target=grade", flag)
    assert (done.status, message in done.err) == (2, True)


@pytest.mark.parametrize("count", [1, 2])
def test_a_rare_class_does_not_make_suspects_of_the_other_rows(count):
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = np.where(X[:, 0] + np.random.default_rng(1).normal(size=600) > 0, "high", "low")
    before = value_rows(GaussianNB(), X, y, repeats=1, rng=0).suspects()
    y[:count] = "rare"
    with pytest.warns(ma.ResultWarning, match="under 5 rows"):
        after = value_rows(GaussianNB(), X, y, repeats=1, rng=0).suspects()
    assert len(after) == pytest.approx(len(before), rel=0.15)


def test_numbers_held_as_objects_are_numbers():
    X, y, *_ = regression(30, 2)
    found = value_rows(Ridge(), X, y.astype(object), repeats=1, rng=0)
    assert found.payoffs.equals(value_rows(Ridge(), X, y, repeats=1, rng=0).payoffs)


def test_a_classifier_is_not_fitted_on_measurements():
    data = regression(30, 2)
    with pytest.raises(ma.InputError, match="needs a regressor"):
        value_rows(LogisticRegression(), *data[:2])
    with pytest.raises(ma.InputError, match="continuous"):
        ma.value_features(LogisticRegression(), *data, scoring="r2")
