"""Du and others: how the number of segments changes regret."""

import functools
from typing import Any

import numpy as np

from multiagentic import plots
from multiagentic.intervals import interval
from multiagentic.models import MDP
from multiagentic.reproduce.claims import Run
from multiagentic.segments import learn_segments

HORIZON = 100
EPISODES = 1000
RUNS = 4
COUNTS = (1, 2, 5, 10, 20, 100)
_LEARNERS = {"binary": ("segbits", "laplace"), "sum": ("linucb", "thompson")}


def ring(layers: int) -> MDP:
    """After the start, a ring of layers, each with a good state and a bad one.

    In each state one of five actions leads to the next good state nine times in ten, and the others
    one time in ten.
    """
    size = 1 + 2 * layers
    transitions = np.zeros((size, 5, size))
    rewards = np.zeros((size, 5))
    for state in range(size):
        good = 1 + 2 * ((state + 1) // 2 % layers)
        transitions[state, :, good] = np.where(np.arange(5) == (state + 2) % 5, 0.9, 0.1)
        transitions[state, :, good + 1] = 1 - transitions[state, :, good]
        if state > 0:
            rewards[state] = 0.5 if state % 2 else -0.5
    return MDP(transitions, rewards)


def reproduce(run: Run) -> None:
    counts = (1, 2, 4, 5, 10, 20, 25, 50, 100) if run.full else COUNTS
    runs = 20 if run.full else RUNS
    drawing, panels = plots.figure(2, size=(5.8, 4.4))
    for axes, (feedback, methods) in zip(panels, _LEARNERS.items(), strict=True):
        episodes = 30_000 if run.full and feedback == "binary" else EPISODES
        for method, transitions in (
            (methods[0], "known"),
            (methods[0], "unknown"),
            (methods[1], "known"),
        ):
            settings = {"feedback": feedback, "method": method, "transitions": transitions}
            work = functools.partial(_regrets, episodes, runs, run.seed, settings)
            names, totals = zip(*run.each(method, work, counts), strict=True)
            mean, low, high = interval(np.transpose(totals))
            plots.band(axes, counts, mean, np.maximum(low, mean / 10), high, names[0])
            fall = mean[0] / mean[-1]
            is_binary = feedback == "binary"
            run.claim(
                fall > 4 if is_binary else 0.4 < fall < 2.5,
                source="Theorem 1" if is_binary else "Theorem 2",
                figure="regret",
                statement=f"Under {feedback} feedback, more segments "
                + ("cut regret steeply" if is_binary else "change regret little")
                + f": {names[0]}",
                published="a steep fall" if is_binary else "nearly flat",
                measured=f"from {mean[0]:,.0f} with one segment to {mean[-1]:,.0f} with "
                f"{counts[-1]}, a ratio of {fall:.1f}",
                note=f"The ratio must be {'over 4' if is_binary else '0.4 to 2.5'}, over {runs} "
                f"runs of {episodes:,} episodes. The deck gives no instance, so ours stands in.",
            )
        axes.set(xscale="log", yscale="log", xlabel="segments", title=f"{feedback} feedback")
        axes.set(ylabel="regret, with 95% interval", ylim=(30, None))
        axes.legend(frameon=False, loc="lower left")
    run.save(drawing, "regret")


def _regrets(
    episodes: int, runs: int, seed: int, settings: dict[str, Any], count: int
) -> tuple[str, Any]:
    mdp = ring(4 if settings["feedback"] == "binary" else 1)
    found = learn_segments(
        mdp, episodes, horizon=HORIZON, segments=count, runs=runs, rng=seed, **settings
    )
    return found.method, found.losses["policy"].sum(axis=1)
