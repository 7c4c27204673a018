"""The likelihood method of inverse RL: its speed, its coverage, and where its assumptions fail.

Run with no arguments. The rows on Rust's buses need ``BUSES``, the path of his group 4 as a log.
"""

import os
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

import multiagentic as ma

TRUTH, DISCOUNT = np.array([10.075, 2.293]), 0.9999
RUNS, BUSES, MONTHS = 100, 200, 117


def engines(states: int = 90, scale: int = 1) -> tuple[Any, Any]:
    """Rust's transitions and features, on a grid of mileage that is ``scale`` times as fine."""
    transitions, features = np.zeros((states, 2, states)), np.zeros((states, 2, 2))
    mileage = np.arange(states)
    for move, count in enumerate([1682, 2555, 55]):
        for extra in range(scale):
            reached = np.minimum(mileage + move * scale + extra, states - 1)
            transitions[mileage, 0, reached] += count / 4292 / scale
    transitions[:, 1] = transitions[0, 0]
    features[:, 1, 0], features[:, 0, 1] = -1, -0.001 * mileage / scale
    return transitions, features


def fleet(
    transitions: Any, rewards: Any, buses: int, seed: int, discount: float = DISCOUNT
) -> pd.DataFrame:
    mdp = ma.MDP(transitions, rewards)
    mechanic = ma.plan(mdp, discount=discount, temperature=1)
    return mdp.simulate(mechanic, episodes=buses, horizon=MONTHS, rng=seed)


def plain_nested_fixed_point(
    log: pd.DataFrame, transitions: Any, features: Any, discount: float
) -> Any:
    """BFGS with the exact gradient, around dense Newton steps that start from the last values."""
    size = len(transitions)
    counts = np.bincount(log["state"] * 2 + log["action"], minlength=2 * size).reshape(size, 2)
    values = np.zeros(size)

    def loss(weights: Any) -> tuple[float, Any]:
        while True:
            action_values = features @ weights + discount * transitions @ values
            change = special.logsumexp(action_values, axis=1) - values
            policy = special.softmax(action_values, axis=1)
            system = np.eye(size) - discount * np.einsum("sa,sat->st", policy, transitions)
            if np.abs(change).max() < 1e-9:
                break
            values[:] += np.linalg.solve(system, change)
        slopes = np.linalg.solve(system, np.einsum("sa,sad->sd", policy, features))
        scores = features + discount * transitions @ slopes - slopes[:, None]
        height = (counts * special.log_softmax(action_values, axis=1)).sum()
        return -height, -np.einsum("sa,sad->d", counts, scores)

    return optimize.minimize(loss, np.zeros(2), jac=True, method="BFGS", options={"gtol": 1e-4}).x


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.process_time()
    answer = work()
    return time.process_time() - started, answer


def speed(states: int, discount: float) -> None:
    transitions, features = engines(states, states // 200)
    log = fleet(transitions, features @ TRUTH, BUSES, 0, discount)
    mdp = ma.MDP(transitions, np.zeros(states))

    def ours() -> Any:
        fit = ma.inverse_rl(log, features=features, mdp=mdp, discount=discount, method="likelihood")
        return fit.weights.to_numpy()

    ours()  # loads the kernels
    own, weights = timed(ours)
    peer, expected = timed(lambda: plain_nested_fixed_point(log, transitions, features, discount))
    gap = np.abs(weights - expected).max()
    print(f"| {states:,} | {discount} | {own:.3f} | {peer:.2f} | {peer / own:.0f}× | {gap:.0e} |")


def rust(path: str) -> None:
    log = pd.read_csv(path).query("step > 0")
    log["action"] = log["action"].map({"keep": 0, "replace": 1})
    transitions, features = engines()
    print("\n| Discount | Transitions | Weights | Errors | Log-likelihood |\n|--:|---|--:|--:|--:|")
    for discount in (0.9999, 0.95):
        for name, mdp in (("given", ma.MDP(transitions, np.zeros(90))), ("estimated", None)):
            fit = ma.inverse_rl(
                log, features=features, mdp=mdp, discount=discount, method="likelihood"
            )
            weights, errors = (one.round(3).tolist() for one in (fit.weights, fit.errors))
            print(f"| {discount} | {name} | {weights} | {errors} | {fit.log_likelihood:.3f} |")


def assumptions() -> None:
    transitions, features = engines()
    mdp, rewards = ma.MDP(transitions, np.zeros(90)), features @ TRUTH

    def logs(rewards: Any, buses: int = BUSES, discount: float = DISCOUNT) -> Callable[[int], Any]:
        mechanic = ma.plan(ma.MDP(transitions, rewards), discount=discount, temperature=1)
        return lambda seed: mdp.simulate(mechanic, episodes=buses, horizon=MONTHS, rng=seed)

    eager, loath = (logs(features @ (TRUTH + np.array([gap, 0])), BUSES // 2) for gap in (-3, 3))
    inspected = rewards + np.outer(np.arange(90) % 10 == 9, [0, 6])
    cases = {
        "All assumptions hold": (logs(rewards), mdp, RUNS),
        "Transitions estimated from the log": (logs(rewards), None, RUNS),
        "37 buses": (logs(rewards, 37), mdp, RUNS),
        "Two kinds of agent, RC ± 3": (
            lambda seed: pd.concat(
                [eager(seed), loath(seed + RUNS).eval("episode = episode + 1000")]
            ),
            mdp,
            RUNS // 5,
        ),
        "The agents' discount is 0.95": (logs(rewards, discount=0.95), mdp, RUNS // 5),
        "A feature is missing": (logs(inspected), mdp, RUNS // 5),
    }
    print("\n| Log | Likelihood | Covered | Warned | Max-entropy | Warned |\n|---|" + "--:|" * 5)
    for name, (draw, given, runs) in cases.items():
        cells = []
        for method, count in (("likelihood", runs), ("max-entropy", RUNS // 10)):
            fits = [
                ma.inverse_rl(
                    draw(seed), features=features, mdp=given, discount=DISCOUNT, method=method
                )
                for seed in range(count)
            ]
            cells.append(np.median([fit.weights for fit in fits], axis=0).round(2).tolist())
            if method == "likelihood":
                covered = [abs(fit.weights - TRUTH) < 1.96 * fit.errors for fit in fits]
                cells.append(np.mean(covered, axis=0).round(2).tolist())
            signs = ("badly", "differ", "outweighs")
            cells.append(
                np.mean([any(sign in " ".join(fit.notes) for sign in signs) for fit in fits])
            )
        print(f"| {name} |", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    warnings.simplefilter("ignore", ma.ResultWarning)
    print(
        "| States | Discount | Ours, s | Plain NumPy, s | Ratio | Weights differ by |\n|"
        + "--:|" * 6
    )
    for discount in (0.95, 0.9999):
        speed(1000, discount)
    if path := os.environ.get("BUSES"):
        rust(path)
    assumptions()


if __name__ == "__main__":
    main()
