"""What should a simulated support team be paid for, if the aim is loyal customers?"""

from pathlib import Path

import pandas as pd

import multiagentic as ma

here = Path(__file__).parent
rows = pd.read_csv(here / "support.csv")  # its last 40 rows held reply_hours at 3
edges = pd.read_csv(here / "support-graph.csv")
fit = ma.fit_scm(rows, edges, reward="loyalty", rng=0)
print(fit, end="\n\n")

agent = ma.Agent(fixed=["experience"], standardize=True)
ranking = ma.rank_rewards(fit, agent=agent)
print(ranking, ranking.rewards["rating alone"], sep="\n\n", end="\n\n")
print(ma.reward_frontier(fit, agent=agent, points=5))

Path("out").mkdir(exist_ok=True)
ranking.plot().savefig("out/support.png", dpi=80)
