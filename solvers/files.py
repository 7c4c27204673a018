"""Programs from MPS and LP files. The formats' grammars are in ``formats``."""

import decimal
import gzip
import os
import zlib
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from multiagentic.solvers import arrays
from multiagentic.solvers.arrays import Floats, Matrix
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.formats import decimals, names
from multiagentic.solvers.formats.decimals import INFINITY, ZERO, FormatError, Place
from multiagentic.solvers.formats.lp import parse_lp
from multiagentic.solvers.formats.mps import parse_mps
from multiagentic.solvers.formats.parsed import ParsedProgram
from multiagentic.solvers.problems import LinearProgram, QuadraticProgram
from multiagentic.solvers.results import warn

_MOST_NOTES = 10


def read_problem(path: str | os.PathLike[str]) -> LinearProgram:
    """Read a linear, mixed-integer or quadratic program from an MPS or LP file.

    A semi-continuous variable ``x`` gains a binary ``x.on`` and the rows ``x.min`` and ``x.max``.

    Parameters
    ----------
    path : str or path
        UTF-8 text in a file whose name ends in ``.mps``, ``.lp``, ``.mps.gz`` or ``.lp.gz``.

    Returns
    -------
    LinearProgram
        The program, with the file's names; a ``QuadraticProgram`` if its objective is quadratic.

    Raises
    ------
    InputError
        If a line cannot be read, or holds what is not supported, such as SOS or quadratic rows.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "plan.lp")
    ...     LinearProgram({"oak door": 3}, bounds=(0, 7), maximize=True).write(path)
    ...     read_problem(path).variables
    ('oak door',)
    """
    path = Path(path)
    form, is_compressed = names.file_format(path)
    text = _read_text(path, is_compressed)
    if not text.strip():
        raise InputError(f"{path} is empty")
    try:
        with decimal.localcontext(decimals.EXACT):
            parsed = parse_mps(text) if form == "mps" else parse_lp(text)
            parsed.replace_semicontinuous()
        program = _program(parsed, text)
    except FormatError as error:
        place = f"{path}, line {error.line}" if error.line else path
        raise InputError(f"{place}: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    notes = parsed.notes[:_MOST_NOTES]
    if parsed.unused:
        unused = ", ".join(parsed.unused[:_MOST_NOTES])
        notes.append(f"these are in no row, nor in the objective: {unused}")
    warn(*(f"{path}: {note}" for note in notes))
    return program


def _read_text(path: Path, is_compressed: bool) -> str:
    opener = gzip.open if is_compressed else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text ({error}); save it as UTF-8") from None


def _program(parsed: ParsedProgram, text: str) -> LinearProgram:
    variables = names.original_names(text, "variable", list(parsed.variables))
    rows = names.original_names(text, "row", [row.name for row in parsed.rows])
    if not variables:
        raise FormatError("no variables were found")
    columns = range(len(variables))
    rounding = _Rounding()
    costs = rounding.vector("c", [parsed.costs.get(j, ZERO) for j in columns])
    if not (np.abs(costs) < decimals.INFINITE).all():
        raise FormatError("a cost is 1e20 or more, which counts as infinite; rescale it")
    lower = rounding.limits("lower", [parsed.lower.get(j, ZERO) for j in columns], variables)
    upper = rounding.limits("upper", [parsed.upper.get(j, INFINITY) for j in columns], variables)
    linear: dict[str, Any] = {
        "bounds": np.column_stack([lower, upper]),
        "integer": [j in parsed.integer for j in columns],
        "maximize": parsed.maximize,
        "offset": rounding.floats([parsed.offset], [("offset",)])[0],
        "variables": variables,
    }
    if any(parsed.quadratic.values()):
        values = np.array(list(parsed.quadratic.values()), dtype=float)
        Q = sparse.csr_array((values, np.array(list(parsed.quadratic)).T), shape=(len(costs),) * 2)
        program: LinearProgram = QuadraticProgram(Q, costs, **linear)
    else:
        program = LinearProgram(costs, **linear)
    return program._with(
        A=_matrix(parsed, rounding),
        row_lower=rounding.limits("row_lower", [row.lower for row in parsed.rows], rows),
        row_upper=rounding.limits("row_upper", [row.upper for row in parsed.rows], rows),
        rows=arrays.names(rows, "the list of rows") or None,
        _decimals=rounding.long_decimals,
    )


class _Rounding:
    """Turns decimals into floats, and keeps those that a float does not give back."""

    def __init__(self) -> None:
        self.long_decimals: dict[Place, Decimal] = {}

    def floats(self, written: Sequence[Decimal], places: Iterable[Place]) -> Floats:
        spellings = list(map(str, written))  # text is much quicker to hash than a Decimal
        nearest = {text: float(text) for text in set(spellings)}
        long = {text for text, value in nearest.items() if decimals.is_long(text, value)}
        if long:
            for place, text, number in zip(places, spellings, written, strict=True):
                if text in long:
                    self.long_decimals[place] = number
        values = np.array([nearest[text] for text in spellings], dtype=float)
        values[values == 0] = 0.0  # not -0.0
        return values

    def vector(self, field: str, written: Sequence[Decimal]) -> Floats:
        return self.floats(written, ((field, index) for index in range(len(written))))

    def limits(self, field: str, written: Sequence[Decimal], owners: Sequence[str]) -> Floats:
        values = self.vector(field, written)
        values[np.abs(values) >= decimals.INFINITE] *= np.inf
        is_possible = values < np.inf if field.endswith("lower") else values > -np.inf
        if not is_possible.all():
            owner = owners[int(np.argmin(is_possible))]
            raise FormatError(f"a limit of {owner} is infinite (1e20 or more) on the wrong side")
        return values


def _matrix(parsed: ParsedProgram, rounding: _Rounding) -> Matrix:
    rows = [row.coefficients for row in parsed.rows]
    written = [value for row in rows for value in row.values()]
    values = rounding.floats(written, (("A", i, j) for i, row in enumerate(rows) for j in row))
    columns = np.array([j for row in rows for j in row], dtype=np.int32)
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    sizes = np.abs(values)
    is_usable = (sizes > decimals.SMALLEST_COEFFICIENT) & (sizes < decimals.LARGEST_COEFFICIENT)
    for entry in np.flatnonzero(~is_usable):
        if written[entry]:
            row = parsed.rows[np.searchsorted(starts, entry, side="right") - 1].name
            raise FormatError(
                f"the size of {list(parsed.variables)[columns[entry]]}'s coefficient in {row} is "
                "not between 1e-12 and 1e15; rescale it"
            )
    A = sparse.csr_array((values, columns, starts), shape=(len(rows), len(parsed.variables)))
    A.eliminate_zeros()
    A.sort_indices()
    return A
