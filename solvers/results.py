"""What every result shares: notes and their warnings, plain data, text and a notebook's view."""

import html
import inspect
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from multiagentic.solvers.errors import ResultWarning

if TYPE_CHECKING:
    import pandas as pd

Json: TypeAlias = dict[str, Any]

_MOST_ROWS_SHOWN = 30


class Result(ABC):
    """The base of every result.

    A subclass is a frozen dataclass with ``repr=False``. It gives ``describe`` and ``_details``,
    and ``overview`` and ``notes`` if it has them.

    Attributes
    ----------
    notes : tuple of str
        Each way in which the result differs from what was asked, or should not be trusted.
    """

    if TYPE_CHECKING:  # read-only, so that a subclass may hold its notes or compute them

        @property
        def notes(self) -> Sequence[str]: ...

    else:
        notes = ()

    @abstractmethod
    def describe(self) -> str:
        """Say what the result means.

        Returns
        -------
        str
            A few plain sentences, without the notes.
        """

    def overview(self) -> "pd.DataFrame | None":
        """Give the table that is printed above the description.

        Returns
        -------
        DataFrame or None
            The main figures, with their names in columns. None if the description has them all.
        """
        return None

    def to_dict(self) -> Json:
        """Give the result as plain data, which the command prints under ``--json``.

        Returns
        -------
        dict
            Text, numbers, lists and dicts. A number that is not finite becomes None.
        """
        return {**plain_data(self._details()), "notes": list(self.notes)}

    def warn(self) -> Self:
        """Issue each note as a ``ResultWarning``.

        Returns
        -------
        Result
            This same result.
        """
        warn(*self.notes)
        return self

    @abstractmethod
    def _details(self) -> Mapping[str, Any]:
        """The entries of ``to_dict`` other than the notes, as ``plain_data`` takes them."""

    def __repr__(self) -> str:
        lines = [self.describe(), *self.notes]
        table = self.overview()
        if table is not None and not table.empty:
            lines.insert(0, table.to_string(index=False, max_rows=_MOST_ROWS_SHOWN))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        parts = [f"<p><b>{type(self).__name__}</b></p>"]
        table = self.overview()
        if table is not None and not table.empty:
            parts.append(table.to_html(index=False, max_rows=_MOST_ROWS_SHOWN, escape=True))
        parts.append(f"<p>{html.escape(self.describe())}</p>")
        if self.notes:
            items = "".join(f"<li>{html.escape(note)}</li>" for note in self.notes)
            parts.append(f"<ul>{items}</ul>")
        # The classes keep MathJax from reading a user's "$" as the start of a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def warn(*notes: str) -> None:
    """Issue ``ResultWarning``s that point at the user's line, however deep the call."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "multiagentic":
        level, frame = level + 1, frame.f_back
    for note in notes:
        warnings.warn(note, ResultWarning, stacklevel=level)


def plain_data(value: Any) -> Any:
    """``value`` as JSON can hold it.

    A Series or a mapping becomes a dict with text for keys, a DataFrame a list of rows, an array a
    list, a result its ``to_dict()``, and a number that is not finite None.
    """
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, list | tuple):
        return [plain_data(entry) for entry in value]
    if getattr(value, "ndim", None) == 2:
        return plain_data(value.to_dict("records"))
    if hasattr(value, "items"):
        return {str(name): plain_data(entry) for name, entry in value.items()}
    return str(value)
