"""Measures of disparity between two groups, from a decision on every row."""

import math
from typing import Any

import numpy as np

from multiagentic.fairness.population import (
    Chosen,
    ComparedGroups,
    GroupsLike,
    compared_groups,
    one_per_row,
)
from multiagentic.models.answers import yes_or_no
from multiagentic.models.hypotheses.hypothesis_class import total
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ColumnLike
from multiagentic.solvers.arrays import Bools
from multiagentic.solvers.frames import accepts_polars


@accepts_polars
def parity_gap(
    decisions: ColumnLike,
    group: GroupsLike,
    *,
    of: Chosen = None,
    against: Chosen = None,
    truth: "ColumnLike | None" = None,
    weights: "ColumnLike | None" = None,
) -> float:
    """Compute the demographic parity gap from a decision on every row.

    Parameters
    ----------
    decisions : array-like
        A yes or a no for each row.
    group : array-like or DataFrame
        Each row's protected group, in one column or several.
    of, against : hashable, tuple or list, optional
        The two groups. A tuple has a value for each column of ``group``, and a list pools several
        groups. ``against`` is by default all the rest. For groups of 1 and 0, ``of`` is 1.
    truth : array-like, optional
        True labels. Only the rows with a yes then count, which gives equal opportunity.
    weights : array-like, optional
        Each row's weight in its group's rate.

    Returns
    -------
    float
        The first group's rate of yes less the second's.

    Examples
    --------
    >>> parity_gap(["yes", "yes", "yes", "no"], ["a", "a", "b", "b"], of="a")
    0.5
    """
    gains = compared_groups(group, of, against, truth, weights).gains
    return total(gains, _read(decisions, "decisions", group))


@accepts_polars
def parity_ratio(
    decisions: ColumnLike,
    group: GroupsLike,
    *,
    of: Chosen = None,
    against: Chosen = None,
    truth: "ColumnLike | None" = None,
    weights: "ColumnLike | None" = None,
) -> float:
    """Compute the ratio of two groups' rates of yes, which the four-fifths rule holds to 0.8.

    Parameters
    ----------
    decisions : array-like
        A yes or a no for each row.
    group : array-like or DataFrame
        Each row's protected group, in one column or several.
    of, against : hashable, tuple or list, optional
        The two groups. A tuple has a value for each column of ``group``, and a list pools several
        groups. ``against`` is by default all the rest. For groups of 1 and 0, ``of`` is 1.
    truth : array-like, optional
        True labels. Only the rows with a yes then count.
    weights : array-like, optional
        Each row's weight in its group's rate.

    Returns
    -------
    float
        The first group's rate over the second's: infinite if only the second is 0, and NaN if both.

    Examples
    --------
    >>> parity_ratio([1, 0, 1, 1], ["a", "a", "b", "b"], of="a")
    0.5
    """
    groups = compared_groups(group, of, against, truth, weights)
    is_yes = _read(decisions, "decisions", group)
    first, second = (total(np.abs(groups.gains), is_yes & (groups.side == s)) for s in (1, -1))
    if second:
        return first / second
    return math.inf if first else math.nan


@accepts_polars
def false_positive_gap(
    decisions: ColumnLike,
    group: GroupsLike,
    *,
    of: Chosen = None,
    against: Chosen = None,
    truth: ColumnLike,
    weights: "ColumnLike | None" = None,
) -> float:
    """Compute the gap in false positive rates, which predictive equality holds to 0.

    Parameters
    ----------
    decisions : array-like
        A yes or a no for each row.
    group : array-like or DataFrame
        Each row's protected group, in one column or several.
    of, against : hashable, tuple or list, optional
        The two groups. A tuple has a value for each column of ``group``, and a list pools several
        groups. ``against`` is by default all the rest. For groups of 1 and 0, ``of`` is 1.
    truth : array-like
        True labels. Only the rows with a no count.
    weights : array-like, optional
        Each row's weight in its group's rate.

    Returns
    -------
    float
        The first group's false positive rate less the second's.

    Examples
    --------
    >>> false_positive_gap([1, 0, 1, 1], [1, 1, 0, 0], truth=[1, 0, 1, 0])
    -1.0
    """
    everyone = compared_groups(group, of, against, None, weights)
    side = everyone.side * ~_read(truth, "truth", group)
    for sign, name in zip((1, -1), everyone.names, strict=True):
        if not everyone.weights[side == sign].any():
            raise InputError(f"the group {name!r} is empty: it has no row whose true label is no")
    negatives = ComparedGroups(side, everyone.weights, everyone.names, "predictive equality")
    return total(negatives.gains, _read(decisions, "decisions", group))


@accepts_polars
def odds_gap(
    decisions: ColumnLike,
    group: GroupsLike,
    *,
    of: Chosen = None,
    against: Chosen = None,
    truth: ColumnLike,
    weights: "ColumnLike | None" = None,
) -> float:
    """Compute the equalized odds difference, of Hardt, Price and Srebro's criterion.

    Parameters
    ----------
    decisions : array-like
        A yes or a no for each row.
    group : array-like or DataFrame
        Each row's protected group, in one column or several.
    of, against : hashable, tuple or list, optional
        The two groups. A tuple has a value for each column of ``group``, and a list pools several
        groups. ``against`` is by default all the rest. For groups of 1 and 0, ``of`` is 1.
    truth : array-like
        True labels.
    weights : array-like, optional
        Each row's weight in its group's rate.

    Returns
    -------
    float
        The larger in size of the gaps in true and in false positive rates. It is never negative.

    Examples
    --------
    >>> odds_gap([1, 0, 1, 1], [1, 1, 0, 0], truth=[1, 0, 1, 0])
    1.0
    """
    return max(
        abs(gap(decisions, group, of=of, against=against, truth=truth, weights=weights))
        for gap in (parity_gap, false_positive_gap)
    )


def _read(column: Any, name: str, group: Any) -> Bools:
    arrays.require_same_order(group, **{name: column})
    return one_per_row(yes_or_no(column, name), name, len(group))
