"""Weighted nucleoli, the Owen value, estimated values and the properties of a game."""

import itertools

import coopgame
import numpy as np
import pytest
from support import coalitions, random_values

import multiagentic as ma
from multiagentic import credit


@pytest.mark.parametrize("name", ["per_capita_nucleolus", "proportional_nucleolus"])
@pytest.mark.parametrize("style", ["smooth", "ties"])
@pytest.mark.parametrize("seed", range(6))
def test_weighted_nucleoli_against_coopgame(name, style, seed):
    n = 3 + seed
    values = random_values(n, seed, style) + coalitions(n).sum(axis=1)
    theirs = getattr(coopgame, name)(coopgame.Game(values[1:].tolist()))["allocation"]
    solver = (None, "cvxpy", "ortools")[seed % 3]
    found = getattr(credit, name)(ma.Game.from_values(values), solver=solver)
    assert found.payoffs.tolist() == pytest.approx(theirs, abs=1e-6)
    assert found.verify()
    assert not found.verify(payoffs=found.payoffs + np.r_[1e-3, -1e-3, np.zeros(n - 2)])


def test_the_proportional_nucleolus_of_costs_and_of_worthless_coalitions():
    costs = credit.proportional_nucleolus(ma.Game.from_values([0, 2, 6, 4], kind="cost"))
    assert costs.payoffs.tolist() == pytest.approx([1, 3])
    unanimous = credit.proportional_nucleolus(ma.Game.weighted_voting([1, 1, 0], 2))
    assert unanimous.payoffs.tolist() == pytest.approx([0.5, 0.5, 0])
    assert unanimous.verify()
    with pytest.raises(ma.InputError, match="coalition 0 has -1"):
        credit.proportional_nucleolus(ma.Game.from_values([0, -1, 1, 4]))


@pytest.mark.parametrize(
    "unions", [[[0, 3], [1], [2, 4, 5]], [[0, 1, 2, 3, 4, 5]], [[i] for i in range(6)]]
)
def test_the_owen_value_against_coopgame(unions):
    values = random_values(6, 0)
    game = ma.Game.from_values(values)
    theirs = coopgame.owen(coopgame.Game(values[1:].tolist()), unions)
    found = credit.owen_value(game, [union for union in unions if len(union) > 1])
    assert found.payoffs.tolist() == pytest.approx(theirs)
    assert found.verify()
    assert not found.verify(payoffs=theirs[::-1])
    estimate = credit.owen_value(game, unions, samples=400, rng=0)
    assert (np.abs(estimate.payoffs - theirs) < 5 * estimate.errors).all()


def test_the_owen_value_needs_no_table():
    found = credit.owen_value(ma.Game.weighted_voting([1] * 30, 16), np.arange(30).reshape(5, 6))
    assert found.payoffs.tolist() == pytest.approx([1 / 30] * 30)
    with pytest.raises(ma.InputError, match="1 is in two unions"):
        credit.owen_value(found.game, [[0, 1], [1, 2]])


@pytest.mark.slow
@pytest.mark.parametrize("concept", [ma.shapley, ma.banzhaf])
def test_two_standard_errors_cover_the_exact_value(concept):
    game = ma.Game.from_values(random_values(8, 1))
    exact = concept(game).payoffs
    estimates = [concept(game, samples=50, rng=seed) for seed in range(50)]
    covered = np.mean([np.abs(one.payoffs - exact) < 2 * one.errors for one in estimates])
    assert 0.9 < covered < 0.99


def test_a_program_too_large_to_list_is_sampled():
    places = np.arange(31.0)  # towns along a road from the root make an airport game
    found = ma.shapley(ma.Game.spanning_tree(np.abs(places - places[:, None])), rng=0)
    exact = ma.shapley(ma.Game.airport(places[1:])).payoffs.to_numpy()
    assert np.mean(np.abs(found.payoffs - exact) < 3 * found.errors) > 0.7
    assert found.certificate().checked == "feasibility"
    assert found.to_dict()["errors"].keys() == found.to_dict()["payoffs"].keys()


@pytest.mark.parametrize("kind", ["profit", "cost"])
@pytest.mark.parametrize("seed", range(12))
def test_properties_against_their_definitions(seed, kind):
    sizes = coalitions(4).sum(axis=1)
    noise = np.random.default_rng(seed).integers(0, 1 + seed // 3, 16)
    v = np.where(sizes, [sizes**2, 8 * sizes - sizes**2, 2 * sizes][seed % 3] + noise, 0)
    game = ma.Game.from_values(v, kind=kind)
    definitions = {
        credit.check_convexity: lambda S, T: game.sign * (v[S | T] + v[S & T] - v[S] - v[T]) >= 0,
        credit.check_superadditivity: lambda S, T: (
            S & T or game.sign * (v[S | T] - v[S] - v[T]) >= 0
        ),
        credit.check_monotonicity: lambda S, T: S & ~T or v[S] <= v[T],
    }
    for check, holds in definitions.items():
        found = check(game)
        assert found.holds == all(holds(*pair) for pair in itertools.product(range(16), repeat=2))
        assert found.verify()
        if not found:
            assert not holds(*(sum(1 << i for i in team) for team in found.counterexample))


def test_one_bad_pair_is_found_among_eleven_players():
    values = coalitions(11).sum(axis=1) ** 2.0
    values[0b11000000001] = 4.5  # less than a pair and a lone player
    assert set(
        sum(credit.check_superadditivity(ma.Game.from_values(values)).counterexample, ())
    ) == {0, 9, 10}


def test_random_trials_refute_but_never_prove():
    assert credit.check_convexity(ma.Game.assignment(np.ones((15, 15))), rng=0).holds is False
    unproved = credit.check_monotonicity(ma.Game.airport(range(40)), rng=0)
    assert (unproved.holds, bool(unproved), unproved.verify()) == (None, False, False)
