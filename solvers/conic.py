"""Two conic programs on plain arrays, for callers that may not import cvxpy themselves."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.errors import InputError, SolverError
from multiagentic.solvers.interface import Status
from multiagentic.solvers.solving import solve


class ConvexBudget:
    """The points with ``cost(x) <= budget``. ``cost`` maps a cvxpy vector to a convex scalar."""

    def __init__(self, cost: Callable[[Any], Any], size: int, budget: float) -> None:
        self._x = cp.Variable(size)
        self._slope = cp.Parameter(size)
        self._cost = cost(self._x)
        self._budget = budget
        if not isinstance(self._cost, cp.Expression) or not (
            self._cost.is_scalar() and self._cost.is_convex()
        ):
            raise InputError("the cost must return one cvxpy expression that is convex (DCP)")
        if not self.cost(np.zeros(size)) <= budget:
            raise InputError("the cost of doing nothing must be within the budget")
        self._problem = cp.Problem(cp.Maximize(self._slope @ self._x), [self._cost <= budget])

    def cost(self, point: Floats) -> float:
        self._x.value = point
        return float(np.sum(self._cost.value))

    def best(self, slope: Floats, solver: str | None) -> Floats:
        """A point that maximizes ``slope @ x``, with 0 where that loses nothing."""
        self._slope.value = slope / np.abs(slope).max()
        found = solve(self._problem, solver=solver)
        if found.status == Status.UNBOUNDED:
            raise InputError("the cost leaves some change free, so there is no best response")
        if found.status != Status.OPTIMAL:
            raise SolverError(f"the best response is {found.status}. {found.message}")
        point = np.array(self._x.value)
        # With squares of thousands in the cone, the engines report points well off the optimum.
        is_short = self._slope.value @ point > 1e-6 and self._allows(point * (1 + 1e-6))
        if is_short or self.cost(point) > self._budget * (1 + 1e-5):
            raise SolverError(
                f"{found.solver} missed the edge of the budget, so its answer is not the best "
                "response. Write the cost in units in which the changes and the budget are near 1"
            )
        needed = np.where(slope, point, 0.0)
        return needed if self.cost(needed) <= max(self.cost(point), self._budget) else point

    def _allows(self, point: Floats) -> bool:
        return self.cost(point) <= self._budget and all(r.value() for r in self._cost.domain)


def least_squares_in_cone(
    A: Floats, b: Floats, along: Floats, across: Floats, tangent: float, solver: str | None
) -> Floats:
    """Minimize ``|A x - b|`` where ``|across @ x| <= tangent * along @ x``, off the cone's tip."""
    x = cp.Variable(len(along))
    inside = cp.norm(across @ x) <= tangent * (along @ x) if tangent else across @ x == 0
    problem = cp.Problem(cp.Minimize(cp.sum_squares(A @ x - b)), [inside, along @ x >= 1e-3])
    found = solve(problem, solver=solver)
    if found.status != Status.OPTIMAL:
        raise SolverError(f"the least-squares point in the cone is {found.status}. {found.message}")
    return np.array(x.value)
