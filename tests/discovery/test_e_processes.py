"""The e-processes against their formulas, and the guarantee by simulation."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import multiagentic as ma
from multiagentic.discovery import implications, samples_to_orient
from multiagentic.reproduce.discovery.orienting import GraphFamily, simulate_tests

TRIANGLE = [("a", "b"), ("b", "c"), ("a", "c")]
SIGMA, MEANS, LEAST = {"a": 1.0, "b": 2.0, "c": 1.5}, {"a": 0.0, "b": 5.0, "c": -1.0}, 0.4


def rows(seed, count=60):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(0.3, 1, (count, 3)), columns=list("abc")) + pd.Series(MEANS)
    return data.assign(target=rng.choice(list("abc"), count))


def against(data, **settings):
    lab = ma.Experiment(TRIANGLE, sigma=SIGMA, means=MEANS, effect=LEAST, **settings)
    lab.tell(data)
    table = lab.result().table
    forward = {(r.second, r.first): r.forward for r in table.itertuples()}
    return forward | {(r.first, r.second): r.backward for r in table.itertuples()}


def term(data, arrow, intervened):
    """Proposition 15 after each row, as products of its e-values."""
    observed = arrow[arrow[0] == intervened]
    x, rate = data[observed] - MEANS[observed], LEAST / SIGMA[observed] ** 2
    shifted = (LEAST - x, LEAST + x) if intervened == arrow[0] else (x, -x)
    steps = [np.exp(rate * s - (rate * SIGMA[observed]) ** 2 / 2) for s in shifted]
    products = [step.where(data["target"] == intervened, 1).cumprod() for step in steps]
    return np.minimum(*products) if intervened == arrow[0] else sum(products) / 2


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_base_robust_and_combined_evidence_follow_the_formulas(seed):
    data = rows(seed)
    found = [against(data, **mode) for mode in ({}, {"robust": True}, {"trees": 2})]
    for arrow in itertools.permutations("abc", 2):
        base = term(data, arrow, arrow[0]) * term(data, arrow, arrow[1])
        paths = [
            np.prod([np.mean([term(data, e, u) for e in p if u in e], 0) for u in "abc"], axis=0)
            for p in implications(TRIANGLE, arrow, paths=2)
        ]
        expected = base, term(data, arrow, arrow[1]), (base + np.min(paths, axis=0)) / 2
        assert [one[arrow] for one in found] == pytest.approx(
            [np.log(max(1, one.max())) for one in expected]
        )


def test_the_fixed_time_p_value():
    data = rows(0)
    for (a, b), found in against(data, fixed_time=True).items():
        down, up = ((data[v] - MEANS[v])[data["target"] == u] for u, v in ((a, b), (b, a)))
        spread = np.sqrt(len(up) * SIGMA[a] ** 2 + len(down) * SIGMA[b] ** 2)
        z = (LEAST * len(down) - abs(down.sum()) + abs(up.sum())) / spread
        assert np.exp(-found) == pytest.approx(min(1, 2 * stats.norm.sf(z)))


@pytest.mark.slow
def test_the_paired_wealth_is_fair_over_all_swaps():
    """Its mean is exactly 1 over the ways to swap the last eight pairs, ties and gaps included."""
    rng, logs = np.random.default_rng(0), []
    pairs = rng.poisson([3, 5], (18, 2)).astype(float)
    pairs[[2, 12], [0, 1]] = np.nan
    for swaps in itertools.product([0, 1], repeat=8):
        both = np.where(np.r_[[0] * 10, swaps][:, None], pairs[:, ::-1], pairs)
        lab = ma.Experiment([("u", "v")], paired=True)
        lab.tell(pd.DataFrame({"u": 0, "v": both.ravel(), "target": [None, "u"] * 18}))
        logs.append(lab._test.e_processes.against(running_max=False)[1])
    lab = ma.Experiment([("u", "v")], paired=True)
    lab.tell(pd.DataFrame({"u": 0, "v": pairs[:10].ravel(), "target": [None, "u"] * 10}))
    assert np.ptp(logs) > 1
    before = lab._test.e_processes.against(running_max=False)[1]
    assert special.logsumexp(logs) - np.log(256) == pytest.approx(before)


@pytest.mark.slow
@pytest.mark.parametrize(
    "test", [{}, {"effect": 0.5}, {"effect": 0.5, "trees": 4}, {"effect": 0.5, "robust": True}]
)
def test_any_wrong_arrow_is_rarer_than_alpha(test):
    """Every effect is the least allowed, where the e-values are tight."""
    weights = np.array([[0, 0.5, 0.25], [0, 0, 0.5], [0] * 3])
    runs = [
        simulate_tests(weights, (1500,), seed, test | {"alpha": 0.2})[0, 0] for seed in range(1000)
    ]
    wrong, power, _ = np.mean(runs, axis=0)
    assert 0 < wrong <= 0.2
    assert power > 0.9


@pytest.mark.slow
def test_peeking_breaks_the_fixed_time_test():
    weights, test = (
        GraphFamily(2, None, strength=0).weights(np.random.default_rng(0)),
        {"effect": 0.1},
    )
    runs = [
        simulate_tests(weights, (5000,), s, test | {"fixed_time": True})[0, 0, 0]
        for s in range(400)
    ]
    assert np.mean(runs) > 0.05


@pytest.mark.slow
@pytest.mark.parametrize("intervened", ["cause", "effect"])
def test_the_corrected_sample_size_is_enough(intervened):
    size, rng, ended = samples_to_orient(0.5, power=0.9), np.random.default_rng(0), []
    for _ in range(200):
        values = rng.normal([0, -0.5 * (intervened == "cause")], size=(size, 2))
        lab = ma.Experiment([("cause", "effect")], sigma=1, effect=0.5)
        lab.tell(pd.DataFrame(values, columns=["cause", "effect"]).assign(target=intervened))
        ended.append(lab.edges == [("cause", "effect")])
    assert np.mean(ended) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("sigma", [None, 1.2])
def test_robust_mode_tells_spurious_edges_from_real_ones(sigma):
    scm, rng, found = ma.LinearSCM({("a", "b"): 0.5}, nodes=[*"abc"]), np.random.default_rng(0), []
    for _ in range(100):
        target = rng.choice(["", "a", "b", "c"], 3000)
        data = scm.simulate(3000, shift={n: 1.0 * (target == n) for n in "abc"}, rng=rng)
        lab = ma.Experiment(TRIANGLE[:2], robust=True, sigma=sigma, effect=0.5 if sigma else 0.25)
        lab.tell(data.assign(target=target))
        table = lab.result().table
        found.append((lab.edges, list(table["status"])) == ([("a", "b")], ["tested", "spurious"]))
    assert np.mean(found) >= 0.9
