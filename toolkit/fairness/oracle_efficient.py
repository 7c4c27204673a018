"""The oracle-efficient auditor (Algorithm 19).

An online learner guesses the black box. Online set cover then finds rows that would settle the gap
if the guess were right on them. Each round either ends the audit or shows the learner a mistake.
"""

from collections.abc import Callable

import numpy as np

from multiagentic.fairness.state import AuditState
from multiagentic.models import HypothesisClass, LinearClass
from multiagentic.models.hypotheses.hypothesis_class import ROUNDING, ConflictError
from multiagentic.solvers.arrays import Bools, Ints
from multiagentic.solvers.solving import Clock

Oracle = Callable[[AuditState, HypothesisClass, np.random.Generator], Bools]
_VOTERS, _MOST_UPDATES = 25, 10_000


def halving(state: AuditState, space: HypothesisClass, rng: np.random.Generator) -> Bools:
    return space.vote_shares() > 0.5


def sampled_halving(state: AuditState, space: HypothesisClass, rng: np.random.Generator) -> Bools:
    return np.asarray(space.sample_labels(_VOTERS, rng).mean(axis=0) > 0.5)


def perceptron(state: AuditState, space: HypothesisClass, rng: np.random.Generator) -> Bools:
    """For a listed class the features are the hypotheses' own labels, one of which is right."""
    rows, labels = state.record.labelled()
    if isinstance(space, LinearClass):
        points = space.unit_rows()
    else:
        points = np.where(state.hypothesis_class.label_matrix().T, 1.0, -1.0)
    signed, w = points[rows] * np.where(labels, 1, -1)[:, None], np.zeros(points.shape[1])
    for _ in range(_MOST_UPDATES):
        if not (is_wrong := signed @ w <= 0).any():
            break
        w += signed[is_wrong.argmax()]
    return np.asarray(points @ w > 0)


ORACLES = {"halving": halving, "sampled-halving": sampled_halving, "perceptron": perceptron}


def online_set_cover(
    oracle: Oracle,
    state: AuditState,
    space: HypothesisClass,
    count: int,
    rng: np.random.Generator,
    clock: Clock,
) -> Ints:
    known, settings, gains = space.given_labels, state.settings, state.groups.gains
    guess = np.where(known, known > 0, oracle(state, space, rng))
    log_size = max(
        1.0, state.hypothesis_class.log_size()
    )  # the halving bound stands for the mistakes, M
    rate = 2 * log_size + np.log(log_size / np.log(2) / (1 - settings.confidence))
    thresholds = rng.exponential(1 / rate, len(gains))
    weights, rows = np.full(len(gains), 1 / len(gains)), np.empty(0, dtype=np.int64)
    while clock.left() != 0:
        try:
            agreeing = space.given(rows, guess[rows])
        except ConflictError:  # no hypothesis is left, so no pair is
            break
        high, low = (
            agreeing.maximize(
                s * gains, effort="quick", solver=settings.solver, time_limit=clock.left()
            )
            for s in (1, -1)
        )
        if high.value + low.value <= 2 * settings.epsilon + ROUNDING:
            break
        disagreeing = (high.labels != guess) | (low.labels != guess)
        weights[disagreeing] *= 2
        while weights[disagreeing].sum() <= 1:
            weights[disagreeing] *= 2
        rows = np.flatnonzero((weights >= thresholds) & (known == 0))
    # With no pair in sight, the linear class may still lack a proof that there is none.
    return rng.permutation(rows) if len(rows) else space.disagreement_region(count=1)
