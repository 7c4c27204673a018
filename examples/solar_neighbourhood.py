"""Forty homes with solar panels and batteries buy power as one, and share the day's bill.

Power costs more to buy than it earns when sold, so homes gain by using each other's surplus and
batteries. A coalition's cost is the bill of its best plan. There are 2^40 coalitions.
"""

from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd

import multiagentic as ma

HOMES, PERIODS, HOURS = 40, 8, 3  # a day has eight periods of three hours
rng = np.random.default_rng(0)
demand = rng.gamma(4, 0.25, (HOMES, PERIODS)) * [0.8, 0.7, 1.6, 1.2, 1.2, 1.6, 2.8, 1.6]  # kWh
panels = np.where(rng.random(HOMES) < 0.6, rng.uniform(2, 6, HOMES), 0)  # kW at noon
solar = np.outer(panels, [0, 0, 0.4, 1.8, 1.9, 0.6, 0, 0])  # kWh
battery = np.where(rng.random(HOMES) < 0.35, rng.choice([5, 10, 13.5], HOMES), 0)  # kWh
buying = np.array([0.15, 0.15, 0.28, 0.28, 0.28, 0.38, 0.38, 0.28])  # for each kWh
selling = 0.05

member = cp.Variable(HOMES, boolean=True, name="member")
charge, discharge, stored = (cp.Variable((HOMES, PERIODS), nonneg=True) for _ in range(3))
bought, sold = (cp.Variable(PERIODS, nonneg=True) for _ in range(2))
capacity = cp.outer(cp.multiply(battery, member), np.ones(PERIODS))  # none, if the home is out
previous = np.roll(np.arange(PERIODS), 1)  # the day ends as it began
model = cp.Problem(
    cp.Minimize(buying @ bought - selling * cp.sum(sold)),
    [
        bought - sold == member @ (demand - solar) + cp.sum(charge - discharge, axis=0),
        stored == stored[:, previous] + 0.95 * charge - discharge / 0.95,
        stored <= capacity,
        charge + discharge <= 0.2 * HOURS * capacity,
    ],
)

game = ma.Game.from_program(model, member, players=[f"No. {i + 1}" for i in range(HOMES)])
alone = game.values(np.eye(HOMES, dtype=bool))
print(f"Apart the homes pay {alone.sum():.2f} a day, and together {game.grand_value:.2f}.\n")

bills = ma.least_core(game)
print(bills.describe(), bills.certificate(), sep="\n", end="\n\n")
homes = pd.DataFrame({"panels": panels, "battery": battery, "alone": alone, "bill": bills.payoffs})
print(homes.head(8).round(2), end="\n\n")

print("Who would leave if the saving were shared equally?")
equal = alone - (alone.sum() - game.grand_value) / HOMES
worst = ma.deficits(game, equal, count=1).iloc[0]
print(f"{len(worst['coalition'])} homes, who would save {worst['deficit']:.2f} a day.")

Path("out").mkdir(exist_ok=True)
bills.plot().savefig("out/neighbourhood.png", dpi=80)
