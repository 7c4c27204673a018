"""CSV, TSV, xlsx and Parquet files, as people and spreadsheets save them.

The header is the first row that has the columns asked for, and the separator is the one under
which such a row exists. Cells stay text until a job says what it wants of a column.
"""

import csv
import itertools
import os
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import key
from multiagentic.tables.table import Format, Table

Cells: TypeAlias = list[list[str]]
Layouts: TypeAlias = Sequence[Sequence[str]]
MAX_BYTES = 2 * 10**9
_SEPARATORS = "\t;|,"  # a comma comes last, since it also stands inside numbers and text
_HEAD_ROWS = 50  # in which the header is looked for
_BLOCK_ROWS = 5000
_MAX_PACKED_COLUMNS = 1000  # beyond, the cost of each column outweighs that of its cells


def read_table(path: str | os.PathLike[str], layouts: Layouts, format: Format) -> Table:
    """Read a table whose header has all the columns of one of ``layouts``."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_BYTES / 1e9:g} GB")
        if path.suffix.lower() in (".parquet", ".pq"):
            return _read_parquet(path, layouts, format)
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise InputError(f"{path}: save this spreadsheet as .xlsx or .csv")
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            rows: Iterable[list[str]] = _workbook_rows(path, layouts, format)
        else:
            rows = _text_rows(path, layouts, format)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    return _table_from_rows(path, rows, layouts, format)


def _text_rows(path: Path, layouts: Layouts, format: Format) -> Iterable[list[str]]:
    try:
        text = path.read_text(encoding=format.encoding).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"there is no encoding named {format.encoding!r}") from None
    except UnicodeError as error:
        row = getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n") + 1
        raise InputError(
            f"{path}, row {row}: this is not {format.encoding} text. Name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16 (utf-16-le if it has no byte-order mark)"
        ) from None
    if "\0" in text:
        raise InputError(f"{path} is not {format.encoding} text; try --encoding utf-16-le")
    separator = format.separator or max(
        _SEPARATORS, key=lambda s: _separator_score(text, s, layouts, format)
    )
    row = 1
    try:
        for _ in _parse_csv(text, separator, strict=True):
            row += 1
    except csv.Error as error:
        if separator == "\t":  # most programs write tab-separated text with no quoting at all
            return (line.split("\t") for line in text.split("\n"))
        raise InputError(f"{path}, row {row}: check the quotes ({error})") from None
    return _parse_csv(text, separator, strict=True)


def _parse_csv(text: str, separator: str, *, strict: bool) -> Iterable[list[str]]:
    # Not StringIO, which takes four bytes a letter.
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _separator_score(text: str, separator: str, layouts: Layouts, format: Format) -> float:
    """How well a separator explains the first rows."""
    try:
        head = list(
            itertools.islice(_parse_csv(text[:1_000_000], separator, strict=False), _HEAD_ROWS)
        )
    except csv.Error:
        return 0
    widths = Counter(len(row) for row in head if len(row) > 1)
    regularity = max(widths.values(), default=0) / (_HEAD_ROWS + 1)
    found = _find_header(head, layouts) if format.header else None
    return regularity if found is None else len(head[found]) + regularity


def _workbook_rows(path: Path, layouts: Layouts, format: Format) -> Cells:
    try:
        book = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except (ValueError, KeyError, SyntaxError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not an xlsx workbook: {error}") from None
    sheets = {
        name: [[_cell_text(value, format) for value in row] for row in frame.to_numpy().tolist()]
        for name, frame in book.items()
    }
    if format.sheet is not None:
        chosen = [name for name in sheets if key(name) == key(format.sheet)]
    else:
        chosen = [name for name, rows in sheets.items() if _find_header(rows, layouts) is not None]
        if not chosen:  # the first sheet then shows in the error which columns are missing
            filled = [name for name, rows in sheets.items() if rows]
            chosen = filled[:1] if format.header else filled
    if len(chosen) != 1:
        raise InputError(f"{path} has the sheets {', '.join(sheets)}; name the one with --sheet")
    return sheets[chosen[0]]


def _cell_text(value: Any, format: Format) -> str:
    """A workbook's number is written with the decimal mark that will be expected of text."""
    return repr(value).replace(".", format.decimal) if isinstance(value, float) else str(value)


def _read_parquet(path: Path, layouts: Layouts, format: Format) -> Table:
    try:
        frame = pd.read_parquet(path)
    except ValueError as error:
        raise InputError(f"{path} is not a Parquet file: {error}") from None
    frame = frame.reset_index(drop=frame.index.names == [None])
    names = [str(name).strip() for name in frame.columns]
    if _find_header([names], layouts) is None:
        raise _missing_columns_error(path, names, layouts)
    frame = frame.set_axis(names, axis=1).set_axis(range(1, len(frame) + 1)).dropna(how="all")
    return Table(path, frame, format)


def _find_header(rows: Cells, layouts: Layouts) -> int | None:
    """The position of the header row, if there is one."""
    filled = (position for position, row in enumerate(rows) if any(cell.strip() for cell in row))
    head = list(itertools.islice(filled, _HEAD_ROWS))
    is_one_column = () in layouts and all(_filled_width(rows[position]) == 1 for position in head)
    best = None
    width = 0 if is_one_column else 1
    for position in head:
        names = {key(cell) for cell in rows[position]} - {""}
        if len(names) > width and any(names >= set(map(key, layout)) for layout in layouts):
            best, width = position, _filled_width(rows[position])  # a wider one may follow a title
    return best


def _table_from_rows(
    path: Path, rows: Iterable[list[str]], layouts: Layouts, format: Format
) -> Table:
    filled = ((number, row) for number, row in enumerate(rows, 1) if "".join(row).strip())
    first = list(itertools.islice(filled, _HEAD_ROWS))
    head = [row for _, row in first]
    if not head:
        raise InputError(f"{path} is empty")
    if not format.header:
        names = list(format.columns or map(str, range(1, _filled_width(head[0]) + 1)))
        if _find_header([names], layouts) is None:
            raise _missing_columns_error(path, names, layouts)
    else:
        position = _find_header(head, layouts)
        if position is None:
            raise _missing_columns_error(path, max(head[:5], key=_filled_width), layouts)
        names = [cell.strip() for cell in head[position]]
        first = first[position + 1 :]
    width = _filled_width(names)
    frame = _build_frame(path, itertools.chain(first, filled), width)
    kept = [i for i in range(width) if names[i] or "".join(frame[i]).strip()]
    unnamed = tuple(str(i + 1) for i in kept if not names[i])
    frame = frame[kept].set_axis([names[i] or str(i + 1) for i in kept], axis=1)
    return Table(path, frame, format, unnamed)


def _build_frame(path: Path, rows: Iterator[tuple[int, list[str]]], width: int) -> pd.DataFrame:
    """Built block by block, since a packed column takes a fraction of the memory of its cells."""
    blocks: list[pd.DataFrame] = []
    dtype = str if width <= _MAX_PACKED_COLUMNS else object
    while (block := dict(itertools.islice(rows, _BLOCK_ROWS))) or not blocks:
        for number, row in block.items():
            if len(row) != width and not _filled_width(row) <= width <= len(row):
                fault = f"{_filled_width(row)} cells, but there are {width} columns"
                if len(row) > width:
                    fault += "; quote any cell with a comma in it, a decimal comma too"
                raise InputError(f"{path}, row {number}: {fault}")
        cells = [row[:width] for row in block.values()]
        blocks.append(pd.DataFrame(cells, index=list(block), columns=range(width), dtype=dtype))
    return pd.concat(blocks)


def _filled_width(row: Sequence[str]) -> int:
    """The number of cells up to the last that is not blank."""
    return max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)


def _missing_columns_error(path: Path, names: Sequence[str], layouts: Layouts) -> InputError:
    wanted = "; or ".join(", ".join(layout) for layout in layouts)
    found = ", ".join(repr(name[:40]) for name in names[:20])
    if len(names) > 20:
        found += ", …"
    return InputError(
        f"{path} needs the columns {wanted}. It has {found}. If the file has no header, give "
        "--no-header (columns are then 1, 2, …) or --columns; for an unusual separator, --separator"
    )
