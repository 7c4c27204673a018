"""A first-order search for games that are too large to solve exactly (§9.8.2.2).

The follower's best response becomes a penalty: ``weight`` times the value that the follower gives
up by the play that the leader wants. Both of the maxima over the follower's policy are smoothed by
entropy and found exactly, so by Danskin's theorem each gradient is an occupancy times a worth.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from multiagentic.models.decisions.board import Board
from multiagentic.payments import kernels, limits, offers
from multiagentic.payments.offers import Offer, Terms
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.solving import Clock

_TEMPERATURES = (0.3, 0.1, 0.03, 0.01, 0.003, 0.001)  # times the spread of the follower's rewards
_WEIGHTS = (0.5, 1, 2, 5, 15, 50)
_STEPS, _COLD = 25, 2
_MOST_SCATTERED, _EFFORT = 20, 20_000  # further starts, the same each time; fewer in a large game


def objective(
    board: Board, terms: Terms, policy: Floats, pay: Floats, weight: float, temperature: float
) -> tuple[float, Floats, Floats, Floats]:
    """Its value, its gradients in the policy and the pay, and how much each node matters."""
    own = board.follower.reward + pay
    wanted = board.leader.reward - terms.rate * pay + weight * own
    price = terms.kappa * terms.is_upfront
    value, by_policy, by_pay = -price * pay.sum(), np.zeros(len(policy)), np.full(len(pay), -price)
    reach = np.zeros(board.stage.n_states)
    for factor, reward, heat, slope in (
        (1.0, wanted, weight * temperature, weight - terms.rate),
        (-weight, own, temperature, 1.0),
    ):
        response, values = kernels.respond(board.grid, policy, reward, reward, heat)
        joint = board.joint(policy, response)
        mass = kernels.arrivals(board.grid, joint)
        worths = reward + board.stage.transition_matrix() @ values - values[board.node]
        chances = mass[board.node] * response[board.follower.of_pair]
        value += factor * board.unrolled.start @ values
        by_policy += factor * np.bincount(board.leader.of_pair, chances * worths)
        by_pay += factor * slope * mass[board.node] * joint
        reach += mass
    return float(value), by_policy, by_pay, reach


def plan_locally(
    board: Board, terms: Terms, solver: str | None, clock: Clock, seeds: Sequence[Floats] = ()
) -> Offer:
    """The best point on the way, judged against the follower's exact response."""
    leader = board.leader
    both = leader.reward + terms.kappa * (not terms.is_unpaid) * board.follower.reward
    starts = [
        leader.pure(limits.together(board, both)[1]),
        1 / np.diff(leader.first)[leader.node],
        limits.punishment(board, mixed=False)[0],
    ]
    best = max((offers.settled(board, terms, one) for one in (*starts, *seeds)), key=_value)
    # Smoothing washes a start out, so each is also tried with little of it.
    tries = [(one, first) for one in (*starts, *seeds) for first in (0, _COLD)]
    scatter = np.random.default_rng(0)
    for _ in range(min(_MOST_SCATTERED, _EFFORT // len(board.stage.next_state))):
        tries.append((leader.rounded(scatter.random(len(leader.node))), _COLD))
    for offer in itertools.chain.from_iterable(_ascend(board, terms, *one) for one in tries):
        best = offer if offer.value > best.value + 1e-12 * abs(best.value) else best
        if clock.left() == 0:
            return best
    if terms.is_upfront:
        pay = offers.least_pay(board, terms, best.policy, best.response, 0.0, solver)
        best = max(best, offers.answered(board, terms, best.policy, pay), key=_value)
    return best


def _ascend(board: Board, terms: Terms, policy: Floats, first: int) -> Iterator[Offer]:
    """Projected gradient steps, scaled by each node's chance, as the smoothing is taken away."""
    leader, pay = board.leader, np.zeros(len(board.node))
    spread, gain = np.std(board.follower.reward) or 1, np.std(leader.reward) or 1
    for heat, factor in zip(_TEMPERATURES[first:], _WEIGHTS[first:], strict=True):
        weight = terms.kappa  # at which paying along the trajectory is the same as the penalty
        if terms.is_unpaid or terms.is_upfront:
            weight = factor * gain / spread if terms.is_unpaid else weight * max(factor, 1)
        setting, length = (weight, heat * spread), 1 / (gain + weight * spread)
        here = objective(board, terms, policy, pay, *setting)
        for _ in range(_STEPS):
            value, by_policy, by_pay, reach = here
            reach = reach + 1e-9
            moved = kernels.project(leader.first, policy + length * by_policy / reach[leader.node])
            paid = pay
            if terms.is_upfront:
                paid = np.maximum(pay + length * spread**2 * by_pay / (1 + reach[board.node]), 0)
            there = objective(board, terms, moved, paid, *setting)
            if there[0] < value:
                length /= 3
                continue
            policy, pay, here, length = moved, paid, there, min(2 * length, 1e3 / gain)
            yield from _judged(board, terms, policy, pay, weight)
            if there[0] - value <= 1e-9 * gain:
                break
        yield from _judged(board, terms, leader.rounded(policy), pay, weight)


def _judged(
    board: Board, terms: Terms, policy: Floats, pay: Floats, weight: float
) -> Iterator[Offer]:
    policy = policy / np.bincount(board.leader.node, policy)[board.leader.node]
    if not terms.is_upfront:
        yield offers.settled(board, terms, policy)
        return
    reward = board.leader.reward + weight * (board.follower.reward + pay)
    wanted, _ = kernels.respond(board.grid, policy, reward, board.follower.reward, 0.0)
    yield offers.answered(board, terms, policy, offers.topped_up(board, terms, policy, wanted))
    yield offers.answered(board, terms, policy)


def _value(offer: Offer) -> float:
    return offer.value
