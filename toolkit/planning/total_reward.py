"""Total reward with no discount and no horizon, for processes that can be brought to an end."""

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
    matrix, owners = stage.transition_matrix(), stage.pair_states()
    links = stage.policy_matrix(np.ones(len(owners))) @ matrix
    is_over = _earns_nothing_more(links, stage.max_by_state(np.abs(stage.reward)))

    def refuse(is_at_fault: Bools, fault: str) -> None:
        if is_at_fault.any():
            state = name_at(states, is_at_fault.argmax())
            raise InputError(f"with a discount of 1, state {state!r} {fault}; {_ADVICE}")

    moves = markov_chains.distances_to(links, is_over)
    refuse(np.isinf(moves), "never leads to an end")
    nearest = (
        np.minimum.reduceat(moves[stage.next_state], stage.entry_offsets[:-1]) if len(owners) else 0
    )
    keenness = np.where(nearest < moves[owners], 1 / (1 + matrix @ moves), 0)
    chosen = TabularPolicy([keenness]).most_likely_pairs(stage, 0)
    for _ in range(_MOST_ROUNDS):
        mixer = stage.policy_matrix(
            TabularPolicy([chosen]).probabilities(stage, 0) * ~is_over[owners]
        )
        chain = mixer @ matrix
        refuse(np.isinf(markov_chains.distances_to(chain, is_over)), "can earn without limit")
        if not markov_chains.can_factor(chain):
            raise InputError(f"this model is too large for a discount of 1; {_ADVICE}")
        system = markov_chains.lu_factor(chain, 1.0)
        values, lengths = system.solve(mixer @ stage.reward), system.solve(1.0 * ~is_over)
        values[is_over] = 0
        worths = stage.reward + matrix @ values
        residual = np.abs(mixer @ worths - values).max()
        noise = residual + rounding_error(stage) * np.abs(values).max()
        refuse(~((lengths > -0.5) & (lengths < 1e9)), "takes too long to end")
        error = float(2 * noise * max(1, lengths.max()))
        if not (is_better := stage.max_by_state(worths) > values + error).any():
            can_loop = _can_loop(stage, (worths >= values[owners] - error) & ~is_over[owners])
            refuse(can_loop & (values < -error), "does better by never ending")
            return ValuedPolicy(values, TabularPolicy([chosen]), error)
        chosen = np.where(is_better, TabularPolicy([worths]).most_likely_pairs(stage, 0), chosen)
    raise InputError(f"with a discount of 1, {_MOST_ROUNDS:,} rounds did not settle; {_ADVICE}")


def occupancy(stage: Stage, weights: Floats, start: Floats) -> Floats:
    """Expected visits under a policy that ends, for as long as any reward can come."""
    mixer = stage.policy_matrix(weights)
    chain, amounts = mixer @ stage.transition_matrix(), mixer @ np.abs(stage.reward)
    can_end = np.isfinite(markov_chains.distances_to(chain, np.diff(stage.pair_offsets) == 0))
    is_counted = can_end | ~_earns_nothing_more(chain, amounts)
    chain = sparse.diags_array(1.0 * is_counted) @ chain
    return np.asarray(
        np.maximum(markov_chains.lu_factor(chain, 1.0).solve(start, trans="T"), 0) * is_counted
    )


def expected_totals(stage: Stage, weights: Floats, start: Floats) -> Floats:
    """The expected reward, then each cost. A cost that can go on for ever has the total NaN."""
    mixer, found = stage.policy_matrix(weights), []
    chain = mixer @ stage.transition_matrix()
    is_reached = np.isfinite(markov_chains.distances_to(sparse.csr_array(chain.T), start > 0))
    for amounts in (stage.reward, *stage.costs):
        is_over = _earns_nothing_more(chain, mixer @ np.abs(amounts)) | ~is_reached
        if np.isinf(markov_chains.distances_to(chain, is_over)).any():
            found.append(np.nan)
            continue
        system = markov_chains.lu_factor(sparse.diags_array(1.0 * ~is_over) @ chain, 1.0)
        found.append(start @ system.solve(mixer @ amounts))
    return np.array(found)


def _earns_nothing_more(links: Matrix, amounts: Floats) -> Bools:
    """The states from which no reward can be reached."""
    return np.asarray(np.isinf(markov_chains.distances_to(links, amounts != 0)))


def _can_loop(stage: Stage, is_allowed: Bools) -> Bools:
    """The states from which the allowed pairs can go on for ever."""
    sources, owners = sparse.csr_array(stage.transition_matrix().T), stage.pair_states()
    left = np.bincount(owners[is_allowed], minlength=stage.n_states)
    lost = np.flatnonzero(left == 0)
    while len(lost):
        pairs = np.unique(sources[lost].indices)
        pairs = pairs[is_allowed[pairs]]
        is_allowed[pairs] = False
        np.subtract.at(left, owners[pairs], 1)
        lost = np.unique(owners[pairs][left[owners[pairs]] == 0])
    return np.asarray(left > 0)
