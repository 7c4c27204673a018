"""Users' matrices of labels, prices and answers, checked and put in the order of the rows."""

from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.answers import spelling, yes_or_no
from multiagentic.models.hypotheses.bitsets import pack_bits
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.tables.questions import SKIPS, UNCLEAR, unclear


def read_class(labels: Any, prices: Any) -> tuple[Bools, Floats]:
    """The different hypotheses × points × tasks, and a price for each point."""
    cells = yes_or_no(labels, "labels")
    if cells.ndim not in (2, 3) or not cells.size:
        raise InputError("labels must be a matrix with one hypothesis a row, or one for each task")
    packed = pack_bits(cells.reshape(len(cells), -1))
    distinct = {row.tobytes(): k for k, row in enumerate(packed)}
    ids = getattr(labels, "columns", range(cells.shape[1]))
    return np.atleast_3d(cells[list(distinct.values())]), read_prices(prices, ids)


def read_prices(prices: Any, ids: Any) -> Floats:
    found = number_for_each_row(1.0 if prices is None else prices, ids, "prices")
    if not (found > 0).all():
        row = int(found.argmin())
        raise InputError(f"a price must be above 0, not {found[row]:g} (row {ids[row]})")
    magnitudes.nonnegative(float(found.max()), "a price", limit=magnitudes.COMPARED)
    return found


def number_for_each_row(values: Any, ids: Any, name: str) -> Floats:
    """From one number for all, or one for each row, in order or by id."""
    found = arrays.floats(arrays.by_label(values, ids, name), name)
    return arrays.vector(found if found.ndim else np.full(len(ids), found), name, size=len(ids))


def align(values: Any, rows: Any, tasks: list[str], what: str) -> Any:
    """An entry for each row, and in it one for each of several tasks, by name where they have one.

    Columns of one table stay paired as they stand.
    """
    if isinstance(values, pd.DataFrame):
        values = pd.Series([row.squeeze() for _, row in values.iterrows()], values.index, object)
    if isinstance(rows, pd.Series) and rows.index.equals(getattr(values, "index", None)):
        values = list(values)
    values = arrays.by_label(values, rows, what)
    if len(tasks) == 1 or not np.iterable(values):
        return values
    return [arrays.by_label(one, tasks, what) for one in values]


def read_signs(answers: list[Any]) -> list[int]:
    """1 for a yes, -1 for a no and 0 for a skip."""
    for answer in answers:
        if spelling(answer) in UNCLEAR:
            raise InputError(unclear(answer))
    is_label = np.array([one is not None and spelling(one) not in SKIPS for one in answers], bool)
    labels = np.array(answers, dtype=object)[is_label]
    signs = np.zeros(len(answers), dtype=np.int64)
    signs[is_label] = 2 * yes_or_no(labels, "answers", advice="A skip is None") - 1
    return list(signs.tolist())
