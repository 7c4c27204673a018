import numpy as np
import pytest
from scipy import stats

from multiagentic.intervals import interval


@pytest.mark.parametrize("count", [2, 5, 40])
def test_it_is_the_interval_of_a_t_test(count):
    runs = np.random.default_rng(count).normal(size=(count, 3))
    mean, *ends = interval(runs)
    assert mean == pytest.approx(runs.mean(axis=0))
    assert np.array(ends) == pytest.approx(
        np.array(stats.ttest_1samp(runs, 0).confidence_interval())
    )


def test_one_run_has_none():
    assert np.isnan(interval([3.0])[1:]).all()
