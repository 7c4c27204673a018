"""Why a program is infeasible: an irreducible infeasible subsystem (IIS) of its limits."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from multiagentic.solvers import farkas
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.certificates import Certificate
from multiagentic.solvers.clock import Clock
from multiagentic.solvers.dispatch import feasible_point
from multiagentic.solvers.errors import SolverError
from multiagentic.solvers.farkas import Limits
from multiagentic.solvers.interface import Status
from multiagentic.solvers.problems import LinearProgram
from multiagentic.solvers.results import Json, Result

if TYPE_CHECKING:
    import pandas as pd

_SHARE_OF_A_TRIAL = 0.1  # of the time allowed; without its bounds an integer search may never end


@dataclass(frozen=True, eq=False, repr=False)
class Conflict(Result):
    """Rows and bounds that no point meets together: an irreducible infeasible subsystem (IIS).

    A program may have several conflicts, so mending this one may reveal another.

    Attributes
    ----------
    irreducible : bool
        Whether it was shown that without any one member the others can be met. With Farkas
        multipliers, that is by a point whose integers may be fractional.

    References
    ----------
    .. [1] Gleeson and Ryan, "Identifying minimally infeasible subsystems of inequalities".
    .. [2] Guieu and Chinneck, "Analyzing infeasible mixed-integer and integer linear programs".
    """

    irreducible: bool
    _limits: Limits
    _multipliers: Floats | None
    _seconds: float

    @property
    def rows(self) -> list[Hashable]:
        """The names of the rows in conflict, or their positions if they have no names."""
        return self._names(of_rows=True)

    @property
    def bounds(self) -> list[Hashable]:
        """The variables with a bound in the conflict, named likewise."""
        return self._names(of_rows=False)

    @property
    def proved(self) -> bool:
        """Whether Farkas multipliers prove it. If not, it is the word of the engines."""
        return self._multipliers is not None

    @property
    def table(self) -> "pd.DataFrame":
        """Each member's ``kind``, ``name``, ``side``, ``limit`` and Farkas ``multiplier``.

        Write each as "at least", by negating an upper limit, and add them with these weights: the
        variables cancel, and leave 0 at least a positive number.
        """
        import pandas as pd

        limits = self._limits
        members = pd.DataFrame(
            {
                "kind": np.where(limits.is_row, "row", "bound"),
                "name": pd.Series(self._every_name(), dtype=object),
                "side": np.where(limits.is_upper, "upper", "lower"),
                "limit": limits.values + 0.0,
            }
        )
        if self._multipliers is not None:
            members["multiplier"] = self._multipliers
        return members

    def certificate(self) -> Certificate:
        """Check that the members cannot all be met.

        Returns
        -------
        Certificate
            Farkas multipliers are checked by arithmetic alone. Without them, the members alone
            go to a second engine, which is evidence and no proof.
        """
        if self._multipliers is not None:
            return farkas.check_multipliers(self._limits, self._multipliers)
        status = feasible_point(self._limits.subprogram(), Clock(self._seconds), "ortools").status
        if status == Status.INFEASIBLE:
            detail = "OR-Tools finds no point either, which is evidence and no proof"
        else:
            detail = f"OR-Tools ends with the status {status} on these limits"
        return Certificate(status == Status.INFEASIBLE, "a second engine's verdict", detail)

    def verify(self) -> bool:
        """Check that the members cannot all be met.

        Returns
        -------
        bool
            Whether ``certificate`` passes.
        """
        return bool(self.certificate())

    def overview(self) -> "pd.DataFrame":
        """Give the members.

        Returns
        -------
        DataFrame
            The ``table``.
        """
        return self.table

    def describe(self) -> str:
        """Say what conflicts, and what was and was not proved.

        Returns
        -------
        str
            A few sentences.
        """
        is_integer = self._limits.program.integer.any()
        members = f"{_count(len(self.rows), 'row')} and {_count(len(self.bounds), 'bound')}"
        if self.proved:
            even = ", even with fractions for its integers" if is_integer else ""
            claim = f"No point meets them all{even}. The multipliers are a Farkas proof."
        elif is_integer:
            claim = (
                "No point with whole values for its integers meets them all. That is the engine's "
                "word: no Farkas proof was found, and none exists if fractions would do."
            )
        else:
            claim = (
                "The engine finds no point that meets them all, but no Farkas proof was found in "
                "floating point. An exact solve settles it."
            )
        claim = f"The conflict has {members}. {claim}"
        if not self.irreducible:
            return f"{claim} It was not shown that every one of them is needed."
        how = " with fractions" if is_integer and self.proved else ""
        return f"{claim} Without any one of them, the others can be met{how}."

    def _details(self) -> Json:
        return {
            "rows": self.rows,
            "bounds": self.bounds,
            "members": self.table,
            "proved": self.proved,
            "irreducible": self.irreducible,
            "certificate": self.certificate(),
        }

    def _every_name(self) -> list[Hashable]:
        program = self._limits.program
        names = [*program._row_names, *program._variable_names]
        return [names[position] for position in self._limits.position]

    def _names(self, *, of_rows: bool) -> list[Hashable]:
        pairs = zip(self._every_name(), self._limits.is_row, strict=True)
        return list(dict.fromkeys(name for name, is_row in pairs if is_row == of_rows))


def find_conflict(program: LinearProgram, seconds: float) -> Conflict:
    """A conflict of a program that was reported infeasible, as small as the time allows."""
    clock, limits = Clock(seconds), Limits.every(program)
    if found := farkas.find_multipliers(limits, clock):
        return Conflict(farkas.is_irreducible(*found), *found, seconds)
    if feasible_point(program, clock).x is not None:
        raise SolverError("the status is infeasible, yet the default engine finds a point")
    limits, is_irreducible = _deletion_filter(limits, clock, _SHARE_OF_A_TRIAL * seconds)
    return Conflict(is_irreducible, limits, None, seconds)


def _deletion_filter(limits: Limits, clock: Clock, trial_seconds: float) -> tuple[Limits, bool]:
    """Drop limits while the rest stay infeasible: blocks of rows first, and halves of those."""
    kept = np.ones(len(limits), dtype=bool)
    blocks = [np.flatnonzero(~limits.is_row), np.flatnonzero(limits.is_row)]
    is_irreducible = True
    while blocks and (left := clock.left()) != 0:
        block = blocks.pop()
        if not len(block):
            continue
        trial = kept.copy()
        trial[block] = False
        trial_clock = Clock(min(trial_seconds, left or trial_seconds))
        report = feasible_point(limits.subset(trial).subprogram(), trial_clock)
        if report.status == Status.INFEASIBLE:
            kept = trial
        elif len(block) > 1:
            blocks += np.array_split(block, 2)
        elif report.x is None:
            is_irreducible = False
    return limits.subset(kept), is_irreducible and not blocks


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
