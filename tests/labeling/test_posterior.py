"""The method posterior: any answers, named classes, estimators, prices and its records."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import multiagentic as ma
from multiagentic.labeling import simulate
from multiagentic.models import LinearClass, StumpClass

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
Y = X @ [2, -1, 0] + RNG.normal(size=300) > 0.5
LINEAR = LinearClass(X * [1, 1e6, 1e-3] + 50)
VOTES = Y ^ (RNG.random((6, 300)) < np.linspace(0.35, 0.05, 6)[:, None])
ANIMALS = [["cat", "dog", "hen"], ["cat", "hen", "hen"], ["cat", "cat", "hen"]]
KINDS = {
    "linear": (LINEAR, {}),
    "candidates": (VOTES, {}),
    "stumps": (StumpClass(X.round()), {}),
    "estimator": (DecisionTreeClassifier(max_depth=3), {"X": X}),
}


def begin(kind, **options):
    hypotheses, rows = KINDS[kind]
    return ma.Labeling(hypotheses, method="posterior", rng=0, **rows, **options)


def resume(kind, path, **options):
    hypotheses, rows = KINDS[kind]
    return ma.Labeling.load(path, **(rows and {"estimator": hypotheses, **rows}), **options)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_it_spends_the_budget_on_labels_that_no_model_fits(kind):
    prices = np.tile([1, 2.5], 150)
    end = simulate(begin(kind, budget=40, prices=prices), "myopic", truth=Y, batch=7, rng=0)
    table = end.labels
    bought = table["answer"].isin(["yes", "no"])
    assert (end.status, end.spent) == ("budget", prices[bought].sum())
    assert 39 < end.spent <= 40
    assert (prices[bought] == 1).mean() > 0.5
    assert table["label"].isin(["yes", "no"]).all()
    assert (table["label"] == table["answer"])[bought].all()
    assert ((table["prediction"] == "yes") == Y).mean() > 0.65
    assert "No more labels" not in repr(end)
    json.dumps(end.to_dict(), allow_nan=False)
    assert end.plot(ax=pyplot.subplots()[1]).axes[0].lines


@pytest.mark.parametrize("kind", ["linear", "stumps"])
def test_the_model_in_plain_numbers_gives_the_predictions(kind):
    end = simulate(begin(kind, budget=30), "honest", truth=Y, batch=10)
    assert (KINDS[kind][0].predict(end.model) == (end.labels["prediction"] == "yes")).all()


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_saving_and_undoing_change_nothing(kind):
    job = begin(kind, labels={0: Y[0], 1: Y[1]}, budget=25)
    while asked := job.ask(count=10):
        before = job.result().to_dict()
        job.save("r.json")
        job.tell(asked[:1], [None])
        assert job.undo() == asked[0]
        for one in (job, resume(kind, "r.json")):
            assert (one.ask(count=10), one.result().to_dict()) == (asked, before)
        job.tell(asked, Y[asked])
    job.save("r.json")
    assert resume(kind, "r.json", budget=26).ask()


def test_a_saved_file_of_the_method_opens():
    job = ma.Labeling.load(Path(__file__).with_name("record-1-posterior.json"))
    now = job.result()
    assert (now.method, now.spent, now.candidates, job.ask()) == ("posterior", 2, ["mid"], [])
    assert now.labels["answer"].tolist() == ["cat", "hen", "skip", ""]


@pytest.mark.parametrize(
    "labels",
    [
        {"b": "yes", "d": 0},
        pd.Series({"d": False, "b": True}),
        [None, 1, np.nan, 0],
        pd.Series([pd.NA, "Yes", "", "no"]),
        pd.Series([np.nan, 1.0, np.nan, 0.0]),
    ],
)
def test_existing_labels_are_free_and_never_asked(labels):
    job = ma.Labeling(LinearClass(X[:4]), ids=list("abcd"), labels=labels)
    assert job.result().labels["answer"].tolist() == ["", "yes", "", "no"]
    assert (job.result().spent, sorted(job.ask(count=4))) == (0, ["a", "c"])


def test_a_new_label_replaces_the_old_and_a_repeat_is_free():
    job = begin("linear")
    job.tell([0, 0, 1, 0], ["yes", "yes", None, None])
    assert job.result().spent == 1
    job.tell([0, 1], ["no", "no"])
    assert job.result().labels["answer"][:2].tolist() == ["no", "no"]
    assert [job.undo(), job.undo(), job.result().labels["answer"][0]] == [1, 0, "yes"]


def test_a_batch_holds_no_copies():
    job = ma.Labeling(LinearClass(np.repeat(X[:60], 3, axis=0)), random_share=0, rng=0)
    job.tell(range(0, 18, 3), Y[:6])
    assert len({row // 3 for row in job.ask(count=4)}) == 4


def test_a_batch_for_a_tree_has_the_middle_of_each_group_of_doubtful_rows():
    """One leaf, so all rows are equally doubtful. The first two have labels, and copies."""
    rows = np.array([0, 1, 0, 1, 49, 50, 51, -51, -50, -49.0])[:, None]
    leaf = DecisionTreeClassifier(min_samples_split=99)
    for seed in range(5):
        job = ma.Labeling(leaf, X=rows, labels={0: 0, 1: 1}, random_share=0, rng=seed)
        assert sorted(job.ask(count=2)) == [5, 8]
        assert sorted(job.ask(count=9)[-2:]) == [2, 3]


def test_a_table_may_have_cells_that_only_the_estimator_can_read():
    rows = pd.DataFrame({"x": X[:, 0], "tokens": [["a", "b"]] * len(X)})
    tree = make_pipeline(make_column_transformer(("passthrough", ["x"])), DecisionTreeClassifier())
    assert len(ma.Labeling(tree, X=rows, labels=dict(enumerate(Y[:20]))).ask(count=3)) == 3


def test_candidates_with_three_classes():
    job = ma.Labeling(ANIMALS)
    assert job.ask(count=3) == [1]
    job.tell([1], [" Hen"])
    end = job.result()
    assert (end.status, end.candidates, end.regret_bound) == ("identified", [1], 0)
    assert end.labels["label"].tolist() == ANIMALS[1]


def test_a_class_named_s_is_no_skip():
    job = ma.Labeling([["S", "M"], ["L", "L"]])
    job.tell([0, 1], ["s", "skip"])
    assert job.result().labels["answer"].tolist() == ["S", "skip"]


@pytest.mark.parametrize("estimator", [None, LinearSVC(), KNeighborsClassifier()])
def test_training_with_three_classes(estimator):
    wines, codes = load_wine(return_X_y=True)
    names = np.array(["z", "a", "m"])
    rows = {"X": scale(wines)} if estimator else {}
    job = ma.Labeling(estimator or LinearClass(wines), classes=names, budget=32, rng=0, **rows)
    end = simulate(job, "honest", truth=names[codes], batch=4)
    predictions = end.labels["prediction"]
    assert (predictions == names[codes]).mean() > 0.85
    if estimator:
        assert (end.estimator.predict(rows["X"]) == predictions).mean() > 0.95  # ties may differ
        assert not hasattr(estimator, "classes_")
    else:
        margins = wines @ np.transpose(end.model["weights"]) + end.model["intercept"]
        assert (names[margins.argmax(axis=1)] == predictions).mean() > 0.98


def test_a_pipeline_takes_texts_and_is_never_saved():
    texts = [f"{word} offer {k}" for k in range(20) for word in ("free", "meeting")]
    model = make_pipeline(CountVectorizer(), MultinomialNB())
    job = ma.Labeling(model, X=texts, labels={0: "spam", 1: "ham"})
    assert job.result().labels["label"].tolist() == ["spam", "ham"] * 20
    job.save("r.json")
    assert "offer" not in Path("r.json").read_text()
    with pytest.raises(ma.InputError, match=r"^r.json does not hold its estimator"):
        ma.Labeling.load("r.json")
    with pytest.raises(ma.InputError, match="X has 39 rows"):
        ma.Labeling.load("r.json", estimator=model, X=texts[1:])
    assert ma.Labeling.load("r.json", estimator=model, X=texts).ask() == job.ask()


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_training_stops_at_a_stated_confidence(estimator):
    is_high = X[:, 0] > 0
    rows = {"X": X} if estimator else {}
    job = ma.Labeling(estimator or LINEAR, method="posterior", epsilon=0.1, rng=0, **rows)
    end = simulate(job, "honest", truth=is_high, batch=10)
    assert (end.status, 10 < end.spent < 150) == ("identified", True)
    assert ((end.labels["prediction"] == "yes") != is_high).mean() <= 0.1
    assert "confidence is the model's own" in repr(end)


@pytest.mark.slow
def test_training_beats_random_labels_on_real_data():
    tumours, benign = load_breast_cancer(return_X_y=True)
    linear, scaled, gains = LinearClass(tumours), scale(tumours), []
    for seed in range(8):
        job = ma.Labeling(linear, method="posterior", budget=50, rng=seed)
        ours = simulate(job, "honest", truth=benign, batch=5).labels["prediction"] == "yes"
        rows = np.random.default_rng(seed).permutation(len(benign))[:50]
        plain = LogisticRegression().fit(scaled[rows], benign[rows])
        gains.append((ours == benign).mean() - plain.score(scaled, benign))
    assert stats.ttest_1samp(gains, 0, alternative="greater").pvalue < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("labeler", ["honest", "adversary"])
def test_the_accuracy_is_estimated_from_rows_that_the_model_has_not_seen(labeler):
    """One nearest neighbour is right on all its own rows, and on half of the others."""
    coins, misses, errors = np.random.default_rng(1).random(600) < 0.5, 0, []
    rows = np.random.default_rng(2).normal(size=(600, 2))
    for seed in range(15):
        job = ma.Labeling(KNeighborsClassifier(1), X=rows, budget=40, random_share=0.5, rng=seed)
        end = simulate(job, labeler, truth=coins, rate=0.5, batch=20, rng=seed)
        accuracy = ((end.labels["prediction"] == "yes") == coins).mean()
        assert (end.labels["answer"][end.spot_checks] != "skip").sum() in (19, 20)
        misses += not end.accuracy_interval[0] <= accuracy <= end.accuracy_interval[1]
        errors.append(end.accuracy - accuracy)
    assert misses <= 2
    assert labeler == "adversary" or abs(np.mean(errors)) < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("case", ["plain", "prices", "withheld", "chosen labels"])
def test_the_regret_bound_holds_at_every_step(case):
    """The best candidate is right on 60 of the 100 rows where it differs from the other."""
    votes, truth = np.array([[0] * 100, [1] * 100]), np.arange(100) < 60
    prices = np.where(truth, 9, 1) if case == "prices" else 1
    fails = wrong_picks = 0
    for seed in range(60):
        job = ma.Labeling(votes, method="posterior", prices=prices, delta=0.2, rng=seed)
        if case == "chosen labels":
            job.tell(range(60, 85), truth[60:85])
        has_failed = False
        for _ in range(8):
            rows = job.ask(count=6)
            is_withheld = truth & (np.arange(100) % 3 > 0) & (case == "withheld")
            job.tell(rows, [None if is_withheld[row] else truth[row] for row in rows])
            now = job.result()
            wrong_picks += now.candidates == [0]
            has_failed |= now.candidates == [0] and now.regret_bound < 0.2
        fails += has_failed
    assert wrong_picks > 20
    assert stats.binomtest(fails, 60, 0.2, alternative="greater").pvalue > 0.01


def test_selection_stops_once_the_bound_is_within_epsilon():
    end = simulate(begin("candidates", epsilon=0.05), "honest", truth=Y, batch=5)
    accuracies = (VOTES == Y).mean(axis=1)
    assert (end.status, end.spent < 200) == ("identified", True)
    assert accuracies.max() - accuracies[end.candidates[0]] <= end.regret_bound <= 0.05
    assert VOTES[:, end.labels["answer"] != ""].std(axis=0).all()


@pytest.mark.parametrize("seed", range(4))
def test_with_every_useful_label_the_pick_is_the_best(seed):
    rng = np.random.default_rng(seed)
    votes, truth = rng.integers(3, size=(8, 25)), rng.integers(3, size=25)
    end = simulate(ma.Labeling(votes, delta=1e-9, rng=seed), "honest", truth=truth, batch=3)
    right = (votes == truth).sum(axis=1)
    assert (end.status, right[end.candidates[0]]) == ("identified", right.max())


def test_the_labelers_of_the_exact_game_play_against_it():
    steps = np.tri(8, 7, -1, dtype=bool)
    job = ma.Labeling(steps, method="posterior", rng=0)
    assert simulate(job, "adversary").spent >= ma.minimax_cost(steps)
    end = simulate(job, "random", truth=steps[3], rate=1, rng=0)
    assert (end.candidates, end.spent) == ([3], 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ma.Labeling(ANIMALS, method="bisect"), "is an exact method"),
        (lambda: ma.Labeling(ANIMALS).tell([1], ["cow"]), "among cat, dog, hen, not 'cow'"),
        (lambda: ma.Labeling([["yes", "no"], ["no", "yse"]]), r"not 'yse'.*classes="),
        (lambda: ma.Labeling([[0.2, 0.9], [0.4, 0.1]]), "not 0.2"),
        (lambda: ma.Labeling([["cat", None], ["dog", "hen"]]), "not 'cat'|not None"),
        (lambda: ma.Labeling(LINEAR, labels={0: "cat"}), "list them all"),
        (lambda: ma.Labeling(LINEAR, labels=[1, 0]), "2 entries for 300 rows"),
        (lambda: ma.Labeling(LINEAR, labels={"x": 1}), "no row has the id"),
        (lambda: ma.Labeling(LINEAR, classes=["a", "A"]), "twice"),
        (lambda: ma.Labeling(LINEAR, classes=["a", "skip"]), "cannot be named"),
        (lambda: ma.Labeling(LINEAR, X=X), "X is for an estimator"),
        (lambda: ma.Labeling(LogisticRegression()), "as X="),
        (lambda: ma.Labeling(LogisticRegression, X=X), "an instance"),
        (lambda: ma.Labeling(LinearRegression(), X=X), "predict_proba"),
        (lambda: ma.Labeling(MultinomialNB(), X=X, labels=[*Y[1:], None]).ask(), "failed on 299"),
        (lambda: ma.Labeling({"a": VOTES, "b": VOTES}, method="posterior"), "one task"),
        (lambda: begin("linear", random_share=2), "random_share"),
        (lambda: begin("linear", checks=3), "has a random share"),
        (lambda: simulate(begin("linear"), "adversary"), "needs truth"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ma.InputError, match=message):
        call()
