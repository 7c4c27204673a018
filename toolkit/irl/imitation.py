"""The result of inverse reinforcement learning from trajectories."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from multiagentic.irl import certificates, plotting
from multiagentic.irl.feature_mdp import FeatureMDP, stationary_model
from multiagentic.models import MDP
from multiagentic.models.decisions.mdp import mdp_of
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.planning import Plan, planner
from multiagentic.planning.result import text_records
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import Certificate, InputError
from multiagentic.solvers.aliases import TableLike
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Json, Result, warn

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from multiagentic.plots import AxesLike

_NO_REWARD = "Only 'max-entropy' or 'likelihood' learns a reward"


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
        The reward for a unit of each feature. None unless the method learns one.
    errors : Series or None
        The weights' standard errors. None unless the method is ``likelihood``.
    actions : DataFrame
        How often each action was ``logged``, and is ``expected`` of the policy in the same states.
    log_likelihood : float
        Of the logged actions under the policy, given their states.
    notes : tuple of str
        What was assumed of the log, and any reason to doubt the match.
    """

    method: str
    match: pd.DataFrame
    weights: pd.Series | None
    errors: pd.Series | None = None
    actions: pd.DataFrame = dataclasses.field(default_factory=pd.DataFrame)
    log_likelihood: float = math.nan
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
            mdp, weights = self._feature_mdp, self.weights.to_numpy()
            state = self.probabilities.index.codes[0]
            rewards = (mdp.terminal_features @ weights)[state]
            by_pair = mdp.pair_features @ weights
            rewards[~mdp.is_terminal[state]] = by_pair[self._solution.probabilities > 0]
            table["reward"] = rewards
        return table

    @accepts_polars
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
            "actions": self.actions.to_dict("index"),
            "log_likelihood": self.log_likelihood,
            "policy": text_records(self.table),
            "certificate": self.certificate().to_dict(),
        }

    @cached_property
    def _plan(self) -> Plan:
        unrewarded = self._feature_mdp.with_reward(np.zeros(len(self.match)))
        task = PlanningTask(unrewarded, self.discount, None)
        policy = TabularPolicy([self._solution.probabilities])
        return planner.evaluated_plan(task, policy)
