"""The most and the least that each player can be made to get."""

import numpy as np
from scipy import sparse

from multiagentic.models.decisions.game_graph import GameGraph, PlayerMoves
from multiagentic.models.decisions.ragged import Indices
from multiagentic.payments.profiles import PaymentScheme
from multiagentic.planning.kernels import bellman_backup
from multiagentic.solvers import LinearProgram, SolverError, solve
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.solving import Clock


def joint_optimum(graph: GameGraph, reward: Floats) -> tuple[Floats, Indices]:
    """Each node's value and best pair, if both players work for one reward."""
    values, chosen = np.zeros(graph.stage.n_states), np.zeros(graph.stage.n_states, dtype=np.int32)
    bellman_backup(graph.stage._replace(reward=reward), 1.0, values, values, chosen, True)
    return values, chosen


def action_gaps(graph: GameGraph, reward: Floats) -> tuple[Floats, float]:
    """What each pair gives up of the best total of a reward, and that total.

    Any play earns the total less its losses, so sums that no choice changes drop out.
    """
    values = joint_optimum(graph, reward)[0]
    next_values = graph.stage.transition_matrix() @ values
    gaps = values[graph.node] - reward - next_values
    is_noise = gaps <= 1e-14 * (np.abs(reward) + np.abs(next_values))
    return np.where(is_noise, 0, gaps), float(graph.unrolled.start @ values)


def upper_bound(graph: GameGraph, scheme: PaymentScheme) -> float:
    """No leader earns more, mixed or not: the follower keeps at least its maximin value."""
    start = graph.unrolled.start
    maximin = np.zeros(graph.stage.n_states)
    for pairs, q_values in graph.backward(graph.follower.reward, maximin):
        nodes, negated = _minimax(graph.follower, pairs, -q_values)
        maximin[nodes] = -negated
    prices = [0.0, scheme.kappa]
    if scheme.is_unpaid:  # then any price gives a bound
        ratio = np.ptp(graph.leader.reward) / (np.ptp(graph.follower.reward) or 1)
        prices = [0.0, *(ratio * 2.0 ** np.arange(-3, 4))]
    totals = (
        joint_optimum(graph, graph.leader.reward + p * graph.follower.reward)[0] for p in prices
    )
    return min(float(start @ (one - p * maximin)) for one, p in zip(totals, prices, strict=True))


def punishment_policy(
    graph: GameGraph, *, mixed: bool, solver: str | None = None, clock: Clock | None = None
) -> tuple[Floats, Floats]:
    """The leader's policy that holds the follower lowest from every node, and those values.

    Once time runs out, the steps that are left get pure punishments.
    """
    clock = clock or Clock(None)
    leader = graph.leader
    values = np.zeros(graph.stage.n_states)
    policy = np.zeros(len(leader.node))
    for pairs, q_values in graph.backward(graph.follower.reward, values):
        nodes, upper = _minimax(leader, pairs, q_values)
        values[nodes] = upper
        moves, highest = _max_by_move(leader, pairs, q_values)
        least = moves[highest == values[leader.node[moves]]]
        policy[least[np.unique(leader.node[least], return_index=True)[1]]] = 1
        if not mixed or clock.left() == 0:
            continue
        gaps = upper + _minimax(graph.follower, pairs, -q_values)[1]
        if gaps.any():
            is_inside = np.isin(graph.node[pairs], nodes[gaps > 0])
            inside = np.arange(pairs.start, pairs.stop)[is_inside]
            _solve_matrix_games(
                graph, inside, q_values[is_inside], gaps[gaps > 0], policy, values, solver, clock
            )
    return policy, values


def _max_by_move(player: PlayerMoves, pairs: slice, q_values: Floats) -> tuple[Indices, Floats]:
    """A step's moves of one player, and the highest Q-value that each can lead to."""
    of_pair = player.of_pair[pairs]
    moves = np.arange(of_pair[0], of_pair[-1] + 1, dtype=np.int32)
    highest = np.full(len(moves), -np.inf)
    np.maximum.at(highest, of_pair - of_pair[0], q_values)
    return moves, highest


def _minimax(player: PlayerMoves, pairs: slice, q_values: Floats) -> tuple[Indices, Floats]:
    """A step's nodes, and at each the least over this player's moves of that highest Q-value."""
    moves, highest = _max_by_move(player, pairs, q_values)
    nodes, firsts = np.unique(player.node[moves], return_index=True)
    return nodes.astype(np.int32), np.minimum.reduceat(highest, firsts)


def _solve_matrix_games(
    graph: GameGraph,
    pairs: Indices,
    q_values: Floats,
    gaps: Floats,
    policy: Floats,
    values: Floats,
    solver: str | None,
    clock: Clock,
) -> None:
    """Solve the zero-sum games at these pairs' nodes, all in one linear program.

    Each is measured by its ``gap``, the most that mixing can gain, and not by a huge penalty.
    """
    rows, row = np.unique(graph.leader.of_pair[pairs], return_inverse=True)
    columns, column = np.unique(graph.follower.of_pair[pairs], return_inverse=True)
    nodes, row_node = np.unique(graph.leader.node[rows], return_inverse=True)
    identity = sparse.eye_array(len(nodes), format="csr")
    column_node = np.searchsorted(nodes, graph.follower.node[columns])
    payoffs = sparse.csr_array((q_values, (column, row)))
    spread = q_values - values[graph.node[pairs]]
    sizes = gaps.copy()
    np.maximum.at(sizes, row_node[row], 1e-6 * np.abs(spread))
    scaled = sparse.csr_array((spread / sizes[row_node[row]], (column, row)))
    program = LinearProgram(
        np.r_[np.zeros(len(rows)), np.ones(len(nodes))],
        A_ub=sparse.hstack([scaled, -identity[column_node]]),
        b_ub=np.zeros(len(columns)),
        A_eq=sparse.hstack([identity[row_node].T, 0 * identity]),
        b_eq=np.ones(len(nodes)),
        bounds=[(0, 1)] * len(rows) + [(-2, 2)] * len(nodes),
    )
    solution = solve(program, solver=solver, time_limit=clock.left())
    if solution.status == "time_limit":
        return
    if solution.status not in ("optimal", "feasible"):
        raise SolverError(f"the program of punishment ended as {solution.status}")
    probabilities = np.where(solution.x[: len(rows)] > 1e-9, solution.x[: len(rows)], 0)
    policy[rows] = probabilities / np.bincount(row_node, probabilities)[row_node]
    values[nodes] = -np.inf
    np.maximum.at(values, nodes[column_node], payoffs @ policy[rows])
