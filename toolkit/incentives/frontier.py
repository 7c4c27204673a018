"""The frontier between a reward's risk and its degree of hacking.

In a linear model risk is a convex quadratic in the weights. Under quadratic cost, a degree of at
most τ confines the reward's slopes to a circular cone of cosine 1 − τ around the outcome's. Under
linear cost each action is the response to a polyhedral cone of rewards.
"""

from collections.abc import Iterator

import numpy as np

from multiagentic.incentives import rewards
from multiagentic.incentives.agent import Agent
from multiagentic.incentives.best_response import BestResponseSolver
from multiagentic.incentives.hacking import Frontier, Hacking
from multiagentic.incentives.posterior import SCMFit
from multiagentic.incentives.rewards import Reward
from multiagentic.models import SCM, LinearSCM
from multiagentic.models.causal.linear import effect_matrix
from multiagentic.solvers import QuadraticProgram, arrays, solve
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.threads import one_thread

_MARGIN = 1e-3  # by which the wanted action must outpay the others


def reward_frontier(
    scm: SCM | SCMFit,
    *,
    points: int = 12,
    agent: Agent | None = None,
    minimize: bool = False,
    solver: str | None = None,
    draws: int | None = None,
    rows: int | None = None,
    rng: Seed = None,
) -> Frontier:
    """Find the Pareto frontier of a reward's risk as a predictor against its degree of hacking.

    It is exact for a linear model with quadratic or linear cost and no bounds. Otherwise the notes
    say what was tried. Theorem 17 of [1]_ shows that the two ends can differ.

    Parameters
    ----------
    scm : SCM or SCMFit
        A causal model, or the posterior from `fit_scm`.
    points : int, default 12
        The most points. Under linear cost there is one for each action worth inducing, whatever
        this is.
    agent : Agent, optional
        What it can change and at what cost; by default every node, within ½‖a‖² ≤ 1.
    minimize : bool, default False
        Whether less of the outcome is better. A gain is then a fall, and the named rewards predict
        minus the outcome.
    solver : str, optional
        The backend for the cone and quadratic programs.
    draws : int, optional
        How many of a posterior's draws to use. By default all for a closed form, 200 with a cost of
        your own, and 100 for anything nonlinear.
    rows : int, optional
        How many rows to simulate where there is no closed form.
    rng : int or Generator, optional
        The source of randomness.

    Returns
    -------
    Frontier
        The least risk at each degree of hacking, with the rewards that attain it.

    References
    ----------
    .. [1] Yan, "Machine Learning for Our Multi-agentic World", chapter 4.

    Examples
    --------
    >>> scm = LinearSCM({("skill", "R"): 1, ("R", "rating"): 1})
    >>> reward_frontier(scm, points=3).table[["degree", "risk"]].round(2).values.tolist()
    [[0.0, 1.0], [0.05, 0.54], [0.11, 0.5]]
    """
    points = arrays.whole(points, "points", least=2)
    with one_thread():
        responses = BestResponseSolver(scm, agent, solver, draws, rows, rng, minimize)
        ends = [responses.evaluate("causal"), responses.evaluate("predictor")]
        notes = []
        if responses.is_linear:
            between = list(_pareto_optimal(responses, points))
            best_for = "the mean model" if responses.fit else ""
            if responses.action_set.convex:
                best_for = "a quadratic cost"
            elif responses.action_set.is_bounded:
                best_for = "an agent without bounds"
            if best_for:
                notes.append(f"These rewards are optimal for {best_for}; others may do better.")
        else:
            shares = np.linspace(0, 1, points)[1:-1]
            between = [rewards.mixture(ends[0].reward, ends[1].reward, share) for share in shares]
            notes.append("These are mixtures of the causal and the best predictor, not optima.")
        kept: list[Hacking] = []
        found = [*ends, *map(responses.evaluate_reward, between)]
    for one in sorted(found, key=lambda one: one.risk):
        if not kept or one.degree < kept[-1].degree - 1e-6:
            kept.append(one)
    return Frontier(dict(enumerate(reversed(kept))), tuple(notes))


def _pareto_optimal(responses: BestResponseSolver, points: int) -> Iterator[Reward]:
    """The programs are in standardized weights, and in units of the agent's radii."""
    scm = responses.scm
    action_set = responses.action_set
    predictors = responses.predictors
    assert isinstance(scm, LinearSCM)
    observed = [predictors.position[n] for n in action_set.observed]
    outcome = predictors.position[scm.reward]
    units = predictors.stds[outcome] / predictors.stds[observed]
    standardized = predictors.factor / predictors.stds[:, None]
    A = standardized[observed].T
    b = standardized[outcome]
    effects = effect_matrix(scm)[action_set.positions] * action_set.radii
    effects /= np.linalg.norm(effects[:, outcome])
    jacobian = effects[:, observed] * units
    outcome_gradient = responses.sign * effects[:, outcome]
    start = effects @ responses.vector(responses.evaluate("predictor").reward)
    found: list[Floats] = []
    if action_set.is_linear:
        predictor_gradient = start[:, None] / action_set.radii
        response = action_set.best_response(predictor_gradient) / action_set.radii
        predictor_gain = outcome_gradient @ response[:, 0]
        is_tied = action_set.maximizers(predictor_gradient).sum() > 1
        for i in np.flatnonzero(
            np.abs(outcome_gradient) > (0 if is_tied else max(predictor_gain, 0))
        ):
            own = np.sign(outcome_gradient[i]) * jacobian[i]
            others = (1 + _MARGIN) * np.delete(jacobian, i, axis=0)
            rows = np.vstack([others, -others, 0 * own]) - own
            limits = np.append(np.zeros(2 * len(others)), -_MARGIN)
            program = QuadraticProgram(
                A.T @ A, -A.T @ b, A_ub=rows, b_ub=limits, bounds=(None, None)
            )
            found.append(solve(program, solver=responses.solver).x)
    elif len(outcome_gradient) > 1 or outcome_gradient @ start <= 0:
        from multiagentic.solvers.conic import least_squares_in_cone

        along = outcome_gradient @ jacobian
        across = jacobian - np.outer(outcome_gradient, along)
        widest = max(0.01, float(outcome_gradient @ start / (np.linalg.norm(start) or 1)))
        for cosine in np.linspace(1, widest, points)[:-1] if widest < 1 - 1e-9 else ():
            tangent = np.sqrt(1 - cosine**2) / cosine
            found.append(least_squares_in_cone(A, b, along, across, tangent, responses.solver))
    for x in found:
        weights = np.where(np.abs(x) > 1e-9, x, 0) * units
        yield predictors.centred(dict(zip(action_set.observed, weights, strict=True)))
