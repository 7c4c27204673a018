"""What an audit asks next: a strategy's rows, spot checks, or a round of random draws."""

import math

import numpy as np

from multiagentic.fairness import assumed_class, disparities, sampling, spot_checks
from multiagentic.fairness.confidence_sequence import ConfidenceSequence
from multiagentic.fairness.state import DRAWS_WITHOUT_BUDGET, RANDOM_METHODS, AuditState
from multiagentic.fairness.strategies import STRATEGIES
from multiagentic.models import HypothesisClass
from multiagentic.models.hypotheses.hypothesis_class import ROUNDING
from multiagentic.solvers.solving import Clock


class Schedule:
    """For a state with no row pending. ``space`` is the version space of its answers."""

    def __init__(
        self,
        state: AuditState,
        space: HypothesisClass,
        sequence: ConfidenceSequence,
        is_refuted: bool,
    ) -> None:
        self._state, self._space, self._sequence = state, space, sequence
        self._is_refuted = is_refuted

    def has_more(self, is_out_of_time: bool) -> bool:
        if self._is_drawing():
            return not is_out_of_time and self._next_round() is not None
        return any(self._next_phase(is_out_of_time))

    def next_rows(self, count: int | None, clock: Clock) -> list[int]:
        """Choose them, and note in the state why."""
        if not self._is_drawing():
            return self._chosen(count, clock)
        return [] if clock.left() == 0 else self._drawn(count)

    def _left(self) -> int:
        record, budget = self._state.record, self._state.settings.budget
        return (len(record.ids) if budget is None else budget) - len(record.answers)

    def _draws_left(self) -> int:
        """The most that may still be asked, which is also what the bets aim at."""
        state = self._state
        if not state.settings.limits_draws:
            return self._left()
        most = max(DRAWS_WITHOUT_BUDGET, 0 if self._is_refuted else spot_checks.opening(state))
        return min(self._left(), most - state.answered_draws)

    def _is_drawing(self) -> bool:
        """Whether the next rows are drawn for the confidence sequence, not chosen for a proof."""
        state = self._state
        if state.draws:
            return False
        if self._is_refuted or state.settings.method in RANDOM_METHODS:
            return True
        is_opening = len(state.record.answers) < spot_checks.opening(state)
        return is_opening and bool(self._sequence.unasked_weight().any())

    def _next_round(self) -> tuple[int, list[float]] | None:
        """Its size and the cells' shares of it, unless the audit has ended."""
        settings, answered = self._state.settings, len(self._state.record.answers)
        unasked = int(np.count_nonzero(self._sequence.unasked_weight()))
        if self._draws_left() <= 0 or not unasked:
            return None
        if not self._is_refuted and settings.method not in RANDOM_METHODS:  # a proof is to follow
            return _round_size(answered, unasked, 1, 0), []
        margin, shares = disparities.progress(self._sequence)
        if margin <= settings.epsilon + ROUNDING:
            return None
        return _round_size(answered, unasked, margin, settings.epsilon), shares

    def _drawn(self, count: int | None) -> list[int]:
        """Rows that were drawn are asked before any more are, so that no draw can be dodged."""
        if (planned := self._next_round()) is None:
            return []
        (size, shares), left = planned, self._draws_left()
        if count is not None:
            size = count * math.ceil(size / count)
        rows = self._sequence.outstanding() or self._sequence.draw(min(size, left), left, shares)
        return rows[:left][:count]

    def _chosen(self, count: int | None, clock: Clock) -> list[int]:
        state = self._state
        allowed, checks = self._next_phase(clock.left() == 0)
        if not allowed:
            state.spot_checks = [*state.spot_checks, *checks]
            return checks
        state.spot_checks = []  # those that came before do not cover the rows decided from now on
        if state.draws or not assumed_class.assumption(state.hypothesis_class):
            return self._planned(count, allowed, clock)
        early = spot_checks.early(state, self._space, min(count or 1, allowed))
        if len(early) == min(count or 1, allowed):
            return early
        planned = self._planned(count and count - len(early), allowed - len(early), clock)
        return list(dict.fromkeys([*early, *planned]))

    def _next_phase(self, is_out_of_time: bool) -> tuple[int, list[int]]:
        """How many more rows the strategy may choose or, if none, the spot checks to make."""
        state, settings, left = self._state, self._state.settings, self._left()
        if left <= 0:
            return 0, []
        if state.draws:
            return (left if sampling.estimate(state) is None else 0), []
        due = min(left, max(0, settings.reserve - len(state.spot_checks)))
        if is_out_of_time or self._space.has_diameter_within(
            state.groups.gains, 2 * settings.epsilon
        ):
            return 0, spot_checks.final(state, self._space, due)
        if settings.budget is None:
            return left, []
        kept = max(0, settings.reserve - len(state.spot_checks) - len(state.early_checks))
        if left > kept:
            return left - kept, []
        checks = spot_checks.final(state, self._space, due)
        return (left - len(checks), []) if left > len(checks) else (0, checks)

    def _planned(self, count: int | None, allowed: int, clock: Clock) -> list[int]:
        state, answers = self._state, self._state.record.answers
        planned = [row for rows in state.draws for row in rows] or state.queue
        while not (queue := [row for row in dict.fromkeys(planned) if row not in answers]):
            rng = np.random.default_rng([state.settings.seed, 2, state.round])
            state.round += 1
            strategy = STRATEGIES[state.settings.method]
            planned = strategy(state, self._space, min(count or 1, allowed), rng, clock).tolist()
        taken = min(count or allowed, allowed)
        state.queue = [] if state.draws else queue[taken:]
        return queue[:taken]


def _round_size(answered: int, unasked: int, margin: float, epsilon: float) -> int:
    """Rounds grow with the answers, so that refits stay few, and shrink near the goal."""
    usual = max(20, min(answered // 8, unasked // 4))
    if not epsilon:
        return usual
    return min(usual, max(5, math.ceil(max(answered, 20) * min(1, margin / epsilon - 1))))
