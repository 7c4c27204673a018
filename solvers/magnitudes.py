"""The sizes that numbers may have, so that no arithmetic on them overflows or vanishes.

A double holds sizes from about 1e-308 to 1e308. Each limit below leaves room for what is done
with the number. Where a number may not be tiny either, the least size is the limit's reciprocal.
"""

from collections.abc import Hashable, Iterable

import numpy as np

from multiagentic.solvers import arrays
from multiagentic.solvers.arrays import Floats, Matrix
from multiagentic.solvers.errors import InputError

COMPARED = 1e300  # only compared, or added to a few others
SUMMED = 1e200  # summed over many steps, or multiplied by a number within USUAL
SQUARED = 1e150
USUAL = 1e100  # the square of any total is still a number
FOURTH_POWER = 1e50  # such as a variance that is squared in its turn


def signed(value: object, name: str, *, limit: float = USUAL) -> float:
    return arrays.number(value, name, -limit, limit)


def nonnegative(value: object, name: str, *, limit: float = USUAL) -> float:
    return arrays.number(value, name, 0, limit)


def positive(value: object, name: str, *, limit: float = USUAL) -> float:
    return arrays.number(value, name, 1 / limit, limit)


def require_scale(data: Matrix, name: str, *, limit: float = USUAL) -> None:
    """The largest size in ``data`` must be 0, or between ``1 / limit`` and ``limit``."""
    size = float(abs(data).max()) if data.size else 0.0
    if size and not 1 / limit <= size <= limit:
        raise InputError(
            f"the {name} reach a size of {size:.3g}, which is not between {1 / limit:g} and "
            f"{limit:g}; change their unit"
        )


def require_column_scales(X: Floats, names: Iterable[Hashable]) -> None:
    for name, size in zip(names, np.abs(X).max(axis=0, initial=0), strict=True):
        require_scale(size, f"numbers in the column {name!r}")
