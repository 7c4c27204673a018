"""Optimal values over a finite horizon or under a discount, with a bound on their error."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.stage import Stage
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.planning import kernels, markov_chains
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats

RELATIVE_TOLERANCE = 1e-10
MOST_BYTES, MOST_STEPS = 2 * 10**9, 10**6  # of a finite-horizon policy
_TOLERATED_ROUNDING = (
    1e-3  # the share of the values that rounding may take, near a discount of 1, unremarked
)
_MOST_FACTORINGS, _MOST_REFININGS = 300, 20


class ValuedPolicy(NamedTuple):
    """``values`` are those of the first step. The policy's own are within ``error`` of them too."""

    values: Floats
    policy: TabularPolicy
    error: float
    notes: tuple[str, ...] = ()
    bias: Floats | None = None  # under the average reward, whose values are the gains


def rounding_error(stage: Stage) -> float:
    """The most that rounding changes one backup, as a share of the largest value."""
    terms = np.diff(stage.entry_offsets).max(initial=0) + np.diff(stage.pair_offsets).max() + 4
    return float(terms * np.finfo(np.float64).eps)


def backward_induction(
    model: TabularModel, horizon: int, discount: float, temperature: float
) -> ValuedPolicy:
    size = len(model.states)
    bytes_per_step = 8 * len(model.stage_at(0).reward) if temperature else 4 * size
    if horizon > MOST_STEPS or horizon * bytes_per_step > MOST_BYTES:
        raise InputError(
            f"a policy for {horizon:,} steps is past the limit of {MOST_STEPS:,} steps and "
            f"{MOST_BYTES / 1e9:g} GB; give a discount in place of the horizon"
        )
    values, out = np.zeros(size), np.empty(size)
    largest = temperature
    rows: list[Any] = []
    for step in reversed(range(horizon)):
        stage = model.stage_at(step)
        if temperature:
            rows.append(np.empty(len(stage.reward)))
            kernels.soft_bellman_backup(stage, discount, temperature, values, out, rows[-1])
        else:
            rows.append(np.zeros(size, dtype=np.int32))
            kernels.bellman_backup(stage, discount, values, out, rows[-1], False)
        values, out = out, values
        largest = max(largest, values.max(), -values.min())
    error = horizon * largest * max(map(rounding_error, model.stages))
    return ValuedPolicy(values, TabularPolicy(rows[::-1]), float(error))


def modified_policy_iteration(
    stage: Stage, discount: float, temperature: float = 0.0, tolerance: float | None = None
) -> ValuedPolicy:
    """Modified policy iteration, which turns to exact evaluation if the chain mixes slowly.

    If a backup changes every value by between ``low`` and ``high``, the fixed point lies between
    ``low`` and ``high`` times discount / (1 - discount) above the new values (MacQueen's bounds).
    """
    tail_weight = discount / (1 - discount)
    relative_rounding = rounding_error(stage) / (1 - discount)
    has_terminal = bool(stage.is_terminal().any())
    values = np.zeros(stage.n_states)
    policy: Any = (
        np.zeros(len(stage.reward)) if temperature else np.full(stage.n_states, -1, np.int32)
    )
    sweeps = factorings = 0
    next_factoring = markov_chains.SWEEPS_BEFORE_FACTORING
    rows = kernels.empty_policy_rows(stage)
    while True:
        new, changed = _backup(stage, discount, temperature, values, policy)
        change = new - values
        low, high = change.min(), change.max()
        middle = (
            0.0 if has_terminal else (low + high) / 2
        )  # a terminal state's 0 must not be shifted
        largest = max(new.max() + tail_weight * middle, -new.min() - tail_weight * middle)
        rounding = relative_rounding * max(largest, np.abs(values).max(), temperature)
        wanted_error = RELATIVE_TOLERANCE * largest if tolerance is None else tolerance
        truncation = tail_weight * max(high - middle, middle - low)
        is_done = not truncation > max(wanted_error - rounding, rounding)
        if is_done or sweeps > markov_chains.MOST_SWEEPS or factorings > _MOST_FACTORINGS:
            error = float(truncation + rounding)
            misses_tolerance = not is_done or (
                relative_rounding > _TOLERATED_ROUNDING if tolerance is None else error > tolerance
            )
            cause = "rounding allows no less" if is_done else "a lower discount converges sooner"
            notes = (
                (f"The error bound is {error:.2g}, above the tolerance; {cause}.",)
                if misses_tolerance
                else ()
            )
            return ValuedPolicy(new + tail_weight * middle, TabularPolicy([policy]), error, notes)
        values, sweeps = new, sweeps + 1
        if sweeps >= next_factoring:
            exact = _evaluate_exactly(stage, discount, temperature, policy)
            if exact is not None:
                values, factorings = exact, factorings + 1
                for backward in () if temperature else (False, True):  # news travels far at once
                    kernels.bellman_backup(stage, discount, values, values, policy, backward)
                continue
            next_factoring *= 2
        if not temperature:
            # Evaluate closely only once few choices still change.
            share = min(0.2, 4 * changed / stage.n_states)
            sweep_tolerance = max(
                share * (high - low), 0.5 * max(wanted_error - rounding, rounding) / tail_weight
            )
            max_sweeps = 15 if share > 4e-4 else 100
            values, taken = kernels.evaluate_policy_by_sweeps(
                stage, discount, policy, rows, values, sweep_tolerance, max_sweeps
            )
            sweeps += taken


def refine(
    stage: Stage, discount: float, temperature: float, rough: ValuedPolicy, scale: float
) -> ValuedPolicy:
    """Go on until each value has settled to its own size, or to ``scale`` if that is more.

    A tolerance that suits one ruinous state would leave no right digit in the others.
    """
    values = rough.values
    policy = rough.policy.rows[0].copy()
    relative_rounding = rounding_error(stage)
    for sweep in range(markov_chains.SWEEPS_BEFORE_FACTORING + _MOST_REFININGS):
        new, _ = _backup(stage, discount, temperature, values, policy)
        change = np.abs(new - values)
        sizes = np.maximum(np.abs(new), scale)
        if (change <= max(RELATIVE_TOLERANCE * (1 - discount), relative_rounding) * sizes).all():
            largest = max(np.abs(new).max(), np.abs(values).max(), temperature)
            error = (discount * change.max() + relative_rounding * largest) / (1 - discount)
            return ValuedPolicy(new, TabularPolicy([policy]), float(error))
        values = new
        if sweep >= markov_chains.SWEEPS_BEFORE_FACTORING:
            exact = _evaluate_exactly(stage, discount, temperature, policy)
            if exact is None:
                break
            values = exact
    return rough


def _backup(
    stage: Stage, discount: float, temperature: float, values: Floats, policy: Any
) -> tuple[Floats, int]:
    """The new values and the number of changed choices. ``policy`` becomes their policy."""
    new = np.empty(stage.n_states)
    if not temperature:
        return new, kernels.bellman_backup(stage, discount, values, new, policy, False)
    kernels.soft_bellman_backup(stage, discount, temperature, values, new, policy)
    return new, 0


def _evaluate_exactly(
    stage: Stage, discount: float, temperature: float, policy: Any
) -> Floats | None:
    """A policy's values, if the factors of its chain fit in memory."""
    probabilities = TabularPolicy([policy]).probabilities(stage, 0)
    policy_matrix = stage.policy_matrix(probabilities)
    chain = policy_matrix @ stage.transition_matrix()
    if not markov_chains.can_factor(chain):
        return None
    reward = policy_matrix @ (
        stage.reward - temperature * np.log(probabilities + (probabilities == 0))
    )
    return np.asarray(markov_chains.lu_factor(chain, discount).solve(reward))


def typical_size(amounts: Floats) -> float:
    """The size of an ordinary amount, which huge penalties do not move; 0 if all are 0."""
    sizes = np.unique(np.abs(amounts[amounts != 0]))
    return float(sizes[(len(sizes) - 1) // 4]) if len(sizes) else 0.0


def policy_average(
    stage: Stage, probabilities: Floats, q_values: Floats, temperature: float
) -> Floats:
    """Each state's value under a policy, from its pairs' action values."""
    terms = probabilities * q_values + (
        temperature * special.entr(probabilities) if temperature else 0
    )
    return np.bincount(stage.pair_states(), terms, stage.n_states).astype(np.float64)
