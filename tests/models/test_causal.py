import networkx as nx
import numpy as np
import pytest
from scipy import interpolate, stats
from support import SHARED, needs_shared

import multiagentic as ma
from multiagentic.models.causal.splines import Spline
from multiagentic.reproduce.incentives.random_models import random_scm

DIAMOND = {("a", "b"): 2, ("a", "c"): -1, ("b", "d"): 0.5, ("c", "d"): 3}


@pytest.mark.parametrize("seed", range(5))
def test_total_effects_are_sums_over_paths(seed):
    scm = random_scm(6, np.random.default_rng(seed))
    for (cause, effect), found in scm.total_effects().stack().items():
        paths = nx.all_simple_edge_paths(scm.graph, cause, effect)
        assert found == pytest.approx(sum(np.prod([scm.weights[e] for e in p]) for p in paths))


def test_hard_and_soft_interventions():
    scm = ma.LinearSCM(DIAMOND, intercepts={"a": 1, "d": 10}, noise={"b": 2})
    assert scm.mean().to_dict() == {"a": 1, "b": 2, "c": -1, "d": 8}
    assert scm.mean(do={"b": 0}, shift={"c": 2}).to_dict() == {"a": 1, "b": 0, "c": 1, "d": 13}
    plain, shifted = scm.simulate(40_000, rng=0), scm.simulate(40_000, shift={"c": 2}, rng=0)
    assert np.allclose(shifted - plain, [0, 0, 2, 6])
    assert np.allclose(plain.cov(), scm.covariance(), atol=0.4)
    cut = scm.simulate(3, do={"b": [1, 2, 3]}, rng=0)
    assert cut["b"].tolist() == [1, 2, 3]


def test_additive_and_general_mechanisms():
    square = ma.AdditiveSCM(
        [("x", "y")], {"y": lambda p: p["x"] ** 2}, noise={"x": stats.uniform()}
    )
    effects = square.total_effects(step=2, rng=0)
    assert effects.loc["x", "y"] == pytest.approx(3, abs=0.02)  # (2 · 2 · ½ + 4) / 2
    assert effects.loc["y", "x"] == 0
    noise = {"y": lambda rng, rows: rng.choice([-1, 1], rows)}
    rows = ma.SCM([("x", "y")], {"y": lambda p, u: p["x"] * u}, noise=noise).simulate(50, rng=0)
    assert set(rows["y"] / rows["x"]) == {-1, 1}


def test_pgmpy_both_ways():
    scm = ma.LinearSCM(DIAMOND, intercepts={"b": 4}, noise={"c": 0.3}, nodes=["alone"])
    network = scm.to_pgmpy()
    order, (mean, covariance) = list(nx.topological_sort(network)), network.to_joint_gaussian()
    assert np.allclose(scm.mean()[order], mean)
    assert np.allclose(scm.covariance().loc[order, order], covariance)
    back = ma.LinearSCM.from_pgmpy(network)
    assert (back.weights, dict(back.noise)) == (scm.weights, dict(scm.noise))
    assert dict(back.intercepts) == dict(scm.intercepts)
    general = ma.AdditiveSCM(network, dict.fromkeys("bcd", lambda p: 0))
    assert set(general.to_pgmpy().edges) == set(DIAMOND)
    assert ma.LinearSCM(scm.graph).weights == scm.weights


@needs_shared
@pytest.mark.parametrize("name", ["ecoli70", "magic-niab"])
def test_published_networks_read_as_in_pgmpy(name):
    from pgmpy.models import LinearGaussianBayesianNetwork

    path = SHARED / "data/networks" / f"{name}.json"
    scm, network = ma.read_scm(path), LinearGaussianBayesianNetwork.load(str(path))
    order, (mean, covariance) = list(nx.topological_sort(network)), network.to_joint_gaussian()
    assert np.allclose(scm.mean()[order], mean, atol=1e-6)
    assert np.allclose(scm.covariance().loc[order, order], covariance, atol=1e-6)


def test_the_spline_spans_scipys_natural_cubics():
    x = np.random.default_rng(0).gamma(2, size=300)
    spline = Spline.fit(x)
    design = np.column_stack([np.ones(300), (x - x.mean()) / x.std(), spline.basis(x)])
    assert np.allclose(design.T @ design / 300, np.eye(7))
    knots = spline.centre + spline.scale * spline.knots
    inside = (knots[0] <= x) & (x <= knots[-1])
    curve = interpolate.CubicSpline(knots, np.sin(3 * knots), bc_type="natural")(x[inside])
    assert np.linalg.lstsq(design[inside], curve)[1] < 1e-16
    assert np.allclose(np.diff(spline.basis(np.array([50.0, 60, 70])), 2, axis=0), 0, atol=1e-5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ma.LinearSCM(DIAMOND | {("d", "b"): 1}), "cycle b → d → b"),
        (lambda: ma.LinearSCM({("a", "a"): 1}), "cycle a → a"),
        (lambda: ma.LinearSCM({("a", "b"): np.nan}), "weight of"),
        (lambda: ma.LinearSCM({"ab": 1}), "pair of nodes"),
        (lambda: ma.LinearSCM(nx.DiGraph([(1, 2)])), "weight of"),
        (lambda: ma.LinearSCM(nx.Graph([(1, 2)])), "undirected"),
        (lambda: ma.LinearSCM(DIAMOND, noise={"z": 1}), "noise names 'z'"),
        (lambda: ma.LinearSCM(DIAMOND, noise=-1), "noise of"),
        (lambda: ma.LinearSCM(DIAMOND, reward="z"), "reward names 'z'"),
        (lambda: ma.LinearSCM(DIAMOND).simulate(3, do={"a": [1, 2]}), "each of 3 rows"),
        (lambda: ma.LinearSCM(DIAMOND).simulate(10**9), "limit"),
        (lambda: ma.LinearSCM.from_pgmpy(nx.DiGraph([(1, 2)])), "LinearGaussianCPD"),
        (lambda: ma.SCM([("a", "b")], {}), "'b' needs a function"),
        (lambda: ma.SCM([("a", "b")], {"b": lambda p, u: p["z"]}).simulate(1), "not a parent"),
        (lambda: ma.SCM([("a", "b")], {"b": lambda p, u: np.inf}).simulate(1), "not finite"),
    ],
)
def test_bad_models(make, message):
    with pytest.raises(ma.InputError, match=message):
        make()
