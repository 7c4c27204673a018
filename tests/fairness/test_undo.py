import numpy as np
import pandas as pd
import pytest

import multiagentic as ma

X = np.random.default_rng(0).normal(size=(300, 2))
GROUP, TRUTH = X[:, 0] > 0, X @ [1, 2] > 0.3
GAP = TRUTH[GROUP].mean() - TRUTH[~GROUP].mean()


def finished(auditor, answers):
    while rows := auditor.ask():
        auditor.tell(rows, answers[rows])
    return auditor.result()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["bisection", "cal", "oracle:perceptron", "sampling", "active"])
def test_an_early_slip_is_undone_after_the_end(method, tmp_path):
    auditor = ma.Auditor(X, GROUP, epsilon=0, method=method, rng=0)
    first = auditor.ask()[0]
    wrong = finished(auditor, (np.arange(300) == first) != TRUTH)
    assert wrong.estimate != pytest.approx(GAP)
    assert auditor.undo(rows=[first]) == [first]
    auditor.save(tmp_path / "a.json")
    assert ma.verify_audit(tmp_path / "a.json")
    right = finished(ma.Auditor.load(tmp_path / "a.json"), TRUTH)
    assert (right.status, right.estimate) == ("done", pytest.approx(GAP))
    assert set(wrong.queries) <= set(right.queries)
    assert not set(wrong.spot_checks) & set(right.spot_checks)
    assert wrong.answers[first] != TRUTH[first]  # an earlier result does not change


def test_a_failed_spot_check_is_asked_again():
    checks = finished(ma.Auditor(X, GROUP, rng=0), TRUTH).spot_checks
    auditor = ma.Auditor(X, GROUP, rng=0)
    assert finished(auditor, (np.arange(300) == checks[-1]) != TRUTH).status == "refuted"
    assert auditor.undo(rows=checks[-1:]) == auditor.ask() == checks[-1:]
    assert auditor.result().status == "open"
    mended = finished(auditor, TRUTH)
    assert (mended.status, mended.guarantee, mended.spot_checks) == ("done", "proof", checks)


def test_an_undo_is_all_or_nothing():
    auditor = ma.Auditor(X, GROUP, rng=0)
    with pytest.raises(ma.InputError, match="no answer to undo"):
        auditor.undo()
    auditor.tell([4], TRUTH[[4]])
    with pytest.raises(ma.InputError, match="no answer to undo on 5"):
        auditor.undo(rows=[4, 5])
    assert auditor.result().queries == [4]


def test_rows_may_go_by_their_ids():
    named = pd.DataFrame(X, [f"client {k}" for k in range(len(X))])
    auditor = ma.Auditor(named, GROUP, method="bisect", rng=0)
    while ids := auditor.ask(by="id"):
        auditor.tell(ids, TRUTH[named.index.get_indexer(ids)], by="id")
    by_position = finished(ma.Auditor(X, GROUP, method="bisection", rng=0), TRUTH)
    assert auditor.result().queries == by_position.queries
    assert auditor.undo(by="id") == [f"client {by_position.queries[-1]}"]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["bisection", "sampling", "active"])
def test_answers_are_saved_as_they_arrive(method):
    asked = []

    def dying(rows):
        if len(asked) >= 8:
            raise SystemExit  # nothing gets to save after this
        return black_box(rows)

    def black_box(rows):
        asked.extend(map(tuple, rows))
        return rows @ [1, 2] > 0.3

    options = {"epsilon": 0.02, "method": method, "rng": 0}
    with pytest.raises(SystemExit):
        ma.audit(dying, X, GROUP, record="a.json", **options)
    assert len(ma.Auditor.load("a.json").result().queries) == len(asked) >= 8
    assert "cut short" in ma.verify_audit("a.json").detail
    resumed = ma.audit(black_box, X, GROUP, record="a.json", **options)
    assert len(set(asked)) == len(asked) == len(resumed.queries)
    assert resumed.interval[0] <= GAP <= resumed.interval[1]
    assert ma.verify_audit("a.json")
