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
from multiagentic.discovery.initial_graph import LearntGraph, learn_graph
from multiagentic.discovery.orientation import Orientation
from multiagentic.discovery.problem import OrientationProblem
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
    forbidden: Path | None
    tiers: Sequence[Sequence[str]]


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
        batch = settings["batch"] and table.column(settings["batch"])
        if batch:
            source = dataclasses.replace(source, ignored=[*source.ignored, batch])
        start, notes = _read_start(path, table, targets, source, saved)
        if saved:
            start = _saved_start(start, saved, table, record)
        rows = files.rows_of(table, start.nodes, targets)
        if batch:
            # The targets' own column may name the batches, if each condition had its own plate.
            name = f"{batch} as batch" if batch == target else batch
            labels = table.text(batch, required=False)
            settings = {**settings, "batch": name}
            rows[name] = labels + " plate" if batch == target else labels  # so that none is empty
        if saved and saved._problem.settings.paired:
            if batch or settings["sham"]:
                raise _changed(record, "test, which has no batches or shams")
            settings = {**settings, "paired": True}
        lab = Experiment(start, **settings)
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
        if saved and saved._problem.settings.guesses is None:
            notes.append("Its learnt arrows, and all that they imply, are outside the guarantee.")
    if not isinstance(start, LearntGraph):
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
    with warnings.catch_warnings(action="ignore", category=ResultWarning):
        rows = files.rows_of(table, nodes, targets)  # warns when they are read again, to be told
    return learn_graph(
        rows[rows[targets.name].isna()][nodes],
        method=str(source.learner),
        forbidden=files.read_forbidden(source.forbidden, table) if source.forbidden else (),
        tiers=[[table.column(name) for name in tier] for tier in source.tiers],
    )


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
    was["sham"] = list(was["sham"])
    changed = [name for name in now if now[name] != was[name] and name not in ("costs", "guesses")]
    if changed:
        raise _changed(record, changed[-1])
    settings = dataclasses.replace(lab._problem.settings, guesses=was["guesses"])
    problem = OrientationProblem(lab.start, settings)
    for members in saved._problem.target_sets.values():
        problem.target_for(members)
    lab._replay(problem, saved._log)
    lab._digests = saved._digests


def _changed(record: Path | None, name: str) -> InputError:
    return InputError(
        f"{record} began with another {name}; give the same flags, or another --record"
    )
