"""Choices between two lotteries, in PyMC. Importing this module loads PyMC."""

from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.step_methods.compound import BlockedStep
from scipy import optimize

from multiagentic.models.choices.elliptical_slice import EllipticalSliceSampler
from multiagentic.models.choices.lottery_choices import LEAST_CURVATURE, PRIORS
from multiagentic.solvers import magnitudes
from multiagentic.solvers.aliases import PyMCModel
from multiagentic.solvers.arrays import Floats

PARAMETERS = (
    "gain_power",
    "loss_power",
    "aversion",
    "gain_curvature",
    "loss_curvature",
    "precision",
    "aversion_at_stake",
)
_MEDIANS, _DEVIATIONS = np.transpose(list(PRIORS.values()))


class LotteryTrials:
    """Trials × 2 × outcomes: each amount, and the cumulative probability before and after it.

    Losses cumulate from the worst up, and gains from the best down.
    """

    def __init__(self, amounts: Floats, before: Floats, after: Floats, is_first: Floats) -> None:
        self.unit = float(np.median(np.abs(amounts[amounts != 0])))
        self.is_first = is_first
        self.log_sizes = np.log(np.where(amounts != 0, np.abs(amounts), self.unit) / self.unit)
        self.signs = np.sign(amounts)
        self.is_loss = (amounts < 0).astype(np.float64)
        self.before, self.after = before, after

    def log_odds(self, parameters: Any, xp: Any) -> Any:
        """The log odds of each first lottery. ``xp`` is NumPy or PyTensor."""
        gain_power, loss_power, aversion, gain_rest, loss_rest, precision = parameters
        curvature = LEAST_CURVATURE + gain_rest + self.is_loss * (loss_rest - gain_rest)
        values = self.signs * xp.exp(
            self.log_sizes * (gain_power + self.is_loss * (loss_power - gain_power))
        )
        weights = _weighting(self.after, curvature, xp) - _weighting(self.before, curvature, xp)
        totals = (values * (1 + self.is_loss * (aversion - 1)) * weights).sum(axis=2)
        return precision * (totals[:, 0] - totals[:, 1])

    def log_density(self, logs: Floats) -> float:
        """The log posterior of the parameters' logs, up to a constant."""
        with np.errstate(all="ignore"):
            log_odds = self.log_odds(np.exp(logs), np)
            log_loss = np.logaddexp(0, (1 - 2 * self.is_first) * log_odds).sum()
        found = -log_loss - (((logs - np.log(_MEDIANS)) / _DEVIATIONS) ** 2).sum() / 2
        return float(found) if np.isfinite(found) else -magnitudes.COMPARED

    def model(self) -> PyMCModel:
        with pm.Model(coords={"trial": range(len(self.is_first))}) as model:
            drawn = [
                pm.LogNormal(name, np.log(median), deviation)
                for name, (median, deviation) in PRIORS.items()
            ]
            pm.Deterministic("aversion", drawn[2] * self.unit ** (drawn[0] - drawn[1]))
            for name, rest in zip(PARAMETERS[3:5], drawn[3:5], strict=True):
                pm.Deterministic(name, LEAST_CURVATURE + rest)
            log_odds = self.log_odds(drawn, pt)
            pm.CustomDist(
                "first", log_odds, logp=_log_likelihood, observed=self.is_first, dims="trial"
            )
        return model


def slice_sampler(trials: LotteryTrials, rng: np.random.Generator) -> EllipticalSliceSampler:
    mode = optimize.minimize(
        lambda logs: -trials.log_density(logs), np.log(_MEDIANS), method="BFGS"
    )
    return EllipticalSliceSampler(trials.log_density, mode.x, mode.hess_inv + 1e-6 * np.eye(6), rng)


class LotterySliceStep(BlockedStep):  # type: ignore[misc]
    """Elliptical slices through all six parameters, which need no compiler and no gradient."""

    name = "elliptical_slice"
    default_blocked = True
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {}

    def __init__(
        self, vars: Any, *, trials: LotteryTrials, rng: np.random.Generator, **_: Any
    ) -> None:
        self.vars = vars
        self.tune = False
        self.rng = rng
        self.names = [f"{name}_log__" for name in PRIORS]
        self.sampler = slice_sampler(trials, rng)

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
        moved = self.sampler.step(np.array([point[name] for name in self.names]), self.rng)
        return dict(zip(self.names, map(np.asarray, moved), strict=True)), []


def _log_likelihood(is_first: Any, log_odds: Any) -> Any:
    against = (1 - 2 * is_first) * log_odds  # PyTensor's softplus loops in Python when not compiled
    return -pt.maximum(against, 0) - pt.log1p(pt.exp(-pt.abs(against)))


def _weighting(probabilities: Floats, curvature: Any, xp: Any) -> Any:
    """The weighting function of Tversky and Kahneman."""
    is_certain = probabilities >= 1 - 1e-12
    is_inside = (probabilities > 1e-300) & ~is_certain
    safe = np.where(is_inside, probabilities, 0.5)
    own = xp.exp(curvature * np.log(safe))
    rest = xp.exp(curvature * np.log1p(-safe))
    return is_inside * own * xp.exp(-xp.log(own + rest) / curvature) + is_certain
