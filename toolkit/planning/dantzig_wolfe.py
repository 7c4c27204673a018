"""The best policy within limits as a mixture of plans (Dantzig and Wolfe's decomposition).

Near a discount of 1 the occupancy program's rows are almost dependent, and solvers fail on it. Here
the planner keeps those rows, and the program that mixes its plans has only one for each limit.
"""

import numpy as np

from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import LinearProgram, SolverError, solve
from multiagentic.solvers.arrays import Floats

_MOST_ROUNDS = 200


def column_generation(
    task: PlanningTask, signs: Floats, bounds: Floats, solver: str | None
) -> tuple[Floats, Floats] | None:
    """Discounted visits by pair and the limits' prices, or None if no policy keeps the limits.

    Each round plans at the last prices. While no mixture keeps the limits, rewards are left out.
    """
    stage = task.model.stage_at(0)
    amounts = np.vstack([stage.reward, signs @ stage.costs])
    plans: list[Floats] = []
    prices, shares, is_kept = np.zeros(len(bounds)), np.zeros(0), True
    for _ in range(_MOST_ROUNDS):
        if (found := task.lagrangian(prices @ signs, keep=is_kept).solve()).notes:
            raise SolverError("the discount is too near 1 to keep limits; lower it")
        (visits,) = task.occupancy(found.policy)
        if any(np.array_equal(visits, one) for one in plans):
            return (shares @ np.array(plans), prices) if is_kept else None
        plans.append(visits)
        shares, prices, is_kept = _solve_master(amounts @ np.transpose(plans), bounds, solver)
    raise SolverError(f"the limits' prices did not settle in {_MOST_ROUNDS} rounds")


def _solve_master(
    totals: Floats, bounds: Floats, solver: str | None
) -> tuple[Floats, Floats, bool]:
    """The best mixture of the columns, its prices, and whether it keeps the limits.

    If none does, it is the one that passes them least.
    """
    rows = totals - np.r_[totals[0].max(), bounds][:, None]
    sizes = np.abs(rows).max(axis=1)
    sizes[sizes == 0] = 1
    rows, count = rows / sizes[:, None], totals.shape[1]
    for is_kept in (True, False):
        program = LinearProgram(
            np.r_[is_kept * rows[0], -1],
            maximize=True,
            A_ub=np.c_[rows[1:], -np.ones(len(bounds))],
            b_ub=np.zeros(len(bounds)),
            A_eq=[[1] * count + [0]],
            b_eq=[1],
            bounds=[(0, None)] * count + [(0, 0 if is_kept else None)],
        )
        if (solution := solve(program, solver=solver)).status == "optimal":
            prices = np.maximum(solution.duals[: len(bounds)], 0) / sizes[1:]
            return np.maximum(solution.x[:count], 0), prices * sizes[0] ** is_kept, is_kept
    raise SolverError(f"the program that mixes plans ended as {solution.status}")
