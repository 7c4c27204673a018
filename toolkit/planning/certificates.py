"""Checks of a plan that share no code with the kernels, and use no solver's word."""

import numpy as np

from multiagentic.models.decisions.stage import Stage
from multiagentic.planning import dynamic_programming
from multiagentic.planning.dynamic_programming import ValuedPolicy
from multiagentic.planning.occupancy_lp import CostConstraints
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import Certificate
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.certificates import TOLERANCE


def check_values(task: PlanningTask, solved: ValuedPolicy, is_optimal: bool) -> Certificate:
    """The stated values must be the policy's and, if it is to be optimal, the best there are."""
    if task.horizon:
        *_, policy_values = task.values_backward(solved.policy)
        optimal_values = np.zeros(len(policy_values))
        for stage in map(task.model.stage_at, reversed(range(task.horizon))):
            optimal_values = _bellman_maximum(
                task,
                stage,
                stage.reward + task.discount * (stage.transition_matrix() @ optimal_values),
            )
        amplification = 1.0
    else:
        stage = task.model.stage_at(0)
        q_values = stage.reward + task.discount * (stage.transition_matrix() @ solved.values)
        policy_values = dynamic_programming.policy_average(
            stage, solved.policy.probabilities(stage, 0), q_values, task.temperature
        )
        optimal_values = _bellman_maximum(task, stage, q_values)
        amplification = 1 if task.is_total_reward else 1 / (1 - task.discount)
        if task.is_total_reward:  # a policy that never ends can satisfy the equations too
            policy_values = task.evaluate(solved.policy).values
    compared = [policy_values, optimal_values] if is_optimal else [policy_values]
    residual = amplification * max(np.abs(one - solved.values).max() for one in compared)
    detail = f"by Bellman's equations, every value is right to within {residual:.2g}"
    if task.is_total_reward:
        detail = f"Bellman's equations hold to within {residual:.2g}"
    ok = bool(residual <= 3 * solved.error) and not solved.notes
    return Certificate(ok, "optimality" if is_optimal else "formula", detail)


def check_gain(task: PlanningTask, solved: ValuedPolicy, is_optimal: bool) -> Certificate:
    """The gain and the bias must satisfy the multichain equations, for the policy or for the best.

    No action may lead to a higher gain, nor one that keeps the gain earn more than gain plus bias.
    """
    assert solved.bias is not None
    stage, gain, slack = task.model.stage_at(0), solved.values, 3 * solved.error
    states, transitions = stage.pair_states(), stage.transition_matrix()
    gain_change = transitions @ gain - gain[states]
    advantages = stage.reward + transitions @ solved.bias - (gain + solved.bias)[states]
    policy_matrix = stage.policy_matrix(solved.policy.probabilities(stage, 0))
    residuals = [np.abs(policy_matrix @ one) for one in (gain_change, advantages)]
    residuals.append(np.abs(gain[stage.is_terminal()]))
    if is_optimal:
        residuals += [gain_change, advantages[gain_change >= -solved.error]]
    residual = max(one.max(initial=0) for one in residuals)
    detail = f"the equations of the average reward hold to within {residual:.2g}"
    ok = bool(residual <= slack) and not solved.notes
    return Certificate(ok, "optimality" if is_optimal else "formula", detail)


def check_limits(task: PlanningTask, solved: ValuedPolicy, limits: CostConstraints) -> Certificate:
    """The policy must keep within the limits, and earn the upper bound that their prices prove."""
    totals, absolute_totals = np.zeros((2, 1 + len(task.model.costs)))
    for step, occupancy in enumerate(task.occupancy(solved.policy)):
        amounts = np.vstack([task.model.stage_at(step).reward, task.model.stage_at(step).costs])
        totals = totals + amounts @ occupancy
        absolute_totals = absolute_totals + np.abs(amounts) @ occupancy
    amounts = np.hstack([np.vstack([one.reward, one.costs]) for one in task.model.stages])
    tolerances = TOLERANCE * (
        absolute_totals + [dynamic_programming.typical_size(row) for row in amounts]
    )
    excess = limits.signs @ totals[1:] - limits.bounds
    if (excess > np.abs(limits.signs) @ tolerances[1:]).any():
        return Certificate(False, "feasibility", f"a limit is passed by {excess.max():.3g}")
    relaxed = task.lagrangian(limits.prices @ limits.signs).solve()
    dual_bound = task.model.start @ relaxed.values + relaxed.error + limits.prices @ limits.bounds
    gap = max(dual_bound - totals[0], abs(task.model.start @ solved.values - totals[0]))
    ok = bool(gap <= tolerances[0] + 2 * relaxed.error and (limits.prices >= 0).all())
    detail = f"the policy keeps the limits, and none that does earns {gap:.2g} more"
    return Certificate(ok, "optimality", detail)


def _bellman_maximum(task: PlanningTask, stage: Stage, q_values: Floats) -> Floats:
    best = stage.max_by_state(q_values)
    if not task.temperature:
        return best
    pair_states = stage.pair_states()
    partition = np.bincount(
        pair_states, np.exp((q_values - best[pair_states]) / task.temperature), stage.n_states
    )
    return np.asarray(best + task.temperature * np.log(np.maximum(partition, 1)))
