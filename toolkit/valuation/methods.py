"""Run one method: exactly if the budget covers every coalition, else by sampling."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from multiagentic.credit import (
    Allocation,
    banzhaf,
    distributions,
    least_core,
    sampled_least_core,
    shapley,
)
from multiagentic.credit.sampled import MAX_SAMPLED
from multiagentic.models import Game
from multiagentic.models.games.characteristic import MAX_PLAYERS
from multiagentic.models.games.coalitions import from_bitmasks
from multiagentic.solvers import InputError, arrays, registry
from multiagentic.valuation import estimators
from multiagentic.valuation.cache import UtilityOracle
from multiagentic.valuation.estimators import ValueEstimate
from multiagentic.valuation.knn import knn_shapley

TITLES = {
    "least-core": "Egalitarian least core",
    "shapley": "Shapley value",
    "group-testing": "Group-testing Shapley",
    "leave-one-out": "Leave-one-out",
    "banzhaf": "Banzhaf value",
    "knn-shapley": "KNN-Shapley",
    "random": "Random",
}
MAX_EXACT_BY_DEFAULT = 16  # players
MAX_BUDGET = 10**7


@dataclass(frozen=True, kw_only=True)
class MethodSettings:
    """What to compute; the checks here come before any fit."""

    method: str
    n: int
    budget: int | None
    seed: int
    solver: str | None
    distribution: Any
    truncation: float

    def __post_init__(self) -> None:
        arrays.choice(self.method, "method", TITLES)
        registry.require("lp", self.solver)
        if self.truncation != 0:
            arrays.share(self.truncation, "a truncation other than 0")
        if self.max_calls > MAX_BUDGET:
            raise InputError(f"the budget is past the limit of {MAX_BUDGET:,} calls")
        if self.is_exact or self.method in ("leave-one-out", "knn-shapley", "random", "shapley"):
            return
        if self.method == "least-core":
            if self.n > MAX_SAMPLED:
                raise InputError(
                    f"the least core takes at most {MAX_SAMPLED:,} players, not {self.n:,}. Group "
                    "them, or use banzhaf or knn-shapley"
                )
            distributions.sampler(self.distribution, self.n)
        distributions.require_room(self.max_calls, self.n)

    @property
    def max_calls(self) -> int:
        """The most calls of the utility that the method may make."""
        coalition_count = (1 << min(self.n, MAX_PLAYERS + 1)) - 1
        if self.budget is None:
            wanted = coalition_count if self.n <= MAX_EXACT_BY_DEFAULT else max(5000, 10 * self.n)
            if self.method != "shapley":
                wanted = min(wanted, distributions.MAX_CELLS // max(self.n, 50))
        else:
            wanted = arrays.whole(self.budget, "budget")
        fixed_costs = {"leave-one-out": self.n + 1, "knn-shapley": 1, "random": 1}
        if self.method in fixed_costs:
            return (
                fixed_costs[self.method]
                if self.budget is None
                else min(wanted, fixed_costs[self.method])
            )
        return (
            wanted
            if self.method == "group-testing" and self.n > 1
            else min(wanted, coalition_count)
        )

    @property
    def is_exact(self) -> bool:
        """Whether the method scores every coalition."""
        can_enumerate = self.method in ("least-core", "shapley", "banzhaf") or (
            self.method == "group-testing" and self.n == 1
        )
        return can_enumerate and math.log2(self.max_calls + 1) >= self.n


def run(settings: MethodSettings, oracle: UtilityOracle) -> Allocation | ValueEstimate:
    players = oracle.cache.utility.players
    rng = arrays.generator(settings.seed).spawn(2)[0]
    if settings.is_exact:
        game = Game.from_values(_all_values(oracle), players=players)
        if settings.method == "least-core":
            return least_core(game, solver=settings.solver)
        return banzhaf(game) if settings.method == "banzhaf" else shapley(game)
    match settings.method:
        case "least-core":
            estimators.require_budget(
                settings.max_calls, min(10, (1 << settings.n) - 1), "the least core", settings.n
            )
            holdout = min(settings.max_calls // 10, 1000)
            return sampled_least_core(
                Game.from_function(oracle, players, vectorized=True),
                samples=settings.max_calls - holdout - 1,
                holdout=holdout,
                distribution=settings.distribution,
                rng=settings.seed,
                solver=settings.solver,
            )
        case "shapley":
            return estimators.truncated_monte_carlo_shapley(
                oracle, settings.max_calls, rng, settings.truncation
            )
        case "group-testing":
            return estimators.group_testing_shapley(oracle, settings.max_calls, rng)
        case "banzhaf":
            return estimators.maximum_sample_reuse_banzhaf(oracle, settings.max_calls, rng)
        case "leave-one-out":
            return estimators.leave_one_out(oracle, settings.max_calls)
        case "knn-shapley":
            return knn_shapley(oracle.cache.utility)
    return estimators.random_shares(oracle, rng)


def _all_values(oracle: UtilityOracle) -> arrays.Floats:
    """The value of every coalition."""
    batches = np.array_split(np.arange(1 << oracle.n), 1 + 2**oracle.n // 2**17)
    return np.concatenate([oracle(from_bitmasks(batch, oracle.n)) for batch in batches])
