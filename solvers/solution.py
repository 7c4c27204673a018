"""What a backend reports, and the solution that users get."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from multiagentic.solvers import arrays
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.certificates import TOLERANCE, Certificate, certify
from multiagentic.solvers.errors import NoSolutionError
from multiagentic.solvers.problems import Problem, SemidefiniteProgram, linear_part


class Status(StrEnum):
    """How a solve ended. Only ``optimal`` and ``feasible`` come with a point."""

    OPTIMAL = "optimal"
    FEASIBLE = "feasible"  # a checked point that is not proved optimal
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"  # feasible, and the objective improves without limit
    TIME_LIMIT = "time_limit"  # time ran out before any feasible point was found
    FAILED = "failed"  # the solver gave up, or its point failed the check

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True, eq=False)
class Report:
    """A backend's word on a minimization, before the registry checks it.

    A backend that cannot tell infeasible from unbounded reports ``infeasible``.
    """

    status: Status
    x: Floats | None = None
    duals: Floats | None = None
    bound: float | None = None
    message: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The checked outcome of ``solve``.

    ``bound`` is a proved limit on the objective (infinite if there is none), ``solver`` names the
    engine, and ``time`` is in seconds. Reading ``x``, ``objective`` or ``duals`` raises
    ``NoSolutionError`` when there are none.
    """

    problem: Problem
    status: Status
    solver: str
    time: float
    bound: float
    message: str = ""
    _point: Floats | None = None
    _duals: Floats | None = None

    @property
    def x(self) -> Any:
        """The point: an array, a Series if variables are named, or the matrix of an SDP."""
        point = self._present(self._point, "point")
        if isinstance(self.problem, SemidefiniteProgram):
            return point.reshape(self.problem.order, -1).copy()
        return _named(point, self.problem.variables)

    @property
    def duals(self) -> Any:
        """Shadow prices: the objective's change per unit added to each row's right-hand side.

        The rule is the same for every backend, and for minimizing and maximizing.
        """
        return _named(self._present(self._duals, "duals"), linear_part(self.problem).rows)

    @property
    def objective(self) -> float:
        return linear_part(self.problem)._objective(self._present(self._point, "objective"))

    @property
    def gap(self) -> float:
        """``|objective - bound| / max(1, |objective|)``."""
        return abs(self.objective - self.bound) / max(1.0, abs(self.objective))

    def certificate(self, *, x: Any = None, tolerance: float = TOLERANCE) -> Certificate:
        """Check the point, or another point ``x``, without the solver.

        Optimality is checked where there are duals; otherwise only feasibility is.
        """
        point, lp = self._point, linear_part(self.problem)
        if x is not None:
            ordered = arrays.by_label(x, lp.variables or range(len(lp.c)), "x")
            point = arrays.vector(np.ravel(ordered), "x", size=len(lp.c), finite=False)
        if point is None:
            return Certificate(False, "nothing", f"the status is {self.status}, with no point")
        return certify(
            self.problem, point, self._duals, arrays.number(tolerance, "tolerance", 0, np.inf)
        )

    def verify(self, *, x: Any = None, tolerance: float = TOLERANCE) -> bool:
        """Whether ``certificate`` passes."""
        return bool(self.certificate(x=x, tolerance=tolerance))

    def to_dict(self) -> dict[str, Any]:
        found = self._point is not None
        return {
            "status": self.status.value,
            "objective": self.objective if found else None,
            "bound": self.bound if np.isfinite(self.bound) else None,
            "gap": self.gap if found and np.isfinite(self.bound) else None,
            "solver": self.solver,
            "time": self.time,
            "message": self.message,
            "x": _plain(self.x) if found else None,
            "duals": None if self._duals is None else _plain(self.duals),
            "certificate": self.certificate().to_dict(),
        }

    def __repr__(self) -> str:
        value = "" if self._point is None else f", objective {self.objective:.10g}"
        return f"<Solution: {self.status}{value}, by {self.solver} in {self.time:.3g} s>"

    def _present(self, array: Floats | None, what: str) -> Floats:
        if array is None:
            cause = f"the status is {self.status}"
            if self._point is not None:
                cause = "only an optimal solution of a continuous program has them"
            raise NoSolutionError(f"no {what}: {cause}. {self.message}".strip())
        return array


def _named(values: Floats, names: tuple[Hashable, ...] | None) -> Any:
    if names is None:
        return values.copy()
    import pandas as pd

    return pd.Series(values, index=pd.Index(names, tupleize_cols=False), copy=True)


def _plain(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return values.tolist()
    return {str(name): value for name, value in values.items()}
