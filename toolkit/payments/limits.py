"""The most and the least that each player can be made to get."""

import numpy as np
from scipy import sparse

from multiagentic.models.decisions.board import Board, Side
from multiagentic.models.decisions.ragged import Indices
from multiagentic.payments.offers import Terms
from multiagentic.planning.kernels import bellman_backup
from multiagentic.solvers import LinearProgram, SolverError, solve
from multiagentic.solvers.arrays import Floats


def together(board: Board, reward: Floats) -> tuple[Floats, Indices]:
    """Each node's value and best pair, if both players work for one reward."""
    values, chosen = np.zeros(board.stage.n_states), np.zeros(board.stage.n_states, dtype=np.int32)
    bellman_backup(board.stage._replace(reward=reward), 1.0, values, values, chosen, True)
    return values, chosen


def losses(board: Board, reward: Floats) -> tuple[Floats, float]:
    """What each pair gives up of the best total of a reward, and that total.

    Any play earns the total less its losses, so sums that no choice changes drop out.
    """
    values = together(board, reward)[0]
    later = board.stage.transition_matrix() @ values
    found = values[board.node] - reward - later
    is_noise = found <= 1e-14 * (np.abs(reward) + np.abs(later))
    return np.where(is_noise, 0, found), float(board.unrolled.start @ values)


def ceiling(board: Board, terms: Terms) -> float:
    """No leader earns more, mixed or not: the follower keeps at least what it can secure."""
    start, secured = board.unrolled.start, np.zeros(board.stage.n_states)
    for pairs, worths in board.backward(board.follower.reward, secured):
        nodes, found = _extreme(board.follower, pairs, -worths)
        secured[nodes] = -found
    prices = [0.0, terms.kappa]
    if terms.is_unpaid:  # then any price gives a bound
        ratio = np.ptp(board.leader.reward) / (np.ptp(board.follower.reward) or 1)
        prices = [0.0, *(ratio * 2.0 ** np.arange(-3, 4))]
    totals = (together(board, board.leader.reward + p * board.follower.reward)[0] for p in prices)
    return min(float(start @ (one - p * secured)) for one, p in zip(totals, prices, strict=True))


def punishment(board: Board, *, mixed: bool, solver: str | None = None) -> tuple[Floats, Floats]:
    """The leader's policy that holds the follower lowest from every node, and those values."""
    leader, values = board.leader, np.zeros(board.stage.n_states)
    policy = np.zeros(len(leader.node))
    for pairs, worths in board.backward(board.follower.reward, values):
        nodes, upper = _extreme(leader, pairs, worths)
        values[nodes] = upper
        options, highest = _highest(leader, pairs, worths)
        least = options[highest == values[leader.node[options]]]
        policy[least[np.unique(leader.node[least], return_index=True)[1]]] = 1
        if mixed and (gaps := upper + _extreme(board.follower, pairs, -worths)[1]).any():
            is_inside = np.isin(board.node[pairs], nodes[gaps > 0])
            inside = np.arange(pairs.start, pairs.stop)[is_inside]
            _mix(board, inside, worths[is_inside], gaps[gaps > 0], policy, values, solver)
    return policy, values


def _highest(side: Side, pairs: slice, worths: Floats) -> tuple[Indices, Floats]:
    """A step's options of one player, and the highest worth that each can lead to."""
    own = side.of_pair[pairs]
    options = np.arange(own[0], own[-1] + 1, dtype=np.int32)
    highest = np.full(len(options), -np.inf)
    np.maximum.at(highest, own - own[0], worths)
    return options, highest


def _extreme(side: Side, pairs: slice, worths: Floats) -> tuple[Indices, Floats]:
    """A step's nodes, and at each the least over this player's options of that highest worth."""
    options, highest = _highest(side, pairs, worths)
    nodes, heads = np.unique(side.node[options], return_index=True)
    return nodes.astype(np.int32), np.minimum.reduceat(highest, heads)


def _mix(
    board: Board,
    pairs: Indices,
    worths: Floats,
    gaps: Floats,
    policy: Floats,
    values: Floats,
    solver: str | None,
) -> None:
    """Solve the zero-sum games at these pairs' nodes, all in one linear program.

    Each is measured by its ``gap``, the most that mixing can gain, and not by a huge penalty.
    """
    rows, row = np.unique(board.leader.of_pair[pairs], return_inverse=True)
    columns, column = np.unique(board.follower.of_pair[pairs], return_inverse=True)
    nodes, home = np.unique(board.leader.node[rows], return_inverse=True)
    which = sparse.eye_array(len(nodes), format="csr")
    seat = np.searchsorted(nodes, board.follower.node[columns])
    payoffs = sparse.csr_array((worths, (column, row)))
    spread = worths - values[board.node[pairs]]
    sizes = gaps.copy()
    np.maximum.at(sizes, home[row], 1e-6 * np.abs(spread))
    scaled = sparse.csr_array((spread / sizes[home[row]], (column, row)))
    program = LinearProgram(
        np.r_[np.zeros(len(rows)), np.ones(len(nodes))],
        A_ub=sparse.hstack([scaled, -which[seat]]),
        b_ub=np.zeros(len(columns)),
        A_eq=sparse.hstack([which[home].T, 0 * which]),
        b_eq=np.ones(len(nodes)),
        bounds=[(0, 1)] * len(rows) + [(-2, 2)] * len(nodes),
    )
    if (solution := solve(program, solver=solver)).status not in ("optimal", "feasible"):
        raise SolverError(f"the program of punishment ended as {solution.status}")
    weights = np.where(solution.x[: len(rows)] > 1e-9, solution.x[: len(rows)], 0)
    policy[rows] = weights / np.bincount(home, weights)[home]
    values[nodes] = -np.inf
    np.maximum.at(values, nodes[seat], payoffs @ policy[rows])
