"""Bellman backups. Indices are made unsigned, which spares numba a test of each one's sign."""

from typing import NamedTuple

import numpy as np

from multiagentic.models.decisions.stage import Places, Stage, offsets
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.compiling import kernel


@kernel
def backup(
    stage: Stage, discount: float, values: Floats, out: Floats, chosen: Places, backward: bool
) -> int:
    """Each state's best pair and its worth; returns how many choices changed.

    If ``out`` is ``values``, new worths are used at once. A backward sweep then solves an
    unrolled process exactly.
    """
    first, reward = stage.first.view(np.uint32), stage.reward
    begin, target, chance = stage.begin.view(np.uint32), stage.target.view(np.uint32), stage.chance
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
def soft_backup(
    stage: Stage, discount: float, temperature: float, values: Floats, out: Floats, weights: Floats
) -> None:
    first, reward = stage.first.view(np.uint32), stage.reward
    begin, target, chance = stage.begin.view(np.uint32), stage.target.view(np.uint32), stage.chance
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


class Rows(NamedTuple):
    """A policy's rows, copied together so that a sweep reads no others.

    Each state has room for its longest row, so only a changed choice is copied again.
    """

    pair: Places
    begin: Places
    end: Places
    reward: Floats
    target: Places
    chance: Floats


def empty_rows(stage: Stage) -> Rows:
    room, size = offsets(stage.best(np.diff(stage.begin))), stage.size
    return Rows(
        np.full(size, -1, dtype=np.int32),
        room,
        room.copy(),
        np.zeros(size),
        np.empty(room[-1], dtype=np.int32),
        np.empty(room[-1]),
    )


@kernel
def follow(
    stage: Stage,
    discount: float,
    chosen: Places,
    rows: Rows,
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
            for entry in range(np.uint32(stage.begin[pair]), np.uint32(stage.begin[pair + 1])):
                target[place], chance[place] = stage.target[entry], stage.chance[entry]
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
