"""A data set from a table: typed columns, a seeded split, and numbers for a model."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from multiagentic.models.answers import MISSING_NUMBERS
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Ints, key
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import NUMBER_LIKE, Format, Table

MOST_CLASSES = 20  # in a target of whole numbers; with more, the task is regression
MOST_CATEGORIES = 500


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What the user says of the columns. The rest are features, of the kind that they look."""

    target: str | None
    group: str | None = None
    group_is_feature: bool = False
    name: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Every Series has one entry a data row, under that row's name: its number, from 1.

    ``kinds`` says whether each feature is a ``number``, a ``category`` or ``text``.
    """

    features: pd.DataFrame
    kinds: dict[str, str]
    target: pd.Series
    classifies: bool
    groups: pd.Series | None
    file_rows: pd.Series
    notes: list[str] = field(default_factory=list)


def read_dataset(
    path: str | os.PathLike[str],
    roles: Roles,
    format: Format,
    *,
    classifies: bool | None = None,
    like: Dataset | None = None,
) -> Dataset:
    """``like`` is the training set whose features a test file must have."""
    table, notes = read_table(path, [(roles.target,) if roles.target else ()], format), list[str]()
    table.warn_of_copies()
    kinds = like.kinds if like else _kinds(table, roles, notes)
    readers: dict[str, Callable[[str], Any]] = {
        "number": lambda name: table.numbers(name, missing=True, advice=_advice(name)),
        "category": lambda name: _categories(table, name, notes).replace("?", ""),
        "text": lambda name: table.text(name, required=False),
    }
    features = pd.DataFrame(
        {name: readers[kind](name) for name, kind in kinds.items()}, table.frame.index
    )
    target, classifies = pd.Series(np.nan, features.index), like.classifies if like else classifies
    if roles.target:
        target, classifies = _target(table, roles.target, classifies, notes)
    groups, names = None, pd.RangeIndex(1, len(features) + 1)
    if roles.group and not like:
        table.text(roles.group)
        groups = _categories(table, roles.group, [] if roles.group_is_feature else notes)
    if roles.name and not like:
        names = pd.Index(table.text(roles.name))
        if names.has_duplicates:
            place = names.duplicated().argmax()
            fault = f"{names[place]} names two rows; leave the column out with --ignore"
            raise table.error(features.index[place], roles.name, fault)
    return Dataset(
        features=features.set_axis(names),
        kinds=kinds,
        target=target.set_axis(names),
        classifies=bool(classifies),
        groups=None if groups is None else groups.set_axis(names),
        file_rows=pd.Series(features.index, names),
        notes=notes,
    )


def split_rows(target: pd.Series, stratify: bool, shares: Sequence[float], seed: int) -> list[Ints]:
    """The positions that are left, then those of each share. Classes are spread evenly."""
    order = np.random.default_rng([seed, 4]).permutation(len(target))
    if stratify:
        classes = pd.Series(pd.factorize(target.to_numpy()[order])[0])
        each = classes.groupby(classes)
        order = order[np.argsort((each.cumcount() + 0.5) / each.transform("size"), kind="stable")]
    sizes = [round(share * len(order)) for share in shares]
    if any(share > 0 and size < 2 for share, size in zip(shares, sizes, strict=True)) or (
        len(order) - sum(sizes) < 2
    ):
        raise InputError(f"{len(order)} rows are too few to split: each part needs two or more")
    *parts, rest = np.split(order, np.cumsum(sizes))
    return [np.sort(part) for part in (rest, *parts)]


def encode(kinds: dict[str, str], parts: Sequence[pd.DataFrame]) -> tuple[list[Any], list[str]]:
    """A matrix for each part, and the feature that each column comes from.

    The first part alone sets the medians that fill gaps, the categories and the vocabulary.
    """
    blocks = {name: _encoded(kind, [part[name] for part in parts]) for name, kind in kinds.items()}
    owners = [name for name, block in blocks.items() for _ in range(block[0].shape[1])]
    by_part = zip(*blocks.values(), strict=True)
    if "text" in kinds.values():
        return [
            sparse.hstack(list(map(sparse.csr_array, b)), "csr", float) for b in by_part
        ], owners
    return [np.hstack(block, dtype=np.float64) for block in by_part], owners


def _encoded(kind: str, columns: list[pd.Series]) -> list[Any]:
    if kind == "number":
        fill = columns[0].median() if columns[0].notna().any() else 0.0
        return [column.fillna(fill).to_numpy()[:, None] for column in columns]
    if kind == "category":
        folded = [column.str.casefold().to_numpy(dtype=object) for column in columns]
        return [column[:, None] == np.unique(folded[0]) for column in folded]
    try:
        words = CountVectorizer().fit(columns[0])
    except ValueError:
        raise InputError(f"the column {columns[0].name!r} has no words") from None
    return [words.transform(column) for column in columns]


def _kinds(table: Table, roles: Roles, notes: list[str]) -> dict[str, str]:
    said: dict[str, str] = {}
    for role, names in (
        ("target", [roles.target]),
        ("group", [None if roles.group_is_feature else roles.group]),
        ("id", [roles.name]),
        ("ignore", roles.ignore),
        ("category", roles.categorical),
        ("text", roles.text),
    ):
        for name in filter(None, names):
            if (first := said.setdefault(table.column(name), role)) != role:
                raise InputError(f"the column {name!r} cannot be both {first} and {role}")
    kinds = {}
    for name in table.frame.columns:
        if name in table.unnamed and name not in said:
            raise InputError(
                f"{table.path}: column {name} has no heading. Give it one or, if it numbers the "
                f"rows, add --ignore {name}"
            )
        if (kind := said.get(name) or _kind(table, name, notes)) in ("number", "category", "text"):
            kinds[name] = kind
    if not kinds:
        raise InputError(f"{table.path} has no column left to be a feature")
    return kinds


def _kind(table: Table, name: str, notes: list[str]) -> str:
    if key(name) in ("id", "index", "row") or key(name).endswith(" id"):
        notes.append(f"The column {name!r} is a feature; if it only names rows, add --ignore.")
    if is_numeric(table, name):
        return "number"
    distinct = table.text(name, required=False).str.casefold().nunique()
    if distinct > min(MOST_CATEGORIES, max(MOST_CLASSES, len(table.frame) / 2)):
        raise InputError(
            f"{table.path}: the column {name!r} has {distinct:,} different texts, too many for "
            "categories. Leave it out with --ignore, name rows by it with --id, or insist with "
            "--categorical; the command 'value' can also count its words"
        )
    return "category"


def is_numeric(table: Table, name: str) -> bool:
    """A column that is mostly numbers counts, so that its stray text is an error."""
    if table.is_typed(name):
        return True
    cells = table.text(name, required=False)
    cells = cells[~cells.str.lower().isin(MISSING_NUMBERS)]
    if len(units := set(cells.str.replace(r"^[-+]?[0-9][0-9.,]*", "#", regex=True))) == 1:
        return bool(units.pop().startswith("#"))  # as in 163 g
    return bool(cells.str.fullmatch(rf"{NUMBER_LIKE}|[-+]?[.,][0-9]+").sum() * 2 >= len(cells))


def _advice(name: str) -> str:
    return f"Mend the cell, or give --categorical {name!r} or --ignore {name!r}"


def _categories(table: Table, name: str, notes: list[str]) -> pd.Series:
    """Spellings that differ only in case become the first of them."""
    cells = table.text(name, required=False)
    first = cells.groupby(cells.str.normalize("NFKC").str.casefold()).transform("first")
    if (differs := cells != first).any():
        row = differs.idxmax()
        notes.append(f"In the column {name!r}, {cells[row]!r} counts as {first[row]!r}.")
    return first


def _target(
    table: Table, name: str, classifies: bool | None, notes: list[str]
) -> tuple[pd.Series, bool]:
    marks = table.text(name).str.lower()
    if (unknown := marks.isin(set(MISSING_NUMBERS) - {"na", "none"})).any():
        raise table.error(unknown.idxmax(), name, "the target is missing; remove the row")
    if (doubtful := marks.isin(MISSING_NUMBERS)).any():
        notes.append(f"In {name!r}, {table.text(name)[doubtful.idxmax()]!r} counts as a class.")
    is_named = classifies and not table.text(name).str.fullmatch(NUMBER_LIKE).all()
    if classifies is not False and (is_named or not is_numeric(table, name)):
        target, classifies = _categories(table, name, notes), True
    else:
        advice = "" if classifies is False else "If these are classes, give --task classification"
        target = pd.Series(table.numbers(name, advice=advice))
        is_whole = bool((target % 1 == 0).all())
        if classifies is None:
            classifies = is_whole and target.nunique() <= min(MOST_CLASSES, max(2, len(target) / 2))
        if classifies:
            target = target.astype(np.int64) if is_whole else target.astype(str)
    if target.nunique() < 2:
        raise InputError(f"{table.path}: the target {name!r} has only one value")
    return target, classifies
