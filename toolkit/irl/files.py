"""Logs, choices, features and transitions in files."""

import os
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from multiagentic.irl.features import dynamics
from multiagentic.models import MDP
from multiagentic.models.decisions.mdp import mdp_of
from multiagentic.planning.files import errors_naming, name_column, read_transitions, with_notes
from multiagentic.solvers import InputError
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table, require_one_spelling

File: TypeAlias = str | os.PathLike[str]
LOG, ARMS = ("step", "state", "action"), ("arm", "choice")


def read_behaviour(path: File, format: Format) -> Table:
    """A log of trajectories, or a list of choices, which may be a single column."""
    table = read_table(path, [LOG, *((name,) for name in ARMS), ()], format)
    if table.has(*LOG) or any(map(table.has, ARMS)):
        return table
    return read_table(path, [LOG, *((name,) for name in ARMS)], format)


def trajectories(table: Table) -> pd.DataFrame:
    named = filter(table.has, ("agent", "episode", "state", "action", "next_state"))
    frame = pd.DataFrame({name: name_column(table, name) for name in named})
    with errors_naming(table.path):
        for name in filter(frame.__contains__, ("agent", "state", "action")):
            require_one_spelling(frame[name].unique().tolist())
    return frame.assign(step=table.numbers("step"))


def choices(table: Table, arms: pd.Index) -> dict[str, float]:
    """One row is one choice, unless there is a column ``count``."""
    chosen = name_column(table, column := next(filter(table.has, ARMS)))
    if (is_odd := ~chosen.isin(arms)).any():
        row = is_odd.idxmax()
        raise table.error(row, column, f"the features have no arm {chosen[row]!r}")
    known = {table.column(name) for name in (column, "agent") if table.has(name)}
    others = [name for name in table.frame.columns if name not in {*known, *table.unnamed}]
    if others and not table.has("count") and chosen.is_unique and len(chosen) > 1:
        raise InputError(
            f"{table.path} names each arm once. If {others[0]!r} says how many chose it, name that "
            "column 'count'; if it does not, leave it out"
        )
    counts = table.numbers("count") if table.has("count") else np.ones(len(chosen))
    if (counts < 0).any():
        raise table.error(chosen.index[counts.argmin()], "count", "it is below 0")
    return dict(pd.Series(counts).groupby(chosen.to_numpy()).sum())


def features(path: File, keys: Sequence[str], format: Format) -> pd.DataFrame:
    """Numbers, indexed by the first of ``keys`` that the file has, and by any action."""
    table = read_table(path, [(key,) for key in keys], format)
    used = [next(filter(table.has, keys))]
    used += ["action"] * (used == ["state"] and table.has("action"))
    table.text(used[0])
    taken = {*map(table.column, used), *table.unnamed}
    frame = pd.DataFrame(
        {name: table.numbers(name) for name in table.frame.columns if name not in taken},
        table.frame.index,
    )
    return frame.set_index([name_column(table, name).rename(name) for name in used])


def transitions(path: File, format: Format) -> MDP:
    """As for ``read_mdp``, with no reward."""
    frame, notes = read_transitions(path, ["action"], [], [], format)
    with errors_naming(path):
        return mdp_of(with_notes(dynamics(frame), notes))
