"""The ask-and-tell record and its files of questions."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import multiagentic as ma
from multiagentic import records
from multiagentic.tables import questions
from multiagentic.tables.table import Format


def test_a_batch_is_told_whole_or_not_at_all():
    record = records.Record(list("abcd"))
    record.tell([0, 1], [1, 0])
    with pytest.raises(ma.InputError, match="a has been answered both"):
        record.tell([2, 0], [1, -1])
    assert record.answers == {0: 1, 1: 0}
    record.tell([2, 1, 0], [1, -1, 1])
    assert [list(part) for part in record.labelled()] == [[0, 2, 1], [True, True, False]]


def test_a_record_comes_back():
    record = records.Record([7, "x", 9])
    record.pending = [1, 2]
    record.tell([2, 0], [-1, 0])
    record.save("r.json", "job", {"own": {"sizes": [1.5, None]}})
    with records.opened("r.json", "job") as (loaded, state):
        assert (loaded.ids, loaded.answers, loaded.pending) == ((7, "x", 9), {2: -1, 0: 0}, [1])
        assert state == {"own": {"sizes": [1.5, None]}}


def reopened(path):
    with records.opened(path, "job") as (record, _):
        return record


def test_a_stale_writer_is_refused_and_loses_nothing():
    records.Record("abc").save("r.json", "job", {})
    first, second = reopened("r.json"), reopened("r.json")
    first.tell([0], [1])
    second.tell([1], [-1])
    first.save("r.json", "job", {})
    with pytest.raises(ma.InputError, match=r"has changed since.*r\.unmerged-1\.json"):
        second.save("r.json", "job", {})
    first.tell([2], [1])
    first.save("r.json", "job", {})
    assert reopened("r.json").answers == {0: 1, 2: 1}
    assert reopened("r.unmerged-1.json").answers == {1: -1}


def test_writers_that_hold_the_lock_take_turns():
    records.Record(range(12)).save("r.json", "job", {})

    def answer(row):
        with records.locked("r.json"):
            record = reopened("r.json")
            record.tell([row], [1])
            record.save("r.json", "job", {})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(answer, range(12)))
    assert sorted(reopened("r.json").answers) == list(range(12))


def test_a_record_in_long_use_is_refused(monkeypatch):
    monkeypatch.setattr(records, "LONGEST_WAIT", 0)
    with records.locked("r.json"), ThreadPoolExecutor(1) as pool:
        other = pool.submit(records.Record("a").save, "r.json", "job", {})
        with pytest.raises(ma.InputError, match="in use by another command"):
            other.result()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade"),
        ({"job": "other"}, "record of 'other'"),
        ({"format": None}, "not a saved record"),
        ({"answers": [[5, 1]]}, "damaged: 5 is not a position"),
    ],
)
def test_a_file_that_cannot_be_opened(change, message):
    records.Record([1]).save(path := Path("r.json"), "job", {})
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ma.InputError, match=message), records.opened(path, "job"):
        pass


@pytest.mark.parametrize("name", ["q.csv", "q.xlsx"])
def test_questions_come_back_as_answers(name):
    ids = ["007", "=1+1", "7", "-3"]
    questions.write_questions(name, "key", ids, pd.DataFrame({"Answer": range(4)}), Format())
    assert questions.read_answers(name, "key", ids, Format()) == ([], [])
    is_csv = name.endswith("csv")
    filled = (pd.read_csv if is_csv else pd.read_excel)(name, dtype=str)
    assert list(filled) == ["key", "answer", "Answer (given)"]
    filled["answer"] = ["YES", " no", "", "skip"]
    filled.assign(key=ids).to_csv("a.csv", sep=";", index=False)
    assert questions.read_answers("a.csv", "key", ids, Format(), skips=True) == (
        [0, 1, 3],
        [1, -1, 0],
    )
    with pytest.raises(ma.InputError, match=r"row 5.*'skip' is not yes or no"):
        questions.read_answers("a.csv", "key", ids, Format())


def test_predictions_are_matched_by_id():
    Path("p.csv").write_text("ID,tree,net\nb,yes,0\na,no,1\n")
    found = questions.read_predictions("p.csv", "id", ["a", "b"], Format())
    assert found.T.to_dict("list") == {"tree": [False, True], "net": [True, False]}
    with pytest.raises(ma.InputError, match="no row has the id 'b'"):
        questions.read_predictions("p.csv", "id", ["a", "c"], Format())
