"""Pick one of 120 scikit-learn models with a few diagnoses, from a labeler who skips some.

The data are Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian.
"""

from pathlib import Path

import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import multiagentic as ma
from multiagentic.labeling import simulate

X, benign = load_breast_cancer(return_X_y=True, as_frame=True)
known, pool, y, diagnoses = train_test_split(X, 1 - benign, test_size=0.6, random_state=0)
kinds = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier()),
    "bayes": GaussianNB(),
    "tree": DecisionTreeClassifier(max_depth=3, random_state=0),
}
predictions = {}
for k in range(30):
    columns = known.sample(k + 1, axis=1, random_state=k).columns
    for name, model in kinds.items():
        predictions[f"{name} on {k + 1}"] = model.fit(known[columns], y).predict(pool[columns])
candidates = pd.DataFrame(predictions, index=pool.index).T

job = ma.Labeling(candidates, prices=40)
print(job.result(), end="\n\n")
end = simulate(job, "myopic", truth=diagnoses, rate=0.3, rng=0)
print(end, end="\n\n")

accuracy = (candidates == diagnoses).mean(axis=1)
print(f"Picked: {end.candidates[0]}, right on {accuracy[end.candidates[0]]:.1%} of the pool.")
print(f"The candidates range from {accuracy.min():.1%} to {accuracy.max():.1%}", end=", ")
print(f"with a median of {accuracy.median():.1%}. All {len(pool)} labels cost {40 * len(pool):,}.")

Path("out").mkdir(exist_ok=True)
end.plot().savefig("out/candidates.png", dpi=80)
