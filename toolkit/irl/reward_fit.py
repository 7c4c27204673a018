"""A reward that was fitted by the likelihood of the logged actions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from multiagentic.irl import plotting
from multiagentic.irl.imitation import Imitation
from multiagentic.irl.nested_fixed_point import Maximum
from multiagentic.irl.reward_posterior import RewardPosterior, sample_posterior
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import Certificate
from multiagentic.solvers.arrays import Floats, Ints, Seed
from multiagentic.solvers.results import Json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from multiagentic.plots import AxesLike

_MOST_DIRECTIONS = 5  # that the check tries
_TRIAL_STEP = 0.1  # in standard errors


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RewardFit(Imitation):
    """The reward that makes the logged actions likeliest, from ``method="likelihood"``.

    Its policy does not aim at the observed features, so its ``match`` has no errors.

    Attributes
    ----------
    errors : Series
        The weights' standard errors. Infinite for a weight that no behaviour can show.
    covariance : DataFrame
        The weights' sampling covariance.
    """

    weights: pd.Series
    errors: pd.Series
    covariance: pd.DataFrame
    _maximum: Maximum
    _pairs: Ints  # by logged step

    def posterior(
        self,
        *,
        prior: float = 10.0,
        draws: int = 1000,
        chains: int = 4,
        log_likelihood: bool = False,
        rng: Seed = None,
    ) -> RewardPosterior:
        """Sample the weights with PyMC.

        Parameters
        ----------
        prior : float, default 10.0
            The standard deviation of a normal prior on each weight times its feature's range.
        draws : int, default 1000
            The draws in each chain.
        chains : int, default 4
            The number of chains.
        log_likelihood : bool, default False
            Whether to add that of each step to the ArviZ data.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        RewardPosterior
            With ``summary``, ``data`` and ``model``.
        """
        return sample_posterior(
            self._feature_mdp.centred(self._solution.target)[0],
            self._pairs,
            prior=prior,
            draws=draws,
            chains=chains,
            log_likelihood=log_likelihood,
            rng=rng,
        )

    def certificate(self) -> Certificate:
        """Check, with the planner alone, the likelihood and that no nearby weights have more.

        Returns
        -------
        Certificate
            What was checked, and whether it holds.
        """
        mdp, maximum = self._feature_mdp.centred(self._solution.target)[0], self._maximum
        counts = np.bincount(self._pairs, minlength=len(mdp.stage.reward))
        weights = self.weights.to_numpy() * mdp.ranges

        def height(point: Floats) -> float:
            task = PlanningTask(mdp.with_reward(point / mdp.ranges), mdp.discount, None, 1.0)
            policy = task.solve().policy.probabilities(mdp.stage, 0)
            return float(special.xlogy(counts, policy).sum() - maximum.ridge * point @ point / 2)

        top = height(weights)
        stated = self.log_likelihood - maximum.ridge * weights @ weights / 2
        if not abs(top - stated) <= 1e-4 + 1e-7 * abs(top):
            return Certificate(False, "formula", "the weights do not have the stated likelihood")
        variances, axes = np.linalg.eigh(maximum.covariance)
        steps = (_TRIAL_STEP * axes * np.sqrt(variances.clip(0))).T[::-1][: maximum.basis.shape[1]]
        if len(steps) > _MOST_DIRECTIONS:
            mixing = np.random.default_rng(0).normal(size=(_MOST_DIRECTIONS, len(steps)))
            steps = mixing @ steps / np.sqrt(len(steps))
        gain = max((height(weights + step) - top for step in (*steps, *-steps)), default=0.0)
        if gain > 0:
            return Certificate(False, "optimality", f"nearby weights are likelier by {gain:.2g}")
        detail = "the weights are a local maximum, which does not show that the model is right"
        return Certificate(True, "optimality", detail)

    def overview(self) -> pd.DataFrame:
        """Give the table that is printed above the description.

        Returns
        -------
        DataFrame
            Each feature's ``weight``, its standard ``error``, and a 95% interval.
        """
        table = self.weights.to_frame().join(self.errors)
        margin = 1.96 * self.errors
        return table.assign(low=self.weights - margin, high=self.weights + margin).reset_index()

    def describe(self) -> str:
        """Give the log-likelihood, and what the fit assumes.

        Returns
        -------
        str
            Two sentences.
        """
        return (
            f"The {len(self._pairs):,} logged actions have a log-likelihood of "
            f"{self.log_likelihood:.3f}. This assumes that the agents see only the state, plan at "
            f"a discount of {self.discount:g}, and choose with independent logit noise."
        )

    def plot(self, *, width: int | None = None, ax: "AxesLike | None" = None) -> "Figure":
        """Draw the weights, and either the policy on a grid or its fit to the logged actions.

        Parameters
        ----------
        width : int, optional
            The length of a row, if numbered states form a grid.
        ax : sequence of Axes, optional
            Where to draw the two panels.

        Returns
        -------
        Figure
            The figure that was drawn in.
        """
        policy = self._solution.probabilities
        return plotting.plot_reward_fit(
            self._feature_mdp, policy, self.weights, self.errors, self._pairs, width, ax
        )

    def _details(self) -> Json:
        return super()._details() | {"errors": self.errors}
