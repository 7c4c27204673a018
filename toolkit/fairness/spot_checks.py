"""Queries that test the class: rows whose answers it has already decided."""

import numpy as np

from multiagentic.fairness.state import AuditState
from multiagentic.models import HypothesisClass, LinearClass
from multiagentic.solvers.arrays import Ints

_TRIED = 20  # rows for each early check, since proving that a row is decided takes time
_WIDE, _OPENING = 20, 5  # columns, and queries for each


def final(state: AuditState, space: HypothesisClass, count: int) -> list[int]:
    """Decided rows that were never asked, drawn by their weight in the gap."""
    return list(space.agreement_region(_shuffled(state, space), count=count).tolist())


def early(state: AuditState, space: HypothesisClass, most: int) -> list[int]:
    """The checks that have come due on the way, at half the rate of ``checks``, if any is found."""
    earned = int(state.settings.checks * len(state.record.answers) / 2)
    due = min(most, min(earned, state.settings.reserve // 2) - state.early_tries)
    if due <= 0:
        return []
    state.early_tries += due
    rows = space.agreement_region(_shuffled(state, space)[: _TRIED * due], count=due).tolist()
    state.early_checks = [*state.early_checks, *rows]
    return list(rows)


def opening(state: AuditState) -> int:
    """How many of the first queries are drawn as the method ``active`` draws them.

    A linear class of many columns decides no row for hundreds of queries, so there is nothing to
    check. These draws can refute it too, and if they do, every one counts toward the interval.
    """
    whole, settings = state.hypothesis_class, state.settings
    if settings.method != "auto" or not settings.checks or not isinstance(whole, LinearClass):
        return 0
    columns = len(whole.feature_names)
    return _OPENING * columns if columns >= _WIDE else 0


def _shuffled(state: AuditState, space: HypothesisClass) -> Ints:
    shares = np.abs(state.groups.gains) * (space.given_labels == 0)
    rows = np.flatnonzero(shares)
    rng = np.random.default_rng([state.settings.seed, 1, len(state.record.answers)])
    return np.asarray(rows[np.argsort(rng.exponential(size=len(rows)) / shares[rows])])
