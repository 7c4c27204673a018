"""The games that chapter 9 builds in its proofs, and one for its experiment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models import MDP, MarkovGame
from multiagentic.planning import plan

_COLUMNS = (
    "state",
    "leader_action",
    "follower_action",
    "next_state",
    "probability",
    "leader_reward",
    "follower_reward",
)


def game(rows: Sequence[tuple[Any, ...]]) -> MarkovGame:
    return MarkovGame.from_table(pd.DataFrame(rows, columns=list(_COLUMNS), dtype=object))


def knapsack(values: Sequence[int], weights: Sequence[int], capacity: int) -> MarkovGame:
    """Figure 9.1. The follower takes an item only if the leader makes leaving it as bad."""
    rows: list[tuple[Any, ...]] = [
        ("door", None, "enter", "item 0", 1, 0, 0),
        ("door", None, "refuse", None, 1, 0, -capacity),
    ]
    for i, (value, weight) in enumerate(zip(values, weights, strict=True)):
        later = f"item {i + 1}" if i + 1 < len(values) else None
        rows += [
            (f"item {i}", None, "take", f"taken {i}", 1, value, -weight),
            (f"item {i}", None, "leave", f"left {i}", 1, 0, 0),
            (f"taken {i}", None, None, later, 1, 0, 0),
            (f"left {i}", "punish", None, later, 1, 0, -weight),
            (f"left {i}", "allow", None, later, 1, 0, 0),
        ]
    return game(rows)


def needle(code: Sequence[int], *, reach: float = 1.0) -> MarkovGame:
    """Figures 9.3 and 9.4: a sure H - 1/2, or a point for each digit of the code that is right.

    Trying the code succeeds with the probability ``reach``, and else gives the sure reward.
    """
    size = len(code)
    rows: list[tuple[Any, ...]] = [("door", None, "enter", 0, reach, 0, 0)]
    for action, probability in (("enter", 1 - reach), ("refuse", 1)):
        if probability > 0:
            rows.append(("door", None, action, "sure 0", probability, 0, 0))
    for i, digit in enumerate(code):
        is_last, sure = i + 1 == size, 1 - 0.5 / size
        rows.append((f"sure {i}", None, None, None if is_last else f"sure {i + 1}", 1, sure, sure))
        rows += [
            (i, a, None, None if is_last else i + 1, 1, *[int(a == digit)] * 2) for a in (0, 1)
        ]
    return game(rows)


def scattered_needle(code: Sequence[int]) -> MarkovGame:
    """Theorem 49: chance picks the one digit that is asked for."""
    size, sure = len(code), 1 - 0.5 / len(code)
    rows: list[tuple[Any, ...]] = [("door", None, "refuse", None, 1, sure, sure)]
    for i, digit in enumerate(code):
        rows.append(("door", None, "enter", i, 1 / size, 0, 0))
        rows += [(i, a, None, None, 1, *[int(a == digit)] * 2) for a in (0, 1)]
    return game(rows)


def two_arms(rng: np.random.Generator, share: float) -> MarkovGame:
    """§9.11: one arm leads to the leader's own process, and the other pays a share of its optimum.

    The paper gives only H = 5. Ours has three states and three actions. In each state one action
    earns 1 and the others up to 0.2, and all lead anywhere.
    """
    size, steps = 3, 5
    probabilities = rng.dirichlet(np.ones(size), (size, 3))
    rewards = rng.uniform(0, 0.2, (size, 3))
    rewards[np.arange(size), rng.integers(3, size=size)] = 1
    sure = share * plan(MDP(probabilities, rewards), horizon=steps).value / steps
    rows: list[tuple[Any, ...]] = [
        ("door", None, "enter", "0.0", 1, 0, 0),
        ("door", None, "refuse", "sure 0", 1, 0, 0),
    ]
    for step in range(steps):
        is_last = step + 1 == steps
        rows.append(
            (f"sure {step}", None, None, None if is_last else f"sure {step + 1}", 1, sure, sure)
        )
        rows += [
            (
                f"{step}.{s}",
                a,
                None,
                None if is_last else f"{step + 1}.{t}",
                p,
                *[rewards[s, a]] * 2,
            )
            for (s, a, t), p in np.ndenumerate(probabilities)
        ]
    return game(rows)


def random_tree(rng: np.random.Generator, depth: int) -> MarkovGame:
    """The players take turns, and their rewards are unrelated."""
    rows, states = [], [""]
    for step in range(depth):
        states = [state + move for state in states for move in "lr"]
        for state in states:
            moves = (state[-1], None) if step % 2 else (None, state[-1])
            later = f"s{state}" if step + 1 < depth else None
            rows.append((f"s{state[:-1]}", *moves, later, 1, *rng.uniform(-1, 1, 2)))
    return game(rows)
