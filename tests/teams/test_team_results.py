"""Plots, HTML and plain data of a fit and of what follows from it."""

import json

import pytest
from matplotlib import pyplot

import multiagentic as ma

TEAMS = [["<a>"], ["b"], ["c"], ["<a>", "b"], ["<a>", "c"], ["b", "c"], ["<a>", "b", "c"]]
SCORES = [1, 2, 3, 7, 4, 5, 10]


@pytest.mark.parametrize("order", [1, 2])
def test_the_ranking_is_drawn_on_the_given_axes(order):
    fit = ma.fit_teams(TEAMS, SCORES, order=order, ridge=0.1)
    figure, panels = pyplot.subplots(1, order, squeeze=False)
    assert fit.plot(ax=panels) is figure
    assert panels[0, 0].lines[0].get_xdata() == pytest.approx(fit.table["within_team"].to_numpy())
    pyplot.close(figure)


def test_a_name_stays_text_in_the_notebook_view():
    fit = ma.fit_teams(TEAMS, SCORES)
    for result in (fit, fit.best_team(2)):
        assert "&lt;a&gt;" in result._repr_html_()
        assert "<a>" not in result._repr_html_()


def test_plain_data_holds_the_identification():
    fit = ma.fit_teams(TEAMS, SCORES)
    saved = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert saved["identification"]["sizes"] == [1, 2, 3]
    assert saved["shapley"] == pytest.approx({"<a>": 3, "b": 4, "c": 3})
