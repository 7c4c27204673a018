from pathlib import Path

import pandas as pd
import pytest
from support import EXAMPLES

OFFICE, DRIVES, LANES = (EXAMPLES / name for name in ("office.txt", "drives.csv", "lanes.csv"))


@pytest.mark.slow
def test_a_maze(cli):
    found = cli("hierarchy", OFFICE, "--learn=500", "--runs=2", "--json", "--plot=p.png").json
    assert found["ok"]
    assert [one["optimum"] for one in found["learners"]] == [found["value"], found["flat_value"]]
    for mark, row in (("~", "r7"), ("*", "r3")):
        goals = cli("hierarchy", OFFICE, f"--reward={mark}=-9", "--low-steps=4", "--json").json
        assert sum(one["goal"].startswith(row) for one in goals["policy"]["goals"]) >= 3


@pytest.mark.slow
def test_a_rater_through_files(cli):
    line = ["hierarchy", OFFICE, "--record=r.json", "--json"]
    assert cli(*line, "--ask=q.csv", "--batch=5").json["answers"] == 0
    pd.read_csv("q.csv").assign(answer=["yes", "No", "skip", "yes", ""]).to_csv(
        "q.csv", index=False
    )
    assert cli(*line, "--ask=q.csv").status == 2  # the answers would be lost
    assert cli(*line, "--tell=q.csv", "--ask=q.csv", "--batch=2").json["answers"] == 3
    assert pd.read_csv("q.csv")["number"].tolist() == [5, 6]
    assert "another model" in cli(*line, "--slip=0.1").err
    assert "or --reward" in cli(*line, "--reward=~=-1").err


def test_a_rater_with_nothing_to_compare(cli):
    Path("m.txt").write_text("SE")
    assert (
        "No comparisons are left" in cli("hierarchy", "m.txt", "--record=r.json", "--ask=q.csv").out
    )


@pytest.mark.slow
def test_a_log_and_a_price(cli):
    found = cli("segments", DRIVES, "--feedback=binary", "--json", "--plot=p.png").json
    truth = pd.read_csv(LANES).groupby(["state", "action"])["reward"].first()
    for row in found["rewards"]:
        assert abs(row["reward"] - truth[row["state"], row["action"]]) < row["high"] - row["low"]
    model = ["segments", LANES, "--feedback=sum", "--learn=50", "--horizon=8", "--runs=2"]
    assert "Pay for 1 segments" in cli(*model, "--price=9", "--plot=p.png").out
    assert "Thompson, unknown transitions (variant)" in cli(*model, "--segments=3", "--unknown").out


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        (["hierarchy"], "####\n#S,E#\n", "t.csv: line 2 has ','"),
        (["hierarchy", "--ask=q.csv"], "#SE#", "need --record"),
        (["segments", "--feedback=binary"], "segment,state,feedback\n1,a,perhaps\n", "row 2"),
        (["segments", "--feedback=sum", "--price=1"], "segment,state,feedback\n1,a,1\n", "--learn"),
    ],
)
def test_bad_input(cli, line, text, message):
    Path("t.csv").write_text(text)
    found = cli(*line, "t.csv")
    assert (found.status, message in " ".join(found.err.split())) == (2, True)
