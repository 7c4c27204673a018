"""Error on held-out games: the mean, each order, and scikit-learn's ridge on the same split."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.threads import one_thread
from multiagentic.teams.estimation import estimate
from multiagentic.teams.observations import TeamObservations
from multiagentic.teams.ridge import FOLDS, grouped_folds


def compare_models(
    observations: TeamObservations, order: int, rank: int | None, share: float, seed: int
) -> pd.DataFrame:
    count = observations.games.max() + 1
    held_out = round(share * count)
    if not 2 <= held_out <= count - 2:
        raise InputError(f"{count} games are too few to hold out a share of {share:g}")
    test = (np.random.default_rng([seed, 1]).permutation(count) < held_out)[observations.games]
    predictions = _predictions(observations, order, rank, test, seed)
    data = observations.regression(1).subset(test)
    games = np.unique(observations.games[test], return_inverse=True)[1]
    losses = {name: data.losses(found[test]) for name, found in predictions.items()}
    if data.wins:  # the log loss is half the deviance
        losses = {name: deviance / 2 for name, deviance in losses.items()}
    weights = np.bincount(games, data.weights)
    rows = {}
    for name, loss in losses.items():
        gains = np.bincount(games, losses["mean"] - loss)
        gain = gains.sum() / weights.sum()
        stderr = np.std(gains - gain * weights, ddof=1) * np.sqrt(len(gains)) / weights.sum()
        rows[name] = {"log_loss" if data.wins else "mse": loss.sum() / weights.sum()}
        if data.wins:
            right = np.where(predictions[name][test] > 0, data.y, 1 - data.y)
            rows[name]["accuracy"] = np.average(right, weights=data.weights)
        rows[name] |= {"gain": gain, "stderr": stderr}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def _predictions(
    observations: TeamObservations, order: int, rank: int | None, test: Bools, seed: int
) -> dict[str, Floats]:
    """Each model's prediction for every row, once it is fitted without the ``test`` rows."""
    mean = np.average(observations.y[~test], weights=observations.weights[~test])
    if observations.wins:
        mean = special.logit(np.clip(mean, 1e-6, 1 - 1e-6))
    predictions = {"mean": np.full(len(test), mean)}
    models: dict[str, tuple[int, int | None]] = {
        f"order {k}": (k, None) for k in range(1, order + 1)
    }
    if rank:
        models[f"rank {rank}"] = (2, rank)
    lineups = observations.lineups
    for name, (model_order, model_rank) in models.items():
        found = estimate(observations, model_order, None, model_rank, seed, ~test)
        values = found.model.values(lineups.members)
        predictions[name] = lineups.signs @ values + found.home * observations.home
    predictions["scikit-learn, order 1"] = _scikit_learn_baseline(observations, test, seed)
    return predictions


def _scikit_learn_baseline(observations: TeamObservations, test: Bools, seed: int) -> Floats:
    """A column a player and an intercept, with the strength chosen on the same folds as ours."""
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression, Ridge

    X = sparse.csr_matrix(observations.lineups.signs @ observations.lineups.members)
    data = observations.regression(1)
    training = np.flatnonzero(~test)

    def predictions(rows: Any, strength: float) -> Floats:
        y, weights = observations.y[rows], observations.weights[rows]
        if not observations.wins:
            return np.asarray(Ridge(strength).fit(X[rows], y, weights).predict(X))
        both = (
            sparse.vstack([X[rows]] * 2),
            np.repeat([1, 0], len(y)),
            np.r_[weights * y, weights * (1 - y)] / strength,  # C is deprecated from 1.10
        )
        return np.asarray(LogisticRegression(max_iter=1000).fit(*both).decision_function(X))

    parts = list(grouped_folds(observations.games[training], FOLDS, np.random.default_rng(seed)))

    def loss(strength: float) -> float:
        return sum(
            data.losses(predictions(training[~out], strength))[training[out]].sum() for out in parts
        )

    with one_thread():
        return predictions(
            training, min(observations.weights.mean() * np.logspace(-2, 4, 13), key=loss)
        )
