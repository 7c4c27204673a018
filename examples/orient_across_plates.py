"""Orient a pathway from plates that differ, with and without telling ``orient`` about them."""

import warnings

import numpy as np
import pandas as pd

import multiagentic as ma

pathway = {("receptor", "kinase"): 0.8, ("kinase", "factor"): 0.8}
world, rng, plates = ma.LinearSCM(pathway), np.random.default_rng(0), []
for plate in range(6):
    treated = 10 if plate < 3 else 50  # later plates have more treated wells, and read higher
    target = np.repeat(["", "kinase"], [60 - treated, treated])
    wells = world.simulate(60, shift={"kinase": 2.5 * (target == "kinase")}, rng=rng)
    plates.append((wells + 0.7 * plate).assign(target=target, plate=plate))
data = pd.concat(plates, ignore_index=True)

warnings.simplefilter("ignore", ma.ResultWarning)  # each result prints its own notes
print("Within plates:", ma.orient(data, list(pathway), batch="plate"), sep="\n")
pooled = data.sort_values("target", kind="stable")
print("\nWith the plates and the order lost:", ma.orient(pooled, list(pathway)), sep="\n")
