"""Exact costs, both sides' strategies and Theorem 1, against brute force."""

import contextlib
import copy
import math

import numpy as np
import pytest
from labeling_support import brute_cost, brute_identification, random_class

import multiagentic as ma
from multiagentic.labeling import identification_cost, minimax, simulate
from multiagentic.labeling.labelers import worst_bill


def prices_for(seed, n):
    return np.random.default_rng(seed).uniform(1, 6, n).round(2) if seed % 4 < 2 else np.ones(n)


@pytest.mark.slow
@pytest.mark.parametrize("skips", [True, False])
@pytest.mark.parametrize("seed", range(40))
def test_the_minimax_cost(seed, skips):
    labels, prices = random_class(seed, 16, 6), prices_for(seed, 6)
    found = ma.minimax_cost(2 * labels - 1, prices=prices, skips=skips)
    assert found == pytest.approx(brute_cost(labels, prices, skips=skips))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_more_points_than_hypotheses(seed):
    labels = random_class(seed, 6, 8)
    assert ma.minimax_cost(labels) == brute_cost(labels)


@pytest.mark.slow
@pytest.mark.parametrize(("charge", "paid"), [("one", any), ("all", all)])
@pytest.mark.parametrize("seed", range(16))
def test_several_tasks(seed, charge, paid):
    labels, prices = random_class(seed, 9, 4, (2,)), prices_for(seed, 4)
    found = ma.minimax_cost(labels, prices=prices, charge=charge)
    assert found == pytest.approx(brute_cost(labels, prices, paid=paid))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_the_identification_cost_and_theorem_1(seed):
    labels, prices = random_class(seed, 14), prices_for(seed, 5)
    least = brute_identification(labels, prices)
    assert identification_cost(labels, prices=prices) == pytest.approx(least)
    job = ma.Labeling(labels, prices=prices, method="effective")
    paid = worst_bill(job)
    assert least - 1e-9 <= brute_cost(labels, prices) <= paid + 1e-9
    assert paid <= min(least * math.log(len(labels)) + prices.max(), job.progress.worst_case)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_both_strategies_are_optimal(seed):
    labels, prices = random_class(seed, 14, 6), prices_for(seed, 6)
    cost, job = brute_cost(labels, prices), ma.Labeling(labels, prices=prices)
    bills = job.progress.worst_case, worst_bill(job), simulate(job, "adversary").spent
    assert bills == pytest.approx([cost] * 3)
    for method in ("effective", "bisect", "random", "epi-cal"):
        other = ma.Labeling(labels, prices=prices, method=method, rng=seed)
        end = simulate(other, "adversary")
        assert cost - 1e-9 <= end.spent <= other.progress.worst_case + 1e-9
        assert end.remaining == 1


@pytest.mark.parametrize(("charge", "paid"), [("one", any), ("all", all)])
@pytest.mark.parametrize("seed", range(5))
def test_a_product_of_tasks_is_played_optimally(seed, charge, paid):
    first, second = random_class(seed, 3, 4), random_class(seed + 50, 4, 4)
    pairs = np.array([np.c_[one, other] for one in first for other in second])
    job = ma.Labeling({"a": first, "b": second}, charge=charge)
    assert (
        simulate(job, "adversary").spent == job.progress.worst_case == brute_cost(pairs, paid=paid)
    )


@pytest.mark.slow
def test_forty_hypotheses_on_twelve_points():
    """Where each point's label is its own, a product of classes costs the sum of their costs."""
    first, second = np.tri(8, 7, -1, dtype=bool), np.eye(5, dtype=bool)
    labels = np.array([[*one, *other] for one in first for other in second])
    assert labels.shape == (40, 12)
    assert ma.minimax_cost(labels) == brute_cost(first) + brute_cost(second)
    anything = np.random.default_rng(0).choice([-1, 1], (40, 12))
    assert 6 <= identification_cost(anything) <= ma.minimax_cost(anything) <= 12


def test_equal_hypotheses_count_once():
    assert ma.minimax_cost([[1, -1], [1, -1]]) == identification_cost([[1, -1]]) == 0
    assert ma.minimax_cost([[1, -1], [1, -1], [1, 1]]) == 1


@pytest.mark.parametrize(
    ("shape", "message"),
    [((65, 20), "65 hypotheses"), ((30, 300), "300 such"), ((40, 30), "longer")],
)
def test_a_large_class_is_refused(shape, message, monkeypatch):
    monkeypatch.setattr(minimax, "MOST_STEPS", 10**4)
    labels = np.random.default_rng(0).random(shape) < 0.5
    with pytest.raises(ma.InputError, match=message):
        ma.minimax_cost(labels)
    with pytest.raises(ma.InputError, match="takes 13 points"):
        identification_cost(labels)
    assert ma.Labeling(labels).progress.method == "effective"


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([1, -1], {}, "matrix"),
        ([[1, 2]], {}, "not 2"),
        ([[1, -1]], {"prices": [1, 0]}, "above 0"),
        ([[1, -1]], {"prices": [1]}, "2 entries"),
        ([[1, -1]], {"charge": "some"}, "one of"),
    ],
)
def test_bad_input(labels, options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.minimax_cost(labels, **options)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["minimax", "effective"])
@pytest.mark.parametrize("charge", ["one", "all"])
@pytest.mark.parametrize("seed", range(3))
def test_the_worst_case_holds_and_never_rises_within_a_row(seed, charge, method):
    def dearest(job):
        if not job.ask():
            return job.progress.spent
        bills = []
        for sign in (1, -1, 0):
            after = copy.copy(job)
            with contextlib.suppress(ma.InputError):
                after._tell_cells(job._record.pending[:1], [sign])
                assert after.progress.worst_case <= job.progress.worst_case + 1e-9
                bills.append(dearest(after))
        assert max(bills) <= job.progress.worst_case + 1e-9
        return max(bills)

    tasks = {"a": random_class(seed, 4, 3), "b": random_class(seed + 50, 4, 3)}
    assert dearest(ma.Labeling(tasks, charge=charge, method=method, prices=[1, 2, 4])) > 0
