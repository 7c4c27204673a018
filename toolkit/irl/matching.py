"""Policies whose features are as near as can be to a target. Features count in ranges."""

import numpy as np
from scipy import sparse

from multiagentic.irl.checking import Found
from multiagentic.irl.features import Chain, World
from multiagentic.planning.occupancy_lp import flow_constraints
from multiagentic.solvers import LinearProgram, QuadraticProgram, SolverError, solve
from multiagentic.solvers.arrays import Floats

MOST_ROUNDS = {"max-margin": 300, "projection": 3000}


def apprentice(
    world: World, target: Floats, method: str, tolerance: float, solver: str | None
) -> Found:
    """Abbeel and Ng, *Apprenticeship Learning via Inverse Reinforcement Learning*.

    Each round plans for the reward under which the demonstrators most outdo the mixture so far. No
    policy may reach a noisy target, so we stop once none can come ``tolerance`` nearer.
    """
    scale = (1 - world.discount) / world.units
    visits = Chain(world, world.policy_of(0 * world.stage.reward)).visits(world.model.start)
    kept, gaps = [visits], [gap := (visits @ world.features - target) * scale]
    floor, proof = 0.0, 0 * gap
    for _ in range(MOST_ROUNDS[method]):
        if (distance := float(np.linalg.norm(gap))) - floor <= tolerance:
            break
        found = world.best(-gap * scale)[1]
        own = (found @ world.features - target) * scale
        if own @ gap / distance > floor:
            floor, proof = own @ gap / distance, -gap * scale / distance
        if method == "projection":
            share = np.clip(gap @ (gap - own) / max((gap - own) @ (gap - own), 1e-300), 0, 1)
            visits, gap = visits + share * (found - visits), gap + share * (own - gap)
            continue
        shares = _nearest(np.array([*gaps, own]), solver)
        kept, gaps = (
            [all_[i] for i in np.flatnonzero(shares)] for all_ in ([*kept, found], [*gaps, own])
        )
        visits, gap = shares[shares > 0] @ np.array(kept), shares[shares > 0] @ np.array(gaps)
    left = np.linalg.norm(gap) - floor
    fault = f"After {MOST_ROUNDS[method]:,} rounds, the match may be {left:.2g} short."
    return Found(
        chances=world.policy_of(visits),
        weights=proof,
        target=target,
        order=2,
        tolerance=tolerance,
        faults=(fault,) * bool(left > tolerance),
    )


def exact(world: World, target: Floats, solver: str | None) -> Found:
    """The occupancy program that minimizes the sum of the features' gaps."""
    stage, count = world.stage, len(target)
    is_live, each = np.diff(stage.pair_offsets) > 0, sparse.eye_array(count)
    features = sparse.diags_array(1 / world.units) @ sparse.csr_array(world.features.T)
    blocks = [
        [flow_constraints(stage, world.discount)[is_live], None, None],
        [features, each, -each],
    ]
    program = LinearProgram(
        np.r_[np.zeros(len(stage.reward)), np.ones(2 * count)],
        A_eq=sparse.block_array(blocks),
        b_eq=np.r_[world.model.start[is_live], target / world.units],
    )
    if (solution := solve(program, solver=solver)).status != "optimal":
        raise SolverError(f"the matching program ended as {solution.status}: {solution.message}")
    return Found(
        chances=world.policy_of(np.maximum(solution.x[: len(stage.reward)], 0)),
        target=target,
        weights=solution.duals[-count:] * (1 - world.discount) / world.units,
        order=1,
        tolerance=1e-6 * count,
    )


def _nearest(gaps: Floats, solver: str | None) -> Floats:
    """The mixture nearest to 0, which is the dual of the widest margin."""
    count, size = gaps.shape
    points = 100 * gaps.T / np.linalg.norm(gaps, axis=1).min()  # clear of a solver's tolerance
    program = QuadraticProgram(
        sparse.diags_array(np.r_[np.zeros(count), np.ones(size)]),
        np.zeros(count + size),
        A_eq=sparse.block_array([[points, -sparse.eye_array(size)], [np.ones((1, count)), None]]),
        b_eq=np.r_[np.zeros(size), 1],
        bounds=[(0, None)] * count + [(None, None)] * size,
    )
    if (solution := solve(program, solver=solver)).status not in ("optimal", "feasible"):
        raise SolverError(f"the margin program ended as {solution.status}: {solution.message}")
    shares = np.where(solution.x[:count] > 1e-9, solution.x[:count], 0)
    return np.asarray(shares / shares.sum())
