"""From experiments, through the fit, to a ranking of rewards."""

from pathlib import Path

import pandas as pd
import pytest
from pgmpy.base import PDAG
from support import EXAMPLES

import multiagentic as ma

DATA, EDGES, KNOWN = (EXAMPLES / f"tutoring{end}.csv" for end in ("", "-edges", "-known"))
ROWS = pd.read_csv(DATA)
TRUE = ma.LinearSCM(
    {("a", "R"): 1, ("R", "b"): 1, ("c", "b"): 1.5}, noise={"b": 0.5}, intercepts={"R": 4}
)
QUICK = {"draws": 200, "chains": 2, "rng": 0}


def experiments():
    """Hard interventions, which would ruin a fit that took them for observations."""
    parts = [{}, {"a": 3}, {"R": 12}, {"c": -3}]
    return pd.concat(
        TRUE.simulate(300, do=do, rng=seed).assign(target="+".join(do))
        for seed, do in enumerate(parts)
    )


@pytest.mark.slow
def test_the_chain_recovers_the_true_degrees():
    data, agent = experiments(), ma.Agent(standardize=True)
    fit = ma.fit_scm(data, ma.orient(data, [("R", "a"), ("b", "R"), ("b", "c")]), **QUICK)
    found, true = (ma.rank_rewards(one, agent=agent).table["degree"] for one in (fit, TRUE))
    assert found.to_dict() == pytest.approx(true.to_dict(), abs=0.04)
    assert "1,200 rows, of which 900 intervene" in repr(fit)


def test_experiments_in_a_column_of_another_name_are_pointed_out():
    with pytest.warns(ma.ResultWarning) as caught:
        fit = ma.fit_scm(experiments().rename(columns={"target": "arm"}), TRUE.graph, **QUICK)
    assert "give target='arm'" in str(caught[0].message)
    assert fit.scm().weights["a", "R"] < 0.7


def test_rows_that_act_outside_the_graph_are_left_out():
    data = experiments().assign(heat=0)
    outside = data.head(50).assign(R=99, target=["heat", "a+heat"] * 25)
    with pytest.warns(ma.ResultWarning, match="outside the graph were left out: 50"):
        fit = ma.fit_scm(pd.concat([outside, data]), TRUE.graph, **QUICK)
    assert fit.scm().weights == pytest.approx(ma.fit_scm(data, TRUE.graph, **QUICK).scm().weights)


@pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")
@pytest.mark.parametrize(
    "graph",
    [
        lambda: ma.orient(experiments().query("target != 'R'"), TRUE.graph),
        lambda: ma.PartialGraph([("a", "R")], [("R", "b")], essential=False),
        lambda: PDAG([], [("R", "b")]),
        lambda: ma.incentives.RewardDiscovery(
            edges=(("a", "R"),), undecided=(("R", "b"),), episodes=2, notes=()
        ),
    ],
)
def test_an_edge_with_no_direction_is_refused(graph):
    with pytest.raises(ma.InputError, match=r"no direction yet for (R — b|b — R)\."):
        ma.fit_scm(experiments(), graph())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["g.csv", "g.xlsx"])
def test_the_commands_chain_as_the_library_does(cli, name):
    labels = ROWS["target"].fillna("usual").replace("drills", "workbook")
    spoilt = ROWS.head(9).assign(learning=999, target="fire alarm")
    table = pd.concat([ROWS.assign(target=labels), spoilt]).rename(columns={"target": "arm"})
    table.to_csv("t.csv", index=False)
    flags = "--target=arm", "--control=usual", "--map=workbook=drills", "--skip=fire alarm"
    reward = "reward", "t.csv", "--graph", name, "--outcome=learning", "--draws=200", "--json"
    cli("orient", "t.csv", "--skeleton", EDGES, "--out", name, *flags)
    assert "no direction yet for learning — test" in cli(*reward, *flags).err
    cli("orient", "t.csv", "--skeleton", EDGES, "--known", KNOWN, "--out", name, *flags)
    found = {one["name"]: one["degree"] for one in cli(*reward, *flags).json["rewards"]}
    graph = ma.orient(ROWS, pd.read_csv(EDGES), known=pd.read_csv(KNOWN))
    fit = ma.fit_scm(ROWS, graph, reward="learning", **QUICK)
    expected = ma.rank_rewards(fit, agent=ma.Agent(standardize=True)).table["degree"]
    assert found == pytest.approx(expected.to_dict(), abs=0.01)
    assert "give --target 'arm'" in cli(*reward).json["notes"][1]


@pytest.mark.parametrize(
    "text", ["from,to,directed\nhomework,learning,no\n", "first,second\nhomework,learning\n"]
)
def test_a_file_of_undirected_edges_is_never_read_as_arrows(cli, text):
    Path("g.csv").write_text(text)
    assert "no direction" in cli("reward", DATA, "--graph=g.csv", "--outcome=learning").err
    assert "no direction" in cli("orient", DATA, "--skeleton", EDGES, "--known=g.csv").err
