from pathlib import Path

import pandas as pd
import pytest
from support import EXAMPLES, SHARED, needs_shared

import multiagentic as ma
from multiagentic.reproduce.discovery import REAGENTS

DATA, EDGES = EXAMPLES / "greenhouse.csv", EXAMPLES / "greenhouse-edges.csv"
TABLE, START = pd.read_csv(DATA), ["--skeleton", EDGES]


def test_the_command_agrees_with_the_library(cli):
    found = cli("orient", DATA, *START, "--json", "--dot", "g.dot", "--out", "g.csv").json
    own = ma.orient(TABLE, pd.read_csv(EDGES).to_numpy().tolist())
    assert set(map(tuple, found["edges"])) == set(own.edges)
    assert Path("g.dot").read_text().count("->") == 7
    assert (pd.read_csv("g.csv")["directed"] == "yes").sum() == len(own.edges) < 7


def test_a_file_as_people_save_it(cli):
    labels = TABLE["target"].str.upper().fillna("Control").replace("LAMP", "LED")
    untidy = TABLE.assign(target=labels, note="x").rename(columns=str.title).iloc[:, ::-1]
    Path("t.csv").write_text("Trial 4\n\n" + untidy.to_csv(sep=";", decimal=",", index=False))
    command = ["orient", "t.csv", *START, "--decimal", ",", "--json"]
    assert "--map 'LED=NODE'" in cli(*command).err
    edges = cli(*command, "--map", "led=lamp").json["edges"]
    assert str(edges).lower() == str(cli("orient", DATA, *START, "--json").json["edges"])


@pytest.mark.slow
def test_batches_and_growing_files_count_each_row_once(cli):
    for name, rows in {"a": TABLE[:99], "b": TABLE[99:200], "c": TABLE, "d": TABLE[::-2]}.items():
        rows.to_csv(f"{name}.csv", index=False)
    command = [*START, "--record", "lab.json", "--json"]
    for name in "aabac":
        found = cli("orient", f"{name}.csv", *command).json
    assert found["table"] == cli("orient", DATA, *START, "--json").json["table"]
    assert "first 200 rows" in found["notes"][0]
    assert "in the record already" in cli("orient", "d.csv", *command).err
    assert "another alpha" in cli("orient", "c.csv", *command, "--alpha", 0.2).err
    assert (
        cli("orient", "c.csv", *command, "--cost", "mould=inf").json["next"][0]["target"] != "mould"
    )


@pytest.mark.slow
@pytest.mark.parametrize("names", [range(6), [f"e\u0301te\u0301 {k}" for k in range(6)]])
def test_numbered_nodes_and_combining_accents(cli, names):
    """pandas writes the target 3 as 3.0, since the controls leave gaps in its column."""
    name = dict(zip(TABLE.columns, names, strict=False))
    TABLE.assign(target=TABLE["target"].map(name)).rename(columns=name).to_csv("t.csv", index=False)
    (edges := pd.read_csv(EDGES).map(name.get)).to_csv("e.csv", index=False)
    plain = cli("orient", DATA, *START, "--json").json["edges"]
    expected = [[str(name[node]) for node in edge] for edge in plain]
    assert cli("orient", "t.csv", "--skeleton", "e.csv", "--json").json["edges"] == expected
    found = ma.orient(pd.read_csv("t.csv"), edges.astype(str).to_numpy().tolist())
    assert set(found.edges) == set(map(tuple, expected))


def test_labels_with_commas(cli):
    labels = TABLE["target"].fillna("lamp, off").replace({"warmth": "heater, 2 kW"})
    TABLE.assign(target=labels).to_csv("t.csv", index=False)
    flags = "--control", "lamp, off", "--map", "heater, 2 kW=warmth", "--json"
    assert cli("orient", "t.csv", *START, *flags).json == cli("orient", DATA, *START, "--json").json


def test_a_batch_in_which_a_category_is_always_none(cli):
    Path("e.csv").write_text("from,to\nrash,drug\n")
    for name, row in {"a": "0,none,\n", "b": "1,mild,drug\n"}.items():
        Path(f"{name}.csv").write_text("drug,rash,target\n" + row * 40)
        found = cli("orient", f"{name}.csv", "--skeleton", "e.csv", "--record", "lab.json")
    assert "drug → rash tested" in found.out


@pytest.mark.slow
@pytest.mark.parametrize("start", [["--skeleton", "e.csv"], ["--learn", "pc"]])
def test_another_spelling_of_a_category_is_no_effect(cli, start):
    Path("e.csv").write_text("from,to\nrash,drug\n")
    controls = "0,very mild,\n1,severe,\n" * 60
    treated = "1,very mild,drug\n1,severe,drug\n" * 50
    typed = treated.replace("very mild", "Very  mild").replace("severe", "severe.")

    def orient(rows):
        Path("t.csv").write_text("drug,rash,target\n" + controls + rows)
        return cli("orient", "t.csv", *start, "--json").json

    with pytest.warns(ma.ResultWarning, match="counts as") as caught:
        found = orient(typed)
    assert found == orient(treated)
    assert found["edges"] == []
    assert sum("'severe.' counts as 'severe'" in str(one.message) for one in caught) == 1


def test_row_numbers_are_not_learnt_from(cli):
    TABLE.to_csv("t.csv")
    assert "add --ignore 1" in cli("orient", "t.csv", "--learn", "pc").err


@pytest.mark.slow
def test_other_starts(cli):
    Path("p.csv").write_text("from,to,directed\nwarmth,lamp,no\nmoisture,warmth,no\n")
    Path("k.csv").write_text("cause,effect\nMould,fruit\n")
    Path("n.bif").write_text(
        "network n {\n}\n"
        + "".join(
            f"variable {n} {{\n type discrete [ 2 ] {{ x, y }};\n}}\n" for n in ("lamp", "warmth")
        )
        + "probability ( lamp | warmth ) {\n (x) 0.5, 0.5;\n (y) 0.5, 0.5;\n}\n"
        + "probability ( warmth ) {\n table 0.5, 0.5;\n}"
    )
    assert "an essential graph" in cli("orient", DATA, "--essential", "p.csv").out
    assert cli("orient", DATA, "--essential", "n.bif", "--json").json["edges"] == [
        ["lamp", "warmth"]
    ]
    assert "mould → fruit given" in cli("orient", DATA, *START, "--known", "k.csv").out
    for note in ("was learnt", "not learnt again"):
        assert note in cli("orient", DATA, "--learn", "pc", "--record", "a.json").out


@pytest.mark.slow
@needs_shared
def test_the_signalling_data(cli):
    folder = SHARED / "data/sachs"
    labels = ",".join(f"{label}={node}" for label, node in REAGENTS.items())
    found = cli(
        "orient",
        folder / "cells.csv",
        "--skeleton",
        folder / "consensus.csv",
        "--target",
        "condition",
        "--control",
        "cd3cd28",
        "--skip",
        "cd3cd28icam2",
        "--map",
        labels,
    )
    assert "mek → erk tested" in found.out
    assert "later half of the controls differs" in found.out
    assert "evidence against both directions" in found.out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "give one start"),
        (["--essential", EDGES], "needs the columns cause and effect"),
        (["--essential", "none.bif"], "No such file"),
        (["--learn", "fci"], "pc, ges"),
        ([*START, "--sigma", "wide"], "--sigma takes numbers"),
        ([*START, "--cost", "pump=2"], "no column 'pump'"),
        ([*START, "--map", "lamp"], "NAME=VALUE"),
        ([*START, "--dot", "g.txt"], ".dot"),
        ([*START, "--target", "node"], "node"),
    ],
)
def test_bad_input(cli, flags, message):
    failed = cli("orient", DATA, *flags)
    assert failed.status == 2
    assert message in failed.err
