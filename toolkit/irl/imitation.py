"""One policy, and where it can be known a reward, from many demonstrators' trajectories."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from multiagentic.irl import certificates, matching, max_entropy, plotting
from multiagentic.irl.expectations import ObservedFeatures, observe_features
from multiagentic.irl.feature_mdp import FeatureMDP, stationary_model
from multiagentic.irl.trajectories import TrajectoryLog
from multiagentic.models import MDP
from multiagentic.models.decisions.mdp import mdp_of
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.planning import Plan, planner
from multiagentic.planning.result import text_records
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import Certificate, InputError, arrays
from multiagentic.solvers.aliases import TableLike
from multiagentic.solvers.results import Json, Result, warn

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from multiagentic.plots import AxesLike

TOLERANCES = {"max-entropy": 1e-6, "max-margin": 1e-4, "projection": 2e-3, "occupancy": 0.0}
_NO_REWARD = "Only the method 'max-entropy' learns a reward"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Imitation(Result):
    """A policy that matches the demonstrators' feature expectations, and perhaps their reward.

    Attributes
    ----------
    method : str
        The method of ``inverse_rl`` that found it.
    match : DataFrame
        Each feature's ``observed`` expectation, its standard ``error``, and what the policy
        ``matched``.
    weights : Series or None
        The reward for a unit of each feature. None unless the method is ``max-entropy``.
    notes : tuple of str
        What was assumed of the log, and any reason to doubt the match.
    """

    method: str
    match: pd.DataFrame
    weights: pd.Series | None
    notes: tuple[str, ...]
    _feature_mdp: FeatureMDP
    _solution: certificates.MatchingPolicy

    @property
    def mismatch(self) -> float:
        """The Euclidean distance between the observed and the matched: Definition 44's ε."""
        return math.hypot(*(self.match["matched"] - self.match["observed"]))

    @property
    def discount(self) -> float:
        """The discount under which the features were matched."""
        return self._feature_mdp.discount

    @cached_property
    def mdp(self) -> MDP:
        """The model with the reward that was learnt, for ``plan``. It starts where the log does."""
        if self.weights is not None:
            return mdp_of(self._feature_mdp.with_reward(self.weights.to_numpy()))
        note = f"{_NO_REWARD}, so this model's are 0."
        warn(note)
        unrewarded = self._feature_mdp.with_reward(np.zeros(len(self.match)))
        return mdp_of(dataclasses.replace(unrewarded, notes=(note,)))

    @property
    def policy(self) -> pd.Series:
        """Each state's likeliest action. The policy that matches is ``probabilities``."""
        return self._plan.policy

    @property
    def probabilities(self) -> pd.Series:
        """Of each action that the policy takes, by state and action."""
        return self._plan.probabilities

    @cached_property
    def table(self) -> pd.DataFrame:
        """By state and action: the probability, the occupancy (``visits``) and any reward."""
        table = self._plan.table.drop(columns="value")
        if self.weights is not None:
            rewards = self._feature_mdp.pair_features @ self.weights.to_numpy()
            table["reward"] = rewards[self._solution.probabilities > 0]
        return table

    def rewarded(self, mdp: MDP | pd.DataFrame, *, features: "TableLike | None" = None) -> MDP:
        """Put the reward that was learnt on another model, such as one with a road closed.

        Parameters
        ----------
        mdp : MDP or DataFrame
            The other model, or its table without rewards. It keeps its own start and costs.
        features : DataFrame or array, optional
            Its features, with the columns that were learnt from. By default each state is one.

        Returns
        -------
        MDP
            That model with the learnt reward.
        """
        if self.weights is None:
            raise InputError(_NO_REWARD)
        other = FeatureMDP.of(stationary_model(mdp), features, self.discount)
        weights = self.weights
        if features is None and other.names.isin(weights.index).all():  # it may have fewer states
            weights = weights.loc[other.names]
        unshared = other.names.symmetric_difference(weights.index, sort=False).tolist()
        if unshared:
            raise InputError(
                f"give features= with the columns that were learnt from; {unshared[0]!r} is in "
                "only one of the two"
            )
        return mdp_of(other.with_reward(weights.loc[other.names].to_numpy()))

    def certificate(self) -> Certificate:
        """Check that the policy has the stated features, and is the best for its method.

        Returns
        -------
        Certificate
            What was checked, and whether it holds.
        """
        mdp, solution = self._feature_mdp, self._solution
        matched = self.match["matched"].to_numpy()
        has_features = certificates.check_features(mdp, solution.probabilities, matched)
        if not has_features:
            return has_features
        if self.weights is not None:
            solution = dataclasses.replace(solution, weights=self.weights.to_numpy())
        return certificates.check_match(mdp.centred(solution.target)[0], solution)

    def verify(self) -> bool:
        """Check the arithmetic of the match.

        Returns
        -------
        bool
            Whether ``certificate()`` passes.
        """
        return bool(self.certificate())

    def overview(self) -> pd.DataFrame:
        """Give the table that is printed above the description.

        Returns
        -------
        DataFrame
            The ``match``, beside any ``weights``.
        """
        table = self.match if self.weights is None else self.match.join(self.weights)
        return table.reset_index()

    def describe(self) -> str:
        """Say how near the match is, and what follows from that.

        Returns
        -------
        str
            Two sentences.
        """
        return (
            "This policy matches the demonstrators' features to a distance of "
            f"{self.mismatch:.3g}. Under a reward that is linear in them, it earns what the "
            "average demonstrator does, to within that times the weights' length."
        )

    def plot(self, *, width: int | None = None, ax: "AxesLike | None" = None) -> "Figure":
        """Draw the match, and the reward and policy on a grid if the states form one.

        Parameters
        ----------
        width : int, optional
            The length of a row, if states are numbered. Otherwise a grid needs states that are
            named by row and column, such as ``r2c6``.
        ax : Axes or sequence of Axes, optional
            Where to draw. There are two panels if there is a grid or a reward, and else one.

        Returns
        -------
        Figure
            The figure that was drawn in.
        """
        return plotting.plot_imitation(
            self._feature_mdp, self._solution.probabilities, self.weights, self.match, width, ax
        )

    def _details(self) -> Json:
        return {
            "method": self.method,
            "discount": self.discount,
            "weights": self.weights,
            "match": self.match.to_dict("index"),
            "mismatch": self.mismatch,
            "policy": text_records(self.table),
            "certificate": self.certificate().to_dict(),
        }

    @cached_property
    def _plan(self) -> Plan:
        unrewarded = self._feature_mdp.with_reward(np.zeros(len(self.match)))
        task = PlanningTask(unrewarded, self.discount, None)
        policy = TabularPolicy([self._solution.probabilities])
        return planner.evaluated_plan(task, policy)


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
    """Find a policy whose discounted feature expectations match those of logged trajectories.

    Parameters
    ----------
    trajectories : DataFrame
        The columns ``step``, ``state`` and ``action``, with ``agent``, ``episode`` or both, and
        perhaps ``next_state``.
    features : DataFrame or array, optional
        A row for each state, or for each state and action. By default each state is a feature.
    mdp : MDP or DataFrame, optional
        The transitions, as a model or as its table without rewards. By default they are estimated.
    discount : float, default 0.95
        The weight of the next step, strictly between 0 and 1.
    method : {"max-entropy", "max-margin", "projection", "occupancy"}, default "max-entropy"
        Maximum causal entropy, which alone learns a reward; the two forms of apprenticeship
        learning; or one linear program over occupancy measures.
    complete : bool, default False
        Whether every trajectory is whole. Otherwise one that reaches no end counts as censored.
    ridge : float, default 0.01
        For ``max-entropy``, the precision of a normal prior on the weights of the features divided
        by their ranges.
    tolerance : float, optional
        When to stop, as a share of a feature's range over 1 - discount. Each method has a default.
    solver : str, optional
        The solver for ``max-margin`` or ``occupancy``.

    Returns
    -------
    Imitation
        The policy, how well it matches, and any ``weights``.

    References
    ----------
    Ziebart, *Modeling Purposeful Adaptive Behavior with the Principle of Maximum Causal Entropy*.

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
    if solver is not None and method in ("max-entropy", "projection"):
        raise InputError(f"the method {method!r} solves no program, so it takes no solver")
    log, feature_mdp, observed = _observe(trajectories, features, mdp, discount, complete)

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
    warnings = (*solution.warnings, *_mismatch_notes(match, feature_mdp))
    warn(*warnings)
    return Imitation(
        method=method,
        match=match,
        weights=weights,
        notes=(*log.model.notes, *log.warnings, *observed.notes, *solution.notes, *warnings),
        _feature_mdp=feature_mdp,
        _solution=solution,
    )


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
    _, feature_mdp, observed = _observe(trajectories, features, mdp, discount, complete)
    return observed.table(feature_mdp.names)


def _observe(
    trajectories: pd.DataFrame,
    features: "TableLike | None",
    mdp: MDP | pd.DataFrame | None,
    discount: float,
    is_complete: bool,
) -> tuple[TrajectoryLog, FeatureMDP, ObservedFeatures]:
    if mdp is None and features is not None and not isinstance(features, pd.DataFrame):
        values = arrays.floats(features, "features")  # its places are the log's numbers
        if values.ndim not in (2, 3):
            raise InputError(f"features must be S × d or S × A × d, not {values.shape}")
        levels = pd.MultiIndex.from_product([range(size) for size in values.shape[:-1]])
        features = pd.DataFrame(values.reshape(len(levels), -1), levels)
    log = TrajectoryLog.of(trajectories, mdp, is_complete)
    feature_mdp = FeatureMDP.of(log.model, features, discount)
    warn(*log.warnings)
    return log, feature_mdp, observe_features(log, feature_mdp, is_complete)


def _mismatch_notes(match: pd.DataFrame, mdp: FeatureMDP) -> tuple[str, ...]:
    allowed = 4 * match["error"].fillna(np.inf) + 0.02 * mdp.ranges / (1 - mdp.discount)
    missed = match.index[(match["matched"] - match["observed"]).abs() > allowed]
    if missed.empty:
        return ()
    return (
        f"The policy misses {', '.join(map(str, missed[:4]))} by more than sampling explains. The "
        "model may be wrong, or trajectories may end where it does not.",
    )
