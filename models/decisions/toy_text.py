"""A model from a Gymnasium environment that lists its outcomes in a table ``P``."""

import copy
import dataclasses
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.models.decisions import building
from multiagentic.models.decisions.names import name_index
from multiagentic.models.decisions.ragged import gather_rows
from multiagentic.models.decisions.stage import END, make_stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools

_TRIAL_STEPS = 1000
_ADVICE = (
    "Estimate a model from a log of it with estimate_mdp, or pass check=False to plan on P alone"
)


def from_environment(env: Any, start: Any, check: bool) -> TabularModel:
    inner = getattr(env, "unwrapped", env)
    name = type(inner).__name__
    if not isinstance(getattr(inner, "P", None), Mapping):
        raise InputError(
            f"{name} does not list its outcomes in an attribute P, as FrozenLake does; describe it "
            "to MDP.from_table"
        )
    if start is None:
        if not hasattr(inner, "initial_state_distrib"):
            raise InputError(f"{name} has no initial_state_distrib; give start")
        start = defaultdict(float)
        for state in np.flatnonzero(inner.initial_state_distrib).tolist():
            start[state if state in inner.P else END] += inner.initial_state_distrib[state]
    notes = _check_dynamics(env, inner) if check else []
    if limit := getattr(getattr(env, "spec", None), "max_episode_steps", None):
        notes.append(f"The environment's limit of {limit} steps counts only if it is the horizon.")
    model = _model_of(inner.P, start)
    return dataclasses.replace(model, notes=(*model.notes, *notes))


def _model_of(P: Mapping[Any, Any], start: Any) -> TabularModel:
    rows = [
        (int(state), int(action), int(following), probability, reward, bool(is_over))
        for state, choices in P.items()
        for action, outcomes in choices.items()
        for probability, following, reward, is_over in outcomes
    ]
    if not rows:
        raise InputError("the environment's P lists no outcome")
    table = pd.DataFrame(
        rows, columns=["state", "action", "next_state", "probability", "reward", "is_over"]
    )
    own_states = name_index(map(int, P), "state")
    is_inert, is_end = _kinds_of_end(table, own_states)
    model = _model_with_ends(table, own_states, own_states[is_inert], start)
    is_end = is_end & ~own_states.isin(model.states[model.start > 0])
    if is_end.sum() > 1:
        return _model_with_ends(table, own_states, own_states[is_inert | is_end], start)
    return model


def _model_with_ends(
    table: pd.DataFrame, own_states: pd.Index, terminal: pd.Index, start: Any
) -> TabularModel:
    """Any other outcome that terminates leads to the added end, so its state keeps its actions."""
    following = table["next_state"].astype(object)
    merged = pd.concat([table["state"], following.mask(table["is_over"], END)]).unique()

    # A state keeps its place in the order through its rows, so a terminal one loses them last.
    is_unlisted = ~own_states.isin(table["state"])
    fillers = table.iloc[[0] * is_unlisted.sum()].assign(
        state=own_states[is_unlisted], probability=1.0, next_state=END
    )
    table = table.assign(
        next_state=following.mask(table["is_over"] & ~following.isin(terminal), END)
    )
    table = pd.concat([table, fillers], ignore_index=True) if len(fillers) else table
    table.loc[table["state"].isin(terminal), "next_state"] = END
    action, actions = table["action"].factorize()
    order = np.argsort(own_states.get_indexer(table["state"]), kind="stable")
    model = building.from_table(
        table.iloc[order], action[order], name_index(actions, "action"), "reward", (), start
    )
    stage = model.stage_at(0)
    kept = np.flatnonzero(~model.states.isin(terminal)[stage.pair_states()])
    ended = make_stage(
        np.bincount(stage.pair_states()[kept], minlength=stage.n_states),
        stage.action[kept],
        stage.reward[kept],
        stage.transition_matrix()[kept],
        outcome_reward=stage.outcome_reward[gather_rows(stage.entry_offsets, kept)[0]],
    )
    layouts = name_index(merged, "state"), own_states
    idle = tuple(terminal.difference(own_states[is_unlisted]))
    return dataclasses.replace(model, stages=(ended,), layouts=layouts, idle_states=idle)


def _kinds_of_end(table: pd.DataFrame, states: pd.Index) -> tuple[Bools, Bools]:
    """By state: whether nothing more happens there; and else, whether every arrival terminates."""
    table = table[table["probability"] > 0]
    is_idle = table["is_over"] & (table["reward"] == 0) & (table["state"] == table["next_state"])
    is_inert = ~states.isin(table.loc[~is_idle, "state"])
    arrivals = table[table["state"] != table["next_state"]]
    always_ends = arrivals.groupby("next_state")["is_over"].all()
    return is_inert, states.isin(always_ends.index[always_ends]) & ~is_inert


def _check_dynamics(env: Any, inner: Any) -> list[str]:
    """Refuse an environment that is known, or seen in a trial of a copy, to leave its ``P``."""
    if getattr(inner, "fickle_passenger", False):
        raise InputError(f"a fickle passenger's change of mind is not in Taxi's P. {_ADVICE}")
    if getattr(env, "observation_space", None) != getattr(inner, "observation_space", None):
        env = inner  # its states cannot be read through the wrapper
    try:
        fault = _unlisted_outcome(copy.deepcopy(env, {id(inner.P): inner.P}), inner.P)
    except Exception as error:
        return [f"The environment could not be tried against its P: {type(error).__name__}."]
    if fault:
        raise InputError(
            f"the environment or its wrapper does what its P does not list: {fault}. {_ADVICE}"
        )
    return []


def _unlisted_outcome(env: Any, P: Mapping[Any, Any]) -> str | None:
    getattr(env, "unwrapped", env).render_mode = None
    rng = np.random.default_rng(0)
    state = env.reset(seed=0)[0]
    for _ in range(_TRIAL_STEPS):
        actions = list(P[state])
        if not actions:
            state = env.reset()[0]
            continue
        action = actions[rng.integers(len(actions))]
        following, reward, is_over, is_cut, _ = env.step(action)
        if not any(
            probability > 0
            and listed == following
            and math.isclose(amount, reward, rel_tol=1e-6)
            and ends == is_over
            for probability, listed, amount, ends in P[state][action]
        ):
            return f"action {action} led from state {state} to {following}, with reward {reward:g}"
        state = env.reset()[0] if is_over or is_cut else following
    return None
