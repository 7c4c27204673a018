"""The best path of a deterministic tree (Algorithm 23), in one pass down it."""

import numpy as np

from multiagentic.models.decisions.game_graph import GameGraph
from multiagentic.payments import bounds, profiles
from multiagentic.payments.kernels import TIE
from multiagentic.payments.profiles import PaymentScheme, StrategyProfile
from multiagentic.solvers.arrays import Floats, Ints
from multiagentic.solvers.solving import Clock


def best_path(
    graph: GameGraph,
    scheme: PaymentScheme,
    solver: str | None,
    margin: float = 0.0,
    clock: Clock | None = None,
) -> StrategyProfile:
    """The leader's best path, with punishment off it.

    A path costs its follower's best deviation, less what the path itself gives, so the paper's
    program for each path is not needed.
    """
    policy, punished = bounds.punishment_policy(graph, mixed=True, solver=solver, clock=clock)
    leader, follower, child = graph.leader, graph.follower, graph.stage.next_state
    best_deviation = np.full(len(leader.node), -np.inf)
    np.maximum.at(best_deviation, leader.of_pair, follower.reward + punished[child])
    # On arriving by each pair: both players' rewards, their size, and the best deviation passed.
    sums = np.zeros((4, len(child) + 1))
    parent_pairs = parents(graph)
    sums[3, -1] = -np.inf
    for pairs in graph.layers():
        before, follower_reward = sums[:, parent_pairs[graph.node[pairs]]], follower.reward[pairs]
        sums[:3, pairs] = before[:3] + np.array(
            [leader.reward[pairs], follower_reward, np.abs(follower_reward)]
        )
        sums[3, pairs] = np.maximum(before[3], before[1] + best_deviation[leader.of_pair[pairs]])
    leaf_pairs = leaves(graph)
    earned, given, size, deviation_value = sums[:, leaf_pairs]
    shortfall = np.where(deviation_value - given > 0.1 * TIE * size, deviation_value - given, 0)
    net = (
        np.where(shortfall > 0, -np.inf, earned)
        if scheme.is_unpaid
        else earned - scheme.kappa * shortfall
    )
    path = path_to(graph, parent_pairs, leaf_pairs[np.lexsort((shortfall, -net))[0]])
    policy = np.where(np.isin(leader.node, graph.node[path]), leader.pure(path), policy)
    if scheme.is_unpaid:
        return profiles.with_best_response(graph, scheme, policy)
    pay = profiles.greedy_payments(graph, scheme, policy, follower.pure(path), margin=margin)
    return profiles.with_best_response(graph, scheme, policy, pay)


def parents(graph: GameGraph) -> Ints:
    """The pair that leads to each node, or -1 for the root."""
    parent_pairs = np.full(graph.stage.n_states, -1)
    parent_pairs[graph.stage.next_state] = np.arange(len(graph.node))
    return parent_pairs


def leaves(graph: GameGraph) -> Ints:
    """The last pair of each path."""
    return np.flatnonzero(np.diff(graph.stage.pair_offsets)[graph.stage.next_state] == 0)


def path_to(graph: GameGraph, parent_pairs: Ints, pair: int) -> Ints:
    path = [pair]
    while parent_pairs[graph.node[pair]] >= 0:
        pair = parent_pairs[graph.node[pair]]
        path.append(pair)
    return np.array(path)


def path_sums(graph: GameGraph, amounts: Floats) -> Floats:
    """For each pair, the sum of the amounts from the root to it."""
    sums = np.zeros(len(amounts) + 1)
    parent_pairs = parents(graph)
    for pairs in graph.layers():
        sums[pairs] = sums[parent_pairs[graph.node[pairs]]] + amounts[pairs]
    return sums[:-1]
