"""The best policy of a Markov decision process, and the value of any other."""

from collections.abc import Hashable, Mapping

import pandas as pd

from multiagentic.models import MDP
from multiagentic.models.decisions.estimation import EstimatedMDP, model_or_estimate
from multiagentic.models.decisions.policies import PolicyLike, TabularPolicy, read_policy
from multiagentic.planning import occupancy_lp, offline
from multiagentic.planning.dynamic_programming import ValuedPolicy
from multiagentic.planning.result import Plan
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Seed
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import warn


@accepts_polars
def plan(
    mdp: MDP | pd.DataFrame,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    temperature: float = 0.0,
    limits: Mapping[Hashable, float | tuple[float | None, float | None]] | None = None,
    tolerance: float | None = None,
    solver: str | None = None,
    caution: float | None = None,
    min_visits: int | None = None,
    rng: Seed = 0,
) -> Plan:
    """Find the policy with the highest expected total reward.

    A horizon is solved by backward induction, and a discount by modified policy iteration [1]_.
    With limits or a solver, we solve the linear program over occupancy measures [2]_.

    For a log, or its ``estimate_mdp``, the plan is cautious: it keeps to the log's own behaviour
    where data are thin. Its ``interval`` allows for the choice of policy, and assumes no hidden
    confounding.

    Parameters
    ----------
    mdp : MDP or DataFrame
        The model; or a log, or its estimate.
    discount : float, optional
        The weight of the next step, from 0 to 1. Give this, a horizon, or both.
    horizon : int, optional
        The number of steps.
    average : bool, default False
        Maximize the long-run average reward a step, with no discount or horizon.
    temperature : float, default 0.0
        The weight of the policy's entropy, which makes the best policy a softmax.
    limits : mapping, optional
        Some of the model's costs, each with its highest expected total or ``(low, high)``: a
        constrained MDP.
    tolerance : float, optional
        A bound on the error of discounted values; by default 10⁻¹⁰ of the largest.
    solver : str, optional
        The solver of the linear program.
    caution : float, optional
        For a log: how many standard errors an action's advantage is reduced by. By default 0.5.
    min_visits : int, optional
        For a log: the fewest visits on which an action can be preferred. By default 10.
    rng : int or Generator, default 0
        For a log: the source of the folds behind the interval. The policy does not depend on it.

    Returns
    -------
    Plan
        The policy, its values and occupancy measure, and a bound on their error. For a log it is
        an ``EstimatedPlan``.

    References
    ----------
    .. [1] Puterman, Markov Decision Processes: Discrete Stochastic Dynamic Programming.
    .. [2] Altman, Constrained Markov Decision Processes.

    Examples
    --------
    >>> transitions = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    >>> mdp = MDP(transitions, [[1, 5], [0, 0]], actions=["wait", "sell"])
    >>> best = plan(mdp, discount=0.9)
    >>> round(best.value, 6), best.policy[0], best.verify()
    (10.0, 'wait', True)
    >>> plan(mdp, horizon=3).policy[0].tolist()
    ['wait', 'wait', 'sell']
    """
    mdp = model_or_estimate(mdp)
    task = PlanningTask.of(mdp, discount, horizon, temperature, average=average)
    limits = {} if limits is None else limits
    needs_program = solver is not None or not isinstance(limits, Mapping) or bool(limits)
    if isinstance(mdp, EstimatedMDP):
        if needs_program or task.temperature:
            raise InputError(
                "a plan from a log takes no limits, temperature or solver. To treat its estimate "
                "as exact, plan on MDP.from_table(estimate.to_table(), start=estimate.start)"
            )
        return offline.plan_from_counts(
            task,
            mdp._counts,
            arrays.number(0.5 if caution is None else caution, "the caution", 0, 100),
            arrays.whole(10 if min_visits is None else min_visits, "min_visits"),
            arrays.generator(rng),
        )
    if caution is not None or min_visits is not None:
        raise InputError("caution and min_visits are for a log, not for a model that is known")
    if not needs_program:
        return make_plan(task, task.solve(_checked(tolerance)), is_optimal=True)
    if task.is_average:
        raise InputError("the average reward takes no limits or solver; give a discount")
    policy, constraints, dual_bound = occupancy_lp.solve_constrained(task, limits, solver)
    solved = task.evaluate(policy, _checked(tolerance))
    gap = max(0.0, dual_bound - float(task.model.start @ solved.values))
    return make_plan(
        task, solved._replace(error=solved.error + gap), is_optimal=True, limits=constraints
    )


@accepts_polars
def evaluate_policy(
    mdp: MDP | pd.DataFrame,
    policy: PolicyLike,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    tolerance: float | None = None,
) -> Plan:
    """Find the values and the occupancy measure of a given policy.

    Parameters
    ----------
    mdp : MDP or DataFrame
        The model; or a log, or its estimate.
    policy : Plan, mapping, list or table
        A plan made for any model with the same names; a mapping from each state, or each
        ``(step, state)``, to an action or to actions' probabilities; a list of actions by state;
        or a table of probabilities, states × actions.
    discount : float, optional
        The weight of the next step, from 0 to 1. Give this, a horizon, or both.
    horizon : int, optional
        The number of steps.
    average : bool, default False
        Find the long-run average reward a step, with no discount or horizon.
    tolerance : float, optional
        A bound on the error of discounted values; by default 10⁻¹⁰ of the largest.

    Returns
    -------
    Plan
        As from ``plan``, but not claimed to be optimal. For a log it is an ``EstimatedPlan``, with
        an ``interval`` and the actions that are ``untried``.

    Examples
    --------
    >>> transitions = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    >>> mdp = MDP(transitions, [[1, 5], [0, 0]], actions=["wait", "sell"])
    >>> round(evaluate_policy(mdp, ["sell", "wait"], discount=0.9).value, 6)
    5.0
    """
    mdp = model_or_estimate(mdp)
    task = PlanningTask.of(mdp, discount, horizon, 0.0, average=average)
    if isinstance(mdp, EstimatedMDP):
        return offline.evaluate_from_counts(task, mdp._counts, policy)
    tabular = read_policy(policy, task.model, task.horizon)
    return make_plan(task, task.evaluate(tabular, _checked(tolerance)), is_optimal=False)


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
    warn(*solved.notes)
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
    if tolerance is None:
        return None
    return magnitudes.nonnegative(tolerance, "the tolerance", limit=magnitudes.COMPARED)
