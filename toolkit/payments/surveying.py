"""Learning a deterministic tree by trying each path, then committing.

Rewards are seen with normal noise, so the mean of many looks is drawn at once.
"""

import dataclasses
import math

import numpy as np

from multiagentic.models.decisions.board import Board
from multiagentic.payments import offers, trees
from multiagentic.payments.offers import UNPAID, Terms
from multiagentic.planning.optimism import reward_range
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats

MOST_PATHS_UNPAID = 5000  # each needs a best response of its own


def paid(
    board: Board, terms: Terms, bonus: float, noise: float, episodes: int, seed: int
) -> tuple[Floats, Floats]:
    """Buy each path in turn to learn the follower's rewards, then plan on the estimates (§9.8.2.1).

    Paying exactly the estimated need fails about half of the time, for ever. So each wanted action
    leads by ``bonus`` times a high-probability bound on the error of a difference of two paths.
    """
    rng, ends, depth = np.random.default_rng(seed), trees.leaves(board), board.unrolled.horizon
    span = reward_range(board.unrolled, board.follower.reward)[1]
    looks = _looks(len(ends), episodes, noise / (span or noise or 1))
    counts = np.zeros(len(board.node) + 1)
    counts[ends], ways = looks, trees.parents(board)
    for pairs in reversed(board.layers()):
        np.add.at(counts, ways[board.node[pairs]], counts[pairs])
    errors = noise * rng.standard_normal(len(board.node)) / np.sqrt(counts[:-1])
    believed = dataclasses.replace(board.follower, reward=board.follower.reward + errors)
    margin = bonus * noise * math.sqrt(4 * depth * math.log(episodes) / looks)
    planned = trees.plan_tree(dataclasses.replace(board, follower=believed), terms, None, margin)
    final = offers.answered(board, terms, planned.policy, planned.pay)
    found = np.tile([[final.visits @ board.leader.reward], [final.spent]], episodes)
    prize = (depth + 1) * span or 1  # at a path's end, more than any other path can be ahead
    found[0, : looks * len(ends)] = np.tile(trees.along(board, board.leader.reward)[ends], looks)
    found[1, : looks * len(ends)] = prize
    return found, np.r_[planned.policy, planned.pay]


def unpaid(board: Board, noise: float, episodes: int, seed: int) -> tuple[Floats, Floats]:
    """Algorithm 25: offer each path of a cooperative tree, and repeat those that are taken."""
    rng, ends, ways = np.random.default_rng(seed), trees.leaves(board), trees.parents(board)
    if len(ends) > MOST_PATHS_UNPAID:
        raise InputError(f"the tree has {len(ends):,} paths, past the {MOST_PATHS_UNPAID:,} tried")
    span = reward_range(board.unrolled, board.leader.reward)[1]
    looks = _looks(len(ends), episodes, noise / (span or noise or 1))
    earned, scores = [], []
    for end in ends:
        path = trees.path_to(board, ways, end)
        offer = offers.answered(board, UNPAID, board.leader.pure(path))
        is_taken = offer.visits[end] > 0
        earned.append(np.full(looks if is_taken else 1, offer.value))
        error = noise * rng.standard_normal() * math.sqrt(len(path) / looks)
        scores.append(offer.value + error if is_taken else -np.inf)
    best, trials = int(np.argmax(scores)), np.concatenate(earned)
    rewards = np.r_[trials, np.full(episodes - len(trials), earned[best][0])]
    policy = board.leader.pure(trees.path_to(board, ways, ends[best]))
    return np.array([rewards, np.zeros(episodes)]), policy


def _looks(paths: int, episodes: int, noise: float) -> int:
    """The tries of each path that balance their cost against the error that they leave."""
    if episodes < paths:
        raise InputError(f"the tree has {paths:,} paths, and each needs an episode")
    return max(1, min(episodes // paths, round((noise * episodes / paths) ** (2 / 3))))
