"""Checked rows of teams and scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.teams.lineups import Lineups
from multiagentic.models.teams.regression import LineupRegression
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class TeamObservations:
    """For each row: its score ``y``, its weight, 1, 0 or -1 for ``home``, and its game's number."""

    lineups: Lineups
    y: Floats
    weights: Floats
    home: Floats
    games: Ints
    wins: bool

    def regression(self, order: int) -> LineupRegression:
        return LineupRegression.from_lineups(
            self.lineups, order, self.y, self.weights, self.home, self.wins
        )


def home_signs(home: Any, count: int) -> Floats:
    signs = arrays.vector(np.full(count, home) if np.ndim(home) == 0 else home, "home", size=count)
    if not np.isin(signs, (-1, 0, 1)).all():
        raise InputError("home must be True, False, or 1, 0 or -1 for each row")
    return signs


def checked_observations(
    lineups: Lineups, scores: Any, *, wins: bool, weights: Any, games: Any, home: Any
) -> TeamObservations:
    count = len(lineups.sides[0])
    if count == 0:
        raise InputError("there are no teams")
    y = arrays.vector(scores, "scores", size=count)
    row_weights = (
        np.ones(count) if weights is None else arrays.vector(weights, "weights", size=count)
    )
    if (row_weights <= 0).any():
        raise InputError(f"weights[{row_weights.argmin()}] is not positive; leave that row out")
    magnitudes.require_scale(row_weights, "weights", limit=magnitudes.FOURTH_POWER)
    if not wins:
        magnitudes.require_scale(y, "scores", limit=magnitudes.FOURTH_POWER)
    if wins and len(lineups.sides) == 1:
        raise InputError("wins and losses need opponents")
    game_numbers = np.arange(count) if games is None else pd.factorize(pd.Series(games))[0]
    if len(game_numbers) != count or (game_numbers < 0).any():
        raise InputError(f"games needs a name for each of the {count:,} rows")
    signs = home_signs(home, count)
    if len(lineups.sides) == 1 and signs.any() and np.ptp(signs) == 0:
        raise InputError("without opponents, a home advantage needs rows both at home and not")
    return TeamObservations(
        lineups, _outcomes(y) if wins else y, row_weights, signs, game_numbers, wins
    )


def _outcomes(y: Floats) -> Floats:
    if np.isin(y, (0, 0.5, 1)).all():
        return y
    if y.min() >= 0:
        raise InputError(
            "wins must be 1, 0 or 0.5 for a draw, or margins that are negative for a loss"
        )
    return np.asarray((np.sign(y) + 1) / 2)
