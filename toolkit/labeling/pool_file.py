"""A labeling of the rows of a file: begun, or resumed and checked against the files."""

import dataclasses
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multiagentic import own_code, records
from multiagentic.labeling.classes import YES_OR_NO, Classes, declared_classes, inferred_classes
from multiagentic.labeling.exchange import LabelingExchange
from multiagentic.labeling.learners import standardize
from multiagentic.labeling.posterior_state import PosteriorState
from multiagentic.labeling.record_format import serialize_source
from multiagentic.labeling.session import JOB, Labeling
from multiagentic.labeling.settings import History
from multiagentic.labeling.starting import given_labels, read_tasks
from multiagentic.models import LinearClass
from multiagentic.models.hypotheses.features import encode_features
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import key
from multiagentic.tables import questions
from multiagentic.tables.datasets import Roles, read_dataset
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table

_ANEW = "to begin anew, give --record another name"
_SETTINGS = ("epsilon", "delta", "charge", "classes")


def open_exchange(
    pool: Path,
    candidates: list[Path],
    model: str | None,
    record: Path,
    format: Format,
    flags: dict[str, Any],
    changes: dict[str, Any],
) -> LabelingExchange:
    """``flags`` are fixed once a record exists, and need not be given again.

    ``changes`` are the keywords of ``Labeling.load`` that may differ from one call to the next.
    """
    if candidates and model:
        raise InputError("give --candidates or --model, not both")
    flags = {name: value for name, value in flags.items() if value not in (None, [])}
    saved = _saved_summary(record) if record.exists() else None
    if saved:
        _require_same_flags(flags, saved.source, record)
        flags |= saved.source
    table = read_table(pool, [()], format)
    id_column = flags.get("id", "id" if table.has("id") else None)
    id_column = id_column and table.column(id_column)
    ids = table.distinct(id_column).tolist() if id_column else list(range(1, len(table.frame) + 1))
    if saved and list(map(str, ids)) != saved.ids:
        raise InputError(
            f"{pool} does not have the ids of {record}, in their order. Repeat any flag that says "
            f"how to read it, such as --no-header or --sheet; or, {_ANEW}"
        )
    amounts = {name: _amounts(table, flags[name]) for name in ("price", "noise") if name in flags}
    hidden = [table.column(name) for name in flags.get("ignore", [])]
    hidden += [table.column(flags[name]) for name, found in amounts.items() if np.ndim(found)]
    labels = None
    if "labels" in flags:
        hidden.append(table.column(flags["labels"]))
        labels = table.text(flags["labels"], required=False).tolist()

    notes: list[str] = []
    classes = declared_classes(flags["classes"]) if "classes" in flags else None
    tasks = _read_candidates(
        candidates, id_column, ids, _format_of_candidates(pool, format), classes
    )
    X = None
    if model or not (candidates or (saved and not saved.is_linear)):
        categorical = flags.get("categorical", ())
        roles = Roles(target=None, name=id_column, ignore=hidden, categorical=categorical)
        data = read_dataset(pool, roles, format)
        notes += data.notes
        if model:
            tasks, X = (
                {"": own_code.load_model(model)},
                standardize(encode_features(data.features)[0])[0],
            )
        else:
            tasks = {"": LinearClass(data.features)}

    if saved:
        job = Labeling.load(record, estimator=tasks[""] if model else None, X=X, **changes)
        if "price" in amounts and (job._state.settings.prices != amounts["price"]).any():
            raise InputError(f"the prices of {record} differ; {_ANEW}")
        if tasks and not model and not _has_tasks(job, tasks):
            what = "candidates" if candidates else "features"
            raise InputError(f"the {what} of {record} differ; {_ANEW}")
        if labels and not set(given_labels(labels, job._problem)) <= set(_told(job)):
            notes.append(
                f"The column {flags['labels']!r} has changed, but is read only at the start. Give "
                "new labels with --tell."
            )
    else:
        job = Labeling(
            tasks,
            X=X,
            ids=ids,
            labels=labels,
            prices=amounts.get("price"),
            noise=amounts.get("noise", 0.0),
            random_share=flags.get("random-share"),
            rng=flags.get("seed", 0),
            **{name: flags[name] for name in _SETTINGS if name in flags},
            **{name: value for name, value in changes.items() if value is not None},
        )
        job._source = {"seed": 0, "delta": 0.05, "charge": "one", "id": id_column} | flags
        if not (candidates or model):
            notes.append(f"{record} is new. With no --candidates, every linear model is one.")
    if not id_column:
        _require_same_order(table, job._source, notes)

    shown = [name for name in table.frame.columns if name not in (id_column, *hidden)]
    exchange = LabelingExchange(job, id_column or "row", format, table, shown)
    exchange.notes += notes
    return exchange


class _Summary(NamedTuple):
    """What of a record must be known to read the pool."""

    source: dict[str, Any]
    ids: list[str]
    is_linear: bool


def _saved_summary(path: Path) -> _Summary:
    with records.opened(path, JOB) as (record, saved):
        ids = list(map(str, saved.get("rows", record.ids)))
        return _Summary(dict(saved["source"]), ids, saved["tasks"][0]["kind"] == "linear")


def _told(job: Labeling) -> History:
    state = job._state
    return [*state.given, *state.history] if isinstance(state, PosteriorState) else state.history


def _require_same_flags(flags: dict[str, Any], source: dict[str, Any], record: Path) -> None:
    """A record that the library saved has no say in how the pool is read."""
    for name, value in flags.items():
        is_fixed = "id" in source or name not in ("id", "ignore", "categorical")
        if is_fixed and not _is_same(value, source.get(name)):
            raise InputError(f"{record} was begun with another --{name}; {_ANEW}")


def _read_candidates(
    paths: list[Path],
    id_column: str | None,
    ids: list[Any],
    format: Format,
    classes: Classes | None,
) -> dict[str, Any]:
    """Each file is a task."""
    if len({path.stem for path in paths}) < len(paths):
        raise InputError("each file of --candidates is a task, and needs a name of its own")

    def names_classes(cells: pd.DataFrame) -> bool:
        return (classes or inferred_classes(cells)) != YES_OR_NO

    return {
        path.stem: questions.read_predictions(
            path, id_column, ids, format, names_classes=names_classes
        )
        for path in paths
    }


def _has_tasks(job: Labeling, tasks: dict[str, Any]) -> bool:
    sources = read_tasks(tasks, None, None, job._state.classes.names, None).sources
    return list(map(serialize_source, sources)) == list(map(serialize_source, job._problem.sources))


def _amounts(table: Table, text: str) -> Any:
    """A number for all the rows, or the name of a column."""
    if table.has(text):
        return table.numbers(text)
    try:
        return float(text.replace(table.format.decimal, "."))
    except ValueError:
        raise InputError(f"{text!r} is neither a number nor a column of {table.path}") from None


def _is_same(one: Any, other: Any) -> bool:
    """Flags match whatever their case, and numbers however they are written."""
    try:
        return float(str(one).replace(",", ".")) == float(str(other).replace(",", "."))
    except ValueError:
        return key(str(one)) == key(str(other))


def _format_of_candidates(pool: Path, format: Format) -> Format:
    """They always have a header, and a sheet that names the pool's is not theirs."""
    sheet = None if pool.suffix.lower() in (".xlsx", ".xlsm") else format.sheet
    return dataclasses.replace(format, header=True, columns=None, sheet=sheet)


def _require_same_order(table: Table, source: dict[str, Any], notes: list[str]) -> None:
    """Without ids a row is known by its place, so the record keeps a checksum of each."""
    rows = table.frame.astype(str).to_numpy().tolist()
    now = [zlib.crc32(repr(row).encode()) for row in rows]
    before = source.setdefault("checksums", now)
    changed = [row for row, (old, new) in enumerate(zip(before, now, strict=True)) if old != new]
    if {now[row] for row in changed} & {before[row] for row in changed}:
        raise InputError(
            f"{table.path} has no ids, and its rows have moved since labeling began. Put them back "
            f"in order or, {_ANEW}"
        )
    if changed:
        notes.append(
            f"{len(changed):,} row(s) of {table.path} have changed since labeling began. They have "
            "no ids, so answers stay with their places."
        )
