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
    """The occupancy measure by pair and the limits' prices, or None if no policy keeps the limits.

    Each round plans at the last prices. While no mixture keeps the limits, rewards are left out.
    """
    stage = task.model.stage_at(0)
    amounts = np.vstack([stage.reward, signs @ stage.costs])
    columns: list[Floats] = []
    prices, mixture = np.zeros(len(bounds)), np.zeros(0)
    is_feasible = True
    for _ in range(_MOST_ROUNDS):
        priced = task.lagrangian(prices @ signs, reward_weight=float(is_feasible)).solve()
        if priced.notes:
            raise SolverError("the discount is too near 1 to keep limits; lower it")
        (occupancy,) = task.occupancy(priced.policy)
        if any(np.array_equal(occupancy, one) for one in columns):
            return (mixture @ np.array(columns), prices) if is_feasible else None
        columns.append(occupancy)
        mixture, prices, is_feasible = _solve_master(
            amounts @ np.transpose(columns), bounds, solver
        )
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
    for is_feasible in (True, False):
        program = LinearProgram(
            np.r_[rows[0] if is_feasible else np.zeros(count), -1],
            maximize=True,
            A_ub=np.c_[rows[1:], -np.ones(len(bounds))],
            b_ub=np.zeros(len(bounds)),
            A_eq=[[1] * count + [0]],
            b_eq=[1],
            bounds=[(0, None)] * count + [(0, 0 if is_feasible else None)],
        )
        solution = solve(program, solver=solver)
        if solution.status == "optimal":
            prices = np.maximum(solution.duals[: len(bounds)], 0) / sizes[1:]
            return (
                np.maximum(solution.x[:count], 0),
                prices * sizes[0] if is_feasible else prices,
                is_feasible,
            )
    raise SolverError(f"the program that mixes plans ended as {solution.status}")
