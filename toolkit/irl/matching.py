"""Policies whose feature expectations are as near as can be to a target, in units of ranges."""

import numpy as np
from scipy import sparse

from multiagentic.irl.certificates import MatchingPolicy
from multiagentic.irl.feature_mdp import FeatureMDP
from multiagentic.planning.occupancy_lp import flow_constraints
from multiagentic.solvers import LinearProgram, QuadraticProgram, SolverError, solve
from multiagentic.solvers.arrays import Floats

MOST_ROUNDS = {"max-margin": 300, "projection": 3000}


def apprenticeship_learning(
    mdp: FeatureMDP, target: Floats, method: str, tolerance: float, solver: str | None
) -> MatchingPolicy:
    """Abbeel and Ng, *Apprenticeship Learning via Inverse Reinforcement Learning*.

    Each round plans for the reward under which the demonstrators most outdo the mixture so far. No
    policy may reach a noisy target, so we stop once none can come ``tolerance`` nearer.
    """
    scale = (1 - mdp.discount) / mdp.ranges
    occupancy = mdp.occupancy(mdp.uniform_policy())
    gap = (occupancy @ mdp.features - target) * scale
    occupancies, gaps = [occupancy], [gap]  # of the policies in the mixture
    lower_bound = 0.0  # on any policy's distance
    separating_weights = np.zeros(len(gap))
    for _ in range(MOST_ROUNDS[method]):
        distance = float(np.linalg.norm(gap))
        if distance - lower_bound <= tolerance:
            break
        new_occupancy = mdp.occupancy(mdp.optimal_policy(-gap * scale))
        new_gap = (new_occupancy @ mdp.features - target) * scale
        if new_gap @ gap / distance > lower_bound:
            lower_bound = new_gap @ gap / distance
            separating_weights = -gap * scale / distance
        if method == "projection":
            step = new_gap - gap
            share = np.clip(-(gap @ step) / max(step @ step, 1e-300), 0, 1)
            occupancy = occupancy + share * (new_occupancy - occupancy)
            gap = gap + share * step
        else:
            occupancies.append(new_occupancy)
            gaps.append(new_gap)
            shares = _minimum_norm_mixture(np.array(gaps), solver)
            used = np.flatnonzero(shares)
            occupancies = [occupancies[i] for i in used]
            gaps = [gaps[i] for i in used]
            occupancy = shares[used] @ np.array(occupancies)
            gap = shares[used] @ np.array(gaps)
    shortfall = np.linalg.norm(gap) - lower_bound
    warning = f"After {MOST_ROUNDS[method]:,} rounds, the match may be {shortfall:.2g} short."
    return MatchingPolicy(
        probabilities=mdp.policy_from(occupancy),
        weights=separating_weights,
        target=target,
        norm=2,
        tolerance=tolerance,
        warnings=(warning,) if shortfall > tolerance else (),
    )


def occupancy_matching(mdp: FeatureMDP, target: Floats, solver: str | None) -> MatchingPolicy:
    """The linear program over occupancy measures that minimizes the sum of the features' gaps."""
    pairs, count = len(mdp.stage.reward), len(target)
    flow = flow_constraints(mdp.stage, mdp.discount)[~mdp.is_terminal]
    features = sparse.diags_array(1 / mdp.ranges) @ sparse.csr_array(mdp.features.T)
    slack = sparse.eye_array(count)
    program = LinearProgram(
        np.r_[np.zeros(pairs), np.ones(2 * count)],
        A_eq=sparse.block_array([[flow, None, None], [features, slack, -slack]]),
        b_eq=np.r_[mdp.model.start[~mdp.is_terminal], target / mdp.ranges],
    )
    solution = solve(program, solver=solver)
    if solution.status != "optimal":
        raise SolverError(f"the matching program ended as {solution.status}: {solution.message}")
    return MatchingPolicy(
        probabilities=mdp.policy_from(np.maximum(solution.x[:pairs], 0)),
        weights=solution.duals[-count:] * (1 - mdp.discount) / mdp.ranges,
        target=target,
        norm=1,
        tolerance=1e-6 * count,
    )


def _minimum_norm_mixture(gaps: Floats, solver: str | None) -> Floats:
    """The shares of the mixture nearest to 0, which is the dual of the widest margin."""
    count, size = gaps.shape
    lengths = np.linalg.norm(gaps, axis=1)
    if lengths.min() <= 1e-10 * lengths.max():  # one policy matches alone
        return np.asarray(np.eye(count)[lengths.argmin()])
    points = 100 * gaps.T / lengths.min()  # clear of a solver's tolerance
    program = QuadraticProgram(
        sparse.diags_array(np.r_[np.zeros(count), np.ones(size)]),
        np.zeros(count + size),
        A_eq=sparse.block_array([[points, -sparse.eye_array(size)], [np.ones((1, count)), None]]),
        b_eq=np.r_[np.zeros(size), 1],
        bounds=[(0, None)] * count + [(None, None)] * size,
    )
    solution = solve(program, solver=solver)
    if solution.status not in ("optimal", "feasible"):
        raise SolverError(f"the margin program ended as {solution.status}: {solution.message}")
    shares = np.where(solution.x[:count] > 1e-9, solution.x[:count], 0)
    return np.asarray(shares / shares.sum())
