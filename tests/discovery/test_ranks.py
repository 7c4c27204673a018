"""The rank tests against enumeration and SciPy, and on the designs that break a plainer test."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import multiagentic as ma
from multiagentic.discovery import plates, rank_sum, sequential_ranks
from multiagentic.discovery.comparisons import Comparison
from multiagentic.discovery.problem import pose
from multiagentic.discovery.sequential_test import e_processes_for

pytestmark = pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")
EDGE = [("u", "v")]


def evidence(values, is_treated, batches=None, *, running_max=True, **settings):
    """For an effect of u on v."""
    problem = pose(EDGE, batch=None if batches is None else "plate", **settings)
    columns = [np.zeros(len(values)), values, *([] if batches is None else [batches])]
    test = e_processes_for(problem)
    test.add(np.column_stack(columns), np.where(is_treated, 0, -1), 0)
    return test.effects(running_max=running_max)[0]


def table(values, is_treated, **columns):
    return pd.DataFrame({"u": 0, "v": values, "target": np.where(is_treated, "u", ""), **columns})


@pytest.mark.slow
@pytest.mark.parametrize("is_treated", [[0, 0, 0, 1, 1, 1], [1, 0, 1, 1, 0, 0], [1, 1, 1, 1, 1, 0]])
@pytest.mark.parametrize("values", [[1, 2, 3, 4, 5, 5], [0, 0, 0, 1, 1, 7]])
def test_the_mean_wealth_over_all_orders_of_the_values_is_one(values, is_treated):
    orders = set(itertools.permutations(values))
    wealth = np.exp([evidence(order, is_treated, running_max=False) for order in orders])
    assert wealth.max() > 1.2
    assert wealth.mean() == pytest.approx(1, abs=1e-12)


def test_the_wealth_is_fair_within_batches_that_alternate_and_differ():
    wealth = []
    for low, high in itertools.product(
        itertools.permutations([1, 2, 2, 3]), itertools.permutations([50, 60, 70])
    ):
        values = [low[0], high[0], low[1], np.nan, high[1], low[2], high[2], low[3]]
        design = [0, 1, 0, 1, 1, 1, 0, 0], [0, 1, 0, 0, 1, 0, 1, 0]
        wealth.append(np.exp(evidence(values, *design, running_max=False)))
    assert np.ptp(wealth) > 0.5
    assert np.mean(wealth) == pytest.approx(1, abs=1e-12)


def test_counting_and_the_tree_rank_alike(monkeypatch):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(300) < 0.1, np.nan, rng.poisson(4, 300))
    design = rng.random(300) < 0.3, rng.integers(3, size=300)
    counted = evidence(values, *design, running_max=False)
    monkeypatch.setattr(sequential_ranks, "_SHORT_BLOCK", 0)
    assert evidence(values, *design, running_max=False) == counted != 0


@pytest.mark.parametrize("settings", [{}, {"effect": 0.3}, {"fixed_time": True}])
@pytest.mark.parametrize("batch", [None, "plate"])
def test_how_the_rows_are_told_changes_nothing(batch, settings):
    rng = np.random.default_rng(0)
    is_treated = rng.random(400) < 0.5
    data = table(rng.normal(is_treated), is_treated, plate=rng.integers(3, size=400))
    lab = ma.Experiment(EDGE, batch=batch, **settings)
    for first in range(0, 400, 37):
        lab.tell(data[first : first + 37])
    assert lab.result().to_dict() == ma.orient(data, EDGE, batch=batch, **settings).to_dict()


@pytest.mark.parametrize("fixed_time", [False, True])
@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.slow
def test_randomized_batches_with_spare_controls_stay_within_alpha(is_named, fixed_time):
    rng = np.random.default_rng(0)
    batches = np.repeat(np.arange(10), 80)
    ranked, paired = [], []
    for _ in range(200):
        is_treated = rng.permuted(np.tile(np.arange(80) < 20, (10, 1)), axis=1).ravel()
        values = rng.normal(rng.normal(size=10)[batches])
        named = batches if is_named else None
        ranked.append(evidence(values, is_treated, named, fixed_time=fixed_time))
        paired.append(evidence(values, is_treated, paired=True))
    assert np.mean(np.array(paired) >= math.log(20)) > 0.3
    assert np.mean(np.array(ranked) >= math.log(20)) < 0.05 + 3 * math.sqrt(0.05 / 200)


@pytest.mark.parametrize(
    ("rows", "controls", "draw"),
    [
        (200, 200, lambda rng, is_treated: rng.normal(0.36 * is_treated)),
        (100, 2000, lambda rng, is_treated: rng.poisson(0.3 + 0.25 * is_treated)),
        (10, 10, lambda rng, is_treated: rng.normal(1.8 * is_treated)),
    ],
)
@pytest.mark.slow
def test_twice_the_rows_reach_the_power_of_mann_whitney(rows, controls, draw):
    rng = np.random.default_rng(0)
    once = np.arange(rows + controls) < rows
    samples = draw(rng, np.tile(once, (500, 1)))
    plain = stats.mannwhitneyu(samples[:, once], samples[:, ~once], axis=1).pvalue <= 0.005
    designs = (rng.permutation(np.tile(once, 2)) for _ in range(300))
    ours = [evidence(draw(rng, one), one) >= math.log(200) for one in designs]
    assert 0.5 < plain.mean() < np.mean(ours)


def log_p(values, is_treated, blocks, level=0.01):
    comparison = Comparison(np.arange(len(values)), np.array(is_treated, bool), np.array(blocks))
    return rank_sum.log_p_value(np.array(values, float), comparison, level)


def test_the_one_look_p_value_is_mann_whitneys():
    rng = np.random.default_rng(0)
    for size, shift, tolerance in ((9, 1, 1e-9), (60, 0.3, 0.35)):  # counted, then sampled
        is_treated = np.arange(2 * size + 3) < size
        values = rng.normal(shift * is_treated)
        exact = stats.mannwhitneyu(values[is_treated], values[~is_treated], method="exact").pvalue
        found = log_p(values, is_treated, [0] * len(values), level=exact / 2)
        assert found == pytest.approx(math.log(exact), abs=tolerance)


@pytest.mark.parametrize(("second", "tolerance"), [([9, 7, 7, 8, 6], 1e-9), ([9, 7, 7, 6], 0.35)])
def test_the_one_look_p_value_with_blocks_and_ties(second, tolerance):
    first = [3, 1, 0, 0, 1]
    scores = [stats.rankdata(one) / (len(one) + 1) - 0.5 for one in (first, second)]
    choices = itertools.product(*(itertools.combinations(one, 2) for one in scores))
    sums = np.abs([np.sum(choice) for choice in choices])
    is_treated = [k < 2 for one in scores for k in range(len(one))]
    found = log_p(first + second, is_treated, [0] * 5 + [1] * len(second))
    assert found == pytest.approx(math.log(np.mean(sums >= sums[0] - 1e-9)), abs=tolerance)


@pytest.mark.parametrize(("fixed_time", "few", "enough"), [(True, 3, 4), (False, 3, 10)])
def test_too_few_rows_are_pointed_out(fixed_time, few, enough):
    def orient(size, shift):
        is_treated = np.arange(2 * size) >= size
        data = table(np.arange(2 * size) % size + shift * is_treated, is_treated)
        return ma.orient(data, EDGE, fixed_time=fixed_time)

    assert orient(few, 100).edges == []
    assert "can never reach the threshold" in orient(few, 100).notes[0]
    assert orient(enough, 100).edges == EDGE
    assert orient(enough, 0).notes == ()


def test_a_least_effect_is_refuted_within_batches():
    rng = np.random.default_rng(0)
    plate = np.repeat([0, 1], 600)
    is_treated = rng.random(1200) < np.where(plate, 0.8, 0.2)
    data = table(rng.normal(5 * plate), is_treated, plate=plate)
    assert ma.orient(data, EDGE, effect=0.4, batch="plate").edges == [("v", "u")]


def on_own_plates(rng, shift, control_plates):
    plate = np.repeat(np.arange(control_plates + 1), 50)
    values = rng.normal(rng.normal(0, 0.5, control_plates + 1)[plate] + shift * (plate == 0))
    return values, plate == 0, plate


def test_a_condition_on_its_own_plate_is_not_taken_for_a_cause():
    values, is_treated, plate = on_own_plates(np.random.default_rng(0), 5, 1)
    data = table(values, is_treated, plate=plate)
    found = ma.orient(data, EDGE, batch="plate")
    assert found.edges == []
    assert "share no batch with any control, so a plate effect cannot be told" in found.notes[0]
    assert "cannot be told from a cause" in ma.orient(data, EDGE).guarantee


@pytest.mark.slow
@pytest.mark.parametrize("fixed_time", [False, True])
def test_replicate_plates_measure_the_noise(fixed_time):
    rng = np.random.default_rng(0)

    def rate(shift, columns):
        runs = (on_own_plates(rng, shift, 6)[:columns] for _ in range(200))
        return np.mean([evidence(*one, fixed_time=fixed_time) >= math.log(20) for one in runs])

    assert rate(0, 3) < 0.1 < 0.3 < rate(0, 2)
    assert rate(4, 3) > 0.8


def test_the_plates_t_test():
    values, is_treated, plate = on_own_plates(np.random.default_rng(0), 2, 4)
    means = values.reshape(5, 50).mean(axis=1)
    expected = -math.log(stats.ttest_ind(means[:1], means[1:]).pvalue)
    assert evidence(values, is_treated, plate, fixed_time=True) == pytest.approx(expected)
    mean, _ = integrate.quad(
        lambda t: math.exp(plates.TStatistic(t, 3, 0.8).log_e_value) * stats.t.pdf(t, 3), 0, np.inf
    )
    assert 2 * mean == pytest.approx(1)


def test_a_plan_for_a_new_batch_has_its_own_controls():
    lab = ma.Experiment(EDGE, batch="plate", costs={"v": np.inf})
    lab.tell(table(np.arange(100), np.zeros(100), plate=1))
    assert lab.ask(count=10) == {"u": 5, None: 5}
    assert lab.ask(count=1) == {"u": 1}


@pytest.mark.parametrize(
    ("settings", "names_rounds", "names_ties"),
    [
        ({}, True, True),
        ({"batch": "plate"}, False, True),
        ({"paired": True}, False, False),
        ({"fixed_time": True}, False, False),
        ({"sigma": 10, "effect": 1}, False, False),
    ],
)
def test_the_printed_guarantee_names_what_its_proof_leaves_out(settings, names_rounds, names_ties):
    def printed(values):
        return str(ma.orient(table(values, np.arange(20) % 2, plate=1), EDGE, **settings))

    distinct, tied = (" ".join(printed(np.arange(20) % k).split()) for k in (20, 3))
    assert "no intervention has an off-target effect" in distinct
    assert "parent can reverse their arrow with no warning" in distinct
    assert ("Rounds planned from results" in distinct) == names_rounds
    assert ("Some values tie" in tied) == names_ties
    assert "Some values tie" not in distinct


def test_one_look_allows_no_planning_between_batches():
    lab = ma.Experiment(EDGE, batch="plate", fixed_time=True)
    assert "no target was chosen from earlier values" in lab.result().guarantee


def test_a_stray_plate_brings_the_t_tests_assumptions_into_the_guarantee():
    values, is_treated, plate = on_own_plates(np.random.default_rng(0), 0, 3)
    is_treated[-20:] = True  # so the treatment shares its other plate with controls
    data = table(values, is_treated, plate=plate)
    assert "normal with one variance" in ma.orient(data, EDGE, batch="plate").guarantee
    assert "normal" not in ma.orient(data[plate > 0], EDGE, batch="plate").guarantee
