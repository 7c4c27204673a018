"""What a search for a matching policy found, and checks of it that only use the planner."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from multiagentic.irl.features import Chain, World
from multiagentic.models.decisions.policies import TabularPolicy
from multiagentic.planning.task import PlanningTask
from multiagentic.solvers import Certificate
from multiagentic.solvers.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class Found:
    """A policy's ``chances`` by pair, and the ``weights`` of a reward that proves it best.

    A nearest match is nearest to ``target`` in the norm of this ``order``. The most random policy
    has no order, and its ``target`` allows for the prior's pull.
    """

    chances: Floats
    weights: Floats
    target: Floats
    order: int | None
    tolerance: float
    remarks: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()


def check_features(world: World, chances: Floats, matched: Floats) -> Certificate:
    """Evaluates the policy backward for a random reward, which must bring what was matched."""
    weights = np.random.default_rng(0).standard_normal(len(matched)) / world.units
    solved = PlanningTask(world.rewarded(weights), world.discount, None).evaluate(
        TabularPolicy([chances])
    )
    fault = abs(world.model.start @ solved.values - weights @ matched)
    ok = fault <= solved.error + 1e-7 * (1 + np.abs(weights) @ np.abs(matched))
    return Certificate(bool(ok), "formula", f"the policy has the stated features, to {fault:.1g}")


def check_match(world: World, found: Found) -> Certificate:
    """No policy outdoes the optimum of the proving reward, which bounds how near any can come."""
    visits, rest = Chain(world, found.chances).visits(world.model.start), 1 - world.discount
    matched = visits @ world.features
    distance = np.linalg.norm((matched - found.target) * rest / world.units, found.order)
    best = PlanningTask(
        world.rewarded(found.weights), world.discount, None, float(not found.order)
    ).solve()
    most, slack = world.model.start @ best.values, found.tolerance + 1e-7
    if not found.order:
        lost = most - found.weights @ matched + special.xlogy(visits, found.chances + 1e-300).sum()
        if lost > best.error + 1e-7 * (1 / rest + abs(most)):
            return Certificate(False, "optimality", "the policy does not follow from the weights")
        detail = f"the policy follows from the weights, where the gradient is {distance:.1g}"
        return Certificate(bool(distance <= slack), "optimality", detail)
    length = np.linalg.norm(found.weights * world.units / rest, 2 if found.order == 2 else np.inf)
    nearer = distance - max(0.0, float(found.weights @ found.target - most) / max(float(length), 1))
    detail = f"no policy comes nearer by more than {max(nearer, 0):.1g} of the features' ranges"
    return Certificate(bool(nearer <= slack + best.error), "optimality", detail)
