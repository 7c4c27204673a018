"""Choices between lotteries, in a file."""

import pandas as pd

from multiagentic.models.answers import readings
from multiagentic.planning.files import name_column
from multiagentic.solvers.aliases import FilePath
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format


def read_choices(path: FilePath, format: Format) -> pd.DataFrame:
    """``chosen`` may be written as yes and no."""
    names, numbers = ("trial", "lottery"), ("outcome", "probability")
    table = read_table(path, [(*names, *numbers, "chosen")], format)
    cells = name_column(table, "chosen")
    signs = readings(cells.to_numpy(dtype=object))
    if not signs.all():
        row = cells.index[(signs == 0).argmax()]
        raise table.error(row, "chosen", f"{cells[row]!r} is neither yes nor no")
    frame = pd.DataFrame({name: name_column(table, name) for name in names})
    return frame.assign(**{name: table.numbers(name) for name in numbers}, chosen=signs > 0)
