"""The curved part of a natural cubic spline, which runs straight beyond its outer knots."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from multiagentic.solvers.arrays import Floats

BASIS_SIZE = 5


@dataclass(frozen=True, eq=False)
class Spline:
    """``BASIS_SIZE`` functions that, on the data, are orthonormal and uncorrelated with a line."""

    centre: float
    scale: float
    knots: Floats
    transform: Floats  # rows for the constant, the line, and the cubed distance from each knot

    @classmethod
    def fit(cls, values: Floats) -> "Spline | None":
        """None for a column with too few distinct values to bend."""
        if len(np.unique(values)) < BASIS_SIZE + 2:
            return None
        z = (values - values.mean()) / values.std()
        knots = np.quantile(np.unique(z), np.linspace(0.01, 0.99, BASIS_SIZE + 2))
        ends = np.vander(knots[-2:], 2).T
        natural = np.vstack(
            [np.eye(BASIS_SIZE), -np.linalg.solve(ends, np.vander(knots[:-2], 2).T)]
        )
        transform = np.block(
            [[np.eye(2), np.zeros((2, BASIS_SIZE))], [np.zeros((BASIS_SIZE + 2, 2)), natural]]
        )
        raw = cls(values.mean(), values.std(), knots, transform)
        r_factor = np.linalg.qr(raw.basis(values) / np.sqrt(len(z)), mode="r")
        return cls(raw.centre, raw.scale, knots, (transform @ np.linalg.inv(r_factor))[:, 2:])

    def basis(self, values: Floats) -> Floats:
        z = (values[:, None] - self.centre) / self.scale
        from_knots = z - self.knots
        cubes = np.abs(from_knots) * from_knots**2
        return np.asarray(self.transform[0] + z * self.transform[1] + cubes @ self.transform[2:])

    def curve(self, values: Any, coefficients: Any) -> Any:
        """The functions' sum with weights ``coefficients``, for arrays or PyTensor variables."""
        z = (values - self.centre) / self.scale
        terms = self.transform @ coefficients
        from_knots = z - self.knots[:, None]
        return terms[0] + terms[1] * z + terms[2:] @ (abs(from_knots) * from_knots**2)
