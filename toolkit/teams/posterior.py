"""Sample the Bayesian model of team scores, and read players' values from it."""

import functools
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic import posteriors
from multiagentic.credit.allocation import by_name
from multiagentic.credit.conversion import player_index
from multiagentic.models.teams.gibbs import Gibbs, Priors
from multiagentic.models.teams.regression import Regression
from multiagentic.solvers import InputError, ResultWarning
from multiagentic.solvers.arrays import Floats
from multiagentic.teams import pictures


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TeamPosterior:
    """``data`` is ArviZ data and ``model`` the ``pm.Model``.

    Its variable ``value`` is each player's Shapley value within its teams, and ``spread`` the
    standard deviation of each order's weights.
    """

    data: Any
    model: Any
    _players: tuple[Hashable, ...]

    @functools.cached_property
    def summary(self) -> pd.DataFrame:
        """Each value's ``mean``, 95% interval (``low``, ``high``), ``r_hat`` and bulk ``ess``."""
        low, high = np.quantile(self._draws, [0.025, 0.975], axis=0)
        columns = {"mean": self._draws.mean(axis=0), "low": low, "high": high}
        return pd.DataFrame(columns | self._diagnostics("value"), player_index(self._players))

    @functools.cached_property
    def notes(self) -> tuple[str, ...]:
        found = pd.concat([self.summary, pd.DataFrame(self._diagnostics("spread"))])
        return posteriors.convergence_notes(self.data, found)

    def beats(self, player: Hashable, other: Hashable) -> float:
        """The probability that ``player`` has the higher value."""
        for name in (player, other):
            if name not in self._players:
                raise InputError(f"{name!r} is an unknown player")
        first, second = (self._draws[:, self._players.index(name)] for name in (player, other))
        return float(np.mean(first > second))

    def plot(self) -> Any:
        """The ranked values with their intervals."""
        return pictures.ranking(self.summary[["mean", "low", "high"]], "95% posterior intervals")

    def to_dict(self) -> dict[str, Any]:
        columns = {name: by_name(column) for name, column in self.summary.items()}
        return columns | {"notes": list(self.notes)}

    def __repr__(self) -> str:
        table = self.summary.sort_values("mean", ascending=False).to_string(max_rows=20)
        return "\n".join(["Shapley values within teams: posterior", table, *self.notes])

    @functools.cached_property
    def _draws(self) -> Floats:
        return np.asarray(self.data["posterior"]["value"].values).reshape(-1, len(self._players))

    def _diagnostics(self, name: str) -> dict[str, Floats]:
        return posteriors.diagnostics(self.data, name)


def sample(
    data: Regression, scale: float | None, draws: int, chains: int, seed: int, log_likelihood: bool
) -> TeamPosterior:
    """Normal scores by Gibbs sampling, and wins by NUTS. Neither needs a C compiler."""
    posteriors.require_room(draws * chains * (len(data.blocks) + log_likelihood * len(data.y)))
    with posteriors.quiet_pymc(compiled=data.wins) as pm:
        from multiagentic.models.teams import bayes

        priors, step = Priors.of(data, scale), None
        with bayes.build(data, priors) as model:
            if not data.wins:
                step = bayes.GibbsStep(model.value_vars, gibbs=Gibbs(data, priors))
            found = posteriors.run_chains(pm, draws, chains, seed, step)
            if log_likelihood:
                pm.compute_log_likelihood(found, progressbar=False)
    posterior = TeamPosterior(data=found, model=model, _players=data.lineups.players)
    for note in posterior.notes:
        warnings.warn(note, ResultWarning, stacklevel=3)
    return posterior
