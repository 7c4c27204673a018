"""What an agent can change and at what cost, and its best response to a linear payoff."""

import copy
import functools
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from multiagentic.models import SCM
from multiagentic.models.causal import graphs
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.frames import accepts_polars

Expression: TypeAlias = Any  # a cvxpy scalar; only the solver layer imports cvxpy


@accepts_polars
@dataclass(frozen=True, eq=False, kw_only=True)
class Agent:
    """A strategic agent: it adds ``a[node]`` to nodes' equations to raise its reward, on a budget.

    It knows the true model, and cannot act on the outcome. This is program (4.1) of [1]_.

    Parameters
    ----------
    cost : {"quadratic", "linear"} or callable, default "quadratic"
        ½ Σ price · a², or Σ price · abs(a), or a function from a dict of cvxpy scalars, one for
        each node but the outcome, to a convex expression.
    prices : mapping, optional
        The price of changing each node; 1 where not given.
    budget : float, default 1.0
        The most that it can spend.
    fixed : iterable, default ()
        Nodes that it cannot act on.
    bounds : mapping, optional
        By node, the least and the most that it can add, in the node's own units. None is no bound.
        The range must include 0, and the cost must be quadratic or linear.
    standardize : bool, default False
        Whether to count each change in its node's standard deviations.
    adaptive : bool, default False
        Whether it sees every node but the outcome before it acts. It then has the budget in each
        state.

    References
    ----------
    .. [1] Yan, "Machine Learning for Our Multi-agentic World", chapter 4.

    Examples
    --------
    >>> from multiagentic import LinearSCM, reward_hacking
    >>> scm = LinearSCM({("skill", "R"): 1, ("R", "rating"): 1})
    >>> agent = Agent(cost="linear", prices={"skill": 2})
    >>> reward_hacking(scm, {"rating": 1}, agent=agent).action.to_dict()
    {'skill': 0.0, 'rating': 1.0}
    """

    cost: str | Callable[[dict[Hashable, "Expression"]], "Expression"] = "quadratic"
    prices: graphs.NumbersByNode | None = None
    budget: float = 1.0
    fixed: Iterable[Hashable] = ()
    bounds: Mapping[Hashable, tuple[float | None, float | None]] | None = None
    standardize: bool = False
    adaptive: bool = False

    def __post_init__(self) -> None:
        if not callable(self.cost):
            arrays.choice(self.cost, "cost", ("quadratic", "linear"))
        elif self.prices is not None:
            raise InputError("a cost of your own takes no prices; write them into it")
        elif self.bounds:
            raise InputError("a cost of your own takes no bounds; write them into it as a penalty")
        magnitudes.positive(self.budget, "budget")
        object.__setattr__(self, "fixed", arrays.names(self.fixed, "fixed"))


def actionable_prices(agent: Agent, graph: Any, outcome: Hashable) -> dict[Hashable, float]:
    """The price of each node that the agent can act on."""
    if outcome not in graph:
        raise InputError("name the node that you care about, as reward= of the model")
    graphs.require_nodes(agent.fixed, graph, "fixed")
    prices = dict.fromkeys(graph, 1.0) | graphs.by_node(agent.prices, graph, "prices")
    for node, price in prices.items():
        arrays.number(price, f"the price of {node!r}", 1 / magnitudes.USUAL, np.inf)
    action_bounds(agent, graph)
    barred = {outcome, *agent.fixed}
    prices = {n: price for n, price in prices.items() if n not in barred and price < np.inf}
    if not prices:
        raise InputError("there is no node that the agent can change")
    return prices


def action_bounds(agent: Agent, graph: Any) -> dict[Hashable, tuple[float, float]]:
    found = {}
    for node, pair in graphs.by_node(agent.bounds, graph, "bounds").items():
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"the bounds of {node!r} must be a pair (low, high), not {pair!r}")
        low, high = pair
        what = f"bound on the change in {node!r}"
        found[node] = (
            -np.inf if low is None else arrays.number(low, f"the lower {what}", -np.inf, 0),
            np.inf if high is None else arrays.number(high, f"the upper {what}", 0, np.inf),
        )
    return found


class ActionSet:
    """An agent's feasible actions in one model: an ellipsoid, a cross-polytope or a convex set.

    The first two may be cut by ``bounds``, which has the least and the most for each node.
    Arrays have a row for each of ``nodes``, the ones that it can change, and a column for each
    separate problem.
    """

    def __init__(self, agent: Agent, scm: SCM, stds: Floats, solver: str | None) -> None:
        prices = actionable_prices(agent, scm.graph, scm.reward)
        self.agent = agent
        self.nodes = list(prices)
        self._solver = solver
        self.positions = [i for i, node in enumerate(scm.nodes) if node in prices]
        self.observed = [node for node in scm.nodes if node != scm.reward]
        units = stds[self.positions] if agent.standardize else np.ones(len(prices))
        share = agent.budget / np.array(list(prices.values()), dtype=np.float64)
        if callable(agent.cost):
            scale = np.ones(len(prices))
        else:
            scale = share if self.is_linear else np.sqrt(2 * share)
        # In units of the radii, quadratic and linear budgets are the unit balls of ℓ₂ and ℓ₁.
        self.radii: Floats = (units * scale)[:, None]
        bounds = action_bounds(agent, scm.graph)
        self.bounds = np.array([bounds.get(node, (-np.inf, np.inf)) for node in self.nodes])
        self.convex = None
        if callable(agent.cost):
            from multiagentic.solvers.conic import ConvexBudget

            self.convex = ConvexBudget(self._custom_cost, len(prices), agent.budget)

    @property
    def is_linear(self) -> bool:
        return self.agent.cost == "linear"

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.bounds).any())

    def restricted_to(self, rows: Ints) -> Self:
        """For arrays that have only these rows. A user's cost needs them all."""
        part = copy.copy(self)
        part.radii = self.radii[rows]
        part.bounds = self.bounds[rows]
        return part

    def best_response(self, gradient: Floats, outcome: Floats | None = None) -> Floats:
        """The best action for a linear payoff with this ``gradient``, or none where it is 0.

        Under linear cost, a tie goes to the action that is worst by the gradient ``outcome``.
        """
        scaled_gradient = gradient * self.radii
        if self.convex:
            found = [self.convex.best(w, self._solver) if w.any() else w for w in scaled_gradient.T]
            return self.radii * np.array(found).T
        if self.is_bounded:
            directions = np.sign(gradient) * self.radii
            reach = np.where(gradient > 0, self.bounds[:, 1:], -self.bounds[:, :1]) / self.radii
            sizes = np.abs(scaled_gradient)
            reach = np.where(sizes > 0, np.minimum(reach, 1), 0)
            if not self.is_linear:
                return np.asarray(directions * _water_fill(sizes, reach))
            harms = directions * (0 if outcome is None else outcome)
            return np.asarray(directions * _fractional_knapsack(sizes, reach, harms))
        if not self.is_linear:
            largest = np.maximum(scaled_gradient.max(axis=0), -scaled_gradient.min(axis=0))
            # This first scaling keeps the squares from overflowing or vanishing.
            scaled_gradient /= np.where(largest, largest, 1)
            scaled_gradient /= np.maximum(
                np.sqrt(np.einsum("ij,ij->j", scaled_gradient, scaled_gradient)), 1
            )
            return np.asarray(self.radii * scaled_gradient)
        candidates = self.radii * np.sign(scaled_gradient)
        outcome_change = np.where(
            self.maximizers(gradient), 0 if outcome is None else candidates * outcome, np.inf
        )
        is_chosen = np.arange(len(candidates))[:, None] == outcome_change.argmin(axis=0)
        return np.asarray(np.where(is_chosen, candidates, 0.0))

    def maximizers(self, gradient: Floats) -> Bools:
        """The nodes that pay the most for their linear cost."""
        scaled_gradient = np.abs(gradient * self.radii)
        return np.asarray(scaled_gradient >= scaled_gradient.max(axis=0) * (1 - 1e-12))

    def budget_used(self, actions: Floats) -> Floats:
        """The share of the budget that each action uses."""
        if self.convex:
            costs = [self.convex.cost(action) for action in (actions / self.radii).T]
            return np.array([cost / self.agent.budget for cost in costs])
        return np.asarray(self._cost_by_node(actions).sum(axis=0))

    def excess(self, actions: Floats) -> float:
        """How far any action is past the budget or a bound, as a share of the budget or radius."""
        outside = (
            np.maximum(self.bounds[:, :1] - actions, actions - self.bounds[:, 1:]) / self.radii
        )
        return float(max(self.budget_used(actions).max() - 1, outside.max()))

    def effort(self, actions: Floats) -> Floats:
        """Each node's share of the cost or, for a user's cost, of the sizes of the changes."""
        parts = self._cost_by_node(actions)
        total = parts.sum(axis=0)
        return np.asarray(parts / np.where(total, total, 1))

    @functools.cached_property
    def axis_extremes(self) -> Floats:
        """The furthest actions along each node, either way."""
        return self.best_response(np.hstack([np.eye(len(self.nodes)), -np.eye(len(self.nodes))]))

    def _cost_by_node(self, actions: Floats) -> Floats:
        scaled = actions / self.radii
        return scaled * scaled if self.agent.cost == "quadratic" else np.abs(scaled)

    def _custom_cost(self, vector: Any) -> Any:
        assert callable(self.agent.cost)
        changes = dict.fromkeys(self.observed, 0 * vector[0])
        try:
            return self.agent.cost(changes | {n: vector[i] for i, n in enumerate(self.nodes)})
        except KeyError as error:
            raise InputError(f"the cost reads {error}, which the agent cannot act on") from error


def _water_fill(sizes: Floats, reach: Floats) -> Floats:
    """For each column, the most ``sizes @ x`` with ``0 ≤ x ≤ reach`` in the unit ball.

    The entries are proportional to ``sizes``. Each round holds at their reach those that pass it,
    and shares the rest of the budget among the others.
    """
    is_held = reach == 0
    while True:
        free = np.where(is_held, 0, sizes)
        free /= np.where(free.any(axis=0), free.max(axis=0), 1)
        left = np.maximum(1 - np.where(is_held, reach**2, 0).sum(axis=0), 0)
        found = np.where(
            is_held, reach, free * np.sqrt(left / np.maximum((free**2).sum(axis=0), 1))
        )
        if not (found > reach).any():
            return found
        is_held |= found > reach


def _fractional_knapsack(sizes: Floats, reach: Floats, ties: Floats) -> Floats:
    """The same with ``sum(x) ≤ 1``. Among equal sizes, the least of ``ties`` is filled first."""
    relative = sizes / np.where(sizes.any(axis=0), sizes.max(axis=0), 1)
    order = np.lexsort((ties, -relative.round(12)), axis=0)
    room = np.take_along_axis(reach, order, axis=0)
    found = np.empty_like(room)
    np.put_along_axis(found, order, np.clip(1 - (room.cumsum(axis=0) - room), 0, room), axis=0)
    return found
