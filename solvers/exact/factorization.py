"""The LU factorization of a sparse rational basis.

Pivots that cause little fill-in are eliminated one by one (Markowitz, "The elimination form of the
inverse and its application to linear programming"). FLINT solves the dense nucleus that is left.
"""

from collections.abc import Sequence
from typing import NamedTuple

from flint import fmpq, fmpq_mat

from multiagentic.solvers.errors import InputError
from multiagentic.solvers.exact.program import ZERO, SparseVector, Vector

LARGEST_MARKOWITZ_COUNT = 256
LARGEST_NUCLEUS = 2000


class _Elimination(NamedTuple):
    row: int
    column: int
    pivot: fmpq
    rest_of_row: SparseVector  # by column
    multipliers: SparseVector  # by row


class RationalLU:
    """The factors of the square matrix ``B`` with these columns.

    If ``B`` is singular, the first solve raises ``ZeroDivisionError``.
    """

    def __init__(self, columns: Sequence[SparseVector]) -> None:
        self._rows: dict[int, SparseVector] = {i: {} for i in range(len(columns))}
        self._patterns = {k: set(column) for k, column in enumerate(columns)}
        for k, column in enumerate(columns):
            for i, value in column.items():
                self._rows[i][k] = value
        self._eliminations: list[_Elimination] = []
        limit = 0
        while self._rows and limit <= LARGEST_MARKOWITZ_COUNT:
            before = len(self._rows)
            self._sweep(limit)
            if len(self._rows) > 0.98 * before:
                limit = max(1, 2 * limit)
        size = len(self._rows)
        if size > LARGEST_NUCLEUS:
            raise InputError(
                f"exact results are limited to bases whose dense part has {LARGEST_NUCLEUS} rows, "
                f"and this one has {size}"
            )
        self._nucleus = fmpq_mat(size, size)
        position = {k: index for index, k in enumerate(self._patterns)}
        for index, row in enumerate(self._rows.values()):
            for k, value in row.items():
                self._nucleus[index, position[k]] = value

    def solve(self, right_side: Sequence[fmpq]) -> Vector:
        """The ``z`` with ``B @ z == right_side``."""
        b = list(right_side)
        for step in self._eliminations:
            if b[step.row]:
                for i, multiplier in step.multipliers.items():
                    b[i] -= multiplier * b[step.row]
        z = [ZERO] * len(b)
        solved = _solve_dense(self._nucleus, [b[i] for i in self._rows])
        for k, value in zip(self._patterns, solved, strict=True):
            z[k] = value
        for step in reversed(self._eliminations):
            z[step.column] = (b[step.row] - _dot(step.rest_of_row, z)) / step.pivot
        return z

    def solve_transposed(self, right_side: Sequence[fmpq]) -> Vector:
        """The ``y`` with ``y @ B == right_side``."""
        c = list(right_side)
        y = [ZERO] * len(c)
        for step in self._eliminations:
            if c[step.column]:
                y[step.row] = c[step.column] / step.pivot
                for k, value in step.rest_of_row.items():
                    c[k] -= value * y[step.row]
        solved = _solve_dense(self._nucleus.transpose(), [c[k] for k in self._patterns])
        for i, value in zip(self._rows, solved, strict=True):
            y[i] = value
        for step in reversed(self._eliminations):
            y[step.row] -= _dot(step.multipliers, y)
        return y

    def _sweep(self, limit: int) -> None:
        """Pivot in each column that has an entry with a Markowitz count of at most ``limit``."""
        for k, pattern in list(self._patterns.items()):
            if pattern:
                i = min(pattern, key=lambda row: len(self._rows[row]))
                if (len(pattern) - 1) * (len(self._rows[i]) - 1) <= limit:
                    self._eliminate(i, k)

    def _eliminate(self, row: int, column: int) -> None:
        rest_of_row = self._rows.pop(row)
        pivot = rest_of_row.pop(column)
        for k in rest_of_row:
            self._patterns[k].remove(row)
        multipliers = {}
        for i in self._patterns.pop(column) - {row}:
            target = self._rows[i]
            multipliers[i] = target.pop(column) / pivot
            for k, value in rest_of_row.items():
                target[k] = target.get(k, ZERO) - multipliers[i] * value
                if target[k]:
                    self._patterns[k].add(i)
                else:
                    del target[k]
                    self._patterns[k].remove(i)
        self._eliminations.append(_Elimination(row, column, pivot, rest_of_row, multipliers))


def _dot(entries: SparseVector, dense: Vector) -> fmpq:
    return sum((value * dense[k] for k, value in entries.items() if dense[k]), ZERO)


def _solve_dense(matrix: fmpq_mat, right_side: Vector) -> Vector:
    if not right_side:
        return []
    return list(matrix.solve(fmpq_mat(len(right_side), 1, right_side)).entries())
