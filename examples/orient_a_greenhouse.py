"""Run a simulated greenhouse a day at a time until every arrow is known, then fit its model."""

from pathlib import Path

import numpy as np
import pandas as pd

import multiagentic as ma

weights = {
    ("lamp", "warmth"): 0.8,
    ("warmth", "moisture"): -0.9,
    ("moisture", "growth"): 0.6,
    ("moisture", "mould"): 0.8,
    ("growth", "fruit"): 0.9,
    ("mould", "fruit"): -0.5,
}
world, rng, days = ma.LinearSCM(weights), np.random.default_rng(0), []
Path("out").mkdir(exist_ok=True)
skeleton = [sorted(edge) for edge in weights]
ma.Experiment(skeleton, batch="day", costs={"fruit": 3}).save("out/greenhouse.json")

while plan := (lab := ma.Experiment.load("out/greenhouse.json")).ask(count=60):
    beds = [
        world.simulate(rows, do=node and {node: 3}, rng=rng).assign(target=node)
        for node, rows in plan.items()
    ]
    days.append(pd.concat(beds))
    lab.tell(days[-1].assign(day=len(days)))
    lab.save("out/greenhouse.json")

found = lab.result()
found.plot().savefig("out/greenhouse.png", dpi=80)
print(found, ma.fit_scm(pd.concat(days), found, rng=0), sep="\n\n")
