"""The two groups, and what a yes on each row adds to the gap between them."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.answers import MISSING_LABELS, readings, spelling, yes_or_no
from multiagentic.models.hypotheses.hypothesis_class import total
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Bools, Floats, Ints

PARITY, OPPORTUNITY = "demographic parity", "equal opportunity"


@dataclass(frozen=True, eq=False)
class Population:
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
                which = " whose true label is yes" * (self.measure == OPPORTUNITY)
                weight = " and a weight above 0" * bool((self.side == sign).any())
                raise InputError(f"the group {name!r} is empty: it has no row{which}{weight}")

    @functools.cached_property
    def gains(self) -> Floats:
        weights = self.weights / self.weights.max()
        first, second = (total(weights, self.side == sign) for sign in (1, -1))
        return np.asarray(self.side * weights / np.where(self.side > 0, first, second))

    def gaps(self, hypotheses: Bools) -> Floats:
        return np.asarray(np.einsum("hi,i->h", hypotheses, self.gains))


def population(group: Any, of: Any, against: Any, truth: Any, weights: Any) -> Population:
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
    first = members(of := 1 if of is None else of)
    second = ~first if against is None else members(against)
    if (first & second).any():
        raise InputError(f"the group {of!r} cannot be compared with itself")
    side, n = first.astype(np.int64) - second, len(values)
    if truth is not None:
        side *= one_a_row(yes_or_no(truth, "truth"), "truth", n)
    # The rest are listed, so that a misspelling of the first group shows among them.
    present = np.unique(codes[second])
    rest = list(map(str, kinds[present][~pd.Index(spelt)[present].duplicated()]))
    other = rest[0] if len(rest) == 1 else f"the rest ({_some(rest)})" if rest else "the rest"
    names = str(values[first][0] if first.any() else of), other
    weights = np.ones(n) if weights is None else arrays.vector(weights, "weights", size=n)
    return Population(side, weights, names, PARITY if truth is None else OPPORTUNITY)


def _some(names: Any) -> str:
    return ", ".join(map(str, names[:12])) + ", …" * (len(names) > 12)


def one_a_row(labels: Bools, name: str, count: int) -> Bools:
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(
            f"{name} must have one entry for each of {count:,} rows, not {labels.shape}"
        )
    return labels.ravel()


def parity_gap(
    decisions: Any,
    group: Any,
    *,
    of: Any = None,
    against: Any = None,
    truth: Any = None,
    weights: Any = None,
) -> float:
    """The gap itself, from a decision on every row. The other arguments are as for ``audit``.

    Examples
    --------
    >>> parity_gap(["yes", "yes", "yes", "no"], ["a", "a", "b", "b"], of="a")
    0.5
    """
    arrays.require_same_order(group, decisions=decisions)
    gains = population(group, of, against, truth, weights).gains
    return total(gains, one_a_row(yes_or_no(decisions, "decisions"), "decisions", len(gains)))
