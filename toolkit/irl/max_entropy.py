"""Inverse reinforcement learning by maximum causal entropy.

After Ziebart, *Modeling Purposeful Adaptive Behavior with the Principle of Maximum Causal Entropy*.
The weights minimize the soft optimal value less the demonstrators' reward, which is convex. Its
gradient is the gap in feature expectations, and a product with its Hessian takes two solves with
the policy's chain, so Newton's method needs few steps. Values are logarithms throughout.
"""

import numpy as np
from scipy import optimize

from multiagentic.irl.certificates import MatchingPolicy
from multiagentic.irl.feature_mdp import FeatureMDP, PolicyEvaluator
from multiagentic.irl.identification import describe_directions
from multiagentic.irl.soft_values import SoftValues
from multiagentic.solvers import arrays
from multiagentic.solvers.arrays import Floats

_MOST_STEPS = 200
_MOST_FEATURES_EXAMINED = 60
_LARGE_WEIGHT = 100  # times its feature's range, in units of the demonstrators' randomness


class EntropyDual:
    """The dual objective. Its weights are for features divided by their ranges."""

    def __init__(
        self, mdp: FeatureMDP, target: Floats, ridge: float, uniform: PolicyEvaluator
    ) -> None:
        self.mdp = mdp
        self.target = target / mdp.ranges
        self.ridge = ridge
        self.pair_states = mdp.stage.pair_states()
        self.soft = SoftValues(mdp, uniform)
        self.occupancy = self.soft.evaluator.occupancy()

    def loss_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        self._move_to(weights)
        loss = self.mdp.model.start @ self.soft.values - weights @ self.target
        gradient = self.occupancy @ self.mdp.features / self.mdp.ranges - self.target
        return float(loss + self.ridge * weights @ weights / 2), gradient + self.ridge * weights

    def hessian_product(self, weights: Floats, direction: Floats) -> Floats:
        self._move_to(weights)
        mdp, evaluator = self.mdp, self.soft.evaluator
        reward = mdp.features @ (direction / mdp.ranges)
        values = evaluator.values(reward)
        advantages = reward + mdp.discount * (mdp.transitions @ values) - values[self.pair_states]
        change = self.occupancy * advantages
        change += evaluator.flows(mdp.discount * (change @ mdp.transitions))
        return np.asarray(change @ mdp.features / mdp.ranges + self.ridge * direction)

    def _move_to(self, weights: Floats) -> None:
        if not np.array_equal(weights, self.soft.weights):
            self.soft.move_to(weights)
            self.occupancy = self.soft.evaluator.occupancy()


def fit(mdp: FeatureMDP, target: Floats, ridge: float, tolerance: float) -> MatchingPolicy:
    """The most random policy that matches, and the weights for which it is soft-optimal."""
    uniform = PolicyEvaluator(mdp, mdp.uniform_policy())
    dual = EntropyDual(mdp, target, ridge, uniform)
    unidentified, notes = unidentified_directions(mdp, uniform)
    # No policy changes a gap in these directions, where it would only drive the weights far out.
    gradient = dual.loss_and_gradient(dual.soft.weights)[1]
    dual.target = dual.target + unidentified.T @ (unidentified @ gradient)
    goal = tolerance / (1 - mdp.discount)
    weights = optimize.minimize(
        dual.loss_and_gradient,
        dual.soft.weights,
        jac=True,
        hessp=dual.hessian_product,
        method="trust-ncg",
        options={"gtol": goal, "maxiter": _MOST_STEPS, "max_trust_radius": 1e6},
    ).x
    left = np.linalg.norm(dual.loss_and_gradient(weights)[1])
    if np.abs(weights).max() > _LARGE_WEIGHT:
        notes += (
            "The weights are very large, as they become if no policy quite reaches the observed "
            "features. Quite other weights may match them as well, and the policy may be poor. "
            "Try the method 'likelihood'.",
        )
    warning = f"The search for weights stopped with a gradient of {left:.2g}, above {goal:.2g}."
    return MatchingPolicy(
        probabilities=dual.soft.policy,
        weights=weights / mdp.ranges,
        target=(dual.target - ridge * weights) * mdp.ranges,
        norm=None,
        tolerance=tolerance,
        notes=notes,
        warnings=(warning,) if left > goal else (),
    )


def unidentified_directions(
    mdp: FeatureMDP, uniform: PolicyEvaluator
) -> tuple[Floats, tuple[str, ...]]:
    """The directions of the weights that change no policy, and a note on them.

    Under the uniform policy, such a reward gives no action an advantage in any reachable state.
    """
    names = mdp.names.tolist()
    if len(names) > _MOST_FEATURES_EXAMINED:
        note = "With so many features, other weights may give the same policy."
        return np.zeros((0, len(names))), (note,)
    rewards = arrays.dense(mdp.features) / mdp.ranges
    values = np.column_stack([uniform.values(reward) for reward in rewards.T])
    action_values = rewards + mdp.discount * (mdp.transitions @ values)
    advantages = (action_values - values[mdp.stage.pair_states()])[uniform.occupancy() > 0]
    eigenvalues, eigenvectors = np.linalg.eigh(advantages.T @ advantages)
    directions = eigenvectors.T[eigenvalues < max(1e-10, 1e-13 * eigenvalues.max())]
    if not len(directions):
        return directions, ()
    rounded = np.where(np.abs(directions) < 1e-7, 0, directions)
    note = (
        "No behaviour can show the weights along these directions, where a prior has set them: "
        f"{describe_directions(rounded / mdp.ranges, names)}."
    )
    return directions, (note,)
