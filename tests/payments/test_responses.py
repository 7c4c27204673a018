import dataclasses

import numpy as np
import pandas as pd
import pytest
from game_support import COLUMNS, Oracle, game_of, layered
from scipy import special

import multiagentic as ma


def mixed_policy(oracle, seed):
    shares = np.random.default_rng(seed).choice([0, 0.25, 0.5, 1], len(oracle.policies[0]))
    return {s: {0: p, 1: 1 - p} for s, p in zip(oracle.policies[0], shares, strict=True)}


@pytest.mark.slow
@pytest.mark.parametrize("payment", ["trajectory", "upfront"])
@pytest.mark.parametrize("seed", range(8))
def test_the_response_is_the_best_with_ties_to_the_leader(seed, payment):
    table = layered(seed, whole=True, chance=seed % 2)
    oracle, game = Oracle(table), game_of(table)
    policy = mixed_policy(oracle, seed)
    is_reached = np.isin(
        [state for state, *_ in oracle.triples], game._graph.node_columns(...)["state"]
    )
    pay = np.random.default_rng(seed).integers(0, 2, len(oracle.triples)) * is_reached
    payments = pd.DataFrame(oracle.triples, columns=COLUMNS[:3]).assign(amount=pay)[pay > 0]
    plays = oracle.plays(policy)
    theirs = plays @ (oracle.follower + pay)
    ours = plays @ oracle.leader - 2 * (plays @ pay if payment == "trajectory" else pay.sum())
    found = ma.best_response(game, policy, payments=payments, payment=payment, kappa=2)
    assert found.follower_value == pytest.approx(theirs.max())
    assert found.value == pytest.approx(ours[theirs > theirs.max() - 1e-9].max())
    assert found.verify()


def test_a_soft_response():
    game = ma.MarkovGame.one_step([[2, 4], [1, 3]], [[1, 0], [0, 3]])
    found = ma.best_response(game, {"start": {0: 0.5, 1: 0.5}}, temperature=2)
    assert found.response.tolist() == pytest.approx(special.softmax([0.25, 0.75]))
    assert found.value == pytest.approx(special.softmax([0.25, 0.75]) @ [1.5, 3.5])
    table = layered(0)
    game, policy = game_of(table), mixed_policy(Oracle(table), 0)
    warm, cold = (ma.best_response(game, policy, temperature=t) for t in (1, 1e-9))
    assert warm.verify()
    assert cold.value == pytest.approx(ma.best_response(game, policy).value)


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["cvxpy", "ortools"])
@pytest.mark.parametrize("payment", ["trajectory", "upfront"])
@pytest.mark.parametrize("seed", range(6))
def test_the_least_payment(seed, payment, solver):
    table = layered(seed, (1, 3, 2))
    oracle, game = Oracle(table), game_of(table)
    policy, wanted = mixed_policy(oracle, seed), oracle.responses[7 * seed]
    found = ma.least_payment(game, policy, wanted, payment=payment, solver=solver)
    play = oracle.visits(policy, wanted)
    assert found.spent == pytest.approx(oracle.least(oracle.plays(policy), play, payment))
    assert found.value + found.spent == pytest.approx(play @ oracle.leader)
    assert found.verify()
    safe = ma.least_payment(game, policy, wanted, payment=payment, margin=0.01, solver=solver)
    again = ma.best_response(game, safe.policy, payments=safe.payments, payment=payment)
    assert again.value + again.spent == pytest.approx(play @ oracle.leader)


def test_one_upfront_sum_serves_paths_that_meet():
    rows = [("start", None, None, side, 0.5, 0, 0) for side in "ab"]
    for side in "ab":
        rows += [(side, None, "on", "goal", 1, 0, 0), (side, None, "off", None, 1, 0, 3)]
    rows.append(("goal", None, None, None, 1, 10, 0))
    game = game_of(pd.DataFrame(rows, columns=COLUMNS))
    found = ma.least_payment(game, {}, {"a": "on", "b": "on"}, payment="upfront")
    assert found.payments[["state", "amount"]].to_numpy().tolist() == [["goal", 3]]
    assert ma.lead(game, payment="upfront").value == 7


def test_verify_rejects_a_response_that_is_not_best():
    game = ma.MarkovGame.one_step([[0, 5]], [[1, 0]])
    found = ma.lead(game)
    short = dataclasses.replace(found._profile, pay=0.999 * found._profile.pay)
    assert found.verify()
    assert "gains 0.001" in dataclasses.replace(found, _profile=short).certificate().detail
    assert not dataclasses.replace(found, value=4.001).verify()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: ma.best_response(g, {}), "no action in state 'start' at step 0"),
        (lambda g: ma.best_response(g, [0, 0], payments={("start", 0): -1}), "negative"),
        (lambda g: ma.best_response(g, [0, 0], payments={("(end)", 0): 1}), "cannot occur"),
        (lambda g: ma.best_response(g, [0, 0], payments={"start": 1}), "keys of payments"),
        (lambda g: ma.least_payment(g, [0, 0], {"start": {0: 0.5, 1: 0.5}}), "cannot make"),
        (lambda g: ma.lead(g, kappa=-1), "kappa"),
        (lambda g: ma.lead(g, method="cooperative"), "interests differ"),
        (lambda g: ma.lead(game_of(layered(0)), method="tree"), "no chance"),
        (lambda g: ma.lead(game_of(layered(0)), method="one-step"), "3 steps"),
        (lambda g: game_of(layered(0).iloc[:-1]), "3 of the 4 pairs"),
        (lambda g: ma.MarkovGame(np.ones((1, 1, 1, 1)), [[[0]]], [[[0]]]), "needs a horizon"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ma.InputError, match=message):
        call(ma.MarkovGame.one_step([[2, 4], [1, 3]], [[1, 0], [0, 1]]))
