import dataclasses
from fractions import Fraction

import gymnasium
import numpy as np
import pandas as pd
import pytest
from mdp_support import brute_values, dense, pure_policies, values_of
from scipy import sparse, special
from scipy.optimize import linprog
from support import reference

import multiagentic as ma
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.planning import markov_chains

REFERENCE = reference("mdps.json", {"gymnasium": [], "forest": None})


def table(*rows):
    frame = pd.DataFrame(rows, columns=["state", "action", "next_state", "probability", "reward"])
    return ma.MDP.from_table(frame)


@pytest.mark.parametrize("case", REFERENCE["gymnasium"], ids=lambda case: case["id"])
def test_published_environments(case):
    mdp = ma.MDP.from_gymnasium(gymnasium.make(case["id"], **case["kwargs"]))
    found = ma.plan(mdp, discount=case["discounted"]["gamma"])
    assert found.value == pytest.approx(case["discounted"]["start_value"], abs=1e-9)
    for one in case["finite"]:
        assert ma.plan(mdp, horizon=one["H"]).value == pytest.approx(one["start_value"], abs=1e-12)


@pytest.mark.skipif(not REFERENCE["forest"], reason="the folder ../shared is absent")
def test_published_forest():
    case = REFERENCE["forest"]
    mdp = ma.MDP(np.transpose(case["P_action_state_next"], (1, 0, 2)), case["R_state_action"])
    for one in case["discounted"]:
        found = ma.plan(mdp, discount=one["gamma"])
        assert found.values.tolist() == pytest.approx(one["V"], abs=1e-8)
        assert found.policy.tolist() == one["policy"]
    found = ma.plan(mdp, discount=case["finite"]["gamma"], horizon=case["finite"]["H"])
    assert found.values.tolist() == pytest.approx(case["finite"]["V"])


@pytest.mark.parametrize("discount", [0, 0.5, 0.99, 0.99999])
@pytest.mark.parametrize("seed", range(6))
def test_the_error_bound_holds_against_every_policy(seed, discount):
    P, R = dense(seed, spread=0.1 if seed % 2 else 1)
    R *= 10.0 ** (4 * seed - 10)
    best = brute_values(P, R, discount)
    for tolerance in (None, np.abs(best).max() / 20):
        found = ma.plan(ma.MDP(P, R), discount=discount, tolerance=tolerance)
        own = values_of(P, R, np.eye(3)[found.policy], discount)
        assert found.error <= (tolerance or 1e-8 * np.abs(best).max())
        assert np.abs([found.values - best, found.values - own]).max() <= found.error
        assert found.verify()


def test_a_slow_cycle_is_solved_exactly():
    size, discount = 50, 1 - 2.0**-20
    mdp = ma.MDP(np.roll(np.eye(size), 1, axis=1)[:, None], np.eye(size)[:, :1])
    found = ma.plan(mdp, discount=discount)
    exact = float(1 / (1 - Fraction(discount) ** size))
    assert abs(found.value - exact) <= found.error < 1e-8 * exact
    assert found.occupancy.iloc[0] == pytest.approx(exact)


def test_a_long_corridor():
    size = 30_000
    targets = np.clip(np.arange(size)[:, None] + [-1, 1], 0, size - 1).ravel()
    rewards = np.zeros((size, 2))
    rewards[-1] = 1
    mdp = ma.MDP(sparse.eye_array(size, format="csr")[targets], rewards)
    assert ma.plan(mdp, discount=0.99999).value == pytest.approx(0.99999 ** (size - 1) * 1e5)


def test_stopping_short_warns(monkeypatch):
    monkeypatch.setattr(markov_chains, "MOST_SWEEPS", 10)
    mdp = ma.MDP(np.roll(np.eye(9), 1, axis=1)[:, None], np.eye(9)[:, :1])
    with pytest.warns(ma.ResultWarning, match="above the tolerance"):
        found = ma.plan(mdp, discount=0.999)
    assert abs(found.value - 1 / (1 - 0.999**9)) <= found.error
    assert not found.verify()


@pytest.mark.parametrize("temperature", [0, 1e-9, 0.5])
def test_a_model_that_changes_with_time(temperature):
    models, values = [dense(seed) for seed in range(4)], np.zeros(4)
    for P, R in reversed(models):
        worths = (R + 0.9 * P @ values) / (temperature or 1e-12)
        values = (temperature or 1e-12) * special.logsumexp(worths, axis=1)
    mdp = ma.MDP([sparse.csr_array(P.reshape(12, 4)) for P, _ in models], [R for _, R in models])
    found = ma.plan(mdp, discount=0.9, temperature=temperature)
    assert found.values.tolist() == pytest.approx(values)
    assert found.verify()


@pytest.mark.parametrize("discount", [0.9, 0.99999])
def test_a_soft_plan_is_its_own_softmax(discount):
    P, R = dense(2, spread=0.05)
    found = ma.plan(ma.MDP(P, R), discount=discount, temperature=0.7)
    policy = found.probabilities.unstack().to_numpy()
    values = values_of(P, R - 0.7 * np.log(policy), policy, discount)
    assert np.abs(found.values - values).max() <= found.error
    assert policy == pytest.approx(special.softmax((R + discount * P @ values) / 0.7, axis=1))


@pytest.mark.parametrize("aim", [{"discount": 0.9}, {"horizon": 4}, {"discount": 1}])
def test_verify_rejects_wrong_values_and_policies(aim):
    found = ma.plan(ma.MDP(*dense(3, spread=2), terminal=[3]), **aim)
    solved, worse = found._solved, TabularPolicy([np.array([1, 4, 7, -1])])
    assert found.verify()
    for wrong in (solved._replace(values=solved.values + 1e-5), solved._replace(policy=worse)):
        assert not dataclasses.replace(found, _solved=wrong).verify()
    own = found._task.evaluate(worse)
    assert not dataclasses.replace(found, _solved=own).verify()


@pytest.mark.parametrize("aim", [{"discount": 0.9}, {"horizon": 4}, {"discount": 1}])
def test_no_rewards_and_no_moves(aim):
    P, R = dense(0)
    for mdp in (ma.MDP(P, 0 * R), ma.MDP(P, R, terminal=range(4))):
        found = ma.plan(mdp, **aim)
        assert (found.values.abs().max(), found.verify()) == (0, True)
        assert found.to_dict()["value"] == 0


def test_unavailable_actions_and_terminal_states():
    P, R = dense(4)
    is_open = R.max(axis=1, keepdims=True) > R
    ended, paid = P.copy(), np.where(is_open, R, -1e6)
    ended[2], paid[2] = np.eye(4)[2], 0
    for mdp in (
        ma.MDP(P, np.where(is_open, R, -np.inf), terminal=[2]),
        ma.MDP(P * is_open[..., None], R, available=is_open, terminal=[2]),
    ):
        found = ma.plan(mdp, discount=0.9)
        assert found.values.tolist() == pytest.approx(brute_values(ended, paid, 0.9), abs=1e-8)
        assert found.policy[2] is None


@pytest.mark.parametrize("seed", range(5))
def test_a_discount_of_one(seed):
    P, R = dense(seed, spread=2)
    found = ma.plan(ma.MDP(P, R, terminal=[3]), discount=1)
    assert found.values[:3].tolist() == pytest.approx(brute_values(P[:3, :, :3], R[:3], 1))
    assert found.occupancy @ R[tuple(np.transpose([*found.occupancy.index]))] == pytest.approx(
        found.value
    )


@pytest.mark.parametrize(("name", "value"), [("FrozenLake-v1", 14 / 17), ("CliffWalking-v1", -13)])
def test_a_discount_of_one_where_a_policy_can_loop(name, value):
    found = ma.plan(ma.MDP.from_gymnasium(gymnasium.make(name)), discount=1)
    assert (found.value, found.verify()) == (pytest.approx(value), True)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a", "stay", "a", 1, -1)], "never leads to an end"),
        ([("a", "stay", "a", 1, 1), ("a", "go", None, 1, 5)], "without limit"),
        ([("a", "stay", "a", 1, 0), ("a", "go", None, 1, -5)], "never ending"),
    ],
)
def test_a_discount_of_one_is_refused(rows, message):
    with pytest.raises(ma.InputError, match=f"state 'a' .*{message}"):
        ma.plan(table(*rows), discount=1)


def test_every_form_of_policy():
    P, R = dense(5)
    mdp = ma.MDP(P, R, states=[(0, 0), (0, 1), "c", 7], actions=list("xyz"))
    mixed = np.random.default_rng(0).dirichlet(np.ones(3), 4)
    frame = pd.DataFrame(mixed, mdp.states, mdp.actions)
    best = ma.plan(mdp, discount=0.8)
    for policy, forms in (
        (mixed, [mixed, frame.iloc[::-1, ::-1], frame.to_dict("index")]),
        (
            np.eye(3)[mdp.actions.get_indexer(best.policy)],
            [best, best.policy, best.policy.tolist(), dict(best.policy), best.probabilities],
        ),
    ):
        for form in forms:
            found = ma.evaluate_policy(mdp, form, discount=0.8)
            assert found.values.tolist() == pytest.approx(values_of(P, R, policy, 0.8))
            assert found.verify()
    timed = ma.plan(mdp, horizon=4)
    for form in (timed, timed.policy, timed.probabilities):
        assert ma.evaluate_policy(mdp, form, horizon=4).value == pytest.approx(timed.value)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({0: 0, 1: 0, 2: 0}, "no action in state 3"),
        ([0, 0, 0, 9], "names the action 9"),
        ([0, 1, 0, 0], "total probability of 0 in state 1"),
        (np.full((4, 3), 0.5), "total probability of 1.5"),
        ({(0, 0): 0}, "needs a horizon"),
        ([0, 0], "list 4 actions"),
    ],
)
def test_bad_policies(policy, message):
    P, R = dense(0)
    R[1, 1] = -np.inf
    with pytest.raises(ma.InputError, match=message):
        ma.evaluate_policy(ma.MDP(P, R), policy, discount=0.9)


@pytest.mark.slow
@pytest.mark.parametrize("solver", [None, "cvxpy", "cvxpy:clarabel", "ortools"])
@pytest.mark.parametrize("seed", range(3))
def test_limits_against_mixtures_of_pure_policies(seed, solver):
    P, R = dense(seed)
    fuel = np.exp(R)  # so that the limit binds
    mdp = ma.MDP(P, R, costs={"fuel": fuel})
    earned, used = (
        np.array([values_of(P, one, policy, 0.9)[0] for policy in pure_policies(4, 3)])
        for one in (R, fuel)
    )
    limit = (used.min() + used[earned.argmax()]) / 2
    best = linprog(-earned, [used], [limit], [np.ones(81)], [1])
    found = ma.plan(mdp, discount=0.9, limits={"fuel": limit}, solver=solver)
    assert found.value == pytest.approx(-best.fun)
    assert found.costs.loc["fuel"].tolist() == pytest.approx([limit, -best.ineqlin.marginals[0]])
    assert found.verify()
    assert ma.solve(found.problem).objective == pytest.approx(found.value)
    free = ma.plan(mdp, discount=0.9)
    assert not dataclasses.replace(found, _solved=free._solved).verify()
    with pytest.raises(ma.InputError, match=f"from {used.min():.6g} to {used.max():.6g}"):
        ma.plan(mdp, discount=0.9, limits={"fuel": (used.max() + 1, None)}, solver=solver)


@pytest.mark.parametrize("solver", ["cvxpy", "ortools"])
def test_the_program_over_a_horizon(solver):
    Ps, Rs = zip(*(dense(seed) for seed in range(3)), strict=True)
    mdp = ma.MDP(Ps, Rs, terminal=[3], costs={"first": np.eye(3)[[0] * 4]})
    found = ma.plan(mdp, discount=0.9, solver=solver)
    assert found.values.tolist() == pytest.approx(ma.plan(mdp, discount=0.9).values.tolist())
    found = ma.plan(mdp, limits={"first": (0.5, 0.5)}, solver=solver)
    assert found.occupancy.xs(0, level="action").sum() == pytest.approx(0.5)
    assert found.verify()
