"""The fewest rows whose answers settle one model's gap: a set cover of pairs of hypotheses."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from multiagentic.fairness import hypotheses as classes
from multiagentic.fairness.population import one_a_row, population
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
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.solving import Clock

MOST_HYPOTHESES = 3000
_PAIRS_A_ROUND = 200


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SpecifyingSet:
    """``rows`` is the smallest set found, and ``greedy`` the greedy cover; both are positions.

    No set has fewer rows than ``lp_bound``. ``is_smallest`` is false if time ran out first.
    """

    rows: list[int]
    greedy: list[int]
    lp_bound: float
    is_smallest: bool
    _wrong: Bools
    _gaps: Floats
    _epsilon: float

    def certificate(self) -> Certificate:
        """Check that the hypotheses which agree on ``rows`` have gaps close enough."""
        gaps = self._gaps[~self._wrong[:, self.rows].any(axis=1)]
        spread = np.ptp(gaps) if len(gaps) else 0.0
        detail = f"the gaps of the {len(gaps):,} hypotheses that agree span {spread:.6g}"
        return Certificate(bool(spread <= 2 * self._epsilon + ROUNDING), "feasibility", detail)

    def verify(self) -> bool:
        return bool(self.certificate())

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __repr__(self) -> str:
        return (
            f"<SpecifyingSet: {len(self.rows)} rows, {'not proved ' * (not self.is_smallest)}the "
            f"fewest; greedy takes {len(self.greedy)}; LP bound {self.lp_bound:.4g}>"
        )


def specifying_set(
    hypotheses: Any,
    group: Any,
    decisions: Any,
    *,
    epsilon: float = 0.01,
    of: Any = None,
    against: Any = None,
    truth: Any = None,
    weights: Any = None,
    solver: str | None = None,
    time_limit: float | None = None,
) -> SpecifyingSet:
    """The fewest rows on which agreeing with ``decisions`` fixes the gap to within ``epsilon``.

    It is the shortest proof that an owner who knows the model could give. ``hypotheses`` is a
    matrix with one hypothesis a row, a ``FiniteClass`` or a ``StumpClass``.

    Examples
    --------
    >>> specifying_set([[0, 0, 0], [1, 0, 0], [1, 1, 0]], [1, 1, 0], [1, 0, 0]).rows
    [0, 1]
    """
    clock, people = Clock(time_limit), population(group, of, against, truth, weights)
    registry.require("milp", solver)
    epsilon, n = arrays.number(epsilon, "epsilon", 0, 1), len(people.side)
    whole = classes.class_of(hypotheses, None, n)
    if classes.size(whole) > MOST_HYPOTHESES:
        raise InputError(f"a specifying set needs a list of at most {MOST_HYPOTHESES:,} hypotheses")
    labels, gaps, far = classes.by_gap(whole, people, epsilon)
    all_wrong = labels != one_a_row(yes_or_no(decisions, "decisions"), "decisions", n)
    rows = classes.distinct_rows(all_wrong.T)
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
        pairs = np.vstack([pairs, new := wrong[first[taken]] | wrong[second[taken]]])
        return (-1.0 * new, -np.ones(len(new))) if len(new) else None

    bound, is_smallest = 0.0, True
    if greedy:
        relaxed = LinearProgram(np.ones(len(rows)), bounds=(0, 1))
        bound = max(0.0, generate_rows(relaxed, uncovered, time_limit=clock.left()).bound)
    while len(best) > math.ceil(bound - 1e-6):
        if is_smallest := bool(len(pairs)):
            cover = solve(
                SetCover(pairs), solver=solver or "ortools:cp-sat", time_limit=clock.left()
            )
            is_smallest = cover.status == Status.OPTIMAL
        if not is_smallest or cover.objective > len(best) - 0.5:
            break
        if uncovered(np.round(cover.x)) is None:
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
    while classes.far_pairs(alive, far)[0]:
        chosen.append(int(classes.far_pairs(alive & ~wrong, far).argmin()))
        alive &= ~wrong[:, chosen[-1:]]
    return chosen
