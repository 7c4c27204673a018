"""The best policy of a Markov decision process, and the value of any other."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any

from multiagentic.models import MDP
from multiagentic.models.decisions.policies import TabularPolicy, read_policy
from multiagentic.planning import occupancy_lp
from multiagentic.planning.dynamic_programming import ValuedPolicy
from multiagentic.planning.result import Plan
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import ResultWarning, magnitudes


def plan(
    mdp: MDP,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    temperature: float = 0.0,
    limits: Mapping[Hashable, Any] | None = None,
    tolerance: float | None = None,
    solver: str | None = None,
) -> Plan:
    """The policy with the highest expected reward over ``horizon`` steps, discounted, or both.

    A ``temperature`` also rewards the policy's entropy. ``limits`` maps the model's costs to their
    highest expected totals, or to ``(low, high)``; with these or a ``solver``, the occupancy
    program is solved. ``tolerance`` bounds the error of discounted values, and is 10⁻¹⁰ of the
    largest by default.

    Examples
    --------
    >>> mdp = MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, 5], [0, 0]], actions=["wait", "sell"])
    >>> found = plan(mdp, discount=0.9)
    >>> round(found.value, 6), found.policy[0], found.verify()
    (10.0, 'wait', True)
    >>> plan(mdp, horizon=3).policy[0].tolist()
    ['wait', 'wait', 'sell']
    """
    task = PlanningTask.of(mdp, discount, horizon, temperature)
    limits = {} if limits is None else limits
    if isinstance(limits, Mapping) and not limits and solver is None:
        return make_plan(task, task.solve(_checked(tolerance)), is_optimal=True)
    policy, found, ceiling = occupancy_lp.solve_constrained(task, limits, solver)
    solved = task.evaluate(policy, _checked(tolerance))
    gap = max(0.0, ceiling - float(task.model.start @ solved.values))
    return make_plan(task, solved._replace(error=solved.error + gap), is_optimal=True, limits=found)


def evaluate_policy(
    mdp: MDP,
    policy: Any,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    tolerance: float | None = None,
) -> Plan:
    """The values and occupancy of a policy, or of a plan made for any model with the same names.

    A policy maps each state, or each ``(step, state)``, to an action or to actions' probabilities.
    It may also be a list of actions by state, or a table of probabilities, states × actions.
    ``discount``, ``horizon`` and ``tolerance`` are as for ``plan``.
    """
    task = PlanningTask.of(mdp, discount, horizon, 0.0)
    own = read_policy(policy, task.model, task.horizon)
    return make_plan(task, task.evaluate(own, _checked(tolerance)), is_optimal=False)


def evaluated_plan(task: PlanningTask, policy: TabularPolicy) -> Plan:
    """The values of a policy that is not claimed to be optimal."""
    return make_plan(task, task.evaluate(policy), is_optimal=False)


def make_plan(
    task: PlanningTask,
    solved: ValuedPolicy,
    *,
    is_optimal: bool,
    limits: occupancy_lp.CostConstraints | None = None,
) -> Plan:
    for note in solved.notes:
        warnings.warn(note, ResultWarning, stacklevel=3)
    return Plan(
        value=float(task.model.start @ solved.values),
        error=float(solved.error),
        notes=(*task.model.notes, *solved.notes),
        _task=task,
        _solved=solved,
        _is_optimal=is_optimal,
        _limits=limits,
    )


def _checked(tolerance: float | None) -> float | None:
    return (
        None
        if tolerance is None
        else magnitudes.nonnegative(tolerance, "the tolerance", limit=magnitudes.COMPARED)
    )
