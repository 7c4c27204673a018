"""Rows of different lengths in one flat array, as in the compressed sparse row (CSR) format."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from multiagentic.solvers.arrays import Ints

Indices: TypeAlias = NDArray[np.int32]


def offsets(lengths: ArrayLike) -> Indices:
    """Row ``i`` takes the positions ``offsets[i]:offsets[i + 1]``."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)


def row_indices(row_offsets: Indices) -> Ints:
    """The row that each position belongs to."""
    return np.repeat(np.arange(len(row_offsets) - 1), np.diff(row_offsets))


def gather_rows(row_offsets: Indices, rows: Any) -> tuple[Ints, Any]:
    """All the positions of some rows, in order, and the length of each of those rows."""
    lengths = row_offsets[rows + 1] - row_offsets[rows]
    shifts = row_offsets[rows] - offsets(lengths)[:-1]
    return np.repeat(shifts, lengths) + np.arange(lengths.sum()), lengths
