"""The walk inside PyMC, and its results as ArviZ data."""

import arviz
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from scipy import stats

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


@pytest.mark.parametrize("cores", [1, 2])
def test_pm_sample_picks_the_walk(cores, monkeypatch):
    monkeypatch.undo()  # in an empty cache, the workers race to write ArviZ's daily stamp
    with ma.Polytope(*SQUARE, names=["a", "b"]).model:
        w = sample(cores=cores, mp_ctx="spawn")["posterior"]["w"]
    assert_follows(w.sel(weight="b").values, stats.uniform(0, 2))
    assert not np.isin(w.values[0], w.values[1]).any()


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


def test_a_gaussian_prior_with_a_likelihood_beside_another_variable():
    """With the offset summed out, the reading is normal about the weight with variance 1."""
    space = ma.LinearVersionSpace(np.eye(2), [1, 1], prior="gaussian", intercept=False)
    with pm.Model():
        w = space.variable("w")
        pm.Normal("y", w[0] + pm.Normal("offset", 0, 0.6), 0.8, observed=3)
        found = sample(500)["posterior"]["w"].values
    assert_follows(found[..., 0], stats.truncnorm(-1.5 / 0.5**0.5, np.inf, 1.5, 0.5**0.5))
    assert_follows(found[..., 1], stats.halfnorm())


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
