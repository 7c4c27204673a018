"""The best path of a deterministic tree (Algorithm 23), in one pass down it."""

import numpy as np

from multiagentic.models.decisions.board import Board
from multiagentic.payments import limits, offers
from multiagentic.payments.kernels import TIE
from multiagentic.payments.offers import Offer, Terms
from multiagentic.solvers.arrays import Floats, Ints


def plan_tree(board: Board, terms: Terms, solver: str | None, margin: float = 0.0) -> Offer:
    """Off the path the leader punishes. A path then costs its follower's best temptation, less
    what the path itself gives, so the paper's program for each path is not needed.
    """
    policy, punished = limits.punishment(board, mixed=True, solver=solver)
    leader, follower, target = board.leader, board.follower, board.stage.next_state
    tempting = np.full(len(leader.node), -np.inf)
    np.maximum.at(tempting, leader.of_pair, follower.reward + punished[target])
    # On arriving by each pair: both players' rewards, their size, and the best temptation passed.
    sums, ways = np.zeros((4, len(target) + 1)), parents(board)
    sums[3, -1] = -np.inf
    for pairs in board.layers():
        before, own = sums[:, ways[board.node[pairs]]], follower.reward[pairs]
        sums[:3, pairs] = before[:3] + np.array([leader.reward[pairs], own, np.abs(own)])
        sums[3, pairs] = np.maximum(before[3], before[1] + tempting[leader.of_pair[pairs]])
    ends = leaves(board)
    earned, given, size, temptation = sums[:, ends]
    need = np.where(temptation - given > 0.1 * TIE * size, temptation - given, 0)
    net = np.where(need > 0, -np.inf, earned) if terms.is_unpaid else earned - terms.kappa * need
    path = path_to(board, ways, ends[np.lexsort((need, -net))[0]])
    policy = np.where(np.isin(leader.node, board.node[path]), leader.pure(path), policy)
    if terms.is_unpaid:
        return offers.answered(board, terms, policy)
    pay = offers.topped_up(board, terms, policy, follower.pure(path), margin=margin)
    return offers.answered(board, terms, policy, pay)


def parents(board: Board) -> Ints:
    """The pair that leads to each node, or -1 for the root."""
    found = np.full(board.stage.n_states, -1)
    found[board.stage.next_state] = np.arange(len(board.node))
    return found


def leaves(board: Board) -> Ints:
    """The last pair of each path."""
    return np.flatnonzero(np.diff(board.stage.pair_offsets)[board.stage.next_state] == 0)


def path_to(board: Board, ways: Ints, pair: int) -> Ints:
    path = [pair]
    while (pair := ways[board.node[pair]]) >= 0:
        path.append(pair)
    return np.array(path)


def along(board: Board, amounts: Floats) -> Floats:
    """For each pair, the sum of the amounts from the root to it."""
    sums, ways = np.zeros(len(amounts) + 1), parents(board)
    for pairs in board.layers():
        sums[pairs] = sums[ways[board.node[pairs]]] + amounts[pairs]
    return sums[:-1]
