"""Episodes in an unrolled model, each planned for a reward that is drawn afresh."""

import numpy as np

from multiagentic.models.decisions.ragged import Indices
from multiagentic.models.decisions.simulation import sample_index
from multiagentic.models.decisions.stage import Stage
from multiagentic.planning.kernels import bellman_backup
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.compiling import kernel


@kernel
def play(
    true: Stage,
    believed: Stage,
    start: Floats,
    pair: Indices,
    extra: Floats,
    draws: Floats,
    chosen: Indices,
    rng: np.random.Generator,
    earned: Floats,
    entries: Indices,
) -> None:
    """Fills in each episode's exact value, and the entry of each step. With no ``draws`` of the
    rewards, every episode follows ``chosen``.
    """
    values, mass = np.zeros(len(start)), np.zeros(len(start))
    for episode in range(len(earned)):
        if len(draws):
            for k, own in enumerate(pair):
                believed.reward[k] = draws[episode, own] + extra[k]
            bellman_backup(believed, 1.0, values, values, chosen, True)
        if len(draws) or episode == 0:
            total = 0.0
            for node, here in enumerate(start):
                mass[node] = here
            for node, k in enumerate(chosen):
                here = mass[node]
                if k >= 0 and here > 0:
                    total += here * true.reward[k]
                    for entry in range(true.entry_offsets[k], true.entry_offsets[k + 1]):
                        mass[true.next_state[entry]] += here * true.probability[entry]
            earned[episode] = total
        else:
            earned[episode] = earned[0]
        node, step = sample_index(start, 0, len(start), rng.random()), 0
        while chosen[node] >= 0:
            k = chosen[node]
            entries[episode, step] = sample_index(
                true.probability, true.entry_offsets[k], true.entry_offsets[k + 1], rng.random()
            )
            node, step = true.next_state[entries[episode, step]], step + 1
