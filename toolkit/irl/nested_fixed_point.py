"""The reward under which the logged actions are likeliest, given their states.

This is dynamic discrete choice with logit errors (Rust, *Optimal Replacement of GMC Bus Engines*).
The policy is the softmax of the soft action values. Newton's method finds those values, and one
factoring of the policy's chain then gives the likelihood's exact gradient and Hessian.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from multiagentic.irl.feature_mdp import FeatureMDP, PolicyEvaluator
from multiagentic.irl.max_entropy import unidentified_directions
from multiagentic.irl.soft_values import SoftValues
from multiagentic.irl.trajectories import TrajectoryLog
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Floats

MOST_FEATURES, MOST_NUMBERS = 2000, 5 * 10**7  # the numbers are pairs times features
_MOST_STEPS, _MOST_STEPS_WITHOUT_PRIOR = 100, 20
_LEAST_INFORMATION = 1e-6  # in a direction of the weights over their ranges
_FEWEST_CLUSTERS = 20


class ActionLikelihood:
    """Of the counts of actions. Its weights are for features divided by their ranges."""

    def __init__(self, mdp: FeatureMDP, counts: Floats) -> None:
        size = len(mdp.names)
        if size > MOST_FEATURES or size * len(counts) > MOST_NUMBERS:
            raise InputError(
                f"the method 'likelihood' takes up to {MOST_FEATURES:,} features, and "
                f"{MOST_NUMBERS:,} pairs times features; give fewer features"
            )
        self.mdp, self.counts = mdp, counts
        self.states = mdp.stage.pair_states()
        self.state_counts = np.bincount(self.states, counts, mdp.stage.n_states).astype(np.float64)
        self.features = arrays.dense(mdp.features) / mdp.ranges
        self.soft = SoftValues(mdp, PolicyEvaluator(mdp, mdp.uniform_policy()))

    def log_policy(self, weights: Floats) -> Floats:
        self.soft.move_to(weights)
        mdp, values = self.mdp, self.soft.values
        logs = self.features @ weights + mdp.discount * (mdp.transitions @ values)
        logs -= values[self.states]
        return np.asarray(logs - np.log(np.bincount(self.states, np.exp(logs))[self.states]))

    def __call__(self, weights: Floats) -> float:
        return float(self.counts @ self.log_policy(weights))

    def scores(self, weights: Floats) -> Floats:
        """The gradient of each pair's log probability, which is its features' advantage."""
        self.soft.move_to(weights)
        values = self.soft.evaluator.values(self.features)
        action_values = self.features + self.mdp.discount * (self.mdp.transitions @ values)
        means = self.mdp.stage.policy_matrix(self.soft.policy) @ action_values
        return np.asarray(action_values - means[self.states])

    def information(self, scores: Floats, *, is_observed: bool) -> Floats:
        """At the last weights: minus the Hessian, or else its expectation given the states."""
        amounts = self.state_counts
        if is_observed:
            surplus = self.counts - self.expected_counts()
            arrivals = self.mdp.discount * (surplus @ self.mdp.transitions)
            amounts = amounts - self.soft.evaluator.solve(arrivals, transposed=True)
        return np.asarray(scores.T * (amounts[self.states] * self.soft.policy) @ scores)

    def expected_counts(self) -> Floats:
        return np.asarray(self.state_counts[self.states] * self.soft.policy)


class Maximum(NamedTuple):
    """For features over their ranges. ``ridge`` is 0 unless the likelihood has no one maximum."""

    weights: Floats
    covariance: Floats
    basis: Floats  # columns: the directions that behaviour can show
    ridge: float
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def maximize(likelihood: ActionLikelihood, ridge: float, tolerance: float) -> Maximum:
    """A prior holds the weights during the search, and is dropped if the data alone can."""
    mdp = likelihood.mdp
    unidentified, notes = unidentified_directions(mdp, PolicyEvaluator(mdp, mdp.uniform_policy()))
    basis = np.eye(len(mdp.names))
    if len(unidentified):
        basis = np.linalg.svd(unidentified)[2][len(unidentified) :].T
    held, has_converged = newton(likelihood, np.zeros(len(basis)), basis, ridge, tolerance)
    weights, is_finite = newton(likelihood, held, basis, 0.0, tolerance)
    warnings: tuple[str, ...] = ()
    if is_finite:
        ridge = 0.0
    else:
        weights = held
        warnings = (
            "The likelihood has no single maximum: some choices were never, or always, made. A "
            "normal prior holds the weights, so their size and errors are partly its doing.",
        )
        if not has_converged:
            warnings += ("The search for weights stopped before it converged.",)
    curvature = _curvature(likelihood, likelihood.scores(weights), basis, ridge)
    covariance = basis @ np.linalg.inv(curvature) @ basis.T
    return Maximum(weights, covariance, basis, ridge, notes, warnings)


def newton(
    likelihood: ActionLikelihood, weights: Floats, basis: Floats, ridge: float, tolerance: float
) -> tuple[Floats, bool]:
    """Ascent along the basis with step halving, and whether it came to rest."""

    def objective(point: Floats) -> float:
        return likelihood(point) - ridge * float(point @ point) / 2

    height = objective(weights)
    for _ in range(_MOST_STEPS if ridge else _MOST_STEPS_WITHOUT_PRIOR):
        scores = likelihood.scores(weights)
        gradient = (likelihood.counts @ scores - ridge * weights) @ basis
        curvature = _curvature(likelihood, scores, basis, ridge)
        if not ridge and not _is_definite(curvature):
            break
        direction = np.linalg.solve(curvature, gradient)
        step = basis @ direction
        if np.abs(step).max() <= tolerance * (1 + np.abs(weights).max()):
            return weights + step, True
        is_near = gradient @ direction < 1e-6  # where rounding hides the gain
        for _ in range(40):
            new_height = objective(weights + step)
            if new_height >= height or is_near:
                break
            step /= 2
        else:
            break
        weights, height = weights + step, new_height
    return weights, False


def sampling_covariance(
    likelihood: ActionLikelihood, maximum: Maximum, log: TrajectoryLog
) -> tuple[Floats, tuple[str, ...]]:
    """The inverse information, widened for agents that differ and for estimated transitions."""
    inverse = covariance = maximum.covariance
    scores = likelihood.scores(maximum.weights)
    notes: tuple[str, ...] = ()
    cluster = (log.agent if log.agent.any() else np.arange(len(log.agent)))[log.trajectory]
    count = cluster.max() + 1
    if count >= _FEWEST_CLUSTERS:
        counts = sparse.csr_array(
            (np.ones(len(cluster)), (cluster, log.pair)), (count, len(scores))
        )
        shifts = counts @ scores @ inverse
        clustered = count * np.atleast_2d(np.cov(shifts.T))
        by_chance = special.chdtri(count - 1, 0.001 / len(inverse)) / (count - 1)
        if (np.diag(clustered) > max(by_chance, 1.2) * np.diag(inverse) + 1e-12).any():
            covariance = clustered
            notes = (
                "The agents differ from each other by more than the model explains. The weights "
                "are a compromise, and their errors are clustered by agent.",
            )
    if log.transition_counts is not None:
        from_transitions = _score_covariance(likelihood, scores, log.transition_counts)
        covariance = covariance + inverse @ from_transitions @ inverse
    return covariance, notes


def _score_covariance(likelihood: ActionLikelihood, scores: Floats, counts: Floats) -> Floats:
    """From the sampling error of the transitions, which acts as an error in each pair's reward."""
    mdp, soft, stage = likelihood.mdp, likelihood.soft, likelihood.mdp.stage
    arrival_values = soft.values + mdp.terminal_features @ (soft.weights / mdp.ranges)
    pair = row_indices(stage.entry_offsets)
    deviations = arrival_values[stage.next_state] - (mdp.transitions @ arrival_values)[pair]
    variances = np.bincount(pair, stage.probability * deviations**2) / np.maximum(counts - 1, 1)
    direct = scores * likelihood.expected_counts()[:, None]
    effects = direct + soft.evaluator.flows(mdp.discount * (mdp.transitions.T @ direct))
    return np.asarray(effects.T * (mdp.discount**2 * variances) @ effects)


def _curvature(likelihood: ActionLikelihood, scores: Floats, basis: Floats, ridge: float) -> Floats:
    """Newton's where the objective is concave, and else that of Fisher scoring."""
    prior = ridge * np.eye(basis.shape[1])
    observed = basis.T @ likelihood.information(scores, is_observed=True) @ basis + prior
    if _is_definite(observed):
        return np.asarray(observed)
    return np.asarray(basis.T @ likelihood.information(scores, is_observed=False) @ basis + prior)


def _is_definite(matrix: Floats) -> bool:
    eigenvalues = np.linalg.eigvalsh(matrix)
    return bool((eigenvalues > max(_LEAST_INFORMATION, 1e-14 * eigenvalues.max(initial=0))).all())
