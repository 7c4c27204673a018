"""The parser of MPS files, free and fixed."""

import re
from collections.abc import Callable
from decimal import Decimal

from multiagentic.solvers.formats.decimals import INFINITY, ONE, ZERO, FormatError, parse_number
from multiagentic.solvers.formats.parsed import ParsedProgram, ParsedRow

_UNSUPPORTED = {
    "SOS": "SOS constraints",
    "SETS": "SOS constraints",
    "QCMATRIX": "quadratic rows",
    "CSECTION": "cone constraints",
    "INDICATORS": "indicator constraints",
    "GENCONS": "general constraints",
    "PWLOBJ": "piecewise-linear objectives",
    "USERCUTS": "user cuts",
}
_HEADERS_WITH_A_VALUE = {"NAME", "OBJSENSE", "OBJNAME", "QSECTION", "QCMATRIX", "CSECTION"}
_BOUNDS_WITH_A_VALUE = {"UP", "LO", "FX", "LI", "UI", "SC", "SI"}
_BOUNDS_WITHOUT = {"FR", "MI", "PL", "BV"}
_FIXED_FIELDS = re.compile(r" (..) (.{8})  (.{8})  (.{12})   (.{8})  (.{12}) *")


def parse_mps(text: str) -> ParsedProgram:
    """Fields are split at spaces. A file that fails so may be fixed MPS with spaces in names."""
    try:
        return _MpsParser().parse(text, str.split)
    except FormatError as free_error:
        try:
            return _MpsParser().parse(text, _fixed_fields)
        except FormatError as fixed_error:
            got_further = (fixed_error.line or 0) > (free_error.line or 0)
            raise (fixed_error if got_further else free_error) from None


def _fixed_fields(line: str) -> list[str]:
    match = _FIXED_FIELDS.fullmatch(line.ljust(61))
    if match is None:
        return line.split()
    return [field.strip() for field in match.groups() if field.strip()]


class _MpsParser:
    def __init__(self) -> None:
        self._program = ParsedProgram()
        self._section = ""
        self._objective: str | None = None
        self._rows: dict[str, ParsedRow] = {}
        self._row_types: dict[str, str] = {}
        self._right_sides: dict[str, Decimal] = {}
        self._ranges: dict[str, Decimal] = {}
        self._bounds: dict[tuple[str, int], Decimal] = {}
        self._is_in_integer_block = False
        self._readers: dict[str, Callable[[list[str]], None]] = {
            "": self._refuse,
            "NAME": self._refuse,
            "OBJSENSE": self._read_sense,
            "OBJNAME": self._read_objective_name,
            "ROWS": self._read_row,
            "LAZYCONS": self._read_row,
            "COLUMNS": self._read_column,
            "RHS": lambda fields: self._read_row_values(fields, self._right_sides),
            "RANGES": lambda fields: self._read_row_values(fields, self._ranges),
            "BOUNDS": self._read_bound,
            "QUADOBJ": self._read_quadratic,
            "QSECTION": self._read_quadratic,
            "QMATRIX": self._read_quadratic,
            "ENDATA": self._refuse,
            **dict.fromkeys(_UNSUPPORTED, self._refuse),
        }

    def parse(self, text: str, split: Callable[[str], list[str]]) -> ParsedProgram:
        for number, line in enumerate(text.split("\n"), 1):
            try:
                fields = split(line)
                if line.startswith("*"):
                    self._read_comment(line)
                elif fields and self._is_header(line, fields):
                    self._start_section(fields)
                elif fields:
                    self._readers[self._section](fields)
            except FormatError as error:
                error.line = number
                raise
        if self._section != "ENDATA":
            raise FormatError("there is no ENDATA line; is the file cut short?")
        self._finish_rows()
        self._finish_bounds()
        return self._program

    def _is_header(self, line: str, fields: list[str]) -> bool:
        if len(fields) > 2 and self._section:
            return fields[0] == "CSECTION"
        keyword = fields[0].upper()
        if len(fields) == 1:
            is_value = self._section == "OBJNAME" and self._objective is None
            return keyword in self._readers and not is_value
        is_at_the_top = self._section in ("", "NAME", "OBJSENSE", "OBJNAME")
        return keyword in _HEADERS_WITH_A_VALUE and (is_at_the_top or not line[0].isspace())

    def _start_section(self, fields: list[str]) -> None:
        self._section = fields[0].upper()
        if len(fields) == 1:
            return
        if self._section in ("OBJSENSE", "OBJNAME"):
            self._readers[self._section](fields[1:])
        elif self._section == "QSECTION" and fields[1] != self._objective_name():
            self._section = "QCMATRIX"

    def _refuse(self, fields: list[str]) -> None:
        if self._section in _UNSUPPORTED:
            raise FormatError(f"{_UNSUPPORTED[self._section]} are not supported")
        if self._section != "ENDATA":
            raise FormatError(f"expected an MPS section such as ROWS, not {fields[0][:40]!r}")

    def _read_comment(self, line: str) -> None:
        """PuLP gives the sense only in a comment on the first line."""
        sense = re.fullmatch(r"\*\s*SENSE:\s*(MAX|MIN)\w*\s*", line, re.IGNORECASE)
        if sense and self._section in ("", "NAME"):
            self._program.maximize = sense[1].upper() == "MAX"

    def _read_sense(self, fields: list[str]) -> None:
        sense = re.fullmatch("(MAX|MIN)(IMI[SZ]E)?", " ".join(fields).upper())
        if sense is None:
            raise FormatError("the sense must be MAX or MIN")
        self._program.maximize = sense[1] == "MAX"

    def _read_objective_name(self, fields: list[str]) -> None:
        self._objective = " ".join(fields)

    def _objective_name(self) -> str | None:
        free_rows = (name for name, kind in self._row_types.items() if kind == "N")
        return self._objective or next(free_rows, None)

    def _read_row(self, fields: list[str]) -> None:
        kind = fields[0].upper()
        if kind == "N" and len(fields) == 6:
            raise FormatError("multiple objectives are not supported")
        if len(fields) != 2 or kind not in ("N", "L", "G", "E"):
            raise FormatError("a row needs a type (N, L, G or E) and a name")
        name = fields[1]
        if name in self._rows:
            raise FormatError(f"the list of rows has the name {name!r} twice")
        self._rows[name] = ParsedRow(name, {})
        self._row_types[name] = kind

    def _row(self, name: str) -> ParsedRow:
        try:
            return self._rows[name]
        except KeyError:
            raise FormatError(f"{name!r} is not listed under ROWS") from None

    def _read_column(self, fields: list[str]) -> None:
        if len(fields) > 3 and fields[3].startswith("$") and fields[3] not in self._rows:
            del fields[3:]  # a comment
        if len(fields) not in (3, 5):
            raise FormatError("expected a column, then one or two pairs of a row and a number")
        if fields[1] == "'MARKER'":
            if fields[2] not in ("'INTORG'", "'INTEND'"):
                raise FormatError(f"the marker {fields[2]} is not supported")
            self._is_in_integer_block = fields[2] == "'INTORG'"
            return
        j = self._program.variable(fields[0])
        if self._is_in_integer_block:
            self._program.integer.add(j)
        for place in range(1, len(fields), 2):
            coefficients = self._row(fields[place]).coefficients
            if j in coefficients:
                raise FormatError(f"{fields[0]} has two coefficients in {fields[place]}")
            coefficients[j] = parse_number(fields[place + 1])

    def _read_row_values(self, fields: list[str], values: dict[str, Decimal]) -> None:
        if not 2 <= len(fields) <= 5:
            raise FormatError("expected one or two pairs of a row and a number")
        for place in range(len(fields) % 2, len(fields), 2):  # the set's name is optional
            name = self._row(fields[place]).name
            if name in values:
                raise FormatError(f"{name} is under {self._section} twice")
            values[name] = parse_number(fields[place + 1])

    def _read_bound(self, fields: list[str]) -> None:
        program, kind = self._program, fields[0].upper()
        if kind not in _BOUNDS_WITH_A_VALUE | _BOUNDS_WITHOUT or not 2 <= len(fields) <= 4:
            raise FormatError("expected a type of bound such as UP, a column and a number")
        has_value = kind in _BOUNDS_WITH_A_VALUE or len(fields) == 4
        value = parse_number(fields[-1]) if has_value else ZERO
        if has_value and len(fields) == 3 and fields[1] not in program.variables:
            raise FormatError("this bound is on no known column")
        j = program.declared_variable(fields[-2] if has_value else fields[-1])
        if self._bounds.setdefault((kind, j), value) != value:
            raise FormatError(f"this column already has another {kind} bound")
        if kind in ("LO", "LI", "FX"):
            program.lower[j] = value
        if kind in ("UP", "UI", "FX", "SC", "SI"):
            program.upper[j] = value
        if kind in ("FR", "MI"):
            program.lower[j] = -INFINITY
        if kind in ("FR", "PL"):
            program.upper[j] = INFINITY
        if kind == "BV":
            program.lower.setdefault(j, ZERO)
            program.upper.setdefault(j, ONE)
        if kind in ("BV", "LI", "UI", "SI"):
            program.integer.add(j)
        if kind in ("SC", "SI"):
            program.semicontinuous.add(j)

    def _read_quadratic(self, fields: list[str]) -> None:
        variables = self._program.variables
        if len(fields) not in (3, 5) or not all(
            name in variables for name in [fields[0], *fields[1::2]]
        ):
            raise FormatError("expected two known columns and a number")
        for place in range(1, len(fields), 2):
            i, j = variables[fields[0]], variables[fields[place]]
            value = parse_number(fields[place + 1])
            self._program.add_quadratic(i, j, value)
            if i != j and self._section != "QMATRIX":  # the others list one triangle
                self._program.add_quadratic(j, i, value)

    def _finish_rows(self) -> None:
        program, objective = self._program, self._objective_name()
        if objective is not None:
            if self._row_types.get(objective) != "N":
                raise FormatError(f"OBJNAME is {objective!r}, which is not a row of type N")
            program.costs = self._rows[objective].coefficients
            program.offset = -self._right_sides.get(objective, ZERO)
        for name, row in self._rows.items():
            kind, limit = self._row_types[name], self._right_sides.get(name, ZERO)
            if kind == "N":
                continue
            width = self._ranges.get(name, ZERO if kind == "E" else INFINITY)
            if kind == "L" or (kind == "E" and width < 0):
                row.upper = limit
                row.lower = limit - abs(width) if width.is_finite() else -INFINITY
            else:
                row.lower = limit
                row.upper = limit + abs(width) if width.is_finite() else INFINITY
            program.rows.append(row)

    def _finish_bounds(self) -> None:
        program = self._program
        for name, j in program.variables.items():
            if j in program.lower:
                continue
            if j in program.integer:
                program.upper.setdefault(j, ONE)
            if program.upper.get(j, ZERO) < 0:
                program.notes.append(
                    f"{name} has a negative upper bound, and its lower bound is 0 by default; "
                    "if it is to have none, add an MI bound"
                )
