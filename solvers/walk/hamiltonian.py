"""Hamiltonian Monte Carlo that reflects off walls, with a dense metric that is adapted in tuning.

A reflection preserves volume and can be reversed, so the usual Metropolis test keeps the draws
exact (Afshar and Domke, *Reflection, Refraction, and Hamiltonian Monte Carlo*).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from multiagentic.solvers.arrays import Floats

LogDensity = Callable[[Floats], tuple[float, Floats]]  # a value and its gradient
MOST_STEPS = 100  # of the leapfrog, in one move
_DURATION = (1.0, 2.6)  # of a move; a normal forgets its start in π/2
_FIRST_WINDOW = 25
_DRAWS_FOR_ONE = 3  # about this many draws tell as much of a covariance as an independent one


@dataclass(frozen=True)
class Walls:
    """The region ``A @ x < b``, perhaps within the unit ball."""

    A: Floats
    b: Floats
    in_ball: bool = False

    def contains(self, x: Floats) -> bool:
        return bool((not self.in_ball or x @ x < 1) and (self.A @ x < self.b).all())


class HamiltonianWalk:
    """Moves in coordinates where a distribution of covariance ``factor @ factor.T`` is round.

    Without ``has_gradient``, a move is one flight, whose length is tuned as a random walk's.
    """

    def __init__(self, factor: Floats, *, has_gradient: bool = True) -> None:
        self.factor = np.array(factor, order="C")
        self.step_size = 0.5
        self.moves_tuned = 0
        self._most_steps, self._target = (MOST_STEPS, 0.8) if has_gradient else (1, 0.3)
        self._window: list[Floats] = []

    def move(
        self,
        x: Floats,
        log_density: LogDensity,
        walls: Walls,
        rng: np.random.Generator,
        *,
        factor: Floats | None = None,
    ) -> tuple[Floats, float]:
        """The next point, which is ``x`` itself if rejected, and the probability of acceptance.

        A ``factor`` stands in for the walk's own. It may depend on anything but ``x``.
        """
        from multiagentic.solvers.walk._flight import fly

        L = self.factor if factor is None else factor
        duration = rng.uniform(*_DURATION)
        steps = min(math.ceil(duration / self.step_size), self._most_steps)
        step = min(duration / steps, self.step_size * rng.uniform(0.7, 1.3))
        momentum = rng.standard_normal(len(x))
        value, gradient = log_density(x)
        energy = momentum @ momentum / 2 - value
        end = x.copy()
        with np.errstate(all="ignore"):  # a path that diverges is rejected
            for k in range(steps):
                momentum += (step if k else step / 2) * (gradient @ L)
                if not fly(end, momentum, step, L, walls.A, walls.b, walls.in_ball):
                    return x, 0.0
                value, gradient = log_density(end)
            momentum += step / 2 * (gradient @ L)
            log_ratio = float(energy - (momentum @ momentum / 2 - value))
        if not (math.isfinite(log_ratio) and walls.contains(end)):
            return x, 0.0
        acceptance = math.exp(min(log_ratio, 0.0))
        return end if rng.random() < acceptance else x, acceptance

    def tune(self, x: Floats, acceptance: float) -> bool:
        """Learn from a move. True if a window ended, and so the metric changed; windows double."""
        self._window.append(x)
        self.moves_tuned += 1
        gain = 3 / (len(self._window) + 3) ** 0.7
        self.step_size = min(2.0, self.step_size * math.exp(gain * (acceptance - self._target)))
        if len(self._window) < max(_FIRST_WINDOW, self.moves_tuned / 2):
            return False
        self._fit_metric(np.array(self._window[len(self._window) // 5 :]))
        self._window = []
        return True

    def fit_curvature(self, x: Floats, log_likelihood: LogDensity, prior_factor: Floats) -> None:
        """Take as metric a prior's precision plus a likelihood's curvature at ``x``."""
        curvatures, axes = curvature(x, log_likelihood, prior_factor)
        self.factor = prior_factor @ (axes / np.sqrt(1 + np.maximum(curvatures, 0)))

    def _fit_metric(self, points: Floats) -> None:
        """Take the points' covariance, but only as far as it differs by more than chance."""
        count, d = points.shape
        z = np.linalg.solve(self.factor, (points - points.mean(axis=0)).T)
        variances, axes = np.linalg.eigh(z @ z.T / count)
        if variances[-1] < 1e-12:  # it never moved
            return
        # Of round draws, they would lie within (1 ± noise)², by Marchenko and Pastur's law.
        noise = np.sqrt(_DRAWS_FOR_ONE * d / count)
        variances = np.maximum(variances, 1e-6)
        is_clear = (variances > (1 + noise) ** 2) | (np.sqrt(variances) < 0.9 - noise)
        trust = np.where(is_clear, 1.0, 1 / (1 + 8 * noise**2) if noise < 0.9 else 0.0)
        self.factor = self.factor @ (axes * variances ** (trust / 2))


def curvature(x: Floats, log_density: LogDensity, factor: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues and eigenvectors of minus the Hessian of ``log_density(x + factor @ z)`` in z.

    It is taken by differences of the gradient, and is 0 if that is not finite.
    """
    with np.errstate(all="ignore"):
        shifted = np.array([log_density(x + 1e-6 * axis)[1] for axis in factor.T])
        hessian = (shifted - log_density(x)[1]) @ factor / 1e-6
    if not np.isfinite(hessian).all():
        return np.zeros(len(x)), np.eye(len(x))
    values, vectors = np.linalg.eigh(-(hessian + hessian.T) / 2)
    return values, vectors
