"""The weights behind some choices, in PyMC. Importing this module loads PyMC."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.step_methods.compound import BlockedStep
from pytensor.graph.op import Op

from multiagentic.models.choices.regions import Regions
from multiagentic.solvers.arrays import Floats

_FREEDOM = 8  # of the Student distribution that the slices follow
_PILOTS, _PILOT_STEPS = 2, 30  # rounds, and steps for each coordinate


class LogChances(Op):  # type: ignore[misc]
    """The arms' log chances, and their gradients, at coordinates on the regions' basis."""

    itypes: ClassVar[list[Any]] = [pt.dvector]
    otypes: ClassVar[list[Any]] = [pt.dvector, pt.dmatrix]

    def __init__(self, regions: Regions, points: int) -> None:
        self.regions, self.points = regions, points

    def perform(self, node: Any, inputs: list[Floats], outputs: list[list[Any]]) -> None:
        outputs[0][0], outputs[1][0] = self.regions.logs_and_slopes(inputs[0], points=self.points)

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        return [cotangents[0] @ outputs[1]]

    L_op = pullback  # its name under PyMC 5


def model(
    regions: Regions, counts: Floats, sigma: float, prior: float, points: int, names: Sequence[str]
) -> Any:
    """``prior`` is each weight's standard deviation, in units of ``sigma``."""
    with pm.Model(coords={"feature": list(names)}) as built:
        weights = pm.Normal("w", 0, prior * sigma, dims="feature")
        logs = LogChances(regions, points)(pt.dot(regions.basis, weights) / sigma)[0]
        chosen = np.flatnonzero(counts)
        pm.Potential("choices", (counts[chosen] * logs[chosen]).sum())
    return built


class Slicer:
    """Generalized elliptical slice sampling (Nishihara, Murray and Adams), around a Student fit."""

    def __init__(
        self,
        density: Callable[[Floats], float],
        mode: Floats,
        covariance: Floats,
        rng: np.random.Generator,
    ) -> None:
        self.density, self.centre, self.root = density, mode, np.linalg.cholesky(covariance)
        self._last = mode, density(mode)
        for _ in range(_PILOTS):  # an arm that nobody chose leaves the mode far from the mean
            path = [self.centre]
            for _ in range(_PILOT_STEPS * (len(mode) + 3)):
                path.append(self.step(path[-1], rng))
            covariance = 0.2 * covariance + 0.8 * np.atleast_2d(np.cov(np.transpose(path)))
            self.centre, self.root = np.mean(path, axis=0), np.linalg.cholesky(covariance)

    def step(self, point: Floats, rng: np.random.Generator) -> Floats:
        offset, power = np.linalg.solve(self.root, point - self.centre), (_FREEDOM + len(point)) / 2
        is_known = np.allclose(point, self._last[0], rtol=1e-12, atol=1e-12)
        height = self._last[1] if is_known else self.density(point)
        level = height + power * np.log(_FREEDOM + offset @ offset) - rng.exponential()
        spread = np.sqrt((_FREEDOM + offset @ offset) / 2 / rng.gamma(power))
        other, angle = spread * rng.standard_normal(len(point)), rng.uniform(0, 2 * np.pi)
        low, high = angle - 2 * np.pi, angle
        while high - low > 1e-10:
            moved = offset * np.cos(angle) + other * np.sin(angle)
            height = self.density(found := self.centre + self.root @ moved)
            if height + power * np.log(_FREEDOM + moved @ moved) > level:
                self._last = found, height
                return np.asarray(found)
            low, high = (angle, high) if angle < 0 else (low, angle)
            angle = rng.uniform(low, high)
        return point


class SliceStep(BlockedStep):  # type: ignore[misc]
    """Slices in the directions that choices show, and draws the others from the prior."""

    name = "elliptical_slice"
    default_blocked = True
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {}

    def __init__(
        self, vars: Any, *, slicer: Slicer, regions: Regions, sigma: float, prior: float, **_: Any
    ) -> None:
        self.vars, self.tune, self.slicer, self.regions = vars, False, slicer, regions
        self.sigma, self.prior = sigma, prior
        self.rng = np.random.default_rng(0)  # pm.sample gives each chain its own

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
        basis, unseen = self.regions.basis, self.regions.unseen
        seen = self.slicer.step(basis @ point["w"] / self.sigma, self.rng)
        rest = self.rng.normal(0, self.prior, len(unseen))
        return point | {"w": self.sigma * (seen @ basis + rest @ unseen)}, []
