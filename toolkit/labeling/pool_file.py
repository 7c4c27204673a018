"""A labeling of the rows of a file: begun, or resumed and checked against the files."""

import dataclasses
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from multiagentic.labeling.exchange import LabelingExchange
from multiagentic.labeling.session import Labeling
from multiagentic.models import FiniteClass, HypothesisClass, LinearClass
from multiagentic.models.hypotheses.serialization import serialize
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import key
from multiagentic.tables import questions
from multiagentic.tables.datasets import Roles, read_dataset
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table

_ANEW = "to begin anew, give --record another name"


def open_exchange(
    pool: Path,
    candidates: list[Path],
    record: Path,
    format: Format,
    flags: dict[str, Any],
    method: str | None,
    budget: float | None,
) -> LabelingExchange:
    """``flags`` are fixed once a record exists, and need not be given again."""
    flags = {name: value for name, value in flags.items() if value not in (None, [])}
    job = Labeling.load(record, method=method, budget=budget) if record.exists() else None
    if job:
        _require_same_flags(flags, job, record)
        flags |= job._source
    table = read_table(pool, [()], format)
    id_column = flags.get("id", "id" if table.has("id") else None)
    id_column = id_column and table.column(id_column)
    ids = table.distinct(id_column).tolist() if id_column else list(range(1, len(table.frame) + 1))
    amounts = {name: _amounts(table, flags[name]) for name in ("price", "noise") if name in flags}
    hidden = [table.column(name) for name in flags.get("ignore", [])]
    hidden += [table.column(flags[name]) for name, found in amounts.items() if np.ndim(found)]

    notes: list[str] = []
    classes = _read_candidates(candidates, id_column, ids, _format_of_candidates(pool, format))
    is_linear = job is None or isinstance(job._state.initial_spaces[0].hypotheses, LinearClass)
    if is_linear and not candidates:
        categorical = flags.get("categorical", ())
        roles = Roles(target=None, name=id_column, ignore=hidden, categorical=categorical)
        data = read_dataset(pool, roles, format)
        classes = {"": LinearClass(data.features)}
        notes += data.notes

    if job is None:
        settings = {name: flags[name] for name in ("epsilon", "delta", "charge") if name in flags}
        job = Labeling(
            classes,
            ids=ids,
            method=method,
            budget=budget,
            prices=amounts.get("price"),
            noise=amounts.get("noise", 0.0),
            rng=flags.get("seed", 0),
            **settings,
        )
        job._source = {"seed": 0, "delta": 0.05, "charge": "one", "id": id_column} | flags
        if not candidates:
            notes.append(f"{record} is new. With no --candidates, every linear model is one.")
    elif list(map(str, ids)) != list(map(str, job.ids)):
        raise InputError(
            f"{pool} does not have the ids of {record}, in their order. Repeat any flag that says "
            f"how to read it, such as --no-header or --sheet; or, {_ANEW}"
        )
    elif "price" in amounts and (job._state.settings.prices != amounts["price"]).any():
        raise InputError(f"the prices of {record} differ; {_ANEW}")
    elif classes and not _has_classes(job, classes):
        what = "candidates" if candidates else "features"
        raise InputError(f"the {what} of {record} differ; {_ANEW}")
    if not id_column:
        _require_same_order(table, job._source, notes)

    shown = [name for name in table.frame.columns if name not in (id_column, *hidden)]
    exchange = LabelingExchange(job, id_column or "row", format, table, shown)
    exchange.notes += notes
    return exchange


def _require_same_flags(flags: dict[str, Any], job: Labeling, record: Path) -> None:
    """A record that the library saved has no say in how the pool is read."""
    for name, value in flags.items():
        is_fixed = "id" in job._source or name not in ("id", "ignore", "categorical")
        if is_fixed and not _is_same(value, job._source.get(name)):
            raise InputError(f"{record} was begun with another --{name}; {_ANEW}")


def _read_candidates(
    paths: list[Path], id_column: str | None, ids: list[Any], format: Format
) -> dict[str, HypothesisClass]:
    """Each file is a task."""
    if len({path.stem for path in paths}) < len(paths):
        raise InputError("each file of --candidates is a task, and needs a name of its own")
    return {
        path.stem: FiniteClass(questions.read_predictions(path, id_column, ids, format))
        for path in paths
    }


def _has_classes(job: Labeling, classes: dict[str, HypothesisClass]) -> bool:
    saved = [serialize(space.hypotheses, "rows") for space in job._state.initial_spaces]
    return saved == [serialize(one, "rows") for one in classes.values()]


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
