"""What plans from logs truly earn, and how often their intervals cover, beside plain counting.

Run with no arguments. The sepsis rows need ``SEPSIS``, the path of icu-sepsis's ``dynamics.npz``.
"""

import os
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import multiagentic as ma

RUNS, SEPSIS_RUNS = 100, 20
STATES, ACTIONS, EPISODES, STEPS, DISCOUNT = 20, 4, 100, 20, 0.9


class Case(NamedTuple):
    """A log, the model in which a policy is then used, and the discount."""

    log: pd.DataFrame
    truth: ma.MDP
    discount: float = DISCOUNT


def random_model(rng: np.random.Generator, spread: float = 0.5) -> tuple[Any, Any]:
    transitions = rng.dirichlet([0.2] * STATES, (STATES, ACTIONS))
    return transitions, spread * rng.normal(size=(STATES, ACTIONS))


def model(transitions: Any, rewards: Any) -> ma.MDP:
    return ma.MDP(transitions, rewards, start=np.full(STATES, 1 / STATES))


def noisy_log(mdp: ma.MDP, rng: np.random.Generator, episodes: int = EPISODES) -> pd.DataFrame:
    habits = rng.dirichlet([1] * ACTIONS, STATES)
    log = mdp.simulate(habits, episodes=episodes, horizon=STEPS, rng=rng)
    return log.assign(reward=log["reward"] + rng.normal(size=len(log)))


def ordinary(rng: np.random.Generator, spread: float = 0.5, episodes: int = EPISODES) -> Case:
    mdp = model(*random_model(rng, spread))
    return Case(noisy_log(mdp, rng, episodes), mdp)


def rare_loss(rng: np.random.Generator) -> Case:
    """Action 0 pays 1 more, and loses 1,000 once in 500 times."""
    transitions, rewards = random_model(rng)
    is_risky = np.arange(ACTIONS) == 0
    log = noisy_log(model(transitions, rewards + is_risky), rng)
    log["reward"] -= 1000 * ((log["action"] == 0) & (rng.random(len(log)) < 0.002))
    return Case(log, model(transitions, rewards - is_risky))


def confounded(rng: np.random.Generator) -> Case:
    """Action 0 was taken when an unrecorded sign promised 1 more."""
    log, truth, _ = ordinary(rng)
    is_favoured = log["action"] == 0
    return Case(log.assign(reward=log["reward"] + is_favoured - is_favoured.mean()), truth)


def hidden_trait(rng: np.random.Generator) -> Case:
    """Each episode has its own level of reward, which the state does not show."""
    log, truth, _ = ordinary(rng)
    levels = rng.normal(size=EPISODES)[log["episode"]]
    return Case(log.assign(reward=log["reward"] + levels), truth)


def changed(rng: np.random.Generator) -> Case:
    """The rewards were drawn afresh halfway through the log."""
    earlier, later = (ordinary(rng, episodes=EPISODES // 2) for _ in range(2))
    return Case(pd.concat([earlier.log, later.log.eval("episode = episode + 1000")]), later.truth)


def sepsis(path: str) -> Callable[[np.random.Generator], Case]:
    data = np.load(path)
    truth = ma.MDP(data["tx_mat"], data["r_mat"], start=data["d_0"], terminal=[713, 714, 715])
    clinicians = ma.evaluate_policy(truth, data["expert_policy"], discount=1)
    return lambda rng: Case(
        truth.simulate(clinicians, episodes=17_000, horizon=500, rng=rng), truth, 1
    )


def one_run(case: Case) -> dict[str, float]:
    log, truth, discount = case
    started = time.process_time()
    estimate = ma.estimate_mdp(log)
    cautious = ma.plan(estimate, discount=discount)
    seconds = time.process_time() - started
    plain = ma.plan(ma.MDP.from_table(estimate.to_table(), start=estimate.start), discount=discount)
    anywhere = dict.fromkeys(truth.states, 0)
    habits = estimate.behaviour.unstack(fill_value=0).to_dict("index")
    true = [
        ma.evaluate_policy(truth, policy, discount=discount).value
        for policy in (anywhere | habits, anywhere | plain.policy.dropna().to_dict(), cautious)
    ]
    low, high = cautious.interval
    return {
        "Behaviour": true[0],
        "Counting earns": true[1],
        "and claims": plain.value,
        "Ours earns": true[2],
        "and estimates": cautious.value,
        "±": (high - low) / 2,
        "Covered": low <= true[2] <= high,
        "Seconds": seconds,
    }


def main() -> None:
    cases = {
        "All assumptions hold": (ordinary, RUNS),
        "A fifth of the data": (lambda rng: ordinary(rng, episodes=EPISODES // 5), RUNS),
        "No action is better than another": (lambda rng: ordinary(rng, spread=0), RUNS),
        "A rare, large loss": (rare_loss, RUNS),
        "Hidden confounding": (confounded, RUNS),
        "Not Markov: a hidden trait": (hidden_trait, RUNS),
        "The process changed": (changed, RUNS),
    }
    if path := os.environ.get("SEPSIS"):
        cases["Sepsis, 17,000 episodes"] = sepsis(path), SEPSIS_RUNS
    warnings.simplefilter("ignore", ma.ResultWarning)
    for place, (name, (draw, runs)) in enumerate(cases.items()):
        table = pd.DataFrame(
            [one_run(draw(np.random.default_rng(100 + run))) for run in range(runs)]
        )
        if not place:
            print(
                "| Log |",
                " | ".join(table),
                "| Ours, least |\n|---|" + "--:|" * (table.shape[1] + 1),
            )
        cells = [f"{mean:.3f}" for mean in table.mean()]
        print(f"| {name} |", " | ".join(cells), f"| {table['Ours earns'].min():.3f} |", flush=True)


if __name__ == "__main__":
    main()
