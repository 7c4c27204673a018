"""Games whose values are optima, against tables that are worked out without the library."""

import pickle
import sys
from dataclasses import replace

import coopgame
import cvxpy as cp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from program_support import KINDS, assignment, knapsack, production, rows, spanning_tree
from support import brute_subsidy

import multiagentic as ma
from multiagentic import credit
from multiagentic.models.games import graph, program, voting
from multiagentic.models.games.deadline import OutOfTimeError


def assert_same(game, table, concepts=(ma.least_core, ma.nucleolus)):
    listed = ma.Game.from_values(table, kind=game.kind)
    for concept in concepts:
        found, expected = concept(game), concept(listed).payoffs.to_numpy()
        assert found.payoffs.to_numpy() == pytest.approx(expected, abs=1e-8 * np.abs(table).max())
        assert found.verify()
    return listed


@pytest.mark.slow
@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_equals_its_table(kind, ties):
    game, table = kind(7, np.random.default_rng(3), ties)
    listed = assert_same(game, table, (ma.least_core, ma.nucleolus, ma.prenucleolus))
    assert game.values(rows(7)[::9]) == pytest.approx(table[::9])
    check = ma.check_core(game)
    assert check.empty == (brute_subsidy(game.sign * table) > 1e-9)
    assert check.verify()
    payoffs = np.random.default_rng(0).normal(1, 1, 7) * table[-1] / 7
    found, expected = (ma.deficits(one, payoffs, count=4)["deficit"] for one in (game, listed))
    assert found.tolist() == pytest.approx(expected.tolist())
    moved = ma.nucleolus(listed).payoffs.to_numpy() + np.r_[0.01, -0.01, np.zeros(5)]
    assert not ma.nucleolus(game).verify(payoffs=moved)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_fourteen_players(kind):
    assert_same(*kind(14, np.random.default_rng(1), True))


@pytest.mark.slow
def test_the_integer_program_of_a_spanning_tree(monkeypatch):
    monkeypatch.setattr("multiagentic.models.games.spanning_tree._LISTED_UP_TO", 0)
    assert_same(*spanning_tree(6, np.random.default_rng(3), False))


@pytest.mark.parametrize("largest_switched", [1e5, 0])
@pytest.mark.parametrize("kind", [production, knapsack])
def test_the_integer_program_alone_searches_outside_a_span(kind, largest_switched, monkeypatch):
    monkeypatch.setattr(program.ProgramGame, "_search_cheaply", lambda *_: None)
    monkeypatch.setattr(program, "_LARGEST_SWITCHED", largest_switched)
    rng = np.random.default_rng(5)
    game, table = kind(7, rng, False)
    payoffs = rng.dirichlet([2] * 7) * table[-1]
    excesses = table - rows(7) @ payoffs
    settled = rows(7)[np.argsort(-excesses)[:4]]
    basis = np.vstack([settled, np.ones(7)])
    rank = np.linalg.matrix_rank
    is_outside = [rank(np.vstack([basis, row])) > rank(basis) for row in rows(7)]
    found = ma.deficits(game, payoffs, count=1, outside=[np.flatnonzero(one) for one in settled])
    assert found["deficit"][0] == pytest.approx(excesses[is_outside].max())


@pytest.mark.slow
@pytest.mark.parametrize(("big_m", "solver"), [(1e9, None), (1, "ortools"), (1, "cvxpy")])
def test_a_big_m_and_other_engines(big_m, solver):
    game, table = knapsack(5, np.random.default_rng(0), False, big_m, solver)
    assert_same(game, table)
    assert f"MILP engine {solver or 'highs'}" in ma.least_core(game).certificate().detail


@pytest.mark.slow
@pytest.mark.parametrize("can_shrink", [True, False])
def test_a_big_m_leaks_nothing_into_the_values(can_shrink, monkeypatch):
    rng = np.random.default_rng(0)
    limits = np.hstack([-rng.uniform(0, 10, (3, 5)), rng.uniform(1, 10, (3, 5))])
    prices = np.r_[np.zeros(5), rng.uniform(4, 6, 5)]

    def licensed(big_m):  # each product needs one firm's licence
        A = np.vstack([limits, np.hstack([-big_m * np.eye(5), np.eye(5)])])
        plan = ma.LinearProgram(prices, A_ub=A, b_ub=np.zeros(8), maximize=True)
        return ma.Game.from_program(plan, range(5))

    table = licensed(50).values(rows(5))
    with monkeypatch.context() as patch:
        if not can_shrink:
            patch.setattr("multiagentic.solvers.big_m.shrink", lambda program, *_: program)
        game = licensed(1e9)
    assert game.values(rows(5)) == pytest.approx(table, rel=1e-11)
    assert_same(game, table, [ma.least_core])


@pytest.mark.parametrize("scale", [1e-7, 1e9])
def test_the_unit_of_money_does_not_matter(scale):
    owned, needs, prices = np.split(np.random.default_rng(2).uniform(1, 9, (11, 3)), [7, 10])
    table = ma.Game.linear_production(owned, needs, prices[0]).values(rows(7))
    assert_same(ma.Game.linear_production(owned, needs, scale * prices[0]), scale * table)


def test_a_hundred_traders_are_stable_pair_by_pair():
    gains = np.random.default_rng(0).integers(0, 100, (50, 50))
    found = ma.least_core(ma.Game.assignment(gains))
    x = found.payoffs.to_numpy()
    assert (x[:50, None] + x[50:] >= gains - 1e-9).all()
    assert (found.subsidy, found.subsidy_bounds, found.verify()) == (0, (0, 0), True)


def test_a_market_written_as_a_program_has_the_nucleolus_of_its_pairs():
    gains = np.random.default_rng(0).integers(0, 20, (10, 10))
    member, trade = cp.Variable(20, boolean=True), cp.Variable((10, 10), nonneg=True)
    limits = [cp.sum(trade, axis=1) <= member[:10], cp.sum(trade, axis=0) <= member[10:]]
    model = cp.Problem(cp.Maximize(cp.sum(cp.multiply(gains, trade))), limits)
    found = ma.nucleolus(ma.Game.from_program(model, member))
    expected = ma.nucleolus(ma.Game.assignment(gains))
    assert found.payoffs.tolist() == pytest.approx(expected.payoffs.tolist())


@pytest.mark.parametrize("attributes", [{"boolean": True}, {"bounds": [0, 1]}, {"nonneg": True}])
def test_members_of_a_cvxpy_model(attributes):
    member = cp.Variable(3, name="in", **attributes)
    model = cp.Problem(cp.Minimize(cp.max(cp.multiply([6, 12, 18], member))))
    for members in (member, "in", "in[*]", ["in[0]", "in[1]", "in[2]"]):
        game = ma.Game.from_program(model, members)
        assert (game.kind, game.players) == ("cost", ("in[0]", "in[1]", "in[2]"))
    assert ma.nucleolus(game).payoffs.tolist() == pytest.approx([3, 4.5, 10.5])
    assert ma.shapley(game).payoffs.tolist() == pytest.approx([2, 5, 11])


def test_a_subgame_and_a_pickled_game_keep_their_values():
    game, table = knapsack(6, np.random.default_rng(1), True)
    ma.least_core(game)
    part = pickle.loads(pickle.dumps(game)).among([4, 0, 2, 5])
    assert_same(part, table[rows(4) @ [16, 1, 4, 32]])


def test_a_coalition_without_a_plan_never_objects():
    towns = nx.Graph()
    towns.add_weighted_edges_from([(0, "a", 4), (0, "b", 6), ("a", "b", 1), ("b", "c", 2)])
    towns.add_edge("a", "c", weight=3)
    game = ma.Game.spanning_tree(towns)
    assert game.values(rows(3)).tolist() == [0, 4, 6, 5, np.inf, 7, 8, 7]
    dear = ma.Game.from_values([0, 4, 6, 5, 1e3, 7, 8, 7], kind="cost")
    for concept in (ma.least_core, ma.nucleolus):
        assert concept(game).payoffs.tolist() == pytest.approx(concept(dear).payoffs.tolist())
        assert concept(game).verify()
    for needs_every_value in (ma.shapley, ma.sampled_least_core, credit.check_convexity):
        with pytest.raises(ma.InputError, match=r"coalition c, which has no feasible"):
            needs_every_value(game)


def test_too_few_feasible_coalitions_bound_nothing():
    game = ma.Game.spanning_tree([[0, 1, np.inf], [1, 0, 2], [np.inf, 2, 0]])
    with pytest.warns(ma.ResultWarning, match="few coalitions can form"):
        assert ma.least_core(game).payoffs.tolist() == pytest.approx([1, 2])
    with pytest.raises(ma.InputError, match="no nucleolus"):
        ma.nucleolus(game)


def small(members=("a", "b"), **changes):
    given = {"A_ub": [[1, -1, -1]], "b_ub": [0], "maximize": True} | changes
    return ma.Game.from_program(ma.LinearProgram({"x": 5, "a": 0, "b": 0}, **given), members)


def test_fractions_of_rounded_optima_come_with_a_warning():
    assert ma.nucleolus(small(), exact=True).notes == ()
    with pytest.warns(ma.ResultWarning, match="rounded values"):
        thirds = ma.nucleolus(small(A_ub=[[3, -1, -2]]), exact=True)
    assert thirds.payoffs.astype(float).tolist() == pytest.approx([5 / 3, 10 / 3])


def test_a_maximum_with_an_offset_and_an_equality():
    plan = ma.LinearProgram(  # the grant is all taken, and the offset pays it back
        {"loaves": 3, "spare": 0, "grant": 1, "a": 0, "b": 0, "c": 0},
        A_eq=[[2, 1, 0, -3, -1, -4]],
        b_eq=[0],
        bounds=(0, 7),
        integer=True,
        maximize=True,
        offset=-7,
    )
    table = 3.0 * (rows(3) @ [3, 1, 4] // 2)
    assert_same(ma.Game.from_program(plan, ["a", "b", "c"]), table)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: small(A_ub=[[-1, -1, -1]]), r"unbounded for the coalition of all players \(a\+b"),
        (lambda: small(A_ub=[[1, 1, 1]]), "infeasible for the coalition of all"),
        (lambda: small(b_ub=[2]), "empty coalition must be worth 0.* is 10"),
        (lambda: small(["a", "c"]), "no variable is called c"),
        (lambda: small(["a", "a"]), "twice"),
        (lambda: small([]), "at least one player"),
        (lambda: small(bounds=(1, 3)), "member a must be free"),
        (lambda: ma.Game.from_program(ma.QuadraticProgram([[1]], [1]), [0]), "must be linear"),
        (lambda: ma.Game.from_program("model.lp", "in_*"), "read_problem"),
        (lambda: ma.Game.assignment([[1, np.nan]]), "0 and 1 is nan"),
        (lambda: ma.Game.assignment([1, 2]), "matrix"),
        (lambda: ma.Game.assignment(nx.path_graph(3)), "bipartite"),
        (lambda: ma.Game.linear_production([[1, 2]], [[1, 2]], [1, 1]), "row for each of the 2"),
        (lambda: ma.Game.linear_production([[1]], [[0]], [1]), "unbounded"),
        (lambda: ma.Game.spanning_tree([[0, 1], [2, 0]]), "symmetric"),
        (lambda: ma.Game.spanning_tree([[0, np.inf], [np.inf, 0]]), "no path joins 1"),
        (lambda: ma.Game.spanning_tree([[0, 1], [1, 0]], root="x"), "root 'x' is not a node"),
        (lambda: ma.Game.flow(nx.path_graph(3), 0, 2), "has no 'capacity'"),
        (lambda: ma.Game.facility_location([1], [[1, np.inf]]), "no facility can serve 1"),
        (lambda: credit.bird_rule(small()), "spanning tree"),
        (lambda: ma.least_core(small(), time_limit=-1), "seconds"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ma.InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda: ma.Game.assignment(np.zeros((2, 2))), [0, 0, 0, 0]),
        (lambda: ma.Game.assignment([[4, -1]]), [2, 2, 0]),
        (lambda: ma.Game.spanning_tree([[0, 3], [3, 0]]), [3]),
        (lambda: ma.Game.linear_production([[1, 0], [2, 0]], [[1], [1]], [3]), [0, 0]),
        (lambda: ma.Game.flow([[0, 2, 0], [0, 0, 2], [0, 0, 0]], 0, 2), [1, 1]),
    ],
)
def test_degenerate_games(build, expected):
    for concept in (ma.least_core, ma.nucleolus):
        found = concept(build())
        assert found.payoffs.tolist() == pytest.approx(expected)
        assert found.verify()


def test_labels_and_graphs_give_the_games_of_arrays():
    owned = pd.DataFrame({"wood": [4, 0], "hours": [0, 6]}, index=["a", "b"])
    needs = pd.DataFrame({"chair": [2, 1], "stool": [1, 1]}, index=["hours", "wood"])
    firms = ma.Game.linear_production(owned, needs, {"stool": 1, "chair": 10})
    assert (firms.players, firms.grand_value) == (("a", "b"), 30)
    market = nx.complete_bipartite_graph(2, 2)
    nx.set_edge_attributes(market, {(0, 2): 5, (0, 3): 8, (1, 2): 7, (1, 3): 9}, "weight")
    expected = ma.Game.assignment([[5, 8], [7, 9]]).values(rows(4))
    assert ma.Game.assignment(market).values(rows(4)).tolist() == expected.tolist()
    assert ma.Game.facility_location({1: 1, 0: 10}, market).values(rows(2)).tolist() == [
        0,
        8,
        10,
        17,
    ]
    owners = {(2, 0): "p", (2, 1): "q", (3, 0): "q"}
    pipes = ma.Game.flow(market, 0, 1, capacity="weight", owner=owners)
    assert (pipes.players, pipes.values(rows(2)).tolist()) == (("p", "q"), [0, 0, 8, 13])


@pytest.mark.parametrize("kind", KINDS[:4])
def test_the_named_rules_are_in_the_core(kind):
    game, table = kind(8, np.random.default_rng(4), False)
    found = (credit.bird_rule if kind is spanning_tree else credit.dual_allocation)(game)
    x = found.payoffs.to_numpy()
    assert (game.sign * (table - rows(8) @ x)).max() < 1e-9
    assert x.sum() == pytest.approx(table[-1])
    assert found.verify()
    assert not found.verify(payoffs=table[-1] * np.r_[2, -1, np.zeros(6)])


def test_the_rules_against_coopgame_and_the_ends_of_the_core():
    rng = np.random.default_rng(0)
    costs = np.triu(rng.random((7, 7)), 1)
    costs += costs.T
    theirs = coopgame.spanning_tree(costs.tolist())["bird"]
    assert credit.bird_rule(ma.Game.spanning_tree(costs)).payoffs.tolist() == pytest.approx(theirs)
    owned, needs, prices = rng.random((5, 3)), rng.random((3, 4)), rng.random(4)
    theirs = coopgame.linear_production(needs.tolist(), prices.tolist(), owned.tolist())["owen"]
    ours = credit.dual_allocation(ma.Game.linear_production(owned, needs, prices))
    assert ours.payoffs.tolist() == pytest.approx(theirs)
    game, table = assignment(7, rng, False)
    ends = ma.least_core(ma.Game.from_values(table)).ranges()
    for side, first, second in (("sellers", "high", "low"), ("buyers", "low", "high")):
        expected = [*ends[first][:3], *ends[second][3:]]
        assert credit.side_optimal(game, side).payoffs.tolist() == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("takes_directions", [False, True])
@pytest.mark.parametrize("kind", [knapsack, spanning_tree])
def test_a_users_own_oracle(kind, takes_directions):
    source, table = kind(7, np.random.default_rng(6), True)

    def oracle(payoffs, directions=None):
        excesses = source.sign * (table - rows(7) @ payoffs)
        if directions is not None:
            excesses[(rows(7) @ directions == 0).all(axis=1)] = -np.inf
        return np.flatnonzero(rows(7)[excesses.argmax()])

    def value(team):
        return table[sum(1 << i for i in team)]

    game = ma.Game.from_oracle(
        value, oracle, 7, kind=source.kind, takes_directions=takes_directions
    )
    listed = assert_same(game, table)
    found, expected = (ma.deficits(one, np.arange(7))["deficit"] for one in (game, listed))
    assert found.tolist() == pytest.approx(expected.tolist())
    assert "your oracle" in ma.least_core(game).certificate().detail


def test_an_oracle_that_is_caught_wrong_is_refused():
    game = ma.Game.from_oracle(lambda team: len(team) ** 0.5, lambda _: [0, 1, 2, 3], 6)
    with pytest.raises(ma.InputError, match="does not find the largest deficit"):
        ma.least_core(game)


@pytest.mark.parametrize("rounds", [0, 2, 4])
@pytest.mark.parametrize("concept", [ma.least_core, ma.prenucleolus])
def test_the_bounds_hold_wherever_time_runs_out(concept, rounds, monkeypatch):
    allowed = iter(range(rounds))

    def require_time():
        if next(allowed, None) is None:
            raise OutOfTimeError

    monkeypatch.setattr("multiagentic.credit.trail.require_time", require_time)
    game, table = spanning_tree(8, np.random.default_rng(0), False)
    with pytest.warns(ma.ResultWarning, match="Time ran out"):
        found = concept(game, time_limit=100)
    lower, upper = found.subsidy_bounds
    excesses = (rows(8) @ found.payoffs.to_numpy() - table)[1:-1]
    assert lower - 1e-9 <= brute_subsidy(-table) <= excesses.max() + 1e-9 <= upper + 2e-9
    worst = list(found.worst_coalition)
    assert found.payoffs[worst].sum() - game.value(worst) == pytest.approx(found.largest_deficit)
    assert found.payoffs.sum() == pytest.approx(table[-1])
    assert (found.complete, found.verify(), found.to_dict()["complete"]) == (False, False, False)


@pytest.mark.parametrize("concept", [ma.least_core, ma.nucleolus])
def test_large_plans_are_not_solved_once_time_is_up(concept, monkeypatch):
    game, table = knapsack(7, np.random.default_rng(0), False)
    monkeypatch.setattr("multiagentic.credit.anytime._LEAST_SECONDS", 0)
    sizes, optimum = [], program.ProgramGame._optimum

    def counted(self, coalition):
        value = optimum(self, coalition)
        sizes.append(coalition.sum())
        return value

    monkeypatch.setattr(program.ProgramGame, "_optimum", counted)
    with pytest.warns(ma.ResultWarning, match="Time ran out"):
        found = concept(game, time_limit=0)
    assert set(sizes) == {1}
    lower, upper = found.subsidy_bounds
    excesses = (table - rows(7) @ found.payoffs.to_numpy())[1:-1]
    assert lower - 1e-9 <= brute_subsidy(table) <= excesses.max() + 1e-9 <= upper + 2e-9


@pytest.mark.filterwarnings("ignore:Time ran out")
def test_with_no_time_the_core_is_decided_only_by_proof():
    triangle = ma.Game.facility_location([2, 2, 2], [[1, 1, 9], [9, 1, 1], [1, 9, 1]])
    check = ma.check_core(triangle, time_limit=0)
    assert (check.empty, check.verify()) == (True, True)
    check = ma.check_core(production(9, np.random.default_rng(0), False)[0], time_limit=0)
    assert (check.empty, check.verify()) == (False, True)
    ring = ma.Game.from_graph(nx.cycle_graph(30))
    check = ma.check_core(ring, time_limit=0)
    assert (check.empty, check.verify()) == (None, False)


@pytest.mark.parametrize("module", [graph, voting])
def test_an_unproved_integer_solution_is_no_answer(module, monkeypatch):
    def unproved(problem, **options):
        return replace(ma.solve(problem, **options), status=ma.solvers.Status.FEASIBLE)

    monkeypatch.setattr(module, "solve", unproved)
    game = ma.Game.from_graph(nx.cycle_graph(45))
    if module is voting:
        game = ma.Game.weighted_voting(10**7 + np.arange(45), 10**8)
    with pytest.raises(ma.SolverError, match="status feasible"):
        ma.deficits(game, np.arange(45), count=1)


def test_progress_goes_only_to_a_terminal(capsys, monkeypatch):
    game, _ = production(6, np.random.default_rng(0), False)
    ma.least_core(game)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    ma.least_core(game, progress=False)
    assert capsys.readouterr().err == ""
    ma.least_core(game)
    assert "Least core: round" in capsys.readouterr().err
