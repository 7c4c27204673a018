"""The check of keywords that a public function passes on to another."""

import difflib
import inspect
from collections.abc import Callable, Iterable
from typing import Any, is_typeddict

from multiagentic.solvers.errors import UnknownKeywordError


def require_known(
    given: Iterable[str], function: Callable[..., Any], *receivers: Callable[..., Any]
) -> None:
    """Refuse a keyword that neither ``function`` nor one of its ``receivers`` takes.

    A receiver is a function, a class or a ``TypedDict``. The error names ``function``, which is
    what the user called, and all of its options.
    """
    if not (names := list(given)):
        return
    options = list(dict.fromkeys(name for one in (function, *receivers) for name in _options(one)))
    for name in names:
        if name not in options:
            close = difflib.get_close_matches(name, options, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise UnknownKeywordError(
                f"{function.__name__}() has no option {name!r}.{hint} Its options are "
                f"{', '.join(options)}"
            )


def _options(receiver: Callable[..., Any]) -> list[str]:
    if is_typeddict(receiver):
        return list(receiver.__annotations__)
    parameters = inspect.signature(receiver).parameters.values()
    return [one.name for one in parameters if one.default is not one.empty]
