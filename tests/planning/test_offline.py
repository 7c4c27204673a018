import numpy as np
import pandas as pd
import pytest
from mdp_support import dense
from support import SHARED, needs_shared

import multiagentic as ma
from multiagentic.planning import estimate_mdp

OBJECTIVES = [{"discount": 0.8}, {"horizon": 4}, {"average": True}]


def noisy_log(mdp, seed, episodes=40):
    shape = len(mdp.states), len(mdp.actions)
    log = mdp.simulate(np.full(shape, 1 / shape[1]), episodes=episodes, horizon=12, rng=seed)
    return log.assign(reward=log["reward"] + np.random.default_rng(seed).normal(size=len(log)))


def bids(**rewards):
    rows = [(action, reward) for action, amounts in rewards.items() for reward in amounts]
    log = pd.DataFrame(rows, columns=["action", "reward"])
    return log.assign(episode=log.index, state="open", next_state=None)


def test_one_choice_has_the_textbook_interval():
    rewards = np.random.default_rng(0).normal(size=4000)
    found = ma.evaluate_policy(bids(a=rewards, b=rewards), {"open": "a"}, horizon=1)
    margin = 1.96 * rewards.std(ddof=1) / np.sqrt(4000)
    assert found.value == pytest.approx(rewards.mean())
    assert found.interval == pytest.approx(rewards.mean() + margin * np.array([-1, 1]), abs=5e-4)


def test_a_loss_that_one_action_never_met_still_widens_its_interval():
    found = ma.evaluate_policy(bids(a=[1] * 30, b=[0, 1] * 15), {"open": "a"}, discount=1)
    assert found.interval == (pytest.approx(0.05 ** (1 / 30), abs=0.02), 1)


@pytest.mark.slow
@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
def test_intervals_cover_a_given_policy(objective):
    mdp, policy = ma.MDP(*dense(0), start=[0.25] * 4), [0, 2, 1, 0]
    truth = ma.evaluate_policy(mdp, policy, **objective).value
    found = [ma.evaluate_policy(noisy_log(mdp, seed), policy, **objective) for seed in range(40)]
    assert sum(one.interval[0] <= truth <= one.interval[1] for one in found) >= 34
    spread = np.std([one.value for one in found])
    assert np.mean([np.diff(one.interval) / 2 for one in found]) < 2 * 1.96 * spread


@pytest.mark.slow
def test_the_choice_of_policy_flatters_the_model_far_more_than_the_estimate():
    mdp = ma.MDP(dense(0, 6, 5)[0], np.zeros(6))  # every policy is worth 0
    found = [ma.plan(noisy_log(mdp, seed), discount=0.8) for seed in range(40)]
    values = pd.Series([one.value for one in found])
    optimism = np.mean([one.model_value for one in found])
    assert optimism > 8 * values.sem()
    assert abs(values.mean()) < optimism / 2
    assert sum(one.interval[0] <= 0 <= one.interval[1] for one in found) >= 35


@pytest.mark.slow
@pytest.mark.parametrize("objective", [*OBJECTIVES, {"discount": 1}], ids=str)
def test_a_long_log_gives_the_best_plan(objective):
    mdp = ma.MDP(*dense(1), terminal=[3] * ("discount" in objective))
    estimate = estimate_mdp(noisy_log(mdp, 0, 2000))
    found = ma.plan(estimate, **objective)
    truth = ma.evaluate_policy(mdp, found, **objective).value
    assert truth == pytest.approx(ma.plan(mdp, **objective).value, rel=0.02)
    assert abs(found.value - truth) < 2 * found.error < abs(truth)
    assert found.verify()
    assert ma.evaluate_policy(estimate, found, **objective).interval == found.interval


def test_a_log_that_never_varies_does_not_pass_for_certainty():
    with pytest.warns(ma.ResultWarning, match="no width"):
        ma.plan(bids(a=[1, 1]), discount=1)


def test_thin_data_keep_the_logs_behaviour():
    log = bids(usual=[0, 1] * 20, poor=[0, 0, 0, 1] * 2, lucky=[1, 1])
    thin = ma.plan(log.query("action != 'poor'"), horizon=1, caution=10)
    assert thin.probabilities[0, "open"].to_dict() == pytest.approx(
        {"usual": 40 / 42, "lucky": 2 / 42}
    )
    assert ma.plan(log, discount=1).policy["open"] == "usual"
    assert ma.plan(log, discount=1, min_visits=1, caution=0).policy["open"] == "lucky"
    assert "no hidden confounding" in repr(thin)


def test_untried_actions_are_named_and_bounded():
    log = bids(a=[0, 1] * 5000)
    policy = {"open": {"a": 0.8, "new": 0.2}, "elsewhere": "other"}
    with pytest.warns(ma.ResultWarning, match="never tried in that state: new in open"):
        found = ma.evaluate_policy(log, policy, discount=1)
    assert found.untried.to_numpy().tolist() == [["open", "new", pytest.approx(0.2)]]
    assert (found.value, *found.interval) == pytest.approx((0.5, 0.392, 0.608), abs=0.002)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
def test_an_untried_action_counts_only_if_it_can_be_reached(objective):
    mdp = ma.MDP(*dense(0))
    habits = [[0.5, 0.5, 0]] * 4
    estimate = estimate_mdp(mdp.simulate(habits, episodes=50, horizon=20, rng=0))
    with pytest.warns(ma.ResultWarning, match="2 in 1"):
        found = ma.evaluate_policy(estimate, [0, 2, 0, 0], **objective)
    low, high = found.interval
    assert low < ma.evaluate_policy(mdp, [0, 2, 0, 0], **objective).value < high
    assert ma.evaluate_policy(estimate, [0, 2, 0, 0], horizon=1).untried.empty


def test_with_no_bound_on_the_total_an_untried_action_has_none():
    log = pd.DataFrame({"episode": 0, "state": [0, 1], "action": 0, "reward": -1})
    with pytest.warns(ma.ResultWarning, match="never tried"):
        found = ma.evaluate_policy(estimate_mdp(log, complete=True), [0, 1], discount=1)
    low, high = found.to_dict()["interval"]
    assert (low, -1 <= high <= 0) == (None, True)


@pytest.mark.filterwarnings("ignore:The interval has no width")
def test_a_plan_acts_in_states_that_the_log_never_saw():
    mdp = ma.MDP([[[1, 0], [1, 0]], [[1, 0], [1, 0]]], [[0, 0], [0, 4]], start=1)
    log = pd.DataFrame(
        {"episode": 0, "state": 0, "action": [0, 0, 0, 1], "next_state": 0, "reward": 0}
    )
    assert ma.evaluate_policy(mdp, ma.plan(log, discount=0.5), discount=0.5).value == pytest.approx(
        1
    )


def test_a_state_where_the_log_stops_is_no_escape_from_costs():
    rows = [("a", "stay", "a")] * 40 + [("a", "leave", "b")] * 10
    log = pd.DataFrame(rows, columns=["state", "action", "next_state"]).assign(
        reward=[-1] * 40 + [-2] * 10
    )
    assert ma.plan(estimate_mdp(log, start="a"), discount=0.9).policy["a"] == "leave"
    unexplored = estimate_mdp(log, start="a", terminal=[])
    assert ma.evaluate_policy(unexplored, {"a": "leave"}, discount=0.9).interval[0] < -3.7


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda log: ma.plan(log, discount=1, temperature=0, limits={"x": 1}), "takes no limits"),
        (lambda log: ma.plan(log, discount=1, caution=-1), "caution"),
        (lambda log: ma.plan(ma.MDP(*dense(0)), discount=0.5, caution=1), "for a log"),
        (lambda log: ma.evaluate_policy(log, ["a", "a"], discount=1), "must map states"),
        (
            lambda log: ma.evaluate_policy(log, {"shut": "a"}, discount=1),
            "no action in state 'open'",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ma.InputError, match=message):
        call(bids(a=[0, 1], b=[1]))


@needs_shared
@pytest.mark.slow
def test_sepsis():
    data = np.load(SHARED / "data" / "sepsis" / "dynamics.npz")
    truth = ma.MDP(data["tx_mat"], data["r_mat"], start=data["d_0"], terminal=[713, 714, 715])
    found = ma.plan(
        truth.simulate(data["expert_policy"], episodes=17_000, horizon=500, rng=0), discount=1
    )
    value = ma.evaluate_policy(truth, found, discount=1).value
    assert value > 0.82
    assert abs(found.value - value) < 1.5 * found.error < 0.03
    assert found.behaviour_value == pytest.approx(0.782, abs=0.012)
