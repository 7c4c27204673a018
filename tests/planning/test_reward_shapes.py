import numpy as np
import pandas as pd
import pytest
from mdp_support import brute_values, dense
from scipy import sparse

import multiagentic as ma

P, R = dense(0)
BY_OUTCOME = np.random.default_rng(1).normal(size=P.shape)
BY_STATE = R[:, 0]


@pytest.mark.parametrize(
    ("given", "full"),
    [
        (BY_STATE, BY_STATE[:, None, None]),
        (pd.Series(BY_STATE)[::-1], BY_STATE[:, None, None]),
        (sparse.csr_array(R), R[:, :, None]),
        (BY_OUTCOME, BY_OUTCOME),
        (BY_OUTCOME.reshape(12, 4), BY_OUTCOME),
        (sparse.coo_matrix(BY_OUTCOME.reshape(12, 4)), BY_OUTCOME),
        (BY_STATE[None, None, :], BY_STATE),
    ],
)
def test_each_shape_keeps_its_outcomes(given, full):
    full = np.broadcast_to(full, P.shape)
    mdp = ma.MDP(P, given, states=range(4))
    expected = brute_values(P, (P * full).sum(axis=2), 0.9)
    assert ma.plan(mdp, discount=0.9).values.tolist() == pytest.approx(expected)
    log = mdp.simulate(np.full((4, 3), 1 / 3), horizon=50, rng=0)
    assert log["reward"].tolist() == full[log["state"], log["action"], log["next_state"]].tolist()


def test_rewards_by_step_and_next_state():
    means = (P * BY_OUTCOME).sum(axis=2)
    expected = ma.plan(ma.MDP([P, P], [means, 2 * means])).value
    flat = sparse.csr_array(BY_OUTCOME.reshape(12, 4))
    for given in ([BY_OUTCOME, 2 * BY_OUTCOME], [flat, 2 * flat]):
        assert ma.plan(ma.MDP([P, P], given)).value == pytest.approx(expected)


def test_only_possible_outcomes_are_read():
    moves = [[[1, 0], [0, 1]], [[0, 1], [0, 0]]]
    rewards = [[[1, np.nan], [0, -np.inf]], [[-np.inf, 2], [-np.inf, -np.inf]]]
    table = ma.MDP(moves, rewards).to_table()
    assert table[["state", "action", "reward"]].to_numpy().tolist() == [[0, 0, 1], [1, 0, 2]]


def test_a_terminal_states_reward_is_not_lost_in_silence():
    with pytest.raises(ma.InputError, match="terminal state 3 never would be"):
        ma.MDP(P, BY_STATE, terminal=[3])


def test_a_probability_that_cancels_to_below_zero():
    chances = [0.9, 0.1, 1 - 0.9 - 0.1]
    mdp = ma.MDP(np.tile(chances, (3, 3, 1)), np.ones(3), start=chances)
    table = pd.DataFrame({"state": 0, "action": 0, "next_state": range(3), "probability": chances})
    assert len(mdp.to_table()) == 18
    assert len(ma.MDP.from_table(table.assign(reward=1)).to_table()) == 2
    assert ma.evaluate_policy(mdp, [chances] * 3, discount=0.5).value == pytest.approx(2)
