"""The rows of a log of trajectories, checked and put in order."""

from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.decisions.columns import require_columns, require_filled
from multiagentic.models.decisions.split_episodes import split_episode_notes
from multiagentic.models.decisions.stage import END
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools


def ordered_rows(table: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """In order, with each row's agent, trajectory, time and next state, and warnings about those.

    None is for what is not given. ``position`` is the row's place in the table.
    """
    optional = ("agent", "episode", "next_state")
    table = require_columns(table, "step", "state", "action", optional=optional, what="the log")
    rows = pd.DataFrame({"row": table.index, "state": require_filled(table, "state").to_numpy()})
    rows["position"] = np.arange(len(rows))
    ids = [name for name in ("agent", "episode") if name in table]
    codes = [require_filled(table, name).factorize()[0] for name in ids]
    codes = codes or [np.zeros(len(rows), dtype=np.int64)]
    rows["agent"] = codes[0]
    rows["trajectory"] = codes[0] * (codes[-1].max() + 1) + codes[-1]
    steps = pd.to_numeric(table["step"], errors="coerce")
    rows["step"] = steps.to_numpy(np.float64, na_value=np.nan)
    refuse_rows(rows, ~np.isfinite(rows["step"]), "the step is not a number")
    rows["action"] = _with_blanks_as(table["action"], None)
    if "next_state" in table:
        rows["next_state"] = _with_blanks_as(table["next_state"], END)
    else:
        rows["next_state"] = None
    is_alone = ~rows["trajectory"].duplicated(keep=False)
    touches_lone_row = is_alone | is_alone.shift(fill_value=False)
    follows_on = ((rows["step"].diff() == 1) & touches_lone_row).to_numpy()
    warnings = split_episode_notes(table[ids], follows_on) if ids else ()

    rows = rows.sort_values(["trajectory", "step"], kind="stable", ignore_index=True)
    goes_on = rows["trajectory"].diff(-1) == 0
    jump = -rows["step"].diff(-1)
    refuse_rows(rows, goes_on & (jump == 0), "step {step:g} stands twice; add a column 'episode'")
    missing = "the step after {step:g} is missing, or has another agent or episode"
    refuse_rows(rows, goes_on & (jump != 1), missing)
    lacks_action = goes_on & rows["action"].isna()
    refuse_rows(rows, lacks_action, "only a trajectory's last row may lack an action")
    following = rows["state"].astype(object).shift(-1)
    if "next_state" in table:
        disagrees = goes_on & (rows["next_state"] != following) & (rows["next_state"] != END)
        refuse_rows(rows, disagrees, "the next row is not in state {next_state!r}")
    rows["next_state"] = following.where(goes_on, rows["next_state"])
    rows["time"] = rows.groupby("trajectory").cumcount()
    warnings = warnings or _late_start_notes(rows[rows["time"] == 0])
    rows = rows[(rows["time"] > 0) | rows["action"].notna()]
    if rows.empty:
        raise InputError("the log has no action")
    return rows, warnings


def _with_blanks_as(column: pd.Series, blank: str | None) -> pd.Series:
    cells = column.astype(object)
    return pd.Series(cells.where(cells.notna() & (cells != ""), blank).to_numpy(), dtype=object)


def is_last_row(rows: pd.DataFrame) -> Bools:
    return np.append(np.diff(rows["trajectory"]) != 0, True)


def _late_start_notes(first_rows: pd.DataFrame) -> tuple[str, ...]:
    """Where most trajectories begin at one step, another has lost rows or is a piece of one."""
    usual = first_rows["step"].mode()[0]
    others = first_rows[first_rows["step"] != usual]
    if not 0 < len(others) < len(first_rows) / 2:
        return ()
    return (
        f"Most trajectories begin at step {usual:g}, but {len(others):,} do not: that of row "
        f"{others['row'].iloc[0]} begins at {others['step'].iloc[0]:g}. Each is discounted from "
        "its first row. Check for a lost row, or a damaged agent or episode.",
    )


def refuse_rows(rows: pd.DataFrame, is_wrong: Any, message: str) -> None:
    """``message`` is formatted with the first wrong row's cells."""
    if np.any(is_wrong):
        first = rows[np.asarray(is_wrong)].head(1).to_dict("records")[0]
        raise InputError(f"row {first['row']} of the log: {message.format(**first)}")
