"""Policies that a change of environment hurts least, or helps most."""

import dataclasses
import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse

from multiagentic.blackswan.events import affordable, steady_task
from multiagentic.models import MDP
from multiagentic.models.decisions.names import positions_of
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.ragged import gather_rows
from multiagentic.models.decisions.stage import Stage, make_stage
from multiagentic.planning import Plan, planner
from multiagentic.planning.result import text_records
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats

MOST_LISTED, _MOST_ROUNDS = 1024, 50


@dataclass(frozen=True, eq=False, repr=False)
class Adaptation:
    """One policy, as a plan ``before`` a change of environment and as one ``after`` it.

    Its ``optimality`` is among all policies (``exact``), among the ``deterministic`` stationary
    ones, or only ``local``. ``exists`` is false if the change harms even this policy, when one that
    gains was wanted.
    """

    before: Plan
    after: Plan
    optimality: str
    exists: bool
    notes: tuple[str, ...]

    @property
    def change(self) -> float:
        """The value after, less the value before."""
        return self.after.value - self.before.value

    @property
    def sparsity(self) -> int:
        """The most actions that it uses in any state that it reaches."""
        used = self.before.occupancy[(self.before.occupancy + self.after.occupancy) > 0]
        return (
            int(used.groupby(level=used.index.names[:-1], sort=False).size().max())
            if len(used)
            else 0
        )

    def to_dict(self) -> dict[str, Any]:
        plain = {
            name: getattr(self, name) for name in ("change", "sparsity", "optimality", "exists")
        }
        values = {"before": self.before.value, "after": self.after.value}
        return (
            values
            | plain
            | {
                "policy": text_records(self.before.probabilities.reset_index()),
                "notes": list(self.notes),
            }
        )

    def __repr__(self) -> str:
        return f"<Adaptation: from {self.before.value:.6g} to {self.after.value:.6g}>"


def antifragile_policy(
    before: MDP, after: MDP, *, discount: float | None = None, horizon: int | None = None
) -> Adaptation:
    """The policy whose value gains most when the model ``before`` becomes the model ``after``.

    It may do so by being poor before. The models must have the same states, actions and start. Give
    a ``discount``, a ``horizon`` or both.
    """
    pair = _Pair.of(before, after, discount, horizon)
    found, optimality = pair.extreme(1)
    if (usual := pair.usual()).change >= found.change - usual.slack - found.slack:
        found = usual
    exists = found.change >= -found.slack
    verb = "exists" if optimality == "exact" else "was found"
    note = f"No policy {verb} that the change does not harm; this one loses least."
    return pair.result(found.policy, optimality, exists, (note,) * (not exists))


def robust_policy(
    before: MDP, after: MDP, *, discount: float | None = None, horizon: int | None = None
) -> Adaptation:
    """The policy whose value changes least when the model ``before`` becomes the model ``after``.

    If some gain and some lose, a mixture does neither. The arguments are as for
    ``antifragile_policy``.
    """
    pair = _Pair.of(before, after, discount, horizon)
    (most, first), (least, second), usual = pair.extreme(1), pair.extreme(-1), pair.usual()
    found, kind = min((most, first), (least, second), key=lambda one: abs(one[0].change))
    is_crossed = least.change < 0 < most.change and abs(found.change) > found.slack
    if abs(usual.change) <= usual.slack + (0 if is_crossed else abs(found.change) + found.slack):
        found, is_crossed = usual, False
    if not is_crossed:
        kind = "exact" if abs(found.change) <= found.slack else kind
        return pair.result(found.policy, kind, True, ())
    up, down = most.policy, least.policy
    stage, steps = pair.tasks[0].model.stage_at(0), range(pair.tasks[0].horizon or 1)

    def mixed(share: float) -> TabularPolicy:
        return TabularPolicy(
            [
                share * up.probabilities(stage, t) + (1 - share) * down.probabilities(stage, t)
                for t in steps
            ]
        )

    share = optimize.brentq(
        lambda one: pair.tried(mixed(one)).change, 0, 1, xtol=1e-20, maxiter=500
    )
    return pair.result(mixed(share), "exact", True, ())


class _Tried(NamedTuple):
    policy: TabularPolicy
    change: float
    slack: float  # the most that the change may be off by


@dataclass(frozen=True)
class _Pair:
    """Two tasks with the same states and pairs, in the same order."""

    tasks: tuple[PlanningTask, PlanningTask]

    @classmethod
    def of(cls, before: MDP, after: MDP, discount: float | None, horizon: int | None) -> "_Pair":
        first, second = (steady_task(one, discount, horizon) for one in (before, after))
        ours, theirs, stage = first.model, second.model, second.model.stage_at(0)
        state = positions_of(ours.states, theirs.states, "the second model")
        action = positions_of(ours.actions, theirs.actions, "the second model")[stage.action]
        keys = state[stage.pair_states()] * len(ours.actions) + action
        order, own = np.argsort(keys), ours.stage_at(0)
        if not np.array_equal(keys[order], own.pair_states() * len(ours.actions) + own.action):
            raise InputError("the two models must have the same actions in each state")
        entries, sizes = gather_rows(stage.entry_offsets, order)
        layout = (
            stage.probability[entries],
            state[stage.next_state[entries]],
            np.r_[0, np.cumsum(sizes)],
        )
        matrix = sparse.csr_array(layout, shape=(len(order), own.n_states))
        aligned = make_stage(np.diff(own.pair_offsets), own.action, stage.reward[order], matrix)
        start = np.bincount(state, theirs.start, own.n_states)
        if not np.allclose(start, ours.start, rtol=1e-9, atol=0):
            raise InputError("the two models must have the same start; give start to both")
        model = dataclasses.replace(ours, stages=(aligned,), costs=())
        return cls((first, dataclasses.replace(second, model=model)))

    def tried(self, policy: TabularPolicy) -> _Tried:
        found = [task.evaluate(policy) for task in self.tasks]
        old, new = (float(self.tasks[0].model.start @ one.values) for one in found)
        slack = sum(float(one.error) for one in found) + 1e-12 * (abs(old) + abs(new))
        return _Tried(policy, new - old, slack)

    def usual(self) -> _Tried:
        """The best policy after the change, which wins a tie."""
        return self.tried(self.tasks[1].solve().policy)

    def result(
        self, policy: TabularPolicy, optimality: str, exists: bool, notes: tuple[str, ...]
    ) -> Adaptation:
        old, new = (planner.evaluated_plan(task, policy) for task in self.tasks)
        return Adaptation(old, new, optimality, exists, notes)

    def extreme(self, sign: int) -> tuple[_Tried, str]:
        """The policy with the highest change times ``sign``, and how sure that is."""
        task, (old, new) = self.tasks[0], (one.model.stage_at(0) for one in self.tasks)
        simple = self._best(old._replace(reward=sign * (new.reward - old.reward)))
        if (
            task.horizon == 1
            or not (old.transition_matrix() - new.transition_matrix()).count_nonzero()
        ):
            return self.tried(simple), "exact"
        links, reached, places = (
            old.transition_matrix() + new.transition_matrix(),
            task.model.start > 0,
            [],
        )
        for step in range(task.horizon or 1):
            is_open = (np.diff(old.pair_offsets) > 1) & (reached | (task.horizon is None))
            places += [(step, state) for state in np.flatnonzero(is_open)[:20]]
            reached = (1.0 * reached[old.pair_states()]) @ links > 0
        options = [range(*old.pair_offsets[state : state + 2]) for _, state in places[:20]]
        if np.prod([float(len(one)) for one in options]) > min(MOST_LISTED, affordable(task)):
            starts = (
                simple,
                self._best(new._replace(reward=sign * new.reward)),
                self._best(old._replace(reward=-sign * old.reward)),
            )
            ends = (self._climb(self.tried(one), sign) for one in starts)
            return max(ends, key=lambda one: sign * one.change), "local"
        rows = np.array(simple.rows)

        def picked(picks: tuple[int, ...]) -> _Tried:
            for place, pick in zip(places, picks, strict=True):
                rows[place] = pick
            return self.tried(TabularPolicy(list(rows.copy())))

        best = max(map(picked, itertools.product(*options)), key=lambda one: sign * one.change)
        # Over a horizon the change is linear in each step's choices, so no mixture does better.
        return best, "exact" if task.horizon else "deterministic"

    def _best(self, stage: Stage) -> TabularPolicy:
        return self.tasks[0].with_stages(stage).solve().policy

    def _climb(self, found: _Tried, sign: int) -> _Tried:
        """Each step's best choices given the other steps', from the last to the first."""
        stages = [task.model.stage_at(0) for task in self.tasks]
        states, discount = stages[0].pair_states(), self.tasks[0].discount
        for _ in range(_MOST_ROUNDS):
            policy = found.policy
            masses = [
                [np.bincount(states, own)[states] for own in task.occupancy(policy)]
                for task in self.tasks
            ]
            values: list[Floats] = [
                task.evaluate(policy).values * (task.horizon is None) for task in self.tasks
            ]
            rows = list(policy.rows)
            for step in reversed(range(len(rows))):
                worths = [
                    s.reward + discount * (s.transition_matrix() @ v)
                    for s, v in zip(stages, values, strict=True)
                ]
                scores = sign * (masses[1][step] * worths[1] - masses[0][step] * worths[0])
                rows[step] = TabularPolicy([scores]).most_likely_pairs(stages[0], 0)
                values = [np.r_[own, 0][rows[step]] for own in worths]
            if sign * ((new := self.tried(TabularPolicy(rows))).change - found.change) <= new.slack:
                break
            found = new
        return found
