"""A finite horizon laid out as one acyclic process."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from multiagentic.models.decisions.ragged import gather_rows, offsets, row_indices
from multiagentic.models.decisions.stage import Stage, make_stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Ints

MOST_ENTRIES, MOST_STEPS = 10**7, 10**4


@dataclass(frozen=True, kw_only=True)
class Unrolled:
    """A *node* is a state at a step at which it can be reached. Nodes are in the order of steps.

    ``pair`` and ``entry`` are the places, over all the model's stages, that ours were copied from.
    """

    stage: Stage
    start: Floats
    step: Ints
    state: Ints
    pair: Ints
    entry: Ints

    @property
    def horizon(self) -> int:
        return int(self.step[-1])


def unroll(model: TabularModel, horizon: int) -> Unrolled:
    """It stops early if every episode has ended."""
    reached = np.flatnonzero(model.start)
    start, nodes, layers = model.start[reached], [reached], []
    count, copied, pairs_before, entries_before = len(reached), 0, 0, 0
    for step in range(horizon):
        stage = model.stage_at(step)
        pairs, choices = gather_rows(stage.pair_offsets, reached)
        if not len(pairs):
            break
        entries, sizes = gather_rows(stage.entry_offsets, pairs)
        if (copied := copied + len(entries)) > MOST_ENTRIES or step >= MOST_STEPS:
            raise InputError(
                f"the horizon is too long: this takes up to {MOST_STEPS:,} steps, with "
                f"{MOST_ENTRIES:,} transitions over all of them"
            )
        reached, target = np.unique(stage.next_state[entries], return_inverse=True)
        outcome = (
            stage.outcome_reward[entries]
            if len(stage.outcome_reward)
            else stage.reward[pairs].repeat(sizes)
        )
        layers.append(
            (
                choices,
                stage.action[pairs],
                stage.reward[pairs],
                stage.costs[:, pairs].T,
                sizes,
                count + target,
                stage.probability[entries],
                outcome,
                pairs_before + pairs,
                entries_before + entries,
            )
        )
        nodes.append(reached)
        count += len(reached)
        if model.steps:
            pairs_before += len(stage.reward)
            entries_before += len(stage.probability)
    if not layers:
        raise InputError("every episode starts in a terminal state, so there is nothing to decide")
    choices, action, reward, costs, sizes, target, chance, outcome, pair, entry = map(
        np.concatenate, zip(*layers, strict=True)
    )
    matrix = sparse.csr_array((chance, target, offsets(sizes)), shape=(len(pair), count))
    choices = np.pad(choices, (0, len(reached)))
    return Unrolled(
        stage=make_stage(choices, action, reward, matrix, costs=costs.T, outcome_reward=outcome),
        start=np.pad(start, (0, count - len(start))),
        step=row_indices(offsets(list(map(len, nodes)))),
        state=np.concatenate(nodes),
        pair=pair,
        entry=entry,
    )
