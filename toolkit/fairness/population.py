"""The two groups, and what a yes on each row adds to the gap between them."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.answers import MISSING_LABELS, readings, spelling, yes_or_no
from multiagentic.models.hypotheses.hypothesis_class import total
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ColumnLike, Name
from multiagentic.solvers.arrays import Bools, Floats, Ints

PARITY, OPPORTUNITY = "demographic parity", "equal opportunity"


@dataclass(frozen=True, eq=False)
class ComparedGroups:
    """``side`` is 1 in the first group, -1 in the second, and 0 on rows that do not count."""

    side: Ints
    weights: Floats
    names: tuple[str, str]
    measure: str

    def __post_init__(self) -> None:
        if (self.weights < 0).any() or not np.isin(self.side, (1, 0, -1)).all():
            raise InputError("a weight cannot be negative, and a row is in at most one group")
        for sign, name in zip((1, -1), self.names, strict=True):
            if not self.weights[self.side == sign].any():
                fault = f"the group {name!r} is empty: it has no row"
                if self.measure == OPPORTUNITY:
                    fault += " whose true label is yes"
                if (self.side == sign).any():
                    fault += " and a weight above 0"
                raise InputError(fault)

    @functools.cached_property
    def gains(self) -> Floats:
        """What a yes on each row adds to the gap."""
        weights = self.weights / self.weights.max()
        first, second = (total(weights, self.side == sign) for sign in (1, -1))
        return np.asarray(self.side * weights / np.where(self.side > 0, first, second))

    def gaps(self, hypotheses: Bools) -> Floats:
        return np.asarray(np.einsum("hi,i->h", hypotheses, self.gains))


def compared_groups(group: Any, of: Any, against: Any, truth: Any, weights: Any) -> ComparedGroups:
    arrays.require_same_order(group, truth=truth, weights=weights)
    values = np.asarray(group, dtype=object)
    if values.ndim != 1 or not len(values):
        raise InputError(f"group must have one value a row, but its shape is {values.shape}")
    codes, kinds = pd.factorize(values)
    spelt, named = [spelling(kind) for kind in kinds], {spelling(of), spelling(against)}
    blanks = [k for k, kind in enumerate(spelt) if kind in MISSING_LABELS and kind not in named]
    if (is_missing := np.isin(codes, [-1, *blanks])).any():
        raise InputError(f"the group is missing at position {is_missing.argmax()}")
    known = _some(kinds)
    signs = readings(kinds)
    is_binary = signs.all() and not {"0", "-1"} <= set(spelt)

    def members(name: Any) -> Bools:
        if is_binary and (sign := readings([name])[0]):
            return np.asarray((signs == sign)[codes])
        if spelling(name) not in spelt:
            raise InputError(f"the group {name!r} is empty; the groups are {known}")
        return np.asarray((np.array(spelt) == spelling(name))[codes])

    if of is None and not is_binary:
        raise InputError(f"say with 'of' which group the gap is of; the groups are {known}")
    of = 1 if of is None else of
    first = members(of)
    second = ~first if against is None else members(against)
    if (first & second).any():
        raise InputError(f"the group {of!r} cannot be compared with itself")
    side, n = first.astype(np.int64) - second, len(values)
    if truth is not None:
        side *= one_per_row(yes_or_no(truth, "truth"), "truth", n)
    # The rest are listed, so that a misspelling of the first group shows among them.
    present = np.unique(codes[second])
    rest = list(map(str, kinds[present][~pd.Index(spelt)[present].duplicated()]))
    other = rest[0] if len(rest) == 1 else f"the rest ({_some(rest)})" if rest else "the rest"
    names = str(values[first][0] if first.any() else of), other
    weights = np.ones(n) if weights is None else arrays.vector(weights, "weights", size=n)
    return ComparedGroups(side, weights, names, PARITY if truth is None else OPPORTUNITY)


def _some(names: Any) -> str:
    listed = ", ".join(map(str, names[:12]))
    return f"{listed}, …" if len(names) > 12 else listed


def one_per_row(labels: Bools, name: str, count: int) -> Bools:
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(
            f"{name} must have one entry for each of {count:,} rows, not {labels.shape}"
        )
    return labels.ravel()


def parity_gap(
    decisions: ColumnLike,
    group: ColumnLike,
    *,
    of: Name = None,
    against: Name = None,
    truth: "ColumnLike | None" = None,
    weights: "ColumnLike | None" = None,
) -> float:
    """Compute the demographic parity gap from a decision on every row.

    Parameters
    ----------
    decisions : array-like
        A yes or a no for each row.
    group : array-like
        Each row's protected group.
    of, against : hashable, optional
        The gap is the rate of yes in the group ``of`` less that in ``against``, by default all the
        rest. For groups of 1 and 0, ``of`` is 1.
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
    arrays.require_same_order(group, decisions=decisions)
    gains = compared_groups(group, of, against, truth, weights).gains
    return total(gains, one_per_row(yes_or_no(decisions, "decisions"), "decisions", len(gains)))
