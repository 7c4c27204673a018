"""Shams, several targets, off-target effects, learnt starts, and records of each kind."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pgmpy.base import PDAG
from support import EXAMPLES, SHARED, needs_shared

import multiagentic as ma
from multiagentic.discovery import learn_graph

pytestmark = pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")
HERE = Path(__file__).parent
CHAIN = [("a", "b"), ("b", "c"), ("c", "d")]
WORLD = ma.LinearSCM(dict.fromkeys(CHAIN, 0.8))


def rows(shifts, count=200, seed=0):
    """Interleaved controls and conditions, each of which shifts some nodes."""
    rng = np.random.default_rng(seed)
    target = rng.permutation(np.repeat(["", *shifts], count))
    shift = {n: sum(one.get(n, 0) * (target == t) for t, one in shifts.items()) for n in "abcd"}
    return WORLD.simulate(len(target), shift=shift, rng=rng).assign(target=target)


@pytest.mark.slow
def test_rows_with_several_targets_test_the_edges_that_only_one_can_reach():
    data = rows({"a+c": {"a": 2, "c": 2}})
    assert ma.orient(data, CHAIN).edges == [("c", "d")]  # b could be moved by either
    assert ("a", "b") in ma.orient(data, CHAIN, known=[("b", "c")]).edges
    assert "200 rows act on several" in ma.orient(data, CHAIN, paired=True).notes[0]


def test_rows_with_several_targets_never_count_as_a_lack_of_effect():
    data = rows({"b+c": {"b": 2, "c": -1.6}}, count=500)  # the two cancel in c, and so in d
    assert ma.orient(data, CHAIN, effect=0.3).edges == []


def test_an_effect_must_exceed_the_shams():
    data = rows({"b": {"b": 5}, "solvent": {}})
    data.loc[data["target"] != "", "a"] += 0.8  # the solvent of every treatment
    assert ("b", "a") in ma.orient(data[data["target"] != "solvent"], CHAIN).edges
    found = ma.orient(data, CHAIN, sham="solvent")
    assert found.edges == [("b", "c")]
    assert "A sham moves a" in found.notes[0]
    assert "unused: b → a" in found.notes[1]


def test_a_sham_that_does_nothing_costs_nothing():
    found = ma.orient(rows({"b": {"b": 1}, "solvent": {}}), CHAIN, sham=["solvent"])
    assert (found.edges, found.notes) == ([("b", "c")], ())


def test_a_treatment_that_moves_a_node_upstream_or_out_of_turn():
    data = rows({"c": {"c": 2, "a": 2, "b": -1.6}})
    assert "descendants: c (a)" in ma.orient(data, CHAIN, known=[("a", "b")]).notes[0]
    assert "explains: c (a" in ma.orient(data, CHAIN).notes[0]


@pytest.mark.parametrize("change", [lambda x: x, np.exp, np.round, np.tanh])
@pytest.mark.slow
def test_sound_treatments_are_seldom_doubted(change):
    notes = []
    for seed in range(15):
        data = rows({"a": {"a": 2}, "b": {"b": 1}}, seed=seed)
        data[list("abcd")] = change(data[list("abcd")] / 2)
        notes += ma.orient(data, CHAIN).notes
    assert len(notes) <= 2


@needs_shared
def test_the_akt_inhibitor_is_doubted_on_its_own():
    cells = pd.read_csv(SHARED / "data/sachs/cells.csv")
    cells = cells[cells["condition"].isin(["cd3cd28", "cd3cd28+aktinhib"])]
    cells["target"] = cells["condition"].map({"cd3cd28+aktinhib": "akt"})
    consensus = pd.read_csv(SHARED / "data/sachs/consensus.csv")
    assert "off-target" in ma.orient(cells, consensus).notes[-1]
    notes = ma.orient(cells, consensus, known=consensus).notes
    assert "cannot be their descendants: akt" in notes[-1]


def test_a_learnt_arrow_is_only_a_guess():
    """Controls from a collider mislead PC; the experiment shows that c moves b."""
    misleading = ma.LinearSCM({("a", "c"): 1, ("b", "c"): 1})
    start = learn_graph(misleading.simulate(1000, rng=0))
    assert set(start.directed) == {("a", "c"), ("b", "c")}
    data = rows({"c": {"c": 2}}).drop(columns="b").rename(columns={"d": "b"})
    found = ma.orient(data, start)
    assert (found.edges, found.undecided) == ([("c", "b")], [("a", "c")])
    assert "the learnt guess was a → c" in repr(found)
    assert "only guesses to be tested" in found.guarantee
    assert set(ma.orient(data, start, known=[("c", "a")]).edges) == {("c", "a"), ("c", "b")}


@pytest.mark.parametrize(
    ("method", "seed"),
    [("pc", 17), ("pc", 2), ("pc", 3), pytest.param("ges", 2, marks=pytest.mark.slow)],
)
def test_names_and_the_order_of_columns_change_no_learnt_arrow(method, seed):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.uniform(0.4, 1, (6, 6)) * (rng.random((6, 6)) < 0.5), 1)
    data = pd.DataFrame(rng.normal(size=(300, 6)) @ np.linalg.inv(np.eye(6) - weights))
    found = learn_graph(data, method=method)
    renamed = learn_graph(data.rename(columns=lambda k: 5 - k).iloc[:, ::-1], method=method)
    assert {(5 - a, 5 - b) for a, b in renamed.directed} == set(found.directed)
    assert len(renamed.undirected) == len(found.undirected)


@pytest.mark.parametrize("method", ["pc", "ges"])
@pytest.mark.parametrize("means", [[0, 2], [0, 2, 0]])
def test_text_beside_numbers(means, method):
    rng = np.random.default_rng(0)
    a, b = rng.integers(len(means), size=600), rng.normal(size=600)
    c = np.take(means, a) + b + rng.normal(size=600)
    data = pd.DataFrame({"a": np.take(["east", "north", "west"], a), "b": b, "c": c})
    assert sorted(learn_graph(data, method=method).directed) == [("a", "c"), ("b", "c")]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["pc", "ges"])
@pytest.mark.parametrize("knowledge", [{"forbidden": [("b", "a")]}, {"tiers": [["a"], ["b", "c"]]}])
def test_forbidden_arrows_and_tiers(knowledge, method):
    data = rows({"d": {"d": 1}}, count=500)
    start = learn_graph(data.query("target == ''")[list("abcd")], method=method, **knowledge)
    assert sorted(start.directed) == CHAIN
    assert ma.orient(data, start).edges == [("a", "b")]  # the rest follow only from what was learnt


def test_knowledge_overrules_the_data():
    data = ma.LinearSCM({("a", "c"): 1, ("b", "c"): 1}).simulate(500, rng=0)
    assert ("c", "a") in learn_graph(data, tiers=[["c"], ["a"]]).directed
    apart = learn_graph(data, forbidden=[("a", "c"), ("c", "a")])
    assert (apart.directed, apart.undirected) == ((), (("b", "c"),))


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        ({"forbidden": [("a", "z")]}, "forbidden names 'z'"),
        ({"tiers": ["a", "b"]}, "lists of columns"),
        ({"tiers": [["a"], ["a", "b"]]}, "tiers"),
    ],
)
def test_bad_knowledge(knowledge, message):
    with pytest.raises(ma.InputError, match=message):
        learn_graph(WORLD.simulate(50, rng=0), **knowledge)


def test_a_pdag_is_read_as_it_is_now():
    graph = PDAG([], [("a", "b"), ("b", "c")])
    graph.remove_edge("b", "a")
    graph.add_edge("c", "d")
    assert set(ma.Experiment(graph).start.directed) == set(CHAIN)


def test_an_old_record_goes_on_under_the_paired_test(cli):
    shutil.copy(HERE / "format-1.json", "lab.json")
    lab = ma.Experiment.load("lab.json")
    more = rows({"b": {"b": 1}}, count=30).assign(c="low")
    lab.tell(more)
    lab.save("again.json")
    assert json.loads(Path("again.json").read_text())["state"]["settings"]["paired"] is True
    assert type(lab._test.e_processes).__name__ == "PairedEProcesses"
    more.to_csv("more.csv", index=False)
    Path("e.csv").write_text("from,to\nb,a\nb,c\n")
    command = "orient", "more.csv", "--skeleton=e.csv", "--record=lab.json", "--json"
    assert "began with another test" in cli(*command, "--batch-column=d").err
    found = pd.DataFrame(cli(*command).json["table"])
    assert found["forward"].tolist() == pytest.approx(lab.result().table["forward"].tolist())


def test_a_record_with_batches_shams_and_several_targets_opens():
    lab = ma.Experiment.load(HERE / "format-1-ranks.json")
    assert lab.edges == [("c", "d")]
    fresh = ma.Experiment(CHAIN, batch="day", sham="solvent")
    fresh.tell(pd.read_csv(HERE / "format-1-ranks.csv"))
    assert lab.result().to_dict() == fresh.result().to_dict()
    assert lab.undo() == {None: 16, "a+c": 16, "solvent": 16}


@pytest.mark.slow
def test_the_command_with_batches_and_shams_across_days(cli):
    data = rows({"a": {"a": 2}, "a+c": {"a": 2, "c": 2}, "DMSO": {}}, count=60)
    data["Plate"] = np.arange(len(data)) // 80
    pd.DataFrame(CHAIN, columns=["from", "to"]).to_csv("e.csv", index=False)
    flags = "--skeleton=e.csv", "--batch-column=plate", "--sham=dmso", "--batch=8", "--json"
    for end in (100, 240, 240):
        data[:end].to_csv("t.csv", index=False)
        found = cli("orient", "t.csv", *flags, "--record=lab.json").json
    expected = ma.orient(data, CHAIN, batch="Plate", sham="DMSO").table
    assert [row["forward"] for row in found["table"]] == pytest.approx(expected["forward"].tolist())
    assert sum(step["rows"] for step in found["next"]) == 8
    data.assign(Plate=7).to_csv("t.csv", index=False)
    assert "in the record already" in cli("orient", "t.csv", *flags, "--record=lab.json").err
    own_plates = cli("orient", "t.csv", *flags, "--batch-column=target").json
    assert "share no batch" in own_plates["notes"][0]


def test_the_command_learns_with_knowledge(cli):
    Path("f.csv").write_text("cause,effect\nwarmth,lamp\n")
    command = "orient", EXAMPLES / "greenhouse.csv", "--learn=pc", "--record=lab.json", "--json"
    knowledge = "--forbidden=f.csv", "--tier=growth", "--tier=fruit"
    first, again = (cli(*command, *knowledge).json for _ in range(2))
    assert first["table"] == again["table"]
    assert ["growth", "fruit"] in first["edges"]
    assert [row["why"] for row in first["table"] if row["first"] == "growth"] == [""]  # no guess
    assert "only guesses" in again["guarantee"]
