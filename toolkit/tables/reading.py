"""CSV, TSV, xlsx and Parquet files, as people and spreadsheets save them.

Cells stay text until a job says what it wants of a column.
"""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow

from multiagentic.solvers import InputError
from multiagentic.solvers.results import warn
from multiagentic.tables import limits
from multiagentic.tables.delimited import STANDARD_INPUT, delimited_rows
from multiagentic.tables.headers import (
    HEAD_ROWS,
    Layouts,
    Row,
    filled_width,
    find_header,
    missing_columns_error,
)
from multiagentic.tables.table import Format, Table

_WORKBOOKS = (".xlsx", ".xlsm")
_BLOCK_ROWS = 5000
_MAX_PACKED_COLUMNS = 1000  # beyond, the cost of each column outweighs that of its cells


def read_table(path: str | os.PathLike[str], layouts: Layouts, format: Format) -> Table:
    """Read a table whose header has all the columns of one of ``layouts``."""
    path = Path(path)
    suffix = path.suffix.lower()
    try:
        if path != STANDARD_INPUT:
            limits.require_bytes(path, path.stat().st_size)
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path, layouts, format)
        if suffix in (".xls", ".ods", ".numbers"):
            raise InputError(f"{path}: save this spreadsheet as .xlsx or .csv")
        if suffix in _WORKBOOKS:
            from multiagentic.tables.workbooks import workbook_rows

            return _table_from_rows(path, workbook_rows(path, layouts, format), layouts, format)
        return _table_from_rows(path, delimited_rows(path, layouts, format), layouts, format)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def _read_parquet(path: Path, layouts: Layouts, format: Format) -> Table:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            rows = file.metadata.num_rows
            limits.require_size(path, rows=rows, cells=rows * file.metadata.num_columns)
            batches, size = [], 0
            for batch in file.iter_batches(_BLOCK_ROWS):
                batches.append(batch)
                size += batch.nbytes
                limits.require_unpacked_bytes(path, size)
            frame = pyarrow.Table.from_batches(batches, file.schema_arrow).to_pandas()
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path} is not a Parquet file: {error}") from None
    frame = frame.reset_index(drop=frame.index.names == [None])
    names = [str(name).strip() for name in frame.columns]
    if find_header([names], layouts) is None:
        raise missing_columns_error(path, names, layouts)
    frame = frame.set_axis(names, axis=1).set_axis(range(1, len(frame) + 1)).dropna(how="all")
    return Table(path, frame, format)


def _table_from_rows(path: Path, filled: Iterator[Row], layouts: Layouts, format: Format) -> Table:
    first = list(itertools.islice(filled, HEAD_ROWS))
    head = [row for _, row in first]
    if not head:
        raise InputError(f"{path} is empty")
    if not format.header:
        is_text = path.suffix.lower() not in _WORKBOOKS
        if is_text and len(head) > 2 and len(head[0]) == 1 < min(map(len, head[1:])):
            title_row, (title,) = first.pop(0)
            warn(f"{path}, row {title_row}: {title[:40]!r} was taken for a title, and left out.")
        names = list(format.columns or map(str, range(1, filled_width(first[0][1]) + 1)))
        if find_header([names], layouts) is None:
            raise missing_columns_error(path, names, layouts)
    else:
        position = find_header(head, layouts)
        if position is None:
            raise missing_columns_error(path, max(head[:5], key=filled_width), layouts)
        names = [cell.strip() for cell in head[position]]
        first = first[position + 1 :]
    width = filled_width(names)
    frame = _build_frame(path, itertools.chain(first, filled), width)
    kept = [i for i in range(width) if names[i] or "".join(frame[i]).strip()]
    unnamed = tuple(str(i + 1) for i in kept if not names[i])
    frame = frame[kept].set_axis([names[i] or str(i + 1) for i in kept], axis=1)
    return Table(path, frame, format, unnamed)


def _build_frame(path: Path, rows: Iterator[Row], width: int) -> pd.DataFrame:
    """Built block by block, since a packed column takes a fraction of the memory of its cells."""
    blocks: list[pd.DataFrame] = []
    dtype = str if width <= _MAX_PACKED_COLUMNS else object
    row_count = 0
    while (block := dict(itertools.islice(rows, _BLOCK_ROWS))) or not blocks:
        row_count += len(block)
        limits.require_size(path, cells=row_count * width)
        cells = [
            row if len(row) == width else _fit_row(path, number, row, width)
            for number, row in block.items()
        ]
        blocks.append(pd.DataFrame(cells, index=list(block), columns=range(width), dtype=dtype))
    return pd.concat(blocks)


def _fit_row(path: Path, number: int, row: list[str], width: int) -> list[str]:
    """A sheet's row ends at its last filled cell, but a short line of text has lost some."""
    if path.suffix.lower() in _WORKBOOKS:
        from openpyxl.utils import get_column_letter

        if len(row) < width:
            return row + [""] * (width - len(row))
        fault = (
            f"the cell {get_column_letter(len(row))}{number} lies outside the table's {width} "
            "columns; clear it, or give its column a heading"
        )
    elif filled_width(row) <= width <= len(row):
        return row[:width]
    else:
        fault = f"{filled_width(row)} cells, but there are {width} columns"
        if len(row) > width:
            fault += "; quote any cell with a comma in it, a decimal comma too"
    raise InputError(f"{path}, row {number}: {fault}")
