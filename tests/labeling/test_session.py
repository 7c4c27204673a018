"""Version spaces, learners, labelers and the extensions, through ask and tell."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from class_support import small_class
from labeling_support import consistent, effective, random_class
from scipy import stats

import multiagentic as ma
from multiagentic.labeling import minimax, simulate
from multiagentic.labeling.state import METHODS
from multiagentic.models import LinearClass
from multiagentic.models.hypotheses import bitsets

WORDS = {1: "yes", -1: "no", 0: None}
STEPS = np.tri(8, 7, -1, dtype=bool)


@pytest.mark.slow
@pytest.mark.parametrize("collide", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_the_spaces_and_the_question_follow_their_definitions(seed, collide, monkeypatch):
    if collide:
        monkeypatch.setattr(
            bitsets, "_zobrist_codes", lambda count: np.zeros(count, dtype=np.int64)
        )
    rng = np.random.default_rng(seed)
    labels = np.zeros((300, 140), dtype=bool)
    labels[:, rng.choice(140, 11, replace=False)] = rng.random((300, 11)) < 0.5
    labels, prices = np.unique(labels, axis=0), rng.uniform(1, 3, 140)
    job, answers = ma.Labeling(labels, prices=prices), {}
    while True:
        members = consistent(labels, answers)
        left, now = effective(labels, members, answers), job.progress
        assert (now.consistent, now.remaining) == (len(members), len(left))
        assert now.candidates == (left or members)
        assert now.status == ("impossible", "identified", "asking")[min(len(left), 2)]
        if not (asked := job.ask()):
            break
        gains = np.minimum(labels[left].sum(0), (~labels[left]).sum(0)) / prices
        gains[list(answers)] = 0
        assert asked == [gains.argmax()]
        answers[asked[0]] = int(rng.integers(-1, 2))
        job.tell(asked, [WORDS[answers[asked[0]]]])
    assert now.spent == pytest.approx(sum(prices[x] for x, y in answers.items() if y))


@pytest.mark.slow
@pytest.mark.parametrize("labeler", ["honest", "random"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["finite", "stumps", "linear"])
def test_an_identifiable_truth_is_found(kind, method, labeler):
    _, hypotheses, every = small_class(kind, 1)
    if (kind, method) == ("linear", "minimax"):
        with pytest.raises(ma.InputError, match="can be listed"):
            ma.Labeling(hypotheses, method=method)
        return
    job = ma.Labeling(hypotheses, method=method, rng=0)
    for seed, truth in enumerate(every[:: len(every) // 4]):
        end = simulate(job, labeler, truth=truth, rate=0.6, rng=seed)
        assert end.status == "identified"
        assert (end.labels["label"] == np.where(truth, "yes", "no")).all()
        assert end.spent <= job.progress.worst_case
        assert end.model is None or (hypotheses.predict(end.model) == truth).all()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_the_membership_check_of_linear_models(seed):
    _, linear, every = small_class("linear", seed)
    job, answers = ma.Labeling(linear), {0: 1, 3: 0, 4 + seed: 0}
    job.tell(list(answers), [WORDS[y] for y in answers.values()])
    members = consistent(every, answers)
    found = job._state.spaces[0].membership_check(every[members])
    assert np.compress(found, members).tolist() == effective(every, members, answers)
    is_skipped = np.isin(range(9), [3, 4 + seed])
    for labels, passes in zip(every[members][::3], found[::3], strict=True):
        rest = linear.given(np.flatnonzero(~is_skipped), labels[~is_skipped])
        assert (rest.erm(~labels, weights=is_skipped).labels == labels).all() == passes


def test_sampled_bisection_ignores_what_cannot_be_identified():
    """Skips hide most thresholds; those that stand out lie beyond the row 24."""
    jobs = [
        ma.Labeling(LinearClass(np.c_[0:32.0]), method=method, rng=0)
        for method in ("effective", "bisect")
    ]
    for job in jobs:
        job.tell([0, 31, *range(2, 25, 2)], ["no", "yes", *[None] * 12])
    assert jobs[0].ask()[0] > 24 > jobs[1].ask()[0]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["finite", "linear"])
def test_halting_when_identification_is_impossible(kind):
    _, hypotheses, every = small_class(kind, 2)
    job = ma.Labeling(hypotheses, method="effective", rng=0)
    ends = [simulate(job, "myopic", truth=every[3], rate=0.8, rng=seed) for seed in range(12)]
    halted = [end for end in ends if end.status == "impossible"]
    assert halted
    for end in halted:
        answers = end._state.answers
        assert not effective(every, consistent(every, answers), answers)
        assert "can still be answered" in end.notes[0]


def test_a_skipped_row_may_be_answered_later():
    job = ma.Labeling([[0, 0], [0, 1]])
    job.tell([1], ["skip"])
    assert (job.progress.status, job.ask()) == ("impossible", [])
    assert "candidates left: 2, none identifiable." in repr(job.progress)
    job.tell([1], [True])
    assert (job.progress.status, job.progress.candidates) == ("identified", [1])


def test_a_conclusion_that_rests_on_a_skip_says_so():
    job = ma.Labeling([[1, 0, 1], [0, 0, 1], [1, 1, 0], [0, 1, 0], [1, 1, 1]])
    job.tell([0], [None])
    assert job.progress.candidates == [4]
    assert "5 candidates agree with every answer" in repr(job.progress)


def test_prices_and_the_budget():
    labels, prices = np.tile(STEPS, 2), np.repeat([100, 1], 7)
    job = ma.Labeling(labels, prices=prices, method="effective")
    assert simulate(job, "honest", truth=labels[0]).spent == 3
    tight = ma.Labeling(labels, prices=prices, budget=2.5)
    assert prices[tight.ask(count=5)].tolist() == [1, 1]
    end = simulate(tight, "honest", truth=labels[0])
    assert (end.status, end.spent) == ("budget", 2)


def test_a_batch_splits_what_its_earlier_rows_leave():
    assert sorted(ma.Labeling(STEPS, method="effective").ask(count=3)) == [1, 3, 5]
    assert len(ma.Labeling(np.tile(STEPS, 3)).ask(count=50)) == 7


@pytest.mark.slow
def test_approximate_identification_keeps_its_promise():
    """Each rival is wrong on just over epsilon of the rows, which is the hardest case."""
    labels = np.zeros((10, 1000), dtype=bool)
    labels[1:, :909] = np.eye(9, dtype=bool).repeat(101, axis=1)
    fails = 0
    for seed in range(300):
        job = ma.Labeling(labels, epsilon=0.1, delta=0.2, method="effective", rng=seed)
        end = simulate(job, "honest", truth=labels[0])
        assert (end.status, end.candidates[0]) == ("identified", 0)
        fails += len(end.candidates) > 1
    assert fails
    assert stats.binomtest(fails, 300, 0.2, alternative="greater").pvalue > 0.01
    with pytest.raises(ma.InputError, match="not in the random sample"):
        job.tell(range(1000), labels[0])


def test_approximation_saves_labels_on_a_linear_class():
    X = np.random.default_rng(0).normal(size=(400, 2))
    truth, linear = X @ [1, 2] > 0.5, LinearClass(X)
    exact, rough = (
        simulate(ma.Labeling(linear, epsilon=epsilon, rng=0), "honest", truth=truth)
        for epsilon in (None, 0.2)
    )
    assert (rough.status, rough.spent < exact.spent) == ("identified", True)
    assert (linear.predict(rough.model) != truth).mean() <= 0.2


@pytest.mark.slow
def test_noisy_labels_are_repeated_until_they_are_safe():
    job = ma.Labeling(STEPS, noise=0.25, delta=0.1)
    ends = [simulate(job, "honest", truth=STEPS[k % 8], rng=k) for k in range(150)]
    fails = sum(end.candidates != [k % 8] for k, end in enumerate(ends))
    assert stats.binomtest(fails, 150, 0.1, alternative="greater").pvalue > 0.01
    lead, odds = 4, 3**4  # the gambler's ruin gives the mean number of answers for each of 3 rows
    expected = 3 * lead / 0.5 * (odds - 1) / (odds + 1)
    assert stats.ttest_1samp([end.spent for end in ends], expected).pvalue > 0.001


def test_a_noisy_row_is_a_dear_one():
    noise = np.repeat([0.4, 0.05], 7)
    assert ma.Labeling(np.tile(STEPS, 2), noise=noise).ask() == [10]


@pytest.mark.parametrize(("charge", "spent"), [("one", 2), ("all", 1)])
def test_tasks_are_charged_by_the_row(charge, spent):
    job = ma.Labeling({"a": STEPS, "b": ~STEPS}, charge=charge)
    job.tell([3, 5], [{"b": "no", "a": "yes"}, ["no", None]])
    assert job.progress.spent == spent
    assert job.progress.candidates == {"a": [4, 5], "b": [4, 7]}
    assert job.progress.labels.loc[5].tolist() == ["no", "no", "skip", ""]


def test_contradictions_are_named_and_nothing_is_lost():
    job = ma.Labeling(pd.DataFrame(STEPS, columns=list("abcdefg")))
    job.tell(["b"], ["no"])
    with pytest.raises(ma.InputError, match=r"every candidate model: b \(no\), e \(yes\)"):
        job.tell(["a", "e"], ["yes", "yes"])
    with pytest.raises(ma.InputError, match="b has been answered both"):
        job.tell(["b"], [1])
    assert job.progress.to_dict()["answers"] == [{"id": "b", "answer": "no"}]
    line = ma.Labeling(LinearClass(np.c_[0:4.0]), ids=["p", "q", "r", "s"])
    with pytest.raises(ma.InputError, match=r"linear model: p \(no\), q \(yes\), s \(no\)"):
        line.tell(["p", "q", "s"], [0, 1, 0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("finite", {"prices": range(1, 10), "budget": 30}),
        ("finite", {"noise": 0.1, "epsilon": 0.01}),
        ("stumps", {"method": "random"}),
        ("linear", {}),
        ("tasks", {"charge": "all"}),
    ],
)
def test_saving_and_undoing_change_nothing(kind, options):
    kinds = ["finite", "linear"] if kind == "tasks" else [kind]
    classes = {k: small_class(k, 2)[1] for k in kinds}
    truth = np.array([small_class(k, 2)[2][5] for k in kinds]).T
    job = ma.Labeling(classes, ids=[f"r{k}" for k in range(9)], rng=1, **options)
    job.tell(["r0"], [[None, None] if kind == "tasks" else None])
    while asked := job.ask():
        before, answer = job.progress.to_dict(), [truth[int(asked[0][1])].squeeze().tolist()]
        job.save("r.json")
        job.tell(asked, answer)
        assert [job.undo() for _ in kinds] == asked * len(kinds)
        for one in (job, job := ma.Labeling.load("r.json")):
            assert one.ask() == asked
            assert one.progress.to_dict() | {"model": 0} == before | {"model": 0}
        job.tell(asked, answer)
    assert job.progress.spent > 0


def test_a_record_of_the_first_format_opens():
    job = ma.Labeling.load(Path(__file__).with_name("record-1.json"))
    now = job.progress
    assert (now.spent, now.candidates, job.ask()) == (2.5, ["low", "middle"], ["a"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ma.Labeling(STEPS, method="best"), "one of"),
        (lambda: ma.Labeling(STEPS, noise=0.5), "under 0.5"),
        (lambda: ma.Labeling(STEPS, budget=-1), "budget"),
        (lambda: ma.Labeling(STEPS, ids=[1] * 7), "twice"),
        (lambda: ma.Labeling({"a": STEPS, "b": STEPS.T}), "same rows"),
        (lambda: ma.Labeling({"a": STEPS, "b": STEPS}, noise=0.1), "one task"),
        (lambda: ma.Labeling(STEPS).tell([9], [1]), "no row has the id 9"),
        (lambda: ma.Labeling(STEPS).tell([1], ["maybe"]), "not 'maybe'"),
        (lambda: ma.Labeling(STEPS).tell([1], ["Declined"]), "a no or a skip"),
        (lambda: ma.Labeling(STEPS).tell([1], [np.nan]), "not nan"),
        (lambda: ma.Labeling(STEPS).tell(1, "yes"), "a list of ids"),
        (lambda: ma.Labeling(STEPS).tell(None, None), "a list of ids"),
        (lambda: ma.Labeling([[0, 1]], ids=[1, "1"]), "twice"),
        (lambda: ma.Labeling({"tree": [0, 1], "bayes": [1, 1]}), "a class for each task"),
        (
            lambda: simulate(ma.Labeling({"a": STEPS, "b": STEPS}), "honest", truth=STEPS[:2]),
            "7 rows of 2",
        ),
        (lambda: ma.Labeling(pd.DataFrame({"x": [0], "y": [1]}), ids=["y", "x"]), "another order"),
        (lambda: ma.Labeling(STEPS).undo(), "no answer"),
        (lambda: simulate(ma.Labeling(random_class(1)), "honest"), "needs truth"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ma.InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("rows", "answers"),
    [
        ([0, 1], {0: "yes", 1: "no"}),
        ([0, 1], pd.Series({1: "no", 0: "yes"})),
        ([0, 1], pd.DataFrame({"said": {1: "no", 0: "yes"}})),
        (pd.Series([1, 0]), pd.Series(["no", "yes"])),
    ],
)
def test_answers_with_names_go_by_them(rows, answers):
    job = ma.Labeling([[0, 1], [1, 0]])
    job.tell(rows, answers)
    assert job.progress.candidates == [1]


def test_a_table_of_tasks_goes_by_its_names():
    job = ma.Labeling({"a": STEPS, "b": STEPS})
    truth = pd.DataFrame({"b": STEPS[2], "a": STEPS[5]})[::-1]
    assert simulate(job, "honest", truth=truth).candidates == {"a": [5], "b": [2]}
    job.tell(range(7), truth)
    assert job.progress.candidates == {"a": [5], "b": [2]}


@pytest.mark.parametrize("count", [40, 100])
def test_undoing_back_into_a_game_that_is_too_large(count, monkeypatch):
    monkeypatch.setattr(minimax, "MOST_STEPS", 10**4)
    labels = np.random.default_rng(0).random((count, 16)) < 0.5
    job = ma.Labeling(labels)
    job.tell(range(4), labels[0, :4])
    job.save("r.json")
    job = ma.Labeling.load("r.json", method="minimax")
    assert [job.undo() for _ in range(4)] == [3, 2, 1, 0]
    assert (job.progress.method, job.ask()) == ("effective", ma.Labeling(labels).ask())
