"""The posterior of a bandit's weights, and each arm's chance of being best."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic import posteriors
from multiagentic.irl.bandit import BanditFit
from multiagentic.irl.likelihood import Likelihood
from multiagentic.solvers import InputError, ResultWarning, arrays
from multiagentic.solvers.arrays import Floats, Seed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BanditPosterior:
    """The posterior of a bandit's weights. ``best`` is each arm's chance of being truly best.

    ``data`` is ArviZ data with ``w``, ``model`` the ``pm.Model``, and ``summary`` has each weight's
    mean, 95% interval, R-hat and effective sample size.
    """

    best: pd.Series
    summary: pd.DataFrame
    data: Any
    model: Any
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON."""
        summary = self.summary.astype(object).where(self.summary.notna(), None)
        return {
            "best": {str(arm): chance for arm, chance in self.best.items()},
            "weights": {str(name): row for name, row in summary.to_dict("index").items()},
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return f"<BanditPosterior: {self.best.idxmax()} is best with chance {self.best.max():.3f}>"


def sample(
    fit: BanditFit, prior: float, draws: int, chains: int, log_likelihood: bool, rng: Seed
) -> BanditPosterior:
    draws, chains = arrays.whole(draws, "draws", least=4), arrays.whole(chains, "chains", least=2)
    prior, generator = arrays.number(prior, "the prior", 1e-6, 1e6), arrays.generator(rng)
    features, regions, counts = fit._arms.features, fit._arms.regions, fit._counts
    if log_likelihood and (counts % 1).any():
        raise InputError("a log-likelihood for each choice needs whole counts")
    posteriors.require_room(
        draws * chains * (len(fit.weights) + log_likelihood * int(counts.sum()))
    )
    # The integrals need only be well inside the sampling error.
    points = 2 ** int(np.clip(np.ceil(np.log2(counts.sum()) / 2) + 2, 7, 10))
    chosen, ridge = np.flatnonzero(counts), prior**-2

    def density(point: Floats) -> float:
        logs = regions.logs(point, points=points)[chosen]
        return float(counts[chosen] @ logs - ridge * point @ point / 2)

    likelihood = Likelihood(regions, counts, ridge)
    mode = likelihood.mode()
    with posteriors.quiet_pymc(compiled=False) as pm:
        from multiagentic.models.choices import bayes

        slicer = bayes.Slicer(density, mode, likelihood.covariance(mode), generator)
        names = list(map(str, features.columns))
        with bayes.model(regions, counts, fit.sigma, prior, points, names) as model:
            step = bayes.SliceStep(
                model.value_vars, slicer=slicer, regions=regions, sigma=fit.sigma, prior=prior
            )
            data = posteriors.run_chains(pm, draws, chains, int(generator.integers(2**31)), step)
        measures = posteriors.diagnostics(data, "w")
    weights = data["posterior"]["w"].values.reshape(draws * chains, -1)
    if log_likelihood:
        import xarray

        logs = [regions.logs(one, points=points) for one in weights @ regions.basis.T / fit.sigma]
        each = np.repeat(logs, counts.astype(np.int64), axis=1).reshape(chains, draws, -1)
        data["log_likelihood"] = xarray.Dataset({"choices": (("chain", "draw", "choice"), each)})
    low, high = np.quantile(weights, [0.025, 0.975], axis=0)
    columns = {"mean": weights.mean(axis=0), "low": low, "high": high}
    summary = pd.DataFrame(columns | measures, features.columns)
    distinct, which = np.unique(features.to_numpy(), axis=0, return_inverse=True)
    wins = np.bincount((weights @ distinct.T).argmax(axis=1), minlength=len(distinct))
    best = pd.Series((wins / np.bincount(which))[which] / len(weights), features.index, name="best")
    for note in (notes := posteriors.convergence_notes(data, summary)):
        warnings.warn(note, ResultWarning, stacklevel=3)
    return BanditPosterior(best=best, summary=summary, data=data, model=model, notes=notes)
