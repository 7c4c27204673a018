"""The demonstrators' discounted feature expectations, from trajectories of any lengths."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from multiagentic.irl.feature_mdp import FeatureMDP, PolicyEvaluator
from multiagentic.irl.trajectories import TrajectoryLog
from multiagentic.solvers.arrays import Bools, Floats

_RESAMPLES = 40
_NEGLIGIBLE, _DOMINANT = 0.01, 0.5  # shares of the discounted future
_SETTLED = 0.1  # in total variation, besides what chance explains


class ObservedFeatures(NamedTuple):
    """``errors`` are standard errors, from a Bayesian bootstrap; NaN for a single trajectory."""

    means: Floats
    errors: Floats
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def table(self, names: pd.Index) -> pd.DataFrame:
        return pd.DataFrame({"observed": self.means, "error": self.errors}, names)


def observe_features(
    log: TrajectoryLog, mdp: FeatureMDP, is_complete: bool, *, with_errors: bool = True
) -> ObservedFeatures:
    has_stopped = log.final_states.sum(axis=1) > 0
    is_censored = ~has_stopped & (not is_complete)
    shares = 1 / np.bincount(log.agent)[log.agent]
    means, extrapolated = _weighted_means(log, mdp, shares, is_censored, None)
    continuation = None
    is_known_and_endless = log.transition_counts is None and not mdp.is_terminal.any()
    if extrapolated > _NEGLIGIBLE and is_known_and_endless and not has_stopped.any():
        continuation = _Continuation(log, mdp, shares)
        means, _ = _weighted_means(log, mdp, shares, is_censored, continuation)
    errors = np.full(len(means), np.nan)
    if with_errors:
        errors = _bootstrap_errors(log, mdp, shares, is_censored, continuation)
    shortest = np.bincount(log.trajectory)[is_censored].min(initial=10**9)
    if mdp.discount**shortest <= _NEGLIGIBLE:
        return ObservedFeatures(means, errors)
    note = (
        f"{is_censored.sum():,} of {len(is_censored):,} trajectories stop before an end, and are "
        f"taken to be cut short; {extrapolated:.0%} of the discounted future lies past the "
        "longest, and is extrapolated. If they are whole, say that they are complete."
    )
    if extrapolated <= _DOMINANT or _has_settled(log):
        return ObservedFeatures(means, errors, (note,))
    warning = (
        f"{note} The extrapolation outweighs the log, and may be off by more than the errors show; "
        "the method 'likelihood' needs none."
    )
    return ObservedFeatures(means, errors, (), (warning,))


def _has_settled(log: TrajectoryLog) -> bool:
    """Whether the two halves of the steps spend like shares in each state."""
    stage = log.model.stage_at(0)
    state, is_late = stage.pair_states()[log.pair], log.time >= (log.time.max() + 1) // 2
    early, late = (
        np.bincount(state[half], minlength=stage.n_states) / max(half.sum(), 1)
        for half in (~is_late, is_late)
    )
    return bool(np.abs(early - late).sum() / 2 <= _SETTLED + 1 / np.sqrt(len(state)))


class _Continuation:
    """The future of the longest trajectories in a known model, under the log's recent policy.

    That policy has each state's shares of actions in the second half of the steps or, if the state
    is not met there, in the first. Other weights of the trajectories count to first order.
    """

    def __init__(self, log: TrajectoryLog, mdp: FeatureMDP, shares: Floats) -> None:
        self._log, self._mdp = log, mdp
        self._states = mdp.stage.pair_states()
        is_recent = log.time >= (log.time.max() + 1) // 2
        state = self._states[log.pair]
        self._is_used = is_recent | ~np.isin(state, state[is_recent])
        self._last_pairs = log.pair[np.cumsum(np.bincount(log.trajectory)) - 1]
        self._policy = self._policy_under(shares)
        self._evaluator = PolicyEvaluator(mdp, self._policy)

    def occupancy(self, shares: Floats, tails: Floats) -> Floats:
        """``tails`` has the discounted weight of each trajectory's step after its last."""
        mdp = self._mdp
        last = np.bincount(self._last_pairs, tails, len(self._policy))
        occupancy = self._evaluator.flows(last @ mdp.transitions)
        visits = np.bincount(self._states, occupancy)[self._states]
        change = visits * (self._policy_under(shares) - self._policy)
        later = self._evaluator.flows(mdp.discount * (change @ mdp.transitions))
        return np.asarray(occupancy + change + later)

    def _policy_under(self, shares: Floats) -> Floats:
        log, weights = self._log, shares[self._log.trajectory] * self._is_used
        return self._mdp.policy_from(
            np.bincount(log.pair, weights, len(self._states)).astype(np.float64)
        )


def _bootstrap_errors(
    log: TrajectoryLog,
    mdp: FeatureMDP,
    shares: Floats,
    is_censored: Bools,
    continuation: _Continuation | None,
) -> Floats:
    """Agents are reweighted or, if there is only one, its trajectories."""
    cluster = log.agent if log.agent.any() else np.arange(len(shares))
    count = cluster.max() + 1
    if count == 1:
        return np.full(len(mdp.names), np.nan)
    rng = np.random.default_rng(0)
    resampled = []
    for _ in range(_RESAMPLES):
        weights = shares * rng.exponential(size=count)[cluster]
        resampled.append(_weighted_means(log, mdp, weights, is_censored, continuation)[0])
    deviations = np.std(np.array(resampled) / mdp.ranges, axis=0, ddof=1) * mdp.ranges
    return np.asarray(deviations * np.sqrt((count + 1) / (count - 1)))


def _weighted_means(
    log: TrajectoryLog,
    mdp: FeatureMDP,
    shares: Floats,
    is_censored: Bools,
    continuation: _Continuation | None,
) -> tuple[Floats, float]:
    """The means, and the part of an endless future that is extrapolated.

    As in Kaplan and Meier's estimate, a censored trajectory hands its weight to those that go on.
    With no ``continuation``, the longest repeat their second half, and end at the rate of the last
    tenth of the steps: in a crowd, an earlier rate is that of other agents. One that stops where it
    cannot leave stays there, and acts as the log does there.
    """
    stage, discount = mdp.stage, mdp.discount
    shares = shares / shares.sum()
    lengths = np.bincount(log.trajectory)
    longest = lengths.max()

    at_risk = np.cumsum(np.bincount(lengths, shares)[::-1])[::-1][1:]  # at each time
    censored = np.bincount(lengths, shares * is_censored)[:-1]
    censoring_weights = np.cumprod(1 + censored / at_risk)
    time_weights = censoring_weights * discount ** np.arange(longest)
    remaining = shares * time_weights[lengths - 1] * discount  # by trajectory, after its last step

    tails = remaining * (is_censored & (lengths == longest))
    recent = censoring_weights * (np.arange(longest) >= 9 * longest // 10)
    has_ended = log.final_states @ mdp.is_terminal  # a log may go on in an absorbing state
    hazards = shares * recent[lengths - 1] * has_ended / (recent @ at_risk)
    future = tails / (1 - discount + discount * hazards.sum())

    row_weights = shares[log.trajectory] * time_weights[log.time]
    if continuation is None:
        row_weights += (
            (log.time >= longest // 2) * future[log.trajectory] / (longest - longest // 2)
        )
    occupancy = np.bincount(log.pair, row_weights, len(stage.reward)).astype(np.float64)
    if continuation is not None:
        occupancy += continuation.occupancy(shares, tails)
    arrivals = (remaining + discount * future.sum() * hazards) @ log.final_states
    absorbed = np.repeat(arrivals, np.diff(stage.pair_offsets))
    if absorbed.any():
        taken = np.bincount(log.pair, shares[log.trajectory], len(occupancy)).astype(np.float64)
        occupancy += absorbed * mdp.policy_from(taken) / (1 - discount)
    means = occupancy @ mdp.pair_features + arrivals @ mdp.terminal_features
    return np.asarray(means), float(tails.sum())
