"""A game known only on some coalitions."""

import functools

import numpy as np

from multiagentic.models.games.characteristic import (
    CharacteristicFunction,
    TabularGame,
    top_indices,
)
from multiagentic.models.games.coalitions import (
    from_bitmasks,
    packed_keys,
)
from multiagentic.models.games.span import SPAN_TOLERANCE, Span
from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.errors import InputError


class ObservedGame(CharacteristicFunction):
    """Proper coalitions in the order drawn, repeats included, packed eight players a byte."""

    form = "samples"

    def __init__(self, coalitions: Bools, observed: Floats, grand_value: float) -> None:
        self.n = coalitions.shape[1]
        self.grand_value = grand_value
        self.observed = observed
        self.packed = np.ascontiguousarray(np.packbits(coalitions, axis=1, bitorder="little").T)

    def coalitions(self, indices: Ints | slice) -> Bools:
        rows = np.ascontiguousarray(self.packed[:, indices].T)
        return np.unpackbits(rows, axis=1, count=self.n, bitorder="little").view(bool)

    def subset(self, indices: Ints | slice) -> "ObservedGame":
        return ObservedGame(self.coalitions(indices), self.observed[indices], self.grand_value)

    @property
    def distinct_count(self) -> int:
        return len(self._lookup) - 2

    def excesses(self, x: Floats) -> Floats:
        return self.observed - self._sums(x)

    def member_totals(self, weights: Floats) -> Floats:
        """For each player, the total weight of the coalitions that hold it."""
        from multiagentic.models.games._kernels import packed_member_totals

        return packed_member_totals(self.packed, weights)[: self.n]

    def values(self, coalitions: Bools) -> Floats:
        """A coalition seen with several values has the largest, the one that binds."""
        try:
            return np.array([self._lookup[key] for key in packed_keys(coalitions)])
        except KeyError:
            raise InputError(
                "this needs the value of a coalition that was not observed; on observed "
                "coalitions use least_core or sampled_nucleolus"
            ) from None

    @functools.cached_property
    def table(self) -> TabularGame:
        if len(self._lookup) < 1 << self.n:
            raise InputError(
                f"this needs every coalition, but {len(self._lookup):,} of 2^{self.n} were "
                "observed; on observed coalitions use least_core or sampled_nucleolus"
            )
        return TabularGame(self.values(from_bitmasks(np.arange(1 << self.n), self.n)))

    def max_excess_coalitions(
        self, x: Floats, count: int, threshold: float, span: Span
    ) -> tuple[Bools, Floats]:
        excesses = self.excesses(x)
        if len(span.basis) > 1:
            settled = [np.abs(self._sums(probe)) <= SPAN_TOLERANCE for probe in span.probes]
            excesses[settled[0] & settled[1]] = -np.inf
        indices = top_indices(excesses, count, threshold)
        return self.coalitions(indices), self.observed[indices]

    @property
    def initial_constraint_count(self) -> int:
        """About ``n`` rows bind, and with many players a good start misplaces few of them."""
        return min(2 * self.n, int(max(1.4 * self.n, self.n + 14 * self.n**0.5)))

    def bounding_coalitions(self) -> tuple[Bools, Floats]:
        return np.empty((0, self.n), dtype=bool), np.empty(0)

    def _sums(self, x: Floats) -> Floats:
        from multiagentic.models.games._kernels import packed_sums

        return packed_sums(self.packed, x)

    @functools.cached_property
    def _lookup(self) -> dict[bytes, float]:
        order = np.argsort(self.observed)
        lookup = dict(
            zip(packed_keys(self.coalitions(order)), self.observed[order].tolist(), strict=True)
        )
        nobody, everyone = packed_keys(np.repeat([[False], [True]], self.n, axis=1))
        return lookup | {nobody: 0.0, everyone: self.grand_value}
