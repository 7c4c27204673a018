"""A Markov decision process estimated from a log, with the counts behind it."""

import dataclasses
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from multiagentic.models.answers import readings
from multiagentic.models.decisions.columns import normalize_columns, require_columns
from multiagentic.models.decisions.logs import is_last_row, ordered_rows, refuse_rows
from multiagentic.models.decisions.mdp import MDP, mdp_of, model_of
from multiagentic.models.decisions.names import name_index, positions_of, some_names
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.models.decisions.stage import END, Stage, require_moderate
from multiagentic.models.decisions.tabular import StartLike, TabularModel
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Bools, Floats, Seed
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import warn

_LEAST_DOUBT = 0.001  # that a state only seems terminal, above which it counts as unexplored


class Counts(NamedTuple):
    """What a log says of the one stage of its estimate."""

    by_entry: Floats
    starts: int  # the episodes from which the start is estimated, or 0 if it was given
    is_unexplored: Bools  # by state: it has no action only because the log stops there

    def by_pair(self, stage: Stage) -> Floats:
        return np.add.reduceat(self.by_entry, stage.entry_offsets[:-1])


class EstimatedMDP(MDP):
    """An ``MDP`` whose probabilities are a log's shares of outcomes, from ``estimate_mdp``.

    ``plan`` and ``evaluate_policy`` use its counts to allow for sampling error. It has only the
    actions that the log tried.

    Parameters
    ----------
    model : TabularModel
        The arrays and names, which ``estimate_mdp`` supplies.
    counts : Counts
        The counts behind them, likewise.
    """

    def __init__(self, model: TabularModel, counts: Counts) -> None:
        self._model = model
        self._counts = counts

    @property
    def counts(self) -> pd.DataFrame:
        """The rows of ``to_table()``, with the ``count`` of each outcome in the log."""
        return self.to_table().assign(count=self._counts.by_entry.astype(np.int64))

    @property
    def visits(self) -> pd.Series:
        """How often the log took each action, by state and action."""
        stage = self._model.stage_at(0)
        index = pd.MultiIndex(
            [self.states, self.actions],
            [stage.pair_states(), stage.action],
            names=["state", "action"],
        )
        return pd.Series(self._counts.by_pair(stage).astype(np.int64), index, name="visits")

    @property
    def behaviour(self) -> pd.Series:
        """The behaviour policy: each action's share of the log's visits to its state."""
        stage = self._model.stage_at(0)
        shares = behaviour_policy(stage, self._counts.by_pair(stage))
        return pd.Series(shares, self.visits.index, name="probability")

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed in reading the log."""
        return self._model.notes

    def draw(self, *, rng: Seed = None) -> MDP:
        """Draw the transition probabilities from their posterior, by the Bayesian bootstrap.

        Parameters
        ----------
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        MDP
            Each action's probabilities are Dirichlet, with its counts as parameters. So an outcome
            that the log never saw has none.
        """
        weights = arrays.generator(rng).standard_gamma(self._counts.by_entry)
        stage = reweighted(self._model.stage_at(0), weights)
        return mdp_of(dataclasses.replace(self._model, stages=(stage,)))

    def __repr__(self) -> str:
        steps = int(self._counts.by_entry.sum())
        return f"{super().__repr__().removesuffix('>')}, estimated from {steps:,} steps>"


@accepts_polars
def estimate_mdp(
    log: pd.DataFrame,
    *,
    start: StartLike = None,
    terminal: Iterable[Hashable] | None = None,
    complete: bool = False,
) -> EstimatedMDP:
    """Estimate a Markov decision process from a log, and keep the counts.

    Parameters
    ----------
    log : DataFrame
        A row a step, as from ``MDP.simulate``: ``episode`` (or ``agent``, or both), ``step``,
        ``state``, ``action``, ``reward`` and ``next_state``. Without ``step``, an episode's rows
        are in order; without ``next_state``, it is the next row's state. An empty next state, or a
        yes in a column ``terminated``, ends the episode.
    start : name or mapping, optional
        The first state, or the states' probabilities. By default, where the episodes begin.
    terminal : iterable of names, optional
        The states that end an episode. By default those that the log never leaves, unless its
        episodes may just have been cut short there.
    complete : bool, default False
        Whether every episode ended with its last row. Otherwise it may have been cut short.

    Returns
    -------
    EstimatedMDP
        The maximum-likelihood model, which is the same at every step.

    Examples
    --------
    >>> log = pd.DataFrame({"episode": range(4), "state": "open", "action": "bid"})
    >>> log = log.assign(reward=[5, 0, 0, 0], next_state=["won", "lost", "lost", "lost"])
    >>> estimate_mdp(log).counts[["next_state", "probability", "count"]]
      next_state  probability  count
    0        won         0.25      1
    1       lost         0.75      3
    """
    optional = ("agent", "episode", "step", "next_state", "terminated")
    log = require_columns(log, "state", "action", optional=optional, what="the log")
    log = normalize_columns(log, "reward")
    has_episodes = any(name in log for name in ("agent", "episode", "step"))
    if not has_episodes and (start is None or complete or "next_state" not in log):
        raise InputError(
            "the log has no column 'episode' or 'step'. Separate transitions will do if they have "
            "a next_state, start= is given and complete= is not"
        )
    rows, warnings = ordered_rows(_with_steps(log, has_episodes))
    steps = logged_steps(_with_rewards_and_ends(rows, log), complete)
    ends = None if terminal is None else list(arrays.names(terminal, "terminal"))
    if ends:
        steps = steps[~steps["state"].isin(ends)]
    unseen = int(steps["next_state"].isna().sum())
    if unseen == len(steps):
        raise InputError(
            "the log shows no action's next state; if its episodes are whole, say that they are "
            "complete"
        )
    if unseen:
        warnings += (
            f"The last step of {unseen:,} episodes has no next state, so it and its reward are "
            "left out. If they ended there, say that they are complete.",
        )
    if "reward" not in log:
        warnings += ("The log has no column 'reward', so every reward is 0.",)

    first_states = steps.loc[(steps["time"] == 0) & steps["next_state"].notna(), "state"]
    given_start = first_states.value_counts(normalize=True) if start is None else start
    model, counts = count_outcomes(steps, start=given_start)
    is_never_left = model.stage_at(0).is_terminal() & (model.states != END)
    if ends is not None:
        is_unexplored = is_never_left.copy()
        is_unexplored[positions_of(model.states, ends, "terminal")] = False
    else:
        is_unexplored = is_never_left & has_episodes & may_be_cut_short(model, steps)
    notes = (coverage_note(model), *_end_notes(model, is_never_left, is_unexplored), *warnings)
    warn(*warnings)
    starts = len(first_states) if start is None else 0
    return EstimatedMDP(
        dataclasses.replace(model, notes=notes), Counts(counts, starts, is_unexplored)
    )


def model_or_estimate(given: Any) -> Any:
    """The estimate from a log. Anything else is passed on as it is."""
    if not isinstance(given, pd.DataFrame):
        return given
    columns = normalize_columns(given, "agent", "episode", "step", "probability").columns
    return estimate_mdp(given) if is_log(columns) else given


def is_log(columns: Iterable[Hashable]) -> bool:
    """Whether a table with these columns records episodes, rather than listing outcomes."""
    names = set(columns)
    return "probability" not in names and ("episode" in names or {"agent", "step"} <= names)


def logged_steps(rows: pd.DataFrame, is_complete: bool) -> pd.DataFrame:
    """Those of ``ordered_rows`` with an action. A complete trajectory's last leads to an end."""
    steps = rows[rows["action"].notna()]
    if not is_complete:
        return steps
    following = steps["next_state"]
    has_ended = is_last_row(steps) & (following.isna() | following.isin(steps["state"]))
    return steps.assign(next_state=following.mask(has_ended, END))


def count_outcomes(
    steps: pd.DataFrame, *, start: StartLike = None, keep_unseen: bool = False
) -> tuple[TabularModel, Floats]:
    """The observed shares of outcomes, and their counts by entry.

    An action whose outcome was never seen is left out or, with ``keep_unseen``, stays in place.
    """
    state, action = (steps[column].factorize()[0] for column in ("state", "action"))
    pair = pd.factorize(state * (action.max() + 1) + action)[0]
    is_seen = steps["next_state"].notna().to_numpy()
    is_kept = is_seen | (keep_unseen & (np.bincount(pair, is_seen)[pair] == 0))
    following = steps["next_state"].where(is_seen, steps["state"])
    table = steps[["state", "action", "reward"]].assign(next_state=following)[is_kept]
    pair = pair[is_kept]
    keys = [pair, table["next_state"].factorize()[0], table["reward"].to_numpy()]
    outcome = table.groupby(keys, sort=False).ngroup().to_numpy()
    _, first_rows, counts = np.unique(outcome, return_index=True, return_counts=True)
    table = table.iloc[first_rows].assign(probability=counts / np.bincount(pair)[pair[first_rows]])
    model = model_of(MDP.from_table(table, start=start))
    entry_order = np.lexsort(
        (
            model.actions.get_indexer(name_index(table["action"], "")),
            model.states.get_indexer(name_index(table["state"], "")),
        )
    )
    return model, np.bincount(outcome, is_seen[is_kept])[entry_order].astype(np.float64)


def coverage_note(model: TabularModel) -> str:
    stage = model.stage_at(0)
    possible = (~stage.is_terminal()).sum() * len(model.actions)
    return (
        f"Transitions are estimated from the log, which tries {len(stage.reward):,} of the "
        f"{possible:,} pairs of its states and actions. No other is considered."
    )


def behaviour_policy(stage: Stage, visits: Floats) -> Floats:
    """By pair, as are the ``visits``."""
    states = stage.pair_states()
    return np.asarray(visits / np.bincount(states, visits)[states])


def reweighted(stage: Stage, weights: Floats) -> Stage:
    """The stage with each pair's probabilities in proportion to these weights by entry."""
    pair = row_indices(stage.entry_offsets)
    probability = weights / np.bincount(pair, weights)[pair]
    reward = np.bincount(pair, probability * stage.rewards_by_entry()).astype(np.float64)
    return stage._replace(probability=probability, reward=reward)


def _with_steps(log: pd.DataFrame, has_episodes: bool) -> pd.DataFrame:
    if not has_episodes:
        return log.assign(episode=np.arange(len(log)), step=0)
    if "step" in log:
        return log
    ids = [name for name in ("agent", "episode") if name in log]
    return log.assign(step=log.groupby(ids, dropna=False, observed=True).cumcount().to_numpy())


def _with_rewards_and_ends(rows: pd.DataFrame, log: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(reward=0.0)
    has_action = rows["action"].notna()
    if "reward" in log:
        rewards = pd.to_numeric(log["reward"], errors="coerce")
        rows["reward"] = rewards.to_numpy(np.float64, na_value=np.nan)[rows["position"]]
        is_finite = np.isfinite(rows["reward"])
        refuse_rows(rows, has_action & ~is_finite, "the reward is not a number")
        message = "it has a reward but no action; put the reward on the step that led there"
        refuse_rows(rows, ~has_action & is_finite & (rows["reward"] != 0), message)
        require_moderate(rows.loc[has_action, "reward"].to_numpy(), "a reward")
    if "terminated" in log:
        answers = readings(log["terminated"].to_numpy(dtype=object))[rows["position"]]
        refuse_rows(rows, has_action & (answers == 0), "terminated is neither yes nor no")
        has_ended = has_action & (answers > 0)
        following = rows["next_state"]
        is_ordinary = following.isna() | following.isin(rows.loc[has_action, "state"])
        rows["next_state"] = following.mask(has_ended & is_ordinary, END)
    return rows


def may_be_cut_short(model: TabularModel, steps: pd.DataFrame) -> Bools:
    """By state: whether every arrival could well have been an episode's last by mere chance."""
    steps = steps[steps["next_state"].notna()]
    arrived = model.states.get_indexer(name_index(steps["next_state"], ""))
    can_go_on = ~model.stage_at(0).is_terminal()[arrived]
    stops = is_last_row(steps)
    time = steps["time"].to_numpy()
    # The rate of stopping differs by step, as at a time limit. With no other case, it is the mean.
    cut, at_risk = np.bincount(time, can_go_on & stops), np.bincount(time, can_go_on)
    rate = (cut + cut.sum() / max(at_risk.sum(), 1)) / (at_risk + 1)
    log_chance = np.bincount(arrived, np.log(np.maximum(rate, 1e-300))[time], len(model.states))
    return np.asarray(log_chance > np.log(_LEAST_DOUBT))


def _end_notes(model: TabularModel, is_never_left: Bools, is_unexplored: Bools) -> list[str]:
    notes = []
    ends = model.states[is_never_left & ~is_unexplored]
    if len(ends):
        notes.append(
            f"These states end an episode, since the log never leaves them: {some_names(ends)}."
        )
    if is_unexplored.any():
        notes.append(
            "The log stops in these states, so what follows them is unknown, and counts as 0: "
            f"{some_names(model.states[is_unexplored])}. If they end an episode, name all the "
            "terminal states."
        )
    return notes
