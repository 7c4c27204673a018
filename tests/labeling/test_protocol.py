"""Labeling as an ``AskTell``, and its progress as a ``Result``."""

import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import multiagentic as ma
from multiagentic.ask_tell import AskTell
from multiagentic.solvers.results import Result

STEPS = np.tri(8, 7, -1, dtype=bool)
IDS = [6, 5, 4, 3, 2, 1, 0]  # also positions, but of other rows


@pytest.mark.parametrize("by", ["id", "position"])
def test_the_shared_loop_identifies_the_truth(by):
    job = ma.Labeling(STEPS, ids=IDS)
    truth = dict(zip(job.ids if by == "id" else range(7), STEPS[2], strict=True))
    while rows := job.ask(count=2, by=by):
        assert job.ask(count=2, by=by) == rows
        job.tell(rows, [truth[row] for row in rows], by=by)
        last = rows[-1]
    assert isinstance(job, AskTell)
    assert job.result().candidates == job.progress.candidates == [2]
    assert job.undo(by=by) == last


@pytest.mark.parametrize(
    ("hypotheses", "options", "replies"),
    [
        (STEPS, {}, {6: "yes", 4: None, 1: "no"}),
        (STEPS, {"noise": 0.2}, {6: "yes", 4: "yes", 1: "no"}),
        ({"a": STEPS, "b": ~STEPS}, {}, {6: [1, 0], 4: [None, 0], 1: [0, 1]}),
    ],
)
def test_undoing_rows_is_as_if_they_had_never_been_told(hypotheses, options, replies):
    job, never = (ma.Labeling(hypotheses, ids=IDS, rng=0, **options) for _ in range(2))
    for _ in range(2):
        job.tell(list(replies), replies)
        never.tell([1], [replies[1]])
    assert job.undo(rows=[4]) == [4]
    assert job.undo(rows=[0], by="position") == [0]
    job.save("r.json")
    for one in (job, ma.Labeling.load("r.json")):
        assert one.result().to_dict() == never.result().to_dict()
        assert one.ask() == never.ask()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda job: job.undo(rows=[6, 5]), "row 5 has no answer"),
        (lambda job: job.undo(rows=6), "a list of rows"),
        (lambda job: job.undo(by="name"), "one of"),
        (lambda job: job.ask(by="name"), "one of"),
        (lambda job: job.tell([7], [0], by="position"), "from 0 to 6"),
    ],
)
def test_a_refused_call_loses_nothing(call, message):
    job = ma.Labeling(STEPS, ids=IDS)
    job.tell([6], ["yes"])
    with pytest.raises(ma.InputError, match=message):
        call(job)
    assert job.result().to_dict()["answers"] == [{"id": 6, "answer": "yes"}]


def test_bisection_is_saved_as_bisect():
    ma.Labeling(STEPS, method="bisection").save("r.json")
    assert json.loads(Path("r.json").read_text())["state"]["method"] == "bisect"
    ma.Labeling(STEPS).save("r.json")
    assert ma.Labeling.load("r.json", method="bisection").result().method == "bisect"


def test_progress_as_html_and_on_the_users_axes():
    job = ma.Labeling([[0], [1]], ids=["<i>"])
    job.tell(["<i>"], [None])
    result = job.result()
    assert isinstance(result, Result)
    assert "can still be answered: &lt;i&gt;." in result._repr_html_()
    figure, axes = pyplot.subplots()
    assert result.plot(ax=axes) is figure
    assert [line.get_ydata().tolist() for line in axes.lines] == [[2, 2], [2, 0], [0]]
