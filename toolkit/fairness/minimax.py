"""The auditor with the fewest queries in the worst case (Algorithm 17), by search on bit sets."""

import numpy as np

from multiagentic.fairness import assumed_class
from multiagentic.fairness.assumed_class import ClassLike
from multiagentic.fairness.population import ComparedGroups, compared_groups
from multiagentic.models import HypothesisClass
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ColumnLike, Name
from multiagentic.solvers.frames import accepts_polars

MOST_HYPOTHESES = 1000
MOST_WORK = 10**7  # operations on bit sets: a few seconds
_DEEPEST = 200  # queries, which Python's stack must hold


class SearchTooLongError(InputError):
    """The search would take too long."""


class MinimaxSearch:
    """Bit ``h`` of a version space stands for the hypothesis with the ``h``-th lowest gap."""

    def __init__(self, space: HypothesisClass, groups: ComparedGroups, epsilon: float) -> None:
        if assumed_class.size(space) > MOST_HYPOTHESES:
            raise SearchTooLongError(
                f"minimax needs a list of at most {MOST_HYPOTHESES:,} hypotheses"
            )
        labels, _, far = assumed_class.sorted_by_gap(space, groups, epsilon)
        packed = np.packbits(labels.T, axis=1, bitorder="little")
        self._rows = {
            int.from_bytes(packed[row].tobytes(), "little"): int(row)
            for row in assumed_class.distinct_rows(labels.T)
        }
        self._far: list[int] = far.tolist()
        self._whole, self._work = (1 << len(labels)) - 1, 0
        self._bounds: dict[int, tuple[int, int]] = {}
        self.cost = 0
        while not self._within(self._whole, list(self._rows), self.cost):
            self.cost += 1

    def best_row(self) -> int:
        whole, splits = self._whole, list(self._rows)
        return next(
            self._rows[yes]
            for yes in sorted(splits, key=lambda yes: abs(2 * yes.bit_count() - len(self._far)))
            if all(self._within(side, splits, self.cost - 1) for side in (yes, whole ^ yes))
        )

    def _estimates(self, space: int) -> int:
        """The fewest estimates that leave every hypothesis near one of them."""
        count = 0
        while space:
            far = self._far[(space & -space).bit_length() - 1]
            space, count = space >> far << far, count + 1
        return count

    def _largest_cluster(self, space: int) -> int:
        most, self._work = 0, self._work + space.bit_count()
        while space:
            far = self._far[(space & -space).bit_length() - 1]
            most, space = max(most, (space & ~(-1 << far)).bit_count()), space & space - 1
        return most

    def _within(self, space: int, splits: list[int], queries: int) -> bool:
        if space not in self._bounds:
            needed = self._estimates(space)
            self._work += 3 + needed
            bounds = (needed - 1).bit_length(), space.bit_count() - 1
            self._bounds[space] = bounds if needed > 1 else (0, 0)
        low, high = self._bounds[space]
        if not low <= queries < high:
            return queries >= high
        self._work += 2 * len(splits) + 10
        if self._work > MOST_WORK or queries > _DEEPEST:
            raise SearchTooLongError("the minimax search is too long for this class; use bisection")
        # The smaller side stands for a split, and the most even come first.
        sides = {min(yes & space, ~yes & space, key=int.bit_count) for yes in splits} - {0}
        splits = sorted(sides, key=int.bit_count, reverse=True)
        # Answers that side with the majority must still leave only hypotheses that are close.
        left = space.bit_count() - sum(map(int.bit_count, splits[:queries]))
        holds = (left < 2 or left <= self._largest_cluster(space)) and any(
            self._within(space ^ side, splits, queries - 1)
            and self._within(side, splits, queries - 1)
            for side in splits
        )
        self._bounds[space] = (low, queries) if holds else (queries + 1, high)
        return holds


@accepts_polars
def audit_cost(
    hypotheses: ClassLike,
    group: ColumnLike,
    *,
    epsilon: float = 0.01,
    of: Name = None,
    against: Name = None,
    truth: "ColumnLike | None" = None,
    weights: "ColumnLike | None" = None,
) -> int:
    """Find the query complexity: the fewest queries with which a deterministic audit must succeed.

    Parameters
    ----------
    hypotheses : array-like, FiniteClass or StumpClass
        A class that can be listed. A matrix has one hypothesis a row.
    group : array-like
        Each row's protected group.
    epsilon : float, default 0.01
        How near to the gap the audit must come.
    of, against : hashable, optional
        The gap is the rate of yes in the group ``of`` less that in ``against``, by default all the
        rest. For groups of 1 and 0, ``of`` is 1.
    truth : array-like, optional
        True labels. Only the rows with a yes then count, which gives equal opportunity.
    weights : array-like, optional
        Each row's weight in its group's rate.

    Returns
    -------
    int
        The number of queries in the worst case, under the best strategy (Algorithm 17 of [1]_).

    References
    ----------
    .. [1] Yan, *Machine Learning for Our Multi-agentic World*, chapter 6.

    Examples
    --------
    >>> audit_cost([[0, 0, 0], [1, 0, 0], [1, 1, 0]], [1, 1, 0], epsilon=0.25)
    1
    """
    groups = compared_groups(group, of, against, truth, weights)
    whole = assumed_class.from_argument(hypotheses, None, len(groups.side))
    return MinimaxSearch(whole, groups, arrays.number(epsilon, "epsilon", 0, 1)).cost
