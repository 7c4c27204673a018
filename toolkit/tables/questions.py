"""Files of questions and their answers, and of candidate models' predictions."""

import os
from collections.abc import Callable, Hashable, Sequence

import numpy as np
import pandas as pd

from multiagentic.models.answers import readings, spelling
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Ints, key
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table
from multiagentic.tables.writing import write_table

ANSWER = "answer"
SKIPS = ("skip", "s")
UNCLEAR = ("declined", "refused")  # a no, unless a row may be skipped


def unclear(word: str) -> str:
    return f"{word!r} could mean a no or a skip; write no or skip"


def yes_or_no_column(table: Table, column: str, *, advice: str = "") -> Bools:
    return _signs(table, column, table.text(column), advice) > 0


def write_questions(
    path: str | os.PathLike[str],
    id: str,
    ids: Sequence[Hashable],
    features: pd.DataFrame,
    format: Format,
) -> None:
    """The ids under the heading ``id``, an empty ``answer`` column, and the rows' features."""
    if key(id) == ANSWER:
        raise InputError(f"the column of ids cannot be named {id!r}, since the answers go there")
    taken = {key(id), ANSWER}
    shown = features.rename(columns=lambda c: f"{c} (given)" if key(str(c)) in taken else c)
    head = pd.DataFrame({id: list(ids), ANSWER: ""})
    try:
        write_table(pd.concat([head, shown.reset_index(drop=True)], axis=1), path, format)
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} cannot be written as {format.encoding} ({error}); try .xlsx"
        ) from None


def read_answers(
    path: str | os.PathLike[str],
    id: str,
    ids: Sequence[Hashable],
    format: Format,
    *,
    skips: bool = False,
    classes: Sequence[Hashable] = (),
) -> tuple[list[int], list[int]]:
    """The positions of the rows with an answer, and 1, -1 or, if ``skips``, 0 for "skip".

    With ``classes``, an answer is the place of its class plus 1.
    """
    table = read_table(
        path, [(id, ANSWER)], Format(encoding=format.encoding, separator=format.separator)
    )
    cells = table.text(ANSWER, required=False)
    if (cells := cells[cells != ""]).empty:
        return [], []
    table = Table(table.path, table.frame.loc[cells.index], table.format)
    if classes:
        known = dict.fromkeys(SKIPS if skips else (), 0)
        known |= {spelling(name): place + 1 for place, name in enumerate(classes)}
        replies = cells.map(spelling).map(known)
        if replies.isna().any():
            row = replies.isna().idxmax()
            fault = f"{cells[row]!r} is not among {', '.join(map(str, classes))}"
            raise table.error(row, ANSWER, fault)
        return _positions(table, id, ids).tolist(), replies.astype(int).tolist()
    if skips and (is_unclear := cells.map(spelling).isin(UNCLEAR)).any():
        raise table.error(is_unclear.idxmax(), ANSWER, unclear(cells[is_unclear.idxmax()]))
    is_skipped = cells.str.casefold().isin(SKIPS).to_numpy() & skips
    signs = np.zeros(len(cells), dtype=np.int64)
    advice = "To pass over a row, write skip" if skips else ""
    signs[~is_skipped] = _signs(table, ANSWER, cells[~is_skipped], advice)
    return _positions(table, id, ids).tolist(), signs.tolist()


def read_predictions(
    path: str | os.PathLike[str],
    id: str | None,
    ids: Sequence[Hashable],
    format: Format,
    *,
    names_classes: Callable[[pd.DataFrame], bool] | None = None,
) -> pd.DataFrame:
    """From a column for each candidate model, a table with a row for each, in the order of ``ids``.

    Rows are matched by the column ``id`` if the file has it, and otherwise by their order. The
    cells are true or false, unless ``names_classes`` says so of them; then they stay text.
    """
    table = read_table(path, [()], format)
    if table.unnamed:
        raise InputError(f"{path}: column {table.unnamed[0]} needs a model's name as its heading")
    has_ids = id is not None and table.has(id)
    order = _positions(table, id, ids) if id and has_ids else np.arange(len(table.frame))
    if has_ids and id:
        table.distinct(id)
    if len(order) != len(ids):
        absent = np.setdiff1d(np.arange(len(ids)), order)
        cause = f"the id {ids[absent[0]]} is missing" if has_ids else "they are matched by order"
        raise InputError(f"{path} has {len(order):,} rows, but there are {len(ids):,}; {cause}")
    names = [name for name in table.frame.columns if not (id and key(name) == key(id))]
    if not names:
        raise InputError(f"{path} has no column of predictions")
    if names_classes and names_classes(table.frame[names]):
        texts = np.column_stack([table.text(name) for name in names])
        return pd.DataFrame(texts[np.argsort(order)].T, index=names)
    signs = readings(table.frame[names].to_numpy())
    for k in np.flatnonzero(~signs.all(axis=0)):
        advice = "Each column but that of the ids holds one model's predictions"
        signs[:, k] = _signs(table, names[k], table.text(names[k]), advice)
    return pd.DataFrame(signs[np.argsort(order)].T > 0, index=names)


def _signs(table: Table, column: str, cells: pd.Series, advice: str) -> Ints:
    signs = readings(cells.to_numpy(dtype=object))
    if not signs.all():
        row = cells.index[(signs == 0).argmax()]
        fault = f"{cells[row]!r} is not yes or no, true or false, or 1 or 0. {advice}"
        raise table.error(row, column, fault.rstrip(". "))
    spellings = cells.map(spelling)
    if (spellings == "0").any() and (spellings == "-1").any():
        raise table.error(
            (spellings == "-1").idxmax(), column, "both 0 and -1 occur; use one for no"
        )
    return signs


def _positions(table: Table, id: str, ids: Sequence[Hashable]) -> Ints:
    names = table.text(id)
    places = names.map({str(name): place for place, name in enumerate(ids)})
    if places.isna().any():
        row = places.isna().idxmax()
        raise table.error(row, id, f"no row has the id {names[row]!r}; keep the ids as they were")
    return np.asarray(places, dtype=np.int64)
