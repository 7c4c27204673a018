"""The leader's best policy and payments, by the strongest method that the game allows."""

import functools
import warnings

import numpy as np

from multiagentic.models import MarkovGame
from multiagentic.models.decisions.board import Board
from multiagentic.models.decisions.markov_game import board_of
from multiagentic.payments import commitment, limits, local, milp, offers, trees
from multiagentic.payments.contract import Contract, contract
from multiagentic.payments.offers import UNPAID, Offer, Terms
from multiagentic.solvers import InputError, ResultWarning, arrays, magnitudes
from multiagentic.solvers.solving import Clock

METHODS = ("cooperative", "one-step", "tree", "milp", "local")
MOST_CHOICES = 60  # of the leader, up to which the exact program is the default


def lead(
    game: MarkovGame,
    *,
    payment: str = "trajectory",
    kappa: float = 1.0,
    margin: float = 0.0,
    method: str | None = None,
    solver: str | None = None,
    time_limit: float | None = 60.0,
) -> Contract:
    """The policy and payments that earn the leader most, once the follower has responded.

    A ``trajectory`` payment costs ``kappa`` times its amount when it is earned, an ``upfront`` one
    whether or not it is, and ``none`` forbids payment. ``method`` is ``cooperative``,
    ``one-step``, ``tree``, ``milp`` or ``local``; the default is the first that fits. With a
    ``margin``, the play that was found is then paid for so that each of its actions leads by that.
    ``time_limit`` is in seconds; a search that it ends says so in a warning.

    Examples
    --------
    >>> lead(MarkovGame.one_step([[2, 4], [1, 3]], [[1, 0], [0, 1]]), payment="none")
    <Contract: the leader nets 3.5 and pays 0 (global)>
    """
    board, terms, clock = board_of(game), Terms.of(payment, kappa), Clock(time_limit)
    if magnitudes.nonnegative(margin, "the margin") and terms.is_unpaid:
        raise InputError("a margin has to be paid for, so payment cannot be 'none'")
    chosen = _default(board) if method is None else arrays.choice(method, "method", METHODS)
    offer, optimality, bound, notes = _search(board, terms, chosen, solver, clock)
    if offer.value >= min(bound, limits.ceiling(board, terms)) - offers.slack(board, offer):
        optimality, notes = "global", []
    if margin:
        pay = offers.least_pay(board, terms, offer.policy, offer.response, margin, solver)
        before, offer = offer.value, offers.answered(board, terms, offer.policy, pay)
        optimality = "given" if offer.value < before - offers.slack(board, offer) else optimality
    for note in notes:
        warnings.warn(note, ResultWarning, stacklevel=2)
    unpaid = functools.partial(
        lead, game, payment="none", method=chosen, solver=solver, time_limit=time_limit
    )
    return contract(
        board, terms, offer, chosen, optimality, tuple(notes), _bound=bound, _unpaid=unpaid
    )


def _default(board: Board) -> str:
    if _agreed(board) is not None:
        return "cooperative"
    if board.unrolled.horizon == 1 or board.is_tree:
        return "one-step" if board.unrolled.horizon == 1 else "tree"
    is_small = board.leader.has_choice.sum() <= MOST_CHOICES and len(board.node) <= milp.MOST_PAIRS
    return "milp" if is_small else "local"


def _agreed(board: Board) -> Offer | None:
    """The leader's favourite play, if the follower goes along with it unpaid."""
    values, chosen = limits.together(board, board.leader.reward)
    offer = offers.answered(board, UNPAID, board.leader.pure(chosen))
    is_met = offer.value >= board.unrolled.start @ values - 0.01 * offers.slack(board, offer)
    return offer if is_met or board.is_cooperative else None


def _search(
    board: Board, terms: Terms, method: str, solver: str | None, clock: Clock
) -> tuple[Offer, str, float, list[str]]:
    """The offer, the class in which it is best, a bound on all leaders, and what fell short."""
    if method == "cooperative":
        if (agreed := _agreed(board)) is None:
            raise InputError("the players' interests differ, so the method cannot be 'cooperative'")
        return agreed, "global", np.inf, []
    if method == "tree":
        if not board.is_tree:
            raise InputError("the method 'tree' needs one start, no chance, and one way to a state")
        return trees.plan_tree(board, terms, solver), "path", np.inf, []
    seeds, bound, notes, found = [], np.inf, [], []
    if method == "one-step":
        if board.unrolled.horizon > 1:
            raise InputError(
                f"the game has {board.unrolled.horizon} steps, too many for 'one-step'"
            )
        policy, bound, doubt = commitment.commit(board, terms, solver)
        offer = offers.settled(board, terms, policy)
        if offer.value >= bound - doubt - offers.slack(board, offer):
            return offer, "global", bound, []
        unpaid = commitment.commit(board, UNPAID, solver)[0]
        seeds = [policy, unpaid, _best_pure(board, terms)]
        if not terms.is_upfront:
            notes = ["The linear program proved no optimum, so a local search followed."]
    if method == "milp":
        exact, proved, cause = milp.plan_exactly(board, terms, solver, clock)
        if exact and not cause:
            return exact, "deterministic", np.inf, []
        notes = [f"The exact program {cause}, so a local search followed."]
        notes += [f"No deterministic leader earns over {proved:.6g}."] * bool(np.isfinite(proved))
        found, clock = [exact] if exact else [], Clock(None)
        seeds = [one.policy for one in found]
    if not terms.is_unpaid:  # so that the right to pay never leaves the leader worse off
        found.append(local.plan_locally(board, UNPAID, solver, clock))
        seeds.append(found[-1].policy)
    found.append(local.plan_locally(board, terms, solver, clock, seeds))
    notes += ["Time ran out during the local search."] * (clock.left() == 0)
    return max(found, key=lambda one: one.value), "local", bound, [" ".join(notes)] * bool(notes)


def _best_pure(board: Board, terms: Terms) -> arrays.Floats:
    """In a game of one step."""
    leader, follower = board.leader, board.follower
    highest = np.full(len(leader.node), -np.inf)
    np.maximum.at(highest, leader.of_pair, follower.reward)
    net = leader.reward - terms.kappa * (highest[leader.of_pair] - follower.reward)
    return leader.pure(limits.together(board, net)[1])
