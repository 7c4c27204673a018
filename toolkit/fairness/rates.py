"""The rates that an audit estimates: of two compared groups, or of every group and intersection."""

import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from multiagentic.fairness.population import (
    PARITY,
    ComparedGroups,
    GroupColumn,
    compared_groups,
    group_columns,
    needs_choice,
    one_per_row,
)
from multiagentic.models.answers import yes_or_no
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Bools, Floats, Ints

SELECTION, TRUE_POSITIVE, FALSE_POSITIVE = "selection", "true positive", "false positive"
MOST_GROUPS = 200


@dataclass(frozen=True, eq=False)
class Target:
    """The sum of the ``gains`` of those ``rows`` that get a yes: a gap, or one group's rate."""

    rows: Ints
    gains: Floats
    among: str = ""
    group: str = ""
    rate: str = ""


def _rate(is_member: Bools, weights: Floats, among: str, group: str, rate: str) -> Target:
    rows = np.flatnonzero(is_member & (weights > 0))
    shares = weights[rows] / weights.max()
    return Target(rows, shares / shares.sum(), among, group, rate)


def rates_of_pair(groups: ComparedGroups) -> list[Target]:
    rate = SELECTION if groups.measure == PARITY else TRUE_POSITIVE
    return [
        _rate(groups.side == sign, groups.weights, "the two groups", name, rate)
        for sign, name in zip((1, -1), groups.names, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class EveryGroup:
    """The protected columns, and the true labels if there are any."""

    columns: list[GroupColumn]
    truth: Bools | None

    def __post_init__(self) -> None:
        count = len(self.intersections.names)
        if count < 2:
            raise InputError(f"every row is in the group {self.intersections.names[0]!r}")
        if count > MOST_GROUPS:
            raise InputError(
                f"an audit of every group takes {MOST_GROUPS} groups, not {count:,}; put numbers "
                "such as ages into bands"
            )

    @functools.cached_property
    def intersections(self) -> GroupColumn:
        return GroupColumn.crossed(self.columns)

    @functools.cached_property
    def cells(self) -> Ints:
        """Each row's intersection, split by the true label."""
        codes = self.intersections.codes
        return codes if self.truth is None else 2 * codes + self.truth

    def rates(self, weights: Floats) -> list[Target]:
        """The intersections come first. A rate that has no row is left out."""
        counted: dict[str, Any] = {SELECTION: True}
        if self.truth is not None:
            counted |= {TRUE_POSITIVE: self.truth, FALSE_POSITIVE: ~self.truth}
        columns = [self.intersections, *self.columns] if len(self.columns) > 1 else self.columns
        return [
            _rate(is_member, weights, column.title, column.names[code], rate)
            for column in columns
            for rate, counts in counted.items()
            for code in np.argsort(column.names)
            if weights[is_member := (column.codes == code) & counts].any()
        ]

    def serialize(self) -> dict[str, Any]:
        columns = [
            {"title": one.title, "names": one.names, "codes": one.codes.tolist()}
            for one in self.columns
        ]
        return {"columns": columns, "truth": None if self.truth is None else self.truth.tolist()}

    @classmethod
    def deserialize(cls, saved: dict[str, Any], n_rows: int) -> Self:
        columns = []
        for one in saved["columns"]:
            codes = arrays.vector(one["codes"], "codes", size=n_rows).astype(np.int64)
            columns.append(GroupColumn(str(one["title"]), list(map(str, one["names"])), codes))
        truth = saved["truth"]
        return cls(columns, truth and arrays.vector(truth, "truth", size=n_rows) > 0)


def audited_groups(
    group: Any, of: Any, against: Any, truth: Any, weights: Any, every_group: bool, may_cover: bool
) -> tuple[ComparedGroups, EveryGroup | None]:
    """Two groups, or every group if that is asked for, or if a method that may has no choice."""
    is_chosen = of is not None or against is not None
    if every_group and is_chosen:
        raise InputError("an audit of every group takes no 'of' or 'against'")
    if not every_group and (is_chosen or not may_cover or not needs_choice(group_columns(group))):
        return compared_groups(group, of, against, truth, weights), None
    arrays.require_same_order(group, truth=truth, weights=weights)
    columns = group_columns(group)
    if truth is not None:
        truth = one_per_row(yes_or_no(truth, "truth"), "truth", len(group))
    every = EveryGroup(columns, truth)
    codes = every.intersections.codes
    weights = (
        np.ones(len(codes))
        if weights is None
        else arrays.vector(weights, "weights", size=len(codes))
    )
    first = codes[weights.argmax()]  # a record always has two sides
    names = every.intersections.names[first], "the rest"
    return ComparedGroups(np.where(codes == first, 1, -1), weights, names, PARITY), every
