import dataclasses

import gymnasium
import numpy as np
import pandas as pd
import pytest
from mdp_support import dense, pure_policies, values_of
from scipy import optimize
from support import EXAMPLES

import multiagentic as ma
from multiagentic.irl import (
    certificates,
    demonstrations_needed,
    feature_expectations,
    feature_mdp,
    matching,
    max_entropy,
)
from multiagentic.models.decisions.mdp import model_of

METHODS = [
    ("max-entropy", None),
    ("projection", None),
    ("max-margin", "cvxpy"),
    ("max-margin", "ortools"),
    ("occupancy", "cvxpy"),
    ("occupancy", "ortools"),
]
# Three features can be matched by policies that act quite unlike the log.
may_act_otherwise = pytest.mark.filterwarnings("ignore:The policy explains the log's actions badly")


def world(seed, states=5):
    rng = np.random.default_rng(seed + 50)
    P, phi, weights = dense(seed, states)[0], rng.normal(size=(states, 3, 3)), rng.normal(size=3)
    return P, phi, weights, ma.MDP(P, phi @ weights)


def expectations(P, phi, policy, discount):
    return np.array([values_of(P, one, policy, discount)[0] for one in np.moveaxis(phi, 2, 0)])


def walks(*paths):
    rows = [(i, t, *step) for i, path in enumerate(paths) for t, step in enumerate(path.split())]
    return pd.DataFrame(rows, columns=["agent", "step", "state", "action"]).replace("-", None)


def soft_log(mdp, episodes, horizon, discount=0.8):
    teacher = ma.plan(mdp, discount=discount, temperature=1)
    log = mdp.simulate(teacher, episodes=episodes, horizon=horizon, rng=0)
    return teacher.probabilities.unstack().to_numpy(), log


def test_expectations_by_hand():
    def observed(log, **options):
        return feature_expectations(log, discount=0.5, **options)["observed"].to_dict()

    log = walks("ax bx g-", "ax g-")
    assert observed(log) == pytest.approx({"a": 1, "b": 0.25, "g": (0.25 + 0.5) / 2})
    assert observed(walks("ax bx", "ax"), complete=True) == {"a": 1, "b": 0.25, "(end)": 0.375}
    assert observed(walks("ax bx", "ax")) == pytest.approx({"a": 1, "b": 1})
    twice = pd.concat([log.assign(episode=0), log[log["agent"] == 1].assign(episode=1)])
    assert observed(twice.sample(frac=1, random_state=0)) == pytest.approx(observed(log))


@pytest.mark.slow
def test_cut_trajectories_leave_no_bias_and_errors_cover():
    P, phi, _, mdp = world(0)
    policy, log = soft_log(mdp, 12_000, 30)
    lengths = np.random.default_rng(1).choice([1, 2, 4, 30], 12_000)
    log, truth = log[log["step"] < lengths[log["episode"]]], expectations(P, phi, policy, 0.8)
    found = [
        feature_expectations(part, features=phi, mdp=mdp, discount=0.8)
        for _, part in log.groupby(log["episode"] // 200)
    ]
    scores = np.array([(one["observed"] - truth) / one["error"] for one in found])
    assert np.abs(scores.mean(axis=0)).max() < 4 / np.sqrt(60)
    assert 0.88 < np.mean(np.abs(scores) < 1.96) < 0.995
    plain = feature_expectations(log, features=phi, mdp=mdp, discount=0.8, complete=True)
    assert (np.abs(plain["observed"] - truth) / plain["error"]).max() > 10


@pytest.mark.slow
@pytest.mark.parametrize(("method", "solver"), METHODS)
@pytest.mark.parametrize("seed", range(3))
@may_act_otherwise
def test_each_method_reaches_the_match_that_it_reports(seed, method, solver):
    P, phi, _, mdp = world(seed)
    log = soft_log(mdp, 300, 40)[1]
    found = ma.inverse_rl(log, features=phi, mdp=mdp, discount=0.8, method=method, solver=solver)
    policy = found.probabilities.unstack(fill_value=0).reindex(columns=range(3), fill_value=0)
    own = expectations(P, phi, policy.to_numpy(), 0.8)
    assert found.match["matched"].tolist() == pytest.approx(own)
    assert found.mismatch < {"projection": 0.06, "occupancy": 1e-6}.get(method, 0.005)
    assert found.verify()
    assert not dataclasses.replace(found, match=found.match + 0.001).verify()


@pytest.mark.parametrize("method", ["max-margin", "projection", "occupancy"])
def test_a_target_out_of_reach_gets_the_nearest_match(method):
    P, phi, _, mdp = world(3, states=4)
    own, target = feature_mdp.FeatureMDP.of(model_of(mdp), phi, 0.8), np.array([9.0, -9, 4])
    corners = np.array([expectations(P, phi, one, 0.8) for one in pure_policies(4, 3)])
    gaps = ((corners - target) / own.ranges).T
    if method == "occupancy":
        found, order, each = matching.occupancy_matching(own, target, None), 1, np.eye(3)
        rows = np.block([[gaps, each, -each], [np.ones((1, 81)), np.zeros((1, 6))]])
        least = optimize.linprog([0] * 81 + [1] * 6, A_eq=rows, b_eq=[0, 0, 0, 1]).fun
    else:
        found, order = matching.apprenticeship_learning(own, target, method, 1e-4, None), 2
        least = optimize.nnls(np.vstack([gaps, [1e5] * 81]), [0, 0, 0, 1e5])[1]
    matched = expectations(P, phi, found.probabilities.reshape(4, 3), 0.8)
    assert np.linalg.norm((matched - target) / own.ranges, order) == pytest.approx(least, abs=5e-4)
    assert certificates.check_match(own, found)
    blurred = dataclasses.replace(found, probabilities=0.99 * found.probabilities + 0.01 / 3)
    for scale in (1, 100):  # a longer proof proves no more
        assert not certificates.check_match(
            own, dataclasses.replace(blurred, weights=scale * found.weights)
        )


@pytest.mark.slow
@pytest.mark.parametrize("is_given", [True, False])
@pytest.mark.parametrize("discount", [0.5, 0.9])
def test_a_soft_demonstrators_weights_are_recovered(discount, is_given):
    P, phi, weights, mdp = world(1)
    policy, log = soft_log(mdp, 10_000, 60, discount)
    own, exact = (
        feature_mdp.FeatureMDP.of(model_of(mdp), phi, discount),
        expectations(P, phi, policy, discount),
    )
    assert max_entropy.fit(own, exact, 1e-12, 1e-8).weights == pytest.approx(weights, abs=1e-4)
    fits = [
        ma.inverse_rl(part, features=phi, mdp=mdp if is_given else None, discount=discount)
        for _, part in log.groupby(log["episode"] // 1000)
    ]
    table, found = pd.DataFrame([one.weights for one in fits]), fits[0]
    assert (abs(table.mean() - weights) < 4 * table.sem()).all()
    again = ma.plan(found.mdp, discount=discount, temperature=1)
    assert again.probabilities.tolist() == pytest.approx(found.probabilities.tolist())


def test_iterating_gives_what_factoring_does(monkeypatch):
    _, phi, _, mdp = world(2)
    log = soft_log(mdp, 50, 20)[1]
    expected = ma.inverse_rl(log, features=phi, mdp=mdp).weights.tolist()
    monkeypatch.setattr(feature_mdp, "_MOST_ENVELOPE", -1)
    assert ma.inverse_rl(log, features=phi, mdp=mdp).weights.tolist() == pytest.approx(expected)


def test_long_trajectories_and_large_features():
    _, phi, _, mdp = world(2)
    log = mdp.simulate(ma.plan(mdp, discount=0.999), episodes=3, horizon=5000, rng=0)
    one, two = (
        ma.inverse_rl(log, features=phi * scale, mdp=mdp, discount=0.999)
        for scale in (1, [1e9, 1, 1e-9])
    )
    assert (two.weights * [1e9, 1, 1e-9]).tolist() == pytest.approx(one.weights.tolist(), rel=1e-3)
    assert one.policy.equals(ma.plan(mdp, discount=0.999).policy)


@may_act_otherwise
def test_what_no_behaviour_shows_is_named():
    _, phi, _, mdp = world(0)
    table = pd.DataFrame({"a": phi[:, 0, 0], "b": 2 * phi[:, 0, 0], "same": 1.0})
    found = ma.inverse_rl(soft_log(mdp, 50, 40)[1], features=table, mdp=mdp, discount=0.8)
    assert any(note.endswith("a - 0.5 × b; same.") for note in found.notes)


def test_a_log_from_gymnasium():
    env = gymnasium.make("FrozenLake-v1")
    mdp, rows = ma.MDP.from_gymnasium(env), []
    expert = ma.plan(mdp, discount=0.95)
    for episode in range(300):
        state, is_over, step = env.reset(seed=episode)[0], False, 0
        while not is_over:
            following, _, ended, cut, _ = env.step(action := expert.policy[state])
            rows.append((episode, step, state, action, following))
            state, is_over, step = following, ended or cut, step + 1
    log = pd.DataFrame(rows, columns=["episode", "step", "state", "action", "next_state"])
    table = mdp.to_table().eval("gain = probability * reward")
    gains = table.groupby(["state", "action"], sort=False)[["gain"]].sum()
    for given in (log, log.drop(columns="next_state")):
        found = ma.inverse_rl(given, features=gains, mdp=mdp, method="occupancy")
        value = ma.evaluate_policy(mdp, found, discount=0.95).value
        assert value == pytest.approx(expert.value, abs=4 * found.match["error"]["gain"])


@may_act_otherwise
def test_a_miss_warns():
    mdp = world(0)[-1]
    log = soft_log(mdp, 100, 2)[1]
    with pytest.warns(ma.ResultWarning, match="misses"):
        ma.inverse_rl(log, mdp=mdp, complete=True, method="occupancy")


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (walks("ax bx", "ax zx"), "row 3 of the log: the model has no state 'z'"),
        (walks("ax bx", "ax ax"), "row 2 of the log: action 'x' cannot lead from state 'a' to 'a'"),
        (walks("ax by"), "row 1 of the log: action 'y' is unavailable in state 'b'"),
        (walks("ax bq"), "row 1 of the log: the model has no action 'q'"),
        (walks("ax bx bx").drop(index=1), "row 0 of the log: the step after 0 is missing"),
        (walks("ax", "ax").assign(agent=0), "stands twice"),
        (walks("a- bx"), "row 0 .* may lack an action"),
        (walks("ax bx").assign(next_state="a"), "row 0 .* not in state 'a'"),
        (walks("a-"), "no action"),
        (walks(), "the log must be"),
    ],
)
def test_bad_logs(log, message):
    rows = [("a", "x", "b", 0), ("a", "y", "a", 0), ("b", "x", "b", 0)]
    mdp = ma.MDP.from_table(pd.DataFrame(rows, columns=["state", "action", "next_state", "reward"]))
    with pytest.raises(ma.InputError, match=message):
        ma.inverse_rl(log, mdp=mdp)


def test_the_mixture_against_every_policy():
    P, phi, weights, mdp = world(4, states=4)
    corners = np.array([expectations(P, phi, one, 0.9) for one in pure_policies(4, 3)])
    agents = weights + np.random.default_rng(0).normal(size=(30, 3))
    found = ma.uniform_mixture(mdp, phi, weights, agents=agents, discount=0.9)
    assert found.values.tolist() == pytest.approx(corners[(agents @ corners.T).argmax(1)] @ weights)
    assert found.optimum == pytest.approx((corners @ weights).max())
    assert 0 < found.gap < found.bound
    assert found.simulate(7, rng=0).groupby("agent").size().tolist() == [7] * 30


def test_the_bounds_are_the_papers():
    mdp, phi = ma.MDP(np.ones((1, 2, 1)), [[0, 0]]), np.eye(8)[None, :2]
    bracket = 0.1 + np.sqrt(np.pi / 0.16) * 0.02 * (0.92135 - 0.5) + 0.04 / 0.8 * np.exp(-1)
    found = ma.uniform_mixture(mdp, phi, np.zeros(8), sigma=0.1, discount=0.5, rng=0)
    assert found.bound == pytest.approx(2 * 8 / 0.5 * bracket, rel=1e-5)
    assert demonstrations_needed(4, discount=0.5, epsilon=1, delta=2 / np.e) == (1152, 4)


@pytest.mark.slow
@may_act_otherwise
def test_theorem_60_by_simulation():
    _, phi, weights, mdp = world(5, states=3)
    phi, weights = np.tanh(phi), weights / np.linalg.norm(weights)
    agents, length = demonstrations_needed(3, discount=0.5, epsilon=2, delta=0.5)
    crowd = ma.uniform_mixture(mdp, phi, weights, sigma=1, agents=agents, discount=0.5, rng=0)
    found = ma.inverse_rl(crowd.simulate(length, rng=0), features=phi, mdp=mdp, discount=0.5)
    error = np.abs(weights) @ found.match["error"]
    assert abs(found.match["matched"] @ weights - crowd.value) < min(2, 0.25 + 4 * error)


def model(*rows):
    table = pd.DataFrame(rows, columns=["state", "action", "next_state", "probability"])
    return ma.MDP.from_table(table.assign(reward=0))


def test_a_reward_that_turns_the_policy_from_roaming_to_ending():
    log, phi, streets = (
        pd.read_csv(EXAMPLES / f"courier{name}.csv") for name in ("s", "-features", "-streets")
    )
    mdp = ma.MDP.from_table(streets.assign(reward=0))
    for discount in (0.9, 0.95, 0.99):
        found = ma.inverse_rl(log, features=phi, mdp=mdp, discount=discount)
        again = ma.plan(found.mdp, discount=discount, temperature=1).probabilities
        assert again.sub(found.probabilities, fill_value=0).abs().max() < 1e-6
        assert found.mismatch < 0.05
        assert "No behaviour" not in found.notes[-1]


def test_a_log_keeps_its_habits_where_it_cannot_leave():
    mdp = ma.MDP(np.ones((1, 2, 1)), [[0, 0]])
    log = mdp.simulate({0: 0}, episodes=2, horizon=3, rng=0)
    found = feature_expectations(log, features=np.eye(2)[None], mdp=mdp, discount=0.9)
    assert found["observed"].tolist() == pytest.approx([10, 0])


@pytest.mark.parametrize("last", ["", " gx", " g-"])
def test_a_trajectory_that_is_absorbed_is_not_cut_short(last):
    mdp = model(("a", "x", "g", 1), ("a", "y", "a", 1), ("g", "x", "g", 1))
    log = walks("ax" + last, "ay ay ay ax" + last)
    found = feature_expectations(log, mdp=mdp, discount=0.5)["observed"]
    assert found.to_dict() == pytest.approx({"a": (1 + 1.875) / 2, "g": (1 + 0.125) / 2})


def test_an_end_that_is_not_named_is_shared_by_chance():
    mdp = model(("a", "x", "g", 0.6), ("a", "x", "h", 0.4))
    found = feature_expectations(walks("ax", "ax"), mdp=mdp, discount=0.5)["observed"]
    assert found.to_dict() == pytest.approx({"a": 1, "g": 0.3, "h": 0.2})


def test_the_extrapolated_future_can_end():
    log = walks(*["ax g-"] * 4, *["ax ax g-"] * 2, *["ax ax a-"] * 2)  # a half end at each step
    found = feature_expectations(log, discount=0.9)["observed"]
    assert found.to_dict() == pytest.approx({"a": 1 / 0.55, "g": 0.45 / 0.55})


def test_an_impossible_last_step_of_an_action_that_can_end():
    mdp = model(("a", "x", "b", 1), ("b", "x", "a", 0.5), ("b", "x", None, 0.5))
    with pytest.raises(ma.InputError, match=r"row 1 .* from state 'b' to 'b'"):
        ma.inverse_rl(walks("ax bx b-"), mdp=mdp)


def test_luck_that_no_policy_changes_moves_no_weight():
    found = ma.inverse_rl(walks("ax ax bx g-", "ax bx bx bx g-", "ax g-"), discount=0.5)
    assert found.mismatch > 0.01
    assert found.weights.abs().max() < 1e-6
    assert found.notes[0].endswith("final: g.")


def test_weights_that_only_the_prior_holds_are_noted():
    mdp = model(("a", "x", "a", 0.5), ("a", "x", "g", 0.5), ("a", "y", "a", 1))
    with pytest.warns(ma.ResultWarning, match="misses"):
        found = ma.inverse_rl(walks(*["ax g-"] * 20), mdp=mdp, discount=0.5)
    assert any("very large" in note for note in found.notes)


@pytest.mark.parametrize("method", ["max-entropy", "occupancy"])
@may_act_otherwise
def test_features_far_from_zero(method):
    _, phi, _, mdp = world(2)
    log = soft_log(mdp, 50, 40)[1]
    near, far = (
        ma.inverse_rl(log, features=phi + shift, mdp=mdp, discount=0.8, method=method)
        for shift in (0, 1e9)
    )
    assert far.mismatch == pytest.approx(near.mismatch, abs=1e-4)


def test_features_are_keyed_by_their_index_names():
    log = walks("00 11 0-", "01 00 1-").astype({"state": int, "action": float})
    table = pd.DataFrame({"state": [0, 0, 1, 1], "action": [0, 1, 0, 1], "f": [0, 1, 5, 7]})
    for keys in (["action", "state"], "action", "state"):
        found = feature_expectations(log, features=table.set_index(keys))
        assert found.equals(feature_expectations(log, features=table))
    with pytest.raises(ma.InputError, match="need a column 'state'"):
        ma.inverse_rl(log, features=table[["f"]].set_index([[0] * 4] * 3))


def test_those_who_stay_do_not_end_at_the_rate_of_those_who_left():
    for last, stay in (("g-", 1), ("gx " * 4, 10)):
        log = walks("ax " * 6 + last, "ay " * 10 + "a-")
        found = feature_expectations(log, discount=0.9)["observed"]
        assert found["g"] == pytest.approx(stay * 0.9**6 / 2)


def test_weights_that_are_not_the_best_fail_the_check():
    _, phi, _, mdp = world(1)
    log = soft_log(mdp, 100, 20)[1]
    found, rough = (ma.inverse_rl(log, features=phi, mdp=mdp, tolerance=t) for t in (None, 0.01))
    assert (found.verify(), rough.verify()) == (True, True)
    assert not dataclasses.replace(found, weights=1.05 * found.weights).verify()
    strict = dataclasses.replace(rough._solution, tolerance=1e-6)
    assert not dataclasses.replace(rough, _solution=strict).verify()


def test_a_learnt_reward_goes_into_a_plan():
    log, marks, streets = (
        pd.read_csv(EXAMPLES / f"courier{name}.csv") for name in ("s", "-features", "-streets")
    )
    found = ma.inverse_rl(log, features=marks, mdp=streets)
    best = ma.plan(found.mdp, discount=found.discount)
    assert best.value > ma.evaluate_policy(found.mdp, found, discount=found.discount).value
    closed = streets[(streets["state"] != "r1c0") | (streets["action"] != best.policy["r1c0"])]
    closed = closed.sample(frac=1, random_state=0)
    detour = ma.plan(found.rewarded(closed, features=marks.iloc[::-1, ::-1]), discount=0.95)
    assert detour.values["r1c0"] < best.values["r1c0"]
    reward = marks.set_index("state") @ found.weights
    (goal,) = set(closed["next_state"]) - set(closed["state"])
    arriving = 0.95 * reward.get(goal, 0) * (closed["next_state"] == goal)
    by_hand = ma.MDP.from_table(closed.assign(reward=closed["state"].map(reward) + arriving))
    assert detour.values.to_dict() == pytest.approx(
        ma.plan(by_hand, discount=0.95).values.to_dict()
    )
    for wrong in (None, marks.drop(columns="hill"), marks.assign(rain=1)):
        with pytest.raises(ma.InputError, match="columns that were learnt from"):
            found.rewarded(closed, features=wrong)


def test_a_reward_by_state_goes_to_a_model_with_fewer():
    found = ma.inverse_rl(walks("ax bx g-", "ay g-", "ay g-"))
    short = pd.DataFrame({"state": ["b"], "action": ["x"], "next_state": ["g"]})
    expected = found.weights["b"] + 0.95 * found.weights["g"]
    assert ma.plan(found.rewarded(short), discount=0.95).value == pytest.approx(expected)


def test_a_method_without_a_reward_says_so():
    found = ma.inverse_rl(walks("ax bx g-", "ay g-"), method="occupancy")
    with pytest.warns(ma.ResultWarning, match="learns a reward"):
        assert "learns a reward" in ma.plan(found.mdp, discount=0.9).notes[0]
    with pytest.raises(ma.InputError, match="learns a reward"):
        found.rewarded(found.mdp)


def test_huge_features_and_weights_are_refused():
    _, phi, weights, mdp = world(0)
    with pytest.raises(ma.InputError, match="change their unit"):
        ma.inverse_rl(soft_log(mdp, 5, 5)[1], features=1e300 * phi, mdp=mdp)
    with pytest.raises(ma.InputError, match="times a feature is past"):
        ma.uniform_mixture(mdp, 1e90 * phi, 1e90 * weights, sigma=1)
    assert demonstrations_needed(3, delta=1e-320).agents > demonstrations_needed(3).agents


@pytest.mark.slow
@pytest.mark.parametrize("column", ["agent", "episode"])
@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("row", [4, 7])
def test_a_damaged_id_at_either_end_of_a_trajectory_is_noted(column, is_shuffled, row):
    log = walks(*["ax bx ax bx"] * 5).assign(episode=0)
    assert not any("damaged" in note for note in ma.inverse_rl(log).notes)
    log.loc[row, column] = 99
    with pytest.warns(ma.ResultWarning, match="damaged"):
        found = ma.inverse_rl(log.sort_values("step") if is_shuffled else log)
    (note,) = (note.lower() for note in found.notes if "damaged" in note)
    assert f"row {5 if is_shuffled and row == 4 else row} " in note


def test_a_damaged_id_is_noted_where_steps_run_on_through_the_log():
    log = walks(*["ax bx ax bx"] * 5).assign(step=range(20))
    feature_expectations(log)
    log.loc[7, "agent"] = 99
    with pytest.warns(ma.ResultWarning, match="Row 7 "):
        feature_expectations(log)
