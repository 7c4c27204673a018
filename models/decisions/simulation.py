"""Episodes drawn from a decision process."""

import numpy as np
import pandas as pd

from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.ragged import Indices
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Ints
from multiagentic.solvers.compiling import kernel

MOST_STEPS = 5 * 10**7


@kernel
def sample_index(weights: Floats, low: int, high: int, uniform: float) -> int:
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
def _sample_rows(first: Indices, weights: Floats, owners: Ints, uniforms: Floats) -> Ints:
    found = np.empty(len(owners), dtype=np.int64)
    for i, owner in enumerate(owners):
        found[i] = sample_index(weights, first[owner], first[owner + 1], uniforms[i])
    return found


def simulate(
    model: TabularModel,
    policy: TabularPolicy,
    episodes: int,
    horizon: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    if episodes * horizon > MOST_STEPS:
        raise InputError(f"episodes × horizon is past the limit of {MOST_STEPS:,} steps")
    episode, state = np.arange(episodes), rng.choice(len(model.start), episodes, p=model.start)
    records = []
    for step in range(horizon):
        stage = model.stage_at(step)
        if step == 0 or len(policy.rows) > 1:
            weights = policy.probabilities(stage, step)
        is_live = stage.pair_offsets[state + 1] > stage.pair_offsets[state]
        episode, state = episode[is_live], state[is_live]
        pair = _sample_rows(stage.pair_offsets, weights, state, rng.random(len(state)))
        entry = _sample_rows(stage.entry_offsets, stage.probability, pair, rng.random(len(state)))
        reward = stage.outcome_reward[entry] if len(stage.outcome_reward) else stage.reward[pair]
        following = stage.next_state[entry].astype(np.int64)
        moment = np.full(len(state), model.step_label(step))
        records.append((episode, moment, state, stage.action[pair], reward, following))
        if not len(state := following):
            break
    episode, moment, state, action, reward, following = map(
        np.concatenate, zip(*records, strict=True)
    )
    table = {
        "episode": episode,
        "step": moment,
        "state": model.states[state],
        "action": model.actions[action],
        "reward": reward,
        "next_state": model.states[following],
    }
    return pd.DataFrame(table).sort_values("episode", kind="stable", ignore_index=True)
