"""UCB-VI, after Azar, Osband and Munos, *Minimax Regret Bounds for Reinforcement Learning*."""

import numpy as np

from multiagentic.models import MDP
from multiagentic.models.decisions.mdp import model_of, resolve_horizon
from multiagentic.models.decisions.ragged import Indices
from multiagentic.models.decisions.stage import Stage
from multiagentic.models.decisions.unrolling import unroll
from multiagentic.planning import occupancy_lp, optimism, planner
from multiagentic.planning.kernels import forward_occupancy
from multiagentic.planning.optimism import (
    Estimates,
    ExplorationBonus,
    optimistic_value_iteration,
    play_episode,
)
from multiagentic.planning.regret import Regret, replicate_runs
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.compiling import kernel


def ucb_vi(
    mdp: MDP,
    episodes: int,
    *,
    horizon: int | None = None,
    bonus: float = 1.0,
    noise: float = 0.0,
    runs: int = 1,
    rng: Seed = None,
    jobs: int | None = None,
) -> Regret:
    """Learn by optimism in a model that the learner does not know, and measure the exact regret.

    An action tried n times gets ``bonus`` × (2 s / √n + the rewards' range / n), where s is the
    standard deviation of its reward plus the next value. ``noise`` is that of normal noise on the
    rewards that the learner sees. Each of the independent ``runs`` plays so many ``episodes`` of up
    to ``horizon`` steps; ``jobs`` processes share the runs.
    """
    if (horizon := resolve_horizon(model_of(mdp), horizon)) is None:
        raise InputError("learning needs a horizon: the most steps in an episode")
    task = PlanningTask.of(mdp, None, horizon, 0.0)
    unrolled, best = unroll(task.model, horizon), task.solve()
    magnitudes.require_scale(unrolled.stage.outcome_reward, "rewards")
    highest, span = optimism.reward_range(unrolled, unrolled.stage.outcome_reward)
    noise = magnitudes.nonnegative(noise, "noise")
    scale = arrays.number(bonus, "the bonus", 0, 1e6)
    extra = ExplorationBonus(0.0, 2 * scale, scale * (span + 2 * noise), highest)

    def run(episodes: int, seed: int) -> tuple[Floats, Indices]:
        rng, earned = np.random.default_rng(seed), np.empty(episodes)
        tally, chosen = (
            optimism.initial_estimates(unrolled, rng),
            np.empty(unrolled.stage.n_states, dtype=np.int32),
        )
        for low in range(0, episodes, optimism.CHUNK):
            part = earned[low : low + optimism.CHUNK]
            _episodes(unrolled.stage, unrolled.start, tally, extra, noise, rng, chosen, part)
        return earned, chosen

    earned, chosen = replicate_runs(run, episodes, runs, rng, jobs)
    taken = np.bincount(chosen[chosen >= 0], minlength=len(unrolled.pair)).astype(np.float64)
    last = occupancy_lp.policy_from_occupancy(task, unrolled, taken)
    optimum = float(task.model.start @ best.values)
    return Regret(
        method="UCB-VI",
        optimum=optimum,
        losses={"policy": np.maximum(optimum - earned, 0)},
        learned=planner.evaluated_plan(task, last),
        notes=task.model.notes,
    )


@kernel
def _episodes(
    stage: Stage,
    start: Floats,
    tally: Estimates,
    bonus: ExplorationBonus,
    noise: float,
    rng: np.random.Generator,
    chosen: Indices,
    earned: Floats,
) -> None:
    values, mass = np.zeros(len(start)), np.empty(len(start))
    for episode in range(len(earned)):
        optimistic_value_iteration(stage, tally, bonus, values, chosen)
        for node in range(len(start)):
            mass[node] = start[node]
        earned[episode] = forward_occupancy(stage, chosen, None, mass, mass, None, 0)
        play_episode(stage, start, chosen, noise, tally, rng)
