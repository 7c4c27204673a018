"""The best deterministic leader of a general game, by a mixed-integer program.

``pick`` says which moves the leader takes, ``occupancy`` is the measure of the play that it wants,
and ``value`` is the follower's best value at each node. Whatever the follower would give up by that
play must be paid. Under random transitions an upfront payment needs a place: ``pay`` is by pair,
and ``reply`` says which moves the follower takes.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from multiagentic.models.decisions.game_graph import GameGraph, PlayerMoves
from multiagentic.payments import bounds, profiles
from multiagentic.payments.profiles import PaymentScheme, StrategyProfile
from multiagentic.planning.dynamic_programming import typical_size
from multiagentic.planning.occupancy_lp import flow_constraints
from multiagentic.solvers import InputError, LinearProgram, solve
from multiagentic.solvers.arrays import Floats, Matrix
from multiagentic.solvers.solving import Clock

Rows: TypeAlias = Sequence[tuple[dict[str, Any], Any]]

MOST_PAIRS = 20_000
WIDEST_RATIO = 1e4  # the largest loss that a solver can weigh against an ordinary one
LATE, TIED, FAILED = "ran out of time", "could not tell a near tie", "failed in its solver"
ILL_SCALED = "proves nothing with follower's rewards of such different sizes"
_LEFT_A_GAP = "stopped before it closed its gap"


def solve_milp(
    graph: GameGraph, scheme: PaymentScheme, solver: str | None, clock: Clock
) -> tuple[StrategyProfile | None, float, str]:
    """The profile, if one was found; a bound over deterministic leaders; and why it is not proved.

    Beside a huge penalty a solver cannot tell ordinary rewards apart. So the leader's losses are
    capped, which can only raise the bound, and the cap is lifted if the true profile falls short.
    """
    if len(graph.node) > MOST_PAIRS:
        raise InputError(
            f"the game has {len(graph.node):,} pairs of actions over its steps, and the exact "
            f"program takes {MOST_PAIRS:,}; use the method 'local'"
        )
    pays_by_pair = scheme.is_upfront and scheme.kappa > 0 and not graph.is_deterministic
    leader_gaps, total = bounds.action_gaps(graph, graph.leader.reward)
    follower_gaps = bounds.action_gaps(graph, graph.follower.reward)[0]
    follower = replace(graph.follower, reward=-follower_gaps)
    unit = typical_size(leader_gaps) or 1
    profile = None
    while clock.left() != 0:
        leader = replace(graph.leader, reward=-np.minimum(leader_gaps, WIDEST_RATIO * unit))
        program = _program(
            replace(graph, leader=leader, follower=follower), scheme, pays_by_pair, unit
        )
        solution = solve(program, solver=solver, time_limit=clock.left())
        if solution.status not in ("optimal", "feasible"):
            return profile, np.inf, LATE if solution.status == "time_limit" else FAILED
        candidate = _profile_at(graph, scheme, solution.x, pays_by_pair, clock)
        profile = profile if profile and profile.value >= candidate.value else candidate
        if follower_gaps.max() > WIDEST_RATIO * typical_size(follower_gaps):
            # The solver's bound is then often too low.
            return profile, np.inf, ILL_SCALED
        bound = total + unit * solution.bound
        tolerance = 1e-6 * (
            typical_size(leader_gaps) + abs(total - bound)
        ) + profiles.tie_tolerance(graph, profile)
        if profile.value >= bound - tolerance:
            return profile, max(bound, profile.value), ""
        if solution.status != "optimal" or leader_gaps.max() <= WIDEST_RATIO * unit:
            if solution.status == "optimal":
                return profile, bound, TIED
            return profile, bound, LATE if clock.left() == 0 else _LEFT_A_GAP
        unit *= 100
    return profile, np.inf, LATE


def _profile_at(
    graph: GameGraph, scheme: PaymentScheme, point: Floats, pays_by_pair: bool, clock: Clock
) -> StrategyProfile:
    policy = graph.leader.rounded(point[: len(graph.leader.node)])
    profile = profiles.with_best_payments(graph, scheme, policy)
    if pays_by_pair:
        wanted = graph.follower.rounded(point[-len(graph.follower.node) :])
        pay = profiles.minimum_payments(graph, scheme, policy, wanted, 0.0, None, clock)
        profile = max(
            profile,
            profiles.with_best_response(graph, scheme, policy, pay),
            key=lambda one: one.value,
        )
    return profile


def _program(
    graph: GameGraph, scheme: PaymentScheme, pays_by_pair: bool, unit: float
) -> LinearProgram:
    leader, follower, stage, start = graph.leader, graph.follower, graph.stage, graph.unrolled.start
    scale = np.abs(follower.reward).max() or 1
    reward, kappa = follower.reward / scale, scheme.kappa * scale / unit
    lowest = bounds.punishment_policy(graph, mixed=False)[1] / scale
    highest = bounds.joint_optimum(graph, reward)[0]
    matrix = stage.transition_matrix()
    can_act = ~stage.is_terminal()
    pairs = len(reward)
    # No optimum pays more than all the leader can gain, or than making up every node's worst loss.
    max_payment = (
        (highest + bounds.joint_optimum(graph, -reward)[0]).sum() if not scheme.is_unpaid else 0
    )
    if pays_by_pair:
        gains = (start @ bounds.joint_optimum(graph, s * leader.reward / unit)[0] for s in (1, -1))
        max_payment = min(max_payment, sum(gains) / kappa)
        highest = highest + max_payment * can_act
    big_m_above = np.maximum(
        reward + matrix @ highest + max_payment * pays_by_pair - lowest[graph.node], 0
    )
    big_m_below = np.maximum(highest[graph.node] - reward - matrix @ lowest, 0)
    picks = _move_incidence(leader)
    replies = _move_incidence(follower)
    identity = sparse.eye_array(pairs)
    # Pairs by nodes: the next node's value less that of the pair's own node.
    gap = matrix - sparse.eye_array(stage.n_states, format="csr")[graph.node]
    variables: dict[str, Any] = {
        "pick": (np.zeros(len(leader.node)), 0, 1, True),
        "occupancy": (leader.reward / unit, 0, 1, False),
        "value": (np.zeros(stage.n_states), lowest, highest, False),
        "pay": (np.full(pairs if pays_by_pair else 1, -kappa), 0, max_payment, False),
    }
    owed = {"occupancy": -reward[None], "value": start[None]}
    paid = -np.ones((1, len(variables["pay"][0])))
    placed = {"pay": identity} if pays_by_pair else {}
    inequalities: list[tuple[dict[str, Any], Any]] = [
        ({"occupancy": picks.T, "pick": -sparse.eye_array(len(leader.node))}, 0),
        ({"value": gap, "pick": _scaled(big_m_above, picks)} | placed, big_m_above - reward),
        (owed | {"pay": paid}, 0),
        ({name: -block for name, block in owed.items()}, 0),
    ]
    equalities: list[tuple[dict[str, Any], Any]] = [
        ({"pick": _node_incidence(leader)[can_act]}, 1),
        ({"occupancy": flow_constraints(stage, 1.0)[can_act]}, start[can_act]),
    ]
    if pays_by_pair:
        variables["reply"] = (np.zeros(len(follower.node)), 0, 1, True)
        equalities.append(({"reply": _node_incidence(follower)[can_act]}, 1))
        tight = {"pick": _scaled(big_m_below, picks), "reply": _scaled(big_m_below, replies)}
        inequalities += [
            ({"occupancy": replies.T, "reply": -sparse.eye_array(len(follower.node))}, 0),
            ({"value": -gap, "pay": -identity} | tight, 2 * big_m_below + reward),
        ]
    return assemble(variables, inequalities, equalities)


def assemble(variables: dict[str, Any], inequalities: Rows, equalities: Rows) -> LinearProgram:
    """A maximization from named groups of variables, and rows with a block for each that they use.

    A group has its objective, its lower and upper bounds, and whether it is whole.
    """
    sizes = {name: len(one[0]) for name, one in variables.items()}
    cost, low, high, is_whole = (
        np.concatenate([np.broadcast_to(one[i], len(one[0])) for one in variables.values()])
        for i in range(4)
    )
    (A_ub, b_ub), (A_eq, b_eq) = _stacked(inequalities, sizes), _stacked(equalities, sizes)
    return LinearProgram(
        cost,
        A_ub=A_ub,
        b_ub=b_ub,
        A_eq=A_eq,
        b_eq=b_eq,
        bounds=np.c_[np.minimum(low, high), high],
        integer=is_whole,
        maximize=True,
    )


def _move_incidence(player: PlayerMoves) -> Matrix:
    """Pairs by moves."""
    return sparse.eye_array(len(player.node), format="csr")[player.of_pair]


def _node_incidence(player: PlayerMoves) -> Matrix:
    """Nodes by moves."""
    return sparse.csr_array(sparse.eye_array(len(player.offsets) - 1, format="csr")[player.node].T)


def _scaled(factors: Floats, matrix: Matrix) -> Matrix:
    return sparse.diags_array(factors) @ matrix


def _stacked(groups: Rows, sizes: dict[str, int]) -> tuple[Any, Any]:
    rows, ends = [], []
    for blocks, end in groups:
        height = next(iter(blocks.values())).shape[0]
        rows.append([sparse.csr_array(blocks.get(n, (height, size))) for n, size in sizes.items()])
        ends.append(np.broadcast_to(end, height))
    return sparse.block_array(rows, format="csr"), np.concatenate(ends)
