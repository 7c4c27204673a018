"""The soft Bellman equation, solved for one reward after another."""

import numpy as np

from multiagentic.irl.feature_mdp import FeatureMDP, PolicyEvaluator
from multiagentic.planning.kernels import soft_bellman_backup
from multiagentic.solvers import SolverError
from multiagentic.solvers.arrays import Floats

_MOST_STEPS = 200
_MOST_LAZY_UPDATES = 3


class SoftValues:
    """The soft-optimal ``values`` and ``policy`` at ``weights`` of features over their ranges."""

    def __init__(self, mdp: FeatureMDP, uniform: PolicyEvaluator) -> None:
        self.mdp = mdp
        self.evaluator = uniform
        self.values = np.zeros(mdp.stage.n_states)
        self._soft_policy_iteration(np.zeros(len(mdp.names)))

    def move_to(self, weights: Floats) -> None:
        if not np.array_equal(weights, self.weights):
            self._soft_policy_iteration(weights)

    def _soft_policy_iteration(self, weights: Floats) -> None:
        """Newton's method, from the last values. An old policy's evaluator serves while it works.

        It can also undo what a new one gained, so after a few updates every step has its own.
        """
        mdp = self.mdp
        stage = mdp.with_reward(weights / mdp.ranges).stage_at(0)
        self.weights = weights.copy()
        self.policy = np.empty(len(stage.reward))
        backed_up = np.empty(len(self.values))
        last_residual = np.inf
        updates = 0 if mdp.is_cheap_to_factor else _MOST_LAZY_UPDATES
        for _ in range(_MOST_STEPS):
            soft_bellman_backup(stage, mdp.discount, 1.0, self.values, backed_up, self.policy)
            change = backed_up - self.values
            residual = np.abs(change).max()
            has_converged = residual <= 1e-8 * (1 + np.abs(stage.reward).max())
            if has_converged or residual > 0.7 * last_residual or updates >= _MOST_LAZY_UPDATES:
                self.evaluator = PolicyEvaluator(mdp, self.policy)
                updates += 1
                last_residual = np.inf
            else:
                last_residual = residual
            self.values = self.values + self.evaluator.solve(change)
            if has_converged:
                return
        raise SolverError("the soft values did not converge; lower the discount")
