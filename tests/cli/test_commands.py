import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import COMMAND, EXAMPLES, SHARED, coalitions, needs_shared

ORCHARDS, TOWNS = EXAMPLES / "orchards.csv", EXAMPLES / "towns.csv"


def test_an_unexpected_error_is_one_line_unless_more_is_asked(cli, monkeypatch):
    monkeypatch.setattr("multiagentic.cli.output.show", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        cli("solvers")
    monkeypatch.delenv("MULTIAGENTIC_TRACEBACK")
    done = cli("solvers")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert "ZeroDivisionError" in done.err


@pytest.mark.parametrize("solver", ["highs", "cvxpy", "ortools"])
def test_solve(cli, solver):
    found = cli("solve", EXAMPLES / "bakery.lp", "--solver", solver, "--json", "--out=x.csv").json
    assert (found["status"], found["objective"]) == ("optimal", pytest.approx(1240))
    assert found["duals"] == pytest.approx({"flour": 4, "oven": 14, "labour": 0})
    assert pd.read_csv("x.csv")["value"].tolist() == pytest.approx([18, 14, 0])


def test_an_infeasible_program_is_an_answer(cli):
    Path("none.lp").write_text("Minimize\n x\nSubject To\n c: x <= -1\nEnd\n")
    done = cli("solve", "none.lp", "--json")
    assert (done.status, done.json["status"], done.json["objective"]) == (0, "infeasible", None)


def test_a_game_s_own_output_passes_its_check(cli):
    found = cli("game", TOWNS, "--method=nucleolus", "--exact", "--out=own.csv", "--json").json
    assert found["fractions"] == {"Ashby": "215/3", "Brook": "125/3", "Crest": "155/3"}
    assert (
        "pass as the nucleolus" in cli("game", TOWNS, "--method=nucleolus", "--check=own.csv").out
    )
    done = cli("game", TOWNS, "--method=shapley", "--check=own.csv", "--deficits=2", "--plot=a.png")
    assert "fail as the shapley" in done.out
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "flags", "payoffs"),
    [
        ("Name,Weight\na,2\nb,1\nc,1\n", ["--quota=3"], [1, 0, 0]),
        ("name,claim\na,100\nb,200\nc,300\n", ["--estate=200"], [50, 75, 75]),
        ("name,cost\na,6\nb,12\nc,18\n", [], [3, 4.5, 10.5]),
        ("source,target,weight\na,b,2\nb,c,4\n", [], [1, 3, 2]),
        ("coalition,value\na+b+c,3\n", ["--missing=0"], [1, 1, 1]),
    ],
)
def test_structured_files(cli, text, flags, payoffs):
    Path("game.csv").write_text(text)
    found = cli("game", "game.csv", "--method=nucleolus", *flags, "--json").json
    assert found["payoffs"] == pytest.approx(dict(zip("abc", payoffs, strict=True)))
    assert cli("game", "game.csv", "--method=core", *flags, "--json").json["empty"] is False


@pytest.mark.slow
def test_a_sample_of_coalitions(cli):
    rows = coalitions(8)[1::2].tolist() + coalitions(8)[2::6].tolist()
    lines = [f"{'+'.join(np.array(list('abcdefgh'))[row])},{sum(row) ** 0.5}" for row in rows]
    Path("sample.csv").write_text("\n".join(["coalition,value", *lines]))
    found = cli("game", "sample.csv", "--sampled", "--ranges", "--deficits=2", "--json").json
    assert sum(found["payoffs"].values()) == pytest.approx(8**0.5)
    assert found["holdout"] > 0


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize(
    ("name", "flags", "players"),
    [
        ("breast-cancer-wisconsin.data", ["--target=11", "--ignore=1"], 9),
        ("house-votes-84.data", ["--target=1", "--budget=2000"], 16),
    ],
)
def test_uci_files_as_they_are(cli, name, flags, players):
    found = cli("value", SHARED / "data/uci" / name, "--no-header", *flags, "--json").json
    assert (len(found["payoffs"]), found["certificate"]["ok"]) == (players, True)
    assert sum(found["payoffs"].values()) == pytest.approx(found["score"])
    assert found["score"] > 0.9


@pytest.mark.slow
@needs_shared
def test_text_messages(cli):
    flags = "--no-header", "--target=1", "--text=2", "--players=rows", "--method=banzhaf"
    found = cli("value", SHARED / "data/sms/messages.tsv", *flags, "--budget=300", "--json").json
    assert found["split"]["train"] + found["split"]["test"] == 5574
    assert (found["model"], found["score"] > 0.95) == ("naive-bayes", True)


@pytest.mark.slow
def test_the_provider_with_wrong_labels_comes_last(cli):
    flags = "--players=rows", "--group=Orchard", "--method=shapley,least-core", "--deficits"
    found = cli("value", ORCHARDS, "--target=grade", *flags, "--out=ranked.xlsx", "--json").json
    assert pd.read_excel("ranked.xlsx")["player"].iloc[-1] == "Ridge"
    assert found["largest_deficits"]["least-core"] == pytest.approx(found["others"][0]["subsidy"])


@pytest.mark.slow
def test_suspects_lead_back_to_the_file(cli):
    flags = "--players=rows", "--ignore=orchard", "--method=knn-shapley", "--suspects", "--curves"
    done = cli(
        "value", ORCHARDS, "--target=grade", *flags, "--holdout=0.1", "--out=r.csv", "--plot=r.svg"
    )
    doubted, lines = pd.read_csv("r.csv").dropna(), ORCHARDS.read_text().splitlines()
    assert f"Likely mislabelled: {len(doubted)} " in done.out
    assert "flatters" not in done.out
    assert len(doubted) > 5
    assert not any(
        lines[row.file_row - 1].endswith(row.suggested_label) for row in doubted.itertuples()
    )


def test_regression_with_a_test_file(cli):
    frame = pd.read_csv(ORCHARDS)
    frame[:200].to_parquet("train.parquet")
    frame[200:].iloc[:, ::-1].to_csv("test.tsv", sep="\t", index=False)
    found = cli("value", "train.parquet", "--target=sugar", "--test=test.tsv", "--json").json
    assert (found["model"], found["split"]["train"], found["split"]["test"]) == ("ridge", 200, 40)


@pytest.mark.slow
def test_a_messy_data_file_gives_the_clean_result(cli):
    messy = (
        ORCHARDS.read_text()
        .replace(",", ";")
        .replace("juice", "Juice ", 9)
        .replace("red", "RED", 5)
    )
    Path("messy.csv").write_text(
        "Harvest\n\n" + messy.replace("grade", "GRADE").replace("\n", "\n;;\n")
    )
    clean, other = (
        cli("value", f, "--target=grade", "--json").json for f in (ORCHARDS, "messy.csv")
    )
    assert other["payoffs"] == clean["payoffs"]


@pytest.mark.slow
def test_a_pipeline_of_the_user_s_own_gets_raw_columns(cli):
    Path("own_pipeline.py").write_text(
        "from sklearn import compose, pipeline, preprocessing, tree\n"
        "first = compose.make_column_transformer((preprocessing.OneHotEncoder(), ['colour']))\n"
        "model = pipeline.make_pipeline(first, tree.DecisionTreeClassifier())\n"
    )
    flags = "--players=rows", "--group=orchard", "--model=own_pipeline:model", "--raw", "--json"
    found = cli("value", ORCHARDS, "--target=grade", *flags).json
    assert (len(found["payoffs"]), found["failures"]) == (6, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["solve", "absent.mps"], "absent.mps"),
        (["solve", TOWNS], ".mps"),
        (["game", TOWNS, "--method=best"], "one of least-core"),
        (["game", TOWNS, "--out", TOWNS], "overwrite the input"),
        (["game", TOWNS, "--plot=no/a.png"], "folder"),
        (["game", TOWNS, "--quota=3"], "--quota does not apply"),
        (["game", TOWNS, "--exact"], "--exact does not apply"),
        (["value", ORCHARDS, "--target=price"], "needs the columns price"),
        (["value", ORCHARDS, "--target=grade", "--ignore=size"], "no column 'size'"),
        (["value", ORCHARDS, "--target=grade", "--group=orchard"], "--players rows"),
        (["value", ORCHARDS, "--target=grade", "--model=ridge"], "row 2, column 'grade'"),
        (["value", ORCHARDS, "--target=grade", "--model=absent:model"], "did not load"),
        (["value", ORCHARDS, "--target=grade", "--test-size=1"], "--test-size"),
        (["value", "stray.csv", "--target=y"], "row 4, column 'x': 'tall'.*--categorical"),
        (["value", "units.csv", "--target=y"], "row 2, column 'x': '1 kg'"),
        (["value", "gap.csv", "--target=y"], "row 3, column 'y'.*missing"),
        (["value", "ab.csv", "--target=y", "--test=cd.csv"], "all 2 test rows have a class"),
        (["reproduce", "everything"], "one of credit"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, message):
    Path("stray.csv").write_text("x,y\n1,a\n2,b\ntall,a\n4,b\n")
    for name, rows in {
        "units": "1 kg,a 2 kg,b",
        "gap": "1,a 2,#N/A",
        "ab": "1,a 2,b",
        "cd": "1,c 2,d",
    }.items():
        Path(f"{name}.csv").write_text("x,y\n" + rows.replace(" 2", "\n2"))
    done = cli(*arguments)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert re.search(message, done.err)


@pytest.mark.slow
def test_a_terminal_shows_the_time_left():
    ours, theirs = pty.openpty()
    arguments = [COMMAND, "value", ORCHARDS, "--target=grade", "--json"]
    with subprocess.Popen(
        arguments, stderr=theirs, stdout=subprocess.PIPE, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        shown = b""
        while b"time left" not in shown:
            shown += (more := os.read(ours, 1000))
            assert more
        assert process.communicate()[0].startswith(b"{")
    os.close(ours)
