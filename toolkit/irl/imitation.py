"""One policy, and where it can be known a reward, from many demonstrators' trajectories."""

import dataclasses
import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from multiagentic.irl import checking, entropy, expectations, matching
from multiagentic.irl.features import Chain, World, dynamics
from multiagentic.irl.logs import Log
from multiagentic.models import MDP
from multiagentic.models.decisions.mdp import mdp_of
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.planning import Plan, planner
from multiagentic.planning.result import text_records
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import Certificate, InputError, ResultWarning, arrays

TOLERANCES = {"max-entropy": 1e-6, "max-margin": 1e-4, "projection": 2e-3, "occupancy": 0.0}
_NO_REWARD = "Only the method 'max-entropy' learns a reward"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Imitation:
    """A policy that matches the demonstrators' features, and perhaps the reward behind it.

    ``match`` has each feature's ``observed`` expectation, its standard ``error``, and what the
    policy ``matched``. ``weights`` are None unless the method is ``max-entropy``.
    """

    method: str
    match: pd.DataFrame
    weights: pd.Series | None
    notes: tuple[str, ...]
    _world: World
    _found: checking.Found

    @property
    def mismatch(self) -> float:
        """The Euclidean distance between the observed and the matched: Definition 44's ε."""
        return math.hypot(*(self.match["matched"] - self.match["observed"]))

    @property
    def discount(self) -> float:
        """The discount under which the features were matched."""
        return self._world.discount

    @cached_property
    def mdp(self) -> MDP:
        """The model with the reward that was learnt, for ``plan``. It starts where the log does."""
        if self.weights is not None:
            return mdp_of(self._world.rewarded(self.weights.to_numpy()))
        warnings.warn(note := f"{_NO_REWARD}, so this model's are 0.", ResultWarning, stacklevel=3)
        return mdp_of(
            dataclasses.replace(self._world.rewarded(np.zeros(len(self.match))), notes=(note,))
        )

    def rewarded(self, mdp: MDP | pd.DataFrame, *, features: Any = None) -> MDP:
        """Another model, such as one with a road closed, under the reward that was learnt.

        ``mdp`` and its ``features`` are as for ``inverse_rl``. It keeps its own start and costs.
        """
        if self.weights is None:
            raise InputError(_NO_REWARD)
        world, known = World.of(dynamics(mdp), features, self.discount), self.weights
        if features is None and world.names.isin(known.index).all():  # it may have fewer states
            known = known.loc[world.names]
        if len(odd := world.names.symmetric_difference(known.index, sort=False)):
            raise InputError(
                f"give features= with the columns that were learnt from; {odd.tolist()[0]!r} is in "
                "only one of the two"
            )
        return mdp_of(world.rewarded(known.loc[world.names].to_numpy()))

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
        """By state and action: the probability, discounted visits and any learnt reward."""
        table = self._plan.table.drop(columns="value")
        if self.weights is not None:
            rewards = self._world.by_pair @ self.weights.to_numpy()
            table["reward"] = rewards[self._found.chances > 0]
        return table

    def certificate(self) -> Certificate:
        """Checks that the policy has the stated features, and is the best for its method."""
        world, found = self._world, self._found
        stated = checking.check_features(world, found.chances, self.match["matched"].to_numpy())
        if self.weights is not None:
            found = dataclasses.replace(found, weights=self.weights.to_numpy())
        return checking.check_match(world.centred(found.target)[0], found) if stated else stated

    def verify(self) -> bool:
        """Whether ``certificate()`` passes."""
        return bool(self.certificate())

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON."""
        match = self.match.astype(object).where(self.match.notna(), None)
        return {
            "method": self.method,
            "discount": self.discount,
            "weights": None if self.weights is None else self.weights.rename(str).to_dict(),
            "match": {str(name): row for name, row in match.to_dict("index").items()},
            "mismatch": self.mismatch,
            "policy": text_records(self.table),
            "certificate": self.certificate().to_dict(),
            "notes": list(self.notes),
        }

    def plot(self, *, width: int | None = None) -> Any:
        """The match; and the reward and policy on a grid, if states are named by row and column
        or are numbers along rows of this ``width``.
        """
        from multiagentic.irl import pictures

        return pictures.imitation(self._world, self._found.chances, self.weights, self.match, width)

    def __repr__(self) -> str:
        return f"<Imitation by {self.method}: features matched to {self.mismatch:.3g}>"

    @cached_property
    def _plan(self) -> Plan:
        task = PlanningTask(self._world.rewarded(np.zeros(len(self.match))), self.discount, None)
        return planner.evaluated_plan(task, TabularPolicy([self._found.chances]))


def inverse_rl(
    trajectories: pd.DataFrame,
    *,
    features: Any = None,
    mdp: MDP | pd.DataFrame | None = None,
    discount: float = 0.95,
    method: str = "max-entropy",
    complete: bool = False,
    ridge: float = 0.01,
    tolerance: float | None = None,
    solver: str | None = None,
) -> Imitation:
    """A policy whose discounted features match those of the logged trajectories.

    The log has the columns ``step``, ``state`` and ``action``, with ``agent``, ``episode`` or both.
    ``features`` is a table by state, or by state and action; by default each state is one. ``mdp``
    gives the transitions, as a model or as its table without rewards; they are otherwise estimated.
    A trajectory that does not reach an end counts as cut short, unless the log is ``complete``.

    ``method`` is ``max-entropy``, ``max-margin``, ``projection`` or ``occupancy``. ``ridge`` is the
    precision of a prior on the first one's weights, for features divided by their ranges.
    ``tolerance`` is a share of a feature's range over 1 - discount.
    """
    default = TOLERANCES[arrays.choice(method, "method", TOLERANCES)]
    goal = default if tolerance is None else arrays.number(tolerance, "the tolerance", 1e-10, 1)
    ridge = arrays.number(ridge, "the ridge", 1e-12, 1e12)
    if solver is not None and method in ("max-entropy", "projection"):
        raise InputError(f"the method {method!r} solves no program, so it takes no solver")
    log, world, target = _read(trajectories, features, mdp, discount, complete)
    near, means = world.centred(target.means)
    weights = None
    if method == "max-entropy":
        found = entropy.fit(near, means, ridge / len(log.agent), goal)
        weights = pd.Series(found.weights, world.names, name="weight", copy=True)
    elif method == "occupancy":
        found = matching.exact(near, means, solver)
    else:
        found = matching.apprentice(near, means, method, goal, solver)
    matched = Chain(world, found.chances).visits(world.model.start) @ world.features
    faults = found.faults
    match = _table(world, target).assign(matched=matched)
    allowed = 4 * np.nan_to_num(target.errors, nan=np.inf) + 0.02 * world.units / (1 - discount)
    if len(far := world.names[np.abs(matched - target.means) > allowed]):
        faults += (
            f"The policy misses {', '.join(map(str, far[:4]))} by more than sampling explains. The "
            "model may be wrong, or trajectories may end where it does not.",
        )
    for fault in faults:
        warnings.warn(fault, ResultWarning, stacklevel=2)
    notes = (*world.model.notes, *log.faults, *target.notes, *found.remarks, *faults)
    return Imitation(
        method=method, match=match, weights=weights, notes=notes, _world=world, _found=found
    )


def feature_expectations(
    trajectories: pd.DataFrame,
    *,
    features: Any = None,
    mdp: MDP | pd.DataFrame | None = None,
    discount: float = 0.95,
    complete: bool = False,
) -> pd.DataFrame:
    """Each feature's ``observed`` discounted total for the average agent, and its ``error``.

    The arguments are as for ``inverse_rl``.
    """
    return _table(*_read(trajectories, features, mdp, discount, complete)[1:])


def _read(
    table: Any, features: Any, mdp: MDP | pd.DataFrame | None, discount: float, is_complete: bool
) -> tuple[Log, World, expectations.Target]:
    if mdp is None and features is not None and not isinstance(features, pd.DataFrame):
        values = arrays.floats(features, "features")  # its places are the log's numbers
        if values.ndim not in (2, 3):
            raise InputError(f"features must be S × d or S × A × d, not {values.shape}")
        levels = pd.MultiIndex.from_product([range(size) for size in values.shape[:-1]])
        features = pd.DataFrame(values.reshape(len(levels), -1), levels)
    log = Log.of(table, mdp, is_complete)
    world = World.of(log.model, features, discount)
    for fault in log.faults:
        warnings.warn(fault, ResultWarning, stacklevel=3)
    return log, world, expectations.observed(log, world, is_complete)


def _table(world: World, target: expectations.Target) -> pd.DataFrame:
    return pd.DataFrame({"observed": target.means, "error": target.errors}, world.names)
