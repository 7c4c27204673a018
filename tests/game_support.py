"""Small Markov games, and oracles that enumerate both players' policies."""

import itertools

import numpy as np
import pandas as pd
from scipy.optimize import linprog

import multiagentic as ma

COLUMNS = [
    "state",
    "leader_action",
    "follower_action",
    "next_state",
    "probability",
    "leader_reward",
    "follower_reward",
]


def layered(seed, widths=(1, 2, 2), *, chance=True, whole=False, shared=False, actions=(2, 2)):
    """States are ``step.i``. Whole rewards make many ties."""
    rng, rows = np.random.default_rng(seed), []
    for step, width in enumerate(widths):
        for i, a, b in np.ndindex(width, *actions):
            rewards = rng.integers(0, 4, 2) if whole else rng.uniform(-1, 1, 2)
            rewards = rewards[[0, 0]] if shared else rewards
            if step + 1 == len(widths):
                rows.append((f"{step}.{i}", a, b, None, 1, *rewards))
                continue
            targets = rng.choice(widths[step + 1], min(1 + chance, widths[step + 1]), replace=False)
            for j, p in zip(targets, rng.dirichlet([2] * len(targets)), strict=True):
                rows.append((f"{step}.{i}", a, b, f"{step + 1}.{j}", p, *rewards))
    return pd.DataFrame(rows, columns=COLUMNS)


def tree(seed, depth=3, *, turns=True, whole=False, shared=False):
    rng, rows, states = np.random.default_rng(seed), [], ["r"]
    for step in range(depth):
        shape, following = ((1, 2), (2, 1))[step % 2] if turns else (2, 2), []
        for state, (a, b) in itertools.product(states, np.ndindex(*shape)):
            rewards = rng.integers(0, 4, 2) if whole else rng.uniform(-1, 1, 2)
            following.append(f"{state}{a}{b}" if step + 1 < depth else None)
            rows.append((state, a, b, following[-1], 1, *(rewards[[0, 0]] if shared else rewards)))
        states = following
    return pd.DataFrame(rows, columns=COLUMNS)


def game_of(table):
    return ma.MarkovGame.from_table(table)


class Oracle:
    """For tables in which a state occurs at one step only, and after those that lead to it."""

    def __init__(self, table):
        self.rows = list(table.itertuples(index=False, name=None))
        keys = table.drop_duplicates(COLUMNS[:3])
        self.triples = list(keys[COLUMNS[:3]].itertuples(index=False, name=None))
        self.leader, self.follower = keys[COLUMNS[5:]].to_numpy(float).T
        self.policies, self.responses = (
            [dict(zip(options.index, one, strict=True)) for one in itertools.product(*options)]
            for options in (table.groupby("state")[column].unique() for column in COLUMNS[1:3])
        )

    def visits(self, policy, response):
        """``policy`` maps a state to an action, or to their probabilities."""
        mass, found = {self.rows[0][0]: 1.0}, dict.fromkeys(self.triples, 0.0)
        for state, a, b, following, p, *_ in self.rows:
            mix = policy[state] if isinstance(policy[state], dict) else {policy[state]: 1}
            flow = mass.get(state, 0) * mix.get(a, 0) * (response[state] == b) * p
            found[state, a, b] += flow
            mass[following] = mass.get(following, 0) + flow
        return np.array(list(found.values()))

    def plays(self, policy):
        return np.array([self.visits(policy, response) for response in self.responses])

    def least(self, plays, wanted, payment):
        """The least payment under which no other play is better for the follower."""
        gains = plays - wanted
        if (gains @ self.follower).max() < 1e-12:
            return 0
        cost = np.ones(len(wanted)) if payment == "upfront" else wanted
        return np.inf if payment == "none" else linprog(cost, gains, -gains @ self.follower).fun

    def value(self, policy, payment, kappa):
        plays, best = np.unique(self.plays(policy), axis=0), -np.inf
        for play in plays[np.argsort(-plays @ self.leader)]:
            if play @ self.leader > best and (need := self.least(plays, play, payment)) < np.inf:
                best = max(best, play @ self.leader - kappa * need)
        return best

    def best(self, payment, kappa):
        return max(self.value(policy, payment, kappa) for policy in self.policies)
