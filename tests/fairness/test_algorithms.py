"""The minimax cost, specifying sets and the Gaussian estimator against brute force and formulas."""

import functools
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import multiagentic as ma
from multiagentic.fairness import audit_cost, gaussian_gap, minimax, specifying_set

GROUP = np.arange(8) < 4


def random_class(seed):
    rng = np.random.default_rng(seed)
    every = rng.random((12, 8)) < [0.2, 0.5][seed % 2]
    return every, every[:, GROUP].mean(1) - every[:, ~GROUP].mean(1), [0, 0.125, 0.25][seed % 3]


def brute_cost(every, gaps, epsilon):
    @functools.cache
    def cost(alive):
        if np.ptp(gaps[list(alive)]) <= 2 * epsilon:
            return 0
        splits = [[tuple(h for h in alive if x[h] == y) for y in (0, 1)] for x in every.T]
        return 1 + min(max(map(cost, sides)) for sides in splits if all(sides))

    return cost(tuple(range(len(every))))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(18))
def test_the_minimax_auditor_needs_the_brute_force_cost(seed):
    every, gaps, epsilon = random_class(seed)
    cost = brute_cost(every, gaps, epsilon)
    assert audit_cost(every, GROUP, epsilon=epsilon) == cost
    audit = functools.partial(ma.audit, X=None, group=GROUP, hypotheses=every, epsilon=epsilon)
    for method in ("minimax", "auto"):
        assert max(len(audit(h, method=method, checks=0).queries) for h in every) == cost


def test_a_long_search_is_refused_and_the_default_goes_on(monkeypatch):
    every, gaps, _ = random_class(0)
    with pytest.raises(ma.InputError, match="at most 1,000"):
        audit_cost(np.ones((1001, 8)), GROUP)
    monkeypatch.setattr(minimax, "MOST_WORK", 5)
    with pytest.raises(ma.InputError, match="too long"):
        audit_cost(every, GROUP)
    assert ma.audit(every[0], None, GROUP, hypotheses=every).estimate == pytest.approx(gaps[0])


@pytest.mark.parametrize("solver", [None, "cvxpy", "ortools"])
@pytest.mark.parametrize("seed", range(12))
def test_specifying_sets_are_the_smallest(seed, solver):
    every, gaps, epsilon = random_class(seed)
    labels = every[0] if seed < 6 else every.mean(axis=0) > 0.5
    wrong = every != labels
    pairs = (wrong[:, None] | wrong)[gaps[:, None] - gaps > 2 * epsilon]
    subsets = np.array(list(itertools.product([0, 1], repeat=8)))
    fewest = subsets[(pairs @ subsets.T).all(axis=0)].sum(axis=1).min()
    found = specifying_set(every, GROUP, labels, epsilon=epsilon, solver=solver)
    assert found.is_smallest
    assert found.verify()
    assert len(found.rows) == fewest <= audit_cost(every, GROUP, epsilon=epsilon)
    assert pairs[:, found.rows].any(axis=1).all()
    assert pairs[:, found.greedy].any(axis=1).all()
    relaxed = optimize.linprog(np.ones(8), -1.0 * pairs, -np.ones(len(pairs)))
    assert found.lp_bound == pytest.approx(relaxed.fun, abs=1e-6)


def test_the_cover_beats_greedy_where_greedy_is_misled():
    """Rows 0 and 1 each refute half the rivals; rows 2 to 4 refute more at first, then fewer."""
    halves = np.repeat([[1, 0], [0, 1]], 7, axis=0)
    lures = np.tile(np.repeat(np.eye(3), [4, 2, 1], axis=0), (2, 1))
    every = np.vstack([np.zeros(20), np.c_[halves, lures, np.eye(14), np.zeros(14)]])
    found = specifying_set(every, np.arange(20) < 19, every[0])
    assert (found.rows, found.greedy) == ([0, 1], [2, 3, 4])
    hurried = specifying_set(every, np.arange(20) < 19, every[0], time_limit=0)
    assert (hurried.rows, hurried.is_smallest) == ([2, 3, 4], False)
    object.__setattr__(found, "rows", [0])
    assert not found.verify()


@pytest.mark.parametrize("seed", range(40))
def test_the_gaussian_estimate_is_within_epsilon_of_the_closed_form(seed):
    rng = np.random.default_rng(seed)
    d, epsilon = 1 + seed % 7, [0.1, 0.01, 0.001][seed % 3]
    a, b = rng.normal(size=d) * 10.0 ** rng.integers(-3, 1, d), [0, 0.1, 1, 50][seed % 4]
    roots, means = rng.normal(size=(2, d, d)), rng.normal(size=(2, d)) * (seed % 8 > 0)
    groups = [stats.multivariate_normal(m, r @ r.T) for m, r in zip(means, roots, strict=True)]
    rates = stats.norm.cdf((means @ a + b) / np.linalg.norm(a @ roots, axis=1))
    asked = []
    found = gaussian_gap(lambda X: asked.extend(X) or X @ a + b > 0, *groups, epsilon=epsilon)
    assert found.rates == pytest.approx(rates, abs=epsilon / 2)
    assert found.interval[0] <= rates[0] - rates[1] <= found.interval[1]
    assert found.cost == len(asked) <= 2 + 2 * d * (10 + 2 * np.log2(d / epsilon))


def test_gaussian_groups_from_rows():
    rng = np.random.default_rng(0)
    first, second = (pd.DataFrame({"a": rng.normal(m, 1e6, 5000), "b": m}) for m in (1e6, 0))
    found = gaussian_gap(lambda X: X["a"] > 0, first, second)
    assert found.estimate == pytest.approx(stats.norm.cdf(1) - 0.5, abs=0.03)
    with pytest.warns(ma.ResultWarning, match="second group is not normal in the column 'a'"):
        gaussian_gap(lambda X: X["a"] > 0, first, second**2)
    with pytest.raises(ma.InputError, match="not linear"):
        gaussian_gap(lambda X: X["a"].abs() < 2e6, first, second)
