"""Bellman backups. Indices are made unsigned, which spares numba a test of each one's sign."""

from typing import NamedTuple

import numpy as np

from multiagentic.models.decisions.ragged import Indices, offsets
from multiagentic.models.decisions.stage import Stage
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.compiling import kernel


@kernel
def bellman_backup(
    stage: Stage, discount: float, values: Floats, out: Floats, chosen: Indices, backward: bool
) -> int:
    """Each state's best pair and its worth; returns how many choices changed.

    If ``out`` is ``values``, new worths are used at once. A backward sweep then solves an
    unrolled process exactly.
    """
    first, reward = stage.pair_offsets.view(np.uint32), stage.reward
    begin, target, chance = (
        stage.entry_offsets.view(np.uint32),
        stage.next_state.view(np.uint32),
        stage.probability,
    )
    size, changed = len(values), 0
    for i in range(size):
        state = np.uint32(size - 1 - i if backward else i)
        best, choice = -np.inf, -1
        for pair in range(first[state], first[state + np.uint32(1)]):
            total = 0.0
            for entry in range(begin[pair], begin[pair + np.uint32(1)]):
                total += chance[entry] * values[target[entry]]
            total = reward[pair] + discount * total
            choice = int(np.int64(pair)) if total > best else choice
            best = max(best, total)
        changed += chosen[state] != choice
        out[state], chosen[state] = best if choice >= 0 else 0.0, choice
    return changed


@kernel
def soft_bellman_backup(
    stage: Stage, discount: float, temperature: float, values: Floats, out: Floats, weights: Floats
) -> None:
    first, reward = stage.pair_offsets.view(np.uint32), stage.reward
    begin, target, chance = (
        stage.entry_offsets.view(np.uint32),
        stage.next_state.view(np.uint32),
        stage.probability,
    )
    for state in range(len(values)):
        pairs, best, mass = range(first[state], first[state + 1]), -np.inf, 0.0
        for pair in pairs:
            total = 0.0
            for entry in range(begin[pair], begin[pair + np.uint32(1)]):
                total += chance[entry] * values[target[entry]]
            weights[pair] = reward[pair] + discount * total
            best = max(best, weights[pair])
        for pair in pairs:
            weights[pair] = np.exp((weights[pair] - best) / temperature)
            mass += weights[pair]
        for pair in pairs:
            weights[pair] /= mass
        out[state] = best + temperature * np.log(mass) if mass else 0.0


@kernel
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
    next_state, shift = stage.next_state.view(np.uint32), np.uint32(first_state)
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
    target: Indices
    chance: Floats


def empty_policy_rows(stage: Stage) -> PolicyRows:
    room, size = offsets(stage.max_by_state(np.diff(stage.entry_offsets))), stage.n_states
    return PolicyRows(
        np.full(size, -1, dtype=np.int32),
        room,
        room.copy(),
        np.zeros(size),
        np.empty(room[-1], dtype=np.int32),
        np.empty(room[-1]),
    )


@kernel
def evaluate_policy_by_sweeps(
    stage: Stage,
    discount: float,
    chosen: Indices,
    rows: PolicyRows,
    values: Floats,
    goal: float,
    most: int,
) -> tuple[Floats, int]:
    """Sweeps under one policy, until the changes differ by at most ``goal``; and their number."""
    begin, end = rows.begin.view(np.uint32), rows.end.view(np.uint32)
    reward, target, chance = rows.reward, rows.target.view(np.uint32), rows.chance
    for state, pair in enumerate(chosen):
        if pair != rows.pair[state]:
            place = np.uint64(begin[state])
            for entry in range(
                np.uint32(stage.entry_offsets[pair]), np.uint32(stage.entry_offsets[pair + 1])
            ):
                target[place], chance[place] = stage.next_state[entry], stage.probability[entry]
                place += np.uint64(1)
            rows.pair[state], end[state], reward[state] = pair, place, stage.reward[pair]
    out, sweeps = np.empty(len(values)), 0
    while sweeps < most:
        low, high = np.inf, -np.inf
        for state in range(len(values)):
            total = 0.0
            for entry in range(begin[state], end[state]):
                total += chance[entry] * values[target[entry]]
            out[state] = reward[state] + discount * total
            change = out[state] - values[state]
            low, high = change if change < low else low, change if change > high else high
        values, out, sweeps = out, values, sweeps + 1
        if high - low <= goal:
            break
    return values, sweeps
