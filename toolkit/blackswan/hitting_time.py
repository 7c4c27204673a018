"""The hitting time of some outcomes under a policy.

Probabilities are only added and multiplied, so tiny ones keep their digits.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.stage import Stage
from multiagentic.planning import markov_chains
from multiagentic.planning.kernels import forward_occupancy
from multiagentic.solvers.arrays import Bools, Floats, Matrix

MOST_DENSE = 600  # states
_MOST_SQUARINGS = 400
_MOST_KEPT = 3 * 10**7  # numbers, over all the powers
_MOST_WORK = 2 * 10**9  # transitions read


class _TransientChain(NamedTuple):
    """The states from which a hit can come. A step stays among them, hits, or escapes for good."""

    transitions: Matrix
    start: Floats
    hits: Floats
    escapes: Floats


class HittingTime:
    """The distribution of the steps to the first hit, which is known up to ``last_known_step``.

    ``mean`` is infinite if a hit is not certain, and NaN if it is not known. ``least_hazard`` is
    the lowest probability of a hit in one step, over the states that can come before the first.

    A small chain is squared again and again. A large one is stepped until it is quasi-stationary,
    after which the tail is geometric.
    """

    def __init__(
        self, stage: Stage, start: Floats, policy: TabularPolicy, is_hit: Bools, horizon: int | None
    ) -> None:
        self.mean = math.inf
        self.least_hazard = 1.0
        self.last_known_step = math.inf
        self._start = start
        self._powers: list[tuple[Floats, Floats]] = []  # transitions and hits over 1, 2, 4, … steps
        self._cdf = np.zeros(1)  # by step, where there are no powers
        self._tail_mass = 0.0
        self._tail_rate = 0.0
        # A hit leaves the process, and its probability is the reward.
        killed = stage._replace(
            reward=np.add.reduceat(stage.probability * is_hit, stage.entry_offsets[:-1]),
            probability=np.where(is_hit, 0.0, stage.probability),
        )
        if horizon:
            self._over_horizon(killed, policy, horizon)
        else:
            self._without_horizon(killed, policy)

    def cdf(self, steps: int) -> float:
        """The probability of a hit within so many steps; NaN past the last that is known."""
        if steps > self.last_known_step:
            return math.nan
        if self._powers:
            steps = min(steps, 2 ** len(self._powers) - 1)
            mass, total = self._start, 0.0
            for bit, (power, hits) in enumerate(self._powers):
                if steps >> bit & 1:
                    total += float(mass @ hits)
                    mass = mass @ power
            return float(min(total, 1))
        if steps < len(self._cdf):
            return float(min(self._cdf[steps], 1))
        beyond = steps - len(self._cdf) + 1
        share = -math.expm1(beyond * math.log1p(-min(self._tail_rate, 1 - 1e-16)))
        return float(min(self._cdf[-1] + self._tail_mass * share, 1))

    def _over_horizon(self, killed: Stage, policy: TabularPolicy, horizon: int) -> None:
        mass, cdf = self._start.copy(), [0.0]
        states = killed.pair_states()
        for step in range(horizon):
            probabilities = policy.probabilities(killed, step)
            hazards = np.bincount(states, probabilities * killed.reward, killed.n_states)
            self.least_hazard = min(self.least_hazard, hazards[mass > 0].min(initial=1))
            arrived = np.zeros(len(mass))
            hit = forward_occupancy(killed, None, probabilities, mass, arrived, None, 0)
            cdf.append(cdf[-1] + hit)
            mass = arrived
        self._cdf = np.array(cdf)
        if not mass.any() and cdf[-1] >= 1 - 1e-12:
            self.mean = float((1 - self._cdf[:-1]).sum())

    def _without_horizon(self, killed: Stage, policy: TabularPolicy) -> None:
        policy_matrix = killed.policy_matrix(policy.probabilities(killed, 0))
        hits = policy_matrix @ killed.reward
        transitions = policy_matrix @ killed.transition_matrix()
        transitions.eliminate_zeros()
        from_start = markov_chains.distances_to(sparse.csr_array(transitions.T), self._start > 0)
        is_reached = np.isfinite(from_start)
        can_hit = is_reached & np.isfinite(markov_chains.distances_to(transitions, hits > 0))
        self.least_hazard = float(hits[is_reached].min())
        chain = _TransientChain(
            transitions=transitions[can_hit][:, can_hit],
            start=self._start[can_hit],
            hits=hits[can_hit],
            escapes=(transitions @ (~can_hit).astype(np.float64))[can_hit],
        )
        mean = self._by_squaring(chain) if can_hit.sum() <= MOST_DENSE else self._by_stepping(chain)
        if (can_hit == is_reached).all():
            self.mean = mean

    def _by_squaring(self, chain: _TransientChain) -> float:
        self._start = chain.start
        power, hits, escapes = chain.transitions.toarray(), chain.hits, chain.escapes
        time = np.ones(len(hits))
        for _ in range(min(_MOST_SQUARINGS, _MOST_KEPT // max(1, power.size))):
            # Rounding would let the rows drift from their true sums, by more than a tiny hit.
            totals = power.sum(axis=1) + hits + escapes
            power = np.where(power > 1e-150, power / totals[:, None], 0)
            self._powers.append((power, hits))
            hits = hits + power @ hits
            escapes = escapes + power @ escapes
            time = time + power @ time
            power = power @ power
            if not power.any():
                return float(chain.start @ time)
        self.last_known_step = 2 ** len(self._powers) - 1
        return math.nan

    def _by_stepping(self, chain: _TransientChain) -> float:
        transposed = sparse.csr_array(chain.transitions.T)
        mass, cdf = chain.start, [0.0]
        mean = 0.0
        for step in itertools.count(1):
            surviving = mass.sum()
            mean += surviving
            hit = float(mass @ chain.hits)
            cdf.append(cdf[-1] + hit)
            arrived = transposed @ mass
            left = arrived.sum()
            if left <= 1e-18 * cdf[-1]:
                break
            rate = (hit + mass @ chain.escapes) / surviving
            if step % 10 == 0 and rate and _is_proportional(arrived, mass):
                self._tail_mass = left * hit / surviving / rate
                self._tail_rate = rate
                mean += left / rate
                break
            if step * (chain.transitions.nnz + 20_000) > _MOST_WORK:
                self.last_known_step = step
                mean = _mean_by_regeneration(chain, int(mass.argmax()))
                break
            mass = arrived
        self._cdf = np.array(cdf)
        return float(mean)


def _is_proportional(new: Floats, old: Floats) -> bool:
    total = old.sum()
    return bool((np.abs(new * (total / new.sum()) - old) <= 1e-12 * old + 1e-40 * total).all())


def _mean_by_regeneration(chain: _TransientChain, hub: int) -> float:
    """The mean wait for a certain hit, from the excursions that end in one or at the state ``hub``.

    Those are short however rare a hit is, so their linear system is well conditioned.
    """
    size = len(chain.start)
    excursions = sparse.csr_array(chain.transitions * (np.arange(size) != hub))
    if not markov_chains.can_factor(excursions):
        return math.nan
    try:
        factors = markov_chains.lu_factor(excursions, 1)
        lengths, hits = factors.solve(np.c_[np.ones(size), chain.hits]).T
    except RuntimeError:  # singular: some excursions never end, as far as rounding can tell
        return math.nan
    if not (lengths.min() > 0 and lengths.max() < 1e10 and hits[hub] > 1e-290):
        return math.nan
    return float(chain.start @ (lengths + (1 - hits) * lengths[hub] / hits[hub]))
