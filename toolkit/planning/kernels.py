"""Bellman backups, and the forward pass that gives an occupancy measure.

Indices are made unsigned, which spares numba a test of each one's sign.
"""

from typing import NamedTuple

import numpy as np

from multiagentic.models.decisions.ragged import Indices, offsets
from multiagentic.models.decisions.stage import Stage
from multiagentic.planning.inlining import inlined_kernel
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.compiling import kernel


@kernel
def bellman_backup(
    stage: Stage, discount: float, values: Floats, out: Floats, chosen: Indices, backward: bool
) -> int:
    """Each state's best pair and its value; returns how many choices changed.

    If ``out`` is ``values``, new values are used at once (Gauss–Seidel). A backward sweep then
    solves an unrolled process exactly.
    """
    pair_offsets = stage.pair_offsets.view(np.uint32)
    reward = stage.reward
    entry_offsets = stage.entry_offsets.view(np.uint32)
    next_state = stage.next_state.view(np.uint32)
    probability = stage.probability
    size, changed = len(values), 0
    for i in range(size):
        state = np.uint32(size - 1 - i if backward else i)
        best, choice = -np.inf, -1
        for pair in range(pair_offsets[state], pair_offsets[state + np.uint32(1)]):
            total = 0.0
            for entry in range(entry_offsets[pair], entry_offsets[pair + np.uint32(1)]):
                total += probability[entry] * values[next_state[entry]]
            total = reward[pair] + discount * total
            choice = int(np.int64(pair)) if total > best else choice
            best = max(best, total)
        changed += chosen[state] != choice
        out[state] = best if choice >= 0 else 0.0
        chosen[state] = choice
    return changed


@kernel
def soft_bellman_backup(
    stage: Stage, discount: float, temperature: float, values: Floats, out: Floats, policy: Floats
) -> None:
    """The log-sum-exp backup of entropy-regularized planning; ``policy`` becomes its softmax."""
    pair_offsets = stage.pair_offsets.view(np.uint32)
    reward = stage.reward
    entry_offsets = stage.entry_offsets.view(np.uint32)
    next_state = stage.next_state.view(np.uint32)
    probability = stage.probability
    for state in range(len(values)):
        pairs = range(pair_offsets[state], pair_offsets[state + 1])
        best = -np.inf
        partition = 0.0
        for pair in pairs:
            total = 0.0
            for entry in range(entry_offsets[pair], entry_offsets[pair + np.uint32(1)]):
                total += probability[entry] * values[next_state[entry]]
            policy[pair] = reward[pair] + discount * total
            best = max(best, policy[pair])
        for pair in pairs:
            policy[pair] = np.exp((policy[pair] - best) / temperature)
            partition += policy[pair]
        for pair in pairs:
            policy[pair] /= partition
        out[state] = best + temperature * np.log(partition) if partition else 0.0


@inlined_kernel
def forward_occupancy(
    stage: Stage,
    chosen: Indices | None,
    probabilities: Floats | None,
    mass: Floats,
    out: Floats,
    occupancy: Floats | None,
    first_state: int,
) -> float:
    """Move a distribution over states forward under a policy, and return the expected reward.

    The policy is either each state's ``chosen`` pair (-1 for none) or each pair's
    ``probabilities``; the other is None. What arrives at each state is added to ``out``, and what
    passes through each pair to ``occupancy``, if given. If ``out`` is ``mass``, one call takes an
    unrolled process from its start to its end. ``mass``, ``out`` and ``chosen`` may cover a block
    of states that begins at ``first_state`` and that no transition leaves.
    """
    entry_offsets = stage.entry_offsets.view(np.uint32)
    next_state = stage.next_state.view(np.uint32)
    shift = np.uint32(first_state)
    expected_reward = 0.0
    for state in range(len(mass)):
        here = mass[state]
        if not here > 0:
            continue
        if chosen is None:
            low = np.int64(stage.pair_offsets[first_state + state])
            high = np.int64(stage.pair_offsets[first_state + state + 1])
        else:
            low, high = np.int64(max(chosen[state], 0)), np.int64(chosen[state] + 1)
        for pair in range(np.uint64(low), np.uint64(high)):
            flow = here if probabilities is None else here * probabilities[pair]
            if flow > 0:
                expected_reward += flow * stage.reward[pair]
                if occupancy is not None:
                    occupancy[pair] += flow
                for entry in range(entry_offsets[pair], entry_offsets[pair + np.uint64(1)]):
                    out[np.uint32(next_state[entry] - shift)] += flow * stage.probability[entry]
    return expected_reward


class PolicyRows(NamedTuple):
    """A policy's rows, copied together so that a sweep reads no others.

    Each state has room for its longest row, so only a changed choice is copied again.
    """

    pair: Indices
    begin: Indices
    end: Indices
    reward: Floats
    next_state: Indices
    probability: Floats


def empty_policy_rows(stage: Stage) -> PolicyRows:
    row_offsets = offsets(stage.max_by_state(np.diff(stage.entry_offsets)))
    size = stage.n_states
    return PolicyRows(
        np.full(size, -1, dtype=np.int32),
        row_offsets,
        row_offsets.copy(),
        np.zeros(size),
        np.empty(row_offsets[-1], dtype=np.int32),
        np.empty(row_offsets[-1]),
    )


@kernel
def evaluate_policy_by_sweeps(
    stage: Stage,
    discount: float,
    chosen: Indices,
    rows: PolicyRows,
    values: Floats,
    tolerance: float,
    max_sweeps: int,
) -> tuple[Floats, int]:
    """Iterative policy evaluation until the span of the changes is small; and the sweeps taken."""
    begin = rows.begin.view(np.uint32)
    end = rows.end.view(np.uint32)
    reward = rows.reward
    next_state = rows.next_state.view(np.uint32)
    probability = rows.probability
    for state, pair in enumerate(chosen):
        if pair != rows.pair[state]:
            slot = np.uint64(begin[state])
            for entry in range(
                np.uint32(stage.entry_offsets[pair]), np.uint32(stage.entry_offsets[pair + 1])
            ):
                next_state[slot] = stage.next_state[entry]
                probability[slot] = stage.probability[entry]
                slot += np.uint64(1)
            rows.pair[state] = pair
            end[state] = slot
            reward[state] = stage.reward[pair]
    out, sweeps = np.empty(len(values)), 0
    while sweeps < max_sweeps:
        low, high = np.inf, -np.inf
        for state in range(len(values)):
            total = 0.0
            for entry in range(begin[state], end[state]):
                total += probability[entry] * values[next_state[entry]]
            out[state] = reward[state] + discount * total
            change = out[state] - values[state]
            low, high = change if change < low else low, change if change > high else high
        values, out, sweeps = out, values, sweeps + 1
        if high - low <= tolerance:
            break
    return values, sweeps
