"""An agent in a model, or in each draw of a posterior: what it does when paid a reward.

In a linear model a shift ``a`` moves the nodes by ``B a``. A linear reward ``w`` has the slopes
``Bᵀw`` in ``a``, and ``Bᵀ(w − e_outcome)`` carries both the noise and the action into its error.
"""

import dataclasses
import functools
import warnings
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.incentives import rewards
from multiagentic.incentives.agent import Agent, Moves
from multiagentic.incentives.climbing import Policy, Population
from multiagentic.incentives.fit import SCMFit
from multiagentic.incentives.hacking import Hacking
from multiagentic.incentives.rewards import Predictors, Reward
from multiagentic.models import SCM, LinearSCM
from multiagentic.models.causal.graphs import node_index
from multiagentic.models.causal.linear import LinearDraws
from multiagentic.solvers import InputError, ResultWarning, arrays, registry
from multiagentic.solvers.arrays import Floats, Seed

_ROWS = 20_000
_CHECKED = 5  # draws whose actions are kept for verify()


class Setting:
    """``scm`` is the model or the posterior mean. Standard rewards and units come from it."""

    def __init__(
        self,
        model: SCM | SCMFit,
        agent: Agent | None,
        solver: str | None = None,
        draws: int | None = None,
        rows: int | None = None,
        rng: Seed = None,
    ) -> None:
        if not isinstance(model, SCM | SCMFit) or not isinstance(agent, Agent | None):
            raise InputError("give a causal model or a fit_scm() result, and agent=Agent(...)")
        registry.named(solver)  # a closed form uses none, but a wrong name is still refused
        self.fit = model if isinstance(model, SCMFit) else None
        self.scm, self.solver = model.scm() if isinstance(model, SCMFit) else model, solver
        self._count = None if draws is None else arrays.whole(draws, "draws")
        self._rows = None if rows is None else arrays.whole(rows, "rows", least=100)
        self._named: dict[str, Hacking] = {}
        self._rng = arrays.generator(rng)
        self.predictors = Predictors(self.scm, _ROWS, self._rng)
        self.moves = Moves(agent or Agent(), self.scm, self.predictors.spreads, solver)
        self.is_linear = isinstance(self.scm, LinearSCM)
        self.outcome = rewards.linear({self.scm.reward: 1.0})

    @functools.cached_property
    def stack(self) -> LinearDraws:
        if self.fit is None:
            assert isinstance(self.scm, LinearSCM)
            return self.scm._draws
        draws = {name: drawn[self._solved] for name, drawn in self.fit._draws.items()}
        return self.fit._equations.stack(draws)

    @functools.cached_property
    def goal(self) -> Floats:
        """The outcome's slope in each movable node."""
        return self.slopes(self.vector(self.outcome))[self.moves.places]

    @functools.cached_property
    def best_gains(self) -> Floats:
        return self._attainable((self.goal * self.moves.best(self.goal)).sum(axis=0))

    def vector(self, reward: Reward) -> Floats:
        return np.array([(reward.weights or {}).get(node, 0.0) for node in self.scm.nodes])

    def slopes(self, weights: Floats, stack: LinearDraws | None = None) -> Floats:
        """``Bᵀw``, with 0 where paths cancel, so that rounding never steers the agent."""
        stack = stack or self.stack
        slopes = stack.backward(weights)
        paths = dataclasses.replace(stack, weights=self._sizes).backward(1e-13 * np.abs(weights))
        slopes[np.abs(slopes) < paths] = 0
        return slopes

    def judge(self, given: Any) -> Hacking:
        """Assess a reward as the user gave it. The standard ones are worked out once."""
        if not isinstance(given, str):
            return self.assess(self.predictors.read(given))
        if given not in self._named:
            self._named[given] = self.assess(self.predictors.read(given))
        return self._named[given]

    def assess(self, reward: Reward) -> Hacking:
        if self.is_linear and reward.weights is not None:
            return self._exactly(reward)
        return self._numerically(reward)

    def _exactly(self, reward: Reward) -> Hacking:
        """Only the ancestors of the reward and of the outcome matter, and they may be few."""
        weights, bests = self.vector(reward), self.best_gains
        error = weights - self.vector(self.outcome)
        used = np.flatnonzero(np.logical_or(weights, error)).tolist()
        # A user's cost may tie any node to them.
        kept, stack = self.stack.upstream(used + self.moves.places * bool(self.moves.convex))
        _, rows, within = np.intersect1d(self.moves.places, kept, return_indices=True)
        moves, goal = self.moves.among(rows), self.goal[rows]
        slopes, carried = self.slopes(weights[kept], stack)[within], stack.backward(error[kept])
        actions = moves.best(slopes, goal)
        carried *= stack.noise
        variance = np.einsum("ij,ij->j", carried, carried)
        bias = error[used] @ self.stack.means[used]
        bias += reward(dict.fromkeys(self.scm.nodes, np.zeros(1)))
        gains, paid = (np.einsum("ij,ij->j", one, actions) for one in (goal, slopes))
        notes = []
        if moves.is_linear and ((moves.tops(slopes).sum(axis=0) > 1) & (paid > 0)).any():
            notes.append("Several actions pay the same; the worst for the outcome is taken.")
        models = (
            [functools.partial(self.fit.scm, draw=k) for k in self._solved[:_CHECKED]]
            if self.fit
            else [lambda: self.scm]
        )
        degrees = np.maximum(1 - gains / bests, 0)  # below 0 only by rounding
        whole = np.zeros((len(self.moves.nodes), 2 + min(len(gains), _CHECKED)))
        means = actions.mean(axis=1), moves.effort(actions).mean(axis=1)
        whole[rows] = np.column_stack([*means, actions[:, :_CHECKED]])
        return self._result(
            reward,
            degrees,
            gains,
            bests,
            variance + bias**2,
            variance + (bias + paid - gains) ** 2,
            whole[:, 0],
            whole[:, 1],
            notes,
            optimality="global",
            _kept=whole[:, 2:],
            _models=models,
            _policy=None if self.fit else Policy(whole[:, 2:], moves.observed),
        )

    def _numerically(self, reward: Reward) -> Hacking:
        outcome, found, policies = self.scm.reward, [], []
        for people, (ideal, best) in zip(self._populations, self._ideals, strict=True):
            policies.append(policy := people.respond(reward))
            after = people.after(actions := policy.act(people.before))
            gained = after[outcome] - people.before[outcome]
            best = max(best, gained, key=np.mean)
            risks = (np.mean((reward(s) - s[outcome]) ** 2) for s in (people.before, after))
            means = (one.mean(axis=1) for one in (actions, self.moves.effort(actions)))
            found.append((gained.mean(), best.mean(), *risks, *means, policy.settled and ideal))
        gains, bests, risk, after_risk, action, effort, settled = map(
            np.array, zip(*found, strict=True)
        )
        degrees = 1 - gains / self._attainable(bests)
        margin = 1.96 * np.std(gained - (1 - degrees[0]) * best) / len(best) ** 0.5 / bests[0]
        notes = ["The search for the best response stopped before it settled."] * (not all(settled))
        for note in notes:
            warnings.warn(note, ResultWarning, stacklevel=2)
        return self._result(
            reward,
            degrees,
            gains,
            bests,
            risk,
            after_risk,
            action.mean(axis=0),
            effort.mean(axis=0),
            notes,
            margin=0.0 if self.fit else margin,
            optimality="local",
            _models=[],
            _kept=np.hstack([policy.actions for policy in policies[:_CHECKED]]),
            _policy=None if self.fit else policies[0],
        )

    def _result(
        self,
        reward: Reward,
        degrees: Floats,
        gains: Floats,
        bests: Floats,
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
            pd.Series(one + 0.0, self._index).reindex(self._everyone, fill_value=0.0)
            for one in (actions, effort)
        )
        return Hacking(
            reward=reward,
            degree=float(degrees.mean()),
            interval=(float(low), float(high)),
            gain=float(gains.mean()),
            best_gain=float(bests.mean()),
            risk=float(risk.mean()),
            risk_after=float(risk_after.mean()),
            action=action.rename("action"),
            effort=share.rename("effort"),
            draws=len(degrees) if self.fit else None,
            notes=tuple(notes),
            _scm=self.scm,
            _moves=self.moves,
            **rest,
        )

    def _attainable(self, gains: Floats) -> Floats:
        if not (gains > 1e-150).all():
            raise InputError(
                f"nothing that the agent can change raises {self.scm.reward!r}, so no reward helps "
                "and the degree of hacking is undefined"
            )
        return gains

    @functools.cached_property
    def _index(self) -> pd.Index:
        return node_index(self.moves.nodes)

    @functools.cached_property
    def _everyone(self) -> pd.Index:
        return node_index(self.moves.observed)

    @functools.cached_property
    def _sizes(self) -> Floats:
        return np.abs(self.stack.weights)

    @functools.cached_property
    def _solved(self) -> list[int]:
        """The draws that get an exact answer; a user's cost takes a solve for each."""
        assert self.fit
        return self.fit._spaced(self._count or (200 if self.moves.convex else 10**9))

    @functools.cached_property
    def _populations(self) -> list[Population]:
        models, rows = [self.scm], self._rows or _ROWS
        if self.fit:
            models = [self.fit.scm(draw=k) for k in self.fit._spaced(self._count or 100)]
            rows = self._rows or (5000 if self.moves.agent.adaptive else 500)
        spreads = self.predictors.spreads
        return [Population(m, m._draw(rows, self._rng), self.moves, spreads) for m in models]

    @functools.cached_property
    def _ideals(self) -> list[tuple[bool, Floats]]:
        """Whether the search settled, and each row's gain, if the agent were paid the outcome."""
        found, outcome = [], self.scm.reward
        for people in self._populations:
            policy = people.respond(self.outcome)
            after = people.after(policy.act(people.before))
            found.append((policy.settled, after[outcome] - people.before[outcome]))
        return found
