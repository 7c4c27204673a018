"""From teams and scores to a fitted model."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.teams.lineups import Lineups
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats
from multiagentic.teams.fit import TeamFit, fitted
from multiagentic.teams.observations import Observations, home_signs


def fit_teams(
    teams: Iterable[Iterable[Hashable]],
    scores: Any,
    *,
    order: int = 2,
    opponents: Iterable[Iterable[Hashable]] | None = None,
    wins: bool = False,
    weights: Any = None,
    games: Any = None,
    home: Any = False,
    ridge: float | tuple[float, float] | None = None,
    rank: int | None = None,
    rng: arrays.Seed = 0,
) -> TeamFit:
    """Fit a weight to each player and each set of up to ``order`` players who played together.

    Parameters
    ----------
    teams
        Lists of names, or a DataFrame with a column for each slot.
    opponents, wins
        With ``opponents``, a score is the team's margin over them. With ``wins`` too, only its sign
        counts, or it is 1, 0 and a half for a draw (Bradley–Terry).
    weights
        Each row's minutes or possessions; its score must then be a rate.
    games
        A name for each row; cross-validation keeps rows of one name together.
    home
        ``True`` if the teams were at home, or 1, 0 or -1 for each row.
    ridge
        The penalty on squared weights, as scikit-learn's ``alpha``, or a pair of them for players
        and interactions. By default, five-fold cross-validation chooses.
    rank
        At order 2, fit pair weights of this rank, which reach pairs that never played.
    rng
        The seed of the folds.

    Examples
    --------
    >>> teams = [["a"], ["b"], ["c"], ["a", "b"], ["a", "c"], ["b", "c"], ["a", "b", "c"]]
    >>> fit = fit_teams(teams, [1, 2, 3, 7, 4, 5, 10])
    >>> fit.shapley.round(6).to_dict()
    {'a': 3.0, 'b': 4.0, 'c': 3.0}
    """
    others = {"opponents": opponents, "weights": weights, "games": games, "home": home}
    arrays.require_same_order(teams, scores=scores, **others)
    lineups = Lineups.of(teams, opponents)
    seen = observe(lineups, scores, wins=wins, weights=weights, games=games, home=home)
    return fitted(seen, order=order, ridge=ridge, rank=rank, rng=rng)


def observe(
    lineups: Lineups, scores: Any, *, wins: bool, weights: Any, games: Any, home: Any
) -> Observations:
    count = len(lineups.sides[0])
    if count == 0:
        raise InputError("there are no teams")
    y = arrays.vector(scores, "scores", size=count)
    amounts = np.ones(count) if weights is None else arrays.vector(weights, "weights", size=count)
    if (amounts <= 0).any():
        raise InputError(f"weights[{amounts.argmin()}] is not positive; leave that row out")
    magnitudes.require_scale(amounts, "weights", limit=magnitudes.FOURTH_POWER)
    if not wins:
        magnitudes.require_scale(y, "scores", limit=magnitudes.FOURTH_POWER)
    if wins and len(lineups.sides) == 1:
        raise InputError("wins and losses need opponents")
    names = np.arange(count) if games is None else pd.factorize(pd.Series(games))[0]
    if len(names) != count or (names < 0).any():
        raise InputError(f"games needs a name for each of the {count:,} rows")
    signs = home_signs(home, count)
    if len(lineups.sides) == 1 and signs.any() and np.ptp(signs) == 0:
        raise InputError("without opponents, a home advantage needs rows both at home and not")
    return Observations(lineups, _won(y) if wins else y, amounts, signs, names, wins)


def _won(y: Floats) -> Floats:
    if np.isin(y, (0, 0.5, 1)).all():
        return y
    if y.min() >= 0:
        raise InputError(
            "wins must be 1, 0 or 0.5 for a draw, or margins that are negative for a loss"
        )
    return np.asarray((np.sign(y) + 1) / 2)
