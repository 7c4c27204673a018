"""Does coaching keep patients out of hospital? The rows of clinic.csv are simulated.

Older patients are coached more often and readmitted more often, so the raw difference misleads.
"""

import warnings
from pathlib import Path

import pandas as pd

import multiagentic as ma

folder = Path(__file__).parent
rows = pd.read_csv(folder / "clinic.csv")
fit = ma.fit_scm(rows, pd.read_csv(folder / "clinic-graph.csv"), families="auto", rng=0)

rates = (rows["readmitted"] == "yes").groupby(rows["coaching"]).mean()
print(f"The raw difference is {rates['yes'] - rates['no']:+.3f}.\n")
print(fit.effect("coaching", "readmitted"), end="\n\n")
print(fit.effect("coaching", "readmitted", where={"age": lambda age: age >= 75}), end="\n\n")

missed = rows.query("coaching == 'no' and readmitted == 'yes'")
with warnings.catch_warnings(record=True, action="always") as assumptions:
    coached = fit.counterfactual(missed, do={"coaching": "yes"}, rng=0)
spared = (coached["readmitted"] == "no").mean()
print(f"Of those readmitted without coaching, it would have spared about {spared:.0%}.")
print(assumptions[0].message)
