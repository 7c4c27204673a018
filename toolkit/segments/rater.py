"""Regressions of feedback on segments' totals, with and without a rater's bias.

The bias is an intercept: what the rater adds to every segment, however long it is.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from multiagentic.models.choices import logistic, ordered_logit
from multiagentic.segments.rated_log import RatedLog
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats, Matrix

MOST_GRADES = 101
LEVEL = 0.01  # of the tests that decide whether to fit a bias


class Regression(NamedTuple):
    """``misfit`` is the deviance, or the weighted sum of squares."""

    weights: Floats
    covariance: Floats
    misfit: float
    quantile: float  # of a 95% interval, in standard errors
    cuts: Floats


@dataclass(frozen=True)
class RaterFit:
    """``bias`` is an estimate with its interval, even where the rewards take it as 0."""

    rewards: Floats
    margins: Floats
    is_unidentified: Bools
    cuts: dict[float, float]
    bias: tuple[float, float, float]
    bias_p_value: float
    steps_p_value: float
    is_bias_fitted: bool
    is_bias_confounded: bool
    strains_prior: bool


class RaterModel:
    """A linear model for sums, and an ordered logit for labels."""

    def __init__(self, log: RatedLog, feedback: str, prior: float) -> None:
        self._log, self._feedback, self._prior = log, feedback, prior
        self._grades = np.unique(log.responses)
        if feedback == "binary":
            self._grades = np.union1d(self._grades, [0, 1])
        if feedback == "graded" and not 2 <= len(self._grades) <= MOST_GRADES:
            raise InputError(
                f"graded feedback needs 2 to {MOST_GRADES} distinct grades, not "
                f"{len(self._grades):,}; a score on a continuous scale is a 'sum'"
            )
        # Each step adds noise of one size, so a sum's variance goes with its length.
        self._row_weights = 1 / log.lengths
        eigenvalues, eigenvectors = np.linalg.eigh(logistic.gram(log.totals, self._row_weights))
        is_seen = eigenvalues > 1e-10 * eigenvalues.max()
        span = eigenvectors[:, is_seen]
        self._pseudoinverse = span / eigenvalues[is_seen] @ span.T
        self._rank = int(is_seen.sum())
        unit_rows = sparse.diags_array(1 / abs(log.to_units).sum(axis=1)) @ log.to_units
        hidden = unit_rows @ eigenvectors[:, ~is_seen]
        self._is_unidentified = np.abs(hidden).max(axis=1, initial=0) > 1e-6
        # The rewards that come nearest to giving every segment a total of 1, and what they miss.
        self._mimic = self._pseudoinverse @ (self._row_weights @ log.totals)
        self._unmimicked = 1 - log.totals @ self._mimic

    def fit(self, bias: bool | None) -> RaterFit:
        """With ``bias=None``, it is fitted if it is significant or alone explains the labels."""
        is_confounded = bool(np.abs(self._unmimicked).max() < 1e-6)
        unbiased = self._regress(has_bias=False)
        biased = self._centred(unbiased) if is_confounded else self._regress(has_bias=True)
        rank = self._rank if is_confounded else self._rank + 1
        bias_p_value = self._p_value(unbiased.misfit, biased.misfit, rank - self._rank, rank)
        constant = self._misfit_of_constant()
        steps_p_value = self._p_value(constant, biased.misfit, rank - 1, rank)
        if bias is None:
            is_lopsided = self._feedback == "binary" and self._lopsidedness() < LEVEL
            explains_all = is_lopsided and steps_p_value >= LEVEL
            bias = self._feedback == "graded" or bias_p_value < LEVEL or explains_all

        chosen, size = biased if bias else unbiased, len(self._mimic)
        to_units = self._log.to_units
        variances = to_units.multiply(to_units @ chosen.covariance[:size, :size]).sum(axis=1)
        estimate = np.nan if is_confounded and not bias else biased.weights[-1]
        margin = biased.quantile * np.sqrt(np.maximum(biased.covariance[-1, -1], 0))
        largest = float(np.abs(chosen.weights[:size]).max())
        return RaterFit(
            rewards=to_units @ chosen.weights[:size],
            margins=chosen.quantile * np.sqrt(np.maximum(variances, 0)),
            is_unidentified=self._is_unidentified,
            cuts=dict(zip(self._grades[1:].tolist(), chosen.cuts.tolist(), strict=False)),
            bias=(float(estimate), float(estimate - margin), float(estimate + margin)),
            bias_p_value=bias_p_value,
            steps_p_value=steps_p_value,
            is_bias_fitted=bias,
            is_bias_confounded=is_confounded,
            strains_prior=self._feedback != "sum" and largest > 3 * self._prior,
        )

    def _regress(self, *, has_bias: bool) -> Regression:
        """The bias, if there is one, is the last weight."""
        rows, size = self._log.totals, len(self._mimic)
        if has_bias:
            rows = sparse.hstack([rows, np.ones((rows.shape[0], 1))], format="csr")
        if self._feedback != "sum":
            deviations = np.r_[np.full(size, self._prior), ordered_logit.WIDE_PRIOR]
            return self._ordered_logit(rows, deviations[: rows.shape[1]])
        inverse, responses = self._pseudoinverse, self._log.responses
        if has_bias:  # the inverse of a bordered matrix
            border = np.r_[-self._mimic, 1]
            schur_complement = self._row_weights @ self._unmimicked**2
            inverse = np.pad(inverse, (0, 1)) + np.outer(border, border) / schur_complement
        weights = inverse @ (responses * self._row_weights @ rows)
        squares = float(self._row_weights @ (responses - rows @ weights) ** 2)
        freedom = len(responses) - self._rank - int(has_bias)
        # An exact fit still has the noise of rounding.
        rounding = 1e-22 * float(self._row_weights @ responses**2)
        variance = max(squares, rounding) / freedom if freedom else np.nan
        quantile = special.stdtrit(freedom, 0.975)
        return Regression(weights, variance * inverse, squares, quantile, np.zeros(0))

    def _ordered_logit(self, rows: Matrix, deviations: Floats) -> Regression:
        grades = np.searchsorted(self._grades, self._log.responses)
        fit = ordered_logit.fit(rows, grades, len(self._grades), deviations**-2)
        return Regression(fit.weights, fit.covariance, 2 * fit.loss, special.ndtri(0.975), fit.cuts)

    def _centred(self, fit: Regression) -> Regression:
        """The same predictions, with the average segment's total moved into the bias."""
        average = self._log.totals.mean(axis=0)
        shift = np.r_[-self._mimic, 1]
        cross = np.outer(np.r_[fit.covariance @ average, 0], shift)
        variance = average @ fit.covariance @ average
        covariance = np.pad(fit.covariance, (0, 1)) + cross + cross.T
        return fit._replace(
            weights=np.r_[fit.weights, 0] + average @ fit.weights * shift,
            covariance=covariance + variance * np.outer(shift, shift),
        )

    def _misfit_of_constant(self) -> float:
        responses = self._log.responses
        if self._feedback == "sum":
            mean = np.average(responses, weights=self._row_weights)
            return float(self._row_weights @ (responses - mean) ** 2)
        ones = sparse.csr_array(np.ones((len(responses), 1)))
        return self._ordered_logit(ones, np.array([ordered_logit.WIDE_PRIOR])).misfit

    def _p_value(self, restricted: float, full: float, tested: int, rank: int) -> float:
        """Of the likelihood-ratio test or the F test; NaN if there is nothing to test with."""
        gain, freedom = max(restricted - full, 0), len(self._row_weights) - rank
        if tested < 1 or freedom < 1:
            return np.nan
        if self._feedback != "sum":
            return float(special.chdtrc(tested, gain))
        rounding = 1e-16 * float(self._row_weights @ self._log.responses**2)
        if gain <= rounding:
            return 1.0
        return float(
            special.fdtrc(tested, freedom, gain / tested / (max(full, rounding) / freedom))
        )

    def _lopsidedness(self) -> float:
        """The sign test's p-value for as many yeses as noes."""
        yeses, noes = (int((self._log.responses == label).sum()) for label in (1, 0))
        return float(2 * special.bdtr(min(yeses, noes), yeses + noes, 0.5))
