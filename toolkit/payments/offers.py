"""A leader's policy and payments, the follower's answer, and the least pay for a wanted answer."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from multiagentic.models.decisions.board import Board
from multiagentic.payments import kernels
from multiagentic.solvers import LinearProgram, SolverError, arrays, solve
from multiagentic.solvers.arrays import Bools, Floats

PAYMENTS = ("trajectory", "upfront", "none")


@dataclass(frozen=True)
class Terms:
    """A unit that the follower receives costs the leader ``kappa``."""

    payment: str
    kappa: float

    @classmethod
    def of(cls, payment: str, kappa: float) -> Self:
        return cls(
            arrays.choice(payment, "payment", PAYMENTS), arrays.number(kappa, "kappa", 0, 1e9)
        )

    @property
    def is_upfront(self) -> bool:
        return self.payment == "upfront"

    @property
    def is_unpaid(self) -> bool:
        return self.payment == "none"

    @property
    def rate(self) -> float:
        """The leader's cost of a unit at the moment when it is earned."""
        return self.kappa if self.payment == "trajectory" else 0.0


UNPAID = Terms("none", 0.0)


@dataclass(frozen=True, kw_only=True)
class Offer:
    """``policy`` and ``response`` are by option; ``pay`` and ``visits`` by pair."""

    policy: Floats
    pay: Floats
    response: Floats
    visits: Floats
    value: float
    spent: float


def slack(board: Board, offer: Offer) -> float:
    """A value that is no further than this from the offer's is tied with it."""
    return float(kernels.TIE * (offer.visits @ np.abs(board.leader.reward) + abs(offer.value)))


def visits_of(board: Board, policy: Floats, response: Floats) -> Floats:
    joint = board.joint(policy, response)
    return kernels.arrivals(board.grid, joint)[board.node] * joint


def played(board: Board, terms: Terms, policy: Floats, pay: Floats, response: Floats) -> Offer:
    visits = visits_of(board, policy, response)
    spent = float(pay.sum() if terms.is_upfront else visits @ pay)
    value = float(visits @ board.leader.reward - terms.kappa * spent)
    return Offer(policy=policy, pay=pay, response=response, visits=visits, value=value, spent=spent)


def answered(
    board: Board, terms: Terms, policy: Floats, pay: Floats | None = None, temperature: float = 0.0
) -> Offer:
    pay = np.zeros(len(board.node)) if pay is None else pay
    own, other = board.follower.reward + pay, board.leader.reward - terms.rate * pay
    response, _ = kernels.respond(board.grid, policy, own, other, temperature)
    return played(board, terms, policy, pay, response)


def settled(board: Board, terms: Terms, policy: Floats) -> Offer:
    """A policy with the payments that suit it: the best ones, unless they are upfront.

    Paying for a response costs what the follower gives up by it. So the best response to buy is
    the one with the highest reward of the leader plus kappa times the follower's.
    """
    if terms.is_unpaid:
        return answered(board, terms, policy)
    both = board.leader.reward + terms.kappa * board.follower.reward
    wanted, _ = kernels.respond(board.grid, policy, both, board.follower.reward, 0.0)
    return answered(board, terms, policy, topped_up(board, terms, policy, wanted))


def topped_up(
    board: Board,
    terms: Terms,
    policy: Floats,
    wanted: Floats,
    *,
    margin: float = 0.0,
    pay: Floats | None = None,
) -> Floats:
    pay = np.zeros(len(board.node)) if pay is None else pay.copy()
    is_wanted = on_path(board, policy, wanted)
    kernels.top_up(
        board.grid, policy, board.follower.reward, is_wanted, margin, terms.is_upfront, pay
    )
    return pay


def on_path(board: Board, policy: Floats, wanted: Floats) -> Bools:
    """The wanted options at nodes that are then reached, however unlikely that is."""
    mass = kernels.arrivals(board.grid, np.sign(board.joint(policy, wanted)))
    return np.asarray((wanted > 0) & (mass[board.follower.node] > 0))


def least_pay(
    board: Board, terms: Terms, policy: Floats, wanted: Floats, margin: float, solver: str | None
) -> Floats:
    """Upfront, one sum where paths meet can serve them all, which takes a linear program."""
    greedy = topped_up(board, terms, policy, wanted, margin=margin)
    if not terms.is_upfront or not greedy.any():
        return greedy
    follower, weights, scale = board.follower, policy[board.leader.of_pair], greedy.max()
    is_wanted, count = on_path(board, policy, wanted), len(follower.node)
    mixer = sparse.csr_array((weights, (follower.of_pair, np.arange(len(weights)))))
    mixer.eliminate_zeros()
    paid = np.flatnonzero(is_wanted[follower.of_pair] & (weights > 0))
    here = sparse.eye_array(board.stage.n_states, format="csr")[follower.node]
    rows = sparse.hstack(
        [mixer[:, paid], mixer @ board.stage.transition_matrix() - here], format="csr"
    )
    is_watched = np.isin(follower.node, follower.node[is_wanted])
    lead = margin * (is_watched & ~is_wanted)
    limits = -(mixer @ follower.reward + lead).reshape(count) / scale
    free = np.where(np.diff(board.stage.pair_offsets) > 0, np.inf, 0)
    program = LinearProgram(
        np.r_[np.ones(len(paid)), np.zeros(len(free))],
        A_ub=rows[~is_wanted],
        b_ub=limits[~is_wanted],
        A_eq=rows[is_wanted],
        b_eq=limits[is_wanted],
        bounds=np.c_[np.r_[np.zeros(len(paid)), -free], np.r_[np.full(len(paid), np.inf), free]],
    )
    if (solution := solve(program, solver=solver)).status not in ("optimal", "feasible"):
        raise SolverError(f"the program of least payment ended as {solution.status}")
    pay, amounts = np.zeros(len(weights)), solution.x[: len(paid)]
    pay[paid] = scale * np.where(amounts > 1e-7, amounts, 0)
    mended = topped_up(board, terms, policy, wanted, margin=margin, pay=pay)
    return mended if mended.sum() < greedy.sum() * (1 - 1e-9) else greedy
