import dataclasses

import numpy as np
import pytest
from mdp_support import dense, pure_policies, river

import multiagentic as ma


def limit_of(chain):
    """The Cesàro limit, by squaring a lazy copy of the chain."""
    power = (chain + np.eye(len(chain))) / 2
    for _ in range(40):
        power = power @ power
        power /= power.sum(axis=1, keepdims=True)
    return power


def gains_of(P, R, policy):
    return limit_of(np.einsum("sa,sat->st", policy, P)) @ (policy * R).sum(axis=1)


def scattered(seed):
    """With cycles, traps and several recurrent classes."""
    rng = np.random.default_rng(seed)
    P = (
        np.eye(5)[rng.integers(5, size=(2, 5, 2))].mean(axis=0)
        if seed % 2
        else np.eye(5)[rng.integers(5, size=(5, 2))]
    )
    for trap in range(seed % 3):
        P[trap] = np.eye(5)[trap]
    return P, rng.integers(-3, 4, (5, 2)).astype(float)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(18))
def test_the_gain_against_every_policy(seed):
    P, R = scattered(seed) if seed else dense(0, 5, 2)
    found = ma.plan(ma.MDP(P, R, start=np.full(5, 0.2)), average=True)
    best = np.max([gains_of(P, R, one) for one in pure_policies(5, 2)], axis=0)
    assert found.values.tolist() == pytest.approx(best, abs=1e-8)
    policy = np.eye(2)[found.policy.to_numpy()]
    assert gains_of(P, R, policy) == pytest.approx(best, abs=1e-8)
    shares = limit_of(np.einsum("sa,sat->st", policy, P)).mean(axis=0)
    assert found.occupancy.tolist() == pytest.approx(shares, abs=1e-8)
    assert found.verify()


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_given_policy_is_evaluated_and_not_passed_as_best(seed):
    P, R = scattered(seed)
    policy = np.full((5, 2), 0.5)
    found = ma.evaluate_policy(ma.MDP(P, R), policy, average=True)
    assert found.values.tolist() == pytest.approx(gains_of(P, R, policy), abs=1e-8)
    assert found.verify()
    assert not dataclasses.replace(found, _is_optimal=True).verify()
    wrong = found._solved._replace(values=found._solved.values + 1e-4)
    assert not dataclasses.replace(found, _solved=wrong).verify()


def test_a_long_river_mixes_slowly():
    found = ma.plan(river(700), average=True)
    assert (found.value, found.verify()) == (pytest.approx(6 / 7), True)


def test_an_end_earns_nothing_for_ever():
    mdp = ma.MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[-1, -50], [0, 0]], terminal=[1])
    found = ma.plan(mdp, average=True)
    assert (found.value, found.policy[0], found.bias[0]) == (0, 1, pytest.approx(-50))


@pytest.mark.parametrize(
    "other", [{"discount": 0.9}, {"horizon": 3}, {"temperature": 1}, {"solver": "highs"}]
)
def test_other_objectives_are_refused(other):
    with pytest.raises(ma.InputError, match="average reward takes no"):
        ma.plan(river(), average=True, **other)
