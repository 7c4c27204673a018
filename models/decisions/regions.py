"""A process cut into regions, of which those that are alike are kept once."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from scipy import sparse

from multiagentic.models.decisions.ragged import Indices, gather_rows, offsets
from multiagentic.models.decisions.stage import Stage, make_stage
from multiagentic.solvers.arrays import Bools, Ints


class Regions(NamedTuple):
    """``stage`` holds each *kind* of region in turn: its own states, then the states just outside
    it, which have no actions. Those are its *places*. A terminal state is outside every region.
    """

    stage: Stage
    edges: Indices  # kind k has the places edges[k]:edges[k + 1]
    is_final: Bools  # by place: whether the episode ends there
    kind: Indices  # by region
    homes: Indices  # region r's places are the states home[homes[r]:homes[r + 1]], in order
    home: Indices
    region: Indices  # by state, or -1 if it is terminal
    place: Indices  # by state, counted within its kind


def cut(stage: Stage, region: Ints, *, share: bool) -> tuple[Regions, Ints]:
    """The regions, and for each of their pairs the model's pair that it was copied from."""
    is_end, outcomes = np.diff(stage.pair_offsets) == 0, stage.rewards_by_entry()
    known: dict[Hashable, list[tuple[int, Any]]] = {}
    firsts: list[tuple[Ints, int]] = []
    kinds, homes = [], []
    for inside in np.split(np.argsort(region, kind="stable"), np.cumsum(np.bincount(region + 1)))[
        1:-1
    ]:
        entries = gather_rows(stage.entry_offsets, gather_rows(stage.pair_offsets, inside)[0])[0]
        states = np.r_[inside, np.setdiff1d(stage.next_state[entries], inside)]
        kind = len(firsts)
        if share:
            graph = _labelled(stage, outcomes, states, len(inside))
            similar = known.setdefault(tuple(sorted(dict(graph.nodes("look")).values())), [])
            for other, model in similar:
                if (match := _matched(model, graph)) is not None:
                    kind, states = other, states[[match[place] for place in range(len(states))]]
                    break
            else:
                similar.append((kind, graph))
        if kind == len(firsts):
            firsts.append((states, len(inside)))
        kinds.append(kind)
        homes.append(states)
    place = np.zeros(stage.n_states, dtype=np.int32)
    for states, kind in zip(homes, kinds, strict=True):
        place[states[: firsts[kind][1]]] = np.arange(firsts[kind][1])
    edges, counts, pairs, targets = offsets([len(states) for states, _ in firsts]), [], [], []
    for (states, size), low in zip(firsts, edges, strict=False):
        own, choices = gather_rows(stage.pair_offsets, states[:size])
        order = np.argsort(states)
        following = stage.next_state[gather_rows(stage.entry_offsets, own)[0]]
        targets.append(low + order[np.searchsorted(states, following, sorter=order)])
        counts.append(np.pad(choices, (0, len(states) - size)))
        pairs.append(own)
    pair = np.concatenate(pairs)
    entries, sizes = gather_rows(stage.entry_offsets, pair)
    layout = stage.probability[entries], np.concatenate(targets), offsets(sizes)
    local = make_stage(
        np.concatenate(counts),
        stage.action[pair],
        stage.reward[pair],
        sparse.csr_array(layout, shape=(len(pair), edges[-1])),
        outcome_reward=outcomes[entries],
    )
    return Regions(
        local,
        edges,
        is_end[np.concatenate([states for states, _ in firsts])],
        np.array(kinds, dtype=np.int32),
        offsets(list(map(len, homes))),
        np.concatenate(homes).astype(np.int32),
        region.astype(np.int32),
        place,
    ), pair


def _labelled(stage: Stage, outcomes: Any, states: Ints, size: int) -> Any:
    """A graph on the places whose ``look`` sums up each one's surroundings."""
    graph, where = nx.DiGraph(), {state: place for place, state in enumerate(states.tolist())}
    for place, state in enumerate(states):
        graph.add_node(
            place,
            role=f"{place < size} {stage.pair_offsets[state] == stage.pair_offsets[state + 1]}",
        )
    moves: dict[tuple[int, int], list[str]] = {}
    for place, state in enumerate(states[:size]):
        for pair in range(*stage.pair_offsets[state : state + 2]):
            for entry in range(*stage.entry_offsets[pair : pair + 2]):
                move = f"{stage.action[pair]} {stage.probability[entry]:.12g} {outcomes[entry] + 0:.12g}"
                moves.setdefault((place, where[stage.next_state[entry]]), []).append(move)
    graph.add_edges_from((*ends, {"moves": str(sorted(own))}) for ends, own in moves.items())
    looks = dict(graph.nodes("role"))
    for _ in range(4):
        looks = {
            place: hash(
                (look, frozenset((e["moves"], looks[to]) for to, e in graph[place].items()))
            )
            for place, look in looks.items()
        }
    nx.set_node_attributes(graph, looks, "look")
    return graph


def _matched(model: Any, graph: Any) -> dict[int, int] | None:
    """A bijection that keeps every action, probability and reward (Definition 46)."""
    if nx.utils.graphs_equal(model, graph):
        return {place: place for place in model}
    matcher = nx.isomorphism.DiGraphMatcher(model, graph, dict.__eq__, dict.__eq__)
    return dict(matcher.mapping) if matcher.is_isomorphic() else None
