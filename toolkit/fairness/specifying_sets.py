"""The fewest rows whose answers settle one model's gap: a set cover of pairs of hypotheses."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from multiagentic.fairness import assumed_class
from multiagentic.fairness.assumed_class import ClassLike
from multiagentic.fairness.population import compared_groups, one_per_row
from multiagentic.models.answers import yes_or_no
from multiagentic.models.hypotheses.hypothesis_class import ROUNDING
from multiagentic.solvers import (
    Certificate,
    InputError,
    LinearProgram,
    SetCover,
    Status,
    arrays,
    generate_rows,
    registry,
    solve,
)
from multiagentic.solvers.aliases import ColumnLike, Name
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Result
from multiagentic.solvers.solving import Clock

MOST_HYPOTHESES = 3000
_PAIRS_A_ROUND = 200


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SpecifyingSet(Result):
    """Rows whose answers settle one model's gap.

    Attributes
    ----------
    rows : list of int
        The positions of the smallest set that was found.
    greedy : list of int
        The positions of the greedy cover.
    lp_bound : float
        The optimum of the LP relaxation. No set has fewer rows.
    is_smallest : bool
        False if time ran out before ``rows`` was proved smallest.
    """

    rows: list[int]
    greedy: list[int]
    lp_bound: float
    is_smallest: bool
    _wrong: Bools
    _gaps: Floats
    _epsilon: float

    def certificate(self) -> Certificate:
        """Check that the hypotheses which agree on ``rows`` have gaps close enough.

        Returns
        -------
        Certificate
            Of feasibility alone: it does not check that no set is smaller.
        """
        gaps = self._gaps[~self._wrong[:, self.rows].any(axis=1)]
        spread = np.ptp(gaps) if len(gaps) else 0.0
        detail = f"the gaps of the {len(gaps):,} hypotheses that agree span {spread:.6g}"
        return Certificate(bool(spread <= 2 * self._epsilon + ROUNDING), "feasibility", detail)

    def verify(self) -> bool:
        """Say whether ``certificate`` passes.

        Returns
        -------
        bool
            True if it does.
        """
        return bool(self.certificate())

    def describe(self) -> str:
        proof = "the fewest" if self.is_smallest else "not proved the fewest"
        return (
            f"{len(self.rows)} rows settle the gap, {proof}; greedy takes {len(self.greedy)}, and "
            f"the LP bound is {self.lp_bound:.4g}."
        )

    def _details(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "greedy": self.greedy,
            "lp_bound": self.lp_bound,
            "is_smallest": self.is_smallest,
        }


@accepts_polars
def specifying_set(
    hypotheses: ClassLike,
    group: ColumnLike,
    decisions: ColumnLike,
    *,
    epsilon: float = 0.01,
    of: Name = None,
    against: Name = None,
    truth: "ColumnLike | None" = None,
    weights: "ColumnLike | None" = None,
    solver: str | None = None,
    time_limit: float | None = None,
) -> SpecifyingSet:
    """Find the fewest rows on which agreeing with ``decisions`` fixes the gap.

    It is the shortest proof that an owner who knows the model could give [1]_.

    Parameters
    ----------
    hypotheses : array-like, FiniteClass or StumpClass
        A class that can be listed. A matrix has one hypothesis a row.
    group : array-like
        Each row's protected group.
    decisions : array-like
        The model's yes or no on each row.
    epsilon : float, default 0.01
        How near to one estimate the gaps of all hypotheses that agree must be.
    of, against : hashable, optional
        The gap is the rate of yes in the group ``of`` less that in ``against``, by default all the
        rest. For groups of 1 and 0, ``of`` is 1.
    truth : array-like, optional
        True labels. Only the rows with a yes then count, which gives equal opportunity.
    weights : array-like, optional
        Each row's weight in its group's rate.
    solver : str, optional
        The engine for the set cover; CP-SAT by default.
    time_limit : float, optional
        Seconds, after which the best set so far is returned.

    Returns
    -------
    SpecifyingSet
        The rows, beside the greedy cover and the LP bound.

    References
    ----------
    .. [1] Yan, *Machine Learning for Our Multi-agentic World*, chapter 6.

    Examples
    --------
    >>> specifying_set([[0, 0, 0], [1, 0, 0], [1, 1, 0]], [1, 1, 0], [1, 0, 0]).rows
    [0, 1]
    """
    clock, groups = Clock(time_limit), compared_groups(group, of, against, truth, weights)
    registry.require("milp", solver)
    epsilon, n = arrays.number(epsilon, "epsilon", 0, 1), len(groups.side)
    whole = assumed_class.from_argument(hypotheses, None, n)
    if assumed_class.size(whole) > MOST_HYPOTHESES:
        raise InputError(f"a specifying set needs a list of at most {MOST_HYPOTHESES:,} hypotheses")
    labels, gaps, far = assumed_class.sorted_by_gap(whole, groups, epsilon)
    all_wrong = labels != one_per_row(yes_or_no(decisions, "decisions"), "decisions", n)
    rows = assumed_class.distinct_rows(all_wrong.T)
    wrong = all_wrong[:, rows]
    best = greedy = _greedy(wrong, far)
    is_far, pairs = np.arange(len(far)) >= far[:, None], np.empty((0, len(rows)), dtype=bool)

    def uncovered(x: Floats) -> tuple[Floats, Floats] | None:
        nonlocal pairs
        used = np.flatnonzero(x > 1e-9)
        both = (wrong[:, used] * x[used]) @ wrong[:, used].T
        cover = np.diag(both)[:, None] + np.diag(both) - both
        first, second = np.nonzero(is_far & (cover < 1 - 1e-7))
        sizes = wrong.sum(axis=1) / (2 * len(rows))  # a pair that few rows cover says the most
        urgency = 10 * cover[first, second] + sizes[first] + sizes[second]
        taken = np.argsort(urgency, kind="stable")[:_PAIRS_A_ROUND]
        new = wrong[first[taken]] | wrong[second[taken]]
        pairs = np.vstack([pairs, new])
        return (-1.0 * new, -np.ones(len(new))) if len(new) else None

    bound, is_smallest = 0.0, True
    if greedy:
        relaxed = LinearProgram(np.ones(len(rows)), bounds=(0, 1))
        bound = max(0.0, generate_rows(relaxed, uncovered, time_limit=clock.left()).bound)
    while len(best) > math.ceil(bound - 1e-6):
        is_smallest = bool(len(pairs))
        if is_smallest:
            cover = solve(
                SetCover(pairs), solver=solver or "ortools:cp-sat", time_limit=clock.left()
            )
            is_smallest = cover.status == Status.OPTIMAL
        if not is_smallest or cover.objective > len(best) - 0.5:
            break
        if uncovered(cover.x.round()) is None:
            best = np.flatnonzero(cover.x > 0.5).tolist()
            break
    return SpecifyingSet(
        rows=sorted(rows[best].tolist()),
        greedy=rows[greedy].tolist(),
        lp_bound=bound,
        is_smallest=is_smallest,
        _wrong=all_wrong,
        _gaps=gaps,
        _epsilon=epsilon,
    )


def _greedy(wrong: Bools, far: Ints) -> list[int]:
    chosen, alive = list[int](), np.ones((len(wrong), 1), dtype=bool)
    while assumed_class.far_pairs(alive, far)[0]:
        chosen.append(int(assumed_class.far_pairs(alive & ~wrong, far).argmin()))
        alive &= ~wrong[:, chosen[-1:]]
    return chosen
