"""The rows that an experiment has been told, in the batches in which they came."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from multiagentic.discovery.e_processes import CONTROL
from multiagentic.discovery.encoding import UNUSABLE, compact_rows
from multiagentic.discovery.problem import OrientationProblem
from multiagentic.records import Record
from multiagentic.solvers import arrays
from multiagentic.solvers.arrays import Floats, Ints

FileDigest: TypeAlias = tuple[int, str]  # how many rows a file had, and their digest


@dataclass(frozen=True)
class ToldBatch:
    """What one ``tell`` changed, which is enough to undo it."""

    rows: int
    unused: int
    new_columns: list[int]  # those that had no value before
    file: str | None
    earlier_digest: FileDigest | None


class RowLog:
    """``is_numeric`` has each column that has had a value, and ``files`` each path read."""

    def __init__(self, columns: int) -> None:
        self.size = 0
        self.unused = 0
        self.is_numeric: dict[int, bool] = {}
        self.files: dict[str, FileDigest] = {}
        self.batches: list[ToldBatch] = []
        self._values: Floats = np.empty((0, columns))
        self._targets: Ints = np.empty(0, dtype=np.int64)

    @property
    def rows(self) -> tuple[Floats, Ints]:
        return self._values[: self.size], self._targets[: self.size]

    def append(
        self,
        values: Floats,
        targets: Ints,
        is_numeric: dict[int, bool],
        file: tuple[str, FileDigest] | None,
    ) -> None:
        """The arrays may be large, so they are kept and changed, not copied."""
        is_unused = targets == UNUSABLE
        unused = int(np.count_nonzero(is_unused))
        if unused:
            values = compact_rows(values, np.flatnonzero(~is_unused))
            targets = targets[~is_unused]
        self._extend(values, targets)
        batch = ToldBatch(
            rows=len(targets),
            unused=unused,
            new_columns=sorted(is_numeric.keys() - self.is_numeric.keys()),
            file=file[0] if file else None,
            earlier_digest=self.files.get(file[0]) if file else None,
        )
        self.batches.append(batch)
        self.unused += unused
        self.is_numeric = is_numeric
        if file:
            self.files[file[0]] = file[1]

    def pop(self) -> Ints:
        """Forget the last batch, and give its rows' targets."""
        batch = self.batches.pop()
        targets = self._targets[self.size - batch.rows : self.size]
        self.size -= batch.rows
        # With no room to spare, the next batch makes new arrays. Earlier results share the old.
        self._values, self._targets = self.rows
        self.unused -= batch.unused
        for column in batch.new_columns:
            self.is_numeric.pop(column, None)
        if batch.file is not None:
            self.files.pop(batch.file, None)
            if batch.earlier_digest:
                self.files[batch.file] = batch.earlier_digest
        return targets

    def to_state(self) -> dict[str, Any]:
        values, targets = self.rows
        return {
            "numbers": list(self.is_numeric.items()),
            "unused": self.unused,
            "files": self.files,
            "batches": [dataclasses.asdict(batch) for batch in self.batches],
            "targets": targets.tolist(),
            "values": pd.DataFrame(values).to_numpy(object, na_value=None).tolist(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], record: Record, problem: OrientationProblem) -> Self:
        columns = problem.columns
        log = cls(columns)
        sets = [problem.target_for(record.positions(one)) for one in state.get("target_sets", [])]
        others = {CONTROL, *problem.shams.values(), *sets}
        record.positions([target for target in state["targets"] if target not in others])
        targets = np.array(state["targets"], np.int64)
        values = np.array(state["values"], float)
        if values.size != len(targets) * columns or np.isinf(values).any():
            raise ValueError("its rows lack a value, or have an infinity")
        log._extend(values.reshape(len(targets), columns), targets)
        if problem.has_batches and np.isnan(log.rows[0][:, -1]).any():
            raise ValueError("a row lacks its batch")
        log.is_numeric = dict(state["numbers"])
        record.positions(list(log.is_numeric))
        log.unused = arrays.whole(state["unused"], "unused", least=0)
        log.files = {name: _read_digest(one) for name, one in state.get("files", {}).items()}
        log.batches = [_read_batch(batch, record) for batch in state.get("batches", [])]
        if (
            sum(batch.rows for batch in log.batches) > log.size
            or sum(batch.unused for batch in log.batches) > log.unused
        ):
            raise ValueError("its batches have more rows than it has")
        return log

    def _extend(self, values: Floats, targets: Ints) -> None:
        first = self.size
        end = self.size + len(targets)
        if not first:
            self._values = values
            self._targets = targets
        else:
            if end > len(self._targets):
                old_values, old_targets = self.rows
                self._values = np.empty((end + first, values.shape[1]))
                self._targets = np.empty(end + first, dtype=np.int64)
                self._values[:first] = old_values
                self._targets[:first] = old_targets
            self._values[first:end] = values
            self._targets[first:end] = targets
        self.size = end


def _read_digest(saved: Any) -> FileDigest:
    rows, digest = saved
    return int(rows), str(digest)


def _read_batch(saved: dict[str, Any], record: Record) -> ToldBatch:
    earlier = saved["earlier_digest"]
    return ToldBatch(
        rows=arrays.whole(saved["rows"], "a batch's rows", least=0),
        unused=arrays.whole(saved["unused"], "a batch's unused rows", least=0),
        new_columns=record.positions(saved["new_columns"]),
        file=None if saved["file"] is None else str(saved["file"]),
        earlier_digest=None if earlier is None else _read_digest(earlier),
    )
