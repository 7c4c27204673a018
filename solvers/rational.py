"""Exact arithmetic: fractions from users' numbers, integer null spaces, and a small simplex.

The dense integer tableau here suits the nucleolus, whose programs have a row for each player.
Large sparse programs are for the package ``exact``.
"""

import math
import numbers
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Exact: TypeAlias = NDArray[Any]  # Python integers or fractions, or int64 where that is safe


def fraction(value: Any) -> Fraction:
    """A float is read as the decimal that it prints as, so that 0.1 is one tenth."""
    if isinstance(value, numbers.Integral | np.bool_):
        return Fraction(int(value))
    return value if isinstance(value, Fraction) else Fraction(str(value))


def simplest(value: Fraction) -> Fraction:
    """A long decimal that is within rounding of a simple fraction, such as a third, is that."""
    if value.denominator < 10**12 or 10**40 % value.denominator:
        return value
    nearest = value.limit_denominator(10**6)
    return nearest if abs(nearest - value) <= abs(value) * Fraction(5, 10**16) else value


def fractions(values: Iterable[Any]) -> Exact:
    return np.array([fraction(value) for value in values], dtype=object)


def integers(values: Iterable[Any]) -> tuple[Exact, int]:
    """Numerators over the least common denominator."""
    exact = fractions(values)
    denominator = math.lcm(*{value.denominator for value in exact})
    scaled = [value.numerator * (denominator // value.denominator) for value in exact]
    return np.array(scaled, dtype=object), denominator


def restrict(null: Exact, row: Exact) -> Exact:
    """Integer columns, a basis of the vectors in the span of ``null`` orthogonal to ``row``."""
    products = row @ null
    if not products.any():
        return null
    pivot = int(np.flatnonzero(products)[0])
    rest = np.delete(null * products[pivot] - np.outer(null[:, pivot], products), pivot, axis=1)
    return np.asarray(rest // np.array([math.gcd(*column) for column in rest.T], dtype=object))


def maximize(c: Exact, A: Exact, b: Exact) -> tuple[Exact | None, Exact]:
    """Maximize ``c @ w`` over ``A @ w == b``, ``w >= 0``, for integers with ``b >= 0``.

    Returns the optimal ``w`` and duals ``y`` with ``y @ A >= c``. If there is no such ``w``,
    returns ``None`` and a Farkas certificate ``y`` with ``y @ A >= 0 > y @ b``. The maximum must
    be finite.
    """
    tableau = _IntegerTableau(c, A, b)
    m, n = A.shape
    phase_one, phase_two = m, m + 1  # the rows of the two objectives
    tableau.optimize(phase_one)
    if tableau.cells[phase_one, -1] < 0:
        return None, tableau.cells[phase_one, n:-1] - tableau.denominator
    for row in np.flatnonzero(np.array(tableau.basis) >= n):  # artificial variables left at zero
        nonzero = np.flatnonzero(tableau.cells[row, :n])
        if len(nonzero):
            tableau.pivot(int(row), int(nonzero[0]))
    tableau.optimize(phase_two)
    numerators = np.zeros(n + m, dtype=object)
    numerators[tableau.basis] = tableau.cells[:m, -1]
    unit = Fraction(1, tableau.denominator)
    return numerators[:n] * unit, tableau.cells[phase_two, n:-1] * unit


class _IntegerTableau:
    """Integer cells over one denominator, with fraction-free pivots: every division is exact."""

    def __init__(self, c: Exact, A: Exact, b: Exact) -> None:
        m, n = A.shape
        self.columns = n
        self.cells = np.zeros((m + 2, n + m + 1), dtype=object)
        self.cells[:m] = np.column_stack([A, np.eye(m, dtype=object), b])
        self.cells[m] = -self.cells[:m].sum(axis=0)  # the first phase's objective
        self.cells[m, n:-1] = 0
        self.cells[m + 1, :n] = -c
        self.basis = list(range(n, n + m))
        self.denominator = 1

    def optimize(self, objective_row: int) -> None:
        degenerate_pivots = 0
        while True:
            reduced_costs = self.cells[objective_row, : self.columns]
            improving = np.flatnonzero(reduced_costs < 0)
            if not len(improving):
                return
            if degenerate_pivots < 3 * len(self.basis):  # Dantzig's rule is quicker
                column = int(improving[np.argmin(reduced_costs[improving])])
            else:  # Bland's rule cannot cycle
                column = int(improving[0])
            step, _, row = min(
                (Fraction(self.cells[i, -1], self.cells[i, column]), variable, i)
                for i, variable in enumerate(self.basis)
                if self.cells[i, column] > 0
            )
            degenerate_pivots = 0 if step else degenerate_pivots + 1
            self.pivot(row, column)

    def pivot(self, row: int, column: int) -> None:
        pivot_row = self.cells[row] * (1 if self.cells[row, column] > 0 else -1)
        eliminated = self.cells * pivot_row[column] - np.outer(self.cells[:, column], pivot_row)
        self.cells = eliminated // self.denominator
        self.cells[row] = pivot_row
        self.denominator = pivot_row[column]
        self.basis[row] = column
