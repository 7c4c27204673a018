"""Each family's density against SciPy and PyMC, and its sampler by simulation-based calibration."""

import os

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import multiagentic as ma
from multiagentic.models.causal import graphs, pymc_models, samplers
from multiagentic.models.causal.densities import MechanismDensity, SharedNoiseDensity
from multiagentic.models.causal.families import FAMILIES
from multiagentic.models.causal.g_computation import replicate
from multiagentic.models.causal.mechanisms import POSITIVE
from multiagentic.models.causal.regressions import ModelSpecification, NodeRegressions
from multiagentic.models.causal.variables import NodeVariable, read_variable

LEVELS = {"binary": (0, 1), "ordered": (1, 2, 3, 5), "categorical": (1, 2, 3)}
CASES = {
    "binary": {"kind": "binary"},
    "count": {"kind": "count"},
    "ordered": {"kind": "ordered"},
    "categorical": {"kind": "categorical"},
    "normal in groups": {"kind": "normal", "groups": 4},
    "binary in groups": {"kind": "binary", "groups": 4},
    "hidden": {"kind": "normal", "hidden": [("x", "y")]},
}
RUNS = int(os.environ.get("CALIBRATION_RUNS", 0))


def model(kind, groups=0, hidden=(), rows=40, experiments=0):
    """z → x → y, and a density for y's mechanism."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3, rows))
    if kind != "normal":
        values[2] = rng.choice(LEVELS.get(kind, range(6)), rows)
    variables = {node: NodeVariable(node) for node in "zx"}
    specification = ModelSpecification(
        graph=graphs.dag([("z", "x"), ("x", "y")]),
        variables=variables | {"y": NodeVariable("y", kind, LEVELS.get(kind, ()))},
        hidden=hidden,
        group_names=range(groups),
    )
    is_intervened = np.zeros(values.shape, bool)
    is_intervened[1, :experiments] = is_intervened[2, rows - experiments :] = True
    return NodeRegressions(specification, values, is_intervened, np.arange(rows) % max(groups, 1))


def density_of(regressions):
    if regressions.hidden:
        return SharedNoiseDensity(regressions, ("x", "y"))
    return MechanismDensity(regressions, "y", np.flatnonzero(regressions.mechanisms["y"].rows))


def prior_draw(regressions, rng):
    draw = rng.normal(0, regressions.scales)
    for name, slots in regressions.parameters.slots.items():
        if name in POSITIVE:
            draw[slots] = abs(draw[slots])
        elif name == "noise_correlation":
            draw[slots] = rng.uniform(-1, 1)
    for one in regressions.mechanisms.values():
        draw[one.deviation_slots] *= (draw / regressions.scales)[one.group_sd_slots, None]
    return draw


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_simulation_based_calibration(case):
    """Parameters come from the priors of one table, which are then held fixed."""
    rng, ranks = np.random.default_rng(0), []
    regressions = model(**CASES[case])
    is_slow = "groups" in case or case == "hidden"
    for _ in range(RUNS or (12 if is_slow else 40)):
        truth = prior_draw(regressions, rng)
        kept = {node: regressions.state[node] for node in ("z" if regressions.hidden else "zx")}
        for node, values in replicate(regressions, truth[None], kept, {}, rng).items():
            regressions.state[node][:] = values
        density = density_of(regressions)
        draws = samplers.sample_density(density, 20, 4, rng)[:, ::4].reshape(20, -1)
        ranks.append(((draws < truth[density.slots]).sum(axis=0) + rng.random(density.size)) / 21)
    tests = [stats.kstest(one, "uniform").pvalue for one in np.transpose(ranks)]
    assert min(tests) > 0.002 / len(tests)


@pytest.mark.slow
@pytest.mark.parametrize("case", [*CASES, "hidden in groups"])
def test_the_density_is_that_of_the_pymc_model(case):
    """PyMC has the parameters in their own units, so ours differs by a change of variables."""
    rng = np.random.default_rng(0)
    options = CASES.get(case) or CASES["hidden"] | {"groups": 3}
    regressions = model(**options, experiments=6)
    density = density_of(regressions)
    for part, _ in density.pooled:
        part.noncentring = rng.random(len(part.noncentring))
    logp = pymc_models.generative(regressions, {}).compile_logp(jacobian=False, mode="FAST_COMPILE")
    draw, differences = prior_draw(regressions, rng), []
    for point in rng.normal(0, 0.3, (2, density.size)):
        draw[density.slots] = density.parameters(point[None])[0]
        named = {}
        for name, slots in regressions.parameters.slots.items():
            if name in POSITIVE:
                named[f"{name}_log__"] = np.log(draw[slots])
            elif name == "noise_correlation":
                named[f"{name}_interval__"] = 2 * np.arctanh(draw[slots])
            else:
                named[name] = draw[slots]
        jacobian = optimize.approx_fprime(point, lambda x: density.parameters(x[None])[0])
        ours = density.log_density(point[None])[0] - np.linalg.slogdet(jacobian)[1]
        differences.append(logp(named) - ours)
        slopes = optimize.approx_fprime(point, lambda x: density.log_density(x[None])[0], 1e-7)
        assert density.gradient(point[None])[0] == pytest.approx(slopes, rel=1e-3, abs=1e-3)
    assert differences[0] == pytest.approx(differences[1], abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", [samplers._independence_metropolis, samplers._hamiltonian])
def test_both_samplers_against_quadrature_on_a_skewed_posterior(sampler):
    regressions = model("binary", rows=25)
    regressions.state["y"][:] = regressions.state["x"] > 0.3  # separated, so no normal fits it
    density = density_of(regressions)
    grid = np.mgrid[-4:4:200j, -2:7:200j].reshape(2, -1).T
    weights = np.exp(density.log_density(grid))
    mean = np.average(grid, axis=0, weights=weights)
    spread = np.sqrt(np.average((grid - mean) ** 2, axis=0, weights=weights))
    centre, root = samplers.laplace(density)
    draws = sampler(density, centre, root, 1000, 8, np.random.default_rng(0)).reshape(-1, 2)
    assert (abs(draws.mean(axis=0) - mean) < 0.07 * spread).all()
    assert draws.std(axis=0) == pytest.approx(spread, rel=0.07)
    assert abs(centre - mean)[1] > 0.2 * spread[1]


@pytest.mark.parametrize("mean", [0.1, 6, 190, 1e5])
@pytest.mark.parametrize("dispersion", [0.01, 1.5])
def test_counts_against_scipy(mean, dispersion):
    family, noise = FAMILIES["count"](np.empty(0)), np.linspace(-4, 4, 41)
    eta, extra = np.full((1, 1, 41), np.log(mean)), np.full((1, 1, 1), dispersion)
    size = family.size(dispersion)
    expected = stats.nbinom(size, size / (size + mean))
    counts = family.quantile(noise, eta, extra)[0]
    assert counts == pytest.approx(expected.ppf(stats.norm.cdf(noise)))
    assert family.log_density(counts, eta, extra)[0] == pytest.approx(expected.logpmf(counts))
    assert np.ravel(family.moments(eta, extra))[[0, -1]] == pytest.approx(expected.stats())


@pytest.mark.parametrize("kind", [*LEVELS, "count"])
def test_counterfactuals_are_consistent_and_have_the_interventional_distribution(kind):
    rng, rows = np.random.default_rng(0), 20_000
    family = FAMILIES[kind](np.array(LEVELS.get(kind, ()), float))
    eta, other = rng.normal(size=(2, 1, family.predictor_count, 1)) + np.zeros(rows)
    extra = np.full((1, family.extra_count, 1), 0.8)
    y = family.quantile(rng.normal(size=rows), eta, extra)[0]
    assert stats.kstest(family.noise(y, eta, extra, rng)[0], "norm").pvalue > 0.001
    assert (family.counterfactual(y, eta, eta, extra, rng) == y).all()
    moved = family.counterfactual(y, eta, other, extra, rng)[0]
    for code in (0, 1):
        chance = np.exp(family.log_density(np.full(rows, code), other, extra)[0, 0])
        assert np.mean(moved == code) == pytest.approx(chance, abs=0.015)


@pytest.mark.parametrize(
    ("cells", "asked", "kind", "levels"),
    [
        (["Yes", "no ", "yes", None, "n/a"], None, "binary", ("no", "Yes")),
        (["approved", "denied"], None, "binary", ("denied", "approved")),
        (["b", "a", "none"], None, "categorical", ("a", "b", "none")),
        (pd.Categorical([3, 1, 2], [3, 2, 1, 9]), None, "categorical", (1, 2, 3)),
        (pd.Categorical(list("lmh"), list("lmh"), ordered=True), None, "ordered", tuple("lmh")),
        (["1.5", "2", "?"], None, "normal", ()),
        ([0, 1, 1], None, "normal", ()),
        ([True, False, None], "auto", "binary", (0, 1)),
        ([1, 2, 3, 4, 5] * 9, "auto", "ordered", (1, 2, 3, 4, 5)),
        ([0, 1, 2, 3, 4] * 9, "auto", "ordered", (0, 1, 2, 3, 4)),
        (np.random.default_rng(0).poisson(1.5, 300), "auto", "count", ()),
        (np.arange(30, 70), "auto", "normal", ()),
    ],
)
def test_families_of_columns(cells, asked, kind, levels):
    variable = read_variable(pd.Series(cells), "x", asked)
    assert (variable.kind, variable.levels) == (kind, levels)
    assert np.isfinite(variable.encode(pd.Series(cells), "x")[:2]).all()


@pytest.mark.parametrize(
    ("cells", "asked", "message"),
    [
        ([1, 2, 3], "binary", "3 levels"),
        ([f"id {k}" for k in range(60)], None, "60 levels"),
        (list("lmh"), "ordered", "order is not known"),
        ([0, 1.5], "count", "whole numbers"),
        (list("ab"), "normal", "must hold numbers"),
    ],
)
def test_a_family_that_does_not_suit_is_refused(cells, asked, message):
    with pytest.raises(ma.InputError, match=message):
        read_variable(pd.Series(cells), "x", asked).encode(pd.Series(cells), "x")
