"""Audit a simulated lender's boosted trees for every group, with no assumption about the model."""

from pathlib import Path

import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier

import multiagentic as ma

people = pd.read_csv(Path(__file__).parent / "applications.csv")
X = people[["income", "debt", "years"]]
lender = GradientBoostingClassifier(n_estimators=30, random_state=0).fit(X, people["repaid"])
tenure = pd.cut(people["years"], [-1, 4, 100], labels=["new", "settled"])
groups = pd.DataFrame({"sex": people["sex"], "tenure": tenure})

# The intervals hold at every look, so we may stop as soon as the four-fifths rule is decided.
auditor = ma.Auditor(X, groups, every_group=True, budget=600, rng=0)
while auditor.result().four_fifths == "not yet known" and (rows := auditor.ask(count=50)):
    auditor.tell(rows, lender.predict(X.iloc[rows]))

found = auditor.result()
Path("out").mkdir(exist_ok=True)
found.save("out/groups.json")
found.plot().savefig("out/groups.png", dpi=80)
print(found, found.disparities, ma.verify_audit("out/groups.json"), sep="\n\n")
