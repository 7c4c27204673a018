"""Effects and counterfactuals of fits, on tables that break the plain model's assumptions."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from pgmpy.base import DAG
from scipy import special, stats
from support import SHARED, needs_shared

import multiagentic as ma

pytestmark = pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")
QUICK = {"draws": 200, "chains": 2, "rng": 0}
TRIANGLE = [("z", "x"), ("z", "y"), ("x", "y")]


def said(result):
    return " ".join(result.notes)


def is_near(effect, truth):
    """Within four posterior standard deviations."""
    return abs(effect.mean - truth) < 4 * effect.draws.std()


def confounded(observed, randomized, seed=0):
    """x has no effect on y, and z is an instrument."""
    rng = np.random.default_rng(seed)
    z, u, first, second = rng.normal(size=(4, observed + randomized))
    is_set = np.arange(len(u)) >= observed
    x = np.where(is_set, 1.5 * first, z + u + first)
    return pd.DataFrame({"z": z, "x": x, "y": u + second, "target": np.where(is_set, "x", "")})


def test_randomized_rows_overrule_confounded_ones():
    rows = confounded(2000, 400)
    fit = ma.fit_scm(rows, [("x", "y")], **QUICK)
    line = stats.linregress(rows["x"][2000:], rows["y"][2000:])
    assert "The edge x → y differs in the 400 rows" in said(fit.effect("x", "y"))
    assert fit.effect("x", "y").mean == pytest.approx(line.slope, abs=0.2 * line.stderr)
    assert fit.effect("x", "y").draws.std() == pytest.approx(line.stderr, rel=0.15)


def test_a_change_that_is_not_in_an_edge_gives_the_randomized_estimate():
    rows = confounded(2000, 600)
    rows["m"] = rows["x"] + np.random.default_rng(1).normal(0, 2, len(rows))
    rows["y"] += np.where(rows["target"] == "x", 1, 0)
    notes = said(ma.fit_scm(rows, [("x", "m"), ("m", "y")], **QUICK).effect("x", "y"))
    slope = stats.linregress(rows["x"][2000:], rows["y"][2000:]).slope
    assert "The mechanism of y differs in the 600 rows that intervene on x" in notes
    assert f"the effect is {slope:.3g}" in notes


def test_a_confounded_yes_or_no_edge_is_found():
    rows = confounded(3000, 1000).assign(y=lambda d: d["y"] > 0)
    fit = ma.fit_scm(rows, [("x", "y")], families="auto", **QUICK)
    assert "The edge x → y differs" in said(fit)
    assert is_near(fit.effect("x", "y"), 0)


@pytest.mark.slow
def test_a_gap_downstream_leaves_an_upstream_slope_alone():
    rows = ma.LinearSCM({("a", "b"): 0.5, ("b", "c"): 1}).simulate(3000, rng=0)
    gaps = rows.assign(c=rows["c"].where(rows["b"] < 0.5))
    whole, fit = (ma.fit_scm(one, [("a", "b"), ("b", "c")], **QUICK) for one in (rows, gaps))
    assert fit.scm().weights["a", "b"] == pytest.approx(whole.scm().weights["a", "b"])
    assert is_near(fit.effect("a", "c"), 0.5)
    assert "a gap says nothing of the node's value" in said(fit)


def test_gaps_in_a_covariate_are_drawn_from_its_mechanism():
    rng = np.random.default_rng(0)
    w, x, first, second = rng.normal(size=(4, 3000))
    rows = pd.DataFrame({"w": w, "x": x, "z": w + first, "y": x * (w + first) + second})
    rows.loc[w > 0, "z"] = np.nan
    fit = ma.fit_scm(rows, [("w", "z"), ("z", "y"), ("x", "y")], interactions=True, **QUICK)
    assert fit.effect("x", "y").mean == pytest.approx(0, abs=0.15)  # complete rows give -0.8


@pytest.mark.slow
def test_an_interaction_is_noticed_and_then_fitted():
    rng = np.random.default_rng(0)
    z = rng.random(6000) < 0.5
    x = rng.random(6000) < np.where(z, 0.85, 0.15)
    rows = pd.DataFrame({"z": z, "x": x, "y": rng.random(6000) < np.where(x & z, 0.8, 0.2)})
    plain = ma.fit_scm(rows, TRIANGLE, **QUICK)
    assert "another family suits better: z (binary), x (binary), y (binary)" in said(plain)
    assert plain.check.loc["y", "interaction"] == 0
    assert ma.fit_scm(rows, TRIANGLE, families="auto", **QUICK).check.loc["y", "interaction"] == 0
    fit = ma.fit_scm(rows, TRIANGLE, families="auto", interactions={"y": [("x", "z")]}, **QUICK)
    assert not fit.notes
    assert is_near(fit.effect("x", "y"), 0.3)
    assert is_near(fit.effect("x", "y", where={"z": True}), 0.6)
    assert is_near(fit.effect("x", "y", where=lambda table: table["z"] == 0), 0)
    assert is_near(fit.effect("x", "y", where={"x": 1}), 0.85 * 0.6)  # on the treated
    assert set(fit.scm().simulate(200, rng=0)["y"]) == {0, 1}


@pytest.fixture(scope="module")
def mixed():
    """drug → visits → grade → ward, where the drug's effect is not monotone in its code."""
    rng = np.random.default_rng(0)
    drug = rng.integers(3, size=1500)
    visits = rng.poisson(np.array([1, 4, 2])[drug])
    grade = np.digitize(0.5 * visits + rng.logistic(size=1500), [0.5, 2])
    ward = np.where(
        rng.random(1500) < np.array([0.1, 0.5, 0.8])[grade], 2, rng.integers(2, size=1500)
    )
    rows = pd.DataFrame(
        {
            "drug": pd.Categorical(drug),
            "visits": visits,
            "grade": pd.Categorical.from_codes(grade, ["low", "mid", "high"], ordered=True),
            "ward": np.array(["east", "north", "west"])[ward],
        }
    )
    edges = [("drug", "visits"), ("visits", "grade"), ("grade", "ward")]
    return rows, ma.fit_scm(rows, edges, families={"visits": "count"}, **QUICK)


def west_share(mean_visits):
    visits = np.arange(60)
    below = special.expit(np.array([[-np.inf], [0.5], [2], [np.inf]]) - 0.5 * visits)
    return [0.1, 0.5, 0.8] @ np.diff(below, axis=0) @ stats.poisson.pmf(visits, mean_visits)


@pytest.mark.slow
def test_an_effect_through_every_family(mixed):
    _, fit = mixed
    assert list(fit.families.values()) == ["categorical", "count", "ordered", "categorical"]
    assert is_near(fit.effect("drug", "visits", values=(1, 2)), -2)
    found = fit.effect("drug", "ward", values=(0, 1), level="West")
    assert is_near(found, west_share(4) - west_share(1))
    assert found.draws.std() < 0.03
    assert is_near(fit.effect("grade", "ward", values=("low", "high"), level="west"), 0.7)
    assert fit.effect("ward", "visits", values=("east", "west")).interval == (0, 0)
    assert found.to_dict()["level"] == "west"
    assert found.plot().axes[0].get_xlabel() == "change in the probability that ward is west"


@pytest.mark.slow
def test_three_ways_to_simulate_agree(mixed):
    _, fit = mixed
    expected = fit.effect("drug", "ward", values=(0, 1), level="west").table["mean"][1]
    drawn = fit.simulate(do={"drug": 1}, draws=20, rng=0)["posterior_predictive"]["ward"].values
    labels = fit.scm().simulate(20_000, do={"drug": 1}, rng=0)["ward"]
    posterior = fit.data.isel(draw=slice(10), missing_dims="ignore")
    theirs = pm.sample_posterior_predictive(
        posterior,
        pm.do(fit.model, {"drug": np.ones(1500, int)}),
        random_seed=0,
        progressbar=False,
        compile_kwargs={"mode": "FAST_COMPILE"},
    )["posterior_predictive"]["ward"].values
    shares = [np.mean(drawn == 2), np.mean(labels == "west"), np.mean(theirs == 2)]
    assert shares == pytest.approx([expected] * 3, abs=0.02)


def test_counterfactuals_of_discrete_nodes(mixed):
    rows, fit = mixed
    with pytest.warns(ma.ResultWarning) as caught:
        found = fit.counterfactual(rows, do={"drug": 1}, rng=0)
    assert "keeps its quantile" in str(caught[0].message)
    assert "Gumbel-max" in str(caught[1].message)
    assert (found["visits"] >= rows["visits"]).all()
    assert (found["grade"] >= rows["grade"]).all()
    assert (found["ward"] == rows["ward"])[rows["drug"] == 1].all()
    assert np.mean(found["ward"] == "west") == pytest.approx(west_share(4), abs=0.05)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.effect("drug", "visits"), "give the two values"),
        (lambda fit: fit.effect("drug", "visits", values=(0, 7)), "levels of 'drug' are 0, 1, 2"),
        (lambda fit: fit.effect("visits", "ward"), "give a level"),
        (lambda fit: fit.effect("visits", "grade", level="low", where={"ward": "east"}), "affect"),
        (lambda fit: fit.effect("visits", "grade", level="low", where={"visits": 99}), "no row"),
        (lambda fit: fit.effect("visits", "visits"), "two nodes"),
        (lambda fit: fit.simulate(shift={"grade": 1}), "nothing can be added"),
        (lambda fit: fit.scm().simulate(5, shift={"grade": 1}), "nothing can be added"),
        (lambda fit: fit.scm().total_effects(), "effect()"),
    ],
)
def test_bad_questions(mixed, ask, message):
    with pytest.raises(ma.InputError, match=message):
        ask(mixed[1])


def test_an_instrument_gives_two_stage_least_squares():
    rows = confounded(1500, 0)
    graph = DAG([("z", "x"), ("x", "y"), ("u", "x"), ("u", "y")], latents={"u"})
    fit = ma.fit_scm(rows, graph, **QUICK)
    found, moments = fit.effect("x", "y"), rows[["z", "x", "y"]].cov()["z"]
    assert found.mean == pytest.approx(moments["y"] / moments["x"], abs=0.012)
    assert found.draws.std() == pytest.approx(np.sqrt(2 / 1500), rel=0.2)
    assert "The instruments (z)" in found.describe()
    assert not fit.notes
    simulated = fit.scm().simulate(20_000, rng=0)
    assert simulated["x"].cov(simulated["y"]) == pytest.approx(rows["x"].cov(rows["y"]), abs=0.1)


@pytest.mark.slow
def test_what_a_hidden_cause_leaves_identified():
    rows, options = confounded(600, 0), QUICK | {"hidden": [("y", "x")], "reward": "y"}
    fit = ma.fit_scm(rows, TRIANGLE, **options)
    assert "x → y is not identified" in said(fit)
    for ask in (
        lambda: fit.effect("x", "y"),
        lambda: fit.counterfactual(rows, do={"x": 0}),
        lambda: ma.rank_rewards(fit),
    ):
        with pytest.raises(ma.InputError, match="not identified"):
            ask()
    total = stats.linregress(rows["z"], rows["y"])
    assert fit.effect("z", "y").mean == pytest.approx(total.slope, abs=0.3 * total.stderr)
    assert is_near(ma.fit_scm(confounded(600, 200), TRIANGLE, **options).effect("x", "y"), 0)
    weak = ma.fit_scm(
        rows.assign(z=rows["z"][::-1].to_numpy()), [("z", "x"), ("x", "y")], **options
    )
    assert "are weak" in said(weak.effect("x", "y"))
    rows["m"] = rows["x"] + np.random.default_rng(1).normal(size=600)
    rows["y"] += 2 * rows["m"]
    front_door = ma.fit_scm(rows, [("x", "m"), ("m", "y")], **options).effect("x", "y")
    assert is_near(front_door, 2)
    assert front_door.draws.std() < 0.15


def test_a_trial_in_which_every_row_intervenes():
    rng = np.random.default_rng(0)
    z, x = rng.normal(size=400), rng.integers(2, size=400)
    rows = pd.DataFrame({"z": z, "x": x, "y": z + 2 * x + rng.normal(size=400), "target": "x"})
    fit = ma.fit_scm(rows, TRIANGLE, families="auto", **QUICK)
    assert is_near(fit.effect("x", "y"), 2)
    with pytest.raises(ma.InputError, match="the rows intervene on 'x'"):
        fit.effect("z", "y")


@pytest.mark.slow
def test_sites_widen_the_interval_as_a_meta_analysis_does():
    rng = np.random.default_rng(0)
    site, x = np.repeat(np.arange(15), 60), rng.normal(size=900)
    levels, slopes = rng.normal([[0], [1]], [[1], [0.7]], (2, 15))
    y = levels[site] + slopes[site] * x + rng.normal(0, 0.5, 900)
    rows = pd.DataFrame({"x": x, "y": y, "site": [f"Site {k}" for k in site]})
    fit = ma.fit_scm(rows, [("x", "y")], groups="site", **QUICK)
    found = fit.effect("x", "y")
    assert found.mean == pytest.approx(slopes.mean(), abs=0.08)
    assert found.draws.std() == pytest.approx(stats.sem(slopes), rel=0.35)
    assert is_near(fit.effect("x", "y", where={"site": "site 3"}), slopes[3])
    shuffled = rows.sample(frac=1, random_state=0)
    moved = fit.counterfactual(shuffled, do={"x": shuffled["x"] + 1})
    assert np.allclose(moved["y"] - shuffled["y"], slopes[site[shuffled.index]], atol=0.25)


@pytest.mark.slow
def test_intervals_for_a_risk_difference_cover():
    grid = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    truth, hits = np.mean(special.expit(1 + grid) - special.expit(grid)), 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        z = rng.normal(size=200)
        x = z + rng.logistic(size=200) > 0
        rows = pd.DataFrame({"z": z, "x": x, "y": z + x + rng.logistic(size=200) > 0})
        fit = ma.fit_scm(rows, TRIANGLE, families={"y": "binary"}, draws=100, chains=2, rng=seed)
        low, high = fit.effect("x", "y").interval
        hits += low <= truth <= high
    assert hits >= stats.binom.ppf(0.001, 30, 0.95)


def test_extrapolation_and_poor_overlap_are_pointed_out():
    rng = np.random.default_rng(0)
    z = rng.normal(50, 5, 500)
    x = 2 * (z - 50) + rng.logistic(size=500) > 0
    rows = pd.DataFrame({"z": z, "x": x, "y": z + rng.normal(size=500)})
    fit = ma.fit_scm(rows, TRIANGLE, families="auto", **QUICK)
    assert "Overlap is poor" in said(fit.effect("x", "y"))
    assert "extrapolates" in said(fit.effect("z", "y"))


@needs_shared
@pytest.mark.slow
def test_nhefs():
    rows = pd.read_csv(SHARED / "data/nhefs/nhefs.csv")
    edges = [(cause, effect) for cause in rows.columns[3:] for effect in rows.columns[:3]]
    edges += [("qsmk", "wt82_71"), ("qsmk", "death")]
    fit = ma.fit_scm(rows, edges, families="auto", smooth=True, **QUICK)
    weight = fit.effect("qsmk", "wt82_71")
    assert (weight.mean, *weight.interval) == pytest.approx((3.46, 2.60, 4.32), abs=0.2)
    risks = fit.effect("qsmk", "death").table[:2]
    assert risks[["low", "high"]].stack().between(0.1, 0.3).all()
