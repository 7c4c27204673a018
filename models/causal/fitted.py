"""One draw of a Bayesian causal model, as a structural causal model."""

import functools
from collections.abc import Collection, Hashable, Iterable
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from multiagentic.models.causal import graphs
from multiagentic.models.causal.linear import LinearSCM
from multiagentic.models.causal.regressions import NodeRegressions
from multiagentic.models.causal.scm import SCM, AdditiveSCM, Intervention, State
from multiagentic.models.causal.variables import NodeVariable
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Seed


def as_scm(
    regressions: NodeRegressions, draw: Floats, reward: Hashable, group: int | None = None
) -> SCM:
    """The simplest kind of model that will do: in one ``group``, or else in a typical one."""
    mechanisms = regressions.mechanisms
    draw = draw.copy()
    for one in mechanisms.values():
        if one.varying and group is not None:
            draw[one.coefficient_slots[:, one.varying]] += draw[one.deviation_slots[:, :, group]]
    if not regressions.is_additive:
        return GeneralizedSCM(regressions, draw, reward)
    noise = {node: draw[one.extra_slots[0]] for node, one in mechanisms.items()}
    if not regressions.is_linear:
        means = {
            node: functools.partial(one.predictor, 0, draw[one.coefficient_slots[0]])
            for node, one in mechanisms.items()
        }
        correlations = {pair: draw[slot] for pair, slot in regressions.hidden.items()}
        return AdditiveSCM(
            regressions.graph, means, noise=noise, correlations=correlations, reward=reward
        )
    stack = regressions.stack(draw[None])
    return LinearSCM(
        dict(zip(regressions.graph.edges, stack.weights[:, 0], strict=True)),
        noise=noise,
        reward=reward,
        intercepts=dict(zip(regressions.nodes, stack.intercepts[:, 0], strict=True)),
        nodes=regressions.nodes,
    )


class GeneralizedSCM(SCM):
    """A model in which some nodes are discrete. Each node's noise is standard normal.

    With ``averages_outcome`` the outcome is its mean given its parents, which is smooth.
    """

    def __init__(
        self,
        regressions: NodeRegressions,
        draw: Floats,
        reward: Hashable,
        *,
        averages_outcome: bool = False,
    ) -> None:
        self._regressions = regressions
        self._draw = draw
        self.averages_outcome = averages_outcome
        super().__init__(
            regressions.graph,
            {node: functools.partial(self._value, node) for node in regressions.nodes},
            correlations={pair: draw[slot] for pair, slot in regressions.hidden.items()},
            reward=reward,
        )

    def simulate(
        self,
        rows: int,
        *,
        do: Intervention | None = None,
        shift: Intervention | None = None,
        rng: Seed = None,
    ) -> pd.DataFrame:
        require_shiftable(self._regressions, () if shift is None else shift.keys())
        return super().simulate(rows, do=do, shift=shift, rng=rng)

    def total_effects(
        self, *, step: float = 1.0, rows: int = 20_000, rng: Seed = None
    ) -> pd.DataFrame:
        raise InputError("a discrete node cannot be shifted by a step; use the fit's effect()")

    def for_agent(self, movable: Collection[Hashable]) -> "GeneralizedSCM":
        """The model in which an agent adds to ``movable``, with the outcome averaged if it can be.

        An action has a gradient through a yes-or-no node or a count, but not through levels.
        """
        discrete = [node for node in movable if self._variable(node).kind != "normal"]
        if discrete:
            raise InputError(
                f"an agent adds amounts to nodes, which it cannot do to the discrete "
                f"{graphs.abridged(discrete, 20)}; list them as fixed, or fit them as normal"
            )
        outcome = self._variable(self.reward)
        if outcome.kind == "categorical":
            raise InputError(
                f"the outcome {self.reward!r} is categorical, so it has no mean to raise"
            )
        is_leaf = not self.graph[self.reward]
        reached = set().union(*(nx.descendants(self.graph, node) for node in movable))
        for node in reached:
            if self._variable(node).has_indicators and self.graph[node]:
                raise InputError(
                    f"an action cannot be followed through the {self._variable(node).kind} node "
                    f"{node!r} to its effects; fit it as binary, a count or normal"
                )
        is_averaged = is_leaf and outcome.kind != "normal"
        return GeneralizedSCM(
            self._regressions, self._draw, self.reward, averages_outcome=is_averaged
        )

    @property
    def has_steps(self) -> bool:
        """Whether some node that is simulated jumps as its parents move."""
        effects = {node for node in self.nodes if self.parents[node]}
        effects -= {self.reward} if self.averages_outcome else set()
        return any(self._variable(node).kind != "normal" for node in effects)

    def lost_variance(self, state: State) -> float:
        """The outcome's variance that averaging it has removed."""
        if not self.averages_outcome:
            return 0.0
        arguments = self._arguments(self.reward, state, len(state[self.reward]))
        return float(np.mean(self._variable(self.reward).family.moments(*arguments)[1]))

    def _variable(self, node: Hashable) -> NodeVariable:
        return self._regressions.mechanisms[node].variable

    def _arguments(self, node: Hashable, parents: State, rows: int) -> tuple[Floats, Floats]:
        mechanism = self._regressions.mechanisms[node]
        eta = np.empty((1, mechanism.family.predictor_count, rows))
        for k, slots in enumerate(mechanism.coefficient_slots):
            eta[0, k] = mechanism.predictor(k, self._draw[slots], parents)
        return eta, mechanism.extra(self._draw[None])

    def _value(self, node: Hashable, parents: State, noise: Floats) -> Any:
        family = self._variable(node).family
        arguments = self._arguments(node, parents, len(noise))
        if self.averages_outcome and node == self.reward:
            return family.moments(*arguments)[0][0]
        return family.values(family.quantile(noise, *arguments)[0])

    def _counterfactual_value(
        self, node: Hashable, before: State, after: State, rng: np.random.Generator
    ) -> tuple[Floats, str]:
        variable = self._variable(node)
        family = variable.family
        eta, extra = self._arguments(node, before, len(before[node]))
        new_eta, _ = self._arguments(node, after, len(before[node]))
        codes = family.counterfactual(family.codes(before[node]), eta, new_eta, extra, rng)
        assumptions = {
            "normal": "",
            "categorical": "each level keeps its own noise (the Gumbel-max model)",
        }
        monotone = "a row keeps its quantile, so that it moves only the way its chances do"
        return family.values(codes[0]), assumptions.get(variable.kind, monotone)


def require_shiftable(regressions: NodeRegressions, nodes: Iterable[Hashable]) -> None:
    for node in nodes:
        mechanism = regressions.mechanisms.get(node)
        if mechanism and not mechanism.is_normal:
            kind = mechanism.variable.kind
            raise InputError(f"nothing can be added to the {kind} node {node!r}; set it by do=")
