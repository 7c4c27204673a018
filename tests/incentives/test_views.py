"""Every result of the package as text, as a notebook's page and on the user's axes."""

import json

import pytest
from matplotlib import pyplot

import multiagentic as ma
from multiagentic.posteriors import Posterior

SCM = ma.LinearSCM({("<skill>", "R"): 1, ("R", "rating"): 1})
PLOTTED = [
    lambda: ma.reward_hacking(SCM, {"rating": 1}),
    lambda: ma.rank_rewards(SCM),
    lambda: ma.reward_frontier(SCM, points=3),
]


def fit():
    return ma.fit_scm(SCM.simulate(300, rng=0), SCM.graph, draws=300, chains=2, rng=0)


def search():
    return ma.search_rewards(ma.simulated_agent(SCM, agent=ma.Agent(cost="linear")), SCM.nodes)


def orientation():
    baseline = SCM.mean(), SCM.covariance()
    return ma.orient_by_rewards(ma.simulated_agent(SCM), baseline, skeleton=SCM.graph)


@pytest.mark.parametrize("make", [*PLOTTED, fit, search, orientation])
def test_a_name_stays_text(make):
    result = make()
    assert "<skill>" in repr(result)
    assert "&lt;skill&gt;" in result._repr_html_()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()


@pytest.mark.parametrize("make", PLOTTED)
def test_a_plot_keeps_to_the_users_axes(make):
    drawing, (other, given) = pyplot.subplots(2)
    assert make().plot(ax=given) is drawing
    assert given.get_title()
    assert not other.has_data()
    assert not drawing.legends
    pyplot.close(drawing)


def test_a_fit_is_a_posterior():
    found = fit()
    assert isinstance(found, Posterior)
    assert list(found.summary.columns) == ["mean", "low", "high", "r_hat", "ess"]
