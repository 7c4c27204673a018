"""Episodes in an unrolled model, each planned for a reward that is drawn afresh."""

import numpy as np

from multiagentic.models.decisions.simulation import draw
from multiagentic.models.decisions.stage import Places, Stage
from multiagentic.planning.kernels import backup
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.compiling import kernel


@kernel
def play(
    true: Stage,
    believed: Stage,
    start: Floats,
    pair: Places,
    extra: Floats,
    draws: Floats,
    chosen: Places,
    rng: np.random.Generator,
    earned: Floats,
    entries: Places,
) -> None:
    """Fills in each episode's exact value, and the entry of each step. With no ``draws`` of the
    rewards, every episode follows ``chosen``.
    """
    values, mass = np.zeros(len(start)), np.zeros(len(start))
    for episode in range(len(earned)):
        if len(draws):
            for k, own in enumerate(pair):
                believed.reward[k] = draws[episode, own] + extra[k]
            backup(believed, 1.0, values, values, chosen, True)
        if len(draws) or episode == 0:
            total = 0.0
            for node, here in enumerate(start):
                mass[node] = here
            for node, k in enumerate(chosen):
                here = mass[node]
                if k >= 0 and here > 0:
                    total += here * true.reward[k]
                    for entry in range(true.begin[k], true.begin[k + 1]):
                        mass[true.target[entry]] += here * true.chance[entry]
            earned[episode] = total
        else:
            earned[episode] = earned[0]
        node, step = draw(start, 0, len(start), rng.random()), 0
        while chosen[node] >= 0:
            k = chosen[node]
            entries[episode, step] = draw(
                true.chance, true.begin[k], true.begin[k + 1], rng.random()
            )
            node, step = true.target[entries[episode, step]], step + 1
