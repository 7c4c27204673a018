"""Audits against brute force, fairlearn and the real data."""

import functools
import itertools

import numpy as np
import pandas as pd
import pytest
from class_support import small_class
from fairlearn.metrics import MetricFrame, selection_rate, true_positive_rate
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from support import EXAMPLES, SHARED, needs_shared

import multiagentic as ma
from multiagentic.fairness import parity_gap
from multiagentic.fairness.auditor import METHODS

quietly = pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")


def gaps(every, group, weights):
    rates = [np.average(every[..., g], axis=-1, weights=weights[g]) for g in (group, ~group)]
    return rates[0] - rates[1]


def normal_rows(seed, n=300, d=3):
    rng = np.random.default_rng(seed)
    group = rng.random(n) < 0.4
    X = rng.normal(size=(n, d)) + 0.5 * group[:, None]
    return X, group, X @ rng.normal(size=d) > rng.normal()


@functools.cache
def compas():
    table = pd.read_csv(SHARED / "data/fairness/compas.csv")
    X = table.drop(columns=["race", "decile_score", "two_year_recid"])
    return (
        table,
        pd.get_dummies(X, drop_first=True, dtype=float),
        table["race"] == "African-American",
    )


@pytest.mark.slow
@quietly
@pytest.mark.parametrize(
    ("kind", "method"),
    [
        (kind, method)
        for kind, method in itertools.product(["finite", "stumps", "linear"], METHODS)
        if (kind, method) != ("linear", "minimax")
    ],
)
@pytest.mark.parametrize("seed", range(6))
def test_the_interval_is_that_of_brute_force(kind, method, seed):
    rng = np.random.default_rng(seed)
    X, whole, every = small_class(kind, seed)
    group, weights = rng.permutation(9) < 4, rng.integers(1, 4, 9) ** (seed // 3)
    target, budget, epsilon = rng.choice(every), [2, 4, None][seed % 3], [0, 0.1][seed % 2]
    found = ma.audit(
        target,
        X,
        group,
        weights=weights,
        hypotheses=whole,
        method=method,
        budget=budget,
        epsilon=epsilon,
        rng=seed,
    )
    agreeing = every[(every == target)[:, found.queries].all(axis=1)]
    reach = gaps(agreeing, group, weights)
    assert found.interval == pytest.approx((reach.min(), reach.max()), abs=1e-12)
    assert (found.lowest.value, found.highest.value) == pytest.approx(found.interval, abs=1e-12)
    assert (agreeing == found.lowest.labels).all(axis=1).any()
    assert len(set(found.queries)) == len(found.queries) <= (budget or 9)
    assert budget or (found.status == "done" and np.ptp(reach) <= 2 * epsilon + 1e-12)
    assert found.verify()


@pytest.mark.slow
@quietly
@pytest.mark.parametrize("seed", range(12))
def test_the_true_gap_is_inside_at_any_budget(seed):
    X, group, y = normal_rows(seed, d=2 + seed % 4)
    X, y = (X.round(), X.round().sum(axis=1) >= 1) if seed % 3 == 0 else (X, y)
    found = ma.audit(y, X, group, budget=4 * seed, epsilon=0, rng=seed)
    low, high = found.interval
    assert low <= y[group].mean() - y[~group].mean() <= high
    assert low <= found.lowest.value <= found.highest.value <= high
    model = found.highest.model
    said = X @ model["weights"] + model["intercept"] > 0
    assert (said == y)[found.queries].all()
    assert said[group].mean() - said[~group].mean() == pytest.approx(found.highest.value)


@pytest.mark.slow
@pytest.mark.parametrize("limit", [{"budget": 5}, {"time_limit": 0}])
def test_a_limit_widens_the_interval_and_says_so(limit):
    X, group, y = normal_rows(1)
    with pytest.warns(ma.ResultWarning, match=f"The {next(iter(limit))[:4]}.* ended the audit"):
        found = ma.audit(y, X, group, rng=0, **limit)
    assert found.status == "stopped"
    assert found.interval[0] < parity_gap(y, group) < found.interval[1]
    assert found.verify()


@pytest.mark.slow
@quietly
@pytest.mark.parametrize("solver", ["cvxpy", "ortools"])
def test_each_solver_finds_the_same_extremes(solver):
    X, group, y = normal_rows(3, n=30, d=2)
    usual, other = (ma.audit(y, X, group, budget=3, solver=s, rng=0) for s in (None, solver))
    assert other.interval == pytest.approx(usual.interval)
    assert other.interval == pytest.approx((other.lowest.value, other.highest.value))


@pytest.mark.slow
def test_each_kind_of_black_box():
    table = pd.read_csv(EXAMPLES / "applications.csv").set_index(pd.RangeIndex(5, 1005))
    X, seen = table[["income", "debt", "years"]], []
    model = LogisticRegression().fit(X, table["repaid"].map({"yes": "good", "no": "bad"}))

    def function(rows):
        seen.extend(rows.index - 5)
        return model.predict(rows) == "good"

    audit = functools.partial(ma.audit, X=X, group=table["sex"], of="Female", rng=0)
    found = [audit(box, positive="good") for box in (model, model.predict(X))] + [audit(function)]
    assert found[0].to_dict() == found[1].to_dict() == found[2].to_dict()
    assert seen == found[2].queries
    assert list(found[2].answers.index - 5) == seen
    assert "provided that it is a linear model" in repr(found[0])


@pytest.mark.slow
@pytest.mark.parametrize("against", [None, "b"])
@pytest.mark.parametrize("has_truth", [False, True])
def test_gaps_agree_with_fairlearn(against, has_truth):
    rng = np.random.default_rng(0)
    X, _, y = normal_rows(0)
    group, truth, weights = rng.choice(list("abc"), 300), rng.random(300) < 0.6, rng.random(300)
    rates = MetricFrame(
        metrics=true_positive_rate if has_truth else selection_rate,
        y_true=truth,
        y_pred=y,
        sensitive_features=group if against else np.where(group == "a", "a", "b"),
        sample_params={"sample_weight": weights},
    ).by_group
    sides = {"of": "a", "against": against, "truth": truth if has_truth else None}
    assert parity_gap(y, group, weights=weights, **sides) == pytest.approx(rates["a"] - rates["b"])
    found = ma.audit(y, X, group, epsilon=0, weights=weights, rng=0, **sides)
    assert found.interval == pytest.approx([rates["a"] - rates["b"]] * 2)


@needs_shared
def test_published_gaps():
    table, _, group = compas()
    assert parity_gap(table["decile_score"] >= 5, group) == pytest.approx(0.268422, abs=5e-7)
    table = pd.read_csv(SHARED / "data/fairness/student-mat.csv", sep=";")
    assert parity_gap(table["G1"] >= 10, table["sex"], of="F") == pytest.approx(-0.073375, abs=5e-7)


@pytest.mark.slow
@needs_shared
def test_a_logistic_model_of_compas_takes_under_80_queries():
    table, X, group = compas()
    model = LogisticRegression(max_iter=1000).fit(X, table["two_year_recid"])
    found = ma.audit(model, X, group, budget=80, rng=0)
    assert (found.status, len(found.spot_checks)) == ("done", 16)
    assert found.interval[0] <= parity_gap(model.predict(X), group) <= found.interval[1]
    assert np.ptp(found.interval) <= 0.02


@pytest.mark.slow
def test_6000_normal_rows_take_under_130_queries():
    X, group, y = normal_rows(0, 6000, 10)
    found = ma.audit(y, X, group, epsilon=0.005, budget=130, rng=0)
    assert found.interval[0] <= parity_gap(y, group) <= found.interval[1]
    assert np.ptp(found.interval) <= 0.01


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("box", ["score", "tree"])
def test_spot_checks_expose_a_model_outside_the_class(box):
    table, X, group = compas()
    tree = DecisionTreeClassifier(max_depth=6, random_state=0).fit(X, table["two_year_recid"])
    y = (table["decile_score"] >= 5 if box == "score" else tree.predict(X) == 1) * 1
    y = pd.Series(y)
    blind = ma.audit(lambda rows: y[rows.index], X, group, epsilon=0, checks=0)
    assert not blind.interval[0] <= parity_gap(y, group) <= blind.interval[1]
    assert "No spot check" in repr(blind)
    for seed in range(3):
        with pytest.warns(ma.ResultWarning, match="No linear model .* as a spot check showed"):
            found = ma.audit(
                lambda rows: y[rows.index], X, group, epsilon=0.1, budget=1000, rng=seed
            )
        assert (found.status, found.interval, found.guarantee) == ("refuted", None, "confidence")
        assert np.ptp(found.confidence_interval) <= 0.2
        assert found.verify()


@pytest.mark.slow
@quietly
def test_spot_checks_miss_as_often_as_stated():
    """A tenth of the decided rows are wrong, so that five checks miss with chance 0.9 ** 5."""
    y, group, whole = np.arange(1000) % 10 == 0, np.arange(1000) < 500, np.zeros((1, 1000))
    runs = [ma.audit(y, None, group, hypotheses=whole, budget=25, rng=s) for s in range(400)]
    assert np.mean([run.status == "done" for run in runs]) == pytest.approx(0.9**5, abs=0.08)


def test_recorded_decisions_outside_the_interval_are_pointed_out():
    with pytest.warns(ma.ResultWarning, match="outside the interval"):
        ma.audit([1, 0], None, [1, 0], hypotheses=[[0, 0]], checks=0)


@pytest.mark.slow
@quietly
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_samples_interval_covers_as_stated(is_weighted):
    _, group, y = normal_rows(4)
    weights = np.exp(1.0 * y * group) if is_weighted else np.ones(300)
    gap = gaps(y, group, weights)
    runs = [
        ma.audit(
            y, None, group, weights=weights, method="sampling", budget=100, confidence=0.5, rng=s
        )
        for s in range(300)
    ]
    estimates = np.array([run.estimate for run in runs])
    assert abs(estimates.mean() - gap) < 4 * estimates.std() / np.sqrt(300)
    covered = [run.confidence_interval[0] <= gap <= run.confidence_interval[1] for run in runs]
    assert 0.5 <= np.mean(covered) < 1
    assert all(
        run.interval[0] <= gap <= run.interval[1] and len(run.queries) <= 100 for run in runs
    )


def test_a_sample_is_as_large_as_epsilon_needs():
    _, group, y = normal_rows(4, 20_000)
    found = ma.audit(y, None, group, method="sampling", epsilon=0.05, rng=0)
    assert 0.099 < np.ptp(found.confidence_interval) <= 0.1
    assert found.verify()


@pytest.mark.parametrize(("positive", "gap"), [(True, 1), (1, 1), ("Yes", 1), (False, -1), (0, -1)])
@pytest.mark.parametrize("kind", [int, bool])
def test_any_spelling_of_the_positive_decision(positive, gap, kind):
    X = [["a", 1], ["b", 0]]
    found = ma.audit(lambda rows: (rows[:, 1] > 0).astype(kind), X, [1, 0], positive=positive)
    assert found.estimate == gap


def test_the_rest_are_named():
    found = ma.audit([1] * 5, None, ["F", "M", "m", "F.", "f"], of="f", hypotheses="any")
    assert "F less the rest (M, F.)" in repr(found)


def test_with_no_class_the_heaviest_rows_come_first():
    found = ma.audit([1, 0, 1, 0], None, [1, 1, 0, 0], weights=[1, 99, 99, 1], hypotheses="any")
    assert sorted(found.queries) == [1, 2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"group": [1, 0, None, 0]}, "missing at position 2"),
        ({"group": [1, 0, np.nan, 0]}, "missing at position 2"),
        ({"group": ["a", " ", "b", "b"], "of": "a"}, "missing at position 1"),
        ({"group": [1, 1, 1, 1]}, "'the rest' is empty"),
        ({"group": [0, 0, 0, 0]}, "'1' is empty"),
        ({"group": [1, 2, 1, 2]}, "the groups are 1, 2"),
        ({"group": list("FMFM")}, "the groups are F, M"),
        ({"group": list("abab"), "of": "c"}, "'c' is empty"),
        ({"group": [1, 0, 1]}, "X has 4 rows"),
        ({"of": 1, "against": "yes"}, "with itself"),
        ({"truth": [1, 1, 0, 0], "group": [1, 1, 0, 0]}, "whose true label is yes"),
        ({"weights": [1, 0, 1, 0]}, "weight above 0"),
        ({"weights": [1, -1, 1, 2]}, "negative"),
        ({"predict": ["high", "low"] * 2}, "'positive'"),
        ({"predict": ["approved", "denied"] * 2, "positive": "aproved"}, "no decision is"),
        ({"predict": ["approved", None] * 2, "positive": "approved"}, "decision is missing"),
        ({"predict": lambda rows: np.full(len(rows), 0.7)}, "not 0.7"),
        ({"predict": lambda rows: np.full(len(rows), 0.7), "positive": 1}, "0.7 is a score"),
        ({"predict": lambda rows: [1, 0, 1]}, "one entry for each"),
        ({"predict": [1, 0]}, "each of 4 rows"),
        ({"hypotheses": np.ones((4, 2))}, "one hypothesis a row"),
        ({"hypotheses": "trees"}, "linear, stumps, any"),
        ({"method": "best"}, "method must be"),
        ({"method": "minimax"}, "needs a list"),
        ({"method": "oracle:perceptron", "hypotheses": "any"}, "can be listed"),
        ({"epsilon": -1}, "epsilon"),
        ({"budget": 2.5}, "budget"),
        ({"solver": "nothing"}, "nothing"),
    ],
)
def test_bad_input(change, message):
    usual = {"predict": [0, 0, 1, 1], "X": [[0], [1], [2], [3]], "group": [1, 0, 1, 0]}
    with pytest.raises(ma.InputError, match=message):
        ma.audit(**usual | change)
