"""Optimistic learning of a cooperative game, in which payments make the follower explore too."""

import math
from typing import NamedTuple

import numpy as np

from multiagentic.models.decisions.board import Board, Grid
from multiagentic.models.decisions.ragged import Indices
from multiagentic.payments.kernels import arrivals, respond
from multiagentic.payments.offers import Terms
from multiagentic.planning import optimism
from multiagentic.planning.optimism import (
    Estimates,
    ExplorationBonus,
    optimistic_value_iteration,
    play_episode,
)
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.compiling import kernel


class Rules(NamedTuple):
    """A pair is paid ``premium`` times its bonus, and never more than if it were untried.

    An untried one is paid ``prize``: once if ``is_flat``, else for each step that is left.
    """

    bonus: ExplorationBonus
    premium: float
    prize: float
    is_flat: bool
    noise: float
    rate: float


def learn(
    board: Board,
    terms: Terms,
    is_indicator: bool,
    bonus: float,
    premium: float,
    noise: float,
    episodes: int,
    seed: int,
) -> tuple[Floats, Floats]:
    """The leader's reward and the amount spent in each episode, and its last policy.

    Under upfront payment it explores for T^(2/3) episodes, or √T with the indicator bonus, and
    then repeats those policies unpaid.
    """
    rng, grid = np.random.default_rng(seed), board.grid
    tally = seen = optimism.initial_estimates(board.unrolled, rng)
    if is_indicator:  # it knows the transitions, and one visit shows a reward
        tally = seen._replace(chance=np.zeros(len(seen.chance)))
        tally.chance[board.unrolled.entry] = grid.stage.probability
    highest, span = optimism.reward_range(board.unrolled, grid.stage.outcome_reward)
    if is_indicator:
        tally.reward.fill(highest)
    span += 2 * noise
    prize, scale = span * (not terms.is_unpaid), bonus * span * (not is_indicator)
    rules = Rules(
        ExplorationBonus(scale, 0.0, 0.0, highest), premium, prize, is_indicator, noise, terms.rate
    )
    length = episodes
    if terms.is_upfront:
        length = math.ceil(episodes ** (1 / 2 if is_indicator else 2 / 3) - 1e-9)
    found, chosen = np.zeros((length, 4)), np.empty(grid.stage.n_states, dtype=np.int32)
    for low in range(0, length, optimism.CHUNK):
        part = found[low : low + optimism.CHUNK]
        _episodes(grid, tally, seen, rules, terms.is_upfront, rng, chosen, part)
    earned, paid, offered, unpaid = found.T
    earned = np.r_[earned, np.resize(unpaid, episodes - length)]
    spent = np.pad(offered if terms.is_upfront else paid, (0, episodes - length))
    return np.array([earned, spent]), board.leader.pure(chosen)


@kernel
def _episodes(
    grid: Grid,
    tally: Estimates,
    seen: Estimates,
    rules: Rules,
    is_replayed: bool,
    rng: np.random.Generator,
    chosen: Indices,
    found: Floats,
) -> None:
    """A row of ``found`` is an episode's reward, the pay earned and offered, and the reward that
    its policy would bring unpaid. Plans use ``tally``, and what happens is added to ``seen``.
    """
    stage, reward = grid.stage, grid.stage.reward
    values, played = np.zeros(len(chosen)), np.empty(len(chosen), dtype=np.int32)
    for episode in range(len(found)):
        optimistic_value_iteration(stage, tally, rules.bonus, values, chosen)
        policy, pay = np.zeros(grid.rows[len(chosen)]), np.zeros(len(reward))
        own, other = reward.copy(), reward.copy()
        for node, pair in enumerate(chosen):
            if pair < 0:
                continue
            width, left = grid.columns[node + 1] - grid.columns[node], tally.left[node]
            row = (pair - stage.pair_offsets[node]) // width
            policy[grid.rows[node] + row] = 1
            for k in range(
                stage.pair_offsets[node] + row * width, stage.pair_offsets[node] + (row + 1) * width
            ):
                pay[k] = rules.prize * (1.0 if rules.is_flat else left)
                if tally.tries[tally.pair[k]] > 0:
                    doubt = tally.doubt[tally.pair[k]]
                    pay[k] = min(pay[k], rules.premium * rules.bonus.flat * left * doubt)
                own[k], other[k] = reward[k] + pay[k], reward[k] - rules.rate * pay[k]
                found[episode, 2] += pay[k]
        response, _ = respond(grid, policy, own, other, 0.0)
        weights = np.zeros(len(reward))
        for node, pair in enumerate(chosen):
            played[node], low, high = -1, grid.columns[node], grid.columns[node + 1]
            for column in range(low, high):
                if response[column] > 0:
                    played[node] = (
                        pair - (pair - stage.pair_offsets[node]) % (high - low) + column - low
                    )
                    weights[played[node]] = 1
        mass, can_learn = arrivals(grid, weights), not rules.is_flat
        for node, pair in enumerate(played):
            if pair >= 0:
                found[episode, 0] += mass[node] * reward[pair]
                found[episode, 1] += mass[node] * pay[pair]
                can_learn = can_learn or (mass[node] > 0 and tally.tries[tally.pair[pair]] == 0)
        if is_replayed:
            for node, value in enumerate(respond(grid, policy, reward, reward, 0.0)[1]):
                found[episode, 3] += grid.start[node] * value
        if not can_learn:  # every reward on the way is known, so each later episode is the same
            for later in range(episode + 1, len(found)):
                for column in range(4):
                    found[later, column] = found[episode, column]
            return
        play_episode(stage, grid.start, played, rules.noise, seen, rng)
