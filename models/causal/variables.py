"""A table's columns as the variables of a model: their families, and their levels as numbers."""

import functools
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models import answers
from multiagentic.models.causal import graphs
from multiagentic.models.causal.families import FAMILIES, Family
from multiagentic.solvers import InputError, magnitudes
from multiagentic.solvers.arrays import Floats

_MOST_LEVELS = 50
_FEW_VALUES = 10  # whole numbers that may be the levels of a scale


@dataclass(frozen=True, eq=False)
class NodeVariable:
    """``levels`` are the user's labels. Numbers stand for themselves, and text for 0, 1, …."""

    node: Hashable
    kind: str = "normal"
    levels: tuple[Any, ...] = ()

    @property
    def is_text(self) -> bool:
        return any(isinstance(level, str) for level in self.levels)

    @property
    def has_indicators(self) -> bool:
        """Whether, as a cause, it has a coefficient for each level but the first."""
        return self.kind in ("ordered", "categorical")

    @functools.cached_property
    def family(self) -> Family:
        numbers = range(len(self.levels)) if self.is_text else self.levels
        return FAMILIES[self.kind](np.array(numbers, dtype=np.float64))

    def encode(self, given: Any, what: str) -> Floats:
        """One value or several, as numbers with NaN for a gap."""
        cells = pd.Series(given if np.ndim(given) else [given])
        if not self.levels:
            values = as_numbers(cells, what)
            if self.kind == "count" and not _are_counts(values[~np.isnan(values)]):
                raise InputError(f"{what} must hold counts: whole numbers from 0")
            return values
        known = dict(zip(map(answers.spelling, self.levels), self.family.levels, strict=True))
        if self.family.levels.tolist() == [0, 1] and (not self.is_text or _is_answer(self.levels)):
            known = {"0": 0, "1": 1} | answers.WORDS | known
        known = dict.fromkeys(answers.MISSING_LABELS, np.nan) | known
        codes, distinct = pd.factorize(cells)
        for cell in distinct:
            if answers.spelling(cell) not in known:
                levels = graphs.abridged(self.levels, 12)
                raise InputError(
                    f"{what} has '{cell}', but the levels of {self.node!r} are {levels}"
                )
        numbers = [known[answers.spelling(cell)] for cell in distinct]
        return np.array([*numbers, np.nan], dtype=np.float64).take(np.asarray(codes, np.int64))

    def decode(self, values: Floats) -> Any:
        if not self.is_text:
            return values
        codes = np.nan_to_num(values, nan=-1).astype(np.int64)
        return pd.Categorical.from_codes(codes, self.levels, ordered=self.kind == "ordered")


def column_of(data: Any, node: Hashable, what: str) -> pd.Series:
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"{what} must be a DataFrame with a column for each node")
    count = list(data.columns).count(node)
    if count != 1:
        raise InputError(f"{what} must have one column {node!r}, and has {count}")
    return data[node]


def as_numbers(cells: pd.Series, what: str) -> Floats:
    """With NaN where a value is missing."""
    try:
        if cells.dtype.kind in "mMc":
            raise TypeError(f"its type is {cells.dtype}")
        if cells.dtype.kind in "OU":
            is_gap = cells.astype(str).str.strip().str.lower().isin(answers.MISSING_NUMBERS)
            cells = cells.astype(object).mask(is_gap)
        values: Floats = cells.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold numbers: {error}") from None
    low, high = (float(end.reduce(values, initial=np.nan)) for end in (np.fmin, np.fmax))
    limit = magnitudes.USUAL
    if max(-low, high) > limit or 0 < high - low < 1 / limit:
        raise InputError(
            f"{what} runs from {low:.3g} to {high:.3g}, but it may not be infinite, exceed "
            f"{limit:g} in size, or vary by less than {1 / limit:g}"
        )
    return values


def read_variable(cells: pd.Series, node: Hashable, kind: str | None) -> NodeVariable:
    """``kind`` is a family, ``"auto"``, or None to take numbers as normal."""
    what = f"the column {node!r} of data"
    is_declared = isinstance(cells.dtype, pd.CategoricalDtype)
    is_ordered = is_declared and cells.dtype.ordered
    if kind in ("normal", "count"):
        return NodeVariable(node, kind)
    if is_declared:
        levels = _distinct(cells.cat.remove_unused_categories().cat.categories.tolist())
    elif cells.dtype.kind in "OU" and _is_text(cells):
        levels = sorted(_distinct(map(str, cells.dropna().unique())), key=answers.spelling)
        if kind == "ordered" and len(levels) > 2:
            raise InputError(
                f"{what} is text, whose order is not known; make it an ordered pd.Categorical, or "
                "number its levels"
            )
    else:
        values = as_numbers(cells, what)
        values = values[~np.isnan(values)]
        kind = suggested_family(values) if kind == "auto" else kind or "normal"
        if kind in ("normal", "count"):
            return NodeVariable(node, kind)
        levels = [int(one) if one.is_integer() else one for one in np.unique(values).tolist()]
    if len(levels) > _MOST_LEVELS or (kind == "binary" and len(levels) > 2):
        most = 2 if kind == "binary" else _MOST_LEVELS
        raise InputError(
            f"{what} has {len(levels):,} levels, but may have {most}: {graphs.abridged(levels, 5)}"
        )
    if kind in (None, "auto"):
        kind = "ordered" if is_ordered else "categorical"
    is_numeric = all(isinstance(level, int | float) for level in levels)
    if is_numeric and (levels == sorted(levels) or kind != "ordered"):
        levels = sorted(levels)
    else:
        levels = [str(level) for level in levels]
        if _is_answer(levels):
            levels.sort(key=lambda level: answers.WORDS[answers.spelling(level)])
    return NodeVariable(node, "binary" if len(levels) <= 2 else str(kind), tuple(levels))


def suggested_family(values: Floats) -> str:
    """The family that suits a column of numbers without gaps."""
    distinct = np.unique(values)
    if len(distinct) == 2:
        return "binary"
    if len(distinct) < 2 or (distinct % 1).any():
        return "normal"
    is_few = len(distinct) <= _FEW_VALUES
    has_tail = not is_few or np.mean(values == distinct[-1]) < 0.05
    is_near_zero = distinct[0] >= 0 and values.mean() < 3 * values.std()
    if is_near_zero and has_tail and values.var() > 0.7 * values.mean():
        return "count"
    return "ordered" if is_few and len(values) >= 5 * len(distinct) else "normal"


def _are_counts(values: Floats) -> bool:
    return bool((values >= 0).all() and not (values % 1).any())


def _is_answer(levels: Iterable[Any]) -> bool:
    """Whether the levels are a yes and a no."""
    meanings = [answers.WORDS.get(answers.spelling(level)) for level in levels]
    return meanings in ([False, True], [True, False])


def _is_text(cells: pd.Series) -> bool:
    """Numbers with a stray word are not text, so that the word is reported."""
    distinct = [one for one in cells.dropna().unique() if not isinstance(one, bool | np.bool_)]
    spelt = {answers.spelling(one) for one in distinct} - set(answers.MISSING_NUMBERS)
    numbers = pd.to_numeric(pd.Series(list(spelt), dtype=object), errors="coerce").notna().sum()
    return bool(numbers < len(spelt) and numbers <= _FEW_VALUES)


def _distinct(labels: Iterable[Any]) -> list[Any]:
    """The first spelling of each label that is not a gap."""
    first: dict[str, Any] = {}
    for label in labels:
        first.setdefault(
            answers.spelling(label), label.strip() if isinstance(label, str) else label
        )
    return [label for spelt, label in first.items() if spelt not in answers.MISSING_LABELS]
