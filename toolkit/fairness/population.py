"""The two groups, and what a yes on each row adds to the gap between them."""

import functools
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from multiagentic.models.answers import MISSING_LABELS, readings, spelling, yes_or_no
from multiagentic.models.hypotheses.hypothesis_class import total
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ColumnLike, Name, TableLike
from multiagentic.solvers.arrays import Bools, Floats, Ints

# One column of groups, or a table of several.
GroupsLike: TypeAlias = "ColumnLike | TableLike"
# A group's name, a tuple with a name from each column, or a list of such groups to pool.
Chosen: TypeAlias = "Name | list[Name]"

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


@dataclass(frozen=True, eq=False)
class GroupColumn:
    """A protected column. ``codes`` has each row's place among the groups' ``names``."""

    title: str
    names: list[str]
    codes: Ints

    @classmethod
    def read(cls, title: str, values: Any, named: set[str]) -> Self:
        """Spellings of one name are one group. A word for missing is a group only if ``named``."""
        codes, kinds = pd.factorize(values)
        spelt = np.array([spelling(kind) for kind in kinds], dtype=object)
        blanks = [k for k, kind in enumerate(spelt) if kind in MISSING_LABELS and kind not in named]
        if (is_missing := np.isin(codes, [-1, *blanks])).any():
            raise InputError(f"the group is missing at position {is_missing.argmax()}")
        merged = pd.factorize(spelt)[0]
        firsts = np.unique(merged, return_index=True)[1]
        return cls(title, [str(kind) for kind in kinds[firsts]], merged[codes])

    @classmethod
    def crossed(cls, columns: list[Self]) -> Self:
        """The intersections that have a row."""
        codes = columns[0].codes
        for column in columns[1:]:
            codes = pd.factorize(codes * len(column.names) + column.codes)[0]
        firsts = np.unique(codes, return_index=True)[1]
        names = [" & ".join(one.names[one.codes[row]] for one in columns) for row in firsts]
        return cls(" & ".join(one.title for one in columns), names, codes)

    @functools.cached_property
    def is_binary(self) -> bool:
        """Whether every name is a yes or a no."""
        spelt = set(map(spelling, self.names))
        return bool(readings(self.names).all()) and not {"0", "-1"} <= spelt

    def members(self, name: Any) -> Bools:
        if self.is_binary and (sign := readings([str(name)])[0]):
            return np.asarray((readings(self.names) == sign)[self.codes])
        spelt = list(map(spelling, self.names))
        if spelling(name) not in spelt:
            raise InputError(f"the group {name!r} is empty; the groups are {_some(self.names)}")
        return np.asarray(self.codes == spelt.index(spelling(name)))


def group_columns(group: Any, *chosen: Any) -> list[GroupColumn]:
    values = np.asarray(group, dtype=object)
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(
            f"group must have one value a row, or a column for each attribute, but its shape is "
            f"{values.shape}"
        )
    if values.ndim == 1:
        titles = [getattr(group, "name", None) or "the groups"]
    else:
        titles = list(getattr(group, "columns", [f"column {k}" for k in range(values.shape[1])]))
    if len(set(map(str, titles))) < len(titles):
        raise InputError("group has the same column twice")
    groups = [one for names in chosen for one in _listed(names)]
    named = {
        spelling(name) for one in groups for name in (one if isinstance(one, tuple) else [one])
    }
    columns = values.reshape(len(values), -1).T
    return [GroupColumn.read(str(a), b, named) for a, b in zip(titles, columns, strict=True)]


def _listed(chosen: Any) -> list[Any]:
    is_several = pd.api.types.is_list_like(chosen) and not isinstance(chosen, tuple)
    return list(chosen) if is_several else [chosen]


def _members(columns: list[GroupColumn], chosen: Any) -> Bools:
    found = np.zeros(len(columns[0].codes), dtype=bool)
    for one in _listed(chosen):
        is_split = isinstance(one, tuple) and (len(columns) > 1 or len(one) == 1)
        names = one if is_split else (one,)
        if len(names) != len(columns):
            titles, given = _some([column.title for column in columns]), _some(names)
            raise InputError(f"a group needs one value for each of {titles}, not {given!r}")
        found |= np.all([a.members(b) for a, b in zip(columns, names, strict=True)], axis=0)
    return found


def needs_choice(columns: list[GroupColumn]) -> bool:
    """Whether only ``of`` can say which group comes first."""
    return len(columns) > 1 or not columns[0].is_binary


def compared_groups(group: Any, of: Any, against: Any, truth: Any, weights: Any) -> ComparedGroups:
    arrays.require_same_order(group, truth=truth, weights=weights)
    columns = group_columns(group, of, against)
    crossed = GroupColumn.crossed(columns)
    if of is None and needs_choice(columns):
        raise InputError(
            f"say with 'of' which group the gap is of; the groups are {_some(crossed.names)}. An "
            "audit by the method 'active' needs no 'of', and then covers every group"
        )
    of = 1 if of is None else of
    first = _members(columns, of)
    titles = [
        " & ".join(map(str, one)) if isinstance(one, tuple) else str(one) for one in _listed(of)
    ]
    title = " or ".join(titles)
    second = ~first if against is None else _members(columns, against)
    if (first & second).any():
        raise InputError(f"the group {title!r} cannot be compared with itself")
    side, n = first.astype(np.int64) - second, len(first)
    if truth is not None:
        side *= one_per_row(yes_or_no(truth, "truth"), "truth", n)
    # The rest are listed, so that a misspelling of the first group shows among them.
    own, rest = ([crossed.names[k] for k in np.unique(crossed.codes[s])] for s in (first, second))
    if len(rest) == 1 or (rest and len(_listed(against)) > 1):
        other = " or ".join(rest)
    else:
        other = f"the rest ({_some(rest)})" if rest else "the rest"
    names = " or ".join(own[: len(titles)]) or title, other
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
