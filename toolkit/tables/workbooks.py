"""The rows of an xlsx workbook, as text. A sheet is streamed, so an empty stretch costs nothing."""

import contextlib
import itertools
import zipfile
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL

from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import key
from multiagentic.tables import limits
from multiagentic.tables.headers import HEAD_ROWS, Layouts, Row, find_header
from multiagentic.tables.table import UNSAVED_FORMULA, Format


def workbook_rows(path: Path, layouts: Layouts, format: Format) -> Iterator[Row]:
    """The rows that are not blank, each up to its last filled cell. An error is its code."""
    try:
        with zipfile.ZipFile(path) as archive:
            limits.require_unpacked_bytes(path, sum(part.file_size for part in archive.infolist()))
        with _opened(path, data_only=True) as sheets:
            name = _choose_sheet(path, sheets, layouts, format)
            yield from _sheet_rows(path, sheets[name], format)
    except InputError:
        raise
    except (ValueError, LookupError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not an xlsx workbook: {error}") from None


@contextlib.contextmanager
def _opened(path: Path, *, data_only: bool) -> Iterator[dict[str, Any]]:
    """The sheets by name, with either the saved values of formulas or the formulas."""
    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=data_only, keep_links=False)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # or else every row is padded to the farthest cell of any
        yield {sheet.title: sheet for sheet in book.worksheets}


def _choose_sheet(path: Path, sheets: dict[str, Any], layouts: Layouts, format: Format) -> str:
    if format.sheet is not None:
        chosen = [name for name in sheets if key(name) == key(format.sheet)]
    elif len(sheets) == 1:
        chosen = list(sheets)
    else:
        heads = {
            name: [row for _, row in itertools.islice(_sheet_rows(path, sheet, format), HEAD_ROWS)]
            for name, sheet in sheets.items()
        }
        chosen = [name for name, head in heads.items() if find_header(head, layouts) is not None]
        if not chosen:  # the first sheet then shows in the error which columns are missing
            filled = [name for name, head in heads.items() if head]
            chosen = filled[:1] if format.header else filled
    if len(chosen) != 1:
        raise InputError(f"{path} has the sheets {', '.join(sheets)}; name the one with --sheet")
    return chosen[0]


def _sheet_rows(path: Path, sheet: Any, format: Format) -> Iterator[Row]:
    cell_count = letter_count = 0
    with contextlib.closing(_formula_rows(path, sheet.title)) as formula_rows:
        for number, cells in enumerate(sheet.iter_rows(), 1):
            cell_count += len(cells)
            limits.require_size(path, rows=number, cells=cell_count)
            if not cells:
                continue
            stored = [cell for cell in cells if cell is not EMPTY_CELL]
            texts = {cell.column: _cell_text(cell.value, format) for cell in stored}
            # A formula that gave empty text has the type "str"; one that was never run has "n".
            blank = [cell.column for cell in stored if cell.value is None and cell.data_type == "n"]
            if blank:
                formulas = next(found for place, found in formula_rows if place == number)
                unsaved = (column for column in blank if formulas[column - 1] is not None)
                texts |= dict.fromkeys(unsaved, UNSAVED_FORMULA)
            letter_count += sum(map(len, texts.values()))
            limits.require_unpacked_bytes(path, letter_count)
            if width := max((column for column, text in texts.items() if text.strip()), default=0):
                yield number, [texts.get(column, "") for column in range(1, width + 1)]


def _formula_rows(path: Path, name: str) -> Generator[tuple[int, Any], None, None]:
    """A second pass over the sheet, which starts only if a row is asked for."""
    with _opened(path, data_only=False) as sheets:
        yield from enumerate(sheets[name].iter_rows(values_only=True), 1)


def _cell_text(value: Any, format: Format) -> str:
    """A workbook's number is written with the decimal mark that will be expected of text."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else repr(value).replace(".", format.decimal)
    return "" if value is None else str(value)
