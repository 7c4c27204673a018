"""The rows of CSV and TSV text, from a file that may be compressed or from standard input.

The separator is the one under which a row has the columns asked for.
"""

import csv
import functools
import io
import itertools
import json
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from pandas.io.common import get_handle

from multiagentic.solvers import InputError
from multiagentic.solvers.results import warn
from multiagentic.tables import limits
from multiagentic.tables.headers import HEAD_ROWS, Layouts, Row, find_header
from multiagentic.tables.table import Format

STANDARD_INPUT = Path("-")
_SEPARATORS = "\t;|,"  # a comma comes last, since it also stands inside numbers and text
_CHUNK_BYTES = 1 << 22
_UNPACKING_ERRORS = (
    EOFError,
    ImportError,
    ValueError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def delimited_rows(path: Path, layouts: Layouts, format: Format) -> Iterator[Row]:
    """The rows that are not blank."""
    text = read_text(path, format.encoding)
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_LENGTH))
    separator = format.separator or max(
        _SEPARATORS, key=lambda s: _separator_score(text, s, layouts, format)
    )
    line_count = text.count("\n")
    limits.require_size(path, rows=line_count - 1, cells=line_count + text.count(separator))
    if _quotes_enclose_cells(path, text, separator):
        rows = _parse_csv(text, separator, strict=True)
    else:
        rows = (line.removesuffix("\n").split(separator) for line in _lines(text))
    return ((number, row) for number, row in enumerate(rows, 1) if "".join(row).strip())


def read_text(path: Path, encoding: str) -> str:
    """Unpacked as the name's ending says. Among the UTFs, the first bytes say which it is."""
    content = _standard_input(sys.stdin.buffer) if path == STANDARD_INPUT else _unpacked(path)
    if encoding == "utf-8":
        encoding = json.detect_encoding(content)
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"there is no encoding named {encoding!r}") from None
    except UnicodeError as error:
        row = getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n") + 1
        raise InputError(
            f"{path}, row {row}: this is not {encoding} text. Name its encoding, as in "
            "--encoding cp1252"
        ) from None
    if "\0" in text:
        raise InputError(f"{path} is not {encoding} text; try --encoding utf-16-le")
    return text


def _unpacked(path: Path) -> bytes:
    try:
        with get_handle(path.absolute(), "rb", compression="infer", is_text=False) as opened:
            return _read_within_limits(path, opened.handle)
    except InputError:
        raise
    except _UNPACKING_ERRORS as error:
        raise InputError(f"{path} cannot be unpacked: {error}") from None


@functools.lru_cache(maxsize=1)
def _standard_input(stream: IO[bytes]) -> bytes:
    """Kept, since a command may read its table twice."""
    return _read_within_limits(STANDARD_INPUT, stream)


def _read_within_limits(path: Path, stream: IO[bytes]) -> bytes:
    content, line_count = io.BytesIO(), 0
    while chunk := stream.read(_CHUNK_BYTES):
        content.write(chunk)
        line_count += chunk.count(b"\n")
        limits.require_size(path, rows=line_count - 1)
        limits.require_unpacked_bytes(path, content.tell())
    return content.getvalue()


def _quotes_enclose_cells(path: Path, text: str, separator: str) -> bool:
    """Most programs write tab-separated text with no quoting, so that a quote is just a letter."""
    if '"' not in text and separator == "\t":
        return False
    reader: Any = _parse_csv(text, separator, strict=True)
    number = last_line = 0
    doubtful = None
    try:
        for number, row in enumerate(reader, 1):
            if reader.line_num > last_line + 1 and not doubtful and _joins_rows(row, separator):
                doubtful = f"{path}, row {number}: quotes enclose lines that each look like a row."
            last_line = reader.line_num
    except csv.Error as error:
        if separator == "\t":
            return False
        raise InputError(f"{path}, row {number + 1}: check the quotes ({error})") from None
    if doubtful and separator == "\t":
        warn(f"{doubtful} They were read as rows, and every quote as text.")
        return False
    if doubtful:
        warn(f"{doubtful} They were read as one cell; if they are rows, remove the quotes.")
    return True


def _joins_rows(row: list[str], separator: str) -> bool:
    """Whether each line of a row that has several would be a whole row by itself."""
    lines = filter(str.strip, separator.join(row).split("\n"))
    widths = [line.count(separator) + 1 for line in lines]
    return len(row) > 1 and len(widths) > 1 and set(widths) == {len(row)}


def _lines(text: str) -> Iterator[str]:
    # Not StringIO, which takes four bytes a letter.
    return (line[0] for line in re.finditer(r".+\n?|\n", text))


def _parse_csv(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _separator_score(text: str, separator: str, layouts: Layouts, format: Format) -> float:
    """How well a separator explains the first rows."""
    head = list(itertools.islice(_parse_csv(text[:1_000_000], separator, strict=False), HEAD_ROWS))
    widths = Counter(len(row) for row in head if len(row) > 1)
    regularity = max(widths.values(), default=0) / (HEAD_ROWS + 1)
    found = find_header(head, layouts) if format.header else None
    return regularity if found is None else len(head[found]) + regularity
