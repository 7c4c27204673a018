"""What a lottery is worth to a person."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from multiagentic.models.choices.person import Person, checked_person
from multiagentic.models.choices.prospect_theory import certainty_equivalent, decision_weights
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ColumnLike
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Json, Result

THEORIES = ("cumulative", "prospect", "expected")


@dataclass(frozen=True, eq=False, repr=False)
class Prospect(Result):
    """A lottery as a person sees it.

    Attributes
    ----------
    value : float
        The sum of the outcomes' values times their decision weights.
    certainty_equivalent : float
        The sure amount that has that value.
    table : DataFrame
        Each distinct ``outcome``, with its ``probability``, decision ``weight`` and ``value``.
    """

    value: float
    certainty_equivalent: float
    table: pd.DataFrame

    def overview(self) -> pd.DataFrame:
        """Give the table that is printed above the description.

        Returns
        -------
        DataFrame
            The ``table`` of outcomes.
        """
        return self.table

    def describe(self) -> str:
        """Say what the lottery is worth.

        Returns
        -------
        str
            Its value and its certainty equivalent.
        """
        return (
            f"The lottery has the value {self.value:.6g}, as does a sure "
            f"{self.certainty_equivalent:.6g}."
        )

    def _details(self) -> Json:
        return {
            "value": self.value,
            "certainty_equivalent": self.certainty_equivalent,
            "outcomes": self.table,
        }


@accepts_polars
def prospect_value(
    outcomes: ColumnLike,
    probabilities: ColumnLike,
    *,
    person: Person | None = None,
    theory: str = "cumulative",
) -> Prospect:
    """Find what a lottery is worth to a person.

    Parameters
    ----------
    outcomes : array-like
        The amounts, of which those below 0 are losses.
    probabilities : array-like
        One for each outcome. They sum to 1.
    person : Person, optional
        By default ``Person()``, with the estimates of Tversky and Kahneman.
    theory : {"cumulative", "prospect", "expected"}, default "cumulative"
        Cumulative prospect theory; the original one, which weights each probability alone; or
        expected utility, which distorts only the amounts.

    Returns
    -------
    Prospect
        Its ``value`` and ``certainty_equivalent``.

    References
    ----------
    Tversky and Kahneman, *Advances in Prospect Theory*.

    Examples
    --------
    >>> round(prospect_value([-1000, 0], [0.01, 0.99]).value, 3)
    -38.964
    """
    person = checked_person(person, Person)
    amounts, masses = checked_lottery(outcomes, probabilities)
    if arrays.choice(theory, "theory", THEORIES) == "cumulative":
        weights = decision_weights(person, amounts, masses)
    elif theory == "prospect":
        weights = np.where(amounts < 0, person.losses(masses), person.gains(masses))
    else:
        weights = masses
    values = person.value(amounts)
    value = float(weights @ values)
    columns = {"outcome": amounts, "probability": masses, "weight": weights, "value": values}
    return Prospect(value, certainty_equivalent(person, value, amounts), pd.DataFrame(columns))


def checked_lottery(outcomes: ColumnLike, probabilities: ColumnLike) -> tuple[Floats, Floats]:
    """The distinct outcomes in order, and their probabilities."""
    arrays.require_same_order(outcomes, probabilities=probabilities)
    amounts = arrays.vector(outcomes, "outcomes")
    masses = arrays.vector(probabilities, "probabilities", size=len(amounts))
    if (masses < 0).any() or abs(masses.sum() - 1) > 1e-6:
        raise InputError(
            f"probabilities must be at least 0 and sum to 1, but these sum to {masses.sum():.8g}"
        )
    amounts, which = np.unique(amounts, return_inverse=True)
    return amounts, np.minimum(np.bincount(which, masses) / masses.sum(), 1)
