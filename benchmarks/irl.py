"""Inverse RL, in the form of ``ours.py``. ``dense_*`` and ``scipy_*`` are peers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, optimize, special, stats

import multiagentic as ma
from multiagentic.irl import feature_expectations
from multiagentic.models.decisions.mdp import model_of
from multiagentic.reproduce.irl.gridworlds import grid

Work = Callable[[], float]
DISCOUNT, EPISODES = 0.95, 200


def demonstrations(states: int) -> tuple[ma.MDP, Any, Any]:
    """A soft-optimal walker on a grid with 20 random features, who starts anywhere."""
    rng, table = np.random.default_rng(0), grid(math.isqrt(states - 1) + 1).to_table()
    place, names = table["state"].factorize()
    features = rng.uniform(-1, 1, (len(names), 20))
    table["reward"] = (features @ rng.normal(0, 0.5, 20))[place]
    mdp = ma.MDP.from_table(table, start=np.full(len(names), 1 / len(names)))
    walker = ma.plan(mdp, discount=DISCOUNT, temperature=1)
    return mdp, features, mdp.simulate(walker, episodes=EPISODES, horizon=100, rng=0)


def entropy(states: int) -> Work:
    """From the log to the weights and their match."""
    mdp, features, log = demonstrations(states)
    return lambda: np.linalg.norm(ma.inverse_rl(log, features=features, mdp=mdp).weights)


def dense_entropy(states: int) -> Work:
    """The same objective by L-BFGS, with soft policy iteration warm from the last values."""
    mdp, features, log = demonstrations(states)
    target = feature_expectations(log, features=features, mdp=mdp)["observed"].to_numpy()
    size, ridge = len(features), 0.01 / EPISODES * np.ptp(features, axis=0) ** 2
    P, values = (
        model_of(mdp).stage_at(0).transition_matrix().toarray().reshape(size, 4, size),
        np.zeros(size),
    )
    start = (
        np.bincount(mdp.states.get_indexer(log["state"][log["step"] == 0]), None, size) / EPISODES
    )

    def loss(weights: Any) -> tuple[float, Any]:
        reward, change = features @ weights, np.inf
        while change > 1e-8:
            action_values = reward[:, None] + DISCOUNT * (P.reshape(-1, size) @ values).reshape(
                size, 4
            )
            change = np.abs(special.logsumexp(action_values, axis=1) - values).max()
            policy = special.softmax(action_values, axis=1)
            system = linalg.lu_factor(np.eye(size) - DISCOUNT * np.einsum("sa,sat->st", policy, P))
            values[:] = linalg.lu_solve(system, reward + special.entr(policy).sum(axis=1))
        gradient = linalg.lu_solve(system, start, trans=1) @ features - target + ridge * weights
        return start @ values - weights @ target + ridge @ weights**2 / 2, gradient

    def work() -> float:
        values[:] = 0
        options = {"gtol": 2e-5, "ftol": 0}
        found = optimize.minimize(loss, np.zeros(20), jac=True, method="L-BFGS-B", options=options)
        return np.linalg.norm(found.x)

    return work


def choices(arms: int, size: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    features = rng.normal(size=(arms, size))
    weights = rng.normal(0, size**-0.5, size) + rng.normal(size=(5000, size))
    return features, (weights @ features.T).argmax(axis=1)


def bandit(arms: int, size: int) -> Work:
    """The answer is the cross-entropy of the fit."""
    features, chosen = choices(arms, size)

    def work() -> float:
        table = ma.inverse_bandit(features, chosen).table
        return -special.xlogy(table["share"], table["fitted"]).sum()

    return work


def scipy_bandit(arms: int, size: int) -> Work:
    """Central differences, whose step must be wide enough to clear the integrals' noise."""
    features, chosen = choices(arms, size)
    shares = np.bincount(chosen, minlength=arms) / len(chosen)
    normals = [np.delete(one - features, k, axis=0) for k, one in enumerate(features)]

    def probability(facets: Any, weights: Any) -> float:
        normal = stats.multivariate_normal(cov=facets @ facets.T, seed=0, maxpts=10_000)
        return max(normal.cdf(facets @ weights), 1e-300)

    def loss(weights: Any) -> float:
        return -shares @ np.log([probability(facets, weights) for facets in normals])

    def gradient(weights: Any) -> Any:
        return [
            (loss(weights + step) - loss(weights - step)) / 0.04 for step in 0.02 * np.eye(size)
        ]

    options = {"method": "L-BFGS-B", "jac": gradient, "options": {"gtol": 2e-3, "maxiter": 15}}
    return lambda: optimize.minimize(loss, np.zeros(size), **options).fun


def posterior(arms: int, size: int) -> Work:
    fit = ma.inverse_bandit(*choices(arms, size))
    return lambda: fit.posterior(rng=0).best.max()
