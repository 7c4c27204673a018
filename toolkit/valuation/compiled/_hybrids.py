"""Rows that mix the one to explain with background rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from multiagentic.solvers.arrays import Bools, Ints
from multiagentic.solvers.compiling import kernel


@kernel
def mix(rows: NDArray[Any], sources: Ints, kept: Bools) -> NDArray[Any]:
    """``np.where(kept, rows[0], rows[sources])``, which takes longer than a linear model does."""
    hybrids = np.empty(kept.shape, dtype=rows.dtype)
    for i in range(len(sources)):
        own, other, mask, hybrid = rows[0], rows[sources[i]], kept[i], hybrids[i]
        for j in range(len(mask)):
            if_kept, otherwise = own[j], other[j]  # read first, so that no branch is needed
            hybrid[j] = if_kept if mask[j] else otherwise
    return hybrids
