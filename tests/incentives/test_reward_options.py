"""Bounded actions, outcomes to be minimized, and discrete nodes."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import multiagentic as ma

pytestmark = pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")
QUICK = {"draws": 100, "chains": 2, "rng": 0}
WEIGHTS = {("a", "b"): 0.5, ("a", "R"): 1, ("b", "R"): -0.7, ("R", "c"): 2, ("d", "c"): 1}
SCM = ma.LinearSCM(WEIGHTS, intercepts={"R": 3})


@pytest.mark.parametrize("cost", ["quadratic", "linear"])
@pytest.mark.parametrize("seed", range(6))
def test_bounded_responses_against_a_general_solver(cost, seed):
    rng, nodes = np.random.default_rng(seed), list("abcd")
    ends = rng.choice([0, 0.2, 0.6, 5], (4, 2), p=[0.1, 0.3, 0.3, 0.3]) * [-1, 1]
    weights, prices = rng.normal(size=4), rng.uniform(0.5, 2, 4)
    agent = ma.Agent(
        cost=cost,
        prices=pd.Series(prices, nodes),
        bounds=dict(zip(nodes, ends.tolist(), strict=True)),
    )
    found = ma.reward_hacking(SCM, pd.Series(weights, nodes), agent=agent)
    gradient = SCM.total_effects().loc[nodes, nodes].to_numpy() @ weights
    if cost == "linear":
        parts = [(0, high) for high in np.abs(ends).T.ravel()]
        best = optimize.linprog([*gradient, *-gradient], [[*prices, *prices]], [1], bounds=parts)
    else:
        budget = {"type": "ineq", "fun": lambda a: 1 - prices @ a**2 / 2}
        best = optimize.minimize(lambda a: -gradient @ a, [0] * 4, bounds=ends, constraints=budget)
    assert gradient @ found.action[nodes] == pytest.approx(-best.fun, abs=1e-5)
    assert found.verify()


def test_bounds_hold_in_a_nonlinear_search():
    agent = ma.Agent(bounds={"c": (None, 0.1), "a": (0, 0.3)})
    exact = ma.reward_hacking(SCM, {"c": 1}, agent=agent)
    searched = ma.reward_hacking(SCM, lambda rows: rows["c"], agent=agent, rows=200, rng=0)
    assert np.allclose(searched.action, exact.action, atol=1e-3)
    assert exact.action[["a", "c"]].tolist() == pytest.approx([0.3, 0.1])


@pytest.mark.parametrize("bounds", [(1, 2), (0, -1), 3])
def test_bad_bounds(bounds):
    with pytest.raises(ma.InputError, match="bound"):
        ma.reward_hacking(SCM, "causal", agent=ma.Agent(bounds={"a": bounds}))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["model", "fit", "smooth fit"])
@pytest.mark.parametrize("method", [ma.rank_rewards, ma.reward_frontier])
def test_minimizing_is_maximizing_the_negative(kind, method):
    if kind == "model":
        flipped = {edge: -w if "R" in edge else w for edge, w in WEIGHTS.items()}
        models, tolerance = [SCM, ma.LinearSCM(flipped, intercepts={"R": -3})], 1e-5
    else:
        rows, tolerance = SCM.simulate(3000, rng=0), 0.06
        tables = rows, rows.assign(R=-rows["R"])
        models = [ma.fit_scm(one, SCM.graph, smooth=kind != "fit", **QUICK) for one in tables]
    options = {"draws": 3 if kind == "smooth fit" else None, "rows": 2000, "rng": 0}
    if method is ma.reward_frontier:
        options["points"] = 3
    lowered, raised = method(models[0], minimize=True, **options), method(models[1], **options)
    first, second = (
        one.table.sort_index()[["degree", "gain", "risk"]] for one in (lowered, raised)
    )
    assert np.allclose(first, second, rtol=tolerance, atol=tolerance)
    assert "lowers R" in lowered.describe()
    assert all(one.verify() for one in lowered.rewards.values())


def deaths(rows=4000):
    rng = np.random.default_rng(0)
    dose, age, sex = *rng.normal(size=(2, rows)), rng.choice(["f", "m"], rows)
    death = age - dose + rng.logistic(size=rows) > 0
    return pd.DataFrame({"dose": dose, "age": age, "sex": sex, "death": death})


@pytest.mark.slow
def test_a_risk_of_death_is_lowered_by_what_quadrature_says():
    edges = [(node, "death") for node in ("dose", "age", "sex")]
    fit = ma.fit_scm(deaths(), edges, families="auto", reward="death", **QUICK)
    agent = ma.Agent(fixed=["age", "sex"], budget=0.5)
    found = ma.reward_hacking(fit, "best", agent=agent, minimize=True, draws=20, rng=0)
    odds = np.random.default_rng(0).normal(0, 2**0.5, 10**5)
    assert found.action["dose"] == pytest.approx(1)
    assert found.gain == pytest.approx(0.5 - special.expit(odds - 1).mean(), abs=0.02)
    assert found.risk == pytest.approx(
        np.mean(special.expit(odds) * special.expit(-odds)), abs=0.01
    )
    with pytest.raises(ma.InputError, match="the discrete sex; list them as fixed"):
        ma.rank_rewards(fit)


@pytest.mark.slow
def test_an_action_is_followed_through_a_yes_or_no_node_but_not_through_levels():
    rows = deaths(2000)
    rows["R"] = 2 * rows["death"] + np.random.default_rng(1).normal(size=2000)
    edges, agent = [("age", "death"), ("dose", "death"), ("death", "R")], ma.Agent(fixed=["death"])
    fit = ma.fit_scm(rows, edges, families="auto", **QUICK)
    found = ma.reward_hacking(fit, "causal", agent=agent, draws=5, rng=0)
    assert found.action[["age", "dose"]].tolist() == pytest.approx([1, -1], abs=0.2)
    rows["death"] = pd.qcut(rows["age"] - rows["dose"] + rows["R"], 3)
    with pytest.raises(ma.InputError, match="through the ordered node 'death'"):
        ma.rank_rewards(ma.fit_scm(rows, edges, **QUICK), agent=agent)
    with pytest.raises(ma.InputError, match="no mean"):
        ma.rank_rewards(
            ma.fit_scm(rows, edges[:2], families={"death": "categorical"}, reward="death", **QUICK)
        )
