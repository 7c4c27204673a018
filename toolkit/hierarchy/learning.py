"""Hier-UCB-VI (Algorithm 26), and the choice among goal functions."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from multiagentic.hierarchy import kernels
from multiagentic.hierarchy.hierarchy import Hierarchy
from multiagentic.hierarchy.kernels import Beliefs, Memory
from multiagentic.hierarchy.levels import HierarchicalPolicy
from multiagentic.planning.optimism import CHUNK, UNTRIED
from multiagentic.planning.regret import Regret, replicate_runs
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats, Seed

_TURN = 5  # episodes that one goal function plays before the choice is made again
_DELTA = 0.05


def printed_bonus(hierarchy: Hierarchy, episodes: int, noise: float) -> float:
    """Lemma 79's, times √uses, with Remark 26's bound for rewards of κ's size."""
    regions, options = hierarchy._levels.regions, hierarchy._levels.options
    stakes = hierarchy._levels.stakes(regions.stage.outcome_reward)
    pairs, clusters = (
        np.diff(regions.stage.pair_offsets[regions.edges]).max(),
        options.cluster.max() + 1,
    )
    union = 2 * math.log(int(clusters) * options.high * episodes / _DELTA)
    largest = stakes.kappa + options.low * (stakes.highest - stakes.idle + 2 * noise)
    return largest * (math.sqrt(options.low * int(pairs)) + union)


class _Learner:
    def __init__(
        self,
        hierarchy: Hierarchy,
        episodes: int,
        bonus: float,
        theory: float | None,
        noise: float,
        rng: np.random.Generator,
    ) -> None:
        self.levels, self.noise, self.rng = hierarchy._levels, noise, rng
        stage, options = self.levels.regions.stage, self.levels.options
        size, moves = len(stage.reward), self.levels.empty_moves()
        stakes = self.levels.stakes(stage.outcome_reward)
        span = stakes.highest - stakes.idle + 2 * noise
        idle = self.levels.stakes(stage.reward).idle
        self.stakes = stakes._replace(idle=idle, varied=2 * bonus, rare=bonus * span)
        self.beliefs = Beliefs(
            UNTRIED * rng.uniform(1, 2, size), 0 * stage.probability, np.zeros(size), np.zeros(size)
        )
        uses, scores, hopes = np.zeros((3, *moves[:, 0].shape))
        self.memory = Memory(
            np.zeros(size),
            uses,
            scores,
            hopes,
            np.ones(options.kind.max() + 1, np.int32),
            moves,
            np.zeros((options.high + 1, len(options.first) - 1)),
        )
        firsts = np.where(np.diff(options.first) > 0, options.first[:-1], -1)
        self.choices = np.tile(firsts.astype(np.int32), (options.high, 1))
        self.theory = -1.0 if theory is None else theory * printed_bonus(hierarchy, episodes, noise)
        self.goals = np.unique(options.goal)
        self.promise = np.inf

    def play(self, earned: Floats) -> None:
        levels = self.levels
        self.promise = kernels.episodes(
            levels.regions,
            levels.options,
            levels.model.start,
            self.goals,
            self.beliefs,
            self.memory,
            self.stakes,
            self.theory,
            self.noise,
            self.rng,
            earned,
            self.choices,
        )

    def policy(self) -> HierarchicalPolicy:
        outcomes = self.levels.outcomes(self.memory.moves, self.levels.regions.stage.reward)
        return self.levels.policy(outcomes, self.choices)


def hier_ucb_vi(
    hierarchy: Hierarchy | Sequence[Hierarchy],
    episodes: int,
    *,
    bonus: float = 1.0,
    theory: float | None = None,
    noise: float = 0.0,
    runs: int = 1,
    rng: Seed = None,
    jobs: int | None = None,
) -> Regret:
    """Learn both levels at once, and measure the exact regret against ``hierarchy.best``.

    Each goal is learnt by UCB-VI, with the ``bonus`` of ``ucb_vi``. The high level trusts those
    learners' own optimistic values, which is our variant. With ``theory`` it uses that multiple of
    Lemma 79's bonus. Given several hierarchies, it plays the one that promises most.
    """
    choices = list(hierarchy) if isinstance(hierarchy, Iterable) else [hierarchy]
    if not choices or not all(isinstance(one, Hierarchy) for one in choices):
        raise InputError("expected a Hierarchy, or a list of them")
    if len({(id(one.mdp), one.low_steps * one.high_steps) for one in choices}) > 1:
        raise InputError("the hierarchies must have the same model, and as many steps in all")
    bonus, noise = (
        arrays.number(bonus, "the bonus", 0, 1e6),
        magnitudes.nonnegative(noise, "noise"),
    )
    theory = None if theory is None else arrays.number(theory, "theory", 0, 1e6)
    turn = CHUNK if len(choices) == 1 else _TURN

    def run(episodes: int, seed: int) -> tuple[Floats, _Learner]:
        rng, earned = np.random.default_rng(seed), np.empty(episodes)
        learners = [_Learner(one, episodes, bonus, theory, noise, rng) for one in choices]
        for low in range(0, episodes, turn):
            (learner := max(learners, key=lambda one: one.promise)).play(earned[low : low + turn])
        return earned, learner

    earned, last = replicate_runs(run, episodes, runs, rng, jobs)
    optimum = max(one.best.value for one in choices)
    return Regret(
        method="Hier-UCB-VI" + " (variant)" * (theory is None),
        optimum=optimum,
        losses={"policy": optimum - earned},
        learned=last.policy(),
        notes=tuple(note for one in choices for note in one.check().notes),
    )
