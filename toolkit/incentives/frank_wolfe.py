"""The agent's best response where the model or the reward is not linear: a local optimum.

All actions are tried on the same simulated rows. Frank–Wolfe steps need only the best response
to a linear payoff, so one search serves every cost.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from multiagentic.incentives.agent import ActionSet
from multiagentic.incentives.rewards import Reward
from multiagentic.models import SCM
from multiagentic.models.causal.scm import State, node_value, propagate
from multiagentic.solvers.arrays import Floats, Ints

_MOST_ITERATIONS = 200
_HALVINGS = 50  # of a step; the budget may reach many standard deviations past the optimum
# Of a central difference, in standard deviations; wide enough to see a threshold.
_DIFFERENCE_STEP = 0.05
_CELLS = 32


@dataclass(frozen=True, eq=False)
class PiecewisePolicy:
    """A column of ``actions`` for each cell of the observed state. No ``tree`` means one cell."""

    actions: Floats
    observed: list[Hashable]
    tree: Any = None
    converged: bool = True

    def cells(self, state: Any) -> Ints:
        if self.tree is None:
            return np.zeros(len(state[next(iter(state))]), dtype=np.int64)
        leaves = np.flatnonzero(self.tree.tree_.children_left < 0)
        reached: Ints = self.tree.apply(np.array([state[node] for node in self.observed]).T)
        return np.searchsorted(leaves, reached)

    def act(self, state: Any) -> Floats:
        return self.actions[:, self.cells(state)]


class SampleAverageProblem:
    """The agent's problem on a fixed sample of the noise (common random numbers)."""

    def __init__(self, scm: SCM, noise: State, action_set: ActionSet, stds: Floats) -> None:
        self.scm = scm
        self.noise = noise
        self.action_set = action_set
        self._stds = stds
        self._steps = dict(zip(scm.nodes, _DIFFERENCE_STEP * stds, strict=True))
        self.before = propagate(scm, noise, {}, {})

    def after(self, action: Floats) -> State:
        """``action`` has an entry, or a row of entries, for each movable node."""
        shift = {node: a for node, a in zip(self.action_set.nodes, action, strict=True) if a.any()}
        return propagate(self.scm, self.noise, shift, {}, self.before)

    def respond(self, reward: Reward) -> PiecewisePolicy:
        observed = self.action_set.observed
        if not self.action_set.agent.adaptive:
            action, converged = self._maximize(reward)
            return PiecewisePolicy(action[:, None], observed, converged=converged)
        from sklearn.tree import DecisionTreeRegressor

        # The cells part states in which the reward's gradient differs.
        gradient = (self._gradient(reward, self.before) * self.action_set.radii).T
        tree = DecisionTreeRegressor(
            max_leaf_nodes=_CELLS, min_samples_leaf=0.01, min_impurity_decrease=1e-4, random_state=0
        )
        features = np.array([self.before[node] for node in observed]).T
        tree.fit(features, gradient / (np.sqrt(np.mean(gradient**2)) or 1))
        cells = PiecewisePolicy(np.empty(0), observed, tree).cells(self.before)
        found = []
        for cell in range(tree.get_n_leaves()):
            noise = {node: values[cells == cell] for node, values in self.noise.items()}
            within_cell = SampleAverageProblem(self.scm, noise, self.action_set, self._stds)
            found.append(within_cell._maximize(reward))
        actions, convergence = zip(*found, strict=True)
        return PiecewisePolicy(np.array(actions).T, observed, tree, all(convergence))

    def _maximize(self, reward: Reward) -> tuple[Floats, bool]:
        """The better of two ascents: from no action, and from the best action on a single node."""
        axis_extremes = self.action_set.axis_extremes.T
        values = [reward(self.after(extreme)).mean() for extreme in axis_extremes]
        paid = reward(self.before)
        tolerance = 1e-12 * np.abs(paid).max()
        best = self._frank_wolfe(reward, np.zeros(axis_extremes.shape[1]), paid.mean(), tolerance)
        if max(values) > paid.mean() + tolerance:
            other = self._frank_wolfe(
                reward, axis_extremes[np.argmax(values)], paid.mean(), tolerance
            )
            best = other if other[0] > best[0] + tolerance else best
        return best[1:]

    def _frank_wolfe(
        self, reward: Reward, action: Floats, no_action_value: float, tolerance: float
    ) -> tuple[float, Floats, bool]:
        state = self.after(action)
        value = reward(state).mean()
        for _ in range(_MOST_ITERATIONS):
            gradient = self._gradient(reward, state).mean(axis=1)
            direction = self.action_set.best_response(gradient[:, None])[:, 0] - action
            start = value
            origin = action
            least_gain = tolerance + 1e-6 * (value - no_action_value)
            for step in 0.5 ** np.arange(_HALVINGS):
                if step * (gradient @ direction) <= least_gain:
                    break
                trial = origin + step * direction
                moved = self.after(trial)
                paid = reward(moved).mean()
                if paid > value + tolerance:
                    action, state, value = trial, moved, paid
                    if paid - start > 0.7 * step * (gradient @ direction):  # still rising here
                        break
                elif value > start:
                    break
            if value <= start + least_gain:
                return value, action, True
        return value, action, False

    def _gradient(self, reward: Reward, state: State) -> Floats:
        """What a unit at each movable node adds to each row's reward, by the chain rule."""

        def perturbed(node: Hashable) -> list[State]:
            return [state | {node: state[node] + side * self._steps[node]} for side in (1, -1)]

        gradient: dict[Hashable, Any] = dict(reward.weights or {})
        for node in reward._inputs if reward.weights is None else ():
            up, down = map(reward, perturbed(node))
            gradient[node] = (up - down) / (2 * self._steps[node])
        for node in reversed(self.scm.topological_order):
            for parent in self.scm.parents[node] if node in gradient else ():
                up, down = (
                    node_value(self.scm, node, s, self.noise[node]) for s in perturbed(parent)
                )
                passed = gradient[node] * (up - down) / (2 * self._steps[parent])
                gradient[parent] = gradient.get(parent, 0) + passed
        flat = np.zeros(len(state[self.scm.reward]))
        return np.array([flat + gradient.get(node, 0) for node in self.action_set.nodes])
