import types

import gymnasium
import numpy as np
import pytest

import multiagentic as ma


def values_in(P, policy, discount):
    chain, rewards = np.zeros((len(P), len(P))), np.zeros(len(P))
    for state, action in enumerate(policy):
        for probability, following, reward, is_over in P[state][action]:
            chain[state, following] += probability * (not is_over)
            rewards[state] += probability * reward
    return np.linalg.solve(np.eye(len(P)) - discount * chain, rewards)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"])
def test_a_policy_may_list_the_environments_states_or_the_end_too(name):
    env = gymnasium.make(name)
    mdp, P = ma.MDP.from_gymnasium(env), env.unwrapped.P
    policy = np.random.default_rng(0).integers(4, size=len(P))
    expected = [*values_in(P, policy, 0.9), 0]
    for given in (policy, [*policy, 0], np.eye(len(mdp.actions))[policy]):
        found = ma.evaluate_policy(mdp, given, discount=0.9)
        assert found.values.tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("features", [None, np.eye(16), np.eye(17)])
def test_inverse_rl_tells_the_goal_from_the_holes(features):
    lake = ma.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1", is_slippery=False))
    log = lake.simulate(ma.plan(lake, discount=0.95), episodes=5, horizon=30, rng=0)
    assert log["next_state"].iloc[-1] == 15
    found = ma.inverse_rl(log, mdp=lake, features=features)
    assert ma.evaluate_policy(lake, found, horizon=200).value > 0.9


@pytest.mark.parametrize("rows_of_an_end", [{}, {0: [(1, 1, -1, False)], 1: [(1, 1, -1, False)]}])
def test_ends_with_no_rows_or_ordinary_ones_stay_apart(rows_of_an_end):
    P = {0: rows_of_an_end, 1: {0: [(1, 0, -5, True)], 1: [(1, 2, 5, True)]}, 2: rows_of_an_end}
    mdp = ma.MDP.from_gymnasium(types.SimpleNamespace(P=P), start=1, check=False)
    assert mdp.to_table()["next_state"].tolist() == [0, 2]
    merged = [1, 0] if not rows_of_an_end else [0, 1, 0, 0]  # the states that act, and the end
    for policy in ([0, 1, 0], merged):
        assert ma.evaluate_policy(mdp, policy, discount=1).value == 5


def test_a_plan_has_an_action_for_each_of_the_environments_states():
    env = gymnasium.make("FrozenLake-v1")
    lake = ma.MDP.from_gymnasium(env)
    best = ma.plan(lake, discount=0.9)
    actions = [int(best.policy[state]) for state in range(16)]
    assert values_in(env.unwrapped.P, actions, 0.9) == pytest.approx(best.values.iloc[:16].tolist())
    assert best.probabilities.unstack(fill_value=0).idxmax(axis=1).tolist() == actions
    assert best.table.set_index("state").loc[5].tolist() == [0, 1, 0, 0]
    assert ma.plan(lake, horizon=3).policy.iloc[:, :16].notna().all(axis=None)

    mended = gymnasium.make("FrozenLake-v1", desc=["SFFF", "FFFH", "FFFH", "HFFG"])
    found = ma.evaluate_policy(ma.MDP.from_gymnasium(mended), best, discount=0.9)
    assert found.value == pytest.approx(values_in(mended.unwrapped.P, actions, 0.9)[0])


def test_a_learnt_policy_lists_every_state_with_its_own_reward():
    lake = ma.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1", is_slippery=False))
    log = lake.simulate(ma.plan(lake, discount=0.95), episodes=5, horizon=30, rng=0)
    learnt = ma.inverse_rl(log, mdp=lake)
    assert learnt.table["reward"].tolist() == learnt.weights[learnt.table["state"]].tolist()
    assert learnt.table["state"].nunique() == 16


def test_an_episode_may_start_where_arriving_would_end_it():
    leave, arrive = {0: [(1, 1, -1, False)]}, {0: [(1, 0, 3, True)], 1: [(1, 2, 5, True)]}
    env = types.SimpleNamespace(P={0: leave, 1: arrive, 2: leave}, initial_state_distrib=[1, 0, 0])
    assert ma.plan(ma.MDP.from_gymnasium(env, check=False), discount=1).value == 4


def test_dynamics_outside_the_table_are_refused():
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    for env in (
        gymnasium.make("Taxi-v4", fickle_passenger=True),
        gymnasium.wrappers.TransformReward(lake, lambda reward: reward - 1),
        gymnasium.wrappers.StickyAction(lake, 0.25),
    ):
        with pytest.raises(ma.InputError, match="check=False"):
            ma.MDP.from_gymnasium(env)
        assert len(ma.MDP.from_gymnasium(env, check=False).states) > 16


def test_the_trial_leaves_the_environment_alone_and_a_time_limit_is_noted():
    env, twin = gymnasium.make("Taxi-v4", is_rainy=True), gymnasium.make("Taxi-v4", is_rainy=True)
    assert env.reset(seed=1)[0] == twin.reset(seed=1)[0]
    (note,) = ma.plan(ma.MDP.from_gymnasium(env), discount=0.9).notes
    assert "limit of 200 steps" in note
    assert [env.step(a % 4)[0] for a in range(30)] == [twin.step(a % 4)[0] for a in range(30)]
