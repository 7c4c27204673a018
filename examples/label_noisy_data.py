"""Train and pick models of handwritten digits with few labels, one in ten of them wrong.

The data are Optical Recognition of Handwritten Digits, by Alpaydin and Kaynak.
"""

from pathlib import Path

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import multiagentic as ma
from multiagentic.labeling import simulate

X, digits = load_digits(return_X_y=True)
known, pool, y, truth = train_test_split(X, digits, train_size=200, random_state=0)
Path("out").mkdir(exist_ok=True)

# Train a classifier, starting from twenty labels that are already at hand.
at_hand = dict(enumerate(truth[:20]))
job = ma.Labeling(SVC(), X=pool, labels=at_hand, classes=range(10), noise=0.1, budget=200, rng=0)
end = simulate(job, "myopic", truth=truth, rate=0.3, batch=20, rng=0)
print(
    end,
    f"With the truth, it agrees on {end.estimator.score(pool, truth):.1%}.",
    sep="\n",
    end="\n\n",
)
end.plot().savefig("out/accuracy.png", dpi=80)

# Pick among models that were trained elsewhere.
models = {f"{k} neighbours": KNeighborsClassifier(k) for k in (1, 5, 15, 40)}
models |= {f"depth {k}": DecisionTreeClassifier(max_depth=k, random_state=0) for k in (4, 8)}
candidates = pd.DataFrame({name: one.fit(known, y).predict(pool) for name, one in models.items()}).T
job = ma.Labeling(candidates, noise=0.1, epsilon=0.02, rng=0)
end = simulate(job, "honest", truth=truth, batch=10, rng=0)
print(end, (candidates == truth).mean(axis=1).round(3).to_string(), sep="\n")
end.plot().savefig("out/regret.png", dpi=80)
