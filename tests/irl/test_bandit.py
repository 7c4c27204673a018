import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import multiagentic as ma
from multiagentic.irl import choice_probabilities
from multiagentic.models.choices.probit import MultinomialProbit
from multiagentic.reproduce.irl.bandits import three_arms

SHAPES = [(2, 1), (5, 1), (3, 2), (9, 2), (9, 4), (6, 5), (5, 12)]
CUBE = np.array([*np.ndindex(2, 2, 2), (0.5, 0.5, 0), (1, 1, 1)], dtype=float)


def crowd(features, weights, agents, rng):
    return (rng.normal(weights, 1, (agents, len(weights))) @ features.T).argmax(axis=1)


@pytest.mark.parametrize(
    ("delta", "probability"), [(0.25, 0.127), (0.5, 0.224), (1, 0.355), (1.5, 0.434)]
)
def test_the_three_arms(delta, probability):
    assert choice_probabilities(three_arms(delta), [1, 1])[0] == pytest.approx(
        probability, abs=1e-3
    )


@pytest.mark.slow
@pytest.mark.parametrize(("arms", "size"), SHAPES)
def test_probabilities_and_gradients(arms, size):
    rng = np.random.default_rng(arms * size)
    features, weights = rng.normal(size=(arms, size)), rng.normal(size=size)
    shares = np.bincount(crowd(features, weights, 400_000, rng), minlength=arms) / 400_000
    assert choice_probabilities(features, weights).tolist() == pytest.approx(shares, abs=0.004)
    probit = MultinomialProbit(features)
    point, step = probit.basis @ weights, 1e-7 * rng.normal(size=len(probit.basis))
    high, low = (probit.log_probabilities(point + s)[probit.can_win] for s in (step, -step))
    gradients = probit.log_probabilities_and_gradients(point)[1][probit.can_win]
    assert (high - low) / 2 == pytest.approx(gradients @ step, rel=1e-4, abs=1e-13)


def test_a_cube_with_a_repeated_arm_and_one_on_a_face():
    weights = np.array([0.3, -1, 2])
    exact = np.where(CUBE[:8], stats.norm.cdf(weights), stats.norm.sf(weights)).prod(axis=1)
    expected = [*exact[:7], exact[7] / 2, 0, exact[7] / 2]
    assert choice_probabilities(CUBE, weights).tolist() == pytest.approx(expected, abs=1e-6)


def test_far_tails_keep_their_accuracy():
    found = choice_probabilities([[0], [1]], [70], sigma=2)[0]
    assert found == pytest.approx(stats.norm.sf(35), rel=1e-9, abs=0)
    corners = MultinomialProbit(CUBE[:8])
    for far in (29, 31, 500):
        logs, gradients = corners.log_probabilities_and_gradients(corners.basis @ np.full(3, far))
        hazard = np.exp(stats.norm.logpdf(far) - stats.norm.logsf(far))
        assert logs[0] == pytest.approx(3 * stats.norm.logsf(far))
        assert gradients[0] @ corners.basis == pytest.approx(np.full(3, -hazard))


def test_two_arms_have_a_closed_form():
    features = pd.DataFrame([[3, 4, 1], [0, 0, 1]], ["a", "b"], ["x", "y", "z"])
    for choices in ({"a": 80, "b": 20}, ["a"] * 4 + ["b"], pd.Series([*"aaaab"]).value_counts()):
        fit = ma.inverse_bandit(features, choices, sigma=2)
        assert fit.weights.tolist() == pytest.approx(2 * stats.norm.ppf(0.8) * np.r_[0.6, 0.8, 0])
    assert fit.best_arm == "a"
    assert "1 of 3 directions of the weights: 0.75 × x + y." in fit.identification
    assert np.allclose(fit.unidentified @ [3, 4, 0], 0)
    assert fit.errors.isna().all()
    assert fit.verify()
    assert not dataclasses.replace(fit, weights=1.2 * fit.weights).verify()


@pytest.mark.parametrize(("arms", "size"), SHAPES)
def test_exact_shares_give_back_the_rewards(arms, size):
    rng = np.random.default_rng(arms + size)
    features, weights = rng.normal(size=(arms, size)), rng.normal(0, 0.5, size)
    fit = ma.inverse_bandit(features, dict(1e6 * choice_probabilities(features, weights)))
    assert np.ptp(features @ (fit.weights - weights)) < 1e-3
    assert fit.best_arm == (features @ weights).argmax()


@pytest.mark.slow
def test_standard_errors_cover():
    rng = np.random.default_rng(0)
    fits = [
        ma.inverse_bandit(three_arms(0.5), crowd(three_arms(0.5), [1, 1], 400, rng))
        for _ in range(150)
    ]
    assert 0.9 < np.mean([abs(fit.weights - 1) < 1.96 * fit.errors for fit in fits]) < 0.99
    assert np.mean([fit.best_arm == 0 for fit in fits]) > 0.95


def test_arms_that_nobody_chose():
    for counts, best in (({1: 30, 2: 10}, 1), ({0: 50}, 0)):
        with pytest.warns(ma.ResultWarning, match="Nobody chose"):
            fit = ma.inverse_bandit(three_arms(1), counts)
        assert (fit.best_arm, fit.verify()) == (best, True)
    square = [[1, 0], [0, 1], [-1, 0], [0, -1]]
    assert not ma.inverse_bandit(square, {0: 5, 1: 9, 2: 1}).notes  # these still hold the weights


def test_shares_that_no_weights_explain():
    with pytest.warns(ma.ResultWarning, match="No weights explain"):
        ma.inverse_bandit([[1, 0], [0, 1], [-1, 0], [0, -1]], {0: 99, 1: 5, 2: 99, 3: 5})


@pytest.mark.parametrize(
    ("features", "choices", "message"),
    [
        (CUBE, [0, 8], "arm 8 was chosen, but its features are a mixture"),
        (CUBE, [0, 11], "names the arm 11"),
        (CUBE, np.zeros((3, 1)), "must list arms"),
        (CUBE, [[0], [1]], "must list arms"),
        (CUBE, [], "at least one choice"),
        (CUBE, {0: 2, 1: -1}, "below 0"),
        (CUBE, {0: 1e300}, "a count is past"),
        (1e300 * CUBE, [0], "a feature is past"),
        (CUBE, pd.DataFrame({"arm": [0, 1], "votes": [3, 4]}), "counts 'count'"),
        (np.ones((3, 2)), [0], "do not differ"),
        (np.eye(101), [0], "2 to 100 arms"),
        ([[0, np.nan], [1, 1]], [0], "missing"),
    ],
)
def test_bad_input(features, choices, message):
    with pytest.raises(ma.InputError, match=message):
        ma.inverse_bandit(features, choices)


def test_tables_as_pandas_leaves_them():
    expected = ma.inverse_bandit(three_arms(1), {0: 1, 1: 2, 2: 2}).weights.tolist()
    for arms in ([0, 1, 2], ["é", "b", "c"]):
        features = pd.DataFrame(three_arms(1)).assign(arm=arms)
        taken = pd.DataFrame({"arm": np.repeat(arms, [1, 2, 2])})
        counted = taken.value_counts().reset_index()
        tables = taken, counted, counted.set_index("arm")
        for choices in (taken["arm"], taken.groupby("arm").size(), *tables):
            assert ma.inverse_bandit(features, choices).weights.tolist() == pytest.approx(expected)
    counts = pd.Series([1, 2, 2], arms)
    assert ma.inverse_bandit(features, counts).weights.tolist() == pytest.approx(expected)


def test_rounding_and_a_large_constant_set_no_arm_apart():
    found = choice_probabilities([[0.1 + 0.2, 1e13], [0.3, 1e13], [0, 1e13]], [0, 1])
    assert found.tolist() == pytest.approx([0.25, 0.25, 0.5])


def test_features_in_very_different_units():
    houses = np.array([[250_000, 3], [400_000, 4], [320_000, 5]])
    with pytest.warns(ma.ResultWarning, match="errors are unreliable.* like units"):
        fit = ma.inverse_bandit(houses, {0: 50, 1: 45, 2: 30})
    taken = crowd(houses, fit.weights, 200_000, np.random.default_rng(0))
    assert np.bincount(taken) / 200_000 == pytest.approx([0.4, 0.36, 0.24], abs=0.005)


def test_gradients_far_out():
    gradients = MultinomialProbit(np.eye(2)).log_probabilities_and_gradients(np.array([1e10]))[1]
    assert np.abs(gradients).max() == pytest.approx(1e10)  # as for any normal tail


def test_billions_of_choices_and_none_of_one_arm():
    with pytest.warns(ma.ResultWarning, match="Nobody chose"):
        fit = ma.inverse_bandit(three_arms(0.25), {1: 1e9, 2: 1e9})
    assert fit.verify()
    assert fit.table["fitted"].tolist() == pytest.approx([0, 0.5, 0.5], abs=1e-6)
