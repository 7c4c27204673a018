"""One run of a learner that gets feedback on segments.

Estimates are renewed each time the episodes have grown by a few percent. The work of all renewals
is then a fixed multiple of the last, so the time for each episode does not grow.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse, special

from multiagentic.models.decisions.ragged import Indices, row_indices
from multiagentic.models.decisions.stage import Stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.models.decisions.unrolling import Unrolled
from multiagentic.segments import design, kernels
from multiagentic.segments.evidence import Sums, Votes
from multiagentic.solvers.arrays import Floats, Ints, Matrix

DELTA = 0.005
_MOST_STEPS = 10**6  # simulated at once
_MOST_ODDS = 2.0


@dataclass(frozen=True, kw_only=True)
class Learner:
    """``policies`` are E-LinUCB's, and it first plays those that ``opening`` lists."""

    model: TabularModel
    unrolled: Unrolled
    segment: Ints
    method: str
    is_known: bool
    noise: float
    scale: float
    is_theory: bool
    policies: Ints
    opening: Ints

    @cached_property
    def size(self) -> int:
        return sum(len(stage.reward) for stage in self.model.stages)

    @cached_property
    def largest(self) -> float:
        return float(np.abs(self.unrolled.stage.reward).max()) or 1.0

    @cached_property
    def typical(self) -> float:
        """The size that the prior expects. Labels hardly tell large log odds apart, so the draws
        from a wider prior would never settle.
        """
        return min(self.largest, _MOST_ODDS) if self.is_binary else self.largest

    @cached_property
    def length(self) -> int:
        return int(np.bincount(self.segment).max())

    @cached_property
    def spread(self) -> float:
        """Of a segment's sum: from the noise, and from rewards that depend on the outcome."""
        stage, pair = self.unrolled.stage, row_indices(self.unrolled.stage.entry_offsets)
        luck = np.bincount(
            pair, stage.probability * (stage.outcome_reward - stage.reward[pair]) ** 2
        ).max()
        return math.sqrt(self.length * (self.noise**2 + luck + 1e-6 * self.largest**2))

    @property
    def is_binary(self) -> bool:
        return self.method in ("segbits", "laplace")

    @property
    def ridge(self) -> float:
        return ((0.5 if self.is_binary else self.spread) / self.typical) ** 2

    def radius(self, done: int) -> float:
        """ν or β: in standard deviations, or from the self-normalized bound."""
        size, ridge, reach = self.size, self.ridge, self.length * self.largest
        if not self.is_theory and self.method != "linucb":
            return self.scale * (1 if self.is_binary else self.spread)
        slope = special.expit(min(reach, 300)) * special.expit(-min(reach, 300))
        growth = done * len(self.segment) * self.length / (ridge * size)
        logs = size * math.log1p(growth * (slope if self.is_binary else 1)) + 2 * math.log(
            1 / DELTA
        )
        spread = 0.5 / math.sqrt(slope) if self.is_binary else self.spread
        return self.scale * (spread * math.sqrt(logs) + self.largest * math.sqrt(ridge * size))

    def __call__(self, episodes: int, seed: int) -> tuple[Floats, Indices]:
        """Each episode's exact value and its number of labels, and the last policy."""
        rng, unrolled, size = np.random.default_rng(seed), self.unrolled, self.size
        reach = self.length * self.largest if self.method == "segbits" else None
        known = Votes(size, self.ridge, reach) if self.is_binary else Sums(size, self.ridge)
        seen = np.zeros(sum(len(stage.probability) for stage in self.model.stages))
        found, done, growth = np.zeros((2, episodes)), 0, np.clip(2 / size, 0.02, 0.05)
        chosen = np.full(unrolled.stage.n_states, -1, dtype=np.int32)
        while done < episodes:
            count = min(episodes - done, 1 + int(growth * done))
            root, radius = linalg.cholesky(known.precision), self.radius(done)
            chance, extra = self._transitions(seen, episodes)
            if done < len(self.opening):
                count = min(
                    count, int(np.searchsorted(self.opening, self.opening[done], "right")) - done
                )
                chosen = self._laid_out(self.policies[self.opening[done]])
            elif self.method == "linucb":
                chosen = self._laid_out(self._hoped(known.estimate, root, radius, chance, extra))
            left = unrolled.horizon - unrolled.step[unrolled.stage.pair_states()]
            extras = extra[0, unrolled.pair] + extra[1, unrolled.pair] * left
            believed = unrolled.stage._replace(
                reward=0 * unrolled.stage.reward, probability=chance[unrolled.entry]
            )
            rows: list[Matrix] = []
            feedback: list[Floats] = []
            most = max(1, _MOST_STEPS // max(size, unrolled.horizon))
            for low in range(done, done + count, most):
                part = found[:, low : min(done + count, low + most)]
                draws = np.zeros((0, size))
                if self.method != "linucb":
                    normals = rng.standard_normal((size, part.shape[1]))
                    draws = known.estimate + radius * linalg.solve_triangular(root, normals).T
                entries = np.full((part.shape[1], unrolled.horizon), -1, dtype=np.int32)
                kernels.play(
                    unrolled.stage,
                    believed,
                    unrolled.start,
                    self._pair,
                    extras,
                    np.ascontiguousarray(draws),
                    chosen,
                    rng,
                    part[0],
                    entries,
                )
                seen += np.bincount(unrolled.entry[entries[entries >= 0]], minlength=len(seen))
                part[1] = np.r_[0, self.segment + 1][(entries >= 0).sum(axis=1)]
                if not part[1].any():  # each began in a terminal state
                    continue
                for kept, new in zip((rows, feedback), self._feedback(entries, rng), strict=True):
                    kept.append(new)
            if rows:
                known.add(sparse.vstack(rows, format="csr"), np.concatenate(feedback))
            done += count
        return found, chosen

    @cached_property
    def _pair(self) -> Indices:
        return self.unrolled.pair.astype(np.int32)

    @cached_property
    def _entry_pair(self) -> Ints:
        """By unrolled entry, the model's pair."""
        return self.unrolled.pair[row_indices(self.unrolled.stage.entry_offsets)]

    def _feedback(self, entries: Indices, rng: np.random.Generator) -> tuple[Matrix, Floats]:
        """Each segment's counts and feedback. There is none after the episode has ended."""
        episode, step = np.nonzero(entries >= 0)
        drawn, key = entries[episode, step], episode * len(self.segment) + self.segment[step]
        begins = np.flatnonzero(np.diff(key, prepend=-1, append=-1))
        layout = np.ones(len(drawn)), self._entry_pair[drawn], begins
        rows = sparse.csr_array(layout, shape=(len(begins) - 1, self.size))
        stage, lengths = self.unrolled.stage, np.diff(begins)
        rows.sum_duplicates()
        if self.is_binary:
            rewards = np.zeros(self.size)
            rewards[self.unrolled.pair] = stage.reward
            return rows, 1.0 * (rng.random(len(lengths)) < special.expit(rows @ rewards))
        sums = np.bincount(np.repeat(np.arange(len(lengths)), lengths), stage.outcome_reward[drawn])
        return rows, sums + self.noise * np.sqrt(lengths) * rng.standard_normal(len(lengths))

    def _transitions(self, seen: Floats, episodes: int) -> tuple[Floats, Floats]:
        """The believed chances, and each pair's bonus: once, and for each step that is left."""
        stages = self.model.stages
        if self.is_known:
            return np.concatenate([stage.probability for stage in stages]), np.zeros((2, self.size))
        pair = np.repeat(
            np.arange(self.size), np.concatenate([np.diff(s.entry_offsets) for s in stages])
        )
        tries, horizon = np.bincount(pair, seen), len(self.segment)
        factor, size = 2.0, self.largest if self.is_theory else self.typical
        if self.is_theory:
            factor = horizon * math.sqrt(
                2 * math.log(2 * self.size * horizon**2 * episodes / DELTA)
            )
        bonus = factor * size / np.sqrt(np.maximum(tries, 1))
        return seen / np.maximum(tries, 1)[pair], np.array([bonus, size * (tries == 0)])

    def _hoped(
        self, estimate: Floats, root: Floats, radius: float, chance: Floats, extra: Floats
    ) -> Ints:
        horizon = len(self.segment)
        by_step = (
            self._true_counts
            if self.is_known
            else self._counts(self.model.stage_at(0)._replace(probability=chance))
        )
        totals, weighted = by_step
        widths = np.linalg.norm(linalg.solve_triangular(root, totals.T, trans="T"), axis=0)
        hopes = totals @ (estimate + extra[0]) + (horizon * totals - weighted) @ extra[1]
        return np.asarray(self.policies[(hopes + radius * widths).argmax()])

    @cached_property
    def _true_counts(self) -> tuple[Floats, Floats]:
        return self._counts(self.model.stage_at(0))

    def _counts(self, stage: Stage) -> tuple[Floats, Floats]:
        """Each policy's expected visits; and the same, with each weighted by its step."""
        totals, weighted = np.zeros((2, len(self.policies), self.size))
        for step, chances in enumerate(
            design.counts(stage, self.model.start, self.policies, len(self.segment))
        ):
            totals, weighted = totals + chances, weighted + step * chances
        return totals, weighted

    def _laid_out(self, policy: Ints) -> Indices:
        unrolled, own = self.unrolled, self.model.stage_at(0).pair_offsets[self.unrolled.state]
        chosen = unrolled.stage.pair_offsets[:-1] + policy[unrolled.state] - own
        return np.where(np.diff(unrolled.stage.pair_offsets) > 0, chosen, -1).astype(np.int32)
