"""How should a pump be run, if all that we have is a log of how it was run?"""

from pathlib import Path

import pandas as pd

import multiagentic as ma

here = Path(__file__).parent
estimate = ma.estimate_mdp(pd.read_csv(here / "pump-log.csv"))
cautious = ma.plan(estimate, discount=0.95)
print(cautious)

# The log was simulated, so for once the estimate can be compared with the truth.
truth = ma.evaluate_policy(ma.read_mdp(here / "pump.csv"), cautious, discount=0.95)
print(f"Its true value is {truth.value:.0f}.")
