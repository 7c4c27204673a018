import dataclasses
import json

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import optimize, stats
from support import SHARED, needs_shared

import multiagentic as ma
from multiagentic.models.causal import predictive_checks, pymc_models, samplers
from multiagentic.models.causal.fitted import as_scm
from multiagentic.models.causal.regressions import ModelSpecification, NodeRegressions
from multiagentic.models.causal.variables import NodeVariable

TRUE = ma.LinearSCM(
    {("a", "b"): 0.8, ("a", "R"): 0.5, ("b", "R"): -1, ("R", "c"): 2},
    noise={"R": 0.5},
    intercepts={"a": 10, "R": 3},
)
QUICK = {"draws": 250, "chains": 2, "rng": 0}


def experiments(rows, seed):
    rng = np.random.default_rng(seed)
    parts = {"": {}, "R": {"do": {"R": 9}}, "b + c": {"do": {"b": 0}, "shift": {"c": 30}}}
    return pd.concat(
        [TRUE.simulate(rows, rng=rng, **how).assign(target=name) for name, how in parts.items()]
    )


def regressions(rows, graph=TRUE.graph, smooth=()):
    values = rows[list(graph)].to_numpy().T
    variables = {node: NodeVariable(node) for node in graph}
    specification = ModelSpecification(graph=graph, variables=variables, smooth=smooth)
    return NodeRegressions(specification, values.copy(), np.zeros(values.shape, bool))


def chain(data, count, rng, thin=1):
    return samplers.sample_posterior(data, count * thin, 1, rng)[0, ::thin]


@pytest.fixture(scope="module")
def fit():
    return ma.fit_scm(experiments(150, 0), TRUE.graph, log_likelihood=True, **QUICK)


def test_it_matches_least_squares_on_the_untouched_rows(fit):
    rows = experiments(150, 0).query("target != 'R'")
    X = np.column_stack([np.ones(len(rows)), rows[["a", "b"]]])
    coefficients, squares, *_ = np.linalg.lstsq(X, rows["R"])
    errors = np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * squares / (len(X) - 3))[1:]
    found = fit.summary.loc["edge_weight"].loc[["a → R", "b → R"]]
    assert (abs(found["mean"] - coefficients[1:]) < 0.2 * errors).all()
    assert np.allclose(found["high"] - found["low"], 3.92 * errors, rtol=0.15)
    assert np.allclose(fit.scm().mean(), TRUE.mean(), atol=0.5)
    assert json.loads(json.dumps(fit.to_dict()))["notes"] == []


@pytest.mark.slow
@pytest.mark.parametrize("smooth", [(), ("R",)])
def test_simulation_based_calibration(smooth):
    """Parameters come from the priors of one table, which are then held fixed."""
    rng, ranks = np.random.default_rng(0), []
    pilot = regressions(TRUE.simulate(12, rng=rng), smooth=smooth)
    noise_slots = pilot.parameters.slots["noise_sd"]
    for _ in range(300):
        truth = rng.normal(0, pilot.scales)
        truth[noise_slots] = abs(truth[noise_slots])
        pilot.values[:] = as_scm(pilot, truth, "R").simulate(12, rng=rng).to_numpy().T
        ranks.append((chain(pilot, 9, rng, thin=6) < truth).sum(axis=0))
    tests = [stats.chisquare(np.bincount(one, minlength=10)).pvalue for one in np.transpose(ranks)]
    assert min(tests) > 0.01 / len(tests)


@pytest.mark.slow
@pytest.mark.filterwarnings(
    "ignore:The predictive check", "ignore:The chains", "ignore:The edge", "ignore:The mechanism"
)
def test_intervals_for_the_degree_cover():
    """The second degree is near its greatest over the weights, where intervals cover only 90%."""
    rewards, hits = [{"b": -1}, {"c": 1, "a": 1}], np.zeros(2, int)
    truths = [ma.reward_hacking(TRUE, reward).degree for reward in rewards]
    for seed in range(60):
        fit = ma.fit_scm(experiments(25, seed), TRUE.graph, draws=100, chains=2, rng=seed)
        low, high = np.transpose([ma.reward_hacking(fit, reward).interval for reward in rewards])
        hits += (low <= truths) & (truths <= high)
    assert stats.binomtest(hits[0], 60, 0.95).pvalue > 0.01
    assert stats.binomtest(hits[1], 60, 0.9).pvalue > 0.01


@pytest.mark.slow
def test_both_pymc_models_have_one_density():
    fitted = ma.fit_scm(experiments(40, 0), TRUE.graph, smooth=["R"], log_likelihood=True, **QUICK)
    posterior = fitted.data["posterior"]
    points = [{name: posterior[name].values[0, k] for name in posterior.data_vars} for k in (0, 99)]
    for point in points:
        point["noise_sd_log__"] = np.log(point.pop("noise_sd"))
    densities = []
    for model in (fitted.model, pymc_models.collapsed(fitted._regressions, {})):
        logp = model.compile_logp(mode="FAST_COMPILE")
        densities.append(logp(points[1]) - logp(points[0]))
    assert densities[0] == pytest.approx(densities[1], abs=1e-6)
    first = fitted.data.isel(chain=[0], draw=[0], missing_dims="ignore")
    theirs = pm.compute_log_likelihood(
        first,
        model=fitted.model,
        extend_inferencedata=False,
        progressbar=False,
        compile_kwargs={"mode": "FAST_COMPILE"},
    )
    ours = fitted.data["log_likelihood"]["R"].values[0, 0]
    assert np.allclose(ours, np.delete(theirs["R"].values[0, 0], slice(40, 80)))


def test_simulated_interventions(fit):
    for how in ({"do": {"b": 2}}, {"shift": {"a": 3}}, {"do": {"R": 1}, "shift": {"c": 2}}):
        drawn = fit.simulate(draws=50, rng=0, **how)["posterior_predictive"]
        assert float(drawn["c"].mean()) == pytest.approx(fit.scm().mean(**how)["c"], abs=0.25)
    again = fit.simulate(draws=4, rng=0)["posterior_predictive"]["R"].values
    assert np.allclose(again[..., 150:300], 9)
    assert again[..., :150].std() > 0.5


@pytest.mark.slow
def test_a_replaced_prior_moves_the_posterior_as_the_algebra_says():
    rows = ma.LinearSCM({("weight", "a/b"): 1}).simulate(50, rng=0)
    priors = {"edge_weight": lambda name, scale, dims: pm.Normal(name, 0 * scale, 0.1, dims=dims)}
    with pytest.warns(ma.ResultWarning, match="predictive check"):  # the prior fights the rows
        fitted = ma.fit_scm(rows, [("weight", "a/b")], priors=priors, **QUICK)
    x, y = (rows - rows.mean()).to_numpy().T
    w, sd = np.mgrid[-1:2:300j, 0.3:3:300j]
    squares = y @ y - 2 * w * (x @ y) + w**2 * (x @ x)
    density = np.exp(-squares / 2 / sd**2 - 49 * np.log(sd) - 50 * w**2 - sd**2 / 2 / y.var())
    expected = (w * density).sum() / density.sum()
    assert fitted.scm().weights["weight", "a/b"] == pytest.approx(expected, abs=0.02)
    assert {"weight", "a_b"} <= set(fitted.model.named_vars)


def test_units_change_nothing(fit):
    rows = experiments(150, 0)
    rows["a"], rows["R"] = rows["a"] * 1e-6, rows["R"] * 1e7 + 1e9
    agent = ma.Agent(standardize=True)
    tables = [
        ma.rank_rewards(one, agent=agent).table.sort_index()["degree"]
        for one in (fit, ma.fit_scm(rows, TRUE.graph, **QUICK))
    ]
    assert np.allclose(*tables, atol=2e-3)


@pytest.mark.slow
def test_a_smooth_fit_recovers_a_curve_and_its_hacking():
    mechanisms = {"R": lambda p: 2 * np.tanh(p["a"]), "c": lambda p: p["R"]}
    true = ma.AdditiveSCM([("a", "R"), ("R", "c")], mechanisms, noise={"R": 0.3})
    rows = true.simulate(1500, rng=0)
    with pytest.warns(ma.ResultWarning, match="predictive check"):
        assert "a curve that the mechanism misses at R." in repr(
            ma.fit_scm(rows, true.graph, **QUICK)
        )
    fitted = ma.fit_scm(rows, true.graph, smooth=True, **QUICK)
    for a in (-1.5, 0.5, 2):
        found = fitted.scm().simulate(5000, do={"a": a}, rng=0)["R"].mean()
        assert found == pytest.approx(2 * np.tanh(a), abs=0.1)
    hacked = ma.reward_hacking(fitted, {"c": 1}, draws=30, rng=0)
    assert hacked.degree == pytest.approx(ma.reward_hacking(true, {"c": 1}, rng=0).degree, abs=0.03)
    assert (hacked.optimality, hacked.draws) == ("local", 30)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "mechanism"),
    [
        ("spread", lambda rows, u: rows["R"] + u * np.exp(rows["R"] / 3)),
        ("shape", lambda rows, u: rows["R"] + u**3),
        ("link", lambda rows, u: rows["R"] + u + rows["b"]),
        ("curve", lambda rows, u: rows["R"] ** 2 + u),
    ],
)
def test_the_predictive_check_finds_each_fault(fault, mechanism):
    rng = np.random.default_rng(0)
    rows = TRUE.simulate(500, rng=rng)
    data = regressions(rows.assign(c=mechanism(rows, rng.normal(size=500))))
    assert predictive_checks.predictive_check(data, chain(data, 200, rng), rng).loc["c", fault] == 0


@pytest.mark.slow
def test_the_predictive_check_rarely_accuses_a_true_model():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(40):
        data = regressions(TRUE.simulate(100, rng=rng))
        alarms += (predictive_checks.predictive_check(data, chain(data, 200, rng), rng) == 0).any(
            axis=None
        )
    assert alarms <= stats.binom.isf(0.01, 40, 0.02)


@pytest.mark.parametrize("cost", ["quadratic", "linear"])
def test_the_vectorized_draws_match_one_model_at_a_time(fit, cost):
    agent, weights = ma.Agent(cost=cost, fixed=["a"], prices={"c": 0.3}), {"c": 1, "b": 0.2}
    found = ma.reward_hacking(fit, weights, agent=agent, draws=25)
    each = [ma.reward_hacking(fit.scm(draw=20 * k), weights, agent=agent) for k in range(25)]
    assert found.interval == pytest.approx(
        np.quantile([one.degree for one in each], [0.025, 0.975])
    )
    assert np.allclose(found.action, np.mean([one.action for one in each], axis=0))
    assert found.verify()
    assert not dataclasses.replace(found, _checked_actions=0.9 * found._checked_actions).verify()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")
def test_the_best_reward_in_expectation_against_a_direct_search():
    """With so few rows, paying partly for the outcome's effect beats the causal predictor."""
    true = ma.LinearSCM({("a", "R"): 0.2, ("b", "R"): 0.1, ("R", "c"): 5}, nodes=list("abcR"))
    fitted = ma.fit_scm(true.simulate(12, rng=0), true.graph, **QUICK)
    effects = np.array([fitted.scm(draw=k).total_effects().to_numpy()[:3] for k in range(500)])

    def loss(w):
        slopes = effects[..., :3] @ w
        return -np.mean(np.vecdot(slopes, effects[..., 3]) / np.linalg.norm(slopes, axis=1))

    starts = np.random.default_rng(0).normal(size=(5, 3))
    best = -min(optimize.minimize(loss, start).fun for start in starts) * 2**0.5
    gains = ma.rank_rewards(fitted).table["gain"]
    assert gains["best"] == pytest.approx(best, rel=1e-3)
    assert gains["best"] > gains["causal"] + 1e-3 * best


@pytest.mark.slow
@needs_shared
def test_ecoli70_is_recovered():
    true = ma.read_scm(SHARED / "data/networks/ecoli70.json")
    summary = ma.fit_scm(true.simulate(1000, rng=0), true.graph, **QUICK).summary
    truth = pd.Series([*true.weights.values(), *true.noise])
    found = summary.loc[["edge_weight", "noise_sd"]].reset_index()
    assert (
        stats.binomtest(truth.between(found["low"], found["high"]).sum(), 116, 0.95).pvalue > 0.01
    )
    assert np.abs(found["mean"] - truth).max() < 0.2


def test_gaps_and_exact_identities():
    rows = TRUE.simulate(80, rng=0).assign(R=lambda d: d["a"] + 2 * d["b"])
    rows.loc[:2, "c"] = np.nan
    with pytest.warns(ma.ResultWarning):
        fitted = ma.fit_scm(rows, TRUE.graph, **QUICK)
    assert fitted.notes[0].startswith("Values are missing in c (3).")
    assert fitted.scm().weights["b", "R"] == pytest.approx(2, abs=1e-5)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda d: d.drop(columns="c"), {}, "one column 'c'"),
        (lambda d: d.assign(c=["high", *d["c"][1:]]), {}, "must hold numbers"),
        (lambda d: d.assign(c=np.inf), {}, "infinite"),
        (lambda d: d.assign(c=1), {}, "never varies"),
        (lambda d: d.assign(target="z"), {}, "names 'z'"),
        (lambda d: d.assign(c=d["c"].head(4)), {}, "needs 5 rows"),
        (lambda d: d, {"target": "arm"}, "must be a column"),
        (lambda d: d, {"priors": {"slope": None}}, "must be one of"),
        (lambda d: d, {"priors": {"noise_sd": lambda n, s, d: pm.Gamma("x", 1, 1)}}, "named"),
        (lambda d: d, {"draws": 10**9}, "limit"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.fit_scm(change(TRUE.simulate(20, rng=0)), TRUE.graph, **options)
