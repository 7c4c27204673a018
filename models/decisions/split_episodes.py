"""Rows of a log that a damaged id has split from their episode."""

import numpy as np
import pandas as pd

from multiagentic.solvers.arrays import Bools


def split_episode_notes(ids: pd.DataFrame, continues: Bools) -> tuple[str, ...]:
    """A note on single rows whose ``ids`` part them from a neighbour that they seem to go with.

    ``ids`` has the log's rows in their own order. ``continues`` says of each row whether its other
    cells continue the row before. A log whose episodes are interleaved shows nothing.
    """
    codes = ids.groupby(list(ids.columns), sort=False, dropna=False).ngroup().to_numpy()
    is_boundary = np.r_[True, np.diff(codes) != 0, True]
    is_single = is_boundary[:-1] & is_boundary[1:]
    if is_single.mean() >= 0.5:
        return ()
    is_joined = np.r_[False, continues[1:], False]
    is_inside = np.r_[False, codes[:-2] == codes[2:], False]
    rows = ids.index[is_single & (is_joined[:-1] | is_joined[1:] | is_inside)]
    if not len(rows):
        return ()
    others = f" So may {len(rows) - 1:,} more." if len(rows) > 1 else ""
    return (
        f"Row {rows[0]} seems to go with a row beside it, but was read apart, since its "
        f"{' or '.join(map(str, ids.columns))} differs. That cell may be damaged.{others}",
    )
