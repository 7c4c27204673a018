"""Orienting tables as users have them, verdicts, exports, and ask and tell."""

import itertools
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from pgmpy.base import PDAG
from support import EXAMPLES

import multiagentic as ma
from multiagentic.discovery import learn_graph

CHAIN = [("a", "b"), ("b", "c")]
GREENHOUSE = pd.read_csv(EXAMPLES / "greenhouse.csv")
EDGES = pd.read_csv(EXAMPLES / "greenhouse-edges.csv").to_numpy().tolist()


def moving(*arrows, count=80):
    """Rows in which acting on each cause moves the effects listed, and nothing else."""
    rng = np.random.default_rng(0)
    targets = np.repeat(["", *dict.fromkeys(cause for cause, _ in arrows)], count)
    data = pd.DataFrame(rng.normal(size=(len(targets), 4)), columns=list("abcd"))
    for cause, effect in arrows:
        data[effect] += 5 * (targets == cause)
    return data.assign(target=targets)


def statuses(found):
    return {row.first + row.second: row.status for row in found.table.itertuples()}


def test_meek_rules_apply_only_to_an_essential_graph():
    data = moving(("a", "b"))
    assert statuses(ma.orient(data, CHAIN)) == {"ab": "tested", "bc": "open"}
    for start in (ma.essential_graph(CHAIN), PDAG([], CHAIN)):
        assert statuses(ma.orient(data, start)) == {"ab": "tested", "bc": "implied"}
    found = ma.orient(data, [*CHAIN, ("c", "a")], known=[("b", "c")])
    assert statuses(found) == {"bc": "given", "ab": "tested", "ac": "implied"}


@pytest.mark.parametrize(
    ("arrows", "start", "why", "count"),
    [
        (["ab", "ba"], CHAIN, "both directions", 1),
        (["ba"], ma.PartialGraph(CHAIN[:1], []), "against the start", 1),
        (["ab", "bc", "ca"], [*CHAIN, ("a", "c")], "cycle", 3),
        (["ab", "cb"], ma.essential_graph(CHAIN), "v-structure", 2),
        (["ab", "dc"], ma.essential_graph([*CHAIN, ("c", "d")]), "no graph", 2),
    ],
)
def test_contradictions_are_shown(arrows, start, why, count):
    with pytest.warns(ma.ResultWarning) as caught:
        found = ma.orient(moving(*arrows), start)
    assert f"conflicts on {count} edge" in str(caught[0].message)
    assert (found.edges, len(found.conflicts)) == ([], count)
    assert found.table["why"].str.contains(why).sum() == count
    assert len(found.to_dag(guess=True).edges) == len(found.table)


@pytest.mark.slow
@pytest.mark.parametrize("paired", [False, True])
def test_order_units_and_batches_change_nothing(paired):
    """Only the paired test is blind to how the targets interleave."""
    found = ma.orient(GREENHOUSE, EDGES, paired=paired)
    assert len(found.edges) >= 5
    logged = GREENHOUSE.apply(lambda c: c if c.name == "target" else np.log(c))
    grouped = GREENHOUSE.sort_values("target", kind="stable") if paired else GREENHOUSE
    for other in (GREENHOUSE.iloc[:, ::-1], logged, grouped, GREENHOUSE.fillna("")):
        assert ma.orient(other, EDGES, paired=paired).to_dict() == found.to_dict()
    assert set(ma.orient(GREENHOUSE, [edge[::-1] for edge in EDGES[::-1]]).edges) == set(
        found.edges
    )
    lab = ma.Experiment(EDGES, paired=paired)
    for first in range(0, len(grouped), 23):
        lab.tell(grouped.iloc[first : first + 23])
        lab.save("lab.json")
        lab = ma.Experiment.load("lab.json") if first % 5 == 0 else lab
    assert lab.result().to_dict() == found.to_dict()


def test_a_row_touches_only_its_nodes_edges():
    lab = ma.Experiment(EDGES)
    lab.tell(GREENHOUSE)
    before = lab._test.e_processes.state.copy()
    lab.tell(GREENHOUSE.head(1).assign(target="warmth"))
    changed = (lab._test.e_processes.state != before).any(axis=0)
    assert {a for (a, _), one in zip(lab._problem.arrows, changed, strict=True) if one} == {
        "warmth"
    }


def test_each_control_is_used_once():
    data = moving(("a", "b")).iloc[77:]
    with pytest.warns(ma.ResultWarning, match="77 rows have no control"):
        found = ma.orient(data, CHAIN[:1], paired=True)
    assert found.edges == []
    assert found.table["forward"][0] < 3 * np.log(2)
    assert found.next[None] > 0


def test_rows_without_controls_are_reported_whatever_comes_next():
    lab = ma.Experiment(CHAIN, paired=True)
    lab.tell(moving(("a", "b")).iloc[77:])
    found = lab.result(rows=2)
    assert None not in found.next
    assert "77 rows have no control" in found.notes[0]


def test_a_least_effect_needs_categories_in_their_order():
    """In the order of their checksums these grades hardly move, which would reject a → b."""
    rng, target = np.random.default_rng(0), np.repeat(["", "a"], 1500)
    grades = np.concatenate(
        [rng.choice(3, 1500, p=p) for p in ([0.4, 0.45, 0.15], [0.2, 0.2, 0.6])]
    )
    data = pd.DataFrame({"a": 0, "b": grades, "target": target})
    for column in (grades, pd.Categorical(grades), grades.astype(str)):
        assert ma.orient(data.assign(b=column), CHAIN[:1], effect=0.3).edges == CHAIN[:1]
    with pytest.raises(ma.InputError, match="numbered in their order"):
        ma.orient(data.assign(b=np.array(["poor", "fair", "good"])[grades]), CHAIN[:1], effect=0.3)


def test_categories_spread_and_gaps():
    rng, target = np.random.default_rng(0), np.repeat([np.nan, 1], 300)
    data = pd.DataFrame({1: 0, 2: rng.normal(0, np.where(target == 1, 0.3, 1)), "target": target})
    data[3] = np.where(rng.random(600) < np.where(target == 1, 0.6, 0.2), "High", "low")
    data.loc[::7, [2, 3]] = None
    assert ma.orient(data, [(2, 1), (3, 1)]).edges == [(1, 2), (1, 3)]


def test_a_least_effect_orients_from_the_effects_side():
    data = moving(("b", "d"), count=300)
    assert ma.orient(data, CHAIN[:1]).edges == []
    with pytest.warns(ma.ResultWarning, match="hidden common cause.*use robust"):
        assert ma.orient(data, CHAIN[:1], effect=0.4).edges == [("a", "b")]


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda d: d.assign(c=d["c"] - np.minimum(d.index, 200) / 40), {}, "earlier half in c\\."),
        (lambda d: d.assign(c=d["c"] * 2), {"sigma": 1, "effect": 1}, "more than sigma.*: c\\."),
        (lambda d: d.assign(c=d["c"] + 1), {"sigma": 1, "effect": 1}, "stated means.*: c\\."),
        (lambda d: d.assign(target=["a+c", "d", *d["target"][2:]]), {}, "2 rows act on several"),
    ],
)
def test_refuted_assumptions_are_reported(change, settings, message):
    data = moving(("a", "b"), count=200)
    assert ma.orient(data, CHAIN, **settings).notes == ()
    with pytest.warns(ma.ResultWarning) as caught:
        ma.orient(change(data), CHAIN, **settings)
    assert re.search(message, str(caught[0].message))


def test_exports():
    data = moving(("a", "b")).rename(columns={"c": '$c"\\'})
    found = ma.orient(data, [("b", "a"), ("b", '$c"\\')])
    assert set(found.to_networkx().edges) == {("a", "b"), ("b", '$c"\\'), ('$c"\\', "b")}
    assert (found.to_pgmpy().directed_edges, len(found.to_pgmpy().undirected_edges)) == (
        {("a", "b")},
        1,
    )
    assert r'n2 [label="$c\"\\"]' in found.to_dot()
    assert "n1 -> n0 [];" in found.to_dot()
    with pytest.raises(ma.InputError, match="no direction"):
        found.to_dag()
    (drawing := found.plot()).savefig("graph.png")
    assert drawing.axes[1].lines[0].get_ydata()[-1] == pytest.approx(found.table["forward"][0])
    pyplot.close(drawing)
    assert "no intervention has an off-target effect" in repr(found)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["pc", "ges"])
def test_a_learnt_start(method):
    edges = [("a", "c"), ("b", "c"), ("c", "d"), ("e", "a")]
    data = ma.LinearSCM(dict.fromkeys(edges, 0.8)).simulate(3000, rng=0)
    for table in (data, data.iloc[:, ::-1] * 1e6):
        graph = learn_graph(table, method=method)
        assert (set(graph.directed), graph.undirected) == (set(edges[:3]), (("a", "e"),))


@pytest.mark.slow
@pytest.mark.parametrize("is_raw", [False, True])
def test_the_policy_is_cheaper_than_uniform_turns(is_raw):
    edges = [(0, 1), (0, 2), (0, 3), (0, 4), (4, 5), (4, 6)]
    scm, spent = ma.LinearSCM(dict.fromkeys(edges, 0.8)), np.zeros(2)
    settings = {} if is_raw else {"effect": 0.8, "sigma": 1.5}
    for seed, is_uniform in itertools.product(range(8), (0, 1)):
        lab, rng = ma.Experiment(edges, **settings), np.random.default_rng(seed)
        while plan := lab.ask(rows=24):
            plan = dict.fromkeys([*range(7), *[None] * is_raw], 3) if is_uniform else plan
            target = np.repeat(list(plan), list(plan.values()))
            shift = {node: 1.0 * (target == node) for node in range(7)}
            lab.tell(scm.simulate(len(target), shift=shift, rng=rng).assign(target=target))
            spent[is_uniform] += len(target)
    assert spent[0] < spent[1]


def test_the_policy_heeds_costs():
    plan = ma.Experiment(CHAIN, costs={"b": np.inf, "c": 3}, sigma=1, effect=1).ask(rows=390)
    assert plan == {"a": 295, "c": 95}
    assert ma.Experiment(CHAIN, costs=np.inf).ask() == {}


def test_a_record_of_format_1_opens():
    lab = ma.Experiment.load(Path(__file__).with_name("format-1.json"))
    assert (lab.edges, lab.ask(rows=2)) == ([("a", "b")], {"b": 2})


def test_a_bad_batch_loses_nothing():
    lab = ma.Experiment(CHAIN)
    lab.tell(data := moving(("a", "b")))
    before = lab.result().to_dict()
    with pytest.raises(ma.InputError, match="numbers in one batch and text in another"):
        lab.tell(data.assign(c="low"))
    assert lab.result().to_dict() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": moving().assign(target="e")}, "empty for controls, but names 'e'"),
        ({"data": moving().drop(columns="c")}, "no column for the node 'c'"),
        ({"data": moving().assign(c=np.inf)}, "'c' has an infinity"),
        ({"data": moving().assign(c=["<0.1", *range(79)])}, "has '<0.1'"),
        ({"data": moving().to_numpy()}, "DataFrame"),
        ({"target": "node"}, "a column 'node'"),
        ({"skeleton": []}, "no nodes"),
        ({"skeleton": [("a", "a")]}, "itself"),
        ({"skeleton": PDAG([], list(nx.cycle_graph("abcd").edges))}, "no essential graph"),
        ({"known": [("a", "c")]}, "not an edge"),
        ({"alpha": 1}, "alpha"),
        ({"sigma": 1}, "need effect"),
        ({"sigma": 0, "effect": 1}, "each sigma"),
        ({"sigma": {"a": 1}, "effect": 1}, "leaves out 'b'"),
        ({"effect": 2}, "effect"),
        ({"trees": 4}, "need sigma"),
        ({"trees": 99, "sigma": 1, "effect": 1}, "64 paths"),
        ({"costs": {"z": 1}}, "names 'z'"),
        ({"batch": "plate"}, "no column 'plate'"),
        ({"batch": "a"}, "not a node"),
        ({"batch": ["d"]}, "name of a column"),
        ({"batch": "d", "data": moving().assign(d=[None, *range(79)])}, "empty in 1 of them"),
        ({"batch": "d", "sigma": 1, "effect": 1}, "need the rank tests"),
        ({"sham": "a"}, "acts on no node"),
        ({"fixed_time": True, "effect": 0.5}, "takes neither"),
        ({"skeleton": PDAG([], CHAIN, latents=["b"])}, "latent"),
        ({"costs": 0}, "each cost"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ma.InputError, match=message):
        ma.orient(**{"data": moving(), "skeleton": CHAIN} | change)
