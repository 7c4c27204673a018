"""Plans that leave a log's own behaviour only where its counts justify that.

Each state gets one more action, which is to do as the log does there (Laroche, Trichelair and
Tachet des Combes, *Safe Policy Improvement with Baseline Bootstrapping*). Every other action pays
for the standard error of its advantage over that one (Rashidinejad, Zhu, Ma, Jiao and Russell,
*Bridging Offline Reinforcement Learning and Imitation Learning: A Tale of Pessimism*).
"""

import numpy as np
from scipy import sparse

from multiagentic.models.decisions.estimation import Counts, behaviour_policy, reweighted
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.models.decisions.stage import Stage, make_stage
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers.arrays import Floats, Ints, Matrix

_PRIOR_VISITS = 10  # how much a state's variance counts in that of one of its actions


class PessimisticPlanner:
    """Plans from all the counts, or from a part of them."""

    def __init__(self, task: PlanningTask, counts: Counts, caution: float, min_visits: int) -> None:
        self._task, self._counts, self._caution = task, counts, caution
        self._stage = stage = task.model.stage_at(0)
        visits = counts.by_pair(stage)
        self._trusted = np.flatnonzero(visits >= min_visits)
        self.behaviour = TabularPolicy([behaviour_policy(stage, visits)])
        # Variances depend on the next states' values, so a first plan supplies those.
        self._values = task.evaluate(self.behaviour).values
        self._values = task.evaluate(self.policy(counts.by_entry)).values

    def policy(self, counts: Floats) -> TabularPolicy:
        """The policy for these counts by entry, which are all positive."""
        stage = reweighted(self._stage, counts)
        visits = np.add.reduceat(counts, stage.entry_offsets[:-1])
        averaging = stage.policy_matrix(behaviour_policy(stage, visits))
        transitions = stage.transition_matrix()
        worst = min(0.0, self._values.min()) * self._counts.is_unexplored
        reward = stage.reward + self._task.discount * (transitions @ worst)
        penalized = reward - self._caution * self._advantage_errors(stage, counts, visits)
        options, places = with_extra_action(
            stage._replace(reward=penalized),
            self._trusted,
            averaging @ reward,
            averaging @ transitions,
        )
        chosen = self._task.with_stages(options).solve().policy
        behaviour = self.behaviour.probabilities(stage, 0)
        rows = []
        for step in range(len(chosen.rows)):
            probabilities = chosen.probabilities(options, step)[places]
            falls_back = np.zeros(stage.n_states)
            falls_back[~stage.is_terminal()] = probabilities[len(self._trusted) :]
            row = behaviour * falls_back[stage.pair_states()]
            row[self._trusted] += probabilities[: len(self._trusted)]
            rows.append(row)
        return TabularPolicy(rows)

    def _advantage_errors(self, stage: Stage, counts: Floats, visits: Floats) -> Floats:
        """By pair: the standard error of its mean return less that of its whole state."""
        returns = stage.rewards_by_entry() + self._task.discount * self._values[stage.next_state]
        variances = pooled_variances(stage, counts, returns, _PRIOR_VISITS)
        states = stage.pair_states()
        state_visits = np.bincount(states, visits)[states]
        return np.sqrt(variances * np.maximum(1 / visits - 1 / state_visits, 0))


def pooled_variances(stage: Stage, counts: Floats, returns: Floats, prior_visits: float) -> Floats:
    """By pair, of an amount by entry. A few visits show too little variance, or none.

    So each pair's is shrunk toward its state's, and that toward the mean of all states.
    """
    pair_states = stage.pair_states()
    pair = row_indices(stage.entry_offsets)

    def squares_and_freedom(group: Ints) -> tuple[Floats, Floats]:
        sizes = np.bincount(group, counts)
        means = np.bincount(group, counts * returns)[group] / sizes[group]
        squares = np.bincount(group, counts * (returns - means) ** 2).astype(np.float64)
        return squares, np.maximum(sizes - 1.0, 0)

    squares, freedom = squares_and_freedom(pair_states[pair])
    overall = squares.sum() / max(freedom.sum(), 1)
    by_state = (squares + prior_visits * overall) / (freedom + prior_visits)
    squares, freedom = squares_and_freedom(pair)
    return np.asarray((squares + prior_visits * by_state[pair_states]) / (freedom + prior_visits))


def with_extra_action(
    stage: Stage, kept: Ints, reward: Floats, transitions: Matrix
) -> tuple[Stage, Ints]:
    """Some pairs, and a last action for each state that can act, with these rows by state.

    Also gives the new places of the kept pairs, followed by those of the added ones.
    """
    acting = np.flatnonzero(~stage.is_terminal())
    states = np.r_[stage.pair_states()[kept], acting]
    order = np.argsort(states, kind="stable")
    matrix = sparse.vstack([stage.transition_matrix()[kept], transitions[acting]], format="csr")
    extended = make_stage(
        np.bincount(states, minlength=stage.n_states),
        np.r_[stage.action[kept], np.full(len(acting), stage.action.max() + 1)][order],
        np.r_[stage.reward[kept], reward[acting]][order],
        matrix[order],
    )
    return extended, np.argsort(order)
