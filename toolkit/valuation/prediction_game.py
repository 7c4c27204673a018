"""The game of one prediction.

A coalition of features is worth the model's mean output over hybrids, each of which has the row's
values for those features and a background row's for the rest. A feature in which a background row
equals the row changes none of its hybrids, so those predictions are never made.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic.models.games.coalitions import from_bitmasks
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats, Ints

_BATCH_CELLS = 2**19  # given to the model at once


class PredictionGame:
    """``rows`` has the row to explain, then the background; ``owner`` has each column's player."""

    def __init__(self, output: Callable[[Any], Floats], rows: Any, owner: Ints) -> None:
        self.n = int(owner.max()) + 1
        self.size = rows.shape[0] - 1
        self.predictions = 0
        self._output = output
        self._owner = owner
        self._rows = rows
        self._matrix = _as_matrix(rows)
        self._batch_size = max(1, _BATCH_CELLS // len(owner))
        outputs = self._predict(rows)
        self.prediction, self._background = float(outputs[0]), outputs[1:]
        self.base_value = float(self._background.mean())
        self._differs = np.zeros((self.size, self.n), dtype=bool)
        background_rows, columns = np.nonzero(_differences(rows, self._matrix))
        self._differs[background_rows, owner[columns]] = True

    def values(self, coalitions: Bools) -> Floats:
        """Each coalition's mean output, less the base value."""
        total = np.zeros(len(coalitions))
        for outputs in self._outputs((b, coalitions) for b in range(self.size)):
            total += outputs
        return np.asarray(total / self.size - self.base_value)

    def table(self) -> Floats:
        """The values of all the coalitions, in the order of their bitmasks."""
        everyone = from_bitmasks(np.arange(1 << self.n), self.n).reshape(*[2] * self.n, self.n)
        # An axis for each player, the last player first. One that changes nothing stays out.
        views = [tuple(slice(2 if one else 1) for one in row[::-1]) for row in self._differs]
        blocks = ((b, everyone[view].reshape(-1, self.n)) for b, view in enumerate(views))
        total = np.zeros([2] * self.n)
        for view, outputs in zip(views, self._outputs(blocks), strict=True):
            total += outputs.reshape([axis.stop for axis in view])
        values: Floats = total.ravel() / self.size - self.base_value
        values[0], values[-1] = 0.0, self.prediction - self.base_value
        return values

    def sample_shapley(self, pairs: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Unbiased Shapley values and their standard errors.

        The value is the mean of those against each background row alone, so each row gets its own
        ``pairs`` of a random order and its reverse.
        """
        total, variance = np.zeros(self.n), np.zeros(self.n)
        counts = self._differs.sum(axis=1)
        for count in np.unique(counts[counts > 0]).tolist():
            alike = np.flatnonzero(counts == count)
            step = max(1, self._batch_size // (2 * pairs * count))
            for rows in np.split(alike, range(step, len(alike), step)):
                movers = np.nonzero(self._differs[rows])[1].reshape(len(rows), count)
                gains = self._marginal_contributions(rows, movers, pairs, rng)
                np.add.at(total, movers, gains.mean(axis=1))
                np.add.at(variance, movers, gains.var(axis=1, ddof=1) / pairs)
        return total / self.size, np.sqrt(variance) / self.size

    def _marginal_contributions(
        self, rows: Ints, movers: Ints, pairs: int, rng: np.random.Generator
    ) -> Floats:
        """By background row, pair of orders and mover, which is a player that differs there."""
        count = movers.shape[1]
        ranks = rng.permuted(np.tile(np.arange(count), (len(rows), pairs, 1)), axis=2)
        small = np.min_scalar_type(count)
        all_ranks = np.zeros((len(rows), pairs, self.n), dtype=small)
        np.put_along_axis(all_ranks, movers[:, None], ranks, axis=2)
        # Each order and its reverse. Hybrids that follow each other then differ in one player,
        # which trees predict much faster.
        both = np.stack([all_ranks, count - 1 - all_ranks], axis=2)
        prefixes = both[..., None, :] < np.arange(1, count, dtype=small)[:, None]
        sources = np.repeat(rows, pairs * 2 * (count - 1))
        outputs = np.empty((len(rows), pairs, 2, count + 1))
        outputs[..., 0] = self._background[rows, None, None]
        outputs[..., -1] = self.prediction
        found = self._hybrid_outputs(sources, prefixes.reshape(-1, self.n))
        outputs[..., 1:-1] = found.reshape(prefixes.shape[:-1])
        steps = np.diff(outputs)
        return np.take_along_axis((steps[:, :, 0] + steps[:, :, 1, ::-1]) / 2, ranks, axis=2)

    def _outputs(self, blocks: Iterable[tuple[int, Bools]]) -> Iterator[Floats]:
        """The outputs for each background row and its coalitions. Small blocks share a call."""
        waiting: list[tuple[int, Bools]] = []
        count = 0
        for block in blocks:
            waiting.append(block)
            count += len(block[1])
            if count >= self._batch_size / 2:
                yield from self._joint_outputs(waiting)
                waiting, count = [], 0
        if waiting:
            yield from self._joint_outputs(waiting)

    def _joint_outputs(self, blocks: list[tuple[int, Bools]]) -> list[Floats]:
        lengths = [len(coalitions) for _, coalitions in blocks]
        sources = np.repeat([b for b, _ in blocks], lengths)
        outputs = self._hybrid_outputs(sources, np.concatenate([block for _, block in blocks]))
        return np.split(outputs, np.cumsum(lengths)[:-1])

    def _hybrid_outputs(self, background_rows: Ints, coalitions: Bools) -> Floats:
        outputs = np.empty(len(coalitions))
        for start in range(0, len(coalitions), self._batch_size):
            part = slice(start, start + self._batch_size)
            outputs[part] = self._predict(
                self._hybrids(background_rows[part] + 1, coalitions[part])
            )
        return outputs

    def _hybrids(self, sources: Ints, coalitions: Bools) -> Any:
        """In the form and with the column types that the user gave."""
        rows = self._rows
        is_ungrouped = self.n == len(self._owner)
        kept = coalitions if is_ungrouped else coalitions[:, self._owner]
        if self._matrix is None:
            columns = {
                name: column.iloc[np.where(kept[:, j], 0, sources)].reset_index(drop=True)
                for j, (name, column) in enumerate(rows.items())
            }
            return pd.DataFrame(columns, copy=False)
        if self._matrix.dtype in (np.float64, np.float32):
            from multiagentic.valuation.compiled._hybrids import mix

            matrix = mix(self._matrix, sources, np.ascontiguousarray(kept))
        else:
            matrix = np.where(kept, self._matrix[0], self._matrix[sources])
        if isinstance(rows, pd.DataFrame):
            return pd.DataFrame(matrix, columns=rows.columns, copy=False)
        return type(rows)(matrix) if sparse.issparse(rows) else matrix

    def _predict(self, rows: Any) -> Floats:
        outputs = self._output(rows)
        if not np.isfinite(outputs).all():
            raise InputError("the model's output is missing or not finite for some rows")
        self.predictions += len(outputs)
        return outputs


def _differences(rows: Any, matrix: Any) -> Bools:
    """Where each background row differs from the first row. Two gaps are the same."""
    if matrix is not None and matrix.dtype.kind in "iufb":
        is_gap = np.isnan(matrix)
        return np.asarray((matrix[1:] != matrix[0]) & ~(is_gap[1:] & is_gap[0]))
    codes = np.column_stack([pd.factorize(column)[0] for _, column in pd.DataFrame(rows).items()])
    return np.asarray(codes[1:] != codes[0])


def _as_matrix(rows: Any) -> Any:
    """One array of the rows, or None if that would lose the columns' types."""
    if not isinstance(rows, pd.DataFrame):
        return rows.toarray() if sparse.issparse(rows) else rows
    kind, *others = set(rows.dtypes)
    is_uniform = not others and isinstance(kind, np.dtype) and kind.kind != "O"
    return np.ascontiguousarray(rows.to_numpy()) if is_uniform else None
