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
        *_, own = task.values_backward(solved.policy)
        best = np.zeros(len(own))
        for stage in map(task.model.stage_at, reversed(range(task.horizon))):
            best = _best(
                task, stage, stage.reward + task.discount * (stage.transition_matrix() @ best)
            )
        reach = 1.0
    else:
        stage = task.model.stage_at(0)
        worths = stage.reward + task.discount * (stage.transition_matrix() @ solved.values)
        own = dynamic_programming.policy_average(
            stage, solved.policy.probabilities(stage, 0), worths, task.temperature
        )
        best, reach = (
            _best(task, stage, worths),
            1 if task.is_total_reward else 1 / (1 - task.discount),
        )
        if task.is_total_reward:  # a policy that never ends can satisfy the equations too
            own = task.evaluate(solved.policy).values
    found = [own, best] if is_optimal else [own]
    fault = reach * max(np.abs(one - solved.values).max() for one in found)
    detail = f"by Bellman's equations, every value is right to within {fault:.2g}"
    if task.is_total_reward:
        detail = f"Bellman's equations hold to within {fault:.2g}"
    ok = bool(fault <= 3 * solved.error) and not solved.notes
    return Certificate(ok, "optimality" if is_optimal else "formula", detail)


def check_limits(task: PlanningTask, solved: ValuedPolicy, limits: CostConstraints) -> Certificate:
    """The policy must keep within the limits, and earn the ceiling that their prices prove."""
    totals, stakes = np.zeros((2, 1 + len(task.model.costs)))
    for step, visits in enumerate(task.occupancy(solved.policy)):
        amounts = np.vstack([task.model.stage_at(step).reward, task.model.stage_at(step).costs])
        totals, stakes = totals + amounts @ visits, stakes + np.abs(amounts) @ visits
    amounts = np.hstack([np.vstack([one.reward, one.costs]) for one in task.model.stages])
    slack = TOLERANCE * (stakes + [dynamic_programming.typical_size(row) for row in amounts])
    excess = limits.signs @ totals[1:] - limits.bounds
    if (excess > np.abs(limits.signs) @ slack[1:]).any():
        return Certificate(False, "feasibility", f"a limit is passed by {excess.max():.3g}")
    free = task.lagrangian(limits.prices @ limits.signs).solve()
    ceiling = task.model.start @ free.values + free.error + limits.prices @ limits.bounds
    gap = max(ceiling - totals[0], abs(task.model.start @ solved.values - totals[0]))
    ok = bool(gap <= slack[0] + 2 * free.error and (limits.prices >= 0).all())
    detail = f"the policy keeps the limits, and none that does earns {gap:.2g} more"
    return Certificate(ok, "optimality", detail)


def _best(task: PlanningTask, stage: Stage, worths: Floats) -> Floats:
    best = stage.max_by_state(worths)
    if not task.temperature:
        return best
    owners = stage.pair_states()
    mass = np.bincount(owners, np.exp((worths - best[owners]) / task.temperature), stage.n_states)
    return np.asarray(best + task.temperature * np.log(np.maximum(mass, 1)))
