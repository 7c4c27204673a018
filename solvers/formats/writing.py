"""The writers of MPS and LP files. No digit of a number is lost."""

import gzip
import os
import tempfile
from collections.abc import Hashable, Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Protocol

import numpy as np
from scipy import sparse

from multiagentic.solvers.arrays import Bools, Floats, Matrix
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.formats import decimals, names
from multiagentic.solvers.formats.decimals import EXACT, Place
from multiagentic.solvers.formats.lp import UPPER_ROW_SUFFIX
from multiagentic.solvers.results import warn

_LP_LINE_WIDTH = 100
_NO_LIMIT = "1e30"


class WritableProgram(Protocol):
    """The fields of ``LinearProgram``."""

    @property
    def c(self) -> Floats: ...
    @property
    def offset(self) -> float: ...
    @property
    def Q(self) -> Matrix | None: ...
    @property
    def A(self) -> Matrix: ...
    @property
    def row_lower(self) -> Floats: ...
    @property
    def row_upper(self) -> Floats: ...
    @property
    def lower(self) -> Floats: ...
    @property
    def upper(self) -> Floats: ...
    @property
    def integer(self) -> Bools: ...
    @property
    def maximize(self) -> bool: ...
    @property
    def variables(self) -> tuple[Hashable, ...] | None: ...
    @property
    def rows(self) -> tuple[Hashable, ...] | None: ...


def write_problem(problem: WritableProgram, path: str | os.PathLike[str]) -> None:
    """Save in the format that the suffix names. An old file gives way only to a whole new one."""
    form, is_compressed = names.file_format(Path(path))
    program = _SpelledProgram(problem, form)
    lines = _mps_lines(program) if form == "mps" else _lp_lines(program)
    content = ("\n".join(lines) + "\n").encode()
    target = Path(path).resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, target.name)
            draft.write_bytes(gzip.compress(content, mtime=0) if is_compressed else content)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path} cannot be saved: {error.strerror}") from None


class _SpelledProgram:
    """A program with its names and numbers as text. An absent limit is None."""

    def __init__(self, problem: WritableProgram, form: str) -> None:
        self._problem = problem
        m, n = problem.A.shape
        self.maximize = problem.maximize
        self.integer: list[bool] = problem.integer.tolist()
        self.variables = names.portable_names(problem.variables or range(n), "x", form)
        self.rows = names.portable_names(problem.rows or range(m), "r", form)
        self.comments = [
            *names.renamings("variable", problem.variables or (), self.variables),
            *names.renamings("row", problem.rows or (), self.rows),
        ]
        self.offset = self._spell(("offset",), float(problem.offset))
        self.costs = [self._spell(("c", j), cost) for j, cost in enumerate(problem.c.tolist())]
        self.bounds = list(zip(self._limits("lower"), self._limits("upper"), strict=True))
        self.limits = list(zip(self._limits("row_lower"), self._limits("row_upper"), strict=True))
        self.entries = [
            (i, j, self._spell(("A", i, j), value)) for i, j, value in _entries(_checked(problem))
        ]
        self.triangle = [] if problem.Q is None else _entries(sparse.triu(problem.Q))

    def _spell(self, place: Place, value: float) -> str:
        written = decimals.long_decimal(self._problem, place, value)
        return repr(value).removesuffix(".0") if written is None else str(written)

    def _limits(self, field: str) -> list[str | None]:
        return [
            None if abs(value) == np.inf else self._spell((field, index), value)
            for index, value in enumerate(getattr(self._problem, field).tolist())
        ]


def _checked(problem: WritableProgram) -> Matrix:
    """The matrix, within the sizes that a file may hold."""
    A = sparse.csr_array(problem.A, copy=True)
    sizes = np.abs(A.data)
    if (sizes >= decimals.LARGEST_COEFFICIENT).any():
        raise InputError("a file cannot hold a coefficient of 1e15 or more; rescale it")
    if (np.abs(problem.c) >= decimals.INFINITE).any():
        raise InputError("a file cannot hold a cost of 1e20 or more; rescale it")
    limits = np.abs(np.r_[problem.lower, problem.upper, problem.row_lower, problem.row_upper])
    if (limits[np.isfinite(limits)] >= decimals.INFINITE).any():
        warn("a bound or right-hand side of 1e20 or more counts as infinite in the file")
    is_tiny = (sizes > 0) & (sizes <= decimals.SMALLEST_COEFFICIENT)
    if is_tiny.any():
        warn(f"coefficients of size 1e-12 or less are left out of the file: {is_tiny.sum()}")
        A.data[is_tiny] = 0
    return A


def _entries(matrix: Matrix) -> list[tuple[int, int, float]]:
    entries = sparse.coo_array(matrix, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    return list(zip(entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), strict=True))


def _mps_lines(program: _SpelledProgram) -> Iterator[str]:
    yield from (f"* {comment}" for comment in program.comments)
    yield "NAME          program"
    if program.maximize:
        yield from ("OBJSENSE", "    MAX")
    yield from ("ROWS", f" N  {names.OBJECTIVE}")
    right_sides, ranges = [], []
    if float(program.offset):
        right_sides.append(_card("", "RHS", names.OBJECTIVE, _negated(program.offset)))
    for name, (lower, upper) in zip(program.rows, program.limits, strict=True):
        kind = "L" if lower is None else "E" if lower == upper else "G"
        yield f" {kind}  {name}"
        right_sides.append(_card("", "RHS", name, lower or upper or _NO_LIMIT))
        if lower and upper and lower != upper:
            width = EXACT.subtract(Decimal(upper), Decimal(lower))
            if width < 0:
                raise InputError(f"MPS cannot hold {name}, whose lower limit exceeds its upper")
            ranges.append(_card("", "RNG", name, str(width)))
    yield from ("COLUMNS", *_mps_columns(program))
    yield from ("RHS", *right_sides)
    if ranges:
        yield from ("RANGES", *ranges)
    yield from ("BOUNDS", *_mps_bounds(program))
    if program.triangle:
        yield "QUADOBJ"
    for i, j, value in program.triangle:
        yield _card("", program.variables[i], program.variables[j], repr(value))
    yield "ENDATA"


def _mps_columns(program: _SpelledProgram) -> Iterator[str]:
    columns = [[(names.OBJECTIVE, cost)] for cost in program.costs]
    for i, j, value in program.entries:
        columns[j].append((program.rows[i], value))
    is_in_integer_block = False
    for name, column, is_integer in zip(program.variables, columns, program.integer, strict=True):
        if is_integer != is_in_integer_block:
            yield _marker("INTORG" if is_integer else "INTEND")
            is_in_integer_block = is_integer
        yield from (_card("", name, row, value) for row, value in column)
    if is_in_integer_block:
        yield _marker("INTEND")


def _mps_bounds(program: _SpelledProgram) -> Iterator[str]:
    """Readers differ on an integer with no bounds and on a lone negative upper bound."""
    for j, (lower, upper) in enumerate(program.bounds):
        name = program.variables[j]
        if lower is None:
            yield _card("FR" if upper is None else "MI", "BND", name)
        elif lower != "0" or upper is not None:
            yield _card("LO", "BND", name, lower)
        if upper is not None:
            yield _card("UP", "BND", name, upper)
        elif lower is not None and program.integer[j]:
            yield _card("PL", "BND", name)


def _card(kind: str, first: str, second: str, value: str = "") -> str:
    """A line of free MPS, which is fixed MPS too if its fields are short enough."""
    return f" {kind:2} {first:8}  {second:8}  {value}".rstrip()


def _marker(kind: str) -> str:
    return f"    MARKER    'MARKER'                 '{kind}'"


def _lp_lines(program: _SpelledProgram) -> Iterator[str]:
    variables = program.variables
    yield from (f"\\ {comment}" for comment in program.comments)
    yield "Maximize" if program.maximize else "Minimize"
    yield from _wrapped([f"{names.OBJECTIVE}:", *_lp_objective(program)])
    yield "Subject To"
    sums: list[list[str]] = [[] for _ in program.rows]
    for i, j, value in program.entries:
        sums[i].append(f"{_signed(value)} {variables[j]}")
    for name, terms, (lower, upper) in zip(program.rows, sums, program.limits, strict=True):
        terms = terms or [f"0 {variables[0]}"]
        if lower is None:
            yield from _wrapped([f"{name}:", *terms, f"<= {upper or _NO_LIMIT}"])
        elif lower == upper:
            yield from _wrapped([f"{name}:", *terms, f"= {lower}"])
        else:
            yield from _wrapped([f"{name}:", *terms, f">= {lower}"])
            if upper is not None:
                yield from _wrapped([f"{name}{UPPER_ROW_SUFFIX}:", *terms, f"<= {upper}"])
    yield "Bounds"
    for name, (lower, upper) in zip(variables, program.bounds, strict=True):
        if (lower, upper) == (None, None):
            yield f" {name} free"
        elif (lower, upper) != ("0", None):
            yield f" {lower or '-inf'} <= {name} <= {upper or '+inf'}"
    if any(program.integer):
        yield "Generals"
        yield from _wrapped(variables[j] for j in np.flatnonzero(program.integer))
    yield "End"


def _lp_objective(program: _SpelledProgram) -> Iterator[str]:
    """It lists every variable, even at no cost, which keeps their order."""
    variables = program.variables
    for name, cost in zip(variables, program.costs, strict=True):
        yield f"{_signed(cost)} {name}"
    if program.triangle:
        yield "+ ["
        for i, j, value in program.triangle:
            if i == j:
                yield f"{_signed(repr(value))} {variables[i]} ^ 2"
            else:
                yield f"{_signed(repr(2 * value))} {variables[i]} * {variables[j]}"
        yield "] / 2"
    if float(program.offset):
        yield _signed(program.offset)


def _wrapped(parts: Iterable[str]) -> Iterator[str]:
    line = ""
    for part in parts:
        if line and len(line) + len(part) >= _LP_LINE_WIDTH:
            yield line
            line = "  "
        line += " " + part
    yield line


def _signed(number: str) -> str:
    return f"- {number[1:]}" if number.startswith("-") else f"+ {number}"


def _negated(number: str) -> str:
    return number[1:] if number.startswith("-") else f"-{number}"
