"""The samplers against quadrature, against importance sampling, and by simulated calibration."""

import dataclasses

import numpy as np
import pytest
from scipy import special, stats
from team_support import design, random_matchups, teams_of

import multiagentic as ma
from multiagentic.models.teams import regression
from multiagentic.models.teams.gibbs import TeamGibbsSampler, TeamPriors


@pytest.mark.slow
@pytest.mark.parametrize(("dense", "runs"), [(1200, 120), (0, 25)])
def test_calibration(dense, runs, monkeypatch):
    """If the truth comes from the prior, its rank among the posterior draws is uniform."""
    monkeypatch.setattr(regression, "DENSE_UP_TO", dense)
    rng, (home, away) = np.random.default_rng(0), random_matchups(6, 2, 30)
    fit = ma.fit_teams(
        home, np.ones(30), opponents=away, home=True, weights=rng.uniform(1, 3, 30), ridge=1
    )
    data, ranks = fit._observations.regression(2), []
    priors, first = TeamPriors.from_data(data, 1.0), data.within_teams()[[0]]
    for _ in range(runs):
        spreads, noise = np.abs(rng.normal(0, priors.spreads)), abs(rng.normal(0, priors.noise))
        weights = rng.normal(0, np.r_[priors.common, spreads][data.term_orders])
        y = data.predict(weights) + rng.normal(0, noise / np.sqrt(data.weights))
        gibbs, state, draws = (
            TeamGibbsSampler(dataclasses.replace(data, y=y), priors),
            (priors.spreads, 1.0),
            [],
        )
        for _ in range(125):
            common, z, *state = gibbs.sweep(*state, rng)
            drawn = np.r_[common, z * state[0][data.term_orders[1:] - 1]]
            draws.append([*first @ drawn, *state[0], state[1]])
        ranks.append((np.array(draws)[30::5] < [*first @ weights, *spreads, noise]).sum(axis=0))
    uniform = (np.array(ranks) + rng.random((runs, 4))) / 20
    assert stats.kstest(uniform, "uniform").pvalue.min() > 0.001


@pytest.fixture(scope="module")
def scored():
    """Every team of two or three of five players, with its score."""
    teams, rng = teams_of(5, 2, 3), np.random.default_rng(0)
    y = np.array([len(team) + (0 in team) + rng.normal(0, 0.7) for team in teams])
    fit = ma.fit_teams([[f"p{i}" for i in team] for team in teams], y)
    return design(teams, 5, 2), y, fit.posterior(draws=2000, chains=2, rng=0, log_likelihood=True)


def within_teams(X):
    """From weights to values: a player gets its own, and half of each pair's in its mean team."""
    members = design(teams_of(5, 1, 2), 5, 1).T
    return members / members.sum(axis=0) * (X[:, :5].T @ X) / X[:, :5].sum(axis=0)[:, None]


def exact_moments(X, y):
    """Each variable's mean and mean square, by quadrature over the two spreads and the noise.

    Given those three the weights are normal, so they are integrated in closed form.
    """
    nodes, mass = np.polynomial.legendre.leggauss(30)
    nodes = 3 * (nodes + 1)  # up to six times the prior's scale
    grid = np.indices([30] * 3).reshape(3, -1).T
    scales = nodes[grid] * y.std() * [1, 0.5, 1]
    order = np.repeat([0, 1], [5, 10])
    common = 9 * np.mean(y**2) * (order[:, None] == order)
    prior = common + scales[:, order, None] ** 2 * np.eye(15)
    marginal = X @ prior @ X.T + scales[:, 2, None, None] ** 2 * np.eye(len(y))
    inverse, shares = np.linalg.inv(marginal), within_teams(X)
    logs = (np.log(mass) - nodes**2 / 2)[grid].sum(axis=1)
    probabilities = special.softmax(logs - (np.linalg.slogdet(marginal)[1] + inverse @ y @ y) / 2)
    cross = shares @ prior @ X.T
    means = cross @ inverse @ y
    variances = np.vecdot(shares @ prior, shares) - np.vecdot(cross @ inverse, cross)
    return {
        "value": (probabilities @ means, probabilities @ (means**2 + variances)),
        "spread": (probabilities @ scales[:, :2], probabilities @ scales[:, :2] ** 2),
        "noise": (probabilities @ scales[:, 2:], probabilities @ scales[:, 2:] ** 2),
    }


@pytest.mark.slow
def test_scores_against_quadrature(scored):
    import arviz

    X, y, found = scored
    for name, (means, squares) in exact_moments(X, y).items():
        columns = np.moveaxis(np.atleast_3d(found.data["posterior"][name].values), 2, 0)
        for draws, mean, square in zip(columns, means, squares, strict=True):
            for seen, exact in ((draws, mean), ((draws - mean) ** 2, square - mean**2)):
                assert abs(seen.mean() - exact) < 4 * arviz.mcse(seen), name


@pytest.mark.slow
def test_the_model_has_the_density_that_is_sampled(scored):
    X, y, found = scored
    density, rng = found.model.compile_logp(mode="FAST_COMPILE"), np.random.default_rng(0)
    order, (later, earlier) = np.repeat([0, 1], [5, 10]), np.tril_indices(5, -1)
    X = np.c_[X[:, :5], X[:, earlier] * X[:, later]]  # the model sorts pairs by their later player
    for _ in range(3):
        logs, z, common = rng.normal(size=3), rng.normal(size=15), rng.normal(size=2)
        scales = np.exp(logs)
        exact = (
            (stats.halfnorm.logpdf(scales, scale=y.std() * np.array([1, 0.5, 1])) + logs).sum()
            + stats.norm.logpdf(z).sum()
            + stats.norm.logpdf(common, scale=3 * np.sqrt(np.mean(y**2))).sum()
            + stats.norm.logpdf(y, X @ (common[order] + scales[order] * z), scales[2]).sum()
        )
        point = {"spread_log__": logs[:2], "noise_log__": logs[2], "z": z, "common": common}
        assert density(point) == pytest.approx(exact)


def test_the_result_names_its_players_and_rows(scored):
    found = scored[2]
    assert list(found.data["posterior"]["player"].values) == [f"p{i}" for i in range(5)]
    assert found.data["log_likelihood"]["score"].shape == (2, 2000, 20)
    assert found.beats("p0", "p1") == pytest.approx(1 - found.beats("p1", "p0"))
    assert len(found.plot().axes) == 1


@pytest.mark.slow
def test_wins_against_importance_sampling():
    rng, (home, away) = np.random.default_rng(0), random_matchups(4, 1, 14)
    y, weights = rng.choice([0, 0.5, 1], 14, p=[0.2, 0.1, 0.7]), rng.uniform(1, 2, 14)
    found = ma.fit_teams(home, y, opponents=away, order=1, wins=True, weights=weights).posterior(
        rng=0
    )
    prior = np.abs(rng.normal(size=(400_000, 1))) * rng.normal(size=(400_000, 4))
    odds = prior @ (design(home, 4, 1) - design(away, 4, 1)).T
    likelihood = special.softmax((y * odds - np.logaddexp(0, odds)) @ weights)
    mean = likelihood @ prior
    error = np.sqrt(likelihood @ (prior - mean) ** 2 / found.summary["ess"].sort_index())
    assert ((found.summary["mean"].sort_index() - mean).abs() < 4 * error).all()
    assert found.beats(0, 1) == pytest.approx(likelihood @ (prior[:, 0] > prior[:, 1]), abs=0.04)


@pytest.mark.slow
def test_a_short_run_warns_and_a_seed_repeats():
    fit = ma.fit_teams(teams_of(5, 2), np.random.default_rng(0).normal(size=10))
    with pytest.warns(ma.ResultWarning, match="not converged"):
        one, other = (fit.posterior(draws=10, rng=1) for _ in range(2))
    assert one.summary.equals(other.summary)
    assert len(set(one.data["posterior"]["noise"].values[:, -1])) == 4


def test_scores_without_noise_are_refused():
    with pytest.raises(ma.InputError, match="exactly"):
        ma.fit_teams(teams_of(5, 2), list(map(sum, teams_of(5, 2))), order=1).posterior()
