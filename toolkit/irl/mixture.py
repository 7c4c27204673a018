"""The policy of an agent drawn at random from a like-minded crowd, and the paper's bounds on it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from multiagentic.irl.features import World, dynamics
from multiagentic.models import MDP
from multiagentic.models.decisions import simulation
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.models.decisions.stage import require_moderate
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Floats, Seed

MOST_AGENTS = 100_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mixture:
    """The policy that follows one agent, drawn at random, for a whole episode.

    ``values`` are those of the agents' own policies under the true weights, ``value`` is their mean
    and ``error`` its standard error. ``bound`` is Theorem 61's on the expected ``gap``.
    """

    value: float
    error: float
    optimum: float
    bound: float
    values: pd.Series
    _world: World
    _policies: list[Any]

    @property
    def gap(self) -> float:
        """What the mixture loses against the ``optimum``."""
        return self.optimum - self.value

    def simulate(self, horizon: int, *, rng: Seed = None) -> pd.DataFrame:
        """A log for ``inverse_rl``: one trajectory of up to so many steps from each agent."""
        horizon, generator = arrays.whole(horizon, "the horizon"), arrays.generator(rng)
        if horizon * len(self._policies) > simulation.MOST_STEPS:
            raise InputError(
                f"agents × horizon is past the limit of {simulation.MOST_STEPS:,} steps"
            )
        logs = [
            simulation.simulate(self._world.model, TabularPolicy([one]), 1, horizon, generator)
            for one in self._policies
        ]
        agents = self.values.index.repeat([len(log) for log in logs])
        log = pd.concat(logs, ignore_index=True).drop(columns="reward").assign(episode=agents)
        return log.rename(columns={"episode": "agent"})

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON."""
        found = {name: getattr(self, name) for name in ("value", "optimum", "gap", "bound")}
        return found | {"error": None if np.isnan(self.error) else self.error}

    def __repr__(self) -> str:
        return f"<Mixture of {len(self.values):,}: value {self.value:.6g} of {self.optimum:.6g}>"


class Demonstrations(NamedTuple):
    agents: int
    length: int


def uniform_mixture(
    mdp: MDP | pd.DataFrame,
    features: Any,
    weights: Any,
    *,
    sigma: float | None = None,
    agents: Any = 100,
    discount: float = 0.95,
    rng: Seed = None,
) -> Mixture:
    """What is lost if each episode follows a random agent, who is optimal for its own weights.

    ``agents`` is a table with a row of weights for each, or how many to draw by adding normal noise
    of deviation ``sigma`` to the true ``weights``. ``mdp`` and ``features`` are as for
    ``inverse_rl``.
    """
    world = World.of(dynamics(mdp), features, discount)
    size = len(world.names)
    true = arrays.vector(arrays.by_label(weights, world.names, "weights"), "weights", size=size)
    if (is_drawn := np.ndim(agents) == 0) == (sigma is None):
        raise InputError("give sigma to draw agents, or a table of their weights, but not both")
    if (arrays.whole(agents, "agents") if is_drawn else len(agents)) > MOST_AGENTS:
        raise InputError(f"there may be up to {MOST_AGENTS:,} agents")
    if is_drawn:
        spread = magnitudes.nonnegative(sigma, "sigma")
        agents = true + arrays.generator(rng).normal(0, spread, (int(agents), size))
    elif isinstance(agents, pd.DataFrame) and set(agents.columns) == set(world.names):
        agents = agents[world.names]
    if not len(own := arrays.matrix(agents, "agents", size)):
        raise InputError("there must be at least one agent")
    largest = max(abs(world.by_pair).max(), abs(world.at_end).max())
    weighty = require_moderate(np.vstack([true, own]), "a weight")
    require_moderate(largest * weighty, "a weight times a feature")
    reward, policies, values = world.features @ true, [], []
    for policy, visits in map(world.best, own):
        policies.append(np.flatnonzero(policy).astype(np.int32))
        values.append(visits @ reward)
    found = pd.Series(values, getattr(agents, "index", None) if hasattr(agents, "iloc") else None)
    noise = _normal_noise(spread, size) if is_drawn else np.sqrt(np.mean((own - true) ** 2))
    return Mixture(
        value=float(found.mean()),
        error=float(found.sem()),
        values=found.rename("value"),
        optimum=float(world.best(true)[1] @ reward),
        _world=world,
        _policies=policies,
        bound=float(2 * size * largest * noise / (1 - world.discount)),
    )


def demonstrations_needed(
    features: int, *, discount: float = 0.95, epsilon: float = 1.0, delta: float = 0.05
) -> Demonstrations:
    """Theorem 60's number of agents, and of steps from each.

    With them, a policy that matches the log to ``epsilon`` / 3 is within ``epsilon`` of the uniform
    mixture's value, with probability 1 - ``delta``. It assumes so many ``features``, each
    between -1 and 1, and true weights of length at most 1.
    """
    size, rest = arrays.whole(features, "features"), 1 - arrays.share(discount, "the discount")
    epsilon = arrays.number(epsilon, "epsilon", 1e-12, 1e12)
    agents = (
        72 * (math.log(2) - math.log(arrays.share(delta, "delta"))) * size / (epsilon * rest) ** 2
    )
    length = math.log(rest * epsilon / (3 * math.sqrt(size)), discount)
    return Demonstrations(math.ceil(agents), max(1, math.ceil(length)))


def _normal_noise(sigma: float, size: int) -> Floats:
    """The bracket of §10.9, where a squared normal has u = σ², ν = 2σ² and b = 4σ²."""
    middle = np.sqrt(2 * np.pi / size) * (special.ndtr(np.sqrt(size) / 2) - 0.5)
    return np.asarray(sigma * (1 + middle + 4 / size * np.exp(-size / 8)))
