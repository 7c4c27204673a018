"""Files told across days: no row counts twice, and no new row is taken for an old one."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import multiagentic as ma
from multiagentic.discovery.duplicates import tell_once

CHAIN = [("a", "b"), ("b", "c")]
KINDS = ["exact", "rounded", "binary", "rare"]


def draw(kind, count, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(count, 3)).cumsum(axis=1)
    values = {"exact": z, "rounded": z.round(1), "binary": z > 0, "rare": z > 2.5}[kind]
    data = pd.DataFrame(values, columns=list("abc"), dtype=float)
    return data.assign(target=rng.choice(["", "a", "b"], count))


def told(*files):
    lab = ma.Experiment(CHAIN)
    for name, rows in files:
        tell_once(lab, rows, "target", Path(name))
    return lab


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_grows_by_a_few_rows(kind):
    data = draw(kind, 60)
    data.loc[[4, 59], "target"] = "a+c"
    lab = told(*(("log", data[:end]) for end in (1, 1, 2, 5, 5, 12, 12, 13, 60, 60)))
    assert (lab._log.size, lab._log.unused) == (58, 2)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [1, 7, 300])
def test_new_batches_are_all_kept(kind, size):
    assert told(*((str(day), draw(kind, size, day)) for day in range(15)))._log.size == 15 * size


@pytest.mark.parametrize("kind", KINDS[:3])
def test_copies_and_longer_copies_count_once(kind):
    data = draw(kind, 400)
    parts = data[:100], data[100:200], data[100:200], data[:300], data[200:], data
    assert told(*zip("abcdef", parts, strict=True))._log.size == 400


def test_a_rare_level_with_many_decimals_proves_no_copy():
    days = [draw("binary", 100, day) for day in range(2)]
    for day in days:
        day.loc[50] = [1 / 3, 1 / 3, 1 / 3, "a"]
    assert told(*zip("ab", days, strict=True))._log.size == 200


def test_a_match_that_may_be_chance_is_left_to_the_user():
    data = draw("rare", 40).assign(a=0, b=0, c=0)
    with pytest.raises(ma.InputError, match="vary too little"):
        told(("a", data), ("b", data))
    assert told(("a", data), ("a", pd.concat([data, data])))._log.size == 80


def test_a_spreadsheets_rounding_makes_no_row_new():
    data = draw("exact", 50)
    assert told(("a", data), ("b", data.round(14)), ("c", data[7:8]))._log.size == 50


def test_one_name_for_each_days_rows():
    assert told(*(("today", draw("exact", 30, day)) for day in range(3)))._log.size == 90
    with pytest.raises(ma.InputError, match="give the file a new name"):
        told(*(("today", draw("binary", 30, day)) for day in range(2)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.assign(a=d["a"].mask(d.index == 30, 9)),
        lambda d: d.drop(3),
        lambda d: d.replace({"target": {"a": "c"}}),
    ],
)
def test_an_edited_file_is_refused_however_much_it_has_grown(kind, change):
    data = draw(kind, 2000)
    with pytest.raises(ma.InputError, match="in the record already"):
        told(("a", data[:200]), ("b", change(data)))


@pytest.mark.parametrize(("kind", "name"), [("exact", "b"), ("rounded", "b"), ("binary", "a")])
def test_a_sorted_file_is_refused(kind, name):
    data = draw(kind, 300)
    with pytest.raises(ma.InputError, match="record"):
        told(("a", data), (name, data.sort_values("c")))


def test_the_record_remembers_its_files_and_survives_a_refusal(cli):
    command = ["orient", "day.csv", "--skeleton", "edges.csv", "--record", "lab.json"]
    draw("binary", 6).to_csv("day.csv", index=False)
    for edges in ("a,b\nb,c", "C,b\nb,a"):
        Path("edges.csv").write_text(f"from,to\n{edges}\n")
        assert "After 6 rows" in cli(*command).out
    before = Path("lab.json").read_text()
    draw("binary", 6)[::-1].to_csv("day.csv", index=False)
    assert cli(*command).status == 2
    Path("edges.csv").write_text("from,to\na,b\na,c\n")
    assert "another graph" in cli(*command).err
    assert Path("lab.json").read_text() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state["settings"].update(means=[0], sigma=[1]),
        lambda state: state["settings"].update(costs=[1, 1]),
        lambda state: state["values"].pop(),
        lambda state: state.update(files={"a": 1}),
    ],
)
def test_a_damaged_record(damage):
    lab = ma.Experiment(CHAIN, sigma=2, effect=1)
    lab.tell(draw("exact", 5))
    lab.save("lab.json")
    saved = json.loads(Path("lab.json").read_text())
    damage(saved["state"])
    Path("lab.json").write_text(json.dumps(saved))
    with pytest.raises(ma.InputError, match="is damaged"):
        ma.Experiment.load("lab.json")
