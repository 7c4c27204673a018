"""Total reward with no discount and no horizon, for processes that can be brought to an end.

This is the stochastic shortest path problem, in which a policy that ends is called proper.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from multiagentic.models.decisions.names import name_at
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.stage import Stage
from multiagentic.planning import markov_chains
from multiagentic.planning.dynamic_programming import ValuedPolicy, rounding_error
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Bools, Floats, Matrix

_ADVICE = "give a discount below 1, or a horizon"
_MOST_ROUNDS = 1000


def policy_iteration(stage: Stage, states: pd.Index) -> ValuedPolicy:
    """Policy iteration from a policy that ends.

    A strict improvement can only stop ending by finding a loop of positive reward. The result is
    the best policy that ends, and is refused if looping for ever could beat it.
    """
    matrix = stage.transition_matrix()
    pair_states = stage.pair_states()
    links = stage.policy_matrix(np.ones(len(pair_states))) @ matrix
    is_finished = _earns_nothing_more(links, stage.max_by_state(np.abs(stage.reward)))

    def refuse(is_at_fault: Bools, fault: str) -> None:
        if is_at_fault.any():
            state = name_at(states, is_at_fault.argmax())
            raise InputError(f"with a discount of 1, state {state!r} {fault}; {_ADVICE}")

    distance = markov_chains.distances_to(links, is_finished)
    refuse(np.isinf(distance), "never leads to an end")
    nearest = (
        np.minimum.reduceat(distance[stage.next_state], stage.entry_offsets[:-1])
        if len(pair_states)
        else 0
    )
    progress = np.where(nearest < distance[pair_states], 1 / (1 + matrix @ distance), 0)
    chosen = TabularPolicy([progress]).most_likely_pairs(stage, 0)
    for _ in range(_MOST_ROUNDS):
        policy_matrix = stage.policy_matrix(
            TabularPolicy([chosen]).probabilities(stage, 0) * ~is_finished[pair_states]
        )
        chain = policy_matrix @ matrix
        refuse(np.isinf(markov_chains.distances_to(chain, is_finished)), "can earn without limit")
        if not markov_chains.can_factor(chain):
            raise InputError(f"this model is too large for a discount of 1; {_ADVICE}")
        system = markov_chains.lu_factor(chain, 1.0)
        values = system.solve(policy_matrix @ stage.reward)
        expected_steps = system.solve(1.0 * ~is_finished)
        values[is_finished] = 0
        q_values = stage.reward + matrix @ values
        residual = np.abs(policy_matrix @ q_values - values).max()
        rounding = residual + rounding_error(stage) * np.abs(values).max()
        refuse(~((expected_steps > -0.5) & (expected_steps < 1e9)), "takes too long to end")
        error = float(2 * rounding * max(1, expected_steps.max()))
        is_better = stage.max_by_state(q_values) > values + error
        if not is_better.any():
            can_loop = _can_loop(
                stage, (q_values >= values[pair_states] - error) & ~is_finished[pair_states]
            )
            refuse(can_loop & (values < -error), "does better by never ending")
            return ValuedPolicy(values, TabularPolicy([chosen]), error)
        chosen = np.where(is_better, TabularPolicy([q_values]).most_likely_pairs(stage, 0), chosen)
    raise InputError(f"with a discount of 1, {_MOST_ROUNDS:,} rounds did not settle; {_ADVICE}")


def occupancy(stage: Stage, probabilities: Floats, start: Floats) -> Floats:
    """Expected visits under a policy that ends, for as long as any reward can come."""
    policy_matrix = stage.policy_matrix(probabilities)
    chain, amounts = policy_matrix @ stage.transition_matrix(), policy_matrix @ np.abs(stage.reward)
    can_end = np.isfinite(markov_chains.distances_to(chain, stage.is_terminal()))
    is_counted = can_end | ~_earns_nothing_more(chain, amounts)
    chain = sparse.diags_array(1.0 * is_counted) @ chain
    return np.asarray(
        np.maximum(markov_chains.lu_factor(chain, 1.0).solve(start, trans="T"), 0) * is_counted
    )


def expected_totals(stage: Stage, probabilities: Floats, start: Floats) -> Floats:
    """The expected reward, then each cost. A cost that can go on for ever has the total NaN."""
    policy_matrix = stage.policy_matrix(probabilities)
    totals = []
    chain = policy_matrix @ stage.transition_matrix()
    is_reached = np.isfinite(markov_chains.distances_to(sparse.csr_array(chain.T), start > 0))
    for amounts in (stage.reward, *stage.costs):
        is_finished = _earns_nothing_more(chain, policy_matrix @ np.abs(amounts)) | ~is_reached
        if np.isinf(markov_chains.distances_to(chain, is_finished)).any():
            totals.append(np.nan)
            continue
        system = markov_chains.lu_factor(sparse.diags_array(1.0 * ~is_finished) @ chain, 1.0)
        totals.append(start @ system.solve(policy_matrix @ amounts))
    return np.array(totals)


def _earns_nothing_more(links: Matrix, amounts: Floats) -> Bools:
    """The states from which no reward can be reached."""
    return np.asarray(np.isinf(markov_chains.distances_to(links, amounts != 0)))


def _can_loop(stage: Stage, is_allowed: Bools) -> Bools:
    """The states from which the allowed pairs can go on for ever."""
    sources = sparse.csr_array(stage.transition_matrix().T)
    pair_states = stage.pair_states()
    allowed_count = np.bincount(pair_states[is_allowed], minlength=stage.n_states)
    stuck = np.flatnonzero(allowed_count == 0)
    while len(stuck):
        pairs = np.unique(sources[stuck].indices)
        pairs = pairs[is_allowed[pairs]]
        is_allowed[pairs] = False
        np.subtract.at(allowed_count, pair_states[pairs], 1)
        stuck = np.unique(pair_states[pairs][allowed_count[pair_states[pairs]] == 0])
    return np.asarray(allowed_count > 0)
