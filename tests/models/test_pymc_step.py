"""The walk inside PyMC, and its results as ArviZ data."""

import arviz
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.graph import Apply, Op
from scipy import stats
from support import SHARED, needs_shared

import multiagentic as ma
from multiagentic.models import BilliardStep

SQUARE = np.r_[np.eye(2), -np.eye(2)], [1, 2, 0, 0]


@pytest.fixture(autouse=True)
def no_c_compiler():
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        yield


def sample(draws=1500, **options):
    options = {"tune": 300, "chains": 2, "cores": 1} | options
    return pm.sample(
        draws, random_seed=0, progressbar=False, compute_convergence_checks=False, **options
    )


def assert_follows(values, distribution):
    limit = stats.kstwobign.isf(1e-4) / np.sqrt(float(arviz.ess(values)))
    assert stats.kstest(values.ravel(), distribution.cdf).statistic < limit < 0.15


@pytest.mark.slow
@pytest.mark.parametrize("cores", [1, 2])
def test_pm_sample_picks_the_walk(cores, monkeypatch):
    monkeypatch.undo()  # in an empty cache, the workers race to write ArviZ's daily stamp
    with ma.Polytope(*SQUARE, names=["a", "b"]).model:
        w = sample(cores=cores, mp_ctx="spawn")["posterior"]["w"]
    assert_follows(w.sel(weight="b").values, stats.uniform(0, 2))
    assert not np.isin(w.values[0], w.values[1]).any()


@pytest.mark.slow
@pytest.mark.parametrize("form", ["observed", "potential", "through a deterministic"])
def test_a_likelihood_gives_the_truncated_normal(form):
    with pm.Model():
        w = ma.Polytope(*SQUARE).variable("w")
        if form == "potential":
            pm.Potential("pull", -((w[0] - 0.1) ** 2) / 2 / 0.2**2)
        else:
            pm.Normal(
                "y", w[0] if form == "observed" else pm.Deterministic("m", w[0]), 0.2, observed=0.1
            )
        found = sample(500, step=BilliardStep([w]))["posterior"]["w"].values
    assert_follows(found[..., 0], stats.truncnorm(-0.5, 4.5, 0.1, 0.2))
    assert_follows(found[..., 1], stats.uniform(0, 2))


@pytest.mark.slow
def test_a_gaussian_prior_with_a_likelihood_beside_another_variable():
    """With the offset summed out, the reading is normal about the weight with variance 1."""
    space = ma.LinearVersionSpace(np.eye(2), [1, 1], prior="gaussian", intercept=False)
    with pm.Model():
        w = space.variable("w")
        pm.Normal("y", w[0] + pm.Normal("offset", 0, 0.6), 0.8, observed=3)
        found = sample(400, tune=100)["posterior"]["w"].values
    assert_follows(found[..., 0], stats.truncnorm(-1.5 / 0.5**0.5, np.inf, 1.5, 0.5**0.5))
    assert_follows(found[..., 1], stats.halfnorm())


@pytest.mark.slow
def test_a_sphere_with_a_likelihood():
    """On the sphere in three dimensions a coordinate is uniform, so this one is exponential."""
    with pm.Model():
        w = ma.LinearVersionSpace([[1, 0, 0]], [1], prior="sphere", intercept=False).variable("w")
        pm.Potential("pull", -3 * w[0])
        found = sample(500)["posterior"]["w"].values
    assert_follows(found[..., 0], stats.truncexpon(3, scale=1 / 3))


def test_prior_draws_and_the_log_density():
    space = ma.LinearVersionSpace([[0.0], [1.0]], [0, 1])
    slope, intercept = pm.draw(space.model["w"], 50, random_seed=0).T
    assert ((intercept < 0) & (slope + intercept > 0)).all()
    assert pm.logp(space.model["w"], [[0.8, -0.5], [0.4, -0.5], [1.8, -0.5]]).eval().tolist() == [
        0,
        -np.inf,
        -np.inf,
    ]


def test_diagnostics_agree_with_arviz_and_warn():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["age", "pay"])
    space = ma.LinearVersionSpace(X, X["age"] > 0.2)
    data = space.sample(rng=0)
    assert list(data["posterior"]["weight"].values) == ["age", "pay", "intercept"]
    assert data["posterior"].attrs["ess"] == pytest.approx(
        arviz.ess(data)["w"].values.min(), rel=0.03
    )
    assert data["posterior"].attrs["r_hat"] == pytest.approx(
        arviz.rhat(data)["w"].values.max(), abs=1e-3
    )
    with pytest.warns(ma.ResultWarning, match="not converged"):
        space.sample(draws=10, rng=0)
    walk = space._truncated.walk
    walk._set_coordinates(walk.factor * 1e6)  # every flight now gives up
    with pytest.warns(ma.ResultWarning, match="100% of its moves"):
        space.sample(draws=200, rng=0)


@pytest.mark.slow
def test_a_likelihood_far_in_the_gaussian_s_tail():
    with pm.Model():
        w = ma.LinearVersionSpace(np.eye(2), [1, 1], prior="gaussian", intercept=False).variable(
            "w"
        )
        pm.Normal("y", w[0], 1, observed=20)
        found = sample(500)["posterior"]["w"].values
    assert_follows(found[..., 0], stats.norm(10, 0.5**0.5))
    assert_follows(found[..., 1], stats.halfnorm())


def test_a_start_outside_is_refused():
    with ma.Polytope(*SQUARE).model as model, pytest.raises(ma.InputError, match="outside"):
        BilliardStep([model["w"]]).step({"w": np.array([3.0, 1.0])})


@pytest.mark.slow
def test_a_sharp_likelihood_on_a_simplex():
    """With one share known, the other two split the rest uniformly."""
    with pm.Model():
        w = ma.Polytope(None, None, A_eq=[[1, 1, 1]], b_eq=[1], bounds=(0, None)).variable("w")
        pm.Potential("reading", -(((w[0] - 0.4) / 1e-3) ** 2) / 2)
        found = sample(300, tune=200)["posterior"]["w"].values
    assert found.sum(axis=2) == pytest.approx(1, abs=1e-12)
    assert_follows(found[..., 0], stats.norm(0.4, 1e-3))
    assert_follows(found[..., 1] / (1 - found[..., 0]), stats.uniform())


@pytest.mark.slow
@pytest.mark.parametrize("is_measured", [False, True])
def test_a_flat_polytope_keeps_the_user_s_coordinates(is_measured):
    """Grams and tonnes add up to 5 tonnes, and a third variable is fixed."""
    bounds = {"grams": (1e6, 3e6), "fixed": (7, 7), "tonnes": (0, None)}
    line = ma.Polytope(None, None, A_eq=[[1e-6, 0, 1]], b_eq=[5], bounds=bounds)
    with pm.Model() if is_measured else line.model:
        if is_measured:
            pm.Potential("reading", -(((line.variable("w")[2] - 2) / 0.05) ** 2) / 2)
        found = sample(300, tune=100)["posterior"]["w"]
    assert list(found[found.dims[-1]].values) == list(bounds)
    grams, fixed, tonnes = np.moveaxis(found.values, 2, 0)
    assert (grams / 1e6 + tonnes, fixed) == (pytest.approx(5), pytest.approx(7))
    assert_follows(tonnes, stats.halfnorm(2, 0.05) if is_measured else stats.uniform(2, 2))


@needs_shared
@pytest.mark.slow
def test_measured_fluxes_mix_at_the_default_settings():
    S, lb, ub = (np.load(SHARED / "data/flux/e_coli_core.npz")[name] for name in ("S", "lb", "ub"))
    fluxes = ma.Polytope(None, None, A_eq=S, b_eq=np.zeros(len(S)), bounds=np.c_[lb, ub])
    prior = fluxes.sample(rng=0)["posterior"]["w"].values[0]
    varies = np.ptp(prior, axis=0) > 0
    measured = np.flatnonzero(varies)[::25]
    truth = prior[:, measured].mean(axis=0)  # one draw would differ between installations
    with pm.Model():
        pm.Potential("readings", -(((fluxes.variable("w")[measured] / truth - 1) / 0.02) ** 2) / 2)
        w = sample(1000, tune=1000)["posterior"]["w"].values
    chains = np.moveaxis(w, 2, 0)[varies]
    assert min(map(arviz.ess, chains)) > 400
    assert max(map(arviz.rhat, chains)) < 1.01
    # The prior is nearly flat over a reading's error, except where a bound cuts it off.
    errors = 0.02 * np.abs(truth)
    cut_off = stats.truncnorm((lb[measured] - truth) / errors, (ub[measured] - truth) / errors)
    assert w[..., measured].std(axis=(0, 1)) == pytest.approx(errors * cut_off.std(), rel=0.15)


class Simulator(Op):
    """A log-likelihood with no gradient."""

    def make_node(self, w):
        return Apply(self, [w], [pt.dscalar()])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(-3 * inputs[0][0])


@pytest.mark.slow
def test_a_likelihood_with_no_gradient():
    with pm.Model():
        pm.Potential("pull", Simulator()(ma.Polytope(*SQUARE).variable("w")))
        found = sample(500)["posterior"]["w"].values
    assert_follows(found[..., 0], stats.truncexpon(3, scale=1 / 3))


@pytest.mark.slow
def test_several_classes_with_a_likelihood():
    """One row orders three normal weights, and their sum is independent of that order."""
    space = ma.LinearVersionSpace([[1]], [2], prior="gaussian", intercept=False, classes=range(3))
    with pm.Model():
        pm.Potential("pull", space.variable("w").sum())
        found = sample(250, tune=100)["posterior"]["w"]
    assert found.dims[2:] == ("w_class", "w_weight")
    assert (found.values.argmax(axis=2) == 2).all()
    assert_follows(found.values.sum(axis=(2, 3)), stats.norm(3, 3**0.5))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prior", "y"), [("box", [0, 1, 0]), ("ball", [0, 1, 0]), ("gaussian", [0, 2, 1])]
)
def test_the_model_of_noisy_labels_has_the_sampler_s_likelihood(prior, y):
    X = np.array([[-1.0], [0.5], [60.0]])
    space = ma.LinearVersionSpace(X, y, prior=prior, noise="estimate", location=0.5, scale=2)
    model, point = space.model, space.model.initial_point()
    rng = np.random.default_rng(0)
    point = {name: rng.normal(size=value.shape) for name, value in point.items()}
    outputs = [*model.replace_rvs_by_values([model["w"], model["noise"]])]
    outputs += [*model.logp(model["label"], sum=False), model.dlogp()]
    w, noise, logp, gradient = model.compile_fn(outputs, inputs=model.value_vars)(point)
    assert logp == pytest.approx(space._labelled.log_likelihoods(w.ravel() / noise)[0], abs=1e-4)
    assert np.isfinite(gradient).all()
    assert set(pm.draw(model["label"], 50, random_seed=0).ravel()) == set(y)
