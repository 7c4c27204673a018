"""The coalition constraints that row generation has found so far."""

import numpy as np

from multiagentic.solvers.arrays import Bools, Floats


class CoalitionConstraints:
    """A growing set of distinct constraints ``x(S) + subsidized * e >= value``.

    A coalition's own constraint is subsidized. A lower bound on one player's payoff is not, and
    ``e >= 0`` is the subsidized constraint of the empty coalition. ``matrix`` has a row for each
    constraint, with a column for each player and a last one for ``e``.
    """

    def __init__(self, n: int) -> None:
        self.matrix: Bools = np.empty((0, n + 1), dtype=bool)
        self.values: Floats = np.empty(0)
        self._seen: set[tuple[bytes, float]] = set()

    def add(self, coalitions: Bools, values: Floats, subsidized: bool | Bools = True) -> slice:
        """Returns where the constraints that were new now stand. A value of -inf makes none."""
        matrix = np.empty((len(values), self.matrix.shape[1]), dtype=bool)
        matrix[:, :-1], matrix[:, -1] = coalitions, subsidized
        packed = np.packbits(matrix, axis=1)
        keys = zip(
            packed.view(f"V{packed.shape[1]}").ravel().tolist(), values.tolist(), strict=True
        )
        new = {key: i for i, key in enumerate(keys) if key not in self._seen and key[1] > -np.inf}
        self._seen.update(new)
        start = len(self.values)
        indices = list(new.values())
        self.matrix = np.concatenate([self.matrix, matrix[indices]])
        self.values = np.concatenate([self.values, values[indices]])
        return slice(start, None)

    def add_nonnegative_subsidy(self) -> None:
        self.add(np.zeros((1, self.matrix.shape[1] - 1), dtype=bool), np.zeros(1))

    def select(self, kept: Bools) -> "CoalitionConstraints":
        chosen = CoalitionConstraints(self.matrix.shape[1] - 1)
        chosen.add(self.coalitions[kept], self.values[kept], self.subsidized[kept])
        return chosen

    @property
    def coalitions(self) -> Bools:
        return self.matrix[:, :-1]

    @property
    def subsidized(self) -> Bools:
        return self.matrix[:, -1]

    def violations(self, x: Floats, level: float, which: slice | Bools = slice(None)) -> Floats:
        """How far each constraint is from holding at ``e = level``; negative if it is slack."""
        return np.asarray(self.values[which] - self.matrix[which] @ np.append(x, level))
