"""The arrays and names behind an ``MDP`` or a ``MarkovGame``."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from multiagentic.models.decisions.stage import Stage
from multiagentic.solvers.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class TabularModel:
    """``steps`` numbers the stages of a time-varying model; a stationary model has one stage."""

    stages: tuple[Stage, ...]
    steps: range | None
    states: pd.Index
    actions: pd.Index
    costs: tuple[Hashable, ...]
    start: Floats
    notes: tuple[str, ...]

    def stage_at(self, step: int) -> Stage:
        return self.stages[step if self.steps else 0]

    def step_label(self, step: Any) -> Any:
        """A step as the user's table counts it."""
        return step + (self.steps.start if self.steps else 0)
