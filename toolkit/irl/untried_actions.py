"""Transitions for the actions that a log's agents could have taken in a state, and never did.

A likelihood compares each choice with all its alternatives, so leaving those out biases it. An
action may lead to the same states from anywhere, as replacing an engine does. Or it may change a
numbered state by the same amounts, as driving on does. A rule is used only if, with one state left
out at a time, it predicts the action's logged outcomes.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic.models.decisions.estimation import Counts
from multiagentic.models.decisions.features import has_features
from multiagentic.models.decisions.names import name_at, some_names
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.models.decisions.stage import END, make_stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.solvers.arrays import Floats, Ints

_MOST_ENTRIES = 2 * 10**6  # that are added for one action
_TOLERATED_SHARE = 0.05  # of the logged steps, in states that still lack an action


class Completed(NamedTuple):
    model: TabularModel
    visits: Floats  # by pair
    warnings: tuple[str, ...]


def complete_model(model: TabularModel, counts: Counts, features: Any) -> Completed:
    """With every action that has features, wherever a rule can supply its transitions."""
    stage, n_actions = model.stage_at(0), len(model.actions)
    pair = row_indices(stage.entry_offsets)
    logged = pd.DataFrame(
        {
            "state": stage.pair_states()[pair],
            "action": stage.action[pair],
            "next_state": stage.next_state,
            "probability": stage.probability,
            "count": counts.by_entry,
        }
    )
    seen = logged[logged["count"] > 0]
    is_wanted = np.repeat(~stage.is_terminal() | counts.is_unexplored, n_actions)
    is_wanted[seen["state"] * n_actions + seen["action"]] = False
    state, action = np.divmod(np.flatnonzero(is_wanted), n_actions)
    is_offered = has_features(model, features, state, action)
    state, action = state[is_offered], action[is_offered]

    numbers, added, rules = _state_numbers(model.states), [], []
    for one, outcomes in seen.groupby("action"):
        lacking = state[action == one]
        if len(lacking) and (filled := _by_best_rule(outcomes, lacking, numbers)):
            added.append(filled[0].assign(action=one, count=0.0))
            rules.append(f"action {name_at(model.actions, one)} {filled[1]}")
    is_filled = np.isin(action, [table["action"].iloc[0] for table in added])
    replaced = state[is_filled] * n_actions + action[is_filled]
    kept = logged[~(logged["state"] * n_actions + logged["action"]).isin(replaced)]
    table = pd.concat([kept, *added])
    keys, pair = np.unique(table["state"] * n_actions + table["action"], return_inverse=True)
    completed = make_stage(
        np.bincount(keys // n_actions, minlength=stage.n_states),
        keys % n_actions,
        np.zeros(len(keys)),
        sparse.csr_array(
            (table["probability"], (pair, table["next_state"])), (len(keys), stage.n_states)
        ),
    )
    note = "Transitions are estimated from the log."
    if rules:
        note += f" Where an action was never tried, it does as elsewhere: {some_names(rules)}."
    ends = model.states[completed.is_terminal()].drop(END, errors="ignore")
    if len(ends):
        note += f" The states that it never leaves are taken to be final: {some_names(ends)}."
    share = seen.loc[seen["state"].isin(state[~is_filled]), "count"].sum() / seen["count"].sum()
    warning = (
        f"{share:.0%} of the steps are in states where the log never tried some action, and does "
        "not show what it would do. Those count as unavailable; if they were not, the weights are "
        "biased, so give the transitions."
    )
    return Completed(
        dataclasses.replace(model, stages=(completed,), notes=(note,)),
        np.bincount(pair, table["count"]).astype(np.float64),
        (warning,) if share > _TOLERATED_SHARE else (),
    )


def _state_numbers(states: pd.Index) -> Floats:
    """NaN for a name that is no whole number."""
    numbers = pd.to_numeric(pd.Series(states.map(str)), errors="coerce").to_numpy(np.float64)
    return np.where(np.isfinite(numbers) & (numbers == np.round(numbers)), numbers, np.nan)


def _by_best_rule(
    outcomes: pd.DataFrame, states: Ints, numbers: Floats
) -> tuple[pd.DataFrame, str] | None:
    """One action's rows for these states, and the rule in words. None if no rule predicts well."""
    source, target, counts = (
        outcomes[name].to_numpy() for name in ("state", "next_state", "count")
    )
    keys = {False: target}
    if not np.isnan(numbers[np.r_[source, states]]).any():
        # An outcome with no number, such as an end, is the same from anywhere.
        shifts = numbers[target] - numbers[source]
        keys[True] = np.where(np.isnan(shifts), target + 0.5, shifts)
    scores = {is_shift: _held_out_score(source, key, counts) for is_shift, key in keys.items()}
    is_shift = max(scores, key=scores.__getitem__)
    _, first, kind = np.unique(keys[is_shift], return_index=True, return_inverse=True)
    if (
        scores[is_shift] < _best_score(source, target, counts) / 2
        or len(first) * len(states) > _MOST_ENTRIES
    ):
        return None
    following = np.tile(target[first], (len(states), 1))
    if is_shift:
        numbered = pd.Series(numbers).dropna().drop_duplicates().sort_values()
        is_move = ~np.isnan(shifts[first])
        reached = numbers[states, None] + shifts[first][is_move]
        nearest = pd.Index(numbered).get_indexer(reached.ravel(), method="nearest")
        following[:, is_move] = numbered.index.to_numpy()[nearest].reshape(reached.shape)
    rows = {
        "state": np.repeat(states, len(first)),
        "next_state": following.ravel(),
        "probability": np.tile(np.bincount(kind, counts) / counts.sum(), len(states)),
    }
    rule = "shifts the state by the same amounts" if is_shift else "leads to the same states"
    return pd.DataFrame(rows), rule


def _count_matrix(source: Ints, key: Any, counts: Floats) -> Any:
    return sparse.csr_array((counts, (pd.factorize(source)[0], pd.factorize(key)[0])))


def _held_out_score(source: Ints, key: Any, counts: Floats) -> float:
    """The quadratic score of each state's outcomes under the other states' shares of ``key``."""
    table = _count_matrix(source, key, counts)
    if table.shape[0] < 2:
        return -np.inf
    pooled, sizes = table.sum(axis=0), table.sum(axis=1)
    others = counts.sum() - sizes
    cross, own = table @ pooled, (table * table).sum(axis=1)
    squares = (pooled @ pooled - 2 * cross + own) / others**2
    return float((2 * (cross - own) / others - sizes * squares).sum() / counts.sum())


def _best_score(source: Ints, target: Ints, counts: Floats) -> float:
    """That of the true transitions: how often two visits to a state have the same outcome."""
    table = _count_matrix(source, target, counts)
    sizes = table.sum(axis=1)
    matches = ((table * table).sum(axis=1) - sizes) / np.maximum(sizes - 1, 1)
    return float((matches.sum() + 0.5) / (sizes[sizes > 1].sum() + 1))
