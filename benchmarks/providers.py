"""What providers of bad data are paid, and the compiled models under other scores and float32."""

import time
import warnings

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize, scale

import multiagentic as ma


def providers() -> None:
    """Five providers of 150 digits each, odd against even, over ten draws."""
    X, truth = load_digits(return_X_y=True)
    names = ["clean", "copied", "its copy", "30% flipped", "coin flips"]
    owner = np.repeat(names, 150)
    tables = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        rows = rng.permutation(len(X))
        train, test = np.r_[rows[:300], rows[150:600]], rows[600:]
        y = truth[train] % 2 ^ (rng.random(750) < np.repeat([0, 0, 0, 0.3, 0.5], 150))
        data = X[train] / 16, y, X[test] / 16, truth[test] % 2
        found = ma.value_data(LogisticRegression(), *data, groups=owner, method="shapley")
        core, left_out = found.revalue("least-core"), found.revalue("leave-one-out")
        columns = found.payoffs, found.over_baseline, core.payoffs, core.over_baseline
        tables.append(np.column_stack([*columns, left_out.payoffs]))
    print("| Provider | Shapley | Over the baseline | Least core | Over the baseline | Left out |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, row in zip(names, np.mean(tables, axis=0), strict=True):
        print(f"| {name} | {' | '.join(f'{x:.3f}' for x in row)} |")


def compiled() -> None:
    """The same 300 coalitions of 200 rows, compiled and by scikit-learn."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=400)
    topics = rng.normal(size=(400, 20)) @ rng.normal(size=(20, 384)) / 4
    vectors = topics + rng.normal(0, 0.5, (400, 384)) + rng.normal(0, 0.15, (2, 384))[labels]
    embeddings = normalize(vectors).astype(np.float32), labels
    X, y = load_digits(return_X_y=True)
    digits = (X[:400] / 16).astype(np.float32), y[:400] % 2
    X, y = load_breast_cancer(return_X_y=True)
    cancer = scale(X)[:400], y[:400]
    print("\n| Work | Share compiled | Largest difference | Speed-up |\n|---|--:|--:|--:|")
    for title, model, (X, y), scoring in (
        ("Logistic, log loss", LogisticRegression(), cancer, "neg_log_loss"),
        ("Logistic, ROC AUC", LogisticRegression(), cancer, "roc_auc"),
        ("Gaussian naive Bayes, log loss", GaussianNB(), cancer, "neg_log_loss"),
        ("Gaussian naive Bayes, ROC AUC", GaussianNB(), cancer, "roc_auc"),
        ("Logistic, float32 embeddings", LogisticRegression(), embeddings, None),
        ("Logistic, float32 digits", LogisticRegression(), digits, None),
        ("Neighbours, float32 embeddings", KNeighborsClassifier(), embeddings, None),
    ):
        data = X[::2], y[::2], X[1::2], y[1::2]
        coalitions = rng.random((300, 200)) < rng.uniform(0.1, 1, (300, 1))
        options = {"scoring": scoring, "rng": 0}
        quick = ma.value_data(model, *data, method="leave-one-out", **options)
        plain = ma.value_data(model, *data, method="random", compiled=False, **options)
        values, seconds = [], []
        for found in (quick, plain):
            start = time.process_time()
            values.append(found.game.values(coalitions))
            seconds.append(time.process_time() - start)
        share = np.isfinite(quick._cache.utility.compiled.scores(coalitions, 0)).mean()
        difference = np.abs(values[0] - values[1]).max()
        print(f"| {title} | {share:.0%} | {difference:.1g} | {seconds[1] / seconds[0]:.1f}× |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    providers()
    compiled()
