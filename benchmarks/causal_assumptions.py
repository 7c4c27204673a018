"""Coverage of the effect of x on y as each assumption fails, beside least squares.

Least squares regresses y on x and any z, in the complete rows. Arguments choose cases by a word.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import special, stats

import multiagentic as ma

RUNS = 40
PAIR = [("x", "y")]
TRIANGLE = [("z", "x"), ("z", "y"), ("x", "y")]
GRID = stats.norm.ppf((np.arange(10_000) + 0.5) / 10_000)
WARNINGS = ("The edge", "The mechanism", "The predictive check", "The instruments")


def treated(rng, rows=500):
    z = rng.normal(size=rows)
    return z, 1.0 * (z + rng.logistic(size=rows) > 0)


def risk(rng):
    z, x = treated(rng)
    y = 2 * z + x - 2 + rng.logistic(size=len(x)) > 0
    truth = np.mean(special.expit(2 * GRID - 1) - special.expit(2 * GRID - 2))
    return {"z": z, "x": x, "y": y}, TRIANGLE, truth


def count(rng):
    z, x = treated(rng)
    y = rng.poisson(np.exp(z + 0.5 * x) * rng.gamma(2, 0.5, len(x)))
    return {"z": z, "x": x, "y": y}, TRIANGLE, np.exp(1) - np.exp(0.5)


def mediated(rng):
    z, x = treated(rng)
    m = 2 * x - 1 + rng.logistic(size=len(x)) > 0
    columns = {"z": z, "x": x, "m": m, "y": z + 2 * m + rng.normal(size=len(x))}
    return columns, [*TRIANGLE[:2], ("x", "m"), ("m", "y")], 2 * np.tanh(0.5)


def hidden(rng, randomized=0, strength=0.7, instrument=0.0):
    z, u, first, second = rng.normal(size=(4, 2000 + randomized))
    is_set = np.arange(len(u)) >= 2000
    columns = {"x": np.where(is_set, first, instrument * z + u + first), "y": strength * u + second}
    columns |= {"w": z, "target": np.where(is_set, "x", "")}
    return columns, [("w", "x"), *PAIR] if instrument else PAIR, 0


def gaps(rng, column):
    x, first, second = rng.normal(size=(3, 1000))
    columns = {"x": x, "y": 0.5 * x + first, "c": 0.5 * x + first + second}
    columns[column] = np.where(columns["y"] > 0.7, np.nan, columns[column])
    return columns, [*PAIR, ("y", "c")], 0.5


def interacting(rng):
    z = 1.0 * (rng.random(1000) < 0.5)
    x = 1.0 * (rng.random(1000) < 0.1 + 0.4 * z)
    return {"z": z, "x": x, "y": 2 * x * z + rng.normal(size=1000)}, TRIANGLE, 1


def curved(rng):
    z, first, second = rng.normal(size=(3, 500))
    return {"z": z, "x": z**2 / 2 + first, "y": z**2 / 2 + second}, TRIANGLE, 0


def sites(rng):
    site = np.repeat(np.arange(20), 30)
    centres, levels, slopes = rng.normal([[0], [0], [0.5]], [[0.7], [0.7], [0.3]], (3, 20))[:, site]
    x = centres + rng.normal(size=600)
    return {"x": x, "y": levels + slopes * x + rng.normal(size=600), "site": site}, PAIR, 0.5


CASES = {
    "A yes-or-no outcome": (risk, {}),
    "A count outcome": (count, {}),
    "A yes-or-no mediator": (mediated, {}),
    "200 randomized rows, no hidden cause": (lambda rng: hidden(rng, 200, strength=0), {}),
    "A hidden cause, 200 randomized rows": (lambda rng: hidden(rng, 200), {}),
    "A hidden cause, no experiment": (hidden, {}),
    "The same, declared, with an instrument": (
        lambda rng: hidden(rng, instrument=0.5),
        {"hidden": PAIR},
    ),
    "Gaps downstream of the outcome": (lambda rng: gaps(rng, "c"), {}),
    "Gaps where the outcome is high": (lambda rng: gaps(rng, "y"), {}),
    "An interaction, left out": (interacting, {}),
    "The same, with `interactions=True`": (interacting, {"interactions": True}),
    "A curved confounder, left out": (curved, {}),
    "The same, with `smooth=True`": (curved, {"smooth": True}),
    "20 sites, left out": (sites, {}),
    "The same, with `groups=`": (sites, {"groups": "site"}),
}


def least_squares(rows):
    rows = rows.dropna()
    X = rows.filter(["x", "z"]).assign(level=1).to_numpy(float)
    weights, squares, *_ = np.linalg.lstsq(X, rows["y"].to_numpy(float))
    freedom = len(X) - X.shape[1]
    error = np.sqrt(np.linalg.inv(X.T @ X)[0, 0] * squares[0] / freedom)
    return weights[0], stats.t.isf(0.025, freedom) * error


def run(simulate, options, seed):
    columns, edges, truth = simulate(np.random.default_rng(seed))
    rows = pd.DataFrame(columns)
    fit = ma.fit_scm(rows, edges, families="auto", draws=300, chains=2, rng=seed, **options)
    effect = fit.effect("x", "y", values=(0, 1))
    is_warned = any(note.startswith(WARNINGS) for note in effect.notes)
    estimate, margin = least_squares(rows)
    is_covered = effect.interval[0] <= truth <= effect.interval[1]
    return truth, effect.mean, is_covered, is_warned, estimate, abs(estimate - truth) <= margin


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| The rows have | Truth | Estimate | Covered | Warned | Least squares | Covered |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, (simulate, options) in CASES.items():
        if all(word in name for word in sys.argv[1:]):
            means = np.mean([run(simulate, options, seed) for seed in range(RUNS)], axis=0)
            print(
                "| {} | {:.2f} | {:.2f} | {:.0%} | {:.0%} | {:.2f} | {:.0%} |".format(name, *means)
            )
            sys.stdout.flush()
