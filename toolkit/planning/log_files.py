"""Logs of episodes in files."""

import warnings
from collections.abc import Sequence

import pandas as pd

from multiagentic.models import MDP
from multiagentic.models.decisions.estimation import estimate_mdp, is_log
from multiagentic.models.decisions.tabular import StartLike
from multiagentic.planning.files import (
    NEXT_COLUMNS,
    errors_naming,
    mdp_in,
    name_column,
    start_as_text,
    state_columns,
)
from multiagentic.solvers import InputError, ResultWarning
from multiagentic.solvers.aliases import FilePath
from multiagentic.solvers.results import warn
from multiagentic.tables.names import require_one_spelling
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table


def read_model_or_log(
    path: FilePath,
    format: Format,
    *,
    start: StartLike = None,
    costs: Sequence[str] = (),
    terminal: Sequence[str] | None = None,
    complete: bool = False,
) -> MDP:
    """The model in a transition table, or the estimate from a log."""
    layouts = [("state", "action", one, "reward") for one in (*NEXT_COLUMNS, "episode", "agent")]
    table = read_table(path, layouts, format)
    if not is_log(
        [name for name in ("agent", "episode", "step", "probability") if table.has(name)]
    ):
        if complete or terminal:
            raise InputError(
                f"--complete and --terminal are for a log, which has a column 'episode' and no "
                f"'probability'; {path} is a transition table"
            )
        return mdp_in(table, start, costs)
    log = log_in(table).assign(reward=table.numbers("reward", missing=True))
    if table.has("terminated"):
        log["terminated"] = name_column(table, "terminated")
    # The estimate keeps its warnings as notes, which the command prints. The reader does not.
    with errors_naming(path), warnings.catch_warnings(action="ignore", category=ResultWarning):
        return estimate_mdp(log, start=start_as_text(start), terminal=terminal, complete=complete)


def log_in(table: Table) -> pd.DataFrame:
    """The names and the steps, indexed by row number."""
    log, notes = state_columns(table)
    warn(*notes)
    for name in filter(table.has, ("agent", "episode", "action")):
        log[name] = name_column(table, name)
    with errors_naming(table.path):
        for name in log.columns.intersection(["agent", "action"]):
            require_one_spelling(log[name].unique().tolist())
    return log.assign(step=table.numbers("step")) if table.has("step") else log
