import itertools

import numpy as np
import pytest
from scipy import stats

from multiagentic.intervals import (
    betting_interval,
    betting_lower_bound,
    clopper_pearson_upper,
    interval,
)


@pytest.mark.parametrize("count", [2, 5, 40])
def test_it_is_the_interval_of_a_t_test(count):
    runs = np.random.default_rng(count).normal(size=(count, 3))
    mean, *ends = interval(runs)
    assert mean == pytest.approx(runs.mean(axis=0))
    assert np.array(ends) == pytest.approx(
        np.array(stats.ttest_1samp(runs, 0).confidence_interval())
    )


@pytest.mark.parametrize("count", [0, 3, 20])
def test_the_bound_on_a_share_is_that_of_the_exact_binomial_test(count):
    exact = stats.binomtest(count, 20, alternative="less").proportion_ci(0.9)
    assert clopper_pearson_upper(count, 20, risk=0.1) == pytest.approx(exact.high)


def test_one_run_has_none():
    assert np.isnan(interval([3.0])[1:]).all()


@pytest.mark.slow
@pytest.mark.parametrize("mean", [0.1, 0.5, 0.9])
def test_betting_errs_at_any_time_no_more_than_its_risk(mean):
    """The exact chance, over every sequence of eight coins, that some bound is above the mean."""
    chance = 0.0
    for coins in map(np.array, itertools.product([0.0, 1.0], repeat=8)):
        bets = 1 + np.r_[0, coins[:-1]]
        bounds = [betting_lower_bound(coins[:t], bets[:t], risk=0.5) for t in range(9)]
        chance += (max(bounds) > mean) * np.where(coins, mean, 1 - mean).prod()
    assert 0 < chance <= 0.5


def test_betting_is_nearly_as_narrow_as_a_normal_tail_bound():
    coins = (np.arange(5000) % 10 == 0) * 1.0
    margin = np.sqrt(2 * 0.09 * np.log(40) / 5000)
    low, high = betting_interval(coins, margin / 0.09)
    assert (0.1 - low, high - 0.1) == pytest.approx((margin, margin), rel=0.08)
