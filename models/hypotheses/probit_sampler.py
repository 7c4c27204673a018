"""Exact draws from a probit posterior, by reflective Hamiltonian steps.

The state is ``v = u * tau``, where ``u`` has the standard form of the prior and ``tau`` is one over
the noise. An estimated ``tau`` is the state's last entry or, on a sphere, its length. The margins
over the noise are then linear in the state, and so are the faces of a box.

Where the noise is small beside the doubt about a row's margin, its likelihood is almost a wall,
which would need tiny steps. For such rows the noise is drawn too, and they become true walls.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from multiagentic.models.hypotheses.expectation_propagation import NormalFit, lead_variances
from multiagentic.models.hypotheses.labelled_design import LabelledDesign
from multiagentic.models.hypotheses.weight_prior import WeightPrior, shell_log_density
from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.walk.billiard import MAX_CELLS
from multiagentic.solvers.walk.hamiltonian import HamiltonianWalk, Walls

_WALL_VARIANCE = 25  # of a row's lead, in units of the noise's, past which the row is a wall
_SHELL_WIDTH = 0.15  # of the state's log-length on a sphere, where the noise is given
_TUNING = 500
_BURN_IN = 50


class ProbitSampler:
    """Tuned once, from a normal approximation and with a seed of its own."""

    def __init__(self, labelled: LabelledDesign, prior: WeightPrior, fit: NormalFit) -> None:
        self._prior = prior
        self._is_sphere = prior.kind == "sphere"
        self._has_tau = prior.noise is None and not self._is_sphere
        is_wall = lead_variances(labelled, fit) > _WALL_VARIANCE
        if self._is_sphere and (prior.noise or prior.location.any()):
            is_wall[:] = False  # their walls would be curved
        if is_wall.sum() * (labelled.n_classes - 1) * prior.size > MAX_CELLS:
            is_wall[:] = False
        self._smooth, self._hard = labelled.subset(~is_wall), labelled.subset(is_wall)
        self.has_smooth_rows = not is_wall.all()
        self._prior_walls = self._walls_of_prior()
        leads = self._hard.comparisons()
        rows, self._offsets = self._in_state(leads * prior.scale, leads @ prior.location)
        self._rows = np.vstack([self._prior_walls.A, -rows])
        self._start, factor = self._first_guess(fit)
        self._walk = HamiltonianWalk(factor)
        self._start = self._run(_TUNING, np.random.default_rng(0), tune=True)[0][-1]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats, float]:
        """A chain of weights, one of the noise, and the share of moves that were rejected."""
        states, rejected = self._run(_BURN_IN + count, rng, tune=False)
        u, tau = zip(*map(self._standard_form, states[_BURN_IN:]), strict=True)
        return self._prior.location + self._prior.scale * np.array(u), 1 / np.array(tau), rejected

    def _run(self, count: int, rng: np.random.Generator, *, tune: bool) -> tuple[Floats, float]:
        x, walls = self._start, self._prior_walls
        states, rejected = np.empty((count, len(x))), 0.0
        noises = rng.standard_normal(self._hard.is_own.shape)
        for k in range(count):
            if len(noises):
                noises, walls = self._redraw_noises(x, noises, rng)
            x, acceptance = self._walk.move(x, self._log_density, walls, rng)
            if self._prior.noise is None:
                x = self._rescale(x, walls, rng)
            if tune:
                self._walk.tune(x, acceptance)
            states[k] = x
            rejected += (1 - acceptance) / count
        return states, rejected

    def _standard_form(self, x: Floats) -> tuple[Floats, float]:
        """``u`` and ``tau``."""
        noise = self._prior.noise
        if self._is_sphere:
            radius = math.sqrt(x @ x)
            return x / radius, 1 / noise if noise else radius
        return (x * noise, 1 / noise) if noise else (x[:-1] / x[-1], x[-1])

    def _log_density(self, x: Floats) -> tuple[float, Floats]:
        prior = self._prior
        u, tau = self._standard_form(x)
        if not 0 < tau < np.inf:
            return -np.inf, np.full(len(x), np.nan)
        w = prior.location + prior.scale * u
        values, slope = self._smooth.log_likelihoods(w * tau)
        value, by_u, by_tau = values.sum(), slope * prior.scale * tau, slope @ w
        if prior.kind == "gaussian":
            value, by_u = value - u @ u / 2, by_u - u
        if self._is_sphere:
            radius = math.sqrt(x @ x)
            gradient = (by_u - (by_u @ u) * u) / radius
            if prior.noise:
                shell, outward = shell_log_density(x * prior.noise, _SHELL_WIDTH)
                return value + shell, gradient + outward * prior.noise
            shell, outward = shell_log_density(x, 1.0)
            return value + shell, gradient + outward + by_tau * u
        if prior.noise:
            return value, by_u / tau
        log_tau = math.log(tau)  # standard normal; len(x) of it is the Jacobian
        by_tau -= (by_u @ u + len(x) + log_tau) / tau
        return value - log_tau * (len(x) + log_tau / 2), np.append(by_u / tau, by_tau)

    def _rescale(self, x: Floats, walls: Walls, rng: np.random.Generator) -> Floats:
        """A Metropolis move of the noise for fixed weights, which crosses the prior's funnel."""
        log_factor = rng.standard_normal() * 2 * rng.random() ** 2
        moved = x * math.exp(log_factor)
        log_ratio = self._log_density(moved)[0] - self._log_density(x)[0] + len(x) * log_factor
        return moved if -rng.exponential() < log_ratio and walls.contains(moved) else x

    def _redraw_noises(
        self, x: Floats, noises: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Walls]:
        """Gibbs steps: the label's noise given its rivals', and theirs given its."""
        u, tau = self._standard_form(x)
        is_own = self._hard.is_own
        margins = self._hard.margins((self._prior.location + self._prior.scale * u) * tau)
        leads = (margins[is_own][:, None] - margins)[~is_own].reshape(len(margins), -1)
        own = -_normal_below((leads - noises[:, 1:]).min(axis=1, keepdims=True), rng)
        rivals = _normal_below(leads + own, rng)
        limits = np.append(self._prior_walls.b, self._offsets + (own - rivals).ravel())
        return np.hstack([own, rivals]), replace(self._prior_walls, A=self._rows, b=limits)

    def _in_state(self, on_v: Floats, on_tau: Floats) -> tuple[Floats, Floats]:
        """``on_v @ v + on_tau * tau`` as rows that multiply the state, and constants."""
        if self._has_tau:
            return np.column_stack([on_v, on_tau]), np.zeros(len(on_v))
        return on_v, on_tau / (self._prior.noise or 1.0)

    def _walls_of_prior(self) -> Walls:
        prior, d = self._prior, self._prior.size
        faces = np.vstack([np.eye(d), -np.eye(d)]) if prior.kind == "box" else np.empty((0, d))
        if self._has_tau:
            faces = np.vstack([faces, np.zeros(d)])
        A, constants = self._in_state(faces, -np.ones(len(faces)))
        if prior.kind != "ball":
            return Walls(A, -constants)
        if prior.noise:
            return Walls(A, -constants, np.ones(d), prior.noise**-2)
        return Walls(A, -constants, np.append(np.ones(d), -1.0), 0.0)

    def _first_guess(self, fit: NormalFit) -> tuple[Floats, Floats]:
        """A state within the prior, and a factor of the states' covariance."""
        prior, tau = self._prior, 1 / fit.sites.noise
        u = (fit.mean / tau - prior.location) / prior.scale
        factor = fit.factor / prior.scale[:, None]
        if prior.kind == "box":
            u = np.clip(u, -1 + 1e-9, 1 - 1e-9)
        elif prior.kind == "ball":
            u = u / max(1.0, 1.01 * float(np.linalg.norm(u)))
        elif self._is_sphere:
            u = u / np.linalg.norm(u) if u.any() else np.eye(len(u))[0]
            if prior.noise:  # the length is then free
                wide = np.column_stack([factor, _SHELL_WIDTH * tau * u])
                factor = np.asarray(np.linalg.qr(wide.T, "r")).T
        if not self._has_tau:
            return u * tau, factor
        by_tau = np.append(-prior.location / prior.scale, 1.0) * tau / np.sqrt(2 * len(u) + 2)
        return np.append(u, 1.0) * tau, np.column_stack([np.pad(factor, ((0, 1), (0, 0))), by_tau])


def _normal_below(limits: Floats, rng: np.random.Generator) -> Floats:
    """Standard normal draws, each given that it is under its limit."""
    log_quantiles = special.log_ndtr(limits) - rng.exponential(size=limits.shape)
    return np.asarray(special.ndtri_exp(log_quantiles))
