"""Episodes in an unrolled model, each planned for a reward that is drawn afresh."""

import numpy as np

from multiagentic.models.decisions.ragged import Indices
from multiagentic.models.decisions.simulation import sample_index
from multiagentic.models.decisions.stage import Stage
from multiagentic.planning.kernels import bellman_backup, forward_occupancy
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.compiling import kernel


@kernel
def play_episodes(
    true: Stage,
    believed: Stage,
    start: Floats,
    model_pair: Indices,
    bonus: Floats,
    sampled_rewards: Floats,
    chosen: Indices,
    rng: np.random.Generator,
    earned: Floats,
    entries: Indices,
) -> None:
    """Fill in each episode's exact value, and the entry of each of its steps.

    An episode follows the best policy for its ``sampled_rewards`` or, with none, ``chosen``.
    """
    values = np.zeros(len(start))
    mass = np.zeros(len(start))
    for episode in range(len(earned)):
        if len(sampled_rewards):
            for pair, original in enumerate(model_pair):
                believed.reward[pair] = sampled_rewards[episode, original] + bonus[pair]
            bellman_backup(believed, 1.0, values, values, chosen, True)
        if len(sampled_rewards) or episode == 0:
            for node in range(len(start)):
                mass[node] = start[node]
            earned[episode] = forward_occupancy(true, chosen, None, mass, mass, None, 0)
        else:
            earned[episode] = earned[0]
        node = sample_index(start, 0, len(start), rng.random())
        step = 0
        while chosen[node] >= 0:
            low, high = true.entry_offsets[chosen[node]], true.entry_offsets[chosen[node] + 1]
            entries[episode, step] = sample_index(true.probability, low, high, rng.random())
            node = true.next_state[entries[episode, step]]
            step += 1
