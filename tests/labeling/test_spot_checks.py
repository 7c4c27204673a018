"""An exact method on labels that its class does not fit."""

import contextlib

import numpy as np
import pytest
from scipy import stats

import multiagentic as ma
from multiagentic.labeling import simulate

STEPS = np.tri(4, 3, -1, dtype=bool).repeat(20, axis=1)


def test_an_unchecked_end_says_so_and_checks_can_be_bought_later():
    job = ma.Labeling(STEPS, rng=0)
    while rows := job.ask():
        job.tell(rows, STEPS[2, rows])
    assert (job.result().spent, "That is unchecked" in job.result().describe()) == (2, True)
    job.save("r.json")
    job = ma.Labeling.load("r.json", checks=10)
    rows = job.ask(count=50)
    assert (len(rows), job.result().status, job.result().worst_case) == (10, "asking", 12)
    job.tell(rows[:4], STEPS[2, rows[:4]])
    job.save("r.json")
    end = simulate(ma.Labeling.load("r.json"), "honest", truth=STEPS[2])
    assert (end.status, end.spent, end.spot_checks) == ("identified", 12, rows)
    assert f"at most {1 - 0.05 ** (1 / 10):.1%} of the inferred" in end.describe()


def test_checks_keep_to_the_budget_and_the_worst_case():
    job = ma.Labeling(STEPS, checks=10, rng=0)
    assert simulate(job, "honest", truth=STEPS[0]).spent == 12 <= job.result().worst_case
    end = simulate(ma.Labeling(STEPS, checks=10, budget=5), "honest", truth=STEPS[0])
    assert (end.status, end.spent, len(end.spot_checks)) == ("identified", 5, 3)


def test_a_skipped_check_counts_against_the_model():
    job = ma.Labeling(STEPS, checks=10, rng=0)
    job.tell([20, 40], ["yes", "no"])
    rows = job.ask(count=10)
    job.tell(rows, [None, None, *STEPS[2, rows[2:]]])
    bound = stats.binomtest(2, 10, alternative="less").proportion_ci().high
    assert f"2 were skipped: with 95% confidence, at most {bound:.1%}" in job.result().describe()


def test_checks_catch_a_class_without_the_truth_as_often_as_they_should():
    truth, caught = STEPS[2] ^ (np.arange(60) % 10 == 5), 0
    for seed in range(100):
        job = ma.Labeling(STEPS, method="effective", checks=8, rng=seed)
        with contextlib.suppress(ma.InputError):
            simulate(job, "honest", truth=truth)
            continue
        caught += 1
    assert stats.binomtest(caught, 100, stats.hypergeom.sf(0, 58, 6, 8)).pvalue > 0.001


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_contradiction_offers_the_posterior_and_loses_no_answer(is_saved):
    job = ma.Labeling(STEPS, prices=2, budget=20)
    job.tell([0], ["no"])
    with pytest.raises(ma.InputError, match="--method posterior"):
        job.tell([59, 30, 31], ["yes", "no", None])
    assert "3 answer(s) were set aside" in repr(job.result())
    if is_saved:
        job.save("r.json")
        job = ma.Labeling.load("r.json", method="posterior")
    else:
        job.switch_method("posterior")
    now = job.result()
    assert now.labels["answer"][[0, 59, 30, 31]].tolist() == ["no", "yes", "no", "skip"]
    assert (now.method, now.spent, now.worst_case) == ("posterior", 6, 20)


def test_a_mended_answer_is_no_longer_set_aside():
    job = ma.Labeling(STEPS)
    job.tell([0], ["no"])
    with pytest.raises(ma.InputError):
        job.tell([59], ["yes"])
    job.tell([59], ["no"])
    job.switch_method("posterior")
    assert job.result().labels["answer"][59] == "no"


def test_repeats_under_noise_go_on_as_their_majority():
    job = ma.Labeling(STEPS, noise=0.3)
    job.tell([0, 0, 0], ["yes", "yes", "no"])
    job.switch_method("posterior")
    assert (job.result().labels["answer"][0], job.result().spent) == ("yes", 3)
