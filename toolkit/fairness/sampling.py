"""The sample of fixed size that a record with ``draws`` has, and the interval that it claims.

New audits sample in rounds, and bet (``confidence_sequence.py``).

A group of equal weights is drawn without replacement and has Serfling's bound. Any other is drawn
with replacement, by weight, and has Hoeffding's. A group that is asked whole has no error.
"""

import math

import numpy as np

from multiagentic.fairness.population import ComparedGroups
from multiagentic.fairness.state import AuditState
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Ints


def _members(groups: ComparedGroups) -> list[Ints]:
    return [np.flatnonzero(sign * groups.gains > 0) for sign in (1, -1)]


def _has_equal_weights(groups: ComparedGroups, rows: Ints) -> bool:
    return bool(np.ptp(groups.weights[rows]) == 0)


def allocate(groups: ComparedGroups, wanted: list[int], budget: int) -> list[int]:
    """Half the budget for each group, and what one does not want for the other."""
    wanted = [min(size, len(rows)) for size, rows in zip(wanted, _members(groups), strict=True)]
    first = min(wanted[0], max(budget // 2, budget - wanted[1]))
    return [first, min(wanted[1], budget - first)]


def draw(state: AuditState) -> list[list[int]]:
    """The rows of each group. A larger budget draws these same rows first."""
    groups, settings = state.groups, state.settings
    if settings.budget is not None and settings.budget < 2:
        raise InputError("a sample needs a budget of at least 2, one query for each group")
    spread = max(settings.epsilon, 1e-9) ** 2 / math.log(2 / (1 - settings.confidence))
    wanted = [
        math.ceil(
            (len(g) + 1) / (spread * len(g) + 1) if _has_equal_weights(groups, g) else 1 / spread
        )
        for g in _members(groups)
    ]
    sizes, draws = allocate(groups, wanted, settings.budget or len(groups.side)), []
    for k, (rows, size) in enumerate(zip(_members(groups), sizes, strict=True)):
        rng, shares = np.random.default_rng([settings.seed, 0, k]), np.abs(groups.gains[rows])
        is_plain = size == len(rows) or _has_equal_weights(groups, rows)
        drawn = rng.permutation(rows)[:size] if is_plain else rng.choice(rows, size, p=shares)
        draws.append(drawn.tolist())
    return draws


def is_sample(state: AuditState) -> bool:
    """Whether the draws could have been made as ``draw`` makes them."""
    return not state.draws or all(
        np.isin(rows, whole).all()
        and 0 < len(rows) <= len(whole)
        and (
            len(set(rows)) == len(rows)
            or (len(rows) < len(whole) and not _has_equal_weights(state.groups, whole))
        )
        for rows, whole in zip(state.draws, _members(state.groups), strict=True)
    )


def margin(groups: ComparedGroups, sizes: list[int], confidence: float) -> float:
    spread = 0.0
    for rows, size in zip(_members(groups), sizes, strict=True):
        if size < len(rows):
            drawn_share = (size - 1) / len(rows) if _has_equal_weights(groups, rows) else 0
            spread += (1 - drawn_share) / size
    return math.sqrt(spread * math.log(2 / (1 - confidence)) / 2)


def estimate(state: AuditState) -> tuple[float, float] | None:
    """The estimate and its margin, once every row that was drawn has an answer."""
    answers, rates = state.record.answers, []
    if not state.draws or not all(row in answers for rows in state.draws for row in rows):
        return None
    for rows, whole in zip(state.draws, _members(state.groups), strict=True):
        weights = state.groups.weights[rows] if len(rows) == len(whole) else None
        rates.append(float(np.average([answers[row] > 0 for row in rows], weights=weights)))
    sizes = list(map(len, state.draws))
    return rates[0] - rates[1], margin(state.groups, sizes, state.settings.confidence)
