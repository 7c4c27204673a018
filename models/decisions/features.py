"""A user's features of states and actions, laid out for a model's pairs."""

from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.decisions.columns import normalize_columns
from multiagentic.models.decisions.names import name_at, name_index
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Bools, Floats, Ints


def read_features(model: TabularModel, given: Any) -> tuple[pd.Index, Floats, Floats]:
    """Their names, and their values by pair and by state. A row with no action is for all."""
    stage = model.stage_at(0)
    S, A = len(model.states), len(model.actions)
    if not isinstance(given, pd.DataFrame):
        values = arrays.floats(given, "features")
        listed = model.states_listed(len(values)) if values.ndim > 1 else None
        if listed is None or values.shape[1:-1] not in ((), (A,)) or not values.size:
            raise InputError(f"features must be {S} × d or {S} × {A} × d, not {values.shape}")
        if len(listed) != S:  # those left out are terminal
            values = np.concatenate([values, 0 * values[:1]])[listed.get_indexer(model.states)]
        names = pd.RangeIndex(values.shape[-1])
        if values.ndim == 2:
            return names, values[stage.pair_states()], values
        return names, values[stage.pair_states(), stage.action], np.zeros((S, len(names)))
    names, values, rows, general = _locate(model, given, stage.pair_states(), stage.action)
    if (rows < 0).any():
        pair = rows.argmin()
        move = ""
        if (general < 0).all():
            move = f", action {name_at(model.actions, stage.action[pair])!r}"
        raise InputError(
            f"the features lack state {name_at(model.states, stage.pair_states()[pair])!r}{move}"
        )
    return names, values[rows], np.vstack([values, np.zeros(len(names))])[general]


def has_features(model: TabularModel, given: Any, states: Ints, actions: Ints) -> Bools:
    """For each of these states with its action. Only a table can leave one out."""
    if not isinstance(given, pd.DataFrame):
        return np.ones(len(states), dtype=bool)
    return _locate(model, given, states, actions)[2] >= 0


def _locate(
    model: TabularModel, given: pd.DataFrame, states: Ints, actions: Any
) -> tuple[pd.Index, Floats, Ints, Ints]:
    """The names and the values, with the row of each wanted pair and of each state, or -1."""
    S, A = len(model.states), len(model.actions)
    given = normalize_columns(given, "state", "action")
    if keyed := [n for n in given.index.names if n in ("state", "action") and n not in given]:
        given = given.reset_index(keyed)
    if "state" not in given:
        if given.index.nlevels > 2 - ("action" in given):
            raise InputError("the features need a column 'state', or an index of state and action")
        given = given.reset_index(names=["state", "action"][: given.index.nlevels])
    table = given.drop(columns=["state", "action"], errors="ignore")
    names = name_index(arrays.names(table.columns, "the list of features"), "feature")
    values = arrays.floats(table, "features")
    if not values.size:
        raise InputError("the table of features has no numbers")
    moves = given["action"].astype(object) if "action" in given else pd.Series("", given.index)
    state = model.states.get_indexer(name_index(given["state"], ""))
    action = np.where(
        moves.isna() | (moves == ""), A, model.actions.get_indexer(name_index(moves, ""))
    )
    is_used = (state >= 0) & (action >= 0)  # a log may never reach some that are listed
    keys = pd.Index((state * (A + 1) + action)[is_used])
    values = values[is_used]
    if not keys.is_unique:
        twice = given["state"][is_used].iloc[keys.duplicated().argmax()]
        raise InputError(f"the features list state {twice!r} twice")
    general = keys.get_indexer(np.arange(S) * (A + 1) + A)
    rows = keys.get_indexer(states * (A + 1) + actions)
    return names, values, np.where(rows >= 0, rows, general[states]), general
