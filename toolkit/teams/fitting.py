"""From teams and scores to a fitted model."""

from numpy.typing import ArrayLike

from multiagentic.models.teams.lineups import Lineups
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ColumnLike
from multiagentic.solvers.frames import accepts_polars
from multiagentic.teams.estimation import estimate
from multiagentic.teams.observations import TeamObservations, checked_observations
from multiagentic.teams.result import TeamFit, Teams


@accepts_polars
def fit_teams(
    teams: Teams,
    scores: ArrayLike,
    *,
    order: int = 2,
    opponents: "Teams | None" = None,
    wins: bool = False,
    weights: ArrayLike | None = None,
    games: "ColumnLike | None" = None,
    home: ArrayLike = False,
    ridge: float | tuple[float, float] | None = None,
    rank: int | None = None,
    rng: arrays.Seed = 0,
) -> TeamFit:
    """Fit a weight to each player and each set of up to ``order`` players who played together.

    This is the cooperative game abstraction of [1]_, a k-additive game fitted by ridge regression.
    At order 1 with opponents, it is regularized adjusted plus-minus.

    Parameters
    ----------
    teams : iterable of iterable, or DataFrame
        Lists of names, or a column for each slot.
    scores : array_like
        Each team's score or, with ``opponents``, its margin over them.
    order : int, default 2
        The most players in one interaction.
    opponents : iterable of iterable, or DataFrame, optional
        The side that each team faced.
    wins : bool, default False
        Whether to fit a Bradley–Terry model of who won. Only a margin's sign then counts; or the
        scores are 1, 0 and a half for a draw.
    weights : array_like, optional
        Each row's minutes or possessions; its score must then be a rate.
    games : array_like, optional
        A name for each row; cross-validation keeps rows of one name together.
    home : bool or array_like, default False
        True if the teams were at home, or 1, 0 or -1 for each row.
    ridge : float or pair of float, optional
        The penalty on squared weights, as scikit-learn's ``alpha``, or a pair of them for players
        and interactions. By default, five-fold cross-validation chooses.
    rank : int, optional
        At order 2, fit pair weights of this rank, which reach pairs that never played.
    rng : int or Generator, default 0
        The seed of the folds.

    Returns
    -------
    TeamFit
        Each player's values, with predictions, the best team and the posterior on request.

    References
    ----------
    .. [1] Yan, *Machine Learning for Our Multi-agentic World*, chapter 7.

    Examples
    --------
    >>> teams = [["a"], ["b"], ["c"], ["a", "b"], ["a", "c"], ["b", "c"], ["a", "b", "c"]]
    >>> fit = fit_teams(teams, [1, 2, 3, 7, 4, 5, 10])
    >>> fit.shapley.round(6).to_dict()
    {'a': 3.0, 'b': 4.0, 'c': 3.0}
    """
    arrays.require_same_order(
        teams, scores=scores, opponents=opponents, weights=weights, games=games, home=home
    )
    observations = checked_observations(
        Lineups.from_teams(teams, opponents),
        scores,
        wins=wins,
        weights=weights,
        games=games,
        home=home,
    )
    return fit_observations(observations, order=order, ridge=ridge, rank=rank, rng=rng)


def fit_observations(
    observations: TeamObservations,
    *,
    order: int,
    ridge: float | tuple[float, float] | None,
    rank: int | None,
    rng: arrays.Seed,
) -> TeamFit:
    lineups = observations.lineups
    order = arrays.whole(order, "order")
    seed = int(arrays.generator(rng).integers(2**63))
    if rank is not None:
        rank = arrays.whole(rank, "rank")
        if order != 2 or rank > lineups.n:
            raise InputError("a rank needs order 2, and at least that many players")
    largest = int(lineups.sizes.max())
    if order > max(2, largest):
        raise InputError(f"the largest team has {largest} players, too few for order {order}")
    found = estimate(observations, order, ridge, rank, seed)
    cv_error = None
    if found.loss is not None:  # the log loss is half the deviance
        cv_error = float(found.loss / 2 if observations.wins else found.loss)
    return TeamFit(
        players=lineups.players,
        order=order,
        rank=rank,
        ridge=tuple(found.strengths.tolist()),
        home_advantage=found.home if observations.home.any() else None,
        cv_error=cv_error,
        _observations=observations,
        _estimate=found,
        _seed=seed,
    )
