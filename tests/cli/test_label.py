import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from labeling_support import brute_cost
from sklearn.naive_bayes import GaussianNB
from support import EXAMPLES

import multiagentic as ma
from multiagentic.tables import questions
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format

POOL, MODELS = EXAMPLES / "tumours.csv", EXAMPLES / "tumour_models.csv"
SMALL = ["label", "pool.csv", "--id", "key", "--candidates", "steps.csv"]


@pytest.fixture(autouse=True)
def files(own_folder):
    Path("pool.csv").write_text("key,text,fee,x\n007,=cheap,1,-1.5\n7,so [b]so,2,0\nc,dear,4,2\n")
    Path("steps.csv").write_text("key,none,one,two,all\nc,0,0,0,1\n7,0,0,1,1\n007,0,1,1,1\n")


@pytest.fixture
def typed(monkeypatch):
    return lambda *words: monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(words)))


def fill(path, answer):
    asked = pd.read_csv(path, dtype=str)
    asked.assign(answer=asked.iloc[:, 0].map(answer)).to_csv(path, index=False)


@pytest.mark.slow
def test_the_terminal(cli, typed):
    typed("u", "what", "Y", "undo", "n")
    done = cli(*SMALL, "--price", "fee")
    bill = brute_cost(np.tri(4, 3, -1, dtype=bool), [1, 2, 4])
    assert done.out.startswith(f"Asked one row at a time, the whole bill is at most {bill},")
    for text in ("text: so [b]so", "no answer to undo", "for 7, was undone", "candidates left: 2"):
        assert text in done.out
    assert "fee" not in done.out
    typed("yes")
    done = cli("label", "pool.csv", "--out", "all.csv", "--plot", "p.png")
    assert "one Spent: 3; labels: 2; skips: 0; candidates left: 1." in done.out
    assert Path("all.csv").read_text() == "key,answer,label\n007,yes,yes\n7,no,no\nc,,no\n"
    assert Path("p.png").stat().st_size


def test_every_answer_is_saved_before_the_next_question(cli, monkeypatch):
    saved = []

    def answer(_):
        saved.append(json.loads(Path("pool.labels.json").read_text())["answers"])
        return "n"

    monkeypatch.setattr("builtins.input", answer)
    cli(*SMALL)
    assert saved == [[], [[1, -1]]]


@pytest.mark.slow
@pytest.mark.parametrize("is_linear", [False, True])
def test_rounds_of_files(cli, is_linear):
    truth = pd.read_csv(MODELS, index_col="id")["tree on 5"]
    if is_linear:
        truth = pd.read_csv(POOL, index_col="id").eval("radius + texture / 3 > 21")
    line = ["label", POOL, *["--candidates", MODELS] * (not is_linear), "--ask=q.csv", "--batch=4"]
    found = cli(*line, "--json").json
    while found["questions"]:
        assert pd.read_csv("q.csv")["id"].tolist() == found["questions"]
        fill("q.csv", truth)
        found = cli(*line, "--tell=q.csv", "--out=o.csv", "--json").json
    assert (found["status"], found["spent"] < 40) == ("identified", True)
    assert ((pd.read_csv("o.csv", index_col="id")["label"] == "yes") == truth).all()
    assert ("A linear model" if is_linear else "tree on 5") in cli("label", POOL).out


def test_questions_keep_text_and_numbers(cli):
    cli(*SMALL, "--ask=q.csv", "--batch=3", "--ignore=fee")
    assert "007,,'=cheap,-1.5\n" in Path("q.csv").read_text()


def test_answers_are_not_overwritten_or_half_recorded(cli):
    cli(*SMALL, "--ask=q.csv", "--batch=3")
    fill("q.csv", {"007": "no", "7": "skip", "c": "yes"})
    assert "has answers that are not in the record" in cli(*SMALL, "--ask=q.csv").err
    done = cli(*SMALL, "--tell=q.csv", "--ask=q.csv")
    assert (done.status, "007 (no), c (yes)" in done.err) == (2, True)
    assert cli(*SMALL, "--json").json["answers"] == []
    assert "skip" in Path("q.csv").read_text()


def test_undo_and_another_method(cli):
    Path("a.csv").write_text("Answers\n\nKEY;Answer\n7;SKIP\n007;Yes\n")
    assert cli(*SMALL, "--tell=a.csv", "--json").json["candidates"] == ["all"]
    assert cli(*SMALL, "--method=bisect", "--ask=q.csv", "--json").json["questions"] == ["c"]
    assert len(cli(*SMALL, "--undo", "--json").json["answers"]) == 1


def test_two_tasks(cli):
    Path("other.csv").write_text("key,p,q\n007,0,0\n7,1,0\nc,1,0\n")
    line = [*SMALL, "--candidates=other.csv", "--charge=all", "--json"]
    cli(*line, "--ask=q.csv", "--batch=3")
    fill("q.csv", lambda id: "yes" if id.endswith("steps") else "no")
    found = cli(*line, "--tell=q.csv").json
    assert (found["candidates"], found["spent"]) == ({"steps": ["all"], "other": ["q"]}, 3)


def test_a_noisy_answer_counts_once(cli):
    line = [*SMALL, "--noise=0.1", "--json"]
    cli(*line, "--ask=q.csv")
    fill("q.csv", lambda _: "yes")
    for _ in range(2):
        found = cli(*line, "--tell=q.csv", "--ask=next.csv").json
        assert (found["spent"], found["remaining"], found["questions"]) == (1, 4, ["7"])
    assert "7 #2," in Path("next.csv").read_text()
    fill("next.csv", lambda _: "yes")
    assert cli(*line, "--tell=next.csv", "--ask=q.csv").json["remaining"] == 2


def test_a_noisy_file_may_be_told_as_it_fills(cli):
    line = [*SMALL, "--noise=0.1", "--tell=a.csv", "--json"]
    for rows, spent in (("7,y\n7,y\nc,skip", 1), ("7,y\nc,n\n007,s", 2), ("007,s\nc,n", 2)):
        Path("a.csv").write_text(f"key,answer\n{rows}\n")
        found = cli(*line).json
        assert found["spent"] == spent
    assert [one["answer"] for one in found["answers"]] == ["yes", "skip", "no", "skip"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "old", "new", "flags", "message"),
    [
        ("steps.csv", "c,0,0,0", "c,0,0,1", [], "candidates of pool.labels.json differ"),
        ("steps.csv", "c,0,0,0,1\n", "", [], "the id c is missing"),
        ("pool.csv", "", "", ["--price=2"], "begun with another --price"),
        ("pool.csv", "", "", ["--ask=steps.csv"], "overwrite the input"),
        ("pool.csv", "", "", ["--record=pool.csv"], "not a saved record"),
        ("pool.csv", "", "", ["--record=r.json", "--price=cost"], "neither a number nor a column"),
        ("pool.csv", "dear,4", "dear,0", ["--record=r.json", "--price=fee"], "not 0 (row c)"),
        ("pool.csv", "\nc,", "\n7,", [], "7 is listed twice"),
        ("pool.labels.json", '"terms"', '"other"', [], "damaged"),
    ],
)
def test_bad_input(cli, name, old, new, flags, message):
    cli(*SMALL, "--json")
    Path(name).write_text(Path(name).read_text().replace(old, new))
    done = cli(*SMALL, *flags, "--json")
    assert (done.status, message in done.err) == (2, True), done.err


def test_a_row_is_finished_for_every_task(cli, typed):
    Path("a.csv").write_text("key,p,q\n007,0,0\n7,1,0\nc,0,0\n")
    Path("b.csv").write_text("key,r,s\n007,1,1\n7,1,1\nc,1,1\n")
    typed("y", "y")
    done = cli(*SMALL[:4], "--candidates=a.csv", "--candidates=b.csv", "--charge=all")
    assert "key 7: b?" in done.out
    assert "Spent: 1; labels: 2; skips: 0; candidates left: 1. No more" in done.out


def test_a_pool_of_one_column(cli):
    Path("texts.csv").write_text('text\nfirst\n"second, longer"\nthird\n')
    Path("models.csv").write_text("p,q\n0,0\n1,0\n1,1\n")
    cli("label", "texts.csv", "--candidates=models.csv", "--ask=q.csv")
    assert Path("q.csv").read_text() == 'row,answer,text\n2,,"second, longer"\n'


@pytest.mark.parametrize("word", ["declined", "Refused"])
def test_a_word_that_may_mean_no_or_skip(cli, typed, word):
    Path("a.csv").write_text(f"key,answer\n7,{word}\n")
    done = cli(*SMALL, "--tell=a.csv")
    assert (done.status, f"row 2, column 'answer': '{word}' could mean" in done.err) == (2, True)
    typed(word, "what")
    shown = cli(*SMALL).out
    assert "could mean a no or a skip" in shown
    assert "'what' is none of these" in shown
    assert cli(*SMALL, "--json").json["answers"] == []
    # An audit has no skips, so there it is a no.
    assert questions.read_answers("a.csv", "key", [7], Format()) == ([0], [-1])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_reply_is_read_under_the_flags_of_the_pool(cli, encoding):
    Path("p.csv").write_text("id:x\nné:1\n", encoding=encoding)
    line = ["label", "p.csv", "--separator=:", f"--encoding={encoding}", "--json"]
    cli(*line, "--ask=q.csv")
    reply = Path("q.csv").read_text(encoding=encoding).replace("::", ":yes:")
    Path("q.csv").write_text(reply, encoding=encoding)
    assert cli(*line, "--tell=q.csv").json["answers"] == [{"id": "né", "answer": "yes"}]


def test_questions_that_cannot_be_written(cli):
    pd.DataFrame({"answer": ["é", "ü"], "x": [1, 2]}).to_excel("p.xlsx", index=False)
    assert (
        "cannot be written as ascii"
        in cli("label", "p.xlsx", "--ask=q.csv", "--encoding=ascii").err
    )
    line = ["label", "p.xlsx", "--ask=q.csv", "--id=answer", "--record=r.json"]
    assert "ids cannot be named 'answer'" in cli(*line).err


@pytest.mark.parametrize(
    ("first", "message"), [("skip", "not in the record"), ("no", "yes and no")]
)
def test_a_changed_answer_is_not_overwritten(cli, first, message):
    cli(*SMALL, "--ask=q.csv")
    fill("q.csv", lambda _: first)
    cli(*SMALL, "--tell=q.csv")
    fill("q.csv", lambda _: "yes")
    assert message in cli(*SMALL, "--ask=q.csv").err
    assert ",yes," in Path("q.csv").read_text()


def test_a_pool_without_ids_must_keep_its_order(cli):
    Path("texts.csv").write_text("text\nfirst\nsecond\nthird\n")
    Path("models.csv").write_text("p,q\n0,0\n1,0\n1,1\n")
    cli("label", "texts.csv", "--candidates=models.csv", "--json")
    Path("texts.csv").write_text("text\nsecond\nfirst\nthird\n")
    assert "rows have moved" in cli("label", "texts.csv", "--ask=q.csv").err
    Path("texts.csv").write_text("text\nFirst\nsecond\nthird\n")
    assert "1 row(s) of texts.csv have changed" in cli("label", "texts.csv", "--ask=q.csv").out


def test_the_layout_of_the_pool_is_not_that_of_the_candidates(cli):
    pd.read_csv("steps.csv", dtype=str).to_excel("steps.xlsx", index=False)
    pool = pd.read_csv("pool.csv", dtype=str)[["key", "x"]]
    pool.to_excel("p.xlsx", sheet_name="rows", header=False, index=False)
    flags = ["--sheet=rows", "--columns=key,x", "--id=key", "--candidates=steps.xlsx", "--json"]
    assert cli("label", "p.xlsx", *flags).json["candidates"] == ["none", "one", "two", "all"]


def test_a_price_is_a_number_however_it_is_written(cli):
    line = [*SMALL, "--json", "--decimal=,"]
    bills = [cli(*line, f"--price={text}").json["worst_case"] for text in ("0,5", "0.50")]
    assert bills == [1, 1]


@pytest.mark.parametrize("name", ["q.csv", "q.xlsx", "q.parquet"])
def test_the_labeler_sees_cells_as_they_were_typed(cli, name):
    cells = ["-1", "-007", "-99999999999999999999", "-", "-2.5"]
    Path("p.csv").write_text("\n".join(["x", *cells]))
    done = cli("label", "p.csv", "--categorical=x", f"--ask={name}", "--batch=5")
    assert "p.labels.json is new. With no --candidates" in done.out
    assert sorted(read_table(name, [()], Format()).text("x")) == sorted(cells)


def test_advice_names_only_flags_that_exist(cli):
    Path("p.csv").write_text("\n".join(["note", *("a" * k for k in range(1, 30))]))
    message = cli("label", "p.csv").err
    assert "too many for categories" in message
    assert set(re.findall("--[a-z]+", message)) <= set(cli("label", "--help").out.split())


@pytest.mark.parametrize("flags", [[], ["--noise=0.1"]])
def test_an_undone_answer_may_be_overwritten(cli, flags):
    line = [*SMALL, *flags, "--json"]
    cli(*line, "--ask=q.csv")
    fill("q.csv", lambda _: "yes")
    cli(*line, "--tell=q.csv")
    found = cli(*line, "--undo", "--ask=q.csv").json
    assert (found["answers"], found["questions"]) == ([], ["7"])
    assert ",yes," not in Path("q.csv").read_text()


def test_a_contradiction_goes_on_with_the_posterior(cli):
    Path("a.csv").write_text("key,answer\n007,no\nc,yes\n")
    done = cli(*SMALL, "--tell=a.csv")
    assert (done.status, "--method posterior" in done.err) == (2, True)
    Path("a.csv").unlink()
    found = cli(*SMALL, "--method=posterior", "--json").json
    assert [one["answer"] for one in found["answers"]] == ["no", "yes"]


def test_a_contradiction_does_not_save_an_undo(cli):
    Path("a.csv").write_text("key,answer\n7,no\n")
    cli(*SMALL, "--tell=a.csv")
    Path("a.csv").write_text("key,answer\n007,no\nc,yes\n")
    assert cli(*SMALL, "--undo", "--tell=a.csv").status == 2
    assert len(cli(*SMALL, "--method=posterior", "--json").json["answers"]) == 3


def test_a_failed_spot_check_at_the_terminal(cli, typed):
    typed("n", "n")
    assert "That is unchecked" in cli(*SMALL).out
    typed("y")
    assert "--method posterior" in cli(*SMALL, "--checks=1").out
    assert cli(*SMALL, "--method=posterior", "--json").json["spent"] == 3


def test_named_classes_in_files_and_at_the_terminal(cli, typed):
    Path("sizes.csv").write_text("key,p,q,r\nc,S,S,Q\n7,Q,S,S\n007,L,S,S\n")
    line = ["label", "pool.csv", "--id=key", "--candidates=sizes.csv"]
    assert "put L, Q, S or skip" in cli(*line, "--ask=q.csv").out
    Path("a.csv").write_text("key,answer\n7,XL\n")
    assert "'XL' is not among L, Q, S" in cli(*line, "--tell=a.csv").err
    Path("a.csv").write_text("key,answer\n7,s\n")
    for _ in range(2):
        assert cli(*line, "--tell=a.csv", "--json").json["answers"] == [{"id": "7", "answer": "S"}]
    typed("q", "quit")
    cli(*line, "--out=o.csv")
    assert set(pd.read_csv("o.csv")["answer"].dropna()) == {"S", "Q"}


@pytest.mark.slow
@pytest.mark.parametrize("model", [[], ["--model=sklearn.linear_model:LogisticRegression"]])
def test_training_from_existing_labels(cli, model):
    pool = pd.read_csv(POOL, index_col="id")
    truth = pd.read_csv(MODELS, index_col="id")["tree on 5"]
    pool.assign(known=truth[:10]).to_csv("p.csv")
    line = ["label", "p.csv", *model, "--ask=q.csv", "--batch=10", "--json"]
    found = cli(*line, "--labels=known", "--budget=20").json
    while found["questions"]:
        assert "known" not in Path("q.csv").read_text()
        fill("q.csv", truth)
        found = cli(*line, "--tell=q.csv", "--out=o.csv").json
    assert (found["status"], found["spent"], found["given"]) == ("budget", 20, 10)
    assert ((pd.read_csv("o.csv", index_col="id")["label"] == "yes") == truth).mean() > 0.85
    if model:
        assert "Give it again: --model" in cli("label", "p.csv", "--json").err


def test_the_terminal_takes_in_other_answers_under_the_posterior(cli, monkeypatch):
    line = ["label", POOL, "--model=sklearn.naive_bayes:GaussianNB", "--classes=a,b,c"]
    replies = iter(["undo", "b", "quit"])

    def type_a_reply(_):
        other = ma.Labeling.load("tumours.labels.json", estimator=GaussianNB(), X=np.eye(100))
        other.tell(["T001", "T002"], ["a", "c"])
        other.save("tumours.labels.json")
        return next(replies)

    monkeypatch.setattr("builtins.input", type_a_reply)
    assert "Nothing was undone" in cli(*line).out
    assert [one["answer"] for one in cli(*line, "--json").json["answers"]] == ["a", "c", "b"]
