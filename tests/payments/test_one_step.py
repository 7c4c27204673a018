"""Wide games and hidden types, against a loop of SciPy's LPs; and the time limit."""

import dataclasses
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from game_support import game_of, layered, tree
from scipy import optimize

import multiagentic as ma
from multiagentic.payments import bounds, milp, one_step, penalty_method, profiles
from multiagentic.solvers import clock

INSPECTIONS = Path(__file__).parents[2] / "examples" / "inspections.csv"
PRIOR = {"careful": 0.8, "reckless": 0.2}


def by_enumeration(leader, follower, prior, payment, kappa=1.0):
    """One LP for each way to give every type an action. Upfront, the leader does not mix."""
    n_types, height, width = leader.shape
    identity, values = np.eye(width), []
    limits = [[(0, 1)] * height]
    if payment == "upfront":
        limits = [np.c_[row, row].tolist() for row in np.eye(height)]
    for plan, mixture in itertools.product(np.ndindex(*[width] * n_types), limits):
        chosen = list(enumerate(plan))
        usage = np.ones(width) if payment == "upfront" else prior @ identity[list(plan)]
        rows = [np.c_[follower[t].T - follower[t, :, b], identity - identity[b]] for t, b in chosen]
        found = optimize.linprog(
            np.r_[-sum(prior[t] * leader[t, :, b] for t, b in chosen), kappa * usage],
            A_ub=np.vstack(rows),
            b_ub=np.zeros(n_types * width),
            A_eq=[np.r_[np.ones(height), np.zeros(width)]],
            b_eq=[1],
            bounds=mixture + [(0, 0 if payment == "none" else None)] * width,
        )
        values.append(-found.fun if found.success else -np.inf)
    return max(values)


def typed_game(seed, shape):
    """Odd seeds have whole rewards, and so many ties."""
    rng = np.random.default_rng(seed)
    leader, follower = 2 * rng.normal(size=(2, *shape))
    follower -= leader
    if seed % 2:
        leader, follower = leader.round(), follower.round()
    return leader, follower, rng.dirichlet(np.full(shape[0], 3))


@pytest.mark.slow
@pytest.mark.parametrize("payment", ["trajectory", "none"])
@pytest.mark.parametrize("seed", range(6))
def test_a_wide_game_against_a_loop_of_programs(seed, payment):
    leader, follower, prior = typed_game(seed, (1, (3, 6, 20)[seed // 2], 60))
    found = ma.lead(ma.MarkovGame.one_step(leader[0], follower[0]), payment=payment, kappa=2)
    assert found.value == pytest.approx(by_enumeration(leader, follower, prior, payment, 2))
    assert (found.optimality, found.verify()) == ("global", True)


@pytest.mark.parametrize("solver", [None, "cvxpy:clarabel"])
def test_a_wide_game_with_huge_penalties(solver):
    leader, follower, prior = typed_game(3, (1, 5, 30))
    leader[0, 0, :5] = follower[0, 1, 7:9] = -1e9
    found = ma.lead(ma.MarkovGame.one_step(leader[0], follower[0]), solver=solver)
    assert found.value == pytest.approx(by_enumeration(leader, follower, prior, "trajectory"))


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "size"), [(0, 3), (1, 3), (2, 4), (3, 4), (4, 5)])
def test_hidden_types_against_the_harsanyi_expansion(seed, size):
    leader, follower, prior = typed_game(seed, (size, size, size))
    plans = np.array(list(np.ndindex(*[size] * size)))
    expanded = [
        sum(prior[t] * rewards[t][:, plans[:, t]] for t in range(size))
        for rewards in (leader, follower)
    ]
    expected = ma.lead(ma.MarkovGame.one_step(*expanded), payment="none")
    found = ma.lead(ma.MarkovGame.one_step(leader, follower, prior=prior), payment="none")
    assert found.value == pytest.approx(expected.value)
    assert (found.optimality, expected.optimality, found.verify()) == ("global", "global", True)


@pytest.mark.slow
@pytest.mark.parametrize("payment", profiles.PAYMENTS)
@pytest.mark.parametrize("seed", range(6))
def test_hidden_types_against_enumeration(seed, payment):
    leader, follower, prior = typed_game(seed, (3, 2, 3))
    game, kappa = ma.MarkovGame.one_step(leader, follower, prior=prior), (0, 0.3, 1.5)[seed // 2]
    found = ma.lead(game, payment=payment, kappa=kappa, solver=(None, "ortools")[seed == 4])
    expected = by_enumeration(leader, follower, prior, payment, kappa)
    if payment == "upfront":
        assert found.bound >= found.value >= max(expected, found.unpaid.value) - 1e-9
    else:
        assert (found.value, found.optimality) == (pytest.approx(expected), "global")
    policy = found.policy
    again = ma.best_response(game, policy, payments=found.payments, payment=payment, kappa=kappa)
    assert (again.value, found.verify()) == (pytest.approx(found.value), True)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_change_nothing_for_hidden_types(unit):
    leader, follower, prior = typed_game(2, (3, 2, 3))
    found = ma.lead(ma.MarkovGame.one_step(unit * leader, unit * follower, prior=prior))
    assert found.value / unit == pytest.approx(
        by_enumeration(leader, follower, prior, "trajectory")
    )


def test_unpaid_types_may_have_units_of_their_own():
    leader, follower, prior = typed_game(2, (3, 2, 3))
    units = np.array([1e-6, 1, 1e6])[:, None, None]
    found = ma.lead(ma.MarkovGame.one_step(leader, units * follower, prior=prior), payment="none")
    assert found.value == pytest.approx(by_enumeration(leader, follower, prior, "none"))


def test_types_as_start_states_warn_and_a_prior_hides_them():
    """The careful comply from an inspection rate of 0.2, and the reckless from 0.6."""
    with pytest.warns(ma.ResultWarning, match="sees which start state"):
        seen = ma.lead(ma.read_markov_game(INSPECTIONS, start=PRIOR), payment="none")
    game = ma.read_markov_game(INSPECTIONS, prior=PRIOR)
    hidden = ma.lead(game, payment="none")
    assert (seen.value, hidden.value) == pytest.approx((-2 * (0.8 * 0.2 + 0.2 * 0.6), -1.2))
    peeking = dataclasses.replace(hidden, _profile=seen._profile, value=seen.value)
    assert (hidden.verify(), peeking.verify()) == (True, False)


def test_longer_games_warn_only_if_their_starts_never_meet():
    leader, follower = np.random.default_rng(0).normal(size=(2, 2, 2, 2))
    apart = np.broadcast_to(np.eye(2)[:, None, None], (2, 2, 2, 2))
    games = [
        ma.MarkovGame(transitions, leader, follower, horizon=2, start=[0.5, 0.5])
        for transitions in (apart, np.full((2, 2, 2, 2), 0.5))
    ]
    with pytest.warns(ma.ResultWarning, match="only a game of one step"):
        ma.lead(games[0])
    assert ma.lead(games[1]).notes == ()


def test_one_payment_serves_all_types():
    game = ma.read_markov_game(INSPECTIONS, prior=PRIOR)
    trust, comply = dict.fromkeys(PRIOR, "trust"), dict.fromkeys(PRIOR, "comply")
    for payment in ("trajectory", "upfront"):
        assert ma.least_payment(game, trust, comply, payment=payment).spent == pytest.approx(6)
    assert ma.lead(game, margin=0.5).spent == pytest.approx(0.5)
    with pytest.raises(ma.InputError, match="meant for another"):
        ma.least_payment(game, trust, {"careful": "cheat", "reckless": "comply"})


def test_types_are_matched_by_name():
    leader = pd.DataFrame([[-2, -4], [0, -10]], ["inspect", "trust"], ["comply", "cheat"])
    followers = {"reckless": [[0, -4], [0, 6]], "careful": [[0, -8], [0, 2]]}
    found = ma.lead(ma.MarkovGame.one_step(leader, followers, prior=PRIOR), payment="none")
    assert found.policy[0, "careful", "inspect"] == pytest.approx(0.6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: ma.lead(g, method="local"), "need 'one-step'"),
        (lambda g: ma.learn_to_lead(g, 10), "hidden types"),
        (lambda g: ma.best_response(g, {"careful": "trust", "reckless": "inspect"}), "same policy"),
        (lambda g: ma.read_markov_game(INSPECTIONS, prior={"careful": 1}), "leaves out"),
        (lambda g: ma.read_markov_game(INSPECTIONS, prior=[0.5, 0.2]), "the prior sum"),
        (lambda g: ma.read_markov_game(INSPECTIONS, prior=PRIOR, start="careful"), "not both"),
        (lambda g: ma.MarkovGame.from_table(layered(0), prior=[1]), "one step"),
        (lambda g: ma.MarkovGame.from_table(pd.read_csv(INSPECTIONS)[2:], prior=PRIOR), "same act"),
        (lambda g: ma.MarkovGame.one_step(np.eye(2), [np.eye(2)] * 2), "needs a prior"),
        (lambda g: ma.MarkovGame.one_step(np.eye(2), [np.eye(2)] * 3, prior=PRIOR), "3 matrices"),
        (lambda g: ma.lead(ma.MarkovGame.one_step(*np.ones((2, 2, 999)), prior=PRIOR)), "square"),
    ],
)
def test_what_hidden_types_refuse(call, message):
    with pytest.raises(ma.InputError, match=message):
        call(ma.read_markov_game(INSPECTIONS, prior=PRIOR))


@pytest.mark.parametrize("payment", profiles.PAYMENTS)
@pytest.mark.parametrize("method", ["one-step", "tree", "milp", "local", None])
def test_no_method_works_on_once_time_is_up(method, payment, monkeypatch):
    leader, follower, prior = typed_game(0, (3, 6, 6))
    game = {
        "one-step": ma.MarkovGame.one_step(leader[0], follower[0]),
        "tree": game_of(tree(0, 3, turns=False)),
        None: ma.MarkovGame.one_step(leader, follower, prior=prior),
    }.get(method) or game_of(layered(0, (1, 3, 3)))
    for module in (bounds, milp, one_step, profiles):
        monkeypatch.delattr(module, "solve")
    monkeypatch.delattr(penalty_method, "objective")
    with pytest.warns(ma.ResultWarning, match="ran out"):
        found = ma.lead(game, payment=payment, kappa=3, method=method, time_limit=0)
    assert (found.optimality, found.verify()) == ("local", True)


def test_a_search_that_is_cut_short_keeps_a_true_bound(monkeypatch):
    leader, follower, _ = typed_game(0, (1, 6, 400))
    game = ma.MarkovGame.one_step(leader[0], follower[0])
    best = ma.lead(game, payment="none").value
    rounds, solve = [], one_step.solve
    monkeypatch.setattr(one_step, "solve", lambda *a, **k: (solve(*a, **k), rounds.append(1))[0])
    monkeypatch.setattr(clock.Clock, "spent", lambda _: 60.0 * len(rounds))
    with pytest.warns(ma.ResultWarning, match="ran out"):
        found = ma.lead(game, payment="none")
    assert found.value - 1e-9 <= best <= found.bound
    assert len(rounds) == 1
