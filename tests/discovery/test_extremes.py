"""Extreme values, large tables and damaged records."""

import functools
import json
import operator
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import EXAMPLES

import multiagentic as ma
from multiagentic import discovery
from multiagentic.discovery import encoding, experiment

TRUE = ma.LinearSCM({("a", "c"): 1, ("b", "c"): 1})
ROWS = pd.concat(
    TRUE.simulate(200, shift=node and {node: 2}, rng=seed).assign(target=node)
    for seed, node in enumerate([None, "a", "b"])
)
CONTROLS = ROWS[:200].drop(columns="target")


@pytest.mark.parametrize("unit", [1e300, 1e-300])
def test_units_change_neither_the_evidence_nor_a_learnt_start(unit):
    found = ma.orient(ROWS.assign(c=ROWS["c"] * unit), TRUE.graph)
    pd.testing.assert_frame_equal(found.table, ma.orient(ROWS, TRUE.graph).table)
    assert set(discovery.learn_graph(CONTROLS * unit).directed) == set(TRUE.weights)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ma.orient(ROWS.assign(c=1e300), TRUE.graph, sigma=2, effect=1), r"1e\+100 sigmas"),
        (lambda: ma.Experiment(TRUE.graph, sigma=1e-300, effect=1), "each sigma"),
        (lambda: ma.Experiment(TRUE.graph, sigma=1e-90, effect=1e90), "effect ÷ sigma"),
        (lambda: discovery.samples_to_orient(1e-90, sigma=1e90), "effect"),
        (lambda: discovery.learn_graph(CONTROLS.assign(b=CONTROLS["a"])), "exact sum"),
        (lambda: discovery.learn_graph(CONTROLS.replace(CONTROLS["a"][0], np.inf)), "infinity"),
        (lambda: discovery.Bandit([[1e300]], 1, costs=[1e-300]), "gain for its cost"),
        (lambda: discovery.sample_plan([[1e-300]], 1, costs=[1e300]), "gain for its cost"),
    ],
)
def test_values_out_of_range_are_refused(call, message):
    with pytest.raises(ma.InputError, match=message):
        call()


def test_a_plan_meets_a_need_that_is_below_the_solvers_tolerance():
    plan = discovery.sample_plan([[1e12, 0], [0, 1]], 3)
    assert plan.pulls.tolist() == pytest.approx([3e-12, 3], abs=0)
    assert plan.verify() is True


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")
def test_unused_rows_are_dropped_without_a_second_copy(monkeypatch):
    monkeypatch.setattr(encoding, "_BLOCK", 5000)
    rng, edges = np.random.default_rng(0), [(k, k + 1) for k in range(49)]
    data = pd.DataFrame(rng.normal(size=(20_000, 50)))
    data[60] = 0.0
    data["target"] = rng.choice(["", "1", "2", "1+60"], len(data))
    expected = ma.orient(data[data["target"] != "1+60"], edges).table
    tracemalloc.start()
    found, peak = ma.orient(data, edges).table, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    pd.testing.assert_frame_equal(found, expected)
    assert peak < 1.4 * 8 * 50 * len(data)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (["graph", "essential"], "no"),
        (["graph", "undirected", 0, 0], -1),
        (["settings", "sigma"], []),
        (["unused"], -7),
        (["numbers", 0, 0], 9),
        (["targets", 0], 0.5),
        (["values", 0, 0], np.inf),
    ],
)
def test_a_damaged_record_is_refused(tmp_path, place, value):
    lab, path = ma.Experiment(TRUE.graph), tmp_path / "lab.json"
    lab.tell(ROWS)
    lab.save(path)
    saved = json.loads(path.read_text())
    functools.reduce(operator.getitem, place[:-1], saved["state"])[place[-1]] = value
    path.write_text(json.dumps(saved))
    with pytest.raises(ma.InputError, match="damaged"):
        ma.Experiment.load(path)


def test_a_record_that_would_be_too_large_keeps_the_old_one(tmp_path, monkeypatch):
    monkeypatch.setattr(experiment, "_MOST_SAVED", 2000)
    lab = ma.Experiment(TRUE.graph)
    lab.tell(ROWS)
    lab.save(path := tmp_path / "lab.json")
    lab.tell(ROWS)
    with pytest.raises(ma.InputError, match="can hold 2,000 values"):
        lab.save(path)
    assert "600 rows" in repr(ma.Experiment.load(path))


def test_a_dot_file_is_replaced_and_never_written_over(cli):
    Path("old.dot").write_text("old")
    Path("g.dot").hardlink_to("old.dot")
    start = "--skeleton", EXAMPLES / "greenhouse-edges.csv"
    cli("orient", EXAMPLES / "greenhouse.csv", *start, "--dot=g.dot")
    assert Path("g.dot").read_text().startswith("digraph")
    assert Path("old.dot").read_text() == "old"
