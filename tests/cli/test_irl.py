from pathlib import Path

import pandas as pd
import pytest
from support import EXAMPLES

import multiagentic as ma

LOG, OFFERS = EXAMPLES / "couriers.csv", EXAMPLES / "offers.csv"
FEATURES = ["--features", EXAMPLES / "courier-features.csv"]
STREETS = ["--transitions", EXAMPLES / "courier-streets.csv"]
ARMS = ["--features", EXAMPLES / "offer-features.csv"]


@pytest.mark.slow
def test_trajectories(cli):
    found = cli("irl", LOG, *FEATURES, *STREETS, "--json", "--plot=p.svg", "--out=p.csv").json
    assert max(found["weights"].values()) < 0
    assert found["mismatch"] < 0.01
    assert "mean move" in Path("p.svg").read_text()
    assert pd.read_csv("p.csv").groupby("state")["probability"].sum().tolist() == pytest.approx(
        [1] * 34
    )
    shuffled = pd.read_csv(LOG).sample(frac=1, random_state=0).rename(columns=str.upper)
    shuffled.to_excel("log.xlsx", index=False)
    again = cli("irl", "log.xlsx", *FEATURES, *STREETS, "--json").json
    assert again["weights"] == pytest.approx(found["weights"])


def test_the_learnt_reward_goes_into_plan(cli):
    found = cli("irl", LOG, *FEATURES, *STREETS, "--rewarded=m.csv", "--json").json
    soft = cli("plan", "m.csv", "--discount=0.95", "--temperature=1", "--json").json
    learnt, planned = (
        {(row["state"], row["action"]): row["probability"] for row in one["policy"]}
        for one in (found, soft)
    )
    assert planned == pytest.approx(learnt, abs=1e-6)


@pytest.mark.slow
def test_numbered_states_on_a_grid(cli):
    Path("t.csv").write_text("agent,step,state,action\n1,1,0,1\n1,2,1,0\n1,3,3,\n2,1,0,0\n2,2,3,\n")
    assert cli("irl", "t.csv", "--width=2", "--method=occupancy", "--plot=p.svg").status == 0
    assert "mean move" in Path("p.svg").read_text()


@pytest.mark.slow
def test_choices_listed_or_counted(cli):
    counted = cli("irl", OFFERS, *ARMS, "--json", "--plot=p.svg").json
    table = pd.read_csv(OFFERS)
    table["arm"].repeat(table["count"]).rename("Choice").to_csv("c.csv", index=False)
    assert cli("irl", "c.csv", *ARMS, "--json").json == counted
    assert "weight of pay" in Path("p.svg").read_text()
    assert "balanced, with the chance 0.99" in cli("irl", OFFERS, *ARMS, "--bayes").out


@pytest.mark.slow
def test_a_best_arm_that_is_in_doubt(cli):
    Path("c.csv").write_text("arm\nbalanced\nhigh pay\nshort hours\n")
    found = cli("irl", "c.csv", *ARMS).out
    assert "is balanced. The choices do not show that it beats high pay, short hours." in found
    assert "do not show" not in cli("irl", OFFERS, *ARMS).out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("agent,step,state,action\n\n1,0,r0c0,east\n1,1,r4c4,east\n", STREETS, "row 3 of the log"),
        ("agent,step,state,action\n1,0,r0c0,east\n1,1,moon,east\n", STREETS, "no state 'moon'"),
        ("agent,step,state,action\n1,0,moon,east\n", FEATURES, "features lack state 'moon'"),
        ("agent,step,state,action\n1,0,a,b\n", ["--bayes"], "are for choices"),
        ("agent,step,state,action\n1,0,a,b\n", ["--discount=1"], "between 0 and 1"),
        ("arm\nbalanced\nother\n", ARMS, "row 3, column 'arm': the features have no arm 'other'"),
        ("arm,votes\nbalanced,3\nhigh pay,9\n", ARMS, "name that column 'count'"),
        ("step,state,action\n0,a,b\n", ["--rewarded=m.csv", "--method=occupancy"], "max-entropy"),
        ("arm\nbalanced\n", [], "need --features"),
        ("a,b\n1,2\n", [], "needs the columns step, state, action; or arm"),
    ],
)
def test_bad_input(cli, text, flags, message):
    Path("t.csv").write_text(text)
    found = cli("irl", "t.csv", *flags)
    assert found.status == 2
    assert message in " ".join(found.err.split())


@pytest.mark.slow
def test_the_likelihood_recovers_the_simulated_weights(cli):
    files = EXAMPLES / "vans.csv", "--features", EXAMPLES / "van-features.csv"
    found = cli(
        "irl", *files, "--method=likelihood", "--json", "--plot=p.png", "--rewarded=m.csv"
    ).json
    for name, truth in {"new engine": 6, "wear": 0.3}.items():
        assert abs(found["weights"][name] - truth) < 3 * found["errors"][name] < truth
    assert found["certificate"]["ok"]
    assert cli("plan", "m.csv", "--discount=.95").status == 0


@pytest.mark.slow
@pytest.mark.parametrize("command", ["irl", "plan", "blackswan"])
def test_a_name_that_is_folded_in_a_log_is_not_hidden(cli, command):
    log = pd.read_csv(EXAMPLES / "pump-log.csv").replace("service", "full service")
    log.loc[log["action"].eq("full service").idxmax(), "action"] = "full  service"
    log.to_csv("t.csv", index=False)
    with pytest.warns(ma.ResultWarning, match="counts as 'full service'"):
        assert cli(command, "t.csv", "--discount=.9").status == 0
