"""Features of states and actions, and the discounted world in which policies earn them."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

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
from multiagentic.solvers.arrays import Floats, Matrix

_NARROW = 300  # the envelope for each state, up to which factoring beats iterating


def dynamics(mdp: MDP | pd.DataFrame) -> TabularModel:
    """Of a model, or of its table, which needs no rewards."""
    if isinstance(mdp, pd.DataFrame):
        mdp = MDP.from_table(mdp.assign(reward=0.0))
    if (model := model_of(mdp)).steps:
        raise InputError("inverse RL needs a model that is the same at every step")
    return model


@dataclass(frozen=True, kw_only=True)
class World:
    """``by_pair`` is earned for an action, and ``at_end`` once, on reaching a terminal state."""

    model: TabularModel
    discount: float
    names: pd.Index
    by_pair: Matrix
    at_end: Matrix

    @classmethod
    def of(cls, model: TabularModel, features: Any, discount: float) -> "World":
        if not isinstance(discount, int | float | np.number) or not 0 < discount < 1:
            raise InputError(f"the discount must lie strictly between 0 and 1, not {discount!r}")
        stage = model.stage_at(0)
        is_end = sparse.diags_array(1.0 * (np.diff(stage.pair_offsets) == 0))
        if features is None:
            names, by_state = model.states, sparse.eye_array(stage.n_states, format="csr")
            by_pair = by_state[stage.pair_states()]
        else:
            names, by_pair, by_state = read_features(model, features)
            magnitudes.require_column_scales(np.vstack([by_pair, by_state]), names)
        return cls(
            model=model,
            discount=float(discount),
            names=names.rename("feature"),
            by_pair=by_pair,
            at_end=is_end @ by_state,
        )

    @property
    def stage(self) -> Stage:
        return self.model.stage_at(0)

    @cached_property
    def matrix(self) -> Matrix:
        return self.stage.transition_matrix()

    @cached_property
    def features(self) -> Matrix:
        """By pair, with what it can expect from ending."""
        return self.by_pair + self.discount * (self.matrix @ self.at_end)

    @cached_property
    def units(self) -> Floats:
        """Each feature's range, so that no fit depends on its units."""
        both = self.by_pair
        if (is_end := np.diff(self.stage.pair_offsets) == 0).any():  # all is 0 after an end
            both = arrays.stack(arrays.stack(both, self.at_end[is_end]), 0 * both[[0]])
        high, low = (arrays.dense(one(axis=0)).ravel() for one in (both.max, both.min))
        size = np.maximum(high, -low)
        return np.where(high - low > 1e-12 * size, high - low, np.where(size > 0, size, 1))

    @cached_property
    def is_narrow(self) -> bool:
        links = self.stage.policy_matrix(np.ones(len(self.stage.reward))) @ self.matrix
        return markov_chains.envelope_size(links) <= _NARROW * self.stage.n_states

    def centred(self, target: Floats) -> tuple["World", Floats]:
        """The same problem with features near 0. Where nothing ends, a shift changes no policy."""
        if sparse.issparse(self.by_pair) or (np.diff(self.stage.pair_offsets) == 0).any():
            return self, target
        shift = np.where(np.abs(self.by_pair[0]) > 10 * self.units, self.by_pair[0], 0)
        if not shift.any():
            return self, target
        moved = dataclasses.replace(self, by_pair=self.by_pair - shift)
        return moved, target - shift / (1 - self.discount)

    def rewarded(self, weights: Floats) -> TabularModel:
        stage = self.stage._replace(reward=self.features @ weights, outcome_reward=np.zeros(0))
        return dataclasses.replace(self.model, stages=(stage,))

    def best(self, weights: Floats) -> tuple[Floats, Floats]:
        """The optimal policy for these weights, and its visits."""
        stage = self.rewarded(weights).stage_at(0)
        policy = dynamic_programming.modified_policy_iteration(
            stage, self.discount
        ).policy.probabilities(stage, 0)
        return policy, Chain(self, policy).visits(self.model.start)

    def policy_of(self, visits: Floats) -> Floats:
        """The one Markov policy with these visits. Where there are none, it picks at random."""
        owners = self.stage.pair_states()
        totals, even = np.bincount(owners, visits)[owners], 1 / np.bincount(owners)[owners]
        return np.asarray(np.divide(visits, totals, out=even, where=totals > 1e-300))


class Chain:
    """Many solves under one policy: by sparse factors where those are cheap, else by LGMRES."""

    def __init__(self, world: World, policy: Floats) -> None:
        self._mixer = world.stage.policy_matrix(policy)
        chain = self._mixer @ world.matrix
        self._factors = markov_chains.lu_factor(chain, world.discount) if world.is_narrow else None
        if not world.is_narrow:
            self._system = sparse.csr_array(
                sparse.eye_array(chain.shape[0]) - world.discount * chain
            )

    def values(self, reward: Floats) -> Floats:
        """By state, from a reward by pair."""
        return self.solve(self._mixer @ reward)

    def flows(self, start: Floats) -> Floats:
        """By pair, from amounts by state of either sign."""
        return np.asarray(self._mixer.T @ self.solve(start, "T"))

    def visits(self, start: Floats) -> Floats:
        return np.maximum(self.flows(start), 0)

    def solve(self, right: Floats, trans: str = "N") -> Floats:
        if self._factors:
            return np.asarray(self._factors.solve(right, trans=trans))
        system = self._system.T if trans == "T" else self._system
        found, has_failed = linalg.lgmres(system, right, rtol=1e-11)
        if has_failed:
            raise SolverError("a policy's values did not converge; lower the discount")
        return np.asarray(found)
