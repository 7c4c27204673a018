"""A policy with its values, in the user's names."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from multiagentic import plots
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.planning import certificates
from multiagentic.planning.dynamic_programming import ValuedPolicy
from multiagentic.planning.occupancy_lp import CostConstraints
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import Certificate, InputError, LinearProgram
from multiagentic.solvers.arrays import Floats

MOST_ROWS = 2 * 10**7


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Plan:
    """A policy with its values, from ``plan`` or ``evaluate_policy``.

    ``value`` is the expected total from the start, and is within ``error`` of the truth. Of an
    optimal plan, it is that close to the optimum too. With a temperature, values include the
    temperature times the policy's entropy.
    """

    value: float
    error: float
    notes: tuple[str, ...]
    _task: PlanningTask
    _solved: ValuedPolicy
    _is_optimal: bool
    _limits: CostConstraints | None = None

    @property
    def horizon(self) -> int | None:
        """The number of steps, or None if there is no last one."""
        return self._task.horizon

    @cached_property
    def values(self) -> pd.Series:
        """By state, at the first step. ``table`` has those of later steps."""
        return pd.Series(self._solved.values, self._model.states, name="value", copy=True)

    @cached_property
    def policy(self) -> Any:
        """Each state's likeliest action (None if it is terminal); over a horizon, a row a step."""
        model, rows = self._model, []
        for step in range(len(self._policy.rows) if self.horizon is None else self.horizon):
            stage = model.stage_at(step)
            rows.append(np.r_[stage.action, -1][self._policy.most_likely_pairs(stage, step)])
        names, chosen = model.actions.to_numpy(), np.array(rows)
        if (chosen < 0).any():
            names = np.append(names.astype(object), np.array([None]))
        if self.horizon is None:
            return pd.Series(names[chosen[0]], model.states, name="action", dtype=names.dtype)
        steps = pd.Index(model.step_label(np.arange(self.horizon)), name="step")
        return pd.DataFrame(names[chosen], steps, model.states, dtype=names.dtype)

    @cached_property
    def probabilities(self) -> pd.Series:
        """Of each action that the policy takes, by step (over a horizon), state and action."""
        return self._by_pair(self._weights(), "probability")

    @cached_property
    def occupancy(self) -> pd.Series:
        """The expected, discounted number of times that each of those is taken from the start."""
        return self._by_pair(self._task.occupancy(self._policy), "visits")

    @cached_property
    def table(self) -> pd.DataFrame:
        """The probabilities and the occupancy as columns, beside the state's value at that step."""
        values = [*self._task.values_backward(self._policy)][::-1] or [self._solved.values]
        spread = (own[self._model.stage_at(step).pair_states()] for step, own in enumerate(values))
        table = self.probabilities.reset_index()
        table["value"] = self._by_pair(spread, "value").to_numpy()
        table["visits"] = self.occupancy.to_numpy()
        return table

    @cached_property
    def costs(self) -> pd.DataFrame:
        """Each cost's expected ``total``, and its ``price``: the gain per unit more of limit."""
        names, limits = self._model.costs, self._limits
        totals = self._task.totals(self._policy)[1:] if names else np.zeros(0)
        prices = limits.prices @ limits.signs if limits else np.zeros(len(names))
        return pd.DataFrame({"total": totals, "price": prices}, pd.Index(names, name="cost"))

    @property
    def problem(self) -> LinearProgram | None:
        """The occupancy program, if one was solved."""
        return self._limits.problem if self._limits else None

    def certificate(self) -> Certificate:
        """Checks Bellman's equations by other code; under limits, that their prices prove it."""
        if self._limits:
            return certificates.check_limits(self._task, self._solved, self._limits)
        return certificates.check_values(self._task, self._solved, self._is_optimal)

    def verify(self) -> bool:
        """Whether the values and the policy pass a check that is independent of the search."""
        return bool(self.certificate())

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON."""
        costs = self.costs.astype(object).where(self.costs.notna(), None)
        return {
            "value": self.value,
            "error": self.error,
            "discount": self._task.discount,
            "horizon": self.horizon,
            "temperature": self._task.temperature,
            "values": {str(state): value for state, value in self.values.items()},
            "policy": text_records(self.table),
            "costs": {str(name): row for name, row in costs.to_dict("index").items()},
            "certificate": self.certificate().to_dict(),
            "notes": list(self.notes),
        }

    def plot(self) -> Any:
        """Each state's value, with its likeliest first action if the states are few."""
        states = self._model.states
        drawing, (axes,) = plots.figure(size=(7.0, plots.height(len(states))))
        names = states.tolist()
        if len(states) <= plots.MOST_BARS:
            first = self.policy.iloc[0] if self.horizon else self.policy
            stage = self._model.stage_at(0)
            shares = stage.max_by_state(self._policy.probabilities(stage, 0))
            names = [
                s if a is None else f"{s}: {a}" + f" {share:.0%}" * int(share < 0.995)
                for s, a, share in zip(names, first, shares, strict=True)
            ]
        plots.bars(axes, names, {"value": self._solved.values})
        axes.set(**{"xlabel" if len(states) <= plots.MOST_BARS else "ylabel": "value"})
        axes.set_title(f"From the start: {self.value:.6g}")
        return drawing

    def __repr__(self) -> str:
        return f"<Plan: value {self.value:.10g} ± {self.error:.1g}, {len(self.values):,} states>"

    @property
    def _model(self) -> TabularModel:
        return self._task.model

    @property
    def _policy(self) -> TabularPolicy:
        return self._solved.policy

    def _weights(self) -> Iterable[Floats]:
        if (self.horizon or 1) * len(self._model.states) > MOST_ROWS:
            raise InputError(f"a table by step and state is past the limit of {MOST_ROWS:,} rows")
        return (
            self._policy.probabilities(self._model.stage_at(t), t) for t in range(self.horizon or 1)
        )

    def _by_pair(self, amounts: Iterable[Floats], name: str) -> pd.Series:
        model, found = self._model, []
        for step, (weights, own) in enumerate(zip(self._weights(), amounts, strict=True)):
            stage, used = model.stage_at(step), np.flatnonzero(weights)
            moment = np.full(len(used), step)
            found.append((moment, stage.pair_states()[used], stage.action[used], own[used]))
        *codes, numbers = map(np.concatenate, zip(*found, strict=True))
        levels = [model.step_label(np.arange(self.horizon or 1)), model.states, model.actions]
        index = pd.MultiIndex(levels, codes, names=["step", "state", "action"])
        return pd.Series(numbers, index if self.horizon else index.droplevel("step"), name=name)


def text_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, in which every name is text."""
    named = {c: table[c].map(str) for c in table if c == "state" or c.endswith("action")}
    rows: list[dict[str, Any]] = table.assign(**named).to_dict("records")
    return rows
