"""Sample the Bayesian model of team scores, and read players' values from it."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from multiagentic import posteriors
from multiagentic.credit.conversion import player_index
from multiagentic.models.teams.gibbs import TeamGibbsSampler, TeamPriors
from multiagentic.models.teams.regression import LineupRegression
from multiagentic.plots import AxesLike
from multiagentic.solvers import InputError
from multiagentic.solvers.aliases import PyMCModel
from multiagentic.solvers.arrays import Floats
from multiagentic.teams import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TeamPosterior(posteriors.Posterior):
    """The Bayesian fit of team scores. Its ``summary`` has a row for each player.

    In ``data``, the variable ``value`` is each player's Shapley value within its teams, and
    ``spread`` the standard deviation of each order's weights.

    Attributes
    ----------
    model : pymc.Model
        The hierarchical model that was sampled.
    """

    model: PyMCModel
    _players: tuple[Hashable, ...]

    @functools.cached_property
    def notes(self) -> tuple[str, ...]:
        """A warning, if the chains have not converged."""
        spreads = pd.DataFrame(posteriors.diagnostics(self.data, "spread"))
        return posteriors.convergence_notes(self.data, pd.concat([self.summary, spreads]))

    def beats(self, player: Hashable, other: Hashable) -> float:
        """Compare two players' Shapley values within teams.

        Parameters
        ----------
        player, other : hashable
            Their names.

        Returns
        -------
        float
            The posterior probability that ``player`` has the higher value.
        """
        for name in (player, other):
            if name not in self._players:
                raise InputError(f"{name!r} is an unknown player")
        first, second = (self._draws[:, self._players.index(name)] for name in (player, other))
        return float(np.mean(first > second))

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        """Draw the ranked values with their 95% intervals.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Where to draw.

        Returns
        -------
        Figure
            The figure that holds the plot.
        """
        intervals = self.summary[["mean", "low", "high"]]
        return plotting.plot_ranking(intervals, "95% posterior intervals", ax=ax)

    def overview(self) -> pd.DataFrame:
        """Give the table that is printed above the description.

        Returns
        -------
        DataFrame
            The ``summary``, from the best player down.
        """
        return self.summary.sort_values("mean", ascending=False).reset_index()

    def describe(self) -> str:
        return "The posterior of each player's Shapley value within its teams, with 95% intervals."

    def _summarize(self) -> pd.DataFrame:
        return posteriors.summarize(self.data, "value", player_index(self._players))

    def _details(self) -> dict[str, Any]:
        return dict(self.summary.items())

    @functools.cached_property
    def _draws(self) -> Floats:
        return np.asarray(self.data["posterior"]["value"].values).reshape(-1, len(self._players))


def sample_posterior(
    data: LineupRegression,
    scale: float | None,
    draws: int,
    chains: int,
    seed: int,
    log_likelihood: bool,
) -> TeamPosterior:
    """Normal scores by Gibbs sampling, and wins by NUTS. Neither needs a C compiler."""
    kept_per_draw = len(data.term_orders)
    if log_likelihood:
        kept_per_draw += len(data.y)
    posteriors.require_room(draws * chains * kept_per_draw)
    with posteriors.quiet_pymc(compiled=data.wins) as pm:
        from multiagentic.models.teams import pymc_model

        priors = TeamPriors.from_data(data, scale)
        step = None
        with pymc_model.build_model(data, priors) as model:
            if not data.wins:
                step = pymc_model.TeamGibbsStep(
                    model.value_vars, gibbs=TeamGibbsSampler(data, priors)
                )
            found = posteriors.run_chains(pm, draws, chains, seed, step)
            if log_likelihood:
                pm.compute_log_likelihood(found, progressbar=False)
    return TeamPosterior(data=found, model=model, _players=data.lineups.players).warn()
