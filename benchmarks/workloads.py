"""Inputs that we and the peers both get. This runs in pyDVL's environment too."""

import os
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split


def all_coalitions(n: int) -> np.ndarray:
    return (np.arange(1 << n)[:, None] >> np.arange(n) & 1).astype(bool)


def table(n: int) -> np.ndarray:
    """Each coalition is worth its share of the players times a uniform number; all, 1."""
    sizes = np.zeros(1, dtype=np.uint8)
    for _ in range(n):
        sizes = np.concatenate([sizes, sizes + 1])
    values = np.random.default_rng(0).random(1 << n)
    values *= sizes / n
    values[-1] = 1
    return values


def tied(n: int) -> np.ndarray:
    """A voting game as a table, in which very many excesses are equal."""
    weights = np.random.default_rng(0).integers(1, 30, n)
    return 1.0 * (all_coalitions(n) @ weights > 0.6 * weights.sum())


def sample(n: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Uniform coalitions, with noisy and diminishing returns; all the players are worth 1."""
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 2, (count, n), dtype=bool)
    weights = rng.dirichlet(np.ones(n))
    return rows, np.sqrt(np.einsum("si,i->s", rows, weights)) + rng.normal(0, 0.02, count)


def gaussian(rows: int) -> tuple[np.ndarray, ...]:
    """The paper's synthetic set of 50 features, with 200 test rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows + 200, 50))
    y = (X @ rng.uniform(-1, 1, 50) > 0).astype(int)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def wine() -> tuple[np.ndarray, ...]:
    """Already standardized, so that a scikit-learn loop need not scale each time."""
    X, y = load_wine(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    return (X - X.mean(0)) / X.std(0), y, (X_test - X.mean(0)) / X.std(0), y_test


def transport(side: int) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
    """Costs, rows and limits of shipping from ``side`` sources to as many sinks."""
    eye, ones = sparse.eye(side), np.ones((1, side))
    rows = sparse.csr_array(sparse.vstack([sparse.kron(eye, ones), -sparse.kron(ones, eye)]))
    rng = np.random.default_rng(0)
    return rng.random(side * side), rows, np.r_[1 + rng.random(side), -0.5 - rng.random(side)]


def stints(seasons: int) -> dict[str, Any]:
    """The NBA stints in the file that STINTS names; further seasons repeat them with new scores."""
    rows = pd.read_csv(os.environ["STINTS"])
    rng = np.random.default_rng(0)
    rows = pd.concat(rows.assign(game_id=rows.game_id + 10**9 * k) for k in range(seasons))
    home, away = (rows[side].str.split("_").tolist() for side in ("home_lineup", "away_lineup"))
    weights, margins = rows.n_pos.to_numpy(), rows.margin.to_numpy()
    if seasons > 1:
        margins = margins + rng.normal(0, 300 / np.sqrt(weights))
    return {
        "teams": home,
        "scores": margins,
        "opponents": away,
        "weights": weights,
        "games": rows.game_id.to_numpy(),
    }
