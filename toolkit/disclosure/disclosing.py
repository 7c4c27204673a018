"""Hold back the examples nearest the boundary until gaming is too uncertain to be worth trying."""

import functools
import sys
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from multiagentic import parallel
from multiagentic.disclosure.explanations import KINDS, choose
from multiagentic.disclosure.levels import Scan
from multiagentic.disclosure.pairs import METRICS, boundary_pairs
from multiagentic.disclosure.population import population
from multiagentic.disclosure.result import Disclosure
from multiagentic.models import EnsembleVersionSpace, VersionSpace
from multiagentic.models.hypotheses.linear_space import PRIORS
from multiagentic.solvers import InputError, ResultWarning, arrays, magnitudes

SHARES = (0, 0.01, 0.02, 0.05, *(k / 20 for k in range(2, 16)), 0.85, 0.95)
_FINER = 5  # parts into which the last step of the default scan is cut


def disclose(
    model: Any,
    X: Any,
    *,
    radius: float,
    kappa: float,
    metric: str = "max",
    fixed: Iterable[Hashable] = (),
    favourable: Any = None,
    explanations: str = "all",
    count: int = 100,
    shares: Sequence[float] | None = None,
    thresholds: Sequence[float] | None = None,
    space: Callable[[Any, Any], VersionSpace] | None = None,
    prior: str = "box",
    standardize: bool = True,
    draws: int | None = None,
    rng: arrays.Seed = None,
    jobs: int | None = None,
    cluster: Any = None,
) -> Disclosure:
    """Which rows of ``X`` can be published with a fitted classifier's decisions.

    A refused person who sees the examples can work out how much likelier a favourable decision is
    for a profile within ``radius`` of their own. That rise is the boundary certainty.

    Parameters
    ----------
    radius, standardize
        How far a person can misreport: in standard deviations or, without ``standardize``, in the
        features' own units. A change of category is a distance of 1.
    kappa, metric
        The most certainty to allow, as the ``max``, the ``top`` 5% mean or the ``mean`` over pairs.
    fixed
        Columns that people cannot change.
    explanations, count
        The candidates: ``all`` rows, or ``count`` of them by ``medoids`` or ``mmd-critic``.
    shares, thresholds
        The levels to scan: shares of each class to omit, or margins up to which to omit.
    space, prior
        What people believe. By default that is the linear class under ``prior`` if the model is
        linear, and else retrained copies of it. ``space(rows, labels)`` may return another.
    draws
        For each level: 2,000 of the linear class, or 40 retrained models.
    """
    arrays.choice(metric, "metric", METRICS)
    arrays.choice(explanations, "explanations", KINDS)
    arrays.choice(prior, "prior", PRIORS)
    radius, kappa = (
        magnitudes.positive(radius, "radius"),
        arrays.number(kappa, "kappa", 0, 1),
    )
    if shares is not None and thresholds is not None:
        raise InputError("give shares or thresholds, not both")
    given = thresholds if shares is None else shares
    levels = np.unique(arrays.vector(SHARES if given is None else given, "the levels"))
    if len(levels) == 0 or levels[0] < 0 or (thresholds is None and levels[-1] > 1):
        raise InputError("thresholds must be 0 or more, and shares lie in [0, 1]")
    people, stream = population(model, X, fixed, favourable, standardize), arrays.generator(rng)
    belief = "the version space that was given"
    if space is None and people.is_linear:
        belief = f"linear classifiers under a {prior} prior"
    elif space is None:
        space = functools.partial(_retrained, model, people.classes)
        belief = "copies of the model retrained on the examples"
    pairs = boundary_pairs(people, radius)
    examples = choose(people.points, explanations, arrays.whole(count, "count"), stream)
    scan = Scan(
        people,
        pairs,
        examples,
        thresholds is not None,
        space,
        prior,
        draws,
        int(stream.integers(2**63)),
    )
    found: dict[float, Any] = {}

    def first_safe() -> float | None:
        bounds = {
            level: row[metric] + 2 * row[f"{metric}_stderr"] for level, (row, _) in found.items()
        }
        return min((level for level, bound in bounds.items() if bound <= kappa), default=None)

    with parallel.workers(scan.measure, jobs, cluster) as (run, _):
        found.update(_shown(run((level, level) for level in levels.tolist()), len(levels)))
        if given is None and (level := first_safe()):
            finer = np.linspace(levels[levels < level].max(), level, _FINER + 1)[1:-1].round(6)
            found.update(_shown(run((level, level) for level in finer.tolist()), len(finer)))
    notes = _notes({level: said for level, (_, said) in sorted(found.items())})
    for note in notes:
        warnings.warn(note, ResultWarning, stacklevel=2)
    return Disclosure(
        level=first_safe(),
        kappa=kappa,
        metric=metric,
        radius=radius,
        notes=notes,
        curve=pd.DataFrame(row for row, _ in found.values()).set_index("level").sort_index(),
        _scan=scan,
        _space=belief,
    )


def _retrained(model: Any, classes: Any, rows: Any, favoured: Any) -> VersionSpace:
    """The copies train on the model's own labels, which settings such as class weights may name."""
    return EnsembleVersionSpace(model, rows, favoured, classes=classes)


def _notes(said: dict[float, list[str]]) -> tuple[str, ...]:
    levels: dict[str, list[str]] = {}
    for level, texts in said.items():
        for text in texts:
            levels.setdefault(text, []).append(f"{level:g}")
    return tuple(f"At level {', '.join(where)}: {text}." for text, where in levels.items())


def _shown(results: Iterable[Any], total: int) -> Iterable[Any]:
    if sys.stderr is None or not sys.stderr.isatty():
        return results
    from rich import console, progress

    return progress.track(
        results, "Levels", total, console=console.Console(stderr=True), transient=True
    )
