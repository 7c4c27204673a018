import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import special
from scipy.spatial import distance
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from support import EXAMPLES, SHARED, classification, needs_shared

import multiagentic as ma
from multiagentic.disclosure import explanations, sphere_certainty, sphere_threshold

LOANS = EXAMPLES / "loans.csv"
LIMITS = "--radius=0.4", "--kappa=0.4"


def line():
    """Points on a line, refused below 0.5, and the exact class of thresholds."""
    X = np.repeat(np.linspace(0.025, 0.975, 20), 1 + np.arange(20) % 3)[:, None]
    model = LogisticRegression().fit([[0], [1]], [0, 1])
    return model, X, {"space": ma.ThresholdVersionSpace, "standardize": False}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((0.3, 0.1, 2), 0.164168),
        ((0.5, 0.2, 3), 0.236783),
        ((0.8, 0.3, 10), 0.309961),
        ((0.04, 0.1, 7), 1),
    ],
)
def test_the_sphere_s_known_values(arguments, expected):
    assert sphere_certainty(*arguments) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("d", [10**4, 10**8, 10**12])
def test_the_sphere_tends_to_a_normal_law(d):
    radius = d**-0.5
    assert sphere_certainty(0.6, radius, d) == pytest.approx(
        special.erf(0.5 / 0.75 / 2**0.5), rel=1e-3
    )
    assert sphere_threshold(sphere_certainty(0.6, radius, d), radius, d) == pytest.approx(
        0.6, abs=1e-6
    )


def test_the_walk_reaches_the_sphere_s_closed_form():
    angles = np.arange(1440) * np.pi / 720
    X = np.c_[np.cos(angles), np.sin(angles)]
    shown, half = X[np.abs(X[:, 0]) > 0.5], np.arcsin(0.1)
    space = ma.LinearVersionSpace(shown, shown[:, 0] > 0, prior="sphere", intercept=False)
    found = space.certainty(
        [[-np.sin(half), np.cos(half)]], [[np.sin(half), np.cos(half)]], draws=40_000, rng=0
    )
    assert found["certainty"][0] == pytest.approx(
        sphere_certainty(0.5, 0.2, 2), abs=4 * found["stderr"][0] + 0.002
    )


@pytest.mark.parametrize("threshold", [0, 0.1, 0.3])
def test_metrics_against_every_pair(threshold):
    model, X, options = line()
    found = ma.disclose(
        model, X, radius=0.32, kappa=0.5, thresholds=[threshold], **options
    ).curve.iloc[0]
    x = X[:, 0]
    edge = np.abs(x - 0.5)[np.abs(x - 0.5) > threshold].min()
    probability = np.clip((x - 0.5 + edge) / (2 * edge), 0, 1)
    gains = np.sort(
        [
            probability[j] - probability[i]
            for i in range(len(x))
            for j in range(len(x))
            if x[i] < 0.5 < x[j] < x[i] + 0.32
        ]
    )
    top = np.repeat(gains, 20)[-len(gains) :].mean()
    assert found[["max", "top", "mean"]].tolist() == pytest.approx([gains[-1], top, gains.mean()])


@pytest.mark.slow
def test_the_first_safe_level_or_a_plain_statement():
    model, X, options = line()
    found = ma.disclose(model, X, radius=0.06, kappa=0.21, thresholds=np.arange(9) / 20, **options)
    assert (found.level, len(found.publish)) == (0.1, np.sum(np.abs(X - 0.5) > 0.1))
    none = ma.disclose(model, X, radius=0.06, kappa=0.01, **options)
    assert (none.level, len(none.publish)) == (None, 0)
    assert "No level that was tried is safe" in repr(none)
    with pytest.warns(ma.ResultWarning, match="Not tested"):
        assert not ma.disclose(model, X, radius=0.01, kappa=0, **options).tested
    assert "found no edit" in repr(
        ma.disclose(model, X, radius=0.01, kappa=0, moves="any", **options)
    )
    assert len(none.plot().axes) == 2


def test_the_plot_goes_on_given_axes_and_a_notebook_shows_the_curve():
    model, X, options = line()
    found = ma.disclose(model, X, radius=0.06, kappa=0.21, thresholds=[0, 0.1], **options)
    figure, (left, right) = pyplot.subplots(1, 2)
    assert found.plot(ax=right) is figure
    assert (left.has_data(), right.get_ylabel()) == (False, "boundary certainty")
    assert "<th>max_stderr</th>" in found._repr_html_()
    assert "a margin up to 0.1" in found._repr_html_()


@pytest.mark.slow
@pytest.mark.parametrize("model", [LogisticRegression(), ExtraTreesClassifier(5, random_state=0)])
def test_pairs_against_every_distance(model):
    X, y, *_ = classification(1500, 3)
    X = pd.DataFrame(X * [1, 50, 1], columns=list("abc"), index=np.arange(1500) + 7).assign(
        c=lambda f: f["c"].round()
    )
    found = ma.disclose(
        model.fit(X, y),
        X,
        radius=0.25,
        kappa=1,
        fixed=["c"],
        favourable=0,
        shares=[0.5],
        draws=400 if hasattr(model, "coef_") else 4,
        rng=0,
    )
    points, wanted = (X - X.mean()) / X.std(ddof=0), model.predict(X) == 0
    close = (distance.cdist(points, points) < 0.25) & np.equal.outer(*[X["c"].to_numpy()] * 2)
    expected = np.argwhere(close & np.outer(~wanted, wanted)) + 7
    assert len(expected) > 50
    assert sorted(found.pairs[["refused", "favoured"]].to_numpy().tolist()) == expected.tolist()
    assert ("linear" in repr(found)) == hasattr(model, "coef_")


def test_shares_are_taken_class_by_class_and_access_follows():
    X, y, *_ = classification(200, 2)
    model = LogisticRegression().fit(X, y)
    found = ma.disclose(model, X, radius=0.5, kappa=1, shares=[0.3], metric="mean", rng=0)
    margins = pd.Series(np.abs(model.decision_function(X))).groupby(model.predict(X))
    assert list(found.publish) == list(np.flatnonzero(margins.rank(pct=True) > 0.3))
    groups = np.where(X[:, 0] > 0, "east", "west")
    expected = pd.Series(np.isin(range(200), found.publish)).groupby(groups).mean()
    assert found.access(groups)["access"].tolist() == expected.tolist()


@pytest.mark.slow
def test_workers_change_nothing():
    X, y, *_ = classification(100, 2)
    model = LogisticRegression().fit(X, y)
    one, two = (ma.disclose(model, X, radius=0.5, kappa=0.5, rng=0, jobs=jobs) for jobs in (1, 2))
    assert one.curve.equals(two.curve)


@pytest.mark.parametrize("pool", [4000, 60])
def test_medoids_of_clear_clusters(pool, monkeypatch):
    monkeypatch.setattr(explanations, "_POOL_ROWS", pool)
    rng = np.random.default_rng(0)
    clusters = rng.normal(size=(4, 50, 2)) + 30 * np.arange(4)[:, None, None]
    expected = [
        50 * k + distance.cdist(one, one).sum(axis=1).argmin() for k, one in enumerate(clusters)
    ]
    assert (
        explanations.select_examples(clusters.reshape(200, 2), "medoids", 4, rng).tolist()
        == expected
    )


def test_mmd_critic_against_its_objectives():
    points = np.random.default_rng(0).normal(size=(60, 2))
    squares = distance.cdist(points, points, "sqeuclidean")
    K, chosen = np.exp(-squares / np.median(squares[squares > 0])), []
    for size in range(20):
        if size < 18:
            fits = {
                i: 2 * K[[*chosen, i]].mean() - K[np.ix_(*[[*chosen, i]] * 2)].mean()
                for i in range(60)
            }
        else:
            witness = np.abs(K.mean(axis=0) - K[chosen[:18]].mean(axis=0))
            fits = {
                i: witness[i] + np.linalg.slogdet(K[np.ix_(*[[*chosen[18:], i]] * 2)])[1]
                for i in range(60)
            }
        chosen.append(max(fits.keys() - set(chosen), key=fits.get))
    assert explanations.mmd_critic(points, np.arange(60), 20).tolist() == chosen


@pytest.mark.slow
def test_the_command_with_a_fitted_model_of_the_user_s_own(cli):
    Path("lender.py").write_text(
        "import pandas as pd\nfrom sklearn.linear_model import LogisticRegression\n"
        f"rows = pd.read_csv({str(LOANS)!r})\n"
        "model = LogisticRegression().fit(rows[['debt', 'income']], rows['repaid'])\n"
    )
    flags = (
        "--model=lender:model",
        "--fixed=Debt",
        "--group=region",
        "--out=safe.csv",
        "--plot=a.png",
    )
    found = cli("disclose", LOANS, *LIMITS, *flags, "--json").json
    safe, rows = (
        pd.read_csv("safe.csv"),
        pd.read_csv(LOANS).iloc[np.array(found["publish"], int) - 1],
    )
    assert list(safe.columns) == ["debt", "income", "model decision"]
    assert safe["income"].tolist() == rows["income"].tolist()
    assert (found["favourable"], set(found["access"])) == ("yes", {"north", "south"})


@pytest.mark.slow
@needs_shared
def test_all_the_credit_rows(cli):
    flags = "--target=NoDefaultNextMonth", "--fixed=Married,Single", "--shares=0,0.3", "--json"
    found = cli("disclose", SHARED / "data/credit/default.csv", *LIMITS, *flags).json
    assert (found["curve"][0]["kept"], found["level"], found["notes"]) == (30_000, 0.3, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--target"),
        (["--target=years"], "two classes"),
        (["--target=repaid", "--fixed=height"], "no column 'height'"),
        (["--target=repaid", "--favourable=maybe"], "no or yes"),
        (["--target=repaid", "--shares=2"], r"\[0, 1\]"),
        (["--target=repaid", "--shares=a"], "numbers"),
        (["--target=repaid", "--explanations=medoids", "--count=5000"], "at most 1,000"),
    ],
)
def test_bad_input(cli, flags, message):
    done = cli("disclose", LOANS, *LIMITS, *flags)
    assert done.status == 2
    assert re.search(message, done.err)


def test_the_form_of_a_frame_hides_no_pair():
    X, y, *_ = classification(200, 2)
    X = pd.DataFrame(X, columns=["a", "b"]).assign(c=y == 1)
    model, options = (
        LogisticRegression().fit(X, y),
        {"radius": 1.2, "kappa": 1, "shares": [0.5], "rng": 0},
    )
    plain, boxed = (ma.disclose(model, form, **options).pairs for form in (X, X.astype(object)))
    assert plain.equals(boxed)
    assert (X["c"][plain["refused"]].to_numpy() != X["c"][plain["favoured"]].to_numpy()).any()
    with pytest.raises(ma.InputError, match="same label"):
        ma.disclose(model, pd.concat([X, X]), **options)
    with pytest.raises(ma.InputError, match="'name' has 200 categories"):
        ma.disclose(model, X.assign(name=X.index.astype(str)), **options)


def test_a_wide_forest_is_retrained_on_its_own_labels():
    X, y, *_ = classification(30, 40)
    model = ExtraTreesClassifier(
        9, min_samples_leaf=2, class_weight={"bad": 1, "good": 2}, random_state=0
    )
    model.fit(X, np.where(y, "good", "bad"))
    found = ma.disclose(model, X, radius=99, kappa=1, shares=[0], favourable="bad", draws=6, rng=0)
    assert "retrained" in repr(found)
    assert found.curve["mean"][0] > 0.5
