"""Logged trajectories, checked against a model or turned into one."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic.irl.features import dynamics
from multiagentic.models import MDP
from multiagentic.models.decisions.columns import require_columns, require_filled
from multiagentic.models.decisions.mdp import model_of
from multiagentic.models.decisions.names import name_at, name_index
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.models.decisions.split_episodes import split_episode_notes
from multiagentic.models.decisions.stage import END, Stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Ints, Matrix

_ELSEWHERE = ", or has another agent or episode"


@dataclass(frozen=True, kw_only=True)
class Log:
    """``model`` starts where the trajectories do. Each agent counts once, however many it has."""

    model: TabularModel
    path: Ints  # by row, as are the next two
    time: Ints
    pair: Ints
    agent: Ints  # by trajectory, as is the next
    stops: Matrix  # its chance of each state that it can never leave; none if it stopped elsewhere
    faults: tuple[str, ...]

    @classmethod
    def of(cls, table: Any, mdp: MDP | pd.DataFrame | None, is_complete: bool) -> "Log":
        rows, faults = _ordered(table)
        model = _estimated(rows, is_complete) if mdp is None else dynamics(mdp)
        stage = model.stage_at(0)
        is_end = np.diff(stage.pair_offsets) == 0
        state = _known(rows, "state", model.states)
        is_last = np.r_[np.diff(rows["path"]) != 0, True]
        is_step = rows["action"].notna().to_numpy() & ~(is_last & is_end[state])
        if not is_step.any():
            raise InputError("the log has no action in a state that is not terminal")
        rows, state = rows[is_step], state[is_step]
        keys = pd.Index(stage.pair_states() * len(model.actions) + stage.action)
        pair = keys.get_indexer(state * len(model.actions) + _known(rows, "action", model.actions))
        _refuse(rows, pair < 0, "action {action!r} is unavailable in state {state!r}")
        is_last = np.r_[np.diff(rows["path"]) != 0, True]
        stops = _stops(rows, model, pair, is_last)
        path = pd.factorize(rows["path"])[0]
        agent = pd.factorize(rows["agent"][is_last])[0]
        shares = 1 / np.bincount(agent)[agent] / (agent.max() + 1)
        start = np.bincount(state[rows["time"] == 0], shares, stage.n_states).astype(np.float64)
        return cls(
            model=dataclasses.replace(model, start=start),
            path=path,
            pair=pair,
            agent=agent,
            time=rows["time"].to_numpy(),
            stops=stops,
            faults=faults,
        )


def _ordered(table: Any) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """In order, with each row's agent, path, time and next state, and any doubt about those.

    None is for what is not given.
    """
    table = require_columns(
        table,
        "step",
        "state",
        "action",
        optional=("agent", "episode", "next_state"),
        what="the log",
    )
    rows = pd.DataFrame({"row": table.index, "state": require_filled(table, "state").to_numpy()})
    ids = [name for name in ("agent", "episode") if name in table]
    keys = [require_filled(table, name).factorize()[0] for name in ids]
    keys = keys or [np.zeros(len(rows), dtype=np.int64)]
    rows["agent"], rows["path"] = keys[0], keys[0] * (keys[-1].max() + 1) + keys[-1]
    rows["step"] = pd.to_numeric(table["step"], errors="coerce").to_numpy(
        np.float64, na_value=np.nan
    )
    _refuse(rows, ~np.isfinite(rows["step"]), "the step is not a number")
    for name, empty in (("action", None), ("next_state", END if "next_state" in table else None)):
        cells = (
            table[name].astype(object) if name in table else pd.Series(None, table.index, object)
        )
        rows[name] = pd.Series(
            cells.where(cells.notna() & (cells != ""), empty).to_numpy(), dtype=object
        )
    strays = split_episode_notes(table[ids], (rows["step"].diff() == 1).to_numpy()) if ids else ()
    rows = rows.sort_values(["path", "step"], kind="stable", ignore_index=True)
    goes_on, jump = rows["path"].diff(-1) == 0, -rows["step"].diff(-1)
    _refuse(rows, goes_on & (jump == 0), "step {step:g} stands twice; add a column 'episode'")
    _refuse(rows, goes_on & (jump != 1), "the step after {step:g} is missing" + _ELSEWHERE)
    _refuse(
        rows, goes_on & rows["action"].isna(), "only a trajectory's last row may lack an action"
    )
    later = rows["state"].astype(object).shift(-1)
    if "next_state" in table:
        is_odd = goes_on & (rows["next_state"] != later) & (rows["next_state"] != END)
        _refuse(rows, is_odd, "the next row is not in state {next_state!r}")
    rows["next_state"] = later.where(goes_on, rows["next_state"])
    rows["time"] = rows.groupby("path").cumcount()
    faults = strays or _late_starts(rows[rows["time"] == 0])
    if (rows := rows[(rows["time"] > 0) | rows["action"].notna()]).empty:
        raise InputError("the log has no action")
    return rows, faults


def _late_starts(firsts: pd.DataFrame) -> tuple[str, ...]:
    """Where most trajectories begin at one step, another has lost rows or is a piece of one."""
    usual = firsts["step"].mode()[0]
    if not 0 < len(odd := firsts[firsts["step"] != usual]) < len(firsts) / 2:
        return ()
    return (
        f"Most trajectories begin at step {usual:g}, but {len(odd):,} do not: that of row "
        f"{odd['row'].iloc[0]} begins at {odd['step'].iloc[0]:g}. Each is discounted from its "
        "first row. Check for a lost row, or a damaged agent or episode.",
    )


def _estimated(rows: pd.DataFrame, is_complete: bool) -> TabularModel:
    """The observed shares of outcomes. An action whose outcome was never seen stays in place."""
    rows = rows[rows["action"].notna()]
    following, is_last = rows["next_state"], np.r_[np.diff(rows["path"]) != 0, True]
    if is_complete:
        following = following.mask(
            is_last & (following.isna() | following.isin(rows["state"])), END
        )
    pair = pd.MultiIndex.from_arrays([rows[c].factorize()[0] for c in ("state", "action")])
    pair, is_seen = pair.factorize()[0], following.notna().to_numpy()
    is_kept = is_seen | (np.bincount(pair, is_seen)[pair] == 0)
    following = following.where(is_seen, rows["state"])
    table = rows[["state", "action"]].assign(next_state=following, pair=pair, reward=0.0)[is_kept]
    table["probability"] = 1 / np.bincount(pair[is_kept])[pair[is_kept]]
    same = table.groupby([table["pair"], table["next_state"].factorize()[0]], sort=False)
    table["probability"] = same["probability"].transform("sum")
    model = model_of(MDP.from_table(table[same.cumcount() == 0]))
    live, tried = rows["state"].nunique(), len(model.stage_at(0).reward)
    note = (
        f"Transitions are estimated from the log, which tries {tried:,} of the "
        f"{live * len(model.actions):,} pairs of its states and actions. No other is considered."
    )
    if len(final := model.states[_is_final(model.stage_at(0))].drop(END, errors="ignore")):
        note += (
            " The states that it never leaves are taken to be final: "
            f"{', '.join(map(str, final[:4]))}{f' and {len(final) - 4:,} more' * (len(final) > 4)}."
        )
    return dataclasses.replace(model, notes=(note,))


def _is_final(stage: Stage) -> Bools:
    """Terminal or absorbing."""
    sources = np.repeat(stage.pair_states(), np.diff(stage.entry_offsets))
    return np.asarray(np.bincount(sources, stage.next_state != sources, stage.n_states) == 0)


def _stops(rows: pd.DataFrame, model: TabularModel, pair: Ints, is_last: Bools) -> Matrix:
    """Checks each step. Where the log does not say, a last action that can end the episode, or that
    most likely leads to an absorbing state, is taken to have done so.
    """
    stage = model.stage_at(0)
    is_end, is_final, which = (
        np.diff(stage.pair_offsets) == 0,
        _is_final(stage),
        row_indices(stage.entry_offsets),
    )
    is_given = (rows["next_state"].notna() & (rows["next_state"] != END)).to_numpy()
    following = np.full(len(rows), -1)
    following[is_given] = _known(rows[is_given], "next_state", model.states)
    is_possible = np.isin(
        pair * stage.n_states + following, which * stage.n_states + stage.next_state
    )
    # A model from Gymnasium has one end state, in place of each that a log ends in.
    can_end = np.isin(pair, which[stage.next_state == model.states.get_indexer([END])[0]])
    is_added = is_last & can_end & ~np.isin(following, stage.pair_states()[pair])
    fault = "action {action!r} cannot lead from state {state!r} to {next_state!r}"
    _refuse(rows, is_given & ~is_possible & ~is_added, fault)
    is_likely = np.bincount(which, stage.probability * is_final[stage.next_state]) > 0.5
    chances = stage.probability * np.where(
        is_likely[which], is_final[stage.next_state], is_end[stage.next_state]
    )
    found = stage._replace(probability=chances).transition_matrix()[pair[is_last]].tocoo()
    named = np.where(is_given & is_possible, following, -1)[is_last]
    is_guess, said = (named[found.row] < 0) & (found.data > 0), np.flatnonzero(named >= 0)
    said = said[is_final[named[said]]]
    path, state = np.r_[found.row[is_guess], said], np.r_[found.col[is_guess], named[said]]
    shares = np.r_[found.data[is_guess], np.ones(len(said))]
    shares /= np.bincount(path, shares)[path]
    return sparse.csr_array((shares, (path, state)), (len(named), stage.n_states))


def _known(rows: pd.DataFrame, column: str, names: pd.Index) -> Ints:
    codes, distinct = rows[column].factorize()
    found = names.get_indexer(name_index(distinct, ""))[codes]
    sample = f"its first is {name_at(names, 0)!r}".replace("{", "{{").replace("}", "}}")
    _refuse(rows, found < 0, f"the model has no {names.name} {{{column}!r}}; {sample}")
    return np.asarray(found, dtype=np.int64)


def _refuse(rows: pd.DataFrame, is_wrong: Any, fault: str) -> None:
    if np.any(is_wrong):
        first = rows[np.asarray(is_wrong)].head(1).to_dict("records")[0]
        raise InputError(f"row {first['row']} of the log: {fault.format(**first)}")
