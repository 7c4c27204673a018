"""The demonstrators' discounted feature expectations, from trajectories of any lengths."""

from typing import NamedTuple

import numpy as np

from multiagentic.irl.features import World
from multiagentic.irl.logs import Log
from multiagentic.solvers.arrays import Bools, Floats

_RESAMPLES = 40


class Target(NamedTuple):
    """``errors`` are standard errors, from a Bayesian bootstrap; NaN for a single trajectory."""

    means: Floats
    errors: Floats
    notes: tuple[str, ...]


def observed(log: Log, world: World, is_complete: bool) -> Target:
    is_cut = (log.stops.sum(axis=1) == 0) & (not is_complete)
    shares = 1 / np.bincount(log.agent)[log.agent]
    means, guessed = _means(log, world, shares, is_cut)
    unit = log.agent if log.agent.any() else np.arange(len(shares))
    rng, errors = np.random.default_rng(0), np.full(len(means), np.nan)
    if count := unit.max():
        draws = (shares * rng.exponential(size=count + 1)[unit] for _ in range(_RESAMPLES))
        found = np.array([_means(log, world, one, is_cut)[0] for one in draws])
        errors = (
            np.std(found / world.units, axis=0, ddof=1) * world.units * np.sqrt((count + 2) / count)
        )
    note = (
        f"{is_cut.sum():,} of {len(is_cut):,} trajectories stop before an end, and are taken to be "
        f"cut short; {guessed:.0%} of the discounted future lies past the longest, and is "
        "extrapolated. If they are whole, say that they are complete."
    )
    is_notable = world.discount ** np.bincount(log.path)[is_cut].min(initial=10**9) > 0.01
    return Target(means, errors, (note,) * bool(is_notable))


def _means(log: Log, world: World, shares: Floats, is_cut: Bools) -> tuple[Floats, float]:
    """The means, and the part of an endless future that is extrapolated.

    As in Kaplan and Meier's estimate, a trajectory that is cut hands its weight to those that go
    on. The longest are continued as in their second half, and end at the rate of the last tenth of
    the steps: in a crowd, an earlier rate is that of other agents. One that stops where it cannot
    leave stays there, and acts as the log does there.
    """
    stage, discount, lengths = world.stage, world.discount, np.bincount(log.path)
    shares, longest = shares / shares.sum(), lengths.max()
    running = np.cumsum(np.bincount(lengths, shares)[::-1])[::-1][1:]  # at each time
    handed = np.bincount(lengths, shares * is_cut)[:-1]
    gains = np.cumprod(1 + handed / running)
    factors = gains * discount ** np.arange(longest)
    after = shares * factors[lengths - 1] * discount
    tails = after * (is_cut & (lengths == longest))
    recent = gains * (np.arange(longest) >= 9 * longest // 10)
    has_ended = log.stops @ (
        np.diff(stage.pair_offsets) == 0
    )  # a log may go on in an absorbing state
    endings = shares * recent[lengths - 1] * has_ended / (recent @ running)
    future = tails / (1 - discount + discount * endings.sum())
    amounts = shares[log.path] * factors[log.time]
    amounts += (log.time >= longest // 2) * future[log.path] / (longest - longest // 2)
    visits = np.bincount(log.pair, amounts, len(stage.reward)).astype(np.float64)
    arrivals = (after + discount * future.sum() * endings) @ log.stops
    if (stays := np.repeat(arrivals, np.diff(stage.pair_offsets))).any():
        habits = np.bincount(log.pair, shares[log.path], len(visits)).astype(np.float64)
        visits += stays * world.policy_of(habits) / (1 - discount)
    return np.asarray(visits @ world.by_pair + arrivals @ world.at_end), float(tails.sum())
