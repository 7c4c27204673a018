"""One policy, and where it can be known a reward, from many demonstrators' trajectories."""

import functools

import numpy as np
import pandas as pd

from multiagentic.irl import matching, max_entropy, nested_fixed_point
from multiagentic.irl.action_check import check_actions
from multiagentic.irl.certificates import MatchingPolicy
from multiagentic.irl.expectations import observe_features
from multiagentic.irl.feature_mdp import FeatureMDP
from multiagentic.irl.imitation import Imitation
from multiagentic.irl.reward_fit import RewardFit
from multiagentic.irl.trajectories import TrajectoryLog
from multiagentic.irl.untried_actions import complete_model
from multiagentic.models import MDP
from multiagentic.models.decisions.estimation import EstimatedMDP
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import TableLike
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import warn

TOLERANCES = {
    "max-entropy": 1e-6,
    "likelihood": 1e-6,
    "max-margin": 1e-4,
    "projection": 2e-3,
    "occupancy": 0.0,
}


@accepts_polars
def inverse_rl(
    trajectories: pd.DataFrame,
    *,
    features: "TableLike | None" = None,
    mdp: MDP | pd.DataFrame | None = None,
    discount: float = 0.95,
    method: str = "max-entropy",
    complete: bool = False,
    ridge: float = 0.01,
    tolerance: float | None = None,
    solver: str | None = None,
) -> Imitation:
    """Learn a policy, and perhaps a reward, from logged trajectories.

    Use ``method="likelihood"`` to measure a reward that the agents share. The other methods match
    the log's discounted feature expectations, which suits a crowd whose rewards differ.

    Parameters
    ----------
    trajectories : DataFrame
        The columns ``step``, ``state`` and ``action``, with ``agent``, ``episode`` or both, and
        perhaps ``next_state``.
    features : DataFrame or array, optional
        A row for each state, or for each state and action. By default each state is a feature.
    mdp : MDP or DataFrame, optional
        The transitions, as a model or as its table without rewards. By default they are estimated,
        as by ``estimate_mdp``.
    discount : float, default 0.95
        The weight of the next step, strictly between 0 and 1.
    method : {"max-entropy", "likelihood", "max-margin", "projection", "occupancy"}, \
default "max-entropy"
        Maximum causal entropy; the likelihood of the actions given the states; the
        two forms of apprenticeship learning; or one linear program over occupancy measures. Only
        the first two learn a reward.
    complete : bool, default False
        Whether every trajectory is whole. Otherwise one that reaches no end counts as censored.
    ridge : float, default 0.01
        The precision of a normal prior on the weights of the features divided by their ranges. For
        ``max-entropy``, and for ``likelihood`` if that has no maximum without it.
    tolerance : float, optional
        When to stop, as a share of a feature's range over 1 - discount. Each method has a default.
        For ``likelihood`` it is a share of the largest weight.
    solver : str, optional
        The solver for ``max-margin`` or ``occupancy``.

    Returns
    -------
    Imitation
        The policy, how well it matches, and any ``weights``. For ``likelihood`` it is a
        ``RewardFit``, with ``errors`` and a ``posterior()``.

    References
    ----------
    Ziebart, *Modeling Purposeful Adaptive Behavior with the Principle of Maximum Causal Entropy*.

    Rust, *Optimal Replacement of GMC Bus Engines: An Empirical Model of Harold Zurcher*.

    Abbeel and Ng, *Apprenticeship Learning via Inverse Reinforcement Learning*.

    Examples
    --------
    >>> import pandas as pd
    >>> actions = ["tea", "tea", "tea", "coffee"]
    >>> log = pd.DataFrame({"agent": range(4), "step": 0, "state": "cafe", "action": actions})
    >>> features = pd.DataFrame({"state": "cafe", "action": ["tea", "coffee"], "bitter": [0, 1]})
    >>> found = inverse_rl(log, features=features, complete=True)
    >>> found.probabilities.round(2).tolist(), found.weights.round(1).to_dict()
    ([0.75, 0.25], {'bitter': -1.1})
    """
    method = arrays.choice(method, "method", TOLERANCES)
    if tolerance is None:
        tolerance = TOLERANCES[method]
    else:
        tolerance = arrays.number(tolerance, "the tolerance", 1e-10, 1)
    ridge = arrays.number(ridge, "the ridge", 1e-12, 1e12)
    if solver is not None and method in ("max-entropy", "likelihood", "projection"):
        raise InputError(f"the method {method!r} solves no program, so it takes no solver")
    is_likelihood = method == "likelihood"
    log, feature_mdp = _read(trajectories, features, mdp, discount, complete, is_likelihood)
    if is_likelihood:
        return _fit_likelihood(log, feature_mdp, complete, ridge, tolerance)

    observed = observe_features(log, feature_mdp, complete)
    centred, target = feature_mdp.centred(observed.means)
    weights = None
    if method == "max-entropy":
        solution = max_entropy.fit(centred, target, ridge / len(log.agent), tolerance)
        weights = pd.Series(solution.weights, feature_mdp.names, name="weight", copy=True)
    elif method == "occupancy":
        solution = matching.occupancy_matching(centred, target, solver)
    else:
        solution = matching.apprenticeship_learning(centred, target, method, tolerance, solver)

    matched = feature_mdp.occupancy(solution.probabilities) @ feature_mdp.features
    match = observed.table(feature_mdp.names).assign(matched=matched)
    advice = "Matching features need not match actions; the method 'likelihood' fits those."
    checked = check_actions(log, solution.probabilities, advice)
    warnings = (
        *solution.warnings,
        *_mismatch_notes(match, feature_mdp),
        *observed.warnings,
        *checked.warnings,
    )
    warn(*warnings)
    return Imitation(
        method=method,
        match=match,
        weights=weights,
        actions=checked.totals,
        log_likelihood=checked.log_likelihood,
        notes=(*log.model.notes, *log.warnings, *observed.notes, *solution.notes, *warnings),
        _feature_mdp=feature_mdp,
        _solution=solution,
    )


@accepts_polars
def feature_expectations(
    trajectories: pd.DataFrame,
    *,
    features: "TableLike | None" = None,
    mdp: MDP | pd.DataFrame | None = None,
    discount: float = 0.95,
    complete: bool = False,
) -> pd.DataFrame:
    """Estimate each feature's discounted total for the average agent in a log.

    Parameters
    ----------
    trajectories : DataFrame
        The log, as for ``inverse_rl``.
    features : DataFrame or array, optional
        A row for each state, or for each state and action. By default each state is a feature.
    mdp : MDP or DataFrame, optional
        The transitions, which say where trajectories end. By default they are estimated.
    discount : float, default 0.95
        The weight of the next step, strictly between 0 and 1.
    complete : bool, default False
        Whether every trajectory is whole. Otherwise one that reaches no end counts as censored.

    Returns
    -------
    DataFrame
        By feature, the ``observed`` expectation and its bootstrap standard ``error``.
    """
    log, feature_mdp = _read(trajectories, features, mdp, discount, complete, False)
    observed = observe_features(log, feature_mdp, complete)
    warn(*observed.warnings)
    return observed.table(feature_mdp.names)


def _fit_likelihood(
    log: TrajectoryLog, mdp: FeatureMDP, is_complete: bool, ridge: float, tolerance: float
) -> RewardFit:
    observed = observe_features(log, mdp, is_complete, with_errors=False)
    centred, _ = mdp.centred(observed.means)
    likelihood = nested_fixed_point.ActionLikelihood(centred, log.action_counts())
    maximum = nested_fixed_point.maximize(likelihood, ridge, tolerance)
    covariance, notes = nested_fixed_point.sampling_covariance(likelihood, maximum, log)
    covariance = covariance / np.outer(mdp.ranges, mdp.ranges)
    is_identified = np.linalg.norm(maximum.basis, axis=1) > 1 - 1e-9
    errors = np.where(is_identified, np.sqrt(np.abs(np.diag(covariance))), np.inf)
    policy, weights = np.exp(likelihood.log_policy(maximum.weights)), maximum.weights / mdp.ranges
    advice = "A feature may be missing, or the discount or the transitions wrong."
    checked = check_actions(log, policy, advice)
    warnings = (*maximum.warnings, *checked.warnings)
    warn(*warnings)
    matched = likelihood.soft.evaluator.occupancy() @ mdp.features
    return RewardFit(
        method="likelihood",
        match=observed.table(mdp.names).assign(matched=matched),
        weights=pd.Series(weights, mdp.names, name="weight", copy=True),
        errors=pd.Series(errors, mdp.names, name="error"),
        covariance=pd.DataFrame(covariance, mdp.names, mdp.names),
        actions=checked.totals,
        log_likelihood=checked.log_likelihood,
        notes=(*log.model.notes, *log.warnings, *maximum.notes, *notes, *warnings),
        _feature_mdp=mdp,
        _solution=MatchingPolicy(
            probabilities=policy, weights=weights, target=matched, norm=None, tolerance=tolerance
        ),
        _maximum=maximum,
        _pairs=log.pair,
    )


def _read(
    trajectories: pd.DataFrame,
    features: "TableLike | None",
    mdp: MDP | pd.DataFrame | None,
    discount: float,
    is_complete: bool,
    needs_alternatives: bool,
) -> tuple[TrajectoryLog, FeatureMDP]:
    is_estimated = mdp is None or isinstance(mdp, EstimatedMDP)
    if is_estimated and features is not None and not isinstance(features, pd.DataFrame):
        values = arrays.floats(features, "features")  # its places are the log's numbers
        if values.ndim not in (2, 3):
            raise InputError(f"features must be S × d or S × A × d, not {values.shape}")
        levels = pd.MultiIndex.from_product([range(size) for size in values.shape[:-1]])
        features = pd.DataFrame(values.reshape(len(levels), -1), levels)
    completion = (
        functools.partial(complete_model, features=features) if needs_alternatives else None
    )
    log = TrajectoryLog.of(trajectories, mdp, is_complete, completion)
    feature_mdp = FeatureMDP.of(log.model, features, discount)
    warn(*log.warnings)
    return log, feature_mdp


def _mismatch_notes(match: pd.DataFrame, mdp: FeatureMDP) -> tuple[str, ...]:
    allowed = 4 * match["error"].fillna(np.inf) + 0.02 * mdp.ranges / (1 - mdp.discount)
    missed = match.index[(match["matched"] - match["observed"]).abs() > allowed]
    if missed.empty:
        return ()
    return (
        f"The policy misses {', '.join(map(str, missed[:4]))} by more than sampling explains. The "
        "model may be wrong, or trajectories may end where it does not.",
    )
