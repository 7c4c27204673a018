"""Each method against enumeration, and its standard error by simulation."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from support import (
    brute_banzhaf,
    brute_shapley,
    brute_subsidy,
    classification,
    coalitions,
    random_values,
)

import multiagentic as ma

SAMPLED = ["least-core", "shapley", "group-testing", "banzhaf"]
WEIGHTS = np.random.default_rng(0).dirichlet([1] * 12)
CONCAVE = np.sqrt(coalitions(12) @ WEIGHTS)


def value(values, **options):
    n = len(values).bit_length() - 1
    return ma.value_players(lambda team: values[sum(1 << i for i in team)], n, **options)


def test_a_budget_that_covers_the_table_is_exact():
    values = random_values(6, 0)
    core = value(values, budget=63)
    assert (core.exact, core.calls, core.violation_rate) == (True, 63, 0)
    assert core.subsidy == pytest.approx(brute_subsidy(values))
    assert core.largest_deficit() == pytest.approx(core.subsidy)
    assert core.verify()
    assert core.revalue("shapley").payoffs.tolist() == pytest.approx(brute_shapley(values))
    assert core.revalue("banzhaf").payoffs.tolist() == pytest.approx(brute_banzhaf(values))
    left_out = [values[63] - values[63 - (1 << i)] for i in range(6)]
    assert core.revalue("leave-one-out").payoffs.tolist() == pytest.approx(left_out)
    assert core.revalue("random").payoffs.sum() == pytest.approx(values[63])
    assert core.revalue("random").largest_deficit() > core.subsidy


@pytest.mark.slow
@pytest.mark.parametrize("method", SAMPLED[1:])
def test_estimates_are_unbiased_and_their_errors_honest(method):
    game = ma.Game.from_values(CONCAVE)
    truth = brute_banzhaf(CONCAVE) if method == "banzhaf" else ma.shapley(game).payoffs.to_numpy()
    runs = [
        value(CONCAVE, method=method, budget=1200, rng=seed, truncation=0) for seed in range(60)
    ]
    errors = np.array([run.payoffs - truth for run in runs])
    stderr = np.array([run.stderr for run in runs])
    assert (np.abs(errors.mean(axis=0)) < 4 * errors.std(axis=0) / 60**0.5).all()
    assert 0.9 < np.mean(np.abs(errors) < 1.96 * stderr) < 0.99


def test_truncation_buys_more_orders_for_a_small_bias():
    def saturating(team):
        return 1 - 0.5 ** len(team)

    cut, whole = (
        ma.value_players(saturating, 60, method="shapley", budget=6000, rng=0, truncation=share)
        for share in (0.01, 0)
    )
    assert cut.stderr.mean() < 0.6 * whole.stderr.mean()
    assert (cut.payoffs.sum(), whole.payoffs.sum()) == pytest.approx((1 - 0.5**11, 1))


@pytest.mark.slow
def test_the_violation_rate_is_that_of_all_coalitions():
    runs = [value(CONCAVE, budget=400, rng=seed) for seed in range(60)]
    true = [np.mean((CONCAVE - coalitions(12) @ r.payoffs > r.subsidy + 1e-9)[1:-1]) for r in runs]
    stderr = np.sqrt(np.mean(true) / (60 * 40))
    assert np.mean([run.violation_rate for run in runs]) == pytest.approx(
        np.mean(true), abs=4 * stderr
    )
    assert all(run.subsidy <= brute + 1e-9 for brute in [brute_subsidy(CONCAVE)] for run in runs)


@pytest.mark.parametrize("method", [*SAMPLED, "leave-one-out", "random"])
def test_the_budget_holds_and_a_larger_one_asks_for_the_same_and_more(method):
    asked = {300: [], 900: []}
    for budget, seen in asked.items():

        def utility(team, seen=seen):
            seen.append(tuple(team))
            return min(len(team), 9) ** 0.5

        found = ma.value_players(utility, 30, method=method, budget=budget, rng=1)
        assert found.calls == len(seen) == len(set(seen)) <= budget
    assert set(asked[300]) <= set(asked[900])


@pytest.mark.parametrize("k", [1, 3, 9])
def test_knn_shapley_against_enumeration(k):
    X, y, X_test, y_test = classification(7, 2, classes=3, tests=25)
    order = np.linalg.norm(X_test[:, None] - X, axis=2).argsort(axis=1)
    values = [
        np.mean(
            [
                (y[near[team[near]][:k]] == label).sum() / k
                for near, label in zip(order, y_test, strict=True)
            ]
        )
        for team in coalitions(7)
    ]
    model = KNeighborsClassifier(k)
    found = ma.value_data(model, X, y, X_test, y_test, method="knn-shapley") if k <= 7 else None
    if found is None:
        with pytest.raises(ma.InputError, match="n_neighbors"):
            ma.value_data(model, X, y, X_test, y_test, method="knn-shapley")
    else:
        assert found.payoffs.tolist() == pytest.approx(brute_shapley(values))


@pytest.mark.slow
def test_knn_shapley_over_several_blocks_of_test_rows():
    X, y, X_test, y_test = classification(1500, 3, tests=6000)
    whole, *parts = (
        ma.value_data(
            KNeighborsClassifier(), X, y, X_test[part], y_test[part], method="knn-shapley"
        )
        for part in (slice(None), *(slice(start, start + 2000) for start in (0, 2000, 4000)))
    )
    assert whole.payoffs.to_numpy() == pytest.approx(
        np.mean([part.payoffs for part in parts], axis=0)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "tmc"}, "one of least-core"),
        ({"budget": 0}, "budget"),
        ({"budget": 10**9}, "limit"),
        ({"budget": 20, "method": "shapley"}, "at least 59"),
        ({"budget": 20, "method": "leave-one-out"}, "at least 31"),
        ({"solver": "none"}, "no solver"),
        ({"scoring": "best"}, "no scorer"),
        ({"groups": ["a"]}, "each of the 30 rows"),
        ({"groups": [0, 1] * 15, "method": "knn-shapley"}, "not groups"),
        ({"empty": "nothing"}, "empty"),
        ({"jobs": -3}, "jobs"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.value_data(LogisticRegression(), *classification(30, 3), **options)


@pytest.mark.parametrize("unit", [1e-300, 1e300])
@pytest.mark.parametrize("method", SAMPLED[1:])
def test_standard_errors_follow_the_unit_of_the_scores(method, unit):
    plain, scaled = (
        ma.value_players(
            lambda rows, k=k: k * np.sqrt(rows @ WEIGHTS),
            12,
            vectorized=True,
            method=method,
            budget=200,
            rng=0,
        ).stderr
        / k
        for k in (1, unit)
    )
    assert plain.min() > 0
    assert scaled.tolist() == pytest.approx(plain.tolist())


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_neighbours_refuse_distances_that_cannot_be_ordered(unit):
    X, y = np.arange(8.0)[:, None] * unit, [0, 1] * 4
    with pytest.raises(ma.InputError, match="change their unit"):
        ma.value_data(KNeighborsClassifier(1), X, y, X, y, method="knn-shapley")
