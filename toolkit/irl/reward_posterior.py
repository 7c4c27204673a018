"""The posterior of a reward's weights, given the actions in a log."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from multiagentic import posteriors
from multiagentic.irl.feature_mdp import FeatureMDP
from multiagentic.irl.nested_fixed_point import ActionLikelihood, newton
from multiagentic.models.choices.elliptical_slice import EllipticalSliceSampler
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import PyMCModel
from multiagentic.solvers.arrays import Floats, Ints, Seed
from multiagentic.solvers.results import Json

MOST_FEATURES = 100


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RewardPosterior(posteriors.Posterior):
    """The posterior of a reward's weights, which are ``w`` in its ``data``.

    Attributes
    ----------
    model : pymc.Model
        The model that was sampled.
    notes : tuple of str
        Whether the chains have failed to converge.
    """

    model: PyMCModel
    notes: tuple[str, ...]
    _names: pd.Index

    def describe(self) -> str:
        """Say what the posterior takes as given.

        Returns
        -------
        str
            One sentence.
        """
        return "This posterior takes the transitions as exact, and all agents to share one reward."

    def _summarize(self) -> pd.DataFrame:
        return posteriors.summarize(self.data, "w", self._names)

    def _details(self) -> Json:
        return {"weights": self.summary.to_dict("index")}


def sample_posterior(
    mdp: FeatureMDP,
    pairs: Ints,
    *,
    prior: float,
    draws: int,
    chains: int,
    log_likelihood: bool,
    rng: Seed,
) -> RewardPosterior:
    """``pairs`` has each logged step's state and action."""
    draws = arrays.whole(draws, "draws", least=4)
    chains = arrays.whole(chains, "chains", least=2)
    ridge = arrays.number(prior, "the prior", 1e-6, 1e6) ** -2
    generator, size, ranges = arrays.generator(rng), len(mdp.names), mdp.ranges
    if size > MOST_FEATURES:
        raise InputError(f"a posterior takes up to {MOST_FEATURES} features, not {size:,}")
    posteriors.require_room(draws * chains * (size + (len(pairs) if log_likelihood else 0)))
    counts = np.bincount(pairs, minlength=len(mdp.stage.reward)).astype(np.float64)
    likelihood = ActionLikelihood(mdp, counts)

    def log_density(point: Floats) -> float:
        return likelihood(point) - ridge * float(point @ point) / 2

    def height_and_gradient(weights: Floats) -> tuple[float, Floats]:
        return likelihood(weights * ranges), counts @ likelihood.scores(weights * ranges) * ranges

    mode, _ = newton(likelihood, np.zeros(size), np.eye(size), ridge, 1e-4)
    information = likelihood.information(likelihood.scores(mode), is_observed=False)
    covariance = np.linalg.inv(information + ridge * np.eye(size)).astype(np.float64)
    with posteriors.quiet_pymc(compiled=False) as pm:
        from multiagentic.models.choices.dynamic_choice_model import WeightSliceStep, build_model

        sampler = EllipticalSliceSampler(log_density, mode, covariance, generator)
        model = build_model(
            height_and_gradient, prior / ranges, mode / ranges, [*map(str, mdp.names)]
        )
        with model:
            step = WeightSliceStep(model.value_vars, sampler=sampler, scales=ranges)
            data = posteriors.run_chains(pm, draws, chains, int(generator.integers(2**31)), step)
        notes = posteriors.convergence_notes(data, posteriors.summarize(data, "w", mdp.names))
    if log_likelihood:
        import xarray

        drawn = data["posterior"]["w"].values.reshape(-1, size) * ranges
        each = np.reshape([likelihood.log_policy(one)[pairs] for one in drawn], (chains, draws, -1))
        data["log_likelihood"] = xarray.Dataset({"actions": (("chain", "draw", "step"), each)})
    return RewardPosterior(data=data, model=model, notes=notes, _names=mdp.names).warn()
