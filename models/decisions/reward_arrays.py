"""Rewards in the shapes that users hold them: by state, by action too, or by next state."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic.models.decisions.names import name_at
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Bools, Floats, Ints, Matrix


class PairRewards(NamedTuple):
    """One reward for each state and action, at ``s * A + a``."""

    amounts: Floats

    def rules_out(self, transitions: Matrix) -> Bools:
        return np.asarray(self.amounts == -np.inf)

    def of_pairs(self, pairs: Ints, transitions: Matrix) -> tuple[Floats, Floats]:
        return self.amounts[pairs], np.zeros(0)


class OutcomeRewards(NamedTuple):
    """S × A × S, or sparse (S·A) × S. Only those of possible outcomes are read."""

    amounts: Any

    def rules_out(self, transitions: Matrix) -> Bools:
        """The pairs with an outcome of -inf, or with no outcome and -inf at the first state."""
        pair, is_empty = row_indices(transitions.indptr), np.diff(transitions.indptr) == 0
        is_barred = (self._at(pair, transitions.indices) == -np.inf) & (transitions.data > 0)
        ruled_out = np.bincount(pair, is_barred, len(is_empty)) > 0
        empty = np.flatnonzero(is_empty)
        ruled_out[empty] = self._at(empty, 0 * empty) == -np.inf
        return ruled_out

    def of_pairs(self, pairs: Ints, transitions: Matrix) -> tuple[Floats, Floats]:
        """By pair and by entry, for these pairs, whose rows ``transitions`` has."""
        row = row_indices(transitions.indptr)
        by_entry = self._at(pairs[row], transitions.indices)
        means = np.bincount(row, transitions.data * by_entry, len(pairs)).astype(np.float64)
        return means, by_entry

    def _at(self, pair: Ints, next_state: Ints) -> Floats:
        if not len(pair):
            return np.zeros(0)
        if sparse.issparse(self.amounts):
            return np.asarray(self.amounts[pair, next_state], dtype=np.float64)
        return np.asarray(self.amounts[*np.divmod(pair, self.amounts.shape[1]), next_state])


def rewards_by_step(
    given: Any, states: pd.Index, A: int, steps: int | None, terminal: Ints
) -> list[PairRewards | OutcomeRewards]:
    """``steps`` is None unless the model changes with time. Then a first axis may be the step."""
    is_sparse_list = isinstance(given, list | tuple) and any(map(sparse.issparse, given))
    if not is_sparse_list and not sparse.issparse(given):
        given = arrays.floats(given, "rewards", finite=False)
    if is_sparse_list or given.ndim == 4 or given.shape == (steps, len(states), A):
        if len(given) != steps:
            raise InputError("rewards can vary by step only if transitions is as long a list")
        return [_one_step(one, states, A, terminal) for one in given]
    same = _one_step(given, states, A, terminal)
    return [same] if steps is None else [same] * steps


def _one_step(given: Any, states: pd.Index, A: int, terminal: Ints) -> PairRewards | OutcomeRewards:
    S = len(states)
    if sparse.issparse(given) and given.shape == (S * A, S):
        return OutcomeRewards(sparse.csr_array(given))
    if sparse.issparse(given) and given.shape in ((S,), (S, A)):
        given = given.toarray()
    if not sparse.issparse(given):
        given = arrays.floats(given, "rewards", finite=False)
        if given.shape == (S, A):
            return PairRewards(given.ravel())
        if given.shape == (S,):
            _refuse_terminal_rewards(given, states, terminal)
            return PairRewards(np.repeat(given, A))
        if given.shape == (S * A, S):
            return OutcomeRewards(given.reshape(S, A, S))
        if given.shape in ((S, A, S), (S, 1, S), (1, 1, S)):
            return OutcomeRewards(np.broadcast_to(given, (S, A, S)))
    raise InputError(
        f"rewards must be by state ({S}), states × actions ({S} × {A}), or by next state too "
        f"({S} × {A} × {S}, {S * A} × {S} or 1 × 1 × {S}), not {' × '.join(map(str, given.shape))}"
    )


def _refuse_terminal_rewards(by_state: Floats, states: pd.Index, terminal: Ints) -> None:
    rewarded = terminal[np.isfinite(by_state[terminal]) & (by_state[terminal] != 0)]
    if len(rewarded):
        raise InputError(
            f"a reward by state is earned on acting there, so that of the terminal state "
            f"{name_at(states, rewarded[0])!r} never would be. To earn rewards on arrival, give "
            "them by next state, as rewards[None, None, :]"
        )
