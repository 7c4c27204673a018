"""The weights that best explain which arms a crowd chose (§10.5)."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from multiagentic.irl import directions
from multiagentic.irl.arms import Arms, checked_sigma
from multiagentic.irl.likelihood import Likelihood
from multiagentic.models.choices.regions import POINTS
from multiagentic.models.decisions.names import name_at
from multiagentic.solvers import Certificate, ResultWarning
from multiagentic.solvers.arrays import Floats, Seed

if TYPE_CHECKING:
    from multiagentic.irl.posterior import BanditPosterior

PRIOR = 3.0  # a weight's standard deviation, in units of sigma
_THIN = (
    "This happens if an arm is best only for a sliver of the weights: put the features in like "
    "units, or leave out an arm that is nearly a mixture of others."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BanditFit:
    """The true weights that best explain a crowd's choices, and the ``best_arm`` under them.

    ``weights`` are 0 along the directions in ``unidentified``, which no choice can show.
    """

    weights: pd.Series
    best_arm: Hashable
    sigma: float
    _arms: Arms
    _likelihood: Likelihood
    _point: Floats

    @cached_property
    def table(self) -> pd.DataFrame:
        """By arm: how often it was ``chosen``, its ``share`` and ``fitted`` chance, its ``reward``,
        and the standard ``error`` of how far that is ``behind`` the best.
        """
        features, reward = self._arms.features, self._arms.features @ self.weights
        gaps = features.to_numpy()[reward.argmax()] - features.to_numpy()
        gaps = gaps @ self._arms.regions.basis.T
        variance = (gaps @ self._covariance * gaps).sum(axis=1)
        return pd.DataFrame(
            {
                "chosen": self._counts,
                "share": self._counts / self._counts.sum(),
                "fitted": np.exp(self._logs),
                "reward": reward,
                "behind": reward.max() - reward,
                "error": self.sigma * np.sqrt(np.maximum(variance, 0)),
            }
        )

    @property
    def errors(self) -> pd.Series:
        """The standard error of each weight, or NaN if it is not identified alone."""
        regions = self._arms.regions
        variance = np.diag(regions.basis.T @ self._covariance @ regions.basis)
        is_free = np.abs(regions.unseen).max(axis=0, initial=0) > 1e-9
        found = np.where(is_free, np.nan, self.sigma * np.sqrt(np.maximum(variance, 0)))
        return pd.Series(found, self.weights.index, name="error")

    @property
    def unidentified(self) -> pd.DataFrame:
        """Each row can be added to the weights, in any amount, and changes no choice."""
        found = directions.simplest(self._arms.regions.unseen)
        return pd.DataFrame(found, columns=self.weights.index)

    @property
    def identification(self) -> str:
        """In words, which directions of the weights the choices show."""
        regions, names = self._arms.regions, self.weights.index.tolist()
        scale = "They show weights only in proportion to sigma, which leaves the best arm the same."
        if not len(regions.unseen):
            return f"Choices among these arms identify every weight. {scale}"
        return (
            f"Choices among these arms identify {len(regions.basis)} of {len(names)} directions of "
            f"the weights: {directions.spelt(regions.basis, names)}. They cannot show "
            f"{directions.spelt(regions.unseen, names)}, which changes all arms alike. {scale}"
        )

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Reasons to doubt the fit."""
        regions, counts, found = self._arms.regions, self._counts, []
        if self._likelihood.ridge:
            unchosen = self._arms.features.index[(counts == 0) & regions.can_win].tolist()
            found.append(
                f"Nobody chose {', '.join(map(str, unchosen[:6]))}{', …' * (len(unchosen) > 6)}, "
                "so the fit improves without end in some direction. A normal prior of "
                f"{PRIOR:g} sigma holds it; how far behind such an arm is, the data do not say."
            )
        freedom = regions.can_win.sum() - 1 - len(regions.basis)
        seen = counts[counts > 0]
        deviance = 2 * seen @ (np.log(seen / seen.sum()) - self._logs[counts > 0])
        if freedom > 0 and seen.sum() >= 30 and (p := special.chdtrc(freedom, deviance)) < 1e-3:
            found.append(
                f"No weights explain these shares (G-test, p = {p:.1g}). A feature may be missing, "
                "or the noise may not be the same on each."
            )
        if (fault := regions.fault(self._point)) > 0.02:
            found.append(f"The arms' chances are accurate only to about {fault:.0%}.")
        if not self.verify():
            found.append(f"The fit did not converge, so do not rely on it. {_THIN}")
        elif self._is_rough:
            found.append(f"The standard errors are unreliable. {_THIN}")
        return tuple(found)

    def posterior(
        self,
        *,
        prior: float = PRIOR,
        draws: int = 1000,
        chains: int = 4,
        log_likelihood: bool = False,
        rng: Seed = None,
    ) -> "BanditPosterior":
        """Each arm's chance of being best, from so many ``draws`` in each of the ``chains``.

        Each weight has a normal prior whose deviation is ``prior`` times sigma. ``log_likelihood``
        adds that of each choice to the ArviZ data.
        """
        from multiagentic.irl.posterior import sample

        return sample(self, prior, draws, chains, log_likelihood, rng)

    def certificate(self) -> Certificate:
        """The loss is convex, so a point where its gradient vanishes is the best."""
        point = self._arms.regions.basis @ self.weights.to_numpy() / self.sigma
        slope = self._likelihood.loss(point)[1] * self._counts.sum()
        away = float(np.sqrt(abs(slope @ self._covariance @ slope)))
        detail = f"the weights are {away:.1g} standard errors from where the gradient vanishes"
        return Certificate(away < 0.05, "optimality", detail)

    def verify(self) -> bool:
        """Whether ``certificate()`` passes."""
        return bool(self.certificate())

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON."""
        return {
            "weights": {str(name): value for name, value in self.weights.items()},
            "errors": {str(n): None if np.isnan(e) else e for n, e in self.errors.items()},
            "best_arm": str(self.best_arm),
            "sigma": self.sigma,
            "arms": {str(arm): row for arm, row in self.table.to_dict("index").items()},
            "unidentified": self.unidentified.rename(columns=str).to_dict("records"),
            "identification": self.identification,
            "certificate": self.certificate().to_dict(),
            "notes": list(self.notes),
        }

    def plot(self) -> Any:
        """Shares beside fitted chances; for two features, also where each arm is chosen."""
        from multiagentic.irl import pictures

        return pictures.choices(self._arms.features, self.weights, self.sigma, self.table)

    def __repr__(self) -> str:
        return (
            f"<BanditFit: the best arm is {self.best_arm!r}, from {self._counts.sum():g} choices>"
        )

    @cached_property
    def _logs(self) -> Floats:
        return self._arms.regions.logs(self._point)

    @property
    def _is_rough(self) -> bool:
        """Whether half of the integrals' points give other standard errors, or the weights lie so
        far out that a region is narrower than those points resolve.
        """
        other = self._likelihood.covariance(self._point, points=POINTS // 2)
        ratios = np.abs(np.diag(other) / np.diag(self._covariance))
        return bool(ratios.max() > 2 or ratios.min() < 0.5 or np.linalg.norm(self._point) > POINTS)

    @property
    def _counts(self) -> Floats:
        return self._likelihood.counts

    @cached_property
    def _covariance(self) -> Floats:
        return self._likelihood.covariance(self._point)


def inverse_bandit(features: Any, choices: Any, *, sigma: float = 1.0) -> BanditFit:
    """The truly best arm, and the weights behind it, from the choices of a like-minded crowd.

    Each agent is taken to add normal noise of deviation ``sigma`` to every true weight, and to pick
    its best arm. ``features`` has a row for each arm, and a DataFrame names them. ``choices`` lists
    the arm that each agent took; or maps arms to counts, as ``value_counts()`` does; or is a table
    with the column ``arm`` and perhaps ``count``.

    Examples
    --------
    >>> arms = [[1, 1], [2, -0.25], [-0.25, 2]]
    >>> fit = inverse_bandit(arms, {0: 127, 1: 436, 2: 437})
    >>> fit.best_arm, fit.weights.round(1).tolist()
    (0, [1.0, 1.0])
    """
    arms = Arms.of(features)
    fit = fitted(arms, arms.counted(choices), checked_sigma(sigma))
    for note in fit.notes:
        warnings.warn(note, ResultWarning, stacklevel=2)
    return fit


def fitted(arms: Arms, counts: Floats, sigma: float) -> BanditFit:
    regions = arms.regions
    likelihood = Likelihood(regions, counts, 0.0 if regions.has_best_fit(counts > 0) else PRIOR**-2)
    point = likelihood.mode()
    weights = pd.Series(sigma * point @ regions.basis, arms.features.columns, name="weight")
    best = name_at(arms.features.index, (arms.features.to_numpy() @ weights.to_numpy()).argmax())
    return BanditFit(
        weights=weights,
        best_arm=best,
        sigma=sigma,
        _arms=arms,
        _likelihood=likelihood,
        _point=point,
    )
