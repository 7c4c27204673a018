"""An agent in a model, or in each draw of a posterior: what it does when paid a reward.

In a linear model a shift ``a`` moves the nodes by ``B a``. A linear reward ``w`` has the gradient
``Bᵀw`` in ``a``, and ``Bᵀ(w − e_outcome)`` carries both the noise and the action into its error.
"""

import dataclasses
import functools
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from multiagentic.incentives import rewards
from multiagentic.incentives.agent import ActionSet, Agent, actionable_prices
from multiagentic.incentives.frank_wolfe import PiecewisePolicy, SampleAverageProblem
from multiagentic.incentives.hacking import Hacking
from multiagentic.incentives.posterior import SCMFit
from multiagentic.incentives.rewards import Predictors, Reward
from multiagentic.models import SCM, LinearSCM
from multiagentic.models.causal import identification
from multiagentic.models.causal.fitted import GeneralizedSCM
from multiagentic.models.causal.graphs import node_index
from multiagentic.models.causal.linear import LinearStack, as_stack
from multiagentic.models.causal.scm import State, draw_noise
from multiagentic.solvers import InputError, arrays, magnitudes, registry
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.results import warn

_ROWS = 20_000
_CHECKED = 5  # draws whose actions are kept for verify()


class BestResponseSolver:
    """``scm`` is the model or the posterior mean. Standard rewards and units come from it."""

    def __init__(
        self,
        model: SCM | SCMFit,
        agent: Agent | None,
        solver: str | None = None,
        draws: int | None = None,
        rows: int | None = None,
        rng: Seed = None,
        minimize: bool = False,
    ) -> None:
        if not isinstance(model, SCM | SCMFit) or not isinstance(agent, Agent | None):
            raise InputError("give a causal model or a fit_scm() result, and agent=Agent(...)")
        registry.named(solver)  # a closed form uses none, but a wrong name is still refused
        self.fit = model if isinstance(model, SCMFit) else None
        agent = agent or Agent()
        self._movable = list(actionable_prices(agent, model.graph, model.reward))
        if self.fit:
            declared = self.fit._regressions.specification.graph
            is_in_doubt = self.fit._regressions.hidden or self.fit._regressions.assigned
            for node in self._movable if is_in_doubt else ():
                for effect in nx.descendants(declared, node):
                    identification.require_identified(self.fit._regressions, node, effect, declared)
        self.scm = self._for_agent(model.scm() if isinstance(model, SCMFit) else model)
        self.sign = -1.0 if minimize else 1.0
        self.solver = solver
        self._count = None if draws is None else arrays.whole(draws, "draws")
        self._rows = None if rows is None else arrays.whole(rows, "rows", least=100)
        self._standard_results: dict[str, Hacking] = {}
        self._rng = arrays.generator(rng)
        self.predictors = Predictors(self.scm, _ROWS, self._rng, self.sign)
        self.action_set = ActionSet(agent, self.scm, self.predictors.stds, solver)
        self.is_linear = isinstance(self.scm, LinearSCM)
        self.outcome = rewards.linear({self.scm.reward: self.sign})

    @functools.cached_property
    def stack(self) -> LinearStack:
        if self.fit is None:
            assert isinstance(self.scm, LinearSCM)
            return as_stack(self.scm)
        return self.fit._regressions.stack(self.fit._draws[self._solved_draws])

    @functools.cached_property
    def outcome_gradient(self) -> Floats:
        """The outcome's gradient in the nodes that the agent can change."""
        return self.gradient(self.vector(self.outcome))[self.action_set.positions]

    @functools.cached_property
    def best_gains(self) -> Floats:
        actions = self.action_set.best_response(self.outcome_gradient)
        return self._attainable((self.outcome_gradient * actions).sum(axis=0))

    def vector(self, reward: Reward) -> Floats:
        return np.array([(reward.weights or {}).get(node, 0.0) for node in self.scm.nodes])

    def gradient(self, weights: Floats, stack: LinearStack | None = None) -> Floats:
        """``Bᵀw``, with 0 where paths cancel, so that rounding never steers the agent."""
        stack = stack or self.stack
        gradient = stack.backward(weights)
        absolute = dataclasses.replace(stack, weights=self._absolute_weights)
        rounding = absolute.backward(1e-13 * np.abs(weights))
        gradient[np.abs(gradient) < rounding] = 0
        return gradient

    def evaluate(self, given: Any) -> Hacking:
        """Evaluate a reward as the user gave it. The standard ones are worked out once."""
        if not isinstance(given, str):
            return self.evaluate_reward(self.predictors.read(given))
        if given not in self._standard_results:
            self._standard_results[given] = self.evaluate_reward(self.predictors.read(given))
        return self._standard_results[given]

    def evaluate_reward(self, reward: Reward) -> Hacking:
        if self.is_linear and reward.weights is not None:
            return self._in_closed_form(reward)
        return self._numerically(reward)

    def _for_agent(self, scm: SCM) -> SCM:
        return scm.for_agent(self._movable) if isinstance(scm, GeneralizedSCM) else scm

    def _risk(self, reward: Reward, scm: SCM, state: State) -> float:
        error = float(np.mean((reward(state) - self.outcome(state)) ** 2))
        return error + scm.lost_variance(state) if isinstance(scm, GeneralizedSCM) else error

    def _in_closed_form(self, reward: Reward) -> Hacking:
        """Only the ancestors of the reward and of the outcome matter, and they may be few."""
        weights = self.vector(reward)
        best_gains = self.best_gains
        error = weights - self.vector(self.outcome)
        used = np.flatnonzero(np.logical_or(weights, error)).tolist()
        # A user's cost may tie any node to them.
        needed = used + self.action_set.positions if self.action_set.convex else used
        kept, stack = self.stack.ancestral_submodel(needed)
        _, rows, within = np.intersect1d(self.action_set.positions, kept, return_indices=True)
        action_set = self.action_set.restricted_to(rows)
        outcome_gradient = self.outcome_gradient[rows]
        gradient = self.gradient(weights[kept], stack)[within]
        error_loadings = stack.backward(error[kept])
        actions = action_set.best_response(gradient, outcome_gradient)
        error_loadings *= stack.noise
        variance = np.einsum("ij,ij->j", error_loadings, error_loadings)
        bias = error[used] @ self.stack.means[used]
        bias += reward(dict.fromkeys(self.scm.nodes, np.zeros(1)))
        gains, paid = (np.einsum("ij,ij->j", one, actions) for one in (outcome_gradient, gradient))
        notes = []
        if action_set.is_linear:
            is_tied = action_set.maximizers(gradient).sum(axis=0) > 1
            if (is_tied & (paid > 0)).any():
                notes.append("Several actions pay the same; the worst for the outcome is taken.")
        models = (
            [functools.partial(self.fit.scm, draw=k) for k in self._solved_draws[:_CHECKED]]
            if self.fit
            else [lambda: self.scm]
        )
        degrees = np.maximum(1 - gains / best_gains, 0)  # below 0 only by rounding
        padded = np.zeros((len(self.action_set.nodes), 2 + min(len(gains), _CHECKED)))
        means = actions.mean(axis=1), action_set.effort(actions).mean(axis=1)
        padded[rows] = np.column_stack([*means, actions[:, :_CHECKED]])
        return self._result(
            reward,
            degrees,
            gains,
            best_gains,
            variance + bias**2,
            variance + (bias + paid - gains) ** 2,
            padded[:, 0],
            padded[:, 1],
            notes,
            optimality="global",
            _checked_actions=padded[:, 2:],
            _models=models,
            _policy=None if self.fit else PiecewisePolicy(padded[:, 2:], action_set.observed),
        )

    def _numerically(self, reward: Reward) -> Hacking:
        found = []
        policies = []
        for problem, (first_best_converged, best) in zip(
            self._sample_problems, self._first_best, strict=True
        ):
            policy = problem.respond(reward)
            policies.append(policy)
            actions = policy.act(problem.before)
            after = problem.after(actions)
            gained = self.outcome(after) - self.outcome(problem.before)
            best = max(best, gained, key=np.mean)
            risks = (self._risk(reward, problem.scm, state) for state in (problem.before, after))
            means = (one.mean(axis=1) for one in (actions, self.action_set.effort(actions)))
            has_converged = policy.converged and first_best_converged
            found.append((gained.mean(), best.mean(), *risks, *means, has_converged))
        gains, best_gains, risk, after_risk, action, effort, converged = map(
            np.array, zip(*found, strict=True)
        )
        degrees = 1 - gains / self._attainable(best_gains)
        margin = 1.96 * np.std(gained - (1 - degrees[0]) * best) / len(best) ** 0.5 / best_gains[0]
        notes = []
        if not all(converged):
            notes.append("The search for the best response stopped before it settled.")
        warn(*notes)
        return self._result(
            reward,
            degrees,
            gains,
            best_gains,
            risk,
            after_risk,
            action.mean(axis=0),
            effort.mean(axis=0),
            notes,
            margin=0.0 if self.fit else margin,
            optimality="local",
            _models=[],
            _checked_actions=np.hstack([policy.actions for policy in policies[:_CHECKED]]),
            _policy=None if self.fit else policies[0],
        )

    def _result(
        self,
        reward: Reward,
        degrees: Floats,
        gains: Floats,
        best_gains: Floats,
        risk: Floats,
        risk_after: Floats,
        actions: Floats,
        effort: Floats,
        notes: list[str],
        margin: float = 0.0,
        **rest: Any,
    ) -> Hacking:
        low, high = np.quantile(degrees, [0.025, 0.975]) + np.array([-margin, margin])
        action, share = (
            pd.Series(one + 0.0, self._index).reindex(self._observed_index, fill_value=0.0)
            for one in (actions, effort)
        )
        return Hacking(
            reward=reward,
            degree=float(degrees.mean()),
            interval=(float(low), float(high)),
            gain=float(gains.mean()),
            best_gain=float(best_gains.mean()),
            risk=float(risk.mean()),
            risk_after=float(risk_after.mean()),
            action=action.rename("action"),
            effort=share.rename("effort"),
            draws=len(degrees) if self.fit else None,
            notes=tuple(notes),
            _scm=self.scm,
            _sign=self.sign,
            _action_set=self.action_set,
            **rest,
        )

    def _attainable(self, gains: Floats) -> Floats:
        if not (gains > 1 / magnitudes.SQUARED).all():
            moves = "raises" if self.sign > 0 else "lowers"
            where = ", in some draws of the posterior" if gains.max() > 0 else ""
            raise InputError(
                f"nothing that the agent can change {moves} {self.scm.reward!r}{where}, so no "
                "reward helps and the degree of hacking is undefined"
            )
        return gains

    @functools.cached_property
    def _index(self) -> pd.Index:
        return node_index(self.action_set.nodes)

    @functools.cached_property
    def _observed_index(self) -> pd.Index:
        return node_index(self.action_set.observed)

    @functools.cached_property
    def _absolute_weights(self) -> Floats:
        return np.abs(self.stack.weights)

    @functools.cached_property
    def _solved_draws(self) -> list[int]:
        """The draws that get an exact answer; a user's cost takes a solve for each."""
        assert self.fit
        return self.fit._thinned(self._count or (200 if self.action_set.convex else 10**9))

    @functools.cached_property
    def _sample_problems(self) -> list[SampleAverageProblem]:
        models = [self.scm]
        rows = self._rows or _ROWS
        if self.fit:
            drawn = self.fit._thinned(self._count or 100)
            models = [self._for_agent(self.fit.scm(draw=k)) for k in drawn]
            has_steps = isinstance(self.scm, GeneralizedSCM) and self.scm.has_steps
            rows = self._rows or (5000 if self.action_set.agent.adaptive or has_steps else 500)
        stds = self.predictors.stds
        return [
            SampleAverageProblem(m, draw_noise(m, rows, self._rng), self.action_set, stds)
            for m in models
        ]

    @functools.cached_property
    def _first_best(self) -> list[tuple[bool, Floats]]:
        """Whether the search converged, and each row's gain, if the agent were paid the outcome."""
        found = []
        for problem in self._sample_problems:
            policy = problem.respond(self.outcome)
            after = problem.after(policy.act(problem.before))
            found.append((policy.converged, self.outcome(after) - self.outcome(problem.before)))
        return found
