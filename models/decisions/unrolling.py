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

    ``pair`` and ``entry`` are the indices, over all the model's stages, that ours were copied from.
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
    start = model.start[reached]
    nodes, layers = [reached], []
    n_nodes = len(reached)
    copied = pairs_before = entries_before = 0
    for step in range(horizon):
        stage = model.stage_at(step)
        pairs, action_counts = gather_rows(stage.pair_offsets, reached)
        if not len(pairs):
            break
        entries, entry_counts = gather_rows(stage.entry_offsets, pairs)
        copied += len(entries)
        if copied > MOST_ENTRIES or step >= MOST_STEPS:
            raise InputError(
                f"the horizon is too long: this takes up to {MOST_STEPS:,} steps, with "
                f"{MOST_ENTRIES:,} transitions over all of them"
            )
        reached, next_node = np.unique(stage.next_state[entries], return_inverse=True)
        outcome = (
            stage.outcome_reward[entries]
            if len(stage.outcome_reward)
            else stage.reward[pairs].repeat(entry_counts)
        )
        layers.append(
            (
                action_counts,
                stage.action[pairs],
                stage.reward[pairs],
                stage.costs[:, pairs].T,
                entry_counts,
                n_nodes + next_node,
                stage.probability[entries],
                outcome,
                pairs_before + pairs,
                entries_before + entries,
            )
        )
        nodes.append(reached)
        n_nodes += len(reached)
        if model.steps:
            pairs_before += len(stage.reward)
            entries_before += len(stage.probability)
    if not layers:
        raise InputError("every episode starts in a terminal state, so there is nothing to decide")
    (
        action_counts,
        action,
        reward,
        costs,
        entry_counts,
        next_node,
        probability,
        outcome,
        pair,
        entry,
    ) = map(np.concatenate, zip(*layers, strict=True))
    matrix = sparse.csr_array(
        (probability, next_node, offsets(entry_counts)), shape=(len(pair), n_nodes)
    )
    action_counts = np.pad(action_counts, (0, len(reached)))
    return Unrolled(
        stage=make_stage(
            action_counts, action, reward, matrix, costs=costs.T, outcome_reward=outcome
        ),
        start=np.pad(start, (0, n_nodes - len(start))),
        step=row_indices(offsets(list(map(len, nodes)))),
        state=np.concatenate(nodes),
        pair=pair,
        entry=entry,
    )
