"""A first-order search for games that are too large to solve exactly (§9.8.2.2).

The follower's best response becomes a penalty: ``weight`` times the value that the follower gives
up by the play that the leader wants. Both of the maxima over the follower's policy are smoothed by
entropy and found exactly, so by Danskin's theorem each gradient is an occupancy times a Q-value.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from multiagentic.models.decisions.game_graph import GameGraph
from multiagentic.payments import bounds, kernels, profiles
from multiagentic.payments.profiles import PaymentScheme, StrategyProfile
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.solving import Clock

_TEMPERATURES = (0.3, 0.1, 0.03, 0.01, 0.003, 0.001)  # times the spread of the follower's rewards
_WEIGHTS = (0.5, 1, 2, 5, 15, 50)
_STEPS, _FIRST_COLD_ROUND = 25, 2
_MOST_RANDOM_STARTS = 20
_EFFORT = 20_000  # further starts, the same each time; fewer in a large game


def objective(
    graph: GameGraph,
    scheme: PaymentScheme,
    policy: Floats,
    pay: Floats,
    weight: float,
    temperature: float,
) -> tuple[float, Floats, Floats, Floats]:
    """Its value, its gradients in the policy and the pay, and how much each node matters."""
    follower_reward = graph.follower.reward + pay
    penalized = graph.leader.reward - scheme.rate * pay + weight * follower_reward
    price = scheme.kappa if scheme.is_upfront else 0.0
    value = -price * pay.sum()
    policy_gradient = np.zeros(len(policy))
    pay_gradient = np.full(len(pay), -price)
    reach = np.zeros(graph.stage.n_states)
    for factor, reward, smoothing, slope in (
        (1.0, penalized, weight * temperature, weight - scheme.rate),
        (-weight, follower_reward, temperature, 1.0),
    ):
        response, values = kernels.follower_response(
            graph.arrays, policy, reward, reward, smoothing
        )
        joint = graph.joint(policy, response)
        mass = kernels.reach_probabilities(graph.arrays, joint)
        q_values = reward + graph.stage.transition_matrix() @ values - values[graph.node]
        probabilities = mass[graph.node] * response[graph.follower.of_pair]
        value += factor * graph.unrolled.start @ values
        policy_gradient += factor * np.bincount(graph.leader.of_pair, probabilities * q_values)
        pay_gradient += factor * slope * mass[graph.node] * joint
        reach += mass
    return float(value), policy_gradient, pay_gradient, reach


def local_search(
    graph: GameGraph,
    scheme: PaymentScheme,
    solver: str | None,
    clock: Clock,
    warm_starts: Sequence[Floats] = (),
) -> StrategyProfile:
    """The best point on the way, judged against the follower's exact response."""
    leader = graph.leader
    price = 0.0 if scheme.is_unpaid else scheme.kappa
    welfare = leader.reward + price * graph.follower.reward
    starts = [
        leader.pure(bounds.joint_optimum(graph, welfare)[1]),
        1 / np.diff(leader.offsets)[leader.node],
        bounds.punishment_policy(graph, mixed=False)[0],
    ]
    best = max(
        (profiles.with_best_payments(graph, scheme, one) for one in (*starts, *warm_starts)),
        key=_value,
    )
    # Smoothing washes a start out, so each is also tried with little of it.
    runs = [(one, first) for one in (*starts, *warm_starts) for first in (0, _FIRST_COLD_ROUND)]
    rng = np.random.default_rng(0)
    for _ in range(min(_MOST_RANDOM_STARTS, _EFFORT // len(graph.stage.next_state))):
        runs.append((leader.rounded(rng.random(len(leader.node))), _FIRST_COLD_ROUND))
    for profile in itertools.chain.from_iterable(
        _gradient_ascent(graph, scheme, *one, clock) for one in runs
    ):
        best = profile if profile.value > best.value + 1e-12 * abs(best.value) else best
    if scheme.is_upfront:
        pay = profiles.minimum_payments(
            graph, scheme, best.policy, best.response, 0.0, solver, clock
        )
        best = max(best, profiles.with_best_response(graph, scheme, best.policy, pay), key=_value)
    return best


def _gradient_ascent(
    graph: GameGraph, scheme: PaymentScheme, policy: Floats, first_round: int, clock: Clock
) -> Iterator[StrategyProfile]:
    """Projected gradient steps, scaled by each node's occupancy, as the smoothing fades."""
    leader, pay = graph.leader, np.zeros(len(graph.node))
    follower_scale, leader_scale = np.std(graph.follower.reward) or 1, np.std(leader.reward) or 1
    for temperature, factor in zip(
        _TEMPERATURES[first_round:], _WEIGHTS[first_round:], strict=True
    ):
        if clock.left() == 0:
            return
        weight = scheme.kappa  # at which paying along the trajectory is the same as the penalty
        if scheme.is_unpaid:
            weight = factor * leader_scale / follower_scale
        elif scheme.is_upfront:
            weight *= max(factor, 1)
        setting = weight, temperature * follower_scale
        step_size = 1 / (leader_scale + weight * follower_scale)
        current = objective(graph, scheme, policy, pay, *setting)
        for _ in range(_STEPS):
            if clock.left() == 0:
                break
            value, policy_gradient, pay_gradient, reach = current
            reach = reach + 1e-9
            new_policy = kernels.project_onto_simplices(
                leader.offsets, policy + step_size * policy_gradient / reach[leader.node]
            )
            new_pay = pay
            if scheme.is_upfront:
                new_pay = np.maximum(
                    pay + step_size * follower_scale**2 * pay_gradient / (1 + reach[graph.node]), 0
                )
            proposed = objective(graph, scheme, new_policy, new_pay, *setting)
            if proposed[0] < value:
                step_size /= 3
                continue
            policy, pay, current = new_policy, new_pay, proposed
            step_size = min(2 * step_size, 1e3 / leader_scale)
            yield from _exact_profiles(graph, scheme, policy, pay, weight)
            if proposed[0] - value <= 1e-9 * leader_scale:
                break
        yield from _exact_profiles(graph, scheme, leader.rounded(policy), pay, weight)


def _exact_profiles(
    graph: GameGraph, scheme: PaymentScheme, policy: Floats, pay: Floats, weight: float
) -> Iterator[StrategyProfile]:
    policy = policy / np.bincount(graph.leader.node, policy)[graph.leader.node]
    if not scheme.is_upfront:
        yield profiles.with_best_payments(graph, scheme, policy)
        return
    reward = graph.leader.reward + weight * (graph.follower.reward + pay)
    wanted, _ = kernels.follower_response(graph.arrays, policy, reward, graph.follower.reward, 0.0)
    yield profiles.with_best_response(
        graph, scheme, policy, profiles.greedy_payments(graph, scheme, policy, wanted)
    )
    yield profiles.with_best_response(graph, scheme, policy)


def _value(profile: StrategyProfile) -> float:
    return profile.value
