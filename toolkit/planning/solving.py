"""Optimal values over a finite horizon or under a discount, with a bound on their error."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from multiagentic.models.decisions.building import Parts
from multiagentic.models.decisions.policies import Policy
from multiagentic.models.decisions.stage import Stage
from multiagentic.planning import chains, kernels
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats

RELATIVE_TOLERANCE = 1e-10
MOST_BYTES, MOST_STEPS = 2 * 10**9, 10**6  # of a finite-horizon policy
_BLURRED = 1e-3  # the share of the values that rounding may take, near a discount of 1, unremarked
_MOST_FACTORINGS, _MOST_REFININGS = 300, 20


class Solved(NamedTuple):
    """``values`` are those of the first step. The policy's own are within ``error`` of them too."""

    values: Floats
    policy: Policy
    error: float
    notes: tuple[str, ...] = ()


def rounding(stage: Stage) -> float:
    """The most that rounding changes one backup, as a share of the largest value."""
    terms = np.diff(stage.begin).max(initial=0) + np.diff(stage.first).max() + 4
    return float(terms * np.finfo(np.float64).eps)


def finite(parts: Parts, horizon: int, discount: float, temperature: float) -> Solved:
    size = len(parts.states)
    each = 8 * len(parts.at(0).reward) if temperature else 4 * size
    if horizon > MOST_STEPS or horizon * each > MOST_BYTES:
        raise InputError(
            f"a policy for {horizon:,} steps is past the limit of {MOST_STEPS:,} steps and "
            f"{MOST_BYTES / 1e9:g} GB; give a discount in place of the horizon"
        )
    values, out, largest = np.zeros(size), np.empty(size), temperature
    rows: list[Any] = []
    for step in reversed(range(horizon)):
        stage = parts.at(step)
        if temperature:
            rows.append(np.empty(len(stage.reward)))
            kernels.soft_backup(stage, discount, temperature, values, out, rows[-1])
        else:
            rows.append(np.zeros(size, dtype=np.int32))
            kernels.backup(stage, discount, values, out, rows[-1], False)
        values, out = out, values
        largest = max(largest, values.max(), -values.min())
    error = horizon * largest * max(map(rounding, parts.stages))
    return Solved(values, Policy(rows[::-1]), float(error))


def discounted(
    stage: Stage, discount: float, temperature: float = 0.0, tolerance: float | None = None
) -> Solved:
    """Modified policy iteration, which turns to exact evaluation if the chain mixes slowly.

    If a backup changes every value by between ``low`` and ``high``, the fixed point lies between
    ``low`` and ``high`` times discount / (1 - discount) above the new values (MacQueen's bounds).
    """
    reach, unit = discount / (1 - discount), rounding(stage) / (1 - discount)
    has_ends, values = bool((np.diff(stage.first) == 0).any()), np.zeros(stage.size)
    row: Any = np.zeros(len(stage.reward)) if temperature else np.full(stage.size, -1, np.int32)
    sweeps, factorings, look_at = 0, 0, chains.PATIENCE
    rows = kernels.empty_rows(stage)
    while True:
        new, changed = _backed_up(stage, discount, temperature, values, row)
        change = new - values
        low, high = change.min(), change.max()
        middle = 0.0 if has_ends else (low + high) / 2  # a terminal state's 0 must not be shifted
        largest = max(new.max() + reach * middle, -new.min() - reach * middle)
        noise = unit * max(largest, np.abs(values).max(), temperature)
        goal = RELATIVE_TOLERANCE * largest if tolerance is None else tolerance
        spread = reach * max(high - middle, middle - low)
        is_done = not spread > max(goal - noise, noise)
        if is_done or sweeps > chains.MOST_SWEEPS or factorings > _MOST_FACTORINGS:
            error = float(spread + noise)
            is_short = not is_done or (unit > _BLURRED if tolerance is None else error > tolerance)
            cause = "rounding allows no less" if is_done else "a lower discount converges sooner"
            notes = (f"The error bound is {error:.2g}, above the tolerance; {cause}.",) * is_short
            return Solved(new + reach * middle, Policy([row]), error, notes)
        values, sweeps = new, sweeps + 1
        if sweeps >= look_at:
            if (exact := _by_factors(stage, discount, temperature, row)) is not None:
                values, factorings = exact, factorings + 1
                for backward in () if temperature else (False, True):  # news travels far at once
                    kernels.backup(stage, discount, values, values, row, backward)
                continue
            look_at *= 2
        if not temperature:
            # Evaluate closely only once few choices still change.
            share = min(0.2, 4 * changed / stage.size)
            enough = max(share * (high - low), 0.5 * max(goal - noise, noise) / reach)
            most = 15 if share > 4e-4 else 100
            values, taken = kernels.follow(stage, discount, row, rows, values, enough, most)
            sweeps += taken


def refined(
    stage: Stage, discount: float, temperature: float, rough: Solved, scale: float
) -> Solved:
    """Go on until each value has settled to its own size, or to ``scale`` if that is more.

    A tolerance that suits one ruinous state would leave no right digit in the others.
    """
    values, row, unit = rough.values, rough.policy.rows[0].copy(), rounding(stage)
    for sweep in range(chains.PATIENCE + _MOST_REFININGS):
        new, _ = _backed_up(stage, discount, temperature, values, row)
        change, sizes = np.abs(new - values), np.maximum(np.abs(new), scale)
        if (change <= max(RELATIVE_TOLERANCE * (1 - discount), unit) * sizes).all():
            largest = max(np.abs(new).max(), np.abs(values).max(), temperature)
            error = (discount * change.max() + unit * largest) / (1 - discount)
            return Solved(new, Policy([row]), float(error))
        values = new
        if sweep >= chains.PATIENCE:
            if (exact := _by_factors(stage, discount, temperature, row)) is None:
                break
            values = exact
    return rough


def _backed_up(
    stage: Stage, discount: float, temperature: float, values: Floats, row: Any
) -> tuple[Floats, int]:
    """The new values and the number of changed choices. ``row`` becomes their policy."""
    new = np.empty(stage.size)
    if not temperature:
        return new, kernels.backup(stage, discount, values, new, row, False)
    kernels.soft_backup(stage, discount, temperature, values, new, row)
    return new, 0


def _by_factors(stage: Stage, discount: float, temperature: float, row: Any) -> Floats | None:
    """A policy's values, if the factors of its chain fit in memory."""
    weights = Policy([row]).weights(stage, 0)
    mixer = stage.mixer(weights)
    if not chains.can_factor(chain := mixer @ stage.matrix()):
        return None
    earned = mixer @ (stage.reward - temperature * np.log(weights + (weights == 0)))
    return np.asarray(chains.factor(chain, discount).solve(earned))


def typical(amounts: Floats) -> float:
    """The size of an ordinary amount, which huge penalties do not move; 0 if all are 0."""
    sizes = np.unique(np.abs(amounts[amounts != 0]))
    return float(sizes[(len(sizes) - 1) // 4]) if len(sizes) else 0.0


def followed(stage: Stage, weights: Floats, worths: Floats, temperature: float) -> Floats:
    """Each state's worth under a policy, from its pairs' worths."""
    terms = weights * worths + (temperature * special.entr(weights) if temperature else 0)
    return np.bincount(stage.owners(), terms, stage.size).astype(np.float64)
