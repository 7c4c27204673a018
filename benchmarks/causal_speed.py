"""The causal fit beside plain NUTS on NHEFS, by processor time for each effective draw.

NHEFS names the table. NUTS gets only the three regressions, written with matrix products and the
same priors, and its compile time is not counted. Our time includes the nine covariates' own
mechanisms, the diagnostics and the predictive check.
"""

import logging
import os
import sys
import time
import warnings

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor

import multiagentic as ma

CHAINS = 2
SCALES = ["education", "exercise", "active"]


def ours(rows: pd.DataFrame) -> tuple[float, float, float]:
    """Seconds, the least effective sample size, and the weight of quitting."""
    edges = [(cause, effect) for cause in rows.columns[3:] for effect in rows.columns[:3]]
    edges += [("qsmk", "wt82_71"), ("qsmk", "death")]
    start = time.process_time()
    summary = ma.fit_scm(rows, edges, families="auto", chains=CHAINS, rng=0).summary
    weight = summary.loc[("edge_weight", "qsmk → wt82_71"), "mean"]
    return time.process_time() - start, summary["ess"].min(), weight


def plain(rows: pd.DataFrame) -> tuple[float, float, float]:
    terms = pd.get_dummies(rows.drop(columns=["wt82_71", "death"]), columns=SCALES, drop_first=True)
    spreads = terms.std(ddof=0).where(terms.dtypes != "bool", 0.5)
    design = ((terms - terms.mean()) / spreads).assign(level=1.0).astype(float)
    with pytensor.config.change_flags(mode="NUMBA"), pm.Model():
        for node in ("qsmk", "death"):
            X = design.drop(columns=node, errors="ignore").to_numpy()
            weights = pm.Normal(f"{node} weights", 0, 2.5, shape=X.shape[1])
            baseline = np.log(rows[node].mean() / (1 - rows[node].mean()))
            pm.Bernoulli(node, logit_p=baseline + X @ weights, observed=rows[node])
        gain = rows["wt82_71"].dropna()
        weights = pm.Normal("gain weights", 0, 2.5, shape=design.shape[1])
        mean = design.loc[gain.index].to_numpy() @ weights
        standardized = (gain - gain.mean()) / gain.std(ddof=0)
        pm.Normal("gain", mean, pm.HalfNormal("noise", 1), observed=standardized)
        times = []
        data = pm.sample(
            chains=CHAINS,
            cores=1,
            random_seed=0,
            progressbar=False,
            compute_convergence_checks=False,
            nuts_sampler="pymc",
            callback=lambda **_: times.append(time.process_time()),
        )
    ess = min(float(one.min()) for one in az.ess(data).data_vars.values())
    weight = data["posterior"]["gain weights"].values[..., 0].mean()
    return times[-1] - times[0], ess, weight * gain.std(ddof=0) / spreads["qsmk"]


if __name__ == "__main__":
    if "NHEFS" not in os.environ:
        sys.exit(print("Skipped: set NHEFS to the path of nhefs.csv."))
    warnings.simplefilter("ignore")
    logging.getLogger("pymc").setLevel(logging.ERROR)
    table = pd.read_csv(os.environ["NHEFS"])
    ma.fit_scm(table, [("age", "wt71")], draws=4)  # imports are not counted for either
    found = {"`fit_scm`": ours(table), "Plain NUTS": plain(table)}
    print("| NHEFS | Seconds | Least ESS | Seconds for 1,000 effective draws | Quitting, kg |")
    print("|---|--:|--:|--:|--:|")
    for name, (seconds, ess, weight) in found.items():
        print(
            f"| {name} | {seconds:.2f} | {ess:,.0f} | {1000 * seconds / ess:.2f} | {weight:.2f} |"
        )
