"""Audit two simulated lenders that claim to be linear, and check the saved proof."""

import warnings
from pathlib import Path

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import multiagentic as ma

people = pd.read_csv(Path(__file__).parent / "applications.csv")
X, sex = people[["income", "debt", "years"]], people["sex"]

honest = LogisticRegression().fit(X, people["repaid"])
found = ma.audit(honest, X, sex, of="female", budget=100, rng=0)
Path("out").mkdir(exist_ok=True)
found.save("out/audit.json")
found.plot().savefig("out/audit.png", dpi=80)
print(found, ma.verify_audit("out/audit.json"), sep="\n\n", end="\n\n")

tree = DecisionTreeClassifier(random_state=0).fit(X, people["repaid"])
with warnings.catch_warnings(action="ignore", category=ma.ResultWarning):  # printed below
    print(ma.audit(tree, X, sex, of="female", budget=300, rng=0))  # refuted, and still answered
