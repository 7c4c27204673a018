"""Users' names for states and actions, and their positions in our arrays."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Ints

_MOST_NAMES_SHOWN = 6


def name_index(names: Any, title: str) -> pd.Index:
    """Users' names as an index. Tuples stay whole."""
    return pd.Index(list(names), name=title, tupleize_cols=False)


def name_at(names: pd.Index, position: Any) -> Hashable:
    """A name as Python prints it, not as NumPy does."""
    name: Hashable = names[[position]].tolist()[0]
    return name


def some_names(names: Any, most: int = 4) -> str:
    """The first few, and how many more there are."""
    shown = ", ".join(map(str, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def positions_of(names: pd.Index, wanted: Any, what: str) -> Ints:
    """Where each wanted name stands in ``names``. An error blames ``what`` for an unknown one."""
    wanted = name_index(wanted, "")
    positions = names.get_indexer(wanted)
    if (positions < 0).any():
        shown = ", ".join(map(repr, names[:_MOST_NAMES_SHOWN].tolist()))
        if len(names) > _MOST_NAMES_SHOWN:
            shown += ", …"
        raise InputError(
            f"{what} names the {names.name} {name_at(wanted, positions.argmin())!r}, which is not "
            f"among {shown}"
        )
    return np.asarray(positions, dtype=np.int64)
