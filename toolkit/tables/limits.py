"""How large a table may be. A small file can hold a huge one, so the count is of what it holds."""

from pathlib import Path

from multiagentic.solvers import InputError

MAX_BYTES = 2 * 10**9
MAX_ROWS = 10**7
MAX_CELLS = 5 * 10**7
MAX_CELL_LENGTH = 2 * 10**7
_SMALL_FILE = 5 * 10**7  # bytes, below which every count is limited
_UNPACKED_BYTES = 3 * 10**8  # to which any file may unpack
_UNPACKED_RATIO = 20  # and to so many times its size


def require_size(path: Path, *, rows: int = 0, cells: int = 0) -> None:
    """A file that spends a byte on each is as large as it looks, and only its bytes are limited."""
    for count, limit, unit in ((rows, MAX_ROWS, "rows"), (cells, MAX_CELLS, "cells")):
        if count > limit and not (
            path.is_file() and path.stat().st_size >= max(count, _SMALL_FILE)
        ):
            raise InputError(
                f"{path} is past the limit of {limit:,} {unit}; keep only the rows and columns "
                "that are needed"
            )


def require_bytes(path: Path, count: int) -> None:
    if count > MAX_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_BYTES / 1e9:g} GB")


def require_unpacked_bytes(path: Path, count: int) -> None:
    require_bytes(path, count)
    if count > _UNPACKED_BYTES and path.is_file() and count > _UNPACKED_RATIO * path.stat().st_size:
        raise InputError(
            f"{path} unpacks past the limit of {_UNPACKED_BYTES / 1e6:g} MB and {_UNPACKED_RATIO} "
            "times its size; if it is meant to be so large, save it as plain CSV"
        )
