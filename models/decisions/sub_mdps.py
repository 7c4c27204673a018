"""A process cut into sub-MDPs (regions), of which isomorphic ones are kept once."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from scipy import sparse

from multiagentic.models.decisions.ragged import Indices, gather_rows, offsets
from multiagentic.models.decisions.stage import Stage, make_stage
from multiagentic.solvers.arrays import Bools, Ints


class SubMDPs(NamedTuple):
    """The regions of a process. Isomorphic regions are of one *kind*.

    ``stage`` holds each kind in turn: its own states, then the states just outside it, which have
    no actions. Those are its *places*. A terminal state is outside every region.
    """

    stage: Stage
    kind_offsets: Indices  # kind k has the places from [k] up to [k + 1]
    is_final: Bools  # by place: whether the episode ends there
    kind: Indices  # by region
    region_offsets: Indices  # region r has the part of ``states`` from [r] up to [r + 1]
    states: Indices  # the model's state at each place of each region
    region: Indices  # by state, or -1 if it is terminal
    place: Indices  # by state, counted within its kind


def partition(stage: Stage, region: Ints, *, share: bool) -> tuple[SubMDPs, Ints]:
    """The regions, and for each of their pairs the model's pair that it was copied from."""
    is_terminal = stage.is_terminal()
    rewards = stage.rewards_by_entry()
    known: dict[Hashable, list[tuple[int, Any]]] = {}
    representatives: list[tuple[Ints, int]] = []
    kinds, region_states = [], []
    by_region = np.split(np.argsort(region, kind="stable"), np.cumsum(np.bincount(region + 1)))
    for inside in by_region[1:-1]:
        entries = gather_rows(stage.entry_offsets, gather_rows(stage.pair_offsets, inside)[0])[0]
        states = np.r_[inside, np.setdiff1d(stage.next_state[entries], inside)]
        kind = len(representatives)
        if share:
            graph = _coloured_graph(stage, rewards, states, len(inside))
            similar = known.setdefault(tuple(sorted(dict(graph.nodes("colour")).values())), [])
            for other, representative in similar:
                match = _isomorphism(representative, graph)
                if match is not None:
                    kind = other
                    states = states[[match[place] for place in range(len(states))]]
                    break
            else:
                similar.append((kind, graph))
        if kind == len(representatives):
            representatives.append((states, len(inside)))
        kinds.append(kind)
        region_states.append(states)
    place = np.zeros(stage.n_states, dtype=np.int32)
    for states, kind in zip(region_states, kinds, strict=True):
        place[states[: representatives[kind][1]]] = np.arange(representatives[kind][1])
    kind_offsets = offsets([len(states) for states, _ in representatives])
    counts, pairs, targets = [], [], []
    for (states, size), low in zip(representatives, kind_offsets, strict=False):
        kind_pairs, choices = gather_rows(stage.pair_offsets, states[:size])
        order = np.argsort(states)
        next_states = stage.next_state[gather_rows(stage.entry_offsets, kind_pairs)[0]]
        targets.append(low + order[np.searchsorted(states, next_states, sorter=order)])
        counts.append(np.pad(choices, (0, len(states) - size)))
        pairs.append(kind_pairs)
    pair = np.concatenate(pairs)
    entries, sizes = gather_rows(stage.entry_offsets, pair)
    layout = stage.probability[entries], np.concatenate(targets), offsets(sizes)
    local = make_stage(
        np.concatenate(counts),
        stage.action[pair],
        stage.reward[pair],
        sparse.csr_array(layout, shape=(len(pair), kind_offsets[-1])),
        outcome_reward=rewards[entries],
    )
    return SubMDPs(
        local,
        kind_offsets,
        is_terminal[np.concatenate([states for states, _ in representatives])],
        np.array(kinds, dtype=np.int32),
        offsets(list(map(len, region_states))),
        np.concatenate(region_states).astype(np.int32),
        region.astype(np.int32),
        place,
    ), pair


def _coloured_graph(stage: Stage, rewards: Any, states: Ints, size: int) -> Any:
    """A graph on the places, each with its ``colour`` after four rounds of colour refinement."""
    graph = nx.DiGraph()
    place_of = {state: place for place, state in enumerate(states.tolist())}
    for place, state in enumerate(states):
        graph.add_node(
            place,
            role=f"{place < size} {stage.pair_offsets[state] == stage.pair_offsets[state + 1]}",
        )
    moves: dict[tuple[int, int], list[str]] = {}
    for place, state in enumerate(states[:size]):
        for pair in range(*stage.pair_offsets[state : state + 2]):
            for entry in range(*stage.entry_offsets[pair : pair + 2]):
                reward = rewards[entry] + 0  # -0.0 is written as 0
                move = f"{stage.action[pair]} {stage.probability[entry]:.12g} {reward:.12g}"
                moves.setdefault((place, place_of[stage.next_state[entry]]), []).append(move)
    graph.add_edges_from((*ends, {"moves": str(sorted(labels))}) for ends, labels in moves.items())
    colours = dict(graph.nodes("role"))
    for _ in range(4):
        colours = {
            place: hash(
                (colour, frozenset((e["moves"], colours[to]) for to, e in graph[place].items()))
            )
            for place, colour in colours.items()
        }
    nx.set_node_attributes(graph, colours, "colour")
    return graph


def _isomorphism(representative: Any, graph: Any) -> dict[int, int] | None:
    """A bijection that keeps every action, probability and reward (Definition 46)."""
    if nx.utils.graphs_equal(representative, graph):
        return {place: place for place in representative}
    matcher = nx.isomorphism.DiGraphMatcher(representative, graph, dict.__eq__, dict.__eq__)
    return dict(matcher.mapping) if matcher.is_isomorphic() else None
