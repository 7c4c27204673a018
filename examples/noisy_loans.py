"""What do repayments that no line separates say about a simulated lender's risk?"""

from pathlib import Path

import pandas as pd

import multiagentic as ma

loans = pd.read_csv(Path(__file__).parent / "loans.csv")
X = loans[["income", "debt", "years"]]
X, y = (X - X.mean()) / X.std(), loans["repaid"]

space = ma.LinearVersionSpace(X[:40], y[:40], prior="gaussian", noise=1)
for count, known in ((40, space), (len(X), space.given(X[40:], y[40:]))):
    weights = known.sample(rng=0)["posterior"]["w"]
    low, high = weights.sel(weight="debt").quantile([0.05, 0.95]).values
    chance = known.chance([[0, 1, 0]], rng=0)["chance"][0]
    print(
        f"After {count} loans, debt weighs {low:.2f} to {high:.2f} (90%), and a borrower with one "
        f"deviation more of it than usual repays with probability {chance:.2f}."
    )
