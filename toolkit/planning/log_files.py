"""Logs of episodes in files."""

from collections.abc import Sequence

import pandas as pd

from multiagentic.models import MDP
from multiagentic.models.decisions.estimation import estimate_mdp, is_log
from multiagentic.models.decisions.tabular import StartLike
from multiagentic.planning.files import errors_naming, name_column, read_mdp, start_as_text
from multiagentic.solvers import InputError
from multiagentic.solvers.aliases import FilePath
from multiagentic.tables.reading import read_table
from multiagentic.tables.table import Format, Table, require_one_spelling

_NAMES = ("agent", "episode", "state", "action", "next_state")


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
    table = read_table(path, [("state", "action", "reward")], format)
    if not is_log(filter(table.has, ("agent", "episode", "step", "probability"))):
        if complete or terminal:
            raise InputError(
                f"--complete and --terminal are for a log, which has a column 'episode' and no "
                f"'probability'; {path} is a transition table"
            )
        return read_mdp(path, start=start, costs=costs, **vars(format))
    log = log_in(table).assign(reward=table.numbers("reward", missing=True))
    if table.has("terminated"):
        log["terminated"] = name_column(table, "terminated")
    with errors_naming(path):
        return estimate_mdp(log, start=start_as_text(start), terminal=terminal, complete=complete)


def log_in(table: Table) -> pd.DataFrame:
    """The names and the steps, indexed by row number."""
    log = pd.DataFrame({name: name_column(table, name) for name in filter(table.has, _NAMES)})
    if "next_state" not in log and table.has("next"):
        log["next_state"] = name_column(table, "next")
    with errors_naming(table.path):
        for names in (["agent"], ["state", "next_state"], ["action"]):
            require_one_spelling(pd.unique(log.filter(names).to_numpy().ravel()).tolist())
    return log.assign(step=table.numbers("step")) if table.has("step") else log
