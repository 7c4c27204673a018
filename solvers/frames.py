"""Polars input, turned into pandas at the door. Neither library is imported here."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def as_pandas(given: Any) -> Any:
    """A Polars frame or Series as pandas', also in a list, tuple or dict; the rest as it is."""
    if "polars" not in sys.modules:
        return given
    if type(given) is dict and any(map(_is_polars, given.values())):
        return {name: as_pandas(entry) for name, entry in given.items()}
    if type(given) in (list, tuple) and any(map(_is_polars, given)):
        return type(given)(map(as_pandas, given))
    if not _is_polars(given):
        return given
    return (given.collect() if hasattr(given, "collect") else given).to_pandas()


def accepts_polars(function: F) -> F:
    """Pass each argument of a function, or of a class's constructor, through ``as_pandas``."""
    if isinstance(function, type):
        constructed: Any = function
        constructed.__init__ = accepts_polars(constructed.__init__)
        return function

    @functools.wraps(function)
    def converting(*arguments: Any, **keywords: Any) -> Any:
        converted = {name: as_pandas(given) for name, given in keywords.items()}
        return function(*map(as_pandas, arguments), **converted)

    return cast(F, converting)


def _is_polars(given: Any) -> bool:
    polars = sys.modules["polars"]
    return polars is not None and isinstance(
        given, (polars.DataFrame, polars.LazyFrame, polars.Series)
    )
