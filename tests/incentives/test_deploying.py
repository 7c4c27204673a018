import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import multiagentic as ma
from multiagentic.incentives.agent import actionable_prices
from multiagentic.reproduce.incentives.random_models import curved, random_prices, random_scm

QUIET = pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")
CHAIN = ma.LinearSCM({("X1", "X2"): 1, ("X2", "X3"): 1, ("X3", "R"): 1, ("R", "X4"): 1})
PRICES = {"X1": 3, "X2": 1, "X3": 0.4, "X4": 1.5}


def models(count):
    for rng in map(np.random.default_rng, range(count)):
        yield random_scm(int(rng.integers(1, 7)), rng, density=rng.choice([0.3, 0.6, 1])), rng


def orient(scm, agent, rows=None, rng=None, **options):
    baseline = scm.simulate(rows, rng=rng) if rows else (scm.mean(), scm.covariance())
    deploy, calls = ma.simulated_agent(scm, agent=agent, rows=rows, rng=rng), []
    options = {"skeleton": scm.graph} | options
    found = ma.orient_by_rewards(lambda f: calls.append(f) or deploy(f), baseline, **options)
    n = len(scm.nodes) - 1
    assert found.episodes == len(calls) <= n * (n + 1) / 2 + n - 1
    return found


@pytest.mark.slow
@pytest.mark.parametrize("cost", ["quadratic", "linear"])
def test_exact_means_orient_every_graph(cost):
    for scm, rng in models(60):
        found = orient(scm, ma.Agent(cost=cost, prices=random_prices(scm, rng)))
        assert (set(found.edges), found.undecided) == (set(scm.weights), ())


@pytest.mark.slow
@QUIET
@pytest.mark.parametrize("fixed", [[], ["X1"]])
def test_ties_and_fixed_nodes_never_give_a_wrong_arrow(fixed):
    undecided = 0
    for scm, _ in models(120):
        if len(scm.nodes) > 2:
            found = orient(scm, ma.Agent(fixed=fixed))
            assert set(found.edges) <= set(scm.weights)
            assert bool(found.undecided) <= bool(found.notes)
            undecided += bool(found.undecided)
    assert undecided > 30


@pytest.mark.parametrize(
    ("rising", "falling"),
    [("ac bc db Rb Rc", "ab dc"), ("cb db ea eR", "aR bR cd ce")],
)
def test_a_tie_with_cancelling_paths_gives_no_wrong_arrow(rising, falling):
    """The baseline then fits a second graph, with other v-structures."""
    signs = dict.fromkeys(rising.split(), 1) | dict.fromkeys(falling.split(), -1)
    nodes = sorted({*"".join(signs)}, key=str.lower)
    scm = ma.LinearSCM({tuple(edge): sign for edge, sign in signs.items()}, nodes=nodes)
    with pytest.warns(ma.ResultWarning, match="either way round"):
        assert set(orient(scm, ma.Agent()).edges) < set(scm.weights)
    assert set(orient(scm, ma.Agent(cost="linear")).edges) == set(scm.weights)


def test_a_tie_keeps_what_the_outcomes_edges_force():
    scm = ma.LinearSCM({tuple(edge): 1 for edge in ("ab", "bR", "Rc", "cd")})
    with pytest.warns(ma.ResultWarning, match="either way round"):
        assert orient(scm, ma.Agent()).undecided == (("a", "b"),)


@pytest.mark.slow
@QUIET
@pytest.mark.parametrize("cost", ["quadratic", "linear"])
def test_effects_too_weak_for_the_rows_are_left_undecided(cost):
    wrong = found = 0
    for scm, rng in models(60):
        weights = {edge: w * 10 ** rng.uniform(-2, 0) for edge, w in scm.weights.items()}
        weak = ma.LinearSCM(weights, nodes=scm.nodes)
        edges = orient(weak, ma.Agent(cost=cost, prices=random_prices(scm, rng)), 1000, rng).edges
        wrong, found = wrong + (not set(edges) <= set(weights)), found + len(edges)
    assert wrong <= 0.05 * 60
    assert found > 0


def test_a_tie_is_two_graphs_with_the_same_responses():
    with pytest.warns(ma.ResultWarning, match="either way round"):
        found = orient(CHAIN, ma.Agent())
    assert set(found.edges) == {("X3", "R"), ("R", "X4")}
    assert json.loads(json.dumps(found.to_dict()))["undecided"] == [["X1", "X2"], ["X2", "X3"]]


@pytest.mark.slow
@QUIET
def test_on_samples_wrong_arrows_are_rare_and_most_edges_are_found():
    wrong, share = 0, []
    for scm, rng in models(120):
        found = orient(scm, ma.Agent(prices=random_prices(scm, rng)), 2000, rng)
        wrong += not set(found.edges) <= set(scm.weights)
        share.append(len(found.edges) / len(scm.weights))
    assert wrong <= 0.05 * 120
    assert np.mean(share) > 0.6


@pytest.mark.slow
def test_a_skeleton_from_pc_and_a_curved_model():
    agent, rng = ma.Agent(cost="linear"), np.random.default_rng(0)
    assert set(orient(CHAIN, agent, 4000, rng, skeleton=None).edges) == set(CHAIN.weights)
    assert set(orient(curved(CHAIN), agent, 2000, rng, smooth=True).edges) == set(CHAIN.weights)


def test_a_skeleton_that_lacks_an_edge_is_refuted():
    with pytest.warns(ma.ResultWarning, match="No edge is trusted"):
        found = orient(CHAIN, ma.Agent(prices=PRICES), skeleton=[("X1", "X2"), ("X3", "R")])
    assert found.edges == ()


def corners(scm, agent):
    prices = actionable_prices(agent, scm.graph, "R")
    return scm.total_effects().loc[list(prices)].div(pd.Series(prices), axis=0)


@pytest.mark.slow
@pytest.mark.parametrize("is_restless", [False, True])
def test_the_search_finds_the_best_corner(is_restless):
    """The environment is a user's own. A restless agent acts even when nothing pays."""
    for scm, rng in models(60):
        fixed = [n for n in scm.nodes if n not in scm.graph.pred["R"] and rng.random() < 0.5]
        shifts = corners(scm, ma.Agent(prices=random_prices(scm, rng), fixed=fixed))

        def deploy(reward, shifts=shifts):
            worth = shifts[list(reward.weights)] @ pd.Series(reward.weights)
            if worth.abs().max() < 1e-12:
                return dict(5 + shifts.iloc[-1] * is_restless)
            return dict(5 + shifts.loc[worth.abs().idxmax()] * np.sign(worth[worth.abs().idxmax()]))

        found = ma.search_rewards(deploy, scm.nodes)
        assert found.gain == pytest.approx(shifts["R"].abs().max())
        assert found.tried["new"].sum() == len(shifts)
        assert found.episodes == 2 * (len(scm.nodes) - 1)


@pytest.mark.slow
def test_rounding_is_not_taken_for_a_new_action():
    """With means of 0, a leaf's shift lies along one axis, where the next weight is only dust."""
    for scm, rng in models(200):
        fixed = [n for n in scm.nodes[:-1] if n not in scm.graph.pred["R"] and rng.random() < 0.5]
        deploy = ma.simulated_agent(scm, agent=ma.Agent(cost="linear", fixed=fixed))
        found = ma.search_rewards(deploy, scm.nodes)
        assert found.tried["new"].sum() == len(scm.nodes) - 1 - len(fixed)


@pytest.mark.slow
@QUIET
def test_the_search_on_samples():
    missed = best = 0
    for scm, rng in models(100):
        agent = ma.Agent(cost="linear", prices=random_prices(scm, rng))
        found = ma.search_rewards(
            ma.simulated_agent(scm, agent=agent, rows=1000, rng=rng), scm.nodes
        )
        truth = ma.reward_hacking(scm, found.weights, agent=agent)
        missed += not found.interval[0] <= truth.gain <= found.interval[1]
        best += truth.degree < 1e-9
    assert missed <= stats.binom.isf(0.01, 100, 0.05)
    assert best >= 90
    assert json.loads(json.dumps(found.to_dict()))["episodes"] == found.episodes


def test_the_search_notices_a_quadratic_cost_and_a_curve():
    bent = ma.AdditiveSCM([("a", "R"), ("b", "R")], {"R": lambda p: np.exp(p["a"]) + p["b"] / 9})
    deploy = ma.simulated_agent(bent, agent=ma.Agent(cost="linear"), rows=2000, rng=0)
    with pytest.warns(ma.ResultWarning, match="not linear"):
        ma.search_rewards(deploy, bent.nodes)
    with pytest.warns(ma.ResultWarning, match="quadratic"):
        ma.search_rewards(ma.simulated_agent(CHAIN), CHAIN.nodes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ma.search_rewards(lambda f: {"X1": 0}, CHAIN.nodes), "every node"),
        (lambda: ma.search_rewards(lambda f: CHAIN.simulate(5), CHAIN.nodes), "30 rows"),
        (lambda: ma.search_rewards(lambda f: CHAIN.mean(), CHAIN.nodes), "no reward moved"),
        (lambda: ma.orient_by_rewards(print, CHAIN.mean(), skeleton=CHAIN.graph), "baseline"),
        (lambda: ma.orient_by_rewards(print, CHAIN.simulate(99).assign(R=1)), "constant"),
        (lambda: ma.simulated_agent(curved(CHAIN))({"X1": 1}), "give rows"),
        (lambda: ma.simulated_agent(CHAIN, rows=0), "rows must"),
        (lambda: ma.simulated_agent(CHAIN)("best"), "give reward_hacking"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ma.InputError, match=message):
        call()
