"""The demonstrators' discounted feature expectations, from trajectories of any lengths."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from multiagentic.irl.feature_mdp import FeatureMDP
from multiagentic.irl.trajectories import TrajectoryLog
from multiagentic.solvers.arrays import Bools, Floats

_RESAMPLES = 40


class ObservedFeatures(NamedTuple):
    """``errors`` are standard errors, from a Bayesian bootstrap; NaN for a single trajectory."""

    means: Floats
    errors: Floats
    notes: tuple[str, ...]

    def table(self, names: pd.Index) -> pd.DataFrame:
        return pd.DataFrame({"observed": self.means, "error": self.errors}, names)


def observe_features(log: TrajectoryLog, mdp: FeatureMDP, is_complete: bool) -> ObservedFeatures:
    is_censored = (log.final_states.sum(axis=1) == 0) & (not is_complete)
    shares = 1 / np.bincount(log.agent)[log.agent]
    means, extrapolated = _weighted_means(log, mdp, shares, is_censored)
    errors = _bootstrap_errors(log, mdp, shares, is_censored)
    shortest = np.bincount(log.trajectory)[is_censored].min(initial=10**9)
    if mdp.discount**shortest <= 0.01:
        return ObservedFeatures(means, errors, ())
    note = (
        f"{is_censored.sum():,} of {len(is_censored):,} trajectories stop before an end, and are "
        f"taken to be cut short; {extrapolated:.0%} of the discounted future lies past the "
        "longest, and is extrapolated. If they are whole, say that they are complete."
    )
    return ObservedFeatures(means, errors, (note,))


def _bootstrap_errors(
    log: TrajectoryLog, mdp: FeatureMDP, shares: Floats, is_censored: Bools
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
        resampled.append(_weighted_means(log, mdp, weights, is_censored)[0])
    deviations = np.std(np.array(resampled) / mdp.ranges, axis=0, ddof=1) * mdp.ranges
    return np.asarray(deviations * np.sqrt((count + 1) / (count - 1)))


def _weighted_means(
    log: TrajectoryLog, mdp: FeatureMDP, shares: Floats, is_censored: Bools
) -> tuple[Floats, float]:
    """The means, and the part of an endless future that is extrapolated.

    As in Kaplan and Meier's estimate, a censored trajectory hands its weight to those that go on.
    The longest are continued as in their second half, and end at the rate of the last tenth of the
    steps: in a crowd, an earlier rate is that of other agents. One that stops where it cannot leave
    stays there, and acts as the log does there.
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
    row_weights += (log.time >= longest // 2) * future[log.trajectory] / (longest - longest // 2)
    occupancy = np.bincount(log.pair, row_weights, len(stage.reward)).astype(np.float64)
    arrivals = (remaining + discount * future.sum() * hazards) @ log.final_states
    absorbed = np.repeat(arrivals, np.diff(stage.pair_offsets))
    if absorbed.any():
        taken = np.bincount(log.pair, shares[log.trajectory], len(occupancy)).astype(np.float64)
        occupancy += absorbed * mdp.policy_from(taken) / (1 - discount)
    means = occupancy @ mdp.pair_features + arrivals @ mdp.terminal_features
    return np.asarray(means), float(tails.sum())
