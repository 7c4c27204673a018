"""The global identification cost: the bill of a buyer who knows every reply in advance.

Skips are free, so that buyer collects them all. For each set of skipped points, a table over the
partial labellings of the rest (no, yes or not asked) counts the effective hypotheses that fit.
"""

import itertools

import numpy as np

from multiagentic.labeling.inputs import read_class
from multiagentic.labeling.minimax import distinct_splits
from multiagentic.solvers import InputError
from multiagentic.solvers.aliases import ByName, TableLike
from multiagentic.solvers.arrays import Floats, Ints
from multiagentic.solvers.frames import accepts_polars

MOST_SPLITS = 13


@accepts_polars
def identification_cost(labels: TableLike, *, prices: "ByName | None" = None) -> float:
    """Find the global identification cost, a lower bound on ``minimax_cost``.

    It carries the extended teaching dimension over to a labeler who may skip. Effective bisection
    pays at most this times ln(hypotheses), and one label.

    Parameters
    ----------
    labels : array-like or DataFrame
        One hypothesis a row and one point a column; equal rows count once.
    prices : float, array-like or mapping, optional
        Of a label, or of each point's. By default, 1.

    Returns
    -------
    float
        The worst bill of a buyer who knows every reply in advance. Without ``prices`` it is a
        whole number.

    References
    ----------
    .. [1] Yan, Machine Learning for Our Multi-agentic World, chapter 2.

    Examples
    --------
    >>> identification_cost([[1, 1, 1], [-1, 1, 1], [-1, -1, 1], [-1, -1, -1]])
    2
    """
    cells, costs = read_class(labels, prices)
    if cells.shape[2] > 1:
        raise InputError("the identification cost is defined for one task")
    points, costs = distinct_splits(cells, costs, dearest=True)
    if len(points) > MOST_SPLITS:
        raise InputError(
            f"the identification cost takes {MOST_SPLITS} points that split the hypotheses "
            f"differently, not {len(points):,}"
        )
    matrix = cells[:, points, 0]
    worst = 0.0
    for size in range(len(points), 0, -1):
        for unskipped in map(list, itertools.combinations(range(len(points)), size)):
            counts = np.bincount(matrix[:, unskipped] @ (1 << np.arange(size)), minlength=1 << size)
            effective = (counts == 1).astype(np.int16)
            if costs[unskipped][: max(0, effective.sum() - 1)].sum() > worst:
                worst = max(worst, _dearest_labelling(effective, costs[unskipped]))
    return round(worst) if prices is None else worst


def _dearest_labelling(counts: Ints, prices: Floats) -> float:
    """The most, over labellings, that the cheapest part which leaves one hypothesis can cost."""
    for k in range(len(prices)):
        halves = counts.reshape(-1, 2, 3**k)
        counts = np.concatenate([halves, halves[:, :1] + halves[:, 1:]], axis=1)
    bills = np.where(counts <= 1, 0.0, np.inf)
    for k in reversed(range(len(prices))):
        thirds = bills.reshape(-1, 3, 3**k)
        bills = np.minimum(thirds[:, :2] + prices[k], thirds[:, 2:])
    return float(bills.max())
