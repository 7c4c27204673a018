"""What an agent can change and at what cost, and its best move against a linear payoff."""

import copy
import functools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from multiagentic.models import SCM
from multiagentic.models.causal import graphs
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False, kw_only=True)
class Agent:
    """An optimizer: it adds ``a[node]`` to nodes' equations to raise its reward, within ``budget``.

    ``cost`` is ``"quadratic"`` (½ Σ price · a²), ``"linear"`` (Σ price · |a|), or a function from a
    dict of cvxpy scalars, one for each node but the outcome, to a convex expression. Prices are 1
    where not given. ``fixed`` nodes and the outcome cannot be acted on. ``standardize`` counts each
    change in its node's standard deviations. An ``adaptive`` agent sees every node but the outcome
    before it acts, and has the budget in each state.
    """

    cost: str | Callable[[dict[Any, Any]], Any] = "quadratic"
    prices: Any = None
    budget: float = 1.0
    fixed: Iterable[Hashable] = ()
    standardize: bool = False
    adaptive: bool = False

    def __post_init__(self) -> None:
        if not callable(self.cost):
            arrays.choice(self.cost, "cost", ("quadratic", "linear"))
        elif self.prices is not None:
            raise InputError("a cost of your own takes no prices; write them into it")
        magnitudes.positive(self.budget, "budget")
        object.__setattr__(self, "fixed", arrays.names(self.fixed, "fixed"))

    def _movable(self, graph: Any, outcome: Hashable) -> dict[Hashable, float]:
        """The price of each node that it can act on."""
        if outcome not in graph:
            raise InputError("name the node that you care about, as reward= of the model")
        graphs.require_nodes(self.fixed, graph, "fixed")
        prices = dict.fromkeys(graph, 1.0) | graphs.by_node(self.prices, graph, "prices")
        for node, price in prices.items():
            arrays.number(price, f"the price of {node!r}", 1e-100, np.inf)
        barred = {outcome, *self.fixed}
        if not (prices := {n: p for n, p in prices.items() if n not in barred and p < np.inf}):
            raise InputError("there is no node that the agent can change")
        return prices


class Moves:
    """An agent's feasible actions in one model. Arrays have a row for each of ``nodes``, the ones
    that it can change, and a column for each separate problem.
    """

    def __init__(self, agent: Agent, scm: SCM, spreads: Floats, solver: str | None) -> None:
        prices = agent._movable(scm.graph, scm.reward)
        self.agent, self.nodes, self._solver = agent, list(prices), solver
        self.places = [i for i, node in enumerate(scm.nodes) if node in prices]
        self.observed = [node for node in scm.nodes if node != scm.reward]
        units = spreads[self.places] if agent.standardize else np.ones(len(prices))
        share = agent.budget / np.array(list(prices.values()), dtype=np.float64)
        scale = 1.0 if callable(agent.cost) else share if self.is_linear else np.sqrt(2 * share)
        # In units of reach, the quadratic and linear budgets are the unit ball and diamond.
        self.reach: Floats = (units * scale)[:, None]
        self.convex = None
        if callable(agent.cost):
            from multiagentic.solvers.conic import ConvexBudget

            self.convex = ConvexBudget(self._own_cost, len(prices), agent.budget)

    @property
    def is_linear(self) -> bool:
        return self.agent.cost == "linear"

    def among(self, rows: Ints) -> Self:
        """For arrays that have only these rows. A user's cost needs them all."""
        part = copy.copy(self)
        part.reach = self.reach[rows]
        return part

    def best(self, slopes: Floats, outcome: Floats | None = None) -> Floats:
        """The actions that maximize ``slopes``, or none where those are all 0.

        Under linear cost, a tie goes to the action that is worst by the slopes of ``outcome``.
        """
        worth = slopes * self.reach
        if self.convex:
            found = [self.convex.best(w, self._solver) if w.any() else w for w in worth.T]
            return self.reach * np.array(found).T
        if not self.is_linear:
            top = np.maximum(worth.max(axis=0), -worth.min(axis=0))
            worth /= np.where(top, top, 1)  # so that squares neither overflow nor vanish
            worth /= np.maximum(np.sqrt(np.einsum("ij,ij->j", worth, worth)), 1)
            return np.asarray(self.reach * worth)
        moves = self.reach * np.sign(worth)
        harm = np.where(self.tops(slopes), 0 if outcome is None else moves * outcome, np.inf)
        return np.asarray(moves * (np.arange(len(worth))[:, None] == harm.argmin(axis=0)))

    def tops(self, slopes: Floats) -> Bools:
        """The nodes that pay the most for their linear cost."""
        worth = np.abs(slopes * self.reach)
        return np.asarray(worth >= worth.max(axis=0) * (1 - 1e-12))

    def spent(self, actions: Floats) -> Floats:
        """The share of the budget that each action uses."""
        if self.convex:
            costs = [self.convex.cost(action) for action in (actions / self.reach).T]
            return np.array([cost / self.agent.budget for cost in costs])
        return np.asarray(self._parts(actions).sum(axis=0))

    def effort(self, actions: Floats) -> Floats:
        """Each node's share of the cost or, for a user's cost, of the sizes of the changes."""
        total = (parts := self._parts(actions)).sum(axis=0)
        return np.asarray(parts / np.where(total, total, 1))

    @functools.cached_property
    def corners(self) -> Floats:
        """The furthest actions along each node, either way."""
        return self.best(np.hstack([np.eye(len(self.nodes)), -np.eye(len(self.nodes))]))

    def _parts(self, actions: Floats) -> Floats:
        scaled = actions / self.reach
        return scaled * scaled if self.agent.cost == "quadratic" else np.abs(scaled)

    def _own_cost(self, vector: Any) -> Any:
        assert callable(self.agent.cost)
        changes = dict.fromkeys(self.observed, 0 * vector[0])
        try:
            return self.agent.cost(changes | {n: vector[i] for i, n in enumerate(self.nodes)})
        except KeyError as error:
            raise InputError(f"the cost reads {error}, which the agent cannot act on") from error
