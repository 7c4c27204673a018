"""Error on held-out games: the mean, each order, and scikit-learn's ridge on the same split."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.threads import one_thread
from multiagentic.teams.observations import Observations, train
from multiagentic.teams.ridge import FOLDS, folds


def compare(
    seen: Observations, order: int, rank: int | None, share: float, seed: int
) -> pd.DataFrame:
    count = seen.games.max() + 1
    if not 2 <= round(share * count) <= count - 2:
        raise InputError(f"{count} games are too few to hold out a share of {share:g}")
    test = (np.random.default_rng([seed, 1]).permutation(count) < round(share * count))[seen.games]
    mean = np.average(seen.y[~test], weights=seen.weights[~test])
    predictions = {
        "mean": np.full(
            len(test), special.logit(np.clip(mean, 1e-6, 1 - 1e-6)) if seen.wins else mean
        )
    }
    models: dict[str, tuple[int, int | None]] = {
        f"order {k}": (k, None) for k in range(1, order + 1)
    }
    for name, (k, r) in (models | ({f"rank {rank}": (2, rank)} if rank else {})).items():
        found = train(seen, k, None, r, seed, ~test)
        worth = found.model.values(seen.lineups.members)
        predictions[name] = seen.lineups.signs @ worth + found.home * seen.home
    predictions["scikit-learn, order 1"] = _scikit_learn(seen, test, seed)
    data, games = (
        seen.regression(1).subset(test),
        np.unique(seen.games[test], return_inverse=True)[1],
    )
    losses = {
        name: data.losses(found[test]) / (1 + seen.wins) for name, found in predictions.items()
    }
    weights, rows = np.bincount(games, data.weights), {}
    for name, loss in losses.items():
        gains = np.bincount(games, losses["mean"] - loss)
        gain = gains.sum() / weights.sum()
        stderr = np.std(gains - gain * weights, ddof=1) * np.sqrt(len(gains)) / weights.sum()
        rows[name] = {"log_loss" if seen.wins else "mse": loss.sum() / weights.sum()}
        if seen.wins:
            right = np.where(predictions[name][test] > 0, data.y, 1 - data.y)
            rows[name]["accuracy"] = np.average(right, weights=data.weights)
        rows[name] |= {"gain": gain, "stderr": stderr}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def _scikit_learn(seen: Observations, test: Bools, seed: int) -> Floats:
    """A column a player and an intercept, with the strength chosen on the same folds as ours."""
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression, Ridge

    X = sparse.csr_matrix(seen.lineups.signs @ seen.lineups.members)
    data, own = seen.regression(1), np.flatnonzero(~test)

    def predictions(rows: Any, strength: float) -> Floats:
        y, weights = seen.y[rows], seen.weights[rows]
        if not seen.wins:
            return np.asarray(Ridge(strength).fit(X[rows], y, weights).predict(X))
        both = (
            sparse.vstack([X[rows]] * 2),
            np.repeat([1, 0], len(y)),
            np.r_[weights * y, weights * (1 - y)] / strength,  # C is deprecated from 1.10
        )
        return np.asarray(LogisticRegression(max_iter=1000).fit(*both).decision_function(X))

    parts = list(folds(seen.games[own], FOLDS, np.random.default_rng(seed)))

    def loss(strength: float) -> float:
        return sum(data.losses(predictions(own[~out], strength))[own[out]].sum() for out in parts)

    with one_thread():
        return predictions(own, min(seen.weights.mean() * np.logspace(-2, 4, 13), key=loss))
