"""The experiment and the bandit under the one ask-and-tell protocol."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import multiagentic as ma
from multiagentic.ask_tell import AskTell
from multiagentic.discovery import Bandit, sample_plan

WORLD = ma.LinearSCM({("a", "b"): 2, ("b", "c"): 2})
CHAIN = [("b", "a"), ("b", "c")]
GAINS = pd.DataFrame([[1, 0], [0, 1], [0.8, 0.8]], ["x", "y", "both"], ["p", "q"])
TESTS = [{}, {"sigma": 5, "effect": 3}, {"sigma": 5, "effect": 3, "trees": 2}]


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def batch(node, rows, seed):
    controls = WORLD.simulate(rows, rng=seed)
    treated = WORLD.simulate(rows, shift={node: 4}, rng=seed + 100).assign(target=node)
    return pd.concat([controls, treated], ignore_index=True)


def told(*batches, **settings):
    lab = ma.Experiment(CHAIN, **settings)
    for rows in batches:
        lab.tell(rows)
    return lab


def record_of(work):
    work.save("record.json")
    return Path("record.json").read_text()


def test_both_follow_the_protocol():
    assert isinstance(told(), AskTell)
    assert isinstance(Bandit(GAINS, 4), AskTell)


@pytest.mark.slow
def test_count_and_rows_mean_the_same():
    lab = told(batch("a", 3, 0))
    assert sum(lab.ask(count=7).values()) == 7
    assert lab.ask(count=7) == lab.ask(rows=7) == lab.result(count=7).next
    with pytest.raises(ma.InputError, match="give one of them"):
        lab.ask(count=7, rows=8)
    with pytest.raises(ma.InputError, match="count must be"):
        lab.ask(count=0)


@pytest.mark.slow
@pytest.mark.parametrize("settings", TESTS)
@pytest.mark.parametrize("is_reloaded", [False, True])
def test_undo_is_as_if_the_batch_had_never_been_told(settings, is_reloaded):
    first, wrong, last = batch("b", 4, 0), batch("a", 60, 1), batch("b", 9, 2)
    wrong.loc[0, "target"] = "a+c"
    lab = told(first, wrong, **settings)
    assert ("a", "b") in lab.edges
    if is_reloaded:
        lab.save("lab.json")
        lab = ma.Experiment.load("lab.json")
    assert lab.undo() == {"a": 60, None: 59}
    assert lab.edges == []
    lab.tell(last)
    fresh = told(first, last, **settings)
    assert lab.result().to_dict() == fresh.result().to_dict()
    assert record_of(lab) == record_of(fresh)


def test_undo_forgets_what_kind_a_column_was():
    lab = told(batch("a", 3, 0).assign(c="word"))
    lab.undo()
    with pytest.raises(ma.InputError, match="no batch to undo"):
        lab.undo()
    lab.tell(batch("a", 3, 0))
    assert record_of(lab) == record_of(told(batch("a", 3, 0)))


def test_an_earlier_result_keeps_its_rows():
    lab = told(batch("a", 20, 0), batch("b", 5, 1))
    earlier = lab.result()
    values = earlier._rows[0].copy()
    lab.undo()
    lab.tell(batch("a", 5, 2))
    assert (earlier._rows[0] == values).all()


def test_a_record_without_batches_loads_and_undoes_only_what_follows():
    saved = json.loads(record_of(told(batch("a", 5, 0))))
    del saved["state"]["batches"]
    Path("old.json").write_text(json.dumps(saved))
    lab = ma.Experiment.load("old.json")
    lab.tell(batch("b", 2, 1))
    assert lab.undo() == {None: 2, "b": 2}
    with pytest.raises(ma.InputError, match="does not say which rows came last"):
        lab.undo()
    assert "10 rows" in repr(lab)


def test_a_file_that_was_undone_can_be_told_again(cli):
    Path("edges.csv").write_text("from,to\na,b\nb,c\n")
    command = ["orient", "log.csv", "--skeleton", "edges.csv", "--record", "lab.json"]
    for rows in (6, 10, 10):
        batch("a", 5, 0)[:rows].to_csv("log.csv", index=False)
        cli(*command)
    lab = ma.Experiment.load("lab.json")
    assert lab.undo() == {"a": 4}
    lab.save("lab.json")
    assert "After 10 rows" in cli(*command).out


@pytest.mark.parametrize("work", [told, lambda: Bandit(GAINS, 4)])
def test_a_stale_writer_is_refused(work):
    work().save("shared.json")
    one, other = (type(work()).load("shared.json") for _ in range(2))
    one.tell(*((batch("a", 2, 0),) if work is told else ("x", [1, 0])))
    one.save("shared.json")
    with pytest.raises(ma.InputError, match="has changed since it was read"):
        other.save("shared.json")


def test_a_bandits_plan_is_what_single_pulls_with_the_expected_gains_would_be():
    gains = np.random.default_rng(0).random((5, 4)) ** 3
    bandit = Bandit(gains, 6, costs=[1, 2, 1, 3, np.inf])
    plan, pulled = bandit.ask(count=1000), []
    assert bandit.ask(count=3) == plan[:3]
    while (arm := bandit.ask()) is not None:
        pulled.append(arm)
        bandit.tell(arm, gains[arm])
    assert plan == pulled
    assert len(set(plan)) > 1
    assert bandit.ask(count=3) == []


def test_a_bandit_resumes_and_undoes():
    bandit = Bandit(GAINS, 4, costs={"x": 2, "y": np.inf, "both": 3})
    for arm, gains in [("x", [5, 0]), ("x", [-3, 0]), ("both", [1, 4])]:
        bandit.tell(arm, gains)
    bandit.save("bandit.json")
    bandit = Bandit.load("bandit.json")
    assert bandit.ask() is None
    assert bandit.undo() == "both"
    assert bandit.result().to_dict() == {
        "spent": 4,
        "pulls": {"x": 2, "y": 0, "both": 0},
        "totals": {"p": 2, "q": 0},
        "threshold": 4,
        "unmet": ["q"],
        "notes": [],
    }
    assert [bandit.undo(), bandit.undo()] == ["x", "x"]
    assert bandit.result().unmet == ("p", "q")
    with pytest.raises(ma.InputError, match="no pull to undo"):
        bandit.undo()


def test_a_bandit_refuses_names_that_would_not_come_back():
    with pytest.raises(ma.InputError, match="text or whole numbers"):
        Bandit(GAINS.set_axis([0.5, 1.5], axis=1), 4).save("bandit.json")


@pytest.mark.parametrize(
    ("work", "change"),
    [
        (lambda: Bandit(GAINS, 4), {"pulls": [[-1, [1, 1]]]}),
        (lambda: Bandit(GAINS, 4), {"pulls": [[0, [1]]]}),
        (lambda: Bandit(GAINS, 4), {"gains": [[1, 1]] * 2}),
        (lambda: told(batch("a", 2, 0)), {"batches": [{}]}),
        (lambda: told(batch("a", 2, 0)), {"targets": [], "values": []}),
    ],
)
def test_a_damaged_record(work, change):
    saved = json.loads(record_of(work()))
    saved["state"] |= change
    Path("record.json").write_text(json.dumps(saved))
    with pytest.raises(ma.InputError, match="is damaged"):
        type(work()).load("record.json")


def test_results_show_in_a_notebook_and_on_the_users_axes():
    found = told(batch("a", 60, 0)).result()
    assert "a → b" in found._repr_html_()
    assert "<td>both</td>" in sample_plan(GAINS, 8)._repr_html_()
    drawing, panels = pyplot.subplots(1, 2)
    assert found.plot(ax=panels) is drawing
    assert panels[1].get_xlabel() == "rows"
    pyplot.close(drawing)
