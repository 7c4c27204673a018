"""Find the big-M rows of an integer program, and shrink their coefficients.

An engine takes 1e-6 for the integer 0, so the row ``x <= M y`` lets ``M`` millionths through for
nothing. Where that rivals the data, neither its point nor its bound can be trusted.

Bound propagation and coefficient reduction follow Savelsbergh, *Preprocessing and probing
techniques for mixed integer programming problems*.
"""

from typing import Any

import numpy as np
from scipy import sparse

from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.certificates import quantity_coefficients
from multiagentic.solvers.problems import LinearProgram

_RIVALS = 1e-2  # the share of the smallest datum from which a leak matters
_MOST_ROUNDS = 200


def big_m_rows(lp: LinearProgram, tolerance: float) -> Bools:
    """The rows in which an integer that is off by ``tolerance`` rivals the program's data."""
    norms = lp._coefficients.row_norms
    quantity = quantity_coefficients(lp)
    least_ratio = 1e-4 / tolerance  # below this a row is ordinary, however small the data
    wide = _RIVALS / tolerance
    if not ((norms >= least_ratio * quantity) | (norms >= wide)).any():
        return np.zeros(len(norms), dtype=bool)
    rows, columns, values = _entries(lp.A)
    sizes = np.abs(values)
    big_m = np.zeros(len(norms))
    np.maximum.at(big_m, rows, np.where(lp.integer[columns], sizes, 0.0))
    smallest = np.full(len(norms), np.inf)
    np.minimum.at(smallest, rows, sizes)
    ratio = max(least_ratio, wide * _smallest_datum(lp, big_m, quantity))
    is_big = (big_m >= ratio * quantity) | (big_m >= wide * np.maximum(1.0, 10 * smallest))
    return np.asarray(is_big & (np.isfinite(lp.row_lower) | np.isfinite(lp.row_upper)))


def _smallest_datum(lp: LinearProgram, big_m: Floats, quantity: Floats) -> float:
    """The least limit or bound that is not 0, up to 10. A limit of ``M - 4`` counts as 4."""
    data = [lp.lower[~lp.integer], lp.upper[~lp.integer]]
    for limits in (lp.row_lower, lp.row_upper):
        kept = np.isfinite(limits) & np.isfinite(quantity)
        step = np.where(big_m > 100 * quantity, big_m, 0.0)[kept]
        multiples = np.round(limits[kept] / np.where(step > 0, step, np.inf))
        data.append((limits[kept] - multiples * step) / quantity[kept])
    sizes = np.abs(np.concatenate(data))
    return float(sizes[sizes > 1e-9].min(initial=10.0))


def substitute_fixed(lp: LinearProgram) -> LinearProgram:
    """Move the terms of fixed integers to the right-hand side, where no tolerance scales them."""
    is_fixed = lp.integer & (lp.lower == lp.upper)
    if not is_fixed.any():
        return lp
    constant = lp.A @ np.where(is_fixed, lp.lower, 0.0)
    A = sparse.csr_array(lp.A, copy=True)
    A.data[is_fixed[A.indices]] = 0.0
    A.eliminate_zeros()
    lower, upper = lp.row_lower - constant, lp.row_upper - constant
    rounding = 1e-14 * (lp._coefficients.absolute @ np.where(is_fixed, np.abs(lp.lower), 0.0))
    lower, upper = (np.where(np.abs(side) <= rounding, 0.0, side) for side in (lower, upper))
    return lp._with(A=A, row_lower=lower, row_upper=upper)


def shrink(
    lp: LinearProgram, chosen: Bools, cutoff: float, *, cap: float = np.inf
) -> LinearProgram:
    """Reduce the binaries' coefficients in the chosen rows to what the other terms can reach.

    No integer point is added, and none with an objective up to ``cutoff`` is lost. A finite
    ``cap`` on M, in units of the row's quantity, may lose some: it serves to find a first point.
    """
    is_upper = np.isfinite(lp.row_upper)
    chosen = chosen & (is_upper != np.isfinite(lp.row_lower))
    if not chosen.any():
        return lp
    is_binary = lp.integer & (lp.lower == 0) & (lp.upper == 1)
    lower, upper = implied_bounds(lp, cutoff)
    lower[is_binary], upper[is_binary] = 0.0, 1.0

    m = len(chosen)
    sign = np.where(is_upper, 1.0, -1.0)  # each chosen row is read as "at most"
    limit = np.where(chosen, np.where(is_upper, lp.row_upper, -lp.row_lower), 0.0)
    rows, columns, values = _entries(lp.A)
    values = values * sign[rows]
    most = np.bincount(rows, values * np.where(values > 0, upper[columns], lower[columns]), m)
    quantity = quantity_coefficients(lp)
    quantity = np.where(np.isfinite(quantity), quantity, 1.0)
    # A power of two, with room to spare, so that rounding neither cuts off nor moves a point.
    needed = np.clip(1.01 * (most - limit), quantity, cap * quantity)
    new_m = np.where(chosen, 2.0 ** np.ceil(np.log2(needed)), np.inf)[rows]
    is_reduced = is_binary[columns] & (np.abs(values) > new_m)
    reduced = np.where(is_reduced, np.sign(values) * new_m, values)
    moves_limit = is_reduced & (values > 0)
    limit -= np.bincount(rows, np.where(moves_limit, values, 0.0), m)
    limit += np.bincount(rows, np.where(moves_limit, reduced, 0.0), m)
    return lp._with(
        A=sparse.csr_array((reduced * sign[rows], (rows, columns)), shape=lp.A.shape),
        row_lower=np.where(chosen & ~is_upper, -limit, lp.row_lower),
        row_upper=np.where(chosen & is_upper, limit, lp.row_upper),
    )


def implied_bounds(lp: LinearProgram, cutoff: float) -> tuple[Floats, Floats]:
    """Bounds that hold at every feasible point whose objective is at most ``cutoff``.

    A convex quadratic term is never negative, so the linear part alone obeys the cutoff too.
    """
    A = sparse.csr_array(lp.A)
    limits = np.r_[lp.row_upper, -lp.row_lower, cutoff - lp.offset]
    is_finite = np.isfinite(limits)
    stacked = sparse.vstack([A, -A, sparse.csr_array(lp.c[None])], format="csr")
    rows, columns, values = _entries(stacked[is_finite])
    limits = limits[is_finite]
    m = len(limits)
    lower, upper = lp.lower.copy(), lp.upper.copy()
    for _ in range(_MOST_ROUNDS):
        least = values * np.where(values > 0, lower[columns], upper[columns])
        is_infinite = np.isinf(least)
        least[is_infinite] = 0.0
        rounding = 1e-12 * (np.abs(limits) + np.bincount(rows, np.abs(least), m))
        room = limits - np.bincount(rows, least, m) + rounding
        implied = (room[rows] + least) / values
        others_are_finite = np.bincount(rows, is_infinite, m)[rows] == is_infinite
        widths = upper - lower
        old_lower, old_upper = lower.copy(), upper.copy()
        from_above = others_are_finite & (values > 0)
        from_below = others_are_finite & (values < 0)
        np.minimum.at(upper, columns[from_above], implied[from_above])
        np.maximum.at(lower, columns[from_below], implied[from_below])
        if (lower > upper).any():  # there is no such point, so any bounds hold
            return old_lower, old_upper
        became_finite = (np.isinf(old_lower) != np.isinf(lower)).any()
        became_finite |= (np.isinf(old_upper) != np.isinf(upper)).any()
        if not became_finite and not (upper - lower < 0.9 * widths).any():
            break
    return lower, upper


def _entries(A: Any) -> tuple[Ints, Ints, Floats]:
    """The row, column and value of each entry that is not 0."""
    entries = sparse.coo_array(A)
    kept = entries.data != 0
    return entries.row[kept], entries.col[kept], entries.data[kept]
