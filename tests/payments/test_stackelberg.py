import numpy as np
import pandas as pd
import pytest
from game_support import COLUMNS, Oracle, game_of, layered, tree
from support import reference

import multiagentic as ma
from multiagentic.payments import penalty_method
from multiagentic.payments.profiles import PAYMENTS, PaymentScheme


@pytest.mark.parametrize("solver", [None, "cvxpy:clarabel", "ortools"])
@pytest.mark.parametrize("case", reference("mdps.json", {}).get("stackelberg", {}).get("cases", []))
def test_published_commitments(case, solver):
    game = ma.MarkovGame.one_step(case["leader"], case["follower"])
    found = ma.lead(game, payment="none", method="one-step", solver=solver)
    assert (found.value, found.verify()) == (pytest.approx(case["leader_value"]), True)
    for method in ("tree", "milp"):
        assert ma.lead(game, payment="none", method=method).value == case["pure_commitment_value"]


@pytest.mark.slow
@pytest.mark.parametrize("payment", PAYMENTS)
@pytest.mark.parametrize("seed", range(6))
def test_a_commitment_against_a_grid(seed, payment):
    leader, follower = np.random.default_rng(seed).normal(size=(2, 2, 4))
    shares = np.linspace([0, 1], [1, 0], 200_001)
    needs = (shares @ follower).max(axis=1, keepdims=True) - shares @ follower
    prices = {"trajectory": 0.4, "upfront": 0.4 / shares.max(axis=1, keepdims=True), "none": 1e12}
    best = (shares @ leader - prices[payment] * needs).max()
    game, solver = ma.MarkovGame.one_step(leader, follower), ("cvxpy", "ortools")[seed % 2]
    found = ma.lead(game, payment=payment, kappa=0.4, method="one-step", solver=solver)
    assert found.value == pytest.approx(best, abs=1e-4 if found.optimality == "global" else 1e-2)
    assert found.bound >= best - 1e-9
    assert found.verify()


@pytest.mark.slow
@pytest.mark.parametrize("payment", PAYMENTS)
@pytest.mark.parametrize("seed", range(12))
def test_the_exact_program_against_brute_force(seed, payment):
    table = layered(seed, (1, 2, 1), chance=seed % 4 > 0, whole=seed % 2)
    kappa, solver = (0, 0.5, 1, 3)[seed // 3], (None, "cvxpy", "ortools")[seed % 3]
    found = ma.lead(game_of(table), payment=payment, kappa=kappa, method="milp", solver=solver)
    assert found.value == pytest.approx(Oracle(table).best(payment, kappa), abs=1e-7)
    assert found.optimality in ("deterministic", "global")
    assert found.verify()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_a_tree_against_brute_force(seed):
    table = tree(seed + 10, 3, whole=seed % 2)
    table["follower_reward"] -= table["leader_reward"] // 1
    for payment in PAYMENTS:
        found = ma.lead(game_of(table), payment=payment, kappa=0.6, method="tree")
        assert found.value == pytest.approx(Oracle(table).best(payment, 0.6))
        assert found.verify()


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["cvxpy", "ortools"])
@pytest.mark.parametrize("seed", range(5))
def test_mixed_punishment_does_no_worse_than_pure(seed, solver):
    game = game_of(tree(seed, 3, turns=False))
    for payment in ("trajectory", "none"):
        found = ma.lead(game, payment=payment, method="tree", solver=solver)
        assert found.value >= ma.lead(game, payment=payment, method="milp").value - 1e-7
        assert found.verify()


def test_a_mixed_threat_saves_money():
    rows = [("root", None, "work", None, 1, 10, 0), ("root", None, "shirk", "pennies", 1, 0, 0)]
    rows += [("pennies", a, b, None, 1, 0, 4 * (a == b)) for a, b in np.ndindex(2, 2)]
    game = game_of(pd.DataFrame(rows, columns=COLUMNS))
    assert [ma.lead(game, method=method).spent for method in ("tree", "milp")] == [2, 4]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_cooperative_game_needs_no_payment(seed):
    table = layered(seed, shared=True)
    found = ma.lead(game_of(table))
    assert (found.method, found.spent, found.certificate().checked) == (
        "cooperative",
        0,
        "optimality",
    )
    assert found.value == pytest.approx(Oracle(table).best("none", 1))


@pytest.mark.slow
def test_a_game_that_repeats_is_its_table_by_step():
    rng = np.random.default_rng(0)
    P, (leader, follower) = rng.dirichlet([1, 1], (2, 2, 2)), rng.normal(size=(2, 2, 2, 2))
    rows = [
        (f"{t}.{s}", a, b, f"{t + 1}.{n}" if t < 2 else None, p, leader[s, a, b], follower[s, a, b])
        for t in range(3)
        for (s, a, b, n), p in np.ndenumerate(P)
        if t or not s
    ]
    table = pd.DataFrame(rows, columns=COLUMNS)
    found = ma.lead(ma.MarkovGame(P, leader, follower, horizon=3), method="milp")
    assert found.value == pytest.approx(Oracle(table).best("trajectory", 1))


@pytest.mark.slow
@pytest.mark.parametrize("payment", PAYMENTS)
@pytest.mark.parametrize(("ours", "theirs"), [(1e-9, 1e-9), (1e9, 1e9), (1e6, 1e-2)])
def test_units_change_nothing(payment, ours, theirs):
    table = layered(0)
    expected = ma.lead(game_of(table), payment=payment).value
    table[["leader_reward", "follower_reward"]] *= [ours, theirs]
    found = ma.lead(game_of(table), payment=payment, kappa=ours / theirs)
    assert (found.value / ours, found.verify()) == (pytest.approx(expected), True)


@pytest.mark.parametrize("payment", PAYMENTS[:2])
def test_gradients_against_finite_differences(payment):
    graph, scheme, rng = (
        game_of(layered(1))._graph,
        PaymentScheme(payment, 0.7),
        np.random.default_rng(0),
    )
    point = [
        rng.dirichlet([1, 1], len(graph.leader.node) // 2).ravel(),
        rng.random(len(graph.node)),
    ]
    gradients = penalty_method.objective(graph, scheme, *point, 2.0, 0.3)[1:3]
    for _ in range(5):
        steps = [
            np.outer(rng.normal(size=len(point[0]) // 2), [1, -1]).ravel(),
            rng.normal(size=len(point[1])),
        ]
        high, low = (
            penalty_method.objective(
                graph, scheme, *(x + h * d for x, d in zip(point, steps, strict=True)), 2.0, 0.3
            )[0]
            for h in (1e-6, -1e-6)
        )
        assert (high - low) / 2e-6 == pytest.approx(sum(map(np.dot, gradients, steps)), rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("payment", PAYMENTS)
def test_the_local_search_is_about_as_good_as_the_best_pure_leader(payment):
    leads = []
    for game in (game_of(layered(seed, (1, 3, 3))) for seed in range(4)):
        found = ma.lead(game, payment=payment, method="local")
        assert found.verify()
        leads.append(found.value - ma.lead(game, payment=payment, method="milp").value)
    assert np.mean(leads) > 0
    mixed = ma.MarkovGame.one_step([[2, 4], [1, 3]], [[1, 0], [0, 1]])
    assert ma.lead(mixed, payment=payment, method="local").value == pytest.approx(3.5, abs=0.01)


def test_running_out_of_time_warns():
    with pytest.warns(ma.ResultWarning, match="ran out"):
        found = ma.lead(game_of(layered(0, (1, 6, 6, 6))), payment="none", time_limit=0)
    assert (found.optimality, found.verify()) == ("local", True)
