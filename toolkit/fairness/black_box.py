"""A whole audit of a black box that can be called."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic import records
from multiagentic.fairness.assumed_class import ClassLike
from multiagentic.fairness.auditor import Auditor
from multiagentic.fairness.population import Chosen, GroupsLike, one_per_row
from multiagentic.fairness.result import Audit
from multiagentic.fairness.resuming import resume
from multiagentic.models.answers import MISSING_LABELS, spelling, yes_or_no
from multiagentic.models.hypotheses.hypothesis_class import ROUNDING, total
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ColumnLike, Estimator, FilePath, Name, TableLike
from multiagentic.solvers.arrays import Bools, Seed
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.solving import Clock

Classifier: TypeAlias = "Callable[..., ColumnLike] | Estimator"

_ROWS_BETWEEN_SAVES = 20
_CHECKS_AT_ONCE = 10  # so that few are spent after one has refuted the class
_ASKING = 0.7  # of a time limit; the rest is for the bounds
_SAME = ({"1", "+1", "true", "yes"}, {"0", "false", "no"})


@accepts_polars
def audit(
    predict: "Classifier | ColumnLike",
    X: "TableLike | None",
    group: GroupsLike,
    *,
    epsilon: float = 0.01,
    budget: int | None = None,
    of: Chosen = None,
    against: Chosen = None,
    every_group: bool = False,
    truth: "ColumnLike | None" = None,
    weights: "ColumnLike | None" = None,
    positive: Name = None,
    hypotheses: "ClassLike | None" = None,
    method: str = "auto",
    checks: float = 0.2,
    confidence: float = 0.95,
    time_limit: float | None = None,
    record: FilePath | None = None,
    solver: str | None = None,
    rng: Seed = None,
) -> Audit:
    """Bound a black box's parity gap from a few queries, for two groups or for every group.

    By default the bound is manipulation-proof [1]_: the owner gains nothing by swapping in another
    model of the class that gives the same answers. With ``method="active"``, or once the class is
    refuted, it is a confidence sequence [2]_ for this model, of which it assumes nothing.

    Parameters
    ----------
    predict : callable, estimator or array-like
        A function of rows of ``X``, a fitted estimator, or a decision for each row.
    X : array-like or DataFrame
        The features that the model uses.
    group : array-like or DataFrame
        Each row's protected group, in one column or several.
    epsilon : float, default 0.01
        Queries stop once the interval is at most ``2 * epsilon`` wide.
    budget : int, optional
        The most queries in all. Without one, a refuted audit ends after 300 random draws.
    of, against : hashable, tuple or list, optional
        The gap is the rate of yes in the group ``of`` less that in ``against``, by default all the
        rest. A tuple has a value for each column of ``group``, and a list pools several groups.
        For groups of 1 and 0, ``of`` is 1.
    every_group : bool, default False
        Estimate the rate of every group and intersection, and the largest gap. The methods
        ``active`` and ``sampling`` also do so if ``of`` is needed and not given.
    truth : array-like, optional
        True labels. Only the rows with a yes then count, which gives equal opportunity. An audit
        of every group counts all rows, and adds equalized odds.
    weights : array-like, optional
        Each row's weight in its group's rate.
    hypotheses : str, HypothesisClass or array-like, optional
        The class that the black box is assumed to be in: ``"linear"`` (the default), ``"stumps"``,
        ``"any"``, or a matrix with one hypothesis a row.
    method : str, default "auto"
        How queries are chosen. For a proof: ``bisection`` (or ``bisect``), ``minimax``, ``cal``,
        ``oracle:halving``, ``oracle:perceptron`` or ``oracle:sampled-halving``. For a confidence
        interval, with the class ``any`` by default: ``active``, which learns where to ask, or
        ``sampling``. Once a class is refuted, the audit goes on as ``active``.
    checks : float, default 0.2
        The budget's share for random decided rows, which can expose a model outside the class.
    confidence : float, default 0.95
        The level of the confidence intervals, and of what the spot checks rule out.
    solver : str, optional
        The engine for a linear class's integer programs.
    rng : int or Generator, optional
        The source of randomness.
    positive : hashable, optional
        The decision that counts as yes, if they are not yes and no, true and false, or 1 and 0.
    time_limit : float, optional
        Seconds, after which the audit ends with a wider interval.
    record : str or path, optional
        A JSON file in which answers are saved as they arrive. If it exists, the audit goes on from
        it, with the seed that it has.

    Returns
    -------
    Audit
        The interval, the queries, and a certificate.

    References
    ----------
    .. [1] Yan, *Machine Learning for Our Multi-agentic World*, chapter 6.
    .. [2] Waudby-Smith and Ramdas, Estimating means of bounded random variables by betting.

    Examples
    --------
    >>> ages, is_older = np.arange(100)[:, None], np.arange(100) >= 50
    >>> found = audit(lambda rows: rows[:, 0] >= 75, ages, is_older, epsilon=0, checks=0)
    >>> round(found.estimate, 9), len(found.queries) < 12
    (0.5, True)
    """
    clock = Clock(time_limit)
    auditor = Auditor(
        X,
        group,
        epsilon=epsilon,
        budget=budget,
        of=of,
        against=against,
        every_group=every_group,
        truth=truth,
        weights=weights,
        hypotheses=hypotheses,
        method=method,
        checks=checks,
        confidence=confidence,
        solver=solver,
        rng=rng,
    )
    arrays.require_same_order(group, decisions=predict)
    with records.locked(record):
        if record is not None and os.path.exists(record):
            changes = dataclasses.asdict(auditor._state.settings)
            del changes["seed"]
            auditor = resume(Auditor.load(record), auditor, changes, record)
        return query_to_the_end(auditor, predict, X, positive, clock, record).warn()


def query_to_the_end(
    auditor: Auditor, predict: Any, X: Any, positive: Any, clock: Clock, record: FilePath | None
) -> Audit:
    """With a ``record``, a kill loses only the answers of the call that is under way."""
    left = clock.left()
    asking = Clock(left and left * _ASKING)
    recorded = None
    if callable(predict) or hasattr(predict, "predict"):
        classifier, X = as_classifier(predict, positive), _indexable(X)
    else:
        recorded = _recorded_decisions(auditor, predict, positive)
    while rows := auditor._ask(None, asking):
        if rows[0] in auditor._state.spot_checks:
            rows = rows[:_CHECKS_AT_ONCE]
        if recorded is not None:
            auditor.tell(rows, recorded[rows])
        elif record is None:
            auditor.tell(rows, classifier(X[rows]))
        else:
            auditor.tell(rows, _query_and_save(auditor, classifier, X, rows, record))
    result = auditor._result(clock, is_out_of_time=True)
    if record is not None:
        result.save(record)
    notes = list(result.notes)
    if positive is not None and result.queries and not result.answers.any():
        notes.append(f"No answer was {positive!r}; check that the model spells it so.")
    if recorded is not None and result.interval and not auditor._state.every_group:
        gap = total(auditor._state.groups.gains, recorded)
        low, high = result.interval
        if not low - ROUNDING <= gap <= high + ROUNDING:
            notes.append(
                f"The gap of all the recorded decisions, {gap:.4g}, is outside the interval, so "
                "the model is outside the class, though no spot check showed it."
            )
    return dataclasses.replace(result, notes=tuple(notes))


def _indexable(X: Any) -> Any:
    """The rows, so that a list of positions picks from them."""
    if X is None:
        raise InputError("a black box that is called needs the rows, X")
    if not hasattr(X, "shape"):
        return np.asarray(X, object if np.asarray(X).dtype.kind == "U" else None)
    return X.tocsr() if sparse.issparse(X) else getattr(X, "iloc", X)


def _recorded_decisions(auditor: Auditor, given: Any, positive: Any) -> Bools:
    record = auditor._state.record
    recorded = one_per_row(decisions(given, positive), "the recorded decisions", len(record.ids))
    _require_among(positive, pd.unique(np.ravel(given)))
    asked, answers = record.labelled()
    changed = asked[recorded[asked] != answers]
    if len(changed):
        names = record.named(changed[:12])
        raise InputError(f"the decisions on the rows {names} are not those in the record")
    return recorded


def _query_and_save(
    auditor: Auditor, classifier: Callable[[Any], Bools], X: Any, rows: list[int], record: FilePath
) -> Bools:
    answers = []
    for first in range(0, len(rows), _ROWS_BETWEEN_SAVES):
        batch = rows[first : first + _ROWS_BETWEEN_SAVES]
        answers.append(classifier(X[batch]))
        auditor._record_answers(batch, answers[-1])
        auditor._state.save(record, None)
    return np.concatenate(answers)


def as_classifier(predict: Any, positive: Any) -> Callable[[Any], Bools]:
    """A function or an estimator, as a function from rows to yes or no."""
    if hasattr(predict, "classes_"):
        _require_among(positive, predict.classes_)
        if positive is None:
            decisions(predict.classes_, None)
    function = getattr(predict, "predict", predict)
    return lambda rows: one_per_row(decisions(function(rows), positive), "an answer", rows.shape[0])


def decisions(values: Any, positive: Any) -> Bools:
    if positive is None:
        return yes_or_no(values, "decisions", advice="Say with 'positive' which one counts as yes")
    codes, kinds = pd.factorize(np.ravel(values))
    if (codes < 0).any() or set(map(spelling, kinds)) & set(MISSING_LABELS):
        raise InputError("a decision is missing")
    if scores := [kind for kind in kinds if isinstance(kind, float | np.floating) and kind % 1]:
        raise InputError(f"{scores[0]:g} is a score, not a decision; compare it with a threshold")
    return np.asarray(_is_positive(kinds, positive)[codes]).reshape(np.shape(values))


def _is_positive(kinds: Any, positive: Any) -> Bools:
    """True, 1 and yes are one answer, however ``positive`` spells it."""
    same = next((one for one in _SAME if spelling(positive) in one), {spelling(positive)})
    return np.array([spelling(kind) in same for kind in kinds], dtype=bool)


def _require_among(positive: Any, kinds: Any) -> None:
    if positive is not None and not _is_positive(kinds, positive).any():
        raise InputError(f"no decision is {positive!r}; they are {', '.join(map(str, kinds[:12]))}")
