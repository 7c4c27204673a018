import json

import pandas as pd
import pytest
from matplotlib import pyplot
from support import EXAMPLES

import multiagentic as ma

ARMS = pd.DataFrame([[1, 1], [2, -0.25], [-0.25, 2]], ["<b>", "x", "y"])


def bandit():
    return ma.inverse_bandit(ARMS, {"<b>": 127, "x": 436, "y": 437})


def imitation():
    log, features = (pd.read_csv(EXAMPLES / f"courier{end}.csv") for end in ("s", "-features"))
    return ma.inverse_rl(log, features=features.rename(columns={"hill": "<b>"}))


@pytest.mark.parametrize("make", [bandit, imitation])
def test_a_result_has_text_html_and_a_plot_in_given_axes(make):
    found = make()
    assert found.describe() in repr(found)
    assert "&lt;b&gt;" in found._repr_html_()
    assert (
        "<b>"
        in json.loads(json.dumps(found.to_dict(), allow_nan=False))[
            "arms" if make is bandit else "match"
        ]
    )
    figure, panels = pyplot.subplots(1, 2)
    assert found.plot(ax=panels) is figure
    assert all(axes.has_data() for axes in panels)
    pyplot.close(figure)


def test_arms_that_are_numbers_are_described():
    text = ma.inverse_bandit(ARMS.to_numpy(), [0, 1, 2]).describe()
    assert text.startswith("The best arm is 0.\nThe choices do not show that it beats 1, 2.")


def test_one_agent_has_no_standard_error():
    mdp = ma.MDP([[[1.0], [1.0]]], [[0, 0]])
    found = ma.uniform_mixture(mdp, [[[1, 0], [0, 1]]], [1, 0], agents=[[0, 1]], discount=0.5)
    assert (found.to_dict()["error"], found.to_dict()["gap"]) == (None, pytest.approx(2))
