"""Logged trajectories, checked against a model or turned into one."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic.irl.feature_mdp import stationary_model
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

_MOST_NAMED = 4


@dataclass(frozen=True, kw_only=True)
class TrajectoryLog:
    """``model`` starts where the trajectories do. Each agent counts once, however many it has.

    ``final_states`` has each trajectory's probability of having stopped in each terminal or
    absorbing state. Its row is empty if it stopped elsewhere.
    """

    model: TabularModel
    trajectory: Ints  # by row, as are the next two
    time: Ints
    pair: Ints
    agent: Ints  # by trajectory
    final_states: Matrix
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, table: pd.DataFrame, mdp: MDP | pd.DataFrame | None, is_complete: bool) -> Self:
        rows, warnings = _ordered_rows(table)
        model = _empirical_model(rows, is_complete) if mdp is None else stationary_model(mdp)
        stage = model.stage_at(0)
        is_terminal = stage.is_terminal()
        state = _positions(rows, "state", model.states)
        is_step = rows["action"].notna().to_numpy() & ~(_is_last(rows) & is_terminal[state])
        if not is_step.any():
            raise InputError("the log has no action in a state that is not terminal")
        rows, state = rows[is_step], state[is_step]

        action = _positions(rows, "action", model.actions)
        available = pd.Index(stage.pair_states() * len(model.actions) + stage.action)
        pair = available.get_indexer(state * len(model.actions) + action)
        _refuse(rows, pair < 0, "action {action!r} is unavailable in state {state!r}")
        final_states = _final_states(rows, model, pair)

        agent = pd.factorize(rows["agent"][_is_last(rows)])[0]
        shares = 1 / np.bincount(agent)[agent] / (agent.max() + 1)
        start = np.bincount(state[rows["time"] == 0], shares, stage.n_states).astype(np.float64)
        return cls(
            model=dataclasses.replace(model, start=start),
            trajectory=pd.factorize(rows["trajectory"])[0],
            time=rows["time"].to_numpy(),
            pair=pair,
            agent=agent,
            final_states=final_states,
            warnings=warnings,
        )


def _ordered_rows(table: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """In order, with each row's agent, trajectory, time and next state, and warnings about those.

    None is for what is not given.
    """
    optional = ("agent", "episode", "next_state")
    table = require_columns(table, "step", "state", "action", optional=optional, what="the log")
    rows = pd.DataFrame({"row": table.index, "state": require_filled(table, "state").to_numpy()})
    ids = [name for name in ("agent", "episode") if name in table]
    codes = [require_filled(table, name).factorize()[0] for name in ids]
    codes = codes or [np.zeros(len(rows), dtype=np.int64)]
    rows["agent"] = codes[0]
    rows["trajectory"] = codes[0] * (codes[-1].max() + 1) + codes[-1]
    steps = pd.to_numeric(table["step"], errors="coerce")
    rows["step"] = steps.to_numpy(np.float64, na_value=np.nan)
    _refuse(rows, ~np.isfinite(rows["step"]), "the step is not a number")
    rows["action"] = _with_blanks_as(table["action"], None)
    if "next_state" in table:
        rows["next_state"] = _with_blanks_as(table["next_state"], END)
    else:
        rows["next_state"] = None
    follows_on = (rows["step"].diff() == 1).to_numpy()
    warnings = split_episode_notes(table[ids], follows_on) if ids else ()

    rows = rows.sort_values(["trajectory", "step"], kind="stable", ignore_index=True)
    goes_on = rows["trajectory"].diff(-1) == 0
    jump = -rows["step"].diff(-1)
    _refuse(rows, goes_on & (jump == 0), "step {step:g} stands twice; add a column 'episode'")
    missing = "the step after {step:g} is missing, or has another agent or episode"
    _refuse(rows, goes_on & (jump != 1), missing)
    lacks_action = goes_on & rows["action"].isna()
    _refuse(rows, lacks_action, "only a trajectory's last row may lack an action")
    following = rows["state"].astype(object).shift(-1)
    if "next_state" in table:
        disagrees = goes_on & (rows["next_state"] != following) & (rows["next_state"] != END)
        _refuse(rows, disagrees, "the next row is not in state {next_state!r}")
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


def _is_last(rows: pd.DataFrame) -> Bools:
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


def _empirical_model(rows: pd.DataFrame, is_complete: bool) -> TabularModel:
    """The observed shares of outcomes. An action whose outcome was never seen stays in place."""
    rows = rows[rows["action"].notna()]
    following = rows["next_state"]
    if is_complete:
        has_ended = _is_last(rows) & (following.isna() | following.isin(rows["state"]))
        following = following.mask(has_ended, END)
    codes = [rows[column].factorize()[0] for column in ("state", "action")]
    pair = pd.MultiIndex.from_arrays(codes).factorize()[0]
    is_seen = following.notna().to_numpy()
    is_kept = is_seen | (np.bincount(pair, is_seen)[pair] == 0)
    following = following.where(is_seen, rows["state"])
    table = rows[["state", "action"]].assign(next_state=following, pair=pair, reward=0.0)[is_kept]
    table["probability"] = 1 / np.bincount(pair[is_kept])[pair[is_kept]]
    outcomes = table.groupby([table["pair"], table["next_state"].factorize()[0]], sort=False)
    table["probability"] = outcomes["probability"].transform("sum")
    model = model_of(MDP.from_table(table[outcomes.cumcount() == 0]))

    stage = model.stage_at(0)
    possible = rows["state"].nunique() * len(model.actions)
    note = (
        f"Transitions are estimated from the log, which tries {len(stage.reward):,} of the "
        f"{possible:,} pairs of its states and actions. No other is considered."
    )
    final = model.states[_is_final(stage)].drop(END, errors="ignore")
    if len(final):
        named = ", ".join(map(str, final[:_MOST_NAMED]))
        if len(final) > _MOST_NAMED:
            named += f" and {len(final) - _MOST_NAMED:,} more"
        note += f" The states that it never leaves are taken to be final: {named}."
    return dataclasses.replace(model, notes=(note,))


def _is_final(stage: Stage) -> Bools:
    """Terminal or absorbing."""
    sources = np.repeat(stage.pair_states(), np.diff(stage.entry_offsets))
    return np.asarray(np.bincount(sources, stage.next_state != sources, stage.n_states) == 0)


def _checked_next_states(rows: pd.DataFrame, model: TabularModel, pair: Ints) -> Ints:
    """Each row's next state, or -1 if the log names none that the model leads to."""
    stage = model.stage_at(0)
    entry_pair = row_indices(stage.entry_offsets)
    is_given = (rows["next_state"].notna() & (rows["next_state"] != END)).to_numpy()
    following = np.full(len(rows), -1)
    following[is_given] = _positions(rows[is_given], "next_state", model.states)
    transitions = entry_pair * stage.n_states + stage.next_state
    is_possible = np.isin(pair * stage.n_states + following, transitions)
    # A model from Gymnasium has one end state, in place of each that a log ends in.
    can_end = np.isin(pair, entry_pair[stage.next_state == model.states.get_indexer([END])[0]])
    means_end = _is_last(rows) & can_end & ~np.isin(following, stage.pair_states()[pair])
    message = "action {action!r} cannot lead from state {state!r} to {next_state!r}"
    _refuse(rows, is_given & ~is_possible & ~means_end, message)
    return np.where(is_given & is_possible, following, -1)


def _final_states(rows: pd.DataFrame, model: TabularModel, pair: Ints) -> Matrix:
    """Trajectories × states: the probability of having stopped in each final state.

    Where the log does not say, a last action that can end the episode, or that most likely leads to
    an absorbing state, is taken to have done so.
    """
    stage = model.stage_at(0)
    is_last = _is_last(rows)
    named = _checked_next_states(rows, model, pair)[is_last]
    is_final = _is_final(stage)
    to_final = is_final[stage.next_state]
    to_terminal = stage.is_terminal()[stage.next_state]
    entry_pair = row_indices(stage.entry_offsets)
    is_likely_final = np.bincount(entry_pair, stage.probability * to_final) > 0.5
    stopping = stage.probability * np.where(is_likely_final[entry_pair], to_final, to_terminal)
    guesses = stage._replace(probability=stopping).transition_matrix()[pair[is_last]].tocoo()
    is_guessed = (named[guesses.row] < 0) & (guesses.data > 0)
    stated = np.flatnonzero(named >= 0)
    stated = stated[is_final[named[stated]]]

    trajectory = np.r_[guesses.row[is_guessed], stated]
    state = np.r_[guesses.col[is_guessed], named[stated]]
    shares = np.r_[guesses.data[is_guessed], np.ones(len(stated))]
    shares /= np.bincount(trajectory, shares)[trajectory]
    return sparse.csr_array((shares, (trajectory, state)), (len(named), stage.n_states))


def _positions(rows: pd.DataFrame, column: str, names: pd.Index) -> Ints:
    codes, distinct = rows[column].factorize()
    positions = names.get_indexer(name_index(distinct, ""))[codes]
    example = f"its first is {name_at(names, 0)!r}".replace("{", "{{").replace("}", "}}")
    _refuse(rows, positions < 0, f"the model has no {names.name} {{{column}!r}}; {example}")
    return np.asarray(positions, dtype=np.int64)


def _refuse(rows: pd.DataFrame, is_wrong: Any, message: str) -> None:
    """``message`` is formatted with the first wrong row's cells."""
    if np.any(is_wrong):
        first = rows[np.asarray(is_wrong)].head(1).to_dict("records")[0]
        raise InputError(f"row {first['row']} of the log: {message.format(**first)}")
