"""``explain`` beside shap's exact and permutation explainers, and its errors from TreeSHAP.

Each row is explained against 100 background rows. Times are CPU seconds for one row, after a first
call that lets shap compile.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import shap
from lightgbm import LGBMRegressor
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

import multiagentic as ma

PERMUTATION_BUDGET = 500  # shap's default


def measure(explainer: Callable[[Any], Any], rows: Any, truth: Any) -> tuple[float, float]:
    """Seconds a row, and the root mean squared error as a share of the payoffs' own."""
    explainer(rows[0])
    start = time.process_time()
    found = np.array([explainer(row) for row in rows])
    seconds = (time.process_time() - start) / len(rows)
    return seconds, float(np.linalg.norm(found - truth) / np.linalg.norm(truth))


def ours(model: Any, background: Any, budget: int, row: Any) -> Any:
    return ma.explain(model, row, background, budget=budget, rng=0).payoffs


def theirs(explainer: Any, budget: int, row: Any) -> Any:
    return explainer(row[None], max_evals=budget, silent=True).values[0]


def main() -> None:
    print("| Work | Seconds | shap's | Speed-up | Error | shap's |\n|---|--:|--:|--:|--:|--:|")
    for load, is_exact in ((load_diabetes, True), (load_breast_cancer, False)):
        X, y = load(return_X_y=True)
        X = X.astype(np.float32).astype(float)  # TreeSHAP compares in single precision
        background = X[:100]
        trees = LGBMRegressor(n_estimators=50, n_jobs=1, verbose=-1)
        for name, model, rows in (("ridge", Ridge(), X[100:130]), ("LightGBM", trees, X[100:104])):
            model.fit(X, y)
            if name == "ridge":
                truth = model.coef_ * (rows - background.mean(axis=0))
            else:
                oracle = shap.TreeExplainer(
                    model, background, feature_perturbation="interventional"
                )
                truth = oracle.shap_values(rows)
            if is_exact:
                budget, peer = 2 ** X.shape[1], shap.ExactExplainer(model.predict, background)
            else:
                budget = PERMUTATION_BUDGET
                peer = shap.PermutationExplainer(model.predict, background, seed=0)
            seconds, error = measure(partial(ours, model, background, budget), rows, truth)
            peer_seconds, peer_error = measure(partial(theirs, peer, budget), rows, truth)
            work = f"{'Exact' if is_exact else 'Permutations'}, {X.shape[1]} features, {name}"
            print(
                f"| {work} | {seconds:.3g} | {peer_seconds:.3g} | {peer_seconds / seconds:.2f}× "
                f"| {error:.1e} | {peer_error:.1e} |"
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
