"""The decorators for compiled kernels. Importing this module loads numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])
_REORDER = {"reassoc", "contract", "nsz"}


def _compiler(**options: Any) -> Any:
    return numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)


def cached(function: F, **options: Any) -> F:
    """Compile on first use, and cache on disk if numba finds a folder that it can write to."""
    try:
        return cast(F, _compiler(cache=True, **options)(function))
    except RuntimeError:
        return cast(F, _compiler(**options)(function))


def kernel(function: F) -> F:
    """Compile on first use and cache on disk; arithmetic is kept exactly as written.

    Assign arrays in loops: ``a[:] = b`` compiles its error message too, which takes seconds.
    """
    return cached(function)


def vector_kernel(function: F) -> F:
    """As ``kernel``, but sums may be reordered, so that they are vectorized."""
    return cached(function, fastmath=_REORDER)


def inner(function: F) -> F:
    """As ``vector_kernel``, and quicker to compile, but only other kernels can call it."""
    return cast(F, _compiler(fastmath=_REORDER, no_cpython_wrapper=True)(function))
