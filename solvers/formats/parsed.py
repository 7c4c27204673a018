"""A program as a parser collects it, with names for indices and decimals for numbers."""

from dataclasses import dataclass, field
from decimal import Decimal

from multiagentic.solvers.formats.decimals import INFINITE, INFINITY, ONE, ZERO, FormatError


@dataclass(slots=True)
class ParsedRow:
    name: str
    coefficients: dict[int, Decimal]
    lower: Decimal = -INFINITY
    upper: Decimal = INFINITY


@dataclass
class ParsedProgram:
    """The objective is ``x @ quadratic @ x / 2 + costs @ x + offset``.

    ``lower`` and ``upper`` hold only the bounds that were given. ``notes`` become warnings.
    """

    maximize: bool = False
    variables: dict[str, int] = field(default_factory=dict)
    costs: dict[int, Decimal] = field(default_factory=dict)
    quadratic: dict[tuple[int, int], Decimal] = field(default_factory=dict)
    offset: Decimal = ZERO
    rows: list[ParsedRow] = field(default_factory=list)
    lower: dict[int, Decimal] = field(default_factory=dict)
    upper: dict[int, Decimal] = field(default_factory=dict)
    integer: set[int] = field(default_factory=set)
    semicontinuous: set[int] = field(default_factory=set)
    unused: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _spellings: dict[str, str] = field(default_factory=dict)

    def variable(self, name: str) -> int:
        """The index of a variable, which is new if the name is."""
        return self.variables.setdefault(name, len(self.variables))

    def declared_variable(self, name: str) -> int:
        """As ``variable``, for a name among the bounds or types, where a new one may be a slip."""
        if name not in self.variables:
            if not self._spellings:
                self._spellings = {known.casefold(): known for known in self.variables}
            if name.casefold() in self._spellings:
                raise FormatError(f"{name} is in no row; is it {self._spellings[name.casefold()]}?")
            self.unused.append(name)
        return self.variable(name)

    def add_quadratic(self, i: int, j: int, value: Decimal) -> None:
        self.quadratic[i, j] = self.quadratic.get((i, j), ZERO) + value

    def replace_semicontinuous(self) -> None:
        """Say "x is 0 or between l and u" as ``l * on <= x <= u * on``, with a binary ``on``."""
        names, row_names = list(self.variables), {row.name for row in self.rows}
        for j in sorted(self.semicontinuous):
            lower, upper = self.lower.get(j, ZERO), self.upper.get(j, INFINITY)
            if lower <= 0 <= upper:
                continue
            if not -INFINITE < lower <= upper < INFINITE:
                raise FormatError(
                    f"the semi-continuous variable {names[j]} needs finite bounds in order, "
                    f"not {lower} and {upper}"
                )
            on = self.variable(_unused_name(f"{names[j]}.on", self.variables))
            self.integer.add(on)
            self.upper[on] = ONE
            self.lower[j], self.upper[j] = min(lower, ZERO), max(upper, ZERO)
            self.rows += [
                ParsedRow(_unused_name(f"{names[j]}.min", row_names), {j: ONE, on: -lower}, ZERO),
                ParsedRow(
                    _unused_name(f"{names[j]}.max", row_names), {j: ONE, on: -upper}, upper=ZERO
                ),
            ]
        self.semicontinuous.clear()


def _unused_name(name: str, taken: set[str] | dict[str, int]) -> str:
    while name in taken:
        name += "_"
    return name
