"""A data set from a table: typed columns, a seeded split, and numbers for a model.

scikit-learn loads only when a table is encoded, since some commands only read one.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.answers import MISSING_NUMBERS
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Ints, key
from multiagentic.tables.names import fold_names, name_keys
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import NUMBER_LIKE, Format, Table

MAX_CLASSES = 20  # in a target of whole numbers; with more, the task is regression
MAX_CATEGORIES = 500
_MAX_INDICATORS = 2 * 10**7  # rows times classes or categories, where those are over MAX_CATEGORIES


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
    source: str | os.PathLike[str] | Table,
    roles: Roles,
    format: Format,
    *,
    classifies: bool | None = None,
    like: Dataset | None = None,
) -> Dataset:
    """``like`` is the training set whose features a test file must have."""
    layout = (roles.target,) if roles.target else ()
    table = source if isinstance(source, Table) else read_table(source, [layout], format)
    notes: list[str] = []
    table.warn_of_copies()
    kinds = like.kinds if like else _feature_kinds(table, roles, notes)
    readers: dict[str, Callable[[str], Any]] = {
        "number": lambda name: table.numbers(name, missing=True, advice=_bad_number_advice(name)),
        "category": lambda name: _read_categories(table, name, notes).replace("?", ""),
        "text": lambda name: table.text(name, required=False),
    }
    features = pd.DataFrame(
        {name: readers[kind](name) for name, kind in kinds.items()}, table.frame.index
    )
    if like:
        classifies = like.classifies
    target = pd.Series(np.nan, features.index)
    if roles.target:
        target, classifies = _read_target(table, roles.target, classifies, notes)
    groups = None
    if roles.group and not like:
        table.text(roles.group)  # refuses an empty cell
        groups = _read_categories(table, roles.group, [] if roles.group_is_feature else notes)
    names = pd.RangeIndex(1, len(features) + 1)
    if roles.name and not like:
        names = pd.Index(table.text(roles.name))
        if names.has_duplicates:
            position = names.duplicated().argmax()
            fault = f"{names[position]} names two rows; leave the column out with --ignore"
            raise table.error(features.index[position], roles.name, fault)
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
    # Not train_test_split: it picks other rows for a seed, and refuses a class with one row.
    order = np.random.default_rng([seed, 4]).permutation(len(target))
    if stratify:
        classes = pd.Series(pd.factorize(target.to_numpy()[order])[0])
        by_class = classes.groupby(classes)
        order = order[
            np.argsort((by_class.cumcount() + 0.5) / by_class.transform("size"), kind="stable")
        ]
    sizes = [round(share * len(order)) for share in shares]
    is_too_small = [share > 0 and size < 2 for share, size in zip(shares, sizes, strict=True)]
    if any(is_too_small) or len(order) - sum(sizes) < 2:
        raise InputError(f"{len(order)} rows are too few to split: each part needs two or more")
    *parts, rest = np.split(order, np.cumsum(sizes))
    return [np.sort(part) for part in (rest, *parts)]


def encode(kinds: dict[str, str], parts: Sequence[pd.DataFrame]) -> tuple[list[Any], list[str]]:
    """A matrix for each part, and the feature that each column comes from.

    The first part alone sets the medians that fill gaps, the categories and the vocabulary.
    """
    from scipy import sparse

    blocks = _impute([name for name, kind in kinds.items() if kind == "number"], parts)
    for name, kind in kinds.items():
        if kind != "number":
            encoder = _one_hot if kind == "category" else _bag_of_words
            blocks[name] = encoder([part[name] for part in parts])
    sources = [name for name in kinds for _ in range(blocks[name][0].shape[1])]
    # Not a ColumnTransformer: it returns a sparse matrix or not by density, and here text decides.
    matrices = []
    for row in zip(*(blocks[name] for name in kinds), strict=True):
        if "text" in kinds.values():
            matrices.append(sparse.hstack([sparse.csr_array(block) for block in row], "csr", float))
        else:
            matrices.append(np.hstack(row, dtype=np.float64))
    return matrices, sources


def _impute(names: list[str], parts: Sequence[pd.DataFrame]) -> dict[str, list[Any]]:
    """Each numeric column in each part. One with no numbers in the first part is filled with 0."""
    from sklearn.impute import SimpleImputer

    if not names:
        return {}
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    imputer.set_output(transform="default").fit(parts[0][names].to_numpy())
    filled = [imputer.transform(part[names].to_numpy()) for part in parts]
    return {name: [matrix[:, [j]] for matrix in filled] for j, name in enumerate(names)}


def _one_hot(columns: list[pd.Series]) -> list[Any]:
    from sklearn.preprocessing import OneHotEncoder

    folded = [name_keys(column).to_numpy(dtype=object)[:, None] for column in columns]
    _require_few_kinds(columns[0], f"the column {columns[0].name!r}", "categories", "Leave it out")
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=bool)
    encoder.set_output(transform="default").fit(folded[0])
    return [encoder.transform(column) for column in folded]


def _bag_of_words(columns: list[pd.Series]) -> list[Any]:
    from sklearn.feature_extraction.text import CountVectorizer

    try:
        vectorizer = CountVectorizer().fit(columns[0])
    except ValueError:
        raise InputError(f"the column {columns[0].name!r} has no words") from None
    return [vectorizer.transform(column) for column in columns]


def _feature_kinds(table: Table, roles: Roles, notes: list[str]) -> dict[str, str]:
    declared: dict[str, str] = {}
    for role, names in (
        ("target", [roles.target]),
        ("group", [None if roles.group_is_feature else roles.group]),
        ("id", [roles.name]),
        ("ignore", roles.ignore),
        ("category", roles.categorical),
        ("text", roles.text),
    ):
        for name in filter(None, names):
            first = declared.setdefault(table.column(name), role)
            if first != role:
                raise InputError(f"the column {name!r} cannot be both {first} and {role}")
    kinds = {}
    for name in table.frame.columns:
        if name in table.unnamed and name not in declared:
            raise InputError(
                f"{table.path}: column {name} has no heading. Give it one or, if it numbers the "
                f"rows, add --ignore {name}"
            )
        kind = declared.get(name) or _infer_kind(table, name, notes)
        if kind in ("number", "category", "text"):
            kinds[name] = kind
    if not kinds:
        raise InputError(f"{table.path} has no column left to be a feature")
    return kinds


def _infer_kind(table: Table, name: str, notes: list[str]) -> str:
    if key(name) in ("id", "index", "row") or key(name).endswith(" id"):
        notes.append(f"The column {name!r} is a feature; if it only names rows, add --ignore.")
    if is_numeric(table, name):
        return "number"
    distinct = table.text(name, required=False).str.casefold().nunique()
    if distinct > min(MAX_CATEGORIES, max(MAX_CLASSES, len(table.frame) / 2)):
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
    units = set(cells.str.replace(r"^[-+]?[0-9][0-9.,]*", "#", regex=True))
    if len(units) == 1:
        return bool(units.pop().startswith("#"))  # as in 163 g
    return bool(cells.str.fullmatch(rf"{NUMBER_LIKE}|[-+]?[.,][0-9]+").sum() * 2 >= len(cells))


def _bad_number_advice(name: str) -> str:
    return f"Mend the cell, or give --categorical {name!r} or --ignore {name!r}"


def _read_categories(table: Table, name: str, notes: list[str]) -> pd.Series:
    cells, found = fold_names(table.text(name, required=False), f"the column {name!r}")
    notes += found
    return cells


def _require_few_kinds(cells: pd.Series, what: str, kinds: str, advice: str) -> None:
    """A model holds a number for each row and kind."""
    count = cells.nunique()
    if count > MAX_CATEGORIES and count * len(cells) > _MAX_INDICATORS:
        raise InputError(
            f"{what} has {count:,} {kinds} in {len(cells):,} rows. With over {MAX_CATEGORIES} "
            f"{kinds}, the limit is {_MAX_INDICATORS:,} for {kinds} times rows. {advice}, or join "
            f"rare {kinds} into one"
        )


def _read_target(
    table: Table, name: str, classifies: bool | None, notes: list[str]
) -> tuple[pd.Series, bool]:
    """The target, and whether it holds classes; the column decides if ``classifies`` is None."""
    cells = table.text(name).str.lower()
    is_missing = cells.isin(set(MISSING_NUMBERS) - {"na", "none"})
    if is_missing.any():
        raise table.error(is_missing.idxmax(), name, "the target is missing; remove the row")
    looks_missing = cells.isin(MISSING_NUMBERS)
    if looks_missing.any():
        notes.append(
            f"In {name!r}, {table.text(name)[looks_missing.idxmax()]!r} counts as a class."
        )
    has_text_labels = classifies and not table.text(name).str.fullmatch(NUMBER_LIKE).all()
    if classifies is not False and (has_text_labels or not is_numeric(table, name)):
        target = _read_categories(table, name, notes)
        classifies = True
    else:
        advice = "" if classifies is False else "If these are classes, give --task classification"
        target = pd.Series(table.numbers(name, advice=advice))
        is_whole = bool((target % 1 == 0).all())
        if classifies is None:
            classifies = is_whole and target.nunique() <= min(MAX_CLASSES, max(2, len(target) / 2))
        if classifies:
            target = target.astype(np.int64) if is_whole else target.astype(str)
    if target.nunique() < 2:
        raise InputError(f"{table.path}: the target {name!r} has only one value")
    if classifies:
        advice = "Check that it is the right column"
        _require_few_kinds(target, f"{table.path}: the target {name!r}", "classes", advice)
    return target, classifies
