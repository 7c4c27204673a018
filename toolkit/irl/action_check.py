"""How well a policy predicts the log's own actions, in the log's own states."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from multiagentic.irl.trajectories import TrajectoryLog
from multiagentic.solvers.arrays import Floats

_DEVIATIONS = 4
_LARGE_DISTANCE = 0.05  # squared, between two distributions over actions


class ActionCheck(NamedTuple):
    """``totals`` has each action's ``logged`` and ``expected`` count."""

    totals: pd.DataFrame
    log_likelihood: float
    warnings: tuple[str, ...]


def check_actions(log: TrajectoryLog, policy: Floats, advice: str) -> ActionCheck:
    stage, actions = log.model.stage_at(0), log.model.actions
    counts = log.action_counts()
    visits = np.bincount(stage.pair_states(), counts).astype(np.float64)[stage.pair_states()]
    logged, expected, variance = (
        np.bincount(stage.action, by_pair, len(actions)).astype(np.float64)
        for by_pair in (counts, visits * policy, visits * policy * (1 - policy))
    )
    totals = pd.DataFrame({"logged": logged.astype(np.int64), "expected": expected}, actions)
    fault = _wrong_total(totals, variance) or _wrong_states(log, policy, counts, visits)
    return ActionCheck(
        totals,
        float(special.xlogy(counts, policy).sum()),
        (f"The policy explains the log's actions badly: {fault}. {advice}",) if fault else (),
    )


def _wrong_total(totals: pd.DataFrame, variance: Floats) -> str:
    """A count is off by more than chance, and is thrice the expected or off by 15% of the steps."""
    gap = (totals["logged"] - totals["expected"]).abs()
    is_large = (totals["logged"] > 3 * totals["expected"]) | (gap > 0.15 * totals["logged"].sum())
    deviations = (gap / np.sqrt(variance + 1))[is_large]
    if not (deviations > _DEVIATIONS).any():
        return ""
    worst = next(totals.loc[[deviations.idxmax()]].itertuples())
    return (
        f"in the log's states it would choose {worst.Index} {worst.expected:,.0f} times, and the "
        f"log did so {worst.logged:,} times"
    )


def _wrong_states(log: TrajectoryLog, policy: Floats, counts: Floats, visits: Floats) -> str:
    """The policy is far from the states' shares, and not twice as near as one blind to them."""
    stage = log.model.stage_at(0)
    states, is_repeated = stage.pair_states(), visits > 1
    steps = counts[is_repeated].sum()
    if not steps:
        return ""
    blind = np.bincount(stage.action, counts).astype(np.float64)[stage.action] + 1e-9
    blind /= np.bincount(states, blind)[states]
    sizes = visits[is_repeated]
    shares = counts[is_repeated] / sizes

    def distance(probabilities: Floats) -> float:
        """The mean squared distance from the true shares, less what sampling adds to it."""
        squares = (probabilities[is_repeated] - shares) ** 2 - shares * (1 - shares) / (sizes - 1)
        return float(sizes @ squares / steps)

    noise = _DEVIATIONS * np.sqrt(2 * len(np.unique(states[is_repeated]))) / steps
    if distance(policy) - noise <= max(_LARGE_DISTANCE, distance(blind) / 2):
        return ""
    own, other = np.sqrt([distance(policy), max(distance(blind), 0)])
    return (
        f"its probabilities are {own:.2f} from the log's shares in each state (root mean square), "
        f"and those of a policy that ignores the state are {other:.2f} from them"
    )
