"""The header is the first row that has the columns asked for. A title may stand above it."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import key

Row: TypeAlias = tuple[int, list[str]]  # its number in the file, and its cells
Layouts: TypeAlias = Sequence[Sequence[str]]
HEAD_ROWS = 50  # in which the header is looked for


def find_header(rows: Sequence[list[str]], layouts: Layouts) -> int | None:
    """The position of the header row, if there is one."""
    filled = (position for position, row in enumerate(rows) if any(cell.strip() for cell in row))
    head = list(itertools.islice(filled, HEAD_ROWS))
    is_one_column = () in layouts and all(filled_width(rows[position]) == 1 for position in head)
    best = None
    width = 0 if is_one_column else 1
    for position in head:
        names = {key(cell) for cell in rows[position]} - {""}
        if len(names) > width and any(names >= set(map(key, layout)) for layout in layouts):
            best, width = position, filled_width(rows[position])  # a wider one may follow a title
    return best


def filled_width(row: Sequence[str]) -> int:
    """The number of cells up to the last that is not blank."""
    return max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)


def missing_columns_error(path: Path, names: Sequence[str], layouts: Layouts) -> InputError:
    wanted = "; or ".join(", ".join(layout) for layout in layouts)
    found = ", ".join(repr(name[:40]) for name in names[:20])
    if len(names) > 20:
        found += ", …"
    return InputError(
        f"{path} needs the columns {wanted}. It has {found}. If the file has no header, give "
        "--no-header (columns are then 1, 2, …) or --columns; for an unusual separator, --separator"
    )
