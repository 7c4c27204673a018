"""Which rows to ask next. A strategy plans one round from the answers so far."""

import contextlib
import functools
from collections.abc import Callable

import numpy as np

from multiagentic.fairness import assumed_class, minimax, oracle_efficient
from multiagentic.fairness.state import AuditState
from multiagentic.models import HypothesisClass
from multiagentic.models.hypotheses.hypothesis_class import ROUNDING
from multiagentic.models.hypotheses.serialization import kind_of
from multiagentic.solvers.arrays import Ints
from multiagentic.solvers.solving import Clock

Strategy = Callable[[AuditState, HypothesisClass, int, np.random.Generator, Clock], Ints]
SMALL_CLASS = 20  # hypotheses, up to which the default searches for the best query
_MOST_LISTED = 2 * 10**7  # labels
_COMMITTEE, _CANDIDATES = 1024, 2000


def automatic(
    state: AuditState, space: HypothesisClass, count: int, rng: np.random.Generator, clock: Clock
) -> Ints:
    if count == 1 and assumed_class.size(space) <= SMALL_CLASS and clock.left() is None:
        with contextlib.suppress(minimax.SearchTooLongError):
            return minimax_query(state, space, count, rng, clock)
    return bisection(state, space, count, rng, clock)


def minimax_query(
    state: AuditState, space: HypothesisClass, count: int, rng: np.random.Generator, clock: Clock
) -> Ints:
    return np.array([minimax.MinimaxSearch(space, state.groups, state.settings.epsilon).best_row()])


def bisection(
    state: AuditState, space: HypothesisClass, count: int, rng: np.random.Generator, clock: Clock
) -> Ints:
    """Halve the hypotheses or, if they can be listed, the pairs whose gaps are too far apart."""
    gains = state.groups.gains
    if kind_of(space) == "any":
        sizes = np.abs(gains) * (space.given_labels == 0)
        heaviest = np.argsort(-sizes, kind="stable")
        is_needed = sizes[heaviest][::-1].cumsum() > 2 * state.settings.epsilon + ROUNDING
        return heaviest[: max(1, is_needed.sum())]
    if count > 1:
        return _query_by_committee(space, count, rng)
    if assumed_class.size(space) * len(gains) > _MOST_LISTED:
        return space.disagreement_region(count=1)
    labels, _, far = assumed_class.sorted_by_gap(space, state.groups, state.settings.epsilon)
    rows = assumed_class.distinct_rows(labels.T)
    left = [assumed_class.far_pairs(labels[:, rows] == answer, far) for answer in (True, False)]
    return rows[np.lexsort([np.add(*left), np.maximum(*left)])[:1]]


def _query_by_committee(space: HypothesisClass, count: int, rng: np.random.Generator) -> Ints:
    """Rows that split a committee into many even cells, so that no two ask the same thing."""
    reach = max(_CANDIDATES, count) if space.given_labels.any() else space.n_rows
    rows = rng.permutation(space.disagreement_region(count=reach))[: max(_CANDIDATES, count)]
    if count > _CANDIDATES // 4:
        return rows[:count]
    votes = space.committee(_COMMITTEE, rows, rng).astype(np.float32)
    cells, chosen = np.zeros(_COMMITTEE, dtype=np.int64), list[int]()
    while len(chosen) < min(count, len(rows)):
        members = np.eye(cells.max() + 1, dtype=np.float32)[:, cells]
        yes = members @ votes
        parted = (yes * (members.sum(axis=1, keepdims=True) - yes)).sum(axis=0)
        if not parted.any():
            break
        chosen.append(int(parted.argmax()))
        cells = np.unique(2 * cells + votes[:, chosen[-1]], return_inverse=True)[1]
        if cells.max() > _COMMITTEE // 8:  # cells this small say little, so start them anew
            cells[:], votes = 0, space.committee(_COMMITTEE, rows, rng).astype(np.float32)
            votes[:, chosen] = 0
    return rows[chosen or [0]]


def phased_cal(
    state: AuditState, space: HypothesisClass, count: int, rng: np.random.Generator, clock: Clock
) -> Ints:
    """Algorithm 18: the undecided rows of a sample that doubles each round and is not unlucky."""
    shares = state.groups.weights * (state.groups.side != 0)
    shares, size, is_open = shares / shares.sum(), 2 ** min(state.round, 62), space.decided() == 0
    if state.round > 62:  # what is left has too little weight ever to be drawn
        return space.disagreement_region(count=1)
    while True:
        drawn = rng.multinomial(size, shares) * is_open
        if drawn.sum() <= 2 * size * shares[is_open].sum() + np.log(8):
            return rng.permutation(np.flatnonzero(drawn))


STRATEGIES: dict[str, Strategy] = {
    "auto": automatic,
    "bisection": bisection,
    "minimax": minimax_query,
    "cal": phased_cal,
    **{
        f"oracle:{k}": functools.partial(oracle_efficient.online_set_cover, one)
        for k, one in oracle_efficient.ORACLES.items()
    },
}
