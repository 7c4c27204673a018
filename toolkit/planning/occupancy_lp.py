"""The linear program over occupancy measures, with limits on expected costs."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.stage import Stage
from multiagentic.models.decisions.unrolling import Unrolled, unroll
from multiagentic.planning.dantzig_wolfe import column_generation
from multiagentic.planning.dynamic_programming import typical_size
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import InputError, LinearProgram, SolverError, magnitudes, solve
from multiagentic.solvers.arrays import Floats, Matrix

_NEAR_ONE = 1 - 5e-6  # past this discount, solvers often fail on the program or misjudge it


@dataclass(frozen=True)
class CostConstraints:
    """Row i asks that ``signs[i] @ costs <= bounds[i]``, and has the shadow price ``prices[i]``."""

    signs: Floats
    bounds: Floats
    prices: Floats
    problem: LinearProgram

    def dual_bound(self, task: PlanningTask) -> tuple[float, TabularPolicy]:
        """No policy within the limits earns more than this, by weak duality; and who attains it."""
        relaxed = task.lagrangian(self.prices @ self.signs).solve()
        earned = task.model.start @ relaxed.values + relaxed.error
        return float(earned + self.prices @ self.bounds), relaxed.policy


def flow_constraints(stage: Stage, discount: float) -> Matrix:
    """States by pairs: the visits to a state less those that flow into it."""
    return sparse.csr_array(
        stage.policy_matrix(np.ones(len(stage.reward))) - discount * stage.transition_matrix().T
    )


def solve_constrained(
    task: PlanningTask, limits: Mapping[Hashable, Any], solver: str | None
) -> tuple[TabularPolicy, CostConstraints, float]:
    """The best policy within the limits, their prices, and the upper bound that these prove."""
    if task.is_total_reward or task.temperature:
        raise InputError(
            "limits and solvers need a discount below 1 or a horizon, and no temperature"
        )
    signs, bounds = _constraint_rows(limits, task.model.costs)
    unrolled = unroll(task.model, task.horizon) if task.horizon else None
    stage, start = (
        (unrolled.stage, unrolled.start) if unrolled else (task.model.stage_at(0), task.model.start)
    )
    can_act = ~stage.is_terminal()
    costs = signs @ stage.costs
    if not can_act.any():
        raise InputError("every state is terminal, so there is nothing to decide")
    largest_total = 2 * (task.horizon or 1 / (1 - task.discount)) * np.abs(costs).max(axis=1)
    bounds = np.where(
        largest_total > 0, np.clip(bounds, -largest_total, largest_total), bounds
    )  # no total comes near those
    scale = _scaling_unit(stage.reward)
    sizes = np.array([_scaling_unit(row) for row in costs])

    def program(scale: float, sizes: Floats) -> LinearProgram:
        return LinearProgram(
            stage.reward / scale,
            maximize=True,
            A_ub=sparse.csr_array(costs / sizes[:, None]),
            b_ub=bounds / sizes,
            A_eq=flow_constraints(stage, task.discount)[can_act],
            b_eq=start[can_act],
        )

    best: tuple[Floats, Floats] | None = None
    is_ill_conditioned = not unrolled and task.discount > _NEAR_ONE
    solution = None if is_ill_conditioned else solve(program(scale, sizes), solver=solver)
    if solution is not None and solution.status == "optimal":
        prices = np.maximum(solution.duals[: len(bounds)], 0) * scale / sizes
        best = np.where(solution.x > 1e-13, solution.x, 0), prices
    elif solution is None or not unrolled:
        best = column_generation(task, signs, bounds, solver)
    elif solution.status != "infeasible" or not len(bounds):
        advice = solution.message or "Rewards of very different sizes can cause that."
        raise SolverError(f"the occupancy program ended as {solution.status}. {advice}")
    if best is None:
        raise InputError(f"no policy keeps within the limits. {_attainable_ranges(task, limits)}")
    occupancy, prices = best
    constraints = CostConstraints(signs, bounds, prices, program(1, np.ones(len(bounds))))
    dual_bound, fallback = constraints.dual_bound(task)
    return (
        policy_from_occupancy(task, unrolled, occupancy, fallback=fallback),
        constraints,
        dual_bound,
    )


def policy_from_occupancy(
    task: PlanningTask,
    unrolled: Unrolled | None,
    occupancy: Floats,
    *,
    fallback: TabularPolicy | None = None,
) -> TabularPolicy:
    """In proportion to the visits. A state with none follows ``fallback``, or its first action."""
    rows, pairs_before = [], 0
    for step in range(task.horizon or 1):
        stage = task.model.stage_at(step)
        by_pair = occupancy
        if unrolled:
            here = slice(
                *unrolled.stage.pair_offsets[np.searchsorted(unrolled.step, [step, step + 1])]
            )
            by_pair = np.zeros(len(stage.reward))
            by_pair[unrolled.pair[here] - pairs_before] = occupancy[here]
            pairs_before += len(by_pair) if task.model.steps else 0
        totals = np.bincount(stage.pair_states(), by_pair)[stage.pair_states()]
        default = fallback or TabularPolicy([stage.pair_offsets[:-1][~stage.is_terminal()]])
        rows.append(
            np.divide(by_pair, totals, out=default.probabilities(stage, step), where=totals > 0)
        )
    return TabularPolicy(rows)


def _scaling_unit(amounts: Floats) -> float:
    """Measured by a huge penalty, the ordinary amounts would fall below a solver's tolerance."""
    largest = np.abs(amounts).max()
    return float(np.clip(100 * typical_size(amounts), 1e-8 * largest, largest) or 1)


def _constraint_rows(
    limits: Mapping[Hashable, Any], names: tuple[Hashable, ...]
) -> tuple[Floats, Floats]:
    if not hasattr(limits, "items"):
        raise InputError("limits must map costs to numbers, such as {'downtime': 3}")
    signs, bounds = [], []
    for name, limit in limits.items():
        if name not in names:
            raise InputError(f"the model has no cost {name!r}; its costs are {list(names)}")
        ends = limit if isinstance(limit, tuple | list) and len(limit) == 2 else (None, limit)
        for sign, end in zip((-1, 1), ends, strict=True):
            if end is not None:
                signs.append([sign * (name == other) for other in names])
                bounds.append(
                    sign * magnitudes.signed(end, f"the limit on {name!r}", limit=magnitudes.SUMMED)
                )
    return np.reshape(signs, (len(bounds), len(names))), np.array(bounds, dtype=np.float64)


def _attainable_ranges(task: PlanningTask, limits: Mapping[Hashable, Any]) -> str:
    """What each limited cost can be, were it the only one."""
    sentences = []
    for name in limits:
        unit = np.array([name == other for other in task.model.costs], dtype=np.float64)
        least, most = (
            -sign * task.model.start @ task.lagrangian(sign * unit, reward_weight=0).solve().values
            for sign in (1, -1)
        )
        sentences.append(f"Alone, {name} can be from {least + 0:.6g} to {most + 0:.6g}.")
    return " ".join(sentences)
