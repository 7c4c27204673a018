"""A whole audit of a black box that can be called."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic.fairness.auditor import Auditor
from multiagentic.fairness.population import one_a_row
from multiagentic.fairness.result import Audit
from multiagentic.models.answers import MISSING_LABELS, spelling, yes_or_no
from multiagentic.models.hypotheses.hypothesis_class import ROUNDING, total
from multiagentic.solvers import InputError, ResultWarning, arrays
from multiagentic.solvers.arrays import Bools, Seed
from multiagentic.solvers.solving import Clock

_ASKING = 0.7  # of a time limit; the rest is for the bounds
_SAME = ({"1", "+1", "true", "yes"}, {"0", "false", "no"})


def audit(
    predict: Any,
    X: Any,
    group: Any,
    *,
    epsilon: float = 0.01,
    budget: int | None = None,
    of: Any = None,
    against: Any = None,
    truth: Any = None,
    weights: Any = None,
    positive: Any = None,
    hypotheses: Any = None,
    method: str = "auto",
    checks: float = 0.2,
    confidence: float = 0.95,
    time_limit: float | None = None,
    solver: str | None = None,
    rng: Seed = None,
) -> Audit:
    """Bound the parity gap of every model in a class that answers as the black box does.

    Parameters
    ----------
    predict
        A function of rows of ``X``, a fitted estimator, or a decision for each row. It says yes or
        no, true or false, or 1 or 0, unless ``positive`` names the decision that counts as yes.
    group, of, against
        The gap is the rate of yes in the group ``of`` less that in ``against``, by default all the
        rest. For groups of 1 and 0, ``of`` is 1.
    epsilon, budget, time_limit
        Queries stop once the interval is at most ``2 * epsilon`` wide, or at either limit.
    truth
        True labels. Only the rows with a yes then count, which gives equal opportunity.
    hypotheses
        ``linear`` (the default), ``stumps``, ``any``, or a matrix with one hypothesis a row.
    method
        ``auto``, ``bisection``, ``minimax``, ``cal``, ``oracle:halving``, ``oracle:perceptron``,
        ``oracle:sampled-halving``, or ``sampling``, for which the class is ``any`` by default.
    checks
        The budget's share for random decided rows, which can expose a model outside the class.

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
    return run(auditor, predict, X, positive, clock)


def run(auditor: Auditor, predict: Any, X: Any, positive: Any, clock: Clock) -> Audit:
    gains, left, recorded = auditor._case.people.gains, clock.left(), None
    asking = Clock(left and left * _ASKING)
    if callable(predict) or hasattr(predict, "predict"):
        if X is None:
            raise InputError("a black box that is called needs the rows, X")
        box = caller(predict, positive)
        if not hasattr(X, "shape"):
            X = np.asarray(X, object if np.asarray(X).dtype.kind == "U" else None)
        X = X.tocsr() if sparse.issparse(X) else X
    else:
        recorded = one_a_row(decisions(predict, positive), "the recorded decisions", len(gains))
        _require_among(positive, pd.unique(np.ravel(predict)))
        box, X = np.asarray, recorded
        asked, said = auditor._case.record.labelled()
        if len(changed := asked[recorded[asked] != said]):
            names = auditor._case.record.named(changed[:12])
            raise InputError(f"the decisions on the rows {names} are not those in the record")
    while rows := auditor._ask(None, asking):
        auditor.tell(rows, box(getattr(X, "iloc", X)[rows]))
    result = auditor._result(clock, is_late=True)
    notes = list(result.notes)
    if positive is not None and result.queries and not result.answers.any():
        notes.append(f"No answer was {positive!r}; check that the model spells it so.")
    if recorded is not None and result.interval:
        gap, (low, high) = total(gains, recorded), result.interval
        if not low - ROUNDING <= gap <= high + ROUNDING:
            notes.append(
                f"The gap of all the recorded decisions, {gap:.4g}, is outside the interval, so "
                "the model is outside the class, though no spot check showed it."
            )
    for note in notes:
        warnings.warn(note, ResultWarning, stacklevel=3)
    return dataclasses.replace(result, notes=tuple(notes))


def caller(predict: Any, positive: Any) -> Callable[[Any], Bools]:
    """A function or an estimator, as a function from rows to yes or no."""
    if hasattr(predict, "classes_"):
        _require_among(positive, predict.classes_)
        if positive is None:
            decisions(predict.classes_, None)
    function = getattr(predict, "predict", predict)
    return lambda rows: one_a_row(decisions(function(rows), positive), "an answer", rows.shape[0])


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
