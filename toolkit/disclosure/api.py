"""Hold back the examples nearest the boundary until gaming is too uncertain to be worth trying."""

import functools
import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from multiagentic import parallel
from multiagentic.disclosure.decisions import score_rows
from multiagentic.disclosure.explanations import EXPLANATION_METHODS, select_examples
from multiagentic.disclosure.margin_distancing import MarginDistancing, Measurement
from multiagentic.disclosure.pairs import METRICS, boundary_pairs
from multiagentic.disclosure.result import Disclosure
from multiagentic.models import EnsembleVersionSpace, VersionSpace
from multiagentic.models.hypotheses.linear_space import PRIORS
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.aliases import Estimator, TableLike

if TYPE_CHECKING:
    from distributed import Client

DEFAULT_SHARES = (0, 0.01, 0.02, 0.05, *(k / 20 for k in range(2, 16)), 0.85, 0.95)
_REFINEMENT = 5  # parts into which the last step of the default scan is cut


def disclose(
    model: Estimator,
    X: TableLike,
    *,
    radius: float,
    kappa: float,
    metric: str = "max",
    fixed: Iterable[Hashable] = (),
    favourable: Hashable | None = None,
    explanations: str = "all",
    count: int = 100,
    shares: Sequence[float] | None = None,
    thresholds: Sequence[float] | None = None,
    space: Callable[..., VersionSpace] | None = None,
    prior: str = "box",
    standardize: bool = True,
    draws: int | None = None,
    rng: arrays.Seed = None,
    jobs: int | None = None,
    cluster: "str | Client | None" = None,
) -> Disclosure:
    """Which rows of ``X`` can be published with a fitted classifier's decisions.

    A refused person who sees the examples can work out how much likelier a favourable decision is
    for a profile within ``radius`` of their own. That rise is the boundary certainty.
    Margin distancing omits the examples nearest the boundary until it is at most ``kappa``.

    Parameters
    ----------
    model : scikit-learn classifier
        Fitted, with two classes.
    X : array-like or DataFrame
        A row for each person, as the model takes it.
    radius : float
        How far a person can misreport. A change of category is a distance of 1.
    kappa : float
        The most boundary certainty to allow, from 0 to 1.
    metric : {"max", "top", "mean"}, default "max"
        How certainty is summarized over boundary pairs; ``top`` is the mean of the highest 5%.
    fixed : iterable of column names, default ()
        The immutable features, which people cannot change.
    favourable : label, optional
        The class that people want; by default the positive one.
    explanations : {"all", "medoids", "mmd-critic"}, default "all"
        The candidates for publication: every row, or prototypes.
    count : int, default 100
        The number of prototypes.
    shares, thresholds : sequence of float, optional
        The levels to scan: shares of each class to omit, or margins up to which to omit. By
        default, 20 shares from 0 to 0.95, and four more just before the first that is safe.
    space : callable, optional
        ``space(rows, labels)`` returns the version space that people reason with. By default that
        is the linear class if the model is linear, and else retrained copies of it.
    prior : {"box", "ball", "sphere", "gaussian"}, default "box"
        The prior on the weights of the linear class.
    standardize : bool, default True
        Measure distances in standard deviations, not in the features' own units.
    draws : int, optional
        Classifiers drawn at each level: by default 2,000 linear ones, or 40 retrained models.
    rng : int or Generator, optional
        The source of randomness.
    jobs : int, optional
        The number of local processes, or -1 for every core. By default, only this one.
    cluster : str or distributed.Client, optional
        A Dask scheduler to run on.

    Returns
    -------
    Disclosure
        The rows to publish, and the certainty at each level.

    References
    ----------
    Yan, *Machine Learning for Our Multi-agentic World*, chapter 3.

    Kim, Khanna and Koyejo, *Examples are not enough, learn to criticize! Criticism for
    interpretability* (MMD-critic).

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> model = LogisticRegression().fit(X, X.sum(axis=1) > 0)
    >>> found = disclose(model, X, radius=0.3, kappa=0.5, shares=[0, 0.5], rng=0)
    >>> found.level, found.curve["max"].is_monotonic_decreasing
    (0.5, True)
    """
    arrays.choice(metric, "metric", METRICS)
    arrays.choice(explanations, "explanations", EXPLANATION_METHODS)
    arrays.choice(prior, "prior", PRIORS)
    radius = magnitudes.positive(radius, "radius")
    kappa = arrays.number(kappa, "kappa", 0, 1)
    levels = _checked_levels(shares, thresholds)
    people = score_rows(model, X, fixed, favourable, standardize)
    generator = arrays.generator(rng)
    if space is not None:
        space_description = "the version space that was given"
    elif people.is_linear:
        space_description = f"linear classifiers under a {prior} prior"
    else:
        space = functools.partial(_retrained_ensemble, model, people.classes)
        space_description = "copies of the model retrained on the examples"
    pairs = boundary_pairs(people, radius)
    examples = select_examples(people.points, explanations, arrays.whole(count, "count"), generator)
    distancing = MarginDistancing(
        people=people,
        pairs=pairs,
        examples=examples,
        by_threshold=thresholds is not None,
        space=space,
        prior=prior,
        draws=draws,
        seed=int(generator.integers(2**63)),
    )
    with parallel.workers(distancing.measure, jobs, cluster) as (run, _):
        measured = _measure_levels(run, levels)
        level = _first_safe_level(measured, metric, kappa)
        if shares is None and thresholds is None and level:
            finer = np.linspace(levels[levels < level].max(), level, _REFINEMENT + 1)[1:-1].round(6)
            measured |= _measure_levels(run, finer)
    return Disclosure(
        level=_first_safe_level(measured, metric, kappa),
        kappa=kappa,
        metric=metric,
        radius=radius,
        notes=_notes(measured),
        curve=pd.DataFrame(one.row for one in measured.values()).set_index("level").sort_index(),
        _distancing=distancing,
        _space_description=space_description,
    ).warn()


def _checked_levels(
    shares: Sequence[float] | None, thresholds: Sequence[float] | None
) -> arrays.Floats:
    if shares is not None and thresholds is not None:
        raise InputError("give shares or thresholds, not both")
    given = thresholds if shares is None else shares
    levels = np.unique(arrays.vector(DEFAULT_SHARES if given is None else given, "the levels"))
    if len(levels) == 0 or levels[0] < 0 or (thresholds is None and levels[-1] > 1):
        raise InputError("thresholds must be 0 or more, and shares lie in [0, 1]")
    return levels


def _first_safe_level(
    measured: dict[float, Measurement], metric: str, kappa: float
) -> float | None:
    """The least level whose certainty, plus two standard errors, is at most ``kappa``."""
    for level, (row, _) in sorted(measured.items()):
        if row[metric] + 2 * row[f"{metric}_stderr"] <= kappa:
            return level
    return None


def _retrained_ensemble(model: Any, classes: Any, rows: Any, favoured: Any) -> VersionSpace:
    """The copies train on the model's own labels, which settings such as class weights may name."""
    return EnsembleVersionSpace(model, rows, favoured, classes=classes)


def _notes(measured: dict[float, Measurement]) -> tuple[str, ...]:
    """Each warning once, with the levels that gave it."""
    levels: dict[str, list[str]] = {}
    for level, measurement in sorted(measured.items()):
        for text in measurement.warnings:
            levels.setdefault(text, []).append(f"{level:g}")
    return tuple(f"At level {', '.join(where)}: {text}." for text, where in levels.items())


def _measure_levels(run: parallel.Run, levels: arrays.Floats) -> dict[float, Measurement]:
    """With a progress bar, if standard error is a terminal."""
    results = run((level, level) for level in levels.tolist())
    if sys.stderr is None or not sys.stderr.isatty():
        return dict(results)
    from rich import console, progress

    terminal = console.Console(stderr=True)
    return dict(progress.track(results, "Levels", len(levels), console=terminal, transient=True))
