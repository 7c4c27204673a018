"""Stages from what users have: arrays, or a table with a row for each outcome."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic.models.decisions.columns import require_filled
from multiagentic.models.decisions.names import name_at, name_index, positions_of
from multiagentic.models.decisions.ragged import gather_rows, offsets
from multiagentic.models.decisions.reward_arrays import rewards_by_step
from multiagentic.models.decisions.stage import END, make_stage, normalize_rows
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Floats, Ints

OPTIONAL = ("probability", "step")  # columns of a table of outcomes
_RESCALED = "Probabilities that were off by rounding were scaled to sum to 1."


def from_arrays(
    transitions: Any,
    rewards: Any,
    *,
    start: Any,
    states: Any,
    actions: Any,
    terminal: Any,
    available: Any,
    costs: Mapping[Hashable, Any],
) -> TabularModel:
    if isinstance(rewards, pd.DataFrame | pd.Series):
        states = rewards.index if states is None else states
    if isinstance(rewards, pd.DataFrame) and actions is None:
        actions = rewards.columns
    matrices, is_varying = _matrices(transitions)
    S, A = _sizes(matrices)
    states, actions = _names(states, S, "state"), _names(actions, A, "action")

    def by_step(given: Any, name: str) -> Floats:
        given = given.toarray() if sparse.issparse(given) else _in_order(given, states, actions)
        array = arrays.floats(given, name)
        if array.shape not in ((S, A), (len(matrices), S, A)):
            raise InputError(f"{name} must be {S} × {A}, once or for each step, not {array.shape}")
        return np.broadcast_to(array, (len(matrices), S, A))

    terminal_states = positions_of(states, arrays.names(terminal, "terminal"), "terminal")
    rewards = rewards_by_step(
        _in_order(rewards, states, actions),
        states,
        A,
        len(matrices) if is_varying else None,
        terminal_states,
    )
    cost_arrays = [by_step(cost, f"the cost {name!r}") for name, cost in costs.items()]
    is_allowed = np.ones((len(matrices), S, A), dtype=bool)
    if available is not None:
        is_allowed &= by_step(available, "available") != 0
    is_allowed[:, terminal_states] = False
    stages, notes = [], set()
    for step, given in enumerate(matrices):
        matrix = sparse.csr_array(given.reshape(S * A, S), dtype=np.float64)
        is_available = is_allowed[step] & ~rewards[step].rules_out(matrix).reshape(S, A)
        kept = np.flatnonzero(is_available)
        counts = is_available.sum(axis=1)

        def name(pair: int, kept: Ints = kept, step: int = step) -> str:
            state, action = name_at(states, kept[pair] // A), name_at(actions, kept[pair] % A)
            when = f" at step {step}" if is_varying else ""
            return f"action {action!r} in state {state!r}{when}"

        stuck = np.setdiff1d(np.flatnonzero(counts == 0), terminal_states)
        if len(stuck):
            raise InputError(
                f"state {name_at(states, stuck[0])!r} has no available action; if it ends the "
                "episode, list it in terminal"
            )
        matrix = matrix[kept]
        advice = ". An unavailable action has the reward -inf; terminal= lists states that end"
        if normalize_rows(matrix.indptr, matrix.data, name, advice):
            notes.add(_RESCALED)
        matrix.eliminate_zeros()
        reward, by_entry = rewards[step].of_pairs(kept, matrix)
        if not np.isfinite(reward).all():
            raise InputError(f"the reward of {name(int(np.isfinite(reward).argmin()))} is missing")
        pair_costs = [price[step].ravel()[kept] for price in cost_arrays]
        stages.append(
            make_stage(counts, kept % A, reward, matrix, costs=pair_costs, outcome_reward=by_entry)
        )
    return TabularModel(
        stages=tuple(stages),
        steps=range(len(stages)) if is_varying else None,
        states=states,
        actions=actions,
        costs=tuple(costs),
        start=_start(start, states, 0),
        notes=tuple(notes),
    )


def from_table(
    table: pd.DataFrame,
    action: Ints,
    actions: pd.Index,
    reward: str,
    costs: Sequence[Hashable],
    start: Any,
) -> TabularModel:
    """``action`` is each row's place among ``actions``; ``reward`` and ``costs`` name columns."""
    next_names = table["next_state"].astype(object)
    next_names = next_names.where(next_names.notna() & (next_names != ""), END)
    codes, state_names = pd.concat([require_filled(table, "state"), next_names]).factorize()
    states = name_index(state_names, "state")
    state, next_state = codes.reshape(2, -1)
    probability = _numbers(table, "probability") if "probability" in table else np.ones(len(table))
    amounts = np.array([_numbers(table, column) for column in (reward, *costs)])
    step, steps = _steps(table)
    order = np.lexsort((action, state, step))
    stages, notes = [], []
    for rows in np.split(order, np.flatnonzero(np.diff(step[order])) + 1):
        starts_pair = np.r_[True, (np.diff(state[rows]) != 0) | (np.diff(action[rows]) != 0)]
        first_rows = rows[starts_pair]
        entry_offsets = np.r_[np.flatnonzero(starts_pair), len(rows)].astype(np.int32)

        def name(pair: int, first_rows: Ints = first_rows) -> str:
            row = first_rows[pair]
            taken, where = name_at(actions, action[row]), name_at(states, state[row])
            return f"action {taken!r} in state {where!r} (from row {table.index[row]})"

        step_probability = probability[rows]
        advice = "" if "probability" in table else "; there is no column 'probability'"
        if normalize_rows(entry_offsets, step_probability, name, advice):
            notes.append(_RESCALED)
        is_constant = np.minimum.reduceat(amounts[:, rows], entry_offsets[:-1], axis=1)
        is_constant = is_constant == np.maximum.reduceat(
            amounts[:, rows], entry_offsets[:-1], axis=1
        )
        means = np.add.reduceat(amounts[:, rows] * step_probability, entry_offsets[:-1], axis=1)
        means = np.where(is_constant, amounts[:, first_rows], means)
        matrix = sparse.csr_array(
            (step_probability, next_state[rows], entry_offsets),
            shape=(len(first_rows), len(states)),
        )
        outcome_reward = amounts[0, rows][step_probability > 0]
        matrix.eliminate_zeros()
        counts = np.bincount(state[first_rows], minlength=len(states))
        stages.append(
            make_stage(
                counts,
                action[first_rows],
                means[0],
                matrix,
                costs=means[1:],
                outcome_reward=outcome_reward,
            )
        )
    terminal_states = [name for name in states[state.max() + 1 :].tolist() if name != END]
    if terminal_states:
        shown = ", ".join(map(str, terminal_states[:8]))
        if len(terminal_states) > 8:
            shown += f" and {len(terminal_states) - 8:,} more"
        notes.append(f"These states have no rows, so they end an episode: {shown}.")
    model = TabularModel(
        stages=tuple(stages),
        steps=steps,
        states=states,
        actions=actions,
        costs=tuple(costs),
        start=_start(start, states, state[step.argmin()]),
        notes=tuple(dict.fromkeys(notes)),
    )
    _require_rows_where_reached(model, state.max())
    return model


def _numbers(table: pd.DataFrame, column: Hashable) -> Floats:
    values = pd.to_numeric(table[column], errors="coerce").to_numpy(np.float64, na_value=np.nan)
    is_finite = np.isfinite(values)
    if not is_finite.all():
        raise InputError(f"row {table.index[is_finite.argmin()]} has no finite {column}")
    return np.array(values)


def _steps(table: pd.DataFrame) -> tuple[Ints, range | None]:
    if "step" not in table:
        return np.zeros(len(table), dtype=np.int64), None
    numbers, step = np.unique(_numbers(table, "step"), return_inverse=True)
    misplaced = numbers[numbers != round(numbers[0]) + np.arange(len(numbers))]
    if len(misplaced):
        raise InputError(f"steps must be whole numbers with no gap, but one is {misplaced[0]:g}")
    return step, range(int(numbers[0]), int(numbers[-1]) + 1)


def _require_rows_where_reached(model: TabularModel, last_with_rows: int) -> None:
    """A state that is left out of one step would end the episode there without a word."""
    reached = np.flatnonzero(model.start)
    for step, stage in zip(model.steps or (), model.stages, strict=False):
        pairs, counts = gather_rows(stage.pair_offsets, reached)
        lacking = reached[(counts == 0) & (reached <= last_with_rows)]
        if len(lacking):
            raise InputError(
                f"state {name_at(model.states, lacking[0])!r} can be reached at step {step}, but "
                "has rows only for other steps"
            )
        reached = np.unique(stage.next_state[gather_rows(stage.entry_offsets, pairs)[0]])


def _matrices(transitions: Any) -> tuple[list[Any], bool]:
    if sparse.issparse(transitions):
        return [transitions], False
    if isinstance(transitions, list | tuple) and any(map(sparse.issparse, transitions)):
        return [_matrices(one)[0][0] for one in transitions], True
    array = arrays.floats(transitions, "transitions")
    return (list(array), True) if array.ndim == 4 else ([array], False)


def _sizes(matrices: list[Any]) -> tuple[int, int]:
    """The numbers of states and of actions."""
    shape: tuple[int, ...] = matrices[0].shape if matrices else ()
    if len(shape) not in (2, 3) or 0 in shape:
        raise InputError(f"transitions must be states × actions × states, not {shape}")
    S = int(matrices[0].shape[-1])
    A = max(math.prod(shape) // S**2, 1)
    for given in matrices:
        if given.shape not in ((S * A, S), (S, A, S)):
            raise InputError(
                f"with {S} states and {A} actions, transitions must be {S} × {A} × {S} (state, "
                f"action, next state) or {S * A} × {S}, not {' × '.join(map(str, given.shape))}"
            )
    return S, A


def _in_order(given: Any, states: pd.Index, actions: pd.Index) -> Any:
    """A table that is labelled with the states, and perhaps the actions, in their order."""
    if not isinstance(given, pd.DataFrame | pd.Series) or set(given.index) != set(states):
        return given
    if isinstance(given, pd.DataFrame) and set(given) == set(actions):
        given = given.reindex(columns=actions)
    return given.reindex(states)


def _names(given: Any, size: int, what: str) -> pd.Index:
    if given is None:
        return pd.RangeIndex(size, name=what)
    return name_index(arrays.names(given, f"{what}s", size=size), what)


def _start(given: Any, states: pd.Index, default: int) -> Floats:
    start = np.zeros(len(states))
    if hasattr(given, "keys"):
        probabilities = arrays.vector([probability for _, probability in given.items()], "start")
        np.add.at(start, positions_of(states, given.keys(), "start"), probabilities)
    elif isinstance(given, list | np.ndarray):
        start += arrays.vector(given, "start", size=len(states))
    else:
        start[default if given is None else positions_of(states, [given], "start")] = 1
    normalize_rows(offsets([len(start)]), start, lambda _: "the start")
    return start
