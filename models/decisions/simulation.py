"""Episodes drawn from a decision process."""

import numpy as np
import pandas as pd

from multiagentic.models.decisions.building import Parts
from multiagentic.models.decisions.policies import Policy
from multiagentic.models.decisions.stage import Places
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Ints
from multiagentic.solvers.compiling import kernel

MOST_STEPS = 5 * 10**7


@kernel
def draw(weights: Floats, low: int, high: int, uniform: float) -> int:
    """A place from ``low`` up to ``high``, where the weights sum to 1."""
    last = low
    for place in range(low, high):
        if weights[place] > 0:
            last = place
            uniform -= weights[place]
            if uniform < 0:
                break
    return last


@kernel
def _draws(first: Places, weights: Floats, owners: Ints, uniforms: Floats) -> Ints:
    found = np.empty(len(owners), dtype=np.int64)
    for i, owner in enumerate(owners):
        found[i] = draw(weights, first[owner], first[owner + 1], uniforms[i])
    return found


def simulate(
    parts: Parts, policy: Policy, episodes: int, horizon: int, rng: np.random.Generator
) -> pd.DataFrame:
    if episodes * horizon > MOST_STEPS:
        raise InputError(f"episodes × horizon is past the limit of {MOST_STEPS:,} steps")
    episode, state = np.arange(episodes), rng.choice(len(parts.start), episodes, p=parts.start)
    records = []
    for step in range(horizon):
        stage = parts.at(step)
        if step == 0 or len(policy.rows) > 1:
            weights = policy.weights(stage, step)
        is_live = stage.first[state + 1] > stage.first[state]
        episode, state = episode[is_live], state[is_live]
        pair = _draws(stage.first, weights, state, rng.random(len(state)))
        entry = _draws(stage.begin, stage.chance, pair, rng.random(len(state)))
        reward = stage.outcome[entry] if len(stage.outcome) else stage.reward[pair]
        following = stage.target[entry].astype(np.int64)
        moment = np.full(len(state), parts.numbered(step))
        records.append((episode, moment, state, stage.action[pair], reward, following))
        if not len(state := following):
            break
    episode, moment, state, action, reward, following = map(
        np.concatenate, zip(*records, strict=True)
    )
    table = {
        "episode": episode,
        "step": moment,
        "state": parts.states[state],
        "action": parts.actions[action],
        "reward": reward,
        "next_state": parts.states[following],
    }
    return pd.DataFrame(table).sort_values("episode", kind="stable", ignore_index=True)
