"""What a contract claims when rewards differ hugely in size."""

import numpy as np
import pandas as pd
import pytest
from game_support import COLUMNS, Oracle, game_of, layered

import multiagentic as ma
from multiagentic.payments.profiles import PAYMENTS

LEADER, FOLLOWER = np.array([[2.0, 4], [1, 3]]), np.eye(2)


def game(*rows):
    return game_of(pd.DataFrame(rows, columns=COLUMNS))


@pytest.mark.parametrize("solver", [None, "cvxpy", "ortools"])
@pytest.mark.parametrize("payment", ["trajectory", "none"])
def test_a_ruinous_action_changes_no_commitment(payment, solver):
    wider = ma.MarkovGame.one_step([*LEADER, [-1e9, 0]], [*FOLLOWER, [1, 0]])
    found = ma.lead(wider, payment=payment, kappa=3, solver=solver)
    assert (found.value, found.bound) == pytest.approx((3.5, 3.5))
    assert found.optimality == "global"


@pytest.mark.slow
@pytest.mark.parametrize("payment", PAYMENTS)
@pytest.mark.parametrize("seed", range(4))
def test_the_exact_program_beside_a_penalty_or_a_fixed_sum(seed, payment):
    table = layered(seed, (1, 2, 1))
    is_first = table["state"] == table["state"][0]
    table.loc[len(table) - 1, "leader_reward"] = -1e9
    best = Oracle(table).best(payment, 2)
    table.loc[is_first, "follower_reward"] += 1e5
    found = ma.lead(game_of(table), payment=payment, kappa=2, method="milp")
    assert found.value == pytest.approx(best, abs=1e-6)
    assert found.optimality in ("deterministic", "global")


def test_a_penalty_that_cannot_be_avoided_is_kept_least():
    leader = [[0, 1, 2, -2e9], [0, 3, 4, -1e9]]
    forced = ma.MarkovGame.one_step(leader, [[0, 0, 0, 1]] * 2)
    found = ma.lead(forced, payment="none", method="milp")
    assert (found.value, found.notes) == (-1e9, ())


@pytest.mark.slow
def test_the_exact_program_claims_nothing_beside_a_followers_penalty():
    table = layered(0, (1, 2, 1))
    table.loc[len(table) - 1, "follower_reward"] = -1e9
    with pytest.warns(ma.ResultWarning, match="different sizes"):
        found = ma.lead(game_of(table), payment="upfront", kappa=5, method="milp")
    assert (found.optimality, found.verify()) == ("local", True)


def test_a_fixed_sum_makes_no_pure_leader_global():
    found = ma.lead(ma.MarkovGame.one_step(LEADER + 1e7, FOLLOWER), method="tree")
    assert (found.value, found.optimality) == (1e7 + 3, "path")
    assert found.certificate().checked == "feasibility"


@pytest.mark.parametrize("solver", [None, "cvxpy", "ortools"])
def test_a_threat_mixes_beside_a_penalty(solver):
    rows = [("root", None, "work", None, 1, 10, 0), ("root", None, "shirk", "pennies", 1, 0, 0)]
    payoffs = np.array([[4, 0, -1e12], [0, 4, 1]])
    rows += [("pennies", a, b, None, 1, 0, payoff) for (a, b), payoff in np.ndenumerate(payoffs)]
    assert ma.lead(game(*rows), solver=solver).spent == pytest.approx(2)


def test_a_tie_with_a_course_whose_rewards_cancel_passes_the_check():
    found = ma.lead(
        game(
            ("a", None, "rest", None, 1, 5, 0),
            ("a", None, "toil", "b", 1, 0, -1),
            ("b", None, None, None, 1, 0, 1 + 1e-10),
        )
    )
    assert (found.value, found.verify()) == (5, True)


def test_a_rare_outcome_does_not_stop_an_upfront_payment():
    chances = np.tile([0.0, 0, 0, 1], (4, 2, 2, 1))
    chances[0] = np.maximum(np.eye(4)[[[3, 1], [1, 2]]], [0, 1e-12, 1e-12, 0])
    leader = [[[-2, 3], [1, 0]], [[1, -1], [1, 0]], [[-1, 1], [-3, 0]], [[0, 0], [0, 0]]]
    follower = [[[2, 1], [0, 3]], [[1, -2], [1, -3]], [[2, -3], [1, -1]], [[0, 0], [0, 0]]]
    rare = ma.MarkovGame(chances, leader, follower, terminal=[3])
    assert ma.lead(rare, payment="upfront", kappa=5, method="milp").verify()


def test_the_indicator_is_not_told_the_mean_of_a_gamble():
    gamble = game(("a", None, "bet", "won", 0.5, 2, 2), ("a", None, "bet", "lost", 0.5, 0, 0))
    with pytest.raises(ma.InputError, match="depends on the outcome"):
        ma.learn_to_lead(gamble, 10, method="indicator")
