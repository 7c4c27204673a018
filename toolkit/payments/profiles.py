"""A leader's policy and payments, the follower's response, and the least pay for a wanted one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from multiagentic.models.decisions.game_graph import GameGraph
from multiagentic.payments import kernels
from multiagentic.solvers import LinearProgram, SolverError, arrays, solve
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.solving import Clock

PAYMENTS = ("trajectory", "upfront", "none")


@dataclass(frozen=True)
class PaymentScheme:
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


UNPAID = PaymentScheme("none", 0.0)


@dataclass(frozen=True, kw_only=True)
class StrategyProfile:
    """``policy`` and ``response`` are by move; ``pay`` and ``occupancy`` by pair."""

    policy: Floats
    pay: Floats
    response: Floats
    occupancy: Floats
    value: float
    spent: float


def tie_tolerance(graph: GameGraph, profile: StrategyProfile) -> float:
    """A value that is no further than this from the profile's is tied with it."""
    return float(
        kernels.TIE * (profile.occupancy @ np.abs(graph.leader.reward) + abs(profile.value))
    )


def occupancy_of(graph: GameGraph, policy: Floats, response: Floats) -> Floats:
    joint = graph.joint(policy, response)
    return kernels.reach_probabilities(graph.arrays, joint)[graph.node] * joint


def evaluate_profile(
    graph: GameGraph, scheme: PaymentScheme, policy: Floats, pay: Floats, response: Floats
) -> StrategyProfile:
    occupancy = occupancy_of(graph, policy, response)
    spent = float(pay.sum() / graph.n_types if scheme.is_upfront else occupancy @ pay)
    value = float(occupancy @ graph.leader.reward - scheme.kappa * spent)
    return StrategyProfile(
        policy=policy, pay=pay, response=response, occupancy=occupancy, value=value, spent=spent
    )


def with_best_response(
    graph: GameGraph,
    scheme: PaymentScheme,
    policy: Floats,
    pay: Floats | None = None,
    temperature: float = 0.0,
) -> StrategyProfile:
    pay = np.zeros(len(graph.node)) if pay is None else pay
    follower_reward = graph.follower.reward + pay
    leader_reward = graph.leader.reward - scheme.rate * pay
    response, _ = kernels.follower_response(
        graph.arrays, policy, follower_reward, leader_reward, temperature
    )
    return evaluate_profile(graph, scheme, policy, pay, response)


def with_best_payments(graph: GameGraph, scheme: PaymentScheme, policy: Floats) -> StrategyProfile:
    """A policy with the payments that suit it: the best ones, unless they are upfront.

    Paying for a response costs what the follower gives up by it. So the best response to buy is
    the one with the highest reward of the leader plus kappa times the follower's.
    """
    if scheme.is_unpaid:
        return with_best_response(graph, scheme, policy)
    welfare = graph.leader.reward + scheme.kappa * graph.follower.reward
    wanted, _ = kernels.follower_response(graph.arrays, policy, welfare, graph.follower.reward, 0.0)
    return with_best_response(graph, scheme, policy, greedy_payments(graph, scheme, policy, wanted))


def greedy_payments(
    graph: GameGraph,
    scheme: PaymentScheme,
    policy: Floats,
    wanted: Floats,
    *,
    margin: float = 0.0,
    pay: Floats | None = None,
) -> Floats:
    pay = np.zeros(len(graph.node)) if pay is None else pay.copy()
    is_wanted = on_path(graph, policy, wanted)
    kernels.raise_payments(
        graph.arrays, policy, graph.follower.reward, is_wanted, margin, scheme.is_upfront, pay
    )
    return pay


def on_path(graph: GameGraph, policy: Floats, wanted: Floats) -> Bools:
    """The wanted moves at nodes that are then reached, however unlikely that is."""
    mass = kernels.reach_probabilities(graph.arrays, np.sign(graph.joint(policy, wanted)))
    return np.asarray((wanted > 0) & (mass[graph.follower.node] > 0))


def minimum_payments(
    graph: GameGraph,
    scheme: PaymentScheme,
    policy: Floats,
    wanted: Floats,
    margin: float,
    solver: str | None,
    clock: Clock,
) -> Floats:
    """Upfront, one sum where paths meet can serve them all, which takes a linear program.

    If time runs out, the payments are enough but may not be the least.
    """
    greedy = greedy_payments(graph, scheme, policy, wanted, margin=margin)
    if (
        not scheme.is_upfront
        or not greedy.any()
        or graph.unrolled.horizon == 1
        or clock.left() == 0
    ):
        return greedy
    follower, scale = graph.follower, greedy.max()
    leader_probability = policy[graph.leader.of_pair]
    is_wanted = on_path(graph, policy, wanted)
    count = len(follower.node)
    averaging = sparse.csr_array(
        (leader_probability, (follower.of_pair, np.arange(len(leader_probability))))
    )
    averaging.eliminate_zeros()
    paid = np.flatnonzero(is_wanted[follower.of_pair] & (leader_probability > 0))
    here = sparse.eye_array(graph.stage.n_states, format="csr")[follower.node]
    rows = sparse.hstack(
        [averaging[:, paid], averaging @ graph.stage.transition_matrix() - here], format="csr"
    )
    is_on_path = np.isin(follower.node, follower.node[is_wanted])
    margins = np.where(is_on_path & ~is_wanted, margin, 0.0)
    right_side = -(averaging @ follower.reward + margins).reshape(count) / scale
    free = np.where(~graph.stage.is_terminal(), np.inf, 0)
    program = LinearProgram(
        np.r_[np.ones(len(paid)), np.zeros(len(free))],
        A_ub=rows[~is_wanted],
        b_ub=right_side[~is_wanted],
        A_eq=rows[is_wanted],
        b_eq=right_side[is_wanted],
        bounds=np.c_[np.r_[np.zeros(len(paid)), -free], np.r_[np.full(len(paid), np.inf), free]],
    )
    solution = solve(program, solver=solver, time_limit=clock.left())
    if solution.status == "time_limit":
        return greedy
    if solution.status not in ("optimal", "feasible"):
        raise SolverError(f"the program of least payment ended as {solution.status}")
    pay = np.zeros(len(leader_probability))
    amounts = solution.x[: len(paid)]
    pay[paid] = scale * np.where(amounts > 1e-7, amounts, 0)
    repaired = greedy_payments(graph, scheme, policy, wanted, margin=margin, pay=pay)
    return repaired if repaired.sum() < greedy.sum() * (1 - 1e-9) else greedy
