"""Write a table so that a spreadsheet shows every name as text."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

from multiagentic.saving import replacing
from multiagentic.solvers import InputError
from multiagentic.tables.table import Format

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")


def write_table(
    frame: pd.DataFrame, path: str | os.PathLike[str], format: Format | None = None
) -> None:
    """The columns of ``frame``, without its index. An old file is replaced only on success."""
    path = Path(path)
    format = format or Format()
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: a table's file name must end in {', '.join(SUFFIXES)}")
    with replacing(path) as draft:
        if suffix == ".parquet":
            frame.to_parquet(draft, index=False)
        elif suffix == ".xlsx":
            _write_workbook(frame, draft)
        else:
            separator = format.separator or ("\t" if suffix == ".tsv" else ",")
            escaped = frame.map(_escape_formula).rename(columns=_escape_formula)
            escaped.to_csv(draft, index=False, sep=separator, encoding=format.encoding)


def _escape_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[-+=@]", cell) else cell


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        frame.replace(ILLEGAL_CHARACTERS_RE, "\ufffd", regex=True).to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"
                    cell.quotePrefix = cell.value.startswith(tuple("-+=@"))
