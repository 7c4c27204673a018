"""Who carries a simulated three-a-side league, and what is the best team that 150 can buy?"""

from pathlib import Path

import pandas as pd

import multiagentic as ma

here = Path(__file__).parent
rows = pd.read_csv(here / "league.csv")
fit = ma.fit_teams(
    rows["home"].str.split("+"),
    rows["margin"],
    opponents=rows["away"].str.split("+"),
    weights=rows["minutes"],
    games=rows["game"],
    home=True,
)
print(fit, fit.held_out().round(2), sep="\n\n", end="\n\n")

salaries = pd.read_csv(here / "salaries.csv", index_col="player")["salary"]
best = fit.best_team(3, required=["Oak"], salaries=salaries, cap=150)
print(best, ma.prenucleolus(fit.game.among(best.team)), sep="\n")

posterior = fit.posterior(rng=0)
print(f"Larch is better than Maple with probability {posterior.beats('Larch', 'Maple'):.2f}.")

Path("out").mkdir(exist_ok=True)
fit.plot().savefig("out/league.png", dpi=80)
