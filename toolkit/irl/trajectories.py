"""Logged trajectories, checked against a model or turned into one."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic.irl.feature_mdp import stationary_model
from multiagentic.irl.untried_actions import Completed
from multiagentic.models import MDP
from multiagentic.models.decisions.estimation import (
    Counts,
    EstimatedMDP,
    count_outcomes,
    coverage_note,
    logged_steps,
    may_be_cut_short,
)
from multiagentic.models.decisions.logs import is_last_row, ordered_rows, refuse_rows
from multiagentic.models.decisions.names import name_at, name_index, some_names
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.models.decisions.stage import END, Stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats, Ints, Matrix


@dataclass(frozen=True, kw_only=True)
class TrajectoryLog:
    """``model`` starts where the trajectories do. Each agent counts once, however many it has.

    ``final_states`` has each trajectory's probability of having stopped in each terminal or
    absorbing state. Its row is empty if it stopped elsewhere. If the model is an estimate,
    ``transition_counts`` has the visits behind each pair's transitions.
    """

    model: TabularModel
    trajectory: Ints  # by row, as are the next two
    time: Ints
    pair: Ints
    agent: Ints  # by trajectory
    final_states: Matrix
    transition_counts: Floats | None
    warnings: tuple[str, ...]

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        mdp: MDP | pd.DataFrame | None,
        is_complete: bool,
        completion: Callable[[TabularModel, Counts], Completed] | None = None,
    ) -> Self:
        """A ``completion`` adds actions to a model that is an estimate."""
        rows, warnings = ordered_rows(table)
        counts = mdp._counts if isinstance(mdp, EstimatedMDP) else None
        if mdp is None:
            model, counts = _empirical_model(rows, is_complete)
        else:
            model = stationary_model(mdp)
        visits = None if counts is None else counts.by_pair(model.stage_at(0))
        if counts is not None and completion:
            model, visits, doubts = completion(model, counts)
            warnings += doubts
        if isinstance(mdp, EstimatedMDP):
            rows = _without_unknown_last_steps(rows, model)
        stage = model.stage_at(0)
        is_terminal = stage.is_terminal()
        state = _positions(rows, "state", model.states)
        is_step = rows["action"].notna().to_numpy() & ~(is_last_row(rows) & is_terminal[state])
        if not is_step.any():
            raise InputError("the log has no action in a state that is not terminal")
        rows, state = rows[is_step], state[is_step]

        action = _positions(rows, "action", model.actions)
        available = pd.Index(stage.pair_states() * len(model.actions) + stage.action)
        pair = available.get_indexer(state * len(model.actions) + action)
        refuse_rows(rows, pair < 0, "action {action!r} is unavailable in state {state!r}")
        final_states = _final_states(rows, model, pair)

        agent = pd.factorize(rows["agent"][is_last_row(rows)])[0]
        shares = 1 / np.bincount(agent)[agent] / (agent.max() + 1)
        start = np.bincount(state[rows["time"] == 0], shares, stage.n_states).astype(np.float64)
        return cls(
            model=dataclasses.replace(model, start=start),
            trajectory=pd.factorize(rows["trajectory"])[0],
            time=rows["time"].to_numpy(),
            pair=pair,
            agent=agent,
            final_states=final_states,
            transition_counts=visits,
            warnings=warnings,
        )

    def action_counts(self) -> Floats:
        """By pair."""
        return np.bincount(self.pair, minlength=len(self.model.stage_at(0).reward)).astype(
            np.float64
        )


def _without_unknown_last_steps(rows: pd.DataFrame, model: TabularModel) -> pd.DataFrame:
    """An estimate lacks an action that was taken only in last rows, with no next state."""
    stage = model.stage_at(0)
    known = pd.MultiIndex.from_arrays([stage.pair_states(), stage.action])
    state = model.states.get_indexer(name_index(rows["state"], ""))
    action = model.actions.get_indexer(name_index(rows["action"], ""))
    is_known = pd.MultiIndex.from_arrays([state, action]).isin(known)
    return rows[is_known | rows["next_state"].notna()]


def _empirical_model(rows: pd.DataFrame, is_complete: bool) -> tuple[TabularModel, Counts]:
    """That of ``estimate_mdp``. An action whose outcome was never seen stays in place."""
    steps = logged_steps(rows.assign(reward=0.0), is_complete)
    model, counts = count_outcomes(steps, keep_unseen=True)
    notes = coverage_note(model)
    final = model.states[_is_final(model.stage_at(0))].drop(END, errors="ignore")
    if len(final):
        notes += f" The states that it never leaves are taken to be final: {some_names(final)}."
    is_never_left = model.stage_at(0).is_terminal() & (model.states != END)
    is_unexplored = is_never_left & may_be_cut_short(model, steps)
    return dataclasses.replace(model, notes=(notes,)), Counts(counts, 0, is_unexplored)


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
    means_end = is_last_row(rows) & can_end & ~np.isin(following, stage.pair_states()[pair])
    message = "action {action!r} cannot lead from state {state!r} to {next_state!r}"
    refuse_rows(rows, is_given & ~is_possible & ~means_end, message)
    return np.where(is_given & is_possible, following, -1)


def _final_states(rows: pd.DataFrame, model: TabularModel, pair: Ints) -> Matrix:
    """Trajectories × states: the probability of having stopped in each final state.

    Where the log does not say, a last action that can end the episode, or that most likely leads to
    an absorbing state, is taken to have done so.
    """
    stage = model.stage_at(0)
    is_last = is_last_row(rows)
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
    refuse_rows(rows, positions < 0, f"the model has no {names.name} {{{column}!r}}; {example}")
    return np.asarray(positions, dtype=np.int64)
