"""Maximum likelihood for the conditional and the mixed logit."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import optimize

from multiagentic.irl.choice_sets import ChoiceSets
from multiagentic.models.choices.mixed_logit import MixedLogit, normal_draws
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats

PRIOR = 3.0  # holds separated choices: a standard deviation, for a typical difference of features
LARGEST_SIGMA = 30.0  # in the same unit


@dataclass(frozen=True)
class LogitLikelihood:
    """A point has whitened coordinates of the weights, and then those of the sigmas.

    ``to_weights`` and ``to_sigmas`` turn the two parts into the user's units. ``scales`` has
    the typical difference in each feature.
    """

    model: MixedLogit
    to_weights: Floats
    to_sigmas: Floats
    scales: Floats
    is_identified: Bools
    ridge: float

    @classmethod
    def conditional(cls, sets: ChoiceSets, differences: Floats) -> Self:
        """``differences`` are each row's features less those of the chosen option."""
        scales = np.sqrt((differences**2).mean(axis=0))
        if not scales.any():
            raise InputError("no chooser's options differ in a feature, so choices show nothing")
        scales[scales == 0] = 1
        standard = differences / scales
        variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
        is_seen = variances > 1e-12 * variances.max()
        to_weights = axes[:, is_seen] / np.sqrt(variances[is_seen]) / scales[:, None]
        features = differences @ to_weights
        noise = normal_draws(0, sets.chooser[-1] + 1, 1)
        return cls(
            model=MixedLogit(features, features[:, :0], sets.chooser, sets.situation, noise),
            to_weights=to_weights,
            to_sigmas=np.zeros((0, 0)),
            scales=scales,
            is_identified=np.abs(axes[:, ~is_seen]).max(axis=1, initial=0) < 1e-6,
            ridge=PRIOR**-2 if _is_separated(features) else 0.0,
        )

    def mixed(self, varying: Floats, *, same_sigma: bool, draws: int) -> Self:
        """The same choices, with noise on the weights of these columns of differences."""
        scales = np.sqrt((varying**2).mean(axis=0))
        shared = np.full((len(scales), 1), 1 / np.sqrt((scales**2).mean()))
        noise = normal_draws(len(scales), self.model.noise.shape[1], draws)
        return dataclasses.replace(
            self,
            model=dataclasses.replace(self.model, varying=varying, noise=noise),
            to_sigmas=shared if same_sigma else np.diag(1 / scales),
        )

    def redrawn(self) -> Self:
        """The same likelihood, simulated on other points."""
        noise = normal_draws(*self.model.noise.shape, seed=1)
        return dataclasses.replace(self, model=dataclasses.replace(self.model, noise=noise))

    @property
    def rank(self) -> int:
        return int(self.to_weights.shape[1])

    def scores(self, point: Floats) -> tuple[float, Floats]:
        """The log-likelihood, and each chooser's gradient of it."""
        sigmas = self.to_sigmas @ point[self.rank :]
        total, scores = self.model.log_likelihood(point[: self.rank], sigmas)
        return total, np.hstack([scores[:, : self.rank], scores[:, self.rank :] @ self.to_sigmas])

    def loss_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        total, scores = self.scores(point)
        return self.ridge * float(point @ point) / 2 - total, self.ridge * point - scores.sum(
            axis=0
        )


@dataclass(frozen=True)
class LogitMaximum:
    likelihood: LogitLikelihood
    point: Floats

    @classmethod
    def of(cls, likelihood: LogitLikelihood, start: Floats) -> Self:
        unit = np.sqrt(likelihood.model.situation[-1] + 1)  # makes the curvature about 1

        def scaled(point: Floats) -> tuple[float, Floats]:
            loss, gradient = likelihood.loss_and_gradient(point / unit)
            return loss, gradient / unit

        sigmas = len(start) - likelihood.rank
        bounds = [(None, None)] * likelihood.rank + [(0, LARGEST_SIGMA * unit)] * sigmas
        options = {"ftol": 0, "gtol": 1e-5 if sigmas else 1e-7, "maxiter": 500, "maxcor": 30}
        found = optimize.minimize(
            scaled, start * unit, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return cls(likelihood, found.x / unit)

    @cached_property
    def log_likelihood(self) -> float:
        return self.likelihood.scores(self.point)[0]

    @cached_property
    def is_free(self) -> Bools:
        """False for a sigma at one of its bounds, where normal theory gives no standard error."""
        sigmas = self.point[self.likelihood.rank :]
        is_inside = (sigmas > 1e-2) & (sigmas < 0.999 * LARGEST_SIGMA)
        return np.asarray(np.r_[np.ones(self.likelihood.rank, dtype=bool), is_inside])

    @cached_property
    def covariance(self) -> Floats:
        """The inverse Hessian in the free coordinates; NaN if the point is no strict maximum."""
        step, gradient = 1e-5, self.likelihood.loss_and_gradient
        axes = np.eye(len(self.point))[self.is_free]
        changes = [
            gradient(self.point + step * axis)[1] - gradient(self.point - step * axis)[1]
            for axis in axes
        ]
        hessian = np.array(changes) @ axes.T / (2 * step)
        curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2)
        if curvatures[0] <= 1e-10 * curvatures[-1]:
            return np.full((len(self.point), len(self.point)), np.nan)
        return np.asarray(axes.T @ (directions / curvatures) @ directions.T @ axes)

    @cached_property
    def robust_covariance(self) -> Floats:
        """The sandwich estimate, clustered by chooser."""
        influences = self.likelihood.scores(self.point)[1] @ self.covariance
        return np.asarray(influences.T @ influences)

    def distance(self, likelihood: LogitLikelihood) -> float:
        """The length of Newton's step toward that likelihood's maximum, in standard errors."""
        gradient = likelihood.loss_and_gradient(self.point)[1]
        return float(np.sqrt(abs(gradient @ self.covariance @ gradient)))


def _is_separated(differences: Floats) -> bool:
    """Whether some weights put no chosen option behind, and some ahead.

    By Stiemke's lemma that is so unless the rows cancel under multipliers that are all 1 or more.
    """
    lengths = np.linalg.norm(differences, axis=1)
    rows = differences[lengths > 0] / lengths[lengths > 0, None]
    return bool(optimize.nnls(rows.T, -rows.sum(axis=0))[1] > 1e-6)
