"""The policy that each view of a process prefers, and what it truly costs."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.blackswan.events import Events, affordable
from multiagentic.models import MDP, Person
from multiagentic.models.decisions.mdp import mdp_of
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.models.decisions.stage import Stage, make_stage
from multiagentic.planning import Plan, planner
from multiagentic.planning.result import text_records
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import arrays
from multiagentic.solvers.arrays import Floats, Seed

_MOST_LISTED, _MOST_ROUNDS = 256, 20
_SHARES = (1, 0.9, 0.7, 0.5, 0.3, 0.1, 0.03, 0.01, 0.001)


@dataclass(frozen=True, eq=False, repr=False)
class Perceptions:
    """The policy that each of four views of a model prefers.

    ``table`` has, for each view, what that policy ``seems`` worth, its ``true`` value, its ``cost``
    against the best, and whether it is ``exact`` or ``local`` for that view.
    ``plans`` has those policies in the true model, and ``models`` the two views that are MDPs.
    """

    table: pd.DataFrame
    plans: dict[str, Plan]
    models: dict[str, MDP]

    def to_dict(self) -> dict[str, Any]:
        views = self.table.to_dict("index")
        return {
            view: row | {"policy": text_records(self.plans[view].probabilities.reset_index())}
            for view, row in views.items()
        }

    def __repr__(self) -> str:
        return f"<Perceptions: the human's policy costs {self.table.loc['human', 'cost']:.6g}>"


def perceive(
    mdp: MDP,
    *,
    person: Person | None = None,
    discount: float | None = None,
    horizon: int | None = None,
    samples: int = 1000,
    rng: Seed = None,
) -> Perceptions:
    """Which policy a biased ``person`` prefers, and what it truly costs.

    The four views are the ``ground`` truth; the ``distorted`` one, whose rewards and transition
    chances are each distorted; the ``human`` one, which weighs all events as one lottery; and the
    same in a model ``estimated`` from so many ``samples`` of each action. Give a ``discount``, a
    ``horizon`` or both. The default person is ``Person().blinded(0.001)``.
    """
    events = Events.of(mdp, person, discount, horizon)
    task, start, tries = events.task, events.task.model.start, affordable(events.task)
    distorted = distorted_task(events)
    estimated = task.with_stages(
        _estimated(
            events.stage, min(arrays.whole(samples, "samples"), 2**62), arrays.generator(rng)
        )
    )
    solved = {"ground": task.solve(), "distorted": distorted.solve()}
    found = {view: (one.policy, float(start @ one.values), "exact") for view, one in solved.items()}
    seeds = [one.policy for one in solved.values()]
    found["human"] = (*preferred(events, seeds, tries), "local")
    found["estimated"] = (
        *preferred(Events(estimated, events.person), [*seeds, found["human"][0]], tries),
        "local",
    )
    plans = {v: planner.evaluated_plan(task, one[0]) for v, one in found.items()}
    true = pd.Series({view: one.value for view, one in plans.items()}).rename_axis("view")
    _, seems, kinds = zip(*found.values(), strict=True)
    costs = (true["ground"] - true).clip(lower=0)
    table = pd.DataFrame({"seems": seems, "true": true, "cost": costs, "optimality": kinds})
    models = {"distorted": mdp_of(distorted.model), "estimated": mdp_of(estimated.model)}
    return Perceptions(table, plans, models)


def preferred(
    events: Events, seeds: list[TabularPolicy], tries: float
) -> tuple[TabularPolicy, float]:
    """Frank–Wolfe on the visits, from the best of several policies.

    The human value is not linear in the visits, so it has no Bellman equation, and the best policy
    may mix.
    """
    stage, task = events.stage, events.task
    rounds = int(np.clip(tries / 10, 2, _MOST_ROUNDS))

    def visited(policy: TabularPolicy) -> Floats:
        return np.array([*events.visits(policy)])

    def best_for(amounts: Floats) -> TabularPolicy:
        return task.with_stages(stage._replace(reward=events.by_pair(amounts))).solve().policy

    floors = np.quantile(np.unique(events.values), [0, 0.1, 0.3])
    # As if the worst could not happen.
    blinded = (best_for(np.where(events.values < floor, 0, events.values)) for floor in floors)
    policies = itertools.chain(seeds, blinded, _listed(stage, min(tries, _MOST_LISTED)))
    starts = [(events.seeming(events.chances(events.visits(one))), one) for one in policies]
    ends = []
    for value, policy in sorted(starts, key=lambda one: -one[0])[: max(1, rounds // 5)]:
        visits = visited(policy)
        for _ in range(rounds):
            here = events.chances(visits)
            towards = visited(other := best_for(events.margins(here)))
            there = events.chances(towards)
            new, share = max((events.seeming(here + s * (there - here)), s) for s in _SHARES)
            if new <= value + 1e-9 * abs(value):
                break
            value, visits = new, (1 - share) * visits + share * towards
            policy = other if share == 1 else _policy(stage, visits, policy)
        ends.append((policy, value))
    return max(ends, key=lambda one: one[1])


def _listed(stage: Stage, most: float) -> Iterator[TabularPolicy]:
    """Every deterministic, stationary policy, if they are few."""
    if np.log(np.maximum(np.diff(stage.pair_offsets), 1)).sum() <= np.log(most + 0.5):
        choices = (range(a, b) or [-1] for a, b in itertools.pairwise(stage.pair_offsets))
        yield from (TabularPolicy([np.array(one)]) for one in itertools.product(*choices))


def _policy(stage: Stage, visits: Floats, otherwise: TabularPolicy) -> TabularPolicy:
    rows, states = [], stage.pair_states()
    for step, own in enumerate(visits):
        totals = np.bincount(states, own)[states]
        rows.append(
            np.divide(
                own, totals, out=otherwise.probabilities(stage, step).copy(), where=totals > 0
            )
        )
    return TabularPolicy(rows)


def distorted_task(events: Events) -> PlanningTask:
    """Each chance is weighted alone, and each action's are then scaled to sum to 1.

    Entries with the same reward and next state are one outcome.
    """
    stage, person, pair = events.stage, events.person, row_indices(events.stage.entry_offsets)
    same = np.unique(events.of_entry * stage.n_states + stage.next_state, return_inverse=True)[1]
    chance = np.minimum(np.bincount(same, stage.probability), 1)[same]
    weights: Any = np.where(
        stage.rewards_by_entry() < 0, person.losses(chance), person.gains(chance)
    )
    weights = weights / np.bincount(same)[same]
    weights = np.where(np.bincount(pair, weights)[pair] > 0, weights, stage.probability)
    return events.task.with_stages(_rebuilt(stage, weights, events.values[events.of_entry]))


def _estimated(stage: Stage, samples: int, rng: np.random.Generator) -> Stage:
    """A multinomial draw for each pair, one outcome after another."""
    counts, sizes = np.zeros(len(stage.probability)), np.diff(stage.entry_offsets)
    left, mass, pairs = np.full(len(sizes), samples), np.ones(len(sizes)), np.arange(len(sizes))
    for place in range(sizes.max()):
        pairs = pairs[sizes[pairs] > place]
        entry = stage.entry_offsets[pairs] + place
        share = np.clip(stage.probability[entry] / np.maximum(mass[pairs], 1e-300), 0, 1)
        drawn = rng.binomial(left[pairs], np.where(sizes[pairs] == place + 1, 1, share))
        counts[entry] = drawn
        left[pairs] -= drawn
        mass[pairs] -= stage.probability[entry]
    return _rebuilt(stage, counts, stage.rewards_by_entry())


def _rebuilt(stage: Stage, weights: Floats, outcomes: Floats) -> Stage:
    pair = row_indices(stage.entry_offsets)
    chance = weights / np.bincount(pair, weights)[pair]
    matrix = stage._replace(probability=chance).transition_matrix().copy()
    matrix.eliminate_zeros()
    return make_stage(
        np.diff(stage.pair_offsets),
        stage.action,
        np.bincount(pair, chance * outcomes),
        matrix,
        costs=stage.costs,
        outcome_reward=outcomes[chance > 0],
    )
