"""Deploying a reward: a simulated agent, and the reading of what any environment returns."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.incentives.agent import Agent
from multiagentic.incentives.climbing import Population
from multiagentic.incentives.fitting import columns
from multiagentic.incentives.rewards import Reward
from multiagentic.incentives.setting import Setting
from multiagentic.models import SCM
from multiagentic.models.causal.graphs import node_index
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.arrays import Floats, Seed

_FEWEST_ROWS = 30


def simulated_agent(
    scm: SCM, *, agent: Agent | None = None, rows: int | None = None, rng: Seed = None
) -> Callable[[Any], Any]:
    """An environment: it takes a reward, lets the agent respond, and returns new ``rows``.

    Without ``rows`` it returns exact means, which needs a linear model and a linear reward.
    """
    if not isinstance(scm, SCM):
        raise InputError("a simulated agent needs one model, such as fit.scm()")
    generator = arrays.generator(rng)
    count = None if rows is None else arrays.whole(rows, "rows")
    setting = Setting(scm, agent, rng=generator)
    moves, spreads, index = setting.moves, setting.predictors.spreads, node_index(scm.nodes)

    def deploy(given: Any) -> Any:
        if isinstance(given, str) and given == "best":
            raise InputError("to deploy the best reward, give reward_hacking(scm, 'best').reward")
        reward = setting.predictors.read(given)
        if setting.is_linear and reward.weights is not None:
            slopes, shift = setting.slopes(setting.vector(reward)), np.zeros((len(index), 1))
            shift[moves.places] = moves.best(slopes[moves.places], setting.goal)
            if not count:
                return pd.Series((setting.stack.means + setting.stack.forward(shift))[:, 0], index)
            return scm.simulate(count, shift=pd.Series(shift[:, 0], index), rng=generator)
        if not count:
            raise InputError("exact means need a linear model and a linear reward; give rows=")
        trained, fresh = (
            Population(scm, scm._draw(size, generator), moves, spreads) for size in (20_000, count)
        )
        return pd.DataFrame(fresh.after(trained.respond(reward).act(fresh.before)))[list(index)]

    return deploy


@dataclass(frozen=True, eq=False)
class Sample:
    """Means and covariance of ``count`` rows. Exact means count as infinitely many."""

    mean: Floats
    covariance: Floats
    count: float

    @classmethod
    def of(cls, values: Floats, what: str) -> "Sample":
        if values.shape[1] < _FEWEST_ROWS or np.isnan(values).any():
            raise InputError(f"{what} needs {_FEWEST_ROWS} rows or more, with no missing value")
        return cls(values.mean(axis=1), np.atleast_2d(np.cov(values)), values.shape[1])

    @property
    def error(self) -> Floats:
        """The covariance of the means."""
        return self.covariance / self.count


def observe(
    environment: Callable[[Reward], Any],
    reward: Reward,
    nodes: Sequence[Hashable],
    expand: Callable[[Floats], Floats] | None = None,
) -> Sample:
    """One episode. ``expand`` adds features to the nodes' rows."""
    found, what = environment(reward), "the environment's answer"
    if isinstance(found, pd.DataFrame):
        values = columns(found, nodes, what)
        return Sample.of(expand(values) if expand else values, what)
    if expand:
        raise InputError("smooth=True needs an environment that returns rows")
    none = np.broadcast_to(0.0, (len(nodes), len(nodes)))
    return Sample(exact_means(found, nodes, what), none, np.inf)


def exact_means(found: Any, nodes: Sequence[Hashable], what: str) -> Floats:
    if isinstance(found, pd.Series):
        found = dict(zip(found.index, found.tolist(), strict=True))
    if not isinstance(found, Mapping) or not set(nodes) <= set(found.keys()):
        raise InputError(f"{what} must be a DataFrame of rows, or map every node to its exact mean")
    return arrays.vector([found[node] for node in nodes], what, size=len(nodes))
