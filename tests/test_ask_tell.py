"""One protocol for every job that asks, and no answer lost between two writers."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import EXAMPLES

import multiagentic as ma
from multiagentic.ask_tell import AskTell
from multiagentic.discovery import Bandit
from multiagentic.models import LinearSCM
from multiagentic.solvers.results import Result

X = np.random.default_rng(0).normal(size=(60, 2))
GAINS = np.array([[1, 0], [0, 1], [0.8, 0.8]])
RUN = [sys.executable, "-c", "from multiagentic.cli.app import main; main()"]


def maze():
    found = ma.read_maze(EXAMPLES / "office.txt")
    return found, found.features


def run_experiments(lab, plan, turn):
    world = LinearSCM({("rain", "mud"): 0.1})
    batches = [
        world.simulate(count, shift=node and {node: 1}, rng=turn).assign(target=node)
        for node, count in plan.items()
    ]
    lab.tell(pd.concat(batches, ignore_index=True))


# How to make each job, how to answer its questions in one of two ways, and what `load` needs.
JOBS = {
    "audit": (
        lambda: ma.Auditor(X, X[:, 0] > 0, rng=0),
        lambda job, rows, turn: job.tell(rows[:1], [turn]),
        tuple,
    ),
    "labeling": (
        lambda: ma.Labeling(np.tri(9, 8, -1)),
        lambda job, rows, turn: job.tell(rows[:1], [turn]),
        tuple,
    ),
    "experiment": (lambda: ma.Experiment([("mud", "rain")]), run_experiments, tuple),
    "comparisons": (
        lambda: ma.Comparisons(*maze(), low=6, high=2, rng=0),
        lambda job, asked, turn: job.tell(asked.index[:1], [("first", "second")[turn]]),
        maze,
    ),
    "bandit": (
        lambda: Bandit(GAINS, 4),
        lambda job, arms, turn: job.tell(arms[0], GAINS[arms[0]] + turn),
        tuple,
    ),
}


@pytest.mark.parametrize("name", JOBS)
def test_one_loop_drives_every_job(name):
    make, answer, context = JOBS[name]
    job = make()
    assert isinstance(job, AskTell)
    before, asked = job.result().to_dict(), job.ask(count=4)
    assert 0 < len(asked) <= 4
    answer(job, asked, 0)
    job.save("job.json")
    resumed = type(job).load("job.json", *context())
    assert isinstance(resumed.result(), Result)
    assert resumed.result().to_dict() == job.result().to_dict() != before
    resumed.undo()
    assert resumed.result().to_dict() == before


@pytest.mark.parametrize("name", JOBS)
def test_the_second_of_two_writers_is_refused_and_loses_nothing(name):
    make, answer, context = JOBS[name]
    job = make()
    job.save("job.json")
    writers = [type(job).load("job.json", *context()) for _ in range(2)]
    for turn, writer in enumerate(writers):
        answer(writer, writer.ask(count=4), turn)
    writers[0].save("job.json")
    with pytest.raises(ma.InputError, match="has changed since it was read"):
        writers[1].save("job.json")
    for writer, path in zip(writers, ["job.json", "job.unmerged-1.json"], strict=True):
        assert type(job).load(path, *context()).result().to_dict() == writer.result().to_dict()


def at_once(*commands):
    running = [subprocess.Popen([*RUN, *map(str, one)], stdout=subprocess.PIPE) for one in commands]
    for one in running:
        one.communicate()
    return [one.returncode for one in running]


def saved(path):
    return json.loads(Path(path).read_text())


@pytest.mark.slow
def test_two_orient_commands_at_once():
    rows = pd.read_csv(EXAMPLES / "greenhouse.csv")
    rows[:200].to_csv("a.csv", index=False)
    rows[200:].to_csv("b.csv", index=False)
    flags = ["--skeleton", EXAMPLES / "greenhouse-edges.csv", "--record", "lab.json"]
    assert at_once(["orient", "a.csv", *flags], ["orient", "b.csv", *flags]) == [0, 0]
    assert len(saved("lab.json")["state"]["targets"]) == len(rows)


@pytest.mark.slow
def test_two_audit_commands_at_once(cli):
    command = ["audit", EXAMPLES / "applications.csv", "--group", "sex", "--of", "female"]
    command += ["--hypotheses", "any", "--record", "a.json"]
    assert cli(*command, "--ask", "q.csv").status == 0
    Path("one.csv").write_text("row,answer\n1,yes\n2,no\n")
    Path("two.csv").write_text("row,answer\n3,no\n")
    assert at_once([*command, "--tell", "one.csv"], [*command, "--tell", "two.csv"]) == [0, 0]
    assert sorted(saved("a.json")["answers"]) == [[0, 1], [1, -1], [2, -1]]


def test_labels_told_while_the_terminal_waits(cli, monkeypatch):
    Path("pool.csv").write_text("id,x\n" + "".join(f"r{k},{k}\n" for k in range(16)))
    pd.DataFrame(np.tri(16, 17, dtype=int)).add_prefix("cut ").to_csv("models.csv", index=False)
    replies = iter(["undo", "yes", "quit"])

    def type_a_reply(_):
        other = ma.Labeling.load("pool.labels.json")
        if not saved("pool.labels.json")["answers"]:
            other.tell(["r0", "r15"], ["no", "yes"])
            other.save("pool.labels.json")
        return next(replies)

    monkeypatch.setattr("builtins.input", type_a_reply)
    done = cli("label", "pool.csv", "--candidates", "models.csv")
    assert (done.status, "Nothing was undone" in done.out) == (0, True)
    answers = saved("pool.labels.json")["answers"]
    assert (answers[:2], len(answers)) == ([[0, -1], [15, 1]], 3)
