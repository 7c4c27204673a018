"""What the results of every solution concept share: plots, HTML and plain data."""

import json

import numpy as np
import pytest
from matplotlib import pyplot

import multiagentic as ma

CONCEPTS = [ma.least_core, ma.nucleolus, ma.prenucleolus, ma.shapley, ma.banzhaf, ma.check_core]


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("concept", CONCEPTS)
def test_a_name_stays_text_in_the_notebook_view(concept):
    result = concept(ma.Game.airport({"<i>a</i>": 6, "b": 12}))
    assert "&lt;i&gt;a&lt;/i&gt;" in result._repr_html_()
    assert "<i>" not in result._repr_html_()
    assert result.describe() in repr(result)
    assert json.loads(json.dumps(result.to_dict()))["payoffs"].keys() == {"<i>a</i>", "b"}


def test_exact_payoffs_are_saved_as_numbers_and_as_fractions():
    saved = ma.nucleolus(ma.Game.bankruptcy([100, 200, 300], 100), exact=True).to_dict()
    assert saved["payoffs"] == dict.fromkeys("012", 100 / 3)
    assert saved["fractions"] == dict.fromkeys("012", "100/3")


@pytest.mark.parametrize("concept", [ma.shapley, ma.check_core])
def test_the_simplex_marks_each_solution_on_the_given_axes(concept):
    game = ma.Game.airport([6, 12, 18])
    figure, (other, axes) = pyplot.subplots(1, 2)
    assert concept(game).plot(ax=axes) is figure
    assert not other.has_data()
    assert figure.get_suptitle() == ""
    marked = {line.get_label(): line.get_xydata()[0] for line in axes.lines}
    corners = -np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])  # the plane is of profits
    assert marked["Shapley value"] == pytest.approx([2, 5, 11] @ corners)
    assert marked["Prenucleolus"] == pytest.approx([3, 4.5, 10.5] @ corners)
    assert marked["Egalitarian least core"] == pytest.approx(ma.least_core(game).payoffs @ corners)


def test_the_bars_show_the_largest_excesses_on_the_given_axes():
    result = ma.shapley(ma.Game.airport([6, 12, 18, 20]))
    figure, panels = pyplot.subplots(1, 2)
    assert result.plot(ax=panels) is figure
    widths = [bar.get_width() for bar in panels[1].patches]
    assert widths == pytest.approx(ma.deficits(result.game, result)["deficit"].tolist())


def test_the_warning_of_a_small_sample_points_at_the_caller():
    game = ma.Game.from_function(len, 30)
    with pytest.warns(ma.ResultWarning, match="too small") as caught:
        ma.sampled_least_core(game, samples=3, rng=0)
    assert [warning.filename for warning in caught] == [__file__]
