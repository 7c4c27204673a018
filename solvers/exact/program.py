"""A linear program with every number as a rational."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeAlias

from flint import fmpq, fmpz
from scipy import sparse

from multiagentic.solvers.errors import InputError
from multiagentic.solvers.formats.decimals import Place, long_decimal
from multiagentic.solvers.problems import LinearProgram

Vector: TypeAlias = list[fmpq]
SparseVector: TypeAlias = dict[int, fmpq]

ZERO = fmpq(0)


@dataclass(frozen=True)
class RationalProgram:
    """Minimize ``costs @ z`` over ``lower <= z <= upper`` with ``[A, -I] @ z == 0``.

    This is the computational form: ``z`` is the ``n`` structural variables and then one logical
    variable for each of the ``m`` rows, which equals the row's activity. ``columns`` are those of
    ``[A, -I]``. An absent bound is None. The user's objective is ``sign * costs @ z + offset``.
    """

    m: int
    n: int
    columns: list[SparseVector]
    costs: Vector
    lower: list[fmpq | None]
    upper: list[fmpq | None]
    sign: int
    offset: fmpq

    def activities(self, z: Sequence[fmpq]) -> Vector:
        """The product of the first ``len(z)`` columns with ``z``."""
        numerators, denominator = _over_common_denominator(z)
        totals = [ZERO] * self.m
        for column, numerator in zip(self.columns, numerators, strict=False):
            if numerator:
                for i, coefficient in column.items():
                    totals[i] += coefficient * numerator
        return [total / denominator for total in totals]

    def reduced_costs(self, costs: Sequence[fmpq], duals: Sequence[fmpq]) -> Vector:
        numerators, denominator = _over_common_denominator(duals)
        reduced = []
        for cost, column in zip(costs, self.columns, strict=True):
            total = ZERO
            for i, coefficient in column.items():
                if numerators[i]:
                    total += coefficient * numerators[i]
            reduced.append(cost - total / denominator if total else cost)
        return reduced

    def cost(self, z: Sequence[fmpq]) -> fmpq:
        return sum((cost * value for cost, value in zip(self.costs, z, strict=False)), ZERO)

    def objective(self, x: Sequence[fmpq]) -> fmpq:
        return self.sign * self.cost(x) + self.offset

    def violation(self, j: int, value: fmpq) -> fmpq:
        """How far ``value`` is above variable ``j``'s upper bound; negative below its lower."""
        lower, upper = self.lower[j], self.upper[j]
        if lower is not None and value < lower:
            return value - lower
        if upper is not None and value > upper:
            return value - upper
        return ZERO

    def has_crossed_bounds(self) -> bool:
        return any(
            lower is not None and upper is not None and lower > upper
            for lower, upper in zip(self.lower, self.upper, strict=True)
        )


def _over_common_denominator(values: Sequence[fmpq]) -> tuple[list[fmpz], fmpz]:
    """Sums of these numerators need no greatest common divisor of long numbers at each term."""
    denominator = fmpz(1)
    for value in values:
        denominator = denominator.lcm(value.q)
    return [value.p * (denominator // value.q) for value in values], denominator


def rational_program(problem: LinearProgram) -> RationalProgram:
    """Each number is the decimal in the program's file, or else the one that its float prints."""
    kind = getattr(problem, "kind", type(problem).__name__)
    if kind != "lp":
        raise InputError(
            f"exact results are for linear programs with no integer variables, not this {kind}"
        )

    @functools.cache
    def as_printed(value: float) -> fmpq:
        return fmpq(*Decimal(repr(value)).as_integer_ratio())

    def rational(place: Place, value: float) -> fmpq:
        written = long_decimal(problem, place, value)
        return as_printed(value) if written is None else fmpq(*written.as_integer_ratio())

    def bounds(field: str) -> list[fmpq | None]:
        return [
            rational((field, index), value) if math.isfinite(value) else None
            for index, value in enumerate(getattr(problem, field).tolist())
        ]

    m, n = problem.A.shape
    entries = sparse.coo_array(problem.A, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    columns: list[SparseVector] = [{} for _ in range(n)]
    for i, j, value in zip(
        entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), strict=True
    ):
        columns[j][i] = rational(("A", i, j), value)
    sign = -1 if problem.maximize else 1
    costs = [sign * rational(("c", j), value) for j, value in enumerate(problem.c.tolist())]
    return RationalProgram(
        m=m,
        n=n,
        columns=columns + [{i: fmpq(-1)} for i in range(m)],
        costs=costs + [ZERO] * m,
        lower=bounds("lower") + bounds("row_lower"),
        upper=bounds("upper") + bounds("row_upper"),
        sign=sign,
        offset=rational(("offset",), float(problem.offset)),
    )
