"""Maximum causal entropy, after Ziebart, *Modeling Purposeful Adaptive Behavior with the Principle
of Maximum Causal Entropy*.

The weights minimize the soft optimal value less the demonstrators' reward, which is convex. Its
gradient is the gap in feature expectations, and a product with its Hessian takes two solves with
the policy's chain, so Newton's method needs few steps. Values are logarithms throughout.
"""

import numpy as np
from scipy import optimize

from multiagentic.irl import directions
from multiagentic.irl.checking import Found
from multiagentic.irl.features import Chain, World
from multiagentic.planning.kernels import soft_bellman_backup
from multiagentic.solvers import SolverError, arrays
from multiagentic.solvers.arrays import Floats

_MOST_STEPS, _MOST_EXAMINED, _RENEWALS = 200, 60, 3
_LARGE = 100  # a weight times its feature's range, in units of the demonstrators' randomness


class Dual:
    """Weights are for features divided by their ranges."""

    def __init__(self, world: World, target: Floats, ridge: float, chain: Chain) -> None:
        self.world, self.target, self.ridge = world, target / world.units, ridge
        self.values, self.owners = np.zeros(world.stage.n_states), world.stage.pair_states()
        self.chain = chain
        self._move(np.zeros(len(target)))

    def loss(self, weights: Floats) -> tuple[float, Floats]:
        self.at(weights)
        value = self.world.model.start @ self.values - weights @ self.target
        slope = self.visits @ self.world.features / self.world.units - self.target
        return float(value + self.ridge * weights @ weights / 2), slope + self.ridge * weights

    def curvature(self, weights: Floats, direction: Floats) -> Floats:
        self.at(weights)
        world, reward = self.world, self.world.features @ (direction / self.world.units)
        values = self.chain.values(reward)
        change = self.visits * (
            reward + world.discount * (world.matrix @ values) - values[self.owners]
        )
        change += self.chain.flows(world.discount * (change @ world.matrix))
        return np.asarray(change @ world.features / world.units + self.ridge * direction)

    def at(self, weights: Floats) -> None:
        if not np.array_equal(weights, self.weights):
            self._move(weights)

    def _move(self, weights: Floats) -> None:
        """Soft policy iteration from the last values. An old chain serves while it works.

        It can also undo what a new one gained, so after a few renewals every step has its own.
        """
        world, before, new = self.world, np.inf, np.empty(len(self.values))
        stage = world.rewarded(weights / world.units).stage_at(0)
        self.weights, self.policy = weights.copy(), np.empty(len(stage.reward))
        renewals = 0 if world.is_narrow else _RENEWALS
        for _ in range(_MOST_STEPS):
            soft_bellman_backup(stage, world.discount, 1.0, self.values, new, self.policy)
            residual = np.abs(change := new - self.values).max()
            is_close = residual <= 1e-8 * (1 + np.abs(stage.reward).max())
            if is_close or residual > 0.7 * before or renewals >= _RENEWALS:
                self.chain, residual, renewals = Chain(world, self.policy), np.inf, renewals + 1
            self.values, before = self.values + self.chain.solve(change), residual
            if is_close:
                break
        else:
            raise SolverError("the soft values did not converge; lower the discount")
        self.visits = self.chain.visits(world.model.start)


def fit(world: World, target: Floats, ridge: float, tolerance: float) -> Found:
    """The most random policy that matches, and the weights for which it is soft-optimal."""
    even = Chain(world, world.policy_of(0 * world.stage.reward))
    dual, goal = Dual(world, target, ridge, even), tolerance / (1 - world.discount)
    free, remarks = _unidentified(world, even)
    # No policy changes a gap in these directions, where it would only drive the weights far out.
    dual.target = dual.target + free.T @ (free @ dual.loss(dual.weights)[1])
    found = optimize.minimize(
        dual.loss,
        dual.weights,
        jac=True,
        hessp=dual.curvature,
        method="trust-ncg",
        options={"gtol": goal, "maxiter": _MOST_STEPS, "max_trust_radius": 1e6},
    )
    left = np.linalg.norm(dual.loss(found.x)[1])
    if np.abs(found.x).max() > _LARGE:
        remarks += (
            "The weights are very large, as they become if no policy quite reaches the observed "
            "features. Quite other weights may explain the log as well; trust only the policy.",
        )
    fault = f"The search for weights stopped with a gradient of {left:.2g}, above {goal:.2g}."
    return Found(
        chances=dual.policy,
        weights=found.x / world.units,
        order=None,
        tolerance=tolerance,
        target=(dual.target - ridge * found.x) * world.units,
        remarks=remarks,
        faults=(fault,) * bool(left > goal),
    )


def _unidentified(world: World, even: Chain) -> tuple[Floats, tuple[str, ...]]:
    """A reward changes no policy if, when all actions are equally likely, it gives none an
    advantage in any state that can be reached.
    """
    names, units = world.names.tolist(), world.units
    if len(names) > _MOST_EXAMINED:
        remark = "With so many features, other weights may give the same policy."
        return np.zeros((0, len(names))), (remark,)
    rewards = arrays.dense(world.features) / units
    values = np.column_stack([even.values(one) for one in rewards.T])
    advantages = (
        rewards + world.discount * (world.matrix @ values) - values[world.stage.pair_states()]
    )
    advantages = advantages[even.visits(world.model.start) > 0]
    sizes, vectors = np.linalg.eigh(advantages.T @ advantages)
    if not len(free := vectors.T[sizes < max(1e-10, 1e-13 * sizes.max())]):
        return free, ()
    shown = np.where(np.abs(free) < 1e-7, 0, free)
    return free, (
        "No behaviour can show the weights along these directions, where a prior has set them: "
        f"{directions.spelt(shown / units, names)}.",
    )
