"""What an hour is worth to simulated commuters, and what a dearer taxi would change."""

from pathlib import Path

import pandas as pd

import multiagentic as ma

trips = pd.read_csv(Path(__file__).parent / "commutes.csv")
fit = ma.irl.fit_choices(trips, constants=True, varying=["minutes"])
print(fit)
print(f"An hour is worth {60 * fit.weights['minutes'] / fit.weights['fare']:.1f} on average.")

dearer = trips.assign(fare=trips["fare"].mask(trips["option"] == "taxi", trips["fare"] + 2))
expected = pd.DataFrame({"now": fit.predict(trips), "dearer taxi": fit.predict(dearer)})
print(expected.groupby(trips["option"]).sum() / fit.situations)

Path("out").mkdir(exist_ok=True)
fit.plot().savefig("out/commutes.png")
