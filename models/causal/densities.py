"""The log posterior of a mechanism, or of two that share noise, on an unconstrained scale.

A point has the coefficients in units of their priors, the logarithms of the family's parameters
and of the groups' standard deviations, and the groups' deviations. Points are an array's rows.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
from scipy import sparse

from multiagentic.models.causal.regressions import NodeRegressions
from multiagentic.solvers.arrays import Floats, Ints


class MechanismDensity:
    """``offset`` is added to the predictors, in place of any deviations of the groups.

    Attributes
    ----------
    noncentring : array
        A deviation is its coordinate times its standard deviation to this power: near 0 where the
        rows pin it down, and near 1 where the prior does, which avoids a funnel in either case
        (Papaspiliopoulos, Roberts and Sköld).
    """

    def __init__(
        self,
        regressions: NodeRegressions,
        node: Hashable,
        rows: Ints,
        *,
        offset: Floats | None = None,
        merges_rows: bool = True,
    ) -> None:
        mechanism = regressions.mechanisms[node]
        self.family = mechanism.family
        self.unit = mechanism.unit
        is_pooled = bool(mechanism.varying) and offset is None
        design = np.nan_to_num(np.array(regressions.design(node, rows)).T)
        y = self.family.codes(np.nan_to_num(regressions.state[node][rows]))
        groups = regressions.groups[rows]
        self.weights: Any = np.ones(len(rows))
        if merges_rows and offset is None and not mechanism.is_normal:
            table = np.column_stack([design, y, groups])
            _, kept, counts = np.unique(table, axis=0, return_index=True, return_counts=True)
            design, y, groups, self.weights = design[kept], y[kept], groups[kept], 1.0 * counts
        self.y = y
        self.offset = mechanism.baseline[:, None] + (0 if offset is None else offset)
        parts = [mechanism.coefficient_slots, mechanism.extra_slots]
        if is_pooled:
            parts += [mechanism.group_sd_slots, mechanism.deviation_slots]
        self.slots = np.concatenate([part.ravel() for part in parts])
        self.scales = regressions.scales[self.slots]
        self.size = len(self.slots)
        ends = np.cumsum([part.size for part in parts]).tolist() + [self.size] * 2
        self.coefficients = slice(0, ends[0])
        self.extras = slice(ends[0], ends[1])
        self.group_sds = slice(ends[1], ends[2])
        self.deviations = slice(ends[2], ends[3])
        self.group_count = mechanism.deviation_slots.shape[2] if is_pooled else 0
        self.noncentring = np.zeros(ends[3] - ends[2])
        self._design = np.ascontiguousarray(design.T)
        if is_pooled:
            varying = design[:, mechanism.varying]
            row, term = np.indices(varying.shape)
            column = term * self.group_count + groups[:, None]
            shape = len(y), varying.shape[1] * self.group_count
            cells = varying.ravel(), (row.ravel(), column.ravel())
            self._by_group = sparse.csr_array(cells, shape)
            self._by_group_transposed = self._by_group.T.tocsr()

    @property
    def cells(self) -> int:
        """The size of the arrays that one point needs."""
        return len(self.y) * max(self.family.predictor_count, self.family.extra_count)

    @property
    def pooled(self) -> list[tuple["MechanismDensity", int]]:
        """The mechanisms that have groups, each with the position of its first coordinate."""
        return [(self, 0)] if self.group_count else []

    def parameters(self, points: Floats) -> Floats:
        """In the units of the data, and the order of ``slots``."""
        found = points.copy()
        positive = slice(self.extras.start, self.group_sds.stop)
        found[:, positive] = np.exp(points[:, positive])
        if self.group_count:
            found[:, self.deviations] *= np.exp(self.noncentring * self._log_sds(points))
        return np.asarray(found * self.scales)

    def predictors(self, parameters: Floats) -> Floats:
        count = len(parameters) * self.family.predictor_count
        eta = parameters[:, self.coefficients].reshape(count, -1) @ self._design
        if self.group_count:
            eta += (self._by_group @ parameters[:, self.deviations].reshape(count, -1).T).T
        return np.asarray(eta.reshape(len(parameters), -1, len(self.y)) + self.offset)

    def log_density(self, points: Floats) -> Floats:
        parameters = self.parameters(points)
        extra = parameters[:, self.extras, None]
        by_row = self.family.log_density(self.y, self.predictors(parameters), extra)
        return np.asarray(by_row @ self.weights + self.log_prior(points))

    def gradient(self, points: Floats) -> Floats:
        parameters = self.parameters(points)
        extra = parameters[:, self.extras, None]
        by_eta, by_extra = self.family.gradient(self.y, self.predictors(parameters), extra)
        found = self.chain_rule(points, parameters, by_eta * self.weights)
        found[:, self.extras] += by_extra @ self.weights
        return found

    def log_prior(self, points: Floats) -> Any:
        logs = points[:, self.extras.start : self.group_sds.stop]
        total = -0.5 * (points[:, self.coefficients] ** 2).sum(axis=1)
        total += (logs - 0.5 * np.exp(2 * logs)).sum(axis=1)
        if self.group_count:
            log_sds = (1 - self.noncentring) * self._log_sds(points)
            standard = points[:, self.deviations] * np.exp(-log_sds)
            total -= (0.5 * standard**2 + log_sds).sum(axis=1)
        return total

    def chain_rule(self, points: Floats, parameters: Floats, by_eta: Floats) -> Floats:
        """The gradient of the log prior, plus that of a likelihood through the predictors."""
        count = len(points)
        by_eta = by_eta.reshape(-1, len(self.y))
        found = -points
        by_coefficient = (by_eta @ self._design.T).reshape(count, -1)
        found[:, self.coefficients] += by_coefficient * self.scales[self.coefficients]
        positive = slice(self.extras.start, self.group_sds.stop)
        found[:, positive] = 1 - np.exp(2 * points[:, positive])
        if self.group_count:
            log_sds = self._log_sds(points)
            centring = 1 - self.noncentring
            coordinates = points[:, self.deviations]
            by_prior = -coordinates * np.exp(-2 * centring * log_sds)
            by_deviation = (self._by_group_transposed @ by_eta.T).T.reshape(count, -1)
            stretch = self.scales[self.deviations] * np.exp(self.noncentring * log_sds)
            found[:, self.deviations] = by_prior + by_deviation * stretch
            by_sd = self.noncentring * by_deviation * parameters[:, self.deviations]
            by_sd -= centring * (by_prior * coordinates + 1)
            found[:, self.group_sds] += by_sd.reshape(count, -1, self.group_count).sum(axis=2)
        return found

    def _log_sds(self, points: Floats) -> Floats:
        """One for each deviation."""
        return np.repeat(points[:, self.group_sds], self.group_count, axis=1)


class SharedNoiseDensity:
    """Two normal mechanisms whose noises have a correlation with a uniform prior.

    The second's noise is a slope times the first's, plus a remainder. A point has the remainder's
    size in place of the second's ``noise_sd``, and ends with the slope. What the rows leave open is
    then a straight ridge, along which a sampler moves freely.
    """

    def __init__(self, regressions: NodeRegressions, pair: tuple[Hashable, Hashable]) -> None:
        has_first, has_second = (regressions.mechanisms[node].rows for node in pair)
        rows = np.flatnonzero(has_first | has_second)
        self.first, self.second = (
            MechanismDensity(regressions, node, rows, merges_rows=False) for node in pair
        )
        self._has_first = has_first[rows]
        self._has_both = (has_first & has_second)[rows]
        self._has_only_second = ~has_first[rows]
        self.slots = np.concatenate(
            [self.first.slots, self.second.slots, [regressions.hidden[pair]]]
        )
        self.size = len(self.slots)
        self.cells = 2 * len(rows)
        self._sd_position = self.first.extras.start
        self._remainder_position = self.first.size + self.second.extras.start

    @property
    def pooled(self) -> list[tuple[MechanismDensity, int]]:
        parts = [(self.first, 0), (self.second, self.first.size)]
        return [(part, start) for part, start in parts if part.group_count]

    def parameters(self, points: Floats) -> Floats:
        sd, remainder, slope = self._noise(points)
        second_sd = np.hypot(remainder, slope * sd)
        parts = [part.parameters(own) for part, own in self._parts(points)]
        found = np.column_stack([*parts, slope * sd / second_sd])
        found[:, self._remainder_position] = second_sd * self.second.unit
        return found

    def log_density(self, points: Floats) -> Floats:
        sd, remainder, slope = self._noise(points)
        variance = remainder**2 + (slope * sd) ** 2
        first, both, alone = ((one**2).sum(axis=1) for one in self._residuals(points))
        total = sum(part.log_prior(own) for part, own in self._parts(points))
        # This makes the priors those of a half-normal noise_sd and a uniform correlation.
        total += np.log(sd * remainder / variance) - (slope * sd) ** 2 / 2
        total -= self._has_first.sum() * np.log(sd) + first / (2 * sd**2)
        total -= self._has_both.sum() * np.log(remainder) + both / (2 * remainder**2)
        total -= self._has_only_second.sum() * np.log(variance) / 2 + alone / (2 * variance)
        return np.asarray(total)

    def gradient(self, points: Floats) -> Floats:
        sd, remainder, slope = (one[:, None] for one in self._noise(points))
        shared = (slope * sd) ** 2
        variance = remainder**2 + shared
        first, both, alone = self._residuals(points)
        by_means = (
            first / sd**2 - slope * both / remainder**2,
            both / remainder**2 + alone / variance,
        )
        parts = [
            part.chain_rule(own, part.parameters(own), by_mean / part.unit)
            for (part, own), by_mean in zip(self._parts(points), by_means, strict=True)
        ]

        def total(values: Floats) -> Any:
            return values.sum(axis=1, keepdims=True)

        # Twice the derivative in the second's variance.
        by_variance = (total(alone**2) / variance - self._has_only_second.sum() - 2) / variance
        by_slope = total(both * first) / remainder**2 + (by_variance - 1) * slope * sd**2
        by_sd = total(first**2) / sd**2 - self._has_first.sum() + 1 + (by_variance - 1) * shared
        by_remainder = total(both**2) / remainder**2 - self._has_both.sum() + 1
        found = np.hstack([*parts, by_slope])
        found[:, [self._sd_position]] += by_sd
        found[:, [self._remainder_position]] += by_remainder + by_variance * remainder**2
        return found

    def _parts(self, points: Floats) -> list[tuple[MechanismDensity, Floats]]:
        split = self.first.size
        return [(self.first, points[:, :split]), (self.second, points[:, split:-1])]

    def _noise(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        sd, remainder = np.exp(points[:, [self._sd_position, self._remainder_position]].T)
        return sd, remainder, points[:, -1]

    def _residuals(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """The first's, the remainder where both are known, and the second's where it is alone."""
        first, second = (
            (part.y - part.predictors(part.parameters(own))[:, 0]) / part.unit
            for part, own in self._parts(points)
        )
        return (
            np.where(self._has_first, first, 0),
            np.where(self._has_both, second - points[:, -1:] * first, 0),
            np.where(self._has_only_second, second, 0),
        )
