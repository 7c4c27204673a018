"""Huge penalties beside small rewards, and other corners of the model."""

import dataclasses
import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from mdp_support import dense, pure_policies, values_of
from scipy import optimize
from support import EXAMPLES

import multiagentic as ma
from multiagentic.models.decisions.policies import TabularPolicy

COLUMNS = ["state", "action", "next_state", "reward", "wear"]


def model(*rows):
    return ma.MDP.from_table(pd.DataFrame(rows, columns=COLUMNS), costs=["wear"])


def cliff():
    """Waiting a step earns 1.01 for ever, which beats 1 for ever if the discount is near 1."""
    return model(
        ("a", "stay", "a", 1, 0),
        ("a", "wait", "b", 0.5, 0),
        ("a", "jump", "pit", 0, 0),
        ("b", "stay", "b", 1.01, 1),
        ("pit", "stay", "pit", -1e9, 0),
    )


@pytest.mark.parametrize("discount", [0.9, 0.99, 0.9999])
def test_a_ruinous_state_leaves_the_others_exact(discount):
    found = ma.plan(cliff(), discount=discount)
    best = max(1 / (1 - discount), 0.5 + 1.01 * discount / (1 - discount))
    assert found.value == pytest.approx(best, rel=1e-8)
    assert found.policy["a"] == ("stay" if discount == 0.9 else "wait")
    assert abs(found.values["pit"] + 1e9 / (1 - discount)) <= found.error
    assert found.verify()


def test_a_ruinous_state_leaves_a_soft_plan_exact():
    safe = model(("a", "stay", "a", 1, 0), ("a", "wait", "b", 0.5, 0), ("b", "stay", "b", 1.01, 1))
    found, expected = (ma.plan(one, discount=0.9, temperature=0.3) for one in (cliff(), safe))
    assert (found.value, found.verify()) == (pytest.approx(expected.value, rel=1e-8), True)


@pytest.mark.parametrize("solver", ["highs", "cvxpy", "ortools"])
def test_a_penalty_hides_no_worse_plan_from_the_program_or_its_check(solver):
    mdp = model(("a", "poor", "a", 1, 0), ("a", "good", "a", 2, 1), ("a", "ruin", "a", -1e9, 0))
    found = ma.plan(mdp, discount=0.5, limits={"wear": 1}, solver=solver)
    assert (found.value, found.verify()) == (pytest.approx(3), True)
    poor = found._task.evaluate(TabularPolicy([np.array([1.0, 0, 0])]))
    assert not dataclasses.replace(found, _solved=poor).verify()


def test_no_limits_are_blamed_when_there_are_none():
    mdp = model(("a", "go", "b", 1, 0), ("b", "stay", "b", 1, 0))
    with pytest.raises(ma.SolverError, match="near 1"):
        ma.plan(mdp, discount=1 - 1e-14, solver="highs")


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["highs", "cvxpy", "ortools"])
@pytest.mark.parametrize("seed", range(3))
def test_limits_near_a_discount_of_one(solver, seed):
    (P, R), discount = dense(seed), 1 - 1e-10
    costs = dict(zip("ab", np.random.default_rng(seed).random((2, 4, 3)), strict=True))
    totals = np.array(
        [
            [
                (1 - discount) * values_of(P, one, policy, discount)[0]
                for policy in pure_policies(4, 3)
            ]
            for one in (R, *costs.values())
        ]
    )
    most = np.quantile(totals[1:], 0.35, axis=1)
    best = optimize.linprog(-totals[0], totals[1:], most, np.ones((1, 81)), [1])
    limits = dict(zip(costs, most / (1 - discount), strict=True))
    mdp = ma.MDP(P, R, costs=costs)
    found = ma.plan(mdp, discount=discount, limits=limits, solver=solver)
    assert found.value * (1 - discount) == pytest.approx(-best.fun, abs=1e-4)
    assert found.costs["price"].tolist() == pytest.approx(-best.ineqlin.marginals, abs=1e-2)
    assert found.verify()
    assert ma.plan(mdp, discount=discount, solver=solver).value * (1 - discount) == pytest.approx(
        totals[0].max(), abs=1e-4
    )
    with pytest.raises(ma.InputError, match="no policy keeps"):
        ma.plan(mdp, discount=discount, limits={"a": 0.99e10 * totals[1].min()}, solver=solver)


def test_a_discount_that_leaves_no_digits():
    pump = ma.read_mdp(EXAMPLES / "pump.csv", costs=["downtime"])
    with pytest.warns(ma.ResultWarning, match="rounding allows no less"):
        assert not ma.plan(pump, discount=1 - 1e-15).verify()
    with pytest.raises(ma.SolverError, match="near 1"):  # these limits can be kept
        ma.plan(pump, discount=1 - 1e-15, limits={"downtime": 1.5e14})
    with pytest.raises(ma.InputError, match="must map costs"):
        ma.plan(pump, discount=0.9, limits=[3])


def test_rewards_whose_squares_overflow_are_refused():
    with pytest.raises(ma.InputError, match="rewards reach a size"):
        ma.ucb_vi(model(("a", "go", "b", 1e199, 0)), 10, horizon=2)
    with pytest.raises(ma.InputError, match="rewards reach a size"):
        ma.MarkovGame.one_step([[1]], [[-1e199]])


def test_undiscounted_costs_count_after_the_last_reward():
    rows = [("a", "go", "b", 1, 0), ("b", "go", "c", 0, 1), ("c", "go", "d", 0, 1)]
    found = ma.plan(model(*rows, ("d", "go", "d", 0, 0), ("far", "go", "far", 0, 1)), discount=1)
    assert found.costs["total"]["wear"] == 2
    endless = ma.plan(model(*rows, ("d", "go", "d", 0, 1)), discount=1)
    assert json.loads(json.dumps(endless.to_dict()))["costs"]["wear"]["total"] is None


def test_a_start_that_is_terminal_survives_gymnasium():
    mdp = ma.MDP([[[0, 1]], [[0, 1]]], [[4], [0]], terminal=[1], start=[0.25, 0.75])
    assert ma.plan(ma.MDP.from_gymnasium(mdp.to_gymnasium()), horizon=2).value == 1


def test_a_program_needs_a_choice():
    with pytest.raises(ma.InputError, match="every state is terminal"):
        ma.plan(ma.MDP([[[1]]], [[0]], terminal=[0]), discount=0.5, solver="highs")


def test_pictures_show_a_mixture_and_a_lone_episode():
    mdp = model(("a", "poor", "a", 1, 0), ("a", "good", "a", 2, 1))
    (axes,) = ma.plan(mdp, discount=0.5, limits={"wear": 1.5}).plot().axes
    assert [one.get_text() for one in axes.get_yticklabels()] == ["a: good 75%"]
    (axes,) = ma.ucb_vi(mdp, 1, horizon=2, rng=0).plot().axes
    assert (axes.lines[0].get_marker(), axes.get_ylabel()) == ("o", "regret so far")


@pytest.mark.parametrize("seed", range(5))
def test_visits_keep_their_digits_near_a_discount_of_one(seed):
    discount, (p, q) = 1 - 1e-11, np.random.default_rng(seed).random(2) / 1000
    chain = [[p, 1 - p], [1 - q, q]]  # nearly periodic, so it is solved by its factors
    found = ma.plan(ma.MDP(chain, [[1], [0]], start=0), discount=discount).occupancy
    g, p, q = map(Fraction, (discount, p, q))
    second = g * (1 - p) / (1 - g) / (1 + g * (1 - p - q))
    assert found.tolist() == pytest.approx([float(1 / (1 - g) - second), float(second)], rel=1e-9)


def test_visits_of_a_slow_chain_that_ends():
    mdp = ma.MDP([[0.9999, 0.0001], [0, 0]], [[1], [0]], terminal=[1], start=0)
    found = ma.plan(mdp, discount=0.99999).occupancy
    assert found.tolist() == pytest.approx([1 / (1 - 0.99999 * 0.9999)], rel=1e-9)
