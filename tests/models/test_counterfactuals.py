import numpy as np
import pandas as pd
import pytest
from scipy import stats

import multiagentic as ma

EDGES = [("z", "x"), ("x", "m"), ("m", "y"), ("z", "y")]
MODELS = {
    "linear": ma.LinearSCM(dict(zip(EDGES, [1, 2, -1, 3], strict=True))),
    "additive": ma.AdditiveSCM(
        EDGES,
        {"x": lambda p: p["z"], "m": lambda p: p["x"] ** 2, "y": lambda p: p["m"] * p["z"]},
        correlations={("x", "y"): 0.7},
    ),
    "general": ma.SCM(
        EDGES,
        {
            "x": lambda p, u: p["z"] + u,
            "m": lambda p, u: np.exp(p["x"] - u),
            "y": lambda p, u: p["z"] + (1 + p["m"]) * u**3,
        },
        noise={"y": stats.t(3)},
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_gives_the_rows_that_the_same_noise_would(name):
    scm, do = MODELS[name], {"x": np.linspace(-1, 1, 50)}
    found = scm.counterfactual(scm.simulate(50, rng=0), do=do, rng=0)
    assert np.allclose(found, scm.simulate(50, do=do, rng=0), atol=1e-6)


def test_other_columns_gaps_and_far_outliers():
    scm = ma.SCM([("x", "y")], {"y": lambda p, u: 3 * p["x"] + u})
    rows = pd.DataFrame({"id": list("abc"), "x": [1, 1, np.nan], "y": [3.5, 500, 1]}, [7, 7, 2])
    found = scm.counterfactual(rows, do={"x": 2})
    assert found["y"].tolist() == pytest.approx([6.5, 503, np.nan], nan_ok=True)
    assert (found["id"].tolist(), found.index.tolist()) == (list("abc"), [7, 7, 2])
    assert rows["x"].iloc[0] == 1


def test_a_discrete_node_is_drawn_given_its_value():
    """Of those who had y = 1 at a chance of 0.6, a third keep it at a chance of 0.2."""
    scm = ma.SCM([("x", "y")], {"y": lambda p, u: u < p["x"]}, noise={"y": stats.uniform()})
    with pytest.warns(ma.ResultWarning, match="does not reveal the noise of y"):
        found = scm.counterfactual(pd.DataFrame({"x": 0.6, "y": [1] * 3000}), do={"x": 0.2}, rng=0)
    assert found["y"].mean() == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize(
    ("mechanism", "rows", "message"),
    [
        (lambda p, u: p["x"] + u**2, {"x": [0], "y": [1]}, "several values"),
        (lambda p, u: u > p["x"], {"x": [0], "y": [0.5]}, "cannot give"),
        (lambda p, u: u + p["x"], {"x": [0]}, "one column 'y'"),
    ],
)
def test_rows_that_do_not_give_the_noise(mechanism, rows, message):
    with pytest.raises(ma.InputError, match=message):
        ma.SCM([("x", "y")], {"y": mechanism}).counterfactual(pd.DataFrame(rows), do={"x": 1})


def test_correlated_noise():
    scm = ma.SCM([], {}, nodes=["a", "b"], noise={"b": 3}, correlations={("a", "b"): -0.5})
    assert np.allclose(scm.simulate(50_000, rng=0).cov(), [[1, -1.5], [-1.5, 9]], atol=0.15)


def test_latent_nodes_of_pgmpy_are_not_taken_as_observed():
    network = MODELS["linear"].to_pgmpy()
    network.latents = {"z"}
    with pytest.raises(ma.InputError, match="z is latent"):
        ma.LinearSCM.from_pgmpy(network)
