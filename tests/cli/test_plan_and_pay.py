from pathlib import Path

import pandas as pd
import pytest
from game_support import layered
from support import EXAMPLES

import multiagentic as ma

PUMP, SUPPLIER, ASSISTANT = (EXAMPLES / f"{name}.csv" for name in ("pump", "supplier", "assistant"))


def test_a_plan_against_its_closed_form(cli):
    """Run while sound, and service when worn."""
    sound = (100 * (1 - 0.095) + 0.19 * 10) / ((1 - 0.76) * (1 - 0.095) - 0.19 * 0.855)
    found = cli("plan", PUMP, "--discount=.95", "--json", "--out=p.csv", "--plot=p.png").json
    assert found["value"] == pytest.approx(sound)
    assert pd.read_csv("p.csv")["action"].tolist() == ["run", "service", "service", "replace"]
    limited = cli("plan", PUMP, "--discount=.95", "--limit=Downtime=3", "--json").json
    assert limited["costs"]["Downtime"]["total"] == pytest.approx(3)
    assert limited["value"] < sound


def test_a_table_as_people_type_it(cli):
    Path("t.csv").write_text(
        "My model\n\nState;ACTION;Next State;Probability;Reward;note\n"
        "1;go;2.0;1/3;3,0;\n1;go;;2/3;0;lost\n\n2; go ;;1;1,5;\n"
    )
    found = cli("plan", "t.csv", "--discount=1", "--decimal=,", "--json").json
    assert found["value"] == pytest.approx(1.5)
    assert found["notes"] == ["These columns were not used: note."]
    both = cli(
        "plan", "t.csv", "--horizon=1", "--decimal=,", "--start=1=.5", "--start=2=.5", "--json"
    )
    assert both.json["value"] == pytest.approx(1.25)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "flags", "message"),
    [
        ("0.35", "0.25", ["--horizon=2"], "action 'run' in state 'worn' (from row 4) sum to 0.9"),
        ("worn,run,worn", "worn,run,Worn", ["--horizon=2"], "differ only in case"),
        ("sound,run,worn", "sound,,worn", ["--horizon=2"], "row 3 has no action"),
        ("", "", [], "give a discount"),
        ("", "", ["--discount=1"], "never leads to an end"),
        ("", "", ["--discount=.9", "--limit=downtime=0"], "Alone, downtime can be from"),
        ("", "", ["--discount=.9", "--limit=downtime"], "NAME=NUMBER"),
        ("", "", ["--discount=.9", "--start=new"], "names the state 'new'"),
        ("", "", ["--discount=.9", "--learn=9"], "--learn takes no"),
        ("", "", ["--horizon=999999999"], "past the limit"),
    ],
)
def test_bad_input(cli, old, new, flags, message):
    Path("t.csv").write_text(PUMP.read_text().replace(old, new))
    found = cli("plan", "t.csv", *flags)
    assert found.status == 2
    assert message in " ".join(found.err.split())


@pytest.mark.slow
def test_whom_to_pay_what(cli):
    """Testing gives the supplier 28.8 against 32 by rushing, and the old line gives it 12."""
    found = cli("pay", SUPPLIER, "--json").json
    assert [(row["follower_action"], row["amount"]) for row in found["payments"]] == [
        ("new line", pytest.approx(10)),
        ("test well", pytest.approx(3.2)),
    ]
    printed = cli("pay", SUPPLIER, "--plot=p.svg", "--out=p.xlsx").out
    assert "nets 78.8" in printed
    assert "paying gains 43.8" in printed
    assert "pay 3.2" in Path("p.svg").read_text()
    assert cli("pay", SUPPLIER, "--margin=1", "--json").json["spent"] == pytest.approx(14.2)


@pytest.mark.slow
def test_a_large_game_is_searched_and_drawn_by_step(cli):
    layered(0, (1, *[12] * 5)).to_csv("g.csv", index=False)
    found = cli("pay", "g.csv", "--json", "--plot=g.svg").json
    assert (found["method"], found["certificate"]["ok"]) == ("local", True)
    assert found["unpaid_value"] <= found["value"] <= found["bound"]
    assert "expected amount" in Path("g.svg").read_text()


@pytest.mark.slow
def test_learning(cli):
    paid, unpaid = (
        cli("pay", ASSISTANT, "--learn=3000", f"--payment={kind}", "--json", "--plot=r.png").json
        for kind in ("trajectory", "none")
    )
    assert (paid["learned_value"], unpaid["learned_value"]) == pytest.approx((9, 6))
    assert "95% interval" in cli("plan", PUMP, "--horizon=5", "--learn=50").out


@pytest.mark.slow
def test_a_plan_from_a_log(cli):
    log = EXAMPLES / "pump-log.csv"
    found = cli("plan", log, "--discount=.95", "--json", "--out=p.csv", "--plot=p.png").json
    policy = pd.read_csv("p.csv").set_index(["state", "action"])["probability"]
    low, high = found["interval"]
    truth = ma.evaluate_policy(ma.read_mdp(PUMP), policy, discount=0.95).value
    assert found["behaviour_value"] < low < truth < high
    assert "no hidden confounding" in " ".join(cli("plan", log, "--average").out.split())
    timid = cli("plan", log, "--discount=.95", "--min-visits=1000", "--json").json
    assert timid["value"] == pytest.approx(timid["behaviour_value"])


@pytest.mark.slow
def test_a_log_with_no_next_states(cli):
    Path("t.csv").write_text(
        "Episode,State,Action,Reward\n1,a,go,0\n1,b,go,4\n2,a,go,0\n2,b,go,2\n"
    )
    assert cli("plan", "t.csv", "--discount=1", "--complete", "--json").json[
        "value"
    ] == pytest.approx(3)
    assert any(
        "left out" in note for note in cli("plan", "t.csv", "--discount=1", "--json").json["notes"]
    )
    for flag in ("--complete", "--terminal=worn", "--caution=1"):
        found = cli("plan", PUMP, "--discount=.9", flag)
        assert (found.status, "for a log" in " ".join(found.err.split())) == (2, True)
