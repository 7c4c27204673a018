"""The best deterministic leader of a general game, by a mixed-integer program.

``pick`` says which options the leader takes, ``visits`` is the occupancy of the play that it wants,
and ``value`` is the follower's best value at each node. Whatever the follower would give up by that
play must be paid. Upfront payments under chance also need to know where: ``pay`` is then by pair,
and ``reply`` says which options the follower takes.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from multiagentic.models.decisions.board import Board, Side
from multiagentic.payments import limits, offers
from multiagentic.payments.offers import Offer, Terms
from multiagentic.planning.dynamic_programming import typical_size
from multiagentic.planning.occupancy_lp import flow_constraints
from multiagentic.solvers import InputError, LinearProgram, solve
from multiagentic.solvers.arrays import Floats, Matrix
from multiagentic.solvers.solving import Clock

MOST_PAIRS = 20_000
_WIDEST = 1e4  # the largest loss that a solver can weigh against an ordinary one
_LATE, _TIED, _FAILED = "ran out of time", "could not tell a near tie", "failed in its solver"


def plan_exactly(
    board: Board, terms: Terms, solver: str | None, clock: Clock
) -> tuple[Offer | None, float, str]:
    """The offer, if one was found; a bound over deterministic leaders; and why it is not proved.

    Beside a huge penalty a solver cannot tell ordinary rewards apart. So the leader's losses are
    capped, which can only raise the bound, and the cap is lifted if the true offer falls short.
    """
    if len(board.node) > MOST_PAIRS:
        raise InputError(
            f"the game has {len(board.node):,} pairs of actions over its steps, and the exact "
            f"program takes {MOST_PAIRS:,}; use the method 'local'"
        )
    is_placed = terms.is_upfront and terms.kappa > 0 and not board.is_deterministic
    ours, total = limits.losses(board, board.leader.reward)
    theirs = limits.losses(board, board.follower.reward)[0]
    follower = replace(board.follower, reward=-theirs)
    unit, offer = typical_size(ours) or 1, None
    while True:
        leader = replace(board.leader, reward=-np.minimum(ours, _WIDEST * unit))
        program = _program(replace(board, leader=leader, follower=follower), terms, is_placed, unit)
        solution = solve(program, solver=solver, time_limit=clock.left())
        if solution.status not in ("optimal", "feasible"):
            return offer, np.inf, _LATE if solution.status == "time_limit" else _FAILED
        found = _offer(board, terms, solution.x, is_placed)
        offer = offer if offer and offer.value >= found.value else found
        if theirs.max() > _WIDEST * typical_size(
            theirs
        ):  # the solver's bound is then often too low
            return offer, np.inf, "proves nothing with follower's rewards of such different sizes"
        bound = total + unit * solution.bound
        slack = 1e-6 * (typical_size(ours) + abs(total - bound)) + offers.slack(board, offer)
        if offer.value >= bound - slack:
            return offer, max(bound, offer.value), ""
        if solution.status != "optimal" or ours.max() <= _WIDEST * unit:
            return offer, bound, _TIED if solution.status == "optimal" else _LATE
        unit *= 100


def _offer(board: Board, terms: Terms, point: Floats, is_placed: bool) -> Offer:
    policy = board.leader.rounded(point[: len(board.leader.node)])
    offer = offers.settled(board, terms, policy)
    if is_placed:
        wanted = board.follower.rounded(point[-len(board.follower.node) :])
        pay = offers.least_pay(board, terms, policy, wanted, 0.0, None)
        offer = max(offer, offers.answered(board, terms, policy, pay), key=lambda one: one.value)
    return offer


def _program(board: Board, terms: Terms, is_placed: bool, unit: float) -> LinearProgram:
    leader, follower, stage, start = board.leader, board.follower, board.stage, board.unrolled.start
    scale = np.abs(follower.reward).max() or 1
    reward, kappa = follower.reward / scale, terms.kappa * scale / unit
    lowest = limits.punishment(board, mixed=False)[1] / scale
    highest, matrix = limits.together(board, reward)[0], stage.transition_matrix()
    is_live, pairs = np.diff(stage.pair_offsets) > 0, len(reward)
    # No optimum pays more than all the leader can gain, or than making up every node's worst loss.
    most = (highest + limits.together(board, -reward)[0]).sum() if not terms.is_unpaid else 0
    if is_placed:
        gains = (start @ limits.together(board, s * leader.reward / unit)[0] for s in (1, -1))
        most = min(most, sum(gains) / kappa)
        highest = highest + most * is_live
    over = np.maximum(reward + matrix @ highest + most * is_placed - lowest[board.node], 0)
    under = np.maximum(highest[board.node] - reward - matrix @ lowest, 0)
    picks, replies, each = _taken(leader), _taken(follower), sparse.eye_array(pairs)
    gap = (
        matrix - sparse.eye_array(stage.n_states, format="csr")[board.node]
    )  # a pair over its node
    variables: dict[str, Any] = {  # the objective, the bounds, and whether they are whole
        "pick": (np.zeros(len(leader.node)), 0, 1, True),
        "visits": (leader.reward / unit, 0, 1, False),
        "value": (np.zeros(stage.n_states), lowest, highest, False),
        "pay": (np.full(pairs if is_placed else 1, -kappa), 0, most, False),
    }
    owed = {"visits": -reward[None], "value": start[None]}
    paid, placed = -np.ones((1, len(variables["pay"][0]))), {"pay": each} if is_placed else {}
    below: list[tuple[dict[str, Any], Any]] = [
        ({"visits": picks.T, "pick": -sparse.eye_array(len(leader.node))}, 0),
        ({"value": gap, "pick": _scaled(over, picks)} | placed, over - reward),
        (owed | {"pay": paid}, 0),
        ({name: -block for name, block in owed.items()}, 0),
    ]
    equal: list[tuple[dict[str, Any], Any]] = [
        ({"pick": _by_node(leader)[is_live]}, 1),
        ({"visits": flow_constraints(stage, 1.0)[is_live]}, start[is_live]),
    ]
    if is_placed:
        variables["reply"] = (np.zeros(len(follower.node)), 0, 1, True)
        equal.append(({"reply": _by_node(follower)[is_live]}, 1))
        tight = {"pick": _scaled(under, picks), "reply": _scaled(under, replies)}
        below += [
            ({"visits": replies.T, "reply": -sparse.eye_array(len(follower.node))}, 0),
            ({"value": -gap, "pay": -each} | tight, 2 * under + reward),
        ]
    sizes = {name: len(one[0]) for name, one in variables.items()}
    cost, low, high, is_whole = (
        np.concatenate([np.broadcast_to(one[i], len(one[0])) for one in variables.values()])
        for i in range(4)
    )
    (A_ub, b_ub), (A_eq, b_eq) = _stacked(below, sizes), _stacked(equal, sizes)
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


def _taken(side: Side) -> Matrix:
    """Pairs by options."""
    return sparse.eye_array(len(side.node), format="csr")[side.of_pair]


def _by_node(side: Side) -> Matrix:
    """Nodes by options."""
    return sparse.csr_array(sparse.eye_array(len(side.first) - 1, format="csr")[side.node].T)


def _scaled(factors: Floats, matrix: Matrix) -> Matrix:
    return sparse.diags_array(factors) @ matrix


def _stacked(groups: list[tuple[dict[str, Any], Any]], sizes: dict[str, int]) -> tuple[Any, Any]:
    rows, ends = [], []
    for blocks, end in groups:
        height = next(iter(blocks.values())).shape[0]
        rows.append([sparse.csr_array(blocks.get(n, (height, size))) for n, size in sizes.items()])
        ends.append(np.broadcast_to(end, height))
    return sparse.block_array(rows, format="csr"), np.concatenate(ends)
