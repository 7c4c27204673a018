"""Checks of the columns of a user's table."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from multiagentic.solvers import InputError, arrays


def require_columns(
    table: Any, *columns: Hashable, optional: Sequence[str] = (), what: str = "the table"
) -> pd.DataFrame:
    """The table, with our spelling of these columns, if it has them and any rows."""
    if not isinstance(table, pd.DataFrame) or table.empty:
        raise InputError(f"{what} must be a DataFrame with at least one row")
    found = normalize_columns(table, *columns, *optional)
    if absent := [column for column in columns if column not in found]:
        raise InputError(f"the table has no column {absent[0]!r}, only {list(table.columns)}")
    return found


def normalize_columns(table: pd.DataFrame, *columns: Hashable) -> pd.DataFrame:
    """The table with these names for any columns that differ from them only in case or spacing."""
    others = [name for name in table.columns if name not in columns]
    spellings: dict[Hashable, Hashable] = {}
    for column in columns:
        found = [name for name in table.columns if name == column] or [
            name for name in others if arrays.key(str(name)) == arrays.key(str(column))
        ]
        if len(found) > 1:
            raise InputError(f"the table has more than one column for {column!r}: {found}")
        spellings |= dict.fromkeys(found, column)
    return table.rename(columns=spellings)


def require_filled(table: pd.DataFrame, column: str) -> pd.Series:
    """The column's cells, of which none may be empty."""
    cells = table[column].astype(object)
    is_empty = cells.isna() | (cells == "")
    if is_empty.any():
        raise InputError(f"row {is_empty.idxmax()} has no {column}")
    return cells
