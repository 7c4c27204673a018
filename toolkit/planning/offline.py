"""Plans, and the values of policies, for a model that is estimated from a log."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.decisions.estimation import Counts, EstimatedMDP, behaviour_policy
from multiagentic.models.decisions.names import name_index, some_names
from multiagentic.models.decisions.policies import PolicyLookup, TabularPolicy, long_table
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.planning import off_policy
from multiagentic.planning.off_policy import Fold, UntriedActions, ValueInterval
from multiagentic.planning.pessimism import PessimisticPlanner
from multiagentic.planning.result import Plan, text_records
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import Certificate, InputError
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.results import Json, warn

ASSUMPTIONS = (
    "This assumes no hidden confounding: whatever guided the logged actions and also affects their "
    "outcomes is part of the state. No log can show that. It also assumes that the process is "
    "Markov and does not change."
)
_NO_VARIATION = (
    "The interval has no width, since the log's outcomes do not vary. It does not allow for any "
    "that the log never saw."
)
_HELD_OUT_WEIGHT = 1e-3  # not 0, so that a fold's model can reach every end that the log did


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EstimatedPlan(Plan):
    """A policy and an estimate of its true value, from ``plan`` or ``evaluate_policy`` on a log.

    ``values``, ``occupancy`` and ``table`` are those of the estimated model.

    Attributes
    ----------
    value : float
        The estimate of the true value. For a plan, it allows for the choice of policy.
    error : float
        The distance from ``value`` to the farther end of ``interval``.
    behaviour_value : float
        The estimated value of the log's own behaviour.
    untried : DataFrame
        Each ``state`` and ``action`` that the policy can reach and the log never tried, with the
        discounted ``probability`` that it is the first such action of an episode.
    """

    behaviour_value: float
    untried: pd.DataFrame
    _estimate: ValueInterval
    _counts: Counts
    _folds: tuple[Fold, ...]  # none unless the policy was chosen from these counts

    @property
    def interval(self) -> tuple[float, float]:
        """An approximate 95% confidence interval for the policy's true value."""
        return self._estimate.low, self._estimate.high

    @property
    def model_value(self) -> float:
        """The value in the estimated model, which flatters a policy that was chosen in it."""
        return float(self._model.start @ self._solved.values)

    def certificate(self) -> Certificate:
        """Check the policy's values in the estimated model, which says nothing of the true one.

        Returns
        -------
        Certificate
            Whether the check passed, and what it showed.
        """
        checked = super().certificate()
        detail = f"in the estimated model only, {checked.detail}"
        return Certificate(bool(checked), "formula", detail)

    def overview(self) -> pd.DataFrame | None:
        """Give the policy with its values, and the evidence for it.

        Returns
        -------
        DataFrame or None
            As for any plan, with how often each action was ``logged``.
        """
        table = super().overview()
        if table is None:
            return None
        logged = EstimatedMDP(self._model, self._counts).visits.rename("logged")
        return table.join(logged, on=["state", "action"])

    def describe(self) -> str:
        """Say what the policy is estimated to earn, and under which assumptions.

        Returns
        -------
        str
            A line for the value, one on the choice of policy, and one for the assumptions.
        """
        low, high = self.interval
        unit = " a step" if self._task.is_average else ""
        choice = "The interval holds only if the policy was not chosen from this log."
        if self._folds:
            choice = (
                "That allows for having chosen the policy from the same log; the estimated model "
                f"alone would claim {self.model_value:.4g}."
            )
        return (
            f"This policy's true value is about {self.value:.4g}{unit} (95% interval {low:.4g} to "
            f"{high:.4g}). The log's own behaviour earns about {self.behaviour_value:.4g}.\n"
            f"{choice}\n{ASSUMPTIONS}"
        )

    def _title(self) -> str:
        low, high = self.interval
        return f"Values in the estimated model. True value from the start: {low:.4g} to {high:.4g}"

    def _details(self) -> Json:
        return super()._details() | {
            "model_value": self.model_value,
            "behaviour_value": self.behaviour_value,
            "untried": text_records(self.untried),
            "assumptions": ASSUMPTIONS,
        }

    @property
    def _elsewhere(self) -> pd.Series:
        stage = self._model.stage_at(0)
        return pd.Series(
            np.bincount(stage.action, self._counts.by_pair(stage)), self._model.actions
        )


def plan_from_counts(
    task: PlanningTask, counts: Counts, caution: float, min_visits: int, rng: np.random.Generator
) -> EstimatedPlan:
    planner = PessimisticPlanner(off_policy.discounted_form(task), counts, caution, min_visits)
    folds = tuple(
        Fold(planner.policy(counts.by_entry - (1 - _HELD_OUT_WEIGHT) * held_out), held_out)
        for held_out in off_policy.held_out_counts(task.model.stage_at(0), counts, rng)
    )
    notes = [
        f"The plan does as the log does, unless an action with {min_visits} or more visits is "
        "better. In a state that the log never saw, it takes actions in the log's overall shares."
    ]
    return _chosen_plan(task, counts, planner.policy(counts.by_entry), folds, notes)


def evaluate_from_counts(task: PlanningTask, counts: Counts, given: Any) -> EstimatedPlan:
    if isinstance(given, EstimatedPlan) and given._folds and _is_same_log(given, task, counts):
        if given.horizon not in (None, task.horizon):
            raise InputError(f"this plan is for a horizon of {given.horizon}")
        return _chosen_plan(task, counts, given._policy, given._folds, [])
    stage = task.model.stage_at(0)
    tried, others = _split_policy(given, task)
    behaviour, states = behaviour_policy(stage, counts.by_pair(stage)), stage.pair_states()
    rows = []
    for row in tried:
        left = 1 - np.bincount(states, row)[states]
        rows.append(row + np.where(left > 1e-9, left, 0) * behaviour)
    policy = TabularPolicy(rows)

    discounted = off_policy.discounted_form(task)
    estimate = off_policy.estimate_fixed(discounted, counts, policy)
    untried, warnings = _no_untried(), []
    if len(others):
        bounding = UntriedActions(discounted, counts, tried)
        untried = _reached(others, bounding, task.model)
    if len(untried):
        low, high = bounding.interval()
        estimate = ValueInterval(estimate.value, min(low, estimate.low), max(high, estimate.high))
        warnings.append(_untried_note(untried))
    warn(*warnings)
    return _result(task, counts, policy, estimate, (), untried, warnings)


def _is_same_log(plan: EstimatedPlan, task: PlanningTask, counts: Counts) -> bool:
    own, other = plan._model.stage_at(0), task.model.stage_at(0)
    return (
        plan._model.states.equals(task.model.states)
        and plan._model.actions.equals(task.model.actions)
        and np.array_equal(plan._counts.by_entry, counts.by_entry)
        and all(np.array_equal(getattr(own, name), getattr(other, name)) for name in own._fields)
    )


def _chosen_plan(
    task: PlanningTask,
    counts: Counts,
    policy: TabularPolicy,
    folds: tuple[Fold, ...],
    notes: list[str],
) -> EstimatedPlan:
    estimate = off_policy.estimate_chosen(off_policy.discounted_form(task), counts, policy, folds)
    return _result(task, counts, policy, estimate, folds, _no_untried(), notes)


def _result(
    task: PlanningTask,
    counts: Counts,
    policy: TabularPolicy,
    estimate: ValueInterval,
    folds: tuple[Fold, ...],
    untried: pd.DataFrame,
    notes: list[str],
) -> EstimatedPlan:
    stage = task.model.stage_at(0)
    behaviour = task.evaluate(TabularPolicy([behaviour_policy(stage, counts.by_pair(stage))]))
    solved = task.evaluate(policy)
    warn(*solved.notes)
    least, most = off_policy.value_range(off_policy.discounted_form(task))
    value, low, high = np.clip(estimate, least, most).tolist()
    if math.isclose(low, high):
        notes = [*notes, _NO_VARIATION]
        warn(_NO_VARIATION)
    return EstimatedPlan(
        value=value,
        error=max(value - low, high - value),
        notes=(*task.model.notes, *solved.notes, *notes),
        behaviour_value=float(task.model.start @ behaviour.values),
        untried=untried,
        _task=task,
        _solved=solved,
        _is_optimal=False,
        _estimate=ValueInterval(value, low, high),
        _counts=counts,
        _folds=folds,
    )


def _split_policy(given: Any, task: PlanningTask) -> tuple[list[Floats], pd.DataFrame]:
    """The probabilities of the logged pairs, for all steps or for each; and the other pairs'.

    The policy may be for a larger model, whose states and actions the log has only some of.
    """
    model, stage = task.model, task.model.stage_at(0)
    table = long_table(_by_name(given, model), model, model.actions, "the policy")
    table = table[model.states.get_indexer(name_index(table["state"], "")) >= 0]
    actions = name_index(dict.fromkeys([*model.actions, *table["action"].unique()]), "action")
    named = table.set_index([column for column in ("step", "state", "action") if column in table])
    lookup = PolicyLookup(named["probability"], model, actions, "the policy")
    if lookup.depends_on_step and task.horizon is None:
        raise InputError("a policy that changes with the step needs a horizon")

    logged = stage.pair_states() * len(actions) + stage.action
    wanted = model.states.get_indexer(name_index(table["state"], "")) * len(actions)
    wanted += actions.get_indexer(name_index(table["action"], ""))
    extra = np.setdiff1d(wanted[table["probability"].to_numpy(np.float64) > 0], logged)
    extra = extra[~stage.is_terminal()[extra // len(actions)]]
    state, action = np.divmod(np.r_[logged, extra], len(actions))
    elsewhere = given._elsewhere if isinstance(given, Plan) else None
    rows = [
        lookup.by_state(step, state, action, elsewhere=elsewhere)
        for step in range(task.horizon if task.horizon and lookup.depends_on_step else 1)
    ]
    names = [state[len(logged) :], actions[action[len(logged) :]]]
    others = pd.DataFrame(np.array(rows)[:, len(logged) :].T, pd.MultiIndex.from_arrays(names))
    return [row[: len(logged)] for row in rows], others


def _by_name(given: Any, model: TabularModel) -> Any:
    """A log's states have no order. If they are numbered, a list is by those numbers."""
    given = getattr(given, "probabilities", given)
    if hasattr(given, "keys"):
        return given
    acting = model.states[~model.stage_at(0).is_terminal()]
    shape = np.asarray(given, dtype=object).shape
    if len(shape) not in (1, 2) or not acting.isin(range(shape[0])).all():
        raise InputError(
            "for a log, the policy must map states to actions; a list will do only if the states "
            "are numbered from 0, and it has them all"
        )
    if len(shape) == 1:
        return dict(enumerate(given))
    if not model.actions.isin(range(shape[1])).all():
        raise InputError("for a log, an array of probabilities needs actions numbered from 0")
    return pd.DataFrame(given)


def _reached(others: pd.DataFrame, bounding: UntriedActions, model: TabularModel) -> pd.DataFrame:
    """``others`` has probabilities by state's position and action, with a column for each step."""
    state = others.index.get_level_values(0).to_numpy()
    shares = (others / others.groupby(level=0).transform("sum")).fillna(0).to_numpy()
    probability = np.zeros(len(state))
    for step, by_state in enumerate(bounding.first_meetings()):
        probability += by_state[state] * shares[:, min(step, shares.shape[1] - 1)]
    columns = {"state": model.states[state], "action": others.index.get_level_values(1)}
    table = pd.DataFrame(columns).assign(probability=probability)[probability > 0]
    return table.sort_values("probability", ascending=False, ignore_index=True)


def _no_untried() -> pd.DataFrame:
    return pd.DataFrame(columns=["state", "action", "probability"])


def _untried_note(untried: pd.DataFrame) -> str:
    names = [f"{row.action} in {row.state}" for row in untried.itertuples()]
    return (
        f"With probability {untried['probability'].sum():.2g}, the policy takes an action that the "
        f"log never tried in that state: {some_names(names)}. The estimate has the log's own "
        "behaviour in its place; the interval allows for the worst and the best of its rewards."
    )
