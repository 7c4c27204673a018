"""Logs, choices, features and transitions in files."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from multiagentic.irl.choice_sets import KEY_COLUMNS
from multiagentic.irl.feature_mdp import stationary_model
from multiagentic.models import MDP
from multiagentic.models.decisions.mdp import mdp_of
from multiagentic.planning.files import errors_naming, name_column, read_transitions, with_notes
from multiagentic.solvers import InputError
from multiagentic.solvers.aliases import FilePath
from multiagentic.tables.names import require_one_spelling
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table

LOG_COLUMNS = ("step", "state", "action")
ARM_COLUMNS = ("arm", "choice")  # either will do
OPTION_COLUMNS = ("chooser", "option", "choice")


def read_behaviour(path: FilePath, format: Format) -> Table:
    """A log of trajectories, or a list of choices, which may be a single column."""
    layouts = [LOG_COLUMNS, *((name,) for name in ARM_COLUMNS)]
    table = read_table(path, [*layouts, ()], format)
    if table.has(*LOG_COLUMNS) or any(map(table.has, ARM_COLUMNS)):
        return table
    return read_table(path, layouts, format)


def counts_in(table: Table, arms: pd.Index) -> pd.Series:
    """By arm. One row is one choice, unless there is a column ``count``."""
    column = next(filter(table.has, ARM_COLUMNS))
    chosen = name_column(table, column)
    is_unknown = ~chosen.isin(arms)
    if is_unknown.any():
        row = is_unknown.idxmax()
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
    return pd.Series(counts, name="count").groupby(chosen.to_numpy()).sum()


def options_in(table: Table, features: Sequence[str] | None) -> pd.DataFrame:
    """A long table of choices, with these features, or else with all its other columns."""
    names = {name: name_column(table, name) for name in filter(table.has, KEY_COLUMNS)}
    taken = {*map(table.column, names), *table.unnamed}
    if features and not taken.isdisjoint(map(table.column, features)):
        raise InputError(f"a feature must be a column other than {', '.join(KEY_COLUMNS)}")
    with errors_naming(table.path):
        for name in names.keys() - {"choice"}:
            require_one_spelling(names[name].unique().tolist())
    advice = "If it is no feature, name those that are with --use"
    numeric = features or [name for name in table.frame.columns if name not in taken]
    numbers = {table.column(name): table.numbers(name, advice=advice) for name in numeric}
    return pd.DataFrame({**names, **numbers}, table.frame.index)


def read_feature_table(path: FilePath, keys: Sequence[str], format: Format) -> pd.DataFrame:
    """Numbers, indexed by the first of ``keys`` that the file has, and by any action."""
    table = read_table(path, [(key,) for key in keys], format)
    index = [next(filter(table.has, keys))]
    if index == ["state"] and table.has("action"):
        index.append("action")
    table.text(index[0])  # refuses a blank name
    taken = {*map(table.column, index), *table.unnamed}
    frame = pd.DataFrame(
        {name: table.numbers(name) for name in table.frame.columns if name not in taken},
        table.frame.index,
    )
    return frame.set_index([name_column(table, name).rename(name) for name in index])


def read_dynamics(path: FilePath, format: Format) -> MDP:
    """As for ``read_mdp``, with no reward."""
    frame, notes = read_transitions(path, ["action"], [], [], format)
    with errors_naming(path):
        return mdp_of(with_notes(stationary_model(frame), notes))
