"""The three ways in: rows of data, features, and any function of a coalition."""

import functools
import os
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypedDict, Unpack

import numpy as np

from multiagentic.solvers import InputError, arrays
from multiagentic.valuation.data import Split, owners
from multiagentic.valuation.ledger import Ledger
from multiagentic.valuation.methods import Plan
from multiagentic.valuation.result import Valuation, value
from multiagentic.valuation.utilities import FunctionUtility, ModelUtility, Utility, empty_number


class Options(TypedDict, total=False):
    """What every valuation takes; ``value_data`` describes them."""

    method: str
    budget: int | None
    rng: arrays.Seed
    jobs: int | None
    cluster: Any
    store: str | os.PathLike[str] | None
    progress: bool
    solver: str | None
    distribution: Any
    truncation: float


def value_data(
    estimator: Any,
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    *,
    groups: Any = None,
    scoring: Any = None,
    empty: float | str | None = None,
    compiled: bool = True,
    **options: Unpack[Options],
) -> Valuation:
    """Value the training rows by the test score of ``estimator`` fitted on coalitions of them.

    Parameters
    ----------
    groups
        The owner of each row, or a mapping from an owner to its rows. Owners are then the players.
    scoring
        A scikit-learn scorer or its name; by default the estimator's own ``score``.
    empty
        The score of no data: a number, or ``"baseline"`` for a model that knows only the mean or
        the class shares. The default is 0 for accuracy and R², and the baseline for other scores.
        Rows of one class predict that class.
    compiled
        Use a compiled model where one matches the estimator's settings.
    method
        ``least-core`` (the default), ``shapley``, ``group-testing``, ``leave-one-out``,
        ``banzhaf``, ``knn-shapley`` or ``random``.
    budget
        The most coalitions to score. If it covers them all, the least core and the Shapley and
        Banzhaf values are exact. The default is all of them up to 16 players, and past that 5,000
        or ten a player, whichever is more.
    rng
        A seed or generator. With a ``store`` the default is 0, so that the same call resumes.
    jobs, cluster
        The number of local processes (-1 for every core), or a Dask address or client.
    store
        An SQLite file in which scores are kept and looked up.
    progress
        Show a bar with the time left, if standard error is a terminal (the default).
    solver, distribution
        For the least core, as in ``sampled_least_core``.
    truncation
        The sampled Shapley value ends an order once the score is within this share of the full
        one (0.01 by default). With 0 it is unbiased.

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
    data = Split.checked(X, y, X_test, y_test)
    return _value_model(estimator, data, 0, groups, scoring, empty, compiled, options)


def value_features(
    estimator: Any,
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    *,
    groups: Any = None,
    scoring: Any = None,
    empty: float | str | None = None,
    compiled: bool = True,
    **options: Unpack[Options],
) -> Valuation:
    """As ``value_data``, with the columns as players: the model is fitted anew on each set.

    ``groups`` has a name for each column, or maps a name to its columns, such as the indicators
    of one category.
    """
    data = Split.checked(X, y, X_test, y_test)
    return _value_model(estimator, data, 1, groups, scoring, empty, compiled, options)


def value_players(
    utility: Callable[[Any], Any],
    players: int | Iterable[Hashable],
    *,
    empty: float = 0.0,
    key: str | None = None,
    vectorized: bool = False,
    **options: Unpack[Options],
) -> Valuation:
    """As ``value_data``, for any function of a non-empty list of players.

    With ``vectorized``, it takes a boolean matrix, one coalition a row, and returns their scores.
    A ``store`` needs ``key``, a text that you change whenever the function or its data change.

    Examples
    --------
    >>> value_players(max, [6, 12, 18], method="shapley").payoffs.tolist()
    [2.0, 5.0, 11.0]
    """
    if not callable(utility):
        raise InputError(f"the utility must be a function, not {type(utility).__name__}")
    if not isinstance(players, Iterable):
        players = range(arrays.whole(players, "players"))
    names = arrays.names(players, "players")
    own = FunctionUtility(utility, names, empty_number(empty), key, vectorized)
    return _value(lambda seed: own, len(names), **options)


def _value_model(
    estimator: Any,
    data: Split,
    axis: int,
    groups: Any,
    scoring: Any,
    empty: float | str | None,
    compiled: bool,
    options: Options,
) -> Valuation:
    players = owners(data.X, groups, axis)
    build = functools.partial(
        ModelUtility,
        estimator,
        data,
        axis,
        players,
        scoring=scoring,
        empty=empty,
        compiled=compiled,
    )
    return _value(lambda seed: build(seed=seed), len(players[0]), **options)


def _value(
    build: Callable[[int], Utility],
    n: int,
    *,
    method: str = "least-core",
    budget: int | None = None,
    rng: arrays.Seed = None,
    jobs: int | None = None,
    cluster: Any = None,
    store: str | os.PathLike[str] | None = None,
    progress: bool = True,
    solver: str | None = None,
    distribution: Any = "uniform",
    truncation: float = 0.01,
) -> Valuation:
    if n == 0:
        raise InputError("there is nobody to value")
    if isinstance(rng, np.random.Generator) or (rng is None and store is None):
        seed = int(arrays.generator(rng).integers(2**63))
    else:
        seed = arrays.whole(rng or 0, "the seed", least=0)
    plan = Plan(
        method=method,
        n=n,
        budget=budget,
        seed=seed,
        solver=solver,
        distribution=distribution,
        truncation=truncation,
    )
    ledger = Ledger(build(seed), store=store, jobs=jobs, cluster=cluster, progress=progress)
    return value(plan, ledger)
