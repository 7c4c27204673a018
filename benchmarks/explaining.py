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


def speed() -> None:
    print("| Work | Seconds | shap's | Speed-up | Error | shap's |\n|---|--:|--:|--:|--:|--:|")
    for load, is_exact in ((load_diabetes, True), (load_breast_cancer, False)):
        X, y = load(return_X_y=True)
        X = X.astype(np.float32).astype(float)  # TreeSHAP compares in single precision
        background = X[:100]
        trees = LGBMRegressor(n_estimators=50, n_jobs=1, verbose=-1)
        for name, model, rows in (("ridge", Ridge(), X[100:130]), ("LightGBM", trees, X[100:105])):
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
            peer_seconds, peer_error = measure(partial(theirs, peer, budget), rows, truth)
            work = f"{'Exact' if is_exact else 'Permutations'}, {X.shape[1]} features, {name}"
            budgets = {work: budget}
            if not is_exact:
                budgets[f"{work}, ours at half the budget"] = budget // 2
            for title, own_budget in budgets.items():
                seconds, error = measure(partial(ours, model, background, own_budget), rows, truth)
                print(
                    f"| {title} | {seconds:.3g} | {peer_seconds:.3g} "
                    f"| {peer_seconds / seconds:.2f}× | {error:.1e} | {peer_error:.1e} |"
                )


def assumptions() -> None:
    """The row is (1, 1). The plain method sets one feature at a time to the background's mean."""
    rng = np.random.default_rng(0)
    zeros, twins = np.zeros((1, 2)), np.repeat(rng.normal(size=(100, 1)), 2, axis=1)
    twins -= twins.mean()
    print("\n| Model and background | Shapley | Least core | One at a time |\n|---|--:|--:|--:|")
    for title, model, background in (
        ("a + 2b against zeros", lambda X: X @ [1, 2], zeros),
        ("max(a, b) against zeros", lambda X: X.max(axis=1), zeros),
        ("a + 2b against (2, 0)", lambda X: X @ [1, 2], np.array([[2.0, 0.0]])),
        ("a, where b always equals a", lambda X: X[:, 0], twins),
        (
            "a + 5a(a − b)², where b equals a",
            lambda X: X[:, 0] * (1 + 5 * np.diff(X)[:, 0] ** 2),
            twins,
        ),
    ):
        row = np.ones(2)
        found = [
            ma.explain(model, row, background, method=m).payoffs for m in ("shapley", "least-core")
        ]
        found.append(model(row[None]) - model(np.where(np.eye(2), background.mean(axis=0), row)))
        print(f"| {title} | {' | '.join('{:.1f}, {:.1f}'.format(*pair) for pair in found)} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        speed()
        assumptions()
