"""Choices between two lotteries, in PyMC. Importing this module loads PyMC."""

from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.step_methods.compound import BlockedStep
from scipy import optimize

from multiagentic.models.choices.bayes import Slicer
from multiagentic.solvers.arrays import Floats

PARAMETERS = (
    "gain_power",
    "loss_power",
    "aversion",
    "gain_curvature",
    "loss_curvature",
    "precision",
)
# The median and the log's deviation of each log-normal prior, for amounts in median stakes.
_PRIORS = {
    "gain_power": (0.9, 0.4),
    "loss_power": (0.9, 0.4),
    "aversion_at_stake": (1.5, 0.7),
    "gain_curvature_rest": (0.5, 0.7),
    "loss_curvature_rest": (0.5, 0.7),
    "precision": (5.0, 1.5),
}
_MEDIANS, _DEVIATIONS = np.transpose(list(_PRIORS.values()))
_LEAST_CURVATURE = 0.3  # the 1992 curve rises only above 0.28


class Trials:
    """Trials by 2 by outcomes: each amount, and its side's running chance before and after it."""

    def __init__(self, amounts: Floats, before: Floats, after: Floats, is_first: Floats) -> None:
        self.unit, self.is_first = float(np.median(np.abs(amounts[amounts != 0]))), is_first
        self.sizes = np.log(np.where(amounts != 0, np.abs(amounts), self.unit) / self.unit)
        self.signs, self.is_loss = np.sign(amounts), 1.0 * (amounts < 0)
        self.before, self.after = before, after

    def odds(self, parameters: Any, maths: Any) -> Any:
        """The log odds of each first lottery. ``maths`` is NumPy or PyTensor."""
        up, down, aversion, gains, losses, precision = parameters
        bend = _LEAST_CURVATURE + gains + self.is_loss * (losses - gains)
        values = self.signs * maths.exp(self.sizes * (up + self.is_loss * (down - up)))
        weights = _weighted(self.after, bend, maths) - _weighted(self.before, bend, maths)
        worths = (values * (1 + self.is_loss * (aversion - 1)) * weights).sum(axis=2)
        return precision * (worths[:, 0] - worths[:, 1])

    def density(self, logs: Floats) -> float:
        """The log posterior of the parameters' logs, up to a constant."""
        with np.errstate(all="ignore"):
            fit = np.logaddexp(0, (1 - 2 * self.is_first) * self.odds(np.exp(logs), np)).sum()
        found = -fit - (((logs - np.log(_MEDIANS)) / _DEVIATIONS) ** 2).sum() / 2
        return float(found) if np.isfinite(found) else -1e300

    def model(self) -> Any:
        with pm.Model(coords={"trial": range(len(self.is_first))}) as built:
            drawn = [pm.LogNormal(name, np.log(at), by) for name, (at, by) in _PRIORS.items()]
            pm.Deterministic("aversion", drawn[2] * self.unit ** (drawn[0] - drawn[1]))
            for name, rest in zip(PARAMETERS[3:5], drawn[3:5], strict=True):
                pm.Deterministic(name, _LEAST_CURVATURE + rest)
            odds = self.odds(drawn, pt)
            pm.CustomDist("first", odds, logp=_log_chance, observed=self.is_first, dims="trial")
        return built


def slicer(trials: Trials, rng: np.random.Generator) -> Slicer:
    mode = optimize.minimize(lambda logs: -trials.density(logs), np.log(_MEDIANS), method="BFGS")
    return Slicer(trials.density, mode.x, mode.hess_inv + 1e-6 * np.eye(6), rng)


class LotteryStep(BlockedStep):  # type: ignore[misc]
    """Elliptical slices through all six parameters, which need no compiler and no gradient."""

    name = "elliptical_slice"
    default_blocked = True
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {}

    def __init__(self, vars: Any, *, trials: Trials, rng: np.random.Generator, **_: Any) -> None:
        self.vars, self.tune, self.rng = vars, False, rng
        self.names = [f"{name}_log__" for name in _PRIORS]
        self.slicer = slicer(trials, rng)

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
        moved = self.slicer.step(np.array([point[name] for name in self.names]), self.rng)
        return dict(zip(self.names, map(np.asarray, moved), strict=True)), []


def _log_chance(is_first: Any, odds: Any) -> Any:
    against = (1 - 2 * is_first) * odds  # PyTensor's softplus loops in Python when not compiled
    return -pt.maximum(against, 0) - pt.log1p(pt.exp(-pt.abs(against)))


def _weighted(chances: Floats, curvature: Any, maths: Any) -> Any:
    is_inside = (chances > 1e-300) & (chances < 1 - 1e-12)
    safe = np.where(is_inside, chances, 0.5)
    own, rest = maths.exp(curvature * np.log(safe)), maths.exp(curvature * np.log1p(-safe))
    return is_inside * own * maths.exp(-maths.log(own + rest) / curvature) + (chances >= 1 - 1e-12)
