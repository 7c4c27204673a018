"""A log of feedback on segments, in a file."""

import numpy as np
import pandas as pd

from multiagentic.models.answers import readings
from multiagentic.planning.files import errors_naming, name_column
from multiagentic.solvers.aliases import FilePath
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, require_one_spelling


def read_log(path: FilePath, feedback: str, format: Format) -> pd.DataFrame:
    """Binary feedback may be written as yes and no."""
    table = read_table(path, [("segment", "state", "feedback")], format)
    table.warn_of_copies()
    named = filter(table.has, ("episode", "segment", "state", "action"))
    frame = pd.DataFrame({name: name_column(table, name) for name in named})
    with errors_naming(path):
        for name in frame:
            require_one_spelling(frame[name].unique().tolist())
    if feedback != "binary":
        return frame.assign(feedback=table.numbers("feedback", missing=True))
    cells = name_column(table, "feedback")
    signs = readings(cells.to_numpy(dtype=object))
    is_unreadable = (cells != "") & (signs == 0)
    if is_unreadable.any():
        row = is_unreadable.idxmax()
        raise table.error(row, "feedback", f"{cells[row]!r} is neither yes nor no")
    return frame.assign(feedback=np.where(signs == 0, np.nan, signs > 0))
