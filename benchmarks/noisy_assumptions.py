"""Noisy labels where the probit model is wrong, beside logistic regression; and calibration.

Each case has 100 simulated sets of 300 rows of three normal features, and is judged on 1,000 more
by the posterior's normal approximation. The second table is simulation-based calibration of the
exact sampler: if it is right, each true weight's rank among its draws is uniform.
"""

import numpy as np
from scipy import special, stats
from sklearn.linear_model import LogisticRegression

import multiagentic as ma

W = np.array([1.0, -0.8, 0.5])
TRAIN, TEST, SETS = 300, 1000, 100
CASES = {  # the true probability of a positive label, the features' unit, and the space's options
    "None: a probit with a noise of 0.5": (lambda X: special.ndtr(2 * X @ W), 1, {}),
    "The noise is given as 0.1": (lambda X: special.ndtr(2 * X @ W), 1, {"noise": 0.1}),
    "A tenth of labels flip, anywhere": (lambda X: 0.1 + 0.8 * special.ndtr(2 * X @ W), 1, {}),
    "The boundary is curved": (lambda X: special.ndtr(2 * (X @ W + X[:, 0] ** 2 - 1)), 1, {}),
    "One feature's unit is 1,000 times too large": (
        lambda X: special.ndtr(2 * X @ W),
        [1e3, 1, 1],
        {},
    ),
}


def log_loss(truth: np.ndarray, chance: np.ndarray) -> float:
    chance = np.clip(chance, 1e-15, 1 - 1e-15)
    return float(-np.mean(truth * np.log(chance) + (1 - truth) * np.log1p(-chance)))


def assumptions() -> None:
    print("| What fails | Log loss | Logistic regression | Best possible | 90% intervals cover |")
    print("|---|--:|--:|--:|--:|")
    for name, (probability, unit, options) in CASES.items():
        rng, figures = np.random.default_rng(0), []
        for _ in range(SETS):
            X, new = np.split(rng.normal(size=(TRAIN + TEST, 3)), [TRAIN])
            y, truth = rng.random(TRAIN) < probability(X), probability(new)
            X, new = X / unit, new / unit
            settings = {"prior": "gaussian", "noise": "estimate"} | options
            fit = ma.LinearVersionSpace(X, y, **settings).approximation
            means, covariances = fit.margins(new)
            errors = special.ndtri(truth) - np.sqrt(2) * means[:, 1]
            covered = np.abs(errors) < 1.645 * np.sqrt(2 * covariances[:, 1, 1])
            plain = LogisticRegression().fit(X, y).predict_proba(new)[:, 1]
            chances = (fit.probabilities(new)[:, 1], plain, truth)
            figures.append([*(log_loss(truth, chance) for chance in chances), covered.mean()])
        ours, theirs, best, cover = np.mean(figures, axis=0)
        print(f"| {name} | {ours:.3f} | {theirs:.3f} | {best:.3f} | {cover:.0%} |", flush=True)


def calibration() -> None:
    print(
        "\n| Prior, noise, classes | Ranks in the middle 90% | Kolmogorov-Smirnov p, first weight |"
    )
    print("|---|--:|--:|")
    for prior, noise, k in (("box", "estimate", 2), ("gaussian", 0.1, 2), ("gaussian", 1.0, 3)):
        rng, ranks = np.random.default_rng(0), []
        for _ in range(SETS):
            shape = (3, 1 if k == 2 else k)
            w = rng.uniform(-1, 1, shape) if prior == "box" else rng.normal(size=shape)
            deviation = rng.lognormal() if noise == "estimate" else noise
            X = rng.normal(size=(30, 3))
            sums = X @ w + deviation * rng.normal(size=(30, shape[1]))
            y = (sums[:, 0] > 0).astype(int) if k == 2 else sums.argmax(axis=1)
            space = ma.LinearVersionSpace(
                X, y, prior=prior, noise=noise, intercept=False, classes=range(k)
            )
            draws = space._noisy.draw_chains(1, 200, rng)[0][0]
            ranks.append((draws < w.T.ravel()).mean(axis=0))
        middle = (np.abs(np.array(ranks) - 0.5) < 0.45).mean()
        p = stats.kstest(np.array(ranks)[:, 0], "uniform").pvalue
        print(f"| {prior}, {noise}, {k} | {middle:.0%} | {p:.2f} |", flush=True)


if __name__ == "__main__":
    assumptions()
    calibration()
