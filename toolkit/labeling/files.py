"""A labeling of the rows of a file: begun, or resumed and checked against the files."""

import dataclasses
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from multiagentic.labeling.desk import Desk
from multiagentic.labeling.session import Labeling
from multiagentic.models import FiniteClass, HypothesisClass, LinearClass
from multiagentic.models.hypotheses.serialization import serialize
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import key
from multiagentic.tables import questions
from multiagentic.tables.datasets import Roles, read_dataset
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table


def open_desk(
    pool: Path,
    candidates: list[Path],
    record: Path,
    format: Format,
    flags: dict[str, Any],
    method: str | None,
    budget: float | None,
) -> Desk:
    """``flags`` are fixed once a record exists, and need not be given again."""
    flags = {name: value for name, value in flags.items() if value not in (None, [])}
    job = Labeling.load(record, method=method, budget=budget) if record.exists() else None
    if job:
        for name, value in flags.items():
            is_fixed = "id" in job._source or name not in ("id", "ignore", "categorical")
            if is_fixed and not _is_same(value, job._source.get(name)):
                raise InputError(f"{record} was begun with another --{name}; {_ANEW}")
        flags |= job._source
    table, notes = read_table(pool, [()], format), list[str]()
    id = flags.get("id", "id" if table.has("id") else None)
    id = id and table.column(id)
    ids = table.distinct(id).tolist() if id else list(range(1, len(table.frame) + 1))
    amounts = {name: _amounts(table, flags[name]) for name in ("price", "noise") if name in flags}
    hidden = [table.column(name) for name in flags.get("ignore", [])]
    hidden += [table.column(flags[name]) for name, found in amounts.items() if np.ndim(found)]
    if len(tasks := {path.stem: path for path in candidates}) < len(candidates):
        raise InputError("each file of --candidates is a task, and needs a name of its own")
    classes: dict[str, HypothesisClass] = {
        task: FiniteClass(questions.read_predictions(path, id, ids, _for_candidates(pool, format)))
        for task, path in tasks.items()
    }
    if not tasks and (not job or isinstance(job._state.roots[0].hypotheses, LinearClass)):
        roles = Roles(target=None, name=id, ignore=hidden, categorical=flags.get("categorical", ()))
        data = read_dataset(pool, roles, format)
        classes, notes = {"": LinearClass(data.features)}, data.notes
    if job is None:
        terms = {name: flags[name] for name in ("epsilon", "delta", "charge") if name in flags}
        job = Labeling(
            classes,
            ids=ids,
            method=method,
            budget=budget,
            prices=amounts.get("price"),
            noise=amounts.get("noise", 0.0),
            rng=flags.get("seed", 0),
            **terms,
        )
        job._source = {"seed": 0, "delta": 0.05, "charge": "one", "id": id} | flags
        if not tasks:
            notes.append(f"{record} is new. With no --candidates, every linear model is one.")
    elif list(map(str, ids)) != list(map(str, job._ids)):
        raise InputError(
            f"{pool} does not have the ids of {record}, in their order. Repeat any flag that says "
            f"how to read it, such as --no-header or --sheet; or, {_ANEW}"
        )
    elif "price" in amounts and (job._state.terms.prices != amounts["price"]).any():
        raise InputError(f"the prices of {record} differ; {_ANEW}")
    elif classes and [serialize(one, "rows") for one in classes.values()] != [
        serialize(root.hypotheses, "rows") for root in job._state.roots
    ]:
        raise InputError(f"the {'candidates' if tasks else 'features'} of {record} differ; {_ANEW}")
    names = [name for name in table.frame.columns if name not in (id, *hidden)]
    if not id:
        _require_same_order(table, job._source, notes)
    return Desk(job, id or "row", table, names, notes)


_ANEW = "to begin anew, give --record another name"


def _amounts(table: Table, text: str) -> Any:
    """A number for all the rows, or the name of a column."""
    try:
        return (
            table.numbers(text)
            if table.has(text)
            else float(text.replace(table.format.decimal, "."))
        )
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{text!r} is neither a number nor a column of {table.path}") from None


def _is_same(one: Any, other: Any) -> bool:
    """Flags match whatever their case, and numbers however they are written."""
    try:
        return float(str(one).replace(",", ".")) == float(str(other).replace(",", "."))
    except ValueError:
        return key(str(one)) == key(str(other))


def _for_candidates(pool: Path, format: Format) -> Format:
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
