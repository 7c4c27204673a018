"""The work of the command: a start from files, and a table's rows added to any record."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from multiagentic import records
from multiagentic.discovery import files
from multiagentic.discovery.duplicates import tell_once
from multiagentic.discovery.experiment import Experiment
from multiagentic.discovery.initial_graph import learn_graph
from multiagentic.discovery.orientation import Orientation
from multiagentic.models import PartialGraph
from multiagentic.solvers import InputError, ResultWarning
from multiagentic.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class StartSource:
    """A graph's file or else a ``learner``, which leaves out the ``ignored`` columns."""

    graph: Path | None
    is_cpdag: bool
    learner: str | None
    ignored: Sequence[str]
    known: Path | None


def orient_table(
    path: Path,
    table: Table,
    targets: pd.Series,
    source: StartSource,
    settings: Mapping[str, Any],
    *,
    record: Path | None,
    count: int,
) -> Orientation:
    """``table`` was read from ``path``, and ``settings`` are keywords of ``Experiment``."""
    target = str(targets.name)
    with records.locked(record):
        saved = Experiment.load(record) if record and record.exists() else None
        start, notes = _read_start(path, table, targets, source, saved)
        if saved:
            start = _saved_start(start, saved, table, record)
        lab = Experiment(start, **settings)
        rows = files.rows_of(table, start.nodes, targets)
        if saved:
            _resume(lab, saved, record)
        if record:
            notes += tell_once(lab, rows, target, path)
            lab.save(record)
        else:
            lab.tell(rows, target=target)
    result = lab.result(count=count)
    return dataclasses.replace(result, notes=(*notes, *result.notes))


def _read_start(
    path: Path, table: Table, targets: pd.Series, source: StartSource, saved: Experiment | None
) -> tuple[PartialGraph, list[str]]:
    with warnings.catch_warnings(record=True, action="always", category=ResultWarning) as caught:
        if source.graph:
            encoding = table.format.encoding
            start = files.read_graph(source.graph, essential=source.is_cpdag, encoding=encoding)
        elif saved:
            start = saved.start
        else:
            start = _learn_from_controls(path, table, targets, source)
    notes = [str(one.message) for one in caught if one.category is ResultWarning]
    if source.learner:
        origin = "is the record's, not learnt again" if saved else "was learnt from the controls"
        notes.append(f"The start {origin}, and may itself be wrong.")
    start = files.renamed(start, table)
    return start.given(files.read_arrows(source.known, table) if source.known else ()), notes


def _learn_from_controls(
    path: Path, table: Table, targets: pd.Series, source: StartSource
) -> PartialGraph:
    left_out = {targets.name, *map(table.column, source.ignored)}
    nodes = [name for name in table.frame.columns if name not in left_out]
    for name in nodes:
        if name in table.unnamed:
            raise InputError(f"{path}: column {name} has no heading; add --ignore {name}")
    rows = files.rows_of(table, nodes, targets)
    return learn_graph(rows[rows[targets.name].isna()][nodes], method=str(source.learner))


def _saved_start(
    start: PartialGraph, saved: Experiment, table: Table, record: Path | None
) -> PartialGraph:
    """The record's graph, which must be ``start`` in some order."""
    graph = files.renamed(saved.start, table)
    was, now = (
        (one.essential, set(one.directed), set(map(frozenset, one.undirected)))
        for one in (graph, start)
    )
    if was != now:
        raise _changed(record, "graph")
    return graph


def _resume(lab: Experiment, saved: Experiment, record: Path | None) -> None:
    """Only costs may change: a test that is chosen after a look at the rows has no guarantee."""
    now, was = (dataclasses.asdict(one._problem.settings) for one in (lab, saved))
    changed = [name for name in now if now[name] != was[name] and name != "costs"]
    if changed:
        raise _changed(record, changed[-1])
    lab._replay(lab._problem, saved._log)
    lab._digests = saved._digests


def _changed(record: Path | None, name: str) -> InputError:
    return InputError(
        f"{record} began with another {name}; give the same flags, or another --record"
    )
