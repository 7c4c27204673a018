"""Transition tables in files."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import pandas as pd

from multiagentic.models import MDP
from multiagentic.models.decisions.mdp import mdp_of, model_of
from multiagentic.models.decisions.tabular import StartLike, TabularModel
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import FilePath
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.keywords import require_known
from multiagentic.solvers.results import warn
from multiagentic.tables.names import fold_names, require_one_spelling
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table

NEXT_COLUMNS = ("next_state", "next")


@accepts_polars
def read_mdp(
    path: FilePath,
    *,
    start: StartLike = None,
    costs: Iterable[str] = (),
    **format: str | bool | Sequence[str] | None,
) -> MDP:
    """Read a Markov decision process from a file. Names are read as text.

    Parameters
    ----------
    path : str or path
        A CSV, TSV, xlsx or Parquet file, whose table is as for ``MDP.from_table``.
    start : name, mapping or array-like, optional
        The first state, or the states' probabilities. By default the first row's state.
    costs : iterable of str, default ()
        Further columns, whose expected totals a plan can limit.
    **format
        How the file is written, such as ``separator``, ``decimal`` or ``sheet``.

    Returns
    -------
    MDP
        Plans for it note any columns that were not used.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "sale.csv")
    ...     with path.open("w") as file:
    ...         print("state,action,next_state,reward", file=file)
    ...         print("open,sell,,5", file=file)
    ...     read_mdp(path).actions.tolist()
    ['sell']
    """
    require_known(format, read_mdp, Format)
    costs = [str(name) for name in arrays.names(costs, "costs")]
    layouts = [("state", "action", one, "reward") for one in NEXT_COLUMNS]
    return mdp_in(read_table(path, layouts, Format(**cast("dict[str, Any]", format))), start, costs)


def mdp_in(table: Table, start: StartLike, costs: Sequence[str]) -> MDP:
    frame, notes = _transitions_in(table, ["action"], ["reward"], costs)
    with errors_naming(table.path):
        mdp = MDP.from_table(frame, start=start_as_text(start), costs=costs)
    return mdp_of(with_notes(model_of(mdp), notes))


def read_transitions(
    path: FilePath,
    actions: Sequence[str],
    rewards: Sequence[str],
    costs: Sequence[str],
    format: Format,
) -> tuple[pd.DataFrame, list[str]]:
    """The columns under our names, indexed by row number, and notes on how they were read."""
    table = read_table(path, [("state", *actions, one, *rewards) for one in NEXT_COLUMNS], format)
    return _transitions_in(table, actions, rewards, costs)


def state_columns(table: Table) -> tuple[pd.DataFrame, list[str]]:
    """``state`` and any ``next_state``, in one spelling, with notes on the spellings."""
    ends = {"state": _typed_names(table, "state")}
    if column := next(filter(table.has, NEXT_COLUMNS), None):
        ends["next_state"] = _typed_names(table, column)
    states, notes = fold_names(pd.concat(ends), "the states", keep_case=True)
    with errors_naming(table.path):
        require_one_spelling(states.unique().tolist())
    return pd.DataFrame({end: states.loc[end] for end in ends}), notes


def _transitions_in(
    table: Table, actions: Sequence[str], rewards: Sequence[str], costs: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    next_column = next(filter(table.has, NEXT_COLUMNS), NEXT_COLUMNS[0])
    table.column(next_column)  # refuses a table without it
    frame, notes = state_columns(table)
    for name in actions:
        where = f"the column {name!r}"
        frame[name], found = fold_names(_typed_names(table, name), where, keep_case=True)
        notes += found
    numeric = [*rewards, *costs, *filter(table.has, ("probability", "step"))]
    for name in numeric:
        frame[name] = _numbers(table, name)
    with errors_naming(table.path):
        for name in actions:
            require_one_spelling(frame[name].unique().tolist())
    used = {table.column(name) for name in ("state", next_column, *actions, *numeric)}
    unused = [name for name in table.frame.columns if name not in used]
    if unused:
        notes.append(f"These columns were not used: {', '.join(unused)}.")
    return frame, notes


def name_column(table: Table, column: str) -> pd.Series:
    """Names, each in one spelling. Notes on the spellings are given as warnings."""
    where = f"the column {column!r} of {table.path}"
    names, notes = fold_names(_typed_names(table, column), where, keep_case=True)
    warn(*notes)
    return names


def _typed_names(table: Table, column: str) -> pd.Series:
    """Text. pandas writes whole numbers as 2.0 in a column with gaps, which is still the name 2."""
    return table.names(column).str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)


def start_as_text(start: Any) -> Any:
    if hasattr(start, "keys"):
        return {str(state): probability for state, probability in start.items()}
    return start if start is None or isinstance(start, list) else str(start)


def with_notes(model: TabularModel, notes: Sequence[str]) -> TabularModel:
    return dataclasses.replace(model, notes=(*model.notes, *notes))


@contextlib.contextmanager
def errors_naming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _numbers(table: Table, name: str) -> Any:
    """A probability is often written as a ratio, such as 1/3."""
    if table.is_typed(name) or not table.text(name, required=False).str.contains("/").any():
        return table.numbers(name)
    return [float(amount) for amount in table.amounts(name, of=table.text("state"))]
