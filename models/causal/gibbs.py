"""Normal mechanisms, reduced to statistics that no longer grow with rows, and sampled together."""

from collections.abc import Hashable, Sequence

import numpy as np

from multiagentic.models.causal.regressions import NodeRegressions
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats

_MOST_CELLS = 10**8
_LEAST_NOISE = 1e-6  # of a column's spread; an exact identity would have no proper posterior
_WARM_UP = 100


class NormalRegressions:
    """Each design's singular value decomposition.

    In units of the priors and of each node's standard deviation, with z the coefficients in
    ``slots``, a node's sum of squared errors is
    ``least_squared_error + |projections - singular_values * (right_vectors @ z)|²``.
    """

    def __init__(self, regressions: NodeRegressions, nodes: Sequence[Hashable]) -> None:
        mechanisms = [regressions.mechanisms[node] for node in nodes]
        n = len(nodes)
        width = max(mechanism.width for mechanism in mechanisms)
        if n * width**2 > _MOST_CELLS:
            raise InputError(
                f"{n:,} nodes with up to {width:,} coefficients each are past the limit: nodes × "
                f"coefficients² can be {_MOST_CELLS:,}"
            )
        self.scales = regressions.scales
        self.counts = np.array([mechanism.rows.sum() for mechanism in mechanisms])
        self.noise_slots = np.array([mechanism.extra_slots[0] for mechanism in mechanisms])
        self.slots = np.full((n, width), len(self.scales))  # padding shares one spare slot
        self.singular_values, self.projections = np.zeros((2, n, width))
        self.right_vectors = np.zeros((n, width, width))
        self.least_squared_error = np.zeros(n)
        for j, mechanism in enumerate(mechanisms):
            rows = np.flatnonzero(mechanism.rows)
            slots = mechanism.coefficient_slots[0]
            design = np.array(regressions.design(mechanism.node, rows)).T
            design *= self.scales[slots] / mechanism.unit
            k = len(slots)
            y = (regressions.state[mechanism.node][rows] - mechanism.baseline) / mechanism.unit
            left, singular_values, right_vectors = np.linalg.svd(design, full_matrices=len(y) < k)
            self.slots[j, :k] = slots
            self.right_vectors[j, :k, :k] = right_vectors
            self.singular_values[j, : len(singular_values)] = singular_values
            self.projections[j, : len(singular_values)] = left.T @ y
            self.least_squared_error[j] = max(
                np.sum((y - left @ (left.T @ y)) ** 2), len(y) * _LEAST_NOISE**2
            )

    def sample(self, found: Floats, rng: np.random.Generator) -> None:
        """Fill these nodes' slots of ``found``, which has the axes (chain, draw, slot).

        Along the design's singular vectors the coefficients are independent normals. The noise is
        then proposed from its likelihood, and accepted by its half-normal prior.
        """
        chains, draws, _ = found.shape
        is_real = self.slots < len(self.scales)
        slots = self.slots[is_real]
        variance = np.ones((chains, len(self.counts)))
        for draw in range(-_WARM_UP, draws):
            precision = 1 + self.singular_values**2 / variance[..., None]
            rotated = self.singular_values * self.projections / variance[..., None] / precision
            rotated += rng.standard_normal(rotated.shape) / np.sqrt(precision)
            errors = self.projections - self.singular_values * rotated
            squares = self.least_squared_error + (errors**2).sum(axis=2)
            proposed = squares / rng.chisquare(self.counts - 1, squares.shape)
            is_accepted = rng.standard_exponential(squares.shape) > (proposed - variance) / 2
            variance = np.where(is_accepted, proposed, variance)
            if draw >= 0:
                coefficients = (rotated.swapaxes(0, 1) @ self.right_vectors).swapaxes(0, 1)
                found[:, draw, slots] = coefficients[:, is_real] * self.scales[slots]
                found[:, draw, self.noise_slots] = np.sqrt(variance) * self.scales[self.noise_slots]
