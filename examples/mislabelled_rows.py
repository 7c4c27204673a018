"""Value 150 breast cancer records, some mislabelled, and see what removing rows does."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import multiagentic as ma

X, y = load_breast_cancer(return_X_y=True)
train, test, fresh = np.split(np.random.default_rng(0).permutation(len(y)), [150, 350])
labels = y[train] ^ (np.arange(150) < 20)  # the first 20 are flipped
model = make_pipeline(StandardScaler(), LogisticRegression())

core = ma.value_data(model, X[train], labels, X[test], y[test], budget=10_000, rng=0)
print(core, end="\n\n")

for result in (core, *map(core.revalue, ["banzhaf", "knn-shapley", "out-of-fold"])):
    lowest = result.payoffs.nsmallest(20).index
    print(f"{result.method}: the 20 lowest payoffs have {sum(lowest < 20)} of the 20 flipped rows")

Path("out").mkdir(exist_ok=True)
core.curves(X_test=X[fresh], y_test=y[fresh]).plot().savefig("out/curves.png", dpi=80)
