"""A policy that matches feature expectations, and checks of it that only use the planner."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from multiagentic.irl.feature_mdp import FeatureMDP
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import Certificate
from multiagentic.solvers.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class MatchingPolicy:
    """A policy's ``probabilities`` by pair, and the ``weights`` of a reward that proves it best.

    A nearest match is nearest to ``target`` in this ``norm``. The policy of maximum entropy has no
    norm, and its ``target`` allows for the prior's pull.
    """

    probabilities: Floats
    weights: Floats
    target: Floats
    norm: int | None
    tolerance: float
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def check_features(mdp: FeatureMDP, probabilities: Floats, matched: Floats) -> Certificate:
    """Evaluates the policy backward for a random reward, which must bring what was matched."""
    weights = np.random.default_rng(0).standard_normal(len(matched)) / mdp.ranges
    task = PlanningTask(mdp.with_reward(weights), mdp.discount, None)
    evaluated = task.evaluate(TabularPolicy([probabilities]))
    error = abs(mdp.model.start @ evaluated.values - weights @ matched)
    ok = error <= evaluated.error + 1e-7 * (1 + np.abs(weights) @ np.abs(matched))
    return Certificate(bool(ok), "formula", f"the policy has the stated features, to {error:.1g}")


def check_match(mdp: FeatureMDP, policy: MatchingPolicy) -> Certificate:
    """No policy outdoes the optimum of the proving reward, which bounds how near any can come."""
    occupancy = mdp.occupancy(policy.probabilities)
    matched = occupancy @ mdp.features
    per_step = 1 - mdp.discount
    distance = np.linalg.norm((matched - policy.target) * per_step / mdp.ranges, policy.norm)
    temperature = 1.0 if policy.norm is None else 0.0
    best = PlanningTask(mdp.with_reward(policy.weights), mdp.discount, None, temperature).solve()
    optimum = mdp.model.start @ best.values
    slack = policy.tolerance + 1e-7

    if policy.norm is None:
        entropy = -special.xlogy(occupancy, policy.probabilities + 1e-300).sum()
        suboptimality = optimum - policy.weights @ matched - entropy
        if suboptimality > best.error + 1e-7 * (1 / per_step + abs(optimum)):
            return Certificate(False, "optimality", "the policy does not follow from the weights")
        detail = f"the policy follows from the weights, where the gradient is {distance:.1g}"
        return Certificate(bool(distance <= slack), "optimality", detail)

    dual_norm = 2 if policy.norm == 2 else np.inf
    length = float(np.linalg.norm(policy.weights * mdp.ranges / per_step, dual_norm))
    lower_bound = max(0.0, float(policy.weights @ policy.target - optimum) / max(length, 1))
    gap = distance - lower_bound
    detail = f"no policy comes nearer by more than {max(gap, 0):.1g} of the features' ranges"
    return Certificate(bool(gap <= slack + best.error), "optimality", detail)
