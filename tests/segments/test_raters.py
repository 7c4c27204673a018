from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import SHARED, needs_shared

import multiagentic as ma

pytestmark = pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")
TRUTH = np.array([0.5, -0.4, 0.1])


def rated(seed, *, truth=TRUTH, bias=0.0, cuts=(0,), lengths=(1, 6), slope=0.0, segments=600):
    """Grades from logistic noise or, without cuts, sums."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(*lengths, segments)
    segment, state = np.repeat(np.arange(segments), sizes), rng.integers(3, size=sizes.sum())
    speed = rng.normal(50, 10, len(state))
    totals = bias + np.bincount(segment, truth[state] + slope * (speed - 50))
    if cuts:
        said = np.searchsorted(cuts, totals + rng.logistic(size=segments))
    else:
        said = totals + np.sqrt(sizes) * rng.normal(size=segments)
    log = pd.DataFrame({"segment": segment, "state": state, "feedback": 1.0 * said[segment]})
    return (log.assign(speed=speed) if slope else log).sort_values("state", kind="stable")


def totals_of(log):
    counts = pd.crosstab(log["segment"], log["state"])
    return counts, log.groupby("segment")["feedback"].first()


@pytest.mark.slow
@pytest.mark.parametrize("lengths", [(1, 6), (4, 5)])
def test_a_rater_who_says_yes_at_random_gives_no_state_a_reward(lengths):
    significant = {False: [], None: []}
    for seed in range(10):
        log = rated(seed, truth=np.zeros(3), bias=np.log(85 / 15), lengths=lengths)
        for bias, found in significant.items():
            found.extend(ma.segment_rewards(log, "binary", bias=bias).table["low"] > 0)
    assert np.mean(significant[False]) > 0.8 > 0.2 > np.mean(significant[None])


def test_a_bias_warns_whether_it_is_fitted_or_refused():
    log = rated(0, bias=2)
    with pytest.warns(ma.ResultWarning, match="so it is fitted"):
        found = ma.segment_rewards(log, "binary")
    assert found.bias["bias"] == pytest.approx(2, abs=0.6)
    with pytest.warns(ma.ResultWarning, match="absorb"):
        assert not ma.segment_rewards(log, "binary", bias=False).bias_fitted


def test_sums_with_a_bias_and_a_feature_match_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    log = rated(1, bias=1, cuts=(), slope=0.05, segments=60)
    counts, said = totals_of(log)
    design = counts.assign(speed=log.groupby("segment")["speed"].sum(), bias=1)
    peer = sm.WLS(said, design, weights=1 / counts.sum(axis=1)).fit()
    found = ma.segment_rewards(log, "sum", features=["state", "speed"], bias=True)
    intervals = np.vstack([found.table[["low", "high"]], found.bias[["low", "high"]]])
    assert intervals == pytest.approx(peer.conf_int().to_numpy())
    assert found.bias["p_value"] == pytest.approx(peer.pvalues["bias"])
    assert found.steps_p_value == pytest.approx(peer.f_pvalue, rel=1e-6, abs=0)


@pytest.mark.slow
@pytest.mark.parametrize(("feedback", "cuts"), [("binary", (-1, 1)), ("graded", (-2, 0, 0.5, 1.5))])
def test_ties_and_grades_match_statsmodels(feedback, cuts):
    ordinal = pytest.importorskip("statsmodels.miscmodels.ordinal_model")
    log = rated(2, bias=0.5, cuts=cuts)
    counts, said = totals_of(log)
    model = ordinal.OrderedModel(said.to_numpy(), counts.to_numpy(), distr="logit")
    peer = model.fit(method="newton", disp=False)
    labels = {0: 0, 1: "Tie", 2: 1} if feedback == "binary" else lambda grade: grade**3
    log["feedback"] = log["feedback"].map(labels)
    found = ma.segment_rewards(log, feedback, bias=True, prior=1e3)
    assert found.table[["low", "high"]].to_numpy() == pytest.approx(peer.conf_int()[:3], abs=1e-3)
    thresholds = model.transform_threshold_params(peer.params)[1:-1]
    assert found.cuts.to_numpy() - found.bias["bias"] == pytest.approx(thresholds, abs=1e-3)


def test_equal_lengths_give_rewards_relative_to_the_average_step():
    log = rated(3, bias=3, cuts=(), lengths=(4, 5), segments=80)
    assert "cannot test" in ma.segment_rewards(log, "sum").describe()
    found = ma.segment_rewards(log, "sum", bias=True)
    counts, said = totals_of(log)
    estimator = (np.eye(3) - counts.mean().to_numpy() / 4) @ np.linalg.pinv(counts)
    assert found.table["reward"].to_numpy() == pytest.approx(estimator @ said)
    ratios = (found.table["high"] - found.table["reward"]) / np.linalg.norm(estimator, axis=1)
    assert ratios.tolist() == pytest.approx([ratios[0]] * 3)
    assert (found.bias["bias"], "relative" in found.notes[-1]) == (pytest.approx(said.mean()), True)


def test_features_lift_the_limit_on_pairs_in_any_units():
    log = rated(4, truth=np.zeros(3), slope=0.05, segments=1500)
    log["state"] = range(len(log))
    with pytest.raises(ma.InputError, match="numeric features instead"):
        ma.segment_rewards(log, "binary")
    slopes = [
        ma.segment_rewards(log.assign(speed=speed), "binary", features=["speed"]).table["reward"][1]
        for speed in (log["speed"], 1e-6 * log["speed"] + 1)
    ]
    assert slopes[0] == pytest.approx(0.05, abs=0.015)
    assert slopes[0] == pytest.approx(slopes[1] * 1e-6)


def test_one_hot_features_are_states_and_copies_are_not_identified():
    log = rated(5, cuts=(), slope=0.05)
    log = log.join(pd.get_dummies(log["state"], prefix="is")).assign(copy=log["speed"] * 1e9)
    by_state = ma.segment_rewards(log, "sum")
    assert "not used: speed, is_0" in by_state.notes[-1]
    found = ma.segment_rewards(log, "sum", features=["is_0", "is_1", "is_2"])
    assert found.table["low"].tolist() == pytest.approx(by_state.table["low"].tolist())
    twice = ma.segment_rewards(log, "sum", features=["speed", "copy"])
    assert twice.table["reward"].isna().tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"speed": "fast"}, {"features": ["speed"]}, "'speed' must be a number"),
        ({}, {"features": ["feedback"]}, "other than"),
        ({}, {"features": ["pace"]}, "no column 'pace'"),
        ({}, {"bias": "yes"}, "True, False or None"),
        ({"feedback": 3}, {}, "distinct grades"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.segment_rewards(rated(0, segments=9).assign(**change), "graded", **options)


@needs_shared
def test_translators_scores_give_back_their_formula():
    found = ma.segment_rewards(pd.read_csv(SHARED / "data/mqm/segments.csv"), "sum")
    rewards = found.table.sort_values(["state", "action"])["reward"]
    assert rewards.tolist() == pytest.approx([-5, -5, -1, -0.1, 0], abs=1e-9)
    assert not found.bias_fitted
    assert found.bias["low"] < 0 < found.bias["high"]


def test_labels_without_noise_are_said_to_rest_on_the_prior():
    log = rated(7, truth=100 * TRUTH, cuts=(-55, -5, 25, 65), segments=3000)
    assert "nearly certain" in ma.segment_rewards(log, "graded").notes[-1]


@pytest.mark.slow
def test_the_command_reads_ties_and_features(cli):
    log = rated(6, cuts=(-1, 1), slope=0.05).sort_index()
    words = log["feedback"].map({0: "no", 1: "Tie", 2: "yes"})
    log.assign(feedback=words).to_csv("log.csv", index=False)
    line = ["segments", "log.csv", "--feedback=binary", "--json"]
    assert "not used: speed" in cli(*line).json["notes"][0]
    found = cli(*line, "--feature=State", "--feature=speed", "--bias", "--plot=p.png").json
    expected = ma.segment_rewards(log, "graded", features=["state", "speed"]).table["reward"]
    assert [row["reward"] for row in found["rewards"]] == pytest.approx(expected.tolist())
    Path("log.csv").write_text("segment,state,feedback\n1,a,1\n2,a,0\n3,a,-1\n")
    assert "both 0 and -1" in cli(*line).err
