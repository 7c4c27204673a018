"""Exact draws from a probit posterior, by reflective Hamiltonian steps.

Where the noise is small beside the doubt about a row's margin, its likelihood is almost a wall,
which would need tiny steps. For such rows the noise is drawn too, and they become true walls.

An estimated noise is drawn twice in each sweep: with the weights held, which mixes when labels are
few, and with the weights over the noise held, which mixes when they are many (Yu and Meng, *To
Center or Not to Center*).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from multiagentic.models.hypotheses.expectation_propagation import NormalFit, lead_variances
from multiagentic.models.hypotheses.labelled_design import LabelledDesign
from multiagentic.models.hypotheses.truncated_prior import SHELL_WIDTH, untruncated
from multiagentic.models.hypotheses.weight_prior import WeightPrior
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.walk.billiard import MAX_CELLS
from multiagentic.solvers.walk.hamiltonian import HamiltonianWalk, Walls, curvature

_WALL_VARIANCE = 25  # of a row's lead, in units of the noise's, past which the row is a wall
_METRIC_TUNING, _STEP_TUNING, _BURN_IN = 400, 100, 50


@dataclass
class _Chain:
    """``x`` is the prior's state. ``errors`` has each wall row's noise, and then its rivals'."""

    x: Floats
    noise: float
    errors: Floats
    rng: np.random.Generator


class ProbitSampler:
    """Tuned once, from a normal approximation and with a seed of its own."""

    def __init__(self, labelled: LabelledDesign, prior: WeightPrior, fit: NormalFit) -> None:
        self._prior, self._base = prior, untruncated(prior)
        is_wall = lead_variances(labelled, fit) > _WALL_VARIANCE
        is_too_large = is_wall.sum() * (labelled.n_classes - 1) * prior.size > MAX_CELLS
        if prior.kind == "sphere" or is_too_large:  # on a sphere, the walls would be curved
            is_wall[:] = False
        self._smooth, hard = labelled.subset(~is_wall), labelled.subset(is_wall)
        self.has_smooth_rows = not is_wall.all()
        self._leads = hard.comparisons()
        self._wall_rows = np.vstack([self._base.walls.A, -self._leads * prior.scale])
        self._usual_noise = fit.sites.noise
        self._spread = fit.factor / prior.scale[:, None]  # of the states, up to a constant
        x, factor = _first_guess(prior, fit)
        self._walk = HamiltonianWalk(factor)
        errors = np.zeros(hard.is_own.shape)
        self._start = _Chain(x, self._usual_noise, errors, np.random.default_rng(0))
        self._tune(self._start)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats, float]:
        """A chain of weights, one of the noise, and the share of moves that were rejected."""
        chain = replace(self._start, rng=rng)
        sweeps = [
            (self._sweep(chain), self._base.weights(chain.x), chain.noise)
            for _ in range(_BURN_IN + count)
        ]
        acceptances, w, noise = (np.array(part) for part in zip(*sweeps[_BURN_IN:], strict=True))
        return w, noise, float(1 - acceptances.mean())

    def _tune(self, chain: _Chain) -> None:
        """The metric is learned at the usual noise, with the labels' share in each of its axes."""
        walk = self._walk
        for _ in range(_METRIC_TUNING):
            acceptance = self._move_weights(chain, walk.factor)
            walk.tune(chain.x, acceptance)
        if self._prior.noise is None:
            shares, axes = curvature(
                chain.x, lambda x: self._log_likelihood(x, chain.noise), walk.factor
            )
            walk.factor, self._shares = walk.factor @ axes, np.clip(shares, 0, 1 - 1e-9)
        for _ in range(_STEP_TUNING):
            acceptance = self._sweep(chain)
            walk.tune(chain.x, acceptance)

    def _sweep(self, chain: _Chain) -> float:
        """Move everything once, and give the Hamiltonian move's probability of acceptance."""
        factor = self._walk.factor
        if self._prior.noise is None:
            self._move_noise(chain)
            sharpening = (self._usual_noise / chain.noise) ** 2
            factor = factor / np.sqrt(1 + self._shares * (sharpening - 1))
        if self._prior.kind == "sphere":
            self._jump(chain)
        return self._move_weights(chain, factor)

    def _log_likelihood(self, x: Floats, noise: float) -> tuple[float, Floats]:
        values, slope = self._smooth.log_likelihoods(self._base.weights(x) / noise)
        return values.sum(), self._base.by_state(x, slope / noise)

    def _move_weights(self, chain: _Chain, factor: Floats) -> float:
        log_density = self._base.posterior(lambda x: self._log_likelihood(x, chain.noise))
        walls = self._redraw_walls(chain) if len(self._leads) else self._base.walls
        chain.x, acceptance = self._walk.move(chain.x, log_density, walls, chain.rng, factor=factor)
        return acceptance

    def _redraw_walls(self, chain: _Chain) -> Walls:
        """Gibbs steps: each label's noise given its rivals', and theirs given its."""
        leads = self._leads @ self._base.weights(chain.x) / chain.noise
        leads = leads.reshape(len(chain.errors), -1)
        own = -_normal_below((leads - chain.errors[:, 1:]).min(axis=1, keepdims=True), chain.rng)
        rivals = _normal_below(leads + own, chain.rng)
        chain.errors = np.hstack([own, rivals])
        limits = self._leads @ self._prior.location + chain.noise * (own - rivals).ravel()
        walls = self._base.walls
        return Walls(self._wall_rows, np.append(walls.b, limits), walls.in_ball)

    def _move_noise(self, chain: _Chain) -> None:
        base, w = self._base, self._base.weights(chain.x)
        leads = self._leads @ w
        help_of_noise = (chain.errors[:, :1] - chain.errors[:, 1:]).ravel()

        def given_weights(log_noise: float) -> float:
            noise = math.exp(log_noise)
            if (leads + noise * help_of_noise < 0).any():
                return -np.inf
            return float(self._smooth.log_likelihoods(w / noise)[0].sum() - log_noise**2 / 2)

        chain.noise = math.exp(_slice_step(given_weights, math.log(chain.noise), chain.rng))
        if base.kind == "sphere":
            return
        log_noise = math.log(chain.noise)

        def given_ratio(stretch: float) -> float:
            x = base.coordinates.inverse(w * math.exp(stretch))
            if not base.walls.contains(x):
                return -np.inf
            return base.log_density(x)[0] + len(w) * stretch - (log_noise + stretch) ** 2 / 2

        factor = math.exp(_slice_step(given_ratio, 0.0, chain.rng))
        chain.x, chain.noise = base.coordinates.inverse(w * factor), chain.noise * factor

    def _jump(self, chain: _Chain) -> None:
        """Propose a far point, since only on a sphere can there be several modes.

        It is a draw from the prior, or the other place where a line that the labels leave open
        meets the sphere. That is a mirror image, so either proposal is symmetric.
        """
        z = chain.rng.standard_normal(len(chain.x))
        if chain.rng.random() < 0.5:
            x = z * np.linalg.norm(chain.x) / np.linalg.norm(z)
        else:
            line = self._spread @ (z @ self._spread)
            x = chain.x - 2 * (chain.x @ line) / (line @ line) * line
        new, old = (self._log_likelihood(point, chain.noise)[0] for point in (x, chain.x))
        if -chain.rng.exponential() < new - old:
            chain.x = x


def _first_guess(prior: WeightPrior, fit: NormalFit) -> tuple[Floats, Floats]:
    """A state within the prior, and a factor of the states' covariance."""
    u = (fit.mean * fit.sites.noise - prior.location) / prior.scale
    factor = fit.factor * fit.sites.noise / prior.scale[:, None]
    if prior.kind == "box":
        u = np.clip(u, -1 + 1e-9, 1 - 1e-9)
    elif prior.kind == "ball":
        u = u / max(1.0, 1.01 * float(np.linalg.norm(u)))
    elif prior.kind == "sphere":
        u = u / np.linalg.norm(u) if u.any() else np.eye(len(u))[0]
        factor = np.asarray(np.linalg.qr(np.vstack([factor.T, SHELL_WIDTH * u]), "r")).T
    return u, factor


def _normal_below(limits: Floats, rng: np.random.Generator) -> Floats:
    """Standard normal draws, each given that it is under its limit."""
    log_quantiles = special.log_ndtr(limits) - rng.exponential(size=limits.shape)
    return np.asarray(special.ndtri_exp(log_quantiles))


def _slice_step(log_density: Callable[[float], float], x: float, rng: np.random.Generator) -> float:
    """Neal's slice sampler, which shrinks an interval of length 3 about ``x``."""
    level = log_density(x) - rng.exponential()
    low = x - 3 * rng.random()
    high = low + 3
    while high - low > 1e-12:
        proposal = low + (high - low) * rng.random()
        if log_density(proposal) > level:
            return proposal
        low, high = (proposal, high) if proposal < x else (low, proposal)
    return x
