"""Which flows through a small metabolic network agree with one precise measurement?"""

import pandas as pd
import pymc as pm

import multiagentic as ma

# A row for each metabolite and a column for each reaction. Nothing builds up: S @ flux == 0.
S = pd.DataFrame(
    [[1, -1, -1, 0, 0], [0, 2, 0, -1, -1]],
    index=["glucose", "pyruvate"],
    columns=["uptake", "glycolysis", "storage", "respiration", "fermentation"],
)
fluxes = ma.Polytope(None, None, A_eq=S, b_eq=[0, 0], bounds=(0, 10))
print(fluxes)

with pm.Model():
    flux = fluxes.variable("flux")
    pm.Normal("oxygen", 3 * flux[S.columns.get_loc("respiration")], 0.05, observed=24)
    data = pm.sample(chains=2, cores=1, random_seed=0, progressbar=False)

before, after = fluxes.sample(rng=0)["posterior"]["w"], data["posterior"]["flux"]
table = {
    (name, statistic): getattr(draws, statistic)(["chain", "draw"]).values
    for name, draws in (("before", before), ("after", after))
    for statistic in ("mean", "std")
}
print(pd.DataFrame(table, S.columns).round(2))
