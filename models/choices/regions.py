"""The cone of weights under which each arm is best, and a normal distribution's mass in it.

The mass is found by Genz's separation of variables on fixed Sobol points, so it is a deterministic
function of the weights with an exact gradient. Each cone's axes follow a chain of its faces. Every
wall then bounds one coordinate from below, given the earlier ones, so no point has the weight 0,
even if the arms outnumber the features.
"""

import functools
from typing import Any

import numpy as np
from scipy import optimize, special
from scipy.stats import qmc

from multiagentic.solvers.arrays import Bools, Floats

POINTS = 1024
_FLAT = 1e-9
_FAR = 30  # deviations, past which a tail needs the slower functions that work in logarithms


class Regions:
    """Weights are in units of the noise, and in coordinates on ``basis``.

    ``basis`` spans the differences between arms, and ``unseen`` the rest. An arm that is a mixture
    of others is never best. Arms with the same features share a cone and its mass.
    """

    def __init__(self, features: Floats) -> None:
        sizes = np.maximum(np.abs(features).max(axis=0), 1e-300)
        same = np.round(features / sizes, 13)  # arms that differ only by rounding are one
        _, first, self._which = np.unique(same, axis=0, return_index=True, return_inverse=True)
        distinct = np.where(np.ptp(same, axis=0) > 0, features[first], 0)
        distinct = distinct / max(np.abs(distinct).max(), 1e-300)
        centred = distinct - distinct.mean(axis=0)
        _, sizes, turn = np.linalg.svd(centred)
        rank = int((sizes > 1e-12).sum())
        self.basis, self.unseen = turn[:rank], turn[rank:]
        self.points = centred @ self.basis.T
        cones = [_cone(self._walls(arm)) if rank else None for arm in range(len(distinct))]
        self._is_open = np.array([cone is not None for cone in cones])
        found = [cone for cone in cones if cone is not None]
        self._axes = np.array([axes for axes, _ in found])
        self._levels = []  # by coordinate: arms × walls × earlier coordinates
        for level in range(rank):
            walls = [own[level] for _, own in found]
            most = max(map(len, walls))
            self._levels.append(np.array([own[np.arange(most) % len(own)] for own in walls]))

    @property
    def can_win(self) -> Bools:
        return np.asarray(self._is_open[self._which])

    def logs(self, weights: Floats, *, points: int = POINTS) -> Floats:
        """The logarithm of each arm's chance."""
        return self._by_arm(_log_mean(self._sweep(weights, points)[0]))

    def logs_and_slopes(self, weights: Floats, *, points: int = POINTS) -> tuple[Floats, Floats]:
        """Those, and their gradients: arms × coordinates."""
        terms, steps = self._sweep(weights, points)
        pulls = np.zeros((len(terms), len(steps), points))  # on each sampled coordinate
        slopes, arms = np.zeros_like(pulls), np.arange(len(terms))[:, None]
        for level, (bounds, edge, tail, drawn) in reversed(list(enumerate(steps))):
            by_edge, binding = -_hazard(edge, tail), bounds.argmax(axis=1)
            if level + 1 < len(steps):
                beyond = np.log(_uniforms(len(steps), points)[level]) + tail
                by_edge = by_edge * (1 - pulls[:, level] / _hazard(drawn, beyond))
            slopes[:, level] = pulls[:, level] - by_edge
            pulls[:, :level] += self._levels[level][arms, binding].swapaxes(1, 2) * by_edge[:, None]
        masses = _log_mean(terms)
        shares = np.exp(terms - masses[:, None])
        shares /= shares.sum(axis=1, keepdims=True)
        own = ((slopes @ shares[:, :, None]) * self._axes).sum(axis=1)
        found = np.zeros((len(self._is_open), len(weights)))
        found[self._is_open] = own - np.exp(masses - np.logaddexp.reduce(masses)) @ own
        return self._by_arm(masses), found[self._which]

    def fault(self, weights: Floats) -> float:
        """How far the masses are from summing to 1, before they are scaled to."""
        return float(abs(np.exp(_log_mean(self._sweep(weights, POINTS)[0])).sum() - 1))

    def has_best_fit(self, is_chosen: Bools) -> bool:
        """False if the chosen arms all tie for best in some direction, along which the fit only
        improves. By Stiemke's lemma, there is none if their walls balance with positive weights.
        """
        walls = np.vstack([self._walls(arm) for arm in np.unique(self._which[is_chosen])])
        return bool(optimize.nnls(walls.T, -walls.mean(axis=0))[1] < _FLAT)

    def _walls(self, arm: int) -> Floats:
        walls = np.delete(self.points[arm] - self.points, arm, axis=0)
        return np.asarray(walls / np.maximum(np.linalg.norm(walls, axis=1, keepdims=True), 1e-300))

    def _sweep(self, weights: Floats, points: int) -> tuple[Floats, list[Any]]:
        """Each point's log weight in each cone, and what the gradient needs of each coordinate."""
        means, count = self._axes @ weights, len(self._levels)
        values, terms = np.zeros((len(means), count, points)), np.zeros((len(means), points))
        steps = []
        for level, walls in enumerate(self._levels):
            bounds = walls @ values[:, :level, : points if level else 1]
            edge = bounds.max(axis=1) - means[:, level, None]
            mass, is_far = special.ndtr(-np.minimum(edge, _FAR)), edge > _FAR
            tail = drawn = np.log(mass)
            tail[is_far] = special.log_ndtr(-edge[is_far])
            if level + 1 < count:
                uniforms = _uniforms(count, points)[level]
                drawn = -special.ndtri(uniforms * mass)
                if is_far.any():
                    drawn = np.where(is_far, -special.ndtri_exp(np.log(uniforms) + tail), drawn)
                values[:, level] = means[:, level, None] + drawn
            terms += tail
            steps.append((bounds, edge, tail, drawn))
        return terms, steps

    def _by_arm(self, masses: Floats) -> Floats:
        logs = np.full(len(self._is_open), -np.inf)
        logs[self._is_open] = masses - np.logaddexp.reduce(masses)
        return np.asarray((logs - np.log(np.bincount(self._which)))[self._which])


def _hazard(edge: Floats, tail: Floats) -> Floats:
    """The normal density over the mass beyond it, whose logarithm is ``tail``."""
    is_far = edge > _FAR  # where the two logarithms would cancel
    found = np.exp(np.where(is_far, 0, -(edge**2) / 2 - tail)) / np.sqrt(2 * np.pi)
    found[is_far] = np.sqrt(2 / np.pi) / special.erfcx(edge[is_far] / np.sqrt(2))
    return np.asarray(found)


def _log_mean(terms: Floats) -> Floats:
    highest = terms.max(axis=1)
    return np.asarray(highest + np.log(np.exp(terms - highest[:, None]).mean(axis=1)))


@functools.cache
def _uniforms(dimensions: int, points: int) -> Floats:
    sequence = qmc.Sobol(max(1, dimensions - 1), rng=0).random(points)
    return np.ascontiguousarray(np.maximum(sequence.T, 1e-12))


def _cone(walls: Floats) -> tuple[Floats, list[Floats]] | None:
    """Orthonormal axes, and for each the lower bounds on it as multiples of the earlier ones.

    From a point inside, step to the nearest wall and go on within it. None if there is no inside.
    """
    size = walls.shape[1]
    system, goal = np.vstack([walls.T, np.ones(len(walls))]), np.eye(size + 1)[-1]
    inside = walls.T @ optimize.nnls(system, goal, maxiter=30 * len(walls))[0]
    if np.linalg.norm(inside) < _FLAT or (walls @ inside).min() <= 0:
        return None
    axes, levels, rest = np.zeros((0, size)), [], walls
    while len(walls):
        lengths = np.linalg.norm(rest, axis=1)
        axis = rest[(rest @ inside / lengths).argmin()]
        axis = axis - axes.T @ (axes @ axis)
        axis = axis / np.linalg.norm(axis)
        inside, rest = inside - (inside @ axis) * axis, rest - np.outer(rest @ axis, axis)
        is_done = (np.linalg.norm(rest, axis=1) < 1e-13) | (len(axes) + 1 == size)
        levels.append(-(walls[is_done] @ axes.T) / np.abs(walls[is_done] @ axis)[:, None])
        axes, walls, rest = np.vstack([axes, axis]), walls[~is_done], rest[~is_done]
    return (axes, levels) if len(axes) == size else None
