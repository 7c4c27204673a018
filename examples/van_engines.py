"""What does a new engine cost a fleet's owner, to judge by when engines were replaced?"""

from pathlib import Path

import pandas as pd

import multiagentic as ma

here = Path(__file__).parent
log, features = (pd.read_csv(here / name) for name in ("vans.csv", "van-features.csv"))
fit = ma.inverse_rl(log, features=features, discount=0.95, method="likelihood")
print(fit)
print(fit.actions.round(1))
print(fit.probabilities.unstack()["replace"].sort_index().round(2))
