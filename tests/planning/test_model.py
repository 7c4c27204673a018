import tracemalloc

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from mdp_support import dense
from scipy import sparse

import multiagentic as ma

COLUMNS = ["state", "action", "next_state", "probability", "reward"]


def lottery(*chances):
    rows = [("here", "go", f"prize {i}", p, i) for i, p in enumerate(chances)]
    return pd.DataFrame(rows, columns=COLUMNS)


def test_every_form_is_the_same_model():
    P, R = dense(0)
    mdp = ma.MDP(P, R, start=[0.5, 0, 0.5, 0])
    forms = [
        ma.MDP(sparse.coo_matrix(P.reshape(12, 4)), R, start={0: 0.5, 2: 0.5}),
        ma.MDP(P.tolist(), pd.DataFrame(R), start=mdp.start),
        ma.MDP.from_table(mdp.to_table().sample(frac=1, random_state=0), start=mdp.start),
        ma.MDP.from_gymnasium(mdp.to_gymnasium()),
        ma.MDP([P] * 5, [R] * 5, start=mdp.start),
    ]
    expected = ma.plan(mdp, horizon=5).value
    assert [ma.plan(one, horizon=5).value for one in forms] == pytest.approx([expected] * 5)


@pytest.mark.parametrize("chances", [[0.33] * 3, [0.17] * 6, [0.333, 0.666], [0.5, 0.5000004]])
def test_rounding_is_accepted(chances):
    found = ma.plan(ma.MDP.from_table(lottery(*chances)), horizon=1)
    assert found.value == pytest.approx(np.average(range(len(chances)), weights=chances))


@pytest.mark.parametrize(
    "chances", [[0.5, 0.4], [0.5, 0.49], [0.02] * 45, [0.3312, 0.3312, 0.33], [1, 1], [1.5, -0.5]]
)
def test_other_faults_are_named(chances):
    with pytest.raises(ma.InputError, match="action 'go' in state 'here'"):
        ma.MDP.from_table(lottery(*chances))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda P, R: ma.MDP(P * [[[1], [0], [1]]], R), "action 1 in state 0 sum to 0.*-inf"),
        (lambda P, R: ma.MDP(P.transpose(1, 0, 2), R), "must be 4 × 3 × 4"),
        (lambda P, R: ma.MDP(P, R * [1, np.nan, 1]), "reward of action 1 in state 0"),
        (lambda P, R: ma.MDP(P, np.ones((4, 3, 5))), "states × actions"),
        (lambda P, R: ma.MDP(P, R, available=R > 9), "state 0 has no available action"),
        (lambda P, R: ma.MDP(P, R, start=7), "names the state 7"),
        (lambda P, R: ma.MDP(P, R, start=[0.5, 0, 0, 0]), "the start sum to 0.5"),
        (lambda P, R: ma.MDP(P, R, states="abcd"), "list of names"),
        (lambda P, R: ma.MDP.from_table(lottery(1).drop(columns="reward")), "no column 'reward'"),
        (lambda P, R: ma.MDP.from_table(lottery(1).assign(reward="x")), "row 0 has no finite"),
        (lambda P, R: ma.MDP.from_gymnasium(gymnasium.make("CartPole-v1")), "attribute P"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ma.InputError, match=message):
        change(*dense(0))


def test_the_input_is_neither_changed_nor_shared():
    matrix, rewards = sparse.csr_array([[0.9995]]), np.ones((1, 1))
    mdp = ma.MDP(matrix, rewards)
    assert matrix[0, 0] == 0.9995
    matrix.data[:], rewards[:] = 0, 0
    assert ma.plan(mdp, discount=0.5).value == pytest.approx(2)


def test_steps_keep_their_numbers_and_may_not_be_left_out():
    rows = [(2020, "a", "x", "b", 1), (2021, "b", "x", "a", 2), (2021, "b", "y", None, 3)]
    table = pd.DataFrame(rows, columns=["step", "state", "action", "next_state", "reward"])
    found = ma.plan(mdp := ma.MDP.from_table(table))
    assert (found.value, found.policy.loc[2021, "b"]) == (4, "y")
    assert ma.evaluate_policy(mdp, {(2021, "b"): "x"}).value == 3
    with pytest.raises(ma.InputError, match="'a' can be reached at step 2021"):
        ma.MDP.from_table(table.assign(next_state="a"))
    with pytest.raises(ma.InputError, match="no gap"):
        ma.MDP.from_table(table.assign(step=[0, 2, 2]))
    with pytest.raises(ma.InputError, match="has 2 steps"):
        ma.plan(mdp, horizon=3)


def test_sparse_input_stays_sparse():
    size, rng = 20_000, np.random.default_rng(0)
    places = np.repeat(np.arange(2 * size), 2), rng.integers(size, size=4 * size)
    matrix = sparse.coo_array((np.full(4 * size, 0.5), places), (2 * size, size))
    ma.plan(ma.MDP(*dense(0)), discount=0.9)  # compiled before memory is traced
    tracemalloc.start()
    found = ma.plan(ma.MDP(matrix, rng.random((size, 2))), discount=0.9)
    assert found.verify()
    assert found.table["visits"].sum() == pytest.approx(10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size * size / 4


def test_simulation_has_the_planned_mean_and_visits():
    mdp = ma.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    found = ma.plan(mdp, horizon=30, temperature=0.02)
    exact = ma.evaluate_policy(mdp, found, horizon=30)
    rows = mdp.simulate(found, episodes=20_000, rng=0)
    returns = rows.groupby("episode")["reward"].sum()
    assert set(returns) == {0, 1}
    assert abs(returns.mean() - exact.value) < 4 * returns.sem()
    assert len(rows) / 20_000 == pytest.approx(exact.occupancy.sum(), rel=0.02)
    assert rows.equals(mdp.simulate(found, episodes=20_000, rng=0))


@pytest.mark.slow
def test_as_an_environment():
    check_env(ma.MDP(*dense(0)).to_gymnasium(horizon=9), skip_render_check=True)
    P, R = dense(1)
    R[0, 1] = -np.inf
    mdp = ma.MDP(P, R, terminal=[3])
    found, env, returns = ma.plan(mdp, horizon=4), mdp.to_gymnasium(horizon=4), []
    for seed in range(2000):
        (state, info), step, total, is_over = env.reset(seed=seed), 0, 0, False
        assert info["action_mask"].tolist() == [1, 0, 1]
        while not is_over:
            state, reward, ended, cut, _ = env.step(found.policy.iat[step, state])
            step, total, is_over = step + 1, total + reward, ended or cut
            assert ended == (state == 3)
        returns.append(total)
    assert abs(np.mean(returns) - found.value) < 4 * pd.Series(returns).sem()
    env.reset()
    with pytest.raises(ma.InputError, match="unavailable"):
        env.step(1)
