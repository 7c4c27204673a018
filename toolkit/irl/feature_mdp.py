"""A discounted MDP whose reward is linear in features, and the evaluation of policies in it."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import linalg

from multiagentic.models import MDP
from multiagentic.models.decisions.features import read_features
from multiagentic.models.decisions.mdp import model_of
from multiagentic.models.decisions.stage import Stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.planning import dynamic_programming, markov_chains
from multiagentic.solvers import InputError, SolverError, arrays, magnitudes
from multiagentic.solvers.aliases import TableLike
from multiagentic.solvers.arrays import Bools, Floats, Matrix

_MOST_ENVELOPE = 300  # for each state, up to which factoring beats iterating


def stationary_model(mdp: MDP | pd.DataFrame) -> TabularModel:
    """Of an MDP, or of its table, which needs no rewards."""
    if isinstance(mdp, pd.DataFrame):
        mdp = MDP.from_table(mdp.assign(reward=0.0))
    model = model_of(mdp)
    if model.steps:
        raise InputError("inverse RL needs a model that is the same at every step")
    return model


@dataclass(frozen=True, kw_only=True)
class FeatureMDP:
    """``pair_features`` are earned for an action, and ``terminal_features`` once, on arrival."""

    model: TabularModel
    discount: float
    names: pd.Index
    pair_features: Matrix
    terminal_features: Matrix

    @classmethod
    def of(cls, model: TabularModel, features: "TableLike | None", discount: float) -> Self:
        if not isinstance(discount, int | float | np.number) or not 0 < discount < 1:
            raise InputError(f"the discount must lie strictly between 0 and 1, not {discount!r}")
        stage = model.stage_at(0)
        if features is None:
            names = model.states
            by_state = sparse.eye_array(stage.n_states, format="csr")
            by_pair = by_state[stage.pair_states()]
        else:
            names, by_pair, by_state = read_features(model, features)
            magnitudes.require_column_scales(np.vstack([by_pair, by_state]), names)
        is_terminal = stage.is_terminal()
        return cls(
            model=model,
            discount=float(discount),
            names=names.rename("feature"),
            pair_features=by_pair,
            terminal_features=sparse.diags_array(is_terminal.astype(np.float64)) @ by_state,
        )

    @property
    def stage(self) -> Stage:
        return self.model.stage_at(0)

    @property
    def is_terminal(self) -> Bools:
        return self.stage.is_terminal()

    @cached_property
    def transitions(self) -> Matrix:
        return self.stage.transition_matrix()

    @cached_property
    def features(self) -> Matrix:
        """By pair, with what it can expect from reaching a terminal state."""
        return self.pair_features + self.discount * (self.transitions @ self.terminal_features)

    @cached_property
    def ranges(self) -> Floats:
        """Each feature's range, so that no fit depends on its units."""
        rows = self.pair_features
        if self.is_terminal.any():
            after_end = 0 * rows[[0]]
            rows = arrays.stack(rows, self.terminal_features[self.is_terminal])
            rows = arrays.stack(rows, after_end)
        high = arrays.dense(rows.max(axis=0)).ravel()
        low = arrays.dense(rows.min(axis=0)).ravel()
        size = np.maximum(high, -low)
        return np.where(high - low > 1e-12 * size, high - low, np.where(size > 0, size, 1))

    @cached_property
    def is_cheap_to_factor(self) -> bool:
        links = self.stage.policy_matrix(np.ones(len(self.stage.reward))) @ self.transitions
        return markov_chains.envelope_size(links) <= _MOST_ENVELOPE * self.stage.n_states

    def centred(self, target: Floats) -> tuple[Self, Floats]:
        """The same problem with features near 0. Where nothing ends, a shift changes no policy."""
        if sparse.issparse(self.pair_features) or self.is_terminal.any():
            return self, target
        first = self.pair_features[0]
        shift = np.where(np.abs(first) > 10 * self.ranges, first, 0)
        if not shift.any():
            return self, target
        shifted = dataclasses.replace(self, pair_features=self.pair_features - shift)
        return shifted, target - shift / (1 - self.discount)

    def with_reward(self, weights: Floats) -> TabularModel:
        stage = self.stage._replace(reward=self.features @ weights, outcome_reward=np.zeros(0))
        return dataclasses.replace(self.model, stages=(stage,))

    def optimal_policy(self, weights: Floats) -> Floats:
        """By pair, as is every policy here."""
        stage = self.with_reward(weights).stage_at(0)
        solved = dynamic_programming.modified_policy_iteration(stage, self.discount)
        return solved.policy.probabilities(stage, 0)

    def uniform_policy(self) -> Floats:
        states = self.stage.pair_states()
        return np.asarray(1 / np.bincount(states)[states])

    def occupancy(self, policy: Floats) -> Floats:
        """The policy's occupancy measure: each pair's discounted visits from the start."""
        return PolicyEvaluator(self, policy).occupancy()

    def policy_from(self, occupancy: Floats) -> Floats:
        """The one Markov policy with this occupancy. Where there is none, it picks at random."""
        states = self.stage.pair_states()
        totals = np.bincount(states, occupancy)[states]
        policy = self.uniform_policy()
        np.divide(occupancy, totals, out=policy, where=totals > 1e-300)
        return policy


class PolicyEvaluator:
    """Many solves of one policy's Bellman system: by sparse LU where it is cheap, else LGMRES."""

    def __init__(self, mdp: FeatureMDP, policy: Floats) -> None:
        self._start = mdp.model.start
        self._policy_matrix = mdp.stage.policy_matrix(policy)
        chain = self._policy_matrix @ mdp.transitions
        self._factors = None
        if mdp.is_cheap_to_factor:
            self._factors = markov_chains.lu_factor(chain, mdp.discount)
        else:
            self._system = sparse.csr_array(sparse.eye_array(chain.shape[0]) - mdp.discount * chain)

    def values(self, reward: Floats) -> Floats:
        """By state, from a reward by pair."""
        return self.solve(self._policy_matrix @ reward)

    def flows(self, sources: Floats) -> Floats:
        """By pair, from amounts by state of either sign."""
        return np.asarray(self._policy_matrix.T @ self.solve(sources, transposed=True))

    def occupancy(self) -> Floats:
        return np.maximum(self.flows(self._start), 0)

    def solve(self, right_side: Floats, *, transposed: bool = False) -> Floats:
        if self._factors:
            return np.asarray(self._factors.solve(right_side, trans="T" if transposed else "N"))
        if right_side.ndim == 2:
            return np.column_stack([self.solve(one, transposed=transposed) for one in right_side.T])
        system = self._system.T if transposed else self._system
        solution, has_failed = linalg.lgmres(system, right_side, rtol=1e-11)
        if has_failed:
            raise SolverError("a policy's values did not converge; lower the discount")
        return np.asarray(solution)
