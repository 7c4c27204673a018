"""The weights behind choices among arms, in PyMC. Importing this module loads PyMC."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.step_methods.compound import BlockedStep
from pytensor.graph.op import Op

from multiagentic.models.choices.elliptical_slice import EllipticalSliceSampler
from multiagentic.models.choices.probit import MultinomialProbit
from multiagentic.solvers.aliases import PyMCModel
from multiagentic.solvers.arrays import Floats


class ProbitOp(Op):  # type: ignore[misc]
    """The arms' log probabilities, and their gradients, at coordinates on the probit's basis."""

    itypes: ClassVar[list[Any]] = [pt.dvector]
    otypes: ClassVar[list[Any]] = [pt.dvector, pt.dmatrix]

    def __init__(self, probit: MultinomialProbit, points: int) -> None:
        self.probit = probit
        self.points = points

    def perform(self, node: Any, inputs: list[Floats], outputs: list[list[Any]]) -> None:
        logs, gradients = self.probit.log_probabilities_and_gradients(inputs[0], points=self.points)
        outputs[0][0] = logs
        outputs[1][0] = gradients

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        return [cotangents[0] @ outputs[1]]

    L_op = pullback  # its name under PyMC 5


def build_model(
    probit: MultinomialProbit,
    counts: Floats,
    sigma: float,
    prior: float,
    points: int,
    names: Sequence[str],
) -> PyMCModel:
    """``prior`` is each weight's standard deviation, in units of ``sigma``."""
    with pm.Model(coords={"feature": list(names)}) as model:
        weights = pm.Normal("w", 0, prior * sigma, dims="feature")
        logs = ProbitOp(probit, points)(pt.dot(probit.basis, weights) / sigma)[0]
        chosen = np.flatnonzero(counts)
        pm.Potential("choices", (counts[chosen] * logs[chosen]).sum())
    return model


class BanditSliceStep(BlockedStep):  # type: ignore[misc]
    """Slices in the directions that choices identify, and draws the others from the prior."""

    name = "elliptical_slice"
    default_blocked = True
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {}

    def __init__(
        self,
        vars: Any,
        *,
        sampler: EllipticalSliceSampler,
        probit: MultinomialProbit,
        sigma: float,
        prior: float,
        **_: Any,
    ) -> None:
        self.vars = vars
        self.tune = False
        self.sampler = sampler
        self.probit = probit
        self.sigma = sigma
        self.prior = prior
        self.rng = np.random.default_rng(0)  # pm.sample gives each chain its own

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
        basis, null_space = self.probit.basis, self.probit.null_space
        identified = self.sampler.step(basis @ point["w"] / self.sigma, self.rng)
        rest = self.rng.normal(0, self.prior, len(null_space))
        return point | {"w": self.sigma * (identified @ basis + rest @ null_space)}, []
