"""What couriers avoid, and which job offer is truly best. The data are simulated."""

from pathlib import Path

import pandas as pd

import multiagentic as ma

here = Path(__file__).parent
log, features = pd.read_csv(here / "couriers.csv"), pd.read_csv(here / "courier-features.csv")
streets = pd.read_csv(here / "courier-streets.csv")
found = ma.inverse_rl(log, features=features, mdp=streets)
print(found.match.join(found.weights), found.certificate(), sep="\n")
print(found.mdp.simulate(found, horizon=20, rng=0))

best = ma.plan(found.mdp, discount=found.discount)
closed = streets.query("state != 'r1c0' or action != 'north'")
detour = ma.plan(found.rewarded(closed, features=features), discount=found.discount)
print(f"With a street closed, r1c0 goes {detour.policy['r1c0']}, not {best.policy['r1c0']}.")

crowd = ma.uniform_mixture(found.mdp, features, found.weights, sigma=1.5, rng=0)
print(f"Couriers who misjudge each weight by 1.5 lose {crowd.gap:.2f} ± {crowd.error:.2f}.")

fit = ma.inverse_bandit(pd.read_csv(here / "offer-features.csv"), pd.read_csv(here / "offers.csv"))
print(fit.table, fit.identification, sep="\n")

Path("out").mkdir(exist_ok=True)
found.plot().savefig("out/couriers.png")
