"""Choices between lotteries, in a file."""

import numpy as np
import pandas as pd

from multiagentic.models.answers import readings
from multiagentic.planning.files import name_column
from multiagentic.solvers.aliases import FilePath
from multiagentic.solvers.arrays import Floats
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table


def read_choices(path: FilePath, format: Format) -> pd.DataFrame:
    """``chosen`` holds yes and no, or numbers. ``person`` and ``count`` may be absent."""
    names, numbers = ["trial", "lottery"], ["outcome", "probability"]
    table = read_table(path, [(*names, *numbers, "chosen")], format)
    if table.has("person"):
        names.append("person")
    if table.has("count"):
        numbers.append("count")
    frame = pd.DataFrame({name: name_column(table, name) for name in names})
    return frame.assign(**{name: table.numbers(name) for name in numbers}, chosen=_chosen(table))


def _chosen(table: Table) -> Floats:
    cells = table.names("chosen")
    signs = readings(cells.to_numpy(dtype=object))
    if signs.all():
        return np.where(signs > 0, 1.0, 0.0)
    is_word = ~cells.str.contains(r"\d").to_numpy(dtype=bool)
    if (is_word & (signs == 0)).any():
        row = cells.index[(is_word & (signs == 0)).argmax()]
        raise table.error(row, "chosen", f"{cells[row]!r} is neither yes nor no")
    return table.numbers("chosen")
