"""Explore-then-commit on a deterministic tree: try each path, then plan on the estimates.

Rewards are seen with normal noise, so the mean of many samples is drawn at once.
"""

import dataclasses
import math

import numpy as np

from multiagentic.models.decisions.game_graph import GameGraph
from multiagentic.payments import profiles, trees
from multiagentic.payments.profiles import UNPAID, PaymentScheme
from multiagentic.planning.optimism import reward_range
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats

MOST_PATHS_UNPAID = 5000  # each needs a best response of its own


def learn_with_payment(
    graph: GameGraph, scheme: PaymentScheme, bonus: float, noise: float, episodes: int, seed: int
) -> tuple[Floats, Floats]:
    """Buy each path in turn to learn the follower's rewards, then plan on the estimates (§9.8.2.1).

    Paying exactly the estimated need fails about half of the time, for ever. So each wanted action
    leads by ``bonus`` times a high-probability bound on the error of a difference of two paths.
    """
    rng = np.random.default_rng(seed)
    leaves = trees.leaves(graph)
    depth = graph.unrolled.horizon
    span = reward_range(graph.unrolled, graph.follower.reward)[1]
    samples = _samples_per_path(len(leaves), episodes, noise / (span or noise or 1))
    counts = np.zeros(len(graph.node) + 1)
    counts[leaves] = samples
    parent_pairs = trees.parents(graph)
    for pairs in reversed(graph.layers()):
        np.add.at(counts, parent_pairs[graph.node[pairs]], counts[pairs])
    errors = noise * rng.standard_normal(len(graph.node)) / np.sqrt(counts[:-1])
    estimated = dataclasses.replace(graph.follower, reward=graph.follower.reward + errors)
    margin = bonus * noise * math.sqrt(4 * depth * math.log(episodes) / samples)
    planned = trees.best_path(dataclasses.replace(graph, follower=estimated), scheme, None, margin)
    final = profiles.with_best_response(graph, scheme, planned.policy, planned.pay)
    outcomes = np.tile([[final.occupancy @ graph.leader.reward], [final.spent]], episodes)
    prize = (depth + 1) * span or 1  # at a path's end, more than any other path can be ahead
    outcomes[0, : samples * len(leaves)] = np.tile(
        trees.path_sums(graph, graph.leader.reward)[leaves], samples
    )
    outcomes[1, : samples * len(leaves)] = prize
    return outcomes, np.r_[planned.policy, planned.pay]


def learn_without_payment(
    graph: GameGraph, noise: float, episodes: int, seed: int
) -> tuple[Floats, Floats]:
    """Algorithm 25: offer each path of a cooperative tree, and repeat those that are taken."""
    rng = np.random.default_rng(seed)
    leaves = trees.leaves(graph)
    parent_pairs = trees.parents(graph)
    if len(leaves) > MOST_PATHS_UNPAID:
        raise InputError(
            f"the tree has {len(leaves):,} paths, past the {MOST_PATHS_UNPAID:,} tried"
        )
    span = reward_range(graph.unrolled, graph.leader.reward)[1]
    samples = _samples_per_path(len(leaves), episodes, noise / (span or noise or 1))
    earned, scores = [], []
    for leaf in leaves:
        path = trees.path_to(graph, parent_pairs, leaf)
        profile = profiles.with_best_response(graph, UNPAID, graph.leader.pure(path))
        is_taken = profile.occupancy[leaf] > 0
        earned.append(np.full(samples if is_taken else 1, profile.value))
        error = noise * rng.standard_normal() * math.sqrt(len(path) / samples)
        scores.append(profile.value + error if is_taken else -np.inf)
    best = int(np.argmax(scores))
    trials = np.concatenate(earned)
    rewards = np.r_[trials, np.full(episodes - len(trials), earned[best][0])]
    policy = graph.leader.pure(trees.path_to(graph, parent_pairs, leaves[best]))
    return np.array([rewards, np.zeros(episodes)]), policy


def _samples_per_path(paths: int, episodes: int, noise: float) -> int:
    """The tries of each path that balance their cost against the error that they leave."""
    if episodes < paths:
        raise InputError(f"the tree has {paths:,} paths, and each needs an episode")
    return max(1, min(episodes // paths, round((noise * episodes / paths) ** (2 / 3))))
