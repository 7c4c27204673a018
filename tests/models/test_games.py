import networkx as nx
import numpy as np
import pytest
from support import brute_banzhaf, brute_subsidy, coalitions

import multiagentic as ma

# Electoral votes of the states and the District of Columbia, as apportioned after the 2020 census.
COLLEGE = [54, 40, 30, 28, 19, 19, 17, 16, 16, 15, 14, 13, 12, 11, 11, 11, 11, 10, 10, 10, 10, 10]
COLLEGE += [9, 9, 8, 8, 8, 7, 7, 6, 6, 6, 6, 6, 6, 5, 5, 4, 4, 4, 4, 4, 4, 4, 3, 3, 3, 3, 3, 3, 3]


def structured(kind, seed):
    """A game by its structure, and its table from the definition."""
    rng = np.random.default_rng(seed)
    rows = coalitions(n := int(rng.integers(3, 9)))
    amounts = rng.integers(1, 10**9 if kind == "large weights" else 9, n)
    total = int(amounts.sum())
    if kind in ("voting", "large weights"):
        quota = int(rng.integers(total // 2 + 1, total + 1))
        return ma.Game.weighted_voting(amounts, quota), (rows @ amounts >= quota) * 1.0
    if kind == "bankruptcy":
        estate = int(rng.integers(1, total))
        return ma.Game.bankruptcy(amounts, estate), np.maximum(estate - ~rows @ amounts, 0.0)
    if kind == "airport":
        return ma.Game.airport(amounts), (rows * amounts).max(axis=1) * 1.0
    weights = np.triu(rng.integers(-3 if kind == "signed graph" else 0, 6, (n, n)), 1)
    game = ma.Game.from_graph(nx.from_numpy_array(weights + weights.T))
    return game, np.einsum("si,ij,sj->s", rows, weights * 1.0, rows)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "kind", ["voting", "large weights", "bankruptcy", "airport", "graph", "signed graph"]
)
def test_a_structure_gives_what_its_table_does(kind, seed):
    game, values = structured(kind, seed)
    table = ma.Game.from_values(values, kind=game.kind)
    assert game.values(coalitions(game.n)) == pytest.approx(values)
    sign = 1 if game.kind == "profit" else -1
    assert ma.least_core(game).subsidy == pytest.approx(brute_subsidy(sign * values), abs=1e-7)
    assert ma.banzhaf(game).payoffs.to_numpy() == pytest.approx(brute_banzhaf(values))
    for concept in (ma.least_core, ma.shapley, ma.prenucleolus):
        found = concept(game)
        assert found.payoffs.to_numpy() == pytest.approx(
            concept(table).payoffs.to_numpy(), abs=1e-7
        )
        assert found.verify()


@pytest.mark.slow
def test_large_weights_without_a_table():
    weights = np.random.default_rng(0).integers(1, 10**9, 26)
    game = ma.Game.weighted_voting(weights, quota := int(weights.sum() * 0.6))
    found, least = ma.least_core(game), np.inf
    halves = [
        coalitions(13) @ np.c_[weights, found.payoffs][part] for part in (slice(13), slice(13, 26))
    ]
    for weight, paid in halves[0]:
        least = min(least, paid + halves[1][halves[1][:, 0] >= quota - weight, 1].min(initial=9))
    assert found.subsidy == pytest.approx(1 - least)
    assert found.verify()


@pytest.mark.slow
def test_electoral_college():
    game = ma.Game.weighted_voting(COLLEGE, 270)
    core = ma.least_core(game)
    assert (sum(COLLEGE), core.subsidy) == (538, pytest.approx(268 / 538))
    assert core.verify()
    ways = np.zeros((51, 539))  # by the number and the votes of the states other than the first
    ways[0, 0] = 1
    for votes in COLLEGE[1:]:
        ways[1:, votes:] += ways[:-1, :-votes].copy()
    swings = ways[:, 270 - COLLEGE[0] : 270].sum(axis=1)
    assert ma.banzhaf(game).payoffs[0] == pytest.approx(swings.sum() / 2**50)
    assert ma.shapley(game).payoffs[0] == pytest.approx((swings / ways.sum(axis=1)).mean())


def test_security_council():
    found = ma.shapley(ma.Game.weighted_voting([7] * 5 + [1] * 10, 39))
    assert found.payoffs[[0, 14]].tolist() == pytest.approx([421 / 2145, 4 / 2145])


@pytest.mark.parametrize(
    ("estate", "shares"), [(100, [100 / 3] * 3), (200, [50, 75, 75]), (300, [50, 100, 150])]
)
def test_talmud(estate, shares):
    found = ma.nucleolus(ma.Game.bankruptcy([100, 200, 300], estate))
    assert found.payoffs.tolist() == pytest.approx(shares)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ma.Game.from_values([0, 1, 2]), r"2\^n"),
        (lambda: ma.Game.from_values([1, 1]), "empty coalition"),
        (lambda: ma.Game.from_values([0, 1, 2, np.inf], players=["a", "b"]), r"a\+b"),
        (lambda: ma.Game.from_coalitions({"a": 1, ("a", "b"): 2}), "such as b"),
        (lambda: ma.Game.from_coalitions([(("a", "b"), 1), (("b", "a"), 2)]), "twice"),
        (lambda: ma.shapley(ma.Game.from_function(pytest.fail, 26)), "limit.*25.*Sample"),
        (lambda: ma.Game.weighted_voting([1, -1], 1), "negative"),
        (lambda: ma.Game.weighted_voting(5, 3), "list or a mapping"),
        (lambda: ma.Game.from_coalitions([1, 2]), "pairs"),
        (lambda: ma.Game.from_function(3, 3), "a function"),
        (lambda: ma.Game.airport([1, 2]).among([0, 2]), "2 is not a player"),
        (lambda: ma.shapley(ma.Game.airport([1, 2])).verify(tolerance="a"), "tolerance"),
        (lambda: ma.sampled_least_core(ma.Game.airport([1, 2]), epsilon="a"), "epsilon"),
        (lambda: ma.samples_needed(10**400), "limit"),
        (lambda: ma.samples_needed(10, delta=1e-300), "more than"),
        (lambda: ma.samples_needed(10, epsilon=1e-300, value_range=(1, 2)), "more than"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ma.InputError, match=message):
        call()


def test_thirds_and_sixths_reach_a_half():
    found = ma.shapley(ma.Game.weighted_voting(np.array([3, 2, 1]) / 6, 0.5))
    assert found.payoffs.tolist() == pytest.approx([2 / 3, 1 / 6, 1 / 6])


def test_names_count_and_positions_do_not():
    game = ma.Game.bankruptcy({"a": 100, "b": 10}, 50, players=["b", "a"])
    assert dict(ma.shapley(game).payoffs) == {"b": 5, "a": 45}
    found = ma.nucleolus(ma.Game.from_values([0, 0, 0, 5, 0, 3, 1, 10]))
    assert found.verify(payoffs=found.payoffs.sort_values())


@pytest.mark.parametrize("kind", ["voting", "bankruptcy", "airport", "signed graph"])
@pytest.mark.parametrize("listed", [False, True])
def test_a_game_among_some_players_keeps_their_values(kind, listed):
    game, values = structured(kind, 0)
    game = ma.Game.from_values(values, kind=game.kind) if listed else game
    part = game.among(kept := [game.n - 1, 0, 2])
    assert (part.players, part.kind) == (tuple(kept), game.kind)
    assert part.values(coalitions(3)) == pytest.approx(values[coalitions(3) @ 2 ** np.array(kept)])
    assert ma.prenucleolus(part, exact=True).verify()
