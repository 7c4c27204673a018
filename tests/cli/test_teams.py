import itertools
import re
from pathlib import Path

import pandas as pd
import pytest
from support import EXAMPLES, SHARED, needs_shared

LEAGUE = EXAMPLES / "league.csv"


@pytest.mark.slow
def test_slots_ids_and_other_joiners_give_the_same_fit(cli):
    frame, expected = pd.read_csv(LEAGUE), cli("teams", LEAGUE, "--json").json
    slots = [
        frame[side].str.split("+", expand=True).add_prefix(f"{side.title()} ")
        for side in ("home", "away")
    ]
    pd.concat([*slots, frame[["game", "margin"]]], axis=1).to_excel(
        "slots.xlsx", index=False, startrow=2
    )
    text, names = LEAGUE.read_text().replace("+", "_"), list(expected["shapley"])
    for number, name in enumerate(names):
        text = text.replace(name, f"00{number}")
    Path("ids.csv").write_text(text)
    Path("names.csv").write_text(
        "ID;Name\n" + "".join(f"00{i};{name}\n" for i, name in enumerate(names))
    )
    assert cli("teams", "slots.xlsx", "--json").json == expected
    assert cli("teams", "ids.csv", "--names=names.csv", "--json").json == expected


@pytest.mark.slow
def test_results_in_words_are_wins(cli):
    frame = pd.read_csv(LEAGUE)
    words = frame.pop("margin").map(
        lambda margin: "Win" if margin > 0 else "loss" if margin else "draw"
    )
    frame.assign(result=words).to_csv("results.csv", index=False)
    expected = cli("teams", LEAGUE, "--wins", "--compare", "--json").json
    assert cli("teams", "results.csv", "--compare", "--json").json == expected
    frame.assign(result=words.map({"Win": 1, "draw": 0.5, "loss": 0})).to_csv(
        "ones.csv", index=False
    )
    assert cli("teams", "ones.csv", "--json").json["shapley"] == expected["shapley"]
    errors = expected["held_out"]
    assert errors["order 1"]["log_loss"] == pytest.approx(
        errors["scikit-learn, order 1"]["log_loss"], abs=0.01
    )
    assert errors["order 1"]["accuracy"] > errors["mean"]["accuracy"]


def test_completion_under_a_cap(cli):
    flags = "--best=3", "--require=oak", "--exclude=Larch,Birch", "--cap=150"
    found = cli("teams", LEAGUE, *flags, "--salaries", EXAMPLES / "salaries.csv", "--json").json[
        "best"
    ]
    assert ("Oak" in found["team"], "Larch" in found["team"], found["salary"] <= 150) == (
        True,
        False,
        True,
    )


def test_a_team_s_score_is_shared_out(cli):
    """The nucleolus pays c and d what they earn alone; the prenucleolus charges their friction."""
    own, pairs = {"a": 1, "b": 2, "c": 3, "d": 4}, {"ab": 6, "cd": -2}
    rows = [
        f"{'+'.join(team)},"
        f"{sum(map(own.get, team)) + sum(w for two, w in pairs.items() if set(two) <= set(team))}"
        for size in (1, 2, 3)
        for team in itertools.combinations(own, size)
    ]
    Path("teams.csv").write_text("\n".join(["team,score", *rows]))

    def shares(*flags):
        found = cli("teams", "teams.csv", *flags, "--json").json["shares"]
        assert all(one["certificate"]["ok"] for one in found.values())
        return {team: list(one["payoffs"].values()) for team, one in found.items()}

    assert shares("--share=nucleolus") == {"a+b+c+d": pytest.approx([3, 4, 3, 4], abs=1e-5)}
    assert shares("--share=prenucleolus", "--best=2", "--predict=d,c") == {
        "a+b": pytest.approx([4, 5], abs=1e-5),
        "d+c": pytest.approx([3, 2], abs=1e-5),
    }
    done = cli("teams", "teams.csv", "--share=nucleolus", "--predict=c,d")
    assert (done.status, "prenucleolus" in done.err) == (2, True)


@pytest.mark.slow
@needs_shared
def test_the_nba_files_as_they_are(cli):
    nba = SHARED / "data/nba"
    flags = "--names", nba / "players.csv", "--weight=n_pos", "--order=1", "--compare", "--json"
    found = cli("teams", nba / "stints.csv", *flags).json
    assert len(found["shapley"]) == 539
    assert "Nikola Jokic" in pd.Series(found["within_team"]).nlargest(10)
    assert found["identification"]["sizes"] == [4, 5]
    errors = found["held_out"]
    assert errors["order 1"]["mse"] == pytest.approx(
        errors["scikit-learn, order 1"]["mse"], rel=1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("team,score\na+b,1\n\na+a,2\n", [], "row 4: a is in the team twice"),
        ("team,opponents,win\na+b,c+d,1\na+b,b+c,0\n", [], "row 3: b is on both sides"),
        (
            "team,score\n1_2,1\n1_3,2\n",
            ["--names=names.csv"],
            "row 3: '3' is not in the file of names",
        ),
        ("team,score\na+b,1\na+,2\n", [], "row 3: a name is missing"),
        ("team,score\nAnn+Bo,1\nann+Cy,2\n", [], "only in case"),
        ("team,score\na_1|b_1,1\n", [], "--joiner"),
        ("team,score,weight\na+b,1,0\n", [], "row 2, column 'weight'"),
        ("team1,team2,score\na+b,c+d,1\n", [], "--opponents"),
        ("squad,score\na+b,1\n", [], "--team"),
        ("team,score\na+b,1\na+c,2\n", ["--best=2", "--require=z"], "'z' is not a player"),
    ],
)
def test_bad_files(cli, text, flags, message):
    Path("teams.csv").write_text(text)
    Path("names.csv").write_text("id,name\n1,Ann\n2,Bo\n")
    done = cli("teams", "teams.csv", *flags)
    assert done.status == 2
    assert re.search(message, done.err)


@pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")
def test_full_width_letters_name_the_same_player(cli):
    rows = "team,score\nAnn+Bob,1\nAnn+Cy,2\nBob+Cy,4\n{}+Bob,2\n"
    Path("plain.csv").write_text(rows.format("Ann"))
    Path("wide.csv").write_text(rows.format("Ａｎｎ"), encoding="utf-8")
    plain, wide = (cli("teams", name, "--ridge", 1) for name in ("plain.csv", "wide.csv"))
    assert (wide.status, wide.out) == (0, plain.out)
