"""UCB-VI, after Azar, Osband and Munos, *Minimax Regret Bounds for Reinforcement Learning*."""

import numpy as np

from multiagentic.models import MDP
from multiagentic.models.decisions.mdp import parts_of, steps_to_take
from multiagentic.models.decisions.stage import Places, Stage
from multiagentic.models.decisions.unrolling import unroll
from multiagentic.planning import optimism, planner, program
from multiagentic.planning.optimism import Bonus, Tally, hope, play
from multiagentic.planning.regret import Regret, run_all
from multiagentic.planning.task import Task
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
    if (horizon := steps_to_take(parts_of(mdp), horizon)) is None:
        raise InputError("learning needs a horizon: the most steps in an episode")
    task = Task.of(mdp, None, horizon, 0.0)
    laid, best = unroll(task.parts, horizon), task.solve()
    magnitudes.require_scale(laid.stage.outcome, "rewards")
    highest, span = optimism.reward_range(laid, laid.stage.outcome)
    noise = magnitudes.nonnegative(noise, "noise")
    scale = arrays.number(bonus, "the bonus", 0, 1e6)
    extra = Bonus(0.0, 2 * scale, scale * (span + 2 * noise), highest)

    def run(episodes: int, seed: int) -> tuple[Floats, Places]:
        rng, earned = np.random.default_rng(seed), np.empty(episodes)
        tally, chosen = optimism.new_tally(laid, rng), np.empty(laid.stage.size, dtype=np.int32)
        for low in range(0, episodes, optimism.CHUNK):
            part = earned[low : low + optimism.CHUNK]
            _episodes(laid.stage, laid.start, tally, extra, noise, rng, chosen, part)
        return earned, chosen

    earned, chosen = run_all(run, episodes, runs, rng, jobs)
    taken = np.bincount(chosen[chosen >= 0], minlength=len(laid.pair)).astype(np.float64)
    last = program.policy_of(task, laid, taken)
    optimum = float(task.parts.start @ best.values)
    return Regret(
        method="UCB-VI",
        optimum=optimum,
        losses={"policy": np.maximum(optimum - earned, 0)},
        learned=planner.finish(task, task.evaluate(last), is_optimal=False),
        notes=task.parts.notes,
    )


@kernel
def _episodes(
    stage: Stage,
    start: Floats,
    tally: Tally,
    bonus: Bonus,
    noise: float,
    rng: np.random.Generator,
    chosen: Places,
    earned: Floats,
) -> None:
    values, mass = np.zeros(len(start)), np.empty(len(start))
    begin, target = stage.begin.view(np.uint32), stage.target.view(np.uint32)
    for episode in range(len(earned)):
        hope(stage, tally, bonus, values, chosen)
        for node in range(len(start)):
            mass[node] = start[node]
        total = 0.0
        for node, pair in enumerate(chosen):
            here = mass[node]
            if pair >= 0 and here > 0:
                total += here * stage.reward[pair]
                for entry in range(begin[pair], begin[pair + 1]):
                    mass[target[entry]] += here * stage.chance[entry]
        earned[episode] = total
        play(stage, start, chosen, noise, tally, rng)
