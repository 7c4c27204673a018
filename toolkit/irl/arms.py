"""A bandit's arms and the choices among them, as users give them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from multiagentic.models.choices.regions import Regions
from multiagentic.models.decisions.columns import normalize_columns
from multiagentic.models.decisions.names import name_at, name_index, positions_of
from multiagentic.models.decisions.stage import require_moderate
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats

MOST_ARMS, MOST_FEATURES, MOST_CHOICES = 100, 1000, 10**12


@dataclass(frozen=True)
class Arms:
    features: pd.DataFrame
    regions: Regions

    @classmethod
    def of(cls, given: Any) -> Self:
        if isinstance(given, pd.DataFrame) and "arm" in (given := normalize_columns(given, "arm")):
            given = given.set_index("arm")
        values = require_moderate(arrays.floats(given, "features"), "a feature")
        if values.ndim != 2 or not 2 <= len(values) <= MOST_ARMS or not values.size:
            raise InputError(f"features must have a row for each of 2 to {MOST_ARMS} arms")
        if values.shape[1] > MOST_FEATURES:
            raise InputError(f"there are more than {MOST_FEATURES:,} features")
        frame = given if isinstance(given, pd.DataFrame) else pd.DataFrame(values)
        arms = name_index(arrays.names(frame.index, "the list of arms"), "arm")
        names = name_index(arrays.names(frame.columns, "the list of features"), "feature")
        if not (regions := Regions(values)).can_win.any():
            raise InputError("the arms do not differ in their features, so choices show nothing")
        return cls(pd.DataFrame(values, arms, names), regions)

    def counted(self, choices: Any) -> Floats:
        """How often each arm was chosen."""
        names = self.features.index
        chosen, amounts = _listed(choices, names)
        if amounts is not None:
            amounts = arrays.vector(amounts, "the counts")
        counts = np.bincount(positions_of(names, chosen, "a choice"), amounts, len(names)) * 1.0
        if not counts.any() or (amounts is not None and (amounts < 0).any()):
            raise InputError("there must be at least one choice, and no count below 0")
        if counts.max() > MOST_CHOICES:
            raise InputError(f"a count is past the limit of {MOST_CHOICES:.0e}")
        if len(odd := np.flatnonzero((counts > 0) & ~self.regions.can_win)):
            raise InputError(
                f"the arm {name_at(names, odd[0])!r} was chosen, but its features are a mixture of "
                "other arms', so no weights make it the best. Add a feature that sets it apart, or "
                "leave those choices out"
            )
        return np.asarray(counts)


def choice_probabilities(features: Any, weights: Any, *, sigma: float = 1.0) -> pd.Series:
    """The chance that an agent takes each arm, such as for new arms under fitted weights.

    ``features`` has a row for each arm, and ``weights`` an entry for each of its columns. The agent
    adds normal noise of deviation ``sigma`` to every weight, and takes its best arm.
    """
    arms = Arms.of(features)
    names = arms.features.columns
    values = arrays.vector(arrays.by_label(weights, names, "weights"), "weights", size=len(names))
    point = require_moderate(values, "a weight") / checked_sigma(sigma)
    logs = arms.regions.logs(arms.regions.basis @ require_moderate(point, "a weight over sigma"))
    return pd.Series(np.exp(logs), arms.features.index, name="probability")


def checked_sigma(sigma: float) -> float:
    return magnitudes.positive(sigma, "sigma")


def _listed(choices: Any, names: pd.Index) -> tuple[Any, Any]:
    """The arms that are named, and their counts unless each is one choice."""
    if isinstance(choices, pd.DataFrame):
        choices = normalize_columns(choices, "arm", "count", "agent")
    if isinstance(choices, pd.DataFrame) and "arm" in (*choices, choices.index.name):
        chosen = choices.get("arm", choices.index)
        if "count" not in choices and chosen.is_unique and set(choices) - {"arm", "agent"}:
            raise InputError("choices names each arm once; name its column of counts 'count'")
        return chosen, choices.get("count")
    is_flat = getattr(choices, "ndim", 1) == 1 and hasattr(choices, "__len__")
    if isinstance(choices, str) or not is_flat or any(isinstance(one, list) for one in choices):
        raise InputError("choices must list arms, map them to counts, or have a column 'arm'")
    is_counted = isinstance(choices, Mapping)
    if isinstance(choices, pd.Series):
        has_arms = not isinstance(choices.index, pd.RangeIndex) and choices.index.isin(names).all()
        is_counted = choices.name == "count" or (has_arms and not choices.isin(names).all())
        is_counted = is_counted or choices.index.name == "arm"
    return (choices.keys(), [n for _, n in choices.items()]) if is_counted else (choices, None)
