"""Judge one reward, rank several, or find the best, in a model or over a posterior."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import optimize

from multiagentic.incentives.agent import Agent
from multiagentic.incentives.fit import SCMFit
from multiagentic.incentives.hacking import Hacking, Ranking
from multiagentic.incentives.rewards import Reward
from multiagentic.incentives.setting import Setting
from multiagentic.models import SCM, LinearSCM
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.threads import one_thread

STANDARD: dict[str, Any] = {name: name for name in ("best", "causal", "predictor")}


def reward_hacking(
    scm: SCM | SCMFit,
    weights: Any,
    *,
    agent: Agent | None = None,
    solver: str | None = None,
    draws: int | None = None,
    rows: int | None = None,
    rng: Seed = None,
) -> Hacking:
    """What an agent does when paid a reward, and how much of the outcome's rise that loses.

    Parameters
    ----------
    scm
        A causal model, or the posterior from `fit_scm`.
    weights
        The reward: `{node: weight}`; a list of nodes, for their least-squares predictor of the
        outcome; a function of a DataFrame; `"causal"`, the invariant predictor from the outcome's
        parents; `"predictor"`, the best predictor; or `"best"`, which raises the outcome most.
    agent
        What it can change and at what cost; by default every node, within ½‖a‖² ≤ 1.
    solver
        The backend for an agent with a cost of your own.
    draws, rows
        How many of a posterior's draws to use, and how many rows to simulate where there is no
        closed form.

    Examples
    --------
    >>> scm = LinearSCM({("X1", "R"): 1, ("R", "X2"): 1})
    >>> found = reward_hacking(scm, {"X1": 0.5, "X2": 0.5}, agent=Agent(budget=0.5))
    >>> round(found.degree, 3), found.action.round(3).to_dict()
    (0.106, {'X1': 0.894, 'X2': 0.447})
    """
    with one_thread():
        return _judge(Setting(scm, agent, solver, draws, rows, rng), weights)


def rank_rewards(
    scm: SCM | SCMFit,
    *,
    candidates: Mapping[Any, Any] | None = None,
    agent: Agent | None = None,
    solver: str | None = None,
    draws: int | None = None,
    rows: int | None = None,
    rng: Seed = None,
) -> Ranking:
    """Rank rewards by how much an agent that is paid each would raise the outcome.

    `candidates` maps names to rewards; by default they are the best, the causal, the best predictor
    and each node alone. Rewards and the other arguments are as for `reward_hacking`.
    """
    with one_thread():
        setting = Setting(scm, agent, solver, draws, rows, rng)
        if candidates is None:
            candidates = STANDARD | {f"{node} alone": [node] for node in setting.moves.observed}
        if not isinstance(candidates, Mapping) or not candidates:
            raise InputError("candidates must map at least one name to a reward")
        found = {name: _judge(setting, given) for name, given in candidates.items()}
    return Ranking(dict(sorted(found.items(), key=lambda entry: -entry[1].gain)))


def _judge(setting: Setting, given: Any) -> Hacking:
    if not isinstance(given, str) or given != "best":
        return setting.judge(given)
    found = [setting.judge("causal")]
    if setting.fit and setting.is_linear:
        found += map(setting.assess, _hedged(setting))
    elif not setting.is_linear:
        found.append(setting.judge("predictor"))
    enough = max(one.gain for one in found) - 1e-4 * found[0].best_gain
    return next(one for one in found if one.gain >= enough)  # the simplest comes first


def _hedged(setting: Setting) -> list[Reward]:
    """Linear rewards that may beat the causal one when the model is uncertain.

    The search is over the slopes that a reward has in the mean model, in units of the agent's
    reach. Under quadratic cost the expected gain is smooth in them. Under linear cost the agent
    takes one node, so the reward aimed at the best node is tried too.
    """
    scm, moves, stack, predictors = setting.scm, setting.moves, setting.stack, setting.predictors
    assert isinstance(scm, LinearSCM)
    seen, units = [predictors.place[node] for node in moves.observed], predictors.spreads.copy()
    units[moves.places] = moves.reach[:, 0]
    to_weights = np.zeros((len(units), len(seen)))
    to_weights[seen] = np.linalg.inv(scm._effects[np.ix_(seen, seen)]) / units[seen]
    goal = setting.goal * moves.reach
    goal = goal / np.linalg.norm(goal, axis=0).mean()

    def loss(aim: Floats) -> tuple[float, Floats]:
        slopes = stack.backward(to_weights @ aim)[moves.places] * moves.reach
        size = np.sqrt(np.einsum("ij,ij->j", slopes, slopes))
        gains, pull = np.einsum("ij,ij->j", goal, slopes) / size, np.zeros(stack.noise.shape)
        pull[moves.places] = (goal - slopes * (gains / size)) * moves.reach / size
        return -gains.mean(), -stack.forward(pull).mean(axis=1) @ to_weights

    start = (scm._effects[:, predictors.place[scm.reward]] * units)[seen]
    start /= np.linalg.norm(start)
    aims = [optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 30}).x]
    if moves.is_linear:
        means = goal.mean(axis=1)
        top = np.abs(means).argmax()
        aims.append(np.sign(means[top]) * (np.array(seen) == moves.places[top]))
    found = []
    for least, aim in itertools.product((1e-2, 1e-12), aims):  # with and without its small terms
        sizes = np.abs(to_weights @ aim * units)
        weights = np.where(sizes > least * sizes.max(), to_weights @ aim, 0)
        # The agent ignores a reward's scale, so it gets the outcome's spread or its best slope.
        paid, outcome = weights @ predictors.factor, predictors.factor[predictors.place[scm.reward]]
        slope = paid @ outcome / (paid @ paid)
        weights *= slope if slope > 0 else np.sqrt(outcome @ outcome / (paid @ paid))
        found.append(predictors.centred(dict(zip(scm.nodes, weights, strict=True))))
    return found
