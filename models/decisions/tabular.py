"""The arrays and names behind an ``MDP`` or a ``MarkovGame``."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from multiagentic.models.decisions.stage import Stage
from multiagentic.solvers.arrays import Floats

# One state, or the states' probabilities: by name, or in the order of the states.
StartLike: TypeAlias = "Hashable | Mapping[Hashable, float] | pd.Series | ArrayLike"
# Dense or sparse; a list has one for each step.
TransitionsLike: TypeAlias = "ArrayLike | sparse.sparray | Sequence[sparse.sparray]"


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
