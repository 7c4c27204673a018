"""The arrays and names behind an ``MDP`` or a ``MarkovGame``."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from multiagentic.models.decisions.stage import Stage
from multiagentic.solvers.arrays import Bools, Floats

# One state, or the states' probabilities: by name, or in the order of the states.
StartLike: TypeAlias = "Hashable | Mapping[Hashable, float] | pd.Series | ArrayLike"
# Dense or sparse; a list has one for each step.
TransitionsLike: TypeAlias = "ArrayLike | sparse.sparray | Sequence[sparse.sparray]"


@dataclass(frozen=True, kw_only=True)
class TabularModel:
    """``steps`` numbers the stages of a time-varying model; a stationary model has one stage.

    ``layouts`` are other lists of states that a user's array may follow, such as an environment's.
    ``idle_states`` are terminal ones for which an environment still lists actions. Results show the
    first action there, so that a policy has one for each of the environment's states.
    """

    stages: tuple[Stage, ...]
    steps: range | None
    states: pd.Index
    actions: pd.Index
    costs: tuple[Hashable, ...]
    start: Floats
    notes: tuple[str, ...]
    layouts: tuple[pd.Index, ...] = ()
    idle_states: tuple[Hashable, ...] = ()

    def is_idle(self) -> Bools:
        """By state."""
        return np.asarray(self.states.isin(self.idle_states) & self.stage_at(0).is_terminal())

    def states_listed(self, length: int) -> pd.Index | None:
        """The states that an array of this length is for."""
        return next((one for one in (self.states, *self.layouts) if len(one) == length), None)

    def stage_at(self, step: int) -> Stage:
        return self.stages[step if self.steps else 0]

    def step_label(self, step: Any) -> Any:
        """A step as the user's table counts it."""
        return step + (self.steps.start if self.steps else 0)
