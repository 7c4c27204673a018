"""Extreme values and sizes in models, fits and rewards."""

import itertools

import numpy as np
import pandas as pd
import pytest

import multiagentic as ma

CHAIN = ma.LinearSCM({("a", "R"): 1, ("R", "b"): 1})
ROWS = CHAIN.simulate(200, rng=0)
QUICK = {"draws": 200, "chains": 2, "rng": 0}


def path(nodes, weight):
    return ma.LinearSCM(dict.fromkeys(itertools.pairwise(range(nodes)), weight))


@pytest.mark.parametrize("weight", [1e99, 1e-300])
def test_the_size_of_a_reward_does_not_move_the_agent(weight):
    assert ma.reward_hacking(CHAIN, {"b": weight}).degree == pytest.approx(1 - 0.5**0.5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ma.LinearSCM(CHAIN.weights, noise=1e-300), "at least 1e-150"),
        (lambda: path(6, 1e99).covariance(), "multiply to over"),
        (lambda: path(6, 1e99).simulate(2), "not finite"),
        (lambda: path(10_001, 1).total_effects(), "10,000 nodes"),
        (lambda: ma.reward_hacking(ma.LinearSCM({("a", "R"): 1e-300}), "causal"), "undefined"),
        (lambda: ma.fit_scm(ROWS * 1e300, CHAIN.graph), r"exceed 1e\+100"),
        (lambda: ma.fit_scm(ROWS * 1e-300, CHAIN.graph), "less than 1e-100"),
        (lambda: ma.fit_scm(ROWS * 1j, CHAIN.graph), "must hold numbers"),
        (lambda: ma.fit_scm(ROWS.assign(a=np.nan), CHAIN.graph), "is empty"),
        (lambda: ma.fit_scm(ROWS, path(2001, 1).graph), "limit of 2,000"),
        (lambda: ma.orient_by_rewards(print, path(101, 0.5).simulate(300)), "100 columns"),
    ],
)
def test_values_and_sizes_out_of_range_are_refused(call, message):
    with pytest.raises(ma.InputError, match=message):
        call()


def test_a_node_that_only_experiments_move_is_pointed_out():
    rows = pd.concat(
        CHAIN.simulate(100, do={"a": level}, rng=level).assign(target="a" * level)
        for level in (0, 1)
    )
    with pytest.warns(ma.ResultWarning, match="'a' varies only where it was intervened on"):
        fit = ma.fit_scm(rows, CHAIN.graph, **QUICK)
    assert ma.reward_hacking(fit, "causal").gain == pytest.approx(2**0.5, abs=0.6)
