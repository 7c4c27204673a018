from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import EXAMPLES, SHARED, needs_shared

from multiagentic.fairness import parity_gap

FILE = EXAMPLES / "applications.csv"
TABLE = pd.read_csv(FILE)
GAP = parity_gap(TABLE["approved"], TABLE["sex"], of="female")
GROUPS = ["--group", "Sex", "--of", "female"]
USUAL = ["audit", FILE, *GROUPS, "--features", "income,debt,years"]


def fill(path):
    asked = pd.read_csv(path)
    assert list(asked) == ["row", "answer", "income", "debt", "years"]
    asked["answer"] = TABLE["approved"].str.upper()[asked["row"] - 1].to_numpy()
    asked.to_csv(path, sep=";", index=False)
    return len(asked)


def test_recorded_decisions(cli):
    found = cli(*USUAL, "--decisions", "approved", "--record", "a.json", "--out", "q.csv", "--json")
    low, high = found.json["interval"]
    assert high - 0.02 <= low <= GAP <= high
    assert pd.read_csv("q.csv")["row"].tolist() == [one["id"] for one in found.json["queries"]]
    assert "passed" in cli("audit", "a.json", "--verify").out
    Path("a.json").write_text(Path("a.json").read_text().replace(repr(low), repr(high), 1))
    assert cli("audit", "a.json", "--verify").status == 1


@pytest.mark.slow
def test_through_files(cli):
    command = [*USUAL, "--record", "a.json", "--ask", "q.csv", "--json"]
    found = cli(*command, "--budget", 10, "--checks", 0).json
    while found["status"] == "open":
        fill("q.csv")
        assert "read them with --tell" in cli(*command).err
        found = cli(*command, "--tell", "q.csv").json
    assert (found["status"], len(found["queries"])) == ("stopped", 10)
    found = cli(*command, "--budget", 200, "--checks", 0.1).json
    while found["status"] == "open":
        assert fill("q.csv") <= 20
        found = cli(*command, "--tell", "q.csv").json
    assert found["status"] == "done"
    assert sum(one["spot_check"] for one in found["queries"]) == 20
    assert found["interval"][0] <= GAP <= found["interval"][1]
    assert "other groups" in cli(*command, "--truth", "repaid").err


@pytest.mark.slow
def test_a_bad_answer_loses_nothing(cli):
    command = [*USUAL, "--record", "a.json", "--ask", "q.csv"]
    cli(*command)
    fill("q.csv")
    Path("q.csv").write_text(Path("q.csv").read_text().replace("YES", "yse", 1))
    before = [Path(name).read_bytes() for name in ("a.json", "q.csv")]
    for extra in ([], ["--tell", "q.csv"]):
        assert "'yse' is not yes or no" in cli(*command, *extra).err
    assert [Path(name).read_bytes() for name in ("a.json", "q.csv")] == before


@pytest.mark.slow
def test_a_mistyped_answer_is_corrected_in_its_file(cli):
    command = [*USUAL, "--record", "a.json", "--json"]
    assert "needs a --record" in cli(*command, "--ask", "q.csv", "--undo", 1).err
    cli(*command, "--ask", "q.csv")
    fill("q.csv")
    right = Path("q.csv").read_text()
    row = next(line for line in right.splitlines() if "YES" in line).split(";")[0]
    Path("q.csv").write_text(right.replace("YES", "no", 1))
    cli(*command, "--tell", "q.csv")
    assert "no row has the id 'x'" in cli(*command, "--undo", "x").err
    Path("right.csv").write_text(right)
    assert "undo it first" in cli(*command, "--tell", "right.csv").err
    assert len(cli(*command, "--undo", row, "--ask", "q.csv").json["queries"]) == 19
    assert pd.read_csv("q.csv")["row"].tolist() == [int(row)]
    cli(*command, "--tell", "right.csv")
    again = cli(*command, "--undo", row, "--tell", "right.csv").json
    assert len(again["queries"]) == 20
    assert again["interval"][0] <= GAP <= again["interval"][1]


@pytest.mark.slow
def test_own_models(cli):
    Path("lender.py").write_text(
        "import pandas as pd\nfrom sklearn.linear_model import LogisticRegression\n"
        f"table = pd.read_csv({str(FILE)!r})\n"
        "model = LogisticRegression().fit(table[['debt', 'income']], table['repaid'])\n"
        "score = lambda rows: rows['income'] - 2 * rows['debt']\n"
        "calls = []\n"
        "def tiring(rows):\n"
        "    calls.append(1)\n"
        "    return rows['income' if len(calls) < 6 else 'nothing'] > 50\n"
    )
    assert "to be debt, income." in cli("audit", FILE, *GROUPS, "--model", "lender:model").out
    by_name = [*GROUPS, "--model", "lender:model", "--json"]
    assert (
        cli("audit", FILE, *by_name, "--features", "income,debt").json
        == cli("audit", FILE, *by_name).json
    )
    scored = [*USUAL, "--model", "lender:score", "--at-least", 20, "--json"]
    gap = parity_gap(TABLE["income"] - 2 * TABLE["debt"] >= 20, TABLE["sex"], of="female")
    assert cli(*scored, "--epsilon", 0).json["estimate"] == pytest.approx(gap)
    assert "not normal" in cli(*scored, "--method", "gaussian").json["notes"][0]
    assert (
        "lender:tiring failed" in cli(*USUAL, "--model", "lender:tiring", "--record", "a.json").err
    )
    assert len(cli(*USUAL, "--record", "a.json", "--json").json["queries"]) == 5


def test_true_and_false_reach_a_model_as_booleans(cli):
    TABLE.assign(member=TABLE["years"] > 7).to_csv("t.csv", index=False)
    Path("club.py").write_text("import numpy\nf = lambda rows: numpy.where(rows['member'], 1, 0)")
    found = cli("audit", "t.csv", *GROUPS, "--features", "member", "--model", "club:f", "--json")
    gap = parity_gap(TABLE["years"] > 7, TABLE["sex"], of="female")
    assert found.json["estimate"] == pytest.approx(gap)


@pytest.mark.slow
def test_a_record_is_not_resumed_for_another_black_box(cli):
    TABLE.to_csv("t.csv", index=False)
    command = ["audit", "t.csv", *USUAL[2:], "--record", "a.json", "--decisions"]
    assert cli(*command, "approved").status == cli(*command, "APPROVED").status == 0
    assert "is an audit of --decisions approved" in cli(*command, "repaid").err
    assert "another --record" in cli(*command, "approved", "--method", "sampling").err
    TABLE.assign(approved=TABLE["repaid"]).to_csv("t.csv", index=False)
    assert "not those in the record" in cli(*command, "approved").err


@pytest.mark.slow
def test_questions_follow_the_files_encoding(cli):
    TABLE.to_csv("t.csv", sep="^", encoding="utf-16", index=False)
    command = ["audit", "t.csv", *USUAL[2:], "--separator", "^", "--encoding", "utf-16"]
    command += ["--record", "a.json", "--ask", "q.csv"]
    assert "next 20 question" in cli(*command).out
    assert "next 10 question" in cli(*command, "--budget", 10).out


def test_candidates(cli):
    guesses = {f"over {cut}": TABLE["income"] > cut for cut in range(30, 70)}
    pd.DataFrame(guesses | {"real": TABLE["approved"]}).to_csv("c.csv", index=False)
    found = cli(
        "audit", FILE, *GROUPS, "--decisions", "approved", "--candidates", "c.csv", "--json"
    )
    assert found.json["interval"][0] <= GAP <= found.json["interval"][1]
    assert found.json["hypotheses"] == "finite"


@pytest.mark.slow
@needs_shared
def test_the_compas_score_is_found_not_to_be_linear(cli):
    command = ["audit", SHARED / "data/fairness/compas.csv", "--group", "race"]
    command += ["--of", "african-american", "--decisions", "decile_score", "--at-least", 5]
    found = cli(*command, "--ignore", "two_year_recid", "--budget", 200)
    assert found.status == 0
    assert "is not a linear model" in found.out
    assert "a confidence interval for this model" in found.out
    low, high = cli(*command, "--method", "sampling", "--json").json["confidence_interval"]
    assert low <= 0.268422 <= high


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "flags", "message"),
    [
        (("sex", "?"), "--decisions approved", "row 4, column 'sex': the group is missing"),
        (("sex", ""), "--decisions approved", "row 4, column 'sex'"),
        (("approved", "maybe"), "--decisions approved", "row 4, column 'approved'"),
        (("approved", ""), "--decisions approved", "row 4, column 'approved'"),
        (("approved", "n/a"), "--decisions approved --positive yes", "missing"),
        (("years", -1), "--decisions approved --weight years", "row 4, column 'years'"),
        (None, "--decisions years", "--at-least"),
        (None, "--decisions approved --against other", "the groups are"),
        (None, "--decisions approved --model a:b", "not both"),
        (None, "--ask q.csv", "--record"),
        (None, "--ask t.csv --record a.json", "overwrite the input"),
        (None, "--decisions approved --record t.csv", ".json"),
        (None, "--decisions approved --method gaussian", "takes --model"),
    ],
)
def test_bad_input(cli, cell, flags, message):
    table = TABLE.head(30).copy()
    if cell:
        table[cell[0]] = np.where(table.index == 2, cell[1], table[cell[0]])
    table.to_csv("t.csv", index=False)
    failed = cli("audit", "t.csv", *GROUPS, *flags.split())
    assert failed.status == 2
    assert message in failed.err
