"""The weights behind the actions in a log, in PyMC. Importing this module loads PyMC."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.step_methods.compound import BlockedStep
from pytensor.graph.op import Op

from multiagentic.models.choices.elliptical_slice import EllipticalSliceSampler
from multiagentic.solvers.aliases import PyMCModel
from multiagentic.solvers.arrays import Floats

HeightAndGradient = Callable[[Floats], tuple[float, Floats]]


class LogLikelihoodOp(Op):  # type: ignore[misc]
    """A log-likelihood and its gradient, both of which are computed outside PyTensor."""

    itypes: ClassVar[list[Any]] = [pt.dvector]
    otypes: ClassVar[list[Any]] = [pt.dscalar, pt.dvector]

    def __init__(self, function: HeightAndGradient) -> None:
        self.function = function

    def perform(self, node: Any, inputs: list[Floats], outputs: list[list[Any]]) -> None:
        height, outputs[1][0] = self.function(inputs[0])
        outputs[0][0] = np.asarray(height)

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        return [cotangents[0] * outputs[1]]

    L_op = pullback  # its name under PyMC 5


def build_model(
    log_likelihood: HeightAndGradient, deviations: Floats, mode: Floats, names: Sequence[str]
) -> PyMCModel:
    """``deviations`` are those of the weights' normal priors. Chains begin at the ``mode``."""
    with pm.Model(coords={"feature": list(names)}) as model:
        weights = pm.Normal("w", 0, deviations, dims="feature", initval=mode)
        pm.Potential("actions", LogLikelihoodOp(log_likelihood)(weights)[0])
    return model


class WeightSliceStep(BlockedStep):  # type: ignore[misc]
    """An elliptical slice through all the weights, whose sampler sees them times ``scales``."""

    name = "elliptical_slice"
    default_blocked = True
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {}

    def __init__(
        self, vars: Any, *, sampler: EllipticalSliceSampler, scales: Floats, **_: Any
    ) -> None:
        self.vars = vars
        self.tune = False
        self.sampler = sampler
        self.scales = scales
        self.rng = np.random.default_rng(0)  # pm.sample gives each chain its own

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
        return point | {
            "w": self.sampler.step(point["w"] * self.scales, self.rng) / self.scales
        }, []
