"""Judge one reward, rank several, or find the best, in a model or over a posterior."""

import itertools
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from scipy import optimize

from multiagentic.incentives.agent import Agent
from multiagentic.incentives.best_response import BestResponseSolver
from multiagentic.incentives.hacking import Hacking, Ranking
from multiagentic.incentives.posterior import SCMFit
from multiagentic.incentives.rewards import Reward, RewardLike
from multiagentic.models import SCM, LinearSCM
from multiagentic.models.causal.linear import effect_matrix
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.threads import one_thread

STANDARD: dict[Hashable, Any] = {name: name for name in ("best", "causal", "predictor")}


@accepts_polars
def reward_hacking(
    scm: SCM | SCMFit,
    weights: RewardLike,
    *,
    agent: Agent | None = None,
    minimize: bool = False,
    solver: str | None = None,
    draws: int | None = None,
    rows: int | None = None,
    rng: Seed = None,
) -> Hacking:
    """Find an agent's best response to a reward, and how much of the outcome's rise it loses.

    Parameters
    ----------
    scm : SCM or SCMFit
        A causal model, or the posterior from `fit_scm`.
    weights : mapping, list, callable or str
        The reward: ``{node: weight}``; a list of nodes, for their least-squares predictor of the
        outcome; a function of a DataFrame; ``"causal"``, the invariant predictor from the outcome's
        parents; ``"predictor"``, the best predictor; or ``"best"``, which raises the outcome most.
    agent : Agent, optional
        What it can change and at what cost; by default every node, within ½‖a‖² ≤ 1.
    minimize : bool, default False
        Whether less of the outcome is better. A gain is then a fall, and the named rewards predict
        minus the outcome.
    solver : str, optional
        The backend for an agent with a cost of your own.
    draws : int, optional
        How many of a posterior's draws to use. By default all for a closed form, 200 with a cost of
        your own, and 100 for anything nonlinear.
    rows : int, optional
        How many rows to simulate where there is no closed form.
    rng : int or Generator, optional
        The source of randomness.

    Returns
    -------
    Hacking
        The action, the gain in the outcome and the degree of hacking.

    References
    ----------
    .. [1] Yan, "Machine Learning for Our Multi-agentic World", chapter 4.

    Examples
    --------
    >>> scm = LinearSCM({("X1", "R"): 1, ("R", "X2"): 1})
    >>> found = reward_hacking(scm, {"X1": 0.5, "X2": 0.5}, agent=Agent(budget=0.5))
    >>> round(found.degree, 3), found.action.round(3).to_dict()
    (0.106, {'X1': 0.894, 'X2': 0.447})
    """
    with one_thread():
        return _evaluate(
            BestResponseSolver(scm, agent, solver, draws, rows, rng, minimize), weights
        )


@accepts_polars
def rank_rewards(
    scm: SCM | SCMFit,
    *,
    candidates: Mapping[Hashable, RewardLike] | None = None,
    agent: Agent | None = None,
    minimize: bool = False,
    solver: str | None = None,
    draws: int | None = None,
    rows: int | None = None,
    rng: Seed = None,
) -> Ranking:
    """Rank rewards by how much an agent that is paid each would raise the outcome.

    Parameters
    ----------
    scm : SCM or SCMFit
        A causal model, or the posterior from `fit_scm`.
    candidates : mapping, optional
        Rewards by name, each as for `reward_hacking`. By default the best, the causal, the best
        predictor and each node alone.
    agent : Agent, optional
        What it can change and at what cost; by default every node, within ½‖a‖² ≤ 1.
    minimize : bool, default False
        Whether less of the outcome is better. A gain is then a fall, and the named rewards predict
        minus the outcome.
    solver : str, optional
        The backend for an agent with a cost of your own.
    draws : int, optional
        How many of a posterior's draws to use. By default all for a closed form, 200 with a cost of
        your own, and 100 for anything nonlinear.
    rows : int, optional
        How many rows to simulate where there is no closed form.
    rng : int or Generator, optional
        The source of randomness.

    Returns
    -------
    Ranking
        The rewards, with the highest gain first.

    Examples
    --------
    >>> scm = LinearSCM({("skill", "R"): 1, ("R", "rating"): 1})
    >>> ranking = rank_rewards(scm, candidates={"proxy": ["rating"], "cause": ["skill"]})
    >>> ranking.table["degree"].round(3).to_dict()
    {'cause': 0.0, 'proxy': 0.293}
    """
    with one_thread():
        responses = BestResponseSolver(scm, agent, solver, draws, rows, rng, minimize)
        if candidates is None:
            candidates = STANDARD | {
                f"{node} alone": [node] for node in responses.action_set.observed
            }
        if not isinstance(candidates, Mapping) or not candidates:
            raise InputError("candidates must map at least one name to a reward")
        found = {name: _evaluate(responses, given) for name, given in candidates.items()}
    return Ranking(dict(sorted(found.items(), key=lambda entry: -entry[1].gain)))


def _evaluate(responses: BestResponseSolver, given: Any) -> Hacking:
    if not isinstance(given, str) or given != "best":
        return responses.evaluate(given)
    found = [responses.evaluate("causal")]
    if responses.fit and responses.is_linear:
        found += map(responses.evaluate_reward, _posterior_optima(responses))
    elif not responses.is_linear:
        found.append(responses.evaluate("predictor"))
    enough = max(one.gain for one in found) - 1e-4 * found[0].best_gain
    return next(one for one in found if one.gain >= enough)  # the simplest comes first


def _posterior_optima(responses: BestResponseSolver) -> list[Reward]:
    """Linear rewards that may beat the causal one when the model is uncertain.

    The search is over the gradient that a reward has in the mean model, in units of the agent's
    radii. Under quadratic cost the expected gain is smooth in it. Under linear cost the agent
    takes one node, so the reward aimed at the best node is tried too.
    """
    scm = responses.scm
    action_set = responses.action_set
    stack = responses.stack
    predictors = responses.predictors
    assert isinstance(scm, LinearSCM)
    observed = [predictors.position[node] for node in action_set.observed]
    units = predictors.stds.copy()
    units[action_set.positions] = action_set.radii[:, 0]
    to_weights = np.zeros((len(units), len(observed)))
    to_weights[observed] = (
        np.linalg.inv(effect_matrix(scm)[np.ix_(observed, observed)]) / units[observed]
    )
    outcome_gradient = responses.outcome_gradient * action_set.radii
    outcome_gradient = outcome_gradient / np.linalg.norm(outcome_gradient, axis=0).mean()

    def loss(direction: Floats) -> tuple[float, Floats]:
        gradient = stack.backward(to_weights @ direction)[action_set.positions] * action_set.radii
        size = np.sqrt(np.einsum("ij,ij->j", gradient, gradient))
        gains = np.einsum("ij,ij->j", outcome_gradient, gradient) / size
        adjoint = np.zeros(stack.noise.shape)
        adjoint[action_set.positions] = (
            (outcome_gradient - gradient * (gains / size)) * action_set.radii / size
        )
        return -gains.mean(), -stack.forward(adjoint).mean(axis=1) @ to_weights

    start = (effect_matrix(scm)[:, predictors.position[scm.reward]] * units)[observed]
    start *= responses.sign / np.linalg.norm(start)
    directions = [
        optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 30}).x
    ]
    if action_set.is_linear:
        means = outcome_gradient.mean(axis=1)
        top = np.abs(means).argmax()
        directions.append(np.sign(means[top]) * (np.array(observed) == action_set.positions[top]))
    found = []
    # Each direction is tried with and without its small terms.
    for least, direction in itertools.product((1e-2, 1e-12), directions):
        sizes = np.abs(to_weights @ direction * units)
        weights = np.where(sizes > least * sizes.max(), to_weights @ direction, 0)
        # The agent ignores a reward's scale, so it gets the outcome's spread or its best slope.
        paid = weights @ predictors.factor
        outcome = predictors.factor[predictors.position[scm.reward]]
        slope = paid @ outcome / (paid @ paid)
        weights *= slope if slope > 0 else np.sqrt(outcome @ outcome / (paid @ paid))
        found.append(predictors.centred(dict(zip(scm.nodes, weights, strict=True))))
    return found
