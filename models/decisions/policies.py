"""Policies in the forms that users give, and the one form that we compute with."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multiagentic.models.decisions.names import name_at, positions_of
from multiagentic.models.decisions.stage import CANCELLATION, Stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Floats, Ints


@dataclass(frozen=True)
class TabularPolicy:
    """``rows`` has one array for all steps, or one a step.

    An array of integers is each state's pair (-1 if none); of floats, each pair's probability.
    """

    rows: Sequence[Any]

    def probabilities(self, stage: Stage, step: int) -> Floats:
        row = self.rows[step if len(self.rows) > 1 else 0]
        if row.dtype.kind == "f":
            return np.asarray(row)
        probabilities = np.zeros(len(stage.reward))
        probabilities[row[row >= 0]] = 1
        return probabilities

    def most_likely_pairs(self, stage: Stage, step: int) -> Any:
        row = self.rows[step if len(self.rows) > 1 else 0]
        if row.dtype.kind != "f":
            return row
        pairs = np.full(stage.n_states, -1)
        pair_states = stage.pair_states()
        modes = np.flatnonzero(row == stage.max_by_state(row)[pair_states])
        states, firsts = np.unique(pair_states[modes], return_index=True)
        pairs[states] = modes[firsts]
        return pairs


class ComputedPolicy(ABC):
    """A policy that was computed for a model, which can take it back without reading its names."""

    @property
    @abstractmethod
    def horizon(self) -> int | None:
        """The number of steps, or None if there is no last one."""

    @property
    @abstractmethod
    def _model(self) -> TabularModel: ...

    @property
    @abstractmethod
    def _policy(self) -> TabularPolicy: ...

    @property
    def _elsewhere(self) -> pd.Series | None:
        """Weights by action, for the states of another model that this policy does not know."""
        return None


# A plan; a mapping from states, or (step, state), to actions or their probabilities; a list of
# actions by state; or probabilities, states × actions.
PolicyLike: TypeAlias = (
    "ComputedPolicy | Mapping[Hashable, object] | pd.Series | pd.DataFrame | ArrayLike"
)


class PolicyLookup:
    """A user's policy: the probability of an action in a state, at one step or at all."""

    def __init__(self, given: Any, model: TabularModel, actions: pd.Index, what: str) -> None:
        table = long_table(getattr(given, "probabilities", given), model, actions, what)
        self._model, self._actions = model, actions
        self._sizes = len(model.states), len(actions)
        self.what = what
        self.depends_on_step = "step" in table
        step: Any = 0
        if self.depends_on_step:
            step = arrays.vector(table["step"], f"{what}'s steps").astype(np.int64)
            step = step - model.step_label(0)
        state = positions_of(model.states, table["state"], what)
        self._index = pd.Index(
            self._keys(step, state, positions_of(actions, table["action"], what))
        )
        self._probabilities = np.r_[
            arrays.vector(table["probability"], f"{what}'s probabilities"), 0
        ]
        self._named = pd.Index(np.unique(self._index // len(actions)))
        if not self._index.is_unique or (self._probabilities < -CANCELLATION).any():
            raise InputError(f"{what} lists an action twice, or has a negative probability")
        self._probabilities = self._probabilities.clip(0)

    def probabilities(
        self,
        step: Any,
        state: Ints,
        action: Any,
        node: Ints,
        name: Callable[[int], str],
        *,
        partial: bool = False,
    ) -> Floats:
        """For each action that is available at some ``node``. A node with one may be left out.

        If ``partial`` any node may be, and its probabilities are then 0.
        """
        keys = self._keys(step, state, action)
        probabilities = self._probabilities[self._index.get_indexer(keys)]
        is_named = self._named.get_indexer(keys // self._sizes[1]) >= 0
        probabilities[~is_named & (np.bincount(node)[node] == 1)] = 1
        totals = np.bincount(node, probabilities)[node]
        wrong = np.flatnonzero((np.abs(totals - 1) > 0.0011) & (is_named | (not partial)))
        if len(wrong):
            fault = (
                f"gives the available actions a total probability of {totals[wrong[0]]:.6g}"
                if is_named[wrong[0]]
                else "has no action"
            )
            raise InputError(f"{self.what} {fault} in {name(int(node[wrong[0]]))}")
        return np.asarray(probabilities / np.where(totals > 0, totals, 1))

    def by_state(
        self, step: int, state: Ints, action: Any, *, elsewhere: pd.Series | None
    ) -> Floats:
        """For the pairs of one step. With weights for ``elsewhere``, any state may be left out."""
        when = f" at step {self._model.step_label(step)}" if self.depends_on_step else ""

        def name(position: int) -> str:
            return f"state {name_at(self._model.states, position)!r}{when}"

        named = self.probabilities(step, state, action, state, name, partial=elsewhere is not None)
        if elsewhere is None:
            return named
        weights = elsewhere.reindex(self._actions, fill_value=0).to_numpy()[action]
        weights = np.where(np.bincount(state, weights)[state] > 0, weights, 1.0)
        is_named = np.bincount(state, named)[state] > 0
        return np.where(is_named, named, weights / np.bincount(state, weights)[state])

    def _keys(self, step: Any, state: Any, action: Any) -> Ints:
        moment = np.asarray(step, dtype=np.int64) if self.depends_on_step else 0
        return np.asarray((moment * self._sizes[0] + state) * self._sizes[1] + action)


def read_policy(given: Any, model: TabularModel, horizon: int | None) -> TabularPolicy:
    if (
        isinstance(given, ComputedPolicy)
        and given._model is model
        and given.horizon in (None, horizon)
    ):
        return given._policy
    lookup = PolicyLookup(given, model, model.actions, "the policy")
    if lookup.depends_on_step and horizon is None:
        raise InputError("a policy that changes with the step needs a horizon")

    elsewhere = given._elsewhere if isinstance(given, ComputedPolicy) else None

    def row(step: int) -> Floats:
        stage = model.stage_at(step)
        return lookup.by_state(step, stage.pair_states(), stage.action, elsewhere=elsewhere)

    is_varying = horizon and (lookup.depends_on_step or model.steps)
    return TabularPolicy([row(step) for step in range(horizon if horizon and is_varying else 1)])


def long_table(given: Any, model: TabularModel, actions: pd.Index, what: str) -> pd.DataFrame:
    """The columns state, action and probability, with step if the policy depends on it."""
    states = model.states
    if isinstance(given, pd.Series) and given.index.names[-1] == "action":
        return given.rename("probability").reset_index()
    if isinstance(given, pd.DataFrame) and given.index.name == "step":
        given = {(t, s): a for t, row in given.iterrows() for s, a in row.items()}
    elif isinstance(given, pd.DataFrame):
        given = given.fillna(0).to_dict("index")
    elif not isinstance(given, Mapping | pd.Series):
        shape = np.asarray(given, dtype=object).shape
        listed = model.states_listed(shape[0]) if shape else None
        if listed is None or shape[1:] not in ((), (len(actions),)):
            raise InputError(
                f"{what} must map states to actions, list {len(states)} actions, or be "
                f"{len(states)} × {len(actions)} probabilities"
            )
        choices = given if len(shape) == 1 else (dict(zip(actions, p, strict=True)) for p in given)
        given = dict(zip(listed, choices, strict=True))
    rows = []
    for key, choice in given.items():
        depends_on_step = isinstance(key, tuple) and len(key) == 2 and key not in states
        if isinstance(choice, Mapping):
            mixture = choice.items()
        else:
            mixture = {}.items() if pd.isna(choice) is True else {choice: 1.0}.items()
        rows += [(*(key if depends_on_step else (None, key)), *option) for option in mixture]
    table = pd.DataFrame(rows, columns=["step", "state", "action", "probability"], dtype=object)
    if table["step"].isna().all():
        return table.drop(columns="step")
    if table["step"].isna().any():
        raise InputError(f"{what} must have states as keys, or (step, state), but not both")
    return table
