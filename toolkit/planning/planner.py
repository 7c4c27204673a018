"""The best policy of a Markov decision process, and the value of any other."""

from collections.abc import Hashable, Mapping

from multiagentic.models import MDP
from multiagentic.models.decisions.policies import PolicyLike, TabularPolicy, read_policy
from multiagentic.planning import occupancy_lp
from multiagentic.planning.dynamic_programming import ValuedPolicy
from multiagentic.planning.result import Plan
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import magnitudes
from multiagentic.solvers.results import warn


def plan(
    mdp: MDP,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    temperature: float = 0.0,
    limits: Mapping[Hashable, float | tuple[float | None, float | None]] | None = None,
    tolerance: float | None = None,
    solver: str | None = None,
) -> Plan:
    """Find the policy with the highest expected total reward.

    A horizon is solved by backward induction, and a discount by modified policy iteration [1]_.
    With limits or a solver, we solve the linear program over occupancy measures [2]_.

    Parameters
    ----------
    mdp : MDP
        The model.
    discount : float, optional
        The weight of the next step, from 0 to 1. Give this, a horizon, or both.
    horizon : int, optional
        The number of steps.
    temperature : float, default 0.0
        The weight of the policy's entropy, which makes the best policy a softmax.
    limits : mapping, optional
        Some of the model's costs, each with its highest expected total or ``(low, high)``: a
        constrained MDP.
    tolerance : float, optional
        A bound on the error of discounted values; by default 10⁻¹⁰ of the largest.
    solver : str, optional
        The solver of the linear program.

    Returns
    -------
    Plan
        The policy, its values and occupancy measure, and a bound on their error.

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
    task = PlanningTask.of(mdp, discount, horizon, temperature)
    limits = {} if limits is None else limits
    if isinstance(limits, Mapping) and not limits and solver is None:
        return make_plan(task, task.solve(_checked(tolerance)), is_optimal=True)
    policy, constraints, dual_bound = occupancy_lp.solve_constrained(task, limits, solver)
    solved = task.evaluate(policy, _checked(tolerance))
    gap = max(0.0, dual_bound - float(task.model.start @ solved.values))
    return make_plan(
        task, solved._replace(error=solved.error + gap), is_optimal=True, limits=constraints
    )


def evaluate_policy(
    mdp: MDP,
    policy: PolicyLike,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    tolerance: float | None = None,
) -> Plan:
    """Find the values and the occupancy measure of a given policy.

    Parameters
    ----------
    mdp : MDP
        The model.
    policy : Plan, mapping, list or table
        A plan made for any model with the same names; a mapping from each state, or each
        ``(step, state)``, to an action or to actions' probabilities; a list of actions by state;
        or a table of probabilities, states × actions.
    discount : float, optional
        The weight of the next step, from 0 to 1. Give this, a horizon, or both.
    horizon : int, optional
        The number of steps.
    tolerance : float, optional
        A bound on the error of discounted values; by default 10⁻¹⁰ of the largest.

    Returns
    -------
    Plan
        As from ``plan``, but not claimed to be optimal.

    Examples
    --------
    >>> transitions = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    >>> mdp = MDP(transitions, [[1, 5], [0, 0]], actions=["wait", "sell"])
    >>> round(evaluate_policy(mdp, ["sell", "wait"], discount=0.9).value, 6)
    5.0
    """
    task = PlanningTask.of(mdp, discount, horizon, 0.0)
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
