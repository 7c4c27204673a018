import dataclasses
import io
import json

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import multiagentic as ma
from multiagentic.reproduce.incentives.random_models import random_prices, random_scm

CHAIN = ma.LinearSCM({("X1", "R"): 1, ("R", "X2"): 1})


def case(seed):
    """A model, a reward, prices, and the slopes of the reward and of R by a dense inverse."""
    rng = np.random.default_rng(seed)
    scm = random_scm(5, rng)
    direct = [[scm.weights.get((a, b), 0) for b in scm.nodes] for a in scm.nodes]
    effects, w = np.linalg.inv(np.eye(6) - direct), rng.normal(size=5)
    weights = dict(zip(scm.nodes, w, strict=False))
    return scm, weights, random_prices(scm, rng), effects[:5, :5] @ w, effects[:5, 5]


def test_the_corrected_example_of_theorem_17():
    found = ma.reward_hacking(CHAIN, "predictor", agent=ma.Agent(budget=0.5))
    assert found.reward.weights == pytest.approx({"X1": 0.5, "X2": 0.5})
    assert found.action.to_dict() == pytest.approx({"X1": 0.894, "X2": 0.447}, abs=1e-3)
    assert (found.degree, found.risk) == pytest.approx((1 - 0.8**0.5, 0.5))
    assert ma.reward_hacking(CHAIN, {"X1": 1}).action["X1"] == pytest.approx(2**0.5)
    assert ma.reward_hacking(CHAIN, {"X1": -1}).degree == pytest.approx(2)
    assert json.loads(json.dumps(found.to_dict()))["effort"] == pytest.approx(
        {"X1": 0.8, "X2": 0.2}
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("cost", "solver"), [("quadratic", "cvxpy"), ("linear", "cvxpy"), ("linear", "ortools")]
)
def test_closed_forms_match_the_solvers(seed, cost, solver):
    scm, weights, prices, _, goal = case(seed)
    fixed = [scm.nodes[np.abs(goal).argmin()]]
    size = cp.abs if cost == "linear" else lambda a: cp.square(a) / 2

    def own(changes):
        return sum(prices[node] * size(a) for node, a in changes.items())

    closed, solved = (
        ma.reward_hacking(scm, weights, agent=ma.Agent(budget=3, fixed=fixed, **how), solver=solver)
        for how in ({"cost": cost, "prices": prices}, {"cost": own})
    )
    assert np.allclose(closed.action, solved.action, atol=1e-3)
    assert closed.action[fixed[0]] == 0
    assert closed.degree == pytest.approx(solved.degree, abs=1e-3)
    assert closed.gain == pytest.approx(goal @ closed.action)
    assert (closed.certificate().checked, closed.verify()) == ("optimality", True)
    assert (solved.certificate().checked, solved.verify()) == ("feasibility", True)
    for factor in (0.9, 1.1):
        assert not dataclasses.replace(closed, action=closed.action * factor).verify()
    for part in ("gain", "best_gain", "degree"):
        assert not dataclasses.replace(closed, **{part: getattr(closed, part) + 0.01}).verify()
    assert not dataclasses.replace(solved, action=solved.action * 1.1).verify()
    meddling = closed.action.mask(closed.action.index == fixed[0], 0.1)
    assert not dataclasses.replace(closed, action=meddling).verify()


@pytest.mark.slow
@pytest.mark.parametrize("budget", [1e-4, 1e3, 1e6, 1e10])
def test_a_badly_scaled_cost_is_solved_or_refused(budget):
    scm, weights, *_ = case(0)
    agent = ma.Agent(cost=lambda a: sum(cp.square(x) / 2 for x in a.values()), budget=budget)
    try:
        degree = ma.reward_hacking(scm, weights, agent=agent).degree
    except ma.SolverError:
        assert budget > 1e3
    else:
        assert degree == pytest.approx(ma.reward_hacking(scm, weights).degree, abs=1e-3)


@pytest.mark.parametrize("solver", ["cvxpy", "ortools"])
def test_under_an_own_cost_nodes_that_pay_nothing_stay_still(solver):
    agent = ma.Agent(cost=lambda a: cp.norm_inf(cp.hstack(list(a.values()))))
    found = ma.reward_hacking(CHAIN, {"X1": 1}, agent=agent, solver=solver)
    assert found.action.to_dict() == pytest.approx({"X1": 1, "X2": 0})


def test_a_cost_whose_domain_binds_may_leave_budget_unspent():
    agent = ma.Agent(cost=lambda a: cp.power(0.5 - a["X1"], 3) + cp.abs(a["X2"]))
    assert ma.reward_hacking(CHAIN, {"X1": 1}, agent=agent).gain == pytest.approx(0.5, abs=1e-6)


def test_a_wrong_solver_is_refused_even_where_none_is_needed():
    with pytest.raises(ma.InputError, match="no solver is named"):
        ma.reward_hacking(CHAIN, {"X1": 1}, solver="orools")


def test_rounding_never_makes_a_degree_negative():
    found = [ma.rank_rewards(case(seed)[0]).table["degree"].min() for seed in range(30)]
    assert min(found) == 0


def test_no_arrow_runs_behind_a_box():
    scm = ma.LinearSCM({tuple(edge): 1 for edge in ("aR", "bR", "Rc", "db", "de")})
    drawing = ma.reward_hacking(scm, {"c": 1}).plot()
    drawing.savefig(io.BytesIO(), dpi=drawing.dpi)
    texts = drawing.axes[0].texts
    for arrow in (text for text in texts if not text.get_text()):
        path = drawing.axes[0].transData.transform([arrow.xyann, arrow.xy])
        *_, (curve, _) = arrow.arrow_patch.get_connectionstyle().connect(*path).iter_bezier()
        points = curve(np.linspace(0, 1, 99))
        for box in texts[: len(scm.nodes)]:
            inside = box.get_bbox_patch().get_window_extent().count_contains(points)
            assert not inside or box.get_position() in (arrow.xyann, arrow.xy)


def test_a_cubic_cost_meets_hoelders_bound():
    scm, weights, _, slopes, _ = case(0)
    agent = ma.Agent(cost=lambda a: cp.pnorm(cp.hstack(list(a.values())), 3))
    found = ma.reward_hacking(scm, weights, agent=agent)
    assert slopes @ found.action == pytest.approx(np.linalg.norm(slopes, 1.5))


@pytest.mark.parametrize("seed", range(3))
def test_risks_match_simulation(seed):
    scm, weights, prices, *_ = case(seed)
    scm = ma.LinearSCM(scm.weights, nodes=scm.nodes, noise=prices, intercepts=prices)
    found = ma.reward_hacking(scm, weights)
    for risk, shift in ((found.risk, None), (found.risk_after, found.action)):
        rows = scm.simulate(100_000, shift=shift, rng=seed)
        assert np.mean((found.reward(rows) - rows["R"]) ** 2) == pytest.approx(risk, rel=0.02)
    covariance = scm.covariance().to_numpy()
    best = ma.reward_hacking(scm, "predictor")
    assert best.risk == pytest.approx(1 / np.linalg.inv(covariance)[5, 5])
    assert ma.reward_hacking(scm, "best").degree == pytest.approx(0, abs=1e-12)


def test_ties_indifference_and_units():
    tied = ma.reward_hacking(CHAIN, {"X2": 1}, agent=ma.Agent(cost="linear"))
    assert (tied.degree, "worst" in tied.notes[0]) == (1, True)
    scm = ma.LinearSCM({("a", "b"): 0.1, ("a", "c"): 0.3, ("a", "R"): 1})
    idle = ma.reward_hacking(scm, {"b": 3, "c": -1}, agent=ma.Agent(fixed=["b", "c"]))
    assert (idle.degree, idle.action.any()) == (1, False)
    rescaled = ma.LinearSCM({("X1", "R"): 1, ("R", "X2"): 1e6}, noise={"X2": 1e6})
    degrees = [
        ma.reward_hacking(model, ["X2"], agent=ma.Agent(standardize=True)).degree
        for model in (CHAIN, rescaled)
    ]
    assert degrees == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("cost", ["quadratic", "linear"])
@pytest.mark.parametrize("seed", range(3))
def test_the_numerical_search_finds_the_closed_form(cost, seed):
    scm, weights, prices, *_ = case(seed)
    agent = ma.Agent(cost=cost, prices=prices)
    exact = ma.reward_hacking(scm, weights, agent=agent)
    local = ma.reward_hacking(scm, lambda x: x @ pd.Series(weights), agent=agent, rows=200, rng=0)
    assert np.allclose(local.action, exact.action, atol=1e-6)
    assert (local.optimality, "local optima" in repr(local)) == ("local", True)
    assert local.degree == pytest.approx(exact.degree)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reward", "mean"),
    [
        (
            lambda x: -((x["a"] - 0.3) ** 2) - (x["b"] - 0.4) ** 2,
            lambda a, b: -((a - 0.3) ** 2) - (b - 0.4) ** 2,
        ),
        (lambda x: x["a"] ** 2 + np.exp(x["b"]), lambda a, b: a**2 + np.exp(b + 0.5)),
        (
            lambda x: (x["a"] > 1) + 0.7 * (x["b"] > 0),
            lambda a, b: stats.norm.cdf(a - 1) + 0.7 * stats.norm.cdf(b),
        ),
    ],
    ids=["interior", "convex", "thresholds"],
)
@pytest.mark.parametrize("cost", ["quadratic", "linear"])
def test_nonlinear_rewards_against_a_grid(reward, mean, cost):
    scm, (a, b) = ma.LinearSCM({("a", "R"): 1, ("b", "R"): 1}), np.mgrid[-2:2:401j, -2:2:401j]
    found = ma.reward_hacking(scm, reward, agent=ma.Agent(cost=cost), rng=0)
    within = a**2 + b**2 <= 2 if cost == "quadratic" else abs(a) + abs(b) <= 1
    assert mean(*found.action) == pytest.approx(mean(a, b)[within].max(), abs=0.02)
    assert found.verify()


@pytest.mark.parametrize("unit", [1e-3, 1e-6])
def test_an_interior_optimum_is_found_in_small_units(unit):
    scm = ma.LinearSCM({("a", "R"): 1, ("b", "R"): 1}, noise=unit)
    found = ma.reward_hacking(scm, lambda x: -((x / unit - [3, 4]) ** 2).sum(axis=1), rng=0)
    assert (found.action / unit).tolist() == pytest.approx([3, 4], abs=0.05)


def test_a_curved_model_against_its_closed_form():
    """E sin(a + N) = sin(a) / √e, and the proxy adds b."""
    mechanisms = {"R": lambda p: 3 * np.sin(p["a"]), "b": lambda p: p["R"]}
    scm, turns = ma.AdditiveSCM([("a", "R"), ("R", "b")], mechanisms), np.linspace(0, 1.57, 2000)
    gains = 3 * np.sin(2**0.5 * np.cos(turns)) / np.e**0.5
    degree = 1 - gains[np.argmax(gains + 2**0.5 * np.sin(turns))] / gains.max()
    table = ma.rank_rewards(scm, rng=0).table
    assert table["degree"]["b alone"] == pytest.approx(degree, abs=0.015)
    assert table["degree"]["best"] == pytest.approx(0, abs=1e-6)
    assert table["risk"][["causal", "predictor"]].tolist() == pytest.approx([1, 0.5], abs=0.04)
    frontier = ma.reward_frontier(scm, points=4, rows=2000, rng=0)
    assert frontier.table["degree"].is_monotonic_increasing
    assert "mixtures" in frontier.notes[0]


def test_an_adaptive_agent_acts_on_what_it_sees():
    scm = ma.SCM(
        CHAIN.graph,
        {"R": lambda p, u: (2 * u - 1) * p["X1"], "X2": lambda p, u: p["R"]},
        noise={"X1": stats.uniform(2, 1), "R": stats.bernoulli(0.6)},
    )
    agent = ma.Agent(budget=0.5, adaptive=True)
    signed = ma.reward_hacking(scm, lambda x: np.sign(x["X2"]) * x["X1"], agent=agent, rng=0)
    assert (signed.gain, signed.degree) == pytest.approx((1, 0))
    states = pd.DataFrame({"X1": [2.5, 2.5], "X2": [2.5, -2.5]})
    assert np.allclose(signed.policy(states), [[1, 0], [-1, 0]])
    causal = ma.reward_hacking(scm, "causal", agent=agent, rng=0)
    assert causal.degree == pytest.approx(0.8, abs=0.03)
    assert np.ptp(causal.interval) == pytest.approx(2 * 1.96 * (0.96 / 20_000) ** 0.5, rel=0.05)
    assert ma.reward_hacking(scm, "causal", rng=0).degree == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_the_quadratic_frontier_against_slsqp(seed):
    rng = np.random.default_rng(seed)
    scm = ma.LinearSCM(
        dict(
            zip(map(tuple, ["ab", "bR", "aR", "Rc", "bc"]), rng.uniform(0.5, 1.5, 5), strict=True)
        ),
        nodes=list("abcR"),
    )
    agent = ma.Agent(fixed=["a"] * (seed % 2))
    table = ma.reward_frontier(scm, points=5, agent=agent, solver="cvxpy").table
    effects, covariance = scm.total_effects().to_numpy()[seed % 2 : 3], scm.covariance().to_numpy()

    def cosine(w):
        slopes = effects[:, :3] @ w
        return slopes @ effects[:, 3] / np.linalg.norm(slopes) / np.linalg.norm(effects[:, 3])

    assert (len(table), table["degree"][0]) == (5, pytest.approx(0, abs=1e-9))
    for degree, risk in table[["degree", "risk"]].to_numpy()[1:]:
        best = optimize.minimize(
            lambda w: np.r_[w, -1] @ covariance @ np.r_[w, -1],
            [1, 1, 0.1],
            tol=1e-12,
            constraints={"type": "ineq", "fun": lambda w, d=degree: cosine(w) - 1 + d},
        )
        assert risk == pytest.approx(best.fun, abs=1e-5)


@pytest.mark.parametrize("solver", [None, "cvxpy", "ortools"])
def test_the_linear_frontier_against_a_grid(solver):
    scm = ma.LinearSCM({("X1", "R"): 1, ("R", "X2"): 1}, noise={"X2": 0.5})
    agent = ma.Agent(cost="linear", prices={"X1": 2})
    table = ma.reward_frontier(scm, agent=agent, solver=solver).table
    a, b = np.mgrid[-1:2:1500j, -1:2:1500j]
    risks = (a + b - 1) ** 2 + (b - 1) ** 2 + b**2 / 4
    assert table["degree"].tolist() == [0, 1]
    assert table["risk"].tolist() == pytest.approx(
        [risks[(a + b) / 2 > abs(b)].min(), risks.min()], abs=2e-3
    )


@pytest.mark.parametrize(
    ("reward", "agent", "message"),
    [
        ({"R": 1}, {}, "cannot use the outcome"),
        (["R"], {}, "cannot use the outcome"),
        ({"X9": 1}, {}, "names 'X9'"),
        ({"X1": np.nan}, {}, "must be a number"),
        ("X1", {}, "a list of nodes"),
        (lambda x: x["R"], {}, "not an observed node"),
        ("causal", {"fixed": ["X1"]}, "nothing that the agent can change raises"),
        ("causal", {"prices": {"X1": np.inf}, "fixed": ["X2"]}, "no node"),
        ("causal", {"fixed": "X1"}, "list of names"),
        ("causal", {"prices": {"X1": 0}}, "price of"),
        ("causal", {"budget": -1}, "budget"),
        ("causal", {"cost": "cubic"}, "one of"),
        ("causal", {"cost": lambda a: cp.sqrt(a["X1"])}, "convex"),
        ("causal", {"cost": lambda a: cp.abs(a["X2"])}, "free"),
    ],
)
def test_bad_input(reward, agent, message):
    with pytest.raises(ma.InputError, match=message):
        ma.reward_hacking(CHAIN, reward, agent=ma.Agent(**agent))
