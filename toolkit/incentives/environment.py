"""Deploying a reward: a simulated agent, and the reading of what any environment returns."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from multiagentic.incentives.agent import Agent
from multiagentic.incentives.best_response import BestResponseSolver
from multiagentic.incentives.fitting import columns
from multiagentic.incentives.frank_wolfe import SampleAverageProblem
from multiagentic.incentives.rewards import Reward, RewardLike
from multiagentic.models import SCM
from multiagentic.models.causal.graphs import NumbersByNode, node_index
from multiagentic.models.causal.scm import draw_noise
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.frames import as_pandas

# It deploys a reward, and gives the rows that follow or their exact means by node.
Environment: TypeAlias = Callable[[Reward], pd.DataFrame | NumbersByNode]

_FEWEST_ROWS = 30


def simulated_agent(
    scm: SCM, *, agent: Agent | None = None, rows: int | None = None, rng: Seed = None
) -> Callable[[RewardLike], pd.DataFrame | pd.Series]:
    """Make an environment in which an agent best responds to any reward that is deployed.

    Parameters
    ----------
    scm : SCM
        One causal model, such as ``fit.scm()``.
    agent : Agent, optional
        What it can change and at what cost; by default every node, within ½‖a‖² ≤ 1.
    rows : int, optional
        How many rows each episode gives. Without it they are exact means, which needs a linear
        model and a linear reward.
    rng : int or Generator, optional
        The source of randomness.

    Returns
    -------
    callable
        It takes a reward, as for `reward_hacking`, and returns a DataFrame of new rows or a Series
        of means.

    Examples
    --------
    >>> from multiagentic.models import LinearSCM
    >>> scm = LinearSCM({("skill", "R"): 1, ("R", "rating"): 1})
    >>> simulated_agent(scm)({"rating": 1}).round(3).to_dict()
    {'skill': 1.0, 'R': 1.0, 'rating': 2.0}
    """
    if not isinstance(scm, SCM):
        raise InputError("a simulated agent needs one model, such as fit.scm()")
    generator = arrays.generator(rng)
    count = None if rows is None else arrays.whole(rows, "rows")
    responses = BestResponseSolver(scm, agent, rng=generator)
    action_set = responses.action_set
    stds = responses.predictors.stds
    index = node_index(scm.nodes)

    def deploy(given: RewardLike) -> pd.DataFrame | pd.Series:
        if isinstance(given, str) and given == "best":
            raise InputError("to deploy the best reward, give reward_hacking(scm, 'best').reward")
        reward = responses.predictors.read(given)
        if responses.is_linear and reward.weights is not None:
            gradient = responses.gradient(responses.vector(reward))
            shift = np.zeros((len(index), 1))
            shift[action_set.positions] = action_set.best_response(
                gradient[action_set.positions], responses.outcome_gradient
            )
            if not count:
                return pd.Series(
                    (responses.stack.means + responses.stack.forward(shift))[:, 0], index
                )
            return scm.simulate(count, shift=pd.Series(shift[:, 0], index), rng=generator)
        if not count:
            raise InputError("exact means need a linear model and a linear reward; give rows=")
        trained, fresh = (
            SampleAverageProblem(scm, draw_noise(scm, size, generator), action_set, stds)
            for size in (20_000, count)
        )
        return pd.DataFrame(fresh.after(trained.respond(reward).act(fresh.before)))[list(index)]

    return deploy


@dataclass(frozen=True, eq=False)
class SampleMoments:
    """Means and covariance of ``count`` rows. Exact means count as infinitely many."""

    mean: Floats
    covariance: Floats
    count: float

    @classmethod
    def of(cls, values: Floats, what: str) -> "SampleMoments":
        require_enough_rows(values, what)
        return cls(values.mean(axis=1), np.atleast_2d(np.cov(values)), values.shape[1])

    @property
    def error(self) -> Floats:
        """The covariance of the means."""
        return self.covariance / self.count


def require_enough_rows(values: Floats, what: str) -> None:
    if values.shape[1] < _FEWEST_ROWS or np.isnan(values).any():
        raise InputError(f"{what} needs {_FEWEST_ROWS} rows or more, with no missing value")


def observe(
    environment: Environment,
    reward: Reward,
    nodes: Sequence[Hashable],
    expand: Callable[[Floats], Floats] | None = None,
) -> SampleMoments:
    """One episode. ``expand`` adds features to the nodes' rows."""
    found = as_pandas(environment(reward))
    what = "the environment's answer"
    if isinstance(found, pd.DataFrame):
        values = columns(found, nodes, what)
        return SampleMoments.of(expand(values) if expand else values, what)
    if expand:
        raise InputError("smooth=True needs an environment that returns rows")
    none = np.broadcast_to(0.0, (len(nodes), len(nodes)))
    return SampleMoments(exact_means(found, nodes, what), none, np.inf)


def exact_means(found: Any, nodes: Sequence[Hashable], what: str) -> Floats:
    if isinstance(found, pd.Series):
        found = dict(zip(found.index, found.tolist(), strict=True))
    if not isinstance(found, Mapping) or not set(nodes) <= set(found.keys()):
        raise InputError(f"{what} must be a DataFrame of rows, or map every node to its exact mean")
    return arrays.vector([found[node] for node in nodes], what, size=len(nodes))
