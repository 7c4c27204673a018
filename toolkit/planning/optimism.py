"""What an optimistic learner has seen, the policy that it draws from that, and its next episode.

The learner shares the unrolled model's layout, but reads none of its rewards or probabilities: an
outcome that it has not seen has no weight. A model that is the same at every step is learnt once.
"""

from typing import NamedTuple

import numpy as np

from multiagentic.models.decisions.ragged import Indices
from multiagentic.models.decisions.simulation import sample_index
from multiagentic.models.decisions.stage import Stage
from multiagentic.models.decisions.unrolling import Unrolled
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.compiling import kernel

UNTRIED = 1e250  # an untried pair's worth is between this and twice this, at random
CHUNK = 1000  # episodes between returns to Python, so that an interrupt is heard


class Estimates(NamedTuple):
    pair: Indices  # by unrolled pair: its place among the estimates below
    entry: Indices  # by unrolled pair: the place of its first outcome in ``chance``
    left: Floats  # by node: the steps that remain
    tries: Floats
    reward: Floats
    variance: Floats  # of the reward
    doubt: Floats  # 1 / √tries
    chance: Floats


class ExplorationBonus(NamedTuple):
    """After n tries a reward gets ``(flat · left + varied · s) / √n + rare / n``.

    ``left`` is the steps that remain, and s the deviation of reward plus next value so far.
    """

    flat: float
    varied: float
    rare: float
    highest: float  # no step is hoped to bring more


def initial_estimates(unrolled: Unrolled, rng: np.random.Generator) -> Estimates:
    size, heads = int(unrolled.pair.max()) + 1, unrolled.entry[unrolled.stage.entry_offsets[:-1]]
    left = (unrolled.horizon - unrolled.step).astype(np.float64)
    return Estimates(
        unrolled.pair.astype(np.int32),
        heads.astype(np.int32),
        left,
        np.zeros(size),
        UNTRIED * rng.uniform(1, 2, size),
        np.zeros(size),
        np.zeros(size),
        np.zeros(unrolled.entry.max() + 1),
    )


def reward_range(unrolled: Unrolled, rewards: Floats) -> tuple[float, float]:
    """The highest reward of a step, and the range. A step after an early end earns 0."""
    if ((np.diff(unrolled.stage.pair_offsets) == 0) & (unrolled.step < unrolled.horizon)).any():
        rewards = np.append(rewards, 0)
    return float(rewards.max()), float(np.ptp(rewards))


@kernel
def optimistic_value_iteration(
    stage: Stage, tally: Estimates, bonus: ExplorationBonus, values: Floats, chosen: Indices
) -> None:
    """The best pairs under the estimates and their bonuses."""
    first, begin = stage.pair_offsets.view(np.uint32), stage.entry_offsets.view(np.uint32)
    target, places = stage.next_state.view(np.uint32), tally.pair.view(np.uint32)
    heads, reward, variance = tally.entry.view(np.uint32), tally.reward, tally.variance
    doubts, chance = tally.doubt, tally.chance
    for node in range(len(values) - 1, -1, -1):
        best, choice, left = -np.inf, -1, tally.left[node]
        flat, rare = bonus.flat * left, bonus.rare
        for pair in range(first[node], first[node + 1]):
            mean, square, place, seen = 0.0, 0.0, places[pair], np.uint64(heads[pair])
            for entry in range(begin[pair], begin[pair + np.uint32(1)]):
                term = chance[seen] * values[target[entry]]
                mean += term
                square += term * values[target[entry]]
                seen += np.uint64(1)
            deviation = np.sqrt(abs(variance[place] + square - mean * mean))
            extra = doubts[place] * (flat + bonus.varied * deviation + rare * doubts[place])
            total = reward[place] + mean + extra
            choice = int(np.int64(pair)) if total > best else choice
            best = max(best, total)
        values[node] = min(best, bonus.highest * left) if choice >= 0 else 0.0
        chosen[node] = choice


@kernel
def play_episode(
    stage: Stage,
    start: Floats,
    chosen: Indices,
    noise: float,
    tally: Estimates,
    rng: np.random.Generator,
) -> None:
    """One episode in the true model, added to the tally."""
    node = sample_index(start, 0, len(start), rng.random())
    while chosen[node] >= 0:
        pair = chosen[node]
        low, high, place = (
            stage.entry_offsets[pair],
            stage.entry_offsets[pair + 1],
            tally.pair[pair],
        )
        drawn = sample_index(stage.probability, low, high, rng.random())
        earned = stage.outcome_reward[drawn] + (noise * rng.standard_normal() if noise else 0.0)
        tally.tries[place] += 1
        share = 1 / tally.tries[place]
        surprise = earned - tally.reward[place] if share < 1 else 0.0
        tally.reward[place] = tally.reward[place] + share * surprise if share < 1 else earned
        tally.variance[place] = (1 - share) * (tally.variance[place] + share * surprise**2)
        tally.doubt[place] = np.sqrt(share)
        for entry in range(low, high):
            seen = tally.entry[pair] + entry - low
            tally.chance[seen] += share * ((entry == drawn) - tally.chance[seen])
        node = stage.next_state[drawn]
