"""A bandit's arms and the choices among them, as users give them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from multiagentic.models.choices.probit import MultinomialProbit
from multiagentic.models.decisions.columns import normalize_columns
from multiagentic.models.decisions.names import name_at, name_index, positions_of
from multiagentic.models.decisions.stage import require_moderate
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.aliases import ByName, ColumnLike, Name, TableLike
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.frames import accepts_polars

Choices: TypeAlias = "ColumnLike | Mapping[Name, float] | pd.DataFrame"

MOST_ARMS = 100
MOST_FEATURES = 1000
MOST_CHOICES = 10**12


@dataclass(frozen=True)
class Arms:
    features: pd.DataFrame
    probit: MultinomialProbit

    @classmethod
    def of(cls, features: TableLike) -> Self:
        if isinstance(features, pd.DataFrame):
            features = normalize_columns(features, "arm")
            if "arm" in features:
                features = features.set_index("arm")
        values = require_moderate(arrays.floats(features, "features"), "a feature")
        if values.ndim != 2 or not 2 <= len(values) <= MOST_ARMS or not values.size:
            raise InputError(f"features must have a row for each of 2 to {MOST_ARMS} arms")
        if values.shape[1] > MOST_FEATURES:
            raise InputError(f"there are more than {MOST_FEATURES:,} features")
        frame = features if isinstance(features, pd.DataFrame) else pd.DataFrame(values)
        arms = name_index(arrays.names(frame.index, "the list of arms"), "arm")
        names = name_index(arrays.names(frame.columns, "the list of features"), "feature")
        probit = MultinomialProbit(values)
        if not probit.can_win.any():
            raise InputError("the arms do not differ in their features, so choices show nothing")
        return cls(pd.DataFrame(values, arms, names), probit)

    def count(self, choices: Choices) -> Floats:
        """How often each arm was chosen."""
        names = self.features.index
        chosen, amounts = _arms_and_counts(choices, names)
        if amounts is not None:
            amounts = arrays.vector(amounts, "the counts")
        positions = positions_of(names, chosen, "a choice")
        counts = np.bincount(positions, amounts, len(names)).astype(np.float64)
        if not counts.any() or (amounts is not None and (amounts < 0).any()):
            raise InputError("there must be at least one choice, and no count below 0")
        if counts.max() > MOST_CHOICES:
            raise InputError(f"a count is past the limit of {MOST_CHOICES:.0e}")
        is_impossible = (counts > 0) & ~self.probit.can_win
        if is_impossible.any():
            raise InputError(
                f"the arm {name_at(names, is_impossible.argmax())!r} was chosen, but its features "
                "are a mixture of other arms', so no weights make it the best. Add a feature that "
                "sets it apart, or leave those choices out"
            )
        return counts


@accepts_polars
def choice_probabilities(features: TableLike, weights: ByName, *, sigma: float = 1.0) -> pd.Series:
    """Predict which arms agents take, such as new arms under fitted weights.

    An agent adds normal noise to every weight, and takes its best arm: a multinomial probit.

    Parameters
    ----------
    features : DataFrame or array
        A row for each arm.
    weights : array, mapping or Series
        The true weight of each feature.
    sigma : float, default 1.0
        The standard deviation of the noise.

    Returns
    -------
    Series
        Each arm's probability of being chosen.

    References
    ----------
    Genz, *Numerical Computation of Multivariate Normal Probabilities*.
    """
    arms = Arms.of(features)
    names = arms.features.columns
    values = arrays.vector(arrays.by_label(weights, names, "weights"), "weights", size=len(names))
    scaled = require_moderate(values, "a weight") / magnitudes.positive(sigma, "sigma")
    point = arms.probit.basis @ require_moderate(scaled, "a weight over sigma")
    probabilities = np.exp(arms.probit.log_probabilities(point))
    return pd.Series(probabilities, arms.features.index, name="probability")


def _arms_and_counts(choices: Any, names: pd.Index) -> tuple[Any, Any]:
    """The arms that are named, and their counts unless each is one choice."""
    if isinstance(choices, pd.DataFrame):
        choices = normalize_columns(choices, "arm", "count", "agent")
        if "arm" in choices or choices.index.name == "arm":
            chosen = choices.get("arm", choices.index)
            if "count" not in choices and chosen.is_unique and set(choices) - {"arm", "agent"}:
                raise InputError("choices names each arm once; name its column of counts 'count'")
            return chosen, choices.get("count")
    is_flat = getattr(choices, "ndim", 1) == 1 and hasattr(choices, "__len__")
    if isinstance(choices, str) or not is_flat or any(isinstance(one, list) for one in choices):
        raise InputError("choices must list arms, map them to counts, or have a column 'arm'")
    if _holds_counts(choices, names):
        return choices.keys(), [count for _, count in choices.items()]
    return choices, None


def _holds_counts(choices: object, names: pd.Index) -> bool:
    if not isinstance(choices, pd.Series):
        return isinstance(choices, Mapping)
    if choices.name == "count" or choices.index.name == "arm":
        return True
    is_by_arm = not isinstance(choices.index, pd.RangeIndex) and choices.index.isin(names).all()
    return bool(is_by_arm and not choices.isin(names).all())
