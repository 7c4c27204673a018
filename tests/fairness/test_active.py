"""The confidence sequence: exactly unbiased, covering by simulation, saved and checked."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import sparse

import multiagentic as ma
from multiagentic.fairness import confidence_sequence, parity_gap

pytestmark = pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")

RNG = np.random.default_rng(0)
GROUP = RNG.random(2000) < 0.3
X = RNG.normal(size=(2000, 3)) + 0.5 * GROUP[:, None]
CURVED = X[:, 0] + X[:, 1] ** 2 > 1.5
GAP = parity_gap(CURVED, GROUP)
HERE = Path(__file__).parent


def finished(auditor, answers, count=None):
    while rows := auditor.ask(count=count):
        auditor.tell(rows, answers[rows])
    return auditor.result()


def covers(found, gap):
    return found.confidence_interval[0] <= gap <= found.confidence_interval[1]


@pytest.mark.parametrize("n_earlier", [0, 1, 2])
def test_each_observation_is_unbiased_and_within_its_range(n_earlier, monkeypatch):
    """Over every row that a batch could draw next, after answers that were not drawn at random."""
    y, group, weights = CURVED[:12], np.arange(12) < 5, 1.0 + np.arange(12) % 4
    seen = {}

    def draws_of(target, played, rows, chances, *rest):
        seen["chances"] = chances
        return usual(target, played, rows, chances, *rest)

    def bet(observations, bets, *, floors, ceilings, within, risk):
        seen["last"] = observations[-1], bets[-1], floors[-1], ceilings[-1]
        return within

    usual = confidence_sequence._draws_of
    monkeypatch.setattr(confidence_sequence, "_draws_of", draws_of)
    monkeypatch.setattr(confidence_sequence, "betting_interval", bet)
    told, earlier = [int(y.argmax()), int(y.argmin()), 11], [3, 8][:n_earlier]
    auditor = ma.Auditor(X[:12], group, weights=weights, method="active", rng=0)
    auditor.tell(told, y[told])
    auditor.ask()
    auditor.save("a.json")
    saved, pool = json.loads(Path("a.json").read_text()), np.setdiff1d(range(12), told + earlier)
    outcomes = []
    for row in pool.tolist():
        saved["state"]["rounds"][0]["rows"] = [*earlier, row]
        Path("b.json").write_text(json.dumps(saved))
        replayed = ma.Auditor.load("b.json")
        replayed.tell([*earlier, row], y[[*earlier, row]])
        replayed.result()  # the gap is the last target that it bets on
        outcomes.append(seen["last"])
    observations, bets, floors, ceilings = np.transpose(outcomes)
    mean = np.average(observations, weights=seen["chances"][pool])
    assert mean == pytest.approx(parity_gap(y, group, weights=weights), abs=1e-12)
    assert np.ptp([bets, floors, ceilings], axis=1) == pytest.approx(0, abs=1e-12)  # predictable
    assert (floors - 1e-12 <= observations).all()
    assert (observations <= ceilings + 1e-12).all()


@pytest.mark.slow
def test_rows_are_drawn_by_their_weight():
    firsts = [
        ma.Auditor(None, [1, 1, 0], weights=[1, 3, 1], method="active", rng=seed).ask()[0]
        for seed in range(400)
    ]
    assert np.bincount(firsts) / 400 == pytest.approx([1 / 8, 3 / 8, 1 / 2], abs=0.09)


@pytest.mark.slow
def test_it_covers_at_every_look_with_chosen_rows_batches_slips_and_new_budgets():
    y, group, rows_of = CURVED[:300], GROUP[:300], X[:300]
    gap, misses = parity_gap(y, group), 0
    for seed in range(60):
        auditor = ma.Auditor(rows_of, group, method="active", confidence=0.7, budget=80, rng=seed)
        chosen = np.flatnonzero(y == group)[:20]  # these alone would show a gap of 1
        auditor.tell(chosen, y[chosen])
        slips = auditor.ask(count=20)
        auditor.tell(slips, ~y[slips])
        auditor.tell(rows := auditor.ask(count=20), y[rows])
        auditor.undo(rows=slips)
        auditor._change_settings(budget=140)
        looks = []
        while rows := auditor.ask(count=40):
            early = [row for row in rows if y[row]]  # the owner sends the yeses first
            for part in (early, rows):
                auditor.tell(part, y[part])
                looks.append(covers(auditor.result(), gap))
        misses += not all(looks)
    assert misses <= 0.3 * 60


def mean_width(y, features, method, count=None):
    runs = [
        finished(ma.Auditor(features, GROUP, method=method, budget=400, rng=seed), y, count)
        for seed in range(4)
    ]
    return np.mean([np.ptp(run.confidence_interval) for run in runs])


@pytest.mark.slow
def test_a_surrogate_helps_if_it_can_and_costs_little_if_not():
    assert mean_width(CURVED, X, "active") < 0.75 * mean_width(CURVED, X, "sampling")
    noise = np.random.default_rng(1).normal(size=(2000, 20))
    assert mean_width(CURVED, noise, "active") < 1.1 * mean_width(CURVED, noise, "sampling")


@pytest.mark.slow
@pytest.mark.parametrize("count", [None, 400])
def test_a_sample_uses_the_observed_variance_even_in_one_batch(count):
    rare, even = X[:, 2] > 1.8, X[:, 2] > 0.2
    assert mean_width(rare, None, "sampling", count) < 0.7 * mean_width(
        even, None, "sampling", count
    )


def test_a_refuted_class_hands_over_its_answers():
    auditor = ma.Auditor(X, GROUP, budget=300, rng=0)
    while (found := auditor.result(time_limit=0)).status != "refuted":
        auditor.tell(rows := auditor.ask(count=10), CURVED[rows])
    assert (found.finished, len(found.queries) < 100) == (False, True)
    assert "goes on" in found.notes[0]
    last = finished(auditor, CURVED)
    assert (last.status, last.guarantee, last.finished) == ("refuted", "confidence", True)
    assert last.queries[: len(found.queries)] == found.queries
    assert len(last.queries) == 300
    assert np.ptp(last.confidence_interval) < 0.3
    assert last.estimate == pytest.approx(GAP, abs=0.15)
    assert last.verify()


@pytest.mark.slow
@pytest.mark.parametrize("n_noise", [0, 40])
def test_a_refuted_audit_without_a_budget_ends_soon_and_can_go_on(n_noise):
    rows, asked = np.c_[X, np.random.default_rng(1).normal(size=(2000, n_noise))], []

    def black_box(batch):
        asked.extend(batch[:, 0])
        return batch[:, 0] + batch[:, 1] ** 2 > 1.5

    first = ma.audit(black_box, rows, GROUP, record="a.json", rng=0)
    assert (first.status, first.finished, first.verify()) == ("refuted", True, True)
    assert 300 <= len(asked) < 400
    assert np.ptp(first.confidence_interval) < 0.3
    assert f"budget above {len(asked)}" in first.notes[-1]
    assert ma.Auditor.load("a.json").ask() == []
    second = ma.audit(black_box, rows, GROUP, record="a.json", budget=600)
    assert len(second.queries) == len(asked) == len(set(asked)) == 600
    assert np.ptp(second.confidence_interval) < np.ptp(first.confidence_interval)
    assert covers(second, GAP)


def test_a_class_of_many_columns_wastes_no_query():
    wide = np.c_[X, np.random.default_rng(1).normal(size=(2000, 40))]
    default, active = (
        ma.audit(CURVED, wide, GROUP, method=method, budget=210, rng=0)
        for method in ("auto", "active")
    )
    assert (default.status, default.guarantee) == ("refuted", "confidence")
    assert (default.queries, default.estimate) == (active.queries, active.estimate)


@pytest.mark.parametrize(
    "features",
    [
        None,
        sparse.csr_matrix(X[:200] > 1),
        np.zeros((200, 4, 4)),
        [f"letter {k}" for k in range(200)],
        [["a" * (k % 3)] * (1 + k % 2) for k in range(200)],
        pd.DataFrame(
            {
                "gaps": pd.array([None, 1, 2, 3] * 50, dtype="Int64"),
                "empty": np.nan,
                "huge": [np.inf, 1e308, -1e308, 0] * 50,
                "day": pd.date_range("2020", periods=200),
                "kind": pd.Categorical(["a", None] * 100),
                "mixed": [[1], "x", 2.5, None] * 50,
            }
        ),
    ],
    ids=["none", "sparse", "images", "texts", "ragged", "frame"],
)
def test_any_rows_give_the_exact_gap_in_the_end(features):
    found = ma.audit(CURVED[:200], features, GROUP[:200], method="active", epsilon=0, rng=0)
    assert found.confidence_interval == pytest.approx([parity_gap(CURVED[:200], GROUP[:200])] * 2)
    assert (found.status, found.verify()) == ("done", True)


@pytest.mark.parametrize("budget", [0, 1, 50])
@pytest.mark.parametrize("y", [CURVED, CURVED * False], ids=["curved", "never"])
def test_it_always_ends_with_an_answer(budget, y):
    weights = 10.0 ** np.linspace(-150, 150, 2000)
    found = ma.audit(y, X, GROUP, method="active", budget=budget, weights=weights, rng=0)
    assert covers(found, found.estimate)
    assert covers(found, parity_gap(y, GROUP, weights=weights))
    assert len(found.queries) <= budget
    pyplot.close(found.plot())


def test_a_time_limit_ends_it():
    found = ma.audit(CURVED, X, GROUP, method="active", time_limit=0, rng=0)
    assert (found.status, found.confidence_interval) == ("stopped", pytest.approx((-1, 1)))


def test_a_lower_budget_does_not_let_a_draw_be_dodged():
    auditor = ma.Auditor(X, GROUP, method="active", rng=0)
    drawn = auditor.ask()
    auditor._change_settings(budget=0)
    assert auditor.ask() == []
    auditor._change_settings(budget=100)
    assert auditor.ask() == drawn


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda s: s["claim"].update(confidence_interval=[0.1, 0.11]), "confidence interval"),
        (lambda s: s["claim"].update(estimate=float("nan")), "estimate"),
        (lambda s: s["claim"].update(four_fifths="passes"), "four fifths"),
        (lambda s: s["claim"].update(guarantee="proof"), "estimate"),
        (lambda s: s["claim"]["rates"][0].update(low=0.9), "rates"),
        (lambda s: s["claim"]["disparities"].pop(), "disparities"),
        (lambda s: s["claim"].pop("rates"), "estimate should be"),
        (lambda s: s["rounds"][1]["rows"].reverse(), "seed"),
        (lambda s: s["settings"].update(confidence=0.999), "do not give"),
    ],
)
def test_a_forged_claim_fails(change, fault):
    ma.audit(CURVED[:200], X[:200], GROUP[:200], method="active", budget=60, rng=0).save("a.json")
    saved = json.loads(Path("a.json").read_text())
    change(saved["state"])
    Path("a.json").write_text(json.dumps(saved))
    verdict = ma.verify_audit("a.json")
    assert not verdict
    assert fault in verdict.detail


@pytest.mark.parametrize("name", ["active", "groups", "sample"])
def test_saved_audits_keep_the_intervals_that_they_claimed(name):
    path = HERE / f"format-1-{name}.json"
    claim = json.loads(path.read_text())["state"]["claim"]
    assert ma.verify_audit(path)
    auditor = ma.Auditor.load(path)
    assert auditor.result().confidence_interval == pytest.approx(claim["confidence_interval"])
    auditor._change_settings(budget=60, epsilon=0)
    y = np.arange(60) % 3 == 0
    found = finished(auditor, y)
    gap = abs(parity_gap(y, np.arange(60) < 25))
    assert found.confidence_interval == pytest.approx((gap, gap))


def test_a_saved_refutation_without_an_estimate_goes_on():
    path, y = HERE / "format-1-refuted.json", np.arange(60) % 3 == 0
    assert ma.verify_audit(path)
    found = finished(ma.Auditor.load(path), y)
    assert found.status == "refuted"
    assert found.estimate == pytest.approx(parity_gap(y, np.arange(60) < 25), abs=0.02)
