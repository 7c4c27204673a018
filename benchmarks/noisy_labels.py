"""Noisy labels beside PyMC's NUTS, and the cost of one more: ``noisy_labels.py``.

``ADULT`` names the folder with adult.data. Both sample a probit model of 10,000 standardized rows
with standard normal weights, in two chains of 1,000 draws. The figure is the least bulk effective
sample size over the weights, by ArviZ, over the CPU seconds of tuning and draws.
Imports and compiling are left out.
"""

import os
import time

import numpy as np
import pandas as pd
import pymc as pm
from sampling import ess, timed

import multiagentic as ma
from multiagentic.solvers.threads import one_thread

ROWS = 10_000


def ours(X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    ma.LinearVersionSpace(X[:50, :2], y[:50], prior="gaussian", noise=1).sample(rng=0)
    space = ma.LinearVersionSpace(X, y, prior="gaussian", noise=1)
    seconds, data = timed(lambda: space.sample(chains=2, rng=0), 1)
    return seconds, data["posterior"]["w"].values


def nuts(X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    signed = np.c_[X, np.ones(len(X))] * np.where(y, 1, -1)[:, None]
    clock = []
    with pm.Model(), one_thread():
        w = pm.Normal("w", shape=signed.shape[1])
        pm.Potential("labels", pm.logcdf(pm.Normal.dist(), signed @ w).sum())
        data = pm.sample(
            chains=2,
            cores=1,
            random_seed=0,
            progressbar=False,
            compute_convergence_checks=False,
            callback=lambda **_: clock.append(time.process_time()),
        )
    return clock[-1] - clock[0], data["posterior"]["w"].values


def milliseconds_a_label(X: np.ndarray, y: np.ndarray) -> float:
    """Labels 101 to 200, each followed by the probabilities of a pool of 2,000 rows."""
    space = ma.LinearVersionSpace(X[:100], y[:100], prior="gaussian", noise="estimate")
    start = time.process_time()
    for row in range(100, 200):
        space = space.given(X[[row]], y[[row]])
        space.approximation.probabilities(X[:2000])
    return 10 * (time.process_time() - start)


def main() -> None:
    path = os.path.join(os.environ["ADULT"], "adult.data")
    table = pd.read_csv(path, header=None, skipinitialspace=True, nrows=ROWS)
    y = (table.pop(14) == ">50K").to_numpy()
    print("| Weights | Sampler | CPU s | ESS | Effective draws a second | One more label, ms |")
    print("|--:|---|--:|--:|--:|--:|")
    for columns, samplers in ((table.select_dtypes("number"), [ours, nuts]), (table, [ours])):
        X = pd.get_dummies(columns, drop_first=True).to_numpy(dtype=float)
        X = (X - X.mean(axis=0)) / X.std(axis=0)
        for sampler in samplers:
            seconds, w = sampler(X, y)
            size = ess(w)
            update = f"{milliseconds_a_label(X, y):.1f}" if sampler is ours else ""
            figures = f"{seconds:.1f} | {size:,.0f} | {size / seconds:,.0f} | {update}"
            print(f"| {w.shape[2]} | {sampler.__name__} | {figures} |", flush=True)


if __name__ == "__main__":
    if "ADULT" in os.environ:
        main()
    else:
        print("Skipped: set ADULT to the folder with adult.data.")
