"""Sweeps over a game that is laid out by step."""

import numpy as np

from multiagentic.models.decisions.board import Grid
from multiagentic.models.decisions.ragged import Indices
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.compiling import kernel

TIE = 1e-9  # of the rewards' total size along the two courses that are compared


@kernel
def respond(
    grid: Grid, policy: Floats, own: Floats, other: Floats, temperature: float
) -> tuple[Floats, Floats]:
    """The follower's best policy for the rewards ``own``, and each node's value to it.

    Ties go to the higher value of ``other``. With a temperature, it is a softmax instead.
    """
    stage, count = grid.stage, len(grid.start)
    response, values = np.zeros(grid.columns[count]), np.zeros(count)
    theirs, sizes = np.zeros(count), np.zeros(count)
    sums = np.zeros((len(response), 3))  # by option: its worth, the other's, and their size
    for node in range(count - 1, -1, -1):
        low, high = grid.columns[node], grid.columns[node + 1]
        if low == high:
            continue
        for row in range(grid.rows[node], grid.rows[node + 1]):
            for column in range(low, high if policy[row] > 0 else low):
                pair = (
                    stage.pair_offsets[node] + (row - grid.rows[node]) * (high - low) + column - low
                )
                mine, yours, size = own[pair], other[pair], abs(own[pair])
                for entry in range(stage.entry_offsets[pair], stage.entry_offsets[pair + 1]):
                    chance, target = stage.probability[entry], stage.next_state[entry]
                    mine += chance * values[target]
                    yours += chance * theirs[target]
                    size += chance * sizes[target]
                sums[column, 0] += policy[row] * mine
                sums[column, 1] += policy[row] * yours
                sums[column, 2] += policy[row] * size
        best = low
        for column in range(low, high):
            best = column if sums[column, 0] > sums[best, 0] else best
        if temperature > 0:
            mass = 0.0
            for column in range(low, high):
                response[column] = np.exp((sums[column, 0] - sums[best, 0]) / temperature)
                mass += response[column]
            for column in range(low, high):
                response[column] /= mass
            values[node] = sums[best, 0] + temperature * np.log(mass)
            continue
        pick = best
        for column in range(low, high):
            is_tied = sums[column, 0] >= sums[best, 0] - TIE * (sums[column, 2] + sums[best, 2])
            pick = column if is_tied and sums[column, 1] > sums[pick, 1] else pick
        response[pick] = 1
        values[node], theirs[node], sizes[node] = sums[pick, 0], sums[pick, 1], sums[pick, 2]
    return response, values


@kernel
def arrivals(grid: Grid, weights: Floats) -> Floats:
    """The chance of reaching each node, when pairs are played with these weights."""
    stage, mass = grid.stage, grid.start.copy()
    for node in range(len(mass)):
        for pair in range(stage.pair_offsets[node], stage.pair_offsets[node + 1]):
            flow = mass[node] * weights[pair]
            if flow > 0:
                for entry in range(stage.entry_offsets[pair], stage.entry_offsets[pair + 1]):
                    mass[stage.next_state[entry]] += flow * stage.probability[entry]
    return mass


@kernel
def top_up(
    grid: Grid,
    policy: Floats,
    reward: Floats,
    is_wanted: Bools,
    margin: float,
    is_upfront: bool,
    pay: Floats,
) -> None:
    """Raise ``pay``, from the last step back, until each wanted option leads by the margin.

    An upfront sum goes on the leader's likeliest action, where it counts most. From no pay, this
    keeps every value of the follower as low as can be, so no trajectory payment costs less.
    """
    stage, values, worths = grid.stage, np.zeros(len(grid.start)), np.zeros(len(is_wanted))
    sizes = np.zeros(len(values))
    for node in range(len(values) - 1, -1, -1):
        low, high, top = grid.columns[node], grid.columns[node + 1], grid.rows[node]
        likeliest, pair, wanted, rival = top, stage.pair_offsets[node], -1, -np.inf
        for row in range(top, grid.rows[node + 1]):
            likeliest = row if policy[row] > policy[likeliest] else likeliest
            for column in range(low, high):
                worth = reward[pair] + pay[pair]
                size = abs(worth)
                for entry in range(stage.entry_offsets[pair], stage.entry_offsets[pair + 1]):
                    worth += stage.probability[entry] * values[stage.next_state[entry]]
                    size += stage.probability[entry] * sizes[stage.next_state[entry]]
                worths[column] += policy[row] * worth
                sizes[node] += policy[row] * size * is_wanted[column]
                pair += 1
        for column in range(low, high):
            wanted = column if is_wanted[column] else wanted
            rival = rival if is_wanted[column] else max(rival, worths[column])
        if wanted < 0:
            values[node] = rival if high > low else 0.0
            continue
        values[node], need = worths[wanted], rival + margin - worths[wanted]
        if need > 1e-3 * TIE * sizes[node]:
            values[node] += need
            for row in range(top, grid.rows[node + 1]):
                pair = stage.pair_offsets[node] + (row - top) * (high - low) + wanted - low
                if is_upfront:
                    pay[pair] += need / policy[row] if row == likeliest else 0.0
                elif policy[row] > 0:
                    pay[pair] += need


@kernel
def project(first: Indices, points: Floats) -> Floats:
    """The nearest probabilities, group by group, by Michelot's method."""
    found = np.empty(len(points))
    for group in range(len(first) - 1):
        members, level, count = range(first[group], first[group + 1]), -np.inf, -1
        while len(members):
            total, kept = 0.0, 0
            for i in members:
                if points[i] > level:
                    total, kept = total + points[i], kept + 1
            if kept >= count >= 0 or kept == 0:
                break
            level, count = (total - 1) / kept, kept
        for i in members:
            found[i] = max(points[i] - level, 0.0)
    return found
