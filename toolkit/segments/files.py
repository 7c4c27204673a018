"""A log of feedback on segments, in a file."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from multiagentic.models.answers import readings, spelling
from multiagentic.planning.files import errors_naming, name_column
from multiagentic.segments.rated_log import NAME_COLUMNS, TIES
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import FilePath
from multiagentic.solvers.arrays import Floats
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table, require_one_spelling


def read_log(
    path: FilePath, feedback: str, format: Format, features: Sequence[str] | None = None
) -> pd.DataFrame:
    """Columns that are not used stay as they are, so that the result can name them."""
    table = read_table(path, [("segment", *(features or ["state"]), "feedback")], format)
    table.warn_of_copies()
    named = list(filter(table.has, NAME_COLUMNS))
    frame = pd.DataFrame({name: name_column(table, name) for name in named})
    with errors_naming(path):
        for name in named:
            require_one_spelling(frame[name].unique().tolist())
    numeric = [name for name in features or () if arrays.key(name) not in NAME_COLUMNS]
    used = {*map(table.column, [*named, *numeric, "feedback"]), *table.unnamed}
    columns = {name: table.numbers(name) for name in numeric}
    is_binary = feedback == "binary"
    columns["feedback"] = _labels(table) if is_binary else table.numbers("feedback", missing=True)
    unused = table.frame.drop(columns=list(used), errors="ignore")
    return pd.concat([frame, pd.DataFrame(columns, frame.index), unused], axis=1)


def _labels(table: Table) -> Floats:
    """1 for a yes, 0 for a no, 0.5 for a tie, and NaN for an empty cell."""
    cells = name_column(table, "feedback")
    signs = readings(cells.to_numpy(dtype=object))
    spellings = {one: spelling(one).replace(table.format.decimal, ".") for one in cells.unique()}
    if {"0", "-1"} <= set(spellings.values()):
        raise InputError(f"{table.path} has feedback of both 0 and -1; if 0 is a tie, it is graded")
    is_tie = cells.map(spellings).isin(TIES)
    is_unreadable = (cells != "") & (signs == 0) & ~is_tie
    if is_unreadable.any():
        row = is_unreadable.idxmax()
        fault = f"{cells[row]!r} is neither yes nor no, nor a tie; a longer scale is graded"
        raise table.error(row, "feedback", fault)
    return np.select([is_tie, signs > 0, signs < 0], [0.5, 1, 0], np.nan)
