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
_HEAD = 50
_BLOCK = 5000  # rows
_MOST_PACKED = 1000  # columns; beyond, the cost of each column outweighs that of its cells


def read_table(path: str | os.PathLike[str], layouts: Layouts, format: Format) -> Table:
    """Read a table whose header has all the columns of one of ``layouts``."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_BYTES / 1e9:g} GB")
        if path.suffix.lower() in (".parquet", ".pq"):
            return _parquet(path, layouts, format)
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise InputError(f"{path}: save this spreadsheet as .xlsx or .csv")
        is_book = path.suffix.lower() in (".xlsx", ".xlsm")
        rows = _sheet(path, layouts, format) if is_book else _text(path, layouts, format)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    return _table(path, rows, layouts, format)


def _text(path: Path, layouts: Layouts, format: Format) -> Iterable[list[str]]:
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
    separator = format.separator or max(_SEPARATORS, key=lambda s: _fit(text, s, layouts, format))
    row = 1
    try:
        for _ in _split(text, separator, strict=True):
            row += 1
    except csv.Error as error:
        if separator == "\t":  # most programs write tab-separated text with no quoting at all
            return (line.split("\t") for line in text.split("\n"))
        raise InputError(f"{path}, row {row}: check the quotes ({error})") from None
    return _split(text, separator, strict=True)


def _split(text: str, separator: str, *, strict: bool) -> Iterable[list[str]]:
    lines = (
        line[0] for line in re.finditer(r".*\n|.+", text)
    )  # StringIO takes four bytes a letter
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _fit(text: str, separator: str, layouts: Layouts, format: Format) -> float:
    """How well a separator explains the first rows."""
    try:
        head = list(itertools.islice(_split(text[:1_000_000], separator, strict=False), _HEAD))
    except csv.Error:
        return 0
    widths = Counter(len(row) for row in head if len(row) > 1)
    regular = max(widths.values(), default=0) / (_HEAD + 1)
    found = _header(head, layouts) if format.header else None
    return regular if found is None else len(head[found]) + regular


def _sheet(path: Path, layouts: Layouts, format: Format) -> Cells:
    try:
        book = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except (ValueError, KeyError, SyntaxError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not an xlsx workbook: {error}") from None
    sheets = {
        name: [[_cell(value, format) for value in row] for row in frame.to_numpy().tolist()]
        for name, frame in book.items()
    }
    if format.sheet is not None:
        chosen = [name for name in sheets if key(name) == key(format.sheet)]
    else:
        chosen = [name for name, rows in sheets.items() if _header(rows, layouts) is not None]
        chosen = (
            chosen
            or [name for name, rows in sheets.items() if rows][: 1 if format.header else None]
        )
    if len(chosen) != 1:
        raise InputError(f"{path} has the sheets {', '.join(sheets)}; name the one with --sheet")
    return sheets[chosen[0]]


def _cell(value: Any, format: Format) -> str:
    """A workbook's number is written with the decimal mark that will be expected of text."""
    return repr(value).replace(".", format.decimal) if isinstance(value, float) else str(value)


def _parquet(path: Path, layouts: Layouts, format: Format) -> Table:
    try:
        frame = pd.read_parquet(path)
    except ValueError as error:
        raise InputError(f"{path} is not a Parquet file: {error}") from None
    frame = frame.reset_index(drop=frame.index.names == [None])
    names = [str(name).strip() for name in frame.columns]
    if _header([names], layouts) is None:
        raise _no_header(path, names, layouts)
    frame = frame.set_axis(names, axis=1).set_axis(range(1, len(frame) + 1)).dropna(how="all")
    return Table(path, frame, format)


def _header(rows: Cells, layouts: Layouts) -> int | None:
    filled = (place for place, row in enumerate(rows) if any(cell.strip() for cell in row))
    head = list(itertools.islice(filled, _HEAD))
    is_one_column = () in layouts and all(_used(rows[place]) == 1 for place in head)
    best, width = None, 0 if is_one_column else 1
    for place in head:
        names = {key(cell) for cell in rows[place]} - {""}
        if len(names) > width and any(names >= set(map(key, layout)) for layout in layouts):
            best, width = place, _used(rows[place])  # a wider one may follow a title
    return best


def _table(path: Path, rows: Iterable[list[str]], layouts: Layouts, format: Format) -> Table:
    filled = ((number, row) for number, row in enumerate(rows, 1) if "".join(row).strip())
    first = list(itertools.islice(filled, _HEAD))
    if not (head := [row for _, row in first]):
        raise InputError(f"{path} is empty")
    if not format.header:
        names = list(format.columns or map(str, range(1, _used(head[0]) + 1)))
        if _header([names], layouts) is None:
            raise _no_header(path, names, layouts)
    elif (place := _header(head, layouts)) is None:
        raise _no_header(path, max(head[:5], key=_used), layouts)
    else:
        names, first = [cell.strip() for cell in head[place]], first[place + 1 :]
    frame = _frame(path, itertools.chain(first, filled), width := _used(names))
    kept = [i for i in range(width) if names[i] or "".join(frame[i]).strip()]
    unnamed = tuple(str(i + 1) for i in kept if not names[i])
    frame = frame[kept].set_axis([names[i] or str(i + 1) for i in kept], axis=1)
    return Table(path, frame, format, unnamed)


def _frame(path: Path, rows: Iterator[tuple[int, list[str]]], width: int) -> pd.DataFrame:
    """Built block by block, since a packed column takes a fraction of the memory of its cells."""
    blocks: list[pd.DataFrame] = []
    kind = str if width <= _MOST_PACKED else object
    while (block := dict(itertools.islice(rows, _BLOCK))) or not blocks:
        for number, row in block.items():
            if len(row) != width and not _used(row) <= width <= len(row):
                hint = "; quote any cell with a comma in it, a decimal comma too"
                raise InputError(
                    f"{path}, row {number}: {_used(row)} cells, but there are {width} columns"
                    + hint * (len(row) > width)
                )
        cells = [row[:width] for row in block.values()]
        blocks.append(pd.DataFrame(cells, index=list(block), columns=range(width), dtype=kind))
    return pd.concat(blocks)


def _used(row: Sequence[str]) -> int:
    """The number of cells up to the last that is not blank."""
    return max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)


def _no_header(path: Path, names: Sequence[str], layouts: Layouts) -> InputError:
    wanted = "; or ".join(", ".join(layout) for layout in layouts)
    found = ", ".join(repr(name[:40]) for name in names[:20]) + ", …" * (len(names) > 20)
    return InputError(
        f"{path} needs the columns {wanted}. It has {found}. If the file has no header, give "
        "--no-header (columns are then 1, 2, …) or --columns; for an unusual separator, --separator"
    )
