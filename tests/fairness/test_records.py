"""Ask and tell, saved audits, and what a third party can check."""

import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import multiagentic as ma
from multiagentic.fairness import parity_gap

RNG = np.random.default_rng(0)
X, GROUP = RNG.integers(0, 9, (80, 2)), RNG.random(80) < 0.5
Y = X[:, 0] > 3
CLASSES = ["linear", "stumps", "any", np.vstack([Y, RNG.random((40, 80)) < 0.5])]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "cal", "oracle:halving", "sampling", "active"])
@pytest.mark.parametrize("hypotheses", CLASSES, ids=["linear", "stumps", "any", "finite"])
def test_resuming_after_each_batch_changes_nothing(hypotheses, method):
    straight, resumed = (
        ma.Auditor(X, GROUP, hypotheses=hypotheses, method=method, budget=40, rng=1) for _ in "ab"
    )
    while rows := straight.ask(count=7):
        assert len(rows) <= 7
        assert resumed.ask(count=7) == rows
        resumed.save("audit.json")
        resumed = ma.Auditor.load("audit.json")
        assert resumed.ask(count=7) == rows
        assert resumed.result().status == "open"
        for auditor in (straight, resumed):
            auditor.tell(rows, Y[rows])
    resumed.save("audit.json")
    assert ma.verify_audit("audit.json")
    found = resumed.result()
    assert found.queries == straight.result().queries
    assert found.interval == pytest.approx(straight.result().interval)
    assert found.interval[0] <= parity_gap(Y, GROUP) <= found.interval[1]
    assert found.status != "open"


def test_a_result_stays_as_it_was():
    auditor = ma.Auditor(X, GROUP, rng=0)
    auditor.tell([3, 4], Y[[3, 4]])
    early = auditor.result()
    auditor.tell(rows := auditor.ask(count=5), Y[rows])
    assert list(early.answers.index) == [3, 4]
    assert early.verify()
    with pytest.raises(ma.InputError, match="both yes and no"):
        auditor.tell([3], ~Y[[3]])


def forged(change):
    ma.audit(Y, X, GROUP, epsilon=0.2, checks=0, rng=0).save(path := Path("audit.json"))
    saved = json.loads(path.read_text())
    assert ma.verify_audit(path)
    change(saved, saved["state"]["claim"])
    path.write_text(json.dumps(saved))
    return ma.verify_audit(path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda _, claim: claim.update(interval=[claim["estimate"]] * 2), "has the gap"),
        (lambda _, claim: claim.update(interval=[float("nan")] * 2), "has the gap"),
        (lambda _, claim: claim.update(estimate=0.9), "estimate should be"),
        (lambda _, claim: claim.update(confidence_interval=[0, 0.01]), "too narrow"),
        (lambda _, claim: claim.update(interval=None, conflict=[0, 1]), "does give"),
        (lambda _, claim: claim["lowest"].update(gap=0.5), "lowest model's gap"),
        (lambda _, claim: claim["highest"]["model"].update(intercept=1e3), "does not give"),
        (lambda saved, _: saved.update(answers=saved["answers"][:-2]), "has the gap"),
    ],
)
def test_a_forged_claim_fails(change, fault):
    verdict = forged(change)
    assert not verdict
    assert fault in verdict.detail


def test_a_sample_of_one_row_many_times_fails():
    def change(saved, claim):
        asked = [row for row, _ in saved["answers"]]
        saved["state"]["draws"] = [[r for r in asked if GROUP[r] == g][:1] * 9 for g in (1, 0)]

    assert "repeats rows" in forged(change).detail


def test_a_damaged_record_is_named():
    with pytest.raises(ma.InputError, match=r"audit\.json is damaged: it lacks 'population'"):
        forged(lambda saved, _: saved["state"].pop("population"))


@pytest.mark.parametrize("kind", ["linear", "stumps", "any", "finite"])
def test_records_of_format_1_open(kind):
    path = Path(__file__).with_name(f"format-1-{kind}.json")
    assert ma.verify_audit(path)
    auditor, y = ma.Auditor.load(path), np.arange(8) > 4
    assert len(auditor.result().queries) == 1
    while rows := auditor.ask():
        auditor.tell(rows, y[rows])
    assert auditor.result().estimate == pytest.approx(0.25)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")
@pytest.mark.parametrize(("y", "budget"), [(Y, None), (Y, 0), (Y, 12)])
def test_the_plot_ends_at_the_interval(y, budget):
    found = ma.audit(y, X, GROUP, budget=budget, rng=0)
    drawing = found.plot()
    counts, widths = drawing.axes[1].lines[0].get_data()
    pyplot.close(drawing)
    assert (np.diff(widths) <= 1e-12).all()
    assert (counts[-1], widths[-1]) == (len(found.queries), np.ptp(found.interval))


def test_a_sample_that_has_lost_a_group_is_damaged(tmp_path):
    path = tmp_path / "a.json"
    saved = json.loads(Path(__file__).with_name("format-1-any.json").read_text())
    saved["state"]["draws"][0] = []
    path.write_text(json.dumps(saved))
    with pytest.raises(ma.InputError, match="damaged"):
        ma.Auditor.load(path)
