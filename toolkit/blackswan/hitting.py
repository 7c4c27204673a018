"""The time to the first of some outcomes. Chances are only added and multiplied, so tiny ones keep
their digits.
"""

import itertools
import math

import numpy as np
from scipy import sparse

from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.stage import Stage
from multiagentic.planning import markov_chains
from multiagentic.solvers.arrays import Bools, Floats, Matrix

MOST_DENSE, _MOST_DOUBLINGS, _MOST_KEPT, _EFFORT = 600, 400, 3 * 10**7, 2 * 10**9


class Hitting:
    """``mean`` is infinite if a hit is not certain, and NaN if it is not known. ``least`` is the
    lowest chance of a hit in one step, over the states that can come before the first. Chances
    are known up to the step ``last``.

    A small chain is squared again and again. A large one is stepped until its shape settles, after
    which the tail is geometric.
    """

    def __init__(
        self, stage: Stage, start: Floats, policy: TabularPolicy, is_hit: Bools, horizon: int | None
    ) -> None:
        hits = np.add.reduceat(stage.probability * is_hit, stage.entry_offsets[:-1])
        safe = stage._replace(probability=stage.probability * ~is_hit).transition_matrix()
        self._powers: list[tuple[Floats, Floats]] = []
        self._tail, self.mean, self.last = (0.0, 0.0), math.inf, math.inf
        if horizon:
            mass, found, self.least = start, [0.0], 1.0
            for step in range(horizon):
                mixer = stage.policy_matrix(policy.probabilities(stage, step))
                self.least = min(self.least, (mixer @ hits)[mass > 0].min(initial=1))
                found.append(found[-1] + (flows := mass @ mixer) @ hits)
                mass = flows @ safe
            self._found = np.array(found)
            self.mean = (
                math.inf
                if mass.any() or found[-1] < 1 - 1e-12
                else float((1 - self._found[:-1]).sum())
            )
            return
        mixer = stage.policy_matrix(policy.probabilities(stage, 0))
        chain, hits = mixer @ safe, mixer @ hits
        chain.eliminate_zeros()
        is_reached = np.isfinite(markov_chains.distances_to(sparse.csr_array(chain.T), start > 0))
        is_open = is_reached & np.isfinite(markov_chains.distances_to(chain, hits > 0))
        self.least, is_certain = float(hits[is_reached].min()), bool((is_open == is_reached).all())
        spared = (chain @ (1.0 * ~is_open))[is_open]
        own = chain[is_open][:, is_open], start[is_open], hits[is_open], spared
        mean = self._square(*own) if is_open.sum() <= MOST_DENSE else self._step(*own)
        self.mean = mean if is_certain else math.inf

    def within(self, steps: int) -> float:
        """NaN past the last step that is known."""
        if steps > self.last:
            return math.nan
        if self._powers:
            mass, found = self._start, 0.0
            for bit, (power, hits) in enumerate(self._powers):
                if min(steps, 2 ** len(self._powers) - 1) >> bit & 1:
                    mass, found = mass @ power, found + float(mass @ hits)
            return float(min(found, 1))
        if (beyond := steps - len(self._found) + 1) <= 0:
            return float(min(self._found[steps], 1))
        rest, rate = self._tail
        later = -rest * math.expm1(beyond * math.log1p(-min(rate, 1 - 1e-16)))
        return float(min(self._found[-1] + later, 1))

    def _square(self, chain: Matrix, start: Floats, hits: Floats, spared: Floats) -> float:
        power, time, self._start = chain.toarray(), np.ones(len(start)), start
        for _ in range(min(_MOST_DOUBLINGS, _MOST_KEPT // max(1, power.size))):
            # Rounding would let the rows drift from their true sums, by more than a tiny chance.
            totals = power.sum(axis=1) + hits + spared
            power = np.where(power > 1e-150, power / totals[:, None], 0)
            self._powers.append((power, hits))
            hits, spared, time = hits + power @ hits, spared + power @ spared, time + power @ time
            if not (power := power @ power).any():
                return float(start @ time)
        self.last = 2 ** len(self._powers) - 1
        return math.nan

    def _step(self, chain: Matrix, start: Floats, hits: Floats, spared: Floats) -> float:
        backward, found, time, mass = sparse.csr_array(chain.T), [0.0], 0.0, start
        for step in itertools.count(1):
            alive, new = mass.sum(), backward @ mass
            time += alive
            found.append(found[-1] + (hit := float(mass @ hits)))
            left, rate = new.sum(), (hit + mass @ spared) / alive
            is_gone = left <= 1e-18 * found[-1]
            if is_gone or (
                step % 10 == 0
                and rate
                and (np.abs(new * (alive / left) - mass) <= 1e-12 * mass + 1e-40 * alive).all()
            ):
                if not is_gone:
                    self._tail, time = (left * hit / alive / rate, rate), time + left / rate
                break
            if step * (chain.nnz + 20_000) > _EFFORT:
                self.last, time = step, _mean(chain, start, hits, int(mass.argmax()))
                break
            mass = new
        self._found = np.array(found)
        return float(time)


def _mean(chain: Matrix, start: Floats, hits: Floats, hub: int) -> float:
    """The mean wait for a certain hit, from the trips that end in one or at the state ``hub``.

    Those are short however rare a hit is, so their linear system is well conditioned.
    """
    trips = sparse.csr_array(chain * (np.arange(len(start)) != hub))
    if not markov_chains.can_factor(trips):
        return math.nan
    try:
        lengths, ends = markov_chains.lu_factor(trips, 1).solve(np.c_[np.ones(len(hits)), hits]).T
    except RuntimeError:  # singular: some trips never end, as far as rounding can tell
        return math.nan
    if not (lengths.min() > 0 and lengths.max() < 1e10 and ends[hub] > 1e-290):
        return math.nan
    return float(start @ (lengths + (1 - ends) * lengths[hub] / ends[hub]))
