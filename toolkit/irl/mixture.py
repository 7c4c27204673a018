"""The policy of an agent drawn at random from a like-minded crowd, and the paper's bounds on it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from multiagentic.irl.feature_mdp import FeatureMDP, stationary_model
from multiagentic.models import MDP
from multiagentic.models.decisions import simulation
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.ragged import Indices
from multiagentic.models.decisions.stage import require_moderate
from multiagentic.models.decisions.tabular import TabularModel
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.aliases import ByName, TableLike
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Json, Result

MOST_AGENTS = 100_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mixture(Result):
    """The policy that follows one agent, drawn at random, for a whole episode.

    Attributes
    ----------
    value : float
        The mean of ``values``.
    error : float
        Its standard error; NaN for a single agent.
    optimum : float
        The value of the best policy for the true weights.
    bound : float
        Theorem 61's bound on the expected ``gap``.
    values : Series
        The value of each agent's own policy under the true weights.
    """

    value: float
    error: float
    optimum: float
    bound: float
    values: pd.Series
    _model: TabularModel
    _policies: list[Indices]

    @property
    def gap(self) -> float:
        """What the mixture loses against the ``optimum``."""
        return self.optimum - self.value

    def simulate(self, horizon: int, *, rng: Seed = None) -> pd.DataFrame:
        """Draw one trajectory from each agent.

        Parameters
        ----------
        horizon : int
            The most steps in a trajectory.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        DataFrame
            A log for ``inverse_rl``.
        """
        horizon = arrays.whole(horizon, "the horizon")
        generator = arrays.generator(rng)
        if horizon * len(self._policies) > simulation.MOST_STEPS:
            raise InputError(
                f"agents × horizon is past the limit of {simulation.MOST_STEPS:,} steps"
            )
        logs = [
            simulation.simulate(self._model, TabularPolicy([policy]), 1, horizon, generator)
            for policy in self._policies
        ]
        agents = self.values.index.repeat([len(log) for log in logs])
        log = pd.concat(logs, ignore_index=True).drop(columns="reward").assign(episode=agents)
        return log.rename(columns={"episode": "agent"})

    def describe(self) -> str:
        """Say what following a random agent earns.

        Returns
        -------
        str
            Its value beside the optimum.
        """
        return (
            f"Following one of {len(self.values):,} agents at random earns {self.value:.6g}, "
            f"against an optimum of {self.optimum:.6g}."
        )

    def _details(self) -> Json:
        return {
            "value": self.value,
            "optimum": self.optimum,
            "gap": self.gap,
            "bound": self.bound,
            "error": self.error,
        }


class Demonstrations(NamedTuple):
    """The number of ``agents``, and the ``length`` of each one's trajectory."""

    agents: int
    length: int


@accepts_polars
def uniform_mixture(
    mdp: MDP | pd.DataFrame,
    features: "TableLike | None",
    weights: ByName,
    *,
    sigma: float | None = None,
    agents: "int | TableLike" = 100,
    discount: float = 0.95,
    rng: Seed = None,
) -> Mixture:
    """Find what is lost if each episode follows a random agent, optimal for its own weights.

    Parameters
    ----------
    mdp : MDP or DataFrame
        The transitions, as a model or as its table without rewards.
    features : DataFrame, array or None
        A row for each state, or for each state and action. With None each state is a feature.
    weights : array, mapping or Series
        The true reward for a unit of each feature.
    sigma : float, optional
        The standard deviation of the normal noise that a drawn agent adds to every weight.
    agents : int, DataFrame or array, default 100
        How many agents to draw; or, without ``sigma``, a row of weights for each.
    discount : float, default 0.95
        The weight of the next step, strictly between 0 and 1.
    rng : int or Generator, optional
        The source of randomness.

    Returns
    -------
    Mixture
        Its ``value``, its ``gap`` to the optimum, and the theorem's ``bound`` on that.

    References
    ----------
    Yan, *Machine Learning for Our Multi-agentic World*, chapter 10.

    Examples
    --------
    Two of three agents prefer the first action, which alone is truly rewarded.

    >>> mdp = MDP([[[1.0], [1.0]]], [[0, 0]])
    >>> features = [[[1, 0], [0, 1]]]
    >>> crowd = uniform_mixture(mdp, features, [1, 0], agents=[[2, 0], [1, 0], [0, 1]])
    >>> round(crowd.value, 2), round(crowd.optimum, 2)
    (13.33, 20.0)
    """
    feature_mdp = FeatureMDP.of(stationary_model(mdp), features, discount)
    names = feature_mdp.names
    true = arrays.vector(arrays.by_label(weights, names, "weights"), "weights", size=len(names))
    agent_weights = _agent_weights(agents, sigma, true, names, rng)
    largest_feature = max(
        abs(feature_mdp.pair_features).max(), abs(feature_mdp.terminal_features).max()
    )
    every_weight = require_moderate(np.vstack([true, agent_weights]), "a weight")
    require_moderate(largest_feature * every_weight, "a weight times a feature")

    reward = feature_mdp.features @ true
    policies, earned = [], []
    for own in agent_weights:
        policy = feature_mdp.optimal_policy(own)
        policies.append(np.flatnonzero(policy).astype(np.int32))
        earned.append(feature_mdp.occupancy(policy) @ reward)
    index = agents.index if isinstance(agents, pd.DataFrame | pd.Series) else None
    values = pd.Series(earned, index, name="value")
    if sigma is None:
        noise = np.sqrt(np.mean((agent_weights - true) ** 2))
    else:
        noise = _normal_noise_bound(float(sigma), len(names))
    return Mixture(
        value=float(values.mean()),
        error=float(values.sem()),
        optimum=float(feature_mdp.occupancy(feature_mdp.optimal_policy(true)) @ reward),
        bound=float(2 * len(names) * largest_feature * noise / (1 - feature_mdp.discount)),
        values=values,
        _model=feature_mdp.model,
        _policies=policies,
    )


def demonstrations_needed(
    features: int, *, discount: float = 0.95, epsilon: float = 1.0, delta: float = 0.05
) -> Demonstrations:
    """Give Theorem 60's number of agents, and of steps from each.

    With them, a policy that matches the log to ``epsilon`` / 3 is within ``epsilon`` of the uniform
    mixture's value, with probability 1 - ``delta``. The true weights must have length at most 1.

    Parameters
    ----------
    features : int
        The number of features, each between -1 and 1.
    discount : float, default 0.95
        The weight of the next step.
    epsilon : float, default 1.0
        The error in value that is allowed.
    delta : float, default 0.05
        The probability of a larger one.

    Returns
    -------
    named tuple
        The number of ``agents``, and the ``length`` of each one's trajectory.

    References
    ----------
    Yan, *Machine Learning for Our Multi-agentic World*, chapter 10.
    """
    size = arrays.whole(features, "features")
    per_step = 1 - arrays.share(discount, "the discount")
    epsilon = arrays.number(epsilon, "epsilon", 1e-12, 1e12)
    confidence = math.log(2) - math.log(arrays.share(delta, "delta"))
    agents = 72 * confidence * size / (epsilon * per_step) ** 2
    length = math.log(per_step * epsilon / (3 * math.sqrt(size)), discount)
    return Demonstrations(math.ceil(agents), max(1, math.ceil(length)))


def _agent_weights(
    agents: "int | TableLike", sigma: float | None, true: Floats, names: pd.Index, rng: Seed
) -> Floats:
    """A row for each agent, drawn or as given."""
    is_drawn = np.ndim(agents) == 0
    if is_drawn == (sigma is None):
        raise InputError("give sigma to draw agents, or a table of their weights, but not both")
    count = arrays.whole(agents, "agents") if is_drawn else np.shape(agents)[0]
    if count > MOST_AGENTS:
        raise InputError(f"there may be up to {MOST_AGENTS:,} agents")
    if is_drawn:
        deviation = magnitudes.nonnegative(sigma, "sigma")
        return true + arrays.generator(rng).normal(0, deviation, (count, len(names)))
    if isinstance(agents, pd.DataFrame) and set(agents.columns) == set(names):
        agents = agents[names]
    weights = arrays.matrix(agents, "agents", len(names))
    if not len(weights):
        raise InputError("there must be at least one agent")
    return np.asarray(weights)


def _normal_noise_bound(sigma: float, size: int) -> float:
    """The bracket of §10.9, where a squared normal has u = σ², ν = 2σ² and b = 4σ²."""
    middle = np.sqrt(2 * np.pi / size) * (special.ndtr(np.sqrt(size) / 2) - 0.5)
    return float(sigma * (1 + middle + 4 / size * np.exp(-size / 8)))
