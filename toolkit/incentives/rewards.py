"""Reward models, and the standard ones that a causal model implies."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multiagentic.models import SCM, AdditiveSCM, LinearSCM
from multiagentic.models.causal import graphs
from multiagentic.models.causal.fitted import GeneralizedSCM
from multiagentic.models.causal.linear import as_stack, effect_matrix
from multiagentic.models.causal.scm import (
    State,
    as_column,
    draw_node_noise,
    draw_noise,
    node_value,
    propagate,
)
from multiagentic.models.causal.splines import Spline
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.frames import accepts_polars

_QUADRATURE_POINTS = 64  # of noise, over which a general mechanism is averaged


@dataclass(frozen=True, eq=False, repr=False)
class Reward:
    """What the agent is paid. Call it on a DataFrame of rows to get each row's pay.

    Attributes
    ----------
    weights : dict or None
        Each node's weight, if the reward is linear.
    """

    _function: Callable[[Any], Any]
    _inputs: tuple[Hashable, ...]
    weights: dict[Hashable, float] | None = None

    @accepts_polars
    def __call__(self, rows: pd.DataFrame | State) -> Floats:
        count = len(rows[next(iter(rows))])
        state = {node: np.asarray(rows[node], dtype=np.float64) for node in self._inputs}
        return as_column(self._function(state), count, "the reward")

    def __repr__(self) -> str:
        if self.weights is None:
            return f"a function of {', '.join(map(str, self._inputs))}"
        terms = " + ".join(f"{weight:.3g} × {node}" for node, weight in self.weights.items())
        return terms.replace("+ -", "- ") or "a constant"


# Weights, nodes to regress on, a function of a table, or "causal", "predictor" or "best".
RewardLike: TypeAlias = (
    Reward | graphs.NumbersByNode | Sequence[Hashable] | Callable[[pd.DataFrame], ArrayLike] | str
)


def linear(weights: Mapping[Hashable, float], constant: float = 0.0) -> Reward:
    kept = {node: float(weight) for node, weight in weights.items() if weight}
    return Reward(lambda s: sum((w * s[n] for n, w in kept.items()), constant), tuple(kept), kept)


def of_frame(function: Callable[[pd.DataFrame], Any], nodes: Sequence[Hashable]) -> Reward:
    """A user's function of a DataFrame that has the columns ``nodes``."""

    def pay(state: State) -> Any:
        try:
            return function(pd.DataFrame(state, copy=False))
        except KeyError as error:
            raise InputError(f"the reward reads {error}, which is not an observed node") from error

    return Reward(pay, tuple(nodes))


def mixture(first: Reward, second: Reward, share: float) -> Reward:
    inputs = tuple(dict.fromkeys(first._inputs + second._inputs))
    return Reward(lambda s: (1 - share) * first._function(s) + share * second._function(s), inputs)


def smooth_terms(state: State, nodes: Sequence[Hashable]) -> dict[Hashable, Spline]:
    splines = {node: Spline.fit(state[node]) for node in nodes}
    return {node: spline for node, spline in splines.items() if spline}


def additive(
    weights: Mapping[Hashable, float],
    curves: Mapping[Hashable, tuple[Spline, Floats]],
    level: float,
) -> Reward:
    """A linear reward plus a spline, with its coefficients, in each node of ``curves``."""
    line = linear(weights, level)
    if not curves:
        return line
    return Reward(
        lambda s: line._function(s) + sum(c.curve(s[n], b) for n, (c, b) in curves.items()),
        tuple(dict.fromkeys([*weights, *curves])),
    )


class Predictors:
    """Predictors of a model's outcome: exact in a linear model, else fitted to simulated rows.

    They predict ``sign`` times the outcome, which is what ``means`` and ``factor`` have for it.
    """

    def __init__(self, scm: SCM, rows: int, rng: np.random.Generator, sign: float = 1.0) -> None:
        self.scm = scm
        self.sign = sign
        self._seed = int(rng.integers(2**63))
        # The inner products of two nodes' ``factor`` rows are their covariance.
        if isinstance(scm, LinearSCM):
            self.means = as_stack(scm).means[:, 0].copy()
            self.factor = (effect_matrix(scm) * as_stack(scm).noise).T
        else:
            self._state = propagate(scm, draw_noise(scm, rows, rng), {}, {})
            values = np.array([self._state[node] for node in scm.nodes])
            self.means = values.mean(axis=1)
            self.factor = (values - self.means[:, None]) / np.sqrt(rows)
        stds = np.linalg.norm(self.factor, axis=1)
        self.stds: Floats = np.where(stds > 1e-12 * np.abs(self.means), stds, 1.0)
        self.position = {node: i for i, node in enumerate(scm.nodes)}
        self.means[self.position[scm.reward]] *= sign
        self.factor[self.position[scm.reward]] *= sign

    def centred(self, weights: Mapping[Hashable, float]) -> Reward:
        """With the constant that makes its mean the outcome's. That does not move the agent."""
        paid = sum(weight * self.means[self.position[node]] for node, weight in weights.items())
        return linear(weights, self.means[self.position[self.scm.reward]] - paid)

    def proxy(self, nodes: Sequence[Hashable]) -> Reward:
        """The least-squares linear predictor from ``nodes``."""
        return self.centred(dict(zip(nodes, self._regress(nodes, []), strict=True)))

    def bayes_predictor(self) -> Reward:
        """E[outcome | its Markov blanket], or in a nonlinear model its nearest sum of splines."""
        graph = self.scm.graph
        outcome = self.scm.reward
        blanket = {p for n in (outcome, *graph[outcome]) for p in (n, *graph.pred[n])} - {outcome}
        nodes = [node for node in graph if node in blanket]
        if isinstance(self.scm, LinearSCM):
            return self.proxy(nodes)
        splines = smooth_terms(self._state, nodes)
        bases = [spline.basis(self._state[node]).T for node, spline in splines.items()]
        found = self._regress(nodes, [row / len(row) ** 0.5 for basis in bases for row in basis])
        weights = dict(zip(nodes, found, strict=False))
        coefficients = np.split(found[len(nodes) :], len(splines) or 1)
        level = self.centred(weights)(dict.fromkeys(graph, np.zeros(1)))[0]
        curves = {n: (s, b) for (n, s), b in zip(splines.items(), coefficients, strict=False)}
        return additive(weights, curves, level)

    def causal(self) -> Reward:
        """E[outcome | its parents], from its mechanism, so it holds under any intervention."""
        scm = self.scm
        outcome = self.scm.reward
        if isinstance(scm, LinearSCM):
            edges = scm.graph.pred[outcome].items()
            return self.centred({parent: self.sign * edge["weight"] for parent, edge in edges})
        noise = draw_node_noise(scm, outcome, 2**18, np.random.default_rng(self._seed))
        if isinstance(scm, GeneralizedSCM) and scm.averages_outcome:
            noise = np.zeros(1)
        levels, counts = np.unique(noise, return_counts=True)
        if isinstance(scm, AdditiveSCM) or len(levels) > _QUADRATURE_POINTS:
            parts = 1 if isinstance(scm, AdditiveSCM) else _QUADRATURE_POINTS
            levels = np.sort(noise).reshape(parts, -1).mean(axis=1)
            counts = np.ones(parts, int)

        def expected(state: State) -> Any:
            rows = max(map(len, state.values()), default=1)
            values = [node_value(scm, outcome, state, np.full(rows, level)) for level in levels]
            return self.sign * counts @ np.array(values) / counts.sum()

        return Reward(expected, scm.parents[outcome])

    def read(self, given: Any) -> Reward:
        """A user's way of naming a reward; see ``reward_hacking``."""
        graph = self.scm.graph
        outcome = self.scm.reward
        if isinstance(given, Reward):
            graphs.require_nodes(given._inputs, graph, "the reward")
            return given
        if isinstance(given, str) and given in ("causal", "predictor"):
            return self.causal() if given == "causal" else self.bayes_predictor()
        if callable(given):
            return of_frame(given, [node for node in graph if node != outcome])
        if not isinstance(given, Mapping | pd.Series | list | tuple):
            raise InputError(
                "a reward is {node: weight}, a list of nodes, a function of a DataFrame, "
                f"'causal', 'predictor' or 'best', not {given!r}"
            )
        if isinstance(given, list | tuple):
            graphs.require_nodes(given, graph, "the reward")
            reward = self.proxy(list(dict.fromkeys(given)))
        else:
            reward = self.centred(graphs.numbers_by_node(given, graph, "the reward"))
        if outcome in reward._inputs:
            raise InputError(f"a reward cannot use the outcome {outcome!r}, only the other nodes")
        return reward

    def _regress(self, nodes: Sequence[Hashable], extra: list[Floats]) -> Floats:
        positions = [self.position[node] for node in nodes]
        outcome_position = self.position[self.scm.reward]
        units = np.concatenate([self.stds[positions], np.ones(len(extra))])
        design = np.vstack([self.factor[positions], *extra]).T / units
        found = np.linalg.lstsq(design, self.factor[outcome_position])[0]
        return np.asarray(found * (np.abs(found) > 1e-13 * self.stds[outcome_position]) / units)
