"""The three ways in: rows of data, features, and any function of a coalition."""

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from multiagentic.credit.sampled import MAX_SAMPLED
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ColumnLike, Estimator, FilePath, Name, TableLike
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.keywords import require_known
from multiagentic.valuation import knn, remarks
from multiagentic.valuation.cache import UtilityCache
from multiagentic.valuation.data import TrainingSet, TrainTestSplit, assign_players
from multiagentic.valuation.methods import MethodSettings
from multiagentic.valuation.result import Valuation, run_valuation
from multiagentic.valuation.utilities import (
    FunctionUtility,
    ModelUtility,
    Utility,
    checked_empty_score,
)

if TYPE_CHECKING:
    from distributed import Client

Groups: TypeAlias = "ColumnLike | Mapping[Name, Iterable[Name]] | None"
Scoring: TypeAlias = str | Callable[..., float] | None


class ValuationOptions(TypedDict, total=False):
    """What every valuation takes; ``value_data`` describes them."""

    method: str
    budget: int | None
    rng: arrays.Seed
    jobs: int | None
    cluster: "str | Client | None"
    store: FilePath | None
    progress: bool
    solver: str | None
    distribution: str | ArrayLike | Callable[[np.random.Generator, int], ArrayLike]
    truncation: float
    time_limit: float | None


@accepts_polars
def value_data(
    estimator: Estimator,
    X: TableLike,
    y: ColumnLike,
    X_test: TableLike,
    y_test: ColumnLike,
    *,
    groups: Groups = None,
    scoring: Scoring = None,
    empty: float | str | None = None,
    compiled: bool = True,
    sample_weight: "ColumnLike | None" = None,
    key: str | None = None,
    **options: Unpack[ValuationOptions],
) -> Valuation:
    """Value the training rows by the test score of ``estimator`` fitted on coalitions of them.

    Parameters
    ----------
    estimator : scikit-learn estimator
        A model or pipeline, or any other object with ``fit`` and ``predict``. It is copied for
        each fit. Rows of one class predict that class.
    X, y : array-like
        The training rows and their targets. ``X`` may be a frame, a sparse matrix or texts.
    X_test, y_test : array-like
        The rows on which each fit is scored.
    groups : array-like or mapping, optional
        The owner of each row, or a mapping from an owner to its rows. Owners are then the players.
    scoring : str or callable, optional
        A scikit-learn scorer or its name; by default the estimator's own ``score``.
    empty : float or "baseline", optional
        The score of no data; ``"baseline"`` is that of a model that knows only the mean or the
        class shares. The default is 0 for accuracy and R², and the baseline for other scores.
    compiled : bool, default True
        Use a compiled model where one matches the estimator's settings.
    sample_weight : array-like, optional
        Each training row's weight in the fits. The test rows count equally.
    key : str, optional
        With a ``store``, a name for this version of your own model or scorer. Scores saved under
        another one are not used.
    **options
        Those below, which ``value_features`` and ``value_players`` take too.

    Returns
    -------
    Valuation
        Each player's payoff, with its error.

    Other Parameters
    ----------------
    method : str, default "least-core"
        Or ``shapley``, ``group-testing``, ``leave-one-out``, ``banzhaf``, ``knn-shapley``,
        ``out-of-fold`` (as in ``value_rows``) or ``random``. Past 5,000 single rows, which is more
        than the least core takes, the default is ``out-of-fold``, with a warning.
    budget : int, optional
        The most coalitions to score. If it covers them all, the least core and the Shapley and
        Banzhaf values are exact. The default is all of them up to 16 players, and past that 5,000
        or ten a player, whichever is more.
    rng : int or Generator, optional
        The source of randomness. With a ``store`` the default is 0, so that the same call resumes.
    jobs : int, optional
        The number of local processes, or -1 for every core. By default, only this one.
    cluster : str or distributed.Client, optional
        A Dask scheduler to run on.
    store : path, optional
        An SQLite file in which scores are kept and looked up.
    progress : bool, default True
        Show a bar with the time left, if standard error is a terminal.
    solver : str, optional
        The solver of the least core's linear program.
    distribution : str, array-like or callable, default "uniform"
        How the least core samples coalitions, as in ``sampled_least_core``.
    truncation : float, default 0.01
        The truncated Monte Carlo Shapley value ends a permutation once the score is within this
        share of the full one. With 0 it is unbiased.
    time_limit : float, optional
        Seconds for the method, after the fit on all the data and any compiling. The answer is that
        of the largest budget that fitted, with a warning. A fit or a solve is never interrupted.

    References
    ----------
    Yan, *Machine Learning for Our Multi-agentic World*, chapter 8 (the least core).

    Ghorbani and Zou, *Data Shapley: equitable valuation of data for machine learning*.

    Jia et al., *Towards efficient data valuation based on the Shapley value* (group testing), and
    *Efficient task-specific data valuation for nearest neighbor algorithms*.

    Wang and Jia, *Data Banzhaf: a robust data valuation framework for machine learning*.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = [[0], [1], [2], [8], [9]], ["a", "a", "b", "b", "b"]
    >>> found = value_data(
    ...     KNeighborsClassifier(1), X, y, [[0.2], [2.2], [8.8]], ["a", "a", "b"], method="shapley"
    ... )
    >>> int(found.payoffs.idxmin()), found.exact
    (2, True)
    """
    require_known(options, value_data, ValuationOptions)
    data = TrainingSet.checked(X, y, sample_weight).with_test_rows(X_test, y_test)
    if options.get("method") == "knn-shapley":
        estimator = knn.with_encoder(estimator, data.X)
    return _value_model(estimator, data, 0, groups, scoring, empty, compiled, key, options)


@accepts_polars
def value_features(
    estimator: Estimator,
    X: TableLike,
    y: ColumnLike,
    X_test: TableLike,
    y_test: ColumnLike,
    *,
    groups: Groups = None,
    scoring: Scoring = None,
    empty: float | str | None = None,
    compiled: bool = True,
    sample_weight: "ColumnLike | None" = None,
    key: str | None = None,
    **options: Unpack[ValuationOptions],
) -> Valuation:
    """Value the columns by the test score of ``estimator`` fitted anew on coalitions of them.

    Parameters
    ----------
    estimator : scikit-learn estimator
        A model or pipeline. A leading ``ColumnTransformer`` loses the columns that are left out.
    X, y : array-like
        The training rows and their targets. A frame's columns name the players.
    X_test, y_test : array-like
        The rows on which each fit is scored.
    groups : array-like or mapping, optional
        A name for each column, or a mapping from a name to its columns, such as the indicators of
        one category. Groups are then the players.
    scoring : str or callable, optional
        A scikit-learn scorer or its name; by default the estimator's own ``score``.
    empty : float or "baseline", optional
        The score of no features, as in ``value_data``.
    compiled : bool, default True
        Use a compiled model where one matches the estimator's settings.
    sample_weight : array-like, optional
        Each training row's weight in the fits. The test rows count equally.
    key : str, optional
        With a ``store``, a name for this version of your own model or scorer. Scores saved under
        another one are not used.
    **options
        ``method``, ``budget``, ``rng`` and the other options of ``value_data``.

    Returns
    -------
    Valuation
        Each feature's payoff, with its error.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 2, 3]
    >>> value_features(LinearRegression(), X, y, X, y, method="shapley").payoffs.round(3).tolist()
    [0.8, 0.2]
    """
    require_known(options, value_features, ValuationOptions)
    data = TrainingSet.checked(X, y, sample_weight).with_test_rows(X_test, y_test)
    return _value_model(estimator, data, 1, groups, scoring, empty, compiled, key, options)


def value_players(
    utility: Callable[..., object],
    players: int | Iterable[Hashable],
    *,
    empty: float = 0.0,
    key: str | None = None,
    vectorized: bool = False,
    **options: Unpack[ValuationOptions],
) -> Valuation:
    """Value any players by a function of their coalitions.

    Parameters
    ----------
    utility : callable
        The characteristic function: it takes a non-empty list of players and returns a number.
    players : int or iterable
        Their number, or their names.
    empty : float, default 0.0
        The score of the empty coalition.
    key : str, optional
        What a ``store`` files the scores under. Change it whenever the function or its data change.
    vectorized : bool, default False
        ``utility`` takes a boolean matrix, one coalition a row, and returns their scores.
    **options
        ``method``, ``budget``, ``rng`` and the other options of ``value_data``.

    Returns
    -------
    Valuation
        Each player's payoff, with its error.

    Examples
    --------
    >>> value_players(max, [6, 12, 18], method="shapley").payoffs.tolist()
    [2.0, 5.0, 11.0]
    """
    require_known(options, value_players, ValuationOptions)
    if not callable(utility):
        raise InputError(f"the utility must be a function, not {type(utility).__name__}")
    if not isinstance(players, Iterable):
        players = range(arrays.whole(players, "players"))
    names = arrays.names(players, "players")
    wrapped = FunctionUtility(utility, names, checked_empty_score(empty), key, vectorized)
    return _value(lambda seed: wrapped, len(names), **options)


def _value_model(
    estimator: Any,
    data: TrainTestSplit,
    axis: int,
    groups: Any,
    scoring: Any,
    empty: float | str | None,
    compiled: bool,
    key: str | None,
    options: ValuationOptions,
) -> Valuation:
    players = assign_players(data.X, groups, axis)
    make_utility = functools.partial(
        ModelUtility,
        estimator,
        data,
        axis,
        players,
        scoring=scoring,
        empty=empty,
        compiled=compiled,
        key=key,
    )
    n = len(players[0])
    notes: tuple[str, ...] = ()
    if "method" not in options and axis == 0 and n == len(data.y) and n > MAX_SAMPLED:
        options["method"] = "out-of-fold"
        notes = (remarks.TOO_MANY_ROWS,)
    return _value(lambda seed: make_utility(seed=seed), n, *notes, **options)


def _value(
    make_utility: Callable[[int], Utility],
    n: int,
    *notes: str,
    method: str = "least-core",
    budget: int | None = None,
    rng: arrays.Seed = None,
    jobs: int | None = None,
    cluster: Any = None,
    store: FilePath | None = None,
    progress: bool = True,
    solver: str | None = None,
    distribution: Any = "uniform",
    truncation: float = 0.01,
    time_limit: float | None = None,
) -> Valuation:
    if n == 0:
        raise InputError("there is nobody to value")
    if isinstance(rng, np.random.Generator) or (rng is None and store is None):
        seed = int(arrays.generator(rng).integers(2**63))
    else:
        seed = arrays.whole(rng or 0, "the seed", least=0)
    settings = MethodSettings(
        method=method,
        n=n,
        budget=budget,
        seed=seed,
        solver=solver,
        distribution=distribution,
        truncation=truncation,
        time_limit=time_limit,
    )
    cache = UtilityCache(
        make_utility(seed), store=store, jobs=jobs, cluster=cluster, progress=progress
    )
    return run_valuation(settings, cache, *notes)
