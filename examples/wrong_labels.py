"""Find 150 wrong labels among all 1,797 handwritten digits, with no test set."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import multiagentic as ma

X, y = load_digits(return_X_y=True)
rng = np.random.default_rng(0)
wrong = rng.choice(len(y), 150, replace=False)
labels = y.copy()
labels[wrong] = (y[wrong] + rng.integers(1, 10, 150)) % 10

found = ma.value_rows(LogisticRegression(max_iter=500), X / 16, labels, rng=0)
suspects = found.suspects()
print(suspects.head(), end="\n\n")
print(f"{len(suspects)} suspects, of which {suspects.index.isin(wrong).sum()} are among the 150")

Path("out").mkdir(exist_ok=True)
found.plot().savefig("out/wrong-labels.png", dpi=80)
