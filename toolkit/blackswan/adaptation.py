"""Policies that a change of environment hurts least, or helps most."""

import dataclasses
import itertools
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import optimize, sparse

from multiagentic.blackswan.events import evaluation_budget, stationary_task
from multiagentic.models import MDP
from multiagentic.models.decisions.mdp import model_of
from multiagentic.models.decisions.names import positions_of
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.ragged import gather_rows
from multiagentic.models.decisions.stage import END, Stage, make_stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.planning import Plan, planner
from multiagentic.planning.result import text_records
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import InputError
from multiagentic.solvers.results import Json, Result

MOST_ENUMERATED = 1024  # policies
_MOST_DECISIONS = 20  # that are counted: already far too many to enumerate
_MOST_ROUNDS = 50


@dataclass(frozen=True, eq=False, repr=False)
class Adaptation(Result):
    """One policy, evaluated on both sides of a change of environment.

    Attributes
    ----------
    before, after : Plan
        The policy in each model.
    optimality : str
        Whether it is best among all policies (``exact``), among the ``deterministic`` stationary
        ones, or only ``local``.
    exists : bool
        False if a policy that gains was wanted, and the change harms even this one.
    notes : tuple of str
        That failure, in words.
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
        if used.empty:
            return 0
        return int(used.groupby(level=used.index.names[:-1], sort=False).size().max())

    def describe(self) -> str:
        """Say what the change does to the policy.

        Returns
        -------
        str
            Its value before and after.
        """
        return (
            f"The change takes this policy's value from {self.before.value:.6g} to "
            f"{self.after.value:.6g}."
        )

    def _details(self) -> Json:
        return {
            "before": self.before.value,
            "after": self.after.value,
            "change": self.change,
            "sparsity": self.sparsity,
            "optimality": self.optimality,
            "exists": self.exists,
            "policy": text_records(self.before.probabilities.reset_index()),
        }


def antifragile_policy(
    before: MDP, after: MDP, *, discount: float | None = None, horizon: int | None = None
) -> Adaptation:
    """Find the policy whose value gains most from a change of model, perhaps by being poor before.

    Parameters
    ----------
    before, after : MDP
        The two models, with the same states, actions and start.
    discount : float, optional
        The weight of the next step. Give this, a horizon or both.
    horizon : int, optional
        The number of steps.

    Returns
    -------
    Adaptation
        The policy in both models. If every policy loses, it is the one that loses least.

    References
    ----------
    Lee, Park, Abel and Jin, *A Hypothesis on Black Swan in Unchanging Environments*.

    Examples
    --------
    >>> stay = [[[1.0], [1.0]]]
    >>> found = antifragile_policy(MDP(stay, [[5, 0]]), MDP(stay, [[4, 3]]), horizon=1)
    >>> found.before.value, found.after.value
    (0.0, 3.0)
    """
    shift = _ModelShift.of(before, after, discount, horizon)
    found, optimality = shift.extreme(1)
    usual = shift.best_after()
    if usual.change >= found.change - usual.error - found.error:
        found = usual
    if found.change >= -found.error:
        return shift.adaptation(found.policy, optimality)
    verb = "exists" if optimality == "exact" else "was found"
    note = f"No policy {verb} that the change does not harm; this one loses least."
    least_harmed = shift.adaptation(found.policy, optimality)
    return dataclasses.replace(least_harmed, exists=False, notes=(note,))


def robust_policy(
    before: MDP, after: MDP, *, discount: float | None = None, horizon: int | None = None
) -> Adaptation:
    """Find the policy whose value changes least with a change of model.

    If some policies gain and some lose, a mixture does neither.

    Parameters
    ----------
    before, after : MDP
        The two models, with the same states, actions and start.
    discount : float, optional
        The weight of the next step. Give this, a horizon or both.
    horizon : int, optional
        The number of steps.

    Returns
    -------
    Adaptation
        The policy in both models.

    References
    ----------
    Lee, Park, Abel and Jin, *A Hypothesis on Black Swan in Unchanging Environments*.

    Examples
    --------
    >>> stay = [[[1.0], [1.0]]]
    >>> found = robust_policy(MDP(stay, [[5, 0]]), MDP(stay, [[4, 3]]), horizon=1)
    >>> found.before.probabilities.round(2).tolist()
    [0.75, 0.25]
    """
    shift = _ModelShift.of(before, after, discount, horizon)
    extremes = shift.extreme(1), shift.extreme(-1)
    (highest, _), (lowest, _) = extremes
    found, optimality = min(extremes, key=lambda extreme: abs(extreme[0].change))
    needs_mixture = lowest.change < 0 < highest.change and abs(found.change) > found.error
    least_change = 0 if needs_mixture else abs(found.change) + found.error
    usual = shift.best_after()
    if abs(usual.change) <= usual.error + least_change:
        found = usual
    elif needs_mixture:
        return shift.adaptation(shift.neutral_mixture(highest.policy, lowest.policy), "exact")
    is_unchanged = abs(found.change) <= found.error
    return shift.adaptation(found.policy, "exact" if is_unchanged else optimality)


class _PolicyChange(NamedTuple):
    policy: TabularPolicy
    change: float
    error: float  # the most that the change may be off by


@dataclass(frozen=True)
class _ModelShift:
    """Two tasks with the same states and pairs, in the same order."""

    before: PlanningTask
    after: PlanningTask

    @classmethod
    def of(cls, before: MDP, after: MDP, discount: float | None, horizon: int | None) -> Self:
        if model_of(before).idle_states != model_of(after).idle_states:
            before, after = _with_idle_actions(before), _with_idle_actions(after)
        first = stationary_task(before, discount, horizon)
        second = stationary_task(after, discount, horizon)
        return cls(first, dataclasses.replace(second, model=_aligned(second.model, first.model)))

    @property
    def stages(self) -> tuple[Stage, Stage]:
        return self.before.model.stage_at(0), self.after.model.stage_at(0)

    def evaluate(self, policy: TabularPolicy) -> _PolicyChange:
        old, new = self.before.evaluate(policy), self.after.evaluate(policy)
        old_value = float(self.before.model.start @ old.values)
        new_value = float(self.before.model.start @ new.values)
        error = float(old.error + new.error) + 1e-12 * (abs(old_value) + abs(new_value))
        return _PolicyChange(policy, new_value - old_value, error)

    def best_after(self) -> _PolicyChange:
        """The optimal policy after the change, which wins a tie."""
        return self.evaluate(self.after.solve().policy)

    def adaptation(self, policy: TabularPolicy, optimality: str) -> Adaptation:
        before = planner.evaluated_plan(self.before, policy)
        after = planner.evaluated_plan(self.after, policy)
        return Adaptation(before, after, optimality, exists=True, notes=())

    def neutral_mixture(self, gaining: TabularPolicy, losing: TabularPolicy) -> TabularPolicy:
        """The mixture of the two, state by state, whose value does not change."""
        stage = self.stages[0]

        def mixture(share: float) -> TabularPolicy:
            rows = [
                share * gaining.probabilities(stage, step)
                + (1 - share) * losing.probabilities(stage, step)
                for step in range(self.before.horizon or 1)
            ]
            return TabularPolicy(rows)

        def change(share: float) -> float:
            return self.evaluate(mixture(share)).change

        return mixture(optimize.brentq(change, 0, 1, xtol=1e-20, maxiter=500))

    def extreme(self, sign: int) -> tuple[_PolicyChange, str]:
        """The policy with the highest change times ``sign``, and its optimality."""
        old, new = self.stages
        for_rewards = self._optimal(old._replace(reward=sign * (new.reward - old.reward)))
        is_same_chain = not (old.transition_matrix() - new.transition_matrix()).count_nonzero()
        if self.before.horizon == 1 or is_same_chain:
            return self.evaluate(for_rewards), "exact"

        decisions = self._decisions()
        options = [range(*old.pair_offsets[state : state + 2]) for _, state in decisions]
        count = np.prod([float(len(pairs)) for pairs in options])
        if count > min(MOST_ENUMERATED, evaluation_budget(self.before)):
            starts = (
                for_rewards,
                self._optimal(new._replace(reward=sign * new.reward)),
                self._optimal(old._replace(reward=-sign * old.reward)),
            )
            ends = (self._coordinate_ascent(self.evaluate(start), sign) for start in starts)
            return max(ends, key=lambda end: sign * end.change), "local"

        def evaluated(pairs: tuple[int, ...]) -> _PolicyChange:
            rows = np.array(for_rewards.rows)
            for decision, pair in zip(decisions, pairs, strict=True):
                rows[decision] = pair
            return self.evaluate(TabularPolicy(list(rows)))

        best = max(map(evaluated, itertools.product(*options)), key=lambda one: sign * one.change)
        # Over a horizon the change is linear in each step's choices, so no mixture does better.
        return best, "exact" if self.before.horizon else "deterministic"

    def _decisions(self) -> list[tuple[int, int]]:
        """The first steps and states that can be reached and offer a choice."""
        old, new = self.stages
        links = old.transition_matrix() + new.transition_matrix()
        has_choice = np.diff(old.pair_offsets) > 1
        is_reached = (self.before.model.start > 0) | (self.before.horizon is None)
        decisions = []
        for step in range(self.before.horizon or 1):
            states = np.flatnonzero(has_choice & is_reached)[:_MOST_DECISIONS]
            decisions += [(step, int(state)) for state in states]
            is_reached = is_reached[old.pair_states()].astype(np.float64) @ links > 0
        return decisions[:_MOST_DECISIONS]

    def _optimal(self, stage: Stage) -> TabularPolicy:
        return self.before.with_stages(stage).solve().policy

    def _coordinate_ascent(self, current: _PolicyChange, sign: int) -> _PolicyChange:
        for _ in range(_MOST_ROUNDS):
            improved = self.evaluate(self._improved(current.policy, sign))
            if sign * (improved.change - current.change) <= improved.error:
                break
            current = improved
        return current

    def _improved(self, policy: TabularPolicy, sign: int) -> TabularPolicy:
        """Each step's best choices given the other steps', from the last to the first."""
        tasks, stages = (self.before, self.after), self.stages
        states = stages[0].pair_states()
        old_mass, new_mass = (
            [np.bincount(states, by_pair)[states] for by_pair in task.occupancy(policy)]
            for task in tasks
        )
        if self.before.horizon:
            values = [np.zeros(stage.n_states) for stage in stages]
        else:
            values = [task.evaluate(policy).values for task in tasks]
        rows = list(policy.rows)
        for step in reversed(range(len(rows))):
            old_q, new_q = (
                stage.reward + self.before.discount * (stage.transition_matrix() @ later)
                for stage, later in zip(stages, values, strict=True)
            )
            scores = sign * (new_mass[step] * new_q - old_mass[step] * old_q)
            rows[step] = TabularPolicy([scores]).most_likely_pairs(stages[0], 0)
            values = [np.r_[q, 0][rows[step]] for q in (old_q, new_q)]  # pair -1 is worth 0
        return TabularPolicy(rows)


def _with_idle_actions(mdp: MDP) -> MDP:
    """An environment's ends get their actions back, since the other model may go on there."""
    model = model_of(mdp)
    pairs = pd.MultiIndex.from_product([model.idle_states, model.actions])
    idle = pairs.to_frame(name=["state", "action"]).assign(next_state=END, probability=1, reward=0)
    table = pd.concat([mdp.to_table(), idle], ignore_index=True)
    order = np.argsort(model.states.get_indexer(table["state"]), kind="stable")
    return MDP.from_table(table.iloc[order], start=mdp.start)


def _aligned(model: TabularModel, reference: TabularModel) -> TabularModel:
    """The model with its states and pairs in the order of the reference's."""
    stage, wanted = model.stage_at(0), reference.stage_at(0)
    n_actions = len(reference.actions)
    state = positions_of(reference.states, model.states, "the second model")
    action = positions_of(reference.actions, model.actions, "the second model")[stage.action]
    keys = state[stage.pair_states()] * n_actions + action
    order = np.argsort(keys)
    if not np.array_equal(keys[order], wanted.pair_states() * n_actions + wanted.action):
        raise InputError("the two models must have the same actions in each state")
    start = np.bincount(state, model.start, wanted.n_states)
    if not np.allclose(start, reference.start, rtol=1e-9, atol=0):
        raise InputError("the two models must have the same start; give start to both")
    entries, sizes = gather_rows(stage.entry_offsets, order)
    matrix = sparse.csr_array(
        (stage.probability[entries], state[stage.next_state[entries]], np.r_[0, np.cumsum(sizes)]),
        shape=(len(order), wanted.n_states),
    )
    aligned = make_stage(np.diff(wanted.pair_offsets), wanted.action, stage.reward[order], matrix)
    return dataclasses.replace(reference, stages=(aligned,), costs=())
