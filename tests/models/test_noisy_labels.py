"""Probit posteriors against quadrature, importance sampling and simulation-based calibration."""

import arviz
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from support import SHARED, needs_shared

import multiagentic as ma
from multiagentic.models import LinearClass
from multiagentic.models.hypotheses.labelled_design import LabelledDesign

X = np.array([[-1.5], [-0.5], [0.2], [0.4], [1.0], [9.0]])
Y = np.array([0, 1, 0, 1, 1, 1])
DESIGN = np.c_[X, np.ones(6)]
LOCATION, SCALE = np.array([0.3, -0.2]), np.array([3.0, 1.5])


def grid(prior):
    """Points of the standard prior in two dimensions, and their weights."""
    if prior == "sphere":
        angles = np.linspace(0, 2 * np.pi, 2000, endpoint=False)
        return np.c_[np.cos(angles), np.sin(angles)], np.ones(2000)
    line = ((np.arange(120) + 0.5) / 60 - 1) * (4.5 if prior == "gaussian" else 1)
    u = np.dstack(np.meshgrid(line, line)).reshape(-1, 2)
    squares = (u**2).sum(axis=1)
    return u, {"gaussian": np.exp(-squares / 2), "ball": 1.0 * (squares < 1), "box": 1}[prior]


def assert_mean(chains, expected):
    error = chains.std() / np.sqrt(float(arviz.ess(chains, method="mean")))
    assert abs(chains.mean() - expected) < 4 * error < 0.35 * chains.std()


def assert_moments(chains, points, weights):
    for j in range(points.shape[1]):
        mean = np.average(points[:, j], weights=weights)
        assert_mean(chains[..., j], mean)
        spread = np.average(np.abs(points[:, j] - mean), weights=weights)
        assert_mean(np.abs(chains[..., j] - mean), spread)


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.8, "estimate"])
@pytest.mark.parametrize("prior", ["box", "ball", "sphere", "gaussian"])
def test_against_quadrature(prior, noise):
    u, mass = grid(prior)
    w = LOCATION + SCALE * u
    logs = np.linspace(-4, 4, 41) if noise == "estimate" else np.log([noise])
    leads = w @ DESIGN.T * (2 * Y - 1)
    likelihoods = special.ndtr(leads / np.exp(logs)[:, None, None]).prod(axis=2)
    joint = likelihoods * mass * np.exp(-(logs[:, None] ** 2) / 2)
    space = ma.LinearVersionSpace(X, Y, prior=prior, noise=noise, location=LOCATION, scale=SCALE)
    found = space.sample(draws=600, rng=0)["posterior"]
    assert_moments(found["w"].values, w, joint.sum(axis=0))
    if noise == "estimate":
        assert_moments(np.log(found["noise"].values)[..., None], logs[:, None], joint.sum(axis=1))
    chance = np.average(special.ndtr(w @ [-0.3, 1] / np.exp(logs)[:, None]), weights=joint)
    ((estimate, error),) = space.chance([[-0.3]], draws=1000, rng=0).to_numpy()
    assert abs(estimate - chance) < 4.5 * error < 0.08


@pytest.mark.slow
@pytest.mark.parametrize("prior", ["box", "ball", "sphere", "gaussian"])
def test_certainty_with_noise_in_the_user_s_units(prior):
    """Features in hundreds and a noise of 800 are the same model as the features in ones."""
    u, mass = grid(prior)
    w = (LOCATION + SCALE * u) * [10, 1000]
    joint = mass * special.ndtr(w @ np.c_[100 * X, np.ones(6)].T * (2 * Y - 1) / 800).prod(axis=1)
    before, after = np.average(special.ndtr(w @ [[-30, 60], [1, 1]] / 800), axis=0, weights=joint)
    options = {"location": LOCATION * [10, 1000], "scale": SCALE * [10, 1000]}
    space = ma.LinearVersionSpace(100 * X, Y, prior=prior, noise=800, **options)
    found = space.certainty([[-30], [60], [5]], [[60], [-30], [5]], draws=1000, rng=0).to_numpy()
    (rise, error), (fall, _), unchanged = found
    assert abs(rise - (after - before)) < 4.5 * error < 0.08
    assert (fall, *unchanged) == pytest.approx((-rise, 0, 0))


@pytest.mark.slow
def test_both_ends_of_a_sphere_are_reached():
    """These labels say that the margin at 500 is near 0, as it is at two places on the circle."""
    space = ma.LinearVersionSpace([[500]] * 40, [0, 1] * 20, prior="sphere", noise=0.5)
    intercepts = space.sample(draws=300, rng=0)["posterior"]["w"].values[..., 1]
    assert_mean(1.0 * (intercepts > 0), 0.5)


def test_a_prior_by_name_is_matched_to_classes_and_weights():
    location = pd.DataFrame({"intercept": [5, 3, 1], 7: [4, 2, 0]}, ["hen", "dog", "cat"])
    options = {"prior": "gaussian", "noise": 1, "scale": {"intercept": 1e-3, 7: 2e-3}}
    rows, y = pd.DataFrame({7: [0, 0, 0]}), ["cat", "dog", "hen"]
    found = ma.LinearVersionSpace(rows, y, location=location, **options).approximation
    assert found.mean == pytest.approx(range(6), abs=1e-3)
    assert found.covariance.diagonal() == pytest.approx([4e-6, 1e-6] * 3, rel=1e-3)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["yes", "no", "?"], "missing label"),
        (["yes", "no", np.nan], "missing label"),
        (["good", "bad", "Good "], "both 'Good ' and 'good'"),
        ([0.1, 0.7, 0.3], "measurement"),
    ],
)
def test_a_stray_label_is_no_third_class(y, message):
    with pytest.raises(ma.InputError, match=message):
        ma.LinearVersionSpace(X[:3], y, noise=1)


@pytest.mark.slow
@pytest.mark.parametrize("noise", [None, 0.05, 1.0])
def test_three_classes_against_simulated_labels(noise):
    """Weights from the prior are kept if the labels that they give are those seen."""
    rng, rows, y = np.random.default_rng(0), np.array([[-1.0, 1], [0.3, 1], [1, 1]]), [2, 0, 1]
    w = rng.normal(size=(400_000, 3, 2))
    errors = (noise or 0) * rng.normal(size=(len(w), 3, 4))
    labels = (w @ np.r_[rows, [[0, 1]]].T + errors).argmax(axis=1)
    kept = (labels[:, :3] == y).all(axis=1)
    space = ma.LinearVersionSpace(rows[:, :1], y, prior="gaussian", noise=noise)
    found = space.sample(draws=300, rng=0)["posterior"]["w"]
    assert found.dims[2:] == ("class", "weight")
    assert_moments(found.values.reshape(4, 300, 6), w[kept].reshape(-1, 6), None)
    shares = np.bincount(labels[kept, 3]) / kept.sum()
    assert space.probabilities([[0]], rng=0).to_numpy()[0] == pytest.approx(shares, abs=0.05)
    if noise:
        assert space.approximation.probabilities([[0]])[0] == pytest.approx(shares, abs=0.04)


@pytest.mark.parametrize("size", [0.1, 3, 60])
@pytest.mark.parametrize("k", [2, 3, 8])
def test_the_likelihood_and_its_gradient(k, size):
    beta = size * np.random.default_rng(k).normal(size=1 if k == 2 else k)
    labelled = LabelledDesign(np.ones((k, 1)), np.arange(k), k)
    values, gradient = labelled.log_likelihoods(beta)
    margins, t = labelled.margins(beta)[0], np.linspace(-10, 200, 5000)
    for own, value in enumerate(values):
        leads = np.delete(margins[own] - margins, own)
        logs = stats.norm.logpdf(t) + special.log_ndtr(t[:, None] + leads).sum(axis=1)
        exact = logs.max() + np.log(integrate.trapezoid(np.exp(logs - logs.max()), t))
        assert value == pytest.approx(exact, abs=1e-4)
    totals = [labelled.log_likelihoods(beta + 1e-4 * e)[0].sum() for e in np.eye(len(beta))]
    assert gradient == pytest.approx((np.array(totals) - values.sum()) / 1e-4, abs=0.02)


@pytest.mark.slow
def test_simulation_based_calibration():
    """The true value's rank among the draws is uniform, if it came from the prior."""
    rng, ranks = np.random.default_rng(0), []
    for _ in range(40):
        rows, w, noise = rng.normal(size=(30, 2)), rng.uniform(-1, 1, 3), rng.lognormal()
        y = rows @ w[:2] + w[2] + noise * rng.normal(size=30) > 0
        draws, noises, _ = ma.LinearVersionSpace(rows, y, noise="estimate")._noisy.draw_chains(
            1, 100, rng
        )
        ranks.append([*(draws[0] < w).mean(axis=0), (noises < noise).mean()])
    assert stats.kstest(ranks, "uniform").pvalue.min() > 1e-3
    assert np.std(ranks) == pytest.approx(12**-0.5, abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("noise", [1e-3, 1e-9])
def test_little_noise_gives_the_version_space(noise):
    rows = np.random.default_rng(0).normal(size=(40, 2))
    y = rows @ [1, 2] > 0.3
    exact = ma.LinearVersionSpace(rows, y).sample(draws=10_000, rng=0)["posterior"]["w"].values
    found = ma.LinearVersionSpace(rows, y, noise=noise).sample(draws=400, rng=0)
    assert_moments(found["posterior"]["w"].values, exact.reshape(-1, 3), None)


@pytest.mark.parametrize("location", [0, LOCATION])
@pytest.mark.parametrize("prior", ["box", "ball", "gaussian"])
def test_exact_labels_under_a_location_and_scale(prior, location):
    u, mass = grid(prior)
    w = location + SCALE * u
    agrees = (w @ DESIGN[[0, 4]].T * [-1, 1] > 0).all(axis=1)
    space = ma.LinearVersionSpace(X[[0, 4]], [0, 1], prior=prior, location=location, scale=SCALE)
    assert_moments(space.sample(draws=400, rng=0)["posterior"]["w"].values, w, mass * agrees)


@pytest.mark.slow
@pytest.mark.parametrize("noise", [1, "estimate"])
@pytest.mark.parametrize("classes", [["no", "yes"], ["cat", "dog", "hen"]])
def test_labels_one_at_a_time_give_the_same_approximation(classes, noise):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, 3))
    y = np.array(classes)[(2 * rows + rng.normal(size=(40, 3)))[:, : len(classes)].argmax(axis=1)]
    options = {"prior": "gaussian", "noise": noise, "classes": classes}
    first = space = ma.LinearVersionSpace(LinearClass(rows), [], rows=[], **options)
    for row in range(40):
        space = space.given([row], [y[row]])
        found = space.approximation.probabilities(range(40))
    at_once = ma.LinearVersionSpace(rows, y, **options).approximation
    assert found == pytest.approx(at_once.probabilities(rows), abs=0.005)
    assert first.approximation.probabilities([0])[0] == pytest.approx(1 / len(classes), abs=1e-3)


def test_one_label_is_matched_exactly():
    """The posterior of a standard normal given one probit label is skew-normal."""
    space = ma.LinearVersionSpace([[2]], [1], prior="gaussian", noise=1, intercept=False)
    found = space.approximation
    assert (found.mean[0], found.covariance[0, 0]) == pytest.approx(
        stats.skewnorm(2).stats(), abs=0.002
    )


@needs_shared
@pytest.mark.slow
def test_wisconsin_s_tumours():
    path = SHARED / "data/uci/breast-cancer-wisconsin.data"
    table = pd.read_csv(path, header=None, na_values="?").dropna()
    rows, y = table.loc[:, 1:9], table[10]
    with pytest.raises(ma.InputError, match="noise="):
        ma.LinearVersionSpace(rows, y)
    with pytest.warns(ma.ResultWarning, match="intercept pile up on the box's edge"):
        ma.LinearVersionSpace(rows, y, noise=1).sample(draws=200, rng=0)
    space = ma.LinearVersionSpace(rows, y, noise=1, scale=10)
    data = space.sample(draws=400, rng=0)
    assert list(data["log_likelihood"]["row"].values) == list(table.index)
    exact = space.chance(rows, rng=0)["chance"]
    assert space.approximation.probabilities(rows)[:, 1] == pytest.approx(exact, abs=0.03)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_loo_agrees_with_leaving_each_label_out():
    u, mass = grid("gaussian")
    each = special.ndtr(u @ DESIGN[:5].T * (2 * Y[:5] - 1) / 2)
    joint = mass * each.prod(axis=1)
    expected = np.log(joint.sum() / (joint @ (1 / each))).sum()
    found = arviz.loo(ma.LinearVersionSpace(X[:5], Y[:5], prior="gaussian", noise=2).sample(rng=0))
    elpd = found.elpd_loo if hasattr(found, "elpd_loo") else found.elpd
    assert elpd == pytest.approx(expected, abs=0.2)


def test_draws_on_the_ball_s_edge_warn():
    rows = np.linspace(-1, 1, 200)[:, None]
    with pytest.warns(ma.ResultWarning, match="ball's edge"):
        ma.LinearVersionSpace(rows, rows > 0, prior="ball", noise=1).sample(draws=200, rng=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": -1}, "noise must be"),
        ({"noise": np.nan}, "noise must be"),
        ({"noise": True}, "deviation or 'estimate'"),
        ({"scale": [1, 0]}, "scale must be"),
        ({"location": [1, 2, 3]}, "each of the 2 weights"),
        ({"classes": ["no", "yes"]}, "not among the classes"),
        ({"location": [-5, 0]}, "no weights in this box"),
        ({"location": [-5, 0], "prior": "ball"}, "no weights in this ball"),
        ({"location": 1, "prior": "sphere"}, "separate pieces"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.LinearVersionSpace([[0], [1]], [0, 1], **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda space: space.given([[2]], [2]), "new kind of label"),
        (lambda space: space.given([[2]], [0]), "rows 0, 1, 2|rows 1, 2"),
        (lambda space: space.given([[2]], [1, 1]), "one label for each"),
        (lambda space: space.certainty([[1], []], [[1], [2]]), "equally long"),
        (lambda space: space.approximation, "needs noise="),
        (lambda space: space.sample(log_likelihood=True), "give noise="),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(ma.InputError, match=message):
        call(ma.LinearVersionSpace([[0], [1]], [0, 1]))
