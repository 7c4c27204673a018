"""Planning and acting within one region, and the learner's episodes."""

from typing import NamedTuple

import numpy as np

from multiagentic.models.decisions.ragged import Indices
from multiagentic.models.decisions.regions import Regions
from multiagentic.models.decisions.simulation import sample_index
from multiagentic.models.decisions.stage import Stage
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.compiling import kernel


class Options(NamedTuple):
    """An *option* is a state with one of its goals. A *task* is a kind of region with a goal, and
    a *cluster* a task with a start, so the options of one cluster are equivalent.
    """

    first: Indices  # by state
    goal: Indices  # by option, as are the next two
    task: Indices
    cluster: Indices
    kind: Indices  # by task, as is the next
    place: Indices
    low: int  # the steps of an option, and the options of an episode
    high: int


class Beliefs(NamedTuple):
    """Of the regions' pairs. The true model has no ``doubt``, which is 1 / √tries."""

    reward: Floats
    chance: Floats
    doubt: Floats
    variance: Floats


class Stakes(NamedTuple):
    kappa: float  # for ending in the goal
    idle: float  # for each step of waiting outside the region
    highest: float
    varied: float = 0.0  # the two parts of the bonus, as in ucb_vi
    rare: float = 0.0


@kernel
def plan_task(
    regions: Regions, kind: int, goal: int, beliefs: Beliefs, stakes: Stakes, chosen: Indices
) -> Floats:
    """Fills in the pair for each step and place, and returns the places' values."""
    low, steps, is_final = regions.edges[kind], len(chosen), regions.is_final
    size, stage = regions.edges[kind + 1] - low, regions.stage
    reward, chance, doubts, variance = beliefs
    # Unsigned indices spare numba its test for negative ones.
    first, begin = stage.pair_offsets.view(np.uint32), stage.entry_offsets.view(np.uint32)
    target, shift = stage.next_state.view(np.uint32), np.uint32(low)
    later, values = np.zeros(size), np.zeros(size)
    later[goal] = stakes.kappa
    for step in range(steps - 1, -1, -1):
        cap = stakes.highest * (steps - step) + stakes.kappa
        for place in range(size):
            best, choice = -np.inf, -1
            for pair in range(first[low + place], first[low + place + 1]):
                mean, square, doubt = 0.0, 0.0, doubts[pair]
                for entry in range(begin[pair], begin[pair + np.uint32(1)]):
                    value = later[np.uint32(target[entry] - shift)]
                    mean += chance[entry] * value
                    square += chance[entry] * value * value
                deviation = np.sqrt(abs(variance[pair] + square - mean * mean))
                total = reward[pair] + mean
                total += doubt * (stakes.varied * deviation + stakes.rare * doubt)
                choice = int(np.int64(pair)) if total > best else choice
                best = max(best, total)
            values[place] = min(best, cap)
            if choice < 0:
                values[place] = later[place] + stakes.idle * (1 - is_final[low + place])
            chosen[step, place] = choice
        for place in range(size):
            later[place] = values[place]
    return later


@kernel
def roll(
    regions: Regions, kind: int, start: int, chosen: Indices, visits: Floats
) -> tuple[Floats, float, float]:
    """Where an option ends, its reward, and its idle steps. Its pairs are added to ``visits``."""
    stage, low, earned, idled = regions.stage, regions.edges[kind], 0.0, 0.0
    mass = np.zeros((len(chosen) + 1, regions.edges[kind + 1] - low))
    mass[0, start] = 1
    for step in range(len(chosen)):
        for place in range(mass.shape[1]):
            here, pair = mass[step, place], chosen[step, place]
            if here > 0 and pair < 0:
                mass[step + 1, place] += here
                idled += here * (1 - regions.is_final[low + place])
            elif here > 0:
                earned += here * stage.reward[pair]
                visits[pair] += here
                for entry in range(stage.entry_offsets[pair], stage.entry_offsets[pair + 1]):
                    mass[step + 1, stage.next_state[entry] - low] += here * stage.probability[entry]
    return mass[-1], earned, idled


@kernel
def follow(stage: Stage, start: Floats, choices: Indices) -> Floats:
    """Steps × options: the chance that each is taken."""
    found, mass = np.zeros((len(choices), len(stage.reward))), start
    for step in range(len(choices)):
        following = np.zeros(len(start))
        for state, option in enumerate(choices[step]):
            if option >= 0 and mass[state] > 0:
                found[step, option] = mass[state]
                for entry in range(stage.entry_offsets[option], stage.entry_offsets[option + 1]):
                    following[stage.next_state[entry]] += mass[state] * stage.probability[entry]
        mass = following
    return found


class Memory(NamedTuple):
    tries: Floats  # by pair
    uses: Floats  # by task and place, as are the next two
    scores: Floats  # the sum of the rewards less kappa for each miss
    hopes: Floats
    is_stale: Indices  # by kind
    moves: Indices  # by task
    later: Floats  # the high level's values, by step and state


@kernel
def _renew(
    regions: Regions,
    options: Options,
    beliefs: Beliefs,
    memory: Memory,
    stakes: Stakes,
    theory: float,
) -> None:
    """The moves and the hopes of each task in a kind of region that was visited."""
    for task, kind in enumerate(options.kind):
        if memory.is_stale[kind]:
            goal, moves = options.place[task], memory.moves[task]
            for place, value in enumerate(plan_task(regions, kind, goal, beliefs, stakes, moves)):
                hope, uses = value - stakes.kappa, memory.uses[task, place]
                if theory >= 0:
                    score = memory.scores[task, place]
                    hope = score / uses + theory / np.sqrt(uses) if uses else 1e200
                memory.hopes[task, place] = hope
    for kind in range(len(memory.is_stale)):
        memory.is_stale[kind] = 0


@kernel
def episodes(
    regions: Regions,
    options: Options,
    start: Floats,
    goals: Indices,
    beliefs: Beliefs,
    memory: Memory,
    stakes: Stakes,
    theory: float,
    noise: float,
    rng: np.random.Generator,
    earned: Floats,
    choices: Indices,
) -> float:
    """Fills in each episode's exact value. Of the next episode, it fills in the ``choices`` for
    each step and each state that may be met, and returns the promise.
    """
    stage, spare, sources = regions.stage, np.zeros(len(beliefs.reward)), np.flatnonzero(start)
    first, tasks = options.first.view(np.uint32), options.task.view(np.uint32)
    ends, places = options.goal.view(np.uint32), regions.place.view(np.uint32)
    hopes, later, shares = memory.hopes, memory.later, start[sources]
    mass, met = np.zeros((2, len(start))), np.zeros((2, len(start)), dtype=np.int64)

    def pick(step: int, state: int) -> tuple[int, float]:
        """The most promising option if every goal is reached, and that promise."""
        best, choice = -np.inf, -1
        for option in range(first[state], first[state + 1]):
            hope = hopes[tasks[option], places[state]] + later[step + 1, ends[option]]
            choice = int(np.int64(option)) if hope > best else choice
            best = max(best, hope)
        cap = stakes.highest * options.low * (options.high - step)
        return choice, min(best, cap) if choice >= 0 else 0.0

    for episode in range(len(earned) + 1):
        _renew(regions, options, beliefs, memory, stakes, theory)
        for step in range(options.high - 1, 0, -1):
            for goal in goals:
                later[step, goal] = pick(step, goal)[1]
        total, count = 0.0, len(sources)
        for i, source in enumerate(sources):
            met[0, i], mass[0, source] = source, start[source]
        for step in range(options.high):
            now, then, known, count = step % 2, 1 - step % 2, count, 0
            for i in range(known):
                state = met[now, i]
                here, mass[now, state], option = mass[now, state], 0.0, pick(step, state)[0]
                if option < 0:
                    continue
                choices[step, state], task = option, options.task[option]
                chances, reward, idled = roll(
                    regions, options.kind[task], regions.place[state], memory.moves[task], spare
                )
                total += here * (reward + stakes.idle * idled)
                for place in range(len(chances)):
                    flow = here * chances[place]
                    if flow > 0 and step + 1 < options.high:
                        end = regions.home[regions.homes[regions.region[state]] + place]
                        if not mass[then, end]:
                            met[then, count], count = end, count + 1
                        mass[then, end] += flow
        if episode == len(earned):
            break
        earned[episode] = total
        state = int(sources[sample_index(shares, 0, len(shares), rng.random())])
        for count in range(options.high):
            option = pick(count, state)[0]
            if option < 0:
                break
            task, place, score = options.task[option], int(regions.place[state]), 0.0
            low, began = regions.edges[options.kind[task]], place
            for step in range(options.low):
                pair = memory.moves[task, step, place]
                if pair < 0:
                    score += stakes.idle * (1 - regions.is_final[low + place])
                    continue
                drawn = sample_index(
                    stage.probability,
                    stage.entry_offsets[pair],
                    stage.entry_offsets[pair + 1],
                    rng.random(),
                )
                reward = stage.outcome_reward[drawn] + (
                    noise * rng.standard_normal() if noise else 0.0
                )
                memory.tries[pair] += 1
                share = 1 / memory.tries[pair]
                surprise = reward - beliefs.reward[pair] if share < 1 else 0.0
                beliefs.reward[pair] = (
                    beliefs.reward[pair] + share * surprise if share < 1 else reward
                )
                beliefs.variance[pair] = (1 - share) * (
                    beliefs.variance[pair] + share * surprise**2
                )
                beliefs.doubt[pair] = np.sqrt(share)
                for entry in range(stage.entry_offsets[pair], stage.entry_offsets[pair + 1]):
                    beliefs.chance[entry] += share * ((entry == drawn) - beliefs.chance[entry])
                score, place = score + reward, int(stage.next_state[drawn] - low)
            state = int(regions.home[regions.homes[regions.region[state]] + place])
            memory.uses[task, began] += 1
            memory.scores[task, began] += score - stakes.kappa * (state != options.goal[option])
            memory.is_stale[options.kind[task]] = 1
    promise = 0.0
    for source in sources:
        promise += start[source] * pick(0, int(source))[1]
    return promise
