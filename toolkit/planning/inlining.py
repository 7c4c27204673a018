"""The decorator for small kernels that other kernels call in their inner loops."""

from collections.abc import Callable
from typing import Any, TypeVar

from multiagentic.solvers.compiling import cached

F = TypeVar("F", bound=Callable[..., Any])


def inlined_kernel(function: F) -> F:
    """As ``kernel``, but it can neither allocate nor return an array.

    It then counts no references to its arguments. For a stage's many arrays, that counting takes
    longer than a backup of a small region.
    """
    return cached(function, forceinline=True, _nrt=False)
