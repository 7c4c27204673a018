"""The text, HTML and plots of plans, regrets, contracts and mazes."""

import pytest
from matplotlib import pyplot
from support import EXAMPLES

import multiagentic as ma
from multiagentic.planning import result

SALE = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, 5], [0, 0]]


@pytest.mark.parametrize(
    "make",
    [
        lambda: ma.plan(ma.MDP(*SALE), horizon=3),
        lambda: ma.ucb_vi(ma.MDP(*SALE), 20, horizon=3, rng=0),
        lambda: ma.lead(ma.read_markov_game(EXAMPLES / "supplier.csv")),
        lambda: ma.read_maze(EXAMPLES / "office.txt"),
    ],
)
def test_a_plot_goes_where_it_is_told(make):
    figure, (left, right) = pyplot.subplots(1, 2)
    assert make().plot(ax=right) is figure
    assert (left.has_data(), right.has_data()) == (False, True)
    pyplot.close(figure)


def test_the_released_name_of_ax_still_works():
    figure, (left, right) = pyplot.subplots(1, 2)
    ma.ucb_vi(ma.MDP(*SALE), 20, horizon=3, rng=0).plot(axes=left)
    ma.read_maze(EXAMPLES / "office.txt").plot(axes=right)
    assert (left.has_data(), right.has_data()) == (True, True)
    pyplot.close(figure)


def test_names_stay_text_in_a_notebook():
    page = ma.plan(ma.MDP(*SALE, states=["<i>", "sold"]), discount=0.9)._repr_html_()
    assert "From &lt;i&gt;, this policy has the value 10" in page
    assert "<i>" not in page


def test_a_given_policy_is_not_called_the_best():
    assert "the best" in repr(ma.plan(ma.MDP(*SALE), discount=0.9))
    assert "the best" not in repr(ma.evaluate_policy(ma.MDP(*SALE), [1, 0], discount=0.9))
    game = ma.MarkovGame.one_step([[2, 4], [1, 3]], [[1, 0], [0, 1]])
    assert "a better contract may exist" in repr(ma.best_response(game, {"start": 0}))


def test_a_plan_too_large_for_a_table_still_prints(monkeypatch):
    monkeypatch.setattr(result, "MOST_ROWS", 5)
    assert repr(ma.plan(ma.MDP(*SALE), horizon=3)).startswith("From 0, this policy has the value 7")


def test_threats_are_the_policy_off_the_path():
    contract = ma.lead(ma.read_markov_game(EXAMPLES / "supplier.csv"))
    unplayed = set(contract.policy.reset_index()["state"]) - set(contract.table["state"])
    assert set(contract.threats["state"]) == unplayed != set()
