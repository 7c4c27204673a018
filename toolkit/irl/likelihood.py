"""The likelihood of a crowd's choices, its highest point, and the spread around that."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize

from multiagentic.models.choices.regions import POINTS, Regions
from multiagentic.solvers.arrays import Floats

_MOST_ROUNDS = 60


class _Spot(NamedTuple):
    """A step of ``root @ x`` from ``point`` is about as long, in standard errors, for every unit x.

    ``slope`` is the loss's gradient in x.
    """

    point: Floats
    loss: float
    slope: Floats
    root: Floats


@dataclass(frozen=True)
class Likelihood:
    """A point is weights over sigma, on the regions' basis. ``ridge`` is a prior's precision."""

    regions: Regions
    counts: Floats
    ridge: float

    def loss(self, point: Floats) -> tuple[float, Floats]:
        """The cross-entropy (10.1), with the prior's share of a choice, and its gradient."""
        return self._loss(point, *self.regions.logs_and_slopes(point))

    def covariance(self, point: Floats, *, points: int = POINTS) -> Floats:
        """The inverse of Fisher's information."""
        logs, slopes = self.regions.logs_and_slopes(point, points=points)
        information = self.counts.sum() * (slopes.T * np.exp(logs)) @ slopes
        return np.asarray(np.linalg.inv(information + (self.ridge + 1e-12) * np.eye(len(point))))

    @np.errstate(all="ignore")  # a trial step may land very far out
    def mode(self) -> Floats:
        """Fisher's scoring while it shrinks the gradient well, and else a few steps of L-BFGS."""
        goal = min(1e-7, 1e-3 / np.sqrt(self.counts.sum()))
        here = self._examined(np.zeros(len(self.regions.basis)))
        for _ in range(_MOST_ROUNDS):
            if (size := np.abs(here.slope).max()) <= goal:
                break
            there = self._examined(here.point - here.root @ here.slope)
            if not (there.loss < here.loss and np.abs(there.slope).max() < 0.8 * size):
                there = self._examined(self._searched(here, goal))
            if not there.loss < here.loss:
                break
            here = there
        return here.point

    def _loss(self, point: Floats, logs: Floats, slopes: Floats) -> tuple[float, Floats]:
        is_chosen, total = self.counts > 0, self.counts.sum()
        value = self.ridge * point @ point / 2 - self.counts[is_chosen] @ logs[is_chosen]
        return float(value / total), (self.ridge * point - self.counts @ slopes) / total

    def _examined(self, point: Floats) -> _Spot:
        logs, slopes = self.regions.logs_and_slopes(point)
        (value, slope), total = self._loss(point, logs, slopes), self.counts.sum()
        rows = slopes * np.sqrt(np.maximum(self.counts / total, np.exp(logs)))[:, None]
        _, sizes, turn = np.linalg.svd(np.nan_to_num(rows), full_matrices=False)
        root = turn.T / np.sqrt(sizes**2 + self.ridge / total + 1e-16)
        return _Spot(point, value if np.isfinite(slope).all() else np.inf, slope @ root, root)

    def _searched(self, here: _Spot, goal: float) -> Floats:
        def whitened(step: Floats) -> tuple[float, Floats]:
            value, slope = self.loss(here.point + here.root @ step)
            is_finite = np.isfinite([value, *slope]).all()
            return (value, slope @ here.root) if is_finite else (1e100, 0 * step)

        options = {"gtol": goal, "ftol": 0, "maxiter": 8}
        found = optimize.minimize(
            whitened, 0 * here.point, jac=True, method="L-BFGS-B", options=options
        )
        return np.asarray(here.point + here.root @ found.x)
