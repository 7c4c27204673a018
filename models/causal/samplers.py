"""Markov chains for a causal model under the default priors, one mechanism at a time.

The mechanisms are independent in the posterior. Normal ones have a Gibbs sampler. For the others,
a Laplace approximation proposes the draws of an independence Metropolis chain or, where it is too
rough for that, whitens the space for Hamiltonian Monte Carlo. Both chains are exact.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import optimize

from multiagentic.models.causal.densities import MechanismDensity, SharedNoiseDensity
from multiagentic.models.causal.gibbs import NormalRegressions
from multiagentic.models.causal.regressions import NodeRegressions, batches
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Ints

Density: TypeAlias = MechanismDensity | SharedNoiseDensity

_MOST_PARAMETERS = 2000  # of one density
_PILOT = 400  # proposals, which show whether the approximation is close
_LEAST_EFFICIENCY = 0.5  # their effective share, as importance samples
_THINNING = 2
_WARM_UP = 100  # iterations in each of its two phases
_MOST_LEAPS = 32


def sample_posterior(
    regressions: NodeRegressions, draws: int, chains: int, rng: np.random.Generator
) -> Floats:
    """With the axes (chain, draw, slot)."""
    found = np.empty((chains, draws, len(regressions.scales)))
    paired = {node for pair in regressions.hidden for node in pair}
    conjugate = [node for node in regressions.nodes if regressions.is_conjugate(node)]
    if conjugate:
        NormalRegressions(regressions, conjugate).sample(found, rng)
    for node, mechanism in regressions.mechanisms.items():
        if node not in paired and not regressions.is_conjugate(node):
            density = MechanismDensity(regressions, node, np.flatnonzero(mechanism.rows))
            found[:, :, density.slots] = sample_density(density, draws, chains, rng)
    for pair in regressions.hidden:
        shared = SharedNoiseDensity(regressions, pair)
        found[:, :, shared.slots] = sample_density(shared, draws, chains, rng)
    return found


def require_small_mechanisms(regressions: NodeRegressions) -> None:
    for node, mechanism in regressions.mechanisms.items():
        size = mechanism.coefficient_slots.size + mechanism.deviation_slots.size
        if size > _MOST_PARAMETERS and not regressions.is_conjugate(node):
            raise InputError(
                f"{node!r} would have {size:,} coefficients, past the limit of "
                f"{_MOST_PARAMETERS:,}; use fewer groups, levels or interactions"
            )


def sample_density(density: Density, draws: int, chains: int, rng: np.random.Generator) -> Floats:
    """The density's parameters, with the axes (chain, draw, slot)."""
    with np.errstate(all="ignore"):  # a point at which the density overflows is rejected
        centre, root = laplace(density)
        points = None
        if not density.pooled:
            points = _independence_metropolis(density, centre, root, draws, chains, rng)
        if points is None:
            points = _hamiltonian(density, centre, root, draws, chains, rng)
    return density.parameters(points.reshape(-1, density.size)).reshape(points.shape)


def laplace(density: Density) -> tuple[Floats, Floats]:
    """A centre and a matrix such that ``centre + z @ root`` is near the posterior, for normal z.

    A joint mode would put the groups' standard deviations at 0. They are set by MacKay's fixed
    point for their marginal mode instead, which also fixes the density's ``noncentring``.
    """
    centre = np.zeros(density.size)
    is_free = np.ones(density.size, dtype=bool)
    for part, start in density.pooled:
        is_free[start:][part.group_sds] = False
        centre[start:][part.group_sds] = np.log(0.3)
    free = np.flatnonzero(is_free)
    root = np.zeros((density.size, density.size))
    for _ in range(6 if density.pooled else 0):
        centre = _mode(density, centre, free)
        variances = np.zeros(density.size)
        variances[free] = (_inverse_root(_curvature(density, centre, free)) ** 2).sum(axis=0)
        for part, start in density.pooled:
            shape = -1, part.group_count
            variance = np.exp(2 * centre[start:][part.group_sds])
            squares = (centre[start:][part.deviations].reshape(shape) ** 2).sum(axis=1)
            unknown = variances[start:][part.deviations].reshape(shape).sum(axis=1) / variance
            known = np.maximum(part.group_count - unknown, 0)
            centre[start:][part.group_sds] = np.log((squares + variance) / (known + variance)) / 2
            positions = start + np.arange(part.size)[part.group_sds]
            root[positions, positions] = 1 / np.sqrt(1 + known)
    centre = _mode(density, centre, free)
    if density.pooled:
        precisions = np.zeros(density.size)
        precisions[free] = np.diag(_curvature(density, centre, free))
        for part, start in density.pooled:
            log_sds = np.repeat(centre[start:][part.group_sds], part.group_count)
            prior_share = np.exp(-2 * log_sds) / precisions[start:][part.deviations]
            part.noncentring = np.clip(prior_share, 0, 1)
            centre[start:][part.deviations] *= np.exp(-part.noncentring * log_sds)
    root[np.ix_(free, free)] = _inverse_root(_curvature(density, centre, free))
    return centre, root


def _mode(density: Density, start: Floats, free: Ints) -> Floats:
    def whole(part: Floats) -> Floats:
        point = start.copy()
        point[free] = part
        return point

    found = optimize.minimize(
        lambda part: -_log_densities(density, whole(part)[None])[0],
        start[free],
        jac=lambda part: -np.nan_to_num(density.gradient(whole(part)[None])[0, free]),
        hess=lambda part: _curvature(density, whole(part), free),
        method="trust-exact",
        options={"gtol": 1e-2, "maxiter": 100},
    )
    return whole(found.x)


def _curvature(density: Density, point: Floats, free: Ints) -> Floats:
    """Minus the Hessian, by differences of the gradient."""
    step = 1e-6
    points = np.tile(point, (len(free) + 1, 1))
    points[np.arange(len(free)), free] += step
    gradients = _in_batches(density.gradient, density, points)[:, free]
    differences = np.nan_to_num((gradients[-1] - gradients[:-1]) / step, posinf=0, neginf=0)
    return np.asarray((differences + differences.T) / 2)


def _inverse_root(curvature: Floats) -> Floats:
    """The symmetric one, which keeps each whitened coordinate nearest to its own parameter."""
    values, vectors = np.linalg.eigh(curvature)
    return np.asarray(vectors / np.sqrt(np.maximum(values, 0.25)) @ vectors.T)


def _in_batches(function: Callable[[Floats], Any], density: Density, points: Floats) -> Floats:
    return np.concatenate([function(batch) for batch in batches(points, 4 * density.cells)])


def _log_densities(density: Density, points: Floats) -> Floats:
    found = _in_batches(density.log_density, density, points)
    return np.where(np.isfinite(found), found, -np.inf)


def _independence_metropolis(
    density: Density,
    centre: Floats,
    root: Floats,
    draws: int,
    chains: int,
    rng: np.random.Generator,
) -> Floats | None:
    """With Student proposals. None if a pilot shows that too few would be accepted."""
    freedom = 4 + 2 * density.size

    def propose(mean: Floats, count: int) -> tuple[Floats, Floats]:
        z = rng.standard_normal((count, density.size))
        z /= np.sqrt(rng.chisquare(freedom, (count, 1)) / freedom)
        points = mean + z @ root
        log_proposal = -(freedom + density.size) / 2 * np.log1p((z * z).sum(axis=1) / freedom)
        return points, _log_densities(density, points) - log_proposal

    # A skewed posterior's mean is not its mode. One Newton step on the mean gradient finds it.
    steps = rng.standard_normal((_PILOT // 2, density.size)) @ root
    gradient = _in_batches(density.gradient, density, centre + np.vstack([steps, -steps]))
    centre = centre + gradient.mean(axis=0) @ root.T @ root
    log_weights = propose(centre, _PILOT)[1]
    weights = np.exp(log_weights - log_weights.max())
    if not weights.mean() ** 2 >= _LEAST_EFFICIENCY * np.mean(weights**2):
        return None
    length = _WARM_UP + _THINNING * draws
    found = []
    for _ in range(chains):
        points, log_weights = propose(centre, length)
        thresholds = (log_weights + rng.standard_exponential(length)).tolist()
        current = 0
        visited = []
        for step, threshold in enumerate(thresholds):
            if threshold > log_weights[current]:
                current = step
            visited.append(current)
        found.append(points[visited[_WARM_UP::_THINNING]])
    return np.array(found)


def _hamiltonian(
    density: Density,
    centre: Floats,
    root: Floats,
    draws: int,
    chains: int,
    rng: np.random.Generator,
) -> Floats:
    """All chains move at once. The warm-up tunes the step, and halfway rescales each coordinate."""
    points = centre + 0.5 * rng.standard_normal((chains, density.size)) @ root
    values, gradients = _log_densities(density, points), density.gradient(points)
    step = 0.5 / density.size**0.25
    found = np.empty((chains, 2 * _WARM_UP + draws, density.size))
    for iteration in range(found.shape[1]):
        momenta = rng.standard_normal(points.shape)
        energy = (momenta**2).sum(axis=1) / 2 - values
        steps = step * rng.uniform(0.5, 1.3, (chains, 1))
        moved, slopes = points, gradients
        pull = slopes @ root.T
        for _ in range(min(int(rng.uniform(1.2, 3.2) / step) + 1, _MOST_LEAPS)):
            momenta += steps / 2 * pull
            moved = moved + (steps * momenta) @ root
            slopes = density.gradient(moved)
            pull = slopes @ root.T
            momenta += steps / 2 * pull
        reached = _log_densities(density, moved)
        change = energy - (momenta**2).sum(axis=1) / 2 + reached
        acceptance = np.nan_to_num(np.exp(np.minimum(change, 0)))
        is_accepted = rng.random(chains) < acceptance
        points = np.where(is_accepted[:, None], moved, points)
        gradients = np.where(is_accepted[:, None], slopes, gradients)
        values = np.where(is_accepted, reached, values)
        found[:, iteration] = points
        if iteration < 2 * _WARM_UP:
            step *= np.exp((acceptance.mean() - 0.85) / np.sqrt(1 + iteration % _WARM_UP))
        if iteration == _WARM_UP - 1:
            seen = found[:, _WARM_UP // 5 : _WARM_UP].reshape(-1, density.size)
            spreads = np.linalg.solve(root.T, seen.T).std(axis=1)
            root = np.clip(spreads, 0.3, 10)[:, None] * root
    return found[:, 2 * _WARM_UP :]
