"""Hold back the examples nearest the boundary until gaming is too uncertain to be worth trying."""

import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from multiagentic import parallel
from multiagentic.disclosure.action_set import ProfileSet
from multiagentic.disclosure.attack import Attack
from multiagentic.disclosure.decisions import checked_rows, score_rows
from multiagentic.disclosure.explanations import EXPLANATION_METHODS, select_examples
from multiagentic.disclosure.margin_distancing import MarginDistancing, Measurement
from multiagentic.disclosure.pairs import METRICS, BoundaryPairs, boundary_pairs, edit_pairs
from multiagentic.disclosure.result import Disclosure
from multiagentic.disclosure.retraining import retrained_copies
from multiagentic.models import VersionSpace
from multiagentic.models.hypotheses.linear_space import PRIORS
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.aliases import Estimator, TableLike
from multiagentic.solvers.frames import accepts_polars

if TYPE_CHECKING:
    from distributed import Client

DEFAULT_SHARES = (0, 0.01, 0.02, 0.05, *(k / 20 for k in range(2, 16)), 0.85, 0.95)
_LEAST_COVERAGE = 0.25  # of the people who could get through, in pairs among the rows
_REFINEMENT = 5  # parts into which the last step of the default scan is cut


@accepts_polars
def disclose(
    model: Estimator,
    X: TableLike,
    *,
    radius: float,
    kappa: float,
    metric: str = "max",
    fixed: Iterable[Hashable] = (),
    moves: str = "rows",
    bounds: Mapping[Hashable, tuple[float | None, float | None]] | None = None,
    whole: Iterable[Hashable] | None = None,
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
    moves : {"rows", "any"}, default "rows"
        What a person can report within the radius: another row's profile, as in the paper, or any
        profile that ``fixed``, ``bounds`` and ``whole`` allow. With many features, few rows are
        close to each other, so prefer ``any``. The attack always allows any.
    bounds : dict, optional
        Some columns' least and greatest value; None is no limit. By default, a column's range.
    whole : iterable of column names, optional
        The columns whose numbers stay whole. By default, those that hold no fraction.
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
        is the linear class if the model is linear, and else retrained copies of it: on bootstrap
        samples, if a new seed alone would not change them.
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
        The rows to publish, and the certainty and the attack at each level.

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
    arrays.choice(moves, "moves", ("rows", "any"))
    X, held = checked_rows(X, fixed)
    actions = ProfileSet(
        X, radius=radius, standardize=standardize, fixed=held, bounds=bounds, whole=whole
    )
    people = score_rows(model, X, actions.points(actions.true), held, favourable)
    generator = arrays.generator(rng)
    examples = select_examples(people.points, explanations, arrays.whole(count, "count"), generator)
    seed = int(generator.integers(2**63))
    if space is not None:
        space_description = "the version space that was given"
    elif people.is_linear:
        space_description = f"linear classifiers under a {prior} prior"
    else:
        space, space_description = retrained_copies(model, people, seed)
    attack = Attack(model, people, actions, seed)
    pairs = _edit_pairs(attack) if moves == "any" else boundary_pairs(people, radius)
    untested = _untried(pairs, attack) if moves == "any" else _untested(pairs, attack)
    distancing = MarginDistancing(
        people=people,
        pairs=pairs,
        attack=attack,
        pairs_are_edits=moves == "any",
        examples=examples,
        by_threshold=thresholds is not None,
        space=space,
        prior=prior,
        draws=draws,
        seed=seed,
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
        tested=not untested,
        notes=(*untested, *_notes(measured)),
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


def _edit_pairs(attack: Attack) -> BoundaryPairs:
    refused = attack.attackers[attack.can_pass]
    squared = attack.actions.squared_distances(
        attack.actions.true.take(refused), attack.informed_edits.take(attack.can_pass)
    )
    return edit_pairs(refused, np.sqrt(squared))


def _untried(pairs: BoundaryPairs, attack: Attack) -> tuple[str, ...]:
    """A note, if nobody in a sample gets through: that says too little of the others."""
    if len(pairs.rows) or not attack.untried:
        return ()
    return (
        f"Not tested: no edit was found for a sample of {len(attack.attackers):,} refused people, "
        f"but {attack.untried:,} others, who might get through, were not tried.",
    )


def _untested(pairs: BoundaryPairs, attack: Attack) -> tuple[str, ...]:
    """A note, if the pairs among the rows leave out most of those who could get through."""
    advice = "Let people edit their own profiles, with moves='any' or --moves any."
    if not len(pairs.rows):
        return (f"Not tested: no refused row has a favoured row within the radius. {advice}",)
    try:
        able = attack.attackers[attack.can_pass]
    except InputError:  # the model takes no edits, which the result's attack reports
        return ()
    paired = int(np.isin(able, pairs.involved).sum())
    if paired >= _LEAST_COVERAGE * len(able):
        return ()
    return (
        f"Not tested: of {len(able):,} refused people who were found to get through by an edit "
        f"within the radius, only {paired:,} are in a boundary pair. {advice}",
    )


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
