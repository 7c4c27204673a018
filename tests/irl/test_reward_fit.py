import dataclasses

import numpy as np
import pandas as pd
import pytest
from mdp_support import dense
from scipy import optimize, special
from support import SHARED, needs_shared

import multiagentic as ma
from multiagentic.irl import feature_expectations, feature_mdp
from multiagentic.planning import estimate_mdp

TRUTH = np.array([10.075, 2.293])


def engines():
    P, features, mileage = np.zeros((90, 2, 90)), np.zeros((90, 2, 2)), np.arange(90)
    for move, count in enumerate([1682, 2555, 55]):
        P[mileage, 0, np.minimum(mileage + move, 89)] += count / 4292
    P[:, 1] = P[0, 0]
    features[:, 1, 0], features[:, 0, 1] = -1, -0.001 * mileage
    return ma.MDP(P, features @ TRUTH), features


def buses():
    log = pd.read_csv(SHARED / "data" / "buses" / "group4.csv").query("step > 0")
    return log.assign(action=log["action"].map({"keep": 0, "replace": 1}))


def world(seed=0, episodes=60):
    rng = np.random.default_rng(seed)
    P, features = dense(7, 5)[0], np.random.default_rng(1).normal(size=(5, 3, 2))
    mdp = ma.MDP(P, features @ [1, -0.5])
    teacher = ma.plan(mdp, discount=0.9, temperature=1)
    return P, features, mdp, mdp.simulate(teacher, episodes=episodes, horizon=8, rng=rng)


def fit(log, features, mdp=None, discount=0.9, **options):
    return ma.inverse_rl(
        log, features=features, mdp=mdp, discount=discount, method="likelihood", **options
    )


def plain_log_likelihood(P, features, log, weights):
    values = np.zeros(len(P))
    for _ in range(300):
        action_values = features @ weights + 0.9 * P @ values
        values = np.log(np.exp(action_values).sum(axis=1))
    return special.log_softmax(action_values, axis=1)[log["state"], log["action"]].sum()


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize(("discount", "published"), [(0.9999, TRUTH), (0.95, [8.499, 5.423])])
def test_rusts_figures(discount, published):
    mdp, features = engines()
    found = fit(buses(), features, mdp, discount)
    assert found.weights.tolist() == pytest.approx(published, abs=1e-3)
    assert discount < 0.99 or found.log_likelihood == pytest.approx(-163.584, abs=1e-3)
    assert found.verify()
    alone = fit(buses(), features, None, discount)
    assert (abs(alone.weights - published) < found.errors).all()


@needs_shared
def test_a_policy_that_never_replaces_an_engine_warns():
    with pytest.warns(ma.ResultWarning, match="choose 1 0 times, and the log did so 33"):
        ma.inverse_rl(buses(), features=engines()[1])


def test_the_maximum_and_its_curvature_against_value_iteration():
    P, features, mdp, log = world()
    found = fit(log, features, mdp)

    def height(weights):
        return plain_log_likelihood(P, features, log, weights)

    best = optimize.minimize(lambda weights: -height(weights), [1, -0.5])
    assert found.weights.tolist() == pytest.approx(best.x, abs=1e-4)
    assert found.log_likelihood == pytest.approx(-best.fun)
    steps = 1e-3 * np.eye(2)
    hessian = [
        [
            sum(i * j * height(best.x + i * a + j * b) for i in (1, -1) for j in (1, -1))
            for a in steps
        ]
        for b in steps
    ]
    assert found.covariance.to_numpy() == pytest.approx(-4e-6 * np.linalg.inv(hessian), rel=1e-3)
    assert found.verify()
    moved = found.weights + 0.5 * found.errors
    assert not dataclasses.replace(found, weights=moved).verify()
    assert not dataclasses.replace(
        found, weights=moved, log_likelihood=height(moved.to_numpy())
    ).verify()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*never tried some action")
@pytest.mark.parametrize("is_given", [True, False])
def test_intervals_cover(is_given):
    scores = []
    for seed in range(50):
        _, features, mdp, log = world(seed)
        found = fit(log, features, mdp if is_given else None)
        scores.append((found.weights - [1, -0.5]) / found.errors)
    assert np.mean(np.abs(scores) < 1.96) > 0.87
    assert 0.75 < np.std(scores) < 1.25


def test_an_estimate_gives_what_its_log_does_and_iterating_what_factoring_does(monkeypatch):
    _, features, _, log = world()
    expected = fit(log, features).overview().to_numpy()
    assert fit(log, features, estimate_mdp(log)).overview().to_numpy() == pytest.approx(expected)
    monkeypatch.setattr(feature_mdp, "_MOST_ENVELOPE", -1)
    assert fit(log, features).overview().to_numpy() == pytest.approx(expected)


@pytest.mark.slow
def test_short_logs_of_patient_agents():
    mdp, features = engines()
    mechanic = ma.plan(mdp, discount=0.9999, temperature=1)
    log = mdp.simulate(mechanic, episodes=600, horizon=117, rng=0)
    alone = fit(log, features, None, 0.9999)
    assert (abs(alone.weights - TRUTH) < 3 * alone.errors).all()
    assert "leads to the same states" in alone.notes[0]
    with pytest.warns(ma.ResultWarning, match="extrapolation outweighs"):
        observed = feature_expectations(log, features=features, mdp=mdp, discount=0.9999)
    visits = mechanic.occupancy.unstack().to_numpy()
    expected = np.einsum("sa,sad->d", visits, features)
    assert (abs(observed["observed"] - expected) < 3 * observed["error"]).all()
    assert (observed["error"] < 0.05 * abs(expected)).all()


def test_an_action_that_no_rule_predicts_stays_out_with_a_warning():
    mdp = ma.MDP(
        np.eye(8)[np.random.default_rng(0).integers(8, size=(8, 2))],
        np.zeros(8),
        start=np.full(8, 1 / 8),
    )
    log = mdp.simulate([[1, 0]] * 3 + [[0.5, 0.5]] * 5, episodes=200, horizon=2, rng=0)
    with pytest.warns(ma.ResultWarning) as caught:
        found = fit(log, np.tile([[0], [1]], (8, 1, 1)))
    assert any("give the transitions" in str(one.message) for one in caught)
    assert len(found.probabilities) == 13


def test_one_step_is_logistic_regression_and_a_sure_choice_needs_the_prior():
    log = pd.DataFrame({"agent": range(16), "step": 0, "state": 0, "action": [0] * 12 + [1] * 4})
    features = np.array([[[0, 1], [1, 1]]])
    mdp = ma.MDP(np.ones((1, 2, 1)), [0])
    found = fit(log, features, mdp)
    assert found.weights[0] == pytest.approx(np.log(1 / 3))
    assert found.errors.tolist() == pytest.approx([np.sqrt(1 / 12 + 1 / 4), np.inf])
    with pytest.warns(ma.ResultWarning, match="no single maximum"):
        sure = fit(log.assign(action=0), features, mdp)
    assert (-10 < sure.weights[0] < -3, sure.verify()) == (True, True)


def test_agents_that_differ_get_clustered_errors():
    log = pd.DataFrame(
        [(i, t, 0, i % 2) for i in range(40) for t in range(25)],
        columns=["agent", "step", "state", "action"],
    )
    found = fit(log, np.array([[[0], [1]]]))
    assert found.errors[0] == pytest.approx(2 / np.sqrt(39))


@pytest.mark.parametrize(
    "method", ["likelihood", "max-entropy", "max-margin", "projection", "occupancy"]
)
def test_every_method_warns_if_its_features_cannot_explain_the_actions(method):
    mdp = ma.MDP(np.full((4, 2, 4), 0.25), np.zeros(4), start=[0.25] * 4)
    log = mdp.simulate([0, 1, 0, 1], episodes=20, horizon=30, rng=0)
    features = np.array([[[0], [1]]] * 4)
    with pytest.warns(ma.ResultWarning, match="explains the log's actions badly"):
        found = ma.inverse_rl(log, features=features, mdp=mdp, discount=0.8, method=method)
    assert found.actions["logged"].to_dict() == log["action"].value_counts().to_dict()


def test_max_margin_where_one_policy_matches_exactly():
    moves = np.eye(4)[[[0, 1], [0, 2], [1, 3], [2, 3]]]
    log = pd.DataFrame({"step": range(50), "state": np.minimum(np.arange(50), 3), "action": 1})
    found = ma.inverse_rl(log, mdp=ma.MDP(moves, np.zeros(4)), method="max-margin")
    assert (found.policy.tolist(), found.verify()) == ([1] * 4, True)


@pytest.mark.slow
def test_the_posterior_against_its_closed_form():
    """With a flat prior, the odds of 4 in 16 are beta-prime."""
    log = pd.DataFrame({"agent": range(16), "step": 0, "state": 0, "action": [0] * 12 + [1] * 4})
    found = fit(log, np.array([[[0], [5]]]), ma.MDP(np.ones((1, 2, 1)), [0]))
    posterior = found.posterior(prior=1000, draws=300, chains=2, log_likelihood=True, rng=0)
    drawn = 5 * posterior.data["posterior"]["w"].values.ravel()
    assert drawn.mean() == pytest.approx(special.digamma(4) - special.digamma(12), abs=0.12)
    assert drawn.var() == pytest.approx(special.polygamma(1, [4, 12]).sum(), rel=0.35)
    last = posterior.data["log_likelihood"]["actions"].values[..., -1].ravel()
    assert last == pytest.approx(special.log_expit(drawn))
    slope = posterior.model.compile_dlogp(mode="FAST_COMPILE")({"w": np.zeros(1)})
    assert slope == pytest.approx([5 * (4 - 8)])
