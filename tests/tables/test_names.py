"""Classes, states, players and groups are folded alike."""

from pathlib import Path

import pandas as pd
import pytest
from support import EXAMPLES

import multiagentic as ma
from multiagentic.tables.names import fold_names


def full_width(name):
    return "".join(chr(ord(letter) + 0xFEE0) for letter in name)


slips = pytest.mark.parametrize("slip", [lambda name: f"{name}.", full_width])


def with_slip(example, column, slip):
    """The example with a slip in its first row, and the note that this should give."""
    rows = pd.read_csv(EXAMPLES / f"{example}.csv")
    name = rows.loc[0, column]
    rows.loc[0, column] = slip(name)
    rows.to_csv("slip.csv", index=False)
    return f"{slip(name)!r} counts as {name!r}"


@pytest.mark.slow
@slips
def test_classes(cli, slip):
    note = with_slip("orchards", "grade", slip)
    flags = ["--target=grade", "--ignore=orchard", "--no-store", "--json"]
    clean, found = cli("value", EXAMPLES / "orchards.csv", *flags), cli("value", "slip.csv", *flags)
    assert found.json["payoffs"] == clean.json["payoffs"]
    assert note in " ".join(found.json["notes"])


@pytest.mark.slow
def test_a_test_file_whose_every_class_ends_in_a_full_stop(cli):
    rows = pd.read_csv(EXAMPLES / "orchards.csv").drop(columns="orchard")
    rows[:150].to_csv("train.csv", index=False)
    payoffs = []
    for ending in ("", "."):
        rows.assign(grade=rows["grade"] + ending)[150:].to_csv("test.csv", index=False)
        flags = ["--target=grade", "--test=test.csv", "--no-store", "--json"]
        payoffs.append(cli("value", "train.csv", *flags).json["payoffs"])
    assert payoffs[0] == payoffs[1]


@slips
def test_states(slip):
    note = with_slip("pump", "state", slip)
    clean, found = ma.read_mdp(EXAMPLES / "pump.csv"), ma.read_mdp("slip.csv")
    assert found.to_table().equals(clean.to_table())
    with pytest.warns(ma.ResultWarning) as caught:
        ma.plan(found, discount=0.9).warn()
    assert any(note in str(one.message) for one in caught)


@slips
def test_players(slip):
    note = with_slip("towns", "coalition", slip)
    with pytest.warns(ma.ResultWarning, match=note):
        found = ma.read_game("slip.csv")
    assert ma.shapley(found).payoffs.equals(
        ma.shapley(ma.read_game(EXAMPLES / "towns.csv")).payoffs
    )


@slips
def test_groups(cli, slip):
    note = with_slip("applications", "sex", slip)
    flags = ["--group=sex", "--of=female", "--against=male", "--decisions=approved", "--json"]
    flags += ["--method=sampling", "--budget=50"]
    clean = cli("audit", EXAMPLES / "applications.csv", *flags)
    found = cli("audit", "slip.csv", *flags)
    assert found.json["interval"] == clean.json["interval"]
    assert note in " ".join(found.json["notes"])


def test_a_rare_near_twin_is_noted_and_kept():
    names = pd.Series(["table"] * 20 + ["juice"] * 20 + ["tabel"])
    folded, (note,) = fold_names(names, "the grades")
    assert folded.equals(names)
    assert "'tabel' is rare and looks like 'table'" in note


@pytest.mark.parametrize(
    ("common", "rare"),
    [("room 11", "room 12"), ("team A", "team B"), ("male", "female"), ("Aa", "aa")],
)
def test_names_that_are_meant_to_differ(common, rare):
    names = pd.Series([common] * 20 + [rare])
    folded, notes = fold_names(names, "the states", keep_case=True)
    assert folded.equals(names)
    assert notes == []


def test_a_failed_lookup_is_no_state():
    Path("a.csv").write_text("state,action,next_state,reward\nopen,sell,#N/A,5\n")
    with pytest.raises(ma.InputError, match="row 2, column 'next_state': '#N/A'"):
        ma.read_mdp("a.csv")
