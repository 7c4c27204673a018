import numpy as np
import pandas as pd
import pytest
from mdp_support import dense

import multiagentic as ma
from multiagentic.planning import estimate_mdp
from multiagentic.planning.log_files import read_model_or_log
from multiagentic.tables.table import Format

KEYS = ["state", "action", "next_state", "reward"]


def random_log(episodes=60):
    mdp = ma.MDP(*dense(0), terminal=[3], start=[0.5, 0.5, 0, 0])
    return mdp.simulate(np.full((4, 3), 1 / 3), episodes=episodes, horizon=6, rng=0)


def counted(estimate):
    return estimate.counts.set_index(KEYS)["count"].to_dict()


def test_the_counts_are_the_logs():
    log = random_log()
    log["reward"] += np.random.default_rng(0).integers(2, size=len(log))
    estimate = estimate_mdp(log.sample(frac=1, random_state=0))
    assert counted(estimate) == log.groupby(KEYS).size().to_dict()
    assert estimate.visits.to_dict() == log.groupby(KEYS[:2]).size().to_dict()
    shares = log.groupby("state")["action"].value_counts(normalize=True)
    assert estimate.behaviour.to_dict() == pytest.approx(shares.to_dict())
    starts = log.query("step == 0")["state"].value_counts(normalize=True)
    assert estimate.start.to_dict() == pytest.approx(starts.to_dict())


def test_other_layouts_give_the_same_counts():
    log = random_log()
    expected = counted(estimate_mdp(log))
    last = log.groupby("episode").tail(1)
    stops = last.assign(step=last["step"] + 1, state=last["next_state"], action=None, reward=None)
    for other in (
        log.drop(columns="step"),
        log.rename(columns=str.title),
        log.assign(terminated=log["next_state"] == 3),
        pd.concat([log.astype(object), stops.astype(object)]).drop(columns="next_state"),
    ):
        assert counted(estimate_mdp(other)) == expected
    assert counted(estimate_mdp(log[KEYS], start=0)) == expected


def test_a_last_step_with_no_next_state():
    log = pd.DataFrame({"episode": 0, "state": ["a", "b"], "action": "go", "reward": [0, 7]})
    with pytest.warns(ma.ResultWarning, match="left out"):
        assert counted(estimate_mdp(log)) == {("a", "go", "b", 0): 1}
    for whole in (estimate_mdp(log, complete=True), estimate_mdp(log.assign(terminated=[0, 1]))):
        assert counted(whole)["b", "go", "(end)", 7] == 1


def test_a_state_seen_only_at_a_time_limit_is_not_taken_for_an_end():
    log = random_log(200)
    log.loc[log.query("step == 5").index[0], "next_state"] = 9
    ends, unexplored = estimate_mdp(log).notes[1:]
    assert ends.endswith("leaves them: 3.")
    assert "counts as 0: 9." in unexplored
    assert estimate_mdp(log, terminal=[3, 9]).notes[-1].endswith("3, 9.")


def test_draws_have_the_dirichlet_moments():
    log = pd.DataFrame({"episode": range(8), "state": 0, "action": 0, "next_state": 1})
    estimate = estimate_mdp(log.assign(reward=[1] * 2 + [0] * 6))
    rng = np.random.default_rng(0)
    drawn = [ma.plan(estimate.draw(rng=rng), horizon=1).value for _ in range(1000)]
    assert np.mean(drawn) == pytest.approx(0.25, abs=0.02)
    assert np.var(drawn) == pytest.approx(0.25 * 0.75 / 9, rel=0.2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log[KEYS], "no column 'episode'"),
        (lambda log: log.assign(reward="x"), "row 0 of the log: the reward is not a number"),
        (lambda log: log.assign(terminated="perhaps"), "neither yes nor no"),
        (lambda log: log.query("step == 0").drop(columns="next_state"), "no action's next state"),
        (lambda log: log.assign(reward=1e300), "past the limit"),
    ],
)
def test_bad_logs(change, message):
    with pytest.raises(ma.InputError, match=message):
        estimate_mdp(change(random_log()))


def test_black_swans_take_a_log_its_estimate_or_its_file(tmp_path):
    log = pd.DataFrame(
        {"episode": 0, "state": "on", "action": "run", "next_state": "on"}, range(2000)
    )
    log["reward"] = np.where(log.index == 700, -50_000, 10)
    log.to_csv(tmp_path / "log.csv", index=False)
    for given in (log, estimate_mdp(log), read_model_or_log(tmp_path / "log.csv", Format())):
        found = ma.black_swans(given, discount=0.9)
        assert (found.table["loss"].tolist(), round(found.mean_time)) == ([50_000], 2000)
