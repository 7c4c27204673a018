import gymnasium
import numpy as np
import pytest
from mdp_support import dense, river

import multiagentic as ma

FAMILIES = {
    "river": (river, 20),
    "random": (lambda: ma.MDP(*dense(0, 12, 4)), 8),
    "lake": (lambda: ma.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1")), 30),
    "cliff": (lambda: ma.MDP.from_gymnasium(gymnasium.make("CliffWalking-v1")), 20),
    "varying": (lambda: ma.MDP(*zip(*(dense(seed) for seed in range(5)), strict=True)), None),
}


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_the_defaults_learn(family):
    make, horizon = FAMILIES[family]
    found = ma.ucb_vi(make(), 4000, horizon=horizon, runs=3, rng=0)
    losses = found.losses["policy"]
    assert losses[:, -400:].mean() < 0.05 * losses[:, :20].mean()
    assert found.optimum - found.learned.value == pytest.approx(losses[0, -1], abs=1e-9)


def test_regret_is_exact():
    """Each arm of a bandit is tried once, and without a bonus the best is then kept."""
    found = ma.ucb_vi(ma.MDP(np.ones((1, 3, 1)), [[1, 5, 3]]), 50, horizon=1, bonus=0, rng=0)
    assert sorted(found.losses["policy"][0, :3]) == [0, 2, 4]
    assert found.total == 6
    assert found.to_dict()["curve"][-1]["low"] is None


def test_the_learner_cannot_see_the_model():
    firsts = ma.ucb_vi(ma.MDP(np.ones((1, 2, 1)), [[0, 1]]), 1, horizon=1, runs=400, rng=0)
    assert firsts.table["low"][0] < 0.5 < firsts.table["high"][0]


def test_workers_and_units_change_nothing():
    P, R = dense(1)
    one = ma.ucb_vi(ma.MDP(P, R), 200, horizon=4, noise=1, runs=2, rng=3)
    two = ma.ucb_vi(ma.MDP(P, 1024 * R), 200, horizon=4, noise=1024, runs=2, rng=3, jobs=2)
    assert np.array_equal(1024 * one.losses["policy"], two.losses["policy"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("episodes", "horizon", "message"),
    [(9, None, "needs a horizon"), (10**9, 2, "past the limit"), (9, 10**5, "too long")],
)
def test_refusals(episodes, horizon, message):
    with pytest.raises(ma.InputError, match=message):
        ma.ucb_vi(river(), episodes, horizon=horizon)
