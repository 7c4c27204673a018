import numpy as np
import pytest
from scipy import stats
from scipy.optimize import linprog
from support import coalitions, random_values

import multiagentic as ma


def observed(n, count, seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.random((count, n)) < 0.5
    return rows, np.sqrt(rows @ rng.dirichlet([1] * n)) + rng.normal(0, 0.02, count)


@pytest.mark.slow
@pytest.mark.parametrize("solver", [None, "highs", "cvxpy", "ortools"])
@pytest.mark.parametrize(("n", "count"), [(20, 400), (70, 900)])
def test_against_the_whole_program(solver, n, count):
    rows, values = observed(n, count)
    found = ma.least_core(ma.Game.from_samples(rows, values, 1.0), solver=solver)
    whole = linprog(
        [0] * n + [1], -np.c_[rows, [1] * count], -values, [[1] * n + [0]], [1], (None, None)
    )
    assert [*found.payoffs, found.subsidy] == pytest.approx(whole.x, abs=1e-6)
    assert found.verify()


@pytest.mark.parametrize("solver", [None, "cvxpy", "ortools"])
def test_too_few_samples_are_explained(solver):
    rows, values = observed(30, 12)
    with pytest.warns(ma.ResultWarning, match="too small to bound"):
        found = ma.least_core(ma.Game.from_samples(rows, values, 1.0), solver=solver)
    assert found.subsidy == 0
    assert (rows @ found.payoffs >= values - 1e-7).all()
    assert found.verify()


def test_the_sample_size_is_the_least_that_the_binomial_tail_allows():
    size = ma.samples_needed(200, delta=0.05, confidence=0.9)
    assert stats.binom.cdf(199, size, 0.05) <= 0.05 < stats.binom.cdf(199, size - 1, 0.05)


@pytest.mark.slow
@pytest.mark.parametrize("distribution", ["uniform", "size", 0.3])
def test_the_guarantee_and_the_holdout_bound_by_simulation(distribution):
    values, rows = random_values(11, 0), coalitions(11)[1:-1]
    sizes, game = rows.sum(axis=1), ma.Game.from_values(values)
    weights = {"uniform": sizes**0, "size": 1 / np.bincount(sizes)[sizes], 0.3: (3 / 7) ** sizes}
    misses = np.zeros(2)
    for seed in range(100):
        found = ma.sampled_least_core(
            game, delta=0.15, confidence=0.9, distribution=distribution, holdout=300, rng=seed
        )
        violated = values[1:-1] - rows @ found.payoffs > found.subsidy + 1e-7
        share = np.average(violated, weights=weights[distribution])
        misses += share > 0.15, share > found.violation_bound
    assert misses.max() <= stats.binom.ppf(0.999, 100, 0.1)


def test_the_approximate_form_keeps_its_premises():
    game = ma.Game.from_function(lambda team: 0.5 + 0.5 * (0 in team) - 0.3 * (1 in team), 12)
    found = ma.sampled_least_core(game, samples=300, epsilon=0.1, value_range=(0.1, 1), rng=0)
    assert min(found.subsidy, *found.payoffs) >= 0
    assert found.verify()
    with pytest.raises(ma.InputError, match="outside"):
        ma.sampled_least_core(game, samples=300, epsilon=0.1, value_range=(0.5, 1), rng=0)


def test_the_approximate_size_grows_with_the_logarithm():
    small, large = (ma.samples_needed(n, epsilon=0.1, value_range=(0.5, 1)) for n in (10**3, 10**6))
    assert small < large < 2 * small


def test_observed_coalitions_are_split():
    found = ma.sampled_least_core(ma.Game.from_samples(*observed(25, 1000), 1.0), rng=0)
    assert (found.samples, found.holdout) == (800, 200)
    assert 0 < found.violation_rate < found.violation_bound


def test_the_sampled_nucleolus_of_everything_is_the_prenucleolus():
    values = random_values(6, 2, "ties")
    found = ma.sampled_nucleolus(ma.Game.from_samples(coalitions(6), values, values[-1]))
    assert found.payoffs.tolist() == pytest.approx(
        ma.prenucleolus(ma.Game.from_values(values)).payoffs.tolist()
    )
    assert "No guarantee" in repr(found)


def test_a_sample_is_followed_by_a_search_for_the_worst_coalition():
    gains = np.random.default_rng(0).uniform(0, 100, (15, 15))
    market = ma.Game.assignment(gains)
    game = ma.Game.from_function(market.values, 30, vectorized=True)
    found = ma.sampled_least_core(game, rng=0)
    x, worst = found.payoffs.to_numpy(), list(found.worst_coalition)
    assert found.subsidy < 0 < (gains - x[:15, None] - x[15:]).max() <= found.largest_deficit
    assert found.largest_deficit == pytest.approx(game.value(worst) - x[worst].sum())
    assert f"largest deficit found is {found.largest_deficit:.6g}" in found.describe()
    assert "not in the core" in repr(found)
    assert "not of the whole game" in found.certificate().detail
    assert ma.sampled_nucleolus(game, samples=500, search=500, rng=0).largest_deficit > 0


@pytest.mark.parametrize("search", [0, 7, 400])
def test_the_search_keeps_to_its_budget(search):
    asked = []
    game = ma.Game.from_function(lambda team: asked.append(team) or len(team) ** 0.5, 40)
    ma.sampled_least_core(game, samples=200, holdout=50, search=search, rng=0)
    assert len(asked) == 200 + 50 + 1 + search


@pytest.mark.parametrize(
    ("shift", "grand_value", "message"),
    [(5, 11, "empty coalition.*row 0 gives it 5"), (0, 7, "row 7 gives all.* 6, but.* is 7")],
)
def test_rows_of_nobody_and_everybody_must_agree(shift, grand_value, message):
    with pytest.raises(ma.InputError, match=message):
        ma.Game.from_samples(coalitions(3), shift + coalitions(3) @ [1, 2, 3], grand_value)
