"""The optimal mixed strategy to commit to in a game of one step.

This is the single linear program of Conitzer and Korzhyk, *Commitment to Correlated Strategies*,
with one more variable for each action of the follower: the expected payment for it.
"""

import numpy as np
from scipy import sparse

from multiagentic.models.decisions.game_graph import GameGraph
from multiagentic.payments.profiles import PaymentScheme
from multiagentic.planning.dynamic_programming import typical_size
from multiagentic.solvers import LinearProgram, solve
from multiagentic.solvers.arrays import Floats


def optimal_commitment(
    graph: GameGraph, scheme: PaymentScheme, solver: str | None
) -> tuple[Floats, float, float]:
    """The policy; a bound on any leader's value; and how loose a solver's tolerance leaves that."""
    policy = np.zeros(len(graph.leader.node))
    bound = 0.0
    tolerance = 0.0
    for node in np.unique(graph.node):
        rows = slice(*graph.leader.offsets[node : node + 2])
        pairs = slice(*graph.stage.pair_offsets[node : node + 2])
        height = rows.stop - rows.start
        leader, follower = (
            player.reward[pairs].reshape(height, -1) for player in (graph.leader, graph.follower)
        )
        losses = leader.max() - leader
        unit = typical_size(losses) or 1
        policy[rows], least = _solve_commitment_lp(losses / unit, follower, scheme, unit, solver)
        bound += graph.unrolled.start[node] * (leader.max() - unit * least)
        tolerance += graph.unrolled.start[node] * 1e-7 * unit * (1 + least)
    return policy, float(bound), float(tolerance)


def _solve_commitment_lp(
    losses: Floats, follower: Floats, scheme: PaymentScheme, unit: float, solver: str | None
) -> tuple[Floats, float]:
    """The mixture, and a loss that no leader avoids: by the duals, not by the solver's word."""
    height, width = losses.shape
    scale = typical_size(follower.max(axis=1, keepdims=True) - follower) or 1
    gains = [(follower - follower[:, [b]]).T / scale for b in range(width)]  # of leaving b
    blocks = [sparse.csr_array(np.c_[gain, -np.ones(width)]) for gain in gains]
    is_probability = np.tile(np.r_[np.ones(height), 0], width)
    price = scheme.kappa * scale / unit
    program = LinearProgram(
        np.c_[losses.T, np.full(width, 0 if scheme.is_unpaid else price)].ravel(),
        A_ub=sparse.block_diag(blocks),
        b_ub=np.zeros(width**2),
        A_eq=[is_probability],
        b_eq=[1],
        bounds=np.c_[
            0 * is_probability, np.where((is_probability == 0) & scheme.is_unpaid, 0, np.inf)
        ],
    )
    solution = solve(program, solver=solver)
    if solution.status != "optimal":
        return np.full(height, 1 / height), 0.0
    joint = solution.x.reshape(width, -1)[:, :-1]
    wanted = joint.sum(axis=1).argmax()
    duals = np.maximum(-solution.duals[: width**2], 0).reshape(width, width)
    if not scheme.is_unpaid:  # then an action's duals may sum to the price of paying, at most
        totals = duals.sum(axis=1, keepdims=True)
        duals *= np.divide(price, totals, out=np.ones((width, 1)), where=totals > price)
    least = min((losses[:, b] + duals[b] @ gains[b]).min() for b in range(width))
    return _snap_to_vertex(joint[wanted] / joint[wanted].sum(), gains[wanted]), max(
        float(least), 0.0
    )


def _snap_to_vertex(mixture: Floats, gains: Floats) -> Floats:
    """A solver leaves the follower nearly indifferent; a tie must be exact to go to the leader."""
    used, slack = mixture > 1e-7, gains @ mixture
    system = np.vstack([gains[np.abs(slack) < 1e-7][:, used], np.ones(used.sum())])
    residual = np.r_[np.zeros(len(system) - 1), 1] - system @ mixture[used]
    exact = np.zeros(len(mixture))
    exact[used] = mixture[used] + np.linalg.lstsq(system, residual)[0]
    vertex = np.maximum(exact if np.abs(exact - mixture).max() < 1e-5 else mixture, 0)
    return np.asarray(vertex / vertex.sum())
