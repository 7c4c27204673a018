"""Exact conditional draws for the hierarchical model of normal scores.

All the weights are drawn at once, as the ridge fit to perturbed data. Each order's standard
deviation, its spread, is then drawn twice: given its weights (centred) and given their standardized
form (non-centred). The first mixes well when the data fix the weights and the second when they do
not, so the chain has no funnel to get stuck in. This is the interweaving of Yu and Meng, *To center
or not to center: that is not the question*.
"""

from dataclasses import dataclass

import numpy as np

from multiagentic.models.teams.regression import LineupRegression, NormalEquations
from multiagentic.solvers.arrays import Floats


@dataclass(frozen=True, eq=False)
class TeamPriors:
    """The scales of the priors on each order's spread, the noise and the common effects."""

    spreads: Floats
    noise: float
    common: float

    @staticmethod
    def from_data(data: LineupRegression, scale: float | None) -> "TeamPriors":
        """``scale`` is by default the scores' standard deviation, or 1 in log-odds."""
        level = 0.0
        if scale is None:
            level = 0.0 if data.wins else float(np.average(data.y, weights=data.weights))
            spread = np.sqrt(np.average((data.y - level) ** 2, weights=data.weights))
            scale = 1.0 if data.wins else float(spread)
        spreads = scale / 2.0 ** np.arange(len(data.codes))
        return TeamPriors(
            spreads, scale * np.sqrt(data.weights.mean()), 3 * float(np.hypot(scale, level))
        )


class TeamGibbsSampler:
    def __init__(self, data: LineupRegression, priors: TeamPriors) -> None:
        self.data = data
        self.priors = priors
        self.normal_equations = NormalEquations(data, data.weights)

    def sweep(
        self, spreads: Floats, noise: float, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats, float]:
        """New common effects, standardized weights, spreads and noise."""
        data = self.data
        spreads = spreads.copy()
        scales = np.r_[self.priors.common, spreads][data.term_orders]
        start = scales * rng.standard_normal(len(scales))
        y = data.y + noise * rng.standard_normal(len(data.y)) / np.sqrt(data.weights)
        penalties = (noise / scales) ** 2
        weights = self.normal_equations.solve(
            penalties, data.transposed_product(data.weights * y) + penalties * start, start, 1e-5
        )
        residuals = data.y - data.predict(weights)
        for k, prior in enumerate(self.priors.spreads):
            inside = data.term_orders == k + 1
            spread = _draw_standard_deviation(weights[inside], spreads[k], prior, rng)
            z = np.where(inside, weights / spread, 0.0)
            effect = data.predict(z)
            residuals += spread * effect
            precision = data.weights @ effect**2 / noise**2 + prior**-2
            mean = data.weights @ (effect * residuals) / noise**2 / precision
            signed = mean + rng.standard_normal() / np.sqrt(precision)
            residuals -= signed * effect
            weights[inside] = signed * z[inside]
            spreads[k] = abs(signed)
        noise = _draw_standard_deviation(
            residuals * np.sqrt(data.weights), noise, self.priors.noise, rng
        )
        fixed = len(data.fixed_effects)
        return (
            weights[:fixed],
            weights[fixed:] / spreads[data.term_orders[fixed:] - 1],
            spreads,
            noise,
        )


def _draw_standard_deviation(
    draws: Floats, current: float, prior: float, rng: np.random.Generator
) -> float:
    """A Metropolis step whose proposal is exact under the prior ``1 / spread``."""
    if len(draws) == 0:
        return abs(prior * rng.standard_normal())
    proposed = float(np.sqrt(draws @ draws / rng.chisquare(len(draws))))
    log_acceptance_ratio = np.log(proposed / current) + (current**2 - proposed**2) / (2 * prior**2)
    return proposed if -rng.exponential() < log_acceptance_ratio else current
