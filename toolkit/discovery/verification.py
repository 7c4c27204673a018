"""Confirming a conjectured linear model's arrows, as a bandit with a constraint for each path."""

from typing import Any

import numpy as np
import pandas as pd

from multiagentic.discovery.covering import SamplePlan, sample_plan
from multiagentic.discovery.initial_graph import StartLike
from multiagentic.discovery.problem import OrientationProblem, pose
from multiagentic.models import LinearSCM
from multiagentic.models.causal import graphs, partial
from multiagentic.solvers import InputError, magnitudes
from multiagentic.solvers.arrays import Floats, Ints
from multiagentic.solvers.frames import accepts_polars


def best_terms(
    scm: LinearSCM, problem: OrientationProblem, shift: float
) -> tuple[pd.DataFrame, Ints, Floats]:
    """The best term for each node and each path of a false arrow.

    That is its expected gain, the node that it observes, and its gain for each standard deviation
    of noise there.
    """
    nodes = list(problem.graph.nodes)
    truth = set(scm.graph.edges)
    mean_shifts = (shift * scm.total_effects().loc[nodes, nodes].to_numpy())[
        problem.intervened, problem.observed
    ]
    effect_size = problem.effect / np.array(problem.settings.sigma)[problem.observed]
    drifts = effect_size**2 * (np.abs(mean_shifts) / problem.effect - 0.5)
    slopes = effect_size * np.where(mean_shifts < 0, -1, 1)
    paths = {
        _constraint_name(arrow, k): path
        for arc, arrow in enumerate(problem.arrows)
        if arrow not in truth and arc >= 2 * len(problem.graph.directed)
        for k, path in enumerate(problem.paths(arc), 1)
    }
    if not paths:
        raise InputError("the start already has every arrow")
    gains, noise = np.zeros((2, len(nodes), len(paths)))
    observed_node = np.zeros(gains.shape, dtype=np.int64)
    for k, path in enumerate(paths.values()):
        for arrow_arc in path:
            for arc, sign in ((arrow_arc, -1), (arrow_arc ^ 1, 1)):
                u = problem.intervened[arc]
                if sign * drifts[arc] > gains[u, k]:
                    gains[u, k] = sign * drifts[arc]
                    observed_node[u, k] = problem.observed[arc]
                    noise[u, k] = sign * slopes[arc]
    return pd.DataFrame(gains, graphs.node_index(nodes), list(paths)), observed_node, noise


def _constraint_name(arrow: graphs.Edge, case: int) -> str:
    name = partial.format_path(arrow)
    return name if case == 1 else f"{name}, case {case}"


def problem_for(scm: LinearSCM, start: Any, **settings: Any) -> OrientationProblem:
    if not isinstance(scm, LinearSCM):
        raise InputError("a verification plan needs a LinearSCM")
    sigma = pd.Series(np.sqrt(np.diag(scm.covariance())), graphs.node_index(scm.nodes))
    problem = pose(scm.graph if start is None else start, sigma=sigma, **settings)
    if set(map(frozenset, problem.edges)) != set(map(frozenset, scm.graph.edges)):
        raise InputError("the start must have the model's edges")
    return problem


@accepts_polars
def verification_plan(
    scm: LinearSCM,
    effect: float,
    *,
    start: StartLike | None = None,
    shift: float = 1.0,
    alpha: float = 0.05,
    trees: int = 0,
    costs: float | graphs.NumbersByNode | None = None,
    solver: str | None = None,
) -> SamplePlan:
    """Find the rows on each node that would reject every arrow which a model does not have.

    The plan knows each effect's sign and best test, so it is a lower bound for testing every edge
    (§5.6 of [1]_). `orient` can need less where arrows are implied.

    Parameters
    ----------
    scm : LinearSCM
        The conjectured model.
    effect : float
        The least that a cause moves its effect.
    start : pairs, graph or PartialGraph, optional
        What is known already. By default, the model's skeleton.
    shift : float, default 1.0
        What an intervention adds to its node.
    alpha : float, default 0.05
        The family-wise error rate.
    trees : int, default 0
        The most paths in each implication tree, as for `orient`.
    costs : float or mapping, optional
        The price of a row on each node, 1 where not given; ``inf`` rules a node out.
    solver : str, optional
        The backend for the linear programs.

    Returns
    -------
    SamplePlan
        Its arms are the nodes, and its ``gains`` suit a `Bandit`.

    References
    ----------
    .. [1] Yan, "Machine Learning for Our Multi-agentic World", chapter 5.

    Examples
    --------
    >>> verification_plan(LinearSCM({("a", "b"): 1, ("b", "c"): 1}), 1).pulls.round(1).to_dict()
    {'a': 0.0, 'b': 7.4, 'c': 9.8}
    """
    problem = problem_for(scm, start, effect=effect, alpha=alpha, trees=trees, costs=costs)
    gains = best_terms(scm, problem, magnitudes.signed(shift, "shift"))[0]
    return sample_plan(gains, problem.threshold, costs=problem.settings.costs, solver=solver)
