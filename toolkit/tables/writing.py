"""Write a table so that a spreadsheet shows every name as text."""

import io
import math
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.saving import replacing
from multiagentic.solvers import InputError
from multiagentic.tables.table import Format

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
_SHEET_ROWS = 2**20 - 1  # under the header
_SHEET_COLUMNS = 2**14


def write_table(
    frame: pd.DataFrame, path: str | os.PathLike[str], format: Format | None = None
) -> None:
    """The columns of ``frame``, without its index. An old file is replaced only on success."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: a table's file name must end in {', '.join(SUFFIXES)}")
    if suffix == ".xlsx" and (len(frame) > _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS):
        raise InputError(
            f"{path}: a sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns, but the "
            f"table has {len(frame):,} and {frame.shape[1]:,}; write a .csv or .parquet file"
        )
    with replacing(path) as draft:
        if suffix == ".parquet":
            frame.to_parquet(draft, index=False)
        elif suffix == ".xlsx":
            draft.write_bytes(_workbook(frame))
        else:
            _write_text(frame, draft, format or Format())


def _write_text(frame: pd.DataFrame, path: Path, format: Format) -> None:
    def written(cell: Any) -> Any:
        if isinstance(cell, str):
            return f"'{cell}" if re.match(r"\s*[-+=@]", cell) else cell
        # pandas' own ``decimal`` passes over the numbers in a column that also has text.
        if format.decimal != "." and isinstance(cell, float | np.floating) and math.isfinite(cell):
            return str(cell).replace(".", format.decimal)
        return cell

    usual = "\t" if path.suffix == ".tsv" else ";" if format.decimal == "," else ","
    cells = frame.map(written).rename(columns=written)
    cells.to_csv(path, index=False, sep=format.separator or usual, encoding=format.encoding)


def _workbook(frame: pd.DataFrame) -> bytes:
    """Built in memory, so that a full disk can fail only the one write of its bytes."""
    content = io.BytesIO()
    settings = {"options": {"in_memory": True}}
    with pd.ExcelWriter(content, engine="xlsxwriter", engine_kwargs=settings) as writer:
        quoted = writer.book.add_format({"quote_prefix": True})

        def write_text(sheet: Any, row: int, column: int, text: str, *_: Any) -> Any:
            text = re.sub("[\0-\x08\x0b-\x1f]", "\ufffd", re.sub("\r\n?", "\n", text))
            style = quoted if text.startswith(tuple("-+=@")) else None
            return sheet.write_string(row, column, text, style) if text else 0

        writer.book.add_worksheet("Sheet1").add_write_handler(str, write_text)
        frame.to_excel(writer, sheet_name="Sheet1", index=False)
    return content.getvalue()
