"""What a lottery is worth to a person."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.choices.person import Person, given
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Floats

THEORIES = ("cumulative", "prospect", "expected")


@dataclass(frozen=True, eq=False, repr=False)
class Prospect:
    """A lottery's ``value`` to a person, and the sure amount that has that value.

    ``table`` has each distinct outcome's probability, decision weight and distorted value.
    """

    value: float
    certainty_equivalent: float
    table: pd.DataFrame

    def to_dict(self) -> dict[str, Any]:
        plain = {"value": self.value, "certainty_equivalent": self.certainty_equivalent}
        return plain | {"outcomes": self.table.to_dict("records")}

    def __repr__(self) -> str:
        return f"<Prospect: value {self.value:.6g}, as a sure {self.certainty_equivalent:.6g}>"


def prospect_value(
    outcomes: Any, probabilities: Any, *, person: Person | None = None, theory: str = "cumulative"
) -> Prospect:
    """What a lottery with these ``outcomes`` and ``probabilities`` is worth to a ``person``.

    The ``theory`` is ``cumulative`` prospect theory, ``prospect`` theory with its separate weights,
    or ``expected`` utility, which distorts only the amounts.

    Examples
    --------
    >>> round(prospect_value([-1000, 0], [0.01, 0.99]).value, 3)
    -38.964
    """
    person, amounts, chances = given(person, Person), *merged(outcomes, probabilities)
    weights: Any = chances
    if arrays.choice(theory, "theory", THEORIES) == "cumulative":
        weights = person._weights(amounts, chances)
    elif theory == "prospect":
        weights = np.where(amounts < 0, person.losses(chances), person.gains(chances))
    value = float(weights @ (values := person.value(amounts)))
    columns = {"outcome": amounts, "probability": chances, "weight": weights, "value": values}
    return Prospect(value, person._equivalent(value, amounts), pd.DataFrame(columns))


def merged(outcomes: Any, probabilities: Any) -> tuple[Floats, Floats]:
    """The distinct outcomes in order, and their probabilities."""
    arrays.require_same_order(outcomes, probabilities=probabilities)
    amounts = arrays.vector(outcomes, "outcomes")
    chances = arrays.vector(probabilities, "probabilities", size=len(amounts))
    if (chances < 0).any() or abs(chances.sum() - 1) > 1e-6:
        raise InputError(
            f"probabilities must be at least 0 and sum to 1, but these sum to {chances.sum():.8g}"
        )
    amounts, which = np.unique(amounts, return_inverse=True)
    return amounts, np.minimum(np.bincount(which, chances) / chances.sum(), 1)
